//! A scenario that starts from an export.

use serde_json::json;

use super::{Helm, binding_arguments};
use crate::control_plane::ControlPlanes;
use crate::program::Folder;
use crate::sveltos::{charts, cluster, managing, profile, summary};

const SCENARIO: &str = "
charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 2}]}]
manifests: [export.json]
invariants: [{noUninstall: {}}]
steps:
  - expect:
      - release: {name: apps/web, version: 1.0.0, owner: web, values: {size: 2}}
      - pods: {workload: web, ready: 2}
      - object: {kind: ConfigMap, namespace: shop, name: settings}
  - apply: next.json
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0}
      - object: {kind: ConfigMap, namespace: shop, name: settings, absent: true}
";

pub fn what_it_says_is_deployed_is_there_before_the_first_step() {
    let spec = |version, content: &[&str]| {
        let mut charts = charts("web", version);
        charts[0]["values"] = "size: 2".into();
        let references: Vec<_> = content
            .iter()
            .map(|name| json!({"kind": "ConfigMap", "name": name}))
            .collect();
        json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "helmCharts": charts, "policyRefs": references})
    };
    let map = |namespace, name, data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}, "data": data});
    let old = spec("1.0.0", &["policy"]);
    let mut status = managing("web", "1.0.0", "Provisioned");
    status["featureSummaries"]
        .as_array_mut()
        .unwrap()
        .push(json!({"featureID": "Resources", "status": "Provisioned"}));
    let items = [
        cluster("edge", &json!({"env": "prod"})),
        map(
            "default",
            "policy",
            json!({"a.yaml": map("shop", "settings", json!({})).to_string()}),
        ),
        profile("web", &old),
        summary("web", "edge", &old, &status),
    ];
    let folder = Folder::with(&[
        ("s.yaml", SCENARIO),
        (
            "export.json",
            &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
        ),
        (
            "next.json",
            &profile("web", &spec("2.0.0", &[])).to_string(),
        ),
    ]);
    let planes = ControlPlanes::start(&[2]);
    let arguments = binding_arguments(&["edge"], &planes, &[]);
    folder.use_helm(Helm::Four);

    let simulated = folder
        .start("s.yaml", &["--backend=sim", "--seed=1"])
        .exits(0);
    let real = folder.start("s.yaml", &arguments).exits(0);
    // The two features run side by side.
    let [simulated, real] = [simulated, real].map(|played| {
        played
            .operations()
            .remove("default/edge")
            .unwrap()
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>()
    });
    assert_eq!((real.len(), &real), (2, &simulated));

    let unchanged =
        "manifests: [export.json]\nsteps: [{expect: [{release: {name: web, version: 2.0.0}}]}]";
    folder.write("s.yaml", unchanged);
    let stale = folder.start("s.yaml", &arguments).exits(3).output.stdout;
    assert!(stale.contains("apps/web is at 2.0.0, not 1.0.0"), "{stale}");
    folder.write(
        "export.json",
        folder.read("export.json").replace("1.0.0", "2.0.0"),
    );
    assert_eq!(
        folder.start("s.yaml", &arguments).exits(0).releases()[0][0]["revision"],
        2
    );
}
