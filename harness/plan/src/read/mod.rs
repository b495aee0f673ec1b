//! The first stage: reads the fleet and both states of the manifests, and compares them.
//!
//! Every changed file ends up as an edit, as an unknown, or as having nothing to do with the fleet.

mod cascade;
pub(crate) mod changed_files;
mod coverage;
pub(crate) mod edit;
mod file_tree;
mod fleet;
pub(crate) mod git;
pub(crate) mod outside;
mod placeholders;
mod roots;
mod selection;
mod sources;
pub(crate) mod state_diff;
mod unknowns;
mod unloadable;
mod versions;

use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_charts::Pull;
use fleet_twin_files::is_manifest_file;
use fleet_twin_input::load::makes_cluster;
use fleet_twin_model::api::{Manifest, Profile, is_summary};
use fleet_twin_model::event::Unknown;
use fleet_twin_model::references::{Reference, inputs_of};
use fleet_twin_model::{Diagnostic, DiagnosticKind, made_up};

use self::changed_files::{KustomizeOrigins, unread_files};
use self::coverage::Coverage;
use self::edit::{Edit, all_versions};
use self::file_tree::{ChangedFile, changed_files, display_path};
use self::fleet::FleetInput;
use self::outside::{OutsideChanges, OutsideReader};
use self::roots::{LoadedState, ManifestRoots};
use self::state_diff::{StateDiff, StateObjects};
use self::unknowns::LoadedChange;
use self::versions::Versions;
use crate::objects::{is_cluster, is_for_sveltos};
use crate::{Proposal, Request};

/// One of the two states that a plan compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Old,
    New,
}

impl Proposal {
    /// Reads both states and the fleet.
    pub fn read(request: &Request) -> Result<Self, Diagnostic> {
        let mut roots = ManifestRoots::find(request)?;
        let fleet = FleetInput::read(request, &mut roots)?;
        let settings = fleet.scenario.settings;
        let old = roots
            .load(&roots.old, settings)
            .map_err(|problem| mention_base(problem, request))?;
        let new = roots.load_new(&old, settings)?;

        let files = changed_files(&roots.old, &roots.new, is_manifest_file);
        let (outside, unloadable) = account_for_files(request, &roots, &fleet, &old, &new, &files)?;
        let before = StateObjects {
            fleet: &fleet.old_objects,
            manifests: &[&old.objects[..], &outside.related.old].concat(),
        };
        let after = StateObjects {
            fleet: &fleet.new_objects,
            manifests: &[&new.objects[..], &outside.related.new].concat(),
        };
        let origins = KustomizeOrigins::find(&roots, &files, &old, &new);
        let diff = StateDiff::new(before, after, &origins)?;

        let change = LoadedChange {
            old: &old,
            new: &new,
            start: &diff.start,
            edits: &diff.edits,
            files: &files,
        };
        let mut unknowns = change.unknowns();
        unknowns.extend(fleet.unknown);
        unknowns.extend(outside.unknowns);

        let is_export = diff.start.iter().any(|object| is_summary(object.key()));
        let generated_clusters = fleet.scenario.fleet.iter();
        let mut proposal = Self {
            made_up_clusters: make_up_clusters(&diff.start, &diff.edits, &new)?,
            topologies: generated_clusters
                .map(|(cluster, topology)| (cluster.key().clone(), *topology))
                .collect(),
            load_warnings: [fleet.scenario.warnings(), &new.warnings].concat(),
            fleet_keys: fleet
                .old_objects
                .iter()
                .map(|object| object.key().clone())
                .collect(),
            scenario: fleet.scenario,
            edits: diff.edits,
            pruning: request.pruning,
            versions: Vec::new(),
            unread_files: unread_files(&roots, &files, &old, &new),
            unknowns,
            outside_objects: outside.unrelated,
            knows_fleet: is_export || !request.fleet.is_empty(),
            is_export,
            notes: diff.notes,
            warnings: diff.warnings,
            base: request.base.clone(),
            _commit: roots.commit.clone(),
        };
        proposal.start_from(diff.start);
        proposal.check_edited_sources();
        proposal.compare_mapped_sources(&roots)?;
        proposal.find_unread_source_files(&roots);
        proposal.check_unmapped_sources(&roots)?;
        proposal.choose_versions(request);
        proposal.add_file_unknowns(unloadable);
        proposal.limit_chart_rendering();
        if proposal.is_empty() {
            proposal.scenario.charts_access.pull = Pull::Never;
        }
        Ok(proposal)
    }

    /// Makes `start` the content of the management cluster before the change.
    fn start_from(&mut self, start: Vec<Arc<Manifest>>) {
        let generated_clusters = start
            .iter()
            .filter_map(|object| Some((object.clone(), *self.topologies.get(object.key())?)));
        self.scenario.fleet = generated_clusters.collect();
        self.scenario.manifests = start;
        self.scenario
            .manifests
            .extend(self.made_up_clusters.iter().cloned());
    }

    fn choose_versions(&mut self, request: &Request) {
        let is_named =
            request.overrides.sveltos.is_some() || self.scenario.origin.key("sveltos").is_written();
        let versions = if is_named {
            Versions::named(self.scenario.settings.version)
        } else {
            Versions::detect(&self.objects().collect::<Vec<_>>())
        };
        self.versions = versions.played;
        self.notes.extend(versions.note);
        if !self.edits.is_empty() {
            self.unknowns.extend(versions.unknown);
        }
    }

    /// Adds the unknowns for the changed files that were not evaluated. If a file is both unloadable
    /// and listed by no kustomization, the latter is the better explanation.
    fn add_file_unknowns(&mut self, unloadable: Vec<(PathBuf, Unknown)>) {
        for (file, may_be_applied) in &self.unread_files {
            if *may_be_applied {
                self.unknowns
                    .insert(changed_files::unlisted_file_unknown(file));
            }
        }
        for (file, unknown) in unloadable {
            let is_reported = self.unread_files.get(&display_path(&file)) == Some(&true);
            if !is_reported {
                self.unknowns.insert(unknown);
            }
        }
    }
}

/// Says that a problem is in the commit of `--base`, if there is one.
fn mention_base(problem: Diagnostic, request: &Request) -> Diagnostic {
    match &request.base {
        Some(base) => Diagnostic {
            cause: format!("in {base}: {}", problem.cause),
            ..problem
        },
        None => problem,
    }
}

/// The ConfigMaps, Secrets, sources and other inputs that the profiles among `objects` refer to.
fn profile_references<'a>(objects: impl IntoIterator<Item = &'a Arc<Manifest>>) -> Vec<Reference> {
    objects
        .into_iter()
        .filter(|object| Profile::is_profile(object.key()))
        .flat_map(|profile| inputs_of(profile))
        .collect()
}

/// Reads the changed files outside the manifests, and finds the changed files inside them that
/// cannot be evaluated.
fn account_for_files(
    request: &Request,
    roots: &ManifestRoots,
    fleet: &FleetInput,
    old: &LoadedState,
    new: &LoadedState,
    files: &[ChangedFile],
) -> Result<(OutsideChanges, Vec<(PathBuf, Unknown)>), Diagnostic> {
    let manifests = || old.objects.iter().chain(&new.objects);
    let references = profile_references(manifests().chain(&fleet.old_objects));
    let coverage = Coverage::new(
        roots,
        old,
        new,
        &fleet.scenario,
        &request.fleet,
        &references,
    );
    let reader = OutsideReader {
        roots,
        settings: fleet.scenario.settings,
        references: &references,
        manifest_keys: manifests().map(|object| &**object.key()).collect(),
        fleet_keys: fleet
            .old_objects
            .iter()
            .map(|object| &**object.key())
            .collect(),
    };
    let outside = reader.read(&coverage.changed_outside()?);
    let unloadable = coverage.unknowns_inside(files, &references)?;
    Ok((outside, unloadable))
}

/// Makes up clusters from the selectors, if the input has none. An input with nothing to plan is an
/// error.
fn make_up_clusters(
    start: &[Arc<Manifest>],
    edits: &[Edit],
    new: &LoadedState,
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    let objects = || all_versions(start, edits);
    if !objects().any(|object| is_for_sveltos(object.key()) && !is_cluster(object.key())) {
        return Err(nothing_to_plan(new));
    }
    if objects().any(|object| makes_cluster(object.key())) {
        return Ok(Vec::new());
    }
    let clusters = made_up::clusters(objects(), |_| false);
    if clusters.is_empty() {
        return Err(
            Diagnostic::new("there is no cluster, and no selector to make one up from")
                .help("pass the clusters with --fleet"),
        );
    }
    Ok(clusters)
}

/// The error for an input without profiles. A Helm chart or a Flux Kustomization that was not
/// followed is the likeliest reason.
fn nothing_to_plan(new: &LoadedState) -> Diagnostic {
    let flux = new
        .warnings
        .iter()
        .find(|warning| warning.kind == DiagnosticKind::FluxNotFollowed);
    match new.omissions.charts.first().or(flux) {
        Some(reason) => reason.clone(),
        None => Diagnostic::new("neither state holds a ClusterProfile or a Profile")
            .help("check the paths"),
    }
}
