//! Why something is in its state: a chain of causes, across profiles and clusters, down to the roots.

mod blame;
mod place;
mod profiles;
mod reason;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ReleaseKey};
use fleet_twin_model::event::{ClusterId, FaultKind, UnknownScope};
use fleet_twin_model::pod::{Network, PodName, WorkloadName};

pub use self::place::Place;
pub use self::reason::Reason;
use fleet_twin_model::wording::count;
use fleet_twin_timeline::profiles::Matching;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::{ClusterView, SummaryView};

use super::{Progress, Scene, Subject};

/// One link of a chain. It explains the nearest link before it that is less deep.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    /// 0 for what was asked about.
    pub depth: usize,
    /// Where it is.
    pub cluster: ClusterId,
    /// In words, not yet escaped.
    pub text: String,
    /// Whether it stands in the way, and nothing further explains it.
    pub is_root: bool,
    /// What kind of thing it is.
    pub reason: Reason,
    /// Where that is written.
    pub place: Option<Place>,
}

impl Cause {
    fn at(&mut self, place: Option<impl Into<Place>>) {
        self.place = place.map(Into::into);
    }
}

impl Scene {
    /// Why the subject is as it is.
    pub fn why(&self, id: ClusterId, subject: &Subject) -> Vec<Cause> {
        let Some(cluster) = self.fleet.cluster(id) else {
            return Vec::new();
        };
        let mut chain = Chain {
            scene: self,
            causes: Vec::new(),
            seen: BTreeSet::new(),
            path: Vec::new(),
            matchings: BTreeMap::new(),
        };
        match subject {
            Subject::Cluster => chain.cluster(cluster),
            Subject::Summary(profile) => chain.summary(cluster, profile, 0),
            Subject::Release(key) => chain.release(cluster, key, 0),
            Subject::Node(name) => chain.node(cluster, name, 0),
            Subject::Pod(of, name) => chain.pod(cluster, of, name),
            Subject::Object(key) => chain.origin(cluster, cluster.objects.get(key), 0),
        }
        let mut causes = chain.causes;
        for index in 1..causes.len() {
            causes[index - 1].is_root &= causes[index].depth <= causes[index - 1].depth;
        }
        causes
    }

    /// How each profile stands to the cluster.
    pub fn matchings(&self, cluster: &ClusterView) -> BTreeMap<Name, Matching> {
        self.fleet
            .matchings(cluster, !self.details(cluster).unready)
    }
}

/// Whether a message names the profile, or one of its summaries.
pub(super) fn mentions(message: &str, profile: &str) -> bool {
    let name = profile.rsplit('/').next().unwrap_or(profile);
    let mut words = message.split_whitespace();
    let (first, second) = (words.next().unwrap_or_default(), words.next());
    let rest = first
        .trim_start_matches("p--")
        .strip_prefix(name)
        .unwrap_or_default();
    (first.ends_with("Profile") && second == Some(name))
        || rest.starts_with("-sveltos-")
        || rest.starts_with("-capi-")
}

struct Chain<'a> {
    scene: &'a Scene,
    causes: Vec<Cause>,
    /// The summaries that have been told of, and those that lead to the present link.
    seen: BTreeSet<(ClusterId, Name)>,
    path: Vec<(ClusterId, Name)>,
    matchings: BTreeMap<ClusterId, Rc<BTreeMap<Name, Matching>>>,
}

impl Chain<'_> {
    fn fact(&mut self, cluster: &ClusterView, depth: usize, text: String) -> &mut Cause {
        self.obstacle(cluster, depth, Reason::Fact, text)
    }

    fn obstacle(
        &mut self,
        cluster: &ClusterView,
        depth: usize,
        reason: Reason,
        text: String,
    ) -> &mut Cause {
        let is_root = reason != Reason::Fact;
        self.causes.push_mut(Cause {
            depth,
            cluster: cluster.handle.id,
            text,
            is_root,
            reason,
            place: None,
        })
    }

    fn matchings(&mut self, cluster: &ClusterView) -> Rc<BTreeMap<Name, Matching>> {
        self.matchings
            .entry(cluster.handle.id)
            .or_insert_with(|| Rc::new(self.scene.matchings(cluster)))
            .clone()
    }

    fn cluster(&mut self, cluster: &ClusterView) {
        let mut summaries: Vec<&SummaryView> = cluster.summaries.iter().collect();
        summaries.sort_by_key(|it| {
            (
                it.waiting.is_none(),
                std::cmp::Reverse(it.stage()),
                &it.profile,
            )
        });
        let matchings = self.matchings(cluster);
        // The timeline does not mark a profile that is being deleted, but all its summaries are leaving.
        let is_going = |it: Progress| {
            it.leaving > 0
                && it
                    == Progress {
                        leaving: it.leaving,
                        ..Progress::default()
                    }
        };
        let expected = matchings
            .iter()
            .filter(|(name, it)| it.verdict.is_ok() && !is_going(self.scene.progress(name)));
        let names: Vec<&Name> = summaries
            .iter()
            .map(|it| &it.profile)
            .chain(expected.map(|it| it.0))
            .collect();
        for name in &names {
            if !self.seen.contains(&(cluster.handle.id, (*name).clone())) {
                self.summary(cluster, name, 0);
            }
        }
        if names.is_empty() {
            self.fact(
                cluster,
                0,
                format!("no profile has a summary on {}", cluster.short_name()),
            );
        }
        for (by, reason) in &cluster.stalls {
            self.obstacle(
                cluster,
                0,
                Reason::of(reason.kind),
                format!("{by} is stuck: {reason}"),
            );
        }
        if let Some(unknown) = cluster.unknown(&UnknownScope::Cluster) {
            self.obstacle(
                cluster,
                0,
                Reason::Unknown,
                format!("other profiles may match: {}", unknown.cause),
            );
        }
        if summaries
            .iter()
            .all(|summary| summary.stage() == Stage::Done)
        {
            self.surroundings(cluster, None, 0);
        }
    }

    /// What is wrong in the cluster itself. Workloads of the releases of other profiles are left out.
    fn surroundings(&mut self, cluster: &ClusterView, profile: Option<&Name>, depth: usize) {
        self.conditions(cluster, depth, |_| true);
        for node in cluster
            .nodes
            .iter()
            .filter(|node| !node.ready && (node.was_ready || node.network != Network::Absent))
        {
            self.obstacle(
                cluster,
                depth,
                Reason::Cluster,
                format!("node {} is NotReady", node.name),
            );
        }
        for (name, workload) in &cluster.workloads {
            let release = cluster
                .owner_of(name)
                .and_then(|object| cluster.releases.get(object.release.as_ref()?));
            let owner = release.and_then(|release| release.owner.as_ref());
            let is_foreign = profile
                .zip(owner)
                .is_some_and(|(ours, theirs)| ours != theirs);
            if let Some(pod) = workload
                .pods
                .iter()
                .find(|pod| !pod.ready)
                .filter(|_| !is_foreign)
            {
                let WorkloadName {
                    kind,
                    namespace,
                    workload: name,
                } = &**name;
                let (ready, all) = (workload.ready_pods(), count(workload.pods.len(), "pod"));
                let example = format!("{} is {} and not ready", pod.name, pod.status);
                self.obstacle(
                    cluster,
                    depth,
                    Reason::Cluster,
                    format!("{kind} {namespace}/{name} has {ready} of {all} ready: {example}"),
                );
            }
        }
    }

    fn conditions(
        &mut self,
        cluster: &ClusterView,
        depth: usize,
        matters: impl Fn(FaultKind) -> bool,
    ) {
        let (details, name) = (self.scene.details(cluster), cluster.short_name());
        let origin = |path: [&str; 2]| {
            Some(
                self.scene
                    .fleet
                    .registration(cluster)?
                    .origin()
                    .key(path[0])
                    .key(path[1]),
            )
        };
        // A set heeds this, and a profile does not. So it explains a failure, and is none by itself.
        let registration = self.scene.fleet.registration(cluster).filter(|_| depth > 0);
        let is_down =
            registration.is_some_and(|it| it.body()["status"]["connectionStatus"] == "Down");
        let states = [
            (
                is_down,
                Reason::Cluster,
                "reported as Down",
                origin(["status", "connectionStatus"]),
            ),
            (
                details.unready,
                Reason::Cluster,
                "not ready",
                origin(["status", "ready"]),
            ),
            (
                details.paused,
                Reason::Pause,
                "paused",
                origin(["spec", "paused"]),
            ),
        ];
        for (_, reason, state, origin) in states.into_iter().filter(|(holds, ..)| *holds) {
            self.obstacle(cluster, depth, reason, format!("cluster {name} is {state}"))
                .at(origin);
        }
        for kind in details.faults.iter().filter(|kind| matters(**kind)) {
            self.obstacle(
                cluster,
                depth,
                Reason::Cluster,
                format!("the fault {kind} is injected on {name}"),
            );
        }
    }

    fn release(&mut self, cluster: &ClusterView, key: &ReleaseKey, depth: usize) {
        let release = cluster.releases.get(key);
        let state = release.and_then(|release| release.newest.as_ref()).map_or(
            "not installed".into(),
            |newest| {
                format!(
                    "{} at {}, revision {}",
                    newest.status, newest.version, newest.revision
                )
            },
        );
        let owner = release.and_then(|release| release.owner.as_ref());
        let manager = owner.map_or("no profile", |owner| owner);
        self.fact(
            cluster,
            depth,
            format!("release {key} is {state}; {manager} manages it"),
        );
        let matchings = self.matchings(cluster);
        let wants = |name: &&Name| {
            self.scene.fleet.profiles[*name]
                .outline
                .releases
                .contains(key)
        };
        let matching = matchings
            .iter()
            .filter(|(_, it)| it.verdict.is_ok())
            .map(|(name, _)| name);
        let others: Vec<&Name> = matching
            .filter(wants)
            .filter(|name| Some(*name) != owner)
            .collect();
        for name in owner.into_iter().chain(others) {
            if !self.seen.contains(&(cluster.handle.id, name.clone())) {
                self.summary(cluster, name, depth + 1);
            }
        }
    }

    fn node(&mut self, cluster: &ClusterView, name: &Name, depth: usize) {
        let Some(node) = cluster.nodes.iter().find(|node| node.name == *name) else {
            return;
        };
        let network = match node.network {
            _ if !node.is_network_known() => "its pod network is not observed",
            Network::Up => "its pod network is up",
            Network::Absent => "no CNI has run on it yet",
            Network::AgentDown => "its CNI agent is down, so new pods cannot start",
            Network::Down => "its CNI is gone",
        };
        let text = format!(
            "node {name} is {}, and {network}",
            if node.ready { "Ready" } else { "NotReady" }
        );
        if node.ready && (node.network == Network::Up || !node.is_network_known()) {
            self.fact(cluster, depth, text);
            return;
        }
        self.obstacle(cluster, depth, Reason::Cluster, text);
        self.conditions(cluster, depth + 1, |kind| {
            matches!(kind, FaultKind::NodeDown | FaultKind::PodsCrash)
        });
    }

    fn pod(&mut self, cluster: &ClusterView, of: &WorkloadName, name: &PodName) {
        let Some(pod) = cluster.pod(of, name) else {
            return;
        };
        if pod.ready {
            self.fact(
                cluster,
                0,
                format!("pod {name} is {} and ready", pod.status),
            );
        } else {
            self.obstacle(
                cluster,
                0,
                Reason::Cluster,
                format!("pod {name} is {} and not ready", pod.status),
            );
            self.conditions(cluster, 1, |kind| {
                matches!(kind, FaultKind::PodsCrash | FaultKind::Slow)
            });
            let troubled = cluster.nodes.iter().filter(|node| {
                !node.ready || (node.network != Network::Up && node.is_network_known())
            });
            for node in
                troubled.filter(|node| pod.node.as_ref().is_none_or(|own| *own == node.name))
            {
                self.node(cluster, &node.name, 1);
            }
        }
        self.origin(cluster, cluster.owner_of(of), 0);
    }

    /// Who put an object there.
    fn origin(&mut self, cluster: &ClusterView, object: Option<&LiveObject>, depth: usize) {
        let Some(object) = object else { return };
        let key = object.manifest.key();
        if let Some(release) = &object.release {
            self.fact(cluster, depth, format!("{key} is part of a release"));
            self.release(cluster, release, depth + 1);
        } else if let Some(owner) = object
            .stamp
            .as_ref()
            .and_then(|stamp| stamp.profile(&cluster.handle.name))
        {
            self.fact(cluster, depth, format!("{key} is deployed by a profile"));
            self.summary(cluster, &owner, depth + 1);
        } else {
            self.fact(cluster, depth, format!("{key} is not managed by Sveltos"));
        }
    }
}
