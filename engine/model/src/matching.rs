//! The one cluster matcher: whether a profile, a set or a trigger asks for a cluster, and why.
//!
//! A selector sees only ready clusters, and in a namespaced object only those of its namespace.
//! `clusterRefs` name a cluster whether or not it is ready. The caller knows which clusters a set has
//! selected, and which profiles depend on which.

use std::fmt;

use crate::Name;
use crate::api::{ClusterSelection, Labels, ObjectKey, Profile, Selector};

impl ClusterSelection {
    /// Whether `clusterRefs` name the cluster.
    pub fn names(&self, cluster: &ObjectKey) -> bool {
        self.named.binary_search(cluster).is_ok()
    }

    /// Whether the selector looks at the cluster's namespace.
    pub fn sees(&self, cluster: &ObjectKey) -> bool {
        self.sees_namespace(&cluster.namespace)
    }

    fn sees_namespace(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || self.namespace == namespace
    }

    /// Whether the selector picks a ready cluster with this namespace and these labels.
    fn selects(&self, namespace: &str, labels: &Labels) -> bool {
        self.sees_namespace(namespace) && self.selector.matches(labels)
    }

    /// Whether the selector or `clusterRefs` ask for the cluster, once it is ready.
    pub fn matches(&self, cluster: &ObjectKey, labels: &Labels) -> bool {
        self.selects(&cluster.namespace, labels) || self.names(cluster)
    }

    /// Like [`matches`](Self::matches), for a cluster that is known only as `namespace/name`.
    /// An entry of `clusterRefs` then counts whatever its kind.
    pub fn matches_path(&self, cluster: &str, labels: &Labels) -> bool {
        let namespace = cluster
            .split_once('/')
            .map_or(cluster, |(namespace, _)| namespace);
        self.selects(namespace, labels) || self.named.iter().any(|key| key.path() == cluster)
    }
}

/// A cluster to test against a profile.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub key: &'a ObjectKey,
    pub labels: &'a Labels,
    pub is_ready: bool,
    /// Whether the cluster counts as selected by the profile's sets, if the profile has any.
    pub is_in_set: bool,
}

/// The reason why a profile matches a cluster.
pub enum MatchReason {
    Labels(Selector),
    ClusterRefs,
    /// One of these sets has selected the cluster.
    Sets(Vec<ObjectKey>),
    /// The named profile matches the cluster, and depends on this one.
    Prerequisite(Name),
}

/// The reason why a profile does not match a cluster.
pub enum Mismatch {
    Labels(Vec<UnmetRequirement>),
    /// The profile sees only this namespace.
    Namespace(Name),
    NotReady,
    Deleted,
    NotSelectedBySets,
    NotInClusterRefs,
    EmptySelector,
}

/// A requirement of a selector that a cluster's labels fail.
pub struct UnmetRequirement {
    requirement: Selector,
    label: Name,
    actual: Option<Name>,
}

impl Profile {
    /// Says why the profile matches the cluster or why not, leaving aside the profiles that depend on it.
    pub fn explain_match(&self, cluster: Candidate<'_>) -> Result<MatchReason, Mismatch> {
        let choice = &self.choice;
        let has_sets = !self.spec.set_refs.is_empty();
        let is_selected = choice.selects(&cluster.key.namespace, cluster.labels);
        if is_selected && cluster.is_ready {
            Ok(MatchReason::Labels(choice.selector.clone()))
        } else if choice.names(cluster.key) {
            Ok(MatchReason::ClusterRefs)
        } else if has_sets && cluster.is_in_set {
            Ok(MatchReason::Sets(self.sets().collect()))
        } else if is_selected {
            Err(Mismatch::NotReady)
        } else if !choice.sees(cluster.key) {
            Err(Mismatch::Namespace(choice.namespace.clone()))
        } else if !choice.selector.is_empty() {
            Err(Mismatch::Labels(unmet_requirements(
                &choice.selector,
                cluster.labels,
            )))
        } else if has_sets {
            Err(Mismatch::NotSelectedBySets)
        } else if choice.named.is_empty() {
            Err(Mismatch::EmptySelector)
        } else {
            Err(Mismatch::NotInClusterRefs)
        }
    }
}

fn unmet_requirements(selector: &Selector, labels: &Labels) -> Vec<UnmetRequirement> {
    selector
        .requirements()
        .filter(|(_, requirement)| !requirement.matches(labels))
        .map(|(label, requirement)| UnmetRequirement {
            requirement,
            label: label.clone(),
            actual: labels.get(label).cloned(),
        })
        .collect()
}

impl MatchReason {
    /// The field of the spec that decides.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Labels(_) | Self::Prerequisite(_) => "clusterSelector",
            Self::ClusterRefs => "clusterRefs",
            Self::Sets(_) => "setRefs",
        }
    }
}

impl Mismatch {
    /// The field of the spec that decides.
    pub fn field(&self) -> &'static str {
        match self {
            Self::NotInClusterRefs => "clusterRefs",
            Self::NotSelectedBySets => "setRefs",
            _ => "clusterSelector",
        }
    }
}

impl fmt::Display for MatchReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Labels(selector) => write!(f, "by {selector}"),
            Self::ClusterRefs => f.write_str("by clusterRefs"),
            Self::Sets(sets) => {
                let sets: Vec<String> = sets.iter().map(ObjectKey::to_string).collect();
                write!(f, "through {}", sets.join(" or "))
            }
            Self::Prerequisite(dependent) => write!(f, "as a prerequisite of {dependent}"),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Labels(unmet) => {
                let unmet: Vec<String> = unmet.iter().map(ToString::to_string).collect();
                f.write_str(&unmet.join("; "))
            }
            Self::Namespace(namespace) => {
                write!(f, "it sees only the clusters of namespace {namespace}")
            }
            Self::NotReady => {
                f.write_str("the labels fit, but a selector sees only ready clusters")
            }
            Self::Deleted => f.write_str("the cluster is deleted"),
            Self::NotSelectedBySets => f.write_str("its sets have not selected the cluster"),
            Self::NotInClusterRefs => f.write_str("its clusterRefs name other clusters"),
            Self::EmptySelector => f.write_str("its selector is empty"),
        }
    }
}

impl fmt::Display for UnmetRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            requirement,
            label,
            actual,
        } = self;
        match actual {
            Some(value) => write!(f, "wants {requirement}, not {label}={value}"),
            None => write!(f, "wants {requirement}, but there is no label {label}"),
        }
    }
}
