//! Rules for two claims to one release or one object on a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_engine::preview::{PreviewObject, Rendering};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{ObjectKey, Profile, ReleaseKey};
use fleet_twin_model::wording::some_of;
use fleet_twin_yaml::Origin;

use crate::findings::Findings;
use crate::generated::may_never_meet;
use crate::{Repository, Rule};

/// The profiles on a cluster, each with its rendering for that cluster.
type ClusterProfiles<'a> = Vec<(&'a Profile, &'a Arc<Rendering>)>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Target<'a> {
    Release(&'a ReleaseKey),
    /// An object, and whether it is in the management cluster.
    Object(&'a ObjectKey, bool),
}

struct Claim<'a> {
    profile: &'a Profile,
    rendering: &'a Rendering,
    entry: &'a Origin,
    /// The index of the claim among the rendering's releases, or among its objects.
    position: usize,
    object: Option<&'a PreviewObject>,
}

pub(super) fn check(repository: &Repository<'_>, findings: &mut Findings) {
    let on_cluster = |index: usize| -> ClusterProfiles<'_> {
        let profiles = repository.clusters[index]
            .profiles
            .iter()
            .map(|profile| &repository.profiles[*profile]);
        profiles
            .filter(|profile| !profile.spec.is_dry_run())
            .map(|profile| (&**profile, &profile.renderings_by_cluster[&index]))
            .collect()
    };
    // Clusters that get the same renderings have the same conflicts. Addresses only group them.
    let mut alike: BTreeMap<Vec<*const Rendering>, Vec<usize>> = BTreeMap::new();
    for index in 0..repository.clusters.len() {
        let addresses = on_cluster(index)
            .iter()
            .map(|(_, rendering)| Arc::as_ptr(rendering))
            .collect();
        alike.entry(addresses).or_default().push(index);
    }
    for clusters in alike.values() {
        let on_cluster = on_cluster(clusters[0]);
        for (target, claims) in claims(&on_cluster)
            .iter()
            .filter(|(_, claims)| claims.len() > 1)
        {
            for (profile, rule, problem) in find_conflicts(target, claims, &on_cluster) {
                findings.add_for(profile, repository.names(clusters), rule, problem);
            }
        }
    }
}

fn claims<'a>(on_cluster: &ClusterProfiles<'a>) -> BTreeMap<Target<'a>, Vec<Claim<'a>>> {
    let mut claims: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(profile, rendering) in on_cluster {
        let releases = rendering
            .releases
            .iter()
            .map(|chart| (Target::Release(&chart.release), &chart.entry, None));
        let objects = rendering.objects.iter().map(|object| {
            (
                Target::Object(object.manifest.key(), object.is_local),
                &object.entry,
                Some(object),
            )
        });
        for (position, (target, entry, object)) in releases.enumerate().chain(objects.enumerate()) {
            claims.entry(target).or_default().push(Claim {
                profile,
                rendering,
                entry,
                position,
                object,
            });
        }
    }
    claims
}

fn find_conflicts<'a>(
    target: &Target<'_>,
    claims: &[Claim<'a>],
    on_cluster: &ClusterProfiles<'_>,
) -> Vec<(&'a Profile, Rule, Diagnostic)> {
    let target = match target {
        Target::Release(release) => format!("release {release}"),
        Target::Object(key, _) => key.to_string(),
    };
    let mut found = Vec::new();
    for (index, claim) in claims.iter().enumerate() {
        let are_rivals = |other: &&Claim<'_>| {
            !claim.profile.transitions_from(&other.profile.key)
                && !other.profile.transitions_from(&claim.profile.key)
                && !may_never_meet(claim.profile, other.profile)
        };
        let winner = claims
            .iter()
            .filter(are_rivals)
            .filter(|other| other.profile.spec.tier() < claim.profile.spec.tier());
        if let Some(winner) = winner.min_by_key(|other| other.profile.spec.tier()) {
            if let Some(problem) = blocked_by_override(&target, claim, winner, on_cluster) {
                found.push((claim.profile, Rule::OverrideBlocks, problem));
            }
        } else if let Some(problem) = claims[..index]
            .iter()
            .filter(are_rivals)
            .find_map(|earlier| same_tier_conflict(&target, earlier, claim))
        {
            found.push((claim.profile, Rule::TierConflict, problem));
        }
    }
    found
}

fn same_tier_conflict(target: &str, first: &Claim<'_>, second: &Claim<'_>) -> Option<Diagnostic> {
    let ours = second.profile.key.path();
    let theirs = first.profile.key.path();
    let place = first.entry;
    if first.profile.key != second.profile.key {
        let tier = first.profile.spec.tier();
        if tier != second.profile.spec.tier() {
            return None;
        }
        let cause = format!(
            "{ours} and {theirs} ({place}) both want {target} at tier {tier}; the first to arrive keeps it, and the other fails"
        );
        let help = "give the one that should win a lower tier, or keep their selectors apart";
        return Some(Diagnostic::at(second.entry, cause).help(help));
    }
    let cause = match first.object.zip(second.object) {
        None => {
            format!(
                "{ours} lists {target} here and at {place}, and the two entries undo each other"
            )
        }
        Some((a, b)) if a.reference != b.reference && a.tier == b.tier => {
            format!(
                "{ours} gets {target} from both {} and {}, and conflicts with itself",
                a.reference, b.reference
            )
        }
        Some(_) => return None,
    };
    Some(Diagnostic::at(second.entry, cause).help("keep one of the two"))
}

/// Losing to a lower tier is intended. This reports the content and the dependents that the loss also blocks.
fn blocked_by_override(
    target: &str,
    loser: &Claim<'_>,
    winner: &Claim<'_>,
    on_cluster: &ClusterProfiles<'_>,
) -> Option<Diagnostic> {
    let continues = loser.profile.spec.continue_on_conflict;
    let later: Vec<String> = match loser.object {
        None if continues => Vec::new(),
        None => {
            let later = loser.rendering.releases.iter().skip(loser.position + 1);
            later
                .map(|chart| format!("release {}", chart.release))
                .collect()
        }
        // Sveltos goes on only within the reference that has the conflict.
        Some(lost) => {
            let later = loser.rendering.objects.iter().skip(loser.position + 1);
            let later = later.filter(|object| {
                object.feature == lost.feature && object.is_local == lost.is_local
            });
            later
                .filter(|object| !continues || object.reference != lost.reference)
                .map(|object| object.manifest.key().to_string())
                .collect()
        }
    };
    let dependents = on_cluster
        .iter()
        .filter(|(profile, _)| profile.prerequisites().any(|key| key == *loser.profile.key));
    let stopped: Vec<String> = later
        .into_iter()
        .chain(dependents.map(|(profile, _)| profile.key.to_string()))
        .collect();
    if stopped.is_empty() {
        return None;
    }
    let loser_name = loser.profile.key.path();
    let winner_name = winner.profile.key.path();
    let cause = format!(
        "{winner_name} takes {target} from {loser_name}, which then fails and holds up {}",
        some_of(&stopped)
    );
    let help = "move what is overridden into a profile of its own, on which nothing depends";
    Some(Diagnostic::at(loser.entry, cause).help(help))
}
