//! Reports in the input. They tell of objects that the twin's clusters do not hold, so they are added
//! to what the agent finds, until it has seen those objects for itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, Reference, Report, ReportContent, ReportedObject, Source};
use fleet_twin_model::event::{ClusterId, UnknownKind};

use super::DeployedSource;
use crate::controllers::Manager;
use crate::failure::Failure;
use crate::management::ManagementCluster;

/// The reports that are stored in the management cluster. Of two about one source and cluster, the
/// later counts.
#[derive(Default)]
pub(super) struct ImportedReports {
    /// The cluster and the source that each report is about, by the report's own key.
    subjects: BTreeMap<Arc<ObjectKey>, (ClusterId, ObjectKey)>,
    by_subject: BTreeMap<(ClusterId, ObjectKey), Arc<Report>>,
}

impl ImportedReports {
    pub fn get(&self, cluster: ClusterId, source: &ObjectKey) -> Option<&Arc<Report>> {
        self.by_subject.get(&(cluster, source.clone()))
    }

    pub fn insert(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        key: &Arc<ObjectKey>,
        report: &Arc<Report>,
    ) {
        self.remove(manager, key);
        let cluster = management.cluster_id(manager.runtime, &report.cluster);
        let subject = (cluster, report.source.clone());
        self.subjects.insert(key.clone(), subject.clone());
        self.by_subject.insert(subject, report.clone());
        manager.enqueue_cluster(cluster);
    }

    pub fn remove(&mut self, manager: &mut Manager<'_>, key: &ObjectKey) {
        if let Some((cluster, source)) = self.subjects.remove(key) {
            self.by_subject.remove(&(cluster, source));
            manager.enqueue_cluster(cluster);
        }
    }
}

/// An imported report, and how much of it the agent's own findings have replaced.
pub(super) struct ImportedReport {
    report: Arc<Report>,
    /// Whether the source has been edited since the report was imported.
    is_outdated: bool,
    /// The objects that the agent has found for itself.
    seen: BTreeSet<Reference>,
    /// Whether a Classifier matched when the agent first evaluated it.
    first_match: Option<bool>,
    /// Whether the agent has ever come to another result than `first_match`.
    has_flipped: bool,
}

impl ImportedReport {
    fn new(report: Arc<Report>) -> Self {
        Self {
            report,
            is_outdated: false,
            seen: BTreeSet::new(),
            first_match: None,
            has_flipped: false,
        }
    }

    pub fn mark_outdated(&mut self) {
        self.is_outdated = true;
    }

    /// Adds the report to the agent's `own` findings.
    pub fn merge(&mut self, source: &Source, own: ReportContent) -> Result<ReportContent, Failure> {
        self.seen
            .extend(own.objects().map(|object| object.reference.clone()));
        let is_unseen = |object: &ReportedObject| !self.seen.contains(&object.reference);
        match (own, &self.report.findings) {
            (ReportContent::Events(own), ReportContent::Events(imported)) => {
                let unseen = imported.iter().filter(|object| is_unseen(object));
                Ok(ReportContent::Events(unseen.cloned().chain(own).collect()))
            }
            (ReportContent::Health(own), ReportContent::Health(imported)) => {
                let unseen = imported.iter().filter(|entry| is_unseen(&entry.object));
                Ok(ReportContent::Health(unseen.cloned().chain(own).collect()))
            }
            (ReportContent::Match(own), &ReportContent::Match(imported)) => self
                .merge_match(source, own, imported)
                .map(ReportContent::Match),
            (own, _) => Ok(own),
        }
    }

    fn merge_match(&mut self, source: &Source, own: bool, imported: bool) -> Result<bool, Failure> {
        let first = *self.first_match.get_or_insert(own);
        self.has_flipped |= own != first;
        let has_script = !source.aggregate.text.is_empty();
        if !self.has_flipped {
            return Ok(imported || (own && !has_script));
        }
        if has_script && first != imported {
            let cause = format!(
                "the report of {} in the input rests on objects that the twin does not hold",
                source.key()
            );
            return Err(Failure::unknown(
                UnknownKind::ClusterState,
                cause,
                "apply those objects inside the cluster with a step, and leave the report out",
            ));
        }
        Ok(own)
    }
}

impl DeployedSource {
    /// The imported report, unless the source has been edited since.
    pub(super) fn current_imported_report(&mut self) -> Option<&mut ImportedReport> {
        self.imported
            .as_mut()
            .filter(|imported| !imported.is_outdated)
    }

    pub(super) fn set_imported_report(&mut self, report: Option<&Arc<Report>>) {
        let previous = self.imported.as_ref().map(|imported| &imported.report);
        if report.map(Arc::as_ptr) != previous.map(Arc::as_ptr) {
            self.imported = report.cloned().map(ImportedReport::new);
            self.is_queued = true;
        }
    }
}
