//! Which existing cluster stands for each of the scenario's.

use fleet_twin_model::Diagnostic;
use fleet_twin_run::rehearsal::ClusterNeeds;

use crate::cluster::Target;

const MAX_NAMED: usize = 5;

/// A target for each cluster, in their order. A name may leave out the namespace where that is clear.
pub(super) fn bind(
    clusters: &[ClusterNeeds],
    bindings: &[(String, Target)],
) -> Result<Vec<Target>, Diagnostic> {
    let short = |cluster: &'_ ClusterNeeds| {
        cluster
            .name
            .split_once('/')
            .map_or(String::new(), |(_, name)| name.to_owned())
    };
    let mut targets: Vec<Option<&Target>> = vec![None; clusters.len()];
    for (name, target) in bindings {
        target.require_file()?;
        let is_meant =
            |index: &usize| clusters[*index].name == **name || short(&clusters[*index]) == *name;
        match (0..clusters.len()).filter(is_meant).collect::<Vec<_>>()[..] {
            [only] if targets[only].replace(target).is_none() => {}
            [only] => {
                return Err(Diagnostic::new(format!(
                    "cluster {} is bound twice",
                    clusters[only].name
                )));
            }
            [] => {
                let names: Vec<String> = clusters.iter().map(short).collect();
                let problem = Diagnostic::new(format!(
                    "--cluster names `{name}`, and the scenario has no such cluster"
                ));
                return Err(problem.suggest(name, names.iter().map(String::as_str)));
            }
            [first, ..] => {
                let problem = Diagnostic::new(format!(
                    "several of the scenario's clusters are called `{name}`"
                ));
                return Err(
                    problem.help(format!("add the namespace, as in {}", clusters[first].name))
                );
            }
        }
    }
    let unbound: Vec<&str> = clusters
        .iter()
        .zip(&targets)
        .filter(|(_, target)| target.is_none())
        .map(|(cluster, _)| &*cluster.name)
        .collect();
    let Some(first) = unbound.first() else {
        return Ok(targets.into_iter().flatten().cloned().collect());
    };
    let more = if unbound.len() > MAX_NAMED {
        format!(" and {} more", unbound.len() - MAX_NAMED)
    } else {
        String::new()
    };
    let cause = format!(
        "no real cluster is named for {}{more}",
        unbound[..unbound.len().min(MAX_NAMED)].join(", ")
    );
    Err(Diagnostic::new(cause).help(format!(
        "pass --cluster {first}=KUBECONFIG[#CONTEXT]; the current context is never used"
    )))
}
