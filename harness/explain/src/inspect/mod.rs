//! Questions about a settled fleet: `render`, `get`, `show` and `tree`.

mod automation;
mod get;
mod other_kinds;
mod render;
mod roles;
mod show;
mod tree;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{SecretVisibility, kinds};
use fleet_twin_model::event::{ClusterId, SettleOutcome, UnknownScope};
use serde_json::Value;

pub use get::{Listing, Query};
pub use show::{Filter, Table};

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::wording::{cycle, some_of};
use fleet_twin_run::Run;
use fleet_twin_timeline::view::{ClusterView, Fleet};

/// The state in which a scenario leaves the fleet, once that has settled.
pub struct SettledFleet {
    scenario: Scenario,
    fleet: Fleet,
    management: Vec<Value>,
    secrets: SecretVisibility,
    flaps: bool,
}

impl SettledFleet {
    /// Plays the scenario, without regard to its checks.
    pub fn new(mut scenario: Scenario, secrets: SecretVisibility) -> Result<Self, Diagnostic> {
        scenario.steps.push(scenario.read_step("settle")?);
        let mut run = Run::new(&scenario);
        run.play();
        run.result()?;
        let mut management = Vec::new();
        run.sveltos
            .engine
            .export(secrets, &mut |object| management.push(object));
        let settled = run
            .timeline
            .summary
            .steps
            .last()
            .and_then(|step| step.settled.as_ref());
        let flaps = settled.is_some_and(|(_, outcome, _)| *outcome == SettleOutcome::Flapping);
        let fleet = run.timeline.fleet.clone();
        drop(run);
        Ok(Self {
            scenario,
            fleet,
            management,
            secrets,
            flaps,
        })
    }

    /// The reasons why an answer may be incomplete: unknowns other than those about pods and health, and a fleet that
    /// flaps.
    pub fn caveats(&self) -> Vec<Diagnostic> {
        self.caveats_of(self.fleet.managed())
    }

    fn caveats_of<'a>(&self, clusters: impl Iterator<Item = &'a ClusterView>) -> Vec<Diagnostic> {
        let mut unknowns: std::collections::BTreeMap<_, Vec<_>> = self
            .fleet
            .unknown
            .iter()
            .map(|unknown| (unknown.clone(), Vec::new()))
            .collect();
        for cluster in clusters {
            for (scope, unknown) in &cluster.unknowns {
                if matches!(scope, UnknownScope::Pods { .. } | UnknownScope::Health) {
                    continue;
                }
                let names = unknowns.entry(unknown.clone()).or_default();
                if names.last() != Some(&cluster.handle.name) {
                    names.push(cluster.handle.name.clone());
                }
            }
        }
        let problems = unknowns.into_iter().map(|(unknown, clusters)| {
            let on = if clusters.is_empty() {
                String::new()
            } else {
                format!(" on {}", some_of(&clusters))
            };
            Diagnostic::new(format!("unknown{on}: {}", unknown.cause)).help(&*unknown.help)
        });
        let mut caveats: Vec<Diagnostic> = problems.collect();
        if self.flaps {
            let help = match &self.fleet.automation.cycle[..] {
                [] => "`fleet-twin run` shows what repeats".to_owned(),
                links => format!("break the cycle: {}", cycle(links)),
            };
            caveats
                .push(Diagnostic::new("the fleet flaps, so this is one moment of many").help(help));
        }
        caveats
    }

    fn cluster(&self, name: &str) -> Result<&ClusterView, Diagnostic> {
        self.fleet
            .cluster_by_argument(name)
            .map(|id| &self.fleet[id])
    }

    fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.management
            .iter()
            .filter(move |object| object["kind"] == kind)
    }

    /// The stored objects of the management cluster, as the timeline has them.
    fn management_view(&self) -> Option<&ClusterView> {
        self.fleet.cluster(ClusterId::MANAGEMENT)
    }
}

/// Resolves a kind as kubectl does: in any case, singular or plural, with or without a group.
fn resolve_kind<'a>(
    given: &str,
    present: impl Iterator<Item = &'a str>,
) -> Result<String, Diagnostic> {
    const SHORT_NAMES: [(&str, &str); 9] = [
        ("cm", "configmap"),
        ("ns", "namespace"),
        ("sa", "serviceaccount"),
        ("po", "pod"),
        ("no", "node"),
        ("deploy", "deployment"),
        ("ds", "daemonset"),
        ("sts", "statefulset"),
        ("helmreleases", "release"),
    ];
    let lower = given.split('.').next().unwrap_or_default().to_lowercase();
    let wanted = SHORT_NAMES
        .iter()
        .find(|(short, _)| *short == lower)
        .map_or(&*lower, |(_, long)| long);
    let mut known: Vec<&str> = present.collect();
    known.extend(
        kinds::known_kinds()
            .chain(["Release"])
            .map(|kind| -> &'a str { kind }),
    );
    match known
        .iter()
        .find(|kind| kind.eq_ignore_ascii_case(wanted) || kinds::plural(kind) == wanted)
    {
        Some(kind) => Ok((*kind).to_owned()),
        None => Err(Diagnostic::new(format!("there is no kind {given}")).suggest(given, known)),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// `namespace/name` of a reference or of an object's metadata.
fn path(reference: &Value) -> String {
    format!(
        "{}/{}",
        text(&reference["namespace"]),
        text(&reference["name"])
    )
}
