//! Input that kubectl or Sveltos reads is read whole, and other files cause no alarm.

use rstest::rstest;
use serde_json::json;

use super::{JSON, changes, fleet, plan_in, plan_on, prod_web};
use crate::fixtures::{FLEET, prod};
use crate::program::Folder;

#[rstest]
#[case::folder(".apps/web.yaml")]
#[case::file(".web.yaml")]
fn a_deleted_hidden_profile_is_a_removal(#[case] name: &str) {
    let folder = Folder::with(&[
        ("fleet.yaml", &fleet()),
        (&format!("old/{name}"), &prod_web("1.0.0")),
    ]);
    assert_eq!(
        changes(&plan_in(&folder, JSON).exits(1)),
        ["uninstall web on edge-1 edge-2"]
    );
}

#[rstest]
#[case(".git/profile.yaml")]
#[case(".github/tests/profile.yaml")]
#[case(".cache/helm/index.yaml")]
#[case("renders/profile.yaml")]
#[case("._p.yaml")]
fn the_files_of_tools_are_no_change(#[case] name: &str) {
    let folder = Folder::with(&[
        ("fleet.yaml", &fleet()),
        ("old/p.yaml", &prod_web("1.0.0")),
        ("new/p.yaml", &prod_web("1.0.0")),
        ("new/renders/CACHEDIR.TAG", ""),
        (&format!("new/{name}"), &prod("broken", "tier: [")),
    ]);
    let output = plan_in(&folder, &[]).exits(0);
    assert!(
        !output.stdout.contains(name) && output.stderr.is_empty(),
        "{}{}",
        output.stdout,
        output.stderr
    );
}

#[test]
fn a_fleet_is_read_from_a_json_stream_of_objects_and_lists() {
    let cluster = |name: &str| {
        let metadata = json!({"name": name, "labels": {"env": "prod"}});
        json!({"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "metadata": metadata})
    };
    let list = |name| json!({"apiVersion": "v1", "kind": "List", "items": [cluster(name)]});
    let stream = format!("{:#}\n{}\n{:#}\n", list("a"), cluster("b"), list("c"));
    let output = plan_on(&stream, &prod_web("1.0.0"), "", JSON).exits(1);
    assert_eq!(changes(&output), ["uninstall web on a b c"]);
}

#[test]
fn a_lost_separator_between_profiles_is_refused() {
    let both = prod_web("1.0.0") + &prod("other", "tier: 1");
    let output = plan_on(&fleet(), &both, &both.replace("---\n", ""), &[]).exits(2);
    assert!(
        output
            .stderr
            .contains("new/p.yaml:9: `apiVersion` repeats line 1"),
        "{}",
        output.stderr
    );
}

#[rstest]
#[case::prose("README.md", "# Settings\n\nAsk before you edit.\n", "", true)]
#[case::in_a_subfolder("docs/.notes", "owner: platform\n", "", true)]
#[case::only_comments("README.md", "# Settings\n", "", false)]
#[case::empty(".gitkeep", "", "", false)]
#[case::ignored_by_default("logo.png", "not YAML: [", "", false)]
#[case::ignored_by_the_source("README.md", "Ask before you edit.\n", "*.md", false)]
fn sveltos_decodes_every_file_of_a_source_folder(
    #[case] name: &str,
    #[case] text: &str,
    #[case] ignore: &str,
    #[case] fails: bool,
) {
    let source = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": {"name": "git", "namespace": "flux"},
        "spec": {"ignore": ignore},
    });
    let profile = prod(
        "base",
        "policyRefs: [{kind: GitRepository, namespace: flux, name: git, path: ./content}]",
    );
    let scenario = format!(
        "{FLEET}sources: [{{kind: GitRepository, namespace: flux, name: git, path: git}}]\n\
         manifests: [m.yaml]\nsteps: [settle]"
    );
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        ("m.yaml", &format!("{source}\n{profile}")),
        (
            "git/content/settings.txt",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
        ),
        (&format!("git/content/{name}"), text),
    ]);
    let rendered = folder
        .run(&["render", "s.yaml", "--cluster", "edge-1"])
        .exits(i32::from(fails));
    assert_eq!(rendered.stderr.contains(name), fails, "{}", rendered.stderr);
    assert_eq!(
        rendered.stdout.contains("name: settings"),
        !fails,
        "{}",
        rendered.stdout
    );
}
