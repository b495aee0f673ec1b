//! The objects that RoleRequests come to.
//!
//! Mirrors access-manager's `controllers/deployer_utils.go`, and libsveltos's `lib/roles`.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{Hidden, Manifest, ObjectKey, RoleRequest, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, Name};
use serde_json::json;

use super::Key;
use crate::controllers::State;
use crate::failure::Failure;
use crate::render::Renderer;

/// What one request gives its tenant in one cluster.
pub(super) struct Grant {
    pub request: Arc<RoleRequest>,
    /// Each role, and the object that it was read from.
    roles: Vec<(Arc<Manifest>, Key)>,
}

/// What a cluster is to hold.
#[derive(Default)]
pub(super) struct Wanted {
    /// In the order of writing, each with a request that wants it.
    pub objects: Vec<(Key, Arc<Manifest>)>,
    pub conflicts: BTreeMap<Key, Name>,
    pub notes: Vec<String>,
}

/// An object that several requests may own.
struct Shared<'a> {
    role: Option<&'a (Arc<Manifest>, Key)>,
    owners: Vec<&'a Arc<RoleRequest>>,
}

impl Wanted {
    pub fn of(grants: &BTreeMap<Key, Grant>) -> Self {
        let mut wanted = Self::default();
        let mut shared: BTreeMap<(bool, ObjectKey), Shared<'_>> = BTreeMap::new();
        for (key, Grant { request, roles }) in grants {
            let account = (false, request.tenant.account());
            shared
                .entry(account)
                .or_insert(Shared {
                    role: None,
                    owners: Vec::new(),
                })
                .owners
                .push(request);
            for entry @ (role, source) in roles {
                let place = (true, ObjectKey::clone(role.key()));
                let known = shared.entry(place).or_insert(Shared {
                    role: Some(entry),
                    owners: Vec::new(),
                });
                match known.role.filter(|(_, theirs)| theirs != source) {
                    Some((_, theirs)) => {
                        let message =
                            format!("conflict: {} is deployed because of {theirs}", role.key());
                        wanted.conflicts.insert(key.clone(), message.into());
                    }
                    None => known.owners.push(request),
                }
            }
        }
        for ((_, key), Shared { role, owners }) in shared {
            let Some(last) = owners.last() else { continue };
            let owner = last.manifest.key();
            if owners.iter().any(|other| other.tenant != last.tenant) {
                wanted.notes.push(format!(
                    "{key} is requested for several tenants, and its binding names only the one written last"
                ));
            }
            match objects(&key, role, &owners, last) {
                Ok(objects) => wanted
                    .objects
                    .extend(objects.into_iter().map(|object| (owner.clone(), object))),
                Err(problem) => {
                    _ = wanted
                        .conflicts
                        .insert(owner.clone(), problem.to_string().into())
                }
            }
        }
        wanted
    }
}

/// The account under `key`, or else the role and its binding to the tenant of `last`.
fn objects(
    key: &ObjectKey,
    role: Option<&(Arc<Manifest>, Key)>,
    owners: &[&Arc<RoleRequest>],
    last: &RoleRequest,
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    let reference = |owner: &&Arc<RoleRequest>| {
        let key = owner.manifest.key();
        json!({"apiVersion": format!("{}/v1beta1", key.group), "kind": key.kind, "name": key.name, "uid": crate::management::uid(key)})
    };
    let mut metadata = json!({"name": key.name, "namespace": key.namespace, "labels": {"projectsveltos.io/role-request": "ok"}});
    let (unowned, origin) = (metadata.clone(), last.manifest.origin());
    metadata["ownerReferences"] = owners.iter().map(reference).collect();
    let Some((role, source)) = role else {
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        return Ok(vec![Manifest::new(
            account,
            origin.clone(),
            Hidden::default(),
        )?]);
    };
    metadata["annotations"] = json!({
        "projectsveltos.io/reference-kind": source.kind,
        "projectsveltos.io/reference-name": source.name,
        "projectsveltos.io/reference-namespace": source.namespace,
    });
    let account = last.tenant.account();
    let binding = json!({
        "apiVersion": format!("{}/v1", kinds::RBAC_GROUP),
        "kind": format!("{}Binding", key.kind),
        "metadata": unowned,
        "roleRef": {"apiGroup": kinds::RBAC_GROUP, "kind": key.kind, "name": key.name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
    });
    let role = role.merge_patched(&json!({"metadata": metadata}), role.origin())?;
    Ok(vec![
        role,
        Manifest::new(binding, origin.clone(), Hidden::default())?,
    ])
}

/// A reference to something that is not there is skipped, and so is whatever is no role.
fn read_roles(
    scope: &mut Renderer<'_>,
    request: &RoleRequest,
) -> Result<Vec<(Arc<Manifest>, Key)>, Failure> {
    let mut roles = Vec::new();
    for (index, reference) in request.roles.iter().enumerate() {
        let origin = request
            .manifest
            .origin()
            .key("spec")
            .key("roleRefs")
            .index(index);
        let (namespace, name) =
            scope.render_reference(&reference.namespace, &reference.name, &origin)?;
        let Some(source) = scope.data_object(&reference.kind.key(&namespace, &name))? else {
            continue;
        };
        let objects = if reference.kind.is_role() {
            vec![source.clone()]
        } else {
            scope.plain_objects(&source)?
        };
        let is_role = |key: &ObjectKey| {
            key.group == kinds::RBAC_GROUP && matches!(&*key.kind, "Role" | "ClusterRole")
        };
        roles.extend(
            objects
                .into_iter()
                .filter(|object| is_role(object.key()))
                .map(|role| (role, source.key().clone())),
        );
    }
    Ok(roles)
}

impl State<'_> {
    pub(super) fn read_grant(
        &mut self,
        cluster: ClusterId,
        request: &Arc<RoleRequest>,
    ) -> Result<Grant, Failure> {
        let mut scope = Renderer::for_cluster(
            self.runtime,
            self.management.cache(),
            self.render_cache,
            cluster,
        );
        let roles = read_roles(&mut scope, request);
        for key in scope.into_reads() {
            self.controllers
                .access
                .readers
                .entry(key)
                .or_default()
                .insert(cluster);
        }
        Ok(Grant {
            request: request.clone(),
            roles: roles?,
        })
    }
}
