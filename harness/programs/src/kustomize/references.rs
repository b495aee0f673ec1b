//! Follows everything a kustomization would load, to refuse what lies outside its source before kustomize runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_twin_yaml::Source;
use serde_json::Value;

use crate::Error;
use crate::tree::{Tree, normalize_within_root};

pub(super) const FILE_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const RESOURCE_FIELDS: [&str; 3] = ["resources", "bases", "components"];
const PLUGIN_FIELDS: [&str; 3] = ["generators", "transformers", "validators"];
/// Fields of a kustomization or a built-in plugin's configuration that name plain files.
const FILE_FIELDS: [&str; 10] = [
    "configurations",
    "crds",
    "openapi.path",
    "patches",
    "patches.path",
    "patchesJson6902.path",
    "patchesStrategicMerge",
    "path",
    "paths",
    "replacements.path",
];
const SOURCE_FIELDS: [&str; 4] = ["env", "envs", "files", "targetFilePath"];

/// How the documents of a referenced file are used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Content,
    /// The documents configure plugins, which load further files relative to the kustomization that runs them.
    Plugin,
}

struct Walk<'a> {
    tree: &'a Tree,
    /// Kustomizations to visit: the folder, its role and the folder in which its plugins run.
    pending: Vec<(PathBuf, Role, PathBuf)>,
    visited: BTreeSet<PathBuf>,
}

/// Returns the names that the kustomization in `folder` reaches.
pub(super) fn check(tree: &Tree, folder: &Path) -> Result<BTreeSet<PathBuf>, Error> {
    let first = (folder.to_owned(), Role::Content, folder.to_owned());
    let mut walk = Walk {
        tree,
        pending: vec![first],
        visited: BTreeSet::new(),
    };
    let mut seen = BTreeSet::new();
    while let Some(next) = walk.pending.pop() {
        if seen.insert(next.clone()) {
            let (folder, role, plugin_folder) = next;
            walk.visit_kustomization(&folder, role, &plugin_folder)?;
        }
    }
    Ok(walk.visited)
}

impl Walk<'_> {
    fn visit_kustomization(
        &mut self,
        folder: &Path,
        role: Role,
        plugin_folder: &Path,
    ) -> Result<(), Error> {
        for file in FILE_NAMES {
            let name = self.resolve(folder, file)?;
            let Some(text) = self.tree.text(&name) else {
                continue;
            };
            for fields in documents(&name, &text)? {
                self.visit_files(folder, &fields)?;
                for entry in RESOURCE_FIELDS
                    .iter()
                    .flat_map(|field| texts(&fields, field))
                {
                    self.follow(folder, entry, role, plugin_folder)?;
                }
                for entry in PLUGIN_FIELDS.iter().flat_map(|field| texts(&fields, field)) {
                    if is_inline(entry) {
                        self.visit_plugins(folder, &name, entry)?;
                    } else {
                        self.follow(folder, entry, Role::Plugin, folder)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn follow(
        &mut self,
        folder: &Path,
        entry: &str,
        role: Role,
        plugin_folder: &Path,
    ) -> Result<(), Error> {
        let name = self.resolve(folder, entry)?;
        match self.tree.text(&name) {
            Some(text) if role == Role::Plugin => {
                self.visit_plugins(plugin_folder, &name, &text)?
            }
            Some(_) => {}
            None => self.pending.push((name, role, plugin_folder.to_owned())),
        }
        Ok(())
    }

    fn visit_plugins(
        &mut self,
        plugin_folder: &Path,
        name: &Path,
        text: &str,
    ) -> Result<(), Error> {
        for document in documents(name, text)? {
            for plugin in select(&document, "items").into_iter().chain([&document]) {
                self.visit_files(plugin_folder, plugin)?;
            }
        }
        Ok(())
    }

    fn visit_files(&mut self, folder: &Path, fields: &Value) -> Result<(), Error> {
        for entry in FILE_FIELDS.iter().flat_map(|field| texts(fields, field)) {
            if !is_inline(entry) {
                self.resolve(folder, entry)?;
            }
        }
        let generators = [
            select(fields, "configMapGenerator"),
            select(fields, "secretGenerator"),
            vec![fields],
        ];
        for generator in generators.concat() {
            for entry in SOURCE_FIELDS
                .iter()
                .flat_map(|field| texts(generator, field))
            {
                self.resolve(folder, entry)?;
                if let Some((_key, file)) = entry.split_once('=') {
                    self.resolve(folder, file)?;
                }
            }
        }
        Ok(())
    }

    /// The name in the tree that `entry` refers to. A refusal leaves a URL out, since that can hold a token.
    fn resolve(&mut self, folder: &Path, entry: &str) -> Result<PathBuf, Error> {
        let refuse = |target: &str| {
            Error::unavailable(
                format!(
                    "the kustomization in {} refers to {target}",
                    Path::new(".").join(folder).display()
                ),
                "copy those files into the source and refer to them by relative path",
            )
        };
        if is_remote(entry) {
            return Err(refuse("a remote URL"));
        }
        let name = match normalize_within_root(&folder.join(entry)) {
            Some(name) if !Path::new(entry).has_root() => name,
            _ => return Err(refuse(&format!("{entry:?}, which is outside its source"))),
        };
        refuse_links(self.tree, &name)?;
        self.visited.insert(name.clone());
        Ok(name)
    }
}

/// Refuses a path through a symbolic link, since it depends on how the source is packed whether Sveltos gets the link.
pub(super) fn refuse_links(tree: &Tree, name: &Path) -> Result<(), Error> {
    match name.ancestors().find(|path| tree.links.contains(*path)) {
        Some(link) => Err(Error::unavailable(
            format!("{} is a symbolic link", link.display()),
            "replace it by its target",
        )),
        None => Ok(()),
    }
}

pub(super) fn documents(name: &Path, text: &str) -> Result<Vec<Value>, Error> {
    let name = name.display().to_string();
    let documents = fleet_twin_yaml::read(&Source::file(&name, text)).map_err(|error| {
        let cause = format!("{name}: {error}");
        if error.is_limit() {
            Error::unavailable(cause, "simplify the file")
        } else {
            Error::Failed(cause)
        }
    })?;
    Ok(documents
        .into_iter()
        .map(|document| document.value)
        .collect())
}

/// The values at a dotted path, through lists. Like kustomize, it ignores the case of keys.
fn select<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![value], |values, field| {
        let entries = values.into_iter().filter_map(Value::as_object).flatten();
        let found = entries
            .filter(|(key, _)| key.eq_ignore_ascii_case(field))
            .map(|(_, value)| value);
        found
            .flat_map(|value| {
                value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
            })
            .collect()
    })
}

fn texts<'a>(value: &'a Value, path: &str) -> Vec<&'a str> {
    select(value, path)
        .into_iter()
        .filter_map(Value::as_str)
        .collect()
}

fn is_inline(entry: &str) -> bool {
    entry.trim().contains('\n') || entry.trim_start().starts_with('{')
}

fn is_remote(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let is_user = |user: &str| user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    entry.contains("://")
        || ["git::", "github.com/", "github.com:"]
            .iter()
            .any(|prefix| entry.starts_with(prefix))
        || entry
            .split_once('@')
            .is_some_and(|(user, rest)| is_user(user) && rest.contains([':', '/']))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn check_with(kustomization: &str) -> Result<BTreeSet<PathBuf>, Error> {
        let files = [
            ("kustomization.yaml", kustomization),
            (
                "remote/Kustomization",
                "resources: ['https://example.invalid/a']",
            ),
            ("plugins/kustomization.yml", "resources: [patch.yaml]"),
            (
                "plugins/patch.yaml",
                "{kind: PatchTransformer, path: 'https://example.invalid/a'}",
            ),
        ];
        let files = files.map(|(name, text)| (name.into(), text.into())).into();
        check(
            &Tree {
                files,
                links: ["link".into()].into(),
                ..Tree::default()
            },
            Path::new(""),
        )
    }

    #[rstest]
    #[case("resources: [remote]", "remote URL")]
    #[case("Bases: ['github.com/a/b?ref=v1']", "remote URL")]
    #[case("components: ['git@example.invalid:a/b']", "remote URL")]
    #[case("patches: [{path: 'http://example.invalid/a'}]", "remote URL")]
    #[case("transformers: [plugins]", "remote URL")]
    #[case("transformers: ['{path: \"http://example.invalid/a\"}']", "remote URL")]
    #[case("configMapGenerator: [{files: [key=../a]}]", "outside its source")]
    #[case("resources: [/a]", "outside its source")]
    #[case("resources: [link/a]", "symbolic link")]
    fn what_lies_outside_is_unavailable(#[case] kustomization: &str, #[case] expected: &str) {
        let error = check_with(kustomization).unwrap_err();
        assert!(
            matches!(&error, Error::Unavailable { cause, .. } if cause.contains(expected)),
            "{error}"
        );
    }

    #[rstest]
    #[case("configMapGenerator: [{literals: ['url=https://example.invalid']}]")]
    #[case("patchesStrategicMerge: [\"a: https://example.invalid\\nb: c\"]")]
    #[case("resources: [., plugins]")]
    fn urls_in_content_and_cycles_are_left_to_kustomize(#[case] kustomization: &str) {
        assert_eq!(check_with(kustomization).err(), None);
    }
}
