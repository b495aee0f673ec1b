//! The values of `--cluster NAME=KUBECONFIG[#CONTEXT]`.

use fleet_twin_model::Diagnostic;

use super::Target;

/// Each binding has a cluster's name, with or without its namespace, and the way to reach that cluster.
#[derive(Debug, Clone, Default)]
pub struct Bindings(Vec<(String, Target)>);

impl Bindings {
    /// Takes pairs of a name and the text of a target.
    pub fn parse(given: &[(String, String)]) -> Result<Self, Diagnostic> {
        let mut bindings = Vec::new();
        for (name, target) in given {
            let target = target
                .parse()
                .map_err(|cause| Diagnostic::new(format!("--cluster {name}: {cause}")))?;
            bindings.push((name.clone(), target));
        }
        Ok(Self(bindings))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Target)> {
        self.0.iter().map(|(name, target)| (name.as_str(), target))
    }

    /// The target of the cluster with this `namespace/name`.
    pub(crate) fn target_of(&self, cluster: &str) -> Option<&Target> {
        let (_, target) = self.iter().find(|(name, _)| names_cluster(name, cluster))?;
        Some(target)
    }

    /// Fails unless each binding means exactly one of `clusters`, and no two mean the same.
    pub(crate) fn check(&self, clusters: &[&str]) -> Result<(), Diagnostic> {
        for (name, _) in self.iter() {
            let mut meant = clusters
                .iter()
                .filter(|cluster| names_cluster(name, cluster));
            let Some(cluster) = meant.next() else {
                let problem =
                    Diagnostic::new(format!("--cluster {name}: there is no such cluster"));
                return Err(problem.suggest(name, clusters.iter().copied()));
            };
            if meant.next().is_some() {
                let problem = Diagnostic::new(format!("--cluster {name} is ambiguous"));
                return Err(problem.help(format!("write it like {cluster}")));
            }
            let rivals = self
                .iter()
                .filter(|(other, _)| names_cluster(other, cluster));
            if rivals.count() > 1 {
                let cause = format!("--cluster is given twice for {cluster}");
                return Err(Diagnostic::new(cause));
            }
        }
        Ok(())
    }
}

/// Whether `name`, which may leave out the namespace, can mean the cluster with this `namespace/name`.
pub(crate) fn names_cluster(name: &str, cluster: &str) -> bool {
    name == cluster
        || cluster
            .split_once('/')
            .is_some_and(|(_, short)| name == short)
}
