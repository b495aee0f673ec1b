//! What `why` has found out. It serializes as the JSON output, so its names are a released format.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_input::scenario::INJECTED_STEP;
use fleet_twin_model::Name;
use fleet_twin_model::api::{Labels, ReleaseKey};
use fleet_twin_model::event::{ClusterId, ReleaseStatus, Settlement, Unknown, UnknownScope};
use fleet_twin_model::matching::Mismatch;
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::profiles::Matching;
use fleet_twin_timeline::view::{Blocker, ClusterView};
use serde::Serialize;

use crate::{Cause, Place, Reason, Scene, Subject};

/// Why one cluster is in its state.
#[derive(Serialize)]
pub struct Answer {
    pub(super) cluster: Name,
    #[serde(flatten)]
    pub(super) place: Option<Place>,
    pub(super) state: State,
    /// Whether the statuses are those that an export records, rather than the twin's.
    pub(super) exported: bool,
    pub(super) labels: Arc<Labels>,
    pub(super) profiles: Vec<ProfileRow>,
    pub(super) releases: Vec<ReleaseRow>,
    pub(super) causes: Vec<CauseRow>,
    /// What holds up this cluster and others too.
    pub(super) shared: Vec<Blocker>,
    pub(super) unknown: Vec<Unknown>,
    /// For an export: where the twin expects the cluster to end up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) forecast: Option<Forecast>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    /// No profile matches it.
    Idle,
    Converged,
    /// The fleet has settled, and something stands in its way.
    Blocked,
    /// It has not settled, or an export cannot say whether it has.
    Pending,
    Flapping,
    Unknown,
}

#[derive(Serialize)]
pub(super) struct Forecast {
    pub state: State,
    pub causes: Vec<CauseRow>,
}

#[derive(Serialize)]
pub(super) struct ProfileRow {
    pub name: Name,
    pub matches: bool,
    /// Whether it has a summary on the cluster.
    pub deployed: bool,
    pub reason: String,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Serialize)]
pub(super) struct ReleaseRow {
    pub name: ReleaseKey,
    pub version: Option<Name>,
    pub status: Option<ReleaseStatus>,
    pub owner: Option<Claimant>,
    /// The other profiles that match the cluster and list it.
    pub rivals: Vec<Claimant>,
}

#[derive(Serialize)]
pub(super) struct Claimant {
    pub profile: Name,
    pub tier: i32,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(PartialEq, Serialize)]
pub(super) struct CauseRow {
    pub depth: usize,
    pub cluster: Name,
    pub kind: Reason,
    pub text: String,
    pub root: bool,
    #[serde(flatten)]
    pub place: Option<Place>,
}

impl Answer {
    pub(super) fn new(
        scene: &Scene,
        id: ClusterId,
        subject: &Subject,
        settled: Option<Settlement>,
    ) -> Self {
        let (fleet, cluster) = (&scene.fleet, &scene.fleet[id]);
        let matchings = scene.matchings(cluster);
        let row = |Cause {
                       depth,
                       cluster,
                       text,
                       is_root,
                       reason,
                       place,
                   }| CauseRow {
            cluster: fleet[cluster].handle.name.clone(),
            kind: reason,
            root: is_root,
            depth,
            text,
            place,
        };
        let causes: Vec<CauseRow> = scene.why(id, subject).into_iter().map(row).collect();
        let is_asked = |name: &Name| match subject {
            Subject::Summary(profile) => profile == name,
            Subject::Release(release) => fleet
                .profiles
                .get(name)
                .is_some_and(|it| it.outline.releases.contains(release)),
            _ => true,
        };
        let mut profiles: Vec<_> = matchings
            .iter()
            .filter(|(name, _)| is_asked(name))
            .collect();
        profiles.sort_by_key(|(name, it)| {
            (
                it.verdict.is_err(),
                cluster.summary(name).is_none(),
                distance(it),
            )
        });
        let mut releases = releases(scene, cluster, &matchings);
        releases.retain(|row| match subject {
            Subject::Release(release) => row.name == *release,
            _ => {
                *subject == Subject::Cluster
                    || row
                        .owner
                        .iter()
                        .chain(&row.rivals)
                        .any(|it| is_asked(&it.profile))
            }
        });
        let mut shared = fleet.blockers();
        shared.retain(|it| {
            it.is_cause && it.clusters.len() > 1 && it.clusters.contains(&cluster.handle.name)
        });
        shared.retain(|blocker| is_asked(&blocker.profile));
        let doubts = cluster
            .unknowns
            .iter()
            .filter(|(scope, _)| !matches!(scope, UnknownScope::Pods { .. }));
        let mut unknown: Vec<Unknown> = fleet
            .unknown
            .iter()
            .chain(doubts.map(|(_, it)| it))
            .cloned()
            .collect();
        unknown.sort();
        unknown.dedup();
        // A cluster that `--labels` makes up is in no file.
        let written = fleet
            .registration(cluster)
            .map(|it| it.origin())
            .filter(|it| it.file() != INJECTED_STEP);
        Self {
            cluster: cluster.handle.name.clone(),
            place: written.map(|origin| origin.clone().into()),
            state: state(&causes, cluster, settled),
            exported: false,
            labels: cluster.labels.clone(),
            profiles: profiles
                .into_iter()
                .map(|(name, it)| ProfileRow::new(name, it, cluster))
                .collect(),
            forecast: None,
            releases,
            causes,
            shared,
            unknown,
        }
    }

    /// This answer is an export's, and `simulated` is what the twin makes of that.
    pub(super) fn exported(self, simulated: Self) -> Self {
        let forecast = Some(Forecast {
            state: simulated.state,
            causes: simulated.causes,
        });
        Self {
            exported: true,
            forecast,
            unknown: simulated.unknown,
            ..self
        }
    }

    /// A blocked cluster is an answer too. Only what is unknown leaves no verdict.
    pub fn verdict(&self) -> Verdict {
        let is_open = self.state == State::Unknown || (!self.exported && !self.unknown.is_empty());
        if is_open {
            Verdict::Unknown
        } else {
            Verdict::Passed
        }
    }
}

impl ProfileRow {
    fn new(name: &Name, Matching { profile, verdict }: &Matching, cluster: &ClusterView) -> Self {
        let (reason, field) = match verdict {
            Ok(ground) => (ground.to_string(), ground.field()),
            Err(miss) => (miss.to_string(), miss.field()),
        };
        let deployed = cluster.summary(name).is_some();
        Self {
            name: name.clone(),
            matches: verdict.is_ok(),
            deployed,
            reason,
            place: profile.at(field).into(),
        }
    }
}

/// How many labels keep a profile from matching.
fn distance(matching: &Matching) -> usize {
    match &matching.verdict {
        Ok(_) | Err(Mismatch::NotReady) => 0,
        Err(Mismatch::Labels(unmet)) => unmet.len(),
        Err(_) => usize::MAX,
    }
}

fn state(causes: &[CauseRow], cluster: &ClusterView, settled: Option<Settlement>) -> State {
    let mut roots = causes.iter().filter(|cause| cause.root).peekable();
    match settled {
        Some(Settlement::Flapping) if roots.peek().is_some() => State::Flapping,
        _ if roots.peek().is_none() && cluster.summaries.is_empty() => State::Idle,
        _ if roots.peek().is_none() => State::Converged,
        _ if roots.all(|root| root.kind == Reason::Unknown) => State::Unknown,
        Some(_) => State::Blocked,
        None => State::Pending,
    }
}

fn releases(
    scene: &Scene,
    cluster: &ClusterView,
    matchings: &BTreeMap<Name, Matching>,
) -> Vec<ReleaseRow> {
    let mut wanted: BTreeMap<&ReleaseKey, Vec<&Name>> = BTreeMap::new();
    let present = cluster
        .releases
        .iter()
        .filter(|(_, it)| it.owner.is_some() || it.installed().is_some());
    wanted.extend(present.map(|(key, _)| (key, Vec::new())));
    for (name, _) in matchings
        .iter()
        .filter(|(_, it)| it.verdict.is_ok() && !it.profile.spec.is_dry_run())
    {
        for key in scene.fleet.profiles[name]
            .outline
            .releases
            .iter()
            .filter(|key| !key.as_str().contains("{{"))
        {
            wanted.entry(key).or_default().push(name);
        }
    }
    let row = |(key, profiles): (&ReleaseKey, Vec<&Name>)| {
        let claimant = |name: &Name| {
            let profile = &matchings.get(name)?.profile;
            Some(Claimant {
                profile: name.clone(),
                tier: profile.spec.tier(),
                place: profile.chart_origin(key).into(),
            })
        };
        let release = cluster.releases.get(key);
        let (installed, owner) = (
            release.and_then(|it| it.installed()),
            release.and_then(|it| it.owner.as_ref()),
        );
        ReleaseRow {
            name: key.clone(),
            version: installed.map(|newest| newest.version.clone()),
            status: installed.map(|newest| newest.status),
            owner: owner.and_then(claimant),
            rivals: profiles
                .into_iter()
                .filter(|name| Some(*name) != owner)
                .filter_map(claimant)
                .collect(),
        }
    };
    wanted.into_iter().map(row).collect()
}
