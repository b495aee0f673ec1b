//! Helm's records of its releases, which are Secrets, and the operations that they tell of.
//!
//! The format is that of `pkg/storage/driver` in Helm 3 and 4: JSON, gzipped, and in base64 twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_engine::Name;
use fleet_twin_engine::api::{Hidden, ReleaseKey, Values};
use fleet_twin_engine::event::{Change, HelmAction, ReleaseStatus, Revision};
use fleet_twin_engine::job::ReleaseRequest;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Seen;
use crate::backend::stand_in;
use crate::cluster::metadata;

/// One revision of a release.
#[derive(Clone)]
pub(in crate::backend) struct Record {
    pub release: ReleaseKey,
    pub secret: String,
    pub revision: u32,
    pub status: Status,
    pub chart: Name,
    pub version: Name,
    pub is_stand_in: bool,
    /// The release's objects, as YAML.
    pub manifest: String,
    description: String,
    values: Map<String, Value>,
    defaults: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::backend) enum Status {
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

#[derive(Default)]
pub(super) struct History {
    records: BTreeMap<u32, Record>,
    /// The newest revision as the timeline has it.
    shown: Option<Arc<Revision>>,
}

/// What profiles give a release.
#[derive(Default)]
pub(super) struct Supplied {
    chart: Name,
    /// The values that came from no Secret. Any other value that the release turns out to have may have.
    public: String,
    hidden: Hidden,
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
        let encoded = BASE64_STANDARD.decode(secret["data"]["release"].as_str()?).ok()?;
        let json = fleet_twin_programs::gunzip(&BASE64_STANDARD.decode(encoded).ok()?)?;
        let record: Value = serde_json::from_slice(&json).ok()?;
        let (chart, map) =
            (&record["chart"]["metadata"], |value: &Value| value.as_object().cloned().unwrap_or_default());
        Some(Self {
            release: ReleaseKey::new(metadata(secret, "namespace"), record["name"].as_str()?),
            secret: metadata(secret, "name").into(),
            revision: record["version"].as_u64()?.try_into().ok()?,
            status: Status::deserialize(&record["info"]["status"]).ok()?,
            chart: chart["name"].as_str().unwrap_or_default().into(),
            version: chart["version"].as_str().unwrap_or_default().into(),
            is_stand_in: chart["annotations"][stand_in::MARK].is_string(),
            manifest: record["manifest"].as_str().unwrap_or_default().into(),
            description: record["info"]["description"].as_str().unwrap_or_default().into(),
            values: map(&record["config"]),
            defaults: map(&record["chart"]["values"]),
        })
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
}

impl Seen {
    /// Takes note of what a release is about to be given.
    pub fn supply(&mut self, request: &ReleaseRequest) {
        let supplied = self.supplied.entry(request.release.clone()).or_default();
        supplied.chart = request.chart.clone();
        supplied.hidden = supplied.hidden.union(request.values.hidden()).union(request.patches.hidden());
        spell(&request.values.masked(), &mut supplied.public);
    }

    /// From now on the timeline has the release's objects.
    pub fn adopt(&mut self, release: &ReleaseKey) {
        self.supplied.entry(release.clone()).or_default();
    }

    pub fn hidden_in(&self, release: &ReleaseKey) -> Hidden {
        let supplied = self.supplied.get(release).map(|supplied| supplied.hidden.clone()).unwrap_or_default();
        let newest = self.releases.get(release).and_then(|history| history.shown.as_ref());
        newest.map_or(supplied.clone(), |newest| newest.values.hidden().union(&supplied))
    }

    /// A record as the engine reads it. Sveltos treats every unfinished operation alike.
    pub fn revision(&self, record: &Record) -> Revision {
        let supplied = self.supplied.get(&record.release);
        let public = supplied.map_or("", |supplied| &supplied.public);
        let foreign = Hidden::scalars(&Value::Object(record.values.clone()), public);
        let hidden = supplied.map_or(foreign.clone(), |supplied| supplied.hidden.union(&foreign));
        let named = supplied
            .map(|supplied| &supplied.chart)
            .filter(|name| name.rsplit('/').next() == Some(&record.chart));
        Revision {
            chart: named.unwrap_or(&record.chart).clone(),
            version: record.version.clone(),
            revision: record.revision,
            status: match record.status {
                Status::Deployed => ReleaseStatus::Deployed,
                Status::Superseded => ReleaseStatus::Superseded,
                Status::Uninstalled => ReleaseStatus::Uninstalled,
                Status::Failed => ReleaseStatus::Failed,
                Status::PendingInstall => ReleaseStatus::PendingInstall,
                Status::PendingUpgrade | Status::PendingRollback | Status::Uninstalling => {
                    ReleaseStatus::PendingUpgrade
                }
            },
            values: Arc::new(Values::new(record.values.clone(), hidden)),
            defaults: Some(Arc::new(Values::new(record.defaults.clone(), Hidden::default()))),
        }
    }

    /// Whether the watch has come as far as `records`, which were just read, oldest first.
    pub fn has_reached_records(&self, release: &ReleaseKey, records: &[Record]) -> bool {
        let state = |record: &Record| (record.revision, record.status);
        let known = self.releases.get(release).into_iter().flat_map(|history| history.records.values());
        known.map(state).eq(records.iter().map(state))
    }

    pub fn saw_record(&mut self, record: Record) {
        let release = record.release.clone();
        let kept = Record { manifest: String::new(), ..record };
        let before =
            self.releases.entry(release.clone()).or_default().records.insert(kept.revision, kept.clone());
        let ended = match (before.map(|before| before.status), kept.status) {
            (Some(before), now) if before != now => before.pending(),
            (None, Status::Deployed | Status::Superseded | Status::Failed) => {
                self.is_started.then(|| kept.likely_action())
            }
            _ => None,
        };
        // An atomic install that fails goes straight on to its uninstall.
        let ok = !matches!(kept.status, Status::Failed | Status::Uninstalling);
        if let Some(action) = ended {
            self.tell(Change::Helm { release: release.clone(), action, version: kept.version, ok });
        }
        self.announce(release);
    }

    pub fn lost_record(&mut self, record: Record) {
        let Record { release, revision, version, .. } = record;
        let last = self.releases.get_mut(&release).and_then(|history| history.records.remove(&revision));
        if last.is_some_and(|last| last.status == Status::Uninstalling) {
            self.tell(Change::Helm {
                release: release.clone(),
                action: HelmAction::Uninstall,
                version,
                ok: true,
            });
        }
        self.announce(release);
    }

    /// For the timeline a release is lost as soon as its uninstall begins, which may never end.
    fn announce(&mut self, release: ReleaseKey) {
        let record = self.releases.get(&release).and_then(|history| history.records.values().next_back());
        let newest = record.map(|record| match (self.revision(record), record.status) {
            (revision, Status::Uninstalling) => {
                Arc::new(Revision { status: ReleaseStatus::Uninstalled, ..revision })
            }
            (revision, _) => Arc::new(revision),
        });
        let state = |revision: &Arc<Revision>| (revision.revision, revision.status);
        let shown = &mut self.releases.entry(release.clone()).or_default().shown;
        if shown.as_ref().map(state) != newest.as_ref().map(state) {
            shown.clone_from(&newest);
            self.tell(Change::Release { release, newest });
        }
    }
}

/// Adds each scalar that `text` lacks.
fn spell(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| spell(item, text)),
        Value::Object(entries) => entries.values().for_each(|entry| spell(entry, text)),
        scalar => {
            let scalar = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
            if !text.contains(&scalar) {
                text.extend([&scalar, "\0"]);
            }
        }
    }
}
