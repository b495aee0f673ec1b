//! Finds the chart that a release asks for: its model, its version, and its files.

use std::path::{Path, PathBuf};

use fleet_twin_model::Name;
use fleet_twin_model::api::{SourceRef, short_chart_name};
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_programs::{Chart, Error};

use super::{Catalog, Mode};
use crate::chart_model::built_in_workloads;
use crate::version::resolve_version;
use crate::{ChartModel, Pull, WorkloadModel};

pub(super) struct ResolvedChart<'a> {
    pub name: &'a str,
    /// The scenario's entry for the chart.
    pub model: Option<&'a ChartModel>,
    pub version: Name,
}

impl ResolvedChart<'_> {
    /// The workloads that the scenario lists, or else those of the built-in model.
    pub fn workloads(&self) -> Option<&[WorkloadModel]> {
        self.declared_workloads()
            .or_else(|| built_in_workloads(short_chart_name(self.name)))
    }

    pub fn declared_workloads(&self) -> Option<&[WorkloadModel]> {
        self.model?.workloads.as_deref()
    }

    /// Whether the scenario gives workloads and no path, so that its model stands for the chart.
    pub fn is_only_modelled(&self) -> bool {
        self.model
            .is_some_and(|model| model.workloads.is_some() && model.path.is_none())
    }
}

impl Catalog {
    pub(super) fn resolve<'a>(
        &'a self,
        request: &'a ReleaseRequest,
    ) -> Result<ResolvedChart<'a>, JobError> {
        let name = if request.chart.is_empty() {
            short_chart_name(&request.repository_url)
        } else {
            &request.chart
        };
        let models = match self.mode {
            Mode::PlanBefore => &self.old.models,
            Mode::Scenario | Mode::PlanAfter => &self.models,
        };
        let exact = models.iter().find(|model| model.name == *name);
        let model = exact.or_else(|| models.iter().find(|model| is_same_chart(&model.name, name)));
        let listed: &[Name] = model.map_or(&[], |model| &model.versions);
        Ok(ResolvedChart {
            name,
            model,
            version: resolve_version(name, &request.version, listed)?,
        })
    }

    /// Where the real chart is, if the scenario or a mapped source has it.
    pub(super) fn local_path(
        &self,
        request: &ReleaseRequest,
        chart: &ResolvedChart<'_>,
    ) -> Result<Option<PathBuf>, Error> {
        if let Some(model) = chart.model
            && let Some(pattern) = &model.path
        {
            return self
                .expand_path(&model.name, pattern, &chart.version)
                .map(Some);
        }
        let Some((source, path)) = SourceRef::from_chart_url(&request.repository_url) else {
            return Ok(None);
        };
        if !self.sources.is_mapped(&source) || chart.declared_workloads().is_some() {
            return Ok(None);
        }
        match self.sources.on_disk(&source, path) {
            Ok(path) => Ok(Some(path)),
            Err(JobError::Failed(message)) => Err(Error::Failed(message.to_string())),
            Err(JobError::Unknown(unknown)) => {
                Err(Error::unavailable(&*unknown.cause, &*unknown.help))
            }
        }
    }

    /// Puts the version into a model's `path`, with its leading `v` or without.
    fn expand_path(&self, chart: &Name, pattern: &str, version: &str) -> Result<PathBuf, Error> {
        // A chart that the old state lacks may have been put into the working tree for the plan.
        let new_model = self.models.iter().find(|model| model.name == *chart);
        let new_pattern = new_model
            .and_then(|model| model.path.as_deref())
            .unwrap_or(pattern);
        for pattern in [pattern, new_pattern] {
            for spelling in [version, version.trim_start_matches('v')] {
                let path = pattern.replace("{version}", spelling);
                if let Ok(path) = self.files.on_disk(Path::new(&path)) {
                    return Ok(path);
                }
            }
        }
        let path = new_pattern.replace("{version}", version);
        let cause = format!("there is no chart at {path}");
        let help = "put that version of the chart there";
        Err(Error::unavailable(cause, help))
    }

    /// The chart in its repository, if it may be pulled. Where it cannot be had, a scenario goes on with a
    /// model, and a plan is told why.
    pub(super) fn in_repository<'a>(
        &self,
        request: &'a ReleaseRequest,
        chart: &'a ResolvedChart<'_>,
    ) -> Result<Option<Chart<'a>>, Error> {
        let is_plan = self.mode != Mode::Scenario;
        if let Some((source, _)) = SourceRef::from_chart_url(&request.repository_url) {
            if is_plan {
                let help = "map it to a local folder with --source";
                return Err(Error::unavailable(format!("it is in {source}"), help));
            }
            return Ok(None);
        }
        let fields = [
            chart.name,
            &*chart.version,
            &*request.repository_url,
            request.release.as_str(),
        ];
        if is_plan && fields.iter().any(|field| field.contains("${")) {
            let help = "plan the manifests with their variables filled in";
            return Err(Error::unavailable("its entry holds a variable", help));
        }
        let remote = Chart::Repository {
            url: &request.repository_url,
            repository_name: &request.repository_name,
            chart: chart.name,
            version: &chart.version,
            plain_http: request.registry.plain_http,
            insecure: request.registry.insecure_skip_tls_verify,
            has_login: request.registry.has_secret_refs,
            may_download: self.pull == Pull::Download,
        };
        let may_pull = match self.pull {
            Pull::Never => false,
            Pull::FromCache => is_plan || self.helm.has(remote),
            Pull::Download => true,
        };
        Ok(may_pull.then_some(remote))
    }
}

/// Sveltos takes `repository/chart` and `chart` for the same.
fn is_same_chart(one: &str, other: &str) -> bool {
    short_chart_name(one) == other || one == short_chart_name(other)
}
