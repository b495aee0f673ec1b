//! Building folders and archives.

use std::fs;

use fleet_twin_programs::{Error, kustomize, kustomize_archive};
use rstest::rstest;

use crate::files::{archive, folder};

#[test]
#[ignore = "needs kustomize"]
fn components_apply_to_a_copy_and_objects_keep_their_order() {
    let overlay = "resources: [../objects.yaml]";
    let objects = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n---\n\
                   apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n";
    let root = folder(&[
        ("objects.yaml", objects),
        ("prod/kustomization.yaml", overlay),
        (
            "extra/kustomization.yaml",
            "kind: Component\nnamePrefix: x-",
        ),
    ]);
    let yaml = kustomize(root.path(), "./prod/", &["../extra"]).unwrap();
    assert!(
        yaml.find("x-a").unwrap() < yaml.find("x-b").unwrap(),
        "{yaml}"
    );
    assert_eq!(
        fs::read_to_string(root.path().join("prod/kustomization.yaml")).unwrap(),
        overlay
    );
    assert_eq!(
        kustomize_archive(&archive(root.path(), "."), "/prod", &["../extra"]).unwrap(),
        yaml
    );
}

#[rstest]
#[case("resources: [absent.yaml]", "absent.yaml")]
#[case(
    "secretGenerator: [{name: s, literals: [hunter2]}]",
    "invalid literal source"
)]
#[ignore = "needs kustomize"]
fn a_failure_names_no_secret_and_no_temporary_path(#[case] text: &str, #[case] expected: &str) {
    let result = kustomize(folder(&[("kustomization.yaml", text)]).path(), "", &[]);
    let Err(Error::Failed(message)) = result else {
        panic!("{result:?}")
    };
    assert!(message.contains(expected), "{message}");
    assert!(
        !message.contains("hunter2") && !message.contains("fleet-twin-"),
        "{message}"
    );
}

#[rstest]
#[case("a/../..", "outside its source")]
#[case("short", "short/kustomization.yaml does not exist")]
fn a_bad_path_fails(#[case] path: &str, #[case] expected: &str) {
    let result = kustomize(
        folder(&[("short/kustomization.yml", "resources: []")]).path(),
        path,
        &[],
    );
    assert!(
        matches!(&result, Err(Error::Failed(message)) if message.contains(expected)),
        "{result:?}"
    );
}

#[rstest]
#[case("../a", "outside of destination")]
#[case("folder/a", "no entry for the folder")]
fn an_archive_that_sveltos_cannot_unpack_fails(#[case] name: &str, #[case] expected: &str) {
    let mut header = tar::Header::new_old();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(0);
    header.set_cksum();
    let result = kustomize_archive(header.as_bytes(), "", &[]);
    assert!(
        matches!(&result, Err(Error::Failed(message)) if message.contains(expected)),
        "{result:?}"
    );
}
