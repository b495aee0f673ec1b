//! A change that has been read: the old state, the edits to it, and what could not be evaluated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::{ExportedSummary, Manifest, ObjectKey, Profile};
use fleet_twin_model::event::Unknown;
use fleet_twin_model::{ClusterTopology, Diagnostic, SveltosVersion};

use crate::findings::Warning;
use crate::read::changed_files::UnreadFiles;
use crate::read::edit::{Edit, all_versions};
use crate::read::git::Commit;
use crate::read::outside::OutsideObjects;
use crate::simulate::order::Pruning;

/// A change, read and ready to be played.
#[derive(Clone)]
pub struct Proposal {
    /// The scenario starts from the old state. Its steps are a `settle`, a push to each source that
    /// changes, and another `settle`.
    pub(crate) scenario: Scenario,
    pub(crate) edits: Vec<Edit>,
    pub(crate) pruning: Pruning,
    /// The versions of Sveltos that the seeds take turns with, oldest first.
    pub(crate) versions: Vec<SveltosVersion>,
    pub(crate) unread_files: UnreadFiles,
    /// The unknowns that were found while reading. Each of them withholds the verdict.
    pub(crate) unknowns: BTreeSet<Unknown>,
    /// The changed objects for Sveltos that lie outside the manifests, and may be for another fleet.
    pub(crate) outside_objects: OutsideObjects,
    pub(crate) made_up_clusters: Vec<Arc<Manifest>>,
    /// The nodes of the clusters that a scenario generates. Those of any other cluster are assumed.
    pub(crate) topologies: BTreeMap<Arc<ObjectKey>, ClusterTopology>,
    /// The keys of the objects that `--fleet` holds.
    pub(crate) fleet_keys: BTreeSet<Arc<ObjectKey>>,
    /// Whether the clusters come from `--fleet` or from an export. Otherwise there may be more.
    pub(crate) knows_fleet: bool,
    /// Whether the old state has the ClusterSummaries of a real fleet.
    pub(crate) is_export: bool,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<Warning>,
    /// The Git reference of `--base`. It is printed beside a line of the old state, whose files have
    /// the same names as the new ones.
    pub(crate) base: Option<String>,
    pub(crate) load_warnings: Vec<Diagnostic>,
    /// Keeps the checkout of `--base` alive, because the old state's charts are read from it.
    pub(crate) _commit: Option<Arc<Commit>>,
}

impl Proposal {
    /// The warnings from loading the fleet and the new manifests.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.load_warnings
    }

    /// Whether there is no edit to play.
    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.outside_objects.is_empty()
    }

    /// The objects of the old state, and the new version of each that is edited.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        all_versions(&self.scenario.manifests, &self.edits)
    }

    /// Whether the change edits the object, or something that it refers to as a profile.
    pub(crate) fn edits_reach(&self, object: &Manifest) -> bool {
        match object.profile() {
            Some(profile) => self.edits_reach_profile(profile),
            None => self.edits.iter().any(|edit| edit.key == *object.key()),
        }
    }

    pub(crate) fn edits_reach_profile(&self, profile: &Profile) -> bool {
        self.edits.iter().any(|edit| edit.reaches(profile))
    }

    pub(crate) fn edits_any_cluster(&self) -> bool {
        self.edits.iter().any(Edit::is_of_cluster)
    }

    pub(crate) fn deletes(&self, key: &ObjectKey) -> bool {
        self.edits.iter().any(|edit| edit.deletes(key))
    }

    /// The ClusterSummaries that an export has for the profile.
    pub(crate) fn exported_summaries(
        &self,
        profile: &str,
    ) -> impl Iterator<Item = ExportedSummary<'_>> {
        self.scenario
            .manifests
            .iter()
            .filter_map(|object| ExportedSummary::of(object))
            .filter(move |summary| summary.belongs_to_profile(profile))
    }
}
