//! Without `--stand-in`, a cluster gets the chart that the profile names.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{CHART, Helm};
use crate::chart_server::{Access, publish, serve};
use crate::control_plane::{ControlPlane, ControlPlanes, free_port};
use crate::fixtures::{profile, web};
use crate::program::Folder;
use crate::registries::{PASSWORD, Registries, USERNAME};

pub fn charts_come_from_where_the_profiles_say() {
    let planes = ControlPlanes::start(&[1]);
    the_real_chart_is_pulled_before_anything_changes(&planes);
    let registries = Registries::start();
    registries.folder.use_helm(Helm::Four);
    what_sveltos_might_get_elsewhere_has_no_verdict(&registries, &planes[0]);
    what_the_user_supplies_or_waives_is_used(&registries, &planes[0]);
    hooks_are_patched_unless_the_strategy_says_no(&planes[0]);
}

pub fn a_simulation_pulls_from_an_oci_registry() {
    let registries = Registries::start();
    let mut cases = registries.working();
    cases.retain(|case| case.name == "oci-plain");
    registries.write_scenario(&cases);
    let played = registries.folder.play("s.yaml", &["--pull-charts"]);
    assert!(
        played
            .events("pod")
            .any(|pod| pod["workload"] == "oci-plain"),
        "{}",
        played.output.stdout
    );
}

fn hooks_are_patched_unless_the_strategy_says_no(plane: &ControlPlane) {
    let strategies = ["combined", "separate", "nohooks"];
    let patch = r#"patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/patched", "value": "1"}]'}]"#;
    let profiles = strategies.map(|name| {
        let entry = web("1.0.0", &format!("options: {{postRenderStrategy: {name}}}"));
        profile(
            name,
            "env: prod",
            &format!(
                "{patch}\n{}",
                entry.replace("releaseName: web", &format!("releaseName: {name}"))
            ),
        )
    });
    let checks = strategies
        .map(|name| format!("{{release: {{name: {name}, status: deployed}}}}"))
        .join(", ");
    let map = |suffix, annotations| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: '{{{{ .Release.Name }}}}{suffix}', annotations: {{{annotations}}}}}\ndata: {{a: b}}\n"
        )
    };
    let scenario = "fleet: [{name: edge, labels: {env: prod}}]\ncharts: [{name: demo/web, path: chart}]\nmanifests: [profiles.yaml]";
    let folder = Folder::with(&[
        (
            "s.yaml",
            &format!("{scenario}\nsteps: [{{eventually: {{within: 3m, checks: [{checks}]}}}}]"),
        ),
        ("profiles.yaml", &profiles.concat()),
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        ),
        (
            "chart/templates/maps.yaml",
            &(map("", "") + &map("-hook", "helm.sh/hook: pre-install")),
        ),
    ]);
    folder.start("s.yaml", &arguments(plane)).exits(0);
    let is_patched =
        |name: &str| plane.get("v1", "ConfigMap", "apps", name).unwrap()["data"]["patched"] == "1";
    assert_eq!(strategies.map(is_patched), [true; 3]);
    assert_eq!(
        strategies.map(|name| is_patched(&format!("{name}-hook"))),
        [true, true, false]
    );
}

fn arguments(plane: &ControlPlane) -> Vec<String> {
    vec![
        "--backend=kubeconfig".into(),
        "--yes".into(),
        format!("--cluster=edge={}", plane.target()),
    ]
}

fn assert_no_secret_is_left(folder: &Folder) {
    assert!(folder.has_no_temporary_files() && !folder.path("home/.config/helm").exists());
    let pair = BASE64_STANDARD.encode(format!("{USERNAME}:{PASSWORD}"));
    for file in ["stdout", "stderr", "trace.jsonl", "state.json", "helm.log"] {
        for secret in [
            USERNAME,
            PASSWORD,
            "guesswork",
            &pair,
            &BASE64_STANDARD.encode(PASSWORD),
        ] {
            assert!(!folder.read(file).contains(secret), "{file} holds {secret}");
        }
    }
}

fn what_sveltos_might_get_elsewhere_has_no_verdict(registries: &Registries, plane: &ControlPlane) {
    for case in registries.doubtful() {
        let name = case.name;
        let message = case.message;
        registries.write_scenario(&[case]);
        let stderr = registries
            .folder
            .start("s.yaml", &arguments(plane))
            .end()
            .exits(3)
            .stderr;
        let help = if message == "401" {
            "`registryCredentialsConfig.credentials`"
        } else {
            "help: "
        };
        assert!(
            ["cannot pull chart app: ", message, help]
                .iter()
                .all(|part| stderr.contains(part)),
            "{name}: {stderr}"
        );
        assert_no_secret_is_left(&registries.folder);
    }
}

pub fn logins_and_signatures_work_as_in_sveltos(helm: Helm) {
    let planes = ControlPlanes::start(&[1]);
    let plane = &planes[0];
    let registries = Registries::start();
    registries.folder.use_helm(helm);
    let mut cases = registries.working();
    // The case `late` waits for retries, and does not depend on the version of Helm.
    cases.extend(
        registries
            .failing()
            .into_iter()
            .filter(|case| case.name != "late" || matches!(helm, Helm::Four)),
    );
    registries.write_scenario(&cases);
    let played = registries
        .folder
        .start("s.yaml", &arguments(plane))
        .exits(0);
    let expected = registries.working().len() + usize::from(matches!(helm, Helm::Four));
    assert_eq!(
        played.operations()["default/edge"].len(),
        expected,
        "{:?}",
        played.operations()
    );
    assert_no_secret_is_left(&registries.folder);
}

fn what_the_user_supplies_or_waives_is_used(registries: &Registries, plane: &ControlPlane) {
    let mut cases: Vec<_> = registries
        .doubtful()
        .into_iter()
        .chain(registries.failing())
        .collect();
    cases.retain(|case| ["index-ca", "forged"].contains(&case.name));
    for case in &mut cases {
        case.message = "";
    }
    registries.write_scenario(&cases);
    let folder = &registries.folder;
    folder.program(
        "helm",
        &format!(
            "SSL_CERT_FILE='{}' exec helm \"$@\"",
            folder.path("cert.pem").display()
        ),
    );
    let played = folder
        .start(
            "s.yaml",
            &[arguments(plane), vec!["--skip-signatures".into()]].concat(),
        )
        .exits(0);
    assert!(
        played
            .output
            .stdout
            .contains("signature of chart signed is not checked"),
        "{}",
        played.output.stdout
    );
}

fn the_real_chart_is_pulled_before_anything_changes(planes: &[ControlPlane]) {
    let scenario = "
fleet: [{name: edge, labels: {env: prod}}]
manifests: [profiles.yaml]
steps:
  - eventually:
      within: 3m
      checks: [{release: {name: web, version: 1.0.0, status: deployed}}, {object: {kind: ConfigMap, name: web}}]
";
    let folder = Folder::with(&[("s.yaml", scenario)]);
    folder.use_helm(Helm::Four);
    publish(&folder.path("charts"), &[CHART.into()]);
    let run = |url: &str| {
        let entry = web("1.x", "")
            .replace("https://charts.example.test", url)
            .replace("demo/web", "demo/app");
        folder.write("profiles.yaml", profile("web", "env: prod", &entry));
        folder.start("s.yaml", &arguments(&planes[0]))
    };

    let unreachable = run(&format!("http://127.0.0.1:{}", free_port()))
        .end()
        .exits(3);
    assert!(
        unreachable.stderr.contains("cannot pull chart demo/app"),
        "{}",
        unreachable.stderr
    );
    assert!(planes[0].get("v1", "Namespace", "", "apps").is_none());
    let with_password = run(&format!("http://me:hunter2@127.0.0.1:{}", free_port()))
        .end()
        .exits(3);
    assert!(!(with_password.stderr + &folder.read("helm.log")).contains("hunter2"));

    let played = run(&format!(
        "http://{}",
        serve(&folder.path("charts"), Access::default())
    ))
    .exits(0);
    assert_eq!(
        played.operations()["default/edge"],
        ["install apps/web 1.0.0 true"]
    );
}
