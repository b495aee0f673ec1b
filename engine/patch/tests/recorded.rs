//! Results compared with those recorded from the real patcher: libsveltos v1.14 over kustomize 5.8.
//!
//! Each line of `recorded.jsonl` gives objects, patches and the outcome in each mode: the objects
//! that came out, or null for an error. `helm` is left out where it equals `resources`.

use fleet_twin_patch::{Mode, Patch, Target, apply};
use rstest::rstest;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Entry {
    patch: String,
    target: Option<Target>,
}

fn outcome(entries: &[Entry], objects: Vec<Value>, mode: Mode) -> Option<Vec<Value>> {
    let patches = entries
        .iter()
        .map(|entry| Patch::parse(&entry.patch, entry.target.as_ref()).ok());
    let patches: Vec<_> = patches.collect::<Option<_>>()?;
    Some(
        apply(&patches, objects, mode)
            .ok()?
            .into_iter()
            .flatten()
            .collect(),
    )
}

#[rstest]
#[case(Mode::Resources, "resources")]
#[case(Mode::Helm, "helm")]
fn results_match_sveltos(#[case] mode: Mode, #[case] column: &str) {
    let mut differences = Vec::new();
    for line in include_str!("recorded.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let entries = Vec::<Entry>::deserialize(&case["patches"]).unwrap();
        let actual = Value::from(outcome(
            &entries,
            Vec::deserialize(&case["objects"]).unwrap(),
            mode,
        ));
        let expected = case.get(column).unwrap_or(&case["resources"]);
        if actual != *expected {
            differences.push(format!(
                "{}\n  expected {expected}\n  actual   {actual}",
                case["name"]
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
