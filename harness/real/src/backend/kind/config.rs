//! The configuration that kind gets: the user's, with the scenario's nodes.

use std::collections::BTreeMap;
use std::path::Path;

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::api::items;
use fleet_twin_model::{ClusterTopology, Cni, Diagnostic};
use fleet_twin_run::rehearsal::ClusterNeeds;
use fleet_twin_yaml::{Document, Source};
use serde::Deserialize;
use serde_json::{Value, json};

const ROLES: [&str; 2] = ["control-plane", "worker"];

/// Where kind takes any scalar as it is spelled, so that `1.10` and `yes` stay so.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spelled {
    nodes: Option<Vec<Option<Spelled>>>,
    labels: Option<BTreeMap<String, String>>,
    runtime_config: Option<BTreeMap<String, String>>,
}

pub(super) fn read(path: &Path, clusters: &[ClusterNeeds]) -> Result<Value, Diagnostic> {
    let name = path.to_string_lossy();
    let text = Disk
        .read(path)
        .map_err(|error| Diagnostic::in_file(&name, format!("cannot be read: {error}")))?;
    let with_cni = clusters
        .iter()
        .find(|cluster| cluster.shape.cni != Cni::None);
    parse(&name, &text, with_cni.map(|cluster| &*cluster.name))
}

fn parse(name: &str, text: &str, with_cni: Option<&str>) -> Result<Value, Diagnostic> {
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
    if let Some(cluster) =
        with_cni.filter(|_| only.value["networking"]["disableDefaultCNI"] == true)
    {
        let cause = format!("cluster {cluster} has a CNI in the scenario, and would never get one");
        let origin = only.origin.key("networking").key("disableDefaultCNI");
        return Err(Diagnostic::at(&origin, cause)
            .help("leave this line out, or give the cluster `cni: none`"));
    }
    let mut config = only.value.clone();
    for spelled in serde_yaml::Deserializer::from_str(text)
        .map_while(|it| Option::<Spelled>::deserialize(it).ok())
        .flatten()
    {
        spelled.restore(&mut config);
    }
    Ok(config)
}

/// As far as [`with_shape`] builds on it or leaves it out. kind checks the rest.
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
        if !node["role"].is_null() && ROLES.iter().all(|role| node["role"] != *role) {
            let problem = Diagnostic::at(
                &origin.key("role"),
                format!("kind has no role {}", node["role"]),
            );
            return Err(problem.help("write `control-plane` or `worker`"));
        }
    }
    Ok(())
}

impl Spelled {
    fn restore(self, part: &mut Value) {
        for (field, texts) in [
            ("labels", self.labels),
            ("runtimeConfig", self.runtime_config),
        ] {
            for (key, text) in texts.into_iter().flatten() {
                let read = part.get_mut(field).and_then(|read| read.get_mut(key));
                read.into_iter()
                    .for_each(|read| *read = text.clone().into());
            }
        }
        for (index, node) in self.nodes.into_iter().flatten().enumerate() {
            node.into_iter()
                .for_each(|node| node.restore(&mut part["nodes"][index]));
        }
    }
}

/// The first node of each role in `base` is the pattern for that role.
pub(super) fn with_shape(base: &Value, shape: ClusterTopology) -> Value {
    let node = |role: &str| {
        let mut given =
            items(&base["nodes"]).filter(|node| node["role"].as_str().unwrap_or(ROLES[0]) == role);
        let mut node = given.next().cloned().unwrap_or_default();
        node["role"] = role.into();
        node
    };
    let mut config = base.clone();
    (config["kind"], config["apiVersion"]) = ("Cluster".into(), "kind.x-k8s.io/v1alpha4".into());
    config["nodes"] = (0..shape.nodes)
        .map(|index| node(ROLES[usize::from(index > 0)]))
        .collect();
    if shape.cni == Cni::None {
        config["networking"]["disableDefaultCNI"] = true.into();
    }
    // Every node takes pods, as in a simulation. kind sees to that itself only when there is one.
    if shape.nodes > 1 {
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
        let config = with_shape(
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
