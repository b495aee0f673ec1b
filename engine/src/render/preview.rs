//! What a profile would give a cluster, rendered without running the controllers.
//!
//! A pass stops at its first failure, and never starts behind a closed gate. A preview goes through
//! every entry regardless, so that one mistake hides no other. Whatever is absent is unknown.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    ChartAction, ContentRef, DeploymentType, Feature, HelmChart, Manifest, ObjectKey, Profile,
    ReleaseKey, ValueFrom, Values,
};
use fleet_twin_model::event::Stall;
use fleet_twin_model::job::{JobResult, Operation, Reply, SourceText};
use fleet_twin_model::{Digest, Name};
use fleet_twin_template::ErrorKind;
use fleet_twin_yaml::Origin;

use super::charts::read_values;
use super::renderer::{Renderer, Text};
use super::{Location, Patches, RenderCache, Texts};
use crate::failure::Failure;
use crate::management::InformerCache;

/// The objects of a management cluster, to render profiles against.
pub struct Preview(InformerCache);

/// What one profile gives one cluster.
#[derive(Default)]
pub struct Rendering {
    /// In the order of `helmCharts`.
    pub releases: Vec<PreviewRelease>,
    /// The objects of `policyRefs` and `kustomizationRefs`.
    pub objects: Vec<PreviewObject>,
    /// Each text of Helm values, and whether a Secret fed it.
    pub values: Vec<(SourceText, bool)>,
    /// The ConfigMaps, Secrets and sources that content comes from, and the entry that names each.
    pub references: Vec<(ObjectKey, Origin)>,
    /// What cannot be rendered.
    pub flaws: Vec<Flaw>,
    /// Whether a template was run for the cluster.
    pub is_templated: bool,
}

/// An entry of `helmCharts`, after templates.
pub struct PreviewRelease {
    pub entry: Origin,
    pub release: ReleaseKey,
    pub chart: Name,
    pub version: Name,
    /// All its values, merged; none if some cannot be had.
    pub values: Option<Arc<Values>>,
    /// False if its action is Uninstall.
    pub installs: bool,
}

/// An object after templates and patches.
pub struct PreviewObject {
    pub manifest: Arc<Manifest>,
    pub feature: Feature,
    /// The entry that it comes from, what that refers to, and the entry's tier.
    pub entry: Origin,
    pub reference: ObjectKey,
    pub tier: i32,
    /// Whether it goes to the management cluster.
    pub is_local: bool,
}

/// Why an entry cannot be rendered.
pub struct Flaw {
    pub kind: FlawKind,
    pub entry: Origin,
    /// Free of Secret data.
    pub stall: Stall,
    /// Whether it stops all three features, with no status that says so.
    pub is_silent: bool,
}

/// Whose fault a [`Flaw`] is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FlawKind {
    /// A template does not parse, whatever the cluster.
    Syntax,
    /// A template fails on this cluster's data.
    Evaluation,
    /// Values, manifests, a script or a patch cannot be used.
    Content,
    /// A Secret is there, but Sveltos does not see it.
    Unseen,
    /// The twin cannot tell. This is how to let it.
    Unknown(Name),
}

impl Preview {
    /// A management cluster that holds `manifests`.
    pub fn new(manifests: &[Arc<Manifest>]) -> Self {
        Self(InformerCache::holding(manifests))
    }

    /// One rendering for each cluster. Clusters share it where nothing in it depends on which they are.
    /// `fetch` reads sources and builds kustomizations.
    pub fn render(
        &self,
        profile: &Profile,
        clusters: &[&Manifest],
        fetch: &mut dyn FnMut(Operation) -> JobResult,
    ) -> Vec<Arc<Rendering>> {
        // An absent object then counts only where a template reads it.
        let profile = profile.clone().edited(|spec| {
            spec.template_resource_refs
                .iter_mut()
                .for_each(|entry| entry.optional = true)
        });
        let mut renders = RenderCache::default();
        let mut shared: BTreeMap<Name, Arc<Rendering>> = BTreeMap::new();
        let render = |cluster: &&Manifest| {
            let namespace = &cluster.key().namespace;
            shared.get(namespace).cloned().unwrap_or_else(|| {
                let scope = Renderer::apart(&self.0, &mut renders, cluster);
                let mut walk = Walk {
                    scope,
                    rendering: Rendering::default(),
                    fetch: &mut *fetch,
                };
                walk.profile(&profile);
                let rendering = Arc::new(Rendering {
                    is_templated: walk.scope.per_cluster,
                    ..walk.rendering
                });
                if !rendering.is_templated {
                    shared.insert(namespace.clone(), rendering.clone());
                }
                rendering
            })
        };
        clusters.iter().map(render).collect()
    }
}

struct Walk<'a> {
    scope: Renderer<'a>,
    rendering: Rendering,
    fetch: &'a mut dyn FnMut(Operation) -> JobResult,
}

impl Walk<'_> {
    fn attempt<T>(
        &mut self,
        entry: &Origin,
        step: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Option<T> {
        self.scope.template_error = None;
        let failure = match step(self) {
            Ok(result) => return Some(result),
            Err(failure) => failure,
        };
        let kind = match (&failure, self.scope.template_error) {
            (Failure::Unknown(unknown), _) => FlawKind::Unknown(unknown.help.clone()),
            (_, Some(ErrorKind::Parse)) => FlawKind::Syntax,
            (_, Some(_)) => FlawKind::Evaluation,
            (Failure::NonRetriable(_), None) => FlawKind::Unseen,
            (_, None) => FlawKind::Content,
        };
        let stall = failure.stall();
        self.rendering.flaws.push(Flaw {
            kind,
            entry: entry.clone(),
            stall,
            is_silent: false,
        });
        None
    }

    fn profile(&mut self, profile: &Profile) {
        let (spec, at) = (&profile.spec, |field| profile.origin.key(field));
        let fetched = self.attempt(&at("templateResourceRefs"), |walk| {
            walk.scope.fetch_resources(profile)
        });
        self.scope.resources = Arc::new(fetched.unwrap_or_default());
        let (has_resources, first) = (self.rendering.flaws.is_empty(), self.rendering.flaws.len());
        for (index, source) in spec.patches_from.iter().enumerate() {
            self.texts_from(source, &at("patchesFrom").index(index));
        }
        let patches = self.attempt(&at("patches"), |walk| {
            let patches = walk.scope.patches(profile)?;
            patches
                .post_render(&[])
                .map(|_| patches)
                .map_err(Failure::retriable)
        });
        let patches = patches.unwrap_or_default();
        for (index, chart) in spec.helm_charts.iter().enumerate() {
            self.chart(chart, &at("helmCharts").index(index));
        }
        for (feature, list) in [
            (Feature::Resources, "policyRefs"),
            (Feature::Kustomize, "kustomizationRefs"),
        ] {
            for (index, entry) in spec.refs(feature).iter().enumerate() {
                let origin = at(list).index(index);
                for (index, source) in entry.values_from.iter().enumerate() {
                    self.texts_from(source, &origin.key("valuesFrom").index(index));
                }
                self.attempt(&origin, |walk| {
                    walk.content(feature, entry, &origin, &patches)
                });
            }
        }
        if !has_resources {
            let later = self.rendering.flaws.split_off(first);
            self.rendering.flaws.extend(
                later
                    .into_iter()
                    .filter(|flaw| flaw.kind != FlawKind::Evaluation),
            );
        }
    }

    fn chart(&mut self, written: &HelmChart, origin: &Origin) {
        let (first, values) = (self.rendering.flaws.len(), origin.key("values"));
        let once = self.attempt(&values, |walk| {
            walk.scope.expand_field(&written.values, || values.clone())
        });
        let entry = self.attempt(origin, |walk| walk.scope.expand_entry(written, origin));
        self.rendering.flaws[first..]
            .iter_mut()
            .for_each(|flaw| flaw.is_silent = true);
        let inline = once
            .as_ref()
            .and_then(|once| self.attempt(&values, |walk| walk.scope.expand(once)));
        self.values(inline, &values);
        let Some(entry) = entry else { return };
        for (index, source) in entry.values_from.iter().enumerate() {
            let origin = origin.key("valuesFrom").index(index);
            let texts = self.texts_from(source, &origin);
            self.values(texts, &origin);
        }
        self.rendering.releases.push(PreviewRelease {
            entry: origin.clone(),
            release: ReleaseKey::new(&entry.release_namespace, &entry.release_name),
            values: once.and_then(|once| self.scope.values(&once, &entry, origin).ok()),
            chart: entry.chart_name,
            version: entry.chart_version,
            installs: entry.helm_chart_action == ChartAction::Install,
        });
    }

    fn values(&mut self, texts: impl IntoIterator<Item = Text>, origin: &Origin) {
        for text in texts.into_iter().filter(|text| !text.as_str().is_empty()) {
            self.attempt(origin, |walk| {
                // The key of a list of one, so that merging a chart's values finds them read.
                walk.scope
                    .renders
                    .values
                    .get_or_compute(Digest::of(&vec![text.digest()]), || {
                        read_values(&text).map(Arc::new)
                    })
            });
            self.rendering
                .values
                .push((text.text, !text.secrecy.is_public()));
        }
    }

    fn texts_from(&mut self, source: &ValueFrom, origin: &Origin) -> Vec<Text> {
        let texts = self.attempt(origin, |walk| {
            let (namespace, name) =
                walk.scope
                    .render_reference(&source.namespace, &source.name, origin)?;
            walk.rendering
                .references
                .push((source.kind.key(&namespace, &name), origin.clone()));
            walk.scope.texts_from(std::slice::from_ref(source), origin)
        });
        texts
            .into_iter()
            .flatten()
            .flatten()
            .map(|(_, text)| text)
            .collect()
    }

    fn content(
        &mut self,
        feature: Feature,
        entry: &ContentRef,
        origin: &Origin,
        patches: &Patches,
    ) -> Result<(), Failure> {
        if let Some(kind) = entry.kind {
            let (namespace, name) =
                self.scope
                    .render_reference(&entry.namespace, &entry.name, origin)?;
            self.rendering
                .references
                .push((kind.key(&namespace, &name), origin.clone()));
        }
        let Some(content) = self.scope.content(feature, entry, origin)? else {
            return Ok(());
        };
        let reply = match &content.location {
            Location::Data(_) => Reply::Done,
            Location::Source(request) => {
                (self.fetch)(Operation::ReadSource(Box::new(request.clone())))?
            }
            Location::Build(request) => {
                (self.fetch)(Operation::Kustomize(Box::new(request.clone())))?
            }
        };
        let groups =
            self.scope
                .objects(&content, &Texts::of(&content.location, &reply), patches)?;
        let objects = groups
            .iter()
            .flat_map(|objects| objects.iter())
            .map(|manifest| PreviewObject {
                manifest: manifest.clone(),
                feature,
                entry: origin.clone(),
                reference: content.reference.clone(),
                tier: entry.tier,
                is_local: entry.deployment_type == DeploymentType::Local,
            });
        self.rendering.objects.extend(objects);
        Ok(())
    }
}
