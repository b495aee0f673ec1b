//! A connection to one cluster, and reading from it.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{GetParams, ListParams};
use serde_json::Value;

use super::discovery::DiscoveryCache;
use super::{Error, Kind, metadata};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// This is how many objects kubectl asks for at once.
const PAGE_SIZE: u32 = 500;

/// A client of one cluster. Clones share their connections and what they have discovered.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    server: Arc<str>,
    context: Arc<str>,
    pub(super) discovery: Arc<DiscoveryCache>,
}

/// Selects among the objects of a kind. A field that is empty selects all.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub namespace: String,
    /// A label selector, as kubectl takes it.
    pub labels: String,
    /// A field selector, as kubectl takes it.
    pub fields: String,
}

impl Cluster {
    pub(super) async fn new(mut config: kube::Config, context: String) -> Result<Self, Error> {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let url = &config.cluster_url;
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let scheme = url.scheme_str().unwrap_or("https");
        let host = url.host().unwrap_or_default();
        let server = format!(
            "{scheme}://{host}{port}{}",
            url.path().trim_end_matches('/')
        );
        // This runs the kubeconfig's credential plugin, and waits for it.
        let building = tokio::task::spawn_blocking(|| super::self_signed::client(config));
        let client =
            with_timeout(async { building.await.expect("making a client does not panic") }).await?;
        Ok(Self {
            client,
            server: server.into(),
            context: context.into(),
            discovery: Arc::default(),
        })
    }

    /// The client for calls that have no method here. Give each a deadline with [`Cluster::call`].
    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// Awaits one call of kube's, for no longer than any other call.
    pub async fn call<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        with_timeout(call).await
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The kubeconfig's context that is in use.
    pub(crate) fn context(&self) -> &str {
        &self.context
    }

    /// The server's version, such as `v1.34.3+rke2r1`.
    pub async fn version(&self) -> Result<String, Error> {
        Ok(with_timeout(self.client.apiserver_version())
            .await?
            .git_version)
    }

    /// What tells this cluster from any other, under whichever address: the uid of its namespace `kube-system`.
    pub(crate) async fn uid(&self) -> Result<Option<String>, Error> {
        let namespace = self.get(&Kind::namespace(), "", "kube-system").await?;
        Ok(namespace.map(|namespace| metadata(&namespace, "uid").to_owned()))
    }

    /// One object, if it exists. The namespace is ignored for a kind that has none.
    pub async fn get(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Error> {
        let request = kind
            .object_request(namespace, name)?
            .get(name, &GetParams::default())?;
        unless_not_found(with_timeout(self.client.request(request)).await)
    }

    /// Every object in scope, a page at a time.
    pub async fn list(&self, kind: &Kind, scope: &Scope) -> Result<Vec<Value>, Error> {
        Ok(self.list_with_version(kind, scope).await?.0)
    }

    /// As [`list`](Self::list), with the list's resourceVersion.
    pub(super) async fn list_with_version(
        &self,
        kind: &Kind,
        scope: &Scope,
    ) -> Result<(Vec<Value>, String), Error> {
        let mut parameters = ListParams {
            label_selector: non_empty(&scope.labels),
            field_selector: non_empty(&scope.fields),
            ..ListParams::default().limit(PAGE_SIZE)
        };
        let mut objects = Vec::new();
        loop {
            let request = kind.request(&scope.namespace)?.list(&parameters)?;
            let mut page: Value = with_timeout(self.client.request(request)).await?;
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                objects.extend(items.into_iter().map(|item| kind.complete_item(item)));
            }
            let field = |name: &str| page["metadata"][name].as_str().unwrap_or_default();
            parameters.continue_token = non_empty(field("continue"));
            if parameters.continue_token.is_none() {
                return Ok((objects, field("resourceVersion").to_owned()));
            }
        }
    }
}

pub(super) async fn with_timeout<T>(
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, Error> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, call)
        .await
        .map_err(|_| Error::TimedOut(CALL_TIMEOUT))??)
}

/// Turns the error "not found" into `None`.
pub(crate) fn unless_not_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
