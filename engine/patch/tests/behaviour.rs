//! Behaviour that recorded results cannot show: errors, limits, positions and the helpers for drift exclusions.

use fleet_twin_patch::{Error, Mode, Patch, Target, apply, remove_paths};
use rstest::rstest;
use serde_json::{Value, json};

const HEAD: &str = "kind: Pod\nmetadata: {name: any}\n";

fn pod(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "web"}},
        "spec": {"token": "hunter2", "containers": [{"name": "a"}]},
    })
}

fn run(texts: &[&str], objects: Vec<Value>) -> Result<Vec<Option<Value>>, (usize, Error)> {
    let parse = |(index, text): (usize, &&str)| {
        Patch::parse(text, Some(&Target::default())).map_err(|error| (index, error))
    };
    apply(
        &texts
            .iter()
            .enumerate()
            .map(parse)
            .collect::<Result<Vec<_>, _>>()?,
        objects,
        Mode::Helm,
    )
}

#[rstest]
#[case("a: 1\nb: 2\n c: 3", 3, "")]
#[case("\n\n- {op: add, path: /a}\n- {op: nope, path: /a}", 4, "`op` must be")]
#[case("[\n{\"op\": \"copy\", \"path\": \"/a\"}]", 2, "needs `from`")]
#[case(
    "- op: add\n  path: /a\n- op: add\n  path: /b/c",
    3,
    "Pod default/p: `/b/c` has no parent"
)]
#[case(
    "- {op: test, path: /spec/token, value: hunter3}",
    1,
    "the test of `/spec/token` failed"
)]
#[case("kind: Pod", 1, "metadata.name is missing")]
#[case(&format!("{HEAD}spec: {{token: [hunter3]}}"), 1, "spec.token: the patch has a list where the object has a scalar")]
#[case(&format!("{HEAD}spec: {{containers: [{{image: hunter3}}]}}"), 1, "spec.containers: an item has no `name`")]
#[case(&format!("{HEAD}---\n{HEAD}"), 4, "one document")]
fn an_error_gives_patch_line_and_cause_but_no_value(
    #[case] text: &str,
    #[case] line: u32,
    #[case] cause: &str,
) {
    let (index, error) = run(&[HEAD, text], vec![pod("p")]).unwrap_err();
    assert_eq!((index, error.line), (1, Some(line)));
    assert!(
        error.message.contains(cause) && !error.message.contains("hunter"),
        "{error}"
    );
}

#[test]
fn a_collision_is_charged_to_the_patch_that_renamed() {
    let rename = "- {op: replace, path: /metadata/name, value: q}";
    assert_eq!(
        run(&[HEAD, rename, HEAD], vec![pod("p"), pod("q")])
            .unwrap_err()
            .0,
        1
    );
}

#[test]
fn a_deleted_object_keeps_its_place() {
    let patch = Patch::parse(
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, $patch: delete}",
        None,
    )
    .unwrap();
    assert_eq!(
        apply(&[patch], vec![pod("p"), pod("q")], Mode::Helm),
        Ok(vec![None, Some(pod("q"))])
    );
}

#[test]
fn repeated_copies_stop_at_the_limit() {
    let doubling = "- {op: copy, from: /spec/containers, path: /spec/containers/-}";
    let (_, error) = run(&[doubling; 60], vec![pod("p")]).unwrap_err();
    assert!(
        error.message.ends_with("copies exceed the limit of 16 MiB"),
        "{error}"
    );
}

#[test]
fn repeated_moves_stop_at_the_depth_limit() {
    let wrap = "- {op: add, path: /x, value: {}}\n- {op: move, from: /spec, path: /x/x}\n- {op: move, from: /x, path: /spec}\n";
    let (_, error) = run(&[&wrap.repeat(200)], vec![pod("p")]).unwrap_err();
    assert!(
        error.message.ends_with("the limit of 128 levels"),
        "{error}"
    );
}

#[rstest]
#[case(json!(null))]
#[case(json!([1]))]
#[case(json!({"kind": "Pod", "metadata": 3}))]
fn something_that_is_not_an_object_is_an_error(#[case] object: Value) {
    assert!(
        run(&[HEAD], vec![object])
            .unwrap_err()
            .1
            .message
            .ends_with("is missing")
    );
}

#[rstest]
#[case(json!({}), Some(true))]
#[case(json!({"kind": "Pod|Job", "labelSelector": "app=web"}), Some(true))]
#[case(json!({"kind": "Po"}), Some(false))]
#[case(json!({"namespace": "default"}), Some(false))]
#[case(json!({"kind": "Job", "name": "*"}), None)]
#[case(json!({"annotationSelector": "a in"}), None)]
fn a_target_selects_or_is_refused(#[case] target: Value, #[case] expected: Option<bool>) {
    assert_eq!(
        serde_json::from_value::<Target>(target)
            .unwrap()
            .selects(&pod("p"))
            .ok(),
        expected
    );
}

#[rstest]
#[case(&["/a~1b"], json!({"list": [1, 2, 3]}))]
#[case(&["/list/0", "/list/1"], json!({"a/b": 1, "list": [2]}))]
#[case(&["/no/such", "/list/3", "/list/-1", "/list/*", "", "/", "list"], json!({"a/b": 1, "list": [1, 2, 3]}))]
fn present_paths_are_removed_in_order(#[case] paths: &[&str], #[case] expected: Value) {
    let mut object = json!({"a/b": 1, "list": [1, 2, 3]});
    remove_paths(
        &mut object,
        &paths
            .iter()
            .map(|path| path.to_string())
            .collect::<Vec<_>>(),
    );
    assert_eq!(object, expected);
}

#[test]
fn a_patch_can_be_shared_between_threads() {
    let patch = Patch::parse(HEAD, Some(&Target::default())).unwrap();
    let work = || {
        apply(
            std::slice::from_ref(&patch),
            vec![pod("p")],
            Mode::Resources,
        )
    };
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(work).join().unwrap()),
        Ok(vec![Some(pod("p"))])
    );
}
