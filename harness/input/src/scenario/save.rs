//! Saves a scenario, with the steps that were injected into a run of it.

use std::io;
use std::path::Path;

use fleet_twin_files::Disk;
use fleet_twin_model::api::SourceRef;
use fleet_twin_model::{Diagnostic, Duration, Time};
use serde::Serialize;
use serde_json::json;
use serde_yaml::Value;

use super::relocate::Destination;
use super::{Action, Scenario, Settle, Step, plain_yaml};
use crate::output_files::{OutputFile, OutputKind, SESSION_MARK};

/// The place among a scenario's steps at which one was injected. The index after the last is a closing
/// `settle`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InjectionPlace {
    Before(usize),
    During(usize),
    /// After the run had ended, with the fleet settled.
    AfterEnd,
}

/// A step that the user injected into a run.
pub struct Injection {
    pub text: String,
    pub step: Step,
    pub place: InjectionPlace,
    /// How long the current step had run since it began or was last interrupted, or `None` if it had not run at
    /// all.
    pub after: Option<Duration>,
    pub at: Time,
}

impl Scenario {
    /// Writes a scenario to `path` that does what a run with these injections did.
    pub fn save(&self, injections: &[Injection], path: &Path) -> Result<(), Diagnostic> {
        OutputFile {
            option: ":save",
            path,
            kind: OutputKind::Session,
        }
        .check_is_no_input(&self.inputs())?;
        self.save_as(injections, path, SESSION_MARK, None)
    }

    /// Like [`save`](Self::save), but starts the file with `comment`. If `manifests` is given, the saved
    /// scenario reads that file beside `path` instead of its own manifests.
    pub fn save_as(
        &self,
        injections: &[Injection],
        path: &Path,
        comment: &str,
        manifests: Option<&str>,
    ) -> Result<(), Diagnostic> {
        let refuse = |error: io::Error| {
            Diagnostic::in_file(
                &path.to_string_lossy(),
                format!("cannot be written: {error}"),
            )
        };
        let mut file = self
            .rewrite(injections, &Destination::new(path).map_err(refuse)?)
            .map_err(refuse)?;
        if let Some(manifests) = manifests {
            file["manifests"] = to_yaml([manifests]);
        }
        let text = serde_yaml::to_string(&file)
            .map_err(io::Error::other)
            .map_err(refuse)?;
        let flags = if self.charts_access.pull == fleet_twin_charts::Pull::Download {
            " Run it with --pull-charts."
        } else {
            ""
        };
        std::fs::write(path, format!("# {comment}{flags}\n{text}")).map_err(refuse)
    }

    /// The scenario file as plain YAML.
    pub fn written(&self) -> Result<Value, Diagnostic> {
        plain_yaml::read(self.source.text())
            .map_err(|error| Diagnostic::at(&self.origin, error.to_string()))
    }

    /// Updates the invariants' `from` in a scenario file after steps have moved. `ends` holds the new index of
    /// each step, or of its last part if it was split.
    pub fn renumber(file: &mut Value, ends: &[usize]) {
        for invariant in items(file, "invariants") {
            renumber(invariant, ends);
        }
    }

    fn rewrite(&self, injections: &[Injection], destination: &Destination) -> io::Result<Value> {
        let mut file = plain_yaml::read(self.source.text()).map_err(io::Error::other)?;
        let folder = Path::new(self.origin.file())
            .parent()
            .unwrap_or(Path::new(""));
        let relocate = |path: &mut Value| destination.relocate(path, &*self.files, folder);
        file["name"] = destination.name.clone().into();
        file["sveltos"] = to_yaml(self.settings.version);
        file["seed"] = to_yaml(self.settings.seed);
        file["workers"] = to_yaml(self.settings.workers);
        file["kubeApiQps"] = to_yaml(self.settings.kube_api_qps);
        if let Some(manifests) = file.get_mut("manifests") {
            relocate(manifests)?;
        }
        for path in items(&mut file, "charts").filter_map(|chart| chart.get_mut("path")) {
            relocate(path)?;
        }
        if !self.sources.is_empty() {
            file["sources"] = self.saved_sources(destination)?;
        }
        let mut written: Vec<Value> = items(&mut file, "steps").map(std::mem::take).collect();
        for paths in written.iter_mut().filter_map(paths_of) {
            relocate(paths)?;
        }
        let (steps, ends) = self.merge_steps(written, injections, destination)?;
        file["steps"] = steps.into();
        Self::renumber(&mut file, &ends);
        Ok(file)
    }

    /// The `sources` of the saved file, including those that the command line gave.
    fn saved_sources(&self, destination: &Destination) -> io::Result<Value> {
        let entries = self.sources.iter().map(|(source, (files, path))| {
            let path = destination.relative_path(&**files, path)?;
            Ok(to_yaml(match source {
                SourceRef::Url(url) => json!({"url": url, "path": path}),
                SourceRef::Flux(key) => {
                    json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "path": path})
                }
            }))
        });
        entries.collect()
    }

    /// All the steps in order, and the new index of each written one, or of its last part.
    fn merge_steps(
        &self,
        written: Vec<Value>,
        injections: &[Injection],
        destination: &Destination,
    ) -> io::Result<(Vec<Value>, Vec<usize>)> {
        let mut steps = Vec::new();
        let mut ends = Vec::new();
        let mut injections = injections.iter().peekable();
        let last = written.len();
        for (index, mut step) in written
            .into_iter()
            .chain([Value::from("settle")])
            .enumerate()
        {
            let action = self
                .steps
                .get(index)
                .map_or(&Action::Settle(None), |step| &step.action);
            let is_here = |next: &&Injection| match next.place {
                InjectionPlace::Before(place) | InjectionPlace::During(place) => place == index,
                InjectionPlace::AfterEnd => index == last,
            };
            let first_added = steps.len();
            let mut spent = Duration::ZERO;
            while let Some(injection) = injections.next_if(is_here) {
                if let Some(duration) = injection.after {
                    spent += duration;
                    let settles = matches!(action, Action::Settle(_) | Action::SettleFor(_));
                    let key = if settles { "settleFor" } else { "wait" };
                    steps.push(to_yaml(json!({key: duration})));
                } else if injection.place == InjectionPlace::AfterEnd
                    && (steps.len() > first_added || !self.ends_with_settle())
                {
                    steps.push(step.clone());
                }
                steps.push(self.injected_step(injection, destination)?);
            }
            if spent > Duration::ZERO {
                shorten(&mut step, action, spent);
            }
            ends.push(steps.len());
            if index < last || steps.len() > first_added {
                steps.push(step);
            }
        }
        Ok((steps, ends))
    }

    /// The step to save for an injection. If a file has been edited since it was applied, its content from that
    /// time is written inline.
    fn injected_step(&self, injection: &Injection, destination: &Destination) -> io::Result<Value> {
        let mut step = plain_yaml::read(&injection.text).map_err(io::Error::other)?;
        let digests = |step: &Step| {
            step.manifests
                .iter()
                .map(|manifest| manifest.digest())
                .collect::<Vec<_>>()
        };
        let applied = &injection.step.manifests;
        if self
            .read_step(&injection.text)
            .is_ok_and(|now| digests(&now) == digests(&injection.step))
        {
            if let Some(paths) = paths_of(&mut step) {
                destination.relocate(paths, &Disk, Path::new(""))?;
            }
        } else if applied.is_empty() || applied.iter().any(|manifest| manifest.key().is_secret()) {
            let title = injection.step.title();
            let at = injection.at;
            return Err(io::Error::other(format!(
                "what `{title}` read at {at} has changed; put it back"
            )));
        } else {
            let documents: Vec<String> = applied
                .iter()
                .map(|manifest| format!("{:#}\n", manifest.body()))
                .collect();
            let mut apply = to_yaml(json!({"manifest": documents.join("---\n")}));
            let key = injection.step.action.key();
            if let Some(clusters) = step[key].get("clusters") {
                apply["clusters"] = clusters.clone();
            }
            step[key] = apply;
        }
        Ok(step)
    }
}

fn to_yaml(value: impl Serialize) -> Value {
    serde_yaml::to_value(value).expect("settings and JSON are YAML too")
}

fn items<'a>(file: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    file.get_mut(key)
        .and_then(Value::as_sequence_mut)
        .into_iter()
        .flatten()
}

/// The path, or the list of them, that a step names.
fn paths_of(step: &mut Value) -> Option<&mut Value> {
    let (name, body) = step.as_mapping_mut()?.iter_mut().next()?;
    match name.as_str()? {
        "apply" | "sync" if body.is_mapping() => body.get_mut("file"),
        "apply" | "sync" => Some(body),
        "source" => body.get_mut("path"),
        _ => None,
    }
}

/// Leaves a step only the time that its earlier parts have not used.
fn shorten(step: &mut Value, action: &Action, spent: Duration) {
    let rest = |full: Duration| {
        to_yaml(Duration::millis(
            full.as_millis().saturating_sub(spent.as_millis()),
        ))
    };
    match action {
        Action::Wait(full) => step["wait"] = rest(*full),
        Action::SettleFor(full) => step["settleFor"] = rest(*full),
        Action::Settle(Some(Settle {
            within: Some(full), ..
        })) => step["settle"]["within"] = rest(*full),
        Action::Eventually(eventually) => step["eventually"]["within"] = rest(eventually.within),
        _ => {}
    }
}

/// `from` stands beside an invariant's name, or among its fields, or among those of the check it wraps.
fn renumber(invariant: &mut Value, ends: &[usize]) {
    for (key, value) in invariant.as_mapping_mut().into_iter().flatten() {
        match (key.as_str(), value.as_u64()) {
            (Some("from"), Some(from)) => *value = to_yaml(ends[from as usize]),
            (Some("match" | "values"), _) => {}
            _ => renumber(value, ends),
        }
    }
}
