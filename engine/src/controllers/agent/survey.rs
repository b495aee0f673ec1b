//! One round of an agent: list what the marked sources look at, and evaluate each.

use std::sync::Arc;

use fleet_twin_model::api::{Findings, Hidden, Source, SourceKind};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::job::JobError;
use fleet_twin_model::{Duration, Name};

use super::{Outcome, Watch};
use crate::controllers::listing::Listings;
use crate::controllers::{State, Wake};
use crate::failure::Failure;
use crate::runtime::POLL_INTERVAL;

/// For how long after a change a script that reads the clock may ask to be run again.
const PATIENCE: Duration = Duration::seconds(3600);

impl State<'_> {
    pub(in crate::controllers) fn start_survey(&mut self, cluster: ClusterId) {
        let Some(agent) = self
            .controllers
            .agents
            .clusters
            .get_mut(&cluster)
            .filter(|agent| !agent.surveying)
        else {
            return;
        };
        let take =
            |watch: &mut Watch| std::mem::take(&mut watch.marked).then(|| watch.source.clone());
        let sources: Vec<_> = agent.watches.values_mut().filter_map(take).collect();
        if sources.is_empty() {
            return;
        }
        agent.surveying = true;
        self.spawn(async move |task| {
            let listings = task
                .list_all(cluster, sources.iter().flat_map(|source| &source.selectors))
                .await;
            task.with(|state| state.end_survey(cluster, &sources, &listings));
        });
    }

    fn end_survey(
        &mut self,
        cluster: ClusterId,
        sources: &[Arc<Source>],
        listings: &Result<Listings, JobError>,
    ) {
        let unanswered = matches!(listings, Err(JobError::Failed(_)));
        let Some(agent) = self.controllers.agents.clusters.get_mut(&cluster) else {
            return;
        };
        (agent.surveying, agent.failures) =
            (false, if unanswered { agent.failures + 1 } else { 0 });
        for source in sources {
            let watch = self.controllers.agents.watch_mut(cluster, source.key());
            // The source may have been edited or withdrawn meanwhile.
            let Some(watch) = watch.filter(|watch| Arc::ptr_eq(&watch.source, source)) else {
                continue;
            };
            watch.marked |= unanswered;
            if !unanswered && !std::mem::replace(&mut watch.installed, true) {
                self.show_source(cluster, source);
            }
            let (findings, hidden) = match listings {
                Ok(listings) => {
                    let findings = self.evaluate(cluster, source, listings);
                    let hidden = self.controllers.agents.secrecy.of(
                        cluster,
                        source,
                        listings,
                        findings.as_ref().ok(),
                    );
                    (findings, hidden)
                }
                Err(error) => (Err(error.clone().into()), Hidden::default()),
            };
            self.record_evaluation(cluster, source, findings, hidden);
        }
        self.controllers.schedule_agent(self.runtime, cluster);
    }

    /// A failure leaves the previous report as it is.
    fn record_evaluation(
        &mut self,
        cluster: ClusterId,
        source: &Source,
        findings: Result<Findings, Failure>,
        hidden: Hidden,
    ) {
        let Some(watch) = self.controllers.agents.watch_mut(cluster, source.key()) else {
            return;
        };
        let failure = match findings {
            Ok(findings) => {
                let is_news = watch
                    .collected
                    .as_ref()
                    .is_none_or(|known| known.findings != findings);
                watch.pending = is_news.then(|| Arc::new(Outcome { findings, hidden }));
                None
            }
            Err(Failure::Unknown(unknown)) => return self.doubt_source(cluster, source, unknown),
            Err(failure) => Some(Name::from(hidden.mask_text(failure.message()))),
        };
        if watch.failure != failure {
            watch.failure.clone_from(&failure);
            self.set_failure(cluster, source.key(), failure);
            self.controllers.attend(self.runtime, cluster);
        }
    }

    fn doubt_source(&mut self, cluster: ClusterId, source: &Source, unknown: Unknown) {
        let Some(watch) = self.controllers.agents.watch_mut(cluster, source.key()) else {
            return;
        };
        watch.failure = None;
        if !std::mem::replace(&mut watch.doubted, true) {
            let scope = match source.kind() {
                SourceKind::Health => UnknownScope::Health,
                SourceKind::Events if self.events_reach_far(cluster, source.key()) => {
                    UnknownScope::Fleet
                }
                _ => UnknownScope::Cluster,
            };
            self.runtime
                .emit(cluster, Change::Unknown { scope, unknown });
        }
        self.set_stall(cluster, source.key(), None);
    }

    /// A script that reads the clock has asked to be run again.
    pub(super) fn evaluate_again(
        &mut self,
        cluster: ClusterId,
        source: &Source,
    ) -> Result<(), Failure> {
        let now = self.runtime.now();
        let Some(watch) = self.controllers.agents.watch_mut(cluster, source.key()) else {
            return Ok(());
        };
        if now - watch.marked_at >= PATIENCE {
            let cause = format!(
                "{} reads the clock, and still asks to be run again after an hour",
                source.key()
            );
            return Err(Failure::unknown(
                UnknownKind::Limit,
                cause,
                "leave out `reEvaluate`, or let it end",
            ));
        }
        self.controllers
            .wake_at(self.runtime, Wake::Reevaluate(cluster), now + POLL_INTERVAL);
        Ok(())
    }

    pub(in crate::controllers) fn reevaluate(&mut self, cluster: ClusterId) {
        let agent = self.controllers.agents.clusters.get_mut(&cluster);
        for watch in agent
            .into_iter()
            .flat_map(|agent| agent.watches.values_mut())
        {
            watch.marked |= watch.source.aggregate.text.contains("reEvaluate");
        }
        self.controllers.schedule_agent(self.runtime, cluster);
    }
}
