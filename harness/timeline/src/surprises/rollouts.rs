//! Notes on rollouts that go further than `maxUpdate` suggests, or that block more.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, SettleOutcome};

use super::{Notes, Quirk};
use crate::stage::Stage;
use crate::view::{ClusterView, Fleet};

#[derive(Default)]
pub(super) struct Rollouts {
    /// For each profile with `maxUpdate`, the cluster on which its present spec failed last.
    failed: BTreeMap<Name, ClusterId>,
    /// For each profile with `maxUpdate`, the clusters whose new summary has not provisioned anything yet.
    arriving: BTreeMap<Name, BTreeSet<ClusterId>>,
    /// An upper bound on the number of clusters that a profile matches.
    clusters: usize,
}

impl Rollouts {
    pub fn observe(&mut self, event: &Event, fleet: &Fleet, notes: &mut Notes) {
        let has_max_update = |profile: &Name| {
            fleet
                .profiles
                .get(profile)
                .is_some_and(|view| view.outline.limited)
        };
        let id = event
            .cluster
            .as_ref()
            .map_or(ClusterId::MANAGEMENT, |cluster| cluster.id);
        match &event.change {
            Change::StepStarted { .. } if self.clusters == 0 => {
                self.clusters = fleet.managed().count()
            }
            Change::Cluster { .. } => self.clusters = self.clusters.max(id.index()),
            Change::Profile { profile, .. } => {
                self.failed.remove(profile);
            }
            Change::Summary {
                profile,
                status: FeatureStatus::Failed | FeatureStatus::FailedNonRetriable,
                ..
            } if has_max_update(profile) => {
                self.failed.insert(profile.clone(), id);
            }
            Change::Summary {
                profile,
                status: FeatureStatus::Provisioned,
                ..
            }
            | Change::SummaryDeleting { profile } => {
                if let Some(clusters) = self.arriving.get_mut(profile) {
                    clusters.remove(&id);
                }
            }
            Change::SummaryCreated { profile, features }
                if features.iter().next().is_some() && has_max_update(profile) =>
            {
                self.on_summary_created(fleet, profile, id, notes);
            }
            Change::Spec { profile, .. } => self.check_earlier_failure(fleet, profile, id, notes),
            Change::Resource {
                key,
                object: Some(object),
                ..
            } if id == ClusterId::MANAGEMENT => {
                on_management_write(fleet, key, object, notes);
            }
            Change::Settled {
                outcome: SettleOutcome::Blocked,
            } => {
                for name in fleet.profiles.keys().filter(|name| has_max_update(name)) {
                    on_blocked_rollout(fleet, name, notes);
                }
            }
            _ => {}
        }
    }

    fn on_summary_created(
        &mut self,
        fleet: &Fleet,
        profile: &Name,
        id: ClusterId,
        notes: &mut Notes,
    ) {
        let arriving = self.arriving.entry(profile.clone()).or_default();
        arriving.insert(id);
        let limit = fleet
            .profile(profile)
            .and_then(|profile| profile.spec.slots(self.clusters));
        if limit.is_none_or(|limit| arriving.len() <= limit) {
            return self.check_earlier_failure(fleet, profile, id, notes);
        }
        notes.add(Quirk::ExceedsMaxUpdate, profile, || format!(
            "{profile} updates more clusters at once than its maxUpdate: Sveltos forgets a slot once no cluster \
             waits, so clusters that are relabelled one by one each get their own"
        ));
    }

    fn check_earlier_failure(
        &mut self,
        fleet: &Fleet,
        profile: &Name,
        id: ClusterId,
        notes: &mut Notes,
    ) {
        let failed = self.failed.get(profile).filter(|failed| **failed != id);
        let summary = failed.and_then(|failed| fleet[*failed].summary(profile));
        if summary.is_some_and(|summary| !summary.is_deleting && summary.stage() == Stage::Failed) {
            notes.add(Quirk::ContinuesAfterFailure, profile, || format!(
                "{profile} goes on to more clusters after it has failed on one: a rollout stops only when every \
                 maxUpdate slot is stuck"
            ));
        }
    }
}

fn on_management_write(fleet: &Fleet, key: &ObjectKey, object: &LiveObject, notes: &mut Notes) {
    let old = fleet
        .cluster(ClusterId::MANAGEMENT)
        .and_then(|management| management.objects.get(key));
    let content = |object: &LiveObject| {
        ["data", "binaryData", "status"].map(|field| object.manifest.body()[field].clone())
    };
    let is_content = matches!(
        &*key.kind,
        "ConfigMap" | "Secret" | "GitRepository" | "OCIRepository" | "Bucket"
    );
    if !is_content || old.is_none_or(|old| content(old) == content(object)) {
        return;
    }
    for (name, view) in &fleet.profiles {
        if !view.outline.limited {
            continue;
        }
        let Some(profile) = fleet.profile(name) else {
            continue;
        };
        if profile.spec.is_one_time() || profile.spec.is_dry_run() {
            continue;
        }
        let refers_to_object = profile
            .content_references()
            .iter()
            .any(|reference| reference.may_name(key));
        let is_on_several_clusters = || {
            let mut clusters = fleet
                .managed()
                .filter(|cluster| cluster.summary(name).is_some());
            clusters.nth(1).is_some()
        };
        if refers_to_object
            && notes.should_report(Quirk::ReferenceBypassesMaxUpdate, name)
            && is_on_several_clusters()
        {
            notes.add(Quirk::ReferenceBypassesMaxUpdate, name, || format!(
                "the edit of {key} reaches every cluster of {name} at once: maxUpdate rations only edits of the profile"
            ));
        }
    }
}

fn on_blocked_rollout(fleet: &Fleet, name: &Name, notes: &mut Notes) {
    let live_stage = |cluster: &'_ ClusterView| {
        cluster
            .summary(name)
            .filter(|summary| !summary.is_deleting)
            .map(|summary| summary.stage())
    };
    let view = &fleet.profiles[name];
    let Some(profile) = fleet
        .profile(name)
        .filter(|profile| !profile.spec.is_dry_run())
    else {
        return;
    };
    let fails = fleet
        .managed()
        .any(|cluster| live_stage(cluster) == Some(Stage::Failed));
    if view.held == 0 {
        if fails {
            notes.add(Quirk::RolloutEndsEarly, name, || format!(
                "the rollout of {name} looks finished though it fails: Sveltos empties updatingClusters when the \
                 last cluster begins, and not when it succeeds"
            ));
        }
        return;
    }
    if fails && view.slots > 0 {
        notes.add(Quirk::RandomOrder, name, || format!(
            "which clusters get {name} first is chance: maxUpdate cannot choose a canary, so the ones that are stuck may be any"
        ));
    }
    let is_required = fleet
        .profiles
        .values()
        .any(|other| other.outline.depends_on.contains(name));
    let has_left = |cluster: &ClusterView| {
        fleet
            .registration(cluster)
            .is_some_and(|object| !profile.choice.matches(object.key(), &cluster.labels))
    };
    if !is_required
        && profile.sets().next().is_none()
        && fleet
            .managed()
            .any(|cluster| live_stage(cluster).is_some() && has_left(cluster))
    {
        notes.add(Quirk::RolloutDelaysRemoval, name, || format!(
            "{name} stays on clusters that no longer match: while maxUpdate holds a cluster back, Sveltos removes nothing"
        ));
    }
}
