//! From a scenario's `clusters` to the clusters that it means now.

use fleet_twin_input::scenario::Clusters;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::wording::some_of;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use super::{ClusterView, Fleet};

impl Fleet {
    /// The selected clusters. That there are none is an error, which is placed at `origin`.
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

    pub fn selects_nothing(&self, clusters: &Clusters, origin: &Origin) -> Diagnostic {
        match (clusters, self.managed().next()) {
            (Clusters::Named(_), _) => Diagnostic::at(origin, "the list of clusters is empty")
                .help("leave it out to mean all"),
            (_, None) => {
                Diagnostic::at(origin, "there is no cluster").help("add one under `fleet`")
            }
            (_, Some(any)) => {
                let labels: Vec<String> = any
                    .labels
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect();
                let help = format!(
                    "{}, for one, has the labels: {}",
                    any.handle.name,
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
        let first = if let Clusters::Picked(picked) = clusters {
            picked.first
        } else {
            None
        };
        found
            .into_iter()
            .take(first.map_or(usize::MAX, usize::from))
            .map(|cluster| cluster.handle.id)
            .collect()
    }

    pub fn named(&self, name: &Name, origin: &Origin) -> Result<ClusterId, Diagnostic> {
        let short = name.split_once('/').map_or(&**name, |(_, short)| short);
        let candidates = self
            .by_name
            .get(short)
            .into_iter()
            .flatten()
            .map(|id| &self[*id]);
        let mut found: Vec<_> = candidates
            .filter(|cluster| cluster.is_called(name))
            .collect();
        if found.len() > 1 {
            found.retain(|cluster| cluster.handle.id != ClusterId::MANAGEMENT);
        }
        match found[..] {
            [cluster] => Ok(cluster.handle.id),
            [] => {
                let known = self.managed().map(|cluster| {
                    if short == &**name {
                        cluster.short_name()
                    } else {
                        &cluster.handle.name
                    }
                });
                Err(
                    Diagnostic::at(origin, format!("there is no cluster {name}"))
                        .help("add it under `fleet`")
                        .suggest(name, known),
                )
            }
            _ => {
                let names: Vec<Name> = found
                    .iter()
                    .map(|cluster| cluster.handle.name.clone())
                    .collect();
                Err(
                    Diagnostic::at(origin, format!("cluster name {name} is ambiguous"))
                        .help(format!("write one of {}", some_of(&names))),
                )
            }
        }
    }
}

impl ClusterView {
    fn is_called(&self, name: &Name) -> bool {
        self.handle.name == *name || *name == self.short_name()
    }

    /// Whether `clusters` covers it, `first` aside.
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

    /// A message with this cluster's name taken out of summary names, so that like messages group.
    pub fn generalize(&self, message: &str) -> String {
        let name = self.short_name();
        let infixes = ["-sveltos-", "-capi-"]
            .into_iter()
            .filter(|infix| message.contains(infix));
        infixes.fold(message.trim_end().to_owned(), |message, infix| {
            message.replace(&format!("{infix}{name} "), &format!("{infix}<cluster> "))
        })
    }
}
