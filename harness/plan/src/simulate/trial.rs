//! Plays one seed: the old state settles, the edits are applied, and the fleet settles again.

use std::collections::BTreeMap;

use fleet_twin_charts::RenderCache;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::event::{ClusterId, SettleOutcome};
use fleet_twin_model::{Diagnostic, Name, Seed};
use fleet_twin_run::Run;
use fleet_twin_timeline::view::Fleet;

use super::order;
use super::recorder::{ClusterRecord, Recorder};
use crate::Proposal;
use crate::analyze::cause::Causes;
use crate::findings::Findings;
use crate::objects::{Profiles, profiles_of};
use crate::read::edit::Edit;

/// A fleet at one moment, with its profiles.
pub(crate) struct Snapshot {
    pub fleet: Fleet,
    pub profiles: Profiles,
}

impl Snapshot {
    fn of(run: &Run<'_>) -> Self {
        Self {
            fleet: run.timeline.fleet.clone(),
            profiles: profiles_of(&run.timeline.fleet),
        }
    }
}

/// An edit that the management cluster's API server refuses.
pub(crate) struct RefusedEdit {
    /// The index of the edit in the proposal.
    pub edit: usize,
    pub error: Diagnostic,
}

/// A trial that has been played, ready for analysis.
pub(crate) struct Trial<'a> {
    pub proposal: &'a Proposal,
    /// The fleet before anything was reconciled. It has ClusterSummaries only if an export gave them.
    pub exported: &'a Fleet,
    /// The fleet once the old state has settled.
    pub old: &'a Snapshot,
    /// The fleet once the change has settled.
    pub new: &'a Snapshot,
    /// What happened on each cluster between `old` and `new`.
    pub records: &'a BTreeMap<ClusterId, ClusterRecord>,
    pub causes: Causes<'a>,
    /// Whether the old state never settles.
    pub flaps_before: bool,
    /// Whether the new state never settles.
    pub flaps_after: bool,
    pub refused_edits: Vec<RefusedEdit>,
    /// For each profile with `maxUpdate`, the most clusters that were updating at once.
    pub peak_updating: &'a BTreeMap<Name, usize>,
}

/// Plays the proposal's change under the seed and the Sveltos version of `scenario`.
pub(crate) fn play(
    proposal: &Proposal,
    scenario: &Scenario,
    renders: &RenderCache,
) -> Result<Findings, Diagnostic> {
    let mut run = Run::with_render_cache(scenario, renders);
    run.step();
    let exported = run.timeline.fleet.clone();
    let initial_notes = run.timeline.summary.notes.clone();

    hold_touched_profiles(proposal, &mut run);
    while first_settlement(&run).is_none() && run.step() {}
    run.result()?;
    let old = Snapshot::of(&run);
    let flaps_before = first_settlement(&run) == Some(SettleOutcome::Flapping);
    let old_state_notes = run.timeline.summary.notes.clone();

    let mut recorder = Recorder::new(&old.fleet);
    let refused_edits = play_change(proposal, scenario.settings.seed, &mut run, &mut recorder);
    run.result()?;
    let new = Snapshot::of(&run);

    let trial = Trial {
        proposal,
        exported: &exported,
        old: &old,
        new: &new,
        records: &recorder.records,
        causes: Causes::new(&proposal.edits, &old.profiles, &new.profiles),
        flaps_before,
        flaps_after: recorder.flaps,
        refused_edits,
        peak_updating: &recorder.peak_updating,
    };
    let mut findings = trial.analyze();
    findings.metrics = recorder.metrics(&new.fleet);
    let notes = &mut findings.observations.notes;
    notes.extend(initial_notes);
    // A quirk is noted once per run. If the change runs into it again, the note is in the old state.
    notes.extend(
        old_state_notes
            .into_iter()
            .filter(|note| names_edited_profile(note, &trial.causes)),
    );
    notes.extend(recorder.notes.iter().cloned());
    Ok(findings)
}

/// How the scenario's first `settle` step ended, once it has.
fn first_settlement(run: &Run<'_>) -> Option<SettleOutcome> {
    let (_, outcome, _) = run.timeline.summary.steps.first()?.settled.as_ref()?;
    Some(*outcome)
}

fn names_edited_profile(note: &str, causes: &Causes<'_>) -> bool {
    note.split_whitespace()
        .any(|word| causes.edits_reach(&word.trim_end_matches([':', ',', ';']).into()))
}

/// The ClusterSummaries of an export may be behind their profiles. The profiles that the change touches
/// are held, so that it starts from what the export shows. The others catch up first, since they do so
/// with or without the change.
fn hold_touched_profiles(proposal: &Proposal, run: &mut Run<'_>) {
    if !proposal.is_export {
        return;
    }
    let profiles = profiles_of(&run.timeline.fleet);
    let causes = Causes::new(&proposal.edits, &profiles, &profiles);
    let edits_any_cluster = proposal.edits_any_cluster();
    for (name, profile) in &profiles {
        let key = &profile.key;
        let is_only_in_git = !proposal.edits.is_empty() && !proposal.fleet_keys.contains(key);
        if edits_any_cluster || is_only_in_git || causes.edits_reach(name) {
            run.sveltos.engine.hold_profile(key);
        }
    }
}

/// Applies the edits in the seed's order, and lets the fleet settle.
fn play_change(
    proposal: &Proposal,
    seed: Seed,
    run: &mut Run<'_>,
    recorder: &mut Recorder<'_>,
) -> Vec<RefusedEdit> {
    run.timeline.event_buffer = Some(Vec::new());
    run.begin_change();
    let edits: Vec<&Edit> = proposal
        .edits
        .iter()
        .filter(|edit| edit.has_object())
        .collect();
    for edit in &edits {
        run.sveltos.engine.account_for(&edit.key);
    }
    let [first_batch, second_batch] = order::batches(edits, seed, proposal.pruning);
    let mut refused = apply_batch(&first_batch, proposal, run);
    if !second_batch.is_empty() {
        let until = run.now() + order::PAUSE;
        while run.step_until(until) {
            record_events(run, recorder);
        }
        refused.extend(apply_batch(&second_batch, proposal, run));
    }
    run.sveltos.engine.release_profiles();
    while run.step() {
        record_events(run, recorder);
    }
    // The last step has events too.
    record_events(run, recorder);
    refused
}

fn record_events(run: &mut Run<'_>, recorder: &mut Recorder<'_>) {
    let events = run
        .timeline
        .event_buffer
        .iter_mut()
        .flat_map(|events| events.drain(..));
    recorder.record(events, &run.timeline.fleet);
}

fn apply_batch(batch: &[&Edit], proposal: &Proposal, run: &mut Run<'_>) -> Vec<RefusedEdit> {
    let mut refused = Vec::new();
    for edit in batch {
        if let Err(error) = apply(edit, proposal, run)
            && let Some(index) = proposal
                .edits
                .iter()
                .position(|other| other.key == edit.key)
        {
            refused.push(RefusedEdit { edit: index, error });
        }
    }
    refused
}

fn apply(edit: &Edit, proposal: &Proposal, run: &mut Run<'_>) -> Result<(), Diagnostic> {
    let Some(new) = &edit.new else {
        run.sveltos.engine.delete(&edit.key);
        return Ok(());
    };
    match proposal.topologies.get(&edit.key) {
        Some(topology) => run.register(&[(new.clone(), *topology)]),
        None => run.sveltos.engine.apply(new),
    }
}
