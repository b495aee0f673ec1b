//! Renders a real chart with `helm template`.

use std::sync::Arc;

use fleet_twin_model::api::{Hidden, Manifest, Values, kinds, text};
use fleet_twin_model::job::ReleaseRequest;
use fleet_twin_model::{ClusterTopology, semver};
use fleet_twin_programs::{Chart, Error, Release};
use fleet_twin_yaml::Origin;
use serde_json::{Map, Value, json};

use super::lookup::ResolvedChart;
use super::{Catalog, Mode, unseen};
use crate::{Rendering, chart_secrets};

impl Catalog {
    /// Puts the real chart's objects into `rendering`, unless a model stands for the chart.
    pub(super) fn render_real_chart(
        &self,
        request: &ReleaseRequest,
        chart: &ResolvedChart<'_>,
        values: &Values,
        topology: ClusterTopology,
        rendering: &mut Rendering,
    ) -> Result<(), Error> {
        if chart.is_only_modelled() || (request.is_placeholder && self.mode == Mode::Scenario) {
            return Ok(());
        }
        if request.is_placeholder {
            let cause = "its values are not known, or the change was not expected to reach it";
            let help = "supply its values, and plan the change on fewer clusters";
            return Err(Error::unavailable(cause, help));
        }
        if let Some(path) = self.local_path(request, chart)? {
            self.helm_template(Chart::Path(&path), request, values, topology, rendering)
        } else if let Some(remote) = self.in_repository(request, chart)? {
            self.helm_template(remote, request, values, topology, rendering)
        } else {
            Ok(())
        }
    }

    fn helm_template(
        &self,
        chart: Chart<'_>,
        request: &ReleaseRequest,
        values: &Values,
        topology: ClusterTopology,
        rendering: &mut Rendering,
    ) -> Result<(), Error> {
        let release = Release {
            name: request.release.name(),
            namespace: request.release.namespace(),
            values: values.json(),
            values_hold_secrets: values.contains_secrets(),
            kube_version: topology.kubernetes_version(),
            skip_crds: request.options.skip_crds,
            skip_schema_validation: request.options.skip_schema_validation,
        };
        let rendered = self.helm.render(chart, &release)?;
        let hidden = chart_secrets::hidden_in(&rendered, &self.helm, chart, &release, values);
        // Helm has resolved a range, if the scenario lists no versions to resolve it against.
        if semver::Version::parse(&rendering.version).is_none() {
            rendering.version = rendered.version.as_str().into();
        }
        if self.mode != Mode::Scenario {
            let effects = self.helm.side_effects(chart, &release);
            let unseen = unseen::of_real_chart(rendering, request, &rendered.version, effects);
            rendering.unseen = Some(Arc::new(unseen));
        }

        let origin = Origin::generated(&format!("chart {} {}", rendering.chart, rendering.version));
        let crd_count = rendered.definitions.len();
        let bodies = rendered.definitions.into_iter().chain(rendered.objects);
        let mut manifests = Vec::new();
        for (mut body, hidden) in bodies.zip(hidden) {
            default_namespace(&mut body, release.namespace);
            let manifest = Manifest::new(body, origin.clone(), hidden);
            manifests.push(manifest.map_err(|problem| Error::Failed(problem.cause))?);
        }
        rendering.objects = manifests.split_off(crd_count);
        rendering.crds = manifests;

        let defaults = match rendered.defaults {
            Value::Object(entries) => entries,
            _ => Map::new(),
        };
        rendering.defaults = Some(Arc::new(Values::new(defaults, Hidden::default())));
        rendering.is_complete = true;
        Ok(())
    }
}

/// Helm puts a namespaced object that names no namespace into that of the release.
fn default_namespace(body: &mut Value, namespace: &str) {
    let api_version = text(&body["apiVersion"]);
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let is_namespaced = !kinds::is_cluster_scoped(group, text(&body["kind"]), false);
    if is_namespaced && text(&body["metadata"]["namespace"]).is_empty() {
        json_patch::merge(body, &json!({"metadata": {"namespace": namespace}}));
    }
}
