//! Takes one ClusterPromotion through its stages. It writes a profile for each, and one for a stage's checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{Gate, Manifest, ObjectKey, Promotion, Stage};
use fleet_twin_model::event::{ClusterId, Stall, StallKind, Unknown, UnknownKind};
use fleet_twin_model::{Diagnostic, Digest, Name, Time};
use serde_json::{Value, json};

use super::wait::ProfileWait;
use super::{PromotionId, report_unknown};
use crate::addon::AddonView;
use crate::controllers::{ControllerTimer, Manager};
use crate::management::{ManagementCluster, Writer};
use crate::runtime::Runtime;

/// Invariant: stages start in order, and `stage_statuses` has an entry for each that has started.
pub(super) struct Pipeline {
    id: PromotionId,
    /// The promotion as it was last seen, even if it is deleted.
    promotion: Arc<Promotion>,
    is_deleted: bool,
    /// Whether the promotion was in a partial input at the start, with no status.
    is_presumed_complete: bool,
    /// The digest of the spec that is being promoted.
    digest: Option<Digest>,
    stage: usize,
    phase: Phase,
    /// The objects that the promotion has written to the management cluster.
    owned: BTreeSet<Arc<ObjectKey>>,
    stage_statuses: Vec<Value>,
}

enum Phase {
    Deploying(ProfileWait),
    /// The trigger's `delay` is running.
    Delaying {
        until: Time,
    },
    Verifying(ProfileWait),
    /// Only the approval or the window is lacking.
    AwaitingTrigger,
    /// A profile could not be written, for this reason.
    Failed(Name),
    Done,
}

impl Pipeline {
    pub fn new(id: PromotionId, promotion: Arc<Promotion>, predates_run: bool) -> Self {
        Self {
            id,
            is_presumed_complete: predates_run && promotion.manifest.body()["status"].is_null(),
            promotion,
            is_deleted: false,
            digest: None,
            stage: 0,
            phase: Phase::Done,
            owned: BTreeSet::new(),
            stage_statuses: Vec::new(),
        }
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.promotion.manifest.key()
    }

    pub fn wait_mut(&mut self) -> Option<&mut ProfileWait> {
        match &mut self.phase {
            Phase::Deploying(wait) | Phase::Verifying(wait) => Some(wait),
            _ => None,
        }
    }

    pub fn mark_deleted(&mut self) {
        self.is_deleted = true;
    }

    pub fn update(&mut self, runtime: &mut Runtime, promotion: &Arc<Promotion>) {
        // An approval alone does something only to a promotion that waits for it.
        if self.is_presumed_complete && only_approves(&self.promotion, promotion) {
            let cause = format!(
                "{} is approved, and the input does not say how far it has got",
                self.key()
            );
            let help = "add an export of the management cluster";
            report_unknown(
                runtime,
                Unknown::new(UnknownKind::ExportIncomplete, cause, help),
            );
        }
        self.promotion = promotion.clone();
        self.is_deleted = false;
    }

    pub fn reconcile(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        addon: AddonView<'_>,
    ) {
        if self.is_deleted {
            self.digest = None;
            self.phase = Phase::Done;
            if self.promotion.preserves_profiles {
                self.owned.clear();
            } else {
                self.delete_owned(manager.runtime, management, |_| true);
            }
            manager.set_stall(ClusterId::MANAGEMENT, self.key(), None);
            return;
        }
        let stall = match self.advance(manager, management, addon) {
            Ok(stall) => stall,
            Err(problem) => {
                let reason = Name::from(problem.to_string());
                self.phase = Phase::Failed(reason.clone());
                Some(Stall::new(StallKind::Failed, reason))
            }
        };
        manager.set_stall(ClusterId::MANAGEMENT, self.key(), stall);
        let stage_name = self
            .promotion
            .stages
            .get(self.stage)
            .map(|stage| &stage.name);
        let status = json!({"currentStageName": stage_name, "stages": self.stage_statuses});
        management.edit(manager.runtime, self.key(), |object| {
            object["status"] = status
        });
    }

    /// Goes as far as it can, and returns what holds it up other than time and clusters.
    fn advance(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        addon: AddonView<'_>,
    ) -> Result<Option<Stall>, Diagnostic> {
        let promotion = self.promotion.clone();
        if self.digest != Some(promotion.digest) {
            self.start(manager.runtime, management)?;
        }
        let now = manager.now();
        let timer = ControllerTimer::ReconcilePromotion(self.id);
        let no_trigger = Gate::default();
        loop {
            let stage = &promotion.stages[self.stage];
            let trigger = stage.gate().unwrap_or(&no_trigger);
            if let Some(wait) = self.wait_mut()
                && !wait.poll(manager, addon)
            {
                return Ok(None);
            }
            match &self.phase {
                Phase::Deploying(_) => {
                    self.stage_status()["lastSuccessfulAppliedTime"] = now.timestamp().into();
                    if self.stage + 1 == promotion.stages.len() {
                        self.enter(
                            manager.runtime,
                            Phase::Done,
                            "is deployed, which completes the promotion",
                        );
                    } else {
                        let until = now + trigger.delay;
                        self.enter(manager.runtime, Phase::Delaying { until }, "is deployed");
                    }
                }
                Phase::Delaying { until } if now < *until => {
                    manager.schedule(timer, *until);
                    return Ok(None);
                }
                Phase::Delaying { .. } => self.start_verification(manager.runtime, management)?,
                Phase::Verifying(wait) => {
                    let name = wait.profile().name.clone();
                    self.delete_owned(manager.runtime, management, |key| key.name == name);
                    self.enter(
                        manager.runtime,
                        Phase::AwaitingTrigger,
                        "has passed its checks",
                    );
                }
                Phase::AwaitingTrigger if stage.is_manual() => {
                    if !trigger.approved {
                        self.describe_stage("waits for approval");
                        // The stage is held on purpose, as by a pause.
                        let message = format!("stage {} waits for approval", stage.name);
                        return Ok(Some(Stall::new(StallKind::Paused, message)));
                    }
                    if trigger.automatic_reset != Some(false) {
                        self.reset_approval(manager.runtime, management);
                    }
                    self.promote(manager.runtime, management)?;
                }
                Phase::AwaitingTrigger => match trigger
                    .promotion_window
                    .as_ref()
                    .map(|window| window.after(now))
                {
                    Some(Ok(times)) if !times.is_open() => {
                        self.describe_stage("waits for its window");
                        manager.schedule(timer, times.opens);
                        return Ok(None);
                    }
                    Some(Err(unknown)) => {
                        let stall = Stall::new(StallKind::Paused, unknown.cause.clone());
                        report_unknown(manager.runtime, unknown);
                        return Ok(Some(stall));
                    }
                    Some(Ok(_)) | None => self.promote(manager.runtime, management)?,
                },
                Phase::Failed(reason) => {
                    return Ok(Some(Stall::new(StallKind::Failed, reason.clone())));
                }
                Phase::Done => return Ok(None),
            }
        }
    }

    /// A new spec starts at the first stage. An exported promotion goes on at the stage that its status names.
    fn start(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
    ) -> Result<(), Diagnostic> {
        runtime.note(
            "ClusterPromotion is run as Sveltos documents it; the real one needs Sveltos Enterprise".into(),
        );
        let promotion = self.promotion.clone();
        let stages = &promotion.stages;
        let is_first_spec = self.digest.is_none();
        self.digest = Some(promotion.digest);
        self.is_presumed_complete &= is_first_spec;
        let current = if self.is_presumed_complete {
            stages.len() - 1
        } else if is_first_spec {
            let exported = &promotion.manifest.body()["status"]["currentStageName"];
            stages
                .iter()
                .position(|stage| *exported == *stage.name)
                .unwrap_or(0)
        } else {
            0
        };
        self.stage = 0;
        self.phase = Phase::Done;
        self.stage_statuses.clear();
        let names: Vec<String> = (0..stages.len())
            .map(|stage| promotion.profile_name(stage))
            .collect();
        self.delete_owned(runtime, management, |key| {
            names.iter().all(|name| key.name != **name)
        });
        for stage in 0..=current {
            self.start_stage(runtime, management, stage)?;
        }
        Ok(())
    }

    fn promote(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
    ) -> Result<(), Diagnostic> {
        self.describe_stage("is promoted");
        self.start_stage(runtime, management, self.stage + 1)
    }

    fn start_stage(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        stage: usize,
    ) -> Result<(), Diagnostic> {
        assert_eq!(stage, self.stage_statuses.len(), "stages start in order");
        let profile = self.promotion.stage_profile(stage)?;
        self.apply_owned(runtime, management, &profile)?;
        self.stage = stage;
        self.stage_statuses.push(json!({
            "name": self.promotion.stages[stage].name,
            "lastUpdateReconciledTime": runtime.now().timestamp(),
        }));
        let wait = ProfileWait::new(self.id, profile.key().clone(), runtime.now());
        self.enter(runtime, Phase::Deploying(wait), "is being deployed");
        Ok(())
    }

    fn start_verification(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
    ) -> Result<(), Diagnostic> {
        let objects = self.promotion.verification(self.stage)?;
        // The profile comes after the content that it refers to.
        let Some(profile) = objects.last() else {
            self.phase = Phase::AwaitingTrigger;
            return Ok(());
        };
        for object in &objects {
            self.apply_owned(runtime, management, object)?;
        }
        let wait = ProfileWait::new(self.id, profile.key().clone(), runtime.now());
        self.enter(runtime, Phase::Verifying(wait), "is being checked");
        Ok(())
    }

    fn reset_approval(&self, runtime: &mut Runtime, management: &mut ManagementCluster) {
        let pointer = format!("/spec/stages/{}/trigger/manual/approved", self.stage);
        management.edit(runtime, self.key(), |object| {
            if let Some(approved) = object.pointer_mut(&pointer) {
                *approved = false.into();
            }
        });
    }

    fn enter(&mut self, runtime: &mut Runtime, phase: Phase, description: &str) {
        self.phase = phase;
        self.describe_stage(description);
        let name = &self.promotion.stages[self.stage].name;
        runtime.record_action(
            ClusterId::MANAGEMENT,
            self.key(),
            format!("stage {name} {description}"),
        );
    }

    fn describe_stage(&mut self, description: &str) {
        self.stage_status()["currentStatusDescription"] = description.into();
    }

    fn stage_status(&mut self) -> &mut Value {
        self.stage_statuses
            .get_mut(self.stage)
            .expect("the current stage has started")
    }

    fn apply_owned(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        object: &Arc<Manifest>,
    ) -> Result<(), Diagnostic> {
        self.owned.insert(object.key().clone());
        management.apply(runtime, object, Writer::Controller)
    }

    fn delete_owned(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        condition: impl Fn(&ObjectKey) -> bool,
    ) {
        for key in self.owned.extract_if(.., |key| condition(key)) {
            management.delete(runtime, &key, Writer::Controller);
        }
    }
}

/// Whether the edit approves a stage, and changes nothing that would start the promotion again.
fn only_approves(old: &Promotion, new: &Promotion) -> bool {
    let is_approved = |stage: &Stage| stage.gate().is_some_and(|trigger| trigger.approved);
    let mut stages = old.stages.iter().zip(&new.stages);
    old.digest == new.digest && stages.any(|(old, new)| !is_approved(old) && is_approved(new))
}
