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

use crate::cluster::metadata;

/// Helm's label on the objects of a release.
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The annotation on a chart that is made from a model, and on its pods.
pub(crate) const STAND_IN_MARK: &str = "fleet-twin.io/stand-in";

/// One revision of a release.
#[derive(Clone)]
pub(crate) struct Record {
    pub release: ReleaseKey,
    pub secret: String,
    pub revision: u32,
    pub status: Status,
    pub chart: Name,
    pub version: Name,
    /// Those of the chart.
    pub annotations: Value,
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

/// The release that an object is part of. Helm takes it for its own only with the label and both annotations.
pub(crate) fn release_of(object: &Value) -> Option<ReleaseKey> {
    let marks = &object["metadata"];
    let annotation =
        |name: &str| marks["annotations"][format!("meta.helm.sh/release-{name}")].as_str();
    let release = ReleaseKey::new(annotation("namespace")?, annotation("name")?);
    (marks["labels"][MANAGED_BY] == "Helm").then_some(release)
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
    /// None for a Secret that Helm cannot read either.
    pub fn decode(secret: &Value) -> Option<Self> {
        let encoded = BASE64_STANDARD
            .decode(secret["data"]["release"].as_str()?)
            .ok()?;
        let json = fleet_twin_programs::gunzip(&BASE64_STANDARD.decode(encoded).ok()?)?;
        let record: Value = serde_json::from_slice(&json).ok()?;
        let (chart, map) = (&record["chart"]["metadata"], |value: &Value| {
            value.as_object().cloned().unwrap_or_default()
        });
        Some(Self {
            release: ReleaseKey::new(metadata(secret, "namespace"), record["name"].as_str()?),
            secret: metadata(secret, "name").into(),
            revision: record["version"].as_u64()?.try_into().ok()?,
            status: Status::deserialize(&record["info"]["status"]).ok()?,
            chart: chart["name"].as_str().unwrap_or_default().into(),
            version: chart["version"].as_str().unwrap_or_default().into(),
            annotations: chart["annotations"].clone(),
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
        self.annotations[STAND_IN_MARK].is_string()
    }

    /// Without the chart's defaults. Sveltos treats every unfinished operation alike.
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

    /// For a revision whose pending state the watch has missed.
    fn likely_action(&self) -> HelmAction {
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
    /// Takes a record that is new or has changed, and gives the operation that has ended with that.
    pub fn saw(&mut self, record: &Record) -> Option<Change> {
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
            (None, now) => now.pending().is_none().then(|| record.likely_action()),
        };
        // An atomic install that fails goes straight on to its uninstall.
        action.map(|action| {
            record.ended(
                action,
                !matches!(record.status, Status::Failed | Status::Uninstalling),
            )
        })
    }

    /// Takes the loss of a record. A release whose last one goes was uninstalled, even if the watch missed the beginning.
    pub fn lost(&mut self, revision: u32) -> Option<Change> {
        let record = self.records.remove(&revision)?;
        let is_leaving =
            |record: &Record| matches!(record.status, Status::Uninstalling | Status::Uninstalled);
        if !self.records.is_empty() {
            if is_leaving(&record)
                && self
                    .newest()
                    .is_some_and(|newest| newest.revision < revision)
            {
                self.erased = Some(record);
            }
            return None;
        }
        // An unfinished install that is dropped uninstalls nothing.
        let last = self
            .erased
            .take()
            .or(Some(record))
            .filter(|last| is_leaving(last) || last.status.pending().is_none())?;
        (last.status != Status::Uninstalled).then(|| last.ended(HelmAction::Uninstall, true))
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

    /// Tells of the newest revision, if that is news. For the timeline a release is lost as soon as its uninstall
    /// begins, which may never end.
    pub fn announce(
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
        (self.shown.as_deref().map(state) != newest.as_ref().map(state)).then(|| {
            self.shown = newest.map(Arc::new);
            Change::Release {
                release: release.clone(),
                newest: self.shown.clone(),
            }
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

    /// Each sighting is `revision:status`, or `revision:gone`.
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
    fn each_operation_is_told_once(
        #[case] sightings: &str,
        #[case] expected: &str,
        #[case] newest: &str,
    ) {
        let (mut history, mut told) = (History::default(), Vec::new());
        for (revision, status) in sightings
            .split(' ')
            .filter_map(|sighting| sighting.split_once(':'))
        {
            let record = record(revision.parse().unwrap(), status);
            let ended = if status == "gone" {
                history.lost(record.revision)
            } else {
                history.saw(&record)
            };
            if let Some(Change::Helm {
                action,
                version,
                ok,
                ..
            }) = ended
            {
                told.push(format!(
                    "{action} {version}{}",
                    if ok { "" } else { " fails" }
                ));
            }
            history.announce(&record.release, |record| {
                record.to_revision(Hidden::default())
            });
        }
        let shown = history
            .shown()
            .map(|it| format!("{} {}", it.revision, json!(it.status).as_str().unwrap()));
        assert_eq!(
            (&*told.join(", "), &*shown.unwrap_or_default()),
            (expected, newest)
        );
    }
}
