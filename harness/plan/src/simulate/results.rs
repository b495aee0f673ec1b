//! Merges the findings of several trials, which are added in the order of their seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fleet_twin_model::event::StallKind;
use fleet_twin_model::{Digest, Duration, Name, Seed};

use super::seeds::TrialSetup;
use crate::findings::{
    Clusters, Findings, Observations, Occurrences, PlannedChange, RolloutMetrics, Stall,
    StallExtent, UnknownImpact,
};

/// How many clusters of each group are in the sample.
const SAMPLED_PER_GROUP: usize = 2;

#[derive(Default)]
pub(crate) struct TrialResults {
    pub changes: BTreeMap<PlannedChange, Aggregate<Occurrences>>,
    pub stalls: BTreeMap<Stall, Aggregate<StallExtent>>,
    pub observations: Observations,
    /// The worst value of each metric in any trial on the whole fleet.
    pub metrics: RolloutMetrics,
    pub shortest_duration: Duration,
    /// The setups of all the trials.
    pub setups: BTreeSet<TrialSetup>,
    pub trials_on_whole_fleet: u32,
    trials_on_sample: u32,
    pub sample_size: usize,
}

/// One finding, merged over the trials that showed it.
#[derive(Default)]
pub(crate) struct Aggregate<T> {
    pub merged: T,
    /// How many trials showed the finding.
    pub trials: u32,
    /// The setups of those trials.
    pub setups: BTreeSet<TrialSetup>,
    /// The first seed that showed the finding on the whole fleet.
    pub first_seed: Option<Seed>,
    /// The fewest and the most clusters on which one trial on the whole fleet showed the finding.
    pub clusters_per_trial: Option<RangeInclusive<usize>>,
}

impl<T> Aggregate<T> {
    fn count_trial(&mut self, setup: TrialSetup) {
        self.trials += 1;
        self.setups.insert(setup);
    }

    fn count_whole_fleet_trial(&mut self, seed: Seed, setup: TrialSetup, clusters: usize) {
        self.count_trial(setup);
        self.first_seed.get_or_insert(seed);
        self.clusters_per_trial = Some(match &self.clusters_per_trial {
            Some(range) => clusters.min(*range.start())..=clusters.max(*range.end()),
            None => clusters..=clusters,
        });
    }
}

/// Groups of clusters that the change reaches in the same way. The first few of each group represent
/// it in the sample. No group is empty.
pub(crate) struct ClusterGroups(Vec<Vec<Name>>);

impl ClusterGroups {
    pub fn sample(&self) -> Clusters {
        self.0
            .iter()
            .flat_map(|group| group.iter().take(SAMPLED_PER_GROUP))
            .cloned()
            .collect()
    }

    /// The clusters that a cluster of the sample represents, itself included.
    fn represented_by(&self, cluster: &Name) -> Vec<Name> {
        let is_represented = |group: &&Vec<Name>| {
            group
                .iter()
                .take(SAMPLED_PER_GROUP)
                .any(|member| member == cluster)
        };
        match self.0.iter().find(is_represented) {
            Some(group) => group.clone(),
            None => vec![cluster.clone()],
        }
    }
}

impl TrialResults {
    pub fn trials(&self) -> u32 {
        self.trials_on_whole_fleet + self.trials_on_sample
    }

    /// Adds a trial on the whole fleet.
    pub fn add(&mut self, seed: Seed, setup: TrialSetup, findings: Findings) {
        let Findings {
            changes,
            stalls,
            observations,
            metrics,
        } = findings;
        self.setups.insert(setup);
        for (change, occurrences) in changes {
            let aggregate = self.changes.entry(change).or_default();
            aggregate.count_whole_fleet_trial(seed, setup, occurrences.len());
            for (cluster, occurrence) in occurrences {
                let gone_for = occurrence.gone_for;
                let first = aggregate.merged.entry(cluster).or_insert(occurrence);
                first.gone_for = first.gone_for.max(gone_for);
            }
        }
        for (stall, extent) in stalls {
            let aggregate = self.stalls.entry(stall).or_default();
            aggregate.count_whole_fleet_trial(seed, setup, extent.clusters.len());
            aggregate.merged.clusters.extend(extent.clusters);
            aggregate.merged.causes.extend(extent.causes);
        }
        self.shortest_duration = if self.trials_on_whole_fleet == 0 {
            metrics.duration
        } else {
            self.shortest_duration.min(metrics.duration)
        };
        self.trials_on_whole_fleet += 1;
        self.observations.merge(observations);
        self.metrics.keep_worst(metrics);
    }

    /// Adds a trial on the sample. A finding that is new to a cluster of the sample may occur on any
    /// cluster of its group.
    pub fn add_sampled(&mut self, setup: TrialSetup, findings: Findings, groups: &ClusterGroups) {
        self.setups.insert(setup);
        let whole_groups = |clusters: &Clusters| -> Clusters {
            clusters
                .iter()
                .flat_map(|cluster| groups.represented_by(cluster))
                .collect()
        };
        for (change, occurrences) in findings.changes {
            let aggregate = self.changes.entry(change).or_default();
            aggregate.count_trial(setup);
            for (cluster, occurrence) in occurrences {
                if aggregate.merged.contains_key(&cluster) {
                    continue;
                }
                for member in groups.represented_by(&cluster) {
                    aggregate.merged.insert(member, occurrence.clone());
                }
            }
        }
        for (stall, extent) in findings.stalls {
            // Only the whole fleet shows how many clusters wait for a maxUpdate slot.
            if stall.kind == StallKind::RolloutHeld {
                continue;
            }
            let aggregate = self.stalls.entry(stall).or_default();
            aggregate.count_trial(setup);
            if aggregate.first_seed.is_none() {
                aggregate
                    .merged
                    .clusters
                    .extend(whole_groups(&extent.clusters));
                aggregate.merged.causes.extend(extent.causes);
            }
        }
        for ((unknown, impact), clusters) in findings.observations.unknowns {
            if impact == UnknownImpact::BlocksVerdict {
                let entry = self.observations.unknowns.entry((unknown, impact));
                entry.or_insert_with(|| whole_groups(&clusters));
            }
        }
        self.observations
            .effective_edits
            .extend(findings.observations.effective_edits);
        self.trials_on_sample += 1;
    }

    /// Groups the clusters that the change reaches by their fingerprints, changes and stalls.
    pub fn cluster_groups(&self) -> ClusterGroups {
        let mut groups: BTreeMap<(&BTreeSet<Digest>, Vec<bool>), Vec<Name>> = BTreeMap::new();
        for (cluster, fingerprints) in &self.observations.fingerprints {
            let has_change = self
                .changes
                .values()
                .map(|change| change.merged.contains_key(cluster));
            let has_stall = self
                .stalls
                .values()
                .map(|stall| stall.merged.clusters.contains(cluster));
            let key = (fingerprints, has_change.chain(has_stall).collect());
            groups.entry(key).or_default().push(cluster.clone());
        }
        ClusterGroups(groups.into_values().collect())
    }
}

impl Observations {
    fn merge(&mut self, other: Self) {
        self.clusters.extend(other.clusters);
        self.has_unknown_pods |= other.has_unknown_pods;
        self.notes.extend(other.notes);
        self.profiles_in_use.extend(other.profiles_in_use);
        self.effective_edits.extend(other.effective_edits);
        if self.unmatched_profiles.is_empty() {
            self.unmatched_profiles = other.unmatched_profiles;
        }
        self.paused_or_unready.extend(other.paused_or_unready);
        merge_sets(&mut self.warnings, other.warnings);
        merge_sets(&mut self.handovers, other.handovers);
        merge_sets(&mut self.unknowns, other.unknowns);
        merge_sets(&mut self.fingerprints, other.fingerprints);
    }
}

fn merge_sets<K: Ord, V: Ord>(into: &mut BTreeMap<K, BTreeSet<V>>, from: BTreeMap<K, BTreeSet<V>>) {
    for (key, values) in from {
        into.entry(key).or_default().extend(values);
    }
}

impl RolloutMetrics {
    fn keep_worst(&mut self, other: Self) {
        for (workload, pods) in other.pods {
            let worst = self.pods.entry(workload).or_default();
            *worst = pods.max(*worst);
        }
        self.peak_degraded = self.peak_degraded.max(other.peak_degraded);
        self.nodes_without_agent = self.nodes_without_agent.max(other.nodes_without_agent);
        self.nodes_without_network = self.nodes_without_network.max(other.nodes_without_network);
        self.duration = self.duration.max(other.duration);
        self.downtime.agent = self.downtime.agent.max(other.downtime.agent);
        self.downtime.network = self.downtime.network.max(other.downtime.network);
    }
}
