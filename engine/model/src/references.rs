//! The one walk over the objects that a spec refers to.
//!
//! The walk reads JSON and never fails, because it also serves profiles that do not parse, and other
//! kinds such as EventTriggers. It reports every mention with its [`Form`] and [`Scope`], and each
//! caller keeps the ones that it needs. Names are as written, templates included.

use std::path::PathBuf;

use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::api::{Manifest, ObjectKey, Profile, RefKind, SourceRef, items, kinds, text};
use crate::pattern::{fits, of_template};
use crate::{Digest, Name};

/// The places where an entry of `helmCharts` names a Secret without giving its kind.
const CREDENTIALS: [(&str, &str); 4] = [
    ("registryCredentialsConfig", "credentials"),
    ("registryCredentialsConfig", "ca"),
    ("provenanceVerification", "keyringSecretRef"),
    ("signatureVerification", "secretRef"),
];

/// A mapping with one of these fields is a check or a resource selector.
const CHECK_FIELDS: [&str; 3] = ["group", "version", "featureID"];

/// A mention of another object in a spec.
#[derive(Debug, Clone)]
pub struct Reference {
    pub form: Form,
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

/// How a spec spells a reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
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

/// Where a reference stands within an item of its list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Item,
    Resource,
    ValuesFrom(usize),
}

/// Every reference in a spec, or in a part of one.
pub fn find_all(spec: &Value) -> Vec<Reference> {
    let mut walk = Walk::default();
    walk.visit(spec, Scope::Management, false);
    walk.found
}

/// The references in an object's spec by which an edit of another object may change what it does.
pub fn inputs_of(object: &Manifest) -> Vec<Reference> {
    let mut references = find_all(&object.body()["spec"]);
    references.retain(Reference::is_input);
    references
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

#[derive(Default)]
struct Walk<'a> {
    /// The steps from the spec to the value that is being visited.
    path: Vec<Step<'a>>,
    found: Vec<Reference>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, value: &'a Value, mut scope: Scope, mut optional: bool) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Step::Index(index));
                    self.visit(item, scope, optional);
                    self.path.pop();
                }
            }
            Value::Object(fields) => {
                if CHECK_FIELDS.iter().any(|field| fields.contains_key(*field)) {
                    scope = scope.max(Scope::Check);
                }
                optional |= value["optional"] == true;
                self.read_mapping(value, scope, optional);
                for (key, field) in fields {
                    let field_scope = match key.as_str() {
                        "clusterRefs" => scope.max(Scope::ClusterRefs),
                        "target" => Scope::Target,
                        _ => scope,
                    };
                    self.path.push(Step::Key(key));
                    self.visit(field, field_scope, optional);
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    /// Records the references that a mapping makes itself.
    fn read_mapping(&mut self, mapping: &Value, scope: Scope, optional: bool) {
        let list = self.list();
        let reference = |form, group: &str, kind: &str, namespace: &str, name: &str| Reference {
            form,
            scope,
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            path: Name::default(),
            optional: false,
            list,
            entry: None,
        };
        let entry = self
            .position()
            .map(|position| Entry::new(position, mapping));
        let is_named = mapping["kind"].is_string() && mapping["name"].is_string();
        if is_named || entry.is_some() {
            let form = if is_named {
                Form::Object
            } else {
                Form::Unnamed
            };
            let [kind, namespace, name] =
                ["kind", "namespace", "name"].map(|field| text(&mapping[field]));
            self.found.push(Reference {
                path: text(&mapping["path"]).into(),
                optional,
                entry,
                ..reference(form, group_of(mapping), kind, namespace, name)
            });
        }
        if let Some((SourceRef::Flux(key), path)) =
            SourceRef::from_chart_url(text(&mapping["repositoryURL"]))
        {
            self.found.push(Reference {
                path: path.into(),
                ..reference(
                    Form::ChartSource,
                    &key.group,
                    &key.kind,
                    &key.namespace,
                    &key.name,
                )
            });
        }
        for name in items(&mapping["setRefs"]) {
            for kind in ["ClusterSet", "Set"] {
                self.found
                    .push(reference(Form::Set, kinds::LIB_GROUP, kind, "", text(name)));
            }
        }
        for (section, field) in CREDENTIALS {
            if let Some(secret) = mapping[section].get(field) {
                let namespace = text(&secret["namespace"]);
                let name = text(&secret["name"]);
                self.found
                    .push(reference(Form::Credentials, "", "Secret", namespace, name));
            }
        }
    }

    fn list(&self) -> Option<ContentList> {
        let Step::Key(field) = *self.path.first()? else {
            return None;
        };
        ContentList::ALL
            .into_iter()
            .find(|list| list.field() == field)
    }

    /// The position of the visited value, if Sveltos looks for content there.
    fn position(&self) -> Option<Position> {
        use ContentList::{KustomizationRefs, PatchesFrom, PolicyRefs, TemplateResourceRefs};
        let list = self.list()?;
        let [_, Step::Index(index), rest @ ..] = &self.path[..] else {
            return None;
        };
        let part = match (list, rest) {
            (PolicyRefs | KustomizationRefs | PatchesFrom, []) => Part::Item,
            (TemplateResourceRefs, [Step::Key("resource")]) => Part::Resource,
            (_, [Step::Key("valuesFrom"), Step::Index(source)]) => Part::ValuesFrom(*source),
            _ => return None,
        };
        Some(Position {
            list,
            index: *index,
            part,
        })
    }
}

/// The API group of the object that a mapping names. Sveltos leaves out that of a Flux source.
fn group_of(mapping: &Value) -> &str {
    let is_flux_source = RefKind::FLUX
        .iter()
        .any(|kind| mapping["kind"] == kind.name());
    match text(&mapping["apiVersion"]).split_once('/') {
        Some((group, _)) => group,
        None if is_flux_source => kinds::FLUX_GROUP,
        None => text(&mapping["apiGroup"]),
    }
}

impl Entry {
    fn new(position: Position, mapping: &Value) -> Self {
        let source =
            ["kind", "namespace", "name", "path", "remoteURL"].map(|field| &mapping[field]);
        Self {
            position,
            url: mapping["remoteURL"]["url"].as_str().map(Name::from),
            digest: Digest::of(mapping),
            source_digest: Digest::of(&source),
        }
    }
}

impl Reference {
    fn is_input(&self) -> bool {
        matches!(self.form, Form::Object | Form::ChartSource | Form::Set)
            && matches!(self.scope, Scope::Management | Scope::Check)
    }

    /// Whether the reference may mean this object, however its templates render.
    pub fn may_mean(&self, key: &ObjectKey) -> bool {
        self.may_mean_in_some_namespace(key) && self.may_reach_namespace(&key.namespace)
    }

    fn may_mean_in_some_namespace(&self, key: &ObjectKey) -> bool {
        key.kind == self.kind && self.may_have_name(&key.name)
    }

    /// An object in `default` may have been written without a namespace, for a tool to fill in.
    fn may_reach_namespace(&self, namespace: &str) -> bool {
        self.namespace.is_empty()
            || matches!(namespace, "" | "default")
            || fits(&of_template(&self.namespace), namespace)
    }

    /// Whether the reference's name may render as `name`.
    pub fn may_have_name(&self, name: &str) -> bool {
        fits(&of_template(&self.name), name)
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
            &of_template(&self.namespace),
            &of_template(&self.name),
        )
    }
}

/// An entry of a profile that names a URL, or content in the management cluster.
pub struct ContentReference<'a> {
    profile: &'a Profile,
    reference: &'a Reference,
    entry: &'a Entry,
}

impl Profile {
    /// The references by which an edit of another object may change what the profile does.
    /// Those of a namespaced Profile have no namespace, since Sveltos may replace the written one.
    pub fn inputs(&self) -> impl Iterator<Item = Reference> {
        let inputs = self
            .references
            .iter()
            .filter(|reference| reference.is_input());
        inputs.cloned().map(|mut reference| {
            if !self.key.namespace.is_empty() {
                reference.namespace = Name::default();
            }
            reference
        })
    }

    /// Whether one of the profile's [`inputs`](Self::inputs) may mean this object.
    pub fn may_read(&self, key: &ObjectKey) -> bool {
        let is_namespaced = !self.key.namespace.is_empty();
        self.references.iter().any(|reference| {
            reference.is_input()
                && reference.may_mean_in_some_namespace(key)
                && (is_namespaced || reference.may_reach_namespace(&key.namespace))
        })
    }

    /// Whether the profile may read this object for its content, apart from the `excluded` lists.
    pub fn may_read_outside(&self, excluded: &[ContentList], key: &ObjectKey) -> bool {
        self.references.iter().any(|reference| {
            reference.is_input()
                && reference.form != Form::Set
                && reference.list.is_none_or(|list| !excluded.contains(&list))
                && reference.may_mean(key)
        })
    }

    /// The names under `setRefs`, without the sets that the spec misplaces in `clusterRefs`.
    pub fn written_sets(&self) -> impl Iterator<Item = &Name> {
        self.references
            .iter()
            .filter(|reference| reference.form == Form::Set && reference.kind == "Set")
            .map(|reference| &reference.name)
    }

    /// The entries that name content, in the order of [`ContentList`] and then as written.
    pub fn content_references(&self) -> Vec<ContentReference<'_>> {
        let mut found = Vec::new();
        for reference in self.references.iter() {
            if let Some(entry) = &reference.entry {
                found.push(ContentReference {
                    profile: self,
                    reference,
                    entry,
                });
            }
        }
        found.sort_by_key(|reference| reference.entry.position);
        found
    }

    /// Whether `next` no longer names a source that this version has in `policyRefs` or
    /// `kustomizationRefs`. Without a next version, every source is lost.
    pub fn loses_content(&self, next: Option<&Self>) -> bool {
        self.manifest_entries().any(|entry| {
            let mut kept = next.into_iter().flat_map(Self::manifest_entries);
            !kept.any(|other| other.source_digest == entry.source_digest)
        })
    }

    /// Whether `next` drops an entry of `policyRefs` or `kustomizationRefs`, or edits any field of one.
    pub fn changes_content_entry(&self, next: &Self) -> bool {
        self.manifest_entries().any(|entry| {
            !next.manifest_entries().any(|other| {
                other.position.list == entry.position.list && other.digest == entry.digest
            })
        })
    }

    /// The items of `policyRefs` and `kustomizationRefs`.
    fn manifest_entries(&self) -> impl Iterator<Item = &Entry> {
        self.references
            .iter()
            .filter_map(|reference| reference.entry.as_ref())
            .filter(|entry| {
                entry.position.list.holds_manifests() && entry.position.part == Part::Item
            })
    }
}

impl ContentReference<'_> {
    pub fn list(&self) -> ContentList {
        self.entry.position.list
    }

    pub fn kind(&self) -> &str {
        &self.reference.kind
    }

    pub fn name(&self) -> &str {
        &self.reference.name
    }

    /// The line of the entry.
    pub fn origin(&self) -> Origin {
        let Position { list, index, part } = self.entry.position;
        let item = self.profile.at(list.field()).index(index);
        match part {
            Part::Item => item,
            Part::Resource => item.key("resource"),
            Part::ValuesFrom(source) => item.key("valuesFrom").index(source),
        }
    }

    /// The URL, or the kind and name, such as `ConfigMap settings`.
    pub fn title(&self) -> String {
        match &self.entry.url {
            Some(url) => url.to_string(),
            None => format!("{} {}", self.kind(), self.name()),
        }
    }

    /// Whether a template picks the object.
    pub fn is_templated(&self) -> bool {
        self.name().contains("{{") || self.reference.namespace.contains("{{")
    }

    /// Whether Sveltos looks for the object in the namespace of each cluster.
    pub fn follows_the_cluster(&self) -> bool {
        self.reference.namespace.is_empty()
    }

    /// Whether the entry names this object without a template, for a cluster in the right namespace.
    pub fn may_name(&self, key: &ObjectKey) -> bool {
        let own = &self.profile.key.namespace;
        let namespace = if !own.is_empty() && self.list().holds_manifests() {
            own
        } else {
            &self.reference.namespace
        };
        key.name == self.name()
            && key.kind == self.kind()
            && (namespace.is_empty() || key.namespace == *namespace)
    }
}

#[cfg(test)]
mod tests {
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
                ("edge", Form::Object, Scope::ClusterRefs),
                ("charts", Form::ChartSource, Scope::Management),
                ("ca", Form::Credentials, Scope::Management),
                ("web", Form::Object, Scope::Target),
                ("", Form::Unnamed, Scope::Management),
                ("up", Form::Object, Scope::Check),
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
