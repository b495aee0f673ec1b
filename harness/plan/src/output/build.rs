//! Builds the plan from the results of all trials.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::event::{StallKind, Unknown};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_timeline::judge::Verdict;

use super::report::{self, Change, Group, Race, Variant};
use super::{diff, phrases, summary};
use crate::analyze::cause::Cause;
use crate::findings::{Clusters, Content, Occurrence, Occurrences, PlannedChange, UnknownImpact};
use crate::read::edit::{ChangeType, Edit};
use crate::simulate::results::{Aggregate, TrialResults};
use crate::simulate::seeds::{SEEDS_FOR_ALL_SETUPS, TrialSetup};
use crate::verdict::{self, Finding};
use crate::{Plan, Policy, Proposal};

impl Plan {
    pub(crate) fn new(proposal: &Proposal, results: &TrialResults, policy: &Policy) -> Self {
        let changes = changes(proposal, results, policy);
        let stalls = stalls(proposal, results);
        let unknown = unknowns(proposal, results);
        let warnings = warnings(proposal, results);
        let findings = (changes.iter().map(Finding::Change))
            .chain(stalls.iter().map(Finding::Stall))
            .chain(unknown.iter().map(Finding::Unknown))
            .chain(warnings.iter().map(|_| Finding::Warning));
        let verdict = verdict::decide(findings, policy);

        let versions: BTreeSet<_> = results.setups.iter().map(|setup| setup.sveltos).collect();
        let metrics = &results.metrics;
        let observations = &results.observations;
        let mut plan = Self {
            passed: verdict == Verdict::Passed,
            summary: String::new(),
            sveltos: versions.last().copied().unwrap_or_default(),
            sveltos_versions: versions.into_iter().collect(),
            seeds: report::Seeds {
                tried: results.trials(),
                on_whole_fleet: results.trials_on_whole_fleet,
                sample_size: results.sample_size,
            },
            cluster_count: observations.clusters.len(),
            unchanged_count: 0,
            made_up_clusters: made_up_clusters(proposal),
            race: changes.iter().any(|change| change.race.is_some())
                || stalls.iter().any(|stall| stall.race.is_some()),
            groups: groups(&changes),
            handovers: handovers(results),
            pods: workloads(results),
            has_unknown_pods: observations.has_unknown_pods,
            peak_degraded: metrics.peak_degraded,
            duration: report::RolloutDuration {
                shortest: results.shortest_duration,
                longest: metrics.duration,
            },
            downtime: report::Downtime {
                agent: metrics.downtime.agent,
                network: metrics.downtime.network,
                nodes_without_agent: metrics.nodes_without_agent,
                nodes_without_network: metrics.nodes_without_network,
            },
            without_effect: if verdict == Verdict::Unknown {
                Vec::new()
            } else {
                without_effect(proposal, results)
            },
            notes: notes(proposal, results),
            unused_allowances: unused_allowances(policy, results),
            warnings,
            verdict,
            changes,
            stalls,
            unknown,
        };
        plan.unchanged_count = plan.count_unchanged(&observations.clusters);
        plan.summary = summary::headline(&plan);
        plan
    }

    fn count_unchanged(&self, clusters: &Clusters) -> usize {
        let blocking_unknowns = self
            .unknown
            .iter()
            .filter(|unknown| unknown.withholds_verdict);
        let mut reached: BTreeSet<&Name> = BTreeSet::new();
        reached.extend(self.changes.iter().flat_map(|change| &change.clusters));
        reached.extend(
            self.handovers
                .iter()
                .flat_map(|handover| &handover.clusters),
        );
        reached.extend(self.stalls.iter().flat_map(|stall| &stall.clusters));
        reached.extend(blocking_unknowns.flat_map(|unknown| &unknown.clusters));
        clusters
            .iter()
            .filter(|cluster| !reached.contains(cluster))
            .count()
    }
}

/// Sorts names so that `edge-2` comes before `edge-10`.
fn in_natural_order<'a>(clusters: impl IntoIterator<Item = &'a Name>) -> Vec<Name> {
    let mut clusters: Vec<Name> = clusters.into_iter().cloned().collect();
    clusters.sort_by(|a, b| natord::compare(a, b));
    clusters
}

/// The changes, the most harmful first.
fn changes(proposal: &Proposal, results: &TrialResults, policy: &Policy) -> Vec<Change> {
    let mut changes: Vec<Change> = results
        .changes
        .iter()
        .map(|(planned, aggregate)| change(planned, aggregate, proposal, results, policy))
        .collect();
    changes.sort_by_key(|change| {
        (
            !change.destructive,
            change.allowed,
            change.action,
            !change.removes_cni,
            Reverse(change.clusters.len()),
        )
    });
    changes
}

fn change(
    planned: &PlannedChange,
    aggregate: &Aggregate<Occurrences>,
    proposal: &Proposal,
    results: &TrialResults,
    policy: &Policy,
) -> Change {
    let occurrences = || aggregate.merged.values();
    let destructive = planned.action.is_removal();
    let profiles: BTreeSet<&Name> = occurrences()
        .filter_map(|occurrence| occurrence.profile.as_ref())
        .collect();
    let causes: BTreeSet<Cause> = occurrences()
        .flat_map(|occurrence| &occurrence.causes)
        .copied()
        .collect();
    Change {
        action: planned.action,
        target: planned.target.clone(),
        clusters: in_natural_order(aggregate.merged.keys()),
        ok: !planned.fails,
        destructive,
        allowed: destructive && policy.accepts(planned),
        transient: occurrences().all(|occurrence| occurrence.is_transient),
        gone_for: occurrences()
            .map(|occurrence| occurrence.gone_for)
            .max()
            .unwrap_or_default(),
        removes_cni: occurrences().any(|occurrence| occurrence.removes_cni),
        race: race(aggregate, aggregate.merged.len(), results.trials(), results),
        profiles: profiles.into_iter().cloned().collect(),
        causes: describe_causes(&causes, proposal),
        variants: variants(&aggregate.merged),
    }
}

/// Groups the clusters on which a change is the same in every detail, the largest group first.
fn variants(occurrences: &Occurrences) -> Vec<Variant> {
    let mut alike: BTreeMap<_, (&Occurrence, Vec<&Name>)> = BTreeMap::new();
    for (cluster, occurrence) in occurrences {
        let from = occurrence.from.as_ref();
        // A removal has no diff, so only the version that it removes tells its variants apart.
        let contents = match &occurrence.to {
            Some(to) => (from.map(Content::digest), Some(to.digest()), None),
            None => (None, None, from.and_then(Content::version)),
        };
        let (_, clusters) = alike
            .entry((contents, occurrence.is_transient))
            .or_insert((occurrence, Vec::new()));
        clusters.push(cluster);
    }
    let mut variants = Vec::new();
    for (occurrence, clusters) in alike.into_values() {
        let from = occurrence.from.as_ref();
        let to = occurrence.to.as_ref();
        variants.push(Variant {
            clusters: in_natural_order(clusters),
            from: from.and_then(Content::version).cloned(),
            to: to.and_then(Content::version).cloned(),
            transient: occurrence.is_transient,
            diff: to.map(|to| diff::between(from, to)).unwrap_or_default(),
        });
    }
    variants.sort_by(|a, b| {
        let by_size = b.clusters.len().cmp(&a.clusters.len());
        by_size.then_with(|| natord::compare(&a.clusters[0], &b.clusters[0]))
    });
    variants
}

/// Describes how the seeds disagree on a finding. There is no race if each of the `trials` showed it on
/// all of its `clusters`.
fn race<T>(
    aggregate: &Aggregate<T>,
    clusters: usize,
    trials: u32,
    results: &TrialResults,
) -> Option<Race> {
    let range = aggregate.clusters_per_trial.as_ref();
    let clusters_per_seed = range.map(|range| (*range.start(), *range.end()));
    let is_partial = aggregate.trials < trials;
    if !is_partial && clusters_per_seed == Some((clusters, clusters)) {
        return None;
    }
    Some(Race {
        seeds: aggregate.trials,
        seed: aggregate.first_seed,
        clusters_per_seed,
        only_orders: required_values(aggregate, results, |setup| setup.order),
        only_sveltos: required_values(aggregate, results, |setup| setup.sveltos),
        is_partial,
    })
}

/// The values of one part of the setup under which a finding was seen. The list is empty if those are all
/// the values played, or if too few trials showed the finding to tell a requirement from chance.
fn required_values<T, V: Ord>(
    aggregate: &Aggregate<T>,
    results: &TrialResults,
    value_of: impl Fn(&TrialSetup) -> V,
) -> Vec<V> {
    let seen: BTreeSet<V> = aggregate.setups.iter().map(&value_of).collect();
    let played: BTreeSet<V> = results.setups.iter().map(&value_of).collect();
    if seen == played || aggregate.trials < SEEDS_FOR_ALL_SETUPS {
        Vec::new()
    } else {
        seen.into_iter().collect()
    }
}

fn describe_causes(causes: &BTreeSet<Cause>, proposal: &Proposal) -> Vec<report::Cause> {
    causes
        .iter()
        .map(|cause| describe_cause(*cause, proposal))
        .collect()
}

fn describe_cause(cause: Cause, proposal: &Proposal) -> report::Cause {
    let edit = &proposal.edits[cause.edit];
    let field = &edit.fields[cause.field];
    let is_in_old_manifests = field.change_type == ChangeType::Removed && !field.is_drift;
    report::Cause {
        file: field.file().into(),
        line: field.line(),
        object: if edit.has_object() {
            edit.key.to_string()
        } else {
            format!("a file of {}", edit.key)
        },
        field: field.path.clone(),
        change_type: field.change_type,
        commit: if is_in_old_manifests {
            proposal.base.clone()
        } else {
            None
        },
    }
}

fn stalls(proposal: &Proposal, results: &TrialResults) -> Vec<report::Stall> {
    let mut stalls = Vec::new();
    for (stall, aggregate) in &results.stalls {
        // Only the whole fleet shows how many clusters wait for a maxUpdate slot.
        let trials = if stall.kind == StallKind::RolloutHeld {
            results.trials_on_whole_fleet
        } else {
            results.trials()
        };
        let extent = &aggregate.merged;
        stalls.push(report::Stall {
            profile: stall.profile.clone(),
            kind: stall.kind,
            reason: stall.reason.clone(),
            clusters: in_natural_order(&extent.clusters),
            new: !stall.is_preexisting,
            fails_plan: !stall.is_preexisting || proposal.is_export,
            root: !stall.is_secondary,
            race: race(aggregate, extent.clusters.len(), trials, results),
            causes: describe_causes(&extent.causes, proposal),
        });
    }
    stalls
}

/// The unknowns, with those that withhold the verdict first.
fn unknowns(proposal: &Proposal, results: &TrialResults) -> Vec<report::Unknown> {
    let all_clusters = &results.observations.clusters;
    let mut unknowns = Vec::new();
    for unknown in &proposal.unknowns {
        unknowns.push(describe_unknown(
            unknown,
            UnknownImpact::BlocksVerdict,
            all_clusters,
        ));
    }
    for ((unknown, impact), clusters) in &results.observations.unknowns {
        let clusters = if clusters.is_empty() {
            all_clusters
        } else {
            clusters
        };
        unknowns.push(describe_unknown(unknown, *impact, clusters));
    }
    unknowns.sort_by_key(|unknown| !unknown.withholds_verdict);
    unknowns
}

fn describe_unknown(
    unknown: &Unknown,
    impact: UnknownImpact,
    clusters: &Clusters,
) -> report::Unknown {
    // The help is shared with `run`. A user of `plan` also needs to know how to pass a scenario.
    let help = unknown
        .help
        .replace("` in a scenario", "` in a scenario given as --fleet");
    report::Unknown {
        kind: unknown.kind,
        cause: unknown.cause.clone(),
        help: help.into(),
        clusters: in_natural_order(clusters),
        withholds_verdict: impact == UnknownImpact::BlocksVerdict,
    }
}

fn warnings(proposal: &Proposal, results: &TrialResults) -> Vec<report::Warning> {
    let mut warnings = results.observations.warnings.clone();
    let not_upgraded = proposal.chart_not_upgraded_warnings(&results.observations.effective_edits);
    for warning in proposal.warnings.iter().cloned().chain(not_upgraded) {
        warnings.insert(warning, Clusters::new());
    }
    warnings
        .into_iter()
        .map(|(warning, clusters)| report::Warning {
            kind: warning.kind,
            message: warning.message,
            clusters: in_natural_order(&clusters),
        })
        .collect()
}

fn made_up_clusters(proposal: &Proposal) -> Vec<report::MadeUpCluster> {
    let clusters = proposal.made_up_clusters.iter();
    clusters
        .map(|cluster| report::MadeUpCluster {
            name: cluster.key().path(),
            labels: cluster.labels(),
        })
        .collect()
}

fn handovers(results: &TrialResults) -> Vec<report::Handover> {
    let handovers = results.observations.handovers.iter();
    handovers
        .map(|(handover, clusters)| report::Handover {
            target: handover.target.clone(),
            from: handover.from.clone(),
            to: handover.to.clone(),
            clusters: in_natural_order(clusters),
        })
        .collect()
}

fn workloads(results: &TrialResults) -> Vec<report::Workload> {
    let workloads = results.metrics.pods.iter();
    workloads
        .map(|(name, pods)| report::Workload {
            namespace: name.namespace.clone(),
            workload: name.workload.clone(),
            kind: name.kind.clone(),
            pods: *pods,
        })
        .collect()
}

fn notes(proposal: &Proposal, results: &TrialResults) -> Vec<String> {
    let from_trials = results.observations.notes.iter().map(ToString::to_string);
    proposal.notes.iter().cloned().chain(from_trials).collect()
}

/// Groups the clusters that get the same changes. Groups with a removal come first, and then larger ones.
fn groups(changes: &[Change]) -> Vec<Group> {
    let mut changes_by_cluster: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
    for (index, change) in changes.iter().enumerate() {
        for cluster in &change.clusters {
            changes_by_cluster.entry(cluster).or_default().push(index);
        }
    }
    let mut clusters_by_changes: BTreeMap<Vec<usize>, Vec<&Name>> = BTreeMap::new();
    for (cluster, indexes) in changes_by_cluster {
        clusters_by_changes
            .entry(indexes)
            .or_default()
            .push(cluster);
    }
    let mut groups: Vec<Group> = clusters_by_changes
        .into_iter()
        .map(|(changes, clusters)| Group {
            clusters: in_natural_order(clusters),
            changes,
        })
        .collect();
    groups.sort_by_key(|group| {
        (
            !changes[group.changes[0]].destructive,
            Reverse(group.clusters.len()),
        )
    });
    groups
}

/// Describes the edits and the changed files that cause no finding.
fn without_effect(proposal: &Proposal, results: &TrialResults) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, edit) in proposal.edits.iter().enumerate() {
        if !results.observations.effective_edits.contains(&index) && !edit.only_undoes_drift() {
            let cause = describe_cause(
                Cause {
                    edit: index,
                    field: 0,
                },
                proposal,
            );
            lines.push(phrases::cause(&cause) + why_without_effect(edit, proposal, results));
        }
    }
    for file in proposal.unread_files.keys() {
        lines.push(format!("{file}: no object was read from it"));
    }
    lines
}

/// A clause that says why the edit of a profile has no effect, or nothing if there is no plain reason.
fn why_without_effect(edit: &Edit, proposal: &Proposal, results: &TrialResults) -> &'static str {
    let object = edit.new.as_ref().or(edit.old.as_ref());
    let Some(profile) = object.and_then(|object| object.profile()) else {
        return "";
    };
    if profile.spec.is_dry_run() {
        "; it is in DryRun"
    } else if profile.is_paused() {
        "; it is paused"
    } else if profile.spec.is_one_time() {
        "; it is OneTime"
    } else if results
        .observations
        .profiles_in_use
        .contains(&*edit.key.path())
    {
        ""
    } else if proposal.knows_fleet {
        "; it matches no ready cluster"
    } else {
        "; it matches no cluster of the manifests, so pass your fleet with --fleet"
    }
}

/// Warns of each `--allow` that accepts nothing. That is worth saying only if some removal is not accepted.
fn unused_allowances(policy: &Policy, results: &TrialResults) -> Vec<Diagnostic> {
    let removals = || {
        results
            .changes
            .keys()
            .filter(|change| change.action.is_removal())
    };
    if removals().all(|removal| policy.accepts(removal)) {
        return Vec::new();
    }
    policy
        .allow
        .iter()
        .filter(|allowance| !removals().any(|removal| allowance.accepts(removal)))
        .map(|allowance| {
            Diagnostic::new(format!("--allow {allowance} accepts nothing in this plan"))
        })
        .collect()
}
