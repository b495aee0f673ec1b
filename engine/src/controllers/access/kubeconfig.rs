//! A tenant's kubeconfig for a cluster, which is a Secret of the management cluster.

use std::collections::BTreeMap;

use fleet_twin_model::api::{Manifest, ObjectKey, RoleRequest, Tenant};
use fleet_twin_model::event::{ClusterId, UnknownKind};
use fleet_twin_model::{Duration, InputCompleteness};
use serde_json::json;

use super::{ClusterAccess, RoleRequests};
use crate::addon::AddonRequest;
use crate::controllers::names::sha256_hex;
use crate::failure::Failure;
use crate::management::{ManagementCluster, Writer};
use crate::runtime::Runtime;

const DEFAULT_EXPIRATION_SECONDS: u64 = 365 * 24 * 3600;

/// The Secret of the management cluster that holds a tenant's kubeconfig for a cluster.
fn kubeconfig_key(cluster: &ObjectKey, tenant: &Tenant) -> ObjectKey {
    let hash = sha256_hex(&format!(
        "{}{}{}",
        cluster.name, tenant.namespace, tenant.name
    ));
    ObjectKey::new("", "Secret", &cluster.namespace, &format!("sveltos-{hash}"))
}

impl ClusterAccess {
    /// A tenant gets a kubeconfig once one of its requests has succeeded, and keeps it while it has a grant.
    pub(super) fn sync_kubeconfigs(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        addon_requests: &mut Vec<AddonRequest>,
        cluster: ClusterId,
    ) {
        let mut entitled = BTreeMap::new();
        for (key, grant) in &self.grants {
            let tenant = &grant.request.tenant;
            if !self.failures.contains_key(key) || self.tenants.contains(tenant) {
                entitled.insert(tenant.clone(), &grant.request);
            }
        }
        for tenant in &self.tenants {
            if !entitled.contains_key(tenant) {
                let key = kubeconfig_key(&runtime.clusters[cluster].key, tenant);
                management.delete(runtime, &key, Writer::Controller);
                addon_requests.push(AddonRequest::TenantKubeconfigChanged(cluster));
            }
        }
        for (tenant, request) in &entitled {
            if !self.tenants.contains(tenant) {
                issue_kubeconfig(runtime, management, cluster, request);
                addon_requests.push(AddonRequest::TenantKubeconfigChanged(cluster));
            }
        }
        self.tenants = entitled.into_keys().collect();
    }
}

/// No token is requested, so the kubeconfig is a stand-in.
fn issue_kubeconfig(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    cluster: ClusterId,
    request: &RoleRequest,
) {
    let cluster = &runtime.clusters[cluster].key;
    let tenant = &request.tenant;
    let key = kubeconfig_key(cluster, tenant);
    let lifetime = request.manifest.body()["spec"]["expirationSeconds"]
        .as_u64()
        .unwrap_or(DEFAULT_EXPIRATION_SECONDS);
    let expires = runtime.now() + Duration::seconds(lifetime);
    let labels = json!({
        "projectsveltos.io/role-cluster": cluster.name,
        "projectsveltos.io/role-service-account-name": tenant.name,
        "projectsveltos.io/role-service-account-namespace": tenant.namespace,
    });
    let body = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": key.name, "namespace": key.namespace, "labels": labels},
        "stringData": {"kubeconfig": "simulated", "expirationTime": expires.timestamp()},
    });
    let secret = Manifest::generated(body, request.manifest.origin().clone());
    if let Err(problem) = management.apply(runtime, &secret, Writer::Controller) {
        runtime.note(problem.to_string());
    }
}

impl RoleRequests {
    /// Fails as a tenant's profile does on a cluster that no request has given it a kubeconfig for.
    pub fn require_kubeconfig(
        &self,
        runtime: &Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
        tenant: &Tenant,
    ) -> Result<(), Failure> {
        let is_requested = self
            .requests
            .values()
            .any(|request| request.tenant == *tenant);
        let Tenant { namespace, name } = tenant;
        if runtime.settings().completeness == InputCompleteness::Partial && !is_requested {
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
