//! `why`: which profiles match a cluster, who owns its releases, and what stands in its way.
//!
//! The chain of causes is the same one that the TUI shows.

mod answer;
mod export;
mod text;

use std::collections::BTreeSet;

use fleet_twin_model::api::ExportedSummary;
use fleet_twin_model::event::{ClusterId, SettleOutcome};
use fleet_twin_model::{Diagnostic, InputCompleteness, Name};

pub use self::answer::Answer;

use fleet_twin_input::scenario::Scenario;
use fleet_twin_run::Run;
use fleet_twin_timeline::view::{ClusterView, Fleet};

use crate::{Scene, Subject};

/// The arguments of `why`.
#[derive(Debug, Clone, Default)]
pub struct Question {
    /// The cluster, as `name` or `namespace/name`.
    pub cluster: String,
    /// Limits the answer to this profile.
    pub profile: Option<String>,
    /// Limits the answer to this release, given as `name` or `namespace/name`.
    pub release: Option<String>,
    /// Explains the fleet at the end of this step, rather than settled after the last one.
    pub step: Option<usize>,
}

/// Plays the scenario, without regard to its checks, and explains one cluster.
pub fn why(mut scenario: Scenario, question: &Question) -> Result<Answer, Diagnostic> {
    let is_plain_manifests =
        scenario.steps.len() == 1 && scenario.settings.completeness == InputCompleteness::Partial;
    match question.step {
        Some(step) if step >= scenario.steps.len() => {
            let help = format!("the {} steps are numbered from 0", scenario.steps.len());
            return Err(Diagnostic::new(format!("there is no step {step}")).help(help));
        }
        Some(step) => scenario.steps.truncate(step + 1),
        None => scenario.steps.push(scenario.read_step("settle")?),
    }
    scenario.invariants.clear();
    let summaries: Vec<_> = scenario
        .manifests
        .iter()
        .filter_map(|object| ExportedSummary::of(object))
        .collect();
    let mut run = Run::new(&scenario);
    let mut scene = Scene::default();
    let mut exported = None;
    run.timeline.event_buffer = Some(Vec::new());
    while run.has_steps_left() && run.step() {
        if let Some(tap) = &mut run.timeline.event_buffer {
            for event in tap.drain(..) {
                scene.fold(&event);
            }
        }
        if exported.is_none()
            && is_plain_manifests
            && !summaries.is_empty()
            && question.step.is_none()
        {
            export::overlay(exported.insert(scene.clone()), &summaries);
        }
    }
    run.result()?;
    let id = scene.fleet.cluster_by_argument(&question.cluster)?;
    if id == ClusterId::MANAGEMENT {
        return Err(Diagnostic::new("management is not a managed cluster").help("name one that is"));
    }
    let shown = exported
        .as_ref()
        .filter(|exported| exported.fleet.cluster(id).is_some());
    let subject = subject(&shown.unwrap_or(&scene).fleet, id, question)?;
    let ends_settled = run
        .timeline
        .summary
        .steps
        .last()
        .and_then(|step| step.settled.as_ref());
    let outcome = ends_settled
        .map(|(_, outcome, _)| *outcome)
        .filter(|outcome| *outcome != SettleOutcome::TimedOut);
    let simulated = Answer::new(&scene, id, &subject, outcome);
    Ok(match shown {
        Some(exported) => Answer::new(exported, id, &subject, None).exported(simulated),
        None => simulated,
    })
}

fn subject(fleet: &Fleet, id: ClusterId, question: &Question) -> Result<Subject, Diagnostic> {
    let cluster: &ClusterView = &fleet[id];
    let is_called = |full: &str, given: &str| {
        full == given || full.split_once('/').is_some_and(|(_, name)| name == given)
    };
    if let Some(given) = &question.profile {
        let names = fleet.profiles.keys();
        let namespace = cluster.handle.name.split('/').next().unwrap_or_default();
        let own: Name = format!("{namespace}/{given}").into();
        let found = names
            .clone()
            .find(|name| **name == **given || **name == own);
        let problem = || {
            Diagnostic::new(format!("there is no profile {given}"))
                .suggest(given, names.map(|name| &**name))
        };
        return found
            .map(|name| Subject::Summary(name.clone()))
            .ok_or_else(problem);
    }
    let Some(given) = &question.release else {
        return Ok(Subject::Cluster);
    };
    let known: BTreeSet<_> = fleet.releases_seen.iter().collect();
    let found: Vec<_> = known
        .iter()
        .filter(|release| is_called(release.as_str(), given))
        .collect();
    match found[..] {
        [release] => Ok(Subject::Release((*release).clone())),
        [] => Err(Diagnostic::new(format!("there is no release {given}"))
            .suggest(given, known.iter().map(|release| release.as_str()))),
        _ => Err(
            Diagnostic::new(format!("release name {given} is ambiguous"))
                .help("write NAMESPACE/NAME"),
        ),
    }
}
