//! Reaching a managed cluster: as the user says, or else with the kubeconfig that Sveltos uses.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Diagnostic;
use serde_json::Value;

use super::{failure, path, text};
use crate::cluster::{Cluster, Kind, Target, metadata};

/// The values of `--cluster`: a name, with or without its namespace, and a target.
#[derive(Debug, Clone, Default)]
pub struct Bindings(Vec<(String, Target)>);

impl Bindings {
    /// Parses each target.
    pub fn new(given: &[(String, String)]) -> Result<Self, Diagnostic> {
        let parse = |(name, target): &(String, String)| {
            Ok((
                name.clone(),
                target
                    .parse()
                    .map_err(|cause| Diagnostic::new(format!("--cluster {name}: {cause}")))?,
            ))
        };
        given.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// Fails unless each binding means exactly one of `clusters`, and no two mean the same.
    pub(super) fn check<'a>(
        &self,
        clusters: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), Diagnostic> {
        self.0.iter().try_for_each(|(name, _)| {
            match clusters
                .clone()
                .filter(|cluster| means(name, cluster))
                .collect::<Vec<_>>()[..]
            {
                [] => Err(
                    Diagnostic::new(format!("--cluster {name}: there is no such cluster"))
                        .suggest(name, clusters.clone()),
                ),
                [only]
                    if self
                        .0
                        .iter()
                        .filter(|(other, _)| means(other, only))
                        .count()
                        > 1 =>
                {
                    Err(Diagnostic::new(format!(
                        "--cluster is given twice for {only}"
                    )))
                }
                [_] => Ok(()),
                [first, ..] => Err(Diagnostic::new(format!("--cluster {name} is ambiguous"))
                    .help(format!("write it like {first}"))),
            }
        })
    }

    pub(super) fn of(&self, cluster: &str) -> Option<&Target> {
        self.0
            .iter()
            .find(|(name, _)| means(name, cluster))
            .map(|(_, target)| target)
    }
}

fn means(name: &str, cluster: &str) -> bool {
    name == cluster
        || cluster
            .split_once('/')
            .is_some_and(|(_, short)| name == short)
}

/// The name of the Secret that holds a cluster's kubeconfig, and its key if that is fixed.
/// After `lib/clusterproxy/clusterproxy.go` of libsveltos 1.14.
pub(super) fn kubeconfig_secret(cluster: &Value) -> (String, &str) {
    let (name, spec) = (metadata(cluster, "name"), &cluster["spec"]);
    match text(&spec["kubeconfigName"]) {
        _ if cluster["kind"] == "Cluster" => (format!("{name}-kubeconfig"), "value"),
        "" => (
            format!("{name}-sveltos-kubeconfig"),
            text(&spec["kubeconfigKeyName"]),
        ),
        secret => (secret.into(), text(&spec["kubeconfigKeyName"])),
    }
}

/// A client of the cluster that the management cluster's object `cluster` registers.
pub(super) async fn reach(
    management: &Cluster,
    cluster: &Value,
    bindings: &Bindings,
) -> Result<Cluster, Diagnostic> {
    if let Some(target) = bindings.of(&path(cluster)) {
        return target.connect().await;
    }
    let stored = async {
        if cluster["spec"]["pullMode"] == true {
            return Err(Diagnostic::new(
                "it is in pull mode, so the management cluster has no kubeconfig for it",
            ));
        }
        let (namespace, (name, key)) = (metadata(cluster, "namespace"), kubeconfig_secret(cluster));
        let source = format!("Secret {namespace}/{name}");
        let secret = management
            .get(&Kind::built_in("v1", "Secret"), namespace, &name)
            .await;
        let secret = secret
            .map_err(|error| failure(&source, &error))?
            .unwrap_or_default();
        let mut entries = secret["data"].as_object().into_iter().flatten();
        let data = entries.find(|(found, _)| key.is_empty() || *found == key);
        let bytes = data.and_then(|(_, data)| BASE64_STANDARD.decode(text(data)).ok());
        let bytes =
            bytes.ok_or_else(|| Diagnostic::new(format!("there is no kubeconfig in {source}")))?;
        Cluster::from_stored_kubeconfig(&source, &String::from_utf8_lossy(&bytes)).await
    };
    stored
        .await
        .map_err(|problem| problem.help(format!("pass --cluster {}=KUBECONFIG", path(cluster))))
}
