//! RoleRequest: roles for one tenant, in the clusters that a selector picks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cluster::structured_selector;
use super::{ClusterSelection, Manifest, ObjectKey, Selector, kinds, parse_at};
use crate::{Diagnostic, DiagnosticKind, Name};

/// A ServiceAccount of the management cluster, on whose behalf profiles deploy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant {
    pub namespace: Name,
    pub name: Name,
}

#[derive(Debug)]
pub struct RoleRequest {
    pub manifest: Arc<Manifest>,
    pub choice: ClusterSelection,
    pub tenant: Tenant,
    pub roles: Vec<RoleRef>,
    /// Whether a cluster that stops matching loses the roles. Sveltos's documentation says so on the page that
    /// still uses `spec.admin`, so this is set for requests in that form.
    pub revokes_on_unmatch: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RoleRef {
    pub kind: RoleRefKind,
    #[serde(default)]
    pub namespace: Name,
    pub name: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RoleRefKind {
    ConfigMap,
    Secret,
    Role,
    ClusterRole,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct RequestSpec {
    cluster_selector: Selector,
    service_account_name: Name,
    service_account_namespace: Name,
    role_refs: Vec<RoleRef>,
    expiration_seconds: Option<i64>,
    admin: Name,
}

impl Tenant {
    /// The ServiceAccount that represents the tenant in a managed cluster.
    pub fn account(&self) -> ObjectKey {
        ObjectKey::new(
            "",
            "ServiceAccount",
            "projectsveltos",
            &format!("{}--{}", self.namespace, self.name),
        )
    }
}

impl RoleRefKind {
    pub fn is_role(self) -> bool {
        matches!(self, Self::Role | Self::ClusterRole)
    }

    pub fn key(self, namespace: &str, name: &str) -> ObjectKey {
        let group = if self.is_role() {
            kinds::RBAC_GROUP
        } else {
            ""
        };
        ObjectKey::new(group, &format!("{self:?}"), namespace, name)
    }
}

impl RoleRequest {
    pub fn parse(
        manifest: &Arc<Manifest>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let origin = manifest.origin().key("spec");
        let spec: RequestSpec = parse_at(
            &structured_selector(manifest, warnings)?,
            &origin,
            "spec",
            warnings,
        )?;
        let mut tenant = Tenant {
            namespace: spec.service_account_namespace,
            name: spec.service_account_name,
        };
        let revokes_on_unmatch = tenant.name.is_empty() && !spec.admin.is_empty();
        if revokes_on_unmatch {
            tenant.name = spec.admin;
            if tenant.namespace.is_empty() {
                tenant.namespace = "default".into();
            }
            let help = format!(
                "write `serviceAccountName: {}` and `serviceAccountNamespace: {}`",
                tenant.name, tenant.namespace
            );
            warnings.push(
                Diagnostic::at(&origin.key("admin"), "today's Sveltos refuses spec.admin")
                    .about(DiagnosticKind::OtherVersion)
                    .help(help),
            );
        }
        for (field, value) in [
            ("serviceAccountName", &tenant.name),
            ("serviceAccountNamespace", &tenant.namespace),
        ] {
            if value.is_empty() {
                return Err(Diagnostic::at(&origin, format!("spec.{field} is missing"))
                    .help(format!("add `{field}`")));
            }
        }
        for (index, role) in spec.role_refs.iter().enumerate() {
            if !role.kind.is_role() {
                continue;
            }
            let cause = format!("today's Sveltos refuses a roleRef of kind {:?}", role.kind);
            let problem = Diagnostic::at(&origin.key("roleRefs").index(index), cause)
                .about(DiagnosticKind::OtherVersion);
            warnings.push(
                problem.help("put the role's YAML in a ConfigMap, and write `kind: ConfigMap`"),
            );
        }
        let choice = ClusterSelection::new(&spec.cluster_selector, &[], &Name::default());
        Ok(Self {
            manifest: manifest.clone(),
            choice,
            tenant,
            roles: spec.role_refs,
            revokes_on_unmatch,
        })
    }
}
