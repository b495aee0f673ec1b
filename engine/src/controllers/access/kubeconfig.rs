//! A tenant's kubeconfig for a cluster, which is a Secret of the management cluster.

use fleet_twin_model::api::{Manifest, ObjectKey, RoleRequest, Tenant};
use fleet_twin_model::event::{ClusterId, UnknownKind};
use fleet_twin_model::{Duration, World};
use serde_json::{Value, json};

use crate::controllers::names::hashed;
use crate::controllers::{Controllers, State};
use crate::failure::Failure;
use crate::management::{ManagementCluster, Writer};
use crate::runtime::Runtime;

const DEFAULT_LIFETIME: u64 = 365 * 24 * 3600;

/// The Secret of the management cluster that holds a tenant's kubeconfig for a cluster.
pub(super) fn kubeconfig_key(cluster: &ObjectKey, tenant: &Tenant) -> ObjectKey {
    let hash = hashed(&format!(
        "{}{}{}",
        cluster.name, tenant.namespace, tenant.name
    ));
    ObjectKey::new("", "Secret", &cluster.namespace, &format!("sveltos-{hash}"))
}

impl State<'_> {
    /// No token is requested, so the kubeconfig is a stand-in.
    pub(super) fn issue_kubeconfig(&mut self, cluster: ClusterId, request: &RoleRequest) {
        let (cluster, tenant) = (&self.runtime.clusters[cluster].key, &request.tenant);
        let key = kubeconfig_key(cluster, tenant);
        let lifetime = request.manifest.body()["spec"]["expirationSeconds"]
            .as_u64()
            .unwrap_or(DEFAULT_LIFETIME);
        let labels = json!({
            "projectsveltos.io/role-cluster": cluster.name,
            "projectsveltos.io/role-service-account-name": tenant.name,
            "projectsveltos.io/role-service-account-namespace": tenant.namespace,
        });
        let secret: Value = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": key.name, "namespace": key.namespace, "labels": labels},
            "stringData": {"kubeconfig": "simulated", "expirationTime": (self.runtime.now() + Duration::seconds(lifetime)).timestamp()},
        });
        let secret = Manifest::generated(secret, request.manifest.origin().clone());
        if let Err(problem) = self
            .management
            .apply(self.runtime, &secret, Writer::Controller)
        {
            self.runtime.note(problem.to_string());
        }
    }
}

impl Controllers {
    /// Fails as a tenant's profile does on a cluster that no request has given it a kubeconfig for.
    pub fn require_kubeconfig(
        &self,
        runtime: &Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
        tenant: &Tenant,
    ) -> Result<(), Failure> {
        let is_requested = self
            .access
            .requests
            .values()
            .any(|request| request.tenant == *tenant);
        let Tenant { namespace, name } = tenant;
        if runtime.settings().world == World::Open && !is_requested {
            let cause = format!(
                "the rights of tenant {namespace}/{name} in managed clusters are not in the input"
            );
            return Err(Failure::unknown(
                UnknownKind::InputMissing,
                cause,
                "add its RoleRequest, and the ConfigMaps that hold its roles",
            ));
        }
        if management.contains(&kubeconfig_key(&runtime.clusters[cluster].key, tenant)) {
            return Ok(());
        }
        Err(Failure::retriable(format!(
            "invalid configuration: no RoleRequest has given tenant {namespace}/{name} a kubeconfig for the cluster"
        )))
    }
}
