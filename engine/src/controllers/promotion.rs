//! ClusterPromotions: a ClusterProfile for each stage, written once the stage before has passed its gate.
//!
//! Sveltos's own logic is Enterprise-only, so this follows its documentation. Delays and windows are timers.
//! A wait for clusters is parked, and woken by what their summaries put on the timeline.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Wake;
use crate::api::{
    Feature, Gate, Manifest, ObjectKey, Promotion, Resource, Stage, SyncMode, kinds, without_empty,
};
use crate::event::{Change, ClusterId, Unknown, UnknownScope};
use crate::state::State;
use crate::store::{Stored, Writer};
use crate::timers::POLL;
use crate::{Digest, Name, Problem, Span, Time, World};

const NAME_LABEL: &str = "config.projectsveltos.io/promotionname";
const VERIFICATION_LABEL: &str = "config.projectsveltos.io/promotion-verification";
/// For how long after a new spec a summary's status may still be about the old one.
const STALE_STATUS: Span = Span::seconds(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PromotionId(usize);

/// Every ClusterPromotion that there ever was.
#[derive(Default)]
pub(super) struct Promotions(Vec<Pipeline>);

struct Pipeline {
    key: Arc<ObjectKey>,
    /// As last seen, even if it is deleted.
    promotion: Arc<Promotion>,
    is_deleted: bool,
    /// Whether it is only taken to be complete: it was in a partial input at the start, with no status.
    is_presumed: bool,
    /// Of the spec that is being promoted.
    digest: Option<Digest>,
    stage: usize,
    phase: Phase,
    /// What it has written to the management cluster.
    owned: BTreeSet<Arc<ObjectKey>>,
    /// The status of each stage that it has reached.
    reached: Vec<Value>,
}

#[derive(Clone)]
enum Phase {
    Deploying(Wait),
    Soaking {
        until: Time,
    },
    Verifying(Wait),
    /// Only the approval or the window is lacking.
    Gated,
    /// A profile could not be written, for this reason.
    Refused(Name),
    Done,
}

/// A wait for a profile to be deployed on all its clusters.
#[derive(Clone)]
struct Wait {
    profile: Arc<ObjectKey>,
    since: Time,
    last_spec: Time,
    /// The cluster that held it up last. Those before it are looked at again only at the end.
    cursor: ClusterId,
}

impl Pipeline {
    fn wait(&mut self) -> Option<&mut Wait> {
        match &mut self.phase {
            Phase::Deploying(wait) | Phase::Verifying(wait) => Some(wait),
            _ => None,
        }
    }

    fn profile_name(&self, stage: usize) -> String {
        format!("{}-{}", self.key.name, self.promotion.stages[stage].name)
    }

    fn profile(&self, name: &str, stage: usize, mut spec: Value) -> Value {
        spec["clusterSelector"] = without_empty(json!(self.promotion.stages[stage].cluster_selector));
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": {NAME_LABEL: self.key.name}},
            "spec": spec,
        })
    }
}

impl State {
    pub(super) fn promotion_delivered(&mut self, key: &Arc<ObjectKey>, stored: Option<&Stored>) {
        self.doubt_approval(stored);
        let is_old = self.settings.world == World::Open && self.now == Time::ZERO;
        let pipelines = &mut self.controllers.promotions.0;
        let known = pipelines.iter().position(|pipeline| pipeline.key == *key);
        match (known, stored.map(|stored| &stored.resource)) {
            (Some(index), Some(Resource::Promotion(promotion))) => {
                (pipelines[index].promotion, pipelines[index].is_deleted) = (promotion.clone(), false);
            }
            (Some(index), _) => pipelines[index].is_deleted = true,
            (None, Some(Resource::Promotion(promotion))) => pipelines.push(Pipeline {
                key: key.clone(),
                promotion: promotion.clone(),
                is_deleted: false,
                is_presumed: is_old && promotion.manifest.body()["status"].is_null(),
                digest: None,
                stage: 0,
                phase: Phase::Done,
                owned: BTreeSet::new(),
                reached: Vec::new(),
            }),
            (None, _) => return,
        }
        let id = PromotionId(known.unwrap_or(pipelines.len() - 1));
        self.wake_at(Wake::Promotion(id), self.now + Span::millis(1));
    }

    /// An approval alone does something only to a promotion that waits for it.
    fn doubt_approval(&mut self, stored: Option<&Stored>) {
        let Some(Resource::Promotion(new)) = stored.map(|stored| &stored.resource) else { return };
        let key = new.manifest.key();
        let approves = |stage: &Stage| stage.gate().is_some_and(|gate| gate.approved);
        let mut presumed = self.controllers.promotions.0.iter().filter(|it| it.key == *key && it.is_presumed);
        if presumed.any(|Pipeline { promotion: old, .. }| {
            old.digest == new.digest
                && old.stages.iter().zip(&new.stages).any(|(old, new)| !approves(old) && approves(new))
        }) {
            let cause = format!("{key} is approved, and the input does not say how far it has got");
            let unknown = Unknown::new(cause, "add an export of the management cluster");
            self.emit_for_fleet(Change::Unknown { scope: UnknownScope::Fleet, unknown });
        }
    }

    /// Wakes the promotions that wait for `profile`, or for any profile.
    pub(super) fn wake_promotions(&mut self, profile: Option<&Name>, change: Option<&Change>) {
        for index in 0..self.controllers.promotions.0.len() {
            let (now, wait) = (self.now, self.controllers.promotions.0[index].wait());
            let Some(wait) = wait.filter(|wait| profile.is_none_or(|name| *name == wait.profile.name)) else {
                continue;
            };
            let tick = wait.since.next_tick(POLL, now + Span::millis(1));
            match change {
                Some(Change::Spec { .. }) => wait.last_spec = now,
                // Whether the later stages are ever reached is then unknown too.
                Some(Change::Unknown { unknown, .. }) => {
                    self.emit_for_fleet(Change::Unknown {
                        scope: UnknownScope::Fleet,
                        unknown: unknown.clone(),
                    });
                }
                _ => {}
            }
            self.wake_at(Wake::Promotion(PromotionId(index)), tick);
        }
    }

    pub(super) fn follow_for_promotions(&mut self, change: &Change) {
        if let Change::Summary { profile, .. }
        | Change::Spec { profile, .. }
        | Change::Waiting { profile, .. }
        | Change::Leaving { profile }
        | Change::SummaryCreated { profile, .. }
        | Change::Unknown { scope: UnknownScope::Profile { profile, .. }, .. } = change
        {
            self.wake_promotions(Some(profile), Some(change));
        }
    }

    fn pipeline(&mut self, id: PromotionId) -> &mut Pipeline {
        &mut self.controllers.promotions.0[id.0]
    }

    pub(super) fn reconcile_promotion(&mut self, id: PromotionId) {
        let pipeline = self.pipeline(id);
        let (key, promotion) = (pipeline.key.clone(), pipeline.promotion.clone());
        if pipeline.is_deleted {
            (pipeline.digest, pipeline.phase) = (None, Phase::Done);
            let owned = std::mem::take(&mut pipeline.owned);
            owned
                .iter()
                .filter(|_| !promotion.preserves_profiles)
                .for_each(|key| self.delete(key, Writer::Controller));
            return self.set_stall(ClusterId::MANAGEMENT, &key, None);
        }
        let stall = self.promote(id, &promotion).unwrap_or_else(|problem| {
            let reason = Name::from(problem.to_string());
            self.pipeline(id).phase = Phase::Refused(reason.clone());
            Some(reason)
        });
        self.set_stall(ClusterId::MANAGEMENT, &key, stall);
        let pipeline = self.pipeline(id);
        let stage = promotion.stages.get(pipeline.stage).map(|stage| &stage.name);
        let status = json!({"currentStageName": stage, "stages": pipeline.reached});
        self.edit_stored(&key, |object| object["status"] = status);
    }

    /// Goes as far as it can, and returns what holds it up other than time and clusters.
    fn promote(&mut self, id: PromotionId, promotion: &Promotion) -> Result<Option<Name>, Problem> {
        if self.pipeline(id).digest != Some(promotion.digest) {
            self.start_promotion(id, promotion)?;
        }
        loop {
            let (now, pipeline) = (self.now, self.pipeline(id));
            let (index, stage) = (pipeline.stage, &promotion.stages[pipeline.stage]);
            let no_gate = Gate::default();
            let gate = stage.gate().unwrap_or(&no_gate);
            match pipeline.phase.clone() {
                Phase::Deploying(_) | Phase::Verifying(_) if !self.wait_is_over(id) => return Ok(None),
                Phase::Deploying(_) => {
                    self.pipeline(id).reached[index]["lastSuccessfulAppliedTime"] = now.timestamp().into();
                    match index + 1 == promotion.stages.len() {
                        true => self.enter(id, Phase::Done, "is deployed, which completes the promotion"),
                        false => self.enter(id, Phase::Soaking { until: now + gate.delay }, "is deployed"),
                    }
                }
                Phase::Soaking { until } if now < until => {
                    self.wake_at(Wake::Promotion(id), until);
                    return Ok(None);
                }
                Phase::Soaking { .. } => self.start_verification(id, gate)?,
                Phase::Verifying(wait) => {
                    self.disown(id, |key| key.name == wait.profile.name);
                    self.enter(id, Phase::Gated, "has passed its checks");
                }
                Phase::Gated if stage.is_manual() && !gate.approved => {
                    self.pipeline(id).reached[index]["currentStatusDescription"] =
                        "waits for approval".into();
                    return Ok(Some(format!("stage {} waits for approval", stage.name).into()));
                }
                Phase::Gated => {
                    let window = gate.promotion_window.as_ref().filter(|_| !stage.is_manual());
                    match window.map(|window| window.after(now)) {
                        Some(Ok(next)) if !next.is_open() => {
                            self.pipeline(id).reached[index]["currentStatusDescription"] =
                                "waits for its window".into();
                            self.wake_at(Wake::Promotion(id), next.opens);
                            return Ok(None);
                        }
                        Some(Err(unknown)) => {
                            let cause = unknown.cause.clone();
                            self.emit_for_fleet(Change::Unknown { scope: UnknownScope::Fleet, unknown });
                            return Ok(Some(cause));
                        }
                        _ => {}
                    }
                    if stage.is_manual() && gate.automatic_reset != Some(false) {
                        self.edit_stored(promotion.manifest.key(), |object| {
                            let approved =
                                object.pointer_mut(&format!("/spec/stages/{index}/trigger/manual/approved"));
                            approved.into_iter().for_each(|approved| *approved = false.into());
                        });
                    }
                    self.pipeline(id).reached[index]["currentStatusDescription"] = "is promoted".into();
                    self.start_stage(id, index + 1)?;
                }
                Phase::Refused(reason) => return Ok(Some(reason)),
                Phase::Done => return Ok(None),
            }
        }
    }

    /// A new spec starts at the first stage. An exported promotion goes on at the stage that its status names.
    fn start_promotion(&mut self, id: PromotionId, promotion: &Promotion) -> Result<(), Problem> {
        self.note(
            "ClusterPromotion is run as Sveltos documents it; the real one needs Sveltos Enterprise".into(),
        );
        let pipeline = self.pipeline(id);
        let exported = &promotion.manifest.body()["status"]["currentStageName"];
        let is_new = pipeline.digest.replace(promotion.digest).is_none();
        pipeline.is_presumed &= is_new;
        let first = match pipeline.is_presumed {
            true => promotion.stages.len() - 1,
            false => {
                promotion.stages.iter().position(|stage| is_new && *exported == *stage.name).unwrap_or(0)
            }
        };
        let names: Vec<String> =
            (0..promotion.stages.len()).map(|stage| pipeline.profile_name(stage)).collect();
        (pipeline.stage, pipeline.phase) = (0, Phase::Done);
        pipeline.reached.clear();
        self.disown(id, |key| names.iter().all(|name| key.name != **name));
        (0..=first).try_for_each(|stage| self.start_stage(id, stage))
    }

    fn start_stage(&mut self, id: PromotionId, stage: usize) -> Result<(), Problem> {
        let (now, pipeline) = (self.now, self.pipeline(id));
        let profile =
            pipeline.profile(&pipeline.profile_name(stage), stage, pipeline.promotion.profile_spec().clone());
        let wait = self.write_and_wait(id, profile)?;
        let pipeline = self.pipeline(id);
        pipeline.stage = stage;
        let name = &pipeline.promotion.stages[stage].name;
        pipeline.reached.push(json!({"name": name, "lastUpdateReconciledTime": now.timestamp()}));
        self.enter(id, Phase::Deploying(wait), "is being deployed");
        Ok(())
    }

    /// The checks become the `validateHealths` of the profile that deploys what they need.
    fn start_verification(&mut self, id: PromotionId, gate: &Gate) -> Result<(), Problem> {
        let pipeline = self.pipeline(id);
        let (mut content, mut checks) =
            (json!(gate.pre_health_check_deployment), gate.post_delay_health_checks.clone());
        if gate.pre_health_check_deployment.is_empty() && checks.is_empty() {
            pipeline.phase = Phase::Gated;
            return Ok(());
        }
        let (stage, name) =
            (pipeline.stage, format!("{}-verification", pipeline.profile_name(pipeline.stage)));
        if gate.pre_health_check_deployment.is_empty() {
            // Checks run only for a feature that has some content.
            let metadata = json!({"name": name, "namespace": "projectsveltos"});
            self.write_owned(id, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))?;
            content = json!([{"kind": "ConfigMap", "namespace": "projectsveltos", "name": name}]);
        }
        checks.iter_mut().for_each(|check| check.feature = Feature::Resources);
        let spec = without_empty(json!({"policyRefs": content, "validateHealths": checks}));
        let mut profile = self.pipeline(id).profile(&name, stage, spec);
        profile["metadata"]["labels"][VERIFICATION_LABEL] = "true".into();
        let wait = self.write_and_wait(id, profile)?;
        self.enter(id, Phase::Verifying(wait), "is being checked");
        Ok(())
    }

    fn write_owned(&mut self, id: PromotionId, body: Value) -> Result<Arc<ObjectKey>, Problem> {
        let pipeline = self.pipeline(id);
        let source = &pipeline.promotion.manifest;
        let manifest = Manifest::new(body, source.origin().clone(), source.hidden().clone())?;
        pipeline.owned.insert(manifest.key().clone());
        self.apply_as(&manifest, Writer::Controller).map(|()| manifest.key().clone())
    }

    fn write_and_wait(&mut self, id: PromotionId, profile: Value) -> Result<Wait, Problem> {
        let profile = self.write_owned(id, profile)?;
        Ok(Wait { profile, since: self.now, last_spec: self.now, cursor: ClusterId::MANAGEMENT })
    }

    fn disown(&mut self, id: PromotionId, goes: impl Fn(&ObjectKey) -> bool) {
        let going: Vec<_> = self.pipeline(id).owned.extract_if(.., |key| goes(key)).collect();
        going.iter().for_each(|key| self.delete(key, Writer::Controller));
    }

    fn enter(&mut self, id: PromotionId, phase: Phase, state: &str) {
        let pipeline = self.pipeline(id);
        pipeline.phase = phase;
        pipeline.reached[pipeline.stage]["currentStatusDescription"] = state.into();
        let action = format!("stage {} {state}", pipeline.promotion.stages[pipeline.stage].name);
        let key = pipeline.key.clone();
        self.tell(ClusterId::MANAGEMENT, &key, action);
    }

    fn wait_is_over(&mut self, id: PromotionId) -> bool {
        let Some(wait) = self.pipeline(id).wait().cloned() else { return true };
        if self.now < wait.since + POLL || self.now < wait.last_spec + STALE_STATUS {
            self.wake_at(Wake::Promotion(id), wait.since.next_tick(POLL, self.now + Span::millis(1)));
            return false;
        }
        let slot = self.profiles.find(&wait.profile).map(|profile| &self.profiles[profile]);
        let Some((slot, profile)) =
            slot.filter(|slot| !slot.deleting).and_then(|slot| Some((slot, slot.cached.as_ref()?)))
        else {
            return false;
        };
        let mut visited = 0;
        let mut is_behind = |cluster: &&ClusterId| {
            visited += 1;
            !slot.summaries.get(cluster).map(|summary| &self.summaries[*summary]).is_some_and(|summary| {
                (summary.spec.digest == profile.digest || profile.spec.sync_mode == SyncMode::OneTime)
                    && summary.is_provisioned()
                    && summary.deleted.is_none()
                    && !summary.status.progress.suspended
            })
        };
        let matching = &slot.status.matching;
        let behind =
            matching.range(wait.cursor..).chain(matching.range(..wait.cursor)).find(&mut is_behind).copied();
        if matching.is_empty() {
            self.note(format!("{} matches no cluster, so its stage counts as deployed", wait.profile));
        }
        self.counters.clusters_visited += visited;
        if let Some((wait, behind)) = self.pipeline(id).wait().zip(behind) {
            wait.cursor = behind;
        }
        behind.is_none()
    }
}
