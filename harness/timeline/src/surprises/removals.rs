//! Notes on things that Sveltos removes or keeps, though nobody asked for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_engine::preview::Preview;
use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, LiveObject, ObjectKey, ReleaseKey, Values};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, HelmAction};
use fleet_twin_model::job::JobError;

use super::{Notes, Quirk};
use crate::view::{ClusterView, Fleet};

#[derive(Default)]
pub(super) struct Removals {
    /// The objects deleted since the fleet last settled, each with the profile that deleted it.
    deleted: BTreeMap<(ClusterId, Arc<ObjectKey>), Name>,
    /// The summaries that removed something during their teardown.
    withdrawn: BTreeSet<(ClusterId, Name)>,
    /// The summaries from `withdrawn` that were deleted during the current step.
    withdrawn_this_step: BTreeSet<(ClusterId, Name)>,
    adopted_objects: BTreeSet<(ClusterId, Arc<ObjectKey>)>,
    adopted_releases: BTreeSet<(ClusterId, ReleaseKey)>,
    /// Releases whose new owner has not run a Helm operation on them yet.
    inherited: BTreeSet<(ClusterId, ReleaseKey)>,
    /// The pairs of a profile and inherited values that have been compared already.
    compared: BTreeSet<(Name, fleet_twin_model::Digest)>,
    /// The release that the running Helm job of a live summary has uninstalled.
    dropped: BTreeMap<(ClusterId, Name), ReleaseKey>,
}

impl Removals {
    pub fn observe(&mut self, event: &Event, fleet: &Fleet, notes: &mut Notes) {
        match &event.change {
            Change::StepStarted { .. } => self.withdrawn_this_step.clear(),
            Change::Settled { .. } => self.deleted.clear(),
            _ => {}
        }
        let Some(cluster) = event
            .cluster
            .as_ref()
            .and_then(|cluster| fleet.cluster(cluster.id))
        else {
            return;
        };
        let id = cluster.handle.id;
        match &event.change {
            Change::Resource {
                key,
                object,
                by_hand: false,
            } if id != ClusterId::MANAGEMENT => match object {
                Some(object) if object.owner.is_some() => {
                    self.on_object_written(cluster, key, object, notes)
                }
                Some(_) => {}
                None => self.on_object_deleted(cluster, key, notes),
            },
            Change::Owner {
                release,
                profile: Some(_),
            } => {
                if let Some(old) = cluster
                    .releases
                    .get(release)
                    .filter(|old| old.installed().is_some())
                {
                    self.inherited.insert((id, release.clone()));
                    if old.owner.is_none() {
                        self.adopted_releases.insert((id, release.clone()));
                    }
                }
            }
            Change::Helm {
                release,
                action,
                ok,
                ..
            } => {
                if !self.inherited.is_empty() {
                    self.inherited.remove(&(id, release.clone()));
                }
                if *action == HelmAction::Uninstall && *ok {
                    self.on_uninstall(cluster, release, notes);
                }
            }
            Change::Summary {
                profile,
                feature: Feature::Helm,
                status,
                ..
            } if *status != FeatureStatus::Provisioning => {
                self.on_helm_result(fleet, cluster, profile, *status, notes);
            }
            Change::SummaryDeleted { profile } => self
                .withdrawn_this_step
                .extend(self.withdrawn.take(&(id, profile.clone()))),
            Change::SummaryCreated { profile, .. }
                if !self.withdrawn_this_step.is_empty()
                    && self.withdrawn_this_step.remove(&(id, profile.clone())) =>
            {
                notes.add(Quirk::Reinstalls, profile, || format!(
                    "{profile} is removed in full and then deployed again: once a cluster has stopped matching, or \
                     stopped being ready, Sveltos does not take the teardown back"
                ));
            }
            _ => {}
        }
    }

    fn on_object_written(
        &mut self,
        cluster: &ClusterView,
        key: &Arc<ObjectKey>,
        object: &LiveObject,
        notes: &mut Notes,
    ) {
        let entry = (cluster.handle.id, key.clone());
        if cluster
            .objects
            .get(key)
            .is_some_and(|old| owner(cluster, old).is_none())
            && owner(cluster, object).is_some()
        {
            self.adopted_objects.insert(entry);
        } else if let Some(old) = self.deleted.remove(&entry)
            && let Some(new) = owner(cluster, object).filter(|new| *new != old)
        {
            notes.add(Quirk::SwapDeletes, &new, || format!(
                "objects of {old} are deleted before {new} creates them again: a plain swap hands over only Helm \
                 releases, and transitionFrom objects too"
            ));
        }
    }

    fn on_object_deleted(
        &mut self,
        cluster: &ClusterView,
        key: &Arc<ObjectKey>,
        notes: &mut Notes,
    ) {
        let Some(profile) = cluster.objects.get(key).and_then(|old| owner(cluster, old)) else {
            return;
        };
        let entry = (cluster.handle.id, key.clone());
        if self.adopted_objects.remove(&entry) {
            notes.add(Quirk::DeletesAdopted, &profile, || {
                adoption_note(&profile, key)
            });
        }
        if cluster
            .summary(&profile)
            .is_some_and(|summary| summary.is_deleting)
        {
            self.withdrawn.insert((cluster.handle.id, profile.clone()));
        }
        self.deleted.insert(entry, profile);
    }

    fn on_uninstall(&mut self, cluster: &ClusterView, release: &ReleaseKey, notes: &mut Notes) {
        let Some(profile) = cluster
            .releases
            .get(release)
            .and_then(|release| release.owner.as_ref())
        else {
            return;
        };
        let entry = (cluster.handle.id, profile.clone());
        let was_adopted = self
            .adopted_releases
            .remove(&(cluster.handle.id, release.clone()));
        if cluster
            .summary(profile)
            .is_some_and(|summary| summary.is_deleting)
        {
            self.withdrawn.insert(entry);
            if was_adopted {
                notes.add(Quirk::DeletesAdopted, profile, || {
                    adoption_note(profile, format_args!("release {release}"))
                });
            }
        } else {
            self.dropped.insert(entry, release.clone());
        }
    }

    fn on_helm_result(
        &mut self,
        fleet: &Fleet,
        cluster: &ClusterView,
        profile: &Name,
        status: FeatureStatus,
        notes: &mut Notes,
    ) {
        let id = cluster.handle.id;
        if !self.dropped.is_empty()
            && let Some(release) = self.dropped.remove(&(id, profile.clone()))
            && matches!(
                status,
                FeatureStatus::Failed | FeatureStatus::FailedNonRetriable
            )
            && !fleet.profiles[profile]
                .outline
                .releases
                .iter()
                .any(|listed| *listed == release || listed.as_str().contains("{{"))
        {
            notes.add(Quirk::RemovesDespiteFailure, profile, || format!(
                "{profile} uninstalls {release} although its other charts fail: a release that leaves the list, as \
                 in a rename, goes whether or not its replacement is there"
            ));
        }
        if self.inherited.is_empty() || status != FeatureStatus::Provisioned {
            return;
        }
        for (key, release) in &cluster.releases {
            if release.owner.as_ref() == Some(profile)
                && self.inherited.remove(&(id, key.clone()))
                && let Some(newest) = release
                    .installed()
                    .filter(|newest| !newest.values.is_empty())
                && self
                    .compared
                    .insert((profile.clone(), newest.values.digest()))
                && wanted_values(fleet, cluster, profile, key)
                    .is_some_and(|wanted| wanted.json() != newest.values.json())
            {
                notes.add(Quirk::KeepsOldValues, profile, || format!(
                    "{profile} takes over {key} without an upgrade, so earlier values that it merely omits stay in force"
                ));
            }
        }
    }
}

fn owner(cluster: &ClusterView, object: &LiveObject) -> Option<Name> {
    object.owner.as_ref()?.profile(&cluster.handle.name)
}

fn adoption_note(profile: &str, what: impl std::fmt::Display) -> String {
    format!(
        "{profile} removes {what}, which was there before it: what Sveltos adopts, it also takes away"
    )
}

fn wanted_values(
    fleet: &Fleet,
    cluster: &ClusterView,
    profile: &str,
    key: &ReleaseKey,
) -> Option<Values> {
    let stored = fleet
        .cluster(ClusterId::MANAGEMENT)?
        .objects
        .values()
        .map(|object| object.manifest.clone());
    let preview = Preview::new(&stored.collect::<Vec<_>>());
    let mut no_sources = |_| Err(JobError::failed("values are in no source"));
    let rendering = preview
        .render(
            fleet.profile(profile)?,
            &[fleet.registration(cluster)?],
            &mut no_sources,
        )
        .pop()?;
    rendering
        .releases
        .iter()
        .find(|release| release.release == *key)?
        .values
        .as_deref()
        .cloned()
}
