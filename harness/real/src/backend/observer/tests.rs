use fleet_twin_model::pod::{PodChange, PodName, PodStatus, WorkloadTarget};
use fleet_twin_model::{ClusterTopology, Cni, Time};
use serde_json::json;

use super::*;
use crate::cluster::{Kind, Presence};

/// An observer of an empty cluster whose first lists are complete.
fn started(cni: Cni) -> ClusterObserver {
    let topology = ClusterTopology {
        cni,
        ..ClusterTopology::default()
    };
    let forecast = Forecast {
        clusters: vec![ClusterForecast::new("a/b".into(), topology)],
        named_objects: BTreeSet::new(),
        named_workloads: BTreeSet::new(),
        ended: Time::ZERO,
        is_complete: true,
    };
    let mut observer = ClusterObserver::new(&forecast, &forecast.clusters[0]);
    let daemon_sets = observer.cache.watch(Topic::Objects(daemon_set_kind()));
    observer.handle(WatchEvent::Current(daemon_sets));
    observer.handle(WatchEvent::Current(Topic::Workloads));
    observer
}

fn daemon_set_kind() -> Kind {
    Kind::built_in("apps/v1", "DaemonSet")
}

fn node(ready: bool) -> WatchEvent {
    let name = "one".into();
    WatchEvent::Workload(Change::Node { name, ready })
}

/// One field of each emitted change of this type.
fn emitted(observer: &mut ClusterObserver, change_type: &str, field: &str) -> Vec<Value> {
    let changes = observer.take_changes();
    changes
        .iter()
        .map(|change| json!(change))
        .filter(|change| change["type"] == change_type)
        .map(|change| change[field].clone())
        .collect()
}

#[test]
fn a_node_loses_its_network_with_the_agents_workload_and_not_with_its_pod() {
    let mut observer = started(Cni::None);
    let pod = json!({"hostNetwork": true, "volumes": [{"hostPath": {"path": "/etc/cni/net.d"}}]});
    let agent = json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "agent", "namespace": "kube-system"},
        "spec": {"template": {"spec": pod}},
    });
    let name = Arc::new(WorkloadName {
        namespace: "kube-system".into(),
        workload: "agent".into(),
        kind: "DaemonSet".into(),
    });
    observer.handle(node(false));
    observer.handle(WatchEvent::Object {
        kind: daemon_set_kind(),
        object: Arc::new(agent),
        presence: Presence::Present,
    });
    observer.handle(WatchEvent::Workload(Change::Workload {
        name: name.clone(),
        target: Some(WorkloadTarget {
            pods: 1,
            revision: 0,
        }),
    }));
    for ready in [true, false, true] {
        observer.handle(WatchEvent::Workload(Change::Pod(PodChange {
            of: name.clone(),
            name: PodName::Given("agent-1".into()),
            node: Some("one".into()),
            status: PodStatus::Running,
            ready,
            revision: 0,
            ready_pods: 0,
            pod_counts_digest: 0,
        })));
    }
    observer.handle(WatchEvent::Workload(Change::Workload {
        name,
        target: None,
    }));
    assert_eq!(
        emitted(&mut observer, "network", "state"),
        ["absent", "up", "agentDown", "up", "down"]
    );
}

#[test]
fn a_probe_that_never_ran_is_an_unknown() {
    let mut observer = started(Cni::Default);
    observer.probe.is_requested = true;
    observer.handle(node(true));
    observer.conclude();
    assert_eq!(
        emitted(&mut observer, "unknown", "cause"),
        ["the probe's client never reached its server"]
    );
}
