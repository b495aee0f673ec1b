//! What holds for every plan of generated changes.
//!
//! `PROPTEST_CASES` asks for a longer search, with a new seed unless `PROPTEST_RNG_SEED` gives one.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

const FLEET: &str = "\
fleet:
  - {name: a, nodes: 1, labels: {env: prod}}
  - {name: b, nodes: 1, labels: {env: prod, zone: east}}
  - {name: c, nodes: 1, labels: {env: dev, zone: east}}
charts:
  - {name: demo/web, workloads: [{kind: Deployment}], failsToApply: [9.0.0], neverReady: [8.0.0]}
";
/// Texts that a user may write, some of which are also words of Sveltos's own.
const WORDS: [&str; 6] = [
    "not yet",
    "the rollout is paused",
    "Cluster is paused",
    "cannot manage chart",
    "db is a dependency",
    "cluster is not ready",
];
const PROFILES: usize = 3;

/// One profile, with its ConfigMap.
#[derive(Debug, Clone)]
struct Addon {
    selector: &'static str,
    /// The release name and version of the profile's chart.
    chart: Option<(&'static str, &'static str)>,
    /// The names of the ConfigMaps that the profile deploys.
    objects: Vec<&'static str>,
    extra: Extra,
}

#[derive(Debug, Clone, Copy)]
enum Extra {
    Nothing,
    Spec(&'static str),
    FailingCheck,
    FailingTemplate,
}

type State = Vec<Option<Addon>>;

fn addon() -> impl Strategy<Value = Option<Addon>> {
    let versions = select(vec![
        "1.0.0", "1.0.0", "2.0.0", "2.0.0", "3.0.0", "3.0.0", "8.0.0", "9.0.0",
    ]);
    let specs = vec![
        "maxUpdate: 1",
        "tier: 50",
        "dependsOn: [p0]",
        "stopMatchingBehavior: LeavePolicies",
    ];
    let extra = prop_oneof![
        5 => Just(Extra::Nothing),
        3 => select(specs).prop_map(Extra::Spec),
        1 => Just(Extra::FailingCheck),
        1 => Just(Extra::FailingTemplate),
    ];
    let parts = (
        select(vec!["env: prod", "env: dev", "zone: east"]),
        prop::option::weighted(0.7, (select(vec!["web", "shop", "blog", "wiki"]), versions)),
        prop::sample::subsequence(vec!["one", "two", "three", "four", "five"], 0..=1),
        extra,
    );
    let addon = parts.prop_map(|(selector, chart, objects, extra)| Addon {
        selector,
        chart,
        objects,
        extra,
    });
    prop::option::weighted(0.8, addon)
}

/// An old state, and a new one in which each profile is kept, bumped to another version or replaced.
fn change() -> impl Strategy<Value = (State, State)> {
    prop::collection::vec((addon(), addon(), 0..5), PROFILES).prop_map(|profiles| {
        let mut states = (State::new(), State::new());
        for (old, other, fate) in profiles {
            let mut new = if fate == 0 {
                other.clone()
            } else {
                old.clone()
            };
            if fate >= 3
                && let Some(Addon {
                    chart: Some((_, version)),
                    ..
                }) = &mut new
            {
                *version = other
                    .and_then(|other| other.chart)
                    .map_or("4.0.0", |(_, version)| version);
            }
            states.0.push(old);
            states.1.push(new);
        }
        states
    })
}

/// The manifests of a state. Every check and template in them that fails says `words`.
fn manifests(state: &State, words: &str) -> String {
    let mut text = profile("idle", "env: none", "");
    for (index, addon) in state.iter().enumerate() {
        let Some(addon) = addon else { continue };
        let name = format!("p{index}");
        let mut spec = vec![refers_to(&name)];
        if let Some((release, version)) = addon.chart {
            let fails = matches!(addon.extra, Extra::FailingTemplate);
            let values = if fails {
                format!("values: '{{{{ fail `{words}` }}}}'")
            } else {
                String::new()
            };
            spec.push(
                web(version, &values)
                    .replace("releaseName: web", &format!("releaseName: {release}")),
            );
        }
        match addon.extra {
            Extra::Spec(line) => spec.push(line.to_owned()),
            Extra::FailingCheck => {
                let script = format!(
                    "function evaluate() return {{healthy = false, message = '{words}'}} end"
                );
                spec.push(format!(
                    "preDeployChecks: {}",
                    json!([{"name": "gate", "featureID": "Resources", "script": script}])
                ));
            }
            Extra::Nothing | Extra::FailingTemplate => {}
        }
        let object = |name| {
            format!(
                "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: apps}}}}\n"
            )
        };
        let content: String = addon.objects.iter().map(object).collect();
        text += &(profile(&name, addon.selector, &spec.join("\n")) + &holding(&name, &content));
    }
    text
}

fn plan_of(old: &str, new: &str, seeds: &str) -> Output {
    let output = plan_on(
        &format!("{FLEET}steps: [settle]"),
        old,
        new,
        &["--seeds", seeds, "--format", "json"],
    );
    assert!([0, 1, 3].contains(&output.status), "{}", output.stderr);
    output
}

fn for_all<S: Strategy>(cases: u32, strategy: &S, test: impl Fn(S::Value)) {
    let mut config = ProptestConfig {
        failure_persistence: None,
        max_shrink_iters: 40,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcome = TestRunner::new(config).run(strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

/// The same change as a scenario, which shares none of the plan's analysis. It gives the events after the edits,
/// and what blocks the fleet before and after them, as `profile cluster`.
fn play_as_scenario(old: &State, new: &State, seed: u64) -> (Vec<Value>, [Vec<String>; 2]) {
    let mut steps = vec![json!("settle"), json!({"apply": "new.yaml"})];
    for index in (0..PROFILES).filter(|index| old[*index].is_some() && new[*index].is_none()) {
        let name = format!("p{index}");
        steps.extend(
            ["ClusterProfile", "ConfigMap"]
                .map(|kind| json!({"delete": {"kind": kind, "name": name}})),
        );
    }
    steps.push(json!("settle"));
    let folder = Folder::with(&[
        (
            "s.yaml",
            &format!("{FLEET}manifests: [old.yaml]\nsteps: {}", json!(steps)),
        ),
        ("old.yaml", &manifests(old, WORDS[0])),
        ("new.yaml", &manifests(new, WORDS[0])),
    ]);
    let played = folder.play("s.yaml", &["--seed", &seed.to_string(), "--format", "json"]);
    let report = played.output.json();
    let blockers = [0, steps.len() - 1].map(|step| {
        let blockers = report["scenarios"][0]["steps"][step]["settled"]["blockers"]
            .as_array()
            .unwrap();
        let on_clusters = blockers.iter().flat_map(|blocker| {
            blocker["clusters"]
                .as_array()
                .unwrap()
                .iter()
                .map(|cluster| format!("{} {cluster}", blocker["profile"]))
        });
        on_clusters.collect()
    });
    let events = played
        .trace
        .into_iter()
        .skip_while(|event| event["type"] != "settled");
    (events.collect(), blockers)
}

#[test]
fn after_a_pass_no_seed_removes_anything_or_ends_newly_stalled() {
    let passes = std::cell::Cell::new(0);
    for_all(64, &(change(), 1000..2000_u64), |((old, new), seed)| {
        let output = plan_of(&manifests(&old, WORDS[0]), &manifests(&new, WORDS[0]), "12");
        if output.status != 0 {
            return;
        }
        passes.set(passes.get() + usize::from(!changes(&output).is_empty()));
        let (events, [before, after]) = play_as_scenario(&old, &new, seed);
        for event in &events {
            assert!(
                event["action"] != "uninstall" && event["action"] != "delete",
                "{event}"
            );
            assert!(
                event["type"] != "helm" || event["version"] != "8.0.0",
                "{event}"
            );
        }
        assert!(
            after.iter().all(|blocker| before.contains(blocker)),
            "{before:?} became {after:?}"
        );
    });
    assert!(
        passes.get() >= 3,
        "only {} plans with changes passed",
        passes.get()
    );
}

#[test]
fn rewording_what_users_wrote_changes_no_verdict() {
    let fails = |state: &State| {
        state
            .iter()
            .flatten()
            .any(|addon| matches!(addon.extra, Extra::FailingCheck | Extra::FailingTemplate))
    };
    let with_words = change().prop_filter("some text of the user's is shown", move |(old, new)| {
        fails(old) || fails(new)
    });
    for_all(
        16,
        &(with_words, select(&WORDS[1..])),
        |((old, new), words)| {
            let [plain, reworded] = [WORDS[0], words].map(|words| {
                let output = plan_of(&manifests(&old, words), &manifests(&new, words), "3");
                (
                    output.status,
                    ["stalls", "unknown", "warnings"].map(|list| kinds(&output, list)),
                )
            });
            assert_eq!(plain, reworded);
        },
    );
}

#[test]
fn an_unchanged_input_passes() {
    for_all(16, &change(), |(state, _)| {
        let text = manifests(&state, WORDS[0]);
        let resaved = format!("\u{feff}# saved again\n{text}").replace('\n', "\r\n");
        assert_eq!(changes(&plan_of(&text, &resaved, "3").exits(0)), [""; 0]);
    });
}
