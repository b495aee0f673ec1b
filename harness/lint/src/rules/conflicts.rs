//! Two claims to one release or one object on a cluster.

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

/// The profiles on a cluster, with what each gives it.
type Deployers<'a> = Vec<(&'a Profile, &'a Arc<Rendering>)>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Prize<'a> {
    Release(&'a ReleaseKey),
    /// An object, and whether it is in the management cluster.
    Object(&'a ObjectKey, bool),
}

struct Claim<'a> {
    profile: &'a Profile,
    rendering: &'a Rendering,
    entry: &'a Origin,
    /// Its place among the rendering's releases, or among its objects.
    position: usize,
    object: Option<&'a PreviewObject>,
}

pub(super) fn check(repository: &Repository<'_>, findings: &mut Findings) {
    let deployers = |index: usize| -> Deployers<'_> {
        let profiles = repository.clusters[index]
            .profiles
            .iter()
            .map(|it| &repository.profiles[*it]);
        profiles
            .filter(|profile| !profile.spec.is_dry_run())
            .map(|it| (&**it, &it.reach[&index]))
            .collect()
    };
    // Clusters that get the same renderings have the same conflicts. Addresses only group them.
    let mut alike: BTreeMap<Vec<*const Rendering>, Vec<usize>> = BTreeMap::new();
    for index in 0..repository.clusters.len() {
        alike
            .entry(
                deployers(index)
                    .iter()
                    .map(|(_, it)| Arc::as_ptr(it))
                    .collect(),
            )
            .or_default()
            .push(index);
    }
    for clusters in alike.values() {
        let deployers = deployers(clusters[0]);
        for (prize, claims) in claims(&deployers)
            .iter()
            .filter(|(_, claims)| claims.len() > 1)
        {
            for (profile, rule, problem) in contest(prize, claims, &deployers) {
                findings.add_for(profile, repository.names(clusters), rule, problem);
            }
        }
    }
}

fn claims<'a>(deployers: &Deployers<'a>) -> BTreeMap<Prize<'a>, Vec<Claim<'a>>> {
    let mut claims: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(profile, rendering) in deployers {
        let releases = rendering
            .releases
            .iter()
            .map(|it| (Prize::Release(&it.release), &it.entry, None));
        let objects = rendering.objects.iter().map(|it| {
            (
                Prize::Object(it.manifest.key(), it.is_local),
                &it.entry,
                Some(it),
            )
        });
        for (position, (prize, entry, object)) in releases.enumerate().chain(objects.enumerate()) {
            claims.entry(prize).or_default().push(Claim {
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

fn contest<'a>(
    prize: &Prize<'_>,
    claims: &[Claim<'a>],
    deployers: &Deployers<'_>,
) -> Vec<(&'a Profile, Rule, Diagnostic)> {
    let prize = match prize {
        Prize::Release(release) => format!("release {release}"),
        Prize::Object(key, _) => key.to_string(),
    };
    let mut found = Vec::new();
    for (index, claim) in claims.iter().enumerate() {
        let are_rivals = |other: &&Claim<'_>| {
            !claim.profile.succeeds(&other.profile.key)
                && !other.profile.succeeds(&claim.profile.key)
                && !may_never_meet(claim.profile, other.profile)
        };
        let winner = claims
            .iter()
            .filter(are_rivals)
            .filter(|other| other.profile.spec.tier() < claim.profile.spec.tier());
        if let Some(winner) = winner.min_by_key(|other| other.profile.spec.tier()) {
            found.extend(
                overridden(&prize, claim, winner, deployers)
                    .map(|it| (claim.profile, Rule::OverrideBlocks, it)),
            );
        } else if let Some(problem) = claims[..index]
            .iter()
            .filter(are_rivals)
            .find_map(|it| tie(&prize, it, claim))
        {
            found.push((claim.profile, Rule::TierConflict, problem));
        }
    }
    found
}

fn tie(prize: &str, first: &Claim<'_>, second: &Claim<'_>) -> Option<Diagnostic> {
    let (ours, theirs, place) = (
        second.profile.key.path(),
        first.profile.key.path(),
        first.entry,
    );
    if first.profile.key != second.profile.key {
        let tier =
            Some(first.profile.spec.tier()).filter(|tier| *tier == second.profile.spec.tier())?;
        let cause = format!(
            "{ours} and {theirs} ({place}) both want {prize} at tier {tier}; the first to arrive keeps it, and the other fails"
        );
        let help = "give the one that should win a lower tier, or keep their selectors apart";
        return Some(Diagnostic::at(second.entry, cause).help(help));
    }
    let cause = match first.object.zip(second.object) {
        None => {
            format!("{ours} lists {prize} here and at {place}, and the two entries undo each other")
        }
        Some((a, b)) if a.reference != b.reference && a.tier == b.tier => {
            format!(
                "{ours} gets {prize} from both {} and {}, and conflicts with itself",
                a.reference, b.reference
            )
        }
        Some(_) => return None,
    };
    Some(Diagnostic::at(second.entry, cause).help("keep one of the two"))
}

/// Losing to a lower tier is meant. What else it stops is not.
fn overridden(
    prize: &str,
    loser: &Claim<'_>,
    winner: &Claim<'_>,
    deployers: &Deployers<'_>,
) -> Option<Diagnostic> {
    let goes_on = loser.profile.spec.continue_on_conflict;
    let later: Vec<String> = match loser.object {
        None => {
            let later = loser
                .rendering
                .releases
                .iter()
                .skip(loser.position + 1)
                .filter(|_| !goes_on);
            later.map(|it| format!("release {}", it.release)).collect()
        }
        // Sveltos goes on only within the reference that has the conflict.
        Some(lost) => {
            let later = loser.rendering.objects.iter().skip(loser.position + 1);
            let later =
                later.filter(|it| it.feature == lost.feature && it.is_local == lost.is_local);
            later
                .filter(|it| !goes_on || it.reference != lost.reference)
                .map(|it| it.manifest.key().to_string())
                .collect()
        }
    };
    let dependents = deployers
        .iter()
        .filter(|(it, _)| it.prerequisites().any(|key| key == *loser.profile.key));
    let stopped: Vec<String> = later
        .into_iter()
        .chain(dependents.map(|(it, _)| it.key.to_string()))
        .collect();
    let (loser_name, winner_name) = (loser.profile.key.path(), winner.profile.key.path());
    let cause = format!(
        "{winner_name} takes {prize} from {loser_name}, which then fails and holds up {}",
        some_of(&stopped)
    );
    let help = "move what is overridden into a profile of its own, on which nothing depends";
    (!stopped.is_empty()).then(|| Diagnostic::at(loser.entry, cause).help(help))
}
