//! Notes on statuses that mislead, waits with no visible cause, and profiles that do not follow their selectors.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Labels, Profile};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, SettleOutcome, StallKind};
use fleet_twin_model::pattern::reads_cluster_labels;
use fleet_twin_model::references::ContentList;
use fleet_twin_model::status_message::owning_profile_in;

use super::{Notes, Quirk};
use crate::stage::Stage;
use crate::view::{ClusterView, Fleet, SummaryView};

#[derive(Default)]
pub(super) struct Stalls {
    /// The profiles that others depend on. This is computed on first use, and again after a profile changes.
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
                notes.add(Quirk::SilentTemplateError, profile, || format!(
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
            } => on_summary_failed(profile, *kind, message, notes),
            Change::SummaryCreated { profile, .. } => {
                if let Some(cluster) = cluster() {
                    self.on_summary_created(fleet, cluster, profile, notes);
                }
            }
            Change::Cluster { labels, .. } => {
                if let Some(cluster) = cluster() {
                    self.on_labels_changed(fleet, cluster, labels, notes);
                }
            }
            Change::Settled {
                outcome: outcome @ (SettleOutcome::Converged | SettleOutcome::Blocked),
            } => {
                for cluster in fleet.managed() {
                    check_unready_pods(cluster, notes);
                    if *outcome == SettleOutcome::Blocked {
                        for summary in &cluster.summaries {
                            on_blocked_summary(fleet, cluster, summary, notes);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn on_summary_created(
        &mut self,
        fleet: &Fleet,
        cluster: &ClusterView,
        name: &Name,
        notes: &mut Notes,
    ) {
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
            notes.add(Quirk::PrerequisiteSpreads, name, || format!(
                "{name} is deployed outside its own selector: a prerequisite follows the profiles that depend on it"
            ));
        }
    }

    fn on_labels_changed(
        &mut self,
        fleet: &Fleet,
        cluster: &ClusterView,
        labels: &Labels,
        notes: &mut Notes,
    ) {
        for summary in &cluster.summaries {
            if summary.stage() != Stage::Done {
                continue;
            }
            let name = &summary.profile;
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
                && fleet.profile(name).is_some_and(|profile| {
                    profile.choice.selector.is_empty() || profile.choice.selector.matches(labels)
                })
            {
                notes.add(Quirk::StaleTemplate, name, || format!(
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
    let config_maps = fleet
        .cluster(ClusterId::MANAGEMENT)
        .into_iter()
        .flat_map(|management| management.objects_of("ConfigMap"));
    let config_maps = config_maps.map(|object| &object.manifest).filter(|object| {
        object.is_template()
            && references.iter().any(|reference| {
                reference.list() == ContentList::PolicyRefs && reference.may_name(object.key())
            })
    });
    let fields = spec
        .helm_charts
        .iter()
        .flat_map(|chart| [&*chart.chart_version, &*chart.release_namespace]);
    let texts = config_maps
        .flat_map(|object| object.text_data())
        .map(|(_, text)| text)
        .chain(fields);
    texts
        .flat_map(str::lines)
        .filter(|line| reads_cluster_labels(line))
        .collect()
}

fn on_summary_failed(profile: &Name, kind: StallKind, message: &str, notes: &mut Notes) {
    if kind == StallKind::InexactVersion {
        notes.add(Quirk::VersionRangeLoops, profile, || format!(
            "{profile} upgrades and fails in a loop: Sveltos installs a chartVersion that is a range, but cannot upgrade one"
        ));
    }
    let own = match profile.split_once('/') {
        Some((_, name)) => ("Profile", name),
        None => ("ClusterProfile", &**profile),
    };
    if kind == StallKind::ObjectConflict && owning_profile_in(message) == Some(own) {
        notes.add(Quirk::ConflictsWithItself, profile, || format!(
            "{profile} conflicts with itself for ever: an object is stamped with the ConfigMap or Secret that it came \
             from, so a renamed or second source needs a lower tier on its entry"
        ));
    }
}

fn on_blocked_summary(
    fleet: &Fleet,
    cluster: &ClusterView,
    summary: &SummaryView,
    notes: &mut Notes,
) {
    let name = &summary.profile;
    if summary
        .waiting
        .as_ref()
        .is_some_and(|stall| stall.kind == StallKind::AwaitingClaims)
    {
        notes.add(Quirk::AwaitsUnrelatedProfiles, name, || format!(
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
        notes.add(Quirk::OverrideBlocks, name, || format!(
            "{name} has lost one chart to another profile, which also stops its later charts and the profiles that depend on it"
        ));
    }
}

fn check_unready_pods(cluster: &ClusterView, notes: &mut Notes) {
    for (name, workload) in &cluster.workloads {
        if workload.target.is_none() || workload.ready_pods() >= workload.pods.len() {
            continue;
        }
        let Some(object) = cluster.find_object(&name.kind, Some(&name.namespace), &name.workload)
        else {
            continue;
        };
        let release = object
            .release
            .as_ref()
            .and_then(|release| cluster.releases.get(release)?.owner.clone());
        let owner = release.or_else(|| object.owner.as_ref()?.profile(&cluster.handle.name));
        if let Some(profile) = owner
            && cluster
                .summary(&profile)
                .is_some_and(|summary| summary.stage() == Stage::Done)
        {
            notes.add(Quirk::ProvisionedUnhealthy, &profile, || format!(
                "{profile} is Provisioned though pods of {}/{} are not ready: Sveltos looks only while it deploys, and \
                 only with `wait` or validateHealths",
                name.namespace, name.workload
            ));
        }
    }
}
