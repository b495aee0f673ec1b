//! From the tally of all trials to the plan.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::event::StallKind;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_timeline::judge::Verdict;

use crate::analyze::cause::Cause;
use crate::findings::{Conditions, Content, Occurrence, PlannedChange, UnknownImpact, Warning};
use crate::output::report::{self, Change, Group, Race, Variant};
use crate::output::{diff, phrases};
use crate::read::edit::{Edit, How};
use crate::simulate::results::{Seen, Tally};
use crate::simulate::seeds::ALL_CONDITIONS;
use crate::verdict::{self, Finding};
use crate::{Plan, Policy, Proposal};

impl Plan {
    pub(crate) fn new(proposal: &Proposal, tally: &Tally, policy: &Policy) -> Self {
        let mut changes: Vec<Change> = tally
            .deeds
            .iter()
            .map(|(deed, seen)| change(deed, seen, proposal, tally, policy))
            .collect();
        changes.sort_by_key(|it| {
            (
                !it.destructive,
                it.allowed,
                it.action,
                !it.removes_cni,
                Reverse(it.clusters.len()),
            )
        });
        let (stalls, unknown) = (stalls(proposal, tally), unknowns(proposal, tally));
        let warnings = warnings(proposal, tally);
        let findings = (changes.iter().map(Finding::Change))
            .chain(stalls.iter().map(Finding::Stall))
            .chain(unknown.iter().map(Finding::Unknown))
            .chain(warnings.iter().map(|_| Finding::Warning));
        let verdict = verdict::decide(findings, policy);
        let versions: BTreeSet<_> = tally
            .conditions
            .iter()
            .map(|conditions| conditions.sveltos)
            .collect();
        let (measures, remarks) = (&tally.measures, &tally.remarks);
        let made_up = proposal.made_up.iter().map(|cluster| report::MadeUp {
            name: cluster.key().path(),
            labels: cluster.labels(),
        });
        let mut plan = Self {
            passed: verdict == Verdict::Passed,
            summary: String::new(),
            sveltos: versions.last().copied().unwrap_or_default(),
            sveltos_versions: versions.into_iter().collect(),
            seeds: report::Seeds {
                tried: tally.trials(),
                on_whole_fleet: tally.on_whole_fleet,
                sample_size: tally.sample_size,
            },
            cluster_count: remarks.clusters.len(),
            unchanged_count: 0,
            made_up_clusters: made_up.collect(),
            race: changes.iter().any(|it| it.race.is_some())
                || stalls.iter().any(|it| it.race.is_some()),
            groups: groups(&changes),
            handovers: handovers(tally),
            pods: pods(tally),
            hides_pods: remarks.hides_pods,
            peak_degraded: measures.peak_degraded,
            duration: report::RolloutDuration {
                shortest: tally.shortest,
                longest: measures.duration,
            },
            downtime: report::Downtime {
                agent: measures.downtime.agent,
                network: measures.downtime.network,
                nodes_without_agent: measures.nodes_without_agent,
                nodes_without_network: measures.nodes_without_network,
            },
            without_effect: if verdict == Verdict::Unknown {
                Vec::new()
            } else {
                without_effect(proposal, tally)
            },
            notes: notes(proposal, tally),
            unused_allowances: unused_allowances(policy, tally),
            warnings,
            verdict,
            changes,
            stalls,
            unknown,
        };
        plan.unchanged_count = plan.unchanged(&remarks.clusters);
        plan.summary = phrases::summary(&plan);
        plan
    }

    fn unchanged(&self, all: &BTreeSet<Name>) -> usize {
        let doubts = || {
            self.unknown
                .iter()
                .filter(|it| it.withholds_verdict)
                .map(|it| &it.clusters)
        };
        let changed = self
            .changes
            .iter()
            .map(|it| &it.clusters)
            .chain(self.handovers.iter().map(|it| &it.clusters));
        let reached: BTreeSet<&Name> = changed
            .chain(self.stalls.iter().map(|it| &it.clusters))
            .chain(doubts())
            .flatten()
            .collect();
        all.iter()
            .filter(|cluster| !reached.contains(cluster))
            .count()
    }
}

fn handovers(tally: &Tally) -> Vec<report::Handover> {
    let rows = tally
        .remarks
        .handovers
        .iter()
        .map(|(it, clusters)| report::Handover {
            target: it.target.clone(),
            from: it.from.clone(),
            to: it.to.clone(),
            clusters: in_order(clusters),
        });
    rows.collect()
}

fn pods(tally: &Tally) -> Vec<report::Workload> {
    let rows = tally
        .measures
        .pods
        .iter()
        .map(|(name, pods)| report::Workload {
            namespace: name.namespace.clone(),
            workload: name.workload.clone(),
            kind: name.kind.clone(),
            pods: *pods,
        });
    rows.collect()
}

fn in_order<'a>(clusters: impl IntoIterator<Item = &'a Name>) -> Vec<Name> {
    let mut clusters: Vec<Name> = clusters.into_iter().cloned().collect();
    clusters.sort_by(|a, b| natord::compare(a, b));
    clusters
}

fn change(
    deed: &PlannedChange,
    seen: &Seen<BTreeMap<Name, Occurrence>>,
    proposal: &Proposal,
    tally: &Tally,
    policy: &Policy,
) -> Change {
    let occurrences = || seen.what.values();
    let mut alike: BTreeMap<_, (&Occurrence, Vec<&Name>)> = BTreeMap::new();
    for (cluster, it) in &seen.what {
        let contents = match &it.to {
            Some(to) => (
                it.from.as_ref().map(Content::digest),
                Some(to.digest()),
                None,
            ),
            None => (None, None, it.from.as_ref().and_then(Content::version)),
        };
        alike
            .entry((contents, it.is_transient))
            .or_insert((it, Vec::new()))
            .1
            .push(cluster);
    }
    let variant = |(it, clusters): (&Occurrence, Vec<&Name>)| Variant {
        clusters: in_order(clusters),
        from: it.from.as_ref().and_then(Content::version).cloned(),
        to: it.to.as_ref().and_then(Content::version).cloned(),
        transient: it.is_transient,
        diff: it
            .to
            .as_ref()
            .map(|to| diff::between(it.from.as_ref(), to))
            .unwrap_or_default(),
    };
    let mut variants: Vec<Variant> = alike.into_values().map(variant).collect();
    variants.sort_by(|a, b| {
        b.clusters
            .len()
            .cmp(&a.clusters.len())
            .then_with(|| natord::compare(&a.clusters[0], &b.clusters[0]))
    });
    let destructive = deed.verb.removes();
    Change {
        action: deed.verb,
        target: deed.target.clone(),
        clusters: in_order(seen.what.keys()),
        ok: !deed.fails,
        allowed: destructive && policy.accepts(deed),
        transient: occurrences().all(|it| it.is_transient),
        gone_for: occurrences()
            .map(|it| it.gone_for)
            .max()
            .unwrap_or_default(),
        removes_cni: occurrences().any(|it| it.removes_cni),
        race: race(seen, seen.what.len(), tally.trials(), tally),
        profiles: occurrences()
            .filter_map(|it| it.profile.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        causes: causes(
            &occurrences().flat_map(|it| &it.causes).copied().collect(),
            proposal,
        ),
        destructive,
        variants,
    }
}

/// None if every trial showed it, and on the same clusters.
fn race<T>(seen: &Seen<T>, clusters: usize, trials: u32, tally: &Tally) -> Option<Race> {
    let spread = seen
        .spread
        .as_ref()
        .map(|spread| (*spread.start(), *spread.end()));
    (seen.trials < trials || spread != Some((clusters, clusters))).then(|| Race {
        seeds: seen.trials,
        seed: seen.seed,
        clusters_per_seed: spread,
        only_orders: unless_all(seen, tally, |conditions| conditions.order),
        only_sveltos: unless_all(seen, tally, |conditions| conditions.sveltos),
        is_partial: seen.trials < trials,
    })
}

/// The values of one condition under which something was seen. Empty if that is all of them, or if too few
/// trials were played to tell a condition from chance.
fn unless_all<T, V: Ord>(
    seen: &Seen<T>,
    tally: &Tally,
    value: impl Fn(&Conditions) -> V,
) -> Vec<V> {
    let shown: BTreeSet<V> = seen.conditions.iter().map(&value).collect();
    let played: BTreeSet<V> = tally.conditions.iter().map(&value).collect();
    if shown == played || seen.trials < ALL_CONDITIONS {
        Vec::new()
    } else {
        shown.into_iter().collect()
    }
}

fn warnings(proposal: &Proposal, tally: &Tally) -> Vec<report::Warning> {
    let mut all = tally.remarks.warnings.clone();
    let of_files = proposal
        .warnings
        .iter()
        .cloned()
        .chain(proposal.charts_not_upgraded(&tally.remarks.effective));
    all.extend(of_files.map(|warning| (warning, BTreeSet::new())));
    let mut rows = Vec::new();
    for (Warning { kind, message }, clusters) in all {
        rows.push(report::Warning {
            kind,
            message,
            clusters: in_order(&clusters),
        });
    }
    rows
}

fn causes(causes: &BTreeSet<Cause>, proposal: &Proposal) -> Vec<report::Cause> {
    causes
        .iter()
        .map(|cause| described(&proposal.edits[cause.edit], cause.field, proposal))
        .collect()
}

fn described(edit: &Edit, field: usize, proposal: &Proposal) -> report::Cause {
    let field = &edit.fields[field];
    let (file, line) = field.place();
    let is_source = edit.old.is_none() && edit.new.is_none();
    report::Cause {
        file: file.into(),
        line,
        object: if is_source {
            format!("a file of {}", edit.key)
        } else {
            edit.key.to_string()
        },
        field: field.path.clone(),
        how: field.how,
        commit: proposal
            .base
            .clone()
            .filter(|_| field.how == How::Removed && !field.is_drift),
    }
}

fn stalls(proposal: &Proposal, tally: &Tally) -> Vec<report::Stall> {
    let stalls = tally.stalls.iter().map(|(stall, seen)| {
        // How many clusters wait for a slot is a figure of the whole fleet.
        let trials = if stall.kind == StallKind::RolloutHeld {
            tally.on_whole_fleet
        } else {
            tally.trials()
        };
        report::Stall {
            profile: stall.profile.clone(),
            kind: stall.kind,
            reason: stall.reason.clone(),
            clusters: in_order(&seen.what.clusters),
            new: !stall.is_old,
            fails_plan: !stall.is_old || proposal.is_export,
            root: !stall.follows,
            race: race(seen, seen.what.clusters.len(), trials, tally),
            causes: causes(&seen.what.causes, proposal),
        }
    });
    stalls.collect()
}

fn notes(proposal: &Proposal, tally: &Tally) -> Vec<String> {
    let remarked = tally.remarks.notes.iter().map(ToString::to_string);
    proposal.notes.iter().cloned().chain(remarked).collect()
}

/// Those that bear on the change come first.
fn unknowns(proposal: &Proposal, tally: &Tally) -> Vec<report::Unknown> {
    let everywhere = &tally.remarks.clusters;
    let found = tally
        .remarks
        .unknowns
        .iter()
        .map(|((unknown, bearing), clusters)| (unknown, *bearing, clusters));
    let all = proposal
        .gaps
        .iter()
        .map(|gap| (gap, UnknownImpact::Verdict, everywhere))
        .chain(found);
    let rows = all.map(|(unknown, bearing, clusters)| report::Unknown {
        kind: unknown.kind,
        cause: unknown.cause.clone(),
        help: unknown
            .help
            .replace("` in a scenario", "` in a scenario given as --fleet")
            .into(),
        clusters: in_order(if clusters.is_empty() {
            everywhere
        } else {
            clusters
        }),
        withholds_verdict: bearing == UnknownImpact::Verdict,
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| !row.withholds_verdict);
    rows
}

fn groups(changes: &[Change]) -> Vec<Group> {
    let mut of_cluster: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
    for (position, change) in changes.iter().enumerate() {
        change
            .clusters
            .iter()
            .for_each(|cluster| of_cluster.entry(cluster).or_default().push(position));
    }
    let mut alike: BTreeMap<Vec<usize>, Vec<&Name>> = BTreeMap::new();
    of_cluster
        .into_iter()
        .for_each(|(cluster, changes)| alike.entry(changes).or_default().push(cluster));
    let mut groups: Vec<_> = alike
        .into_iter()
        .map(|(changes, clusters)| Group {
            clusters: in_order(clusters),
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

fn without_effect(proposal: &Proposal, tally: &Tally) -> Vec<String> {
    let idle =
        proposal.edits.iter().enumerate().filter(|(at, edit)| {
            !tally.remarks.effective.contains(at) && !edit.only_undoes_drift()
        });
    let edits = idle.map(|(_, edit)| {
        let profile = edit
            .new
            .as_ref()
            .or(edit.old.as_ref())
            .and_then(|object| object.profile());
        let why = match profile {
            Some(profile) if profile.spec.is_dry_run() => "; it is in DryRun",
            Some(profile) if profile.is_paused() => "; it is paused",
            Some(profile) if profile.spec.is_one_time() => "; it is OneTime",
            Some(_) if !tally.remarks.in_use.contains(&*edit.key.path()) => {
                match proposal.knows_fleet {
                    true => "; it matches no ready cluster",
                    false => {
                        "; it matches no cluster of the manifests, so pass your fleet with --fleet"
                    }
                }
            }
            _ => "",
        };
        phrases::cause(&described(edit, 0, proposal)) + why
    });
    edits
        .chain(
            proposal
                .unread
                .keys()
                .map(|file| format!("{file}: no object was read from it")),
        )
        .collect()
}

fn unused_allowances(policy: &Policy, tally: &Tally) -> Vec<Diagnostic> {
    let removals = || tally.deeds.keys().filter(|deed| deed.verb.removes());
    let unaccepted = removals().any(|deed| !policy.accepts(deed));
    let unused = policy
        .allow
        .iter()
        .filter(|allowance| unaccepted && !removals().any(|deed| allowance.accepts(deed)));
    unused
        .map(|allowance| {
            Diagnostic::new(format!("--allow {allowance} accepts nothing in this plan"))
        })
        .collect()
}
