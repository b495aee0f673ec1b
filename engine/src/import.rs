//! Starting from an export: its ClusterSummaries say who owns what, at which version.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    ChartAction, ClusterType, DeploymentType, ExportedSummary, Feature, LiveObject, Manifest,
    ObjectKey, Profile, SyncMode, kinds,
};
use fleet_twin_model::event::{ClusterId, FeatureStatus, Unknown, UnknownKind};
use fleet_twin_model::job::{ApplyRequest, Operation, ReleaseRequest};
use fleet_twin_model::status_message::keeper_in;
use fleet_twin_model::{Diagnostic, Digest};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::render::{Inputs, Location, Texts};
use crate::state::{ProfileId, State, SummaryId};
use crate::store::Writer;
use crate::summary::ReleaseEntry;

type Preload = Vec<(ClusterId, Operation)>;
/// For each profile, a spec and annotations that have been found to mean its present version.
type UpToDate<'a> = BTreeMap<ProfileId, (&'a Value, &'a Value)>;

impl State {
    pub fn import(&mut self, summaries: &[Arc<Manifest>]) -> Result<Preload, Diagnostic> {
        let (mut preload, mut up_to_date) = (Vec::new(), UpToDate::new());
        for manifest in summaries {
            let Some(id) = self.recreate_summary(manifest, &mut up_to_date)? else {
                continue;
            };
            let (inputs, exported) = (self.inputs(id), ExportedSummary::new(manifest.body()));
            self.import_releases(id, &inputs, exported, &mut preload);
            self.doubt_unlisted(id, &inputs, exported);
            for feature in exported.features() {
                self.import_failure(id, &feature, inputs.hash(feature.feature).ok());
            }
            for feature in exported.provisioned() {
                let complete = self
                    .import_objects(id, feature, &inputs, &mut preload)
                    .unwrap_or_else(|failure| {
                        let cause = format!(
                            "what {} deployed is not known: {}",
                            manifest.key(),
                            failure.message()
                        );
                        self.doubt(
                            id,
                            None,
                            &Unknown::new(
                                UnknownKind::ExportIncomplete,
                                cause,
                                "add the ConfigMaps and Secrets that it refers to",
                            ),
                        );
                        true
                    });
                // Without a hash the feature deploys once more, which fetches sources and sets the agents to watch.
                let spec = &self.summaries[id].spec.spec;
                let watched =
                    spec.sync_mode == SyncMode::ContinuousWithDriftDetection || spec.reloader;
                let (hash, now) = (
                    inputs.hash(feature).ok().filter(|_| complete && !watched),
                    self.now,
                );
                self.update_status(id, |status| {
                    status.succeed(feature, FeatureStatus::Provisioned, hash, now)
                });
            }
            if !manifest.body()["metadata"]["deletionTimestamp"].is_null() {
                self.mark_deleted(id);
            }
        }
        if !summaries.is_empty() {
            self.rebuild_claims();
            self.profiles
                .ids()
                .for_each(|profile| self.assume_matching_summaries(profile));
            self.profiles
                .ids()
                .for_each(|profile| self.resume_round(profile));
        }
        Ok(preload)
    }

    fn recreate_summary<'a>(
        &mut self,
        manifest: &'a Manifest,
        up_to_date: &mut UpToDate<'a>,
    ) -> Result<Option<SummaryId>, Diagnostic> {
        let (metadata, spec) = (&manifest.body()["metadata"], &manifest.body()["spec"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let refuse = |what: String| {
            let problem = Diagnostic::at(
                manifest.origin(),
                format!("{} belongs to {what}", manifest.key()),
            );
            problem.help("export the profiles and the clusters along with the summaries")
        };
        let cluster_type = if spec["clusterType"] == "Capi" {
            ClusterType::Capi
        } else {
            ClusterType::Sveltos
        };
        let cluster_key = cluster_type.key(
            &text(&spec["clusterNamespace"]),
            &text(&spec["clusterName"]),
        );
        let cluster = self
            .clusters
            .find(&cluster_key)
            .filter(|cluster| self.clusters[*cluster].cached.is_some());
        let Some(cluster) = cluster else {
            self.note(format!(
                "the summaries of {cluster_key} are left out, because that cluster is not in the input"
            ));
            return Ok(None);
        };
        let owner = ExportedSummary::new(manifest.body()).owners().next();
        let (kind, name) = owner.ok_or_else(|| refuse("no profile".into()))?;
        let key = ObjectKey::new(kinds::CONFIG_GROUP, kind, &cluster_key.namespace, name);
        let profile = self.profile_id(&key);
        let current = self.profiles[profile].cached.clone();
        if current.is_none() && manifest.body()["status"].is_null() {
            self.note(format!(
                "{} is left out: it has no status, and {key} is not in the input",
                manifest.key()
            ));
            return Ok(None);
        }
        let current = current.ok_or_else(|| refuse(format!("{key}, which is not in the input")))?;
        if self.profiles[profile].summaries.contains_key(&cluster) {
            return Err(refuse(
                "a profile and a cluster that have another summary".into(),
            ));
        }
        let written = (&spec["clusterProfileSpec"], &metadata["annotations"]);
        let is_known = up_to_date.get(&profile) == Some(&written);
        let spec = if is_known {
            current.clone()
        } else {
            self.exported_spec(manifest, &current)?
        };
        if Arc::ptr_eq(&spec, &current) {
            up_to_date.insert(profile, written);
        }
        Ok(Some(self.create_summary(profile, &spec, cluster)))
    }

    /// The version of the profile that the summary was last given.
    fn exported_spec(
        &self,
        summary: &Manifest,
        current: &Arc<Profile>,
    ) -> Result<Arc<Profile>, Diagnostic> {
        let (key, spec) = (&current.key, &summary.body()["spec"]["clusterProfileSpec"]);
        let annotations = &summary.body()["metadata"]["annotations"];
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": key.kind,
            "metadata": {"name": key.name, "namespace": key.namespace, "annotations": annotations},
            "spec": spec,
        });
        let copy = Manifest::new(body, summary.origin().clone(), summary.hidden().clone())?;
        let parsed = Profile::parse(&copy, self.settings.version, &mut Vec::new())?;
        if spec.is_null() || parsed.digest == current.digest {
            return Ok(current.clone());
        }
        let origin = summary.origin().key("spec").key("clusterProfileSpec");
        Ok(Arc::new(Profile {
            labels: current.labels.clone(),
            origin,
            ..parsed
        }))
    }

    fn import_releases(
        &mut self,
        id: SummaryId,
        inputs: &Inputs,
        summary: ExportedSummary<'_>,
        preload: &mut Preload,
    ) {
        let provisioned = summary
            .provisioned()
            .any(|feature| feature == Feature::Helm);
        let releases: Vec<_> = summary.releases().collect();
        let charts = match inputs.charts_for_teardown() {
            Ok(charts) => charts,
            Err(_) => {
                for exported in releases.iter().filter(|release| release.is_managed) {
                    let (chart, version) = exported.chart.unwrap_or((exported.key.name(), ""));
                    let request = ReleaseRequest::placeholder(&exported.key, chart, version);
                    preload.push((self.summaries[id].cluster, Operation::Install(request)));
                    self.summaries[id]
                        .status
                        .releases
                        .push(ReleaseEntry::new(exported.key.clone(), None));
                }
                return;
            }
        };
        for chart in charts {
            let exported = releases.iter().find(|release| release.key == chart.release);
            if exported.is_none() && !provisioned {
                continue;
            }
            let keeper = exported
                .and_then(|it| it.conflict)
                .map(|it| keeper_in(it).unwrap_or_default().into());
            let mut entry = ReleaseEntry::new(chart.release.clone(), keeper);
            let recorded = exported.and_then(|it| it.chart).map(|(_, version)| version);
            let version = recorded.or(provisioned.then_some(&*chart.version));
            match (
                version
                    .filter(|_| entry.conflict.is_none() && chart.action == ChartAction::Install),
                &chart.request,
            ) {
                (Some(version), Ok(request)) => {
                    let digest = Digest::of(&(request.digest, version));
                    let installed = ReleaseRequest {
                        version: version.into(),
                        digest,
                        ..ReleaseRequest::clone(request)
                    };
                    preload.push((
                        self.summaries[id].cluster,
                        Operation::Install(Arc::new(installed)),
                    ));
                    (entry.settled, entry.listed) =
                        (Some(request.clone()), Some((version.into(), self.now)));
                }
                (Some(version), Err(failure)) => {
                    let request = ReleaseRequest::placeholder(&chart.release, &chart.name, version);
                    preload.push((self.summaries[id].cluster, Operation::Install(request)));
                    let cause = format!(
                        "the values of release {} are not known: {}",
                        chart.release,
                        failure.message()
                    );
                    self.doubt(
                        id,
                        Some(Feature::Helm),
                        &Unknown::new(
                            UnknownKind::ExportIncomplete,
                            cause,
                            "add the ConfigMaps and Secrets that it refers to",
                        ),
                    );
                }
                (None, _) => {}
            }
            self.summaries[id].status.releases.push(entry);
        }
    }

    /// The summary's next Helm job uninstalls such a release, and nothing in the export says what it holds.
    fn doubt_unlisted(&mut self, id: SummaryId, inputs: &Inputs, summary: ExportedSummary<'_>) {
        let Ok(charts) = inputs.charts_for_teardown() else {
            return;
        };
        let managed = summary
            .releases()
            .filter(|release| release.is_managed)
            .map(|release| release.key);
        for release in
            managed.filter(|release| charts.iter().all(|chart| chart.release != *release))
        {
            let cause = format!(
                "{} still manages release {release}, which it no longer lists",
                self.profile_name(id)
            );
            let help =
                "Sveltos uninstalls it, except in DryRun; list it again, or export once it is gone";
            self.doubt(
                id,
                None,
                &Unknown::new(UnknownKind::ExportIncomplete, cause, help),
            );
        }
    }

    /// False if some of the content is in a source, which only a backend can read.
    fn import_objects(
        &mut self,
        id: SummaryId,
        feature: Feature,
        inputs: &Inputs,
        preload: &mut Preload,
    ) -> Result<bool, Failure> {
        let (profile, cluster) = (self.summaries[id].spec.clone(), self.summaries[id].cluster);
        if feature == Feature::Helm {
            return Ok(true);
        }
        inputs.charts()?;
        let (mut applied, mut complete) = (Vec::new(), true);
        for (entry, content) in profile
            .spec
            .refs(feature)
            .iter()
            .zip(inputs.contents(feature))
        {
            let Some(content) = content.as_ref().map_err(Clone::clone)? else {
                continue;
            };
            let Location::Data(object) = &content.location else {
                complete = false;
                continue;
            };
            let patches = inputs.patches.as_ref().map_err(Clone::clone)?;
            let groups = self.scope(id, inputs.resources.clone()).objects(
                content,
                &Texts::Data(object),
                patches,
            )?;
            let stamp = self.stamp(id, feature, entry, &content.reference);
            for manifest in groups.iter().flat_map(|objects| objects.iter()) {
                let object = LiveObject {
                    stamp: Some(stamp.clone()),
                    ..LiveObject::existing(manifest.clone())
                };
                match entry.deployment_type {
                    DeploymentType::Local => self
                        .put(object.clone(), Writer::Controller)
                        .map_err(Failure::retriable)?,
                    DeploymentType::Remote => preload.push((
                        cluster,
                        Operation::Apply(Box::new(ApplyRequest::plain(manifest, &stamp))),
                    )),
                }
                applied.push((entry.deployment_type, object));
            }
        }
        self.record_deployed(id, feature, &applied);
        Ok(complete)
    }
}
