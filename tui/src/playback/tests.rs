//! Sessions from end to end: saving and replaying them, winding them back, and explaining them.

use std::path::Path;
use std::sync::Arc;

use fleet_twin_explain::{Health, Progress, Scene, Subject};
use fleet_twin_files::{Disk, Embedded};
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::Time;
use fleet_twin_model::event::{Change, ClusterId, Event};
use fleet_twin_run::Run;
use fleet_twin_timeline::feed::{Feed, Steering, TraceFile};
use fleet_twin_timeline::judge::Verdict;
use rstest::rstest;

use super::*;

const PROFILES: &str = include_str!("library/profiles.yaml");
const SCENARIO: &str = include_str!("library/scenario.yaml");
const FAULT: &str = "fault: {clusters: edge-2, kind: helmFails}";
const CRASH: &str = "fault: {kind: podsCrash}";
const HEAL: &str = "heal: {}";
const DONE: &str = "label: {set: {done: yes}}";

fn load(path: &Path) -> Scenario {
    Scenario::load(Arc::new(Disk), path, &Overrides::default()).unwrap()
}

fn scenario_in(folder: &Path) -> Scenario {
    std::fs::write(folder.join("profiles.yaml"), PROFILES).unwrap();
    std::fs::write(folder.join("scenario.yaml"), SCENARIO).unwrap();
    let overrides = Overrides {
        seed: Some(fleet_twin_model::Seed(7)),
        ..Overrides::default()
    };
    Scenario::load(Arc::new(Disk), &folder.join("scenario.yaml"), &overrides).unwrap()
}

fn play_until(feed: &mut dyn Feed, seconds: f64, events: &mut Vec<Event>) {
    while feed.due().is_some_and(|due| due <= Time::from(seconds)) {
        feed.pull(events).unwrap();
    }
}

/// Every event and verdict of a session, which is saved to `path` if there is one.
fn steer(
    scenario: &Scenario,
    injections: &[(f64, &str)],
    path: Option<&Path>,
) -> (Vec<Event>, Vec<(Verdict, Time)>) {
    let mut run = Run::new(scenario);
    let mut events = Vec::new();
    let mut session = Session::new(&mut run);
    for (seconds, step) in injections {
        play_until(&mut session, *seconds, &mut events);
        session
            .inject(step, Time::from(*seconds), &mut events)
            .unwrap();
    }
    if let Some(path) = path {
        session.save(path).unwrap();
    }
    play_until(&mut session, 1e9, &mut events);
    (
        events,
        session
            .check_results()
            .iter()
            .map(|check_result| (check_result.verdict, check_result.at))
            .collect(),
    )
}

/// The events in the fleet, without those that depend on how the steps were split.
fn fleet_events(events: &[Event]) -> Vec<String> {
    let is_bookkeeping = |event: &&Event| {
        matches!(
            event.change,
            Change::StepStarted { .. } | Change::Step { .. } | Change::Note { .. }
        )
    };
    events
        .iter()
        .filter(|event| !is_bookkeeping(event))
        .map(|event| serde_json::json!(event).to_string())
        .collect()
}

#[rstest]
#[case::nothing(&[])]
#[case::at_the_start(&[(0.0, FAULT)])]
#[case::twice_in_a_settle(&[(3.3, FAULT), (14.25, HEAL)])]
#[case::at_one_instant(&[(5.0, FAULT), (5.0, "restart"), (5.0, DONE)])]
#[case::while_retries_replace_pods(&[(1.0, CRASH), (70.0, DONE), (100.0, FAULT), (400.0, HEAL)])]
#[case::in_a_wait(&[(200.0, FAULT), (210.5, "label: {remove: [app]}")])]
#[case::in_an_eventually(&[(420.0, FAULT), (425.0, DONE)])]
#[case::after_a_last_check_that_held(&[(1.0, FAULT), (2.0, DONE), (9e3, HEAL)])]
#[case::after_the_end(&[(1.0, FAULT), (9e3, HEAL), (9e3, "label: {remove: [app]}"), (1.0, FAULT), (9e3, HEAL)])]
fn a_saved_session_replays_event_for_event(#[case] injections: &[(f64, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    let elsewhere = tempfile::tempdir().unwrap();
    let path = elsewhere.path().join("session.yaml");
    let (events, verdicts) = steer(&scenario_in(folder.path()), injections, Some(&path));
    let (replayed, replayed_verdicts) = steer(&load(&path), &[], None);
    let saved = std::fs::read_to_string(&path).unwrap();
    assert!(fleet_events(&events) == fleet_events(&replayed), "{saved}");
    assert_eq!(verdicts, replayed_verdicts, "{saved}");
}

#[test]
fn a_file_that_was_edited_after_it_was_applied_is_saved_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = scenario_in(folder.path());
    let file = folder.path().join("new.yaml");
    let path = folder.path().join("s.yaml");
    let mut run = Run::new(&scenario);
    let mut events = Vec::new();
    let mut session = Session::new(&mut run);
    for (seconds, version) in [(150.0, "2.0.0"), (250.0, "3.0.0")] {
        std::fs::write(&file, PROFILES.replace("1.0.0", version)).unwrap();
        session
            .inject(
                &format!("apply: {}", file.display()),
                seconds.into(),
                &mut events,
            )
            .unwrap();
    }
    session.save(&path).unwrap();
    play_until(&mut session, 1e9, &mut events);
    assert!(fleet_events(&events) == fleet_events(&steer(&load(&path), &[], None).0));
}

#[test]
fn a_built_in_scenario_is_saved_with_its_files() {
    static LIBRARY: include_dir::Dir<'_> =
        include_dir::include_dir!("$CARGO_MANIFEST_DIR/src/playback/library");
    let files = Arc::new(Embedded::new(&LIBRARY));
    let scenario =
        Scenario::load(files, Path::new("scenario.yaml"), &Overrides::default()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("session.yaml");
    let (events, _) = steer(&scenario, &[(4.0, "restart")], Some(&path));
    assert!(fleet_events(&events) == fleet_events(&steer(&load(&path), &[], None).0));
}

fn record(events: impl IntoIterator<Item = Event>) -> Recording {
    let mut recording = Recording::new().unwrap();
    for event in events {
        recording.push(event).unwrap();
    }
    recording
}

/// Everything that the TUI can show of a scene.
fn describe(scene: &Scene) -> String {
    let clusters = scene.fleet.managed().map(|cluster| {
        let pods = cluster.workloads.iter().flat_map(|(of, workload)| {
            workload
                .pods
                .iter()
                .map(|pod| Subject::Pod(of.clone(), pod.name.clone()))
        });
        let subjects = pods
            .chain(cluster.objects.keys().cloned().map(Subject::Object))
            .chain(cluster.releases.keys().cloned().map(Subject::Release))
            .chain(
                cluster
                    .summaries
                    .iter()
                    .map(|summary| Subject::Summary(summary.profile.clone())),
            );
        let id = cluster.handle.id;
        let known: Vec<_> = subjects
            .map(|subject| (scene.object(id, &subject), scene.why(id, &subject)))
            .collect();
        format!("{:?} {known:?}", scene.health(id))
    });
    format!(
        "{:?} {:?}",
        scene.progress("base"),
        clusters.collect::<Vec<_>>()
    )
}

#[test]
fn winding_back_shows_what_was_there_at_the_time() {
    let folder = tempfile::tempdir().unwrap();
    let more = "register: {name: more, count: 60, labels: {app: 1.10}}";
    let (events, _) = steer(&scenario_in(folder.path()), &[(0.0, more)], None);
    assert!(events.len() > 4 * spool::CHUNK_EVENTS);
    let mut recording = record(events.clone());
    for time in [900.0, 12.5, 0.0, 333.0, 340.0, 1e6].map(Time::from) {
        recording.seek(time).unwrap();
        let then = record(events.iter().filter(|event| event.t <= time).cloned());
        assert!(
            describe(recording.scene()) == describe(then.scene()),
            "at {time}"
        );
    }
}

#[test]
fn why_follows_a_dependency_and_a_slot_to_the_fault_on_another_cluster() {
    let folder = tempfile::tempdir().unwrap();
    let recording = record(
        steer(
            &scenario_in(folder.path()),
            &[(0.0, "fault: {kind: unreachable}")],
            None,
        )
        .0,
    );
    let scene = recording.scene();
    let holder = scene.slot_holders("base").next().unwrap();
    let waiter = ClusterId(holder.0 % 3 + 1);
    let causes = scene.why(waiter, &Subject::Summary("app".into()));
    let chain: Vec<_> = causes
        .iter()
        .map(|cause| (cause.depth, cause.cluster, cause.is_root))
        .collect();
    assert_eq!(
        chain,
        [
            (0, waiter, false),
            (1, waiter, false),
            (2, waiter, false),
            (3, holder, false),
            (4, holder, true),
            (4, holder, true)
        ]
    );
    for root in ["the fault unreachable is injected", "is reported as Down"] {
        assert!(
            causes[4..].iter().any(|cause| cause.text.contains(root)),
            "{root}"
        );
    }
    assert_eq!(
        scene.progress("base"),
        Progress {
            failed: 1,
            held: 2,
            ..Progress::default()
        }
    );
}

#[test]
fn an_edit_of_a_profile_counts_only_clusters_with_the_new_spec_as_updated() {
    let folder = tempfile::tempdir().unwrap();
    let edit = "patch: {kind: ClusterProfile, name: base, merge: {spec: {tier: 50}}}";
    let mut recording = record(steer(&scenario_in(folder.path()), &[(200.0, edit)], None).0);
    recording.seek(201.0.into()).unwrap();
    let scene = recording.scene();
    let progress = recording.scene().progress("base");
    let held = scene
        .fleet
        .managed()
        .filter(|cluster| scene.health(cluster.handle.id) == Health::Held)
        .count();
    assert_eq!(
        (progress.updated + progress.updating, progress.held, held),
        (1, 2, 2)
    );
}

#[test]
fn a_trace_gives_the_verdicts_of_its_run() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = scenario_in(folder.path());
    let mut trace = Vec::new();
    let mut run = Run::new(&scenario);
    run.trace_to(&mut trace);
    run.play();
    run.close_trace().unwrap();
    let check_results = run.check_results();
    drop(run);
    let mut file = TraceFile::open("trace", &trace[..]).unwrap();
    play_until(&mut file, 0.0, &mut Vec::new());
    assert_eq!(
        (file.check_results(), check_results[1].verdict),
        (check_results.clone(), Verdict::Failed)
    );
}
