//! Rules for the references between profiles, and for selectors that can match no cluster.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{ObjectKey, Profile, written};
use fleet_twin_yaml::Origin;

use crate::findings::Findings;
use crate::{Repository, Rule};

pub(super) fn check(repository: &Repository<'_>, findings: &mut Findings) {
    // Known profiles include those that other profiles deploy, and refused ones, which are reported already.
    let renderings = repository
        .profiles
        .iter()
        .flat_map(|profile| profile.renderings());
    let deployed = renderings
        .flat_map(|(rendering, _)| &rendering.objects)
        .map(|object| &object.manifest);
    let objects = repository
        .objects
        .values()
        .chain(&repository.input.refused)
        .chain(deployed);
    let mut known = BTreeSet::new();
    let mut needed = BTreeSet::new();
    for object in objects.filter(|object| object.key().group.ends_with("projectsveltos.io")) {
        known.insert(&**object.key());
        needed.extend(written::prerequisites(object));
    }
    for (index, profile) in repository.profiles.iter().enumerate() {
        check_names(profile, &known, findings);
        check_cycle(repository, index, findings);
        check_replaced_prerequisites(repository, index, findings);
        if !needed.contains(&*profile.key.name) {
            check_selector(repository, profile, findings);
        }
    }
}

fn check_names(profile: &Profile, known: &BTreeSet<&ObjectKey>, findings: &mut Findings) {
    let own = profile.key.path();
    for (index, key) in profile
        .prerequisites()
        .enumerate()
        .filter(|(_, key)| !known.contains(key))
    {
        let cause = format!(
            "{own} depends on {key}, which is not in the input, and without it waits for ever"
        );
        findings.add(
            Rule::UnknownDependency,
            missing_profile(
                &profile.at("dependsOn").index(index),
                cause,
                &key,
                profile,
                known,
            ),
        );
    }
    for (index, key) in profile.predecessors().enumerate() {
        let origin = profile.at("transitionFrom").index(index);
        if key == *profile.key {
            let problem = Diagnostic::at(
                &origin,
                format!("{own} names itself in transitionFrom, which protects nothing"),
            );
            findings.add(
                Rule::UnknownPredecessor,
                problem.help("name the profile that it replaces"),
            );
        } else if !known.contains(&key) {
            let cause = format!(
                "{own} has transitionFrom {key}, which is not in the input; Sveltos ignores that silently"
            );
            findings.add(
                Rule::UnknownPredecessor,
                missing_profile(&origin, cause, &key, profile, known),
            );
        }
    }
    for (index, key) in profile
        .sets()
        .enumerate()
        .filter(|(_, key)| !known.contains(key))
    {
        let problem = Diagnostic::at(
            &profile.at("setRefs").index(index),
            format!("{key} is not in the input"),
        );
        findings.add_unknown(problem.help("add the file that defines it"));
    }
}

fn missing_profile(
    origin: &Origin,
    cause: String,
    wanted: &ObjectKey,
    referrer: &Profile,
    known: &BTreeSet<&ObjectKey>,
) -> Diagnostic {
    let problem = Diagnostic::at(origin, cause);
    let others = known
        .iter()
        .filter(|key| Profile::is_profile(key) && ***key != *referrer.key);
    if let Some(other) = others.clone().find(|key| key.name == wanted.name) {
        return problem.help(format!(
            "{other} does not count: both must be of one kind, and in one namespace"
        ));
    }
    let siblings =
        others.filter(|key| key.kind == wanted.kind && key.namespace == wanted.namespace);
    let otherwise = "correct the name, or lint the file that defines it as well";
    problem.suggest_or(&wanted.name, siblings.map(|key| &*key.name), otherwise)
}

/// Reports the shortest cycle through a profile, unless an earlier profile is in that cycle and so has reported it.
fn check_cycle(repository: &Repository<'_>, start: usize, findings: &mut Findings) {
    let mut came_from = BTreeMap::new();
    let mut pending = VecDeque::from([start]);
    while !came_from.contains_key(&start)
        && let Some(index) = pending.pop_front()
    {
        let prerequisites = repository.profiles[index].prerequisites();
        for next in prerequisites
            .filter_map(|key| repository.index_of(&key))
            .filter(|next| *next >= start)
        {
            if let Entry::Vacant(entry) = came_from.entry(next) {
                entry.insert(index);
                pending.push_back(next);
            }
        }
    }
    let Some(&last) = came_from.get(&start) else {
        return;
    };
    let backward = std::iter::successors(Some(last), |index| {
        (*index != start).then(|| came_from[index])
    });
    let mut members: Vec<&Profile> = backward.map(|index| &*repository.profiles[index]).collect();
    members.reverse();
    members.push(members[0]);
    let entry = members[0]
        .prerequisites()
        .position(|key| key == *members[1].key)
        .unwrap_or(0);
    let path: Vec<String> = members.iter().map(|profile| profile.key.path()).collect();
    let cause = format!(
        "dependsOn is a cycle, whose profiles wait for ever: {}",
        path.join(" -> ")
    );
    let problem = Diagnostic::at(&members[0].at("dependsOn").index(entry), cause);
    findings.add(
        Rule::DependencyCycle,
        problem.help("remove one of the entries; Sveltos does not detect cycles"),
    );
}

fn check_replaced_prerequisites(
    repository: &Repository<'_>,
    index: usize,
    findings: &mut Findings,
) {
    let profile = &repository.profiles[index];
    for (entry, key) in profile
        .predecessors()
        .enumerate()
        .filter(|(_, key)| *key != *profile.key)
    {
        if repository.index_of(&key).is_some_and(|predecessor| {
            repository
                .with_prerequisites([index])
                .contains(&predecessor)
        }) {
            let new = profile.key.path();
            let old = key.path();
            let cause =
                format!("{new} replaces {old} and also depends on it, so {old} is never removed");
            let problem = Diagnostic::at(&profile.at("transitionFrom").index(entry), cause);
            findings.add(
                Rule::TransitionDeadlock,
                problem.help(format!("take {old} out of dependsOn")),
            );
        }
    }
}

fn check_selector(repository: &Repository<'_>, profile: &Profile, findings: &mut Findings) {
    let selector = &profile.choice.selector;
    let name = profile.key.path();
    if selector.minimal_labels().is_some()
        || !profile.choice.named.is_empty()
        || profile.sets().next().is_some()
    {
        return;
    }
    // An empty selector is also how a predecessor is retired.
    if selector.is_empty()
        && repository
            .profiles
            .iter()
            .any(|other| other.transitions_from(&profile.key))
    {
        return;
    }
    let (cause, help) = if selector.is_empty() {
        let help = "name a label under clusterSelector.matchLabels, or list clusterRefs";
        (
            format!("{name} has an empty selector, which matches no cluster rather than all"),
            help,
        )
    } else {
        (
            format!("no labels can satisfy the selector of {name}, {selector}"),
            "all requirements must hold at once",
        )
    };
    findings.add(
        Rule::EmptySelector,
        Diagnostic::at(&profile.at("clusterSelector"), cause).help(help),
    );
}
