//! A variant is a scenario file with fewer clusters, and with faults written as steps.
//!
//! A variant is edited as text and loaded like any other scenario, so what is saved is what was played.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_input::output_files::{FAILURE_MARK, OutputFile, OutputKind};
use fleet_twin_input::scenario::{Action, Overrides, Scenario};
use fleet_twin_model::api::{ClusterType, ExportedSummary, Manifest};
use fleet_twin_model::{Diagnostic, Duration, Name, Seed};
use serde_yaml::Value;

use super::faults::{Fault, PlannedStep, original_positions, plan_steps};
use super::outcome::CheckId;

#[derive(Clone)]
pub(super) struct Variant<'a> {
    original: &'a Scenario,
    overrides: &'a Overrides,
    file: Value,
    manifests: Vec<Arc<Manifest>>,
    /// The check that has to fail.
    pub target: CheckId,
}

/// The clusters that a variant can do without. Removing one that comes from manifests means saving a copy of
/// the manifests, so that is possible only if they hold no Secret.
pub(super) fn removable_clusters(scenario: &Scenario) -> Vec<Name> {
    let generated = scenario
        .fleet
        .iter()
        .chain(scenario.steps.iter().flat_map(|step| &step.clusters));
    let can_copy = !scenario
        .manifests
        .iter()
        .any(|object| object.key().is_secret());
    let listed = scenario
        .manifests
        .iter()
        .filter(|object| can_copy && ClusterType::of(object.key()).is_some());
    generated
        .map(|(cluster, _)| cluster)
        .chain(listed)
        .map(|cluster| cluster.key().path().into())
        .collect()
}

impl<'a> Variant<'a> {
    pub fn new(
        original: &'a Scenario,
        overrides: &'a Overrides,
        removed: &BTreeSet<Name>,
        faults: &[Fault],
        target: CheckId,
    ) -> Result<Self, Diagnostic> {
        let mut file = original.written()?;
        let written = take_list(&mut file, "steps");
        let planned = plan_steps(original, faults);
        let steps = planned.iter().map(|planned_step| match planned_step {
            PlannedStep::Added(step) => to_yaml(step),
            PlannedStep::Original { index, extra_time } => {
                let mut step = written[*index].clone();
                if let Action::Eventually(eventually) = &original.steps[*index].action
                    && *extra_time > Duration::ZERO
                {
                    step["eventually"]["within"] = to_yaml(eventually.within + *extra_time);
                }
                step
            }
        });
        file["steps"] = steps.collect();
        Scenario::renumber(&mut file, &original_positions(&planned));
        let belongs_to_removed_cluster = |object: &&Arc<Manifest>| {
            (ClusterType::of(object.key()).is_some() && removed.contains(&*object.key().path()))
                || ExportedSummary::of(object)
                    .is_some_and(|summary| removed.contains(&*summary.cluster()))
        };
        let manifests = original
            .manifests
            .iter()
            .filter(|object| !belongs_to_removed_cluster(object))
            .cloned()
            .collect();
        let mut variant = Self {
            original,
            overrides,
            file,
            manifests,
            target,
        };
        variant.remove_clusters(removed);
        Ok(variant)
    }

    fn remove_clusters(&mut self, removed: &BTreeSet<Name>) {
        let fleet = take_list(&mut self.file, "fleet");
        let fleet: Vec<Value> = fleet
            .iter()
            .flat_map(|entry| remaining_entries(entry, removed))
            .collect();
        if !fleet.is_empty() || self.file.get("fleet").is_some() {
            self.file["fleet"] = fleet.into();
        }
        self.replace_steps(|_, step| match step.get("register") {
            Some(entry) => remaining_entries(entry, removed)
                .into_iter()
                .map(|entry| to_yaml(BTreeMap::from([("register", entry)])))
                .collect(),
            None => vec![step],
        });
        let spellings: BTreeSet<&str> = removed
            .iter()
            .flat_map(|name| [&**name, name.rsplit('/').next().unwrap_or(name)])
            .collect();
        remove_from_cluster_lists(&mut self.file, &spellings);
    }

    /// Replaces each step with any number of steps, and renumbers the invariants' `from` to match.
    fn replace_steps(&mut self, mut replace: impl FnMut(usize, Value) -> Vec<Value>) {
        let mut steps = Vec::new();
        let mut ends = Vec::new();
        for (index, step) in take_list(&mut self.file, "steps").into_iter().enumerate() {
            steps.extend(replace(index, step));
            ends.push(steps.len().saturating_sub(1));
        }
        self.file["steps"] = steps.into();
        Scenario::renumber(&mut self.file, &ends);
    }

    pub fn remove_step(&mut self, unwanted: usize) {
        self.replace_steps(|index, step| {
            if index == unwanted {
                Vec::new()
            } else {
                vec![step]
            }
        });
    }

    /// Takes out checks, by their positions. None of them may be the target.
    pub fn remove_checks(&mut self, unwanted: &[usize]) {
        if let CheckId::Written(position) = &mut self.target {
            *position -= unwanted
                .iter()
                .filter(|removed| *removed < position)
                .count();
        }
        let mut position = 0;
        // Returns how many checks are left in the list, if there is one.
        let mut remove_unwanted = |list: Option<&mut Value>| {
            let list = list.and_then(Value::as_sequence_mut)?;
            for check in std::mem::take(list) {
                if !unwanted.contains(&position) {
                    list.push(check);
                }
                position += 1;
            }
            Some(list.len())
        };
        remove_unwanted(self.file.get_mut("invariants"));
        self.replace_steps(|_, mut step| {
            let left = match step.get_mut("eventually") {
                Some(eventually) => remove_unwanted(eventually.get_mut("checks")),
                None => remove_unwanted(step.get_mut("expect")),
            };
            if left == Some(0) {
                Vec::new()
            } else {
                vec![step]
            }
        });
    }

    /// Loads the variant. It reuses the manifests that were loaded for the original.
    pub fn load(&self, seed: Seed) -> Result<Scenario, Diagnostic> {
        let mut file = self.file.clone();
        if let Some(fields) = file.as_mapping_mut() {
            fields.remove("manifests");
        }
        let mut scenario = self.read(&file, seed)?;
        scenario.manifests.clone_from(&self.manifests);
        Ok(scenario)
    }

    /// Writes the variant to `path`. If it lacks some of the original's manifests, the rest go to a file beside it.
    pub fn save(&self, seed: Seed, path: &Path) -> Result<(), Diagnostic> {
        let copy = path.with_extension("manifests.yaml");
        for path in [path, &copy] {
            OutputFile {
                option: "--out",
                path,
                kind: OutputKind::Failure,
            }
            .check(&self.original.inputs())?;
        }
        if self.manifests.len() == self.original.manifests.len() {
            return self
                .read(&self.file, seed)?
                .save_as(&[], path, FAILURE_MARK, None);
        }
        let documents: String = self
            .manifests
            .iter()
            .map(|manifest| format!("---\n{}", fleet_twin_yaml::write(manifest.body())))
            .collect();
        let text = format!("# {FAILURE_MARK} These are its manifests.\n{documents}");
        std::fs::write(&copy, text).map_err(|error| {
            Diagnostic::in_file(
                &copy.to_string_lossy(),
                format!("cannot be written: {error}"),
            )
            .help("name another file with --out")
        })?;
        let copy_name = copy.file_name().map(|name| name.to_string_lossy());
        self.load(seed)?
            .save_as(&[], path, FAILURE_MARK, copy_name.as_deref())
    }

    fn read(&self, file: &Value, seed: Seed) -> Result<Scenario, Diagnostic> {
        let text =
            serde_yaml::to_string(file).expect("what was read as YAML can be written as YAML");
        let path = PathBuf::from(self.original.origin.file());
        let files = FileOverlay {
            files: self.original.files.clone(),
            path: path.clone(),
            text,
        };
        Scenario::load(
            Arc::new(files),
            &path,
            &Overrides {
                seed: Some(seed),
                ..self.overrides.clone()
            },
        )
    }
}

fn to_yaml(value: impl serde::Serialize) -> Value {
    serde_yaml::to_value(value).expect("steps and durations are YAML too")
}

fn take_list(file: &mut Value, key: &str) -> Vec<Value> {
    file.get_mut(key)
        .and_then(Value::as_sequence_mut)
        .map(std::mem::take)
        .unwrap_or_default()
}

/// The entries that replace a `fleet` entry: the entry itself with a lower count, or one for each cluster left.
fn remaining_entries(entry: &Value, removed: &BTreeSet<Name>) -> Vec<Value> {
    let namespace = scalar_text(&entry["namespace"]).unwrap_or_else(|| "default".into());
    let name = scalar_text(&entry["name"]).unwrap_or_default();
    let stays = |name: &str| !removed.contains(&*format!("{namespace}/{name}"));
    let Some(count) = entry["count"].as_u64() else {
        return if stays(&name) {
            vec![entry.clone()]
        } else {
            Vec::new()
        };
    };
    let kept: Vec<u64> = (1..=count)
        .filter(|number| stays(&format!("{name}-{number}")))
        .collect();
    let mut entry = entry.clone();
    // The clusters 1 to N can still be written as a count.
    if let Some(&last) = kept.last()
        && last == kept.len() as u64
    {
        entry["count"] = last.into();
        return vec![entry];
    }
    if let Some(fields) = entry.as_mapping_mut() {
        fields.shift_remove("count");
    }
    let single_cluster = |number| {
        let mut entry = entry.clone();
        entry["name"] = format!("{name}-{number}").into();
        entry
    };
    kept.into_iter().map(single_cluster).collect()
}

fn scalar_text(value: &Value) -> Option<String> {
    if value.is_null() {
        return None;
    }
    Some(match value.as_str() {
        Some(text) => text.into(),
        None => serde_json::json!(value).to_string(),
    })
}

/// Takes the removed clusters out of every list of clusters, unless that would leave the list empty.
fn remove_from_cluster_lists(node: &mut Value, removed: &BTreeSet<&str>) {
    let stays = |name: &Value| !name.as_str().is_some_and(|name| removed.contains(name));
    match node {
        Value::Sequence(items) => {
            for item in items {
                remove_from_cluster_lists(item, removed);
            }
        }
        Value::Mapping(entries) => {
            for (key, value) in entries {
                match (key.as_str(), value) {
                    (Some("clusters" | "among"), Value::Sequence(names))
                        if names.iter().any(stays) =>
                    {
                        names.retain(stays)
                    }
                    // These hold the user's own data, in which `clusters` means something else.
                    (Some("match" | "values" | "merge"), _) => {}
                    (_, value) => remove_from_cluster_lists(value, removed),
                }
            }
        }
        _ => {}
    }
}

/// A tree of files in which the file at `path` has another text.
struct FileOverlay {
    files: Arc<dyn Files>,
    path: PathBuf,
    text: String,
}

impl Files for FileOverlay {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path == self.path {
            Ok(self.text.clone().into_bytes())
        } else {
            self.files.bytes(path)
        }
    }

    fn list(&self, path: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        self.files.list(path)
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        self.files.on_disk(path)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.files.identity(path)
    }
}
