//! Builds a kustomization as Sveltos's `handlers_kustomize.go` does: on a copy, with components appended,
//! plugins off, no load restrictions and objects in the order they were listed.

mod local;
mod references;

use std::path::Path;

use serde_json::Value;

pub use self::local::LocalKustomization;
use crate::Error;
use crate::sandbox::{Outcome, Sandbox};
use crate::tree::{Budget, Links, Tree, normalize_within_root};

const MAX_ARCHIVE_BYTES: usize = 20 << 20;
/// The programs that can build a kustomization, in order of preference, each with its subcommand.
const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
/// Phrases in kustomize's messages that say what is wrong and quote nothing.
const SAFE_PHRASES: [&str; 7] = [
    "no such file or directory",
    "already registered id",
    "failed to find unique target for patch",
    "missing metadata.name",
    "invalid literal source",
    "MalformedYAMLError",
    "unknown field",
];

/// Builds the kustomization at `path` within `root` and returns its YAML. `root` is only read.
pub fn kustomize(root: &Path, path: &str, components: &[&str]) -> Result<String, Error> {
    build(
        Tree::of_folder(root, Links::Record, &mut Budget::new())?,
        path,
        components,
    )
}

/// Builds the kustomization at `path` within the `kustomize.tar.gz` of a ConfigMap or Secret.
pub fn kustomize_archive(tar_gz: &[u8], path: &str, components: &[&str]) -> Result<String, Error> {
    if tar_gz.len() > MAX_ARCHIVE_BYTES {
        return Err(Error::unavailable(
            format!(
                "the archive is larger than the limit of {} MiB",
                MAX_ARCHIVE_BYTES >> 20
            ),
            "pack only what is deployed",
        ));
    }
    let tree = Tree::of_archive(tar_gz, &mut Budget::new())?;
    // Sveltos creates only the folders that an archive lists.
    if let Some(name) = tree.without_folder_entry.first() {
        return Err(Error::Failed(format!(
            "the archive has no entry for the folder of {}",
            name.display()
        )));
    }
    build(tree, path, components)
}

fn build(mut tree: Tree, path: &str, components: &[&str]) -> Result<String, Error> {
    let folder = normalize_within_root(Path::new(path)).ok_or_else(|| {
        Error::Failed(format!("kustomization path {path:?} is outside its source"))
    })?;
    references::refuse_links(&tree, &folder)?;
    append_components(&mut tree, &folder, components)?;
    run(&tree, &folder)
}

fn run(tree: &Tree, folder: &Path) -> Result<String, Error> {
    let visited = references::check(tree, folder)?;
    let sandbox = Sandbox::new()?;
    tree.write(&sandbox)?;
    for (program, subcommand) in PROGRAMS {
        let mut command = sandbox.program(program);
        command.args([
            subcommand,
            "--load-restrictor=LoadRestrictionsNone",
            "--reorder=none",
        ]);
        command.arg(sandbox.files().join(folder));
        match sandbox.run(command, "")? {
            Outcome::Succeeded(yaml) => return Ok(yaml),
            Outcome::Refused(stderr) => {
                let mut texts = visited.iter().filter_map(|name| tree.text(name));
                return Err(explain(
                    sandbox.error_message(&stderr),
                    texts.any(|text| may_hold_secrets(&text)),
                ));
            }
            Outcome::Missing => {}
        }
    }
    Err(Error::unavailable(
        "neither kustomize nor kubectl is on PATH",
        "install one of them",
    ))
}

fn append_components(tree: &mut Tree, folder: &Path, components: &[&str]) -> Result<(), Error> {
    // Sveltos accepts none of the other names that kustomize knows.
    let name = folder.join("kustomization.yaml");
    references::refuse_links(tree, &name)?;
    let text = tree
        .text(&name)
        .ok_or_else(|| Error::Failed(format!("{} does not exist", name.display())))?;
    let Some(Value::Object(mut fields)) = references::documents(&name, &text)?.into_iter().next()
    else {
        return Err(Error::Failed(format!(
            "{} is empty or not a map",
            name.display()
        )));
    };
    if !components.is_empty() {
        let mut all = fields
            .get("components")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        all.extend(components.iter().copied().map(Value::from));
        fields.insert("components".into(), all.into());
    }
    tree.files
        .insert(name, fleet_twin_yaml::write(&fields.into()).into_bytes());
    Ok(())
}

fn may_hold_secrets(text: &str) -> bool {
    text.to_lowercase().contains("secretgenerator")
        || text
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == "Secret")
}

fn explain(message: String, holds_secrets: bool) -> Error {
    if message.starts_with("unknown flag") {
        return Error::unavailable(format!("kustomize: {message}"), "install kustomize 5");
    }
    if !holds_secrets {
        return Error::Failed(message);
    }
    let cause = SAFE_PHRASES
        .iter()
        .find(|cause| message.contains(*cause))
        .unwrap_or(&"the build failed");
    Error::Failed(format!(
        "kustomize: {cause}; the full message may quote a Secret, so run `kustomize build` to see it"
    ))
}
