//! The findings of several trials as one. They are added in the order of their seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fleet_twin_model::event::StallKind;
use fleet_twin_model::{Digest, Duration, Name, Seed};
use fleet_twin_timeline::view::Downtime;

use crate::findings::{
    Conditions, Findings, Measures, Occurrence, PlannedChange, Remarks, Stall, Stalled,
    UnknownImpact,
};

#[derive(Default)]
pub(crate) struct Tally {
    pub deeds: BTreeMap<PlannedChange, Seen<BTreeMap<Name, Occurrence>>>,
    pub stalls: BTreeMap<Stall, Seen<Stalled>>,
    pub remarks: Remarks,
    /// The worst of each.
    pub measures: Measures,
    pub shortest: Duration,
    /// Those of all the trials.
    pub conditions: BTreeSet<Conditions>,
    pub on_whole_fleet: u32,
    pub on_sample: u32,
    pub sample_size: usize,
}

/// Something that some trials showed.
#[derive(Default)]
pub(crate) struct Seen<T> {
    pub what: T,
    pub trials: u32,
    /// Those of the trials that showed it.
    pub conditions: BTreeSet<Conditions>,
    /// The first seed that showed it on the whole fleet.
    pub seed: Option<Seed>,
    /// On how many clusters of the whole fleet, in the trials that showed it.
    pub spread: Option<RangeInclusive<usize>>,
}

/// Clusters that the change reaches in the same way. The first few of each class stand for it.
pub(crate) type Classes = Vec<Vec<Name>>;

impl<T> Seen<T> {
    fn add(&mut self, seed: Seed, conditions: Conditions, clusters: usize) -> &mut T {
        let (fewest, most) = self
            .spread
            .take()
            .map_or((clusters, clusters), RangeInclusive::into_inner);
        self.spread = Some(fewest.min(clusters)..=most.max(clusters));
        self.trials += 1;
        self.conditions.insert(conditions);
        self.seed.get_or_insert(seed);
        &mut self.what
    }
}

impl Tally {
    pub fn trials(&self) -> u32 {
        self.on_whole_fleet + self.on_sample
    }

    pub fn add(&mut self, seed: Seed, conditions: Conditions, findings: Findings) {
        let Findings {
            deeds,
            stalls,
            remarks,
            measures,
        } = findings;
        self.conditions.insert(conditions);
        for (deed, occurrences) in deeds {
            let known =
                self.deeds
                    .entry(deed)
                    .or_default()
                    .add(seed, conditions, occurrences.len());
            for (cluster, occurrence) in occurrences {
                let gone_for = occurrence.gone_for;
                let first = known.entry(cluster).or_insert(occurrence);
                first.gone_for = first.gone_for.max(gone_for);
            }
        }
        for (stall, stalled) in stalls {
            let known =
                self.stalls
                    .entry(stall)
                    .or_default()
                    .add(seed, conditions, stalled.clusters.len());
            known.clusters.extend(stalled.clusters);
            known.causes.extend(stalled.causes);
        }
        self.shortest = if self.on_whole_fleet == 0 {
            measures.duration
        } else {
            self.shortest.min(measures.duration)
        };
        self.on_whole_fleet += 1;
        self.remarks.add(remarks);
        self.measures.add(measures);
    }

    /// What is new to a cluster of the sample may happen to any of its class.
    pub fn add_sampled(&mut self, conditions: Conditions, findings: Findings, classes: &Classes) {
        self.conditions.insert(conditions);
        let class_of = |cluster: &Name| {
            let class = classes.iter().find(|class| {
                class
                    .iter()
                    .take(crate::simulate::seeds::STAND_INS)
                    .any(|it| it == cluster)
            });
            class.map_or_else(|| vec![cluster.clone()], Clone::clone)
        };
        for (deed, occurrences) in findings.deeds {
            let seen = self.deeds.entry(deed).or_default();
            seen.trials += 1;
            seen.conditions.insert(conditions);
            for (cluster, occurrence) in occurrences {
                if !seen.what.contains_key(&cluster) {
                    seen.what.extend(
                        class_of(&cluster)
                            .into_iter()
                            .map(|member| (member, occurrence.clone())),
                    );
                }
            }
        }
        for (stall, stalled) in findings.stalls {
            // How many clusters wait for a slot is a figure of the whole fleet.
            if stall.kind == StallKind::RolloutHeld {
                continue;
            }
            let seen = self.stalls.entry(stall).or_default();
            seen.trials += 1;
            seen.conditions.insert(conditions);
            if seen.seed.is_none() {
                seen.what
                    .clusters
                    .extend(stalled.clusters.iter().flat_map(class_of));
                seen.what.causes.extend(stalled.causes);
            }
        }
        for (unknown, clusters) in findings.remarks.unknowns {
            if unknown.1 == UnknownImpact::Verdict && !self.remarks.unknowns.contains_key(&unknown)
            {
                self.remarks
                    .unknowns
                    .insert(unknown, clusters.iter().flat_map(class_of).collect());
            }
        }
        self.remarks.effective.extend(findings.remarks.effective);
        self.on_sample += 1;
    }

    pub fn classes(&self) -> Classes {
        let mut classes: BTreeMap<(&BTreeSet<Digest>, Vec<bool>), Vec<Name>> = BTreeMap::new();
        for (cluster, involvement) in &self.remarks.involvement {
            let deeds = self
                .deeds
                .values()
                .map(|seen| seen.what.contains_key(cluster));
            let stalls = self
                .stalls
                .values()
                .map(|seen| seen.what.clusters.contains(cluster));
            classes
                .entry((involvement, deeds.chain(stalls).collect()))
                .or_default()
                .push(cluster.clone());
        }
        classes.into_values().collect()
    }
}

impl Remarks {
    fn add(&mut self, other: Self) {
        fn join<K: Ord, V: Ord>(
            ours: &mut BTreeMap<K, BTreeSet<V>>,
            theirs: BTreeMap<K, BTreeSet<V>>,
        ) {
            theirs
                .into_iter()
                .for_each(|(key, more)| ours.entry(key).or_default().extend(more));
        }
        self.clusters.extend(other.clusters);
        self.hides_pods |= other.hides_pods;
        self.notes.extend(other.notes);
        self.in_use.extend(other.in_use);
        self.effective.extend(other.effective);
        if self.unmatched.is_empty() {
            self.unmatched = other.unmatched;
        }
        self.dormant.extend(other.dormant);
        join(&mut self.warnings, other.warnings);
        join(&mut self.handovers, other.handovers);
        join(&mut self.unknowns, other.unknowns);
        join(&mut self.involvement, other.involvement);
    }
}

impl Measures {
    fn add(&mut self, other: Self) {
        for (workload, pods) in other.pods {
            let worst = self.pods.entry(workload).or_default();
            *worst = pods.max(*worst);
        }
        self.peak_degraded = self.peak_degraded.max(other.peak_degraded);
        self.nodes_without_agent = self.nodes_without_agent.max(other.nodes_without_agent);
        self.nodes_without_network = self.nodes_without_network.max(other.nodes_without_network);
        self.duration = self.duration.max(other.duration);
        let (ours, theirs) = (self.downtime, other.downtime);
        self.downtime = Downtime {
            agent: ours.agent.max(theirs.agent),
            network: ours.network.max(theirs.network),
        };
    }
}
