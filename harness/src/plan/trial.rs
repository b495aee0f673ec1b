//! One seed: the old state settles, the edits are made, and the fleet settles again.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_engine::event::{ClusterId, Settlement};
use fleet_twin_engine::{Digest, Name, Problem, Purpose, Seed};
use serde_json::json;

use super::Proposal;
use super::cause::{Cause, Causes};
use super::edit::Edit;
use super::facts::{self, Profiles, is_cluster, is_for_sveltos, is_profile};
use super::findings::{Deed, Findings, Handover, Occurrence, Target};
use super::recorder::{Act, Motion, Record, Recorder, content, is_cni, owner};
use crate::sim::Renders;
use crate::view::{ClusterView, Fleet};
use crate::words::count;
use crate::{Run, Scenario};

/// A fleet at one moment, with its profiles.
pub(super) struct Moment {
    pub fleet: Fleet,
    pub profiles: Profiles,
}

/// All that there is to know of a trial that has been played.
pub(super) struct Trial<'a> {
    pub proposal: &'a Proposal,
    /// Before anything was reconciled. It has summaries only from an export.
    pub exported: &'a Fleet,
    pub old: &'a Moment,
    pub new: &'a Moment,
    pub records: &'a BTreeMap<ClusterId, Record>,
    pub causes: Causes<'a>,
    /// Whether either state never settles.
    pub flaps: bool,
}

/// Plays `scenario`, which is the proposal's or one with fewer clusters. Edits of other clusters are `skipped`.
pub(super) fn play(
    proposal: &Proposal,
    scenario: &Scenario,
    skipped: impl Fn(&Edit) -> bool,
    renders: &Renders,
) -> Result<Findings, Problem> {
    let mut run = Run::reusing(scenario, renders);
    run.step();
    let (exported, mut notes) = (run.timeline.fleet.clone(), run.timeline.account.notes.clone());
    let settled =
        |run: &Run<'_>| run.timeline.account.steps.first()?.settled.as_ref().map(|(_, outcome, _)| *outcome);
    while settled(&run).is_none() && run.stride() {}
    let (old, flapped) = (Moment::of(&run), settled(&run) == Some(Settlement::Flapping));
    let earlier_notes = run.timeline.account.notes.clone();
    let mut recorder = Recorder::new(&old.fleet);
    run.timeline.tap = Some(Vec::new());
    for edit in in_order(&proposal.edits, scenario.settings.seed).filter(|edit| !skipped(edit)) {
        make(edit, &old.profiles, &proposal.edits, &mut run)?;
    }
    let mut goes_on = true;
    while goes_on {
        goes_on = run.step();
        recorder.take(run.timeline.tap.iter_mut().flat_map(|events| events.drain(..)), &run.timeline.fleet);
    }
    run.stopped_by()?;
    let new = Moment::of(&run);
    let causes = Causes::new(&proposal.edits, &old.profiles, &new.profiles);
    let flaps = flapped || recorder.flapping.is_some();
    let trial = Trial {
        proposal,
        exported: &exported,
        old: &old,
        new: &new,
        records: &recorder.records,
        causes,
        flaps,
    };
    // A quirk is pointed out once a run, so one that bites again has to be taken from the old state.
    let is_about_the_change = |note: &Name| {
        note.split_whitespace().any(|word| trial.causes.reach(&word.trim_end_matches([':', ',', ';']).into()))
    };
    notes.extend(earlier_notes.into_iter().filter(is_about_the_change).chain(recorder.notes.iter().cloned()));
    let mut findings = Findings { measures: recorder.measures(&new.fleet), ..trial.findings() };
    findings.remarks.notes.extend(notes);
    Ok(findings)
}

/// As GitOps tools go about it: what others refer to comes first, and deletions come last. The seed
/// orders the objects within each class.
fn in_order(edits: &[Edit], seed: Seed) -> impl Iterator<Item = &Edit> {
    let mut edits: Vec<&Edit> = edits.iter().collect();
    edits.sort_by_cached_key(|edit| {
        let class = i8::from(is_profile(&edit.key)) + 2 * i8::from(is_cluster(&edit.key));
        let class = if edit.is_deletion() { -class } else { class };
        (edit.is_deletion(), class, seed.draw(Purpose::KeyOrder, Digest::of(&edit.key), 0))
    });
    edits.into_iter()
}

fn make(edit: &Edit, profiles: &Profiles, edits: &[Edit], run: &mut Run<'_>) -> Result<(), Problem> {
    let readers = || {
        let kept =
            profiles.values().filter(|profile| edits.iter().all(|edit| edit.key != *profile.manifest.key()));
        let written = edits.iter().filter(|edit| is_profile(&edit.key)).filter_map(|edit| edit.new.as_ref());
        let specs =
            kept.map(|profile| &profile.manifest).chain(written).map(|manifest| &manifest.body()["spec"]);
        specs
            .flat_map(facts::references)
            .filter(|reference| reference.may_mean(&edit.key))
            .collect::<Vec<_>>()
    };
    match (&edit.old, &edit.new) {
        // What is not for the management cluster may be anything, such as a Job that cannot be updated.
        (_, Some(new)) => match run.engine.apply(new) {
            Err(refusal) if is_for_sveltos(&edit.key) || !readers().is_empty() => return Err(refusal),
            _ => {}
        },
        // Here an absent object is unknown. One that is optional and known to be gone is as good as empty.
        (Some(old), None) if matches!(&*edit.key.kind, "ConfigMap" | "Secret") => match &readers()[..] {
            readers @ [_, ..] if readers.iter().all(|reader| reader.optional) => {
                let emptied = old.merge_patched(&json!({"data": null, "binaryData": null}), old.origin())?;
                run.engine.delete(&edit.key);
                run.engine.apply(&emptied)?;
            }
            _ => run.engine.delete(&edit.key),
        },
        (Some(_), None) => run.engine.delete(&edit.key),
        (None, None) => {}
    }
    Ok(())
}

impl Moment {
    fn of(run: &Run<'_>) -> Self {
        Self { fleet: run.timeline.fleet.clone(), profiles: facts::profiles(&run.timeline.fleet) }
    }
}

impl Trial<'_> {
    fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        findings.remarks.clusters =
            self.new.fleet.managed().map(|cluster| cluster.handle.name.clone()).collect();
        for (id, record) in self.records {
            let (was, is) = (self.old.fleet.cluster(*id), &self.new.fleet[*id]);
            for (deed, act) in &record.acts {
                let (cluster, occurrence) = self.occurrence(deed, act, was, is);
                findings.remarks.effective.extend(occurrence.causes.iter().map(|cause| cause.edit));
                findings.remarks.effective.extend(act.profile.iter().flat_map(|it| self.causes.read_by(it)));
                findings.deeds.entry(deed.clone()).or_default().insert(cluster, occurrence);
            }
            for handover in was.iter().flat_map(|was| handovers(record, was, is)) {
                let causes =
                    handover.from.iter().chain(&handover.to).flat_map(|it| self.causes_of(it, is, None));
                findings.remarks.effective.extend(causes.map(|cause| cause.edit));
                findings.remarks.handovers.entry(handover).or_default().insert(is.handle.name.clone());
            }
        }
        let clusters = self.old.fleet.managed().chain(self.new.fleet.managed());
        let summaries = clusters.flat_map(|cluster| &cluster.summaries);
        findings.remarks.in_use.extend(summaries.map(|summary| summary.profile.clone()));
        self.note_involvement(&mut findings);
        self.weigh(&mut findings);
        self.add_blind_spots(&mut findings);
        findings.remarks.unmatched = self.unmatched();
        findings.remarks.notes.extend(self.catching_up());
        findings
    }

    fn occurrence(
        &self,
        deed: &Deed,
        act: &Act,
        was: Option<&ClusterView>,
        is: &ClusterView,
    ) -> (Name, Occurrence) {
        let (from, end) = (was.and_then(|was| content(was, &deed.target)), content(is, &deed.target));
        let digest = |content: &Option<_>| content.as_ref().map(super::findings::Content::digest);
        let is_transient = match &end {
            None => !deed.verb.removes(),
            Some(_) => {
                deed.verb.removes() || (digest(&end) == digest(&from) && digest(&end) != digest(&act.content))
            }
        };
        let (cluster, causes) = match (&deed.target, &act.profile) {
            (Target::Object(key), None) if is_cluster(key) => {
                (key.path().into(), self.causes.of_cluster(&key.path()))
            }
            (target, profile) => {
                let release = matches!(target, Target::Release(_)).then(|| target.name());
                let earlier = was
                    .and_then(|was| owner(was, target))
                    .filter(|earlier| Some(earlier) != profile.as_ref());
                let causes =
                    profile.iter().chain(&earlier).map(|profile| self.causes_of(profile, is, release));
                (
                    is.handle.name.clone(),
                    causes.into_iter().find(|causes| !causes.is_empty()).unwrap_or_default(),
                )
            }
        };
        let occurrence = Occurrence {
            causes: if causes.is_empty() { self.causes_around(is) } else { causes },
            removes_cni: deed.verb.removes() && was.is_some_and(|was| is_cni(was, &deed.target)),
            to: act.content.clone(),
            gone_for: act.gone_for,
            profile: act.profile.clone(),
            from,
            is_transient,
        };
        (cluster, occurrence)
    }

    pub fn motion(&self, profile: &Name, cluster: ClusterId) -> Option<Motion> {
        self.records.get(&cluster)?.motions.get(profile).copied()
    }

    pub fn causes_of(&self, profile: &Name, cluster: &ClusterView, release: Option<&str>) -> Vec<Cause> {
        let of = |cluster: &ClusterView| {
            let motion = self.motion(profile, cluster.handle.id).unwrap_or_default();
            self.causes.of(profile, motion, &cluster.handle.name, release)
        };
        if cluster.handle.id != ClusterId::MANAGEMENT {
            return of(cluster);
        }
        // A Local object is deployed on behalf of some managed cluster.
        let moved = self.records.keys().find(|id| self.motion(profile, **id).is_some());
        of(moved.map_or(cluster, |id| &self.new.fleet[*id]))
    }

    /// For what no edit of its own profile explains: those of the others that moved on the cluster.
    pub fn causes_around(&self, cluster: &ClusterView) -> Vec<Cause> {
        let moved = self.records.get(&cluster.handle.id).into_iter().flat_map(|record| record.motions.keys());
        let causes: BTreeSet<Cause> =
            moved.flat_map(|profile| self.causes_of(profile, cluster, None)).collect();
        if causes.is_empty() { self.causes.any() } else { causes.into_iter().collect() }
    }

    /// A profile that writes to the management cluster may be what others need, so it counts unmoved too.
    fn note_involvement(&self, findings: &mut Findings) {
        let local: Vec<&Name> =
            self.old.profiles.iter().filter(|(_, it)| it.deploys_locally()).map(|it| it.0).collect();
        for cluster in self.new.fleet.managed() {
            let record = self.records.get(&cluster.handle.id);
            let provides: Vec<_> =
                local.iter().filter(|profile| cluster.summary(profile).is_some()).collect();
            if record.is_some() || !provides.is_empty() {
                let digest = Digest::of(&(record.map(|record| &record.motions), provides));
                findings.remarks.involvement.insert(cluster.handle.name.clone(), BTreeSet::from([digest]));
            }
        }
    }

    /// What an export has to go through to reach the old state is no part of the change, but should be known.
    fn catching_up(&self) -> impl Iterator<Item = Name> {
        let mut behind: BTreeMap<String, usize> = BTreeMap::new();
        for live in self.exported.managed().filter(|cluster| !cluster.summaries.is_empty()) {
            for (release, view) in &self.old.fleet[live.handle.id].releases {
                let version = |view: &crate::view::ReleaseView| Some(view.installed()?.version.clone());
                let difference = match (live.releases.get(release).and_then(version), version(view)) {
                    (Some(_), None) => format!("uninstalls {release}"),
                    (Some(from), Some(to)) if from != to => format!("takes {release} from {from} to {to}"),
                    _ => continue,
                };
                *behind.entry(difference).or_default() += 1;
            }
        }
        behind.into_iter().map(|(difference, clusters)| {
            let on = count(clusters, "cluster");
            format!(
                "the export is not at the old state: reaching that {difference} on {on}, before this change"
            )
            .into()
        })
    }
}

/// What is there before and after, was not removed in between, and has another owner.
fn handovers(record: &Record, was: &ClusterView, is: &ClusterView) -> Vec<Handover> {
    let removed: BTreeSet<&Target> =
        record.acts.keys().filter(|deed| deed.verb.removes()).map(|deed| &deed.target).collect();
    let stays = |target: &&Target| {
        !is.deleted
            && !removed.contains(target)
            && [was, is].iter().all(|view| content(view, target).is_some())
    };
    let handover = |target: &Target| Handover {
        target: target.clone(),
        from: owner(was, target),
        to: owner(is, target),
    };
    record
        .rewritten
        .iter()
        .filter(stays)
        .map(handover)
        .filter(|handover| handover.from != handover.to)
        .collect()
}
