//! What a run will touch in an existing cluster, for the user to agree to, and what is odd about that cluster.

use std::sync::Arc;

use fleet_twin_charts::ChartSource;
use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_model::{Cni, Diagnostic, Distro};
use fleet_twin_run::rehearsal::ClusterNeeds;

use super::site::Site;
use super::{Setback, lock, probe, rke2, stand_in};
use crate::records::Record;

const MAX_OBJECTS: usize = 20;

impl Site {
    /// It only reads. A run in which a stand-in would replace a real release is refused.
    pub async fn overview(
        &self,
        needs: &ClusterNeeds,
        version: &str,
    ) -> Result<Vec<String>, Setback> {
        let bundled = rke2::bundled_releases(&self.cluster)
            .await
            .map_err(|error| self.failed(&error))?;
        let mut lines = Vec::new();
        for (release, requests) in &needs.releases {
            let history = self
                .history(release)
                .await
                .map_err(|error| self.failed(&error))?;
            let stands_in = requests.iter().any(|request| self.stands_in(request));
            if let Err(JobError::Unknown(why)) =
                stand_in::may_replace(if stands_in { &history } else { &[] })
            {
                return Err(Setback::Refused(
                    Diagnostic::new(format!("in cluster {}, {}", self.name, why.cause))
                        .help(&*why.help),
                ));
            }
            lines.push(release_line(
                release,
                requests,
                stands_in,
                needs.uninstalled.contains(release),
                history.last(),
            ));
            if history
                .last()
                .is_some_and(|newest| newest.status.pending().is_some())
            {
                lines.push(format!("warning: an operation on {release} has not ended; its record will be dropped, as Sveltos does"));
            }
            if bundled.contains(release) {
                lines.push(format!(
                    "warning: RKE2 manages {release} too, and may undo this; `disable` it in config.yaml"
                ));
            }
        }
        let written = needs
            .objects
            .keys()
            .filter(|key| !needs.deleted.contains(*key))
            .map(|key| format!("{key}: write"));
        let deleted = needs.deleted.iter().map(|key| {
            format!(
                "{key}: {}DELETE",
                if needs.objects.contains_key(key) {
                    "write, "
                } else {
                    ""
                }
            )
        });
        let objects: Vec<String> = deleted.chain(written).collect();
        let shown = MAX_OBJECTS.max(needs.deleted.len());
        let more = (objects.len() > shown)
            .then(|| format!("and {} more objects: write", objects.len() - shown));
        lines.extend(objects.into_iter().take(shown).chain(more));
        lines.extend(self.shared.options.probe.then(|| {
            format!(
                "Namespace {}: two pods, until the run ends",
                probe::NAMESPACE
            )
        }));
        lines.extend(
            self.differences(version)
                .into_iter()
                .map(|difference| format!("warning: {difference}")),
        );
        let heading = format!(
            "{} is {} (context {}, {version})",
            self.name,
            self.cluster.server(),
            self.cluster.context()
        );
        Ok([heading]
            .into_iter()
            .chain(lines.into_iter().map(|line| format!("  {line}")))
            .collect())
    }

    fn stands_in(&self, request: &ReleaseRequest) -> bool {
        self.shared.options.stand_in
            && matches!(
                lock(&self.shared.supplies).chart(request, true),
                Ok(ChartSource::Repository)
            )
    }

    /// Where the cluster is not as the scenario describes it.
    fn differences(&self, version: &str) -> Vec<String> {
        let (shape, (nodes, ready)) = (self.shape, self.seen(|seen| seen.node_counts()));
        let differences = [
            (
                nodes != usize::from(shape.nodes),
                format!(
                    "the scenario has `nodes: {}`, and the cluster has {nodes}",
                    shape.nodes
                ),
            ),
            (
                shape.distro == Distro::Rke2 && !rke2::is_version(version),
                "the scenario has `distro: rke2`, and this is not RKE2".into(),
            ),
            (
                shape.cni == Cni::None && ready > 0,
                "the scenario has `cni: none`, and nodes are Ready already".into(),
            ),
        ];
        differences
            .into_iter()
            .filter(|(differs, _)| *differs)
            .map(|(_, text)| text)
            .collect()
    }

    pub fn failed(&self, error: &crate::cluster::Error) -> Setback {
        let problem = Diagnostic::new(format!(
            "cluster {} ({}) cannot be used: {error}",
            self.name,
            self.cluster.server()
        ));
        let hint = rke2::hint(&self.cluster).filter(|_| error.is_passing());
        Setback::Failed(problem.help(
            hint.unwrap_or(
                "check that kubectl works with this kubeconfig, and may list everything",
            ),
        ))
    }
}

fn release_line(
    release: &ReleaseKey,
    requests: &[Arc<ReleaseRequest>],
    stands_in: bool,
    is_uninstalled: bool,
    now: Option<&Record>,
) -> String {
    let mut versions: Vec<&str> = requests.iter().map(|request| &*request.version).collect();
    versions.dedup();
    let deployed = requests.first().map(|first| {
        format!(
            "deploy {}{} {}",
            if stands_in { "a stand-in for " } else { "" },
            first.chart,
            versions.join(", ")
        )
    });
    let actions: Vec<String> = deployed
        .into_iter()
        .chain(is_uninstalled.then(|| "UNINSTALL".into()))
        .collect();
    let now = now.map_or("not there now".into(), |newest| {
        format!("now {} {}", newest.chart, newest.version)
    });
    let actions = if actions.is_empty() {
        "may be adopted or uninstalled".into()
    } else {
        actions.join("; ")
    };
    format!("release {release} ({now}): {actions}")
}
