//! The roles that a managed cluster binds to a tenant's ServiceAccount.

use fleet_twin_model::api::{ObjectKey, ReleaseKey, items};
use serde_json::Value;

use crate::failure::Failure;
use crate::rbac::{allows, bound_role, built_in_role, forbidden};

/// A cluster's RBAC objects.
pub(super) struct RbacObjects {
    pub cluster_role_bindings: Vec<Value>,
    pub role_bindings: Vec<Value>,
    pub cluster_roles: Vec<Value>,
    pub roles: Vec<Value>,
}

impl RbacObjects {
    /// The role that a binding in `namespace` refers to.
    fn role(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        let is_named = |role: &Value, namespace: &str| {
            role["metadata"]["name"] == name && namespace_of(role) == namespace
        };
        let listed = match kind {
            "Role" => self.roles.iter().find(|role| is_named(role, namespace)),
            _ => self.cluster_roles.iter().find(|role| is_named(role, "")),
        };
        listed.or(built_in_role(kind, name))
    }
}

fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

pub(in crate::addon::pass) struct Rights {
    account: ObjectKey,
    roles: Vec<BoundRole>,
}

struct BoundRole {
    /// The namespace in which the role holds, or an empty one if it holds in all.
    namespace: String,
    role: Value,
}

impl Rights {
    pub(super) fn of(account: ObjectKey, objects: &RbacObjects) -> Self {
        let bindings = objects
            .cluster_role_bindings
            .iter()
            .chain(&objects.role_bindings);
        let roles = bindings.filter_map(|binding| {
            let namespace = namespace_of(binding);
            let (kind, name) = bound_role(binding, namespace, (&account.namespace, &account.name))?;
            Some(BoundRole {
                namespace: namespace.to_owned(),
                role: objects.role(kind, namespace, name)?.clone(),
            })
        });
        let roles = roles.collect();
        Self { account, roles }
    }

    pub(super) fn account(&self) -> &ObjectKey {
        &self.account
    }

    fn roles_in(&self, namespace: &str) -> impl Iterator<Item = &Value> {
        self.roles
            .iter()
            .filter(move |bound| bound.namespace.is_empty() || bound.namespace == namespace)
            .map(|bound| &bound.role)
    }

    pub(super) fn allow(&self, verb: &str, key: &ObjectKey) -> bool {
        // A namespace counts as being in itself, except while it is created.
        let namespace = if key.kind == "Namespace" && verb != "create" {
            &key.name
        } else {
            &key.namespace
        };
        self.roles_in(namespace).any(|role| allows(role, verb, key))
    }

    pub(super) fn allow_everything(&self) -> bool {
        let everything = ObjectKey {
            group: "*".into(),
            ..ObjectKey::first_of("*")
        };
        self.allow("*", &everything)
    }

    /// Fails as an API server does for the first of `verbs` that is not allowed.
    pub(super) fn require(&self, verbs: &[&str], key: &ObjectKey) -> Result<(), Failure> {
        let account = (&*self.account.namespace, &*self.account.name);
        match verbs.iter().find(|verb| !self.allow(verb, key)) {
            Some(verb) => Err(Failure::retriable(forbidden(account, verb, key))),
            None => Ok(()),
        }
    }

    /// Helm keeps a release's revisions in Secrets of its namespace.
    pub(super) fn require_for_release(
        &self,
        verbs: &[&str],
        release: &ReleaseKey,
    ) -> Result<(), Failure> {
        self.require(
            verbs,
            &ObjectKey::new("", "Secret", release.namespace(), ""),
        )
    }

    /// Whether each right that `rule` would give in `namespace` is given there by some rule of the tenant's.
    pub(super) fn cover(&self, namespace: &str, rule: &Value) -> bool {
        let roles = self.roles_in(namespace);
        let held: Vec<&Value> = roles.flat_map(|role| items(&role["rules"])).collect();
        let fields: &[&str] = match items(&rule["nonResourceURLs"]).next() {
            Some(_) => &["verbs", "nonResourceURLs"],
            None => &["verbs", "apiGroups", "resources", "resourceNames"],
        };
        is_covered(rule, fields, &held)
    }
}

/// Whether every combination of the rule's values in `fields` is in one of the rules `held`.
fn is_covered(rule: &Value, fields: &[&str], held: &[&Value]) -> bool {
    let Some((&field, other_fields)) = fields.split_first() else {
        return !held.is_empty();
    };
    // A rule without `resourceNames` is for objects of any name, for which null stands here.
    let is_for_any_name =
        |rule: &Value| field == "resourceNames" && items(&rule[field]).next().is_none();
    let mut wanted = items(&rule[field]).chain(is_for_any_name(rule).then_some(&Value::Null));
    wanted.all(|value| {
        let gives_value = |own: &&Value| {
            is_for_any_name(own) || items(&own[field]).any(|item| item == value || item == "*")
        };
        let giving: Vec<_> = held.iter().copied().filter(gives_value).collect();
        is_covered(rule, other_fields, &giving)
    })
}
