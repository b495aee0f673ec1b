//! The Helm operations and object writes on one cluster, without retries and the order of independent work.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::event::{Change, HelmAction};
use fleet_twin_timeline::view::Fleet;

use super::facts::{Fact, Facts, Subject};

#[derive(Default)]
pub(super) struct Operations {
    /// Whether each release has been deployed since its last uninstall. One that no operation has touched
    /// was there before the run, if at all.
    deployed: BTreeMap<ReleaseKey, bool>,
    /// The failures and rollbacks since each release's last success. A repeat is a retry, also in a later stage.
    failures: BTreeMap<ReleaseKey, BTreeSet<String>>,
    /// The profile that managed each release last.
    owners: BTreeMap<ReleaseKey, Name>,
    /// The operations of the current stage, as text.
    in_stage: BTreeMap<Subject, Vec<String>>,
    /// The first success of each release in this stage, in order.
    first_successes: Vec<(ReleaseKey, HelmAction)>,
}

impl Operations {
    pub fn record(&mut self, change: &Change) {
        let (subject, text) = match change {
            Change::Owner {
                release,
                profile: Some(profile),
            } => {
                self.owners.insert(release.clone(), profile.clone());
                return;
            }
            Change::Helm {
                release,
                action,
                version,
                ok,
            } => {
                let Some(text) = self.record_helm(release, *action, version, *ok) else {
                    return;
                };
                (Subject::Helm(release.clone()), text)
            }
            Change::Object { action, key } if key.kind != "Namespace" => {
                (Subject::Writes(key.clone()), action.to_string())
            }
            _ => return,
        };
        self.in_stage.entry(subject).or_default().push(text);
    }

    /// Returns the text for a Helm operation, or `None` if it is a retry or only cleans up after a failure.
    fn record_helm(
        &mut self,
        release: &ReleaseKey,
        action: HelmAction,
        version: &Name,
        ok: bool,
    ) -> Option<String> {
        let deployed = self
            .deployed
            .entry(release.clone())
            .or_insert(action != HelmAction::Install);
        if !ok || action == HelmAction::Rollback {
            let text = match action {
                HelmAction::Rollback if ok => "rollback".into(),
                HelmAction::Rollback | HelmAction::Uninstall => format!("fail to {action}"),
                _ => format!("fail {version}"),
            };
            let failures = self.failures.entry(release.clone()).or_default();
            let is_retry = !failures.insert(text.clone());
            return if is_retry { None } else { Some(text) };
        }
        let (action, text) = if action == HelmAction::Uninstall {
            // The uninstall of a release that is not deployed only clears away a failed install.
            if !*deployed {
                return None;
            }
            *deployed = false;
            (action, action.to_string())
        } else {
            // Whether a failed install is retried as an upgrade is a matter of timing.
            let action = if *deployed {
                HelmAction::Upgrade
            } else {
                HelmAction::Install
            };
            *deployed = true;
            (action, format!("{action} {version}"))
        };
        self.failures.remove(release);
        if self
            .first_successes
            .iter()
            .all(|(known, _)| known != release)
        {
            self.first_successes.push((release.clone(), action));
        }
        Some(text)
    }

    /// Adds the facts of the stage that has ended, and begins the next.
    pub fn finish_stage(&mut self, fleet: &Fleet, facts: &mut Facts) {
        for (subject, text) in std::mem::take(&mut self.in_stage) {
            let collapsed: Vec<String> = text
                .chunk_by(|a, b| a == b)
                .map(|repeats| match repeats {
                    [once] => once.clone(),
                    _ => format!("{} repeatedly", repeats[0]),
                })
                .collect();
            facts.insert(subject, Fact::Text(collapsed.join(", ")));
        }
        let first_successes = std::mem::take(&mut self.first_successes);
        for (index, earlier) in first_successes.iter().enumerate() {
            for later in &first_successes[index + 1..] {
                if self.are_ordered(fleet, earlier, later) {
                    let (first, _) = earlier;
                    let (second, _) = later;
                    let subject =
                        Subject::Order(first.min(second).clone(), first.max(second).clone());
                    facts.insert(subject, Fact::OptionalText(format!("{first} first")));
                }
            }
        }
    }

    /// Whether Sveltos promises an order: within a profile's list of charts, and along `dependsOn`.
    fn are_ordered(
        &self,
        fleet: &Fleet,
        (release_a, action_a): &(ReleaseKey, HelmAction),
        (release_b, action_b): &(ReleaseKey, HelmAction),
    ) -> bool {
        let Some(owner_a) = self.owners.get(release_a) else {
            return false;
        };
        let Some(owner_b) = self.owners.get(release_b) else {
            return false;
        };
        if owner_a == owner_b {
            return *action_a != HelmAction::Uninstall && *action_b != HelmAction::Uninstall;
        }
        let depends_on = |profile: &Name, dependency: &Name| {
            fleet
                .profiles
                .get(profile)
                .is_some_and(|view| view.outline.depends_on.contains(dependency))
        };
        action_a == action_b
            && *action_a != HelmAction::Upgrade
            && (depends_on(owner_a, owner_b) || depends_on(owner_b, owner_a))
    }
}
