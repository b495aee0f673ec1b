//! One seed: the old state settles, the edits are made, and the fleet settles again.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_charts::Renders;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::event::{ClusterId, Settlement};
use fleet_twin_model::wording::count;
use fleet_twin_model::{Diagnostic, Digest, Name, Seed};
use fleet_twin_run::Run;
use fleet_twin_timeline::view::{ClusterView, Fleet};

use crate::Proposal;
use crate::analyze::cause::{Cause, Causes};
use crate::findings::{Findings, Handover, Occurrence, PlannedChange, Target};
use crate::objects::{self, Profiles, is_cluster};
use crate::read::edit::Edit;
use crate::simulate::order;
use crate::simulate::recorder::{
    ChangeRecord, Record, Recorder, SummaryTransition, content, is_cni, owner,
};

/// A fleet at one moment, with its profiles.
pub(crate) struct Moment {
    pub fleet: Fleet,
    pub profiles: Profiles,
}

/// All that there is to know of a trial that has been played.
pub(crate) struct Trial<'a> {
    pub proposal: &'a Proposal,
    /// Before anything was reconciled. It has summaries only from an export.
    pub exported: &'a Fleet,
    pub old: &'a Moment,
    pub new: &'a Moment,
    pub records: &'a BTreeMap<ClusterId, Record>,
    pub causes: Causes<'a>,
    /// Whether the old state never settles.
    pub flapped_before: bool,
    /// Whether the new one never does.
    pub flaps: bool,
    /// The edits that the management cluster's API server refuses, by their positions.
    pub refusals: Vec<(usize, Diagnostic)>,
    /// For each profile with `maxUpdate`, the most clusters that were updating at once.
    pub peak_updating: &'a BTreeMap<Name, usize>,
}

/// Plays the proposal's change under the seed and the version of `scenario`.
pub(crate) fn play(
    proposal: &Proposal,
    scenario: &Scenario,
    renders: &Renders,
) -> Result<Findings, Diagnostic> {
    let mut run = Run::reusing(scenario, renders);
    run.step();
    let (exported, mut notes) = (
        run.timeline.fleet.clone(),
        run.timeline.account.notes.clone(),
    );
    hold_touched_profiles(proposal, &mut run);
    let settled = |run: &Run<'_>| {
        run.timeline
            .account
            .steps
            .first()?
            .settled
            .as_ref()
            .map(|(_, outcome, _)| *outcome)
    };
    while settled(&run).is_none() && run.stride() {}
    run.stopped_by()?;
    let old = Moment::of(&run);
    let flapped_before = settled(&run) == Some(Settlement::Flapping);
    let earlier_notes = run.timeline.account.notes.clone();
    let mut recorder = Recorder::new(&old.fleet);
    let refusals = play_change(proposal, scenario.settings.seed, &mut run, &mut recorder);
    run.stopped_by()?;
    let new = Moment::of(&run);
    let trial = Trial {
        proposal,
        exported: &exported,
        old: &old,
        new: &new,
        records: &recorder.records,
        causes: Causes::new(&proposal.edits, &old.profiles, &new.profiles),
        flapped_before,
        flaps: recorder.flaps,
        refusals,
        peak_updating: &recorder.peak_updating,
    };
    // A quirk is pointed out once a run, so one that bites again has to be taken from the old state.
    let is_about_the_change = |note: &Name| {
        note.split_whitespace().any(|word| {
            trial
                .causes
                .reach(&word.trim_end_matches([':', ',', ';']).into())
        })
    };
    notes.extend(
        earlier_notes
            .into_iter()
            .filter(is_about_the_change)
            .chain(recorder.notes.iter().cloned()),
    );
    let mut findings = Findings {
        measures: recorder.measures(&new.fleet),
        ..trial.findings()
    };
    findings.remarks.notes.extend(notes);
    Ok(findings)
}

/// An export may be behind its profiles. Where the change meets that, it starts from what the export shows. Other
/// profiles catch up first, since they do so with or without the change.
fn hold_touched_profiles(proposal: &Proposal, run: &mut Run<'_>) {
    if !proposal.is_export {
        return;
    }
    let profiles = objects::profiles(&run.timeline.fleet);
    let causes = Causes::new(&proposal.edits, &profiles, &profiles);
    let edits_clusters = proposal.edits.iter().any(|edit| is_cluster(&edit.key));
    for (name, profile) in &profiles {
        let key = &profile.key;
        let is_only_in_git = !proposal.edits.is_empty() && !proposal.in_fleet.contains(key);
        if edits_clusters || is_only_in_git || causes.reach(name) {
            run.engine.hold_profile(key);
        }
    }
}

/// Makes the edits in the seed's order, and lets the fleet settle. Returns the edits that are refused.
fn play_change(
    proposal: &Proposal,
    seed: Seed,
    run: &mut Run<'_>,
    recorder: &mut Recorder<'_>,
) -> Vec<(usize, Diagnostic)> {
    let mut record = |run: &mut Run<'_>| {
        recorder.take(
            run.timeline
                .tap
                .iter_mut()
                .flat_map(|events| events.drain(..)),
            &run.timeline.fleet,
        );
    };
    run.timeline.tap = Some(Vec::new());
    run.begin_change();
    let edits: Vec<&Edit> = proposal
        .edits
        .iter()
        .filter(|edit| edit.old.is_some() || edit.new.is_some())
        .collect();
    for edit in &edits {
        run.engine.account_for(&edit.key);
    }
    let mut refusals = Vec::new();
    for (number, batch) in order::batches(edits, seed, proposal.pruning)
        .into_iter()
        .enumerate()
    {
        if number > 0 && !batch.is_empty() {
            let until = run.now() + order::PAUSE;
            while run.step_until(until) {
                record(run);
            }
        }
        for edit in batch {
            if let Err(refusal) = make(edit, proposal, run) {
                let position = proposal
                    .edits
                    .iter()
                    .position(|other| other.key == edit.key);
                refusals.extend(position.map(|position| (position, refusal)));
            }
        }
    }
    run.engine.release_profiles();
    let mut goes_on = true;
    while goes_on {
        goes_on = run.step();
        record(run);
    }
    refusals
}

fn make(edit: &Edit, proposal: &Proposal, run: &mut Run<'_>) -> Result<(), Diagnostic> {
    let Some(new) = &edit.new else {
        run.engine.delete(&edit.key);
        return Ok(());
    };
    match proposal.shapes.get(&edit.key) {
        Some(shape) => run.register(&[(new.clone(), *shape)]),
        None => run.engine.apply(new),
    }
}

impl Moment {
    fn of(run: &Run<'_>) -> Self {
        Self {
            fleet: run.timeline.fleet.clone(),
            profiles: objects::profiles(&run.timeline.fleet),
        }
    }
}

impl Trial<'_> {
    fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        findings.remarks.clusters = self
            .new
            .fleet
            .managed()
            .map(|cluster| cluster.handle.name.clone())
            .collect();
        for (id, record) in self.records {
            let (was, is) = (self.old.fleet.cluster(*id), &self.new.fleet[*id]);
            for (deed, act) in &record.acts {
                let (cluster, occurrence) = self.occurrence(deed, act, was, is);
                findings
                    .remarks
                    .effective
                    .extend(occurrence.causes.iter().map(|cause| cause.edit));
                findings
                    .remarks
                    .effective
                    .extend(act.profile.iter().flat_map(|it| self.causes.read_by(it)));
                findings
                    .deeds
                    .entry(deed.clone())
                    .or_default()
                    .insert(cluster, occurrence);
            }
            for handover in was.iter().flat_map(|was| handovers(record, was, is)) {
                let causes = handover
                    .from
                    .iter()
                    .chain(&handover.to)
                    .flat_map(|it| self.causes_of(it, is, None));
                findings
                    .remarks
                    .effective
                    .extend(causes.map(|cause| cause.edit));
                findings
                    .remarks
                    .handovers
                    .entry(handover)
                    .or_default()
                    .insert(is.handle.name.clone());
            }
        }
        let clusters = self.old.fleet.managed().chain(self.new.fleet.managed());
        let clusters: Vec<&ClusterView> = clusters.collect();
        let dormant = clusters.iter().filter(|cluster| cluster.is_dormant);
        findings.remarks.dormant = dormant.map(|cluster| cluster.handle.name.clone()).collect();
        let summaries = clusters.iter().flat_map(|cluster| &cluster.summaries);
        findings
            .remarks
            .in_use
            .extend(summaries.map(|summary| summary.profile.clone()));
        self.note_involvement(&mut findings);
        self.weigh(&mut findings);
        self.add_blind_spots(&mut findings);
        self.add_unseen_uninstalls(&mut findings);
        self.add_unseen_charts(&mut findings);
        self.add_bypassed_limits(&mut findings);
        findings.remarks.unmatched = self.unmatched();
        findings.remarks.notes.extend(self.catching_up());
        findings
    }

    fn occurrence(
        &self,
        deed: &PlannedChange,
        act: &ChangeRecord,
        was: Option<&ClusterView>,
        is: &ClusterView,
    ) -> (Name, Occurrence) {
        let (from, end) = (
            was.and_then(|was| content(was, &deed.target)),
            content(is, &deed.target),
        );
        let digest = |content: &Option<_>| content.as_ref().map(crate::findings::Content::digest);
        let is_transient = match &end {
            None => !deed.verb.removes(),
            Some(_) => {
                deed.verb.removes()
                    || (digest(&end) == digest(&from) && digest(&end) != digest(&act.content))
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
                let causes = profile
                    .iter()
                    .chain(&earlier)
                    .map(|profile| self.causes_of(profile, is, release));
                (
                    is.handle.name.clone(),
                    causes
                        .into_iter()
                        .find(|causes| !causes.is_empty())
                        .unwrap_or_default(),
                )
            }
        };
        let occurrence = Occurrence {
            causes: if causes.is_empty() {
                self.causes_around(is)
            } else {
                causes
            },
            removes_cni: deed.verb.removes() && was.is_some_and(|was| is_cni(was, &deed.target)),
            to: act.content.clone(),
            gone_for: act.gone_for,
            profile: act.profile.clone(),
            from,
            is_transient,
        };
        (cluster, occurrence)
    }

    pub fn motion(&self, profile: &Name, cluster: ClusterId) -> Option<SummaryTransition> {
        self.records.get(&cluster)?.motions.get(profile).copied()
    }

    pub fn causes_of(
        &self,
        profile: &Name,
        cluster: &ClusterView,
        release: Option<&str>,
    ) -> Vec<Cause> {
        let of = |cluster: &ClusterView| {
            let motion = self.motion(profile, cluster.handle.id).unwrap_or_default();
            self.causes
                .of(profile, motion, &cluster.handle.name, release)
        };
        if cluster.handle.id != ClusterId::MANAGEMENT {
            return of(cluster);
        }
        // A Local object is deployed on behalf of some managed cluster.
        let moved = self
            .records
            .keys()
            .find(|id| self.motion(profile, **id).is_some());
        of(moved.map_or(cluster, |id| &self.new.fleet[*id]))
    }

    /// For what no edit of its own profile explains: those of the others that moved on the cluster.
    pub fn causes_around(&self, cluster: &ClusterView) -> Vec<Cause> {
        let moved = self
            .records
            .get(&cluster.handle.id)
            .into_iter()
            .flat_map(|record| record.motions.keys());
        let causes: BTreeSet<Cause> = moved
            .flat_map(|profile| self.causes_of(profile, cluster, None))
            .collect();
        if causes.is_empty() {
            self.causes.any()
        } else {
            causes.into_iter().collect()
        }
    }

    /// A profile that writes to the management cluster may be what others need, so it counts unmoved too.
    fn note_involvement(&self, findings: &mut Findings) {
        let local: Vec<&Name> = self
            .old
            .profiles
            .iter()
            .filter(|(_, it)| it.spec.deploys_locally())
            .map(|it| it.0)
            .collect();
        for cluster in self.new.fleet.managed() {
            let record = self.records.get(&cluster.handle.id);
            let provides: Vec<_> = local
                .iter()
                .filter(|profile| cluster.summary(profile).is_some())
                .collect();
            if record.is_some() || !provides.is_empty() {
                let digest = Digest::of(&(record.map(|record| &record.motions), provides));
                findings
                    .remarks
                    .involvement
                    .insert(cluster.handle.name.clone(), BTreeSet::from([digest]));
            }
        }
    }

    /// What the profiles that the change does not touch have yet to do in an export is no part of it, but should be known.
    fn catching_up(&self) -> impl Iterator<Item = Name> {
        let mut behind: BTreeMap<String, usize> = BTreeMap::new();
        for live in self
            .exported
            .managed()
            .filter(|cluster| !cluster.summaries.is_empty())
        {
            for (release, view) in &self.old.fleet[live.handle.id].releases {
                let version = |view: &fleet_twin_timeline::view::ReleaseView| {
                    Some(view.installed()?.version.clone())
                };
                let difference = match (live.releases.get(release).and_then(version), version(view))
                {
                    (Some(_), None) => format!("uninstalls {release}"),
                    (Some(from), Some(to)) if from != to => {
                        format!("takes {release} from {from} to {to}")
                    }
                    _ => continue,
                };
                *behind.entry(difference).or_default() += 1;
            }
        }
        behind.into_iter().map(|(difference, clusters)| {
            let on = count(clusters, "cluster");
            format!(
                "with or without this change, a rollout that the export shows under way {difference} on {on}"
            )
            .into()
        })
    }
}

/// What is there before and after, was not removed in between, and has another owner.
fn handovers(record: &Record, was: &ClusterView, is: &ClusterView) -> Vec<Handover> {
    let removed: BTreeSet<&Target> = record
        .acts
        .keys()
        .filter(|deed| deed.verb.removes())
        .map(|deed| &deed.target)
        .collect();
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
