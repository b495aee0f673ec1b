//! Finding the references in the JSON of a spec.

use serde_json::Value;

use super::{ContentList, Entry, Part, Position, Reference, ReferenceForm, Scope};
use crate::api::{RefKind, SourceRef, items, kinds, text};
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

/// Every reference in a spec, or in a part of one.
pub fn find_all(spec: &Value) -> Vec<Reference> {
    let mut walk = Walk::default();
    walk.visit(spec, Scope::Management, false);
    walk.found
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
                ReferenceForm::Object
            } else {
                ReferenceForm::Unnamed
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
                    ReferenceForm::ChartSource,
                    &key.group,
                    &key.kind,
                    &key.namespace,
                    &key.name,
                )
            });
        }
        for name in items(&mapping["setRefs"]) {
            for kind in ["ClusterSet", "Set"] {
                self.found.push(reference(
                    ReferenceForm::Set,
                    kinds::LIB_GROUP,
                    kind,
                    "",
                    text(name),
                ));
            }
        }
        for (section, field) in CREDENTIALS {
            if let Some(secret) = mapping[section].get(field) {
                let namespace = text(&secret["namespace"]);
                let name = text(&secret["name"]);
                self.found.push(reference(
                    ReferenceForm::Credentials,
                    "",
                    "Secret",
                    namespace,
                    name,
                ));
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
