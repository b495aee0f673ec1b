//! Why something is in its state: a chain of causes, across profiles and clusters, down to the roots.

use std::collections::BTreeSet;

use fleet_twin_engine::Name;
use fleet_twin_engine::api::{LiveObject, ReleaseKey, Stamp};
use fleet_twin_engine::event::{ClusterId, FaultKind};
use fleet_twin_engine::pod::{Network, PodName, WorkloadName};

use super::{Health, Scene, Stage, Subject};
use crate::view::{ClusterView, SummaryView};
use crate::words::count;

/// How many slot holders a chain follows.
const MOST_HOLDERS: usize = 3;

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
}

impl Scene {
    /// Why the subject is as it is.
    pub fn why(&self, id: ClusterId, subject: &Subject) -> Vec<Cause> {
        let Some(cluster) = self.fleet.cluster(id) else { return Vec::new() };
        let mut chain = Chain { scene: self, causes: Vec::new(), seen: BTreeSet::new() };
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
}

/// Whether a message names the profile, or one of its summaries.
pub(super) fn mentions(message: &str, profile: &str) -> bool {
    let name = profile.rsplit('/').next().unwrap_or(profile);
    let mut words = message.split_whitespace();
    let (first, second) = (words.next().unwrap_or_default(), words.next());
    let rest = first.trim_start_matches("p--").strip_prefix(name).unwrap_or_default();
    (first.ends_with("Profile") && second == Some(name))
        || rest.starts_with("-sveltos-")
        || rest.starts_with("-capi-")
}

struct Chain<'a> {
    scene: &'a Scene,
    causes: Vec<Cause>,
    /// The summaries that have been told of. Profiles can wait for each other in a circle.
    seen: BTreeSet<(ClusterId, Name)>,
}

impl Chain<'_> {
    fn fact(&mut self, cluster: &ClusterView, depth: usize, text: String) {
        self.causes.push(Cause { depth, cluster: cluster.handle.id, text, is_root: false });
    }

    fn obstacle(&mut self, cluster: &ClusterView, depth: usize, text: String) {
        self.causes.push(Cause { depth, cluster: cluster.handle.id, text, is_root: true });
    }

    fn cluster(&mut self, cluster: &ClusterView) {
        let mut summaries: Vec<&SummaryView> = cluster.summaries.iter().collect();
        summaries.sort_by_key(|summary| (summary.waiting.is_none(), std::cmp::Reverse(summary.stage())));
        for summary in summaries {
            if !self.seen.contains(&(cluster.handle.id, summary.profile.clone())) {
                self.summary(cluster, &summary.profile, 0);
            }
        }
        if cluster.summaries.is_empty() {
            self.fact(cluster, 0, format!("no profile has a summary on {}", cluster.short_name()));
        }
        if cluster.summaries.iter().all(|summary| summary.stage() == Stage::Done) {
            self.surroundings(cluster, None, 0);
        }
    }

    fn summary(&mut self, cluster: &ClusterView, profile: &Name, depth: usize) {
        let place = format!("{profile} on {}", cluster.short_name());
        if !self.seen.insert((cluster.handle.id, profile.clone())) {
            return self.obstacle(cluster, depth, format!("{place}: see above"));
        }
        let Some(summary) = cluster.summary(profile) else {
            if self.scene.profile_object(profile).is_none() {
                return self.obstacle(cluster, depth, format!("there is no profile {profile}"));
            }
            self.obstacle(cluster, depth, format!("{place} has no summary yet"));
            return self.slots(cluster, profile, depth + 1);
        };
        if let Some(reason) = &summary.waiting {
            self.obstacle(cluster, depth, format!("{place} waits: {reason}"));
            let depends_on = self.scene.fleet.profiles.get(profile).map(|view| &view.outline.depends_on);
            let mut known = depends_on.into_iter().flatten().chain(self.scene.fleet.profiles.keys());
            let namespace = |name: &Name| name.split_once('/').map(|(namespace, _)| namespace.to_owned());
            let is_awaited =
                |other: &&Name| mentions(reason, other) && namespace(other) == namespace(profile);
            return known
                .find(is_awaited)
                .into_iter()
                .for_each(|other| self.summary(cluster, other, depth + 1));
        }
        let leaving = if summary.leaving { " is being removed" } else { "" };
        let text = format!("{place}{leaving}: {}", statuses(summary));
        if self.scene.is_held(cluster, summary) {
            self.obstacle(cluster, depth, format!("{text}, with an earlier spec"));
            self.slots(cluster, profile, depth + 1);
        } else if summary.stage() == Stage::Done {
            self.fact(cluster, depth, text);
        } else {
            self.obstacle(cluster, depth, text);
            for unknown in cluster.doubts(summary) {
                self.obstacle(cluster, depth + 1, format!("unknown: {}; {}", unknown.cause, unknown.help));
            }
            self.surroundings(cluster, Some(profile), depth + 1);
        }
    }

    fn slots(&mut self, cluster: &ClusterView, profile: &Name, depth: usize) {
        let scene = self.scene;
        let mut holders: Vec<ClusterId> = scene.slot_holders(profile).collect();
        let held = scene.progress(profile).held;
        if held == 0 || holders.is_empty() || holders.contains(&cluster.handle.id) {
            return self.conditions(cluster, depth, |_| true);
        }
        let (held, taken) = (count(held, "cluster"), count(holders.len(), "slot"));
        self.obstacle(cluster, depth, format!("maxUpdate holds back {held}, with {taken} taken"));
        holders.sort_by_key(|id| scene.health(*id) != Health::Failed);
        for holder in holders.iter().take(MOST_HOLDERS) {
            self.summary(&scene.fleet[*holder], profile, depth + 1);
        }
        if holders.len() > MOST_HOLDERS {
            self.fact(cluster, depth + 1, format!("and {} more", holders.len() - MOST_HOLDERS));
        }
    }

    /// What is wrong in the cluster itself. Workloads of the releases of other profiles are left out.
    fn surroundings(&mut self, cluster: &ClusterView, profile: Option<&Name>, depth: usize) {
        self.conditions(cluster, depth, |_| true);
        for node in cluster.nodes.iter().filter(|node| !node.ready && node.network != Network::Absent) {
            self.obstacle(cluster, depth, format!("node {} is NotReady", node.name));
        }
        for (name, workload) in &cluster.workloads {
            let release =
                cluster.owner_of(name).and_then(|object| cluster.releases.get(object.release.as_ref()?));
            let owner = release.and_then(|release| release.owner.as_ref());
            let is_foreign = profile.zip(owner).is_some_and(|(ours, theirs)| ours != theirs);
            if let Some(pod) = workload.pods.iter().find(|pod| !pod.ready).filter(|_| !is_foreign) {
                let WorkloadName { kind, namespace, workload: name } = &**name;
                let (ready, all) = (workload.ready_pods(), count(workload.pods.len(), "pod"));
                let example = format!("{} is {} and not ready", pod.name, pod.status);
                self.obstacle(
                    cluster,
                    depth,
                    format!("{kind} {namespace}/{name} has {ready} of {all} ready: {example}"),
                );
            }
        }
    }

    fn conditions(&mut self, cluster: &ClusterView, depth: usize, matters: impl Fn(FaultKind) -> bool) {
        let (details, name) = (self.scene.details(cluster), cluster.short_name());
        for (_, state) in
            [(details.unready, "not ready"), (details.paused, "paused")].iter().filter(|flag| flag.0)
        {
            self.obstacle(cluster, depth, format!("cluster {name} is {state}"));
        }
        for kind in details.faults.iter().filter(|kind| matters(**kind)) {
            self.obstacle(cluster, depth, format!("the fault {kind} is injected on {name}"));
        }
    }

    fn release(&mut self, cluster: &ClusterView, key: &ReleaseKey, depth: usize) {
        let release = cluster.releases.get(key);
        let state =
            release.and_then(|release| release.newest.as_ref()).map_or("not installed".into(), |newest| {
                format!("{} at {}, revision {}", newest.status, newest.version, newest.revision)
            });
        let owner = release.and_then(|release| release.owner.as_ref());
        let manager = owner.map_or("no profile", |owner| owner);
        self.fact(cluster, depth, format!("release {key} is {state}; {manager} manages it"));
        owner.into_iter().for_each(|owner| self.summary(cluster, owner, depth + 1));
    }

    fn node(&mut self, cluster: &ClusterView, name: &Name, depth: usize) {
        let Some(node) = cluster.nodes.iter().find(|node| node.name == *name) else { return };
        let network = match node.network {
            Network::Up => "its pod network is up",
            Network::Absent => "no CNI has run on it yet",
            Network::AgentDown => "its CNI agent is down, so new pods cannot start",
            Network::Down => "its CNI is gone",
        };
        let text = format!("node {name} is {}, and {network}", if node.ready { "Ready" } else { "NotReady" });
        if node.ready && node.network == Network::Up {
            return self.fact(cluster, depth, text);
        }
        self.obstacle(cluster, depth, text);
        self.conditions(cluster, depth + 1, |kind| {
            matches!(kind, FaultKind::NodeDown | FaultKind::PodsCrash)
        });
    }

    fn pod(&mut self, cluster: &ClusterView, of: &WorkloadName, name: &PodName) {
        let Some(pod) = cluster.pod(of, name) else { return };
        if pod.ready {
            self.fact(cluster, 0, format!("pod {name} is {} and ready", pod.status));
        } else {
            self.obstacle(cluster, 0, format!("pod {name} is {} and not ready", pod.status));
            self.conditions(cluster, 1, |kind| matches!(kind, FaultKind::PodsCrash | FaultKind::Slow));
            let troubled = cluster.nodes.iter().filter(|node| !node.ready || node.network != Network::Up);
            for node in troubled.filter(|node| pod.node.as_ref().is_none_or(|own| *own == node.name)) {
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
        } else if let Some(owner) = object.stamp.as_ref().and_then(|stamp| owner(stamp, cluster)) {
            self.fact(cluster, depth, format!("{key} is deployed by a profile"));
            self.summary(cluster, &owner, depth + 1);
        } else {
            self.fact(cluster, depth, format!("{key} is not managed by Sveltos"));
        }
    }
}

/// The profile that a stamp names. A Profile is in the namespace of its clusters.
fn owner(stamp: &Stamp, cluster: &ClusterView) -> Option<Name> {
    let claim = &serde_json::json!(stamp)["claim"];
    let name = claim["ownerName"].as_str()?.rsplit('/').next()?;
    let (namespace, _) = cluster.handle.name.split_once('/')?;
    Some(if claim["ownerKind"] == "Profile" { format!("{namespace}/{name}").into() } else { name.into() })
}

fn statuses(summary: &SummaryView) -> String {
    let features = summary.shown_features().map(|feature| match summary.status(feature) {
        None => format!("{feature} has not begun"),
        Some((status, message)) if message.is_empty() => format!("{feature} {status}"),
        Some((status, message)) => format!("{feature} {status}: {}", message.trim_end()),
    });
    let features: Vec<String> = features.collect();
    if features.is_empty() { "nothing to deploy".into() } else { features.join("; ") }
}
