//! A chart's files, read once so that the digest and the render see the same content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::Error;
use crate::tree::{Budget, Links, Tree};

const MAX_NESTING: usize = 16;

pub(super) struct Package {
    pub tree: Tree,
    /// The text of every file, including those of packed subcharts.
    pub texts: BTreeMap<PathBuf, String>,
}

impl Package {
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.is_dir() {
            return Self::unpack(&Budget::new().read_file(path)?);
        }
        let mut budget = Budget::new();
        Self::new(
            Tree::of_folder(path, Links::Follow, &mut budget)?,
            &mut budget,
        )
    }

    pub fn unpack(archive: &[u8]) -> Result<Self, Error> {
        let mut budget = Budget::new();
        let mut tree = Tree::of_archive(archive, &mut budget)?;
        // An archive holds the chart in a folder of the chart's name.
        let inner = tree
            .files
            .into_iter()
            .map(|(name, content)| (name.iter().skip(1).collect(), content));
        tree.files = inner
            .filter(|(name, _): &(PathBuf, _)| name.file_name().is_some())
            .collect();
        // Helm applies this file to folders only, and the render works on a folder.
        tree.files.remove(Path::new(".helmignore"));
        Self::new(tree, &mut budget)
    }

    fn new(tree: Tree, budget: &mut Budget) -> Result<Self, Error> {
        if !tree.files.contains_key(Path::new("Chart.yaml")) {
            return Err(Error::Failed("Chart.yaml file is missing".into()));
        }
        let mut texts = BTreeMap::new();
        collect_texts(&tree, Path::new(""), MAX_NESTING, budget, &mut texts)?;
        Ok(Self { tree, texts })
    }

    pub fn version(&self) -> Result<String, Error> {
        Ok(match &self.yaml("Chart.yaml")?["version"] {
            Value::String(version) => version.clone(),
            number => number.to_string(),
        })
    }

    pub fn defaults(&self) -> Result<Value, Error> {
        self.yaml("values.yaml")
            .map(|values| if values.is_null() { json!({}) } else { values })
    }

    /// Helm has accepted the file by now, so an error is the twin's own.
    fn yaml(&self, name: &str) -> Result<Value, Error> {
        let text = self.texts.get(Path::new(name)).map_or("", String::as_str);
        fleet_twin_yaml::parse(text).map_err(|error| {
            Error::unavailable(
                format!("cannot read the chart's {name}: {error}"),
                "simplify that line",
            )
        })
    }
}

fn collect_texts(
    tree: &Tree,
    prefix: &Path,
    levels_left: usize,
    budget: &mut Budget,
    texts: &mut BTreeMap<PathBuf, String>,
) -> Result<(), Error> {
    for (name, content) in &tree.files {
        let folder = name.parent().unwrap_or(Path::new(""));
        if folder.ends_with("charts")
            && name.extension().is_some_and(|extension| extension == "tgz")
        {
            let levels_left = levels_left.checked_sub(1).ok_or_else(|| {
                Error::unavailable(
                    format!("subcharts nest deeper than {MAX_NESTING} levels"),
                    "flatten them",
                )
            })?;
            collect_texts(
                &Tree::of_archive(content, budget)?,
                &prefix.join(folder),
                levels_left,
                budget,
                texts,
            )?;
        } else {
            texts.insert(
                prefix.join(name),
                String::from_utf8_lossy(content).into_owned(),
            );
        }
    }
    Ok(())
}
