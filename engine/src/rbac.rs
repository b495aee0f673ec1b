//! Roles and bindings, and who may write what in the management cluster.

use std::sync::LazyLock;

use fleet_twin_model::InputCompleteness;
use fleet_twin_model::api::{ObjectKey, Profile, items, kinds};
use fleet_twin_model::event::UnknownKind;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::management::ManagementCluster;

/// The namespace and the name of a ServiceAccount.
type Account<'a> = (&'a str, &'a str);

const CONTROLLER_ACCOUNT: Account<'static> = ("projectsveltos", "addon-controller");
/// The role through which administrators widen the controller's rights.
pub(crate) const EXTRA_ROLE: &str = "addon-controller-role-extra";
/// The role that Sveltos installs for its controller.
pub(crate) const OWN_ROLE: &str = "addon-controller-role";
/// The kinds that the controller's own role lets it write.
const OWN_KINDS: &[&str] = &["ClusterProfile", "ClusterPromotion", "ClusterSet", "Set"];

/// The API groups that the controller's own role has always let it read.
const READABLE_GROUPS: &[&str] = &["projectsveltos.io", "cluster.x-k8s.io", "toolkit.fluxcd.io"];

/// Whether the controller may read `key`, given the rules of its roles that the input defines.
pub(crate) fn may_read<'a>(key: &ObjectKey, mut roles: impl Iterator<Item = &'a Value>) -> bool {
    key.is_secret()
        || key.kind == "ConfigMap"
        || READABLE_GROUPS.iter().any(|group| {
            key.group
                .strip_suffix(group)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        })
        || roles.any(|role| allows(role, "get", key))
}

/// Fails unless `profile` may use `verbs` on the Local object `key`. A tenant needs a binding. The
/// controller needs the extra role, which grants everything unless the input defines it.
pub(crate) fn authorize_local(
    management: &ManagementCluster,
    completeness: InputCompleteness,
    profile: &Profile,
    verbs: &[&str],
    key: &ObjectKey,
) -> Result<(), Failure> {
    let (account, roles) = match profile.tenant() {
        Some(tenant) => (tenant, roles_bound_to(management, tenant, &key.namespace)),
        None => match stored_role(management, "ClusterRole", "", EXTRA_ROLE) {
            Some(extra) if !OWN_KINDS.contains(&&*key.kind) => (CONTROLLER_ACCOUNT, vec![extra]),
            _ => return Ok(()),
        },
    };
    let is_allowed = |verb: &str| roles.iter().any(|role| allows(role, verb, key));
    let Some(verb) = verbs.iter().find(|verb| !is_allowed(verb)) else {
        return Ok(());
    };
    if completeness == InputCompleteness::Partial && roles.is_empty() {
        let (namespace, name) = account;
        return Err(Failure::unknown(
            UnknownKind::InputMissing,
            format!("the rights of ServiceAccount {namespace}/{name} are not in the input"),
            "add its roles and bindings",
        ));
    }
    Err(Failure::retriable(forbidden(account, verb, key)))
}

fn stored_role<'a>(
    management: &'a ManagementCluster,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Option<&'a Value> {
    let stored = management.get(&ObjectKey::new(kinds::RBAC_GROUP, kind, namespace, name))?;
    Some(stored.object.manifest.body())
}

/// The roles that the management cluster gives a ServiceAccount in `namespace`.
fn roles_bound_to<'a>(
    management: &'a ManagementCluster,
    account: Account<'_>,
    namespace: &str,
) -> Vec<&'a Value> {
    ["ClusterRoleBinding", "RoleBinding"]
        .into_iter()
        .flat_map(|kind| management.list(kind, ""))
        .map(|stored| &stored.object.manifest)
        .filter(|binding| {
            binding.key().namespace.is_empty() || binding.key().namespace == namespace
        })
        .filter_map(|binding| {
            let namespace = &binding.key().namespace;
            let (kind, name) = bound_role(binding.body(), namespace, account)?;
            stored_role(management, kind, namespace, name).or(built_in_role(kind, name))
        })
        .collect()
}

/// The resources that the role `edit` may write, by API group. It has no right to roles, quotas or anything without a namespace.
const EDITABLE: &[(&str, &str)] = &[
    (
        "",
        "configmaps events persistentvolumeclaims pods replicationcontrollers secrets serviceaccounts services",
    ),
    ("apps", "daemonsets deployments replicasets statefulsets"),
    ("autoscaling", "horizontalpodautoscalers"),
    ("batch", "cronjobs jobs"),
    ("coordination.k8s.io", "leases"),
    ("networking.k8s.io", "ingresses networkpolicies"),
    ("policy", "poddisruptionbudgets"),
];

/// A role that can write and that every cluster has, without what CRDs aggregate into it.
pub(crate) fn built_in_role(kind: &str, name: &str) -> Option<&'static Value> {
    static CLUSTER_ROLES: LazyLock<Value> = LazyLock::new(built_in_cluster_roles);
    match kind {
        "ClusterRole" => CLUSTER_ROLES.get(name),
        _ => None,
    }
}

fn built_in_cluster_roles() -> Value {
    const READ: &str = "get list watch";
    const WRITE: &str = "get list watch create update patch delete deletecollection";
    let rule = |verbs: &str, group: &str, resources: &str| {
        let words = |list: &str| list.split(' ').collect::<Value>();
        json!({"verbs": words(verbs), "apiGroups": [group], "resources": words(resources)})
    };
    let editable = EDITABLE.iter();
    let mut edit: Vec<_> = editable
        .map(|(group, resources)| rule(WRITE, group, resources))
        .collect();
    edit.push(rule(
        READ,
        "",
        "endpoints limitranges namespaces resourcequotas",
    ));
    let mut admin = edit.clone();
    admin.push(rule(WRITE, kinds::RBAC_GROUP, "rolebindings roles"));
    json!({
        "cluster-admin": {"rules": [rule("*", "*", "*")]},
        "admin": {"rules": admin},
        "edit": {"rules": edit},
    })
}

/// The kind and the name of the role that a binding in `namespace` gives a ServiceAccount, if that is
/// among its subjects.
pub(crate) fn bound_role<'a>(
    binding: &'a Value,
    namespace: &str,
    (account_namespace, account): Account<'_>,
) -> Option<(&'a str, &'a str)> {
    items(&binding["subjects"]).find(|subject| match subject["kind"].as_str() {
        Some("ServiceAccount") => {
            subject["name"] == account
                && subject["namespace"].as_str().unwrap_or(namespace) == account_namespace
        }
        Some("User") => {
            subject["name"] == format!("system:serviceaccount:{account_namespace}:{account}")
        }
        _ => subject["name"] == format!("system:serviceaccounts:{account_namespace}"),
    })?;
    Some((
        binding["roleRef"]["kind"].as_str()?,
        binding["roleRef"]["name"].as_str()?,
    ))
}

/// The API server's refusal. A key without a name stands for all objects of its kind.
pub(crate) fn forbidden((namespace, account): Account<'_>, verb: &str, key: &ObjectKey) -> String {
    let resource = kinds::plural(&key.kind);
    let name = if key.name.is_empty() {
        String::new()
    } else {
        format!(" \"{}\"", key.name)
    };
    let place = match &*key.namespace {
        "" => "at the cluster scope".to_owned(),
        namespace => format!("in the namespace \"{namespace}\""),
    };
    format!(
        "{resource}{name} is forbidden: User \"system:serviceaccount:{namespace}:{account}\" cannot {verb} \
         resource \"{resource}\" in API group \"{}\" {place}",
        key.group
    )
}

pub(crate) fn allows(role: &Value, verb: &str, key: &ObjectKey) -> bool {
    items(&role["rules"]).any(|rule| grants(rule, verb, key))
}

fn grants(rule: &Value, verb: &str, key: &ObjectKey) -> bool {
    let lists =
        |field: &str, wanted: &str| items(&rule[field]).any(|item| item == wanted || item == "*");
    lists("verbs", verb)
        && lists("apiGroups", &key.group)
        && lists("resources", &kinds::plural(&key.kind))
        && (items(&rule["resourceNames"]).next().is_none() || lists("resourceNames", &key.name))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("apps", "Deployment", [true, true, true])]
    #[case(kinds::RBAC_GROUP, "RoleBinding", [false, true, true])]
    #[case(kinds::RBAC_GROUP, "ClusterRole", [false, false, true])]
    #[case("", "Namespace", [false, false, true])]
    #[case("", "ResourceQuota", [false, false, true])]
    #[case(kinds::CONFIG_GROUP, "Profile", [false, false, true])]
    fn the_built_in_roles_differ_in_what_they_create(
        #[case] group: &str,
        #[case] kind: &str,
        #[case] may: [bool; 3],
    ) {
        let key = ObjectKey::new(group, kind, "team", "it");
        let roles = ["edit", "admin", "cluster-admin"]
            .map(|name| built_in_role("ClusterRole", name).unwrap());
        assert_eq!(roles.map(|role| allows(role, "create", &key)), may);
    }
}
