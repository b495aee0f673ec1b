//! ClusterPromotions: a ClusterProfile for each stage, written once the stage before has passed its gate.
//!
//! Sveltos's own logic is Enterprise-only, so this follows its documentation. Delays and windows are timers.

mod profiles;
mod wait;

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{Gate, ObjectKey, Promotion, Resource, Stage};
use fleet_twin_model::event::{
    Change, ClusterId, Stall, StallKind, Unknown, UnknownKind, UnknownScope,
};
use fleet_twin_model::{Diagnostic, Digest, Duration, Name, Time, World};
use serde_json::{Value, json};

use self::wait::Wait;
use super::Wake;
use crate::controllers::State;
use crate::management::{StoredObject, Writer};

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

impl Pipeline {
    fn wait(&mut self) -> Option<&mut Wait> {
        match &mut self.phase {
            Phase::Deploying(wait) | Phase::Verifying(wait) => Some(wait),
            _ => None,
        }
    }
}

impl State<'_> {
    pub(super) fn promotion_delivered(
        &mut self,
        key: &Arc<ObjectKey>,
        stored: Option<&StoredObject>,
    ) {
        self.doubt_approval(stored);
        let is_old =
            self.runtime.settings().world == World::Open && self.runtime.now() == Time::ZERO;
        let pipelines = &mut self.controllers.promotions.0;
        let known = pipelines.iter().position(|pipeline| pipeline.key == *key);
        match (known, stored.map(|stored| &stored.resource)) {
            (Some(index), Some(Resource::Promotion(promotion))) => {
                (pipelines[index].promotion, pipelines[index].is_deleted) =
                    (promotion.clone(), false);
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
        self.controllers.wake_at(
            self.runtime,
            Wake::Promotion(id),
            self.runtime.now() + Duration::millis(1),
        );
    }

    /// An approval alone does something only to a promotion that waits for it.
    fn doubt_approval(&mut self, stored: Option<&StoredObject>) {
        let Some(Resource::Promotion(new)) = stored.map(|stored| &stored.resource) else {
            return;
        };
        let key = new.manifest.key();
        let approves = |stage: &Stage| stage.gate().is_some_and(|gate| gate.approved);
        let mut presumed = self
            .controllers
            .promotions
            .0
            .iter()
            .filter(|it| it.key == *key && it.is_presumed);
        if presumed.any(|Pipeline { promotion: old, .. }| {
            old.digest == new.digest
                && old
                    .stages
                    .iter()
                    .zip(&new.stages)
                    .any(|(old, new)| !approves(old) && approves(new))
        }) {
            let cause = format!("{key} is approved, and the input does not say how far it has got");
            let unknown = Unknown::new(
                UnknownKind::ExportIncomplete,
                cause,
                "add an export of the management cluster",
            );
            self.runtime.emit_for_fleet(Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown,
            });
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
                .for_each(|key| {
                    self.management
                        .delete(self.runtime, key, Writer::Controller)
                });
            return self.set_stall(ClusterId::MANAGEMENT, &key, None);
        }
        let stall = self.promote(id, &promotion).unwrap_or_else(|problem| {
            let reason = Name::from(problem.to_string());
            self.pipeline(id).phase = Phase::Refused(reason.clone());
            Some(reason)
        });
        // A stage that waits for approval is held on purpose, as by a pause.
        let is_gated = matches!(self.pipeline(id).phase, Phase::Gated);
        let kind = if is_gated {
            StallKind::Paused
        } else {
            StallKind::Failed
        };
        self.set_stall(
            ClusterId::MANAGEMENT,
            &key,
            stall.map(|message| Stall::new(kind, message)),
        );
        let pipeline = self.pipeline(id);
        let stage = promotion
            .stages
            .get(pipeline.stage)
            .map(|stage| &stage.name);
        let status = json!({"currentStageName": stage, "stages": pipeline.reached});
        self.management
            .edit(self.runtime, &key, |object| object["status"] = status);
    }

    /// Goes as far as it can, and returns what holds it up other than time and clusters.
    fn promote(
        &mut self,
        id: PromotionId,
        promotion: &Promotion,
    ) -> Result<Option<Name>, Diagnostic> {
        if self.pipeline(id).digest != Some(promotion.digest) {
            self.start_promotion(id, promotion)?;
        }
        loop {
            let (now, pipeline) = (self.runtime.now(), self.pipeline(id));
            let (index, stage) = (pipeline.stage, &promotion.stages[pipeline.stage]);
            let no_gate = Gate::default();
            let gate = stage.gate().unwrap_or(&no_gate);
            match pipeline.phase.clone() {
                Phase::Deploying(_) | Phase::Verifying(_) if !self.wait_is_over(id) => {
                    return Ok(None);
                }
                Phase::Deploying(_) => {
                    self.pipeline(id).reached[index]["lastSuccessfulAppliedTime"] =
                        now.timestamp().into();
                    match index + 1 == promotion.stages.len() {
                        true => self.enter(
                            id,
                            Phase::Done,
                            "is deployed, which completes the promotion",
                        ),
                        false => self.enter(
                            id,
                            Phase::Soaking {
                                until: now + gate.delay,
                            },
                            "is deployed",
                        ),
                    }
                }
                Phase::Soaking { until } if now < until => {
                    self.controllers
                        .wake_at(self.runtime, Wake::Promotion(id), until);
                    return Ok(None);
                }
                Phase::Soaking { .. } => self.start_verification(id)?,
                Phase::Verifying(wait) => {
                    self.disown(id, |key| key.name == wait.profile.name);
                    self.enter(id, Phase::Gated, "has passed its checks");
                }
                Phase::Gated if stage.is_manual() && !gate.approved => {
                    self.pipeline(id).reached[index]["currentStatusDescription"] =
                        "waits for approval".into();
                    return Ok(Some(
                        format!("stage {} waits for approval", stage.name).into(),
                    ));
                }
                Phase::Gated => {
                    let window = gate
                        .promotion_window
                        .as_ref()
                        .filter(|_| !stage.is_manual());
                    match window.map(|window| window.after(now)) {
                        Some(Ok(next)) if !next.is_open() => {
                            self.pipeline(id).reached[index]["currentStatusDescription"] =
                                "waits for its window".into();
                            self.controllers
                                .wake_at(self.runtime, Wake::Promotion(id), next.opens);
                            return Ok(None);
                        }
                        Some(Err(unknown)) => {
                            let cause = unknown.cause.clone();
                            self.runtime.emit_for_fleet(Change::Unknown {
                                scope: UnknownScope::Fleet,
                                unknown,
                            });
                            return Ok(Some(cause));
                        }
                        _ => {}
                    }
                    if stage.is_manual() && gate.automatic_reset != Some(false) {
                        self.management
                            .edit(self.runtime, promotion.manifest.key(), |object| {
                                let approved = object.pointer_mut(&format!(
                                    "/spec/stages/{index}/trigger/manual/approved"
                                ));
                                approved
                                    .into_iter()
                                    .for_each(|approved| *approved = false.into());
                            });
                    }
                    self.pipeline(id).reached[index]["currentStatusDescription"] =
                        "is promoted".into();
                    self.start_stage(id, index + 1)?;
                }
                Phase::Refused(reason) => return Ok(Some(reason)),
                Phase::Done => return Ok(None),
            }
        }
    }

    fn enter(&mut self, id: PromotionId, phase: Phase, state: &str) {
        let pipeline = self.pipeline(id);
        pipeline.phase = phase;
        pipeline.reached[pipeline.stage]["currentStatusDescription"] = state.into();
        let action = format!(
            "stage {} {state}",
            pipeline.promotion.stages[pipeline.stage].name
        );
        let key = pipeline.key.clone();
        self.runtime
            .record_action(ClusterId::MANAGEMENT, &key, action);
    }
}
