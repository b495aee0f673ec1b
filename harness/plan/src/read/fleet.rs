//! Reading `--fleet`. If its files are among those that change, it has an old and a new state too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_charts::{ChartModel, OldCharts};
use fleet_twin_files::{Files, name_of};
use fleet_twin_input::load::{makes_cluster, why_left_out};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::{Manifest, is_summary};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::{Diagnostic, Digest, World};

use crate::Request;
use crate::read::roots::Sides;

/// The fleet on both sides of the change.
pub(crate) struct FleetInput {
    /// As the new state has it. Its `old_charts` are those of the old state.
    pub scenario: Scenario,
    pub old_objects: Vec<Arc<Manifest>>,
    pub new_objects: Vec<Arc<Manifest>>,
    /// Set if the old state of the fleet cannot be read.
    pub gap: Option<Unknown>,
}

impl FleetInput {
    /// Reads the fleet, and keeps `sides` from reading its files again as manifests.
    pub fn read(request: &Request, sides: &mut Sides) -> Result<Self, Diagnostic> {
        let mut places = Vec::new();
        let mut old_paths = Vec::new();
        let mut new_paths = Vec::new();
        let mut unpaired = Vec::new();
        let mut old_files: Option<Arc<dyn Files>> = None;
        for path in &request.fleet {
            let place = sides.places_of(path).filter(|_| path != "-");
            match &place {
                Some((old, new)) if old.exists() && new.exists() => {
                    old_paths.push(old.path.clone());
                    new_paths.push(new.path.clone());
                    old_files = Some(old.files.clone());
                }
                // Only one state has it, as when an export is written into the working tree.
                Some(_) | None => {
                    unpaired.push(path.clone());
                }
            }
            places.extend(place);
        }
        sides.hide(&places);
        let mut scenario = load(&[&unpaired[..], &new_paths].concat(), request)?;
        let new_objects = objects_of(&scenario);
        let old = old_files
            .map(|files| Scenario::from_files(files, &old_paths, &request.overrides))
            .transpose();
        let gap = old.as_ref().err().map(|problem| {
            let cause = format!("the fleet of the old state cannot be read: {problem}");
            Unknown::new(
                UnknownKind::FileNotRead,
                cause,
                "correct the fleet in a change of its own",
            )
        });
        let old = old.unwrap_or_default();
        let old_models = old.as_ref().map_or(&[][..], |old| &old.charts);
        let models = old_charts(old_models, &scenario.charts, sides);
        scenario.old_charts = Some(OldCharts {
            models,
            ..OldCharts::default()
        });
        let mut old_objects = new_objects.clone();
        if let Some(old) = &old {
            let is_unpaired = |object: &Arc<Manifest>| {
                let file = Path::new(object.origin().file());
                unpaired
                    .iter()
                    .any(|path| file.starts_with(&*name_of(path)))
            };
            old_objects.retain(is_unpaired);
            old_objects.extend(objects_of(old));
        }
        // A newer export tells what has happened meanwhile, which is no part of the change.
        if summaries(&old_objects) != summaries(&new_objects) {
            old_objects.clone_from(&new_objects);
        }
        Ok(Self {
            scenario,
            old_objects,
            new_objects,
            gap,
        })
    }
}

fn load(paths: &[PathBuf], request: &Request) -> Result<Scenario, Diagnostic> {
    let mut scenario = Scenario::from_manifests(paths, &request.overrides)?;
    scenario.settings.world = World::Open;
    scenario.invariants.clear();
    if let Some(problem) = scenario.warnings().iter().find_map(why_left_out) {
        return Err(problem.help("a plan needs the whole fleet; export it again"));
    }
    let has_clusters = objects_of(&scenario)
        .iter()
        .any(|object| makes_cluster(object.key()));
    match paths.first() {
        Some(first) if !has_clusters => {
            let cause = "the fleet holds no SveltosCluster and no Cluster API Cluster";
            let help = "export it again, from all namespaces; without --fleet, clusters are made up from the selectors";
            Err(Diagnostic::in_file(&name_of(first), cause).help(help))
        }
        _ => Ok(scenario),
    }
}

fn objects_of(scenario: &Scenario) -> Vec<Arc<Manifest>> {
    scenario
        .fleet
        .iter()
        .map(|(cluster, _)| cluster)
        .chain(&scenario.manifests)
        .cloned()
        .collect()
}

fn summaries(objects: &[Arc<Manifest>]) -> BTreeMap<String, Digest> {
    let summaries = objects.iter().filter(|object| is_summary(object.key()));
    summaries
        .map(|summary| (summary.key().path(), summary.digest()))
        .collect()
}

/// The chart models of the old state, with each `path` leading to where that state has the chart. A model that
/// the change adds holds for the old state too, since adding it is how a user clears an unknown.
fn old_charts(old: &[ChartModel], new: &[ChartModel], sides: &Sides) -> Vec<ChartModel> {
    let describing = old
        .iter()
        .filter(|chart| chart.path.is_some() || chart.workloads.is_some());
    let mut charts: Vec<ChartModel> = describing.chain(new).chain(old).cloned().collect();
    for chart in &mut charts {
        if let Some((place, _)) = chart
            .path
            .as_ref()
            .and_then(|path| sides.places_of(Path::new(path)))
        {
            chart.path = Some(
                place
                    .files
                    .identity(&place.path)
                    .to_string_lossy()
                    .into_owned(),
            );
        }
    }
    charts
}
