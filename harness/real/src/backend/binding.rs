//! Which existing cluster stands for each of the scenario's.

use fleet_twin_model::Diagnostic;
use fleet_twin_run::forecast::ClusterForecast;

use crate::cluster::{Bindings, Target, names_cluster};

/// A message lists at most this many unbound clusters.
const MAX_LISTED: usize = 5;

/// Returns a target for each cluster, in their order.
pub(super) fn bind(
    clusters: &[ClusterForecast],
    bindings: &Bindings,
) -> Result<Vec<Target>, Diagnostic> {
    let mut targets: Vec<Option<Target>> = vec![None; clusters.len()];
    for (name, target) in bindings.iter() {
        target.require_file()?;
        let index = find_cluster(clusters, name)?;
        if targets[index].is_some() {
            let cause = format!("cluster {} is bound twice", clusters[index].name);
            return Err(Diagnostic::new(cause));
        }
        targets[index] = Some(target.clone());
    }
    let unbound: Vec<&str> = clusters
        .iter()
        .zip(&targets)
        .filter(|(_, target)| target.is_none())
        .map(|(cluster, _)| &*cluster.name)
        .collect();
    if !unbound.is_empty() {
        return Err(unbound_error(&unbound));
    }
    Ok(targets.into_iter().flatten().collect())
}

fn find_cluster(clusters: &[ClusterForecast], name: &str) -> Result<usize, Diagnostic> {
    let matching: Vec<usize> = (0..clusters.len())
        .filter(|index| names_cluster(name, &clusters[*index].name))
        .collect();
    match matching[..] {
        [only] => Ok(only),
        [] => {
            let short_names = clusters
                .iter()
                .filter_map(|cluster| cluster.name.rsplit('/').next());
            let cause = format!("--cluster names `{name}`, and the scenario has no such cluster");
            Err(Diagnostic::new(cause).suggest(name, short_names))
        }
        [first, ..] => {
            let cause = format!("several of the scenario's clusters are called `{name}`");
            let help = format!("add the namespace, as in {}", clusters[first].name);
            Err(Diagnostic::new(cause).help(help))
        }
    }
}

fn unbound_error(unbound: &[&str]) -> Diagnostic {
    let (listed, unlisted) = unbound.split_at(unbound.len().min(MAX_LISTED));
    let mut cause = format!("no real cluster is named for {}", listed.join(", "));
    if !unlisted.is_empty() {
        cause += &format!(" and {} more", unlisted.len());
    }
    Diagnostic::new(cause).help(format!(
        "pass --cluster {}=KUBECONFIG[#CONTEXT]; the current context is never used",
        listed[0]
    ))
}
