//! The cluster's releases, and what in them may be secret.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, PublicWords, ReleaseKey, Values};
use fleet_twin_model::event::{Change, Revision};
use fleet_twin_model::job::ReleaseRequest;
use serde_json::Value;

use super::Seen;
use crate::records::{History, Record};

/// What profiles give a release.
#[derive(Default)]
pub(super) struct Supplied {
    chart: Name,
    /// The values that came from no Secret. Any other value that the release turns out to have may have.
    public: String,
    hidden: Hidden,
}

impl Seen {
    /// Takes note of what a release is about to be given.
    pub fn supply(&mut self, request: &ReleaseRequest) {
        let supplied = self.supplied.entry(request.release.clone()).or_default();
        supplied.chart = request.chart.clone();
        supplied.hidden = supplied
            .hidden
            .union(request.values.hidden())
            .union(request.patches.hidden());
        spell(&request.values.masked(), &mut supplied.public);
    }

    /// From now on the timeline has the release's objects.
    pub fn adopt(&mut self, release: &ReleaseKey) {
        self.supplied.entry(release.clone()).or_default();
    }

    pub fn hidden_in(&self, release: &ReleaseKey) -> Hidden {
        let supplied = self
            .supplied
            .get(release)
            .map(|supplied| supplied.hidden.clone())
            .unwrap_or_default();
        let newest = self.releases.get(release).and_then(History::shown);
        newest.map_or(supplied.clone(), |newest| {
            newest.values.hidden().union(&supplied)
        })
    }

    /// There is no second rendering to compare a real chart's object with. So if the release was given Secret
    /// data, only the words of its other values and of the chart's defaults stay readable.
    pub fn hidden_in_object(&self, release: &ReleaseKey, object: &Value) -> Hidden {
        let hidden = self.hidden_in(release);
        let Some(supplied) = self
            .supplied
            .get(release)
            .filter(|supplied| !supplied.hidden.is_empty())
        else {
            return hidden;
        };
        let newest = self.releases.get(release).and_then(History::shown);
        let defaults = newest
            .and_then(|newest| newest.defaults.as_ref())
            .map(|it| it.json().to_string());
        let public = PublicWords::of(&format!(
            "{release} {} {}",
            supplied.public,
            defaults.unwrap_or_default()
        ));
        hidden.union(&Hidden::differences(object, &Value::Null, &public))
    }

    /// A record as the engine reads it.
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
            defaults: Some(Arc::new(Values::new(
                record.defaults.clone(),
                Hidden::default(),
            ))),
            ..record.to_revision(hidden)
        }
    }

    /// Whether the watch has come as far as `records`, which were just read, oldest first.
    pub fn has_reached_records(&self, release: &ReleaseKey, records: &[Record]) -> bool {
        let known = self
            .releases
            .get(release)
            .into_iter()
            .flat_map(History::states);
        known.eq(records
            .iter()
            .map(|record| (record.revision, record.status)))
    }

    pub fn saw_record(&mut self, record: &Record) {
        self.fold_record(&record.release, |history| history.saw(record));
    }

    pub fn lost_record(&mut self, record: &Record) {
        self.fold_record(&record.release, |history| history.lost(record.revision));
    }

    fn fold_record(
        &mut self,
        release: &ReleaseKey,
        fold: impl FnOnce(&mut History) -> Option<Change>,
    ) {
        let mut history = self.releases.remove(release).unwrap_or_default();
        let ended = fold(&mut history).filter(|_| self.is_started);
        let newest = history.announce(release, |record| self.revision(record));
        self.releases.insert(release.clone(), history);
        ended
            .into_iter()
            .chain(newest)
            .for_each(|change| self.tell(change));
    }
}

/// Adds each key and scalar that `text` lacks.
fn spell(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| spell(item, text)),
        Value::Object(entries) => {
            for (key, entry) in entries {
                spell(&key.as_str().into(), text);
                spell(entry, text);
            }
        }
        scalar => {
            let scalar = scalar
                .as_str()
                .map_or_else(|| scalar.to_string(), str::to_owned);
            if !text.contains(&scalar) {
                text.extend([&scalar, "\0"]);
            }
        }
    }
}
