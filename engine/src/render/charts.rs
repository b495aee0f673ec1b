//! A profile's chart entries, rendered for one cluster.

use std::sync::Arc;

use fleet_twin_model::api::{ChartAction, HelmChart, Profile, ReleaseKey, SourceRef, Values};
use fleet_twin_model::job::{Registry, ReleaseRequest};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::Patches;
use super::Renderer;
use super::references::reference_digest;
use super::text::Text;
use crate::failure::Failure;

/// An entry of `helmCharts`, after templates.
pub(crate) struct Chart {
    pub release: ReleaseKey,
    pub name: Name,
    pub version: Name,
    pub action: ChartAction,
    pub keep_history: bool,
    pub registry: Registry,
    /// The request to Helm, unless the values or the patches cannot be had.
    pub request: Result<Arc<ReleaseRequest>, Failure>,
    /// The digest of the entry as written, its values as rendered, and its source's revision.
    pub(super) hash: Digest,
}

impl Renderer<'_> {
    /// Fails if a template in any entry does, which stops the whole summary.
    pub(super) fn charts(
        &mut self,
        profile: &Profile,
        patches: &Result<Arc<Patches>, Failure>,
    ) -> Result<Vec<Chart>, Failure> {
        let list = profile.origin.key("helmCharts");
        let entries = profile.spec.helm_charts.iter().enumerate();
        entries
            .map(|(index, entry)| self.chart(profile, entry, &list.index(index), patches))
            .collect()
    }

    fn chart(
        &mut self,
        profile: &Profile,
        written: &HelmChart,
        origin: &Origin,
        patches: &Result<Arc<Patches>, Failure>,
    ) -> Result<Chart, Failure> {
        let inline = self.render_field(&written.values, || origin.key("values"))?;
        let entry = if profile.templated {
            self.render_chart_entry(written, origin)?
        } else {
            written.clone()
        };
        let values = self.values(&inline, &entry, origin);
        let revision = self.source_revision(&entry);
        let values_digest = values.as_ref().ok().map(|values| values.digest());
        let registry = self.registry(profile, &entry, origin);
        let request = values.and_then(|values| {
            let patches = patches.as_ref().map_err(Clone::clone)?;
            Ok(self.release_request(profile, &entry, revision, &registry, values, patches))
        });
        Ok(Chart {
            release: release_key(&entry),
            keep_history: entry
                .options
                .is_some_and(|options| options.uninstall_options.keep_history),
            name: entry.chart_name,
            version: entry.chart_version,
            action: entry.helm_chart_action,
            registry,
            request,
            hash: Digest::of(&(written, values_digest, revision)),
        })
    }

    /// The digest of the Flux source that holds the chart, if there is one.
    fn source_revision(&mut self, entry: &HelmChart) -> Option<Digest> {
        let (SourceRef::Flux(key), _) = SourceRef::from_chart_url(&entry.repository_url)? else {
            return None;
        };
        Some(reference_digest(&self.find(key)?.manifest))
    }

    /// Clusters whose requests are alike share one.
    fn release_request(
        &mut self,
        profile: &Profile,
        entry: &HelmChart,
        revision: Option<Digest>,
        registry: &Registry,
        values: Arc<Values>,
        patches: &Arc<Patches>,
    ) -> Arc<ReleaseRequest> {
        let release = release_key(entry);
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
        let digest = Digest::of(&(&release, source, content, &entry.options, registry));
        self.render_cache.requests.get_or_compute(digest, || {
            Arc::new(ReleaseRequest {
                release,
                repository_url: entry.repository_url.clone(),
                repository_name: entry.repository_name.clone(),
                chart: entry.chart_name.clone(),
                version: entry.chart_version.clone(),
                values,
                options: entry.options.clone().unwrap_or_default(),
                registry: registry.clone(),
                patches: patches.clone(),
                drift_exclusions: exclusions.clone(),
                is_placeholder: false,
                digest,
            })
        })
    }

    /// Renders every string of the entry but its values.
    pub(super) fn render_chart_entry(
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
        for (key, field) in fields {
            if field.contains("{{") {
                *field = self
                    .render_field(field, || origin.key(key))?
                    .as_str()
                    .into();
            }
        }
        Ok(entry)
    }

    /// Merges the inline values, then the plain `valuesFrom`, then the templated ones. Later ones win.
    /// As in Sveltos, the inline values are rendered a second time here.
    pub(super) fn values(
        &mut self,
        inline: &Text,
        entry: &HelmChart,
        origin: &Origin,
    ) -> Result<Arc<Values>, Failure> {
        let inline = self.render_text(inline)?;
        let referenced = self.texts_from(&entry.values_from, &origin.key("valuesFrom"))?;
        let referenced = referenced.plain.iter().chain(&referenced.templated);
        let texts: Vec<&Text> = std::iter::once(&inline)
            .chain(referenced.map(|(_, text)| text))
            .collect();
        self.merge_values(&texts)
    }

    fn merge_values(&mut self, texts: &[&Text]) -> Result<Arc<Values>, Failure> {
        let digests: Vec<_> = texts.iter().map(|text| text.digest()).collect();
        self.render_cache
            .values
            .get_or_compute(Digest::of(&digests), || {
                let mut merged = Values::default();
                for text in texts {
                    merged = merged.overlaid(&read_values(text)?);
                }
                Ok(Arc::new(merged))
            })
    }
}

pub(super) fn release_key(entry: &HelmChart) -> ReleaseKey {
    ReleaseKey::new(&entry.release_namespace, &entry.release_name)
}

/// Only the first document of the text counts.
pub(super) fn read_values(text: &Text) -> Result<Values, Failure> {
    let unreadable = |line, cause: &str| {
        let at = &text.position(line);
        Failure::Retriable(StatusMessage::UnreadableValues { at, cause }.into())
    };
    let documents = text
        .yaml()?
        .map_err(|error| unreadable(error.line, &error.cause))?;
    let hidden = text.secrecy.hidden_in(&documents);
    let Some((document, hidden)) = documents.into_iter().zip(hidden).next() else {
        return Ok(Values::default());
    };
    match document.value {
        Value::Null => Ok(Values::default()),
        Value::Object(entries) => Ok(Values::new(entries, hidden)),
        _ => Err(unreadable(1, "they are not a YAML map")),
    }
}
