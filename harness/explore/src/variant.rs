//! A scenario's file with fewer clusters and with faults as steps.
//!
//! A variant is edited as text and loaded like any other scenario, so what is saved is what was played.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_input::output_files::{FAILURE_MARK, OutputFile, OutputKind};
use fleet_twin_input::scenario::{Action, Overrides, Scenario};
use fleet_twin_model::api::{ClusterType, ExportedSummary, Manifest};
use fleet_twin_model::{Diagnostic, Duration, Name, Seed};
use serde_yaml::Value;

use super::faults::{Fault, Piece, positions, weave};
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

/// The clusters that a variant can do without. Those of manifests need a copy of the manifests, and a
/// Secret is never copied.
pub(super) fn removable(scenario: &Scenario) -> Vec<Name> {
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
        (original, overrides): (&'a Scenario, &'a Overrides),
        gone: &BTreeSet<Name>,
        faults: &[Fault],
        target: CheckId,
    ) -> Result<Self, Diagnostic> {
        let mut file = original.written()?;
        let written = take_list(&mut file, "steps");
        let pieces = weave(original, faults);
        let steps = pieces.iter().map(|piece| match piece {
            Piece::Added(step) => yaml(step),
            Piece::Own(index, longer) => {
                let mut step = written[*index].clone();
                match &original.steps[*index].action {
                    Action::Eventually(it) if *longer > Duration::ZERO => {
                        step["eventually"]["within"] = yaml(it.within + *longer)
                    }
                    _ => {}
                }
                step
            }
        });
        file["steps"] = steps.collect();
        Scenario::renumber(&mut file, &positions(&pieces));
        let belongs_to_the_gone = |object: &&Arc<Manifest>| {
            (ClusterType::of(object.key()).is_some() && gone.contains(&*object.key().path()))
                || ExportedSummary::of(object)
                    .is_some_and(|summary| gone.contains(&*summary.cluster()))
        };
        let manifests = original
            .manifests
            .iter()
            .filter(|object| !belongs_to_the_gone(object))
            .cloned()
            .collect();
        let mut variant = Self {
            original,
            overrides,
            file,
            manifests,
            target,
        };
        variant.remove_clusters(gone);
        Ok(variant)
    }

    fn remove_clusters(&mut self, gone: &BTreeSet<Name>) {
        let fleet = take_list(&mut self.file, "fleet");
        let fleet: Vec<Value> = fleet
            .iter()
            .flat_map(|entry| remaining(entry, gone))
            .collect();
        if !fleet.is_empty() || self.file.get("fleet").is_some() {
            self.file["fleet"] = fleet.into();
        }
        self.replace_steps(|_, step| match step.get("register") {
            Some(entry) => remaining(entry, gone)
                .into_iter()
                .map(|it| yaml(std::collections::BTreeMap::from([("register", it)])))
                .collect(),
            None => vec![step],
        });
        let short: BTreeSet<&str> = gone
            .iter()
            .flat_map(|name| [&**name, name.rsplit('/').next().unwrap_or(name)])
            .collect();
        unlist(&mut self.file, &short);
    }

    /// Puts any number of steps in the place of each, and keeps the invariants' `from` in step.
    fn replace_steps(&mut self, mut replace: impl FnMut(usize, Value) -> Vec<Value>) {
        let (mut steps, mut ends) = (Vec::new(), Vec::new());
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
        let mut positions = 0..;
        let mut thin_out = |list: Option<&mut Value>| {
            let list = list.and_then(Value::as_sequence_mut)?;
            list.retain(|_| {
                positions
                    .next()
                    .is_some_and(|position| !unwanted.contains(&position))
            });
            Some(list.len())
        };
        thin_out(self.file.get_mut("invariants"));
        self.replace_steps(|_, mut step| {
            let left = match step.get_mut("eventually") {
                Some(eventually) => thin_out(eventually.get_mut("checks")),
                None => thin_out(step.get_mut("expect")),
            };
            if left == Some(0) {
                Vec::new()
            } else {
                vec![step]
            }
        });
    }

    /// The manifests are those that were loaded for the original.
    pub fn load(&self, seed: Seed) -> Result<Scenario, Diagnostic> {
        let mut file = self.file.clone();
        file.as_mapping_mut().map(|keys| keys.remove("manifests"));
        let mut scenario = self.read(&file, seed)?;
        scenario.manifests.clone_from(&self.manifests);
        Ok(scenario)
    }

    pub fn save(&self, seed: Seed, path: &Path) -> Result<(), Diagnostic> {
        let refuse = |path: &Path, cause: String| {
            Diagnostic::in_file(&path.to_string_lossy(), cause).help("name another file with --out")
        };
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
            .map(|it| format!("---\n{}", fleet_twin_yaml::write(it.body())))
            .collect();
        std::fs::write(
            &copy,
            format!("# {FAILURE_MARK} These are its manifests.\n{documents}"),
        )
        .map_err(|error| refuse(&copy, format!("cannot be written: {error}")))?;
        self.load(seed)?.save_as(
            &[],
            path,
            FAILURE_MARK,
            copy.file_name()
                .map(|name| name.to_string_lossy())
                .as_deref(),
        )
    }

    fn read(&self, file: &Value, seed: Seed) -> Result<Scenario, Diagnostic> {
        let text =
            serde_yaml::to_string(file).expect("what was read as YAML can be written as YAML");
        let path = PathBuf::from(self.original.origin.file());
        let files = Replaced {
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

fn yaml(value: impl serde::Serialize) -> Value {
    serde_yaml::to_value(value).expect("steps and durations are YAML too")
}

fn take_list(file: &mut Value, key: &str) -> Vec<Value> {
    file.get_mut(key)
        .and_then(Value::as_sequence_mut)
        .map(std::mem::take)
        .unwrap_or_default()
}

/// What is left of a `fleet` entry: itself with a lower count, or one entry for each cluster.
fn remaining(entry: &Value, gone: &BTreeSet<Name>) -> Vec<Value> {
    let text = |key| {
        entry.get(key).filter(|it| !it.is_null()).map(|it| {
            it.as_str()
                .map_or_else(|| serde_json::json!(it).to_string(), Into::into)
        })
    };
    let (namespace, name) = (
        text("namespace").unwrap_or_else(|| "default".into()),
        text("name").unwrap_or_default(),
    );
    let stays = |name: &str| !gone.contains(&*format!("{namespace}/{name}"));
    let Some(count) = entry["count"].as_u64() else {
        return stays(&name).then(|| entry.clone()).into_iter().collect();
    };
    let kept: Vec<u64> = (1..=count)
        .filter(|number| stays(&format!("{name}-{number}")))
        .collect();
    let with = |key: &str, value: Value| {
        let mut entry = entry.clone();
        entry
            .as_mapping_mut()
            .filter(|_| key != "count")
            .map(|keys| keys.shift_remove("count"));
        entry[key] = value;
        entry
    };
    match kept.last() {
        Some(last) if *last == kept.len() as u64 => vec![with("count", (*last).into())],
        _ => kept
            .iter()
            .map(|number| with("name", format!("{name}-{number}").into()))
            .collect(),
    }
}

/// Takes the clusters that are gone out of every list of clusters that has others too.
fn unlist(part: &mut Value, gone: &BTreeSet<&str>) {
    let stays = |name: &Value| !name.as_str().is_some_and(|name| gone.contains(name));
    match part {
        Value::Sequence(items) => items.iter_mut().for_each(|item| unlist(item, gone)),
        Value::Mapping(entries) => {
            for (key, value) in entries {
                match (key.as_str(), value) {
                    (Some("clusters" | "among"), Value::Sequence(names))
                        if names.iter().any(stays) =>
                    {
                        names.retain(stays)
                    }
                    (Some("match" | "values" | "merge"), _) => {}
                    (_, value) => unlist(value, gone),
                }
            }
        }
        _ => {}
    }
}

/// Files of which one has another text.
struct Replaced {
    files: Arc<dyn Files>,
    path: PathBuf,
    text: String,
}

impl Files for Replaced {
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
