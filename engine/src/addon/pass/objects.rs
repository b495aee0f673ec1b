//! Deploys the raw objects of `policyRefs` and `kustomizationRefs`.
//!
//! Ownership is written on each object. There is no queue of claimants as there is for releases.
//! Mirrors addon-controller v1.14, `controllers/handlers_utils.go`, and libsveltos `lib/deployer`.

use std::sync::Arc;

use fleet_twin_model::api::{
    Claim, ContentRef, DeploymentType, DriftExclusion, Feature, LiveObject, Manifest, ObjectKey,
    OwnerMetadata,
};
use fleet_twin_model::event::StallKind;
use fleet_twin_model::job::{ApplyRequest, Operation, Reply};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, DrawPurpose, Name};

use super::{Pass, dry_run};
use crate::addon::ProfileController;
use crate::addon::summary::{ObjectReport, ReportAction, Summary};
use crate::failure::Failure;
use crate::rbac;
use crate::render::{Content, Renderer, Texts};
use crate::runtime::{ClusterEntry, Runtime};

/// Up to this many failed attempts each visit the texts of a reference in an order of their own.
const MAX_SHUFFLED_ATTEMPTS: u32 = 8;

/// What a pass has applied so far, and what it has to report under DryRun.
#[derive(Default)]
pub(super) struct Deployment {
    pub applied: Vec<(DeploymentType, LiveObject)>,
    pub reports: Vec<ObjectReport>,
}

/// Why an object was not applied.
enum ApplyError {
    /// Another profile or reference owns the object.
    Conflict(String),
    /// The API server refused the object.
    Refused(String),
    /// The pass cannot go on, whatever the profile says.
    Fatal(Failure),
}

impl From<Failure> for ApplyError {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

impl Pass {
    pub(super) async fn deploy_objects(&self) -> Result<(), Failure> {
        self.run_pre_deploy_checks().await?;
        let mut deployment = Deployment::default();
        let mut outcome = self.apply_references(&mut deployment).await;
        if !self.is_dry_run() {
            self.record_deployed(&deployment.applied);
        }
        // Nothing is pruned unless everything was applied.
        if outcome.is_ok() {
            outcome = self.prune_stale_objects(&mut deployment).await;
        }
        if self.is_dry_run() {
            self.write_report(|records| {
                records.object_reports[self.feature as usize] = deployment.reports
            });
            return outcome;
        }
        outcome?;
        if self.detects_drift() {
            self.track_drift(deployment.applied);
        }
        self.run_health_checks().await
    }

    pub(super) fn record_deployed(&self, applied: &[(DeploymentType, LiveObject)]) {
        self.with(|context| {
            context
                .summaries
                .record_deployed(context.runtime, self.summary, self.feature, applied);
        });
    }

    /// Local policyRefs go first. A reference that fails stops the later ones, whatever the profile says.
    async fn apply_references(&self, deployment: &mut Deployment) -> Result<(), Failure> {
        let references = self.profile.spec.refs(self.feature).iter();
        let mut entries: Vec<_> = references.zip(self.inputs.contents(self.feature)).collect();
        if self.feature == Feature::Resources {
            entries.sort_by_key(|(entry, _)| entry.deployment_type);
        }
        for (entry, content) in entries {
            match content {
                Ok(Some(content)) => self.apply_reference(entry, content, deployment).await?,
                Ok(None) => {}
                Err(failure) => {
                    // Sveltos forgets what the earlier references applied, so it may never remove that.
                    deployment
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
        deployment: &mut Deployment,
    ) -> Result<(), Failure> {
        let owner = self.with(|context| {
            let summary = &context.summaries[self.summary];
            owner_metadata(
                context.runtime,
                context.profiles,
                summary,
                self.feature,
                entry,
                content,
            )
        });
        let spec = &self.profile.spec;
        let mut conflicts = String::new();
        let mut refusals = String::new();
        let groups = self.render(content).await?;
        for manifest in groups.iter().flat_map(|objects| objects.iter()) {
            let Err(error) = self.apply_object(entry, manifest, &owner, deployment).await else {
                continue;
            };
            let mut report = |action, message| {
                deployment.reports.push(ObjectReport {
                    manifest: manifest.clone(),
                    action,
                    message,
                });
            };
            match error {
                ApplyError::Fatal(failure) => return Err(failure),
                ApplyError::Conflict(message) if self.is_dry_run() => {
                    report(ReportAction::Conflict, message)
                }
                ApplyError::Refused(message) if self.is_dry_run() => {
                    report(ReportAction::Error, message)
                }
                ApplyError::Conflict(message) if spec.continue_on_conflict => conflicts += &message,
                ApplyError::Refused(message) if spec.continue_on_error => refusals += &message,
                ApplyError::Conflict(message) => {
                    return Err(Failure::of_kind(StallKind::ObjectConflict, message));
                }
                ApplyError::Refused(message) => {
                    return Err(Failure::of_kind(StallKind::WriteRefused, message));
                }
            }
        }
        match (conflicts.is_empty(), refusals.is_empty()) {
            (true, true) => Ok(()),
            (true, false) => Err(Failure::of_kind(StallKind::WriteRefused, refusals)),
            (false, true) => Err(Failure::of_kind(StallKind::ObjectConflict, conflicts)),
            // Sveltos reports only the conflicts, but the refusal is the worse fault.
            (false, false) => Err(Failure::of_kind(StallKind::WriteRefused, conflicts)),
        }
    }

    /// The objects of each text of a reference. Sveltos visits the texts in random order.
    async fn render(&self, content: &Content) -> Result<Vec<Arc<[Arc<Manifest>]>>, Failure> {
        let patches = self.inputs.patches()?;
        let reply = match content.location.read_operation() {
            Some(operation) => self.call(operation).await?,
            None => Reply::Done,
        };
        let texts = Texts::of(&content.location, &reply);
        self.with(|context| {
            let summary = &context.summaries[self.summary];
            let cache = context.management.cache();
            let mut groups = Renderer::with_salt(
                context.runtime,
                cache,
                context.render_cache,
                self.cluster,
                summary.salt,
            )
            .with_resources_of(&self.inputs)
            .objects(content, &texts, patches)?;
            // Another order may succeed where this one failed.
            let attempt = summary
                .status
                .consecutive_failures(self.feature)
                .min(MAX_SHUFFLED_ATTEMPTS);
            let seed = context.runtime.settings().seed;
            groups.sort_by_cached_key(|objects| {
                let first = objects
                    .first()
                    .map(|object| Digest::of(&(object.key(), attempt)));
                seed.draw(
                    DrawPurpose::KeyOrder,
                    summary.salt,
                    first.unwrap_or_default().0,
                )
            });
            Ok(groups)
        })
    }

    async fn apply_object(
        &self,
        entry: &ContentRef,
        manifest: &Arc<Manifest>,
        owner: &Arc<OwnerMetadata>,
        deployment: &mut Deployment,
    ) -> Result<(), ApplyError> {
        let key = manifest.key();
        let target = entry.deployment_type;
        if target == DeploymentType::Local {
            self.check_local_namespace(key)?;
            self.authorize_locally(&["get", "patch"], key)?;
        }
        let get = Operation::Get(key.clone());
        let current = self.call_for_objects(target, get).await?.pop();
        if let Some(theirs) = current.as_ref().and_then(claim_on)
            && let Some(ours) = &owner.claim
        {
            self.resolve_conflict(key, theirs, ours)?;
        }
        let apply = Operation::Apply(Box::new(self.apply_request(entry, manifest, owner)));
        let applied = match self.call_for_objects(target, apply).await {
            Err(Failure::Retriable(cause)) => {
                let is_local = target == DeploymentType::Local;
                return Err(ApplyError::Refused(format!(
                    "deploying resource {} {}/{} (deploy to management cluster: {is_local}) failed: {cause}",
                    key.kind, key.namespace, key.name
                )));
            }
            applied => applied?,
        };
        for object in applied {
            if self.is_dry_run() && target == DeploymentType::Remote {
                let report = dry_run::object_report(current.as_ref(), &object);
                deployment.reports.push(report);
            }
            deployment.applied.push((target, object));
        }
        Ok(())
    }

    fn check_local_namespace(&self, key: &ObjectKey) -> Result<(), Failure> {
        let own = &self.profile.key.namespace;
        if own.is_empty() || key.namespace == *own {
            return Ok(());
        }
        Err(Failure::retriable(
            "profile can only deploy resource in same namespace in the management cluster",
        ))
    }

    /// Fails unless the profile may use `verbs` on this object of the management cluster.
    pub(super) fn authorize_locally(&self, verbs: &[&str], key: &ObjectKey) -> Result<(), Failure> {
        self.with(|context| {
            let completeness = context.runtime.settings().completeness;
            rbac::authorize_local(context.management, completeness, &self.profile, verbs, key)
        })
    }

    fn apply_request(
        &self,
        entry: &ContentRef,
        manifest: &Arc<Manifest>,
        owner: &Arc<OwnerMetadata>,
    ) -> ApplyRequest {
        let asks_for_force = manifest
            .annotation("projectsveltos.io/forceRecreate")
            .is_some();
        ApplyRequest {
            manifest: manifest.clone(),
            owner: owner.clone(),
            create_namespace: !entry.skip_namespace_creation,
            force: entry.force || asks_for_force,
            keep: if self.detects_drift() {
                DriftExclusion::paths_for(&self.profile.spec.drift_exclusions, manifest)
            } else {
                Vec::new()
            },
            dry_run: self.is_dry_run(),
        }
    }

    /// Fails unless an object that `theirs` claims may be overwritten. A summary that loses the
    /// object is asked to deploy again.
    fn resolve_conflict(
        &self,
        key: &ObjectKey,
        theirs: &Claim,
        ours: &Claim,
    ) -> Result<(), ApplyError> {
        if ours.same_owner(theirs)
            && (ours.same_reference(theirs) || ours.reference_tier < theirs.reference_tier)
        {
            return Ok(());
        }
        self.with(|context| {
            let owner = ObjectKey::new(
                &self.profile.key.group,
                &theirs.owner_kind,
                &context.runtime.clusters[self.cluster].key.namespace,
                &theirs.owner_name,
            );
            if ours.owner_tier >= theirs.owner_tier && !self.profile.transitions_from(&owner) {
                let message = StatusMessage::ObjectConflict {
                    object: key,
                    theirs,
                };
                return Err(ApplyError::Conflict(message.to_string()));
            }
            // A summary that outranks its own old claim asks itself to deploy again, and so fails for ever.
            if !self.is_dry_run()
                && let Some(owner) = context.profiles.find(&owner)
                && let Some(loser) = context.summaries.find(owner, self.cluster)
                && context.summaries[loser]
                    .status
                    .feature(self.feature)
                    .is_some()
            {
                context
                    .summaries
                    .request_redeploy(context.runtime, loser, self.feature)?;
            }
            Ok(())
        })
    }
}

/// The profile and the reference that the object's metadata names as its owner.
pub(super) fn claim_on(object: &LiveObject) -> Option<&Claim> {
    object.owner.as_ref()?.claim.as_ref()
}

/// The text by which the Local objects of one cluster's summaries are told from those of another's.
pub(super) fn cluster_tag(cluster: &ClusterEntry) -> Name {
    let ObjectKey {
        namespace, name, ..
    } = &cluster.key;
    format!("{}-{namespace}-{name}", cluster.cluster_type().infix()).into()
}

/// The owner metadata for the objects of one reference. The tier is the profile's own, not that of
/// the summary's copy.
pub(in crate::addon) fn owner_metadata(
    runtime: &Runtime,
    profiles: &ProfileController,
    summary: &Summary,
    feature: Feature,
    entry: &ContentRef,
    content: &Content,
) -> Arc<OwnerMetadata> {
    let current = profiles[summary.profile].cached.as_ref();
    let profile = current.unwrap_or(&summary.spec);
    let claim = Claim {
        owner_kind: profile.key.kind.clone(),
        owner_name: profile.key.name.clone(),
        owner_tier: profile.spec.tier(),
        reference_kind: content.reference.kind.clone(),
        reference_namespace: content.reference.namespace.clone(),
        reference_name: content.reference.name.clone(),
        reference_tier: entry.tier,
    };
    Arc::new(OwnerMetadata {
        feature,
        deployment_type: entry.deployment_type,
        summary: cluster_tag(&runtime.clusters[summary.cluster]),
        claim: Some(claim),
    })
}
