//! `render`: what one cluster receives, after templates and patches.

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{LiveObject, ReleaseKey, SecretVisibility};
use fleet_twin_model::event::StallKind;
use fleet_twin_model::wording::{printable, printable_block};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::view::{ClusterView, ReleaseView};
use serde_json::{Value, json};

use super::SettledFleet;

/// Stalls that are part of normal operation, and do not point to an error in the content.
const NORMAL_STALLS: [StallKind; 7] = [
    StallKind::ReleaseConflict,
    StallKind::ObjectConflict,
    StallKind::PreDeployCheckFailed,
    StallKind::CheckFailed,
    StallKind::DryRun,
    StallKind::Paused,
    StallKind::Unfinished,
];

impl SettledFleet {
    /// Returns the cluster's releases and objects as YAML documents, the reasons why anything is missing from them, and
    /// a verdict.
    pub fn render(&self, cluster: &str) -> Result<(String, Vec<Diagnostic>, Verdict), Diagnostic> {
        let cluster = self.cluster(cluster)?;
        let (caveats, verdict) = self.render_caveats(cluster);
        Ok((self.documents(cluster), caveats, verdict))
    }

    fn documents(&self, cluster: &ClusterView) -> String {
        let mut out = String::new();
        let mut add = |comment: String, document: &Value| {
            out += &format!(
                "---\n# {}\n{}",
                printable(&comment),
                printable_block(&fleet_twin_yaml::write(document))
            );
        };
        let shown = |object: &LiveObject| {
            if self.secrets == SecretVisibility::Shown {
                object.last_applied.body().clone()
            } else {
                object.last_applied.masked()
            }
        };
        for (location_note, object) in self.raw_objects(cluster) {
            let is_granted =
                !object.last_applied.body()["metadata"]["labels"]["projectsveltos.io/role-request"]
                    .is_null();
            let otherwise = if is_granted {
                "a RoleRequest"
            } else {
                "nobody"
            };
            let owner = object
                .owner
                .as_ref()
                .and_then(|metadata| metadata.owner())
                .map_or(otherwise, |owner| owner);
            add(
                format!(
                    "From {}, by {owner}{location_note}",
                    object.last_applied.origin()
                ),
                &shown(object),
            );
        }
        for (key, release) in &cluster.releases {
            let (Some(owner), Some(json)) =
                (&release.owner, release_json(key, release, self.secrets))
            else {
                continue;
            };
            add(
                format!("A Helm release, by {owner}"),
                &json!({"apiVersion": json["apiVersion"], "kind": json["kind"], "metadata": json["metadata"], "spec": json["spec"]}),
            );
            // A model's objects are the twin's own invention, so only a real chart's are shown.
            let is_real = release
                .newest
                .as_ref()
                .is_some_and(|newest| newest.defaults.is_some());
            if !is_real {
                continue;
            }
            for object in cluster
                .objects
                .values()
                .filter(|object| object.release.as_ref() == Some(key))
            {
                add(
                    format!("From {}, in release {key}", object.last_applied.origin()),
                    &shown(object),
                );
            }
        }
        out
    }

    fn render_caveats(&self, cluster: &ClusterView) -> (Vec<Diagnostic>, Verdict) {
        let mut caveats = self.caveats_of([cluster].into_iter());
        let mut verdict = if caveats.is_empty() {
            Verdict::Passed
        } else {
            Verdict::Unknown
        };
        for blocker in self.fleet.blockers() {
            let is_here =
                blocker.clusters.is_empty() || blocker.clusters.contains(&cluster.handle.name);
            if !is_here || blocker.is_unknown || is_about_health(&blocker.profile) {
                continue;
            }
            if caveats
                .iter()
                .any(|caveat| caveat.cause.ends_with(&blocker.reason))
            {
                continue;
            }
            if blocker.is_cause && !NORMAL_STALLS.contains(&blocker.kind) {
                verdict = Verdict::Failed;
            }
            caveats.push(Diagnostic::new(format!(
                "{}: {}",
                blocker.profile, blocker.reason
            )));
        }
        if cluster.summaries.is_empty() && caveats.is_empty() {
            caveats.push(
                Diagnostic::new(format!("no profile matches {}", cluster.handle.name))
                    .help("compare its labels with the selectors"),
            );
        }
        (caveats, verdict)
    }

    /// The objects of policyRefs and kustomizationRefs that were deployed for the cluster, Local ones first.
    pub(super) fn raw_objects<'a>(
        &'a self,
        cluster: &'a ClusterView,
    ) -> impl Iterator<Item = (&'static str, &'a LiveObject)> {
        let local = self
            .management_view()
            .into_iter()
            .flat_map(|management| management.objects.values());
        let local = local.filter(|object| {
            object
                .owner
                .as_ref()
                .is_some_and(|metadata| metadata.is_for(&cluster.handle.name))
        });
        let remote = cluster
            .objects
            .values()
            .filter(|object| object.owner.is_some());
        local
            .map(|object| (", in the management cluster", object))
            .chain(remote.map(|object| ("", object)))
    }
}

/// A release in the shape of an object.
pub(super) fn release_json(
    key: &ReleaseKey,
    release: &ReleaseView,
    secrets: SecretVisibility,
) -> Option<Value> {
    let newest = release.installed()?;
    let values = if secrets == SecretVisibility::Shown {
        newest.values.json().clone()
    } else {
        newest.values.masked()
    };
    Some(json!({
        "apiVersion": "fleet-twin.io/v1",
        "kind": "HelmRelease",
        "metadata": {"name": key.name(), "namespace": key.namespace()},
        "spec": {"chart": newest.chart, "version": newest.version, "values": values},
        "status": {"revision": newest.revision, "status": newest.status, "owner": release.owner},
    }))
}

/// Whether the stuck object, given as `Kind name`, has no effect on what a cluster receives.
fn is_about_health(stuck: &str) -> bool {
    stuck
        .split_once(' ')
        .is_some_and(|(kind, _)| matches!(kind, "HealthCheck" | "ClusterHealthCheck" | "Reloader"))
}
