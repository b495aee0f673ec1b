//! Resolves a scenario's `clusters` to the clusters that it means now.

use fleet_twin_input::scenario::Clusters;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::wording::some_of;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use super::{ClusterView, Fleet};

impl Fleet {
    /// The selected clusters. An empty selection is an error, which points at `origin`.
    pub fn select(
        &self,
        clusters: &Clusters,
        origin: &Origin,
    ) -> Result<Vec<ClusterId>, Diagnostic> {
        let selected = match clusters {
            Clusters::Named(names) => names
                .iter()
                .map(|name| self.named(name, origin))
                .collect::<Result<_, _>>()?,
            _ => self.matching(clusters),
        };
        if selected.is_empty() {
            return Err(self.selects_nothing(clusters, origin));
        }
        Ok(selected)
    }

    /// The error for a selection that is empty.
    pub(crate) fn selects_nothing(&self, clusters: &Clusters, origin: &Origin) -> Diagnostic {
        match (clusters, self.managed().next()) {
            (Clusters::Named(_), _) => Diagnostic::at(origin, "the list of clusters is empty")
                .help("leave it out to mean all"),
            (_, None) => {
                Diagnostic::at(origin, "there is no cluster").help("add one under `fleet`")
            }
            (_, Some(example)) => {
                let labels: Vec<String> = example
                    .labels
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect();
                let help = format!(
                    "{}, for one, has the labels: {}",
                    example.handle.name,
                    labels.join(",")
                );
                Diagnostic::at(origin, format!("there are no {clusters}")).help(help)
            }
        }
    }

    /// The clusters that a selector picks, in natural order. Deleted ones count only when no other is left.
    pub fn matching(&self, clusters: &Clusters) -> Vec<ClusterId> {
        let any_left = self.managed().any(|cluster| !cluster.deleted);
        let mut found: Vec<_> = self
            .managed()
            .filter(|cluster| !(cluster.deleted && any_left) && cluster.is_among(clusters))
            .collect();
        found.sort_by(|a, b| natord::compare(&a.handle.name, &b.handle.name));
        if let Clusters::Picked(picked) = clusters
            && let Some(first) = picked.first
        {
            found.truncate(usize::from(first));
        }
        found.iter().map(|cluster| cluster.handle.id).collect()
    }

    /// The one cluster of this name, which may be written with its namespace or without.
    pub fn named(&self, name: &Name, origin: &Origin) -> Result<ClusterId, Diagnostic> {
        let short_name = name.split_once('/').map_or(&**name, |(_, short)| short);
        let candidates = self.by_short_name.get(short_name).into_iter().flatten();
        let mut found: Vec<&ClusterView> = candidates
            .map(|id| &self[*id])
            .filter(|cluster| cluster.is_called(name))
            .collect();
        if found.len() > 1 {
            found.retain(|cluster| cluster.handle.id != ClusterId::MANAGEMENT);
        }
        match found[..] {
            [cluster] => Ok(cluster.handle.id),
            [] => Err(self.no_such_cluster(name, origin)),
            _ => {
                let names: Vec<Name> = found
                    .iter()
                    .map(|cluster| cluster.handle.name.clone())
                    .collect();
                let cause = format!("cluster name {name} is ambiguous");
                let help = format!("write one of {}", some_of(&names));
                Err(Diagnostic::at(origin, cause).help(help))
            }
        }
    }

    fn no_such_cluster(&self, name: &Name, origin: &Origin) -> Diagnostic {
        let has_namespace = name.contains('/');
        let known = self.managed().map(|cluster| {
            if has_namespace {
                &*cluster.handle.name
            } else {
                cluster.short_name()
            }
        });
        Diagnostic::at(origin, format!("there is no cluster {name}"))
            .help("add it under `fleet`")
            .suggest(name, known)
    }
}

impl ClusterView {
    fn is_called(&self, name: &Name) -> bool {
        self.handle.name == *name || *name == self.short_name()
    }

    /// Whether `clusters` covers this cluster. The limit `first` is not applied.
    pub fn is_among(&self, clusters: &Clusters) -> bool {
        match clusters {
            Clusters::All => true,
            Clusters::Named(names) => names.iter().any(|name| self.is_called(name)),
            Clusters::Picked(picked) => picked
                .selector
                .as_ref()
                .is_none_or(|selector| selector.matches(&self.labels)),
        }
    }
}
