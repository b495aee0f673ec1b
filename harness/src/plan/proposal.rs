//! From a request to the old state, the edits, and what is known to be missing from both.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_engine::api::{Manifest, SourceRef, is_summary};
use fleet_twin_engine::event::{Unknown, UnknownKind};
use fleet_twin_engine::{Concern, Problem, World};
use fleet_twin_yaml::{Origin, Source};
use serde_json::json;

use super::changed::{self, Unread, written_places};
use super::edit::{Edit, Field, How, first_difference};
use super::facts::{is_cluster, is_for_sveltos, is_profile, references};
use super::gaps::Difference;
use super::git::resolved;
use super::sides::{Loaded, Sides};
use super::states::States;
use super::tree::{ChangedFile, Root, changed_files, shown};
use super::{Request, made_up};
use crate::Scenario;
use crate::files::{Disk, is_manifest_file, name_of};
use crate::load::{AS_BUILT, makes_cluster, why_left_out};

/// A change, read and ready to be played.
#[derive(Clone)]
pub struct Proposal {
    /// Starts from the old state. Its steps are a `settle`, a push to each source that changes, and a `settle`.
    pub(super) scenario: Scenario,
    pub(super) edits: Vec<Edit>,
    pub(super) unread: Unread,
    pub(super) gaps: BTreeSet<Unknown>,
    pub(super) made_up: Vec<Arc<Manifest>>,
    /// Whether the clusters are given as a fleet, or come from an export. Otherwise there may be more.
    pub(super) knows_fleet: bool,
    pub(super) notes: Vec<String>,
    /// What the old state is called beside a line of it, when its files have the names of the new ones.
    pub(super) base: Option<String>,
    warnings: Vec<Problem>,
}

impl Proposal {
    /// Reads both states and the fleet.
    pub fn read(request: &Request) -> Result<Self, Problem> {
        let mut sides = Sides::find(request)?;
        let mut notes = Vec::new();
        let mut scenario = read_fleet(request, &mut sides, &mut notes)?;
        let in_base = |problem: Problem| match &request.base {
            Some(base) => Problem { cause: format!("in {base}: {}", problem.cause), ..problem },
            None => problem,
        };
        let old = sides.load(&sides.old, scenario.settings).map_err(in_base)?;
        let new = sides.load(&sides.new, scenario.settings)?;
        let files = changed_files(&sides.old, &sides.new, is_manifest_file);
        let fleet: Vec<_> =
            scenario.fleet.iter().map(|(cluster, _)| cluster).chain(&scenario.manifests).cloned().collect();
        let written = written_places(&sides, &files, &old, &new);
        let written = |object: &Manifest, side| {
            let key = (side, object.key().kind.to_string(), object.key().name.to_string());
            written.get(&key).filter(|_| object.origin().file().ends_with(AS_BUILT)).cloned()
        };
        let States { mut start, edits, notes: more } =
            States::new(&fleet, (&old.objects, &new.objects), &written)?;
        notes.extend(more);
        let made_up = stand_ins(&start, &new)?;
        let gaps = Difference { old: &old, new: &new, start: &start, edits: &edits, files: &files }.gaps();
        let knows_fleet = !request.fleet.is_empty() || start.iter().any(|object| is_summary(object.key()));
        start.extend(made_up.iter().cloned());
        scenario.manifests = start;
        let warnings = scenario.warnings().iter().chain(&new.warnings).cloned().collect();
        let unread = changed::unread(&sides, &files, &old, &new);
        let mut proposal = Self {
            scenario,
            edits,
            unread,
            gaps,
            made_up,
            knows_fleet,
            notes,
            base: request.base.clone(),
            warnings,
        };
        proposal.follow_sources(&sides)?;
        proposal.look_beyond(&sides);
        let applied = proposal.unread.iter().filter(|(_, may_be_applied)| **may_be_applied);
        proposal.gaps.extend(applied.map(|(file, _)| changed::as_unknown(file)));
        Ok(proposal)
    }

    /// What is doubtful in the fleet and in the new state.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// A source that is mapped into either state starts with its old content, and then gets the new.
    fn follow_sources(&mut self, sides: &Sides) -> Result<(), Problem> {
        let settle = self.scenario.read_step("settle")?;
        self.scenario.steps = vec![settle.clone()];
        for (source, (_, path)) in self.scenario.sources.clone() {
            let Some((old, new)) = sides.places_of(&path) else {
                if sides
                    .old
                    .iter()
                    .chain(&sides.new)
                    .any(|root| resolved(&root.path).starts_with(resolved(&path)))
                {
                    return Err(Problem::new(format!(
                        "what {source} held before the change cannot be told from {}",
                        path.display()
                    ))
                    .help(
                        "use --base, or give --before and --after the same place in two copies of the source",
                    ));
                }
                continue;
            };
            let changed = old.changes_to(&new, |_| true);
            let fields: Vec<Field> = changed.iter().map(|file| file_field(file, &old, &new)).collect();
            changed.iter().flat_map(ChangedFile::paths).for_each(|path| _ = self.unread.remove(&shown(path)));
            self.scenario.sources.insert(source.clone(), (old.files, old.path));
            match source {
                _ if fields.is_empty() => {}
                SourceRef::Url(url) => {
                    let cause =
                        format!("the content of {url} changes, and fetching it again is not modelled");
                    self.gaps.insert(Unknown::new(
                        UnknownKind::Unsupported,
                        cause,
                        "give the new content a URL of its own",
                    ));
                }
                SourceRef::Flux(key) => {
                    let entry = json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "path": new.path.to_string_lossy()});
                    self.scenario.steps.push(self.scenario.read_step(&json!({"source": entry}).to_string())?);
                    self.edits.push(Edit { key: Arc::new(key), old: None, new: None, fields });
                }
            }
        }
        self.scenario.steps.push(settle);
        Ok(())
    }

    /// With Git, a path of an unmapped source may be in this very repository, beside the manifests.
    fn look_beyond(&mut self, sides: &Sides) {
        let Some(commit) = &sides.commit else { return };
        let profiles = self.scenario.manifests.iter().filter(|object| is_profile(object.key()));
        let unmapped = profiles
            .flat_map(|profile| references(&profile.body()["spec"]))
            .filter(|it| it.source().is_some_and(|source| !self.scenario.sources.contains_key(&source)));
        let literal =
            |path: &str| -> PathBuf { path.split('/').take_while(|part| !part.contains("{{")).collect() };
        for inside in unmapped.map(|reference| literal(&reference.path)).collect::<BTreeSet<_>>() {
            let path =
                pathdiff::diff_paths(commit.root.join(inside), resolved(Path::new("."))).unwrap_or_default();
            let path = Path::new(".").join(path);
            let old = Root { files: commit.clone(), path: path.clone() };
            let changed = old.changes_to(&Root { files: Arc::new(Disk), path }, is_manifest_file);
            let paths = changed.iter().flat_map(ChangedFile::paths);
            self.unread.extend(
                paths.filter(|path| commit.holds(path) && !sides.hold(path)).map(|path| (shown(path), false)),
            );
        }
    }
}

/// The scenario of the fleet alone. A fleet that lies among the manifests is read only once: as a part of
/// the change if it changes, and else as the fleet.
fn read_fleet(request: &Request, sides: &mut Sides, notes: &mut Vec<String>) -> Result<Scenario, Problem> {
    let (mut paths, mut hidden) = (Vec::new(), Vec::new());
    for path in &request.fleet {
        let places = sides.places_of(path).filter(|_| path != "-");
        let changes = places.as_ref().is_some_and(|(old, new)| {
            old.exists() && new.exists() && !old.changes_to(new, is_manifest_file).is_empty()
        });
        match (changes, sides.hold(path)) {
            (true, true) => continue,
            (true, false) => {
                notes.push(format!("{} has changed too; pass it as --after to plan that", shown(path)))
            }
            (false, true) => hidden.extend(places),
            (false, false) => {}
        }
        paths.push(path.clone());
    }
    sides.hide(&hidden);
    let mut scenario = Scenario::from_manifests(&paths, &request.overrides)?;
    (scenario.settings.world, scenario.invariants) = (World::Open, Vec::new());
    if let Some(problem) = scenario.warnings().iter().find_map(why_left_out) {
        return Err(problem.help("a plan needs the whole fleet; export it again"));
    }
    let has_clusters =
        !scenario.fleet.is_empty() || scenario.manifests.iter().any(|it| makes_cluster(it.key()));
    match paths.first() {
        Some(first) if !has_clusters => Err(Problem::in_file(
            &name_of(first),
            "the fleet holds no SveltosCluster and no Cluster API Cluster",
        )
        .help(
            "export it again, from all namespaces; without --fleet, clusters are made up from the selectors",
        )),
        _ => Ok(scenario),
    }
}

/// The clusters to make up. An input with nothing to plan is an error.
fn stand_ins(start: &[Arc<Manifest>], new: &Loaded) -> Result<Vec<Arc<Manifest>>, Problem> {
    let objects = || start.iter().chain(&new.objects);
    let deploys = |object: &Arc<Manifest>| is_for_sveltos(object.key()) && !is_cluster(object.key());
    if !objects().any(deploys) {
        let nothing =
            Problem::new("neither state holds a ClusterProfile or a Profile").help("check the paths");
        let flux = new.warnings.iter().find(|warning| warning.concern == Concern::FluxNotFollowed);
        return Err(new.omissions.charts.first().or(flux).cloned().unwrap_or(nothing));
    }
    if objects().any(|object| makes_cluster(object.key())) {
        return Ok(Vec::new());
    }
    Some(made_up::clusters(objects(), |_| false)).filter(|clusters| !clusters.is_empty()).ok_or_else(|| {
        Problem::new("there is no cluster, and no selector to make one up from")
            .help("pass the clusters with --fleet")
    })
}

fn file_field(file: &ChangedFile, old: &Root, new: &Root) -> Field {
    let content = |root: &Root, path: &PathBuf| root.files.read(path).unwrap_or_default();
    let (how, line) = match (&file.old, &file.new) {
        (Some(was), Some(is)) => (How::Changed, first_difference(&content(old, was), &content(new, is))),
        (None, _) => (How::Added, 1),
        (_, None) => (How::Removed, 1),
    };
    let name = file.paths().next().map(shown).unwrap_or_default();
    Field::whole(how, Origin::document(&Source::file(&name, ""), line))
}
