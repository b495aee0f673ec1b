//! The `fleet-twin` program against real API servers.
//!
//! These tests mostly wait, so more of them run at once than there are cores. Rust's own harness cannot be told that
//! for one test program. So `#[test]` has no effect here: a test is a function that [`all_tests`] lists.
#![expect(clippy::unwrap_used, reason = "tests fail by panicking")]

mod backend;
mod certificates;
mod chart_server;
mod charts;
mod cluster;
mod control_plane;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../e2e/fixtures.rs"]
mod fixtures;
mod harness;
mod plan;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../e2e/program.rs"]
mod program;
mod registries;
mod sveltos;
#[path = "../terminal/mod.rs"]
mod terminal;

use std::process::ExitCode;

use libtest_mimic::Trial;

use self::backend::{
    Helm, contract, controllers, export, faults, kind, library, refusals, repository, tui,
};
use self::harness::{cases, test};

fn main() -> ExitCode {
    harness::run(all_tests())
}

fn all_tests() -> Vec<Trial> {
    let needing_programs = tests_on_control_planes()
        .into_iter()
        .chain(tests_of_charts());
    let mut tests: Vec<Trial> = needing_programs
        .map(|test| test.with_ignored_flag(true))
        .collect();
    tests.extend(tests_without_programs());
    tests
}

/// These need `etcd`, the Kubernetes servers, `kubectl`, `kustomize`, `openssl`, `ps`, Helm 4 as `helm` and Helm 3 as
/// `helm3`. Tests start in this order, so the longest come first.
fn tests_on_control_planes() -> Vec<Trial> {
    let helms = [("helm_4", Helm::Four), ("helm_3", Helm::Three)];
    let mut tests = vec![
        // This one also needs Sveltos's add-on controller, named by SVELTOS_CONTROLLER.
        test(sveltos::real_sveltos::a_real_sveltos_does_what_the_twin_does),
        test(sveltos::a_management_cluster_is_played_to_exported_and_watched),
        test(controllers::every_kind_works_as_simulated),
        test(repository::charts_come_from_where_the_profiles_say),
    ];
    tests.extend(cases(
        repository::logins_and_signatures_work_as_in_sveltos,
        helms,
    ));
    tests.extend(cases(contract::real_clusters_keep_it, helms));
    tests.extend([
        test(library::a_lower_tier_takes_a_release_over_and_gives_it_back),
        test(library::a_rollout_takes_one_cluster_at_a_time),
        test(library::a_transition_upgrades_the_cni_in_place),
        test(faults::a_run_that_is_killed_mid_upgrade_leaves_no_helm_and_the_next_recovers),
        test(export::what_it_says_is_deployed_is_there_before_the_first_step),
        test(faults::a_short_outage_is_survived_and_a_long_one_gives_no_verdict),
        test(cluster::calls_and_watches_work_on_a_real_api_server),
        test(faults::the_seconds_in_which_the_probe_fails_are_downtime),
        test(tui::a_run_is_watched_and_steered_and_goes_on_while_paused),
        test(kind::the_fleet_is_created_as_described_and_then_deleted),
        test(refusals::what_is_in_a_cluster_is_safe),
        test(certificates::only_the_very_certificate_of_the_kubeconfig_is_trusted),
    ]);
    tests
}

/// These need `helm`, `kustomize` and `openssl`.
fn tests_of_charts() -> Vec<Trial> {
    let mut tests = vec![
        test(contract::the_simulation_keeps_it),
        test(repository::a_simulation_pulls_from_an_oci_registry),
        test(plan::without_downloads_only_the_cache_supplies_a_chart),
    ];
    tests.extend(cases(
        plan::an_http_chart_decides_the_verdict,
        plan::CHANGES,
    ));
    tests.extend(cases(plan::an_oci_chart_decides_the_verdict, plan::CHANGES));
    tests
}

fn tests_without_programs() -> Vec<Trial> {
    let mut tests = vec![
        test(kind::a_cluster_that_fails_to_come_up_is_deleted),
        test(library::an_rke2_version_reaches_the_cluster_object),
        test(refusals::a_cluster_that_does_not_answer_gives_no_verdict),
    ];
    tests.extend(cases(
        kind::a_run_that_is_stopped_deletes_its_cluster,
        kind::SIGNALS,
    ));
    tests.extend(cases(
        refusals::bad_input_starts_nothing,
        refusals::BAD_INPUTS,
    ));
    tests.extend(cases(
        refusals::a_signature_that_cannot_be_checked_starts_nothing,
        refusals::UNCHECKABLE_SIGNATURES,
    ));
    tests
}
