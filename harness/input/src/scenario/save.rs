//! Writing a scenario anew, with the steps that were injected into a run of it.

use std::io;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::api::SourceRef;
use fleet_twin_model::{Diagnostic, Duration, Time};
use serde::Serialize;
use serde_json::json;
use serde_yaml::Value;

use super::{Action, Scenario, Settle, Step, spelling};
use crate::output_files::{OutputFile, OutputKind, SESSION_MARK};

/// Where among a scenario's steps one was injected. The index after the last is a closing `settle`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Before(usize),
    During(usize),
    /// After the run had ended, with the fleet settled.
    AfterEnd,
}

/// A step that was done by hand.
pub struct Injection {
    pub text: String,
    pub step: Step,
    pub place: Place,
    /// How long the step under way had run since it began or was last interrupted. None if it had not
    /// gone on at all.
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

    /// As [`save`](Self::save), under a comment. `manifests` is a file beside `path` to use instead of its own.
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
            .rewritten(injections, &Destination::new(path).map_err(refuse)?)
            .map_err(refuse)?;
        if let Some(manifests) = manifests {
            file["manifests"] = yaml([manifests]);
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

    /// Its file, as plain YAML.
    pub fn written(&self) -> Result<Value, Diagnostic> {
        spelling::read(self.source.text())
            .map_err(|error| Diagnostic::at(&self.origin, error.to_string()))
    }

    /// In a scenario's file, makes each invariant follow its step to where that now `ends`.
    pub fn renumber(file: &mut Value, ends: &[usize]) {
        items(file, "invariants").for_each(|invariant| renumber(invariant, ends));
    }

    fn rewritten(&self, injections: &[Injection], to: &Destination) -> io::Result<Value> {
        let mut file = spelling::read(self.source.text()).map_err(io::Error::other)?;
        let folder = Path::new(self.origin.file())
            .parent()
            .unwrap_or(Path::new(""));
        let relocate = |path: &mut Value| to.relocate(path, &*self.files, folder);
        file["name"] = to.name.clone().into();
        file["sveltos"] = yaml(self.settings.version);
        file["seed"] = yaml(self.settings.seed);
        file["workers"] = yaml(self.settings.workers);
        file["kubeApiQps"] = yaml(self.settings.kube_api_qps);
        file.get_mut("manifests").map(relocate).transpose()?;
        items(&mut file, "charts")
            .filter_map(|chart| chart.get_mut("path"))
            .try_for_each(relocate)?;
        if !self.sources.is_empty() {
            file["sources"] = self.sources_from(to)?;
        }
        let mut written: Vec<Value> = items(&mut file, "steps").map(std::mem::take).collect();
        written
            .iter_mut()
            .filter_map(paths_of)
            .try_for_each(relocate)?;
        let (steps, ends) = self.woven(written, injections, to)?;
        file["steps"] = steps.into();
        Self::renumber(&mut file, &ends);
        Ok(file)
    }

    /// Those of the command line included.
    fn sources_from(&self, to: &Destination) -> io::Result<Value> {
        let entries = self.sources.iter().map(|(source, (files, path))| {
            let path = to.reach(&**files, path)?;
            Ok(yaml(match source {
                SourceRef::Url(url) => json!({"url": url, "path": path}),
                SourceRef::Flux(key) => {
                    json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "path": path})
                }
            }))
        });
        entries.collect()
    }

    /// All the steps in order, and the new index of each written one, or of its last part.
    fn woven(
        &self,
        written: Vec<Value>,
        injections: &[Injection],
        to: &Destination,
    ) -> io::Result<(Vec<Value>, Vec<usize>)> {
        let (mut steps, mut ends) = (Vec::new(), Vec::new());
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
                Place::Before(place) | Place::During(place) => place == index,
                Place::AfterEnd => index == last,
            };
            let (before, mut spent) = (steps.len(), Duration::ZERO);
            while let Some(injection) = injections.next_if(is_here) {
                if let Some(span) = injection.after {
                    spent += span;
                    let settles = matches!(action, Action::Settle(_) | Action::SettleFor(_));
                    steps.push(yaml(
                        json!({if settles { "settleFor" } else { "wait" }: span}),
                    ));
                } else if injection.place == Place::AfterEnd
                    && (steps.len() > before || !self.ends_with_settle())
                {
                    steps.push(step.clone());
                }
                steps.push(self.injected(injection, to)?);
            }
            if spent > Duration::ZERO {
                shorten(&mut step, action, spent);
            }
            ends.push(steps.len());
            if index < last || steps.len() > before {
                steps.push(step);
            }
        }
        Ok((steps, ends))
    }

    /// A file that has been edited since it was applied is written out as it was then.
    fn injected(&self, injection: &Injection, to: &Destination) -> io::Result<Value> {
        let mut step = spelling::read(&injection.text).map_err(io::Error::other)?;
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
            paths_of(&mut step)
                .map(|path| to.relocate(path, &Disk, Path::new("")))
                .transpose()?;
        } else if applied.is_empty() || applied.iter().any(|manifest| manifest.key().is_secret()) {
            let (title, at) = (injection.step.title(), injection.at);
            return Err(io::Error::other(format!(
                "what `{title}` read at {at} has changed; put it back"
            )));
        } else {
            let documents: Vec<String> = applied
                .iter()
                .map(|manifest| format!("{:#}\n", manifest.body()))
                .collect();
            let mut apply = yaml(json!({"manifest": documents.join("---\n")}));
            let key = injection.step.action.key();
            if let Some(clusters) = step[key].get("clusters") {
                apply["clusters"] = clusters.clone();
            }
            step[key] = apply;
        }
        Ok(step)
    }
}

fn yaml(value: impl Serialize) -> Value {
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
    let rest = |whole: Duration| {
        yaml(Duration::millis(
            whole.as_millis().saturating_sub(spent.as_millis()),
        ))
    };
    match action {
        Action::Wait(whole) => step["wait"] = rest(*whole),
        Action::SettleFor(whole) => step["settleFor"] = rest(*whole),
        Action::Settle(Some(Settle {
            within: Some(whole),
            ..
        })) => step["settle"]["within"] = rest(*whole),
        Action::Eventually(eventually) => step["eventually"]["within"] = rest(eventually.within),
        _ => {}
    }
}

/// `from` stands beside an invariant's name, or among its fields, or among those of the check it wraps.
fn renumber(invariant: &mut Value, ends: &[usize]) {
    for (key, value) in invariant.as_mapping_mut().into_iter().flatten() {
        match (key.as_str(), value.as_u64()) {
            (Some("from"), Some(from)) => *value = yaml(ends[from as usize]),
            (Some("match" | "values"), _) => {}
            _ => renumber(value, ends),
        }
    }
}

/// Where the scenario is saved.
struct Destination {
    folder: PathBuf,
    name: String,
}

impl Destination {
    fn new(path: &Path) -> io::Result<Self> {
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
    fn relocate(&self, paths: &mut Value, files: &dyn Files, folder: &Path) -> io::Result<()> {
        match paths {
            Value::Sequence(paths) => paths
                .iter_mut()
                .try_for_each(|path| self.relocate(path, files, folder))?,
            Value::String(path) if path != "-" => {
                *path = self.reach(files, &folder.join(&*path))?
            }
            _ => {}
        }
        Ok(())
    }

    /// The way to `path` from the saved file. What is built into the program is copied beside it.
    fn reach(&self, files: &dyn Files, path: &Path) -> io::Result<String> {
        let here = Path::new(".").canonicalize()?;
        let relative = if files.on_disk(Path::new("."))? == here {
            let whole = path.canonicalize().unwrap_or_else(|_| here.join(path));
            pathdiff::diff_paths(&whole, &self.folder).unwrap_or(whole)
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
        return entries?
            .iter()
            .try_for_each(|entry| copy(files, entry, into));
    }
    let target = into.join(path);
    std::fs::create_dir_all(target.parent().unwrap_or(into))?;
    std::fs::copy(files.on_disk(path)?, target).map(drop)
}
