//! What was done on one cluster, with retries and the order of independent work left out.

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
    setbacks: BTreeMap<ReleaseKey, BTreeSet<String>>,
    /// The profile that managed each release last.
    owners: BTreeMap<ReleaseKey, Name>,
    /// Those of this stage.
    done: BTreeMap<Subject, Vec<String>>,
    /// The first success of each release in this stage, in order.
    firsts: Vec<(ReleaseKey, HelmAction)>,
}

impl Operations {
    pub fn record(&mut self, change: &Change) {
        let (subject, words) = match change {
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
                let Some(words) = self.helm(release, *action, version, *ok) else {
                    return;
                };
                (Subject::Helm(release.clone()), words)
            }
            Change::Object { action, key } if key.kind != "Namespace" => {
                (Subject::Writes(key.clone()), action.to_string())
            }
            _ => return,
        };
        self.done.entry(subject).or_default().push(words);
    }

    fn helm(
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
            let words = match action {
                HelmAction::Rollback if ok => "rollback".into(),
                HelmAction::Rollback | HelmAction::Uninstall => format!("fail to {action}"),
                _ => format!("fail {version}"),
            };
            return self
                .setbacks
                .entry(release.clone())
                .or_default()
                .insert(words.clone())
                .then_some(words);
        }
        let (action, words) = if action == HelmAction::Uninstall {
            // Otherwise it only clears away a failed install.
            std::mem::take(deployed).then(|| (action, action.to_string()))?
        } else {
            // Whether a failed install is retried as an upgrade is a matter of timing.
            let action = if std::mem::replace(deployed, true) {
                HelmAction::Upgrade
            } else {
                HelmAction::Install
            };
            (action, format!("{action} {version}"))
        };
        self.setbacks.remove(release);
        if self.firsts.iter().all(|(known, _)| known != release) {
            self.firsts.push((release.clone(), action));
        }
        Some(words)
    }

    /// Adds the facts of the stage that has ended, and begins the next.
    pub fn conclude(&mut self, fleet: &Fleet, facts: &mut Facts) {
        for (subject, words) in std::mem::take(&mut self.done) {
            let runs = words.chunk_by(|a, b| a == b);
            let words: Vec<String> = runs
                .map(|run| {
                    if run.len() == 1 {
                        run[0].clone()
                    } else {
                        format!("{} repeatedly", run[0])
                    }
                })
                .collect();
            facts.insert(subject, Fact::Words(words.join(", ")));
        }
        let firsts = std::mem::take(&mut self.firsts);
        for (index, earlier) in firsts.iter().enumerate() {
            for later in firsts[index + 1..]
                .iter()
                .filter(|later| self.are_ordered(fleet, earlier, later))
            {
                let (a, b) = (earlier.0.clone(), later.0.clone());
                facts.insert(
                    Subject::Order(a.clone().min(b.clone()), a.max(b)),
                    Fact::IfBoth(format!("{} first", earlier.0)),
                );
            }
        }
    }

    /// Whether Sveltos promises an order: within a profile's list of charts, and along `dependsOn`.
    fn are_ordered(
        &self,
        fleet: &Fleet,
        a: &(ReleaseKey, HelmAction),
        b: &(ReleaseKey, HelmAction),
    ) -> bool {
        let Some((ours, theirs)) = self.owners.get(&a.0).zip(self.owners.get(&b.0)) else {
            return false;
        };
        let depends = |from: &Name, on: &Name| {
            fleet
                .profiles
                .get(from)
                .is_some_and(|view| view.outline.depends_on.contains(on))
        };
        if ours == theirs {
            return a.1 != HelmAction::Uninstall && b.1 != HelmAction::Uninstall;
        }
        a.1 == b.1 && a.1 != HelmAction::Upgrade && (depends(ours, theirs) || depends(theirs, ours))
    }
}
