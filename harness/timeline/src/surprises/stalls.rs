//! Statuses that mislead, waits with no visible cause, and profiles that do not follow their selectors.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Labels, Profile};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, Settlement, StallKind};
use fleet_twin_model::pattern::reads_cluster_labels;
use fleet_twin_model::references::ContentList;
use fleet_twin_model::status_message::rival_in;

use super::{Notes, Quirk};
use crate::stage::Stage;
use crate::view::{ClusterView, Fleet, SummaryView};

#[derive(Default)]
pub(super) struct Stalls {
    /// The profiles that others depend on; none until it is needed.
    prerequisites: Option<BTreeSet<Name>>,
    /// For each profile, the lines that read labels and are rendered only once.
    stale_lines: BTreeMap<Name, String>,
}

impl Stalls {
    pub fn observe(&mut self, event: &Event, fleet: &Fleet, notes: &mut Notes) {
        let cluster = || {
            event
                .cluster
                .as_ref()
                .and_then(|cluster| fleet.cluster(cluster.id))
        };
        match &event.change {
            Change::StepStarted { .. } => self.stale_lines.clear(),
            Change::Profile { .. } => self.prerequisites = None,
            Change::Waiting {
                profile,
                kind: Some(StallKind::TemplateError),
                ..
            } => {
                notes.tell(Quirk::SilentTemplate, profile, || format!(
                    "a template error in the helmCharts of {profile} stops all its features, and Sveltos shows \
                     it in no status: an earlier Provisioned stays"
                ));
            }
            Change::Summary {
                profile,
                status: FeatureStatus::Failed,
                message,
                kind: Some(kind),
                ..
            } => failed(profile, *kind, message, notes),
            Change::SummaryCreated { profile, .. } => {
                cluster()
                    .into_iter()
                    .for_each(|cluster| self.created(fleet, cluster, profile, notes));
            }
            Change::Cluster { labels, .. } => {
                cluster()
                    .into_iter()
                    .for_each(|cluster| self.relabelled(fleet, cluster, labels, notes));
            }
            Change::Settled {
                outcome: outcome @ (Settlement::Converged | Settlement::Blocked),
            } => {
                for cluster in fleet.managed() {
                    unhealthy(cluster, notes);
                    let summaries = cluster
                        .summaries
                        .iter()
                        .filter(|_| *outcome == Settlement::Blocked);
                    summaries.for_each(|summary| blocked(fleet, cluster, summary, notes));
                }
            }
            _ => {}
        }
    }

    fn created(&mut self, fleet: &Fleet, cluster: &ClusterView, name: &Name, notes: &mut Notes) {
        let all = || {
            fleet
                .profiles
                .values()
                .flat_map(|profile| profile.outline.depends_on.iter().cloned())
                .collect()
        };
        if self.prerequisites.get_or_insert_with(all).contains(name)
            && let Some(profile) = fleet.profile(name)
            && !profile.choice.selector.is_empty()
            && !profile.choice.selector.matches(&cluster.labels)
            && profile.sets().next().is_none()
            && fleet
                .registration(cluster)
                .is_some_and(|object| !profile.choice.matches(object.key(), &cluster.labels))
        {
            notes.tell(Quirk::PrerequisiteSpreads, name, || format!(
                "{name} is deployed outside its own selector: a prerequisite follows the profiles that depend on it"
            ));
        }
    }

    fn relabelled(
        &mut self,
        fleet: &Fleet,
        cluster: &ClusterView,
        labels: &Labels,
        notes: &mut Notes,
    ) {
        for name in cluster
            .summaries
            .iter()
            .filter(|it| it.stage() == Stage::Done)
            .map(|it| &it.profile)
        {
            let lines = self.stale_lines.entry(name.clone()).or_insert_with(|| {
                fleet
                    .profile(name)
                    .map(|profile| stale_lines(fleet, profile))
                    .unwrap_or_default()
            });
            let mut keys = labels.keys().chain(cluster.labels.keys());
            let is_read = |key: &&Name| {
                lines.contains(&format!("labels.{key}")) || lines.contains(&format!("\"{key}\""))
            };
            if !lines.is_empty()
                && let Some(key) =
                    keys.find(|key| labels.get(*key) != cluster.labels.get(*key) && is_read(key))
                && fleet.profile(name).is_some_and(|it| {
                    it.choice.selector.is_empty() || it.choice.selector.matches(labels)
                })
            {
                notes.tell(Quirk::StaleTemplate, name, || format!(
                    "{name} keeps what it rendered from the old value of label {key}: only Helm values and patches \
                     follow labels, unless the cluster is in templateResourceRefs"
                ));
            }
        }
    }
}

fn stale_lines(fleet: &Fleet, profile: &Profile) -> String {
    let spec = &profile.spec;
    let watches_cluster = spec
        .template_resource_refs
        .iter()
        .any(|entry| matches!(&*entry.resource.kind, "Cluster" | "SveltosCluster"));
    if watches_cluster || spec.is_one_time() {
        return String::new();
    }
    let references = profile.content_references();
    let maps = fleet
        .cluster(ClusterId::MANAGEMENT)
        .into_iter()
        .flat_map(|it| it.objects_of("ConfigMap"));
    let maps = maps.map(|object| &object.manifest).filter(|object| {
        object.is_template()
            && references
                .iter()
                .any(|it| it.list() == ContentList::PolicyRefs && it.may_name(object.key()))
    });
    let fields = spec
        .helm_charts
        .iter()
        .flat_map(|chart| [&*chart.chart_version, &*chart.release_namespace]);
    let texts = maps
        .flat_map(|object| object.text_data())
        .map(|(_, text)| text)
        .chain(fields);
    texts
        .flat_map(str::lines)
        .filter(|line| reads_cluster_labels(line))
        .collect()
}

fn failed(profile: &Name, kind: StallKind, message: &str, notes: &mut Notes) {
    if kind == StallKind::InexactVersion {
        notes.tell(Quirk::VersionRangeLoops, profile, || format!(
            "{profile} upgrades and fails in a loop: Sveltos installs a chartVersion that is a range, but cannot upgrade one"
        ));
    }
    let own = profile
        .split_once('/')
        .map_or(("ClusterProfile", &**profile), |(_, name)| {
            ("Profile", name)
        });
    if kind == StallKind::ObjectConflict && rival_in(message) == Some(own) {
        notes.tell(Quirk::ConflictsWithItself, profile, || format!(
            "{profile} conflicts with itself for ever: an object is stamped with the ConfigMap or Secret that it came \
             from, so a renamed or second source needs a lower tier on its entry"
        ));
    }
}

fn blocked(fleet: &Fleet, cluster: &ClusterView, summary: &SummaryView, notes: &mut Notes) {
    let name = &summary.profile;
    if summary
        .waiting
        .as_ref()
        .is_some_and(|stall| stall.kind == StallKind::AwaitingClaims)
    {
        notes.tell(Quirk::AwaitsStrangers, name, || format!(
            "{name} cannot uninstall while any other Helm profile that selects the cluster is stuck, however unrelated"
        ));
    }
    let lost = summary
        .stall_kind(Feature::Helm)
        .filter(|kind| kind.is_conflict());
    let is_kept_back = || {
        let is_idle = |release: &crate::view::ReleaseView| {
            release.owner.as_ref() == Some(name) && release.newest.is_none()
        };
        let waits = |other: &SummaryView| {
            other.waiting.is_some()
                && fleet.profiles[&other.profile]
                    .outline
                    .depends_on
                    .contains(name)
        };
        cluster.releases.values().any(is_idle) || cluster.summaries.iter().any(waits)
    };
    if lost.is_some() && is_kept_back() {
        notes.tell(Quirk::OverrideBlocks, name, || format!(
            "{name} has lost one chart to another profile, which also stops its later charts and the profiles that depend on it"
        ));
    }
}

fn unhealthy(cluster: &ClusterView, notes: &mut Notes) {
    for (name, _) in cluster
        .workloads
        .iter()
        .filter(|(_, it)| it.target.is_some() && it.ready_pods() < it.pods.len())
    {
        let Some(object) = cluster.find_object(&name.kind, Some(&name.namespace), &name.workload)
        else {
            continue;
        };
        let release = object
            .release
            .as_ref()
            .and_then(|release| cluster.releases.get(release)?.owner.clone());
        let owner = release.or_else(|| object.stamp.as_ref()?.profile(&cluster.handle.name));
        if let Some(profile) = owner.filter(|it| {
            cluster
                .summary(it)
                .is_some_and(|it| it.stage() == Stage::Done)
        }) {
            notes.tell(Quirk::ProvisionedUnhealthy, &profile, || format!(
                "{profile} is Provisioned though pods of {}/{} are not ready: Sveltos looks only while it deploys, and \
                 only with `wait` or validateHealths",
                name.namespace, name.workload
            ));
        }
    }
}
