//! Helm's records of its releases, and the operations that they tell of.
//!
//! Helm keeps a Secret for each revision, and rewrites it as an operation goes on. The record is JSON, gzipped, and in
//! base64 once more than any Secret's data (`pkg/storage/driver`, Helm 3 and 4).

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, ReleaseKey, Values};
use fleet_twin_model::event::{Change, HelmAction, ReleaseStatus, Revision};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::cluster::{Scope, metadata};

/// The type of the Secrets in which Helm keeps its records.
const SECRET_TYPE: &str = "helm.sh/release.v1";

/// Helm's label on the objects of a release.
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The annotation on a chart that is made from a model, and on its pods.
pub(crate) const STAND_IN_MARK: &str = "fleet-twin.io/stand-in";

/// One revision of a release.
#[derive(Clone)]
pub(crate) struct Record {
    pub release: ReleaseKey,
    pub secret_name: String,
    pub revision: u32,
    pub status: Status,
    pub chart: Name,
    pub version: Name,
    chart_annotations: Value,
    /// The release's objects, as YAML.
    pub manifest: String,
    pub values: Map<String, Value>,
    pub defaults: Map<String, Value>,
    description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Deployed,
    Superseded,
    Uninstalled,
    Uninstalling,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    #[serde(other)]
    Failed,
}

/// The records of one release, as a watch has seen them.
#[derive(Default)]
pub(crate) struct History {
    records: BTreeMap<u32, Record>,
    /// The record of an uninstall, once it has been erased and older ones are still to follow.
    erased: Option<Record>,
    /// The newest revision as the timeline has it.
    shown: Option<Arc<Revision>>,
}

/// Selects the Secrets that hold the records of any release.
pub(crate) fn all_releases() -> Scope {
    Scope {
        namespace: String::new(),
        labels: "owner=helm".into(),
        fields: format!("type={SECRET_TYPE}"),
    }
}

/// Selects the Secrets that hold the records of one release.
pub(crate) fn one_release(release: &ReleaseKey) -> Scope {
    Scope {
        namespace: release.namespace().into(),
        labels: format!("owner=helm,name={}", release.name()),
        ..all_releases()
    }
}

/// Selects the Secrets that are not Helm's.
pub(crate) fn other_secrets() -> Scope {
    Scope {
        fields: format!("type!={SECRET_TYPE}"),
        ..Scope::default()
    }
}

pub(crate) fn is_record(object: &Value) -> bool {
    object["kind"] == "Secret" && object["type"] == SECRET_TYPE
}

/// The release that an object is part of. Helm takes it for its own only with the label and both annotations.
pub(crate) fn release_of(object: &Value) -> Option<ReleaseKey> {
    let object_metadata = &object["metadata"];
    let annotation = |name: &str| {
        object_metadata["annotations"][format!("meta.helm.sh/release-{name}")].as_str()
    };
    let release = ReleaseKey::new(annotation("namespace")?, annotation("name")?);
    (object_metadata["labels"][MANAGED_BY] == "Helm").then_some(release)
}

impl Status {
    /// The operation that is under way.
    pub fn pending(self) -> Option<HelmAction> {
        match self {
            Self::PendingInstall => Some(HelmAction::Install),
            Self::PendingUpgrade => Some(HelmAction::Upgrade),
            Self::PendingRollback => Some(HelmAction::Rollback),
            Self::Uninstalling => Some(HelmAction::Uninstall),
            _ => None,
        }
    }
}

impl Record {
    /// Returns `None` for a Secret that Helm cannot read either.
    pub fn decode(secret: &Value) -> Option<Self> {
        let encoded = BASE64_STANDARD
            .decode(secret["data"]["release"].as_str()?)
            .ok()?;
        let json = fleet_twin_programs::gunzip(&BASE64_STANDARD.decode(encoded).ok()?)?;
        let record: Value = serde_json::from_slice(&json).ok()?;
        let chart = &record["chart"]["metadata"];
        let map = |value: &Value| value.as_object().cloned().unwrap_or_default();
        Some(Self {
            release: ReleaseKey::new(metadata(secret, "namespace"), record["name"].as_str()?),
            secret_name: metadata(secret, "name").into(),
            revision: record["version"].as_u64()?.try_into().ok()?,
            status: Status::deserialize(&record["info"]["status"]).ok()?,
            chart: chart["name"].as_str().unwrap_or_default().into(),
            version: chart["version"].as_str().unwrap_or_default().into(),
            chart_annotations: chart["annotations"].clone(),
            manifest: record["manifest"].as_str().unwrap_or_default().into(),
            values: map(&record["config"]),
            defaults: map(&record["chart"]["values"]),
            description: record["info"]["description"]
                .as_str()
                .unwrap_or_default()
                .into(),
        })
    }

    /// Whether its chart is a stand-in, made from a model.
    pub fn is_stand_in(&self) -> bool {
        self.chart_annotations[STAND_IN_MARK].is_string()
    }

    /// The revision lacks the chart's defaults. Sveltos treats every unfinished operation alike.
    pub fn to_revision(&self, hidden: Hidden) -> Revision {
        Revision {
            chart: self.chart.clone(),
            version: self.version.clone(),
            revision: self.revision,
            modelled: self.is_stand_in(),
            status: match self.status {
                Status::Deployed => ReleaseStatus::Deployed,
                Status::Superseded => ReleaseStatus::Superseded,
                Status::Uninstalled => ReleaseStatus::Uninstalled,
                Status::Failed => ReleaseStatus::Failed,
                Status::PendingInstall => ReleaseStatus::PendingInstall,
                Status::PendingUpgrade | Status::PendingRollback | Status::Uninstalling => {
                    ReleaseStatus::PendingUpgrade
                }
            },
            values: Arc::new(Values::new(self.values.clone(), hidden)),
            defaults: None,
            unseen: None,
        }
    }

    /// Guesses the operation behind a revision whose pending state the watch has missed.
    fn infer_action(&self) -> HelmAction {
        match self.description.split(' ').next() {
            Some("Rollback") => HelmAction::Rollback,
            Some("Install" | "Release") => HelmAction::Install,
            _ if self.revision == 1 => HelmAction::Install,
            _ => HelmAction::Upgrade,
        }
    }

    fn ended(&self, action: HelmAction, ok: bool) -> Change {
        Change::Helm {
            release: self.release.clone(),
            action,
            version: self.version.clone(),
            ok,
        }
    }
}

impl History {
    /// Takes a record that is new or has changed, and returns the operation that has ended with that.
    pub fn insert(&mut self, record: &Record) -> Option<Change> {
        let kept = Record {
            manifest: String::new(),
            ..record.clone()
        };
        let before = self
            .records
            .insert(record.revision, kept)
            .map(|before| before.status);
        self.erased = None;
        let action = match (before, record.status) {
            (Some(before), now) if before == now => None,
            (_, Status::Uninstalled) => Some(HelmAction::Uninstall),
            (Some(Status::Uninstalling), _) => None,
            (Some(before), _) => before.pending(),
            (None, now) => now.pending().is_none().then(|| record.infer_action()),
        };
        // An atomic install that fails goes straight on to its uninstall.
        let has_failed = matches!(record.status, Status::Failed | Status::Uninstalling);
        Some(record.ended(action?, !has_failed))
    }

    /// Takes the loss of a record. A release whose last one goes was uninstalled, even if the watch missed the beginning.
    pub fn remove(&mut self, revision: u32) -> Option<Change> {
        let record = self.records.remove(&revision)?;
        let is_uninstall =
            |record: &Record| matches!(record.status, Status::Uninstalling | Status::Uninstalled);
        if !self.records.is_empty() {
            if is_uninstall(&record)
                && self
                    .newest()
                    .is_some_and(|newest| newest.revision < revision)
            {
                self.erased = Some(record);
            }
            return None;
        }
        let last = self.erased.take().unwrap_or(record);
        match last.status {
            // The uninstall was reported when the record got this status.
            Status::Uninstalled => None,
            // Dropping the record of an unfinished operation uninstalls nothing.
            Status::PendingInstall | Status::PendingUpgrade | Status::PendingRollback => None,
            Status::Uninstalling | Status::Deployed | Status::Superseded | Status::Failed => {
                Some(last.ended(HelmAction::Uninstall, true))
            }
        }
    }

    /// Each record's revision and status, oldest first.
    pub fn states(&self) -> impl Iterator<Item = (u32, Status)> {
        self.records
            .values()
            .map(|record| (record.revision, record.status))
    }

    pub fn shown(&self) -> Option<&Arc<Revision>> {
        self.shown.as_ref()
    }

    /// Returns the newest revision, unless the timeline has it already. For the timeline a release is uninstalled as
    /// soon as its uninstall begins, since that may never end.
    pub fn show_newest(
        &mut self,
        release: &ReleaseKey,
        read: impl FnOnce(&Record) -> Revision,
    ) -> Option<Change> {
        let newest = self.newest().map(|record| match record.status {
            Status::Uninstalling => Revision {
                status: ReleaseStatus::Uninstalled,
                ..read(record)
            },
            _ => read(record),
        });
        let state = |revision: &Revision| (revision.revision, revision.status);
        if self.shown.as_deref().map(state) == newest.as_ref().map(state) {
            return None;
        }
        self.shown = newest.map(Arc::new);
        Some(Change::Release {
            release: release.clone(),
            newest: self.shown.clone(),
        })
    }

    fn newest(&self) -> Option<&Record> {
        self.erased.as_ref().or(self.records.values().next_back())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn record(revision: u32, status: &str) -> Record {
        let chart = json!({"metadata": {"name": "web", "version": revision.to_string()}});
        let body =
            json!({"name": "web", "version": revision, "info": {"status": status}, "chart": chart});
        let data = BASE64_STANDARD.encode(BASE64_STANDARD.encode(body.to_string()));
        Record::decode(&json!({"metadata": {"namespace": "apps"}, "data": {"release": data}}))
            .unwrap()
    }

    /// Each update is `revision:status`, or `revision:gone`.
    #[rstest]
    #[case::upgrade(
        "1:pending-install 1:deployed 2:pending-upgrade 1:superseded 2:deployed",
        "install 1, upgrade 2",
        "2 deployed"
    )]
    #[case::atomic_upgrade(
        "1:deployed 2:pending-upgrade 2:failed 3:pending-rollback 3:deployed",
        "install 1, upgrade 2 fails, rollback 3",
        "3 deployed"
    )]
    #[case::atomic_install(
        "1:pending-install 1:uninstalling 1:gone",
        "install 1 fails, uninstall 1",
        ""
    )]
    #[case::uninstall(
        "1:superseded 2:deployed 2:uninstalling 1:gone 2:gone",
        "install 1, upgrade 2, uninstall 2",
        ""
    )]
    #[case::newest_erased_first(
        "1:superseded 2:deployed 2:uninstalling 2:gone 1:gone",
        "install 1, upgrade 2, uninstall 2",
        ""
    )]
    #[case::uninstall_that_hangs("1:deployed 1:uninstalling", "install 1", "1 uninstalled")]
    #[case::history_kept(
        "1:deployed 1:uninstalling 1:uninstalled 1:gone",
        "install 1, uninstall 1",
        ""
    )]
    #[case::uninstall_missed(
        "1:deployed 1:gone 1:deployed",
        "install 1, uninstall 1, install 1",
        "1 deployed"
    )]
    #[case::upgrade_missed("1:superseded 2:failed", "install 1, upgrade 2 fails", "2 failed")]
    #[case::history_pruned("1:deployed 2:deployed 1:gone", "install 1, upgrade 2", "2 deployed")]
    #[case::stuck_install_dropped("1:pending-install 1:gone", "", "")]
    #[case::stuck_upgrade_dropped("1:deployed 2:pending-upgrade 2:gone", "install 1", "1 deployed")]
    #[case::newest_deleted_by_hand(
        "1:superseded 2:deployed 2:gone",
        "install 1, upgrade 2",
        "1 superseded"
    )]
    fn each_operation_is_reported_once(
        #[case] updates: &str,
        #[case] expected: &str,
        #[case] newest: &str,
    ) {
        let mut history = History::default();
        let mut operations = Vec::new();
        for (revision, status) in updates
            .split(' ')
            .filter_map(|update| update.split_once(':'))
        {
            let record = record(revision.parse().unwrap(), status);
            let ended = if status == "gone" {
                history.remove(record.revision)
            } else {
                history.insert(&record)
            };
            if let Some(Change::Helm {
                action,
                version,
                ok,
                ..
            }) = ended
            {
                operations.push(format!(
                    "{action} {version}{}",
                    if ok { "" } else { " fails" }
                ));
            }
            history.show_newest(&record.release, |record| {
                record.to_revision(Hidden::default())
            });
        }
        let shown = history.shown().map(|revision| {
            format!(
                "{} {}",
                revision.revision,
                json!(revision.status).as_str().unwrap()
            )
        });
        assert_eq!(
            (&*operations.join(", "), &*shown.unwrap_or_default()),
            (expected, newest)
        );
    }
}
