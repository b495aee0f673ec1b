//! Tests of `fleet-twin bench`. They check its operation counts, not its wall-clock times.

use rstest::rstest;
use serde_json::Value;

use crate::program::Folder;

fn figures(workload: &str, clusters: u32) -> Value {
    let clusters = clusters.to_string();
    let arguments = [
        "bench",
        "--workload",
        workload,
        "--clusters",
        &clusters,
        "--profiles",
        "2",
        "--format",
        "json",
    ];
    Folder::with(&[]).run(&arguments).exits(0).json()
}

#[rstest]
fn ten_times_the_clusters_is_about_ten_times_the_work(
    #[values(
        "converge",
        "upgrade",
        "one-at-a-time",
        "transition",
        "templated",
        "blocked"
    )]
    workload: &str,
) {
    let small = figures(workload, 40);
    let large = figures(workload, 400);
    assert_eq!(
        (&small["summaries"]["total"], &large["summaries"]["total"]),
        (&80.into(), &800.into())
    );
    for counted in ["reconciles", "jobs", "events"] {
        let [small, large] =
            [&small, &large].map(|figures| figures[counted]["total"].as_u64().unwrap());
        assert!(
            large > small * 7 && large <= small * 13,
            "{small} {counted}, and then {large}"
        );
    }
}

#[test]
fn the_text_gives_every_figure() {
    let output = Folder::with(&[]).run(&["bench", "--clusters", "3", "--profiles", "1"]);
    let measured = regex::Regex::new(r"[\d.]+ (s|MB|a second)\b").unwrap();
    let spaces = regex::Regex::new(" +").unwrap();
    insta::assert_snapshot!(spaces.replace_all(&measured.replace_all(&output.stdout, "N $1"), " "));
}

#[rstest]
#[case(&["--clusters", "0"], "--clusters")]
#[case(&["--clusters", "200001", "--profiles", "1"], "over the limit of 200000")]
#[case(&["--clusters", "100000", "--profiles", "1000"], "over the limit of 2000000")]
fn a_fleet_out_of_bounds_is_refused(#[case] size: &[&str], #[case] cause: &str) {
    let output = Folder::with(&[]).run(&[&["bench"], size].concat()).exits(2);
    assert!(output.stderr.contains(cause), "{}", output.stderr);
}

/// A real controller took 57 s for 10 clusters and 670 s for 100, with ten small charts each.
#[rstest]
#[case("10", 57.0)]
#[case("100", 670.0)]
fn the_modelled_pace_is_near_that_of_a_real_sveltos(#[case] clusters: &str, #[case] measured: f64) {
    let arguments = [
        "bench",
        "--workload",
        "converge",
        "--clusters",
        clusters,
        "--format",
        "json",
    ];
    let modelled = Folder::with(&[]).run(&arguments).exits(0).json()["modelledSeconds"]
        .as_f64()
        .unwrap();
    assert!(
        (measured / 2.0..measured * 2.0).contains(&modelled),
        "{modelled} s"
    );
}
