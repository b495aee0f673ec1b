//! The files of a folder or archive, held in memory within limits. Every name is relative and free of `..`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;

use crate::Error;
use crate::digest::Digest;
use crate::sandbox::Sandbox;

const MAX_BYTES: u64 = 128 << 20;
pub(crate) const MAX_ENTRIES: usize = 50_000;

#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// Symbolic links of a folder that were not followed.
    pub links: BTreeSet<PathBuf>,
    /// Files of an archive that came before any entry for their folder.
    pub without_folder_entry: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
pub(crate) enum Links {
    Follow,
    Record,
}

/// How many bytes and entries may still be read. Nested archives share one budget.
pub(crate) struct Budget {
    bytes: u64,
    entries: usize,
}

/// Unpacks bytes that may be gzipped. Returns `None` if they are broken or over the limit.
pub fn gunzip(bytes: &[u8]) -> Option<Vec<u8>> {
    Budget::new()
        .unpack(bytes, |error| Error::Failed(error.to_string()))
        .ok()
}

impl Budget {
    fn unpack(
        &mut self,
        bytes: &[u8],
        broken: impl Fn(io::Error) -> Error,
    ) -> Result<Vec<u8>, Error> {
        match bytes {
            [0x1f, 0x8b, ..] => self.read(MultiGzDecoder::new(bytes), broken),
            _ => self.read(bytes, broken),
        }
    }

    pub fn new() -> Self {
        Self {
            bytes: MAX_BYTES,
            entries: MAX_ENTRIES,
        }
    }

    pub fn read_file(&mut self, path: &Path) -> Result<Vec<u8>, Error> {
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        self.read(file, |error| unreadable(path, error))
    }

    fn read(
        &mut self,
        from: impl Read,
        explain: impl Fn(io::Error) -> Error,
    ) -> Result<Vec<u8>, Error> {
        let mut content = Vec::new();
        from.take(self.bytes + 1)
            .read_to_end(&mut content)
            .map_err(explain)?;
        self.bytes = self
            .bytes
            .checked_sub(content.len() as u64)
            .ok_or_else(too_large)?;
        Ok(content)
    }

    pub fn count_entry(&mut self) -> Result<(), Error> {
        self.entries = self.entries.checked_sub(1).ok_or_else(too_large)?;
        Ok(())
    }
}

impl Tree {
    /// Reads everything below `root` but Git's own folder.
    pub fn of_folder(root: &Path, links: Links, budget: &mut Budget) -> Result<Self, Error> {
        let mut tree = Self::default();
        let walk = WalkDir::new(root)
            .follow_links(links == Links::Follow)
            .min_depth(1);
        for entry in walk
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git")
        {
            let entry = entry.map_err(|error| unreadable(root, error))?;
            budget.count_entry()?;
            let name = entry
                .path()
                .strip_prefix(root)
                .expect("a walk stays below its root")
                .to_owned();
            if entry.file_type().is_file() {
                tree.files.insert(name, budget.read_file(entry.path())?);
            } else if entry.file_type().is_symlink() {
                tree.links.insert(name);
            }
        }
        Ok(tree)
    }

    /// Reads the regular files of a tar archive, gzipped or not, leaving out what macOS adds.
    pub fn of_archive(bytes: &[u8], budget: &mut Budget) -> Result<Self, Error> {
        // The reader's own message can quote the archive, which may come from a Secret.
        let broken = |_| Error::Failed("the archive is not a valid tar or tar.gz file".into());
        let tar = budget.unpack(bytes, broken)?;
        let mut tree = Self::default();
        let mut folders = BTreeSet::from([PathBuf::new()]);
        for entry in tar::Archive::new(tar.as_slice())
            .entries()
            .map_err(broken)?
        {
            let mut entry = entry.map_err(broken)?;
            budget.count_entry()?;
            let given = entry.path().map_err(broken)?.into_owned();
            if is_archive_metadata(&given) {
                continue;
            }
            let name = normalize_within_root(&given).ok_or_else(|| {
                Error::Failed(format!(
                    "tar archive entry {given:?} is outside of destination directory"
                ))
            })?;
            let kind = entry.header().entry_type();
            if kind.is_dir() {
                folders.extend(name.ancestors().map(Path::to_owned));
            } else if kind.is_file() {
                if !name.parent().is_some_and(|parent| folders.contains(parent)) {
                    tree.without_folder_entry.insert(name.clone());
                }
                let mut content = Vec::new();
                entry.read_to_end(&mut content).map_err(broken)?;
                tree.files.insert(name, content);
            }
        }
        Ok(tree)
    }

    pub fn text(&self, name: &Path) -> Option<String> {
        self.files
            .get(name)
            .map(|content| String::from_utf8_lossy(content).into_owned())
    }

    pub fn digest(&self) -> Digest {
        let files = self.files.iter();
        Digest::of(
            files.flat_map(|(name, content)| {
                [name.as_os_str().as_encoded_bytes(), content.as_slice()]
            }),
        )
    }

    pub fn write(&self, sandbox: &Sandbox) -> Result<(), Error> {
        for (name, content) in &self.files {
            sandbox.write(name, content)?;
        }
        Ok(())
    }
}

/// Turns `path` into a name within a tree, where a leading `/` means the root. Returns `None` if it climbs out.
pub(crate) fn normalize_within_root(path: &Path) -> Option<PathBuf> {
    let mut name = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(part) => name.push(part),
            Component::CurDir | Component::RootDir => {}
            Component::ParentDir => {
                if !name.pop() {
                    return None;
                }
            }
            Component::Prefix(_) => return None,
        }
    }
    Some(name)
}

fn is_archive_metadata(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with("._"))
        || path.to_string_lossy().contains("PaxHeader")
}

fn unreadable(path: &Path, error: impl Display) -> Error {
    Error::unavailable(
        format!("cannot read {}: {error}", path.display()),
        "check the path and its permissions",
    )
}

fn too_large() -> Error {
    Error::unavailable(
        format!(
            "the files exceed the limit of {} MiB or {MAX_ENTRIES} entries",
            MAX_BYTES >> 20
        ),
        "use a folder or archive that holds only what is deployed",
    )
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Budget { bytes: 100, entries: 10 })]
    #[case(Budget { bytes: 1 << 20, entries: 0 })]
    fn an_archive_past_the_budget_is_not_read(#[case] mut budget: Budget) {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_size(1);
        archive.append_data(&mut header, "a", &b"x"[..]).unwrap();
        assert_eq!(
            Tree::of_archive(&archive.into_inner().unwrap(), &mut budget).unwrap_err(),
            too_large()
        );
    }
}
