//! The ServiceAccounts, roles and bindings that RoleRequests need in a cluster.
//!
//! Mirrors access-manager's `controllers/deployer_utils.go`, and libsveltos's `lib/roles`.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Hidden, Manifest, ObjectKey, RoleRequest, kinds};
use serde_json::{Value, json};

use super::{Failures, Key};
use crate::failure::Failure;
use crate::management::uid;
use crate::render::Renderer;

/// The roles that one request gives its tenant in one cluster.
pub(super) struct Grant {
    pub request: Arc<RoleRequest>,
    roles: Vec<Role>,
}

/// A Role or a ClusterRole.
struct Role {
    manifest: Arc<Manifest>,
    /// The object of the management cluster that the role was read from.
    source: Key,
}

impl Grant {
    /// A reference to something that does not exist is skipped, and so is any object that is not a role.
    pub fn read(renderer: &mut Renderer<'_>, request: &Arc<RoleRequest>) -> Result<Self, Failure> {
        let mut roles = Vec::new();
        for (index, reference) in request.roles.iter().enumerate() {
            let origin = request
                .manifest
                .origin()
                .key("spec")
                .key("roleRefs")
                .index(index);
            let (namespace, name) =
                renderer.render_reference(&reference.namespace, &reference.name, &origin)?;
            let Some(source) = renderer.data_object(&reference.kind.key(&namespace, &name))? else {
                continue;
            };
            let objects = if reference.kind.is_role() {
                vec![source.clone()]
            } else {
                renderer.plain_objects(&source)?
            };
            for manifest in objects {
                let key = manifest.key();
                if key.group == kinds::RBAC_GROUP && matches!(&*key.kind, "Role" | "ClusterRole") {
                    roles.push(Role {
                        manifest,
                        source: source.key().clone(),
                    });
                }
            }
        }
        Ok(Self {
            request: request.clone(),
            roles,
        })
    }
}

#[derive(Default)]
pub(super) struct DesiredObjects {
    /// The objects in the order of writing, each after the key of a request that needs it.
    pub objects: Vec<(Key, Arc<Manifest>)>,
    pub conflicts: Failures,
    pub notes: Vec<String>,
}

/// The requests that share an object. There is at least one.
type Owners<'a> = Vec<&'a RoleRequest>;

impl DesiredObjects {
    pub fn of(grants: &BTreeMap<Key, Grant>) -> Self {
        let mut desired = Self::default();
        let mut accounts: BTreeMap<ObjectKey, Owners<'_>> = BTreeMap::new();
        let mut roles: BTreeMap<&Key, (&Role, Owners<'_>)> = BTreeMap::new();
        for (request_key, grant) in grants {
            let request = &*grant.request;
            accounts
                .entry(request.tenant.account())
                .or_default()
                .push(request);
            for role in &grant.roles {
                let key = role.manifest.key();
                let (first, owners) = roles.entry(key).or_insert((role, Vec::new()));
                if first.source == role.source {
                    owners.push(request);
                } else {
                    let message =
                        format!("conflict: {key} is deployed because of {}", first.source);
                    desired
                        .conflicts
                        .insert(request_key.clone(), message.into());
                }
            }
        }
        for (key, owners) in &accounts {
            desired.add(key, owners, service_account(key, owners));
        }
        for (key, (role, owners)) in &roles {
            desired.add(key, owners, role_and_binding(role, owners));
        }
        desired
    }

    fn add(
        &mut self,
        key: &ObjectKey,
        owners: &[&RoleRequest],
        objects: Result<Vec<Arc<Manifest>>, Diagnostic>,
    ) {
        let last = last_owner(owners);
        if owners.iter().any(|other| other.tenant != last.tenant) {
            self.notes.push(format!(
                "{key} is requested for several tenants, and its binding names only the one written last"
            ));
        }
        let request = last.manifest.key();
        match objects {
            Ok(objects) => self
                .objects
                .extend(objects.into_iter().map(|object| (request.clone(), object))),
            Err(problem) => {
                self.conflicts
                    .insert(request.clone(), problem.to_string().into());
            }
        }
    }
}

fn last_owner<'a>(owners: &[&'a RoleRequest]) -> &'a RoleRequest {
    owners
        .last()
        .expect("the request that first names an object owns it")
}

fn metadata(key: &ObjectKey) -> Value {
    json!({
        "name": key.name,
        "namespace": key.namespace,
        "labels": {"projectsveltos.io/role-request": "ok"},
    })
}

fn owned_metadata(key: &ObjectKey, owners: &[&RoleRequest]) -> Value {
    let references = owners.iter().map(|owner| {
        let key = owner.manifest.key();
        json!({
            "apiVersion": format!("{}/v1beta1", key.group),
            "kind": key.kind,
            "name": key.name,
            "uid": uid(key),
        })
    });
    let mut metadata = metadata(key);
    metadata["ownerReferences"] = references.collect();
    metadata
}

fn service_account(
    key: &ObjectKey,
    owners: &[&RoleRequest],
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    let metadata = owned_metadata(key, owners);
    let body = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
    let origin = last_owner(owners).manifest.origin().clone();
    Ok(vec![Manifest::new(body, origin, Hidden::default())?])
}

/// The role, and its binding to the tenant of its last owner.
fn role_and_binding(
    role: &Role,
    owners: &[&RoleRequest],
) -> Result<Vec<Arc<Manifest>>, Diagnostic> {
    let key = role.manifest.key();
    let last = last_owner(owners);
    let mut role_metadata = owned_metadata(key, owners);
    role_metadata["annotations"] = json!({
        "projectsveltos.io/reference-kind": role.source.kind,
        "projectsveltos.io/reference-name": role.source.name,
        "projectsveltos.io/reference-namespace": role.source.namespace,
    });
    let account = last.tenant.account();
    let binding = json!({
        "apiVersion": format!("{}/v1", kinds::RBAC_GROUP),
        "kind": format!("{}Binding", key.kind),
        "metadata": metadata(key),
        "roleRef": {"apiGroup": kinds::RBAC_GROUP, "kind": key.kind, "name": key.name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
    });
    let patch = json!({"metadata": role_metadata});
    Ok(vec![
        role.manifest
            .merge_patched(&patch, role.manifest.origin())?,
        Manifest::new(binding, last.manifest.origin().clone(), Hidden::default())?,
    ])
}
