//! Pairs each cluster of one run with the cluster of the other run to compare it with.
//!
//! `maxUpdate` picks its clusters at random. So where a profile sets it, clusters with the same labels may trade places.

use std::collections::BTreeMap;

use fleet_twin_model::{Digest, Name};

use super::facts::Fact;
use super::stages::Stage;

/// The clusters that both runs have, each once on each side.
pub(super) fn pairs<'a>(first: &'a Stage, second: &'a Stage) -> Vec<[&'a Name; 2]> {
    let may_swap = first.has_max_update || second.has_max_update;
    let mut interchangeable: BTreeMap<_, Vec<&Name>> = BTreeMap::new();
    for (name, cluster) in &first.clusters {
        if !second.clusters.contains_key(name) {
            continue;
        }
        let namespace = name.split_once('/').map(|(namespace, _)| namespace);
        let own_group = if may_swap { None } else { Some(name) };
        interchangeable
            .entry((own_group, namespace, &cluster.labels))
            .or_default()
            .push(name);
    }
    let stages = [first, second];
    let mut pairs = Vec::new();
    for names in interchangeable.into_values() {
        let mut unpaired = [names.clone(), names];
        // The best partner has the same name and the same facts. Next best are the same facts, the same name,
        // and last any cluster that is left.
        pair_by_key(&mut unpaired, &mut pairs, |side, name| {
            (name, facts_digest(stages[side], name))
        });
        pair_by_key(&mut unpaired, &mut pairs, |side, name| {
            facts_digest(stages[side], name)
        });
        pair_by_key(&mut unpaired, &mut pairs, |_, name| name);
        pair_by_key(&mut unpaired, &mut pairs, |_, _| ());
    }
    pairs
}

/// Moves the clusters with equal keys from `unpaired` to `pairs`. `key` gets the side, 0 or 1, and the name.
fn pair_by_key<'a, K: Ord>(
    unpaired: &mut [Vec<&'a Name>; 2],
    pairs: &mut Vec<[&'a Name; 2]>,
    key: impl Fn(usize, &'a Name) -> K,
) {
    let mut candidates: BTreeMap<K, Vec<&Name>> = BTreeMap::new();
    for name in unpaired[1].drain(..).rev() {
        candidates.entry(key(1, name)).or_default().push(name);
    }
    for name in std::mem::take(&mut unpaired[0]) {
        match candidates.get_mut(&key(0, name)).and_then(Vec::pop) {
            Some(partner) => pairs.push([name, partner]),
            None => unpaired[0].push(name),
        }
    }
    unpaired[1].extend(candidates.into_values().flatten());
}

/// A digest that is equal for clusters on which the same things happened.
fn facts_digest(stage: &Stage, name: &Name) -> Digest {
    Digest::of_set(
        stage.clusters[name]
            .facts
            .iter()
            .filter_map(|(subject, fact)| match fact {
                Fact::Text(text) => Some(Digest::of(&(subject.to_string(), text))),
                _ => None,
            }),
    )
}
