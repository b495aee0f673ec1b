//! The answer of `why`. It serializes as the JSON output, so its field names are a released format.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_input::scenario::INJECTED_STEP;
use fleet_twin_model::Name;
use fleet_twin_model::api::{Labels, ReleaseKey};
use fleet_twin_model::event::{ClusterId, ReleaseStatus, SettleOutcome, Unknown, UnknownScope};
use fleet_twin_model::matching::Mismatch;
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::profiles::Matching;
use fleet_twin_timeline::view::{Blocker, ClusterView};
use serde::Serialize;

use crate::{Cause, Reason, Scene, SourceLocation, Subject};

/// The explanation of one cluster's state.
#[derive(Serialize)]
pub struct Answer {
    pub(super) cluster: Name,
    #[serde(flatten)]
    pub(super) place: Option<SourceLocation>,
    pub(super) state: State,
    /// Whether the statuses are those that an export records, rather than the twin's.
    pub(super) exported: bool,
    pub(super) labels: Arc<Labels>,
    pub(super) profiles: Vec<ProfileRow>,
    pub(super) releases: Vec<ReleaseRow>,
    pub(super) causes: Vec<CauseRow>,
    /// The blockers that affect other clusters as well as this one.
    pub(super) shared: Vec<Blocker>,
    pub(super) unknown: Vec<Unknown>,
    /// The state in which the twin expects an exported cluster to end up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) forecast: Option<Forecast>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    /// No profile matches the cluster.
    Idle,
    Converged,
    /// The fleet has settled, and something blocks the cluster.
    Blocked,
    /// The cluster has not settled, or an export cannot say whether it has.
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
    /// Whether the profile has a summary on the cluster.
    pub deployed: bool,
    pub reason: String,
    #[serde(flatten)]
    pub place: SourceLocation,
}

#[derive(Serialize)]
pub(super) struct ReleaseRow {
    pub name: ReleaseKey,
    pub version: Option<Name>,
    pub status: Option<ReleaseStatus>,
    pub owner: Option<Claimant>,
    /// The other profiles that match the cluster and list the release.
    pub rivals: Vec<Claimant>,
}

#[derive(Serialize)]
pub(super) struct Claimant {
    pub profile: Name,
    pub tier: i32,
    #[serde(flatten)]
    pub place: SourceLocation,
}

#[derive(PartialEq, Serialize)]
pub(super) struct CauseRow {
    pub depth: usize,
    pub cluster: Name,
    pub kind: Reason,
    pub text: String,
    pub root: bool,
    #[serde(flatten)]
    pub place: Option<SourceLocation>,
}

impl Answer {
    pub(super) fn new(
        scene: &Scene,
        id: ClusterId,
        subject: &Subject,
        settled: Option<SettleOutcome>,
    ) -> Self {
        let fleet = &scene.fleet;
        let cluster = &fleet[id];
        let matchings = scene.matchings(cluster);
        let row = |cause: Cause| CauseRow {
            depth: cause.depth,
            cluster: fleet[cause.cluster].handle.name.clone(),
            kind: cause.reason,
            text: cause.text,
            root: cause.is_root,
            place: cause.place,
        };
        let causes: Vec<CauseRow> = scene.why(id, subject).into_iter().map(row).collect();
        let is_asked = |name: &Name| match subject {
            Subject::Summary(profile) => profile == name,
            Subject::Release(release) => fleet
                .profiles
                .get(name)
                .is_some_and(|view| view.outline.releases.contains(release)),
            _ => true,
        };
        let mut profiles: Vec<_> = matchings
            .iter()
            .filter(|(name, _)| is_asked(name))
            .collect();
        profiles.sort_by_key(|(name, matching)| {
            (
                matching.verdict.is_err(),
                cluster.summary(name).is_none(),
                unmet_label_count(matching),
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
                        .any(|claimant| is_asked(&claimant.profile))
            }
        });
        let mut shared = fleet.blockers();
        shared.retain(|blocker| {
            blocker.is_cause
                && blocker.clusters.len() > 1
                && blocker.clusters.contains(&cluster.handle.name)
                && is_asked(&blocker.profile)
        });

        // A cluster that `--labels` makes up is in no file.
        let written = fleet
            .registration(cluster)
            .map(|manifest| manifest.origin())
            .filter(|origin| origin.file() != INJECTED_STEP);
        Self {
            cluster: cluster.handle.name.clone(),
            place: written.map(|origin| origin.clone().into()),
            state: state(&causes, cluster, settled),
            exported: false,
            labels: cluster.labels.clone(),
            profiles: profiles
                .into_iter()
                .map(|(name, matching)| ProfileRow::new(name, matching, cluster))
                .collect(),
            forecast: None,
            releases,
            causes,
            shared,
            unknown: unknowns(scene, cluster),
        }
    }

    /// Marks this answer as that of an export, and adds the `simulated` answer as its forecast.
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

    /// A blocked cluster is a valid answer. Only an unknown leaves no verdict.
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
            Ok(reason) => (reason.to_string(), reason.field()),
            Err(mismatch) => (mismatch.to_string(), mismatch.field()),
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
fn unmet_label_count(matching: &Matching) -> usize {
    match &matching.verdict {
        Ok(_) | Err(Mismatch::NotReady) => 0,
        Err(Mismatch::Labels(unmet)) => unmet.len(),
        Err(_) => usize::MAX,
    }
}

fn state(causes: &[CauseRow], cluster: &ClusterView, settled: Option<SettleOutcome>) -> State {
    let roots: Vec<&CauseRow> = causes.iter().filter(|cause| cause.root).collect();
    if roots.is_empty() {
        return if cluster.summaries.is_empty() {
            State::Idle
        } else {
            State::Converged
        };
    }
    match settled {
        Some(SettleOutcome::Flapping) => State::Flapping,
        _ if roots.iter().all(|root| root.kind == Reason::Unknown) => State::Unknown,
        Some(_) => State::Blocked,
        None => State::Pending,
    }
}

/// The unknowns of the fleet and of the cluster, other than those about pods.
fn unknowns(scene: &Scene, cluster: &ClusterView) -> Vec<Unknown> {
    let mut unknowns: Vec<Unknown> = scene.fleet.unknown.iter().cloned().collect();
    for (scope, unknown) in &cluster.unknowns {
        if !matches!(scope, UnknownScope::Pods { .. }) {
            unknowns.push(unknown.clone());
        }
    }
    unknowns.sort();
    unknowns.dedup();
    unknowns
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
        .filter(|(_, release)| release.owner.is_some() || release.installed().is_some());
    wanted.extend(present.map(|(key, _)| (key, Vec::new())));
    for (name, matching) in matchings {
        if matching.verdict.is_err() || matching.profile.spec.is_dry_run() {
            continue;
        }
        for key in &scene.fleet.profiles[name].outline.releases {
            if !key.as_str().contains("{{") {
                wanted.entry(key).or_default().push(name);
            }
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
        let installed = release.and_then(|release| release.installed());
        let owner = release.and_then(|release| release.owner.as_ref());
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
