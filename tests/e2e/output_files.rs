//! No output destroys a user's file, and a Markdown report fits in a comment.

use rstest::rstest;

use crate::fixtures::{FLEET, prod, web};
use crate::program::Folder;

const GITHUB_COMMENT_LIMIT: usize = 65_536;

fn scenario(expected_version: &str, checks: usize) -> String {
    let checks = format!("release: {{name: web, version: {expected_version}}},").repeat(checks);
    format!("{FLEET}manifests: [manifests, empty.yaml]\nsteps: [settle, expect: [{checks}]]")
}

fn folder() -> Folder {
    Folder::with(&[
        ("a.yaml", &scenario("1.0.0", 1)),
        ("b.yaml", &scenario("1.0.0", 1)),
        ("empty.yaml", ""),
        ("manifests/web.yaml", &prod("web", &web("1.0.0", ""))),
        ("manifests/empty.yaml", ""),
        ("kubeconfig", "apiVersion: v1\nkind: Config\n"),
    ])
}

#[rstest]
#[case::shell_glob("run --trace a.yaml b.yaml", "a.yaml")]
#[case::scenario("run a.yaml --trace manifests/../a.yaml", "a.yaml")]
#[case::file_in_a_folder("run a.yaml --state manifests/web.yaml", "manifests/web.yaml")]
#[case::empty_input("run a.yaml --state ./empty.yaml", "empty.yaml")]
#[case::empty_file_in_a_folder("run a.yaml --trace manifests/empty.yaml", "manifests/empty.yaml")]
#[case::hard_link("run a.yaml --trace link", "empty.yaml")]
#[case::kubeconfig("snapshot --management kubeconfig -o kubeconfig", "kubeconfig")]
#[case::manifests_as_snapshot("snapshot --management kubeconfig -o a.yaml", "a.yaml")]
fn an_output_never_replaces_a_users_file(#[case] command: &str, #[case] file: &str) {
    let folder = folder();
    std::fs::hard_link(folder.path(file), folder.path("link")).unwrap();
    let before = folder.read(file);
    let output = folder.run(&command.split(' ').collect::<Vec<_>>()).exits(2);
    assert!(
        output.stderr.contains("name another file with --"),
        "{}",
        output.stderr
    );
    assert_eq!(folder.read(file), before);
}

#[cfg(unix)]
#[rstest]
fn trace_and_state_need_a_file_each(#[values("out", "manifests/../out", "link")] state: &str) {
    let folder = folder();
    std::os::unix::fs::symlink("out", folder.path("link")).unwrap();
    let output = folder
        .run(&["run", "a.yaml", "--trace", "out", "--state", state])
        .exits(2);
    assert!(
        output
            .stderr
            .contains("is named by both --trace and --state"),
        "{}",
        output.stderr
    );
    assert!(!folder.path("out").exists());
}

#[test]
fn an_earlier_trace_or_state_and_an_empty_file_are_replaced() {
    let folder = folder();
    folder.write("out", "");
    for name in ["a", "b"] {
        folder
            .run(&[
                "run",
                &format!("{name}.yaml"),
                "--trace",
                "out",
                "--state",
                "manifests/state",
            ])
            .exits(0);
        assert!(
            folder
                .read("out")
                .contains(&format!("\"scenario\":\"{name}\""))
        );
    }
}

#[test]
fn explore_keeps_the_failure_that_it_is_given() {
    let folder = folder();
    folder.write("a.yaml", scenario("2.0.0", 1));
    folder
        .run(&["explore", "a.yaml", "--seeds", "1", "--out", "f.yaml"])
        .exits(1);
    let output = folder
        .run(&["explore", "f.yaml", "--seeds", "1", "--out", "f.yaml"])
        .exits(1);
    assert!(
        output.stderr.contains("f.yaml: is an input"),
        "{}",
        output.stderr
    );
}

#[test]
fn a_long_markdown_report_keeps_every_failure_and_fits_in_a_comment() {
    let folder = folder();
    folder.write("a.yaml", scenario("1.0.0", 1500));
    folder.write("b.yaml", scenario("2.0.0", 300));
    folder.write("c.yaml", scenario("3.0.0", 1));
    let report = folder
        .run(&["run", "a.yaml", "b.yaml", "c.yaml", "--format", "markdown"])
        .exits(1)
        .stdout;
    assert!(report.len() <= GITHUB_COMMENT_LIMIT, "{}", report.len());
    let headings: Vec<&str> = report
        .lines()
        .filter(|line| line.starts_with("## "))
        .collect();
    assert_eq!(headings[..2], ["## b", "## c"]);
    assert_eq!(
        report
            .lines()
            .filter(|line| line.starts_with("**FAIL** "))
            .count(),
        301
    );
    assert!(
        report.contains("c.yaml:6, judged at"),
        "the last failure has lost its details"
    );
    assert_eq!(report.matches("```").count() % 2, 0);
    assert!(report.ends_with("do not fit in a comment. `--format json` has them all.\n"));
}
