//! Lists the Helm operations, object writes and changes of owner in a trial.

use std::collections::BTreeSet;

use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::pattern::glob_matches;
use fleet_twin_model::{Duration, Name};
use fleet_twin_timeline::view::ClusterView;

use super::cause::Cause;
use super::targets::{content_of, is_cni, owner_of};
use crate::findings::{Action, Content, Findings, Handover, Occurrence, PlannedChange, Target};
use crate::objects::is_cluster;
use crate::simulate::recorder::{ChangeRecord, ClusterRecord};
use crate::simulate::trial::Trial;

impl Trial<'_> {
    pub fn add_changes(&self, findings: &mut Findings) {
        for (id, cluster_record) in self.records {
            let old = self.old.fleet.cluster(*id);
            let new = &self.new.fleet[*id];
            for (change, record) in &cluster_record.changes {
                let occurrence = self.occurrence(change, record, old, new);
                findings.mark_effective(&occurrence.causes);
                if let Some(profile) = &record.profile {
                    let edits = self.causes.edited_inputs(profile);
                    findings.observations.effective_edits.extend(edits);
                }
                let cluster =
                    registered_cluster(change, record).unwrap_or_else(|| new.handle.name.clone());
                findings.add_change(change.clone(), cluster, occurrence);
            }
            let Some(old) = old else { continue };
            for handover in handovers(cluster_record, old, new) {
                for profile in handover.from.iter().chain(&handover.to) {
                    findings.mark_effective(&self.causes_of(profile, new, None));
                }
                let clusters = findings.observations.handovers.entry(handover).or_default();
                clusters.insert(new.handle.name.clone());
            }
        }
    }

    fn occurrence(
        &self,
        change: &PlannedChange,
        record: &ChangeRecord,
        old: Option<&ClusterView>,
        new: &ClusterView,
    ) -> Occurrence {
        let target = &change.target;
        let is_removal = change.action.is_removal();
        let before = old.and_then(|old| content_of(old, target));
        let is_transient = match content_of(new, target) {
            None => !is_removal,
            Some(_) if is_removal => true,
            Some(after) => {
                let after = Some(after.digest());
                let is_restored = after == before.as_ref().map(Content::digest);
                is_restored && after != record.content.as_ref().map(Content::digest)
            }
        };
        let mut causes = self.direct_causes(change, record, old, new);
        if causes.is_empty() {
            causes = self.indirect_causes(new);
        }
        Occurrence {
            from: before,
            to: record.content.clone(),
            is_transient,
            gone_for: record.gone_for,
            removes_cni: is_removal && old.is_some_and(|old| is_cni(old, target)),
            profile: record.profile.clone(),
            causes,
        }
    }

    /// The edits of the profile that carried the change out, or else those of the target's previous owner.
    fn direct_causes(
        &self,
        change: &PlannedChange,
        record: &ChangeRecord,
        old: Option<&ClusterView>,
        new: &ClusterView,
    ) -> Vec<Cause> {
        if let Some(cluster) = registered_cluster(change, record) {
            return self.causes.of_cluster(&cluster);
        }
        let release = match &change.target {
            Target::Release(release) => Some(release.name()),
            Target::Object(_) => None,
        };
        let previous_owner = old
            .and_then(|old| owner_of(old, &change.target))
            .filter(|owner| Some(owner) != record.profile.as_ref());
        let profiles = record.profile.iter().chain(&previous_owner);
        profiles
            .map(|profile| self.causes_of(profile, new, release))
            .find(|causes| !causes.is_empty())
            .unwrap_or_default()
    }

    /// Lists an uninstall for each entry that newly has `helmChartAction: Uninstall`. Such an entry is
    /// there to remove a release, even if the simulated cluster never had it.
    pub fn add_declared_uninstalls(&self, findings: &mut Findings) {
        for (name, profile) in &self.new.profiles {
            let unwanted = profile.spec.releases_to_uninstall();
            if profile.spec.is_dry_run() || unwanted.is_empty() {
                continue;
            }
            let old_profile = self.old.profiles.get(name);
            let unwanted_before = old_profile
                .map(|old| old.spec.releases_to_uninstall())
                .unwrap_or_default();
            for old in self.old.fleet.managed() {
                let new = &self.new.fleet[old.handle.id];
                if new.summary(name).is_none() {
                    continue;
                }
                for release in &unwanted {
                    let was_declared =
                        old.summary(name).is_some() && unwanted_before.contains(release);
                    let is_simulated = old.releases.iter().any(|(key, view)| {
                        glob_matches(release.as_str(), key.as_str()) && view.installed().is_some()
                    });
                    if !was_declared && !is_simulated {
                        self.add_declared_uninstall(name, release, new, findings);
                    }
                }
            }
        }
    }

    fn add_declared_uninstall(
        &self,
        profile: &Name,
        release: &ReleaseKey,
        cluster: &ClusterView,
        findings: &mut Findings,
    ) {
        let causes = self.causes_of(profile, cluster, Some(release.name()));
        findings.mark_effective(&causes);
        let change = PlannedChange {
            action: Action::Uninstall,
            target: Target::Release(release.clone()),
            fails: false,
        };
        let occurrence = Occurrence {
            from: None,
            to: None,
            is_transient: false,
            gone_for: Duration::ZERO,
            removes_cni: false,
            profile: Some(profile.clone()),
            causes,
        };
        findings.add_change(change, cluster.handle.name.clone(), occurrence);
    }
}

/// The cluster whose own object is the target, unless a profile deployed that object. Such a change is
/// listed under that cluster, and not under the management cluster.
fn registered_cluster(change: &PlannedChange, record: &ChangeRecord) -> Option<Name> {
    match &change.target {
        Target::Object(key) if is_cluster(key) && record.profile.is_none() => {
            Some(key.path().into())
        }
        Target::Object(_) | Target::Release(_) => None,
    }
}

/// The releases and objects that exist before and after the change, are not removed in between, and
/// end up with another owner.
fn handovers(record: &ClusterRecord, old: &ClusterView, new: &ClusterView) -> Vec<Handover> {
    if new.deleted {
        return Vec::new();
    }
    let removals = record
        .changes
        .keys()
        .filter(|change| change.action.is_removal());
    let removed: BTreeSet<&Target> = removals.map(|change| &change.target).collect();
    let stays = |target: &&Target| {
        !removed.contains(target)
            && content_of(old, target).is_some()
            && content_of(new, target).is_some()
    };
    record
        .owner_writes
        .iter()
        .filter(stays)
        .map(|target| Handover {
            target: target.clone(),
            from: owner_of(old, target),
            to: owner_of(new, target),
        })
        .filter(|handover| handover.from != handover.to)
        .collect()
}
