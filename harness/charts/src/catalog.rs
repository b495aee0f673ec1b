//! What a chart turns into: the real chart's objects, a model's, or pods that are not known.

pub mod supplies;
mod unseen;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use fleet_twin_files::Files;
use fleet_twin_model::api::{
    Manifest, ReleaseKey, SourceRef, Values, is_same_version, kinds, short_chart_name,
};
use fleet_twin_model::event::{Unknown, UnknownKind, UnseenChart};
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_model::workload::READY_AFTER;
use fleet_twin_model::{ClusterTopology, Cni, Digest, Distro, Name, semver};
use fleet_twin_programs::{Chart, Error, Helm, Release};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::chart_secrets;
use super::model::{self, Target};
use super::renders::Renders;
use super::sources::{SourceReader, job_error};
use crate::{ChartInputs, ChartModel, OldCharts, Pull, WorkloadModel};

static BUILT_IN: LazyLock<Vec<ChartModel>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../built_in_models.yaml"))
        .expect("the built-in models are valid")
});

/// One chart, rendered for one release.
#[derive(Default)]
pub struct Rendering {
    pub chart: Name,
    pub version: Name,
    /// The CRDs of the chart's `crds` folder.
    pub definitions: Vec<Arc<Manifest>>,
    /// The chart's objects, and then those that its operator creates.
    pub objects: Vec<Arc<Manifest>>,
    by_operator: usize,
    pub defaults: Option<Arc<Values>>,
    /// Whether `objects` is all that the chart makes, rather than only its workloads.
    pub is_complete: bool,
    pub unknown_pods: Option<Unknown>,
    /// Set in a plan, unless the chart has been seen whole or the scenario declares a model of it.
    pub unseen: Option<Arc<UnseenChart>>,
    /// Something for the report to point out.
    pub note: Option<Name>,
    pub fails: bool,
    pub never_ready: bool,
}

impl Rendering {
    /// The objects that Helm knows of.
    pub fn waited_for(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.objects[..self.objects.len() - self.by_operator].iter()
    }
}

/// The CNI that a distribution comes with.
#[derive(Clone)]
pub struct BundledCni {
    pub release: Option<ReleaseKey>,
    pub rendering: Arc<Rendering>,
}

/// What the charts are rendered for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Scenario,
    /// The state before a plan's change. Its charts are taken to be installed, whether or not they can be had.
    OldState,
    /// The change of a plan.
    Change,
}

pub struct Catalog {
    models: Vec<ChartModel>,
    old: OldCharts,
    purpose: Purpose,
    files: Arc<dyn Files>,
    helm: Arc<Helm>,
    pull: Pull,
    renders: Renders,
    bundled: BTreeMap<&'static str, BundledCni>,
}

impl Catalog {
    pub fn new(inputs: &ChartInputs, renders: &Renders) -> Self {
        Self {
            models: inputs.models.clone(),
            old: inputs.old.clone().unwrap_or_default(),
            purpose: if inputs.old.is_some() {
                Purpose::OldState
            } else {
                Purpose::Scenario
            },
            files: inputs.files.clone(),
            helm: inputs.helm.clone(),
            pull: inputs.pull,
            renders: renders.clone(),
            bundled: BTreeMap::new(),
        }
    }

    /// From now on, charts are read as the new state of a plan has them.
    pub fn begin_change(&mut self) {
        self.purpose = Purpose::Change;
    }

    pub fn bundled_cni(&mut self, shape: ClusterTopology) -> Option<BundledCni> {
        let (chart, version) = match (shape.cni, shape.distro) {
            (Cni::None, _) | (_, Distro::Generic) => return None,
            (_, Distro::Rke2) => ("rke2-canal", "v3.31.0"),
            (_, Distro::Eks) => ("aws-vpc-cni", "1.22.4"),
            (_, Distro::Kind) => ("kindnet", "1.0.0"),
        };
        let bundled = self.bundled.entry(chart).or_insert_with(|| {
            let release = ReleaseKey::new("kube-system", chart);
            let target = Target {
                release: &release,
                chart,
                version,
                values: &Values::default(),
                nodes: shape.nodes,
            };
            let objects = built_in(chart)
                .unwrap_or_default()
                .iter()
                .map(|workload| model::render(workload, &target))
                .collect();
            let rendering = Rendering {
                chart: chart.into(),
                version: version.into(),
                objects,
                ..Rendering::default()
            };
            BundledCni {
                release: (shape.distro == Distro::Rke2).then_some(release),
                rendering: Arc::new(rendering),
            }
        });
        Some(bundled.clone())
    }

    pub fn render(
        &mut self,
        request: &ReleaseRequest,
        values: &Values,
        cluster: &Name,
        shape: ClusterTopology,
        sources: &SourceReader,
    ) -> Result<Arc<Rendering>, JobError> {
        let is_spared = self.purpose == Purpose::OldState
            && self.old.bystanders.contains(&request.release)
            && !self.old.rendered_clusters.contains(cluster);
        let key = self.key_of(request, values, shape, sources);
        if is_spared {
            let unrendered = |_: &Digest| {
                let placeholder = ReleaseRequest {
                    is_placeholder: true,
                    ..request.clone()
                };
                self.render_anew(&placeholder, values, shape, sources)
                    .map(Arc::new)
            };
            return self
                .renders
                .charts
                .get_or(Digest::of(&(key, "spared")), unrendered);
        }
        self.renders.charts.get_or(key, |_| {
            self.render_anew(request, values, shape, sources)
                .map(Arc::new)
        })
    }

    fn key_of(
        &self,
        request: &ReleaseRequest,
        values: &Values,
        shape: ClusterTopology,
        sources: &SourceReader,
    ) -> Digest {
        let folder = SourceRef::from_chart_url(&request.repository_url)
            .and_then(|(source, _)| sources.folder_of(&source));
        let cluster = (shape.nodes, shape.kubernetes_version());
        Digest::of(&(
            request.digest,
            values.digest(),
            cluster,
            self.purpose,
            folder,
        ))
    }

    fn render_anew(
        &self,
        request: &ReleaseRequest,
        values: &Values,
        shape: ClusterTopology,
        sources: &SourceReader,
    ) -> Result<Rendering, JobError> {
        let (name, model, version) = self.look_up(request)?;
        let own_workloads = model.and_then(|model| model.workloads.as_deref());
        let mut rendering = Rendering {
            chart: name.into(),
            version,
            ..Rendering::default()
        };
        let workloads = own_workloads.or(built_in(short_chart_name(name)));
        match self.render_if_at_hand(request, model, values, shape, sources, &mut rendering) {
            Ok(()) => {}
            Err(error) if self.purpose == Purpose::Scenario => {
                return Err(job_error(error, values.hidden()));
            }
            Err(Error::Failed(message)) => {
                return Err(job_error(Error::Failed(message), values.hidden()));
            }
            Err(absent @ Error::NotInRepository(_)) if self.purpose == Purpose::Change => {
                return Err(job_error(absent, values.hidden()));
            }
            // A plan goes on with a model, so that it can still name every release that is uninstalled.
            Err(error) => {
                rendering.unseen = Some(Arc::new(unseen::unavailable(&rendering, error, values)))
            }
        }
        if !rendering.is_complete && workloads.is_none() {
            let cause = format!("chart {name} has no model, so its pods are not known");
            let help = "list its workloads or its path under `charts` in a scenario, or pass --pull-charts";
            rendering.unknown_pods = Some(Unknown::new(UnknownKind::ChartUnmodelled, cause, help));
        }
        let target = Target {
            release: &request.release,
            chart: short_chart_name(name),
            version: &rendering.version,
            values,
            nodes: shape.nodes,
        };
        let modelled = |by_operator: bool| {
            let wanted = workloads
                .unwrap_or_default()
                .iter()
                .filter(move |workload| workload.by_operator == by_operator);
            wanted.map(|workload| model::render(workload, &target))
        };
        if !rendering.is_complete {
            rendering.objects.extend(modelled(false));
        }
        rendering.objects = request
            .patches
            .post_render(&rendering.objects)
            .map_err(JobError::failed)?;
        rendering.by_operator = modelled(true).count();
        rendering.objects.extend(modelled(true));
        let lists = |versions: &[Name]| {
            versions
                .iter()
                .any(|listed| is_same_version(listed, &rendering.version))
        };
        (rendering.fails, rendering.never_ready) = model.map_or((false, false), |model| {
            (lists(&model.fails_to_apply), lists(&model.never_ready))
        });
        if model.is_some_and(|model| !model.versions.is_empty() && !lists(&model.versions)) {
            if self.purpose == Purpose::Change && !rendering.is_complete {
                rendering.unseen = Some(Arc::new(unseen::unlisted_version(&rendering)));
            }
            rendering.note = Some(
                format!(
                    "{name} {} is not among the chart's `versions`, and is assumed to exist",
                    rendering.version
                )
                .into(),
            );
        }
        if rendering.never_ready {
            rendering.objects = rendering.objects.iter().map(never_ready).collect();
        }
        Ok(rendering)
    }

    /// The chart's name, what the scenario says about it, and the version that is meant.
    fn look_up<'a>(
        &'a self,
        request: &'a ReleaseRequest,
    ) -> Result<(&'a str, Option<&'a ChartModel>, Name), JobError> {
        let name = if request.chart.is_empty() {
            short_chart_name(&request.repository_url)
        } else {
            &request.chart
        };
        let models = if self.purpose == Purpose::OldState {
            &self.old.models
        } else {
            &self.models
        };
        let model = models.iter().find(|model| model.name == *name);
        let model = model.or_else(|| {
            models
                .iter()
                .find(|model| names_same_chart(&model.name, name))
        });
        Ok((
            name,
            model,
            resolve_version(
                name,
                &request.version,
                model.map_or(&[], |model| &model.versions),
            )?,
        ))
    }

    /// Where the real chart is, if the scenario or a mapped source has it.
    fn chart_path(
        &self,
        request: &ReleaseRequest,
        model: Option<&ChartModel>,
        version: &str,
        sources: &SourceReader,
    ) -> Result<Option<PathBuf>, Error> {
        if let Some(ChartModel {
            name,
            path: Some(pattern),
            ..
        }) = model
        {
            // A chart that the old state lacks may have been put into the working tree for the plan.
            let newest = self
                .models
                .iter()
                .find(|other| other.name == *name)
                .and_then(|other| other.path.as_ref());
            let patterns = [pattern, newest.unwrap_or(pattern)];
            for pattern in patterns {
                for spelling in [version, version.trim_start_matches('v')] {
                    if let Ok(path) = self
                        .files
                        .on_disk(Path::new(&pattern.replace("{version}", spelling)))
                    {
                        return Ok(Some(path));
                    }
                }
            }
            let cause = format!(
                "there is no chart at {}",
                patterns[1].replace("{version}", version)
            );
            return Err(Error::unavailable(
                cause,
                "put that version of the chart there",
            ));
        }
        match SourceRef::from_chart_url(&request.repository_url) {
            Some((source, path))
                if sources.is_mapped(&source)
                    && model.is_none_or(|model| model.workloads.is_none()) =>
            {
                match sources.on_disk(&source, path) {
                    Ok(path) => Ok(Some(path)),
                    Err(JobError::Failed(message)) => Err(Error::Failed(message.to_string())),
                    Err(JobError::Unknown(unknown)) => {
                        Err(Error::unavailable(&*unknown.cause, &*unknown.help))
                    }
                }
            }
            _ => Ok(None),
        }
    }

    /// Puts the real chart's objects into `rendering`, unless a model stands for the chart.
    fn render_if_at_hand(
        &self,
        request: &ReleaseRequest,
        model: Option<&ChartModel>,
        values: &Values,
        shape: ClusterTopology,
        sources: &SourceReader,
        rendering: &mut Rendering,
    ) -> Result<(), Error> {
        let is_declared =
            model.is_some_and(|model| model.workloads.is_some() && model.path.is_none());
        if is_declared || (request.is_placeholder && self.purpose == Purpose::Scenario) {
            return Ok(());
        }
        if request.is_placeholder {
            let help = "supply its values, and plan the change on fewer clusters";
            return Err(Error::unavailable(
                "its values are not known, or the change was not expected to reach it",
                help,
            ));
        }
        if let Some(path) = self.chart_path(request, model, &rendering.version, sources)? {
            return self.render_real(Chart::Path(&path), request, values, shape, rendering);
        }
        let is_scenario = self.purpose == Purpose::Scenario;
        if let Some((source, _)) = SourceRef::from_chart_url(&request.repository_url) {
            let help = "map it to a local folder with --source";
            return if is_scenario {
                Ok(())
            } else {
                Err(Error::unavailable(format!("it is in {source}"), help))
            };
        }
        let (name, version) = (rendering.chart.clone(), rendering.version.clone());
        if !is_scenario
            && [
                &name,
                &version,
                &*request.repository_url,
                request.release.as_str(),
            ]
            .iter()
            .any(|field| field.contains("${"))
        {
            let help = "plan the manifests with their variables filled in";
            return Err(Error::unavailable("its entry holds a variable", help));
        }
        let chart = Chart::Repository {
            url: &request.repository_url,
            repository_name: &request.repository_name,
            chart: &name,
            version: &version,
            plain_http: request.registry.plain_http,
            insecure: request.registry.insecure_skip_tls_verify,
            has_login: request.registry.names_secrets,
            may_download: self.pull == Pull::Download,
        };
        match self.pull {
            Pull::Never => Ok(()),
            Pull::FromCache if is_scenario && !self.helm.has(chart) => Ok(()),
            Pull::FromCache | Pull::Download => {
                self.render_real(chart, request, values, shape, rendering)
            }
        }
    }

    fn render_real(
        &self,
        chart: Chart<'_>,
        request: &ReleaseRequest,
        values: &Values,
        shape: ClusterTopology,
        into: &mut Rendering,
    ) -> Result<(), Error> {
        let release = Release {
            name: request.release.name(),
            namespace: request.release.namespace(),
            values: values.json(),
            values_hold_secrets: values.hold_secrets(),
            kube_version: shape.kubernetes_version(),
            skip_crds: request.options.skip_crds,
            skip_schema_validation: request.options.skip_schema_validation,
        };
        let rendered = self.helm.render(chart, &release)?;
        let mut hidden =
            chart_secrets::hidden_in(&rendered, &self.helm, chart, &release, values).into_iter();
        if semver::Version::parse(&into.version).is_none() {
            into.version = rendered.version.as_str().into();
        }
        if self.purpose != Purpose::Scenario {
            let effects = self.helm.side_effects(chart, &release);
            into.unseen = Some(Arc::new(unseen::of_real_chart(
                into,
                request,
                &rendered.version,
                effects,
            )));
        }
        let origin = Origin::generated(&format!("chart {} {}", into.chart, into.version));
        let mut manifest = |mut body: Value| {
            let (api_version, kind) = (
                body["apiVersion"].as_str().unwrap_or_default(),
                body["kind"].as_str().unwrap_or_default(),
            );
            let group = api_version.split_once('/').map_or("", |(group, _)| group);
            if body["metadata"]["namespace"]
                .as_str()
                .is_none_or(str::is_empty)
                && !kinds::is_cluster_scoped(group, kind, false)
            {
                json_patch::merge(
                    &mut body,
                    &json!({"metadata": {"namespace": release.namespace}}),
                );
            }
            Manifest::new(body, origin.clone(), hidden.next().unwrap_or_default())
                .map_err(|problem| Error::Failed(problem.cause))
        };
        into.definitions = rendered
            .definitions
            .into_iter()
            .map(&mut manifest)
            .collect::<Result<_, _>>()?;
        into.objects = rendered
            .objects
            .into_iter()
            .map(manifest)
            .collect::<Result<_, _>>()?;
        let defaults = if let Value::Object(entries) = rendered.defaults {
            entries
        } else {
            Default::default()
        };
        (into.defaults, into.is_complete) = (
            Some(Arc::new(Values::new(defaults, Default::default()))),
            true,
        );
        Ok(())
    }
}

fn built_in(chart: &str) -> Option<&'static [WorkloadModel]> {
    BUILT_IN
        .iter()
        .find(|model| model.name == *chart)?
        .workloads
        .as_deref()
}

/// Sveltos takes `repository/chart` and `chart` for the same.
fn names_same_chart(a: &str, b: &str) -> bool {
    short_chart_name(a) == b || a == short_chart_name(b)
}

/// The newest listed version in the range, as Helm picks it from a repository's index.
/// With no list, a range stands for itself.
fn resolve_version(chart: &str, wanted: &Name, listed: &[Name]) -> Result<Name, JobError> {
    let is_exact = semver::Version::parse(wanted).is_some_and(|version| version.is_complete());
    if listed.is_empty() || is_exact {
        let same = listed.iter().find(|listed| is_same_version(listed, wanted));
        return Ok(same.unwrap_or(wanted).clone());
    }
    let not_found = || JobError::failed(format!("chart \"{chart}\" matching {wanted} not found"));
    let range = if wanted.is_empty() { "*" } else { wanted };
    let range = semver::Constraint::parse(range).ok_or_else(not_found)?;
    let newest = listed
        .iter()
        .filter_map(|text| semver::Version::parse(text))
        .filter(|version| range.allows(version))
        .max();
    Ok(newest.ok_or_else(not_found)?.original.into())
}

fn never_ready(manifest: &Arc<Manifest>) -> Arc<Manifest> {
    let patch =
        json!({"spec": {"template": {"metadata": {"annotations": {READY_AFTER: "never"}}}}});
    let patched = kinds::is_workload(&manifest.key().kind)
        .then(|| manifest.merge_patched(&patch, manifest.origin()).ok());
    patched.flatten().unwrap_or_else(|| manifest.clone())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// The expected versions are those that `helm pull` takes from an index with this list.
    #[rstest]
    #[case("", Some("1.2.0"))]
    #[case("1.x", Some("1.2.0"))]
    #[case("1.1", Some("1.1.5"))]
    #[case("~1.1.0", Some("1.1.5"))]
    #[case(">=1.0.0, !=1.2.0", Some("1.1.5"))]
    #[case(">=1.0.0-0", Some("2.0.0-rc.1"))]
    #[case("1.0 - 1.1", Some("1.1.5"))]
    #[case("<1.1 || >=3", Some("1.0.0"))]
    #[case("^2", None)]
    #[case("latest", None)]
    fn ranges_resolve_as_in_helm(#[case] range: &str, #[case] expected: Option<&str>) {
        let listed = ["1.0.0", "1.1.0", "1.1.5", "1.2.0", "2.0.0-rc.1"].map(Name::from);
        let resolved = resolve_version("web", &range.into(), &listed).ok();
        assert_eq!(resolved.as_deref(), expected);
    }
}
