//! Deploying the raw objects of `policyRefs` and `kustomizationRefs`.
//!
//! Ownership is written on each object. There is no queue of claimants as there is for releases.
//! Mirrors addon-controller v1.14, `controllers/handlers_utils.go`, and libsveltos `lib/deployer`.

use std::sync::Arc;

use fleet_twin_model::api::{
    Claim, ContentRef, DeploymentType, DriftExclusion, Feature, LiveObject, Manifest, ObjectKey,
    OwnerMetadata, SyncMode,
};
use fleet_twin_model::event::StallKind;
use fleet_twin_model::job::{ApplyRequest, Operation, Reply};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name, Purpose};

use super::Pass;
use crate::failure::Failure;
use crate::render::{Content, Location, Texts};
use crate::state::{State, SummaryId};
use crate::summary::{Deployed, ObjectReport, ReportAction};

/// What a pass has done so far.
#[derive(Default)]
pub(super) struct Tally {
    pub applied: Vec<(DeploymentType, LiveObject)>,
    pub reports: Vec<ObjectReport>,
}

enum Setback {
    Conflict(String),
    /// The API server refused the object.
    Refused(String),
    Fatal(Failure),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

impl Pass {
    pub(super) async fn deploy_objects(&self) -> Result<(), Failure> {
        self.run_pre_deploy_checks().await?;
        let mut tally = Tally::default();
        let outcome = self.apply_references(&mut tally).await;
        if !self.is_dry_run() {
            self.with(|state| state.record_deployed(self.summary, self.feature, &tally.applied));
        }
        // Nothing is pruned unless everything was applied.
        let outcome = if outcome.is_ok() {
            self.prune_stale(&mut tally).await
        } else {
            outcome
        };
        if self.is_dry_run() {
            self.with_status(|status| {
                status.records_mut().object_reports[self.feature as usize] = tally.reports
            });
            self.with(|state| state.publish_report(self.summary));
            return outcome;
        }
        outcome?;
        if self.profile.spec.sync_mode == SyncMode::ContinuousWithDriftDetection {
            self.with(|state| state.track(self.summary, self.feature, tally.applied));
        }
        self.run_health_checks().await
    }

    /// Local policyRefs go first. A reference that fails stops the later ones, whatever the profile says.
    async fn apply_references(&self, tally: &mut Tally) -> Result<(), Failure> {
        let mut entries: Vec<_> = self
            .profile
            .spec
            .refs(self.feature)
            .iter()
            .zip(self.inputs.contents(self.feature))
            .collect();
        if self.feature == Feature::Resources {
            entries.sort_by_key(|(entry, _)| entry.deployment_type);
        }
        for (entry, content) in entries {
            match content {
                Ok(Some(content)) => self.apply_reference(entry, content, tally).await?,
                Ok(None) => {}
                Err(failure) => {
                    // Sveltos forgets what the earlier references applied, so it may never remove that.
                    tally
                        .applied
                        .retain(|(target, _)| *target != entry.deployment_type);
                    return Err(failure.clone());
                }
            }
        }
        Ok(())
    }

    async fn apply_reference(
        &self,
        entry: &ContentRef,
        content: &Content,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let stamp =
            self.with(|state| state.stamp(self.summary, self.feature, entry, &content.reference));
        let (mut conflicts, mut errors) = (String::new(), String::new());
        for manifest in self
            .render(content)
            .await?
            .iter()
            .flat_map(|objects| objects.iter())
        {
            let (action, message, goes_on) = match self
                .apply_object(entry, manifest, &stamp, tally)
                .await
            {
                Ok(()) => continue,
                Err(Setback::Fatal(failure)) => return Err(failure),
                Err(Setback::Conflict(message)) => (
                    ReportAction::Conflict,
                    message,
                    self.profile.spec.continue_on_conflict,
                ),
                Err(Setback::Refused(cause)) => {
                    let (key, local) = (
                        manifest.key(),
                        entry.deployment_type == DeploymentType::Local,
                    );
                    let message = format!(
                        "deploying resource {} {}/{} (deploy to management cluster: {local}) failed: {cause}",
                        key.kind, key.namespace, key.name
                    );
                    (
                        ReportAction::Error,
                        message,
                        self.profile.spec.continue_on_error,
                    )
                }
            };
            if self.is_dry_run() {
                tally.reports.push(ObjectReport {
                    manifest: manifest.clone(),
                    action,
                    message,
                });
            } else if !goes_on && action == ReportAction::Conflict {
                return Err(Failure::of_kind(StallKind::ObjectConflict, message));
            } else if !goes_on {
                return Err(Failure::of_kind(StallKind::WriteRefused, message));
            } else {
                *(if action == ReportAction::Conflict {
                    &mut conflicts
                } else {
                    &mut errors
                }) += &message;
            }
        }
        match (conflicts.is_empty(), errors.is_empty()) {
            (true, true) => Ok(()),
            (true, false) => Err(Failure::of_kind(StallKind::WriteRefused, errors)),
            (false, true) => Err(Failure::of_kind(StallKind::ObjectConflict, conflicts)),
            // Sveltos reports only the conflicts, but the refusal is the worse fault.
            (false, false) => Err(Failure::of_kind(StallKind::WriteRefused, conflicts)),
        }
    }

    /// The objects of each text of a reference. Sveltos visits the texts in random order.
    async fn render(&self, content: &Content) -> Result<Vec<Arc<[Arc<Manifest>]>>, Failure> {
        let patches = self.inputs.patches.as_ref().map_err(Clone::clone)?;
        let reply = match &content.location {
            Location::Data(_) => Reply::Done,
            Location::Source(request) => {
                self.call(Operation::ReadSource(Box::new(request.clone())))
                    .await?
            }
            Location::Build(request) => {
                self.call(Operation::Kustomize(Box::new(request.clone())))
                    .await?
            }
        };
        let texts = Texts::of(&content.location, &reply);
        self.with(|state| {
            let mut groups = state
                .scope(self.summary, self.inputs.resources.clone())
                .objects(content, &texts, patches)?;
            let (seed, salt) = (state.settings.seed, state.summaries[self.summary].salt);
            // Another order may succeed where this one failed, so the first few attempts each draw their own.
            let attempt = state.summaries[self.summary]
                .status
                .feature(self.feature)
                .map_or(0, |s| s.failures)
                .min(8);
            groups.sort_by_cached_key(|objects| {
                let first = objects
                    .first()
                    .map(|object| Digest::of(&(object.key(), attempt)));
                seed.draw(Purpose::KeyOrder, salt, first.unwrap_or_default().0)
            });
            Ok(groups)
        })
    }

    async fn apply_object(
        &self,
        entry: &ContentRef,
        manifest: &Arc<Manifest>,
        stamp: &Arc<OwnerMetadata>,
        tally: &mut Tally,
    ) -> Result<(), Setback> {
        let (key, target) = (manifest.key(), entry.deployment_type);
        if target == DeploymentType::Local {
            let own = &self.profile.key.namespace;
            if !own.is_empty() && key.namespace != *own {
                return Err(Failure::retriable(
                    "profile can only deploy resource in same namespace in the management cluster",
                )
                .into());
            }
            self.with(|state| state.authorize(&self.profile, &["get", "patch"], key))?;
        }
        let current = self
            .objects_from(target, Operation::Get(key.clone()))
            .await?
            .pop();
        if let (Some(theirs), Some(ours)) = (
            current
                .as_ref()
                .and_then(|live| live.stamp.as_ref()?.claim.as_ref()),
            &stamp.claim,
        ) {
            self.contest(key, theirs, ours)?;
        }
        let detects_drift = self.profile.spec.sync_mode == SyncMode::ContinuousWithDriftDetection;
        let request = ApplyRequest {
            manifest: manifest.clone(),
            stamp: stamp.clone(),
            create_namespace: !entry.skip_namespace_creation,
            force: entry.force
                || manifest
                    .annotation("projectsveltos.io/forceRecreate")
                    .is_some(),
            keep: if detects_drift {
                DriftExclusion::paths_for(&self.profile.spec.drift_exclusions, manifest)
            } else {
                Vec::new()
            },
            dry_run: self.is_dry_run(),
        };
        let applied = match self
            .objects_from(target, Operation::Apply(Box::new(request)))
            .await
        {
            Err(Failure::Retriable(cause)) => return Err(Setback::Refused(cause.to_string())),
            applied => applied?,
        };
        for object in applied {
            if self.is_dry_run() && target == DeploymentType::Remote {
                tally
                    .reports
                    .push(super::dry_run::object_report(current.as_ref(), &object));
            }
            tally.applied.push((target, object));
        }
        Ok(())
    }

    /// Decides whether an object that is claimed by `theirs` may be overwritten.
    fn contest(&self, key: &ObjectKey, theirs: &Claim, ours: &Claim) -> Result<(), Setback> {
        if ours.same_owner(theirs)
            && (ours.same_reference(theirs) || ours.reference_tier < theirs.reference_tier)
        {
            return Ok(());
        }
        self.with(|state| {
            let namespace = &state.clusters[self.cluster].key.namespace;
            let owner = ObjectKey::new(
                &self.profile.key.group,
                &theirs.owner_kind,
                namespace,
                &theirs.owner_name,
            );
            if ours.owner_tier >= theirs.owner_tier && !self.profile.succeeds(&owner) {
                return Err(Setback::Conflict(
                    StatusMessage::ObjectConflict {
                        object: key,
                        theirs,
                    }
                    .to_string(),
                ));
            }
            let loser = state
                .profiles
                .find(&owner)
                .and_then(|owner| state.profiles[owner].summaries.get(&self.cluster).copied());
            // A summary that outranks its own old stamp asks itself to deploy again, and so fails for ever.
            match loser.filter(|_| !self.is_dry_run()) {
                Some(loser)
                    if state.summaries[loser]
                        .status
                        .feature(self.feature)
                        .is_some() =>
                {
                    Ok(state.redeploy(loser, self.feature)?)
                }
                _ => Ok(()),
            }
        })
    }
}

impl State {
    /// How the Local objects of this summary's cluster are told from those of other clusters.
    pub fn cluster_tag(&self, id: SummaryId) -> Name {
        let cluster = &self.clusters[self.summaries[id].cluster];
        format!(
            "{}-{}-{}",
            cluster.cluster_type().infix(),
            cluster.key.namespace,
            cluster.key.name
        )
        .into()
    }

    /// The stamp for the objects of one reference. The tier is the profile's own, not the summary's copy.
    pub fn stamp(
        &self,
        id: SummaryId,
        feature: Feature,
        entry: &ContentRef,
        reference: &ObjectKey,
    ) -> Arc<OwnerMetadata> {
        let summary = &self.summaries[id];
        let profile = self.profiles[summary.profile]
            .cached
            .as_ref()
            .unwrap_or(&summary.spec);
        let claim = Claim {
            owner_kind: profile.key.kind.clone(),
            owner_name: profile.key.name.clone(),
            owner_tier: profile.spec.tier(),
            reference_kind: reference.kind.clone(),
            reference_namespace: reference.namespace.clone(),
            reference_name: reference.name.clone(),
            reference_tier: entry.tier,
        };
        Arc::new(OwnerMetadata {
            feature,
            deployment_type: entry.deployment_type,
            summary: self.cluster_tag(id),
            claim: Some(claim),
        })
    }

    pub fn record_deployed(
        &mut self,
        id: SummaryId,
        feature: Feature,
        applied: &[(DeploymentType, LiveObject)],
    ) {
        let (status, at) = (&mut self.summaries[id].status, self.now);
        if applied.is_empty() && status.records().is_none() {
            return;
        }
        let records = status.records_mut();
        let deployed = applied.iter().map(|(target, object)| Deployed {
            manifest: object.applied.clone(),
            target: *target,
            at,
        });
        records.deployed[feature as usize] = deployed.collect();
        let kinds = applied.iter().map(|(_, object)| {
            (
                object.manifest.key().kind.clone(),
                object.manifest.api_version().into(),
            )
        });
        records.kinds[feature as usize].extend(kinds);
    }
}
