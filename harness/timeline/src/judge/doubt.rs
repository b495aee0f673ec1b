//! Whether something that the twin cannot evaluate bears on a check. When in doubt, it does.
//!
//! A profile whose work is unknown casts doubt on the profiles that it is tied to, by dependsOn,
//! transitionFrom or a shared release, on the same cluster. With maxUpdate it does so on all clusters,
//! since it may or may not free its slot. Doubt is never lifted: what came after it is doubtful too.

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, LiveObject, kinds};
use fleet_twin_model::event::{ClusterId, ProfileOutline, ReleaseStatus, Unknown, UnknownScope};
use fleet_twin_model::pod::Network;
use fleet_twin_model::ties::{self, TieRule, Ties};
use fleet_twin_model::workload::is_cni;

use super::checks::names_release;
use crate::view::{ClusterView, Fleet, is_selected};

#[derive(Clone, Copy)]
pub(super) struct Doubts<'a> {
    pub fleet: &'a Fleet,
    pub cluster: &'a ClusterView,
}

impl<'a> Doubts<'a> {
    /// About which profiles there are and which of them match here, and so about everything.
    pub fn everything(self) -> Option<&'a Unknown> {
        let automation = &self.fleet.automation;
        let is_tied = automation.ties_clusters || self.cluster.handle.id == ClusterId::MANAGEMENT;
        let by_cluster = automation.unknown_cluster.as_ref().and_then(|first| {
            self.cluster
                .unknown(&UnknownScope::Cluster)
                .or(is_tied.then_some(first))
        });
        self.fleet.unknown.as_ref().or(by_cluster)
    }

    /// About the cluster's health checks, which may look at anything in it.
    pub fn health(self) -> Option<&'a Unknown> {
        self.cluster
            .unknown(&UnknownScope::Health)
            .or_else(|| self.anything())
    }

    /// About what a profile does here, with one feature or with any.
    pub fn profile(self, name: &Name, feature: Option<Feature>) -> Option<&'a Unknown> {
        if !self.fleet.doubts_profiles {
            return self.everything();
        }
        let tied = tied_profiles(self.fleet, name);
        let is_leaving = self
            .cluster
            .summary(name)
            .is_some_and(|summary| summary.leaving && summary.waiting.is_some());
        let here = self.of_profiles().find(|(profile, about, _)| {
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
        let rationed = profiles().any(|profile| profile.outline.limited);
        let anywhere = profiles()
            .filter(|_| rationed)
            .find_map(|profile| profile.unknown.as_ref());
        self.everything()
            .or(here.map(|(_, _, unknown)| unknown))
            .or(anywhere)
    }

    /// About a release, by the profiles that may list it.
    pub fn release(self, name: &str) -> Option<&'a Unknown> {
        if !self.fleet.doubts_profiles {
            return self.everything();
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
        self.everything()
            .or_else(|| listing.find_map(|(profile, _)| self.profile(profile, Some(Feature::Helm))))
    }

    /// About an object: by its owner if it is there, and by whatever might have created it if not.
    pub fn object(self, kind: &str, found: Option<&LiveObject>) -> Option<&'a Unknown> {
        if let ("HealthCheckReport", Some(unknown)) = (kind, &self.fleet.automation.unknown_health)
        {
            return Some(unknown);
        }
        let Some(object) = found else {
            let runs_pods = kinds::is_workload(kind) || kind == "Pod";
            return self
                .anything()
                .or_else(|| self.unknown_pods(&None).filter(|_| runs_pods));
        };
        let by_stamp = object
            .stamp
            .as_ref()
            .filter(|_| self.fleet.doubts_profiles)
            .and_then(|stamp| {
                let owner = stamp.owner()?;
                let owners = self
                    .fleet
                    .profiles
                    .keys()
                    .filter(|name| name.rsplit('/').next() == Some(owner));
                owners
                    .into_iter()
                    .find_map(|name| self.profile(name, Some(stamp.feature())))
            });
        let by_release = || self.release(object.release.as_ref()?.as_str());
        let unowned = object.stamp.is_none() && object.release.is_none();
        self.everything()
            .or(by_stamp)
            .or_else(by_release)
            .or_else(|| self.anything().filter(|_| unowned))
    }

    /// About the pods of one workload, or of all in a namespace or in the cluster.
    pub fn pods(self, namespace: &Option<Name>, workload: &Option<Name>) -> Option<&'a Unknown> {
        let mut selected = self.cluster.objects.values().filter(|object| {
            let key = object.manifest.key();
            self.cluster.workloads.iter().any(|(name, _)| {
                is_selected(name, namespace, workload)
                    && (&name.workload, &name.kind, &name.namespace)
                        == (&key.name, &key.kind, &key.namespace)
            })
        });
        match workload
            .as_ref()
            .filter(|_| !self.is_clear())
            .and_then(|_| selected.next())
        {
            Some(object) => self.object("", Some(object)),
            None => self
                .anything()
                .or_else(|| self.unknown_pods(if workload.is_some() { &None } else { namespace })),
        }
    }

    /// About the nodes and their pod network: an unknown chart may be the CNI that they lack, or that they have lost.
    pub fn network(self) -> Option<&'a Unknown> {
        let lacks_cni = self
            .cluster
            .nodes
            .iter()
            .any(|node| matches!(node.network, Network::Absent | Network::Down));
        self.anything()
            .or_else(|| self.unknown_pods(&None).filter(|_| lacks_cni))
            .or_else(|| self.uninstalled_chart_that_may_be_the_cni())
    }

    fn uninstalled_chart_that_may_be_the_cni(self) -> Option<&'a Unknown> {
        let unknown = self.cluster.releases.iter().find_map(|(release, view)| {
            let is_gone = view
                .newest
                .as_ref()
                .is_none_or(|newest| newest.status == ReleaseStatus::Uninstalled);
            self.unknown_pods(&Some(release.namespace().into()))
                .filter(|_| is_gone && view.was_modelled)
        })?;
        let shows_its_cni = self
            .cluster
            .objects
            .values()
            .any(|object| is_cni(&object.manifest));
        (!shows_its_cni).then_some(unknown)
    }

    /// About anything that any profile does here.
    pub fn anything(self) -> Option<&'a Unknown> {
        if !self.fleet.doubts_profiles {
            return self.everything();
        }
        let is_management = self.cluster.handle.id == ClusterId::MANAGEMENT;
        let mut far_reaching = self
            .fleet
            .profiles
            .values()
            .filter(|profile| profile.outline.limited || is_management);
        let here = self.of_profiles().next().map(|(_, _, unknown)| unknown);
        self.everything()
            .or(here)
            .or_else(|| far_reaching.find_map(|profile| profile.unknown.as_ref()))
    }

    fn is_clear(self) -> bool {
        self.cluster.unknowns.is_empty() && self.anything().is_none()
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

    fn of_profiles(self) -> impl Iterator<Item = (&'a Name, Option<Feature>, &'a Unknown)> {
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
pub(super) fn tied_profiles<'a>(fleet: &'a Fleet, name: &'a Name) -> Vec<&'a Name> {
    let profiles: Vec<Ties<'_>> = fleet
        .profiles
        .iter()
        .map(|(name, profile)| Ties::of_outline(name, &profile.outline))
        .collect();
    ties::tied_profiles(name, &profiles, TieRule::Mutual)
}
