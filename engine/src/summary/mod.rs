//! The ClusterSummary controller: one profile's work on one cluster.
//!
//! A reconcile only queues jobs and polls for their results; workers do the rest. While a poll is
//! pending, every trigger but a change of spec waits for it.
//!
//! Mirrors addon-controller v1.14, `controllers/clustersummary_controller.go`.

mod deploy;
mod exported;
mod gates;
mod retry;
mod status;
mod teardown;

use std::sync::Arc;

pub(crate) use status::{
    Dependencies, Deployed, ObjectReport, ReleaseEntry, ReleaseReport, ReportAction, Status,
};

use fleet_twin_model::api::{Feature, Labels, Profile, SyncMode};
use fleet_twin_model::event::{Change, ClusterId, FeatureStatus, Unknown};
use fleet_twin_model::{Digest, Duration, Name, Purpose, Time};

use crate::delivery::WATCH_LATENCY;
use crate::render::Inputs;
use crate::state::{ProfileId, State, SummaryId};
use crate::timers::{Alarm, Schedule, Timer, Urgency};
use crate::workers::Work;

/// What the profile controller does before it creates a summary, such as its ClusterConfiguration.
const CREATION_LATENCY: Duration = Duration::millis(30);

pub(crate) struct Summary {
    pub profile: ProfileId,
    pub cluster: ClusterId,
    pub salt: Digest,
    /// The version of the profile that was last written here.
    pub spec: Arc<Profile>,
    /// The profile's labels when the summary was created.
    pub labels: Arc<Labels>,
    pub generation: u32,
    pub created: Time,
    pub deleted: Option<Time>,
    pub status: Status,
    pub memory: Memory,
}

#[derive(Default)]
pub(crate) struct Memory {
    pub schedule: Schedule,
    pub inputs: Option<Arc<Inputs>>,
    work: [Work; 3],
    /// The unknowns that are on the timeline already.
    unknowns: Box<[(Option<Feature>, Unknown)]>,
}

impl Summary {
    pub fn work(&self, feature: Feature) -> &Work {
        &self.memory.work[feature as usize]
    }

    pub fn work_mut(&mut self, feature: Feature) -> &mut Work {
        &mut self.memory.work[feature as usize]
    }

    /// Whether a worker runs one of its jobs.
    pub fn is_working(&self) -> bool {
        self.memory.work.iter().any(Work::is_running)
    }

    /// Sveltos's test for "done". It compares no hashes, so an old success passes for a new one.
    pub fn is_provisioned(&self) -> bool {
        Feature::ALL
            .into_iter()
            .all(|feature| match self.status.feature(feature) {
                Some(state) => state.status == FeatureStatus::Provisioned,
                None => !self.spec.spec.uses(feature),
            })
    }

    fn alarm(&self, id: SummaryId) -> Alarm {
        Alarm {
            timer: Timer::Summary(id),
            salt: self.salt,
        }
    }

    /// Whether its polls read other summaries of the cluster, or the cluster's news.
    fn listens(&self) -> bool {
        self.deleted.is_some()
            || !self.spec.spec.depends_on.is_empty()
            || self.memory.work.iter().any(Work::is_parked)
    }
}

impl State {
    pub fn profile_name(&self, id: SummaryId) -> Name {
        self.profiles[self.summaries[id].profile].name.clone()
    }

    /// The name of the ClusterSummary object.
    pub fn summary_name(&self, id: SummaryId) -> String {
        self.generated_name(id, "-")
    }

    /// `[p--]<profile><separator><capi|sveltos><separator><cluster>`.
    pub fn generated_name(&self, id: SummaryId, separator: &str) -> String {
        let (profile, cluster) = (
            &self.summaries[id].spec.key,
            &self.clusters[self.summaries[id].cluster],
        );
        let prefix = if profile.namespace.is_empty() {
            ""
        } else {
            "p--"
        };
        format!(
            "{prefix}{}{separator}{}{separator}{}",
            profile.name,
            cluster.cluster_type().infix(),
            cluster.key.name
        )
    }

    pub fn create_summary(
        &mut self,
        profile: ProfileId,
        spec: &Arc<Profile>,
        cluster: ClusterId,
    ) -> SummaryId {
        let salt = Digest(
            self.profiles[profile].alarm.salt.0.rotate_left(17) ^ self.clusters[cluster].salt.0,
        );
        let id = self.summaries.insert(Summary {
            profile,
            cluster,
            salt,
            spec: spec.clone(),
            labels: spec.labels.clone(),
            generation: 1,
            created: self.now,
            deleted: None,
            status: Status::default(),
            memory: Memory::default(),
        });
        self.profiles[profile].summaries.insert(cluster, id);
        self.reach.add(profile, cluster);
        self.clusters[cluster].summaries.push(id);
        self.emit(
            cluster,
            Change::SummaryCreated {
                profile: self.profile_name(id),
                features: spec.spec.features().collect(),
            },
        );
        self.wrote = true;
        self.news(cluster);
        self.notify_after(id, Urgency::Now, CREATION_LATENCY);
        id
    }

    pub fn set_spec(&mut self, id: SummaryId, spec: &Arc<Profile>) {
        let summary = &mut self.summaries[id];
        let spec_changed = summary.spec.digest != spec.digest;
        if !spec_changed && summary.spec.annotations == spec.annotations {
            return;
        }
        let left_dry_run = summary.spec.spec.is_dry_run() && !spec.spec.is_dry_run();
        (summary.spec, summary.memory.inputs) = (spec.clone(), None);
        summary.generation += u32::from(spec_changed);
        let (cluster, leaving) = (summary.cluster, summary.deleted.is_some());
        self.emit(
            cluster,
            Change::Spec {
                profile: self.profile_name(id),
                features: spec.spec.features().collect(),
            },
        );
        if left_dry_run {
            self.withdraw_report(id);
        }
        self.wrote = true;
        self.news(cluster);
        self.notify_summary(
            id,
            if spec_changed && !leaving {
                Urgency::Now
            } else {
                Urgency::NextPoll
            },
        );
    }

    /// Starts the summary's deletion, which nothing can take back. False if it had begun already.
    pub fn mark_deleted(&mut self, id: SummaryId) -> bool {
        if !self.leaving.insert(id) {
            return false;
        }
        self.summaries[id].deleted = Some(self.now);
        self.emit(
            self.summaries[id].cluster,
            Change::Leaving {
                profile: self.profile_name(id),
            },
        );
        self.wrote = true;
        self.notify_summary(id, Urgency::Now);
        true
    }

    fn remove_summary(&mut self, id: SummaryId) {
        let Summary {
            profile, cluster, ..
        } = self.summaries[id];
        self.cancel_jobs(id);
        self.drop_claims(id, |_| false);
        self.stop_tracking(id);
        if self.summaries[id].spec.spec.is_dry_run() {
            self.withdraw_report(id);
        }
        self.emit(
            cluster,
            Change::SummaryDeleted {
                profile: self.profile_name(id),
            },
        );
        self.summaries.remove(id);
        self.leaving.remove(&id);
        self.profiles[profile].summaries.remove(&cluster);
        self.clusters[cluster]
            .summaries
            .retain(|other| *other != id);
        self.revisit(profile, cluster);
        self.news(cluster);
    }

    /// Sends the watch event for a write to the summary.
    pub fn notify_summary(&mut self, id: SummaryId, urgency: Urgency) {
        self.notify_after(id, urgency, Duration::ZERO);
    }

    fn notify_after(&mut self, id: SummaryId, urgency: Urgency, delay: Duration) {
        self.wake_summary(id);
        let salt = self.summaries[id].salt;
        let latency = self.settings.seed.between(
            Purpose::Delivery,
            salt,
            self.now.as_millis(),
            WATCH_LATENCY,
        );
        self.timers.push(
            self.now + delay + latency,
            Alarm {
                timer: Timer::Notify(id, urgency),
                salt: Digest(!salt.0),
            },
        );
    }

    pub fn trigger_summary(&mut self, id: SummaryId, urgency: Urgency) {
        let Some(summary) = self.summaries.get_mut(id) else {
            return;
        };
        let alarm = summary.alarm(id);
        let schedule = &mut summary.memory.schedule;
        if urgency == Urgency::Now || *schedule == Schedule::Idle {
            self.timers.trigger(schedule, alarm, self.now);
        } else {
            self.timers.wake(schedule, alarm, self.now);
        }
    }

    pub fn wake_summary(&mut self, id: SummaryId) {
        if let Some(summary) = self.summaries.get_mut(id) {
            let alarm = summary.alarm(id);
            self.timers
                .wake(&mut summary.memory.schedule, alarm, self.now);
        }
    }

    /// The cluster, or an object that the summary's content was made from, has changed.
    pub fn inputs_changed(&mut self, id: SummaryId) {
        if let Some(summary) = self.summaries.get_mut(id) {
            summary.memory.inputs = None;
            let (cluster, is_one_time) = (
                summary.cluster,
                summary.spec.spec.sync_mode == SyncMode::OneTime,
            );
            let is_stuck = summary.memory.schedule == Schedule::Idle
                && (!summary.is_provisioned() || summary.deleted.is_some());
            self.news(cluster);
            if !is_one_time {
                return self.trigger_summary(id, Urgency::NextPoll);
            }
            self.wake_summary(id);
            if is_stuck {
                let profile = self.profile_name(id);
                self.note(format!("{profile} is OneTime, so no change of a cluster or a reference wakes it; a restart of Sveltos does"));
            }
        }
    }

    pub fn reconcile_summary(&mut self, id: SummaryId) {
        self.log_reconcile(|| format!("ClusterSummary {}", self.summary_name(id)));
        self.summaries[id].memory.schedule = Schedule::Idle;
        let next = if self.summaries[id].deleted.is_some() {
            self.teardown_pass(id)
        } else {
            self.deploy_pass(id)
        };
        let Some(alarm) = self.summaries.get(id).map(|summary| summary.alarm(id)) else {
            return;
        };
        let schedule = self.reschedule(next, alarm);
        let summary = &mut self.summaries[id];
        summary.memory.schedule = schedule;
        if matches!(schedule, Schedule::Parked { .. }) && summary.listens() {
            self.clusters[summary.cluster]
                .memory
                .news
                .listeners
                .push(id);
        }
    }
}
