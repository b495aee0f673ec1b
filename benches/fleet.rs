//! Whole runs at fleet scale, the loading of a large export, and the program from start to exit.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use fleet_twin_bench::{Cleanup, measure};
use fleet_twin_input::bench_workloads::{Workload, app};
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_timeline::judge::Verdict;
use serde_json::{Value, json};

/// The benchmarks use the same allocator as the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXPORT_BYTES: usize = 50_000_000;

fn runs(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fleet");
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100));
    for (workload, clusters, profiles) in [
        (Workload::Converge, 10_000, 10),
        (Workload::Upgrade, 10_000, 10),
        (Workload::OneAtATime, 10_000, 1),
        (Workload::Transition, 10_000, 2),
        (Workload::Templated, 10_000, 1),
        (Workload::Blocked, 1000, 1),
    ] {
        let run_once = |_| {
            let measurement = measure(workload, clusters, profiles, Cleanup::Free)
                .expect("it is within the limits");
            assert_eq!(measurement.verdict, Verdict::Passed);
            Duration::from_secs_f64(measurement.seconds)
        };
        group.bench_function(format!("{workload} {clusters}x{profiles}"), |bencher| {
            bencher.iter_custom(|times| (0..times).map(run_once).sum())
        });
    }
    group.finish();
}

/// Returns the output of `kubectl get -o yaml` for ten profiles and enough clusters to fill `EXPORT_BYTES`.
fn export() -> String {
    let mut text = "apiVersion: v1\nkind: List\nitems:\n".to_owned();
    let add = |text: &mut String, api: &str, kind: &str, mut object: Value| {
        object["apiVersion"] = format!("{api}.projectsveltos.io/v1beta1").into();
        object["kind"] = kind.into();
        object["metadata"]["creationTimestamp"] = "2026-01-05T10:00:00Z".into();
        object["metadata"]["uid"] = format!("00000000-0000-4000-8000-{:012}", text.len()).into();
        *text += &serde_yaml::to_string(&[object]).expect("JSON is YAML");
    };
    for index in 0..10 {
        let profile =
            json!({"metadata": {"name": format!("app-{index}")}, "spec": app(index, "1.0.0")});
        add(&mut text, "config", "ClusterProfile", profile);
    }
    for cluster in (1..).map(|number| format!("edge-{number}")) {
        let metadata = json!({"name": cluster, "namespace": "default", "labels": {"env": "prod"}});
        add(
            &mut text,
            "lib",
            "SveltosCluster",
            json!({"metadata": metadata, "status": {"ready": true}}),
        );
        for index in 0..10 {
            let name = format!("app-{index}");
            let profile_label = "projectsveltos.io/cluster-profile-name";
            let summary = json!({
                "metadata": {"name": format!("{name}-sveltos-{cluster}"), "namespace": "default", "labels": {profile_label: name}},
                "spec": {
                    "clusterNamespace": "default", "clusterName": cluster, "clusterType": "Sveltos",
                    "clusterProfileSpec": app(index, "1.0.0"),
                },
                "status": {
                    "featureSummaries": [{"featureID": "Helm", "status": "Provisioned"}],
                    "helmReleaseSummaries": [{"releaseName": name, "releaseNamespace": "apps", "status": "Managing"}],
                },
            });
            add(&mut text, "config", "ClusterSummary", summary);
        }
        if text.len() >= EXPORT_BYTES {
            break;
        }
    }
    text
}

fn loading(criterion: &mut Criterion) {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("export.yaml");
    let mut group = criterion.benchmark_group("load");
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100));
    let written = std::sync::Once::new();
    group.bench_function("50 MB export", |bencher| {
        written
            .call_once(|| std::fs::write(&path, export()).expect("the target folder is writable"));
        bencher.iter(|| {
            Scenario::from_manifests(std::slice::from_ref(&path), &Overrides::default())
                .expect("it is valid")
        })
    });
    group.finish();
}

fn process(criterion: &mut Criterion) {
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let text =
        std::fs::read_to_string(built_in.join("cilium-transition.yaml")).expect("it is there");
    let mut scenario: Value = serde_yaml::from_str(&text).expect("it is YAML");
    scenario["fleet"][0]["count"] = 20.into();
    scenario["manifests"] = json!([built_in.join("manifests/cilium-transition.yaml")]);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cilium-20.yaml");
    std::fs::write(&path, scenario.to_string()).expect("the target folder is writable");
    criterion.bench_function("process/cilium-transition on 20 clusters", |bencher| {
        bencher.iter(|| {
            let output = Command::new(env!("CARGO_BIN_EXE_fleet-twin"))
                .arg("run")
                .arg(&path)
                .args(["--seed", "1"])
                .output();
            assert!(output.expect("the program starts").status.success());
        })
    });
}

criterion_group!(benches, runs, loading, process);
criterion_main!(benches);
