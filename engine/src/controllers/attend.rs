//! Events, classifiers and health checks share the agent, and so are reconciled together, a cluster at a time.

use std::sync::Arc;

use fleet_twin_model::api::{Automation, ObjectKey, Resource};
use fleet_twin_model::event::ClusterId;

use super::{Controllers, Wake};
use crate::controllers::State;
use crate::management::StoredObject;
use crate::runtime::Runtime;

impl State<'_> {
    pub(super) fn automation_delivered(
        &mut self,
        key: &Arc<ObjectKey>,
        stored: Option<&StoredObject>,
    ) {
        self.index_generated(key, stored.map(|stored| &*stored.object.manifest));
        self.content_delivered(key);
        if stored.is_none() && self.controllers.triggers.all.contains_key(key) {
            self.collect_dependents(key);
        }
        let Controllers {
            agents,
            triggers,
            health,
            ..
        } = &mut *self.controllers;
        let concerns_all = match stored.map(|stored| &stored.resource) {
            Some(Resource::Automation(Automation::Report(report))) => {
                return self.report_delivered(key, Some(report));
            }
            Some(Resource::Automation(automation)) => {
                match automation.clone() {
                    Automation::Source(source) => _ = agents.sources.insert(key.clone(), source),
                    Automation::Trigger(trigger) => _ = triggers.all.insert(key.clone(), trigger),
                    Automation::Health(check) => _ = health.checks.insert(key.clone(), check),
                    Automation::Report(_) => {}
                }
                true
            }
            Some(_) => health.reads(key),
            None => {
                let was_one = agents.sources.remove(key).is_some()
                    || triggers.all.remove(key).is_some()
                    || health.checks.remove(key).is_some();
                let concerns_all = was_one || health.reads(key);
                self.report_delivered(key, None);
                concerns_all
            }
        };
        if concerns_all {
            self.controllers.attends = true;
            self.runtime
                .clusters
                .ids()
                .skip(1)
                .for_each(|cluster| self.controllers.attend(self.runtime, cluster));
        }
    }

    pub(super) fn reconcile_cluster(&mut self, cluster: ClusterId) {
        self.runtime.counters.clusters_visited += 1;
        let sources = [
            self.match_triggers(cluster),
            self.match_health_checks(cluster),
        ]
        .concat();
        self.deploy_sources(cluster, &sources);
        self.classify(cluster);
        self.run_triggers(cluster);
        self.check_health(cluster);
        self.publish_reports(cluster);
    }
}

impl Controllers {
    pub(super) fn attend(&mut self, runtime: &mut Runtime, cluster: ClusterId) {
        if self.attends {
            self.wake_at(
                runtime,
                Wake::Attend(cluster),
                runtime
                    .timers
                    .after_reconcile_latency(runtime.clusters[cluster].salt),
            );
        }
    }
}
