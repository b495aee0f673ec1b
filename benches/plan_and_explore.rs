//! `plan` and `explore`, on all cores. Each is timed from the files on disk to the text of its answer.

use std::path::Path;
use std::sync::Arc;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use fleet_twin_explore::{Search, Shard};
use fleet_twin_files::Disk;
use fleet_twin_input::bench_workloads::app;
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::Seed;
use fleet_twin_plan::{Policy, Proposal, Request};
use fleet_twin_timeline::judge::Verdict;
use serde_json::json;
use tempfile::TempDir;

/// The benchmarks use the same allocator as the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLUSTERS: usize = 1000;
const PROFILES: u16 = 30;
const SEEDS: u64 = 2000;

/// Every profile matches every cluster. The new state upgrades the first `upgraded`, and lacks the last.
fn repository(upgraded: u16) -> TempDir {
    let folder = TempDir::new().expect("there is a temporary folder");
    let write = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).expect("it can be written")
    };
    let profile = |index, version| {
        let api_version = "config.projectsveltos.io/v1beta1";
        let metadata = json!({"name": format!("app-{index}")});
        format!(
            "{}\n---\n",
            json!({"apiVersion": api_version, "kind": "ClusterProfile", "metadata": metadata, "spec": app(index, version)})
        )
    };
    let cluster = |number| {
        let metadata = json!({"name": format!("edge-{number}"), "labels": {"env": "prod"}});
        format!(
            "{}\n---\n",
            json!({"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "metadata": metadata})
        )
    };
    write("clusters.yaml", (1..=CLUSTERS).map(cluster).collect());
    write(
        "before.yaml",
        (0..PROFILES).map(|index| profile(index, "1.0.0")).collect(),
    );
    write(
        "after.yaml",
        (0..PROFILES - 1)
            .map(|index| profile(index, if index < upgraded { "2.0.0" } else { "1.0.0" }))
            .collect(),
    );
    let chart = json!({"name": "demo/app", "workloads": [{"kind": "Deployment", "replicas": 2}, {"kind": "DaemonSet"}]});
    write(
        "fleet.yaml",
        json!({"manifests": ["clusters.yaml"], "charts": [chart], "steps": ["settle"]}).to_string(),
    );
    folder
}

fn plan(folder: &Path) -> String {
    let [before, after, fleet] =
        ["before.yaml", "after.yaml", "fleet.yaml"].map(|name| vec![folder.join(name)]);
    let proposal = Proposal::read(&Request {
        before,
        after,
        fleet,
        ..Request::default()
    })
    .expect("the input is valid");
    let plan = proposal
        .plan(&Policy::default())
        .expect("the change can be played");
    let text = plan.render(fleet_twin_plan::Format::Text { verbose: false });
    assert!(
        text.contains("uninstalls app-29 on 1000 clusters"),
        "{text}"
    );
    text
}

fn explore(faults: bool) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/cilium-transition.yaml");
    let scenario = Scenario::load(Arc::new(Disk), &path, &Overrides::default())
        .expect("the scenario is valid");
    let search = Search {
        first: Seed(1),
        seeds: SEEDS,
        shard: Shard::default(),
        faults,
    };
    let exploration =
        fleet_twin_explore::explore(&scenario, search, || {}).expect("the scenario can be played");
    assert_eq!(exploration.verdict(), Verdict::Passed);
    exploration.render(fleet_twin_explore::Format::Text)
}

fn plan_and_explore(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("plan_and_explore");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for (name, upgraded) in [("plan_1000x30", 1), ("plan_1000x30_all_change", PROFILES)] {
        let folder = repository(upgraded);
        group.bench_function(name, |bencher| bencher.iter(|| plan(folder.path())));
    }
    group.throughput(Throughput::Elements(SEEDS));
    for (name, faults) in [("explore_cilium", false), ("explore_cilium_faults", true)] {
        group.bench_function(name, |bencher| bencher.iter(|| explore(faults)));
    }
    group.finish();
}

criterion_group!(benches, plan_and_explore);
criterion_main!(benches);
