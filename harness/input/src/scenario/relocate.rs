//! Rewrites the paths in a scenario, so that they still lead to the same files from where it is saved.

use std::io;
use std::path::{Path, PathBuf};

use fleet_twin_files::Files;
use serde_yaml::Value;

/// The folder and the name under which a scenario is saved.
pub(super) struct Destination {
    folder: PathBuf,
    pub name: String,
}

impl Destination {
    pub fn new(path: &Path) -> io::Result<Self> {
        let folder = Path::new(".")
            .join(path.parent().unwrap_or(path))
            .canonicalize()?;
        Ok(Self {
            folder,
            name: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        })
    }

    /// Rewrites a path that is relative to `folder`, or each of a list.
    pub(crate) fn relocate(
        &self,
        paths: &mut Value,
        files: &dyn Files,
        folder: &Path,
    ) -> io::Result<()> {
        match paths {
            Value::Sequence(paths) => {
                for path in paths {
                    self.relocate(path, files, folder)?;
                }
            }
            Value::String(path) if path != "-" => {
                *path = self.relative_path(files, &folder.join(&*path))?
            }
            _ => {}
        }
        Ok(())
    }

    /// The path from the saved file to `path`. Files that are built into the program are copied beside it.
    pub(crate) fn relative_path(&self, files: &dyn Files, path: &Path) -> io::Result<String> {
        let here = Path::new(".").canonicalize()?;
        let relative = if files.on_disk(Path::new("."))? == here {
            let full = path.canonicalize().unwrap_or_else(|_| here.join(path));
            pathdiff::diff_paths(&full, &self.folder).unwrap_or(full)
        } else {
            let copies = PathBuf::from(format!("{}.files", self.name));
            // A kustomization reaches into its siblings, and a chart's path stands for several of them.
            let needed = if files.read(path).is_ok() {
                path
            } else {
                path.parent().unwrap_or(path)
            };
            copy(files, needed, &self.folder.join(&copies))?;
            copies.join(path)
        };
        Ok(relative.to_string_lossy().into_owned())
    }
}

fn copy(files: &dyn Files, path: &Path, into: &Path) -> io::Result<()> {
    if let Some(entries) = files.list(path) {
        for entry in entries? {
            copy(files, &entry, into)?;
        }
        return Ok(());
    }
    let target = into.join(path);
    std::fs::create_dir_all(target.parent().unwrap_or(into))?;
    std::fs::copy(files.on_disk(path)?, target)?;
    Ok(())
}
