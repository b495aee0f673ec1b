//! An API server lets nobody write a role or a binding that grants more than they hold.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, items, kinds};
use fleet_twin_model::event::UnknownKind;
use fleet_twin_model::job::{Operation, Reply};
use serde_json::Value;

use super::{Pass, Rights};
use crate::failure::Failure;
use crate::rbac::built_in_role;

impl Pass {
    /// The verb `escalate` lifts the rule for a role, and `bind` lifts it for a binding.
    pub(super) async fn authorize_grant(
        &self,
        rights: &Rights,
        object: &Manifest,
    ) -> Result<(), Failure> {
        let key = object.key();
        let role = match (&*key.group, &*key.kind) {
            (kinds::RBAC_GROUP, "Role" | "ClusterRole") if !rights.allow("escalate", key) => {
                object.body().clone()
            }
            (kinds::RBAC_GROUP, "RoleBinding" | "ClusterRoleBinding") => {
                let role = referenced_role(object);
                let role_in_namespace_of_binding = ObjectKey {
                    namespace: key.namespace.clone(),
                    ..role.clone()
                };
                if rights.allow("bind", &role_in_namespace_of_binding) {
                    return Ok(());
                }
                self.read_role(role).await?
            }
            _ => return Ok(()),
        };
        if items(&role["rules"]).all(|rule| rights.cover(&key.namespace, rule)) {
            return Ok(());
        }
        Err(Failure::retriable(format!(
            "{}.{} \"{}\" is forbidden: user \"system:serviceaccount:{}:{}\" is attempting to grant RBAC \
             permissions not currently held",
            kinds::plural(&key.kind),
            key.group,
            key.name,
            rights.account().namespace,
            rights.account().name
        )))
    }

    async fn read_role(&self, key: ObjectKey) -> Result<Value, Failure> {
        let key = Arc::new(key);
        let reply = self
            .call_with_full_rights(Operation::Get(key.clone()))
            .await?;
        if let Reply::Objects(found) = &reply
            && let Some(role) = found.first()
        {
            return Ok(role.manifest.body().clone());
        }
        if let Some(role) = built_in_role(&key.kind, &key.name) {
            return Ok(role.clone());
        }
        if key.kind == "Role" {
            return Err(Failure::retriable(format!(
                "the {key} of a binding is not found"
            )));
        }
        Err(Failure::unknown(
            UnknownKind::ClusterState,
            format!("a tenant binds {key}, whose rules are not known"),
            "grant the tenant `bind` on it, or apply the role with a step inside the clusters",
        ))
    }
}

/// The key of the role in a binding's `roleRef`.
fn referenced_role(binding: &Manifest) -> ObjectKey {
    let field = |name: &str| binding.body()["roleRef"][name].as_str().unwrap_or_default();
    let namespace = &binding.key().namespace;
    ObjectKey::new(kinds::RBAC_GROUP, field("kind"), namespace, field("name"))
}
