//! Decides whether something that the twin cannot evaluate affects a check. If it might, it does.
//!
//! An unknown in one profile extends to the profiles tied to it on the same cluster, by dependsOn, transitionFrom or a
//! shared release. With maxUpdate it extends to all clusters, since the profile may or may not free its slot. An
//! unknown is never cleared, because everything after it is uncertain too.

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, LiveObject, kinds};
use fleet_twin_model::event::{ClusterId, ProfileOutline, ReleaseStatus, Unknown, UnknownScope};
use fleet_twin_model::pod::Network;
use fleet_twin_model::profile_links::{self, LinkRule, ProfileLinks};
use fleet_twin_model::workload::{is_cni, is_selected};

use super::checks::names_release;
use crate::view::{ClusterView, Fleet};

/// The unknowns that reach one cluster. Each method returns the first that affects its subject.
#[derive(Clone, Copy)]
pub(super) struct Unknowns<'a> {
    pub fleet: &'a Fleet,
    pub cluster: &'a ClusterView,
}

impl<'a> Unknowns<'a> {
    /// An unknown about which profiles exist or which of them match this cluster. It affects every check.
    pub fn for_cluster(self) -> Option<&'a Unknown> {
        let automation = &self.fleet.automation;
        let is_coupled =
            automation.couples_clusters || self.cluster.handle.id == ClusterId::MANAGEMENT;
        let by_cluster = automation.unknown_cluster.as_ref().and_then(|first| {
            self.cluster
                .unknown(&UnknownScope::Cluster)
                .or(is_coupled.then_some(first))
        });
        self.fleet.unknown.as_ref().or(by_cluster)
    }

    /// An unknown that affects the cluster's health checks, which may look at anything in it.
    pub fn for_health(self) -> Option<&'a Unknown> {
        self.cluster
            .unknown(&UnknownScope::Health)
            .or_else(|| self.for_any_profile())
    }

    /// An unknown that affects what a profile does on this cluster, in one feature or in any.
    pub fn for_profile(self, name: &Name, feature: Option<Feature>) -> Option<&'a Unknown> {
        if !self.fleet.has_profile_unknowns {
            return self.for_cluster();
        }
        let tied = linked_profiles(self.fleet, name);
        let is_leaving = self
            .cluster
            .summary(name)
            .is_some_and(|summary| summary.is_deleting && summary.waiting.is_some());
        let here = self.profile_unknowns().find(|(profile, about, _)| {
            let other_feature = feature.is_some() && about.is_some() && *about != feature;
            if *profile == name {
                !other_feature
            } else {
                is_leaving || tied.contains(profile)
            }
        });
        let profiles = || {
            tied.iter()
                .filter_map(|name| self.fleet.profiles.get(*name))
        };
        let has_max_update = profiles().any(|profile| profile.outline.limited);
        let anywhere = if has_max_update {
            profiles().find_map(|profile| profile.unknown.as_ref())
        } else {
            None
        };
        self.for_cluster()
            .or(here.map(|(_, _, unknown)| unknown))
            .or(anywhere)
    }

    /// An unknown that affects a release, through the profiles that may list it.
    pub fn for_release(self, name: &str) -> Option<&'a Unknown> {
        if !self.fleet.has_profile_unknowns {
            return self.for_cluster();
        }
        let lists = |outline: &ProfileOutline| {
            outline
                .releases
                .iter()
                .any(|key| names_release(name, key) || key.as_str().contains("{{"))
        };
        let mut listing = self
            .fleet
            .profiles
            .iter()
            .filter(|(_, profile)| lists(&profile.outline));
        self.for_cluster().or_else(|| {
            listing.find_map(|(profile, _)| self.for_profile(profile, Some(Feature::Helm)))
        })
    }

    /// An unknown that affects an object: through its owner if it exists, and otherwise through anything that might
    /// have created it.
    pub fn for_object(self, kind: &str, found: Option<&LiveObject>) -> Option<&'a Unknown> {
        if kind == "HealthCheckReport"
            && let Some(unknown) = &self.fleet.automation.unknown_health
        {
            return Some(unknown);
        }
        let Some(object) = found else {
            if kinds::is_workload(kind) || kind == "Pod" {
                return self.for_any_profile().or_else(|| self.unknown_pods(&None));
            }
            return self.for_any_profile();
        };
        let unknown = self
            .for_cluster()
            .or_else(|| self.for_owning_profile(object))
            .or_else(|| self.for_release(object.release.as_ref()?.as_str()));
        let is_unowned = object.owner.is_none() && object.release.is_none();
        if is_unowned {
            unknown.or_else(|| self.for_any_profile())
        } else {
            unknown
        }
    }

    fn for_owning_profile(self, object: &LiveObject) -> Option<&'a Unknown> {
        if !self.fleet.has_profile_unknowns {
            return None;
        }
        let metadata = object.owner.as_ref()?;
        let owner = metadata.owner()?;
        self.fleet
            .profiles
            .keys()
            .filter(|name| name.rsplit('/').next() == Some(owner))
            .find_map(|name| self.for_profile(name, Some(metadata.feature())))
    }

    /// An unknown that affects the pods of one workload, of a namespace, or of the whole cluster.
    pub fn for_pods(
        self,
        namespace: &Option<Name>,
        workload: &Option<Name>,
    ) -> Option<&'a Unknown> {
        if workload.is_none() {
            return self
                .for_any_profile()
                .or_else(|| self.unknown_pods(namespace));
        }
        let is_the_workload = |object: &&LiveObject| {
            let key = object.manifest.key();
            self.cluster.workloads.iter().any(|(name, _)| {
                is_selected(name, namespace, workload)
                    && name.workload == key.name
                    && name.kind == key.kind
                    && name.namespace == key.namespace
            })
        };
        if !self.has_no_unknowns()
            && let Some(object) = self.cluster.objects.values().find(is_the_workload)
        {
            return self.for_object("", Some(object));
        }
        self.for_any_profile().or_else(|| self.unknown_pods(&None))
    }

    /// An unknown that affects the nodes and their pod network. An unknown chart may be the CNI that they lack or have
    /// lost.
    pub fn for_network(self) -> Option<&'a Unknown> {
        let lacks_cni = self
            .cluster
            .nodes
            .iter()
            .any(|node| matches!(node.network, Network::Absent | Network::Down));
        let mut unknown = self.for_any_profile();
        if lacks_cni {
            unknown = unknown.or_else(|| self.unknown_pods(&None));
        }
        unknown.or_else(|| self.uninstalled_chart_that_may_be_the_cni())
    }

    fn uninstalled_chart_that_may_be_the_cni(self) -> Option<&'a Unknown> {
        let unknown = self.cluster.releases.iter().find_map(|(release, view)| {
            let is_gone = view
                .newest
                .as_ref()
                .is_none_or(|newest| newest.status == ReleaseStatus::Uninstalled);
            if is_gone && view.was_modelled {
                self.unknown_pods(&Some(release.namespace().into()))
            } else {
                None
            }
        })?;
        let shows_its_cni = self
            .cluster
            .objects
            .values()
            .any(|object| is_cni(&object.manifest));
        (!shows_its_cni).then_some(unknown)
    }

    /// An unknown that affects anything that any profile does on this cluster.
    pub fn for_any_profile(self) -> Option<&'a Unknown> {
        if !self.fleet.has_profile_unknowns {
            return self.for_cluster();
        }
        let is_management = self.cluster.handle.id == ClusterId::MANAGEMENT;
        let mut far_reaching = self
            .fleet
            .profiles
            .values()
            .filter(|profile| profile.outline.limited || is_management);
        let here = self
            .profile_unknowns()
            .next()
            .map(|(_, _, unknown)| unknown);
        self.for_cluster()
            .or(here)
            .or_else(|| far_reaching.find_map(|profile| profile.unknown.as_ref()))
    }

    fn has_no_unknowns(self) -> bool {
        self.cluster.unknowns.is_empty() && self.for_any_profile().is_none()
    }

    fn unknown_pods(self, namespace: &Option<Name>) -> Option<&'a Unknown> {
        self.cluster
            .unknowns
            .iter()
            .find_map(|(scope, unknown)| match scope {
                UnknownScope::Pods { namespace: theirs }
                    if namespace.as_ref().is_none_or(|ours| ours == theirs) =>
                {
                    Some(unknown)
                }
                _ => None,
            })
    }

    fn profile_unknowns(self) -> impl Iterator<Item = (&'a Name, Option<Feature>, &'a Unknown)> {
        self.cluster
            .unknowns
            .iter()
            .filter_map(|(scope, unknown)| match scope {
                UnknownScope::Profile { profile, feature } => Some((profile, *feature, unknown)),
                _ => None,
            })
    }
}

/// The profile, and all that are tied to it directly or through others.
pub(super) fn linked_profiles<'a>(fleet: &'a Fleet, name: &'a Name) -> Vec<&'a Name> {
    let profiles: Vec<ProfileLinks<'_>> = fleet
        .profiles
        .iter()
        .map(|(name, profile)| ProfileLinks::of_outline(name, &profile.outline))
        .collect();
    profile_links::linked_profiles(name, &profiles, LinkRule::Undirected)
}
