//! Steps that name something which is not there. Such a step does nothing, so the checks after it would pass
//! without the change that they are meant to judge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_input::scenario::{
    Action, Clusters, Fault, Heal, Label, Patch, Scenario, Step, path,
};
use fleet_twin_model::api::{Manifest, SourceRef};
use fleet_twin_model::event::{Change, ClusterId, Event, FaultKind};
use fleet_twin_model::wording::has_word;
use fleet_twin_model::workload::is_selected;
use fleet_twin_model::{Diagnostic, Name};
use serde_json::Value;

use super::Outcome;
use super::ignored_fields::{check_applied, check_patched};
use crate::view::Fleet;

/// The `kind` of such an error in reports.
pub const STEP: &str = "step";

#[derive(Default)]
pub(super) struct StepChecker {
    /// How many faults of each kind were injected into each cluster, and not yet named by a `heal`.
    unhealed: BTreeMap<ClusterId, BTreeMap<FaultKind, usize>>,
    /// The clusters of each `fault` step, by its index.
    faulted: BTreeMap<usize, Vec<ClusterId>>,
    /// The kinds of all the objects that the management cluster has had.
    management_kinds: BTreeSet<Name>,
    /// The error that was found as each step began, by the step's index.
    problems: BTreeMap<usize, Diagnostic>,
}

impl StepChecker {
    pub fn observe(&mut self, event: &Event, scenario: &Scenario, fleet: &Fleet) {
        match (&event.change, &event.cluster) {
            (Change::Fault { kind, active: true }, Some(cluster)) => {
                *self
                    .unhealed
                    .entry(cluster.id)
                    .or_default()
                    .entry(*kind)
                    .or_default() += 1;
            }
            (Change::Resource { key, .. }, Some(cluster))
                if cluster.id == ClusterId::MANAGEMENT =>
            {
                self.management_kinds.insert(key.kind.clone());
            }
            (Change::StepStarted { index }, _) => {
                if let Some(step) = scenario.steps.get(*index)
                    && let Err(problem) = self.check_before(*index, step, scenario, fleet)
                {
                    self.problems.insert(*index, problem);
                }
            }
            _ => {}
        }
    }

    /// The steps that are wrong, each with its index. Some names may rightly refer to things that appear later, so they
    /// are checked only once the run `has_ended`.
    pub fn errors(
        &self,
        has_ended: bool,
        scenario: &Scenario,
        fleet: &Fleet,
    ) -> Vec<(usize, Outcome)> {
        let mut errors = Vec::new();
        for (index, step) in scenario.steps.iter().enumerate() {
            let mut problem = self.problems.get(&index).cloned();
            if problem.is_none() && has_ended {
                problem = self.check_at_end(index, step, scenario, fleet).err();
            }
            if let Some(problem) = problem {
                let outcome = Outcome::passed(STEP, step.title(), step.origin.clone(), fleet.now);
                errors.push((index, outcome.with_problem(problem)));
            }
        }
        errors
    }

    fn check_before(
        &mut self,
        index: usize,
        step: &Step,
        scenario: &Scenario,
        fleet: &Fleet,
    ) -> Result<(), Diagnostic> {
        // A selection that fails stops the run with an error of its own.
        let select = |clusters: &Clusters| fleet.select(clusters, &step.origin).ok();
        match &step.action {
            Action::Label(label) if let Some(clusters) = select(&label.clusters) => {
                check_label(label, &clusters, step, fleet)
            }
            Action::Heal(heal) if let Some(clusters) = select(&heal.clusters) => {
                self.check_heal(heal, &clusters, step)
            }
            Action::Fault(fault) if let Some(clusters) = select(&fault.clusters) => {
                let checked = check_nodes(fault, &clusters, step, fleet);
                self.faulted.insert(index, clusters);
                checked
            }
            Action::Patch(patch) => check_patch(patch, step, scenario, fleet),
            Action::Apply(_) | Action::Sync(_) => check_applied(step, scenario, fleet),
            Action::Register(_) => check_register(step, fleet),
            _ => Ok(()),
        }
    }

    fn check_at_end(
        &self,
        index: usize,
        step: &Step,
        scenario: &Scenario,
        fleet: &Fleet,
    ) -> Result<(), Diagnostic> {
        match &step.action {
            Action::Fault(fault) if let Some(clusters) = self.faulted.get(&index) => {
                check_workload(fault, clusters, step, fleet)
            }
            Action::StaleReads(stale) if let Some(kind) = &stale.kind => {
                self.check_kind(kind, step, fleet)
            }
            Action::CloudEvent(_) => self.check_kind("EventSource", step, fleet),
            Action::Source(_) => check_source(step, scenario),
            _ => Ok(()),
        }
    }

    fn check_kind(&self, kind: &str, step: &Step, fleet: &Fleet) -> Result<(), Diagnostic> {
        if fleet.may_lack_profiles() || self.management_kinds.contains(kind) {
            return Ok(());
        }
        let cause = format!(
            "this step does nothing: no object of kind {kind} is written to the management cluster"
        );
        let kinds = self.management_kinds.iter().map(|kind| &**kind);
        Err(Diagnostic::at(&step.origin, cause).suggest_or(
            kind,
            kinds,
            "apply one, or remove the step",
        ))
    }

    fn check_heal(
        &mut self,
        heal: &Heal,
        clusters: &[ClusterId],
        step: &Step,
    ) -> Result<(), Diagnostic> {
        let mut heals_any = false;
        for cluster in clusters {
            for (kind, unhealed) in self.unhealed.entry(*cluster).or_default() {
                if *unhealed > 0 && heal.kind.is_none_or(|healed| healed == *kind) {
                    *unhealed -= 1;
                    heals_any = true;
                }
            }
        }
        if heals_any {
            return Ok(());
        }
        let fault = heal
            .kind
            .map_or("a fault".to_owned(), |kind| format!("the fault {kind}"));
        let problem = Diagnostic::at(&step.origin, format!("none of these clusters has {fault}"));
        Err(problem.help("name the clusters and the kind of an earlier `fault`"))
    }
}

fn check_label(
    label: &Label,
    clusters: &[ClusterId],
    step: &Step,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let keys = || clusters.iter().flat_map(|id| fleet[*id].labels.keys());
    for removed in &label.remove {
        if !keys().any(|key| key == removed) {
            let origin = step.origin.key("label").key("remove");
            let problem = Diagnostic::at(
                &origin,
                format!("none of these clusters has the label {removed}"),
            );
            return Err(problem.suggest_or(
                removed,
                keys().map(|key| &**key),
                "name a label by its key alone",
            ));
        }
    }
    Ok(())
}

fn check_nodes(
    fault: &Fault,
    clusters: &[ClusterId],
    step: &Step,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let Some(nodes) = fault.nodes else {
        return Ok(());
    };
    if clusters
        .iter()
        .any(|id| fleet[*id].nodes.len() >= usize::from(nodes.get()))
    {
        return Ok(());
    }
    let origin = step.origin.key("fault").key("nodes");
    Err(
        Diagnostic::at(&origin, format!("none of these clusters has {nodes} nodes"))
            .help("stop fewer nodes"),
    )
}

fn check_workload(
    fault: &Fault,
    clusters: &[ClusterId],
    step: &Step,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let workloads = || {
        clusters
            .iter()
            .flat_map(|id| &fleet[*id].workloads)
            .map(|(name, _)| name)
    };
    if fault.kind != FaultKind::PodsCrash
        || workloads().any(|name| is_selected(name, &fault.namespace, &fault.workload))
    {
        return Ok(());
    }
    let given = path(&fault.namespace, fault.workload.as_deref().unwrap_or("*"));
    let seen: Vec<String> = workloads()
        .map(|name| format!("{}/{}", name.namespace, name.workload))
        .collect();
    let problem = Diagnostic::at(
        &step.origin,
        format!("none of these clusters ever had a workload {given}"),
    );
    let help = "check its name, and model its chart under `charts`";
    Err(problem.suggest_or(&given, seen.iter().map(String::as_str), help))
}

fn check_patch(
    patch: &Patch,
    step: &Step,
    scenario: &Scenario,
    fleet: &Fleet,
) -> Result<(), Diagnostic> {
    let clusters = match &patch.clusters {
        Some(clusters) => fleet.select(clusters, &step.origin).unwrap_or_default(),
        None => vec![ClusterId::MANAGEMENT],
    };
    let find = |id: &ClusterId| {
        fleet
            .cluster(*id)?
            .find_object(&patch.kind, patch.namespace.as_deref(), &patch.name)
    };
    let objects: Vec<&Arc<Manifest>> = clusters
        .iter()
        .filter_map(find)
        .map(|found| &found.manifest)
        .collect();
    // An object that does not exist stops the run with an error of its own.
    let Some(first) = objects.first() else {
        return Ok(());
    };
    let merge = Value::Object(patch.merge.clone());
    let origin = step.origin.key("patch").key("merge");
    let mut removed = Vec::new();
    collect_nulls(&merge, &mut Vec::new(), &mut removed);
    let is_set = |path: &[&str]| {
        objects.iter().any(|object| {
            !path
                .iter()
                .fold(object.body(), |value, key| &value[key])
                .is_null()
        })
    };
    let changes_nothing = || {
        objects.iter().all(|object| {
            object
                .merge_patched(&merge, &origin)
                .is_ok_and(|new| new.digest() == object.digest())
        })
    };
    for path in removed {
        // Beside a real change, a null may only make sure that an optional field is not set.
        if !is_set(&path) && (path.starts_with(&["metadata", "labels"]) || changes_nothing()) {
            let problem = Diagnostic::at(
                &origin,
                format!("{} has no {} to remove", first.key(), path.join(".")),
            );
            return Err(problem.help("check the spelling"));
        }
    }
    check_patched(first, &merge, &origin, scenario)
}

/// Adds the path of each null in a merge patch to `found`.
fn collect_nulls<'a>(value: &'a Value, path: &mut Vec<&'a str>, found: &mut Vec<Vec<&'a str>>) {
    if value.is_null() {
        found.push(path.clone());
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        path.push(key);
        collect_nulls(inner, path, found);
        path.pop();
    }
}

fn check_register(step: &Step, fleet: &Fleet) -> Result<(), Diagnostic> {
    for (cluster, _) in &step.clusters {
        let name = cluster.key().path();
        if fleet
            .named(&name.as_str().into(), &step.origin)
            .is_ok_and(|id| !fleet[id].deleted)
        {
            let problem = Diagnostic::at(
                &step.origin,
                format!("cluster {name} is registered already"),
            );
            return Err(problem.help("give it another name, or edit it with `label` or `patch`"));
        }
    }
    Ok(())
}

/// The source must be mapped already, or some manifest must name it.
fn check_source(step: &Step, scenario: &Scenario) -> Result<(), Diagnostic> {
    let Some((source @ SourceRef::Flux(key), _)) = &step.source else {
        return Ok(());
    };
    let may_name_it = |text: &str| {
        let names_it = has_word(text, &key.name) && has_word(text, &key.namespace);
        // The URL of a chart has the kind in lower case.
        has_word(&text.to_lowercase(), &key.kind.to_lowercase())
            && (names_it || text.contains("{{"))
    };
    if scenario.sources.contains_key(source)
        || scenario
            .all_manifests()
            .any(|object| may_name_it(&object.body().to_string()))
    {
        return Ok(());
    }
    let problem = Diagnostic::at(
        &step.origin,
        format!("nothing refers to {key}, so this step does nothing"),
    );
    Err(problem.help("check its kind, namespace and name, or list it under `sources`"))
}
