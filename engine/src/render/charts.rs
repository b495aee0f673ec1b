//! A profile's chart entries, rendered for one cluster.

use std::sync::Arc;

use fleet_twin_model::api::{ChartAction, HelmChart, Profile, ReleaseKey, SourceRef, Values};
use fleet_twin_model::job::{Registry, ReleaseRequest};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::Patches;
use super::renderer::{Renderer, Text};
use super::resources::reference_digest;
use crate::failure::Failure;

pub(crate) struct Chart {
    pub release: ReleaseKey,
    pub name: Name,
    pub version: Name,
    pub action: ChartAction,
    pub keep_history: bool,
    pub registry: Registry,
    /// What to ask Helm for, unless the values or the patches cannot be had.
    pub request: Result<Arc<ReleaseRequest>, Failure>,
    /// The entry as written, its values as rendered, and its source's revision.
    pub(super) hash: Digest,
}

impl Renderer<'_> {
    /// Fails if a template in any entry does, which stops the whole summary.
    pub(super) fn charts(
        &mut self,
        profile: &Profile,
        patches: &Result<Arc<Patches>, Failure>,
    ) -> Result<Vec<Chart>, Failure> {
        let entries = profile.spec.helm_charts.iter().enumerate();
        entries
            .map(|(index, entry)| {
                self.chart(
                    profile,
                    entry,
                    &profile.origin.key("helmCharts").index(index),
                    patches,
                )
            })
            .collect()
    }

    fn chart(
        &mut self,
        profile: &Profile,
        written: &HelmChart,
        origin: &Origin,
        patches: &Result<Arc<Patches>, Failure>,
    ) -> Result<Chart, Failure> {
        let inline = self.expand_field(&written.values, || origin.key("values"))?;
        let entry = if profile.templated {
            self.expand_entry(written, origin)?
        } else {
            written.clone()
        };
        let release = ReleaseKey::new(&entry.release_namespace, &entry.release_name);
        let values = self.values(&inline, &entry, origin);
        let revision = match SourceRef::from_chart_url(&entry.repository_url) {
            Some((SourceRef::Flux(key), _)) => self
                .find(key)
                .map(|source| reference_digest(&source.manifest)),
            _ => None,
        };
        let hash = Digest::of(&(
            written,
            values.as_ref().ok().map(|values| values.digest()),
            revision,
        ));
        let registry = self.registry(profile, &entry, origin);
        let request = values.and_then(|values| {
            let patches = patches.clone()?;
            let exclusions = &profile.spec.drift_exclusions;
            let source = (
                &entry.repository_url,
                &entry.repository_name,
                &entry.chart_name,
                &entry.chart_version,
                revision,
            );
            let content = (
                values.digest(),
                values.hidden().is_empty(),
                patches.digest,
                json!(exclusions),
            );
            let digest = Digest::of(&(&release, source, content, &entry.options, &registry));
            Ok(self.renders.requests.get_or_compute(digest, || {
                Arc::new(ReleaseRequest {
                    release: release.clone(),
                    repository_url: entry.repository_url.clone(),
                    repository_name: entry.repository_name.clone(),
                    chart: entry.chart_name.clone(),
                    version: entry.chart_version.clone(),
                    values,
                    options: entry.options.clone().unwrap_or_default(),
                    registry: registry.clone(),
                    patches,
                    drift_exclusions: exclusions.clone(),
                    is_placeholder: false,
                    digest,
                })
            }))
        });
        let keep_history = entry
            .options
            .is_some_and(|options| options.uninstall_options.keep_history);
        let (name, version, action) = (
            entry.chart_name,
            entry.chart_version,
            entry.helm_chart_action,
        );
        Ok(Chart {
            release,
            name,
            version,
            action,
            keep_history,
            registry,
            request,
            hash,
        })
    }

    /// Renders every string of the entry but its values.
    pub(super) fn expand_entry(
        &mut self,
        written: &HelmChart,
        origin: &Origin,
    ) -> Result<HelmChart, Failure> {
        let mut entry = HelmChart {
            values: Name::default(),
            ..written.clone()
        };
        let mut fields = vec![
            ("repositoryURL", &mut entry.repository_url),
            ("repositoryName", &mut entry.repository_name),
            ("chartName", &mut entry.chart_name),
            ("chartVersion", &mut entry.chart_version),
            ("releaseName", &mut entry.release_name),
            ("releaseNamespace", &mut entry.release_namespace),
        ];
        for source in &mut entry.values_from {
            fields.extend([
                ("valuesFrom", &mut source.namespace),
                ("valuesFrom", &mut source.name),
            ]);
        }
        for (key, field) in fields.into_iter().filter(|(_, field)| field.contains("{{")) {
            *field = self
                .expand_field(field, || origin.key(key))?
                .as_str()
                .into();
        }
        Ok(entry)
    }

    /// Inline values, then plain `valuesFrom`, then templated; later ones win. Inline values are rendered twice.
    pub(super) fn values(
        &mut self,
        inline: &Text,
        entry: &HelmChart,
        origin: &Origin,
    ) -> Result<Arc<Values>, Failure> {
        let inline = self.expand(inline)?;
        let [plain, templated] = self.texts_from(&entry.values_from, &origin.key("valuesFrom"))?;
        let texts: Vec<&Text> = [&inline]
            .into_iter()
            .chain(plain.iter().chain(&templated).map(|(_, text)| text))
            .collect();
        let digest = Digest::of(&texts.iter().map(|text| text.digest()).collect::<Vec<_>>());
        self.renders.values.get_or_compute(digest, || {
            texts
                .into_iter()
                .try_fold(Values::default(), |merged, text| {
                    Ok(merged.overlaid(&read_values(text)?))
                })
                .map(Arc::new)
        })
    }
}

pub(super) fn read_values(text: &Text) -> Result<Values, Failure> {
    let refuse = |line, cause: &str| {
        Failure::Retriable(
            StatusMessage::UnreadableValues {
                at: &text.position(line),
                cause,
            }
            .into(),
        )
    };
    let documents = text
        .yaml()?
        .map_err(|error| refuse(error.line, &error.cause))?;
    let hidden = text
        .secrecy
        .hidden_in(&documents)
        .into_iter()
        .next()
        .unwrap_or_default();
    let value = documents
        .into_iter()
        .next()
        .map_or(Value::Null, |document| document.value);
    match value {
        Value::Null => Ok(Values::default()),
        Value::Object(entries) => Ok(Values::new(entries, hidden)),
        _ => Err(refuse(1, "they are not a YAML map")),
    }
}
