//! Which summary owns each Helm release of a cluster.
//!
//! Mirrors addon-controller v1.14, `controllers/chartmanager` and `controllers/conflicts.go`.

use std::collections::BTreeSet;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Feature, Profile, ReleaseKey};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::prefetch::prefetch;
use litemap::LiteMap;
use smallvec::SmallVec;

use super::profile::ProfileState;
use super::retries::RetryTracker;
use super::summary::Summary;
use super::{ProfileController, Summaries, SummaryId};
use crate::failure::Failure;
use crate::runtime::Runtime;
use crate::table::SideTable;

/// The summaries that want a release. The first owns it.
type Queue = SmallVec<[SummaryId; 4]>;
type Queues = LiteMap<ReleaseKey, Queue>;

/// A queue of claimants for each release. No queue is empty, and each holds only summaries of its
/// cluster that exist. Every change of an owner goes on the timeline.
#[derive(Default)]
pub(super) struct ReleaseClaims {
    by_cluster: SideTable<ClusterId, Queues>,
}

impl ReleaseClaims {
    pub fn claimants(&self, cluster: ClusterId, release: &ReleaseKey) -> &[SummaryId] {
        let queue = self
            .by_cluster
            .get(cluster)
            .and_then(|queues| queues.get(release));
        queue.map_or(&[], Queue::as_slice)
    }

    pub fn owner(&self, cluster: ClusterId, release: &ReleaseKey) -> Option<SummaryId> {
        self.claimants(cluster, release).first().copied()
    }

    /// The releases that a summary of the cluster has claimed, each with whether it owns it.
    pub fn claimed_by(
        &self,
        cluster: ClusterId,
        id: SummaryId,
    ) -> impl Iterator<Item = (&ReleaseKey, bool)> {
        let queues = self
            .by_cluster
            .get(cluster)
            .into_iter()
            .flat_map(Queues::iter);
        queues
            .filter(move |(_, queue)| queue.contains(&id))
            .map(move |(release, queue)| (release, queue[0] == id))
    }

    /// Lets one summary change its claims.
    pub fn for_summary<'a>(
        &'a mut self,
        runtime: &'a mut Runtime,
        summaries: &'a mut Summaries,
        retries: &'a mut RetryTracker,
        id: SummaryId,
    ) -> Claimant<'a> {
        Claimant {
            id,
            cluster: summaries[id].cluster,
            claims: self,
            runtime,
            summaries,
            retries,
        }
    }

    /// Builds the queues anew from the summaries' statuses, as after a restart or an import.
    pub fn rebuild(&mut self, runtime: &mut Runtime, summaries: &Summaries) {
        for cluster in runtime.clusters.ids() {
            let queues = queues_from_statuses(summaries, cluster);
            let before = std::mem::replace(self.by_cluster.entry(cluster), queues);
            let after = self
                .by_cluster
                .get(cluster)
                .into_iter()
                .flat_map(Queues::keys);
            let releases: BTreeSet<_> = before.keys().chain(after).collect();
            for release in releases {
                let owner = self.owner(cluster, release);
                if before.get(release).map(|queue| queue[0]) != owner {
                    emit_owner(runtime, summaries, cluster, release, owner);
                }
            }
        }
    }

    /// Whether every other Helm profile that selects the cluster of a departing summary has claimed
    /// its charts there. Only then is a release that nobody has claimed really unwanted.
    pub fn are_all_charts_claimed(
        &self,
        runtime: &Runtime,
        profiles: &ProfileController,
        summaries: &Summaries,
        departing: &Summary,
    ) -> bool {
        let entry = &runtime.clusters[departing.cluster];
        let Some(cluster) = &entry.cached else {
            return true;
        };
        if !runtime.behaviours().handover_guard {
            return true;
        }
        let has_claimed = |profile: &Profile, id: SummaryId| {
            let spec = &summaries[id].spec;
            let claim_count = || self.claimed_by(departing.cluster, id).count();
            has_same_kind_and_name(spec, profile)
                && (spec.pauses_summaries() || claim_count() >= profile.spec.helm_charts.len())
        };
        let on_cluster = summaries.on_cluster(departing.cluster);
        let candidates = profiles.candidates_for(departing.cluster);
        candidates.into_iter().all(|other| {
            let state = &profiles[other];
            let Some(profile) = &state.cached else {
                return true;
            };
            let selects = profile.choice.selector.matches(&cluster.labels)
                || profile.choice.names(&entry.key);
            is_exempt_from_claiming(state, profile, departing)
                || !selects
                || on_cluster.iter().any(|id| has_claimed(profile, *id))
        })
    }

    pub fn prefetch_row(&self, cluster: ClusterId) {
        self.by_cluster.prefetch(cluster);
    }

    pub fn prefetch_queues(&self, cluster: ClusterId) {
        if let Some(queues) = self.by_cluster.get(cluster) {
            prefetch(queues.as_slice());
        }
    }
}

/// Namespaces play no part here, and a DryRun Profile is not exempt as a DryRun ClusterProfile is.
fn is_exempt_from_claiming(state: &ProfileState, profile: &Profile, departing: &Summary) -> bool {
    let is_newer_than_departure = departing
        .deleted
        .is_some_and(|deleted| state.created.unix_seconds() > deleted.unix_seconds());
    has_same_kind_and_name(profile, &departing.spec)
        || profile.spec.helm_charts.is_empty()
        || state.deleting
        || (profile.spec.is_dry_run() && profile.key.namespace.is_empty())
        || is_newer_than_departure
}

fn has_same_kind_and_name(one: &Profile, other: &Profile) -> bool {
    one.key.kind == other.key.kind && one.key.name == other.key.name
}

/// Queues the summaries whose status shows `Managing` first, then those that show `Conflict`.
fn queues_from_statuses(summaries: &Summaries, cluster: ClusterId) -> Queues {
    let mut queues = Queues::new();
    for is_managing in [true, false] {
        for &id in summaries.on_cluster(cluster) {
            for entry in &summaries[id].status.releases {
                if entry.conflict.is_none() == is_managing {
                    queues.entry(entry.release.clone()).or_default().push(id);
                }
            }
        }
    }
    queues
}

fn emit_owner(
    runtime: &mut Runtime,
    summaries: &Summaries,
    cluster: ClusterId,
    release: &ReleaseKey,
    owner: Option<SummaryId>,
) {
    let change = Change::Owner {
        release: release.clone(),
        profile: owner.map(|owner| summaries.profile_name(owner).clone()),
    };
    runtime.emit(cluster, change);
}

/// One summary's access to the queues of its cluster.
pub(super) struct Claimant<'a> {
    id: SummaryId,
    cluster: ClusterId,
    claims: &'a mut ReleaseClaims,
    runtime: &'a mut Runtime,
    summaries: &'a mut Summaries,
    retries: &'a mut RetryTracker,
}

impl Claimant<'_> {
    /// Joins the queue for a release.
    pub fn claim(&mut self, release: &ReleaseKey) {
        let id = self.id;
        if !self.claims.claimants(self.cluster, release).contains(&id) {
            self.edit_queue(release, |queue| queue.push(id));
        }
    }

    fn unclaim(&mut self, release: &ReleaseKey) {
        let id = self.id;
        self.edit_queue(release, |queue| leave(queue, id));
    }

    /// Gives up every claim that `keep` does not keep, and wakes whoever inherits.
    pub fn drop_claims(&mut self, keep: impl Fn(&ReleaseKey) -> bool) {
        let dropped: Vec<_> = self
            .claims
            .claimed_by(self.cluster, self.id)
            .filter(|(release, _)| !keep(release))
            .map(|(release, is_owned)| (release.clone(), is_owned))
            .collect();
        for (release, is_owned) in dropped {
            if is_owned {
                // This fails for an heir whose job is running. It finds the conflict resolved when it polls.
                self.hand_over(&release).ok();
            } else {
                self.unclaim(&release);
            }
        }
    }

    pub fn drop_all_claims(&mut self) {
        self.drop_claims(|_| false);
    }

    /// Leaves a release to the others in its queue, and has all of them deploy again.
    pub fn hand_over(&mut self, release: &ReleaseKey) -> Result<(), Failure> {
        self.unclaim(release);
        let mut outcome = Ok(());
        for &other in self.claims.claimants(self.cluster, release) {
            let requested = self
                .summaries
                .request_redeploy(self.runtime, other, Feature::Helm);
            outcome = outcome.and(requested);
        }
        outcome
    }

    /// Takes the release if it is free or the summary outranks its owner. Returns the owner that
    /// keeps it otherwise. Under DryRun it only says what would happen.
    pub fn try_to_own(&mut self, release: &ReleaseKey) -> Result<Option<SummaryId>, Failure> {
        let id = self.id;
        let is_dry_run = self.summaries[id].spec.spec.is_dry_run();
        match self.claims.owner(self.cluster, release) {
            Some(owner) if owner == id => {}
            Some(owner) if !outranks(&self.summaries[id].spec, &self.summaries[owner].spec) => {
                return Ok(Some(owner));
            }
            _ if is_dry_run => {}
            None => self.claim(release),
            Some(owner) => {
                self.summaries
                    .releases_mut(owner)
                    .retain(|entry| entry.release != *release);
                self.summaries
                    .request_redeploy(self.runtime, owner, Feature::Helm)?;
                self.edit_queue(release, |queue| {
                    leave(queue, id);
                    queue.insert(0, id);
                });
            }
        }
        Ok(None)
    }

    /// Has the waiting claimants of a lower tier than this summary's deploy again. Returns whether any will.
    pub fn yield_to_lower_tiers(&mut self, release: &ReleaseKey) -> bool {
        let mut has_yielded = false;
        for &other in self.claims.claimants(self.cluster, release) {
            let own = &self.summaries[self.id].spec;
            let challenger = &self.summaries[other].spec;
            if challenger.spec.tier() < own.spec.tier() && !own.transitions_from(&challenger.key) {
                let requested = self
                    .summaries
                    .request_redeploy(self.runtime, other, Feature::Helm);
                has_yielded |= requested.is_ok();
            }
        }
        has_yielded
    }

    fn edit_queue(&mut self, release: &ReleaseKey, edit: impl FnOnce(&mut Queue)) {
        let cluster = self.cluster;
        let queues = self.claims.by_cluster.entry(cluster);
        let queue = queues.entry(release.clone()).or_default();
        let previous_owner = queue.first().copied();
        edit(queue);
        debug_assert!(
            queue
                .iter()
                .all(|id| self.summaries[*id].cluster == cluster),
            "a queue holds only summaries of its cluster"
        );
        let owner = queue.first().copied();
        if owner.is_none() {
            queues.remove(release);
        }
        if owner != previous_owner {
            emit_owner(self.runtime, self.summaries, cluster, release, owner);
        }
        self.runtime.timers.record_write();
        self.summaries.wake(self.runtime, self.id);
        let fingerprint = || Digest::of(&(release, self.claims.claimants(cluster, release)));
        self.retries
            .advance_once(self.runtime, self.summaries, cluster, fingerprint);
    }
}

/// As in Sveltos, the last in the queue takes the place, so it is the last that inherits a release.
fn leave(queue: &mut Queue, id: SummaryId) {
    if let Some(position) = queue.iter().position(|queued| *queued == id) {
        queue.swap_remove(position);
    }
}

fn outranks(claimant: &Profile, owner: &Profile) -> bool {
    claimant.spec.tier() < owner.spec.tier() || claimant.transitions_from(&owner.key)
}
