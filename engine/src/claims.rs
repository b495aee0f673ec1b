//! Who owns each Helm release of a cluster: a queue of summaries in memory, whose head is the owner.
//!
//! Mirrors addon-controller v1.14, `controllers/chartmanager` and `controllers/conflicts.go`.

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Feature, Profile, ReleaseKey};
use fleet_twin_model::event::{Change, ClusterId, FeatureStatus};
use smallvec::SmallVec;

use crate::failure::Failure;
use crate::state::{State, SummaryId};
use crate::timers::Urgency;

pub(crate) type Claimants = SmallVec<[SummaryId; 4]>;

impl State {
    pub fn claimants(&self, cluster: ClusterId, release: &ReleaseKey) -> &[SummaryId] {
        self.clusters[cluster]
            .memory
            .claims
            .get(release)
            .map_or(&[], Claimants::as_slice)
    }

    pub fn owner(&self, cluster: ClusterId, release: &ReleaseKey) -> Option<SummaryId> {
        self.claimants(cluster, release).first().copied()
    }

    /// The releases that a summary has claimed, each with whether it owns it.
    pub fn claims_of(&self, id: SummaryId) -> impl Iterator<Item = (&ReleaseKey, bool)> {
        let claims = self.clusters[self.summaries[id].cluster]
            .memory
            .claims
            .iter();
        claims
            .filter(move |(_, queue)| queue.contains(&id))
            .map(move |(release, queue)| (release, queue[0] == id))
    }

    /// Joins the queue for a release.
    pub fn claim(&mut self, id: SummaryId, release: &ReleaseKey) {
        if !self
            .claimants(self.summaries[id].cluster, release)
            .contains(&id)
        {
            self.edit_queue(id, release, |queue| queue.push(id));
        }
    }

    /// Leaves the queue. The last in it takes the place, so it is the last that inherits a release.
    fn unclaim(&mut self, id: SummaryId, release: &ReleaseKey) {
        self.edit_queue(id, release, |queue| leave(queue, id));
    }

    fn edit_queue(
        &mut self,
        id: SummaryId,
        release: &ReleaseKey,
        edit: impl FnOnce(&mut Claimants),
    ) {
        let cluster = self.summaries[id].cluster;
        let claims = &mut self.clusters[cluster].memory.claims;
        let queue = claims.entry(release.clone()).or_default();
        let before = queue.first().copied();
        edit(queue);
        let after = queue.first().copied();
        if after.is_none() {
            claims.remove(release);
        }
        if before != after {
            self.announce_owner(cluster, release);
        }
        self.wrote = true;
        self.wake_summary(id);
        self.news_once(cluster, |state| {
            Digest::of(&(release, state.claimants(cluster, release)))
        });
    }

    pub fn announce_owner(&mut self, cluster: ClusterId, release: &ReleaseKey) {
        let profile = self
            .owner(cluster, release)
            .map(|owner| self.profile_name(owner));
        self.emit(
            cluster,
            Change::Owner {
                release: release.clone(),
                profile,
            },
        );
    }

    /// Gives up every claim that `keep` does not keep, and wakes whoever inherits.
    pub fn drop_claims(&mut self, id: SummaryId, keep: impl Fn(&ReleaseKey) -> bool) {
        let dropped = self.claims_of(id).filter(|(release, _)| !keep(release));
        for (release, owned) in dropped
            .map(|(release, owned)| (release.clone(), owned))
            .collect::<Vec<_>>()
        {
            if owned {
                // An heir whose job is running finds the conflict resolved when it polls.
                self.hand_over(id, &release).ok();
            } else {
                self.unclaim(id, &release);
            }
        }
    }

    /// Leaves a release to the others in its queue, and has them deploy again.
    pub fn hand_over(&mut self, id: SummaryId, release: &ReleaseKey) -> Result<(), Failure> {
        self.unclaim(id, release);
        let others = self.claimants(self.summaries[id].cluster, release).to_vec();
        others
            .into_iter()
            .map(|other| self.redeploy(other, Feature::Helm))
            .fold(Ok(()), Result::and)
    }

    /// Whether the summary owns the release, after taking it if it outranks the owner.
    pub fn win_release(&mut self, id: SummaryId, release: &ReleaseKey) -> Result<bool, Failure> {
        let claimant = self.summaries[id].spec.clone();
        let Some(owner) = self.owner(self.summaries[id].cluster, release) else {
            if !claimant.spec.is_dry_run() {
                self.claim(id, release);
            }
            return Ok(true);
        };
        if owner == id || !outranks(&claimant, &self.summaries[owner].spec) {
            return Ok(owner == id);
        }
        if !claimant.spec.is_dry_run() {
            self.summaries[owner]
                .status
                .releases
                .retain(|entry| entry.release != *release);
            self.redeploy(owner, Feature::Helm)?;
            self.edit_queue(id, release, |queue| {
                leave(queue, id);
                queue.insert(0, id);
            });
        }
        Ok(true)
    }

    /// Wakes the waiting claimants of a lower tier than the owner's. True if there were any.
    pub fn yield_to_lower_tiers(&mut self, id: SummaryId, release: &ReleaseKey) -> bool {
        let (cluster, owner) = (self.summaries[id].cluster, self.summaries[id].spec.clone());
        let mut yielded = false;
        let others = self
            .claimants(cluster, release)
            .iter()
            .copied()
            .filter(|other| *other != id);
        for other in others.collect::<Vec<_>>() {
            let challenger = &self.summaries[other].spec;
            if challenger.spec.tier() < owner.spec.tier() && !owner.succeeds(&challenger.key) {
                yielded |= self.redeploy(other, Feature::Helm).is_ok();
            }
        }
        yielded
    }

    /// Has another summary deploy a feature again, which fails while it is deploying it.
    pub fn redeploy(&mut self, id: SummaryId, feature: Feature) -> Result<(), Failure> {
        let summary = &mut self.summaries[id];
        if summary.work(feature).is_deploying() {
            return Err(Failure::retriable(
                "profile with conflict is still in progress",
            ));
        }
        if summary.deleted.is_none() {
            summary.work_mut(feature).result = None;
            self.update_status(id, |status| {
                status.set(feature, FeatureStatus::Provisioning, None);
            });
            self.notify_summary(id, Urgency::NextPoll);
        }
        Ok(())
    }

    /// Whether every other Helm profile that selects the cluster has claimed its charts there, so
    /// that a release which nobody has claimed is really unwanted.
    pub fn all_charts_claimed(&self, id: SummaryId) -> bool {
        let leaver = &self.summaries[id];
        let slot = &self.clusters[leaver.cluster];
        let Some(cluster) = slot
            .cached
            .as_ref()
            .filter(|_| self.behaviours.handover_guard)
        else {
            return true;
        };
        self.profiles_near(leaver.cluster)
            .into_iter()
            .map(|other| &self.profiles[other])
            .all(|other| {
                let Some(profile) = &other.cached else {
                    return true;
                };
                let own = &leaver.spec.key;
                // Namespaces play no part here, and a DryRun Profile is not exempt as a ClusterProfile is.
                let exempt = (&profile.key.kind, &profile.key.name) == (&own.kind, &own.name)
                    || other.deleting
                    || (profile.spec.is_dry_run() && profile.key.namespace.is_empty())
                    || leaver.deleted.is_some_and(|deleted| {
                        other.created.unix_seconds() > deleted.unix_seconds()
                    });
                let selects = profile.choice.selector.matches(&cluster.labels)
                    || profile.choice.names(&slot.key);
                let charts = profile.spec.helm_charts.len();
                let claimed = |summary: &SummaryId| {
                    let spec = &self.summaries[*summary].spec;
                    (&spec.key.kind, &spec.key.name) == (&profile.key.kind, &profile.key.name)
                        && (spec.pauses_summaries() || self.claims_of(*summary).count() >= charts)
                };
                exempt || charts == 0 || !selects || slot.summaries.iter().any(claimed)
            })
    }
}

fn leave(queue: &mut Claimants, id: SummaryId) {
    if let Some(position) = queue.iter().position(|queued| *queued == id) {
        queue.swap_remove(position);
    }
}

fn outranks(claimant: &Profile, owner: &Profile) -> bool {
    claimant.spec.tier() < owner.spec.tier() || claimant.succeeds(&owner.key)
}
