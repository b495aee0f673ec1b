//! Writing to a cluster.

use std::time::Duration;

use fleet_twin_model::api::{items, text};
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::client::{CALL_TIMEOUT, unless_not_found, with_timeout};
use super::{Cluster, Error, Kind, metadata};

/// How to apply. The default stores the object as the field manager `fleet-twin`, and creates its namespace.
#[derive(Debug, Clone, Copy)]
pub struct ApplyOptions {
    /// The field manager that owns the applied fields. Fields that another manager holds are taken over.
    pub manager: &'static str,
    /// Whether a missing namespace is created.
    pub create_namespace: bool,
    /// Whether the result is only returned, and not stored.
    pub dry_run: bool,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            manager: "fleet-twin",
            create_namespace: true,
            dry_run: false,
        }
    }
}

impl Cluster {
    /// Applies an object server-side, and returns it as stored. A CRD is served by the time this returns.
    pub async fn apply(&self, object: &Value, options: ApplyOptions) -> Result<Value, Error> {
        let kind = self
            .kind(text(&object["apiVersion"]), text(&object["kind"]))
            .await?;
        let mut result = self.apply_as(&kind, object, options).await;
        let lacks_namespace = kind.namespaced
            && result
                .as_ref()
                .is_err_and(|error| error.code() == Some(404));
        if lacks_namespace && options.create_namespace && !options.dry_run {
            self.ensure_namespace(metadata(object, "namespace")).await?;
            result = self.apply_as(&kind, object, options).await;
        }
        let stored = result?;
        if kind.kind == "CustomResourceDefinition" && !options.dry_run {
            self.wait_until_served(&stored).await?;
        }
        Ok(stored)
    }

    /// Creates a namespace, unless it exists.
    pub(crate) async fn ensure_namespace(&self, name: &str) -> Result<(), Error> {
        let kind = Kind::namespace();
        if self.get(&kind, "", name).await?.is_none() {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            self.apply_as(&kind, &namespace, ApplyOptions::default())
                .await?;
        }
        Ok(())
    }

    /// Applies a JSON merge patch, and returns the object as stored.
    pub async fn merge(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Value, Error> {
        let parameters = PatchParams::apply(ApplyOptions::default().manager);
        let request =
            kind.object_request(namespace, name)?
                .patch(name, &parameters, &Patch::Merge(patch))?;
        with_timeout(self.client().request(request)).await
    }

    /// Applies a JSON merge patch to an object's status subresource.
    pub async fn merge_status(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
        status: &Value,
    ) -> Result<Value, Error> {
        let patch = Patch::Merge(json!({"status": status}));
        let request = kind.object_request(namespace, name)?;
        let request = request.patch_subresource("status", name, &PatchParams::default(), &patch)?;
        with_timeout(self.client().request(request)).await
    }

    /// Asks for an object's deletion, as kubectl does but without waiting. Returns whether the object existed.
    pub async fn delete(&self, kind: &Kind, namespace: &str, name: &str) -> Result<bool, Error> {
        let request = kind
            .object_request(namespace, name)?
            .delete(name, &DeleteParams::background())?;
        Ok(unless_not_found(with_timeout(self.client().request_text(request)).await)?.is_some())
    }

    async fn apply_as(
        &self,
        kind: &Kind,
        object: &Value,
        options: ApplyOptions,
    ) -> Result<Value, Error> {
        let namespace = metadata(object, "namespace");
        let name = metadata(object, "name");
        let parameters = PatchParams {
            dry_run: options.dry_run,
            ..PatchParams::apply(options.manager).force()
        };
        let request = kind.object_request(namespace, name)?.patch(
            name,
            &parameters,
            &Patch::Apply(object),
        )?;
        with_timeout(self.client().request(request)).await
    }

    async fn wait_until_served(&self, crd: &Value) -> Result<(), Error> {
        let spec = &crd["spec"];
        let Some(version) = items(&spec["versions"]).find(|version| version["served"] == true)
        else {
            return Ok(());
        };
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        let waiting = async {
            loop {
                match self.kind(&api_version, text(&spec["names"]["kind"])).await {
                    Err(Error::NotServed { .. }) => {
                        tokio::time::sleep(Duration::from_millis(50)).await
                    }
                    other => return other.map(drop),
                }
            }
        };
        tokio::time::timeout(CALL_TIMEOUT, waiting)
            .await
            .map_err(|_| Error::TimedOut(CALL_TIMEOUT))?
    }
}
