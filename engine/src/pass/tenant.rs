//! What a tenant's profile may do in a managed cluster.
//!
//! Sveltos uses the tenant's kubeconfig there, and leaves the refusing to the API server. Backends have full
//! rights, so a pass reads the cluster's roles and bindings once, and refuses in the API server's words.

mod escalation;

use std::sync::Arc;

use fleet_twin_model::World;
use fleet_twin_model::api::{ObjectKey, ReleaseKey, Tenant, kinds};
use fleet_twin_model::event::UnknownKind;
use fleet_twin_model::job::{ApplyRequest, Gap, ListRequest, Operation, Reply};
use serde_json::Value;

use super::Pass;
use crate::failure::Failure;
use crate::rbac::{allows, bound_role, built_in_role, forbidden};

/// The tenant name that stands for Sveltos's own rights.
const NO_TENANT: &str = "kubernetes-admin";

pub(super) struct Rights {
    account: ObjectKey,
    /// Each bound role, and the namespace that it holds in; empty for all.
    roles: Vec<(String, Value)>,
}

impl Rights {
    fn allow(&self, verb: &str, key: &ObjectKey) -> bool {
        // A namespace counts as being in itself, except while it is created.
        let place = if key.kind == "Namespace" && verb != "create" {
            &key.name
        } else {
            &key.namespace
        };
        self.roles
            .iter()
            .any(|(scope, role)| (scope.is_empty() || **place == *scope) && allows(role, verb, key))
    }

    fn require(&self, verbs: &[&str], key: &ObjectKey) -> Result<(), Failure> {
        let refused = verbs.iter().find(|verb| !self.allow(verb, key));
        let account = (&*self.account.namespace, &*self.account.name);
        refused.map_or(Ok(()), |verb| {
            Err(Failure::retriable(forbidden(account, verb, key)))
        })
    }

    /// Helm keeps a release's revisions in Secrets of its namespace.
    fn require_for_release(&self, verbs: &[&str], release: &ReleaseKey) -> Result<(), Failure> {
        self.require(
            verbs,
            &ObjectKey::new("", "Secret", release.namespace(), ""),
        )
    }
}

impl Pass {
    /// Runs `operation` as far as the tenant's rights go. Pruning uses Sveltos's own.
    pub(super) async fn call_as(
        &self,
        (namespace, name): (&str, &str),
        operation: Operation,
    ) -> Result<Reply, Failure> {
        use Operation::{Delete, Kustomize, ListOwned, ReadSource, SetOwner};
        if name == NO_TENANT
            || matches!(
                operation,
                ListOwned(_) | Delete(_) | SetOwner(..) | ReadSource(..) | Kustomize(_)
            )
        {
            return self.call_with_full_rights(operation).await;
        }
        let rights = self
            .rights(&Tenant {
                namespace: namespace.into(),
                name: name.into(),
            })
            .await?;
        let mut deployed = None;
        match &operation {
            Operation::Get(key) => rights.require(&["get"], key)?,
            Operation::Apply(request) => self.authorize_apply(rights, request).await?,
            Operation::List(ListRequest {
                group,
                kind,
                namespace,
            }) => {
                let (group, kind, namespace) = (group.clone(), kind.clone(), namespace.clone());
                rights.require(
                    &["list"],
                    &ObjectKey {
                        group,
                        kind,
                        namespace,
                        name: Default::default(),
                    },
                )?;
            }
            Operation::Install(request) | Operation::Upgrade(request) => {
                rights.require_for_release(&["create", "update"], &request.release)?;
                if request.options.install_options.create_namespace != Some(false) {
                    self.authorize_namespace(rights, request.release.namespace())
                        .await?;
                }
                deployed = Some(request.release.clone());
            }
            Operation::Uninstall { release, .. } => {
                rights.require_for_release(&["update", "delete"], release)?;
                for key in self.objects_of(release).await? {
                    rights.require(&["delete"], &key)?;
                }
            }
            Operation::DropRevision(release) => rights.require_for_release(&["delete"], release)?,
            Operation::ReadRelease(release)
            | Operation::ListRelease(release)
            | Operation::Test(release) => {
                rights.require_for_release(&["list"], release)?;
            }
            _ => {}
        }
        let reply = self.call_with_full_rights(operation).await?;
        if let Some(release) = deployed {
            self.review_release(rights, &release).await?;
        }
        Ok(reply)
    }

    /// Sveltos reads the object's namespace first, unless the reference skips creating it.
    async fn authorize_apply(
        &self,
        rights: &Rights,
        request: &ApplyRequest,
    ) -> Result<(), Failure> {
        let key = request.manifest.key();
        if request.create_namespace && !request.dry_run && !key.namespace.is_empty() {
            rights.require(
                &["get"],
                &ObjectKey::new("", "Namespace", "", &key.namespace),
            )?;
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
        self.authorize_creation(
            rights,
            Arc::new(ObjectKey::new("", "Namespace", "", namespace)),
        )
        .await
    }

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

    async fn objects_of(&self, release: &ReleaseKey) -> Result<Vec<Arc<ObjectKey>>, Failure> {
        Ok(
            match self
                .call_with_full_rights(Operation::ListRelease(release.clone()))
                .await?
            {
                Reply::Objects(objects) => objects
                    .iter()
                    .map(|object| object.manifest.key().clone())
                    .collect(),
                _ => Vec::new(),
            },
        )
    }

    /// Only the backend knows what a chart holds, so that is held against the rights afterwards.
    async fn review_release(&self, rights: &Rights, release: &ReleaseKey) -> Result<(), Failure> {
        if rights.allow(
            "*",
            &ObjectKey {
                group: "*".into(),
                ..ObjectKey::first_of("*")
            },
        ) {
            return Ok(());
        }
        for key in self.objects_of(release).await? {
            if let Err(refusal) = rights.require(&["get", "create", "patch"], &key) {
                let cause = format!(
                    "release {release} would fail part of the way: {}",
                    refusal.message()
                );
                return Err(Failure::unknown(
                    UnknownKind::ClusterState,
                    cause,
                    "grant the tenant that right in its RoleRequest",
                ));
            }
        }
        let request = ListRequest {
            group: "".into(),
            kind: "ConfigMap".into(),
            namespace: release.namespace().into(),
        };
        let Reply::Partial(_, gaps) = self.call_with_full_rights(Operation::List(request)).await?
        else {
            return Ok(());
        };
        let Some((_, gap)) = gaps.into_iter().find(|(gap, _)| *gap == Gap::ChartObjects) else {
            return Ok(());
        };
        let cause =
            format!("only the workloads of release {release} are held against its tenant's rights");
        self.with(|state| match state.settings.world {
            World::Open => Err(Failure::unknown(UnknownKind::InputMissing, cause, gap.help)),
            World::Closed => {
                state.note(format!("{cause}; {}", gap.help));
                Ok(())
            }
        })
    }

    async fn rights(&self, tenant: &Tenant) -> Result<&Rights, Failure> {
        if let Some(rights) = self.rights.get() {
            return Ok(rights);
        }
        self.with(|state| state.require_kubeconfig(self.cluster, tenant))?;
        let mut listed = Vec::new();
        for kind in ["ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role"] {
            let request = ListRequest {
                group: kinds::RBAC_GROUP.into(),
                kind: kind.into(),
                namespace: "".into(),
            };
            listed.push(
                match self.call_with_full_rights(Operation::List(request)).await? {
                    Reply::Listed(objects) | Reply::Partial(objects, _) => {
                        objects.unwrap_or_default()
                    }
                    other => unreachable!(
                        "a backend answers this operation with a listing, not {other:?}"
                    ),
                },
            );
        }
        let account = tenant.account();
        let namespace_of = |object: &Value| {
            object["metadata"]["namespace"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let roles = listed[..2].iter().flatten().filter_map(|binding| {
            let scope = namespace_of(binding);
            let (kind, name) = bound_role(binding, &scope, (&account.namespace, &account.name))?;
            let (candidates, place) = if kind == "Role" {
                (&listed[3], &*scope)
            } else {
                (&listed[2], "")
            };
            let role = candidates
                .iter()
                .find(|role| role["metadata"]["name"] == name && namespace_of(role) == place);
            let role = role.or(built_in_role(kind, name))?.clone();
            Some((scope, role))
        });
        let roles = roles.collect();
        Ok(self.rights.get_or_init(|| Rights { account, roles }))
    }
}
