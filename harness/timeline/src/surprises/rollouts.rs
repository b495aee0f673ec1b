//! Rollouts that go further than `maxUpdate` suggests, or stop more.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, Settlement};

use super::{Notes, Quirk};
use crate::stage::Stage;
use crate::view::{ClusterView, Fleet};

#[derive(Default)]
pub(super) struct Rollouts {
    /// For each profile with `maxUpdate`, the cluster on which its present spec failed last.
    failed: BTreeMap<Name, ClusterId>,
    /// For each of them, the clusters whose new summary has yet to provision anything.
    arriving: BTreeMap<Name, BTreeSet<ClusterId>>,
    /// No profile matches more clusters than this.
    clusters: usize,
}

impl Rollouts {
    pub fn observe(&mut self, event: &Event, fleet: &Fleet, notes: &mut Notes) {
        let is_limited = |profile: &Name| {
            fleet
                .profiles
                .get(profile)
                .is_some_and(|it| it.outline.limited)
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
            Change::Profile { profile, .. } => _ = self.failed.remove(profile),
            Change::Summary {
                profile,
                status: FeatureStatus::Failed | FeatureStatus::FailedNonRetriable,
                ..
            } if is_limited(profile) => {
                self.failed.insert(profile.clone(), id);
            }
            Change::Summary {
                profile,
                status: FeatureStatus::Provisioned,
                ..
            }
            | Change::Leaving { profile } => {
                self.arriving
                    .get_mut(profile)
                    .map(|clusters| clusters.remove(&id));
            }
            Change::SummaryCreated { profile, features }
                if features.iter().next().is_some() && is_limited(profile) =>
            {
                self.arrive(fleet, profile, id, notes);
            }
            Change::Spec { profile, .. } => self.pass_on(fleet, profile, id, notes),
            Change::Resource {
                key,
                object: Some(object),
                ..
            } if id == ClusterId::MANAGEMENT => {
                edited(fleet, key, object, notes);
            }
            Change::Settled {
                outcome: Settlement::Blocked,
            } => {
                for name in fleet.profiles.keys().filter(|name| is_limited(name)) {
                    stalled(fleet, name, notes);
                }
            }
            _ => {}
        }
    }

    fn arrive(&mut self, fleet: &Fleet, profile: &Name, id: ClusterId, notes: &mut Notes) {
        let arriving = self.arriving.entry(profile.clone()).or_default();
        arriving.insert(id);
        let limit = fleet
            .profile(profile)
            .and_then(|it| it.spec.slots(self.clusters));
        if limit.is_none_or(|limit| arriving.len() <= limit) {
            return self.pass_on(fleet, profile, id, notes);
        }
        notes.tell(Quirk::ExceedsLimit, profile, || format!(
            "{profile} updates more clusters at once than its maxUpdate: Sveltos forgets a slot once no cluster \
             waits, so clusters that are relabelled one by one each get their own"
        ));
    }

    fn pass_on(&mut self, fleet: &Fleet, profile: &Name, id: ClusterId, notes: &mut Notes) {
        let failed = self.failed.get(profile).filter(|failed| **failed != id);
        let summary = failed.and_then(|failed| fleet[*failed].summary(profile));
        if summary.is_some_and(|summary| !summary.leaving && summary.stage() == Stage::Failed) {
            notes.tell(Quirk::PassesFailure, profile, || format!(
                "{profile} goes on to more clusters after it has failed on one: a rollout stops only when every \
                 maxUpdate slot is stuck"
            ));
        }
    }
}

fn edited(fleet: &Fleet, key: &ObjectKey, object: &LiveObject, notes: &mut Notes) {
    let old = fleet
        .cluster(ClusterId::MANAGEMENT)
        .and_then(|management| management.objects.get(key));
    let content = |object: &LiveObject| {
        ["data", "binaryData", "status"].map(|it| object.manifest.body()[it].clone())
    };
    let is_content = matches!(
        &*key.kind,
        "ConfigMap" | "Secret" | "GitRepository" | "OCIRepository" | "Bucket"
    );
    if !is_content || old.is_none_or(|old| content(old) == content(object)) {
        return;
    }
    for (name, _) in fleet
        .profiles
        .iter()
        .filter(|(_, profile)| profile.outline.limited)
    {
        let profile = fleet
            .profile(name)
            .filter(|it| !it.spec.is_one_time() && !it.spec.is_dry_run());
        if profile.is_some_and(|it| {
            it.content_references()
                .iter()
                .any(|reference| reference.may_name(key))
        }) && notes.is_news(Quirk::ReferenceBypasses, name)
            && fleet
                .managed()
                .filter(|cluster| cluster.summary(name).is_some())
                .nth(1)
                .is_some()
        {
            notes.tell(Quirk::ReferenceBypasses, name, || format!(
                "the edit of {key} reaches every cluster of {name} at once: maxUpdate rations only edits of the profile"
            ));
        }
    }
}

fn stalled(fleet: &Fleet, name: &Name, notes: &mut Notes) {
    let live = |cluster: &'_ ClusterView| {
        cluster
            .summary(name)
            .filter(|it| !it.leaving)
            .map(|it| it.stage())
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
        .any(|cluster| live(cluster) == Some(Stage::Failed));
    if view.held == 0 {
        if fails {
            notes.tell(Quirk::EndsEarly, name, || format!(
                "the rollout of {name} looks finished though it fails: Sveltos empties updatingClusters when the \
                 last cluster begins, and not when it succeeds"
            ));
        }
        return;
    }
    if fails && view.slots > 0 {
        notes.tell(Quirk::RandomOrder, name, || format!(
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
        && fleet.managed().any(|it| live(it).is_some() && has_left(it))
    {
        notes.tell(Quirk::FreezesDepartures, name, || format!(
            "{name} stays on clusters that no longer match: while maxUpdate holds a cluster back, Sveltos removes nothing"
        ));
    }
}
