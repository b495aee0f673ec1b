//! What a tenant's profile may do in a managed cluster.
//!
//! Sveltos uses the tenant's kubeconfig there, and leaves the refusing to the API server. Backends have full
//! rights, so a pass reads the cluster's roles and bindings once, and refuses in the API server's words.

mod escalation;
mod rights;

use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, ObjectKey, ReleaseKey, Tenant, kinds};
use fleet_twin_model::event::UnknownKind;
use fleet_twin_model::job::{ApplyRequest, ListRequest, ListingGap, Operation, Reply};
use fleet_twin_model::{InputCompleteness, Name};
use serde_json::Value;

use self::rights::RbacObjects;
pub(super) use self::rights::Rights;
use super::Pass;
use crate::failure::Failure;

/// The tenant name that stands for Sveltos's own rights.
const NO_TENANT: &str = "kubernetes-admin";

impl Pass {
    /// Runs `operation` as far as the rights of the tenant with this namespace and name go.
    pub(super) async fn call_as_tenant(
        &self,
        namespace: &str,
        name: &str,
        operation: Operation,
    ) -> Result<Reply, Failure> {
        if name == NO_TENANT || uses_sveltos_rights(&operation) {
            return self.call_with_full_rights(operation).await;
        }
        let tenant = Tenant {
            namespace: namespace.into(),
            name: name.into(),
        };
        let rights = self.rights_of(&tenant).await?;
        self.authorize(rights, &operation).await?;
        let deployed = match &operation {
            Operation::Install(request) | Operation::Upgrade(request) => {
                Some(request.release.clone())
            }
            _ => None,
        };
        let reply = self.call_with_full_rights(operation).await?;
        if let Some(release) = deployed {
            self.authorize_release_content(rights, &release).await?;
        }
        Ok(reply)
    }

    async fn authorize(&self, rights: &Rights, operation: &Operation) -> Result<(), Failure> {
        match operation {
            Operation::Get(key) => rights.require(&["get"], key),
            Operation::Apply(request) => self.authorize_apply(rights, request).await,
            Operation::List(request) => {
                let all_of_kind = ObjectKey {
                    group: request.group.clone(),
                    kind: request.kind.clone(),
                    namespace: request.namespace.clone(),
                    name: Name::default(),
                };
                rights.require(&["list"], &all_of_kind)
            }
            Operation::Install(request) | Operation::Upgrade(request) => {
                rights.require_for_release(&["create", "update"], &request.release)?;
                if request.options.install_options.create_namespace != Some(false) {
                    self.authorize_namespace(rights, request.release.namespace())
                        .await?;
                }
                Ok(())
            }
            Operation::Uninstall { release, .. } => {
                rights.require_for_release(&["update", "delete"], release)?;
                for object in self.all_objects_of(release).await? {
                    rights.require(&["delete"], object.manifest.key())?;
                }
                Ok(())
            }
            Operation::DropRevision(release) => rights.require_for_release(&["delete"], release),
            Operation::ReadRelease(release)
            | Operation::ListRelease(release)
            | Operation::Test(release) => rights.require_for_release(&["list"], release),
            _ => Ok(()),
        }
    }

    /// Sveltos reads the object's namespace first, unless the reference skips creating it.
    async fn authorize_apply(
        &self,
        rights: &Rights,
        request: &ApplyRequest,
    ) -> Result<(), Failure> {
        let key = request.manifest.key();
        if request.create_namespace && !request.dry_run && !key.namespace.is_empty() {
            rights.require(&["get"], &namespace_key(&key.namespace))?;
            self.authorize_namespace(rights, &key.namespace).await?;
        }
        rights.require(&["patch"], key)?;
        self.authorize_creation(rights, key.clone()).await?;
        self.authorize_grant(rights, &request.manifest).await
    }

    async fn authorize_namespace(&self, rights: &Rights, namespace: &str) -> Result<(), Failure> {
        if kinds::is_built_in_namespace(namespace) {
            return Ok(());
        }
        self.authorize_creation(rights, Arc::new(namespace_key(namespace)))
            .await
    }

    /// The right to create is needed only if the object does not exist.
    async fn authorize_creation(
        &self,
        rights: &Rights,
        key: Arc<ObjectKey>,
    ) -> Result<(), Failure> {
        let Err(refusal) = rights.require(&["create"], &key) else {
            return Ok(());
        };
        match self.call_with_full_rights(Operation::Get(key)).await? {
            Reply::Objects(found) if found.is_empty() => Err(refusal),
            _ => Ok(()),
        }
    }

    async fn all_objects_of(&self, release: &ReleaseKey) -> Result<Vec<LiveObject>, Failure> {
        let operation = Operation::ListRelease(release.clone());
        match self.call_with_full_rights(operation).await? {
            Reply::Objects(objects) => Ok(objects),
            _ => Ok(Vec::new()),
        }
    }

    /// Only the backend knows what a chart holds, so that is held against the rights after the deployment.
    async fn authorize_release_content(
        &self,
        rights: &Rights,
        release: &ReleaseKey,
    ) -> Result<(), Failure> {
        if rights.allow_everything() {
            return Ok(());
        }
        for object in self.all_objects_of(release).await? {
            if let Err(refusal) = rights.require(&["get", "create", "patch"], object.manifest.key())
            {
                return Err(Failure::unknown(
                    UnknownKind::ClusterState,
                    format!(
                        "release {release} would fail part of the way: {}",
                        refusal.message()
                    ),
                    "grant the tenant that right in its RoleRequest",
                ));
            }
        }
        self.report_unseen_chart_objects(release).await
    }

    /// A listing of any kind but a workload says whether the backend knows only a chart's workloads.
    async fn report_unseen_chart_objects(&self, release: &ReleaseKey) -> Result<(), Failure> {
        let request = ListRequest {
            group: "".into(),
            kind: "ConfigMap".into(),
            namespace: release.namespace().into(),
        };
        let Reply::Partial(_, gaps) = self.call_with_full_rights(Operation::List(request)).await?
        else {
            return Ok(());
        };
        let Some((_, unknown)) = gaps
            .into_iter()
            .find(|(gap, _)| *gap == ListingGap::ChartObjects)
        else {
            return Ok(());
        };
        let cause =
            format!("only the workloads of release {release} are held against its tenant's rights");
        match self.with(|context| context.runtime.settings().completeness) {
            InputCompleteness::Partial => Err(Failure::unknown(
                UnknownKind::InputMissing,
                cause,
                unknown.help,
            )),
            InputCompleteness::Complete => {
                self.note(format!("{cause}; {}", unknown.help));
                Ok(())
            }
        }
    }

    async fn rights_of(&self, tenant: &Tenant) -> Result<&Rights, Failure> {
        if let Some(rights) = self.tenant_rights.get() {
            return Ok(rights);
        }
        self.with(|context| {
            context.others.require_tenant_kubeconfig(
                context.runtime,
                context.management,
                self.cluster,
                tenant,
            )
        })?;
        let objects = RbacObjects {
            cluster_role_bindings: self.list_rbac("ClusterRoleBinding").await?,
            role_bindings: self.list_rbac("RoleBinding").await?,
            cluster_roles: self.list_rbac("ClusterRole").await?,
            roles: self.list_rbac("Role").await?,
        };
        Ok(self
            .tenant_rights
            .get_or_init(|| Rights::of(tenant.account(), &objects)))
    }

    async fn list_rbac(&self, kind: &str) -> Result<Vec<Value>, Failure> {
        let request = ListRequest {
            group: kinds::RBAC_GROUP.into(),
            kind: kind.into(),
            namespace: "".into(),
        };
        match self.call_with_full_rights(Operation::List(request)).await? {
            Reply::Listed(objects) | Reply::Partial(objects, _) => Ok(objects.unwrap_or_default()),
            other => unreachable!("a backend answers this operation with a listing, not {other:?}"),
        }
    }
}

/// Sveltos prunes objects and reads sources with its own rights.
fn uses_sveltos_rights(operation: &Operation) -> bool {
    use Operation::{Delete, Kustomize, ListOwned, ReadSource, SetOwner};
    matches!(
        operation,
        ListOwned(_) | Delete(_) | SetOwner(..) | ReadSource(..) | Kustomize(_)
    )
}

fn namespace_key(name: &str) -> ObjectKey {
    ObjectKey::new("", "Namespace", "", name)
}
