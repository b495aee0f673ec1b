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
    /// The verb `escalate` lifts the rule for a role, and `bind` for a binding.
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
                let text =
                    |field: &str| object.body()["roleRef"][field].as_str().unwrap_or_default();
                let role = ObjectKey::new(
                    kinds::RBAC_GROUP,
                    text("kind"),
                    &key.namespace,
                    text("name"),
                );
                if rights.allow(
                    "bind",
                    &ObjectKey {
                        namespace: key.namespace.clone(),
                        ..role.clone()
                    },
                ) {
                    return Ok(());
                }
                self.bound_role(role).await?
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
            rights.account.namespace,
            rights.account.name
        )))
    }

    async fn bound_role(&self, key: ObjectKey) -> Result<Value, Failure> {
        let key = Arc::new(key);
        match self
            .call_with_full_rights(Operation::Get(key.clone()))
            .await?
        {
            Reply::Objects(found) if !found.is_empty() => Ok(found[0].manifest.body().clone()),
            _ if let Some(role) = built_in_role(&key.kind, &key.name) => Ok(role.clone()),
            _ if key.kind == "Role" => Err(Failure::retriable(format!(
                "the {key} of a binding is not found"
            ))),
            _ => Err(Failure::unknown(
                UnknownKind::ClusterState,
                format!("a tenant binds {key}, whose rules are not known"),
                "grant the tenant `bind` on it, or apply the role with a step inside the clusters",
            )),
        }
    }
}

impl Rights {
    /// Whether each right that `rule` would give in `namespace` is given there by some rule of the tenant's.
    fn cover(&self, namespace: &str, rule: &Value) -> bool {
        let roles = self
            .roles
            .iter()
            .filter(|(scope, _)| scope.is_empty() || scope == namespace);
        let held: Vec<&Value> = roles.flat_map(|(_, role)| items(&role["rules"])).collect();
        let fields: &[&str] = match items(&rule["nonResourceURLs"]).next() {
            Some(_) => &["verbs", "nonResourceURLs"],
            None => &["verbs", "apiGroups", "resources", "resourceNames"],
        };
        is_covered(rule, fields, &held)
    }
}

/// Whether every combination of the rule's values in `fields` is in one of the rules `held`.
fn is_covered(rule: &Value, fields: &[&str], held: &[&Value]) -> bool {
    let Some((&field, rest)) = fields.split_first() else {
        return !held.is_empty();
    };
    let is_unlimited =
        |rule: &Value| field == "resourceNames" && items(&rule[field]).next().is_none();
    let mut wanted = items(&rule[field]).chain(is_unlimited(rule).then_some(&Value::Null));
    wanted.all(|value| {
        let gives = |own: &&Value| {
            is_unlimited(own) || items(&own[field]).any(|it| it == value || it == "*")
        };
        is_covered(
            rule,
            rest,
            &held.iter().copied().filter(gives).collect::<Vec<_>>(),
        )
    })
}
