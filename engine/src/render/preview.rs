//! What a profile would give a cluster, rendered without running the controllers.
//!
//! A pass stops at its first failure, and never starts while its summary waits for another. A preview goes through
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

use super::Renderer;
use super::charts::{read_values, release_key};
use super::text::Text;
use super::{Patches, RenderCache, Texts};
use crate::failure::Failure;
use crate::management::InformerCache;

/// The objects of a management cluster, to render profiles against.
pub struct Preview(InformerCache);

/// What one profile gives one cluster.
#[derive(Default)]
pub struct Rendering {
    /// The releases, in the order of `helmCharts`.
    pub releases: Vec<PreviewRelease>,
    /// The objects of `policyRefs` and `kustomizationRefs`.
    pub objects: Vec<PreviewObject>,
    /// Each text of Helm values, and whether a Secret fed it.
    pub values: Vec<(SourceText, bool)>,
    /// The ConfigMaps, Secrets and sources that content comes from, and the entry that names each.
    pub references: Vec<(ObjectKey, Origin)>,
    /// The entries that cannot be rendered.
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
    /// The release's merged values, or none if some cannot be had.
    pub values: Option<Arc<Values>>,
    /// Whether the entry's action is Install rather than Uninstall.
    pub installs: bool,
}

/// An object after templates and patches.
pub struct PreviewObject {
    pub manifest: Arc<Manifest>,
    pub feature: Feature,
    /// The entry of the profile that the object comes from.
    pub entry: Origin,
    /// The ConfigMap, Secret or source that the entry refers to.
    pub reference: ObjectKey,
    /// The entry's tier.
    pub tier: i32,
    /// Whether the object goes to the management cluster.
    pub is_local: bool,
}

/// Why an entry cannot be rendered.
pub struct Flaw {
    pub kind: FlawKind,
    pub entry: Origin,
    /// The failure, whose message holds no Secret data.
    pub stall: Stall,
    /// Whether the flaw stops all three features, with no status that says so.
    pub is_silent: bool,
}

/// The cause of a [`Flaw`].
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
    /// The twin cannot tell. The text says what would let it.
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
            for entry in &mut spec.template_resource_refs {
                entry.optional = true;
            }
        });
        let mut render_cache = RenderCache::default();
        let mut by_namespace: BTreeMap<Name, Arc<Rendering>> = BTreeMap::new();
        let mut renderings = Vec::with_capacity(clusters.len());
        for cluster in clusters {
            let namespace = &cluster.key().namespace;
            if let Some(shared) = by_namespace.get(namespace) {
                renderings.push(shared.clone());
                continue;
            }
            let previewer = Previewer {
                renderer: Renderer::standalone(&self.0, &mut render_cache, cluster),
                rendering: Rendering::default(),
                fetch,
            };
            let rendering = Arc::new(previewer.render(&profile));
            if !rendering.is_templated {
                by_namespace.insert(namespace.clone(), rendering.clone());
            }
            renderings.push(rendering);
        }
        renderings
    }
}

/// Goes through every entry of one profile for one cluster.
struct Previewer<'a> {
    renderer: Renderer<'a>,
    rendering: Rendering,
    fetch: &'a mut dyn FnMut(Operation) -> JobResult,
}

impl Previewer<'_> {
    /// Runs one step, and records its failure as a flaw of `entry`.
    fn attempt<T>(
        &mut self,
        entry: &Origin,
        step: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Option<T> {
        self.renderer.template_error = None;
        let failure = match step(self) {
            Ok(result) => return Some(result),
            Err(failure) => failure,
        };
        let kind = match (&failure, self.renderer.template_error) {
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

    fn render(mut self, profile: &Profile) -> Rendering {
        let origin = profile.origin.key("templateResourceRefs");
        let resources = self.attempt(&origin, |previewer| {
            previewer.renderer.fetch_resources(profile)
        });
        let lacks_resources = resources.is_none();
        self.renderer.resources = Arc::new(resources.unwrap_or_default());
        let first_other_flaw = self.rendering.flaws.len();

        let patches = self.patches(profile);
        for (index, chart) in profile.spec.helm_charts.iter().enumerate() {
            self.chart(chart, &profile.origin.key("helmCharts").index(index));
        }
        self.contents(profile, Feature::Resources, "policyRefs", &patches);
        self.contents(profile, Feature::Kustomize, "kustomizationRefs", &patches);

        // Templates that fail for want of the resources would only repeat that flaw.
        if lacks_resources {
            let mut others = self.rendering.flaws.split_off(first_other_flaw);
            others.retain(|flaw| flaw.kind != FlawKind::Evaluation);
            self.rendering.flaws.append(&mut others);
        }
        Rendering {
            is_templated: self.renderer.depends_on_cluster,
            ..self.rendering
        }
    }

    /// The profile's patches, or none at all if one is flawed.
    fn patches(&mut self, profile: &Profile) -> Arc<Patches> {
        for (index, source) in profile.spec.patches_from.iter().enumerate() {
            self.texts_from(source, &profile.origin.key("patchesFrom").index(index));
        }
        let patches = self.attempt(&profile.origin.key("patches"), |previewer| {
            let patches = previewer.renderer.patches(profile)?;
            patches.post_render(&[]).map_err(Failure::retriable)?;
            Ok(patches)
        });
        patches.unwrap_or_default()
    }

    fn contents(&mut self, profile: &Profile, feature: Feature, field: &str, patches: &Patches) {
        for (index, entry) in profile.spec.refs(feature).iter().enumerate() {
            let origin = profile.origin.key(field).index(index);
            for (index, source) in entry.values_from.iter().enumerate() {
                self.texts_from(source, &origin.key("valuesFrom").index(index));
            }
            self.attempt(&origin, |previewer| {
                previewer.content(feature, entry, &origin, patches)
            });
        }
    }

    fn chart(&mut self, written: &HelmChart, origin: &Origin) {
        let first_flaw = self.rendering.flaws.len();
        let values_origin = origin.key("values");
        let rendered_once = self.attempt(&values_origin, |previewer| {
            previewer
                .renderer
                .render_field(&written.values, || values_origin.clone())
        });
        let entry = self.attempt(origin, |previewer| {
            previewer.renderer.render_chart_entry(written, origin)
        });
        for flaw in &mut self.rendering.flaws[first_flaw..] {
            flaw.is_silent = true;
        }
        // Sveltos renders inline values twice.
        if let Some(text) = &rendered_once {
            let rendered_twice = self.attempt(&values_origin, |previewer| {
                previewer.renderer.render_text(text)
            });
            self.values(rendered_twice, &values_origin);
        }
        let Some(entry) = entry else { return };
        for (index, source) in entry.values_from.iter().enumerate() {
            let origin = origin.key("valuesFrom").index(index);
            let texts = self.texts_from(source, &origin);
            self.values(texts, &origin);
        }
        self.rendering.releases.push(PreviewRelease {
            entry: origin.clone(),
            release: release_key(&entry),
            values: rendered_once
                .and_then(|inline| self.renderer.values(&inline, &entry, origin).ok()),
            chart: entry.chart_name,
            version: entry.chart_version,
            installs: entry.helm_chart_action == ChartAction::Install,
        });
    }

    fn values(&mut self, texts: impl IntoIterator<Item = Text>, origin: &Origin) {
        for text in texts.into_iter().filter(|text| !text.as_str().is_empty()) {
            self.attempt(origin, |previewer| {
                // This is the key of a list of one text, so that merging a chart's values finds it read already.
                previewer
                    .renderer
                    .render_cache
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
        let texts = self.attempt(origin, |previewer| {
            let (namespace, name) =
                previewer
                    .renderer
                    .render_reference(&source.namespace, &source.name, origin)?;
            previewer
                .rendering
                .references
                .push((source.kind.key(&namespace, &name), origin.clone()));
            previewer
                .renderer
                .texts_from(std::slice::from_ref(source), origin)
        });
        let texts = texts.unwrap_or_default();
        let all = texts.plain.into_iter().chain(texts.templated);
        all.map(|(_, text)| text).collect()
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
                self.renderer
                    .render_reference(&entry.namespace, &entry.name, origin)?;
            self.rendering
                .references
                .push((kind.key(&namespace, &name), origin.clone()));
        }
        let Some(content) = self.renderer.content(feature, entry, origin)? else {
            return Ok(());
        };
        let reply = match content.location.read_operation() {
            Some(operation) => (self.fetch)(operation)?,
            None => Reply::Done,
        };
        let groups =
            self.renderer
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
