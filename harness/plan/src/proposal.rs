//! From a request to the old state, the edits, and what is known to be missing from both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_charts::Pull;
use fleet_twin_files::is_manifest_file;
use fleet_twin_input::load::{AS_BUILT, makes_cluster};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::{Manifest, ObjectKey, Profile, is_summary};
use fleet_twin_model::event::Unknown;
use fleet_twin_model::references::{Reference, inputs_of};
use fleet_twin_model::{ClusterTopology, Diagnostic, DiagnosticKind, SveltosVersion, made_up};

use crate::Request;
use crate::findings::Warning;
use crate::objects::{is_cluster, is_for_sveltos};
use crate::read::changed_files::{self, Unread, written_places};
use crate::read::coverage::Coverage;
use crate::read::edit::Edit;
use crate::read::file_tree::{ChangedFile, changed_files, shown};
use crate::read::fleet::FleetInput;
use crate::read::git::Commit;
use crate::read::outside::{BothSides, Known, Outside};
use crate::read::roots::{Loaded, Sides};
use crate::read::state_diff::{Inputs, States};
use crate::read::unknowns::Difference;
use crate::read::versions::Versions;
use crate::simulate::order::Pruning;

/// A change, read and ready to be played.
#[derive(Clone)]
pub struct Proposal {
    /// Starts from the old state. Its steps are a `settle`, a push to each source that changes, and a `settle`.
    pub(crate) scenario: Scenario,
    pub(crate) edits: Vec<Edit>,
    pub(crate) pruning: Pruning,
    /// The versions of Sveltos that the seeds take turns with, oldest first.
    pub(crate) versions: Vec<SveltosVersion>,
    pub(crate) unread: Unread,
    pub(crate) gaps: BTreeSet<Unknown>,
    /// The changed objects for Sveltos that lie outside the manifests, and may be for another fleet.
    pub(crate) elsewhere: BothSides,
    pub(crate) made_up: Vec<Arc<Manifest>>,
    /// The nodes of the clusters that a scenario generates. Those of any other cluster are assumed.
    pub(crate) shapes: BTreeMap<Arc<ObjectKey>, ClusterTopology>,
    /// The objects that `--fleet` holds.
    pub(crate) in_fleet: BTreeSet<Arc<ObjectKey>>,
    /// Whether the clusters are given as a fleet, or come from an export. Otherwise there may be more.
    pub(crate) knows_fleet: bool,
    /// Whether the starting point has the ClusterSummaries of a real fleet.
    pub(crate) is_export: bool,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<Warning>,
    /// What the old state is called beside a line of it, when its files have the names of the new ones.
    pub(crate) base: Option<String>,
    load_warnings: Vec<Diagnostic>,
    /// Keeps the checkout of the base, from which the old state's charts are read.
    _commit: Option<Arc<Commit>>,
}

impl Proposal {
    /// Reads both states and the fleet.
    pub fn read(request: &Request) -> Result<Self, Diagnostic> {
        let mut sides = Sides::find(request)?;
        let fleet = FleetInput::read(request, &mut sides)?;
        let in_base = |problem: Diagnostic| match &request.base {
            Some(base) => Diagnostic {
                cause: format!("in {base}: {}", problem.cause),
                ..problem
            },
            None => problem,
        };
        let old = sides
            .load(&sides.old, fleet.scenario.settings)
            .map_err(in_base)?;
        let new = sides.load_new(&old, fleet.scenario.settings)?;
        let files = changed_files(&sides.old, &sides.new, is_manifest_file);
        let (outside, unreadable) =
            account_for_files(request, &sides, &fleet, [&old, &new], &files)?;
        let written = written_places(&sides, &files, &old, &new);
        let written = |object: &Manifest, side| {
            let key = (
                side,
                object.key().kind.to_string(),
                object.key().name.to_string(),
            );
            written
                .get(&key)
                .filter(|_| object.origin().file().ends_with(AS_BUILT))
                .cloned()
        };
        let before = Inputs {
            fleet: &fleet.old_objects,
            manifests: &[&old.objects[..], &outside.related[0]].concat(),
        };
        let after = Inputs {
            fleet: &fleet.new_objects,
            manifests: &[&new.objects[..], &outside.related[1]].concat(),
        };
        let States {
            start,
            edits,
            notes,
            warnings,
        } = States::new(before, after, &written)?;
        let mut gaps = Difference {
            old: &old,
            new: &new,
            start: &start,
            edits: &edits,
            files: &files,
        }
        .gaps();
        gaps.extend(fleet.gap.into_iter().chain(outside.gaps));
        let is_export = start.iter().any(|object| is_summary(object.key()));
        let mut proposal = Self {
            made_up: stand_ins(&start, &edits, &new)?,
            shapes: fleet
                .scenario
                .fleet
                .iter()
                .map(|(cluster, shape)| (cluster.key().clone(), *shape))
                .collect(),
            load_warnings: fleet
                .scenario
                .warnings()
                .iter()
                .chain(&new.warnings)
                .cloned()
                .collect(),
            in_fleet: fleet
                .old_objects
                .iter()
                .map(|object| object.key().clone())
                .collect(),
            scenario: fleet.scenario,
            edits,
            pruning: request.pruning,
            versions: Vec::new(),
            unread: changed_files::unread(&sides, &files, &old, &new),
            gaps,
            elsewhere: outside.unrelated,
            knows_fleet: is_export || !request.fleet.is_empty(),
            is_export,
            notes,
            warnings,
            base: request.base.clone(),
            _commit: sides.commit.clone(),
        };
        proposal.start_from(start);
        proposal.doubt_edited_sources();
        proposal.follow_sources(&sides)?;
        proposal.look_beyond(&sides);
        proposal.doubt_unmapped_folders(&sides)?;
        proposal.choose_versions(request);
        proposal.add_unread(unreadable);
        proposal.spare_bystanders();
        if proposal.is_empty() {
            proposal.scenario.charts_access.pull = Pull::Never;
        }
        Ok(proposal)
    }

    /// Whether there is no edit to play.
    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.elsewhere.iter().all(Vec::is_empty)
    }

    /// Makes `start` what the management cluster holds before the change.
    fn start_from(&mut self, start: Vec<Arc<Manifest>>) {
        let generated = start
            .iter()
            .filter_map(|object| Some((object.clone(), *self.shapes.get(object.key())?)));
        self.scenario.fleet = generated.collect();
        self.scenario.manifests = start;
        self.scenario.manifests.extend(self.made_up.iter().cloned());
    }

    fn choose_versions(&mut self, request: &Request) {
        let is_named =
            request.overrides.sveltos.is_some() || self.scenario.origin.key("sveltos").is_written();
        let versions = if is_named {
            Versions::named(self.scenario.settings.version)
        } else {
            Versions::shown_by(&self.objects().collect::<Vec<_>>())
        };
        self.versions = versions.played;
        self.notes.extend(versions.note);
        if !self.edits.is_empty() {
            self.gaps.extend(versions.unknown);
        }
    }

    /// A manifest that no kustomization lists has a better explanation than that it cannot be evaluated.
    fn add_unread(&mut self, unreadable: Vec<(PathBuf, Unknown)>) {
        for (file, _) in self
            .unread
            .iter()
            .filter(|(_, may_be_applied)| **may_be_applied)
        {
            self.gaps.insert(changed_files::as_unknown(file));
        }
        for (file, unknown) in unreadable {
            if self.unread.get(&shown(&file)) != Some(&true) {
                self.gaps.insert(unknown);
            }
        }
    }

    /// Those of the old state, and the new version of each that is edited.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.scenario
            .manifests
            .iter()
            .chain(self.edits.iter().filter_map(|edit| edit.new.as_ref()))
    }

    /// What is doubtful in the fleet and in the new state.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.load_warnings
    }
}

/// Reads the changed files outside the manifests, and finds those among them that cannot be evaluated.
fn account_for_files(
    request: &Request,
    sides: &Sides,
    fleet: &FleetInput,
    [old, new]: [&Loaded; 2],
    files: &[ChangedFile],
) -> Result<(Outside, Vec<(PathBuf, Unknown)>), Diagnostic> {
    let manifests = || old.objects.iter().chain(&new.objects);
    let profiles = manifests()
        .chain(&fleet.old_objects)
        .filter(|object| Profile::is_profile(object.key()));
    let references: Vec<Reference> = profiles.flat_map(|profile| inputs_of(profile)).collect();
    let coverage = Coverage::new(
        sides,
        [old, new],
        &fleet.scenario,
        &request.fleet,
        &references,
    );
    let known = Known {
        sides,
        settings: fleet.scenario.settings,
        references: &references,
        defined: manifests().map(|object| &**object.key()).collect(),
        in_fleet: fleet
            .old_objects
            .iter()
            .map(|object| &**object.key())
            .collect(),
    };
    Ok((
        known.read_outside(&coverage.changed_outside()?),
        coverage.gaps_inside(files, &references)?,
    ))
}

/// The clusters to make up. An input with nothing to plan is an error.
fn stand_ins(
    start: &[Arc<Manifest>],
    edits: &[Edit],
    new: &Loaded,
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    let objects = || {
        start
            .iter()
            .chain(edits.iter().filter_map(|edit| edit.new.as_ref()))
    };
    let deploys =
        |object: &Arc<Manifest>| is_for_sveltos(object.key()) && !is_cluster(object.key());
    if !objects().any(deploys) {
        let nothing = Diagnostic::new("neither state holds a ClusterProfile or a Profile")
            .help("check the paths");
        let flux = new
            .warnings
            .iter()
            .find(|warning| warning.concern == DiagnosticKind::FluxNotFollowed);
        return Err(new
            .omissions
            .charts
            .first()
            .or(flux)
            .cloned()
            .unwrap_or(nothing));
    }
    if objects().any(|object| makes_cluster(object.key())) {
        return Ok(Vec::new());
    }
    Some(made_up::clusters(objects(), |_| false))
        .filter(|clusters| !clusters.is_empty())
        .ok_or_else(|| {
            Diagnostic::new("there is no cluster, and no selector to make one up from")
                .help("pass the clusters with --fleet")
        })
}
