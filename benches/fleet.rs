//! Whole runs at fleet scale. Each is timed from the scenario's text to its report.

mod workloads;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use fleet_twin_harness::{Run, Verdict};
use serde_json::{Value, json};

use crate::workloads::{profile, scenario};

/// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn run(clusters: usize, steps: &[Value]) {
    let scenario = scenario(clusters, steps.iter().cloned());
    let mut run = Run::new(&scenario);
    run.play();
    assert_eq!(run.report().verdict(), Verdict::Passed);
}

fn fleet(criterion: &mut Criterion) {
    let reaches = |status| json!({"expect": [{"summary": {"profile": "app-0", "status": status}}]});
    let (settle, unlimited) = (json!("settle"), Value::Null);
    let ten_profiles = (0..10).map(|index| profile(index, "1.0.0", &unlimited));
    let workloads = [
        ("converge_10000x10", 10_000, ten_profiles.chain([settle.clone(), reaches("Provisioned")]).collect()),
        ("max_update_1_10000", 10_000, vec![profile(0, "1.0.0", &json!(1)), settle, reaches("Provisioned")]),
        (
            "blocked_72h_1000",
            1000,
            vec![profile(0, "9.0.0", &unlimited), json!({"wait": "72h"}), reaches("Failed")],
        ),
    ];
    let mut group = criterion.benchmark_group("fleet");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for (name, clusters, steps) in workloads {
        group.bench_function(name, |bencher| bencher.iter(|| run(clusters, &steps)));
    }
    group.finish();
}

criterion_group!(benches, fleet);
criterion_main!(benches);
