//! Kubernetes's token controller, which fills in the token Secrets of ServiceAccounts.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Digest;
use fleet_twin_model::api::{Manifest, ObjectKey};
use serde_json::json;

use super::{ManagementCluster, Writer};
use crate::runtime::Runtime;

impl ManagementCluster {
    /// Fills in each token Secret that was waiting for `changed`, which is a Secret or a ServiceAccount.
    pub fn issue_tokens(&mut self, runtime: &mut Runtime, changed: &ObjectKey) {
        let candidates: Vec<_> = if changed.is_secret() {
            self.get(changed).into_iter().collect()
        } else {
            let secrets = self.list("Secret", &changed.namespace);
            secrets
                .take_while(|stored| stored.object.manifest.key().is_secret())
                .collect()
        };
        let waiting: Vec<Arc<Manifest>> = candidates
            .into_iter()
            .map(|stored| &stored.object.manifest)
            .filter(|secret| self.awaits_token(secret))
            .cloned()
            .collect();
        for secret in waiting {
            self.issue_token(runtime, &secret);
        }
    }

    fn awaits_token(&self, secret: &Manifest) -> bool {
        let namespace = &secret.key().namespace;
        let account = secret
            .annotation("kubernetes.io/service-account.name")
            .unwrap_or_default();
        secret.body()["type"] == "kubernetes.io/service-account-token"
            && secret.body()["data"]["token"].is_null()
            && self.contains(&ObjectKey::new("", "ServiceAccount", namespace, account))
    }

    fn issue_token(&mut self, runtime: &mut Runtime, secret: &Manifest) {
        let key = secret.key();
        let token = format!("simulated-token-{:016x}", Digest::of(key).0);
        let patch = json!({"data": {
            "token": BASE64_STANDARD.encode(token),
            "ca.crt": BASE64_STANDARD.encode("simulated certificate authority"),
            "namespace": BASE64_STANDARD.encode(&*key.namespace),
        }});
        let filled = secret.merge_patched(&patch, secret.origin());
        let outcome = filled.and_then(|filled| self.replace(runtime, filled, Writer::Controller));
        if let Err(problem) = outcome {
            runtime.note(problem.to_string());
        }
    }
}
