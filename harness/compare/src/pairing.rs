//! Which cluster of one run is compared with which of the other.
//!
//! `maxUpdate` picks its clusters at random. So where a profile sets it, clusters with the same labels may trade places.

use std::collections::BTreeMap;

use fleet_twin_model::{Digest, Name};

use super::facts::Fact;
use super::stages::Stage;

/// The clusters that both runs have, each once on each side.
pub(super) fn pairs<'a>(first: &'a Stage, second: &'a Stage) -> Vec<[&'a Name; 2]> {
    let mut classes: BTreeMap<_, Vec<&Name>> = BTreeMap::new();
    for (name, cluster) in first
        .clusters
        .iter()
        .filter(|(name, _)| second.clusters.contains_key(*name))
    {
        let namespace = name.split_once('/').map(|(namespace, _)| namespace);
        let alone = (!first.is_rationed && !second.is_rationed).then_some(name);
        classes
            .entry((alone, namespace, &cluster.labels))
            .or_default()
            .push(name);
    }
    let mut pairs = Vec::new();
    for names in classes.into_values() {
        let mut free = [names.clone(), names];
        match_by(&mut free, &mut pairs, |side, name| {
            (name, story([first, second][side], name))
        });
        match_by(&mut free, &mut pairs, |side, name| {
            story([first, second][side], name)
        });
        match_by(&mut free, &mut pairs, |_, name| name);
        match_by(&mut free, &mut pairs, |_, _| ());
    }
    pairs
}

/// Pairs those of the free clusters that have equal keys.
fn match_by<'a, K: Ord>(
    free: &mut [Vec<&'a Name>; 2],
    pairs: &mut Vec<[&'a Name; 2]>,
    key: impl Fn(usize, &'a Name) -> K,
) {
    let mut theirs: BTreeMap<K, Vec<&Name>> = BTreeMap::new();
    free[1]
        .drain(..)
        .rev()
        .for_each(|name| theirs.entry(key(1, name)).or_default().push(name));
    free[0].retain(|ours| {
        let partner = theirs.get_mut(&key(0, ours)).and_then(Vec::pop);
        pairs.extend(partner.map(|partner| [*ours, partner]));
        partner.is_none()
    });
    free[1].extend(theirs.into_values().flatten());
}

/// Equal for clusters on which the same happened.
fn story(stage: &Stage, name: &Name) -> Digest {
    Digest::of_set(
        stage.clusters[name]
            .facts
            .iter()
            .filter_map(|(subject, fact)| match fact {
                Fact::Words(words) => Some(Digest::of(&(subject.to_string(), words))),
                _ => None,
            }),
    )
}
