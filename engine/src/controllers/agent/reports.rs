//! Collecting the agents' findings, and the objects by which the timeline and exports show them.

use std::sync::Arc;

use fleet_twin_model::api::{
    Hidden, LiveObject, Manifest, ObjectKey, Secrets, Source, SourceKind, kinds, without_empty,
};
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::Watch;
use crate::controllers::{Controllers, State};

impl State<'_> {
    /// A cluster that is not ready is skipped, and a paused one too, except for its health.
    pub(in crate::controllers) fn collect_reports(&mut self, cluster: ClusterId) {
        let (is_ready, is_paused) = (
            self.runtime.clusters[cluster].is_ready(),
            self.runtime.clusters[cluster].is_paused(),
        );
        let agent = self
            .controllers
            .agents
            .clusters
            .get_mut(&cluster)
            .filter(|_| is_ready);
        let mut collected = Vec::new();
        for (key, watch) in agent.into_iter().flat_map(|agent| &mut agent.watches) {
            let is_held = is_paused && watch.source.kind() != SourceKind::Health;
            if !is_held && (watch.pending.is_some() || !watch.inbox.is_empty()) {
                watch.collected = watch.pending.take().or(watch.collected.take());
                collected.push((key.clone(), std::mem::take(&mut watch.inbox)));
            }
        }
        for (source, cloud_events) in collected {
            self.events_collected(cluster, &source, &cloud_events);
            self.controllers.attend(self.runtime, cluster);
        }
    }

    /// Puts each report that has changed on the timeline. One in the input stays as it was written.
    pub(in crate::controllers) fn publish_reports(&mut self, cluster: ClusterId) {
        let current = |watch: &Watch| {
            let report = self
                .report_of(cluster, watch)
                .filter(|report| watch.given.is_none() && !self.management.contains(report.key()));
            let digest = report.as_ref().map(|report| report.digest());
            (digest
                != watch
                    .published
                    .as_ref()
                    .map(|known| known.manifest.digest()))
            .then(|| (watch.source.key().clone(), report))
        };
        for (source, report) in self
            .controllers
            .agents
            .watches(cluster)
            .filter_map(current)
            .collect::<Vec<_>>()
        {
            let Some(watch) = self.controllers.agents.watch_mut(cluster, &source) else {
                continue;
            };
            let object = report.map(LiveObject::existing);
            match (
                std::mem::replace(&mut watch.published, object.clone()),
                object,
            ) {
                (_, Some(new)) => {
                    self.show(ClusterId::MANAGEMENT, new.manifest.key().clone(), Some(new))
                }
                (old, None) => self.withdraw_agent_report(old),
            }
        }
    }

    fn report_of(&self, cluster: ClusterId, watch: &Watch) -> Option<Arc<Manifest>> {
        let (outcome, kind, source) = (
            watch.collected.as_ref()?,
            watch.source.kind(),
            watch.source.key(),
        );
        let (slot, infix) = (
            &self.runtime.clusters[cluster],
            self.runtime.clusters[cluster].cluster_type().infix(),
        );
        let (prefix, status) = match kind {
            SourceKind::Events => (
                "eventreport",
                json!({"failureMessage": self.event_failure(cluster, source)}),
            ),
            SourceKind::Classifier => ("classifier", self.label_status(cluster, source)),
            SourceKind::Health => ("healthcheckreport", json!({})),
        };
        let mut body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": kind.report_kind(),
            "metadata": {
                "name": format!("{infix}--{}--{}", source.name, slot.key.name),
                "namespace": slot.key.namespace,
                "labels": {
                    format!("projectsveltos.io/{}-name", kind.kind().to_lowercase()): source.name,
                    format!("{prefix}.projectsveltos.io/cluster-name"): slot.key.name,
                    format!("{prefix}.projectsveltos.io/cluster-type"): infix,
                },
            },
            "spec": {
                "clusterNamespace": slot.key.namespace,
                "clusterName": slot.key.name,
                "clusterType": slot.cluster_type(),
                kind.name_field(): source.name,
            },
            "status": {"phase": "Processed"},
        });
        json_patch::merge(
            &mut body,
            &json!({"spec": outcome.findings.to_spec(), "status": without_empty(status)}),
        );
        // Text that is hidden cannot be found again inside base64.
        let entries = fleet_twin_model::api::items(&body["spec"]["resourceStatuses"])
            .map(|entry| &entry["resource"]);
        let encoded = entries
            .chain([&body["spec"]["resources"]])
            .filter(|_| !outcome.hidden.is_empty());
        let hidden = outcome
            .hidden
            .union(&Hidden::scalars(&encoded.cloned().collect(), ""));
        Manifest::new(body, Origin::generated("Sveltos"), hidden).ok()
    }

    pub(super) fn withdraw_source(&mut self, cluster: ClusterId, watch: Watch) {
        self.set_stall(cluster, watch.source.key(), None);
        if watch.installed || watch.collected.is_some() {
            self.show(cluster, watch.source.key().clone(), None);
        }
        self.withdraw_agent_report(watch.published);
    }

    fn withdraw_agent_report(&mut self, report: Option<LiveObject>) {
        if let Some(key) = report
            .map(|report| report.manifest.key().clone())
            .filter(|key| !self.management.contains(key))
        {
            self.show(ClusterId::MANAGEMENT, key, None);
        }
    }

    /// The copy of a source inside a cluster.
    pub(super) fn show_source(&mut self, cluster: ClusterId, source: &Source) {
        let mark =
            json!({"metadata": {"annotations": {"projectsveltos.io/deployed-by-sveltos": "true"}}});
        let copy = source
            .manifest
            .merge_patched(&mark, source.manifest.origin())
            .ok();
        self.show(
            cluster,
            source.key().clone(),
            copy.map(LiveObject::existing),
        );
    }

    fn show(&mut self, cluster: ClusterId, key: Arc<ObjectKey>, object: Option<LiveObject>) {
        self.runtime.emit(
            cluster,
            Change::Resource {
                key,
                object,
                by_hand: false,
            },
        );
    }
}

impl Controllers {
    pub(in crate::controllers) fn export_agent_reports(
        &self,
        secrets: Secrets,
        visit: &mut dyn FnMut(Value),
    ) {
        let watches = self
            .agents
            .clusters
            .values()
            .flat_map(|agent| agent.watches.values());
        watches
            .filter_map(|watch| watch.published.as_ref())
            .for_each(|report| visit(report.to_json(secrets)));
    }
}
