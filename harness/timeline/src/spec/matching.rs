//! Why a profile matches a cluster, or why not.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use fleet_twin_model::api::{Declared, LiveObject, Manifest, ObjectKey, Selector};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, Name, SveltosVersion};
use fleet_twin_yaml::Origin;

use crate::view::{ClusterView, Fleet};

/// How one profile stands to one cluster.
pub struct Matching {
    pub profile: Declared,
    pub verdict: Result<Ground, Miss>,
}

pub enum Ground {
    Labels(Selector),
    Named,
    /// One of its sets has selected the cluster.
    Sets(Vec<ObjectKey>),
    /// This profile depends on it, and matches.
    Prerequisite(Name),
}

pub enum Miss {
    /// The requirements that fail, each with the label that it is about and the cluster's value.
    Labels(Vec<(Selector, Name, Option<Name>)>),
    Namespace(Name),
    NotReady,
    Deleted,
    NotSelectedBySets,
    NotNamed,
    Nothing,
}

impl Fleet {
    /// The profile that the timeline calls `name`, as it is stored now.
    pub fn declared(&self, name: &str) -> Option<Declared> {
        Declared::of(&self.stored_profile(name)?.manifest, SveltosVersion::NEWEST)
    }

    pub fn stored_profile(&self, name: &str) -> Option<&LiveObject> {
        self.stored(
            if name.contains('/') {
                "Profile"
            } else {
                "ClusterProfile"
            },
            name,
        )
    }

    /// The SveltosCluster or the Cluster.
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

    /// The cluster that a command line names.
    pub fn asked_for(&self, name: &str) -> Result<ClusterId, Diagnostic> {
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

    /// Every profile that there is, and how it stands to the cluster.
    pub fn matchings(&self, cluster: &ClusterView, is_ready: bool) -> BTreeMap<Name, Matching> {
        let key = self.registration(cluster).map(|object| &**object.key());
        let matching = |name: &Name| {
            let profile = self.declared(name)?;
            let verdict = key
                .ok_or(Miss::Deleted)
                .and_then(|key| verdict(&profile, name, cluster, key, is_ready));
            Some((name.clone(), Matching { profile, verdict }))
        };
        let mut all: BTreeMap<Name, Matching> = self.profiles.keys().filter_map(matching).collect();
        let mut pending: Vec<Name> = all
            .iter()
            .filter(|(_, it)| it.verdict.is_ok())
            .map(|it| it.0.clone())
            .collect();
        while let Some(dependent) = pending.pop() {
            for name in &self.profiles[&dependent].outline.depends_on {
                if let Some(matching) = all.get_mut(name).filter(|it| it.verdict.is_err()) {
                    matching.verdict = Ok(Ground::Prerequisite(dependent.clone()));
                    pending.push(name.clone());
                }
            }
        }
        all
    }
}

fn verdict(
    profile: &Declared,
    name: &str,
    cluster: &ClusterView,
    key: &ObjectKey,
    is_ready: bool,
) -> Result<Ground, Miss> {
    let (selector, sets) = (profile.selector(), Vec::from_iter(profile.sets()));
    let is_selected = profile.sees(key) && selector.matches(&cluster.labels);
    if is_selected && is_ready {
        Ok(Ground::Labels(selector.clone()))
    } else if profile.cluster_refs().contains(key) {
        Ok(Ground::Named)
    } else if !sets.is_empty()
        && cluster
            .summary(name)
            .is_some_and(|summary| !summary.leaving)
    {
        // The timeline does not say whom a set has selected, but a summary shows it.
        Ok(Ground::Sets(sets))
    } else if is_selected {
        Err(Miss::NotReady)
    } else if !profile.sees(key) {
        Err(Miss::Namespace(profile.key().namespace.clone()))
    } else if !selector.is_empty() {
        let unmet = selector
            .requirements()
            .filter(|(_, requirement)| !requirement.matches(&cluster.labels));
        Err(Miss::Labels(
            unmet
                .map(|(key, it)| (it, key.clone(), cluster.labels.get(key).cloned()))
                .collect(),
        ))
    } else if !sets.is_empty() {
        Err(Miss::NotSelectedBySets)
    } else {
        Err(if profile.cluster_refs().is_empty() {
            Miss::Nothing
        } else {
            Miss::NotNamed
        })
    }
}

impl Ground {
    /// The field of the spec that decides.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Labels(_) | Self::Prerequisite(_) => "clusterSelector",
            Self::Named => "clusterRefs",
            Self::Sets(_) => "setRefs",
        }
    }
}

impl Miss {
    /// The field of the spec that decides.
    pub fn field(&self) -> &'static str {
        match self {
            Self::NotNamed => "clusterRefs",
            Self::NotSelectedBySets => "setRefs",
            _ => "clusterSelector",
        }
    }
}

impl fmt::Display for Ground {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Labels(selector) => write!(f, "by {selector}"),
            Self::Named => f.write_str("by clusterRefs"),
            Self::Sets(sets) => {
                write!(
                    f,
                    "through {}",
                    sets.iter()
                        .map(ObjectKey::to_string)
                        .collect::<Vec<_>>()
                        .join(" or ")
                )
            }
            Self::Prerequisite(dependent) => write!(f, "as a prerequisite of {dependent}"),
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Labels(unmet) => {
                let told = unmet.iter().map(|(requirement, key, value)| match value {
                    Some(value) => format!("wants {requirement}, not {key}={value}"),
                    None => format!("wants {requirement}, but there is no label {key}"),
                });
                f.write_str(&told.collect::<Vec<_>>().join("; "))
            }
            Self::Namespace(namespace) => {
                write!(f, "it sees only the clusters of namespace {namespace}")
            }
            Self::NotReady => {
                f.write_str("the labels fit, but a selector sees only ready clusters")
            }
            Self::Deleted => f.write_str("the cluster is deleted"),
            Self::NotSelectedBySets => f.write_str("its sets have not selected the cluster"),
            Self::NotNamed => f.write_str("its clusterRefs name other clusters"),
            Self::Nothing => f.write_str("its selector is empty"),
        }
    }
}
