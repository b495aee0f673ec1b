//! Reads `--fleet`. If its files are among those that change, it has an old and a new state too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_charts::{ChartModel, OldCharts};
use fleet_twin_files::{Files, name_of};
use fleet_twin_input::load::{makes_cluster, why_left_out};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::{Manifest, is_summary};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::{Diagnostic, Digest, InputCompleteness};

use super::roots::{ManifestRoots, RootPair};
use crate::Request;

/// The fleet in both states.
pub(crate) struct FleetInput {
    /// The fleet of the new state, as a scenario. Its `old_charts` are those of the old state.
    pub scenario: Scenario,
    pub old_objects: Vec<Arc<Manifest>>,
    pub new_objects: Vec<Arc<Manifest>>,
    /// An unknown, if the old state of the fleet cannot be read.
    pub unknown: Option<Unknown>,
}

impl FleetInput {
    /// Reads the fleet, and keeps `roots` from loading its files again as manifests.
    pub fn read(request: &Request, roots: &mut ManifestRoots) -> Result<Self, Diagnostic> {
        let paths = FleetPaths::find(request, roots);
        roots.hide(&paths.located);
        let mut scenario = load(&[&paths.unpaired[..], &paths.new].concat(), request)?;

        let mut old_scenario = None;
        let mut unknown = None;
        if let Some(files) = paths.old_files {
            match Scenario::from_files(files, &paths.old, &request.overrides) {
                Ok(loaded) => old_scenario = Some(loaded),
                Err(problem) => {
                    let cause = format!("the fleet of the old state cannot be read: {problem}");
                    let help = "correct the fleet in a change of its own";
                    unknown = Some(Unknown::new(UnknownKind::FileNotRead, cause, help));
                }
            }
        }
        let old_models = old_scenario.as_ref().map_or(&[][..], |old| &old.charts);
        scenario.old_charts = Some(OldCharts {
            models: old_chart_models(old_models, &scenario.charts, roots),
            ..OldCharts::default()
        });

        let new_objects = objects_of(&scenario);
        let mut old_objects = new_objects.clone();
        if let Some(old_scenario) = &old_scenario {
            old_objects.retain(|object| {
                let file = Path::new(object.origin().file());
                paths
                    .unpaired
                    .iter()
                    .any(|path| file.starts_with(&*name_of(path)))
            });
            old_objects.extend(objects_of(old_scenario));
        }
        // A newer export tells what has happened meanwhile, which is no part of the change.
        if summary_digests(&old_objects) != summary_digests(&new_objects) {
            old_objects.clone_from(&new_objects);
        }
        Ok(Self {
            scenario,
            old_objects,
            new_objects,
            unknown,
        })
    }
}

/// The values of `--fleet`, sorted by whether both states have them.
#[derive(Default)]
struct FleetPaths {
    /// The paths that both states have, as the old state names them.
    old: Vec<PathBuf>,
    /// The same paths, as the new state names them.
    new: Vec<PathBuf>,
    /// The file system of `old`, unless that list is empty.
    old_files: Option<Arc<dyn Files>>,
    /// The paths that at most one state has, such as an export that was written into the working tree.
    unpaired: Vec<PathBuf>,
    /// Every path that has a location in both states, whether or not a file is there.
    located: Vec<RootPair>,
}

impl FleetPaths {
    fn find(request: &Request, roots: &ManifestRoots) -> Self {
        let mut paths = Self::default();
        for path in &request.fleet {
            let pair = if path == "-" {
                None
            } else {
                roots.locate(path)
            };
            match &pair {
                Some(RootPair { old, new }) if old.exists() && new.exists() => {
                    paths.old.push(old.path.clone());
                    paths.new.push(new.path.clone());
                    paths.old_files = Some(old.files.clone());
                }
                Some(_) | None => paths.unpaired.push(path.clone()),
            }
            paths.located.extend(pair);
        }
        paths
    }
}

fn load(paths: &[PathBuf], request: &Request) -> Result<Scenario, Diagnostic> {
    let mut scenario = Scenario::from_manifests(paths, &request.overrides)?;
    scenario.settings.completeness = InputCompleteness::Partial;
    scenario.invariants.clear();
    if let Some(problem) = scenario.warnings().iter().find_map(why_left_out) {
        return Err(problem.help("a plan needs the whole fleet; export it again"));
    }
    let has_clusters = objects_of(&scenario)
        .iter()
        .any(|object| makes_cluster(object.key()));
    if !has_clusters && let Some(first) = paths.first() {
        let cause = "the fleet holds no SveltosCluster and no Cluster API Cluster";
        let help = "export it again, from all namespaces; without --fleet, clusters are made up from the selectors";
        return Err(Diagnostic::in_file(&name_of(first), cause).help(help));
    }
    Ok(scenario)
}

fn objects_of(scenario: &Scenario) -> Vec<Arc<Manifest>> {
    let generated_clusters = scenario.fleet.iter().map(|(cluster, _)| cluster);
    generated_clusters
        .chain(&scenario.manifests)
        .cloned()
        .collect()
}

fn summary_digests(objects: &[Arc<Manifest>]) -> BTreeMap<String, Digest> {
    objects
        .iter()
        .filter(|object| is_summary(object.key()))
        .map(|summary| (summary.key().path(), summary.digest()))
        .collect()
}

/// The chart models of the old state, with each `path` leading to where that state has the chart. A
/// model that the change adds holds for the old state too, since adding it is how a user clears an
/// unknown.
fn old_chart_models(
    old: &[ChartModel],
    new: &[ChartModel],
    roots: &ManifestRoots,
) -> Vec<ChartModel> {
    let with_content = old
        .iter()
        .filter(|chart| chart.path.is_some() || chart.workloads.is_some());
    let mut charts: Vec<ChartModel> = with_content.chain(new).chain(old).cloned().collect();
    for chart in &mut charts {
        if let Some(path) = &chart.path
            && let Some(pair) = roots.locate(Path::new(path))
        {
            let old_path = pair.old.files.identity(&pair.old.path);
            chart.path = Some(old_path.to_string_lossy().into_owned());
        }
    }
    charts
}
