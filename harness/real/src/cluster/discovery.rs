//! Which kinds a cluster serves, and under which paths.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fleet_twin_model::api::{ObjectKey, items, kinds, text};
use kube::core::Request;
use serde_json::Value;

use super::client::{unless_not_found, with_timeout};
use super::{Cluster, Error, has_condition, metadata};

/// A kind that a cluster serves, in one version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
    /// The name of the resource, such as `deployments`.
    pub plural: String,
    pub namespaced: bool,
}

/// The kinds last seen in each group and version. A kind that is missing is asked for again: its CRD may be new.
#[derive(Default)]
pub(super) struct DiscoveryCache(Mutex<BTreeMap<Query, Vec<Kind>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Query {
    Group(String),
    Version(String),
}

impl DiscoveryCache {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Query, Vec<Kind>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, query: &Query, kind: &str) -> Option<Kind> {
        kind_named(self.lock().get(query)?, kind)
    }
}

fn kind_named(kinds: &[Kind], kind: &str) -> Option<Kind> {
    kinds.iter().find(|served| served.kind == kind).cloned()
}

impl Kind {
    /// A kind that every cluster serves, without asking.
    pub fn built_in(api_version: &str, kind: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: kinds::plural(kind),
            namespaced: !kinds::is_cluster_scoped(group, kind, true),
        }
    }

    pub(crate) fn secret() -> Self {
        Self::built_in("v1", "Secret")
    }

    pub(crate) fn namespace() -> Self {
        Self::built_in("v1", "Namespace")
    }

    pub(crate) fn crd() -> Self {
        Self::built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    }

    /// The kind that a CRD defines, once it is established. The storage version is preferred to other served ones.
    pub(crate) fn established_by(crd: &Value) -> Option<Self> {
        if !has_condition(crd, "Established") {
            return None;
        }
        let spec = &crd["spec"];
        let version = items(&spec["versions"])
            .filter(|version| version["served"] == true)
            .max_by_key(|version| version["storage"] == true)?;
        Some(Self {
            api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
            kind: text(&spec["names"]["kind"]).into(),
            plural: text(&spec["names"]["plural"]).into(),
            namespaced: spec["scope"] == "Namespaced",
        })
    }

    /// Whether the two differ at most in their version.
    pub(crate) fn is_same_kind(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }

    /// The key of an object of this kind. The namespace is ignored if the kind has none.
    pub(crate) fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        let namespace = if self.namespaced { namespace } else { "" };
        ObjectKey::new(self.group(), &self.kind, namespace, name)
    }

    pub(crate) fn key_of(&self, object: &Value) -> ObjectKey {
        self.key(metadata(object, "namespace"), metadata(object, "name"))
    }

    /// The API group, which is empty for the core group.
    pub(crate) fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// The request for the objects of one namespace, or of all.
    pub(super) fn request(&self, namespace: &str) -> Result<Request, Error> {
        let root = if self.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let namespace_path = if self.namespaced && !namespace.is_empty() {
            format!("namespaces/{}/", check_path_segment(namespace)?)
        } else {
            String::new()
        };
        Ok(Request::new(format!(
            "/{root}/{}/{namespace_path}{}",
            self.api_version, self.plural
        )))
    }

    /// The request for one object. As in kubectl, no namespace means `default`.
    pub(super) fn object_request(&self, namespace: &str, name: &str) -> Result<Request, Error> {
        check_path_segment(name)?;
        self.request(if namespace.is_empty() {
            "default"
        } else {
            namespace
        })
    }

    /// Makes an item of a list or a watch a whole object, without the bulk of its managedFields.
    pub(super) fn complete_item(&self, mut item: Value) -> Value {
        if let Some(fields) = item.as_object_mut() {
            fields.insert("apiVersion".into(), self.api_version.clone().into());
            fields.insert("kind".into(), self.kind.clone().into());
            if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
                metadata.remove("managedFields");
            }
        }
        item
    }
}

/// Refuses a name that would make the request go to another object.
fn check_path_segment(name: &str) -> Result<&str, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%', '?', '#']) {
        return Err(Error::Refused {
            code: 400,
            message: format!("invalid name {name:?}"),
        });
    }
    Ok(name)
}

impl Cluster {
    /// The kind of objects with this `apiVersion` and `kind`.
    pub async fn kind(&self, api_version: &str, kind: &str) -> Result<Kind, Error> {
        if let Some(known) = self
            .discovery
            .find(&Query::Version(api_version.into()), kind)
        {
            return Ok(known);
        }
        kind_named(&self.kinds_in(api_version).await?, kind).ok_or_else(|| Error::NotServed {
            api_version: api_version.into(),
            kind: kind.into(),
        })
    }

    /// A kind of this group, in the version that the server prefers.
    pub async fn kind_in_group(&self, group: &str, kind: &str) -> Result<Kind, Error> {
        if let Some(known) = self.discovery.find(&Query::Group(group.into()), kind) {
            return Ok(known);
        }
        let served = kind_named(&self.kinds_of_group(group).await?, kind);
        served.ok_or_else(|| Error::NotServed {
            api_version: group.into(),
            kind: kind.into(),
        })
    }

    /// As [`kind_in_group`](Self::kind_in_group), with `None` for a kind that the cluster does not serve.
    pub(crate) async fn find_kind(&self, group: &str, kind: &str) -> Result<Option<Kind>, Error> {
        match self.kind_in_group(group, kind).await {
            Err(Error::NotServed { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Every kind of a group, each once, in the version that the server prefers. An unknown group has none.
    pub(crate) async fn kinds_of_group(&self, group: &str) -> Result<Vec<Kind>, Error> {
        if group.is_empty() {
            let kinds = self.kinds_in("v1").await?;
            self.discovery
                .lock()
                .insert(Query::Group(String::new()), kinds.clone());
            return Ok(kinds);
        }
        let groups = with_timeout(self.client().list_api_groups()).await?.groups;
        let mut kinds: Vec<Kind> = Vec::new();
        for served in groups.into_iter().filter(|served| served.name == group) {
            // The server lists a group's versions from the most preferred to the least.
            for version in served.versions {
                let mut more = self.kinds_in(&version.group_version).await?;
                more.retain(|kind| kinds.iter().all(|known| known.kind != kind.kind));
                kinds.extend(more);
            }
        }
        self.discovery
            .lock()
            .insert(Query::Group(group.into()), kinds.clone());
        Ok(kinds)
    }

    /// Every kind, each once. The groups of an extension server that is down are left out.
    pub async fn kinds(&self) -> Result<Vec<Kind>, Error> {
        let groups = with_timeout(self.client().list_api_groups()).await?.groups;
        let versions = groups
            .into_iter()
            .flat_map(|group| group.versions)
            .map(|version| version.group_version);
        let mut kinds: Vec<Kind> = Vec::new();
        for version in ["v1".to_owned()].into_iter().chain(versions) {
            let mut more = match self.kinds_in(&version).await {
                Err(error) if error.code() == Some(503) => continue,
                more => more?,
            };
            more.retain(|kind| !kinds.iter().any(|known| known.is_same_kind(kind)));
            kinds.extend(more);
        }
        Ok(kinds)
    }

    async fn kinds_in(&self, api_version: &str) -> Result<Vec<Kind>, Error> {
        let list = match api_version.split_once('/') {
            Some((group, version)) => {
                check_path_segment(group)?;
                check_path_segment(version)?;
                with_timeout(self.client().list_api_group_resources(api_version)).await
            }
            None => {
                with_timeout(
                    self.client()
                        .list_core_api_resources(check_path_segment(api_version)?),
                )
                .await
            }
        };
        let resources = unless_not_found(list)?
            .into_iter()
            .flat_map(|list| list.resources);
        let kinds: Vec<Kind> = resources
            // A name with a slash is that of a subresource.
            .filter(|resource| !resource.name.contains('/'))
            .map(|resource| Kind {
                api_version: api_version.into(),
                kind: resource.kind,
                plural: resource.name,
                namespaced: resource.namespaced,
            })
            .collect();
        self.discovery
            .lock()
            .insert(Query::Version(api_version.into()), kinds.clone());
        Ok(kinds)
    }
}
