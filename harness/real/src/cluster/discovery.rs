//! Which kinds a cluster serves, and under which paths.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kube::core::Request;
use serde_json::Value;

use super::client::{found, within};
use super::{Cluster, Error};

/// A kind that a cluster serves, in one version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
}

/// The kinds last seen in each group and version. A kind that is missing is asked for again: its CRD may be new.
#[derive(Default)]
pub(super) struct Catalog(Mutex<BTreeMap<Asked, Vec<Kind>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Asked {
    Group(String),
    Version(String),
}

impl Catalog {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Asked, Vec<Kind>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, asked: &Asked, kind: &str) -> Option<Kind> {
        pick(self.lock().get(asked)?, kind)
    }
}

fn pick(kinds: &[Kind], kind: &str) -> Option<Kind> {
    kinds.iter().find(|served| served.kind == kind).cloned()
}

impl Kind {
    /// A kind that every cluster serves, without asking.
    pub fn built_in(api_version: &str, kind: &str) -> Self {
        let plural = fleet_twin_model::api::kinds::plural(kind);
        let mut known = Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural,
            namespaced: true,
        };
        known.namespaced =
            !fleet_twin_model::api::kinds::is_cluster_scoped(known.group(), kind, true);
        known
    }

    /// The API group; empty for the core group.
    pub(crate) fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// For the objects of one namespace, or of all.
    pub(super) fn request(&self, namespace: &str) -> Result<Request, Error> {
        let root = if self.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let inside = if self.namespaced && !namespace.is_empty() {
            format!("namespaces/{}/", path_segment(namespace)?)
        } else {
            String::new()
        };
        Ok(Request::new(format!(
            "/{root}/{}/{inside}{}",
            self.api_version, self.plural
        )))
    }

    /// For one object. As in kubectl, no namespace means `default`.
    pub(super) fn object_request(&self, namespace: &str, name: &str) -> Result<Request, Error> {
        path_segment(name)?;
        self.request(if namespace.is_empty() {
            "default"
        } else {
            namespace
        })
    }

    /// An item of a list or a watch as a whole object, without the bulk of its managedFields.
    pub(super) fn complete(&self, mut item: Value) -> Value {
        if let Some(fields) = item.as_object_mut() {
            fields.insert("apiVersion".into(), self.api_version.clone().into());
            fields.insert("kind".into(), self.kind.clone().into());
            fields
                .get_mut("metadata")
                .and_then(Value::as_object_mut)
                .map(|meta| meta.remove("managedFields"));
        }
        item
    }
}

/// Refuses a name that would make the request go to another object.
fn path_segment(name: &str) -> Result<&str, Error> {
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
        if let Some(known) = self.catalog.find(&Asked::Version(api_version.into()), kind) {
            return Ok(known);
        }
        pick(&self.kinds_in(api_version).await?, kind).ok_or_else(|| Error::NotServed {
            api_version: api_version.into(),
            kind: kind.into(),
        })
    }

    /// A kind of this group, in the version that the server prefers.
    pub async fn kind_in_group(&self, group: &str, kind: &str) -> Result<Kind, Error> {
        if let Some(known) = self.catalog.find(&Asked::Group(group.into()), kind) {
            return Ok(known);
        }
        let served = pick(&self.kinds_of_group(group).await?, kind);
        served.ok_or_else(|| Error::NotServed {
            api_version: group.into(),
            kind: kind.into(),
        })
    }

    /// Every kind of a group, each once, in the version that the server prefers. Empty for an unknown group.
    pub(crate) async fn kinds_of_group(&self, group: &str) -> Result<Vec<Kind>, Error> {
        if group.is_empty() {
            let kinds = self.kinds_in("v1").await?;
            self.catalog
                .lock()
                .insert(Asked::Group(String::new()), kinds.clone());
            return Ok(kinds);
        }
        let groups = within(self.client().list_api_groups()).await?.groups;
        let mut kinds: Vec<Kind> = Vec::new();
        for served in groups.into_iter().filter(|served| served.name == group) {
            // The server lists a group's versions from the most preferred to the least.
            for version in served.versions {
                let mut more = self.kinds_in(&version.group_version).await?;
                more.retain(|kind| kinds.iter().all(|known| known.kind != kind.kind));
                kinds.extend(more);
            }
        }
        self.catalog
            .lock()
            .insert(Asked::Group(group.into()), kinds.clone());
        Ok(kinds)
    }

    /// Every kind, each once. The groups of an extension server that is down are left out.
    pub async fn kinds(&self) -> Result<Vec<Kind>, Error> {
        let groups = within(self.client().list_api_groups()).await?.groups;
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
            more.retain(|kind| {
                kinds
                    .iter()
                    .all(|known| (known.group(), &known.kind) != (kind.group(), &kind.kind))
            });
            kinds.extend(more);
        }
        Ok(kinds)
    }

    async fn kinds_in(&self, api_version: &str) -> Result<Vec<Kind>, Error> {
        let list = match api_version.split_once('/') {
            Some((group, version)) => {
                path_segment(group).and(path_segment(version))?;
                within(self.client().list_api_group_resources(api_version)).await
            }
            None => {
                within(
                    self.client()
                        .list_core_api_resources(path_segment(api_version)?),
                )
                .await
            }
        };
        let resources = found(list)?.into_iter().flat_map(|list| list.resources);
        let kinds: Vec<Kind> = resources
            .filter(|resource| !resource.name.contains('/'))
            .map(|resource| Kind {
                api_version: api_version.into(),
                kind: resource.kind,
                plural: resource.name,
                namespaced: resource.namespaced,
            })
            .collect();
        self.catalog
            .lock()
            .insert(Asked::Version(api_version.into()), kinds.clone());
        Ok(kinds)
    }
}
