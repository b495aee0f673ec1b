//! Generates scenario text with small fleets, profiles that get in each other's way, and edits.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::{collection, option, sample};
use serde_json::{Value, json};

const PROFILES: usize = 4;

/// Each profile keeps its `maxUpdate` through every edit.
pub const MAX_UPDATE: [Option<usize>; PROFILES] = [None, Some(1), Some(2), None];

#[derive(Debug, Clone)]
pub struct Case {
    sveltos: &'static str,
    seed: u64,
    clusters: usize,
    workers: u16,
    profiles: Vec<Value>,
    /// Each edit comes with the milliseconds to wait after it.
    edits: Vec<(Edit, u64)>,
}

#[derive(Debug, Clone)]
enum Edit {
    Track(usize, &'static str),
    TrackAll(&'static str),
    Profile(usize, Value),
    DeleteProfile(usize),
    Content(usize, i32),
    Pause(usize, bool),
    Ready(usize, bool),
    Fault(usize, &'static str),
    Heal,
    Restart,
}

fn track() -> impl Strategy<Value = &'static str> {
    sample::select(&["a", "b", "none"][..])
}

fn chart() -> impl Strategy<Value = (&'static str, Value)> {
    let options = prop_oneof![
        6 => Just(json!({})),
        1 => Just(json!({"wait": true, "timeout": "20s"})),
        1 => Just(json!({"atomic": true, "timeout": "20s"})),
    ];
    (
        sample::select(&["1.0.0", "1.0.0", "2.0.0", "2.0.0", "8.0.0", "9.0.0"][..]),
        options,
    )
}

fn spec() -> impl Strategy<Value = Value> {
    let selector = sample::select(vec![
        json!({"track": "a"}),
        json!({"track": "b"}),
        json!({"env": "prod"}),
        json!({}),
    ]);
    let other = |chance| {
        option::weighted(
            chance,
            (0..PROFILES).prop_map(|index| [format!("p{index}")]),
        )
    };
    let mode = prop_oneof![
        9 => Just("Continuous"),
        1 => Just("OneTime"),
        1 => Just("DryRun"),
        1 => Just("ContinuousWithDriftDetection"),
    ];
    let content = (
        option::weighted(0.7, chart()),
        option::weighted(0.4, chart()),
        option::weighted(0.4, 0..2),
    );
    let flags = (
        prop::bool::weighted(0.2),
        prop::bool::weighted(0.2),
        prop::bool::weighted(0.15),
    );
    let tier = sample::select(&[50, 100, 100][..]);
    let parts = (selector, tier, other(0.2), other(0.3), mode, content, flags);
    parts.prop_map(|parts| {
        let (labels, tier, depends_on, transition_from, mode, content, flags) = parts;
        let (alpha, beta, config_map) = content;
        let (on_conflict, on_error, leaves_policies) = flags;
        let charts = [("alpha", alpha), ("beta", beta)]
            .into_iter()
            .filter_map(|(release, chart)| {
                let (version, options) = chart?;
                Some(chart_entry(release, version, &options))
            });
        let policy_refs = config_map.map(|index| {
            let name = format!("content-{index}");
            json!([{"kind": "ConfigMap", "namespace": "default", "name": name}])
        });
        json!({
            "clusterSelector": {"matchLabels": labels},
            "tier": tier,
            "dependsOn": depends_on,
            "transitionFrom": transition_from,
            "syncMode": mode,
            "helmCharts": charts.collect::<Value>(),
            "policyRefs": policy_refs,
            "continueOnConflict": on_conflict,
            "continueOnError": on_error,
            "stopMatchingBehavior": if leaves_policies { "LeavePolicies" } else { "WithdrawPolicies" },
        })
    })
}

fn chart_entry(release: &str, version: &str, options: &Value) -> Value {
    json!({
        "repositoryURL": "https://charts.example.test",
        "repositoryName": "demo",
        "chartName": "demo/app",
        "chartVersion": version,
        "releaseName": release,
        "releaseNamespace": "apps",
        "options": options,
    })
}

fn edit() -> impl Strategy<Value = Edit> {
    let cluster = || 0..5_usize;
    prop_oneof![
        4 => (cluster(), track()).prop_map(|(cluster, track)| Edit::Track(cluster, track)),
        2 => track().prop_map(Edit::TrackAll),
        4 => (0..PROFILES, spec()).prop_map(|(index, spec)| Edit::Profile(index, spec)),
        1 => (0..PROFILES).prop_map(Edit::DeleteProfile),
        1 => (0..2_usize, -1..3).prop_map(|(index, replicas)| Edit::Content(index, replicas)),
        1 => (cluster(), any::<bool>()).prop_map(|(cluster, paused)| Edit::Pause(cluster, paused)),
        1 => (cluster(), any::<bool>()).prop_map(|(cluster, ready)| Edit::Ready(cluster, ready)),
        1 => (cluster(), sample::select(&["unreachable", "helmFails", "podsCrash", "nodeDown", "slow"][..]))
            .prop_map(|(cluster, kind)| Edit::Fault(cluster, kind)),
        1 => Just(Edit::Heal),
        1 => Just(Edit::Restart),
    ]
}

pub fn case() -> impl Strategy<Value = Case> {
    let pause = prop_oneof![Just(0), 1..200_u64, 200..15_000_u64, 15_000..120_000_u64];
    let versions = sample::select(&["1.9", "1.14", "1.16", "1.16"][..]);
    let workers = sample::select(&[1_u16, 3, 20][..]);
    (
        versions,
        1..1000_u64,
        1..6_usize,
        workers,
        collection::vec(spec(), PROFILES),
        collection::vec((edit(), pause), 0..8),
    )
        .prop_map(|(sveltos, seed, clusters, workers, profiles, edits)| Case {
            sveltos,
            seed,
            clusters,
            workers,
            profiles,
            edits,
        })
}

fn apply(object: &Value) -> Value {
    json!({"apply": {"manifest": object.to_string()}})
}

fn apply_profile(index: usize, spec: &Value) -> Value {
    let mut spec = spec.clone();
    spec["maxUpdate"] = json!(MAX_UPDATE[index]);
    apply(&json!({
        "apiVersion": "config.projectsveltos.io/v1beta1",
        "kind": "ClusterProfile",
        "metadata": {"name": format!("p{index}")},
        "spec": spec,
    }))
}

/// Both ConfigMaps hold the same Deployment. An API server refuses it when `replicas` is negative.
fn apply_content(index: usize, replicas: i32) -> Value {
    let web = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "apps"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web"}},
                "spec": {"containers": [{"name": "web", "image": format!("web:{index}")}]},
            },
        },
    });
    apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": format!("content-{index}")},
        "data": {"web": web.to_string()},
    }))
}

impl Case {
    /// Drops the edits that pause a cluster or make it unready.
    pub fn always_writable(mut self) -> Self {
        self.edits
            .retain(|(edit, _)| !matches!(edit, Edit::Pause(..) | Edit::Ready(..)));
        self
    }

    /// The scenario, with `last` as its last steps.
    pub fn text(&self, last: &[Value]) -> String {
        let mut steps = vec![apply_content(0, 1), apply_content(1, 2)];
        steps.extend(
            self.profiles
                .iter()
                .enumerate()
                .map(|(index, spec)| apply_profile(index, spec)),
        );
        steps.push(json!({"wait": "45s"}));
        let mut present: BTreeSet<usize> = (0..PROFILES).collect();
        let mut has_fault = false;
        for (edit, pause) in &self.edits {
            match edit {
                Edit::Fault(..) => has_fault = true,
                // A `heal` without a fault is an error.
                Edit::Heal if !has_fault => continue,
                Edit::Heal => has_fault = false,
                _ => {}
            }
            steps.extend(self.step(edit, &mut present));
            steps.push(json!({"wait": format!("{pause}ms")}));
        }
        steps.extend(last.iter().cloned());
        let workloads = json!([{"kind": "Deployment", "replicas": 2}, {"kind": "DaemonSet"}]);
        let scenario = json!({
            "sveltos": self.sveltos,
            "seed": self.seed,
            "workers": self.workers,
            "fleet": [{"name": "edge", "count": self.clusters, "nodes": 2, "labels": {"env": "prod", "track": "a"}}],
            "charts": [{"name": "demo/app", "workloads": workloads, "failsToApply": ["9.0.0"], "neverReady": ["8.0.0"]}],
            "invariants": [
                {"noUninstall": {}},
                {"maxUpdating": {"profile": "p1", "clusters": 1}},
                {"maxDegraded": {"clusters": 1}},
                {"maxPodChurn": {"pods": 8}},
                {"never": {"summary": {"profile": "p2", "status": "Failed"}}},
                {"order": {"first": {"summary": {"profile": "p0"}}, "then": {"pods": {"ready": 2}}}},
            ],
            "steps": steps,
        });
        scenario.to_string()
    }

    fn step(&self, edit: &Edit, present: &mut BTreeSet<usize>) -> Option<Value> {
        let name = |cluster: &usize| format!("edge-{}", cluster % self.clusters + 1);
        let patch = |cluster, merge| json!({"patch": {"kind": "SveltosCluster", "name": name(cluster), "merge": merge}});
        Some(match edit {
            Edit::Track(cluster, track) => {
                json!({"label": {"clusters": name(cluster), "set": {"track": track}}})
            }
            Edit::TrackAll(track) => json!({"label": {"set": {"track": track}}}),
            Edit::Profile(index, spec) => {
                present.insert(*index);
                apply_profile(*index, spec)
            }
            Edit::DeleteProfile(index) => {
                json!({"delete": {"kind": "ClusterProfile", "name": format!("p{}", present.take(index)?)}})
            }
            Edit::Content(index, replicas) => apply_content(*index, *replicas),
            Edit::Pause(cluster, paused) => patch(cluster, json!({"spec": {"paused": paused}})),
            Edit::Ready(cluster, ready) => patch(cluster, json!({"status": {"ready": ready}})),
            Edit::Fault(cluster, kind) => {
                json!({"fault": {"clusters": name(cluster), "kind": kind}})
            }
            Edit::Heal => json!({"heal": {}}),
            Edit::Restart => json!("restart"),
        })
    }
}
