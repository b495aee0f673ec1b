//! The configuration that kind gets: the user's, with the scenario's nodes.

use std::collections::BTreeMap;
use std::path::Path;

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::api::items;
use fleet_twin_model::{ClusterTopology, Cni, Diagnostic};
use fleet_twin_run::forecast::ClusterForecast;
use fleet_twin_yaml::{Document, Source};
use serde::Deserialize;
use serde_json::{Value, json};

const CONTROL_PLANE: &str = "control-plane";
const WORKER: &str = "worker";

/// The fields in which kind takes any scalar as it is spelled, so that `1.10` and `yes` stay text.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct VerbatimFields {
    nodes: Option<Vec<Option<VerbatimFields>>>,
    labels: Option<BTreeMap<String, String>>,
    runtime_config: Option<BTreeMap<String, String>>,
}

pub(super) fn read(path: &Path, clusters: &[ClusterForecast]) -> Result<Value, Diagnostic> {
    let name = path.to_string_lossy();
    let text = Disk
        .read(path)
        .map_err(|error| Diagnostic::in_file(&name, format!("cannot be read: {error}")))?;
    let cluster_with_cni = clusters
        .iter()
        .find(|cluster| cluster.topology.cni != Cni::None);
    parse(&name, &text, cluster_with_cni.map(|cluster| &*cluster.name))
}

fn parse(name: &str, text: &str, cluster_with_cni: Option<&str>) -> Result<Value, Diagnostic> {
    let source = Source::file(name, text);
    let mut documents =
        fleet_twin_yaml::read(&source).map_err(|error| Diagnostic::syntax(&source, &error))?;
    documents.retain(|document| !document.value.is_null());
    let only = match &documents[..] {
        [only] if only.value["kind"] == "Cluster" => only,
        _ => {
            let problem = Diagnostic::in_file(name, "this is not one kind configuration");
            return Err(problem.help("it has one document, with `kind: Cluster` spelled just so"));
        }
    };
    check(only)?;
    if only.value["networking"]["disableDefaultCNI"] == true
        && let Some(cluster) = cluster_with_cni
    {
        let cause = format!("cluster {cluster} has a CNI in the scenario, and would never get one");
        let origin = only.origin.key("networking").key("disableDefaultCNI");
        return Err(Diagnostic::at(&origin, cause)
            .help("leave this line out, or give the cluster `cni: none`"));
    }
    let mut config = only.value.clone();
    for verbatim in serde_yaml::Deserializer::from_str(text)
        .map_while(|document| Option::<VerbatimFields>::deserialize(document).ok())
        .flatten()
    {
        verbatim.restore(&mut config);
    }
    Ok(config)
}

/// Checks the fields that [`with_topology`] builds on or leaves out. kind checks the rest.
fn check(Document { value, origin, .. }: &Document) -> Result<(), Diagnostic> {
    for list in ["nodes", "kubeadmConfigPatches"] {
        if !(value[list].is_null() || value[list].is_array()) {
            return Err(Diagnostic::at(
                &origin.key(list),
                format!("`{list}` is not a list"),
            ));
        }
    }
    if !(value["networking"].is_null() || value["networking"].is_object()) {
        return Err(Diagnostic::at(
            &origin.key("networking"),
            "`networking` is not a map",
        ));
    }
    for (index, node) in items(&value["nodes"]).enumerate() {
        let origin = origin.key("nodes").index(index);
        if !(node.is_null() || node.is_object()) {
            return Err(Diagnostic::at(&origin, "a node is not a map")
                .help("write it like `- role: worker`"));
        }
        if !node["role"].is_null() && node["role"] != CONTROL_PLANE && node["role"] != WORKER {
            let problem = Diagnostic::at(
                &origin.key("role"),
                format!("kind has no role {}", node["role"]),
            );
            return Err(problem.help("write `control-plane` or `worker`"));
        }
    }
    Ok(())
}

impl VerbatimFields {
    /// Overwrites what the YAML reader has made of these fields in `config`.
    fn restore(self, config: &mut Value) {
        for (field, texts) in [
            ("labels", self.labels),
            ("runtimeConfig", self.runtime_config),
        ] {
            for (key, text) in texts.into_iter().flatten() {
                if let Some(value) = config.get_mut(field).and_then(|map| map.get_mut(key)) {
                    *value = text.into();
                }
            }
        }
        for (index, node) in self.nodes.into_iter().flatten().enumerate() {
            if let Some(node) = node {
                node.restore(&mut config["nodes"][index]);
            }
        }
    }
}

/// The first node of each role in `base` is the pattern for that role.
pub(super) fn with_topology(base: &Value, topology: ClusterTopology) -> Value {
    let node = |role: &str| {
        let mut given = items(&base["nodes"])
            .filter(|node| node["role"].as_str().unwrap_or(CONTROL_PLANE) == role);
        let mut node = given.next().cloned().unwrap_or_default();
        node["role"] = role.into();
        node
    };
    let mut config = base.clone();
    config["kind"] = "Cluster".into();
    config["apiVersion"] = "kind.x-k8s.io/v1alpha4".into();
    config["nodes"] = (0..topology.nodes)
        .map(|index| node(if index == 0 { CONTROL_PLANE } else { WORKER }))
        .collect();
    if topology.cni == Cni::None {
        config["networking"]["disableDefaultCNI"] = true.into();
    }
    // Every node takes pods, as in a simulation. kind sees to that itself only when there is one.
    if topology.nodes > 1 {
        let untainted = json!("kind: InitConfiguration\nnodeRegistration: {taints: []}\n");
        config["kubeadmConfigPatches"] = [&untainted]
            .into_iter()
            .chain(items(&base["kubeadmConfigPatches"]))
            .cloned()
            .collect();
    }
    config
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn the_users_nodes_are_patterns_with_their_labels_as_spelled() {
        let text = "---\n---\nkind: Cluster\nnodes: [{role: worker, labels: {a: 1.10, b: yes}}]\nnetworking: {podSubnet: 10.1.0.0/16}";
        let config = with_topology(
            &parse("k", text, None).unwrap(),
            ClusterTopology {
                cni: Cni::None,
                ..ClusterTopology::default()
            },
        );
        let worker = json!({"role": "worker", "labels": {"a": "1.10", "b": "yes"}});
        assert_eq!(
            config["nodes"],
            json!([{"role": "control-plane"}, worker, worker])
        );
        assert_eq!(
            config["networking"],
            json!({"podSubnet": "10.1.0.0/16", "disableDefaultCNI": true})
        );
    }

    #[rstest]
    #[case("nodes:\n- role: Worker", "kind has no role \"Worker\"")]
    #[case("nodes:\n- worker", "a node is not a map")]
    #[case("name: a\nnodes: 3", "`nodes` is not a list")]
    #[case(
        "networking:\n  disableDefaultCNI: true",
        "cluster a/b has a CNI in the scenario, and would never get one"
    )]
    fn what_would_be_lost_or_hang_is_refused_with_its_line(
        #[case] rest: &str,
        #[case] cause: &str,
    ) {
        let problem = parse("k", &format!("kind: Cluster\n{rest}\n"), Some("a/b")).unwrap_err();
        assert_eq!((&*problem.cause, problem.line), (cause, Some(3)));
    }
}
