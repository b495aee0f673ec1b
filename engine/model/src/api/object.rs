//! A Kubernetes object as a user or a chart wrote it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_yaml::{Document, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::{LAST_APPLIED, TEMPLATE};
use super::secrecy::{mask_data, mask_embedded_secrets};
use super::{Hidden, MASK, Profile, kinds};
use crate::{Diagnostic, Digest, Name, SveltosVersion};

/// Labels or annotations.
pub type Labels = BTreeMap<Name, Name>;

/// The identity of an object in a cluster. It displays as `Kind namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectKey {
    pub kind: Name,
    /// The namespace is empty for a cluster-scoped object.
    pub namespace: Name,
    pub name: Name,
    /// The API group, which is empty for the core group.
    pub group: Name,
}

impl ObjectKey {
    /// The key under which an API server stores such an object: namespace defaulted or dropped.
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let namespace = if kinds::is_cluster_scoped(group, kind, !namespace.is_empty()) {
            ""
        } else if namespace.is_empty() {
            "default"
        } else {
            namespace
        };
        Self {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            group: group.into(),
        }
    }

    /// `namespace/name`, or the name alone when there is no namespace.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() {
            self.name.to_string()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }

    pub fn is_secret(&self) -> bool {
        self.kind == "Secret" && self.group.is_empty()
    }

    /// The least key of this kind, for ranges over an ordered map.
    pub fn first_of(kind: &str) -> Self {
        Self {
            kind: kind.into(),
            namespace: Name::default(),
            name: Name::default(),
            group: Name::default(),
        }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.path())
    }
}

/// An object's content, its position in the input, and the parts of it that are secret. It is immutable and shared.
pub struct Manifest {
    key: Arc<ObjectKey>,
    body: Value,
    digest: Digest,
    origin: Origin,
    hidden: Hidden,
    validation: OnceLock<Box<dyn Any + Send + Sync>>,
    profile: OnceLock<Option<Arc<Profile>>>,
    reading: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Manifest {
    /// Checks that `body` is an object, and fills in what an API server would.
    pub fn new(mut body: Value, origin: Origin, hidden: Hidden) -> Result<Arc<Self>, Diagnostic> {
        let key = read_key(&body, &origin)?;
        if let Some(metadata) = body["metadata"].as_object_mut() {
            match &*key.namespace {
                "" => metadata.remove("namespace"),
                namespace => metadata.insert("namespace".into(), namespace.into()),
            };
        }
        if key.is_secret() {
            encode_string_data(&mut body, &origin, &hidden)?;
        }
        let digest = Digest::of(&body);
        Ok(Arc::new(Self {
            key: Arc::new(key),
            body,
            digest,
            origin,
            hidden,
            validation: OnceLock::new(),
            profile: OnceLock::new(),
            reading: OnceLock::new(),
        }))
    }

    /// An object that the twin itself describes.
    pub fn generated(body: Value, origin: Origin) -> Arc<Self> {
        Self::new(body, origin, Hidden::default())
            .expect("generated objects have a kind and a name")
    }

    /// The objects of a document: itself, or the items of a List.
    pub fn split(document: Document) -> Vec<Document> {
        let Document { mut value, origin } = document;
        let is_list = value["kind"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("List"));
        if !is_list {
            return vec![Document { value, origin }];
        }
        match value.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => {
                let origin = origin.key("items");
                let items = items.into_iter().enumerate();
                items
                    .flat_map(|(index, value)| {
                        Self::split(Document {
                            value,
                            origin: origin.index(index),
                        })
                    })
                    .collect()
            }
            Some(_) => Vec::new(),
            None => vec![Document { value, origin }],
        }
    }

    /// The same object with other content.
    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Result<Arc<Self>, Diagnostic> {
        let mut body = self.body.clone();
        edit(&mut body);
        Self::new(body, self.origin.clone(), self.hidden.clone())
    }

    /// The same object after a JSON merge patch, which stands at `origin`.
    pub fn merge_patched(&self, patch: &Value, origin: &Origin) -> Result<Arc<Self>, Diagnostic> {
        let mut body = self.body.clone();
        json_patch::merge(&mut body, patch);
        let patched = Self::new(body, origin.over(&self.origin), self.hidden.clone())?;
        if patched.key != self.key {
            return Err(Diagnostic::at(
                origin,
                "a patch cannot change an object's kind, namespace or name",
            ));
        }
        Ok(patched)
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        &self.key
    }

    /// The content, secrets included.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The digest of the content.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The object's position in the input.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The parts of the content that came from Secrets.
    pub fn hidden(&self) -> &Hidden {
        &self.hidden
    }

    pub fn api_version(&self) -> &str {
        self.body["apiVersion"].as_str().unwrap_or_default()
    }

    /// The object's labels. Malformed labels read as empty.
    pub fn labels(&self) -> Labels {
        Labels::deserialize(&self.body["metadata"]["labels"]).unwrap_or_default()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][name].as_str()
    }

    /// The texts of a ConfigMap's data, by key.
    pub fn text_data(&self) -> impl Iterator<Item = (&String, &str)> {
        let entries = self.body["data"].as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key, value.as_str()?)))
    }

    /// Whether Sveltos renders the object's data as templates.
    pub fn is_template(&self) -> bool {
        self.annotation(TEMPLATE).is_some()
    }

    /// The profile that the object declares, as the newest Sveltos reads it. It is parsed only once.
    /// Other kinds have none, and neither has a profile that an API server would refuse.
    pub fn profile(&self) -> Option<&Arc<Profile>> {
        self.profile
            .get_or_init(|| Profile::of(self, SveltosVersion::NEWEST).map(Arc::new))
            .as_ref()
    }

    /// What an API server finds in the content, worked out once however many clusters get the object.
    /// The type of the result is the API server's, which the model cannot name.
    pub fn validation<T: Any + Send + Sync>(&self, validate: impl FnOnce(&Self) -> T) -> &T {
        self.validation
            .get_or_init(|| Box::new(validate(self)))
            .downcast_ref()
            .expect("only the API server validates")
    }

    /// Caches the result of `read`, so that it is computed once however many clusters hold the object.
    /// There is one slot, so every caller in a program must ask for the same `T`.
    pub fn reading<T: Any + Send + Sync>(&self, read: impl FnOnce(&Self) -> T) -> &T {
        self.reading
            .get_or_init(|| Box::new(read(self)))
            .downcast_ref()
            .expect("one type of reading is kept")
    }

    /// The content as output may show it.
    pub fn masked(&self) -> Value {
        let mut body = self.body.clone();
        self.hidden.mask(&mut body);
        if !self.hidden.is_empty() {
            let metadata = &self.body["metadata"];
            let identity = json!({"name": metadata["name"], "namespace": metadata["namespace"]});
            let shown = json!({"apiVersion": self.api_version(), "kind": self.key.kind, "metadata": identity});
            json_patch::merge(&mut body, &shown);
        }
        let mut holds_secrets = self.key.is_secret();
        if let Some(data) = body.get_mut("data").filter(|data| !data.is_null()) {
            if self.key.is_secret() {
                mask_data(data);
            } else if self.key.kind == "ConfigMap" {
                holds_secrets = mask_secrets_in_config_map(data);
            }
        }
        if holds_secrets && self.annotation(LAST_APPLIED).is_some() {
            body["metadata"]["annotations"][LAST_APPLIED] = MASK.into();
        }
        body
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.key, self.origin)
    }
}

/// Masks the Secrets that are written out in a ConfigMap's `data`, and returns whether there were any.
fn mask_secrets_in_config_map(data: &mut Value) -> bool {
    let Some(entries) = data.as_object_mut() else {
        return false;
    };
    let mut has_masked = false;
    for entry in entries.values_mut() {
        if let Some(masked) = entry.as_str().and_then(mask_embedded_secrets) {
            *entry = masked.into();
            has_masked = true;
        }
    }
    has_masked
}

fn read_key(body: &Value, origin: &Origin) -> Result<ObjectKey, Diagnostic> {
    let metadata = &body["metadata"];
    let at = origin.key("metadata");
    let api_version = required_text(&body["apiVersion"], &origin.key("apiVersion"), "apiVersion")?;
    let kind = required_text(&body["kind"], &origin.key("kind"), "kind")?;
    let name = required_text(&metadata["name"], &at.key("name"), "metadata.name")?;
    let namespace = match &metadata["namespace"] {
        Value::Null => "",
        Value::String(namespace) => namespace.as_str(),
        other => required_text(other, &at.key("namespace"), "metadata.namespace")?,
    };
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    Ok(ObjectKey::new(group, kind, namespace, name))
}

fn required_text<'a>(
    value: &'a Value,
    origin: &Origin,
    field: &str,
) -> Result<&'a str, Diagnostic> {
    match value {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null | Value::String(_) => {
            let problem = Diagnostic::at(origin, format!("the object has no {field}"));
            Err(problem.help("every object needs apiVersion, kind and metadata.name"))
        }
        _ => {
            let problem = Diagnostic::at(origin, format!("{field} is not a string"));
            Err(problem.help("put the value in quotes"))
        }
    }
}

/// Moves a Secret's `stringData` into its `data`, as an API server does.
fn encode_string_data(
    body: &mut Value,
    origin: &Origin,
    hidden: &Hidden,
) -> Result<(), Diagnostic> {
    let entries = match body
        .as_object_mut()
        .and_then(|body| body.remove("stringData"))
    {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(entries)) => entries,
        Some(_) => {
            return Err(Diagnostic::at(
                &origin.key("stringData"),
                "stringData is not a mapping",
            ));
        }
    };
    for (key, value) in entries {
        let Some(text) = value.as_str() else {
            let cause = format!("stringData.{} is not a string", hidden.shown_key(&key));
            let problem = Diagnostic::at(&origin.key("stringData").key(&key), cause);
            return Err(problem.help("put the value in quotes"));
        };
        // SOPS ciphertext and masks stay as they are, so that they read as unknown rather than as content.
        let redacted = text.starts_with("ENC[") || text == MASK;
        let encoded = if redacted {
            text.to_owned()
        } else {
            BASE64_STANDARD.encode(text)
        };
        json_patch::merge(body, &json!({"data": {key: encoded}}));
    }
    Ok(())
}

/// The merge patch that removes some of an object's labels and sets others. A key in both is set.
pub fn label_patch<'a>(remove: impl IntoIterator<Item = &'a Name>, set: &Labels) -> Value {
    let mut labels = serde_json::Map::new();
    for key in remove {
        labels.insert(key.to_string(), Value::Null);
    }
    for (key, value) in set {
        labels.insert(key.to_string(), value.to_string().into());
    }
    json!({"metadata": {"labels": labels}})
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn manifest(body: Value) -> Arc<Manifest> {
        Manifest::generated(body, Origin::generated("test"))
    }

    #[rstest]
    #[case("v1", "ConfigMap", "", "ConfigMap default/x")]
    #[case("v1", "Namespace", "apps", "Namespace x")]
    #[case("kyverno.io/v1", "ClusterPolicy", "", "ClusterPolicy x")]
    #[case("cluster.x-k8s.io/v1beta1", "Cluster", "", "Cluster default/x")]
    fn the_namespace_follows_the_scope(
        #[case] api: &str,
        #[case] kind: &str,
        #[case] given: &str,
        #[case] key: &str,
    ) {
        let body =
            json!({"apiVersion": api, "kind": kind, "metadata": {"name": "x", "namespace": given}});
        assert_eq!(manifest(body).key().to_string(), key);
    }

    #[test]
    fn a_secret_is_stored_in_base64_and_shown_masked() {
        let metadata = json!({"name": "s", "annotations": {LAST_APPLIED: "hunter2"}});
        let secret = manifest(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"k": "hunter2"}}),
        );
        assert_eq!(secret.body()["data"], json!({"k": "aHVudGVyMg=="}));
        assert_eq!(secret.masked()["data"], json!({"k": MASK}));
        assert!(!secret.masked().to_string().contains("hunter2"));
    }
}
