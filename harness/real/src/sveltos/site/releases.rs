//! Helm's own records of a cluster's releases, as changes of the timeline.
//!
//! Helm keeps a Secret for each revision, and rewrites it as an operation goes on. The record is JSON, gzipped,
//! and in base64 once more than any Secret's data (`pkg/storage/driver/util.go`, Helm 3 and 4).

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_engine::api::{Hidden, ReleaseKey, Values};
use fleet_twin_engine::event::{Change, HelmAction, ReleaseStatus, Revision};
use serde_json::Value;

use crate::cluster::metadata;
use crate::sveltos::text;

#[derive(Default)]
pub(super) struct Releases(BTreeMap<ReleaseKey, Release>);

#[derive(Default)]
struct Release {
    revisions: BTreeMap<u32, Record>,
    /// From the start of an uninstall until its records are gone, or kept as history.
    is_uninstalling: bool,
    told: Option<Arc<Revision>>,
}

struct Record {
    revision: Arc<Revision>,
    /// What made the revision.
    action: HelmAction,
    has_ended: bool,
}

impl Releases {
    /// Takes a Secret that is new or has changed, with the record in it, or that is gone. Unless it `is_news`,
    /// no operation is told.
    pub fn fold(
        &mut self,
        secret: &Value,
        stored: Option<&Value>,
        is_news: bool,
        hidden: &Hidden,
    ) -> Vec<Change> {
        let labels = &secret["metadata"]["labels"];
        let key = ReleaseKey::new(metadata(secret, "namespace"), text(&labels["name"]));
        let Ok(number) = text(&labels["version"]).parse() else { return Vec::new() };
        let release = self.0.entry(key.clone()).or_default();
        let ended = match stored {
            Some(stored) => release.write(number, stored, hidden),
            None => release.erase(number),
        };
        let newest = release.revisions.values().next_back().map(|record| record.revision.clone());
        let outline = |it: &Option<Arc<Revision>>| it.as_ref().map(|it| (it.revision, it.status));
        let mut changes = Vec::new();
        if !release.is_uninstalling && outline(&newest) != outline(&release.told) {
            release.told.clone_from(&newest);
            changes.push(Change::Release { release: key.clone(), newest });
        }
        changes.extend(ended.filter(|_| is_news).map(|(action, revision)| {
            let ok = action == HelmAction::Uninstall || revision.status != ReleaseStatus::Failed;
            Change::Helm { release: key, action, version: revision.version.clone(), ok }
        }));
        changes
    }
}

impl Release {
    /// Gives the operation that this write ends, if any.
    fn write(&mut self, number: u32, stored: &Value, hidden: &Hidden) -> Option<(HelmAction, Arc<Revision>)> {
        let (state, description) = (text(&stored["info"]["status"]), text(&stored["info"]["description"]));
        let before = self.revisions.get(&number);
        let action = match (before, state) {
            (Some(before), _) => before.action,
            _ if state == "pending-rollback" || description.starts_with("Rollback") => HelmAction::Rollback,
            _ if state == "pending-install" || description.starts_with("Install") || number == 1 => {
                HelmAction::Install
            }
            _ => HelmAction::Upgrade,
        };
        let status = match state {
            "deployed" => ReleaseStatus::Deployed,
            "superseded" => ReleaseStatus::Superseded,
            "uninstalled" => ReleaseStatus::Uninstalled,
            "uninstalling" => before.map_or(ReleaseStatus::Deployed, |before| before.revision.status),
            "pending-install" => ReleaseStatus::PendingInstall,
            "pending-upgrade" | "pending-rollback" => ReleaseStatus::PendingUpgrade,
            _ => ReleaseStatus::Failed,
        };
        let chart = &stored["chart"]["metadata"];
        let values = Values::new(stored["config"].as_object().cloned().unwrap_or_default(), hidden.clone());
        let (chart, version) = (text(&chart["name"]).into(), text(&chart["version"]).into());
        let revision = Arc::new(Revision {
            chart,
            version,
            revision: number,
            status,
            values: Arc::new(values),
            defaults: None,
        });
        let was = before.map(|before| (before.has_ended, before.revision.status));
        self.revisions
            .insert(number, Record { revision: revision.clone(), action, has_ended: !status.is_pending() });
        self.is_uninstalling = state == "uninstalling";
        match was {
            Some((_, ReleaseStatus::Uninstalled)) => None,
            _ if status == ReleaseStatus::Uninstalled => Some((HelmAction::Uninstall, revision)),
            Some((true, _)) => None,
            _ => (!status.is_pending()).then_some((action, revision)),
        }
    }

    /// A release whose last record goes was uninstalled, even if the watch did not catch that beginning.
    fn erase(&mut self, number: u32) -> Option<(HelmAction, Arc<Revision>)> {
        self.revisions.remove(&number).filter(|_| self.revisions.is_empty())?;
        let was_uninstalling = std::mem::take(&mut self.is_uninstalling);
        let last = self.told.clone().filter(|last| last.status != ReleaseStatus::Uninstalled)?;
        (was_uninstalling || !last.status.is_pending()).then_some((HelmAction::Uninstall, last))
    }
}

pub(super) fn decode(secret: &Value) -> Option<Value> {
    let packed =
        BASE64_STANDARD.decode(BASE64_STANDARD.decode(text(&secret["data"]["release"])).ok()?).ok()?;
    serde_json::from_slice(&fleet_twin_programs::gunzip(&packed)?).ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// Each write is `revision:status`, or `revision:gone`.
    #[rstest]
    #[case::upgrade(
        "1:pending-install 1:deployed 2:pending-upgrade 1:superseded 2:deployed",
        "install, upgrade",
        Some(2)
    )]
    #[case::atomic(
        "1:deployed 2:pending-upgrade 2:failed 3:pending-rollback 3:deployed",
        "install, upgrade fails, rollback",
        Some(3)
    )]
    #[case::uninstall(
        "1:deployed 2:deployed 2:uninstalling 2:gone 1:gone",
        "install, upgrade, uninstall",
        None
    )]
    #[case::history_kept("1:deployed 1:uninstalling 1:uninstalled 1:gone", "install, uninstall", None)]
    #[case::uninstall_missed("1:deployed 1:gone 1:deployed", "install, uninstall, install", Some(1))]
    #[case::history_pruned("1:deployed 2:deployed 1:gone", "install, upgrade", Some(2))]
    #[case::stuck_install_dropped("1:pending-install 1:gone", "", None)]
    fn each_operation_is_told_once(
        #[case] writes: &str,
        #[case] expected: &str,
        #[case] newest: Option<u32>,
    ) {
        let (mut releases, mut told, mut last) = (Releases::default(), Vec::new(), None);
        for (revision, status) in writes.split(' ').filter_map(|write| write.split_once(':')) {
            let secret =
                json!({"metadata": {"namespace": "a", "labels": {"name": "b", "version": revision}}});
            let stored = (status != "gone").then(|| json!({"info": {"status": status}}));
            for change in releases.fold(&secret, stored.as_ref(), true, &Hidden::default()) {
                match change {
                    Change::Helm { action, ok, .. } => {
                        told.push(format!("{action}{}", if ok { "" } else { " fails" }))
                    }
                    Change::Release { newest, .. } => last = newest.map(|newest| newest.revision),
                    other => panic!("{other:?}"),
                }
            }
        }
        assert_eq!((&*told.join(", "), last), (expected, newest));
    }
}
