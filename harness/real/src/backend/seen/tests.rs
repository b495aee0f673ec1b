use fleet_twin_model::pod::{PodChange, PodName, PodStatus, WorkloadTarget};
use fleet_twin_model::{Cni, Time};
use serde_json::{Value, json};

use super::*;
use crate::cluster::Kind;

fn started(cni: Cni) -> Seen {
    let (releases, uninstalled, objects, deleted, listed) = Default::default();
    let shape = ClusterTopology {
        cni,
        ..ClusterTopology::default()
    };
    let cluster = ClusterNeeds {
        name: "a/b".into(),
        shape,
        releases,
        uninstalled,
        objects,
        deleted,
        listed,
    };
    let (clusters, subjects, workloads) = Default::default();
    let mut seen = Seen::new(
        &Needs {
            clusters,
            subjects,
            workloads,
            ended: Time::ZERO,
            is_complete: true,
        },
        &cluster,
    );
    seen.caught_up(&Watch::Pods);
    seen
}

/// One field of each event of a type that has been told.
fn told(seen: &Seen, kind: &str, fields: &[&str]) -> Vec<String> {
    let events = seen
        .told
        .iter()
        .map(|change| json!(change))
        .filter(|event| event["type"] == kind);
    let words = |event: Value| {
        fields
            .iter()
            .map(|field| event[field].to_string().replace('"', ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    events.map(words).collect()
}

#[test]
fn a_node_loses_its_network_with_the_agents_workload_and_not_with_its_pod() {
    let mut seen = started(Cni::None);
    let pod = json!({"hostNetwork": true, "volumes": [{"hostPath": {"path": "/etc/cni/net.d"}}]});
    let marks = json!({"name": "agent", "namespace": "kube-system"});
    let agent = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": marks, "spec": {"template": {"spec": pod}}});
    let name = Arc::new(WorkloadName {
        namespace: "kube-system".into(),
        workload: "agent".into(),
        kind: "DaemonSet".into(),
    });
    seen.saw(Change::Node {
        name: "one".into(),
        ready: false,
    });
    seen.saw_object(
        &Kind::built_in("apps/v1", "DaemonSet"),
        Arc::new(agent),
        true,
    );
    seen.saw(Change::Workload {
        name: name.clone(),
        target: Some(WorkloadTarget {
            pods: 1,
            revision: 0,
        }),
    });
    for ready in [true, false, true] {
        let (of, name, node) = (
            name.clone(),
            PodName::Given("agent-1".into()),
            Some("one".into()),
        );
        seen.saw(Change::Pod(PodChange {
            of,
            name,
            node,
            status: PodStatus::Running,
            ready,
            revision: 0,
            ready_pods: 0,
            census: 0,
        }));
    }
    seen.saw(Change::Workload { name, target: None });
    assert_eq!(
        told(&seen, "network", &["state"]),
        ["absent", "up", "agentDown", "up", "down"]
    );
}

#[test]
fn a_probe_that_never_ran_is_an_unknown() {
    let mut seen = started(Cni::Default);
    seen.probe = Probe::wanted();
    seen.saw(Change::Node {
        name: "one".into(),
        ready: true,
    });
    seen.conclude();
    assert_eq!(
        told(&seen, "unknown", &["cause"]),
        ["the probe's client never reached its server"]
    );
}
