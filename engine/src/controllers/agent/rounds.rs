//! One round of an agent: it lists the objects that the queued sources look at, and evaluates each source.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, ReportContent, Source, SourceKind};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownScope};
use fleet_twin_model::job::JobError;

use super::evaluate::Evaluator;
use super::{Agents, DeployedSource, Evaluation};
use crate::controllers::listing::Listings;
use crate::controllers::trigger::Triggers;
use crate::controllers::{Manager, Task};
use crate::failure::Failure;
use crate::scripts::ScriptRunner;

impl Agents {
    pub fn start_round(&mut self, manager: &mut Manager<'_>, cluster: ClusterId) {
        let agent = self
            .by_cluster
            .get_mut(&cluster)
            .expect("only an agent sets this timer");
        assert!(!agent.is_evaluating, "no round is scheduled while one runs");
        let mut sources = Vec::new();
        for deployed in agent.sources.values_mut() {
            if deployed.is_queued {
                deployed.is_queued = false;
                sources.push(deployed.source.clone());
            }
        }
        if sources.is_empty() {
            return;
        }
        agent.is_evaluating = true;
        manager.spawn(async move |task: Task<Self>| {
            let selectors = sources.iter().flat_map(|source| &source.selectors);
            let listings = task.list_all(cluster, selectors).await;
            task.with(|agents, manager, scripts, triggers| {
                agents.finish_round(manager, scripts, triggers, cluster, &sources, &listings);
            });
        });
    }

    fn finish_round(
        &mut self,
        manager: &mut Manager<'_>,
        scripts: &mut ScriptRunner,
        triggers: &Triggers,
        cluster: ClusterId,
        sources: &[Arc<Source>],
        listings: &Result<Listings, JobError>,
    ) {
        let agent = self
            .by_cluster
            .get_mut(&cluster)
            .expect("an agent is never removed");
        assert!(agent.is_evaluating, "a round ends once");
        agent.is_evaluating = false;
        let is_unreachable = matches!(listings, Err(JobError::Failed(_)));
        agent.failures = if is_unreachable {
            agent.failures + 1
        } else {
            0
        };

        for source in sources {
            let deployed = match agent.sources.get_mut(source.key()) {
                Some(deployed) if Arc::ptr_eq(&deployed.source, source) => deployed,
                // The source was edited or withdrawn meanwhile.
                _ => continue,
            };
            if is_unreachable {
                deployed.is_queued = true;
            } else if !deployed.is_installed {
                deployed.install(manager.runtime, cluster);
            }
            let (result, hidden) = match listings {
                Ok(listings) => {
                    let mut evaluator = Evaluator {
                        manager,
                        scripts,
                        cluster,
                        source,
                        changed_at: deployed.changed_at,
                        unknown_profile: self.unknown_profiles.get(&cluster),
                    };
                    let result = evaluator.evaluate(listings, deployed.current_imported_report());
                    let hidden =
                        self.secret_data
                            .in_result(cluster, source, listings, result.as_ref().ok());
                    (result, hidden)
                }
                Err(error) => (Err(error.clone().into()), Hidden::default()),
            };
            match result {
                Ok(findings) => deployed.record_findings(manager, cluster, findings, hidden),
                Err(Failure::Unknown(unknown)) => {
                    deployed.record_unknown(manager, triggers, cluster, unknown)
                }
                // A failure leaves the previous report as it is.
                Err(failure) => {
                    let message = Name::from(hidden.mask_text(failure.message()));
                    deployed.set_failure(manager, cluster, Some(message));
                }
            }
        }
        agent.schedule(manager, cluster);
    }

    /// Queues the sources whose scripts can ask to run again.
    pub fn requeue_health_checks(&mut self, manager: &mut Manager<'_>, cluster: ClusterId) {
        let agent = self
            .by_cluster
            .get_mut(&cluster)
            .expect("only an agent sets this timer");
        agent.queue_where(|source| source.aggregate.text.contains("reEvaluate"));
        agent.schedule(manager, cluster);
    }
}

impl DeployedSource {
    fn record_findings(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
        findings: ReportContent,
        hidden: Hidden,
    ) {
        let has_changed = self
            .collected
            .as_ref()
            .is_none_or(|collected| collected.findings != findings);
        self.pending = has_changed.then(|| Arc::new(Evaluation { findings, hidden }));
        self.set_failure(manager, cluster, None);
    }

    fn set_failure(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
        failure: Option<Name>,
    ) {
        if self.failure != failure {
            self.failure.clone_from(&failure);
            manager.set_failure(cluster, self.key(), failure);
            manager.enqueue_cluster(cluster);
        }
    }

    fn record_unknown(
        &mut self,
        manager: &mut Manager<'_>,
        triggers: &Triggers,
        cluster: ClusterId,
        unknown: Unknown,
    ) {
        self.failure = None;
        if !self.has_reported_unknown {
            self.has_reported_unknown = true;
            let scope = match self.source.kind() {
                SourceKind::Health => UnknownScope::Health,
                SourceKind::Events if triggers.affects_other_clusters(cluster, self.key()) => {
                    UnknownScope::Fleet
                }
                SourceKind::Events | SourceKind::Classifier => UnknownScope::Cluster,
            };
            manager
                .runtime
                .emit(cluster, Change::Unknown { scope, unknown });
        }
        manager.set_stall(cluster, self.key(), None);
    }
}
