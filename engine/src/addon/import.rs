//! Starts from an export. Its ClusterSummaries say who owns what, at which version.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    ChartAction, ClusterType, DeploymentType, ExportedFeature, ExportedRelease, ExportedSummary,
    Feature, LiveObject, Manifest, ObjectKey, Profile, SyncMode, kinds,
};
use fleet_twin_model::event::{ClusterId, FeatureStatus, Stall, StallKind, Unknown, UnknownKind};
use fleet_twin_model::job::{ApplyRequest, Operation, ReleaseRequest};
use fleet_twin_model::status_message::managing_summary_in;
use fleet_twin_model::{Diagnostic, Digest};
use serde_json::{Value, json};

use super::inputs::InputCache;
use super::pass::owner_metadata;
use super::summary::{ExportedFailure, ReleaseEntry};
use super::{OtherControllers, ProfileController, ProfileId, Summaries, SummaryId};
use crate::failure::Failure;
use crate::management::ManagementCluster;
use crate::render::{Chart, Inputs, Location, RenderCache, Renderer, Texts};
use crate::runtime::Runtime;

const ADD_REFERENCED_OBJECTS: &str = "add the ConfigMaps and Secrets that it refers to";

/// For each profile, a summary's spec and annotations that have been found to mean its present
/// version. Most summaries of a profile have the same, which then need not be parsed again.
type CurrentSpecs<'m> = BTreeMap<ProfileId, (&'m Value, &'m Value)>;

pub(super) struct Importer<'a> {
    pub runtime: &'a mut Runtime,
    pub management: &'a mut ManagementCluster,
    pub render_cache: &'a mut RenderCache,
    pub others: &'a mut dyn OtherControllers,
    pub profiles: &'a mut ProfileController,
    pub summaries: &'a mut Summaries,
    pub inputs: &'a mut InputCache,
    /// What the clusters already hold, as operations for the backend to take as done.
    pub existing: Vec<(ClusterId, Operation)>,
}

impl Importer<'_> {
    pub fn run(
        mut self,
        exported: &[Arc<Manifest>],
    ) -> Result<Vec<(ClusterId, Operation)>, Diagnostic> {
        let mut current_specs = CurrentSpecs::new();
        for manifest in exported {
            if let Some(id) = self.recreate_summary(manifest, &mut current_specs)? {
                self.import_status(id, manifest);
            }
        }
        Ok(self.existing)
    }

    /// Returns none for a summary that is left out.
    fn recreate_summary<'m>(
        &mut self,
        manifest: &'m Manifest,
        current_specs: &mut CurrentSpecs<'m>,
    ) -> Result<Option<SummaryId>, Diagnostic> {
        let body = manifest.body();
        let cluster_key = cluster_key(&body["spec"]);
        let clusters = &self.runtime.clusters;
        let Some(cluster) = clusters
            .find(&cluster_key)
            .filter(|id| clusters[*id].cached.is_some())
        else {
            self.runtime.note(format!(
                "the summaries of {cluster_key} are left out, because that cluster is not in the input"
            ));
            return Ok(None);
        };
        let Some((kind, name)) = ExportedSummary::new(body).owners().next() else {
            return Err(ownership_error(manifest, "no profile"));
        };
        let key = ObjectKey::new(kinds::CONFIG_GROUP, kind, &cluster_key.namespace, name);
        let profile = self.profiles.intern(&key);
        let Some(current) = self.profiles[profile].cached.clone() else {
            if !body["status"].is_null() {
                return Err(ownership_error(
                    manifest,
                    &format!("{key}, which is not in the input"),
                ));
            }
            self.runtime.note(format!(
                "{} is left out: it has no status, and {key} is not in the input",
                manifest.key()
            ));
            return Ok(None);
        };
        if self.summaries.find(profile, cluster).is_some() {
            let owner = "a profile and a cluster that have another summary";
            return Err(ownership_error(manifest, owner));
        }
        let written = (
            &body["spec"]["clusterProfileSpec"],
            &body["metadata"]["annotations"],
        );
        let spec = if current_specs.get(&profile) == Some(&written) {
            current.clone()
        } else {
            self.exported_spec(manifest, &current)?
        };
        if Arc::ptr_eq(&spec, &current) {
            current_specs.insert(profile, written);
        }
        let id =
            self.profiles
                .import_summary(self.runtime, self.summaries, profile, &spec, cluster);
        Ok(Some(id))
    }

    /// The version of the profile that the summary was last given.
    fn exported_spec(
        &self,
        summary: &Manifest,
        current: &Arc<Profile>,
    ) -> Result<Arc<Profile>, Diagnostic> {
        let key = &current.key;
        let spec = &summary.body()["spec"]["clusterProfileSpec"];
        let annotations = &summary.body()["metadata"]["annotations"];
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": key.kind,
            "metadata": {"name": key.name, "namespace": key.namespace, "annotations": annotations},
            "spec": spec,
        });
        let copy = Manifest::new(body, summary.origin().clone(), summary.hidden().clone())?;
        let parsed = Profile::parse(&copy, self.runtime.settings().version, &mut Vec::new())?;
        if spec.is_null() || parsed.digest == current.digest {
            return Ok(current.clone());
        }
        Ok(Arc::new(Profile {
            labels: current.labels.clone(),
            origin: summary.origin().key("spec").key("clusterProfileSpec"),
            ..parsed
        }))
    }

    fn import_status(&mut self, id: SummaryId, manifest: &Manifest) {
        let cache = self.management.cache();
        let inputs = self
            .inputs
            .get(self.runtime, cache, self.render_cache, self.summaries, id);
        let exported = ExportedSummary::new(manifest.body());
        self.import_releases(id, &inputs, exported);
        for feature in exported.features() {
            if let Some(failure) = failure_to_repeat(&feature) {
                let hash = inputs.hash(feature.feature).ok();
                self.summaries.records_mut(id).exported_failures[feature.feature as usize] =
                    Some(ExportedFailure { failure, hash });
            }
        }
        for feature in exported.provisioned() {
            self.import_provisioned_feature(id, manifest.key(), feature, &inputs);
        }
        if !manifest.body()["metadata"]["deletionTimestamp"].is_null() {
            self.summaries.mark_deleted(self.runtime, id);
        }
    }

    fn import_provisioned_feature(
        &mut self,
        id: SummaryId,
        key: &ObjectKey,
        feature: Feature,
        inputs: &Inputs,
    ) {
        let has_unread_sources = match self.import_objects(id, feature, inputs) {
            Ok(has_unread_sources) => has_unread_sources,
            Err(failure) => {
                let cause = format!("what {key} deployed is not known: {}", failure.message());
                self.report_incomplete(id, None, cause, ADD_REFERENCED_OBJECTS);
                false
            }
        };
        let spec = &self.summaries[id].spec.spec;
        let needs_agents =
            spec.sync_mode == SyncMode::ContinuousWithDriftDetection || spec.reloader;
        // Without a hash the feature deploys once more, which fetches sources and sets the agents to watch.
        let hash = if has_unread_sources || needs_agents {
            None
        } else {
            inputs.hash(feature).ok()
        };
        let now = self.runtime.now();
        self.summaries
            .update_progress(self.runtime, id, |progress| {
                progress.succeed(feature, FeatureStatus::Provisioned, hash, now);
            });
    }

    fn import_releases(&mut self, id: SummaryId, inputs: &Inputs, summary: ExportedSummary<'_>) {
        let releases: Vec<_> = summary.releases().collect();
        let managed = releases.iter().filter(|release| release.is_managed);
        let Ok(charts) = inputs.charts_for_teardown() else {
            for release in managed {
                let (chart, version) = release.chart.unwrap_or((release.key.name(), ""));
                self.add_release(
                    id,
                    ReleaseRequest::placeholder(&release.key, chart, version),
                );
                let entry = ReleaseEntry::new(release.key.clone(), None);
                self.summaries.releases_mut(id).push(entry);
            }
            return;
        };
        let is_provisioned = summary
            .provisioned()
            .any(|feature| feature == Feature::Helm);
        for chart in charts {
            let exported = releases.iter().find(|release| release.key == chart.release);
            if exported.is_some() || is_provisioned {
                self.import_release(id, chart, exported, is_provisioned);
            }
        }
        // The summary's next Helm job uninstalls an unlisted release, and nothing in the export says what that holds.
        for release in managed {
            if charts.iter().all(|chart| chart.release != release.key) {
                let cause = format!(
                    "{} still manages release {}, which it no longer lists",
                    self.summaries.profile_name(id),
                    release.key
                );
                let help = "Sveltos uninstalls it, except in DryRun; list it again, or export once it is gone";
                self.report_incomplete(id, None, cause, help);
            }
        }
    }

    fn import_release(
        &mut self,
        id: SummaryId,
        chart: &Chart,
        exported: Option<&ExportedRelease<'_>>,
        is_provisioned: bool,
    ) {
        let conflict = exported.and_then(|release| release.conflict);
        let manager =
            conflict.map(|message| managing_summary_in(message).unwrap_or_default().into());
        let mut entry = ReleaseEntry::new(chart.release.clone(), manager);
        let recorded_version = exported
            .and_then(|release| release.chart)
            .map(|(_, version)| version);
        if let Some(version) = recorded_version.or(is_provisioned.then_some(&*chart.version))
            && conflict.is_none()
            && chart.action == ChartAction::Install
        {
            match &chart.request {
                Ok(request) => {
                    let installed = ReleaseRequest {
                        version: version.into(),
                        digest: Digest::of(&(request.digest, version)),
                        ..ReleaseRequest::clone(request)
                    };
                    self.add_release(id, Arc::new(installed));
                    entry.last_deployed = Some(request.clone());
                    entry.inventory = Some((version.into(), self.runtime.now()));
                }
                Err(failure) => {
                    self.add_release(
                        id,
                        ReleaseRequest::placeholder(&chart.release, &chart.name, version),
                    );
                    let cause = format!(
                        "the values of release {} are not known: {}",
                        chart.release,
                        failure.message()
                    );
                    self.report_incomplete(id, Some(Feature::Helm), cause, ADD_REFERENCED_OBJECTS);
                }
            }
        }
        self.summaries.releases_mut(id).push(entry);
    }

    fn add_release(&mut self, id: SummaryId, request: Arc<ReleaseRequest>) {
        let cluster = self.summaries[id].cluster;
        self.existing.push((cluster, Operation::Install(request)));
    }

    /// Returns whether some of the content is in a source, which only a backend can read.
    fn import_objects(
        &mut self,
        id: SummaryId,
        feature: Feature,
        inputs: &Inputs,
    ) -> Result<bool, Failure> {
        if feature == Feature::Helm {
            return Ok(false);
        }
        // A chart entry that cannot be rendered stops all three features.
        inputs.charts()?;
        let summary = &self.summaries[id];
        let mut applied = Vec::new();
        let mut has_unread_sources = false;
        for (entry, content) in summary
            .spec
            .spec
            .refs(feature)
            .iter()
            .zip(inputs.contents(feature))
        {
            let Some(content) = content.as_ref().map_err(Clone::clone)? else {
                continue;
            };
            let Location::Data(holder) = &content.location else {
                has_unread_sources = true;
                continue;
            };
            let cache = self.management.cache();
            let groups = Renderer::with_salt(
                self.runtime,
                cache,
                self.render_cache,
                summary.cluster,
                summary.salt,
            )
            .with_resources_of(inputs)
            .objects(content, &Texts::Data(holder), inputs.patches()?)?;
            let owner = owner_metadata(
                self.runtime,
                self.profiles,
                summary,
                feature,
                entry,
                content,
            );
            for manifest in groups.iter().flat_map(|objects| objects.iter()) {
                let object = LiveObject {
                    owner: Some(owner.clone()),
                    ..LiveObject::existing(manifest.clone())
                };
                match entry.deployment_type {
                    DeploymentType::Local => {
                        let stored = self.management.import(self.runtime, object.clone());
                        stored.map_err(Failure::retriable)?;
                    }
                    DeploymentType::Remote => {
                        let apply =
                            Operation::Apply(Box::new(ApplyRequest::plain(manifest, &owner)));
                        self.existing.push((summary.cluster, apply));
                    }
                }
                applied.push((entry.deployment_type, object));
            }
        }
        self.summaries
            .record_deployed(self.runtime, id, feature, &applied);
        Ok(has_unread_sources)
    }

    fn report_incomplete(
        &mut self,
        id: SummaryId,
        feature: Option<Feature>,
        cause: String,
        help: &str,
    ) {
        let unknown = Unknown::new(UnknownKind::ExportIncomplete, cause, help);
        self.summaries
            .report_unknown(self.runtime, self.others, id, feature, &unknown);
    }
}

/// The key of the cluster that a ClusterSummary's spec names.
fn cluster_key(spec: &Value) -> ObjectKey {
    let field = |name: &str| spec[name].as_str().unwrap_or_default();
    let cluster_type = match field("clusterType") {
        "Capi" => ClusterType::Capi,
        _ => ClusterType::Sveltos,
    };
    cluster_type.key(field("clusterNamespace"), field("clusterName"))
}

fn ownership_error(summary: &Manifest, owner: &str) -> Diagnostic {
    Diagnostic::at(
        summary.origin(),
        format!("{} belongs to {owner}", summary.key()),
    )
    .help("export the profiles and the clusters along with the summaries")
}

/// The feature's failure, if it has one that the controllers do not bring about by themselves.
fn failure_to_repeat(exported: &ExportedFeature<'_>) -> Option<Failure> {
    let recorded = Stall::recognize(exported.failure.unwrap_or_default());
    let failure = match (exported.status, recorded) {
        (Ok(FeatureStatus::Failed), None) => Failure::Retriable(Stall::new(
            StallKind::Unrecognized,
            "the export gives no cause",
        )),
        // A retry shows as Provisioning, with the message of the last failure.
        (Ok(FeatureStatus::Failed | FeatureStatus::Provisioning), Some(stall)) => {
            Failure::Retriable(stall)
        }
        (Ok(FeatureStatus::FailedNonRetriable), Some(stall)) => Failure::NonRetriable(stall),
        _ => return None,
    };
    let kind = failure.stall().kind;
    let is_simulated = kind.is_conflict()
        || matches!(
            kind,
            StallKind::Paused | StallKind::ClusterNotReady | StallKind::DryRun
        );
    (!is_simulated).then_some(failure)
}
