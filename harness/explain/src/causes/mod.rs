//! Explains why something is in its state, as a chain of causes that runs across profiles and clusters down to the root
//! causes.

mod failing_entry;
mod location;
mod profiles;
mod reason;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ReleaseKey};
use fleet_twin_model::event::{ClusterId, FaultKind, UnknownScope};
use fleet_twin_model::pod::{Network, PodName, WorkloadName};

pub use self::location::SourceLocation;
pub use self::reason::Reason;
use fleet_twin_model::wording::count;
use fleet_twin_timeline::profiles::Matching;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::{ClusterView, SummaryView};

use super::{Progress, Scene, Subject};

/// One link of a chain. It explains the nearest link before it that is less deep.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    /// The nesting level, which is 0 for the subject of the question.
    pub depth: usize,
    /// The cluster that this link is about.
    pub cluster: ClusterId,
    /// The description, not yet escaped.
    pub text: String,
    /// Whether this link is an obstacle that no deeper link explains.
    pub is_root: bool,
    pub reason: Reason,
    /// The line of a user's file that this link points at.
    pub place: Option<SourceLocation>,
}

impl Cause {
    fn at(&mut self, place: Option<impl Into<SourceLocation>>) {
        self.place = place.map(Into::into);
    }
}

impl Scene {
    /// Explains the state of `subject` in the cluster `id`.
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
            Subject::Cluster => chain.explain_cluster(cluster),
            Subject::Summary(profile) => chain.explain_summary(cluster, profile, 0),
            Subject::Release(key) => chain.explain_release(cluster, key, 0),
            Subject::Node(name) => chain.explain_node(cluster, name, 0),
            Subject::Pod(workload, name) => chain.explain_pod(cluster, workload, name),
            Subject::Object(key) => chain.explain_owner(cluster, cluster.objects.get(key), 0),
        }
        let mut causes = chain.causes;
        // An obstacle that is followed by a deeper link is explained by it, and so is not a root.
        for index in 1..causes.len() {
            causes[index - 1].is_root &= causes[index].depth <= causes[index - 1].depth;
        }
        causes
    }

    /// Every profile, and why it matches the cluster or why not.
    pub(crate) fn matchings(&self, cluster: &ClusterView) -> BTreeMap<Name, Matching> {
        self.fleet
            .matchings(cluster, !self.details(cluster).unready)
    }
}

/// Whether a message names the profile, or one of its summaries.
pub(super) fn mentions(message: &str, profile: &str) -> bool {
    let name = profile.rsplit('/').next().unwrap_or(profile);
    let mut words = message.split_whitespace();
    let first = words.next().unwrap_or_default();
    let second = words.next();
    let rest = first
        .trim_start_matches("p--")
        .strip_prefix(name)
        .unwrap_or_default();
    (first.ends_with("Profile") && second == Some(name))
        || rest.starts_with("-sveltos-")
        || rest.starts_with("-capi-")
}

/// Builds a chain of causes. Each `explain_*` method appends links at the given depth.
struct Chain<'a> {
    scene: &'a Scene,
    causes: Vec<Cause>,
    /// The summaries that the chain has explained already.
    seen: BTreeSet<(ClusterId, Name)>,
    /// The summaries that lead to the current link, for detecting cycles.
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

    fn explain_cluster(&mut self, cluster: &ClusterView) {
        let mut summaries: Vec<&SummaryView> = cluster.summaries.iter().collect();
        summaries.sort_by_key(|summary| {
            (
                summary.waiting.is_none(),
                std::cmp::Reverse(summary.stage()),
                &summary.profile,
            )
        });
        let matchings = self.matchings(cluster);
        // The timeline does not mark a profile that is being deleted, but all its summaries are leaving.
        let is_being_deleted = |progress: Progress| {
            let only_leaving = Progress {
                leaving: progress.leaving,
                ..Progress::default()
            };
            progress.leaving > 0 && progress == only_leaving
        };
        let mut names: Vec<&Name> = summaries.iter().map(|summary| &summary.profile).collect();
        for (name, matching) in matchings.iter() {
            if matching.verdict.is_ok() && !is_being_deleted(self.scene.progress(name)) {
                names.push(name);
            }
        }
        for name in &names {
            if !self.seen.contains(&(cluster.handle.id, (*name).clone())) {
                self.explain_summary(cluster, name, 0);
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
            self.explain_cluster_problems(cluster, None, 0);
        }
    }

    /// Adds the problems of the cluster itself. Workloads in the releases of other profiles are left out.
    fn explain_cluster_problems(
        &mut self,
        cluster: &ClusterView,
        profile: Option<&Name>,
        depth: usize,
    ) {
        self.explain_conditions(cluster, depth, |_| true);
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
                .object_of_workload(name)
                .and_then(|object| cluster.releases.get(object.release.as_ref()?));
            let owner = release.and_then(|release| release.owner.as_ref());
            let is_foreign = profile
                .zip(owner)
                .is_some_and(|(ours, theirs)| ours != theirs);
            if !is_foreign && let Some(pod) = workload.pods.iter().find(|pod| !pod.ready) {
                let WorkloadName {
                    kind,
                    namespace,
                    workload: name,
                } = &**name;
                let ready = workload.ready_pods();
                let all = count(workload.pods.len(), "pod");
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

    fn explain_conditions(
        &mut self,
        cluster: &ClusterView,
        depth: usize,
        matters: impl Fn(FaultKind) -> bool,
    ) {
        let scene = self.scene;
        let details = scene.details(cluster);
        let name = cluster.short_name();
        let registration = scene.fleet.registration(cluster);
        let mut add = |reason: Reason, state: &str, section: &str, field: &str| {
            let origin = registration.map(|manifest| manifest.origin().key(section).key(field));
            self.obstacle(cluster, depth, reason, format!("cluster {name} is {state}"))
                .at(origin);
        };
        // A ClusterSet heeds the connection status, but a profile does not. So it can explain a failure, and is not
        // one by itself.
        if depth > 0
            && registration
                .is_some_and(|manifest| manifest.body()["status"]["connectionStatus"] == "Down")
        {
            add(
                Reason::Cluster,
                "reported as Down",
                "status",
                "connectionStatus",
            );
        }
        if details.unready {
            add(Reason::Cluster, "not ready", "status", "ready");
        }
        if details.paused {
            add(Reason::Pause, "paused", "spec", "paused");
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

    fn explain_release(&mut self, cluster: &ClusterView, key: &ReleaseKey, depth: usize) {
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
            .filter(|(_, matching)| matching.verdict.is_ok())
            .map(|(name, _)| name);
        let others: Vec<&Name> = matching
            .filter(wants)
            .filter(|name| Some(*name) != owner)
            .collect();
        for name in owner.into_iter().chain(others) {
            if !self.seen.contains(&(cluster.handle.id, name.clone())) {
                self.explain_summary(cluster, name, depth + 1);
            }
        }
    }

    fn explain_node(&mut self, cluster: &ClusterView, name: &Name, depth: usize) {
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
        self.explain_conditions(cluster, depth + 1, |kind| {
            matches!(kind, FaultKind::NodeDown | FaultKind::PodsCrash)
        });
    }

    fn explain_pod(&mut self, cluster: &ClusterView, workload: &WorkloadName, name: &PodName) {
        let Some(pod) = cluster.pod(workload, name) else {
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
            self.explain_conditions(cluster, 1, |kind| {
                matches!(kind, FaultKind::PodsCrash | FaultKind::Slow)
            });
            let troubled = cluster.nodes.iter().filter(|node| {
                !node.ready || (node.network != Network::Up && node.is_network_known())
            });
            for node in
                troubled.filter(|node| pod.node.as_ref().is_none_or(|own| *own == node.name))
            {
                self.explain_node(cluster, &node.name, 1);
            }
        }
        self.explain_owner(cluster, cluster.object_of_workload(workload), 0);
    }

    /// Adds the release or profile that deployed an object.
    fn explain_owner(&mut self, cluster: &ClusterView, object: Option<&LiveObject>, depth: usize) {
        let Some(object) = object else { return };
        let key = object.manifest.key();
        if let Some(release) = &object.release {
            self.fact(cluster, depth, format!("{key} is part of a release"));
            self.explain_release(cluster, release, depth + 1);
        } else if let Some(owner) = object
            .owner
            .as_ref()
            .and_then(|metadata| metadata.profile(&cluster.handle.name))
        {
            self.fact(cluster, depth, format!("{key} is deployed by a profile"));
            self.explain_summary(cluster, &owner, depth + 1);
        } else {
            self.fact(cluster, depth, format!("{key} is not managed by Sveltos"));
        }
    }
}
