//! Reports in the input. They tell of objects that the twin's clusters do not hold, so they are added
//! to what the agent finds, until it has seen those objects for itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{Findings, Matched, ObjectKey, Reference, Report, Source};
use fleet_twin_model::event::{ClusterId, UnknownKind};

use super::Watch;
use crate::controllers::State;
use crate::failure::Failure;

pub(super) struct Given {
    report: Arc<Report>,
    /// Whether the source has been edited since.
    outdated: bool,
    seen: BTreeSet<Reference>,
    /// A classifier's own first verdict, and whether it has come to another since.
    verdict: Option<(bool, bool)>,
}

impl Given {
    pub fn outdate(&mut self) {
        self.outdated = true;
    }

    /// None if the two cannot be put together.
    fn join(&mut self, own: Findings, is_scripted: bool) -> Option<Findings> {
        self.seen
            .extend(own.objects().map(|object| object.reference.clone()));
        let unseen = |object: &Matched| !self.seen.contains(&object.reference);
        Some(match (own, &self.report.findings) {
            (Findings::Events(own), Findings::Events(given)) => Findings::Events(
                given
                    .iter()
                    .filter(|object| unseen(object))
                    .cloned()
                    .chain(own)
                    .collect(),
            ),
            (Findings::Health(own), Findings::Health(given)) => Findings::Health(
                given
                    .iter()
                    .filter(|entry| unseen(&entry.object))
                    .cloned()
                    .chain(own)
                    .collect(),
            ),
            (Findings::Match(own), Findings::Match(given)) => {
                let (first, flipped) = self.verdict.get_or_insert((own, false));
                *flipped |= own != *first;
                match (is_scripted, *flipped) {
                    (true, true) if *first != *given => return None,
                    (_, true) => Findings::Match(own),
                    (true, false) => Findings::Match(*given),
                    (false, false) => Findings::Match(own || *given),
                }
            }
            (own, _) => own,
        })
    }
}

impl Watch {
    pub(super) fn has_given(&self) -> bool {
        self.given.as_ref().is_some_and(|given| !given.outdated)
    }
}

impl State<'_> {
    /// Takes note of a stored object that is a report, or that is no longer there.
    pub(in crate::controllers) fn report_delivered(
        &mut self,
        key: &Arc<ObjectKey>,
        report: Option<&Arc<Report>>,
    ) {
        if let Some(subject) = self.controllers.agents.given_keys.remove(key) {
            self.controllers.agents.given.remove(&subject);
            self.controllers.attend(self.runtime, subject.0);
        }
        if let Some(report) = report {
            let subject = (
                self.management.cluster_id(self.runtime, &report.cluster),
                report.source.clone(),
            );
            self.controllers.attend(self.runtime, subject.0);
            self.controllers
                .agents
                .given_keys
                .insert(key.clone(), subject.clone());
            self.controllers
                .agents
                .given
                .insert(subject, report.clone());
        }
    }

    pub(super) fn adopt_given_reports(&mut self, cluster: ClusterId) {
        let agents = &mut self.controllers.agents;
        for (key, watch) in agents
            .clusters
            .get_mut(&cluster)
            .into_iter()
            .flat_map(|agent| &mut agent.watches)
        {
            let report = agents.given.get(&(cluster, ObjectKey::clone(key)));
            if report.map(Arc::as_ptr)
                != watch.given.as_ref().map(|given| Arc::as_ptr(&given.report))
            {
                let fresh = |report| Given {
                    report,
                    outdated: false,
                    seen: BTreeSet::new(),
                    verdict: None,
                };
                (watch.given, watch.marked) = (report.cloned().map(fresh), true);
            }
        }
    }

    pub(super) fn with_given(
        &mut self,
        cluster: ClusterId,
        source: &Source,
        own: Findings,
    ) -> Result<Findings, Failure> {
        let watch = self.controllers.agents.watch_mut(cluster, source.key());
        let Some(given) = watch
            .and_then(|watch| watch.given.as_mut())
            .filter(|given| !given.outdated)
        else {
            return Ok(own);
        };
        given
            .join(own, !source.aggregate.text.is_empty())
            .ok_or_else(|| {
                let cause = format!(
                    "the report of {} in the input rests on objects that the twin does not hold",
                    source.key()
                );
                Failure::unknown(
                    UnknownKind::ClusterState,
                    cause,
                    "apply those objects inside the cluster with a step, and leave the report out",
                )
            })
    }
}
