//! Works out what may be secret in a real release, from what the profiles have given it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, PublicWords, ReleaseKey, Values};
use fleet_twin_model::event::Revision;
use fleet_twin_model::job::ReleaseRequest;
use serde_json::Value;

use crate::helm_records::Record;
use crate::watch_cache::Releases;

/// The releases that the run deploys or reads, each with what profiles have given it.
#[derive(Default)]
pub(in crate::backend) struct ReleaseInputs(BTreeMap<ReleaseKey, Inputs>);

#[derive(Default)]
struct Inputs {
    /// The chart as the profile names it, which may be with its repository.
    chart: Name,
    /// The keys and values that came from no Secret. Any other value that the release turns out to have may be secret.
    public: String,
    hidden: Hidden,
}

impl ReleaseInputs {
    /// From now on the timeline has the release's objects.
    pub fn add_release(&mut self, release: &ReleaseKey) {
        self.0.entry(release.clone()).or_default();
    }

    /// Records what a release is about to be given.
    pub fn add_request(&mut self, request: &ReleaseRequest) {
        let inputs = self.0.entry(request.release.clone()).or_default();
        inputs.chart = request.chart.clone();
        inputs.hidden = inputs
            .hidden
            .union(request.values.hidden())
            .union(request.patches.hidden());
        append_words(&request.values.masked(), &mut inputs.public);
    }

    pub(super) fn contains(&self, release: &ReleaseKey) -> bool {
        self.0.contains_key(release)
    }

    pub(super) fn hidden_in_release(&self, release: &ReleaseKey, releases: &Releases) -> Hidden {
        let inputs = self.0.get(release);
        let given = inputs.map_or_else(Hidden::default, |inputs| inputs.hidden.clone());
        match releases.newest(release) {
            Some(newest) => newest.values.hidden().union(&given),
            None => given,
        }
    }

    /// There is no second rendering to compare a real chart's object with. So if the release was given Secret
    /// data, only the words of its other values and of the chart's defaults stay readable.
    pub(super) fn hidden_in_object(
        &self,
        release: &ReleaseKey,
        object: &Value,
        releases: &Releases,
    ) -> Hidden {
        let hidden = self.hidden_in_release(release, releases);
        let inputs = match self.0.get(release) {
            Some(inputs) if !inputs.hidden.is_empty() => inputs,
            _ => return hidden,
        };
        let defaults = releases
            .newest(release)
            .and_then(|newest| newest.defaults.as_ref())
            .map(|defaults| defaults.json().to_string())
            .unwrap_or_default();
        let public = PublicWords::of(&format!("{release} {} {defaults}", inputs.public));
        hidden.union(&Hidden::differences(object, &Value::Null, &public))
    }

    /// A record as the engine reads it. Values that no profile has given in the open are hidden.
    pub fn revision(&self, record: &Record) -> Revision {
        let inputs = self.0.get(&record.release);
        let public = inputs.map_or("", |inputs| &inputs.public);
        let mut hidden = Hidden::scalars(&Value::Object(record.values.clone()), public);
        let mut chart = &record.chart;
        if let Some(inputs) = inputs {
            hidden = inputs.hidden.union(&hidden);
            // A record lacks the repository's name.
            if inputs.chart.rsplit('/').next() == Some(&record.chart) {
                chart = &inputs.chart;
            }
        }
        let defaults = Values::new(record.defaults.clone(), Hidden::default());
        Revision {
            chart: chart.clone(),
            defaults: Some(Arc::new(defaults)),
            ..record.to_revision(hidden)
        }
    }
}

/// Appends each key and scalar of `value` that `text` lacks.
fn append_words(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => {
            for item in items {
                append_words(item, text);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                append_word(key, text);
                append_words(entry, text);
            }
        }
        Value::String(word) => append_word(word, text),
        scalar => append_word(&scalar.to_string(), text),
    }
}

fn append_word(word: &str, text: &mut String) {
    if !text.contains(word) {
        text.push_str(word);
        text.push('\0');
    }
}
