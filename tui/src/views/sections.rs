//! The tables of the cluster view: nodes, releases, pods, summaries and objects.

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::event::ReleaseStatus;
use fleet_twin_model::pod::Network;
use fleet_twin_model::{Duration, Time};
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::ClusterView;
use ratatui::text::Span;

use super::{rows, summaries};
use crate::theme::{self, BAD, BUSY, FAINT, GOOD, PLAIN, span};

pub(super) struct Section {
    pub headings: &'static [&'static str],
    pub items: Vec<Item>,
}

/// One row of a table.
pub(super) struct Item {
    pub subject: Subject,
    pub cells: Vec<Span<'static>>,
    pub is_failing: bool,
}

pub(super) fn build(scene: &Scene, cluster: &ClusterView, clock: Time) -> Vec<Section> {
    vec![
        nodes(cluster, clock),
        releases(cluster),
        pods(scene, cluster, clock),
        summaries(scene, cluster, clock),
        objects(cluster),
    ]
}

fn nodes(cluster: &ClusterView, clock: Time) -> Section {
    let items = cluster.nodes.iter().map(|node| {
        let down = node.downtime(clock);
        let is_lost = node.was_ready && !node.ready;
        let outage = |down: Duration| {
            if node.is_network_known() {
                span(down.to_string(), PLAIN)
            } else {
                span("-", FAINT)
            }
        };
        let cells = vec![
            span(&*node.name, PLAIN),
            if node.ready {
                span("Ready", GOOD)
            } else {
                span("NotReady", if is_lost { BAD } else { BUSY })
            },
            match node.network {
                Network::Up => span("up", GOOD),
                Network::Absent if !node.is_network_known() => span("-", FAINT),
                Network::Absent => span("none yet", BUSY),
                Network::AgentDown => span("agent down", BUSY),
                Network::Down => span("DOWN", BAD),
            },
            outage(down.network),
            outage(down.agent),
        ];
        Item {
            subject: Subject::Node(node.name.clone()),
            cells,
            is_failing: is_lost || node.network == Network::Down,
        }
    });
    Section {
        headings: &[
            "NODE",
            "STATUS  ",
            "NETWORK   ",
            "NETWORK-DOWN",
            "AGENT-DOWN",
        ],
        items: items.collect(),
    }
}

fn releases(cluster: &ClusterView) -> Section {
    let present = cluster
        .releases
        .iter()
        .filter(|(_, release)| release.newest.is_some() || release.owner.is_some());
    let items = present.map(|(key, release)| {
        let newest = release.newest.as_deref();
        let status = newest.map(|newest| newest.status);
        let revision = newest
            .map(|newest| newest.revision)
            .filter(|revision| *revision > 0);
        let cells = vec![
            span(key.as_str(), PLAIN),
            span(newest.map_or("-", |newest| &newest.version), PLAIN),
            span(
                revision.map_or("-".into(), |revision| revision.to_string()),
                PLAIN,
            ),
            match status {
                Some(ReleaseStatus::Deployed) => span("deployed", GOOD),
                Some(ReleaseStatus::Failed) => span("failed", BAD),
                other => span(
                    other.map_or("not installed".into(), |status| status.to_string()),
                    BUSY,
                ),
            },
            span(release.owner.as_deref().unwrap_or("-"), PLAIN),
        ];
        Item {
            subject: Subject::Release(key.clone()),
            cells,
            is_failing: status == Some(ReleaseStatus::Failed),
        }
    });
    Section {
        headings: &["RELEASE", "VERSION", "REV", "STATUS", "OWNER"],
        items: items.collect(),
    }
}

fn pods(scene: &Scene, cluster: &ClusterView, clock: Time) -> Section {
    let pods = cluster
        .workloads
        .iter()
        .flat_map(|(workload_name, workload)| {
            workload.pods.iter().map(move |pod| (workload_name, pod))
        });
    let items = pods.map(|(workload_name, pod)| {
        let (created, restarts) =
            scene.pod_creation_and_crashes(cluster, &workload_name.namespace, &pod.name);
        let is_failing = pod.status.is_failing();
        let style = match (is_failing, pod.ready) {
            (true, _) => BAD,
            (_, true) => GOOD,
            _ => BUSY,
        };
        let cells = vec![
            span(format!("{}/{}", workload_name.namespace, pod.name), PLAIN),
            span(if pod.ready { "1/1" } else { "0/1" }, style),
            span(format!("{:11}", pod.status), style),
            span(restarts.to_string(), PLAIN),
            span(theme::age(clock - created), PLAIN),
            span(pod.node.as_deref().unwrap_or("<none>"), FAINT),
        ];
        Item {
            subject: Subject::Pod(workload_name.clone(), pod.name.clone()),
            cells,
            is_failing,
        }
    });
    Section {
        headings: &["POD", "READY", "STATUS", "RESTARTS", "AGE", "NODE"],
        items: items.collect(),
    }
}

fn summaries(scene: &Scene, cluster: &ClusterView, clock: Time) -> Section {
    let mut items = Vec::new();
    rows::groups(scene, cluster, |group| {
        items.extend(group.iter().enumerate().map(|(index, entry)| {
            let mut cells = summaries::cells(
                scene,
                *entry,
                rows::transition_part(index, group.len()),
                clock,
            );
            cells.remove(rows::Column::Cluster as usize);
            Item {
                subject: Subject::Summary(entry.profile.clone()),
                cells,
                is_failing: entry.stage() == Stage::Failed,
            }
        }));
    });
    Section {
        headings: &["SUMMARY", "FEATURE", "STATUS", "VERSION", "AGE", "MESSAGE"],
        items,
    }
}

fn objects(cluster: &ClusterView) -> Section {
    let items = cluster.objects.iter().map(|(key, object)| {
        let release = object
            .release
            .as_ref()
            .map_or("-", |release| release.as_str());
        let cells = vec![
            span(key.path(), PLAIN),
            span(&*key.kind, PLAIN),
            span(release, FAINT),
        ];
        Item {
            subject: Subject::Object(key.clone()),
            cells,
            is_failing: false,
        }
    });
    Section {
        headings: &["OBJECT", "KIND", "RELEASE"],
        items: items.collect(),
    }
}
