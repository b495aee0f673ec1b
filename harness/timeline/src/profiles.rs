//! The profiles and clusters that the management cluster stores, and which profiles match a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, Manifest, Profile};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::matching::{Candidate, MatchReason, Mismatch};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;

use crate::view::{ClusterView, Fleet};

/// A profile, and why it matches one cluster or why not.
pub struct Matching {
    pub profile: Arc<Profile>,
    pub verdict: Result<MatchReason, Mismatch>,
}

impl Fleet {
    /// The profile that the timeline calls `name`, as it is stored now.
    pub fn profile(&self, name: &str) -> Option<&Profile> {
        self.stored_profile(name)?
            .manifest
            .profile()
            .map(Arc::as_ref)
    }

    pub fn stored_profile(&self, name: &str) -> Option<&LiveObject> {
        let kind = if name.contains('/') {
            "Profile"
        } else {
            "ClusterProfile"
        };
        self.stored(kind, name)
    }

    /// The SveltosCluster or Cluster API Cluster that registers `cluster`.
    pub fn registration(&self, cluster: &ClusterView) -> Option<&Arc<Manifest>> {
        self.stored_cluster(cluster).map(|object| &object.manifest)
    }

    pub fn stored_cluster(&self, cluster: &ClusterView) -> Option<&LiveObject> {
        let name = &cluster.handle.name;
        let find = |kind, suffix| {
            self.stored(kind, name)
                .or_else(|| self.stored(kind, name.strip_suffix(suffix)?))
        };
        find("SveltosCluster", ".sveltos").or_else(|| find("Cluster", ".capi"))
    }

    fn stored(&self, kind: &str, path: &str) -> Option<&LiveObject> {
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        self.cluster(ClusterId::MANAGEMENT)?
            .find_object(kind, Some(namespace), name)
    }

    /// Finds the cluster that a command-line argument names.
    pub fn cluster_by_argument(&self, name: &str) -> Result<ClusterId, Diagnostic> {
        self.named(&name.into(), &Origin::generated(""))
            .map_err(|problem| {
                let problem = Diagnostic {
                    file: None,
                    line: None,
                    ..problem
                };
                match self.managed().next() {
                    None => problem
                        .help("add a SveltosCluster to the input, or make one up with --labels"),
                    Some(_) => problem,
                }
            })
    }

    /// Every profile, and why it matches the cluster or why not.
    pub fn matchings(&self, cluster: &ClusterView, is_ready: bool) -> BTreeMap<Name, Matching> {
        let registration = self.registration(cluster);
        let matching = |name: &Name| {
            let profile = self.stored_profile(name)?.manifest.profile()?.clone();
            let verdict = match registration {
                None => Err(Mismatch::Deleted),
                Some(object) => profile.explain_match(Candidate {
                    key: object.key(),
                    labels: &cluster.labels,
                    is_ready,
                    // The timeline does not say whom a set has selected, but a summary shows it.
                    is_in_set: cluster
                        .summary(name)
                        .is_some_and(|summary| !summary.is_deleting),
                }),
            };
            Some((name.clone(), Matching { profile, verdict }))
        };
        let mut matchings: BTreeMap<Name, Matching> =
            self.profiles.keys().filter_map(matching).collect();
        // A prerequisite also goes to every cluster that one of its dependents matches.
        let mut pending: Vec<Name> = matchings
            .iter()
            .filter(|(_, matching)| matching.verdict.is_ok())
            .map(|(name, _)| name.clone())
            .collect();
        while let Some(dependent) = pending.pop() {
            for name in &self.profiles[&dependent].outline.depends_on {
                if let Some(matching) = matchings.get_mut(name)
                    && matching.verdict.is_err()
                {
                    matching.verdict = Ok(MatchReason::Prerequisite(dependent.clone()));
                    pending.push(name.clone());
                }
            }
        }
        matchings
    }
}
