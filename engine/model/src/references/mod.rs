//! The one walk over the objects that a spec refers to.
//!
//! The walk reads JSON and never fails, because it also serves profiles that do not parse, and other
//! kinds such as EventTriggers. It reports every mention with its [`ReferenceForm`] and [`Scope`], and each
//! caller keeps the ones that it needs. Names are as written, templates included.

mod profile;
mod walk;

use std::path::PathBuf;

pub use self::profile::ContentReference;
pub use self::walk::find_all;
use crate::api::{Manifest, ObjectKey, SourceRef};
use crate::pattern::{glob_matches, glob_of_template};
use crate::{Digest, Name};

/// A mention of another object in a spec.
#[derive(Debug, Clone)]
pub struct Reference {
    pub form: ReferenceForm,
    pub scope: Scope,
    pub group: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    /// The path within a source.
    pub path: Name,
    /// Whether the mention, or a mapping around it, has `optional: true`.
    pub optional: bool,
    /// The list of a profile's spec that holds the mention, at any depth.
    pub list: Option<ContentList>,
    entry: Option<Entry>,
}

/// The way in which a spec spells a reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReferenceForm {
    /// A mapping with a `kind` and a `name`.
    Object,
    /// An entry of a [`ContentList`] that lacks one of those, such as a `remoteURL`.
    Unnamed,
    /// A `repositoryURL` that points into a Flux source.
    ChartSource,
    /// An entry of `setRefs`. It is reported twice: as a ClusterSet and as a Set.
    Set,
    /// A Secret with a chart's credentials or keys.
    Credentials,
}

/// The part of a spec that holds a reference. Where parts nest, the later variant wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Any other part. It names objects of the management cluster.
    Management,
    /// A check or a resource selector, which looks into managed clusters.
    Check,
    /// `clusterRefs`.
    ClusterRefs,
    /// The `target` of a patch or a drift exclusion, which is in a managed cluster.
    Target,
}

/// A list in a profile's spec whose entries refer to content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContentList {
    HelmCharts,
    PolicyRefs,
    KustomizationRefs,
    PatchesFrom,
    TemplateResourceRefs,
}

impl ContentList {
    const ALL: [Self; 5] = [
        Self::HelmCharts,
        Self::PolicyRefs,
        Self::KustomizationRefs,
        Self::PatchesFrom,
        Self::TemplateResourceRefs,
    ];

    /// The name of the list in the spec.
    pub fn field(self) -> &'static str {
        match self {
            Self::HelmCharts => "helmCharts",
            Self::PolicyRefs => "policyRefs",
            Self::KustomizationRefs => "kustomizationRefs",
            Self::PatchesFrom => "patchesFrom",
            Self::TemplateResourceRefs => "templateResourceRefs",
        }
    }

    /// Whether the entries hold manifests to deploy, rather than values or patches.
    fn holds_manifests(self) -> bool {
        matches!(self, Self::PolicyRefs | Self::KustomizationRefs)
    }
}

/// The details of a reference that stands where Sveltos looks for content.
#[derive(Debug, Clone)]
struct Entry {
    position: Position,
    url: Option<Name>,
    /// The digest of the whole entry, as written.
    digest: Digest,
    /// The digest of the fields that say where the content is, as written.
    source_digest: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    list: ContentList,
    index: usize,
    part: Part,
}

/// The place of a reference within an item of its list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Item,
    Resource,
    ValuesFrom(usize),
}

/// The references in an object's spec by which an edit of another object may change what it does.
pub fn inputs_of(object: &Manifest) -> Vec<Reference> {
    let mut references = find_all(&object.body()["spec"]);
    references.retain(Reference::is_input);
    references
}

impl Reference {
    /// Whether an edit of the referenced object may change what the referring object does.
    fn is_input(&self) -> bool {
        matches!(
            self.form,
            ReferenceForm::Object | ReferenceForm::ChartSource | ReferenceForm::Set
        ) && matches!(self.scope, Scope::Management | Scope::Check)
    }

    /// Whether the reference may mean this object, however its templates render.
    pub fn may_refer_to(&self, key: &ObjectKey) -> bool {
        self.may_refer_to_in_some_namespace(key) && self.may_reach_namespace(&key.namespace)
    }

    fn may_refer_to_in_some_namespace(&self, key: &ObjectKey) -> bool {
        key.kind == self.kind && self.may_have_name(&key.name)
    }

    /// An object in `default` may have been written without a namespace, for a tool to fill in.
    fn may_reach_namespace(&self, namespace: &str) -> bool {
        self.namespace.is_empty()
            || matches!(namespace, "" | "default")
            || glob_matches(&glob_of_template(&self.namespace), namespace)
    }

    /// Whether the reference's name may render as `name`.
    pub fn may_have_name(&self, name: &str) -> bool {
        glob_matches(&glob_of_template(&self.name), name)
    }

    /// The folders of the reference's path that come before the first template.
    pub fn literal_path(&self) -> PathBuf {
        self.path
            .split('/')
            .take_while(|part| !part.contains("{{"))
            .collect()
    }

    /// The Flux source that the reference names, with `*` in place of any template.
    pub fn source(&self) -> Option<SourceRef> {
        SourceRef::flux(
            &self.kind,
            &glob_of_template(&self.namespace),
            &glob_of_template(&self.name),
        )
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_yaml::Origin;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_mention_has_its_form_and_scope() {
        let found = find_all(&json!({
            "clusterRefs": [{"kind": "SveltosCluster", "name": "edge"}],
            "helmCharts": [{
                "repositoryURL": "gitrepository://flux/charts/web",
                "registryCredentialsConfig": {"ca": {"name": "ca"}},
            }],
            "patches": [{"target": {"kind": "Service", "name": "web"}}],
            "policyRefs": [{"remoteURL": {"url": "https://example.test/a.yaml"}}],
            "tier": "not a number",
            "validateHealths": [{"name": "up", "featureID": "Helm", "kind": "Pod"}],
        }));
        let found: Vec<_> = found
            .iter()
            .map(|found| (&*found.name, found.form, found.scope))
            .collect();
        assert_eq!(
            found,
            [
                ("edge", ReferenceForm::Object, Scope::ClusterRefs),
                ("charts", ReferenceForm::ChartSource, Scope::Management),
                ("ca", ReferenceForm::Credentials, Scope::Management),
                ("web", ReferenceForm::Object, Scope::Target),
                ("", ReferenceForm::Unnamed, Scope::Management),
                ("up", ReferenceForm::Object, Scope::Check),
            ]
        );
    }

    #[test]
    fn a_profile_lists_its_content_with_charts_first() {
        let source = |name: &str| json!({"kind": "ConfigMap", "name": name});
        let chart = json!({
            "repositoryURL": "gitrepository://flux/charts/web",
            "releaseName": "web",
            "releaseNamespace": "web",
            "valuesFrom": [source("values")],
        });
        let body = json!({
            "apiVersion": "config.projectsveltos.io/v1beta1",
            "kind": "ClusterProfile",
            "metadata": {"name": "web"},
            "spec": {"patchesFrom": [source("patches")], "policyRefs": [source("policy")], "helmCharts": [chart]},
        });
        let manifest = Manifest::generated(body, Origin::generated("test"));
        let references = manifest.profile().unwrap().content_references();
        let names: Vec<&str> = references.iter().map(ContentReference::name).collect();
        assert_eq!(names, ["values", "policy", "patches"]);
    }
}
