//! Renders Helm charts so that the same inputs always give the same objects.

mod download;
mod failure;
mod objects;
mod package;
mod pull;
mod side_effects;
mod source_scan;
mod stabilize;
mod template;
mod version;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::package::Package;
pub use self::pull::{Pull, PullOptions, UrlError};
pub use self::side_effects::{Hook, SideEffects};
pub use self::template::json_as_yaml;
pub use self::version::{HelmMajor, HelmVersion, VersionError};
use crate::cache::Cache;
use crate::digest::Digest;
use crate::sandbox::{self, Sandbox};
use crate::{Error, process};

/// This is part of each cache key. Change it when the same inputs come to give other objects.
const CACHE_FORMAT: &str = concat!("render 1 ", env!("CARGO_PKG_VERSION"));

/// Where a chart comes from.
#[derive(Debug, Clone, Copy)]
pub enum Chart<'a> {
    /// A folder or a `.tgz` file.
    Path(&'a Path),
    /// A chart to pull over the network, without credentials.
    Repository {
        /// An `http://`, `https://` or `oci://` address.
        url: &'a str,
        /// The name that `chart` may have as a prefix.
        repository_name: &'a str,
        chart: &'a str,
        /// A version or a range.
        version: &'a str,
        /// Whether a registry is reached without TLS.
        plain_http: bool,
        /// Whether the server's TLS certificate is left unverified.
        insecure: bool,
        /// Whether Sveltos logs in, and so may see charts that are hidden here.
        has_login: bool,
        /// Without this, only the cache may supply the chart.
        may_download: bool,
    },
}

/// What a chart is rendered with. It has no `Debug`, because the values may be secret.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// Overrides of the chart's values: a map or null.
    pub values: &'a Value,
    /// Keeps the render off the disk and Helm's words out of errors.
    pub values_hold_secrets: bool,
    /// The cluster's Kubernetes version.
    pub kube_version: &'a str,
    /// Leaves out the chart's `crds` folder.
    pub skip_crds: bool,
    /// Ignores `values.schema.json`. Needs Helm 3.16 or later.
    pub skip_schema_validation: bool,
}

/// A rendered chart.
#[derive(Debug, Clone, PartialEq)]
pub struct Rendered {
    /// The version in `Chart.yaml`.
    pub version: String,
    /// The chart's `values.yaml`; an empty map when it has none.
    pub defaults: Value,
    /// The CRDs of the `crds` folder, which Helm installs once and never deletes.
    pub definitions: Vec<Value>,
    /// The other objects, with Lists expanded, without hooks and tests, namespaces as rendered.
    ///
    /// Each value of a Secret is `sha256:` and a digest. What differs between two renders is [`fleet_twin_yaml::MASK`],
    /// except in names and pod templates, where it is a digest that follows the inputs.
    pub objects: Vec<Value>,
}

/// The `helm` program, version 3 or 4.
pub struct Helm {
    cache: Cache,
    version: OnceLock<Result<HelmVersion, Error>>,
    /// A range resolves once, so that every cluster of a run gets the same chart.
    pulled: Mutex<BTreeMap<Digest, Result<Vec<u8>, Error>>>,
}

impl Helm {
    /// Keeps renders and pulled charts in `cache_dir`, if there is one and it can be written.
    pub fn new(cache_dir: Option<PathBuf>) -> Self {
        Self {
            cache: Cache::new(cache_dir),
            version: OnceLock::new(),
            pulled: Mutex::default(),
        }
    }

    /// Renders `chart` as a first install on a cluster in which `lookup` finds nothing.
    pub fn render(&self, chart: Chart, release: &Release) -> Result<Rendered, Error> {
        let package = self.package(chart)?;
        let inputs = digest_of_inputs(&package, release);
        let objects: Vec<Value> = self.cached(None, inputs, release, || {
            template::render(&package, release, inputs)
        })?;
        let (definitions, objects) = objects
            .into_iter()
            .partition(|object| is_from_crds_folder(object, &package));
        // Defaults can hold passwords, so they come from the chart and never from a cached render.
        Ok(Rendered {
            version: package.version()?,
            defaults: package.defaults()?,
            definitions,
            objects,
        })
    }

    /// The text of all the chart's files, including those of its subcharts.
    pub fn text(&self, chart: Chart) -> Result<String, Error> {
        let texts: Vec<String> = self.package(chart)?.texts.into_values().collect();
        Ok(texts.join("\n"))
    }

    /// What `chart` does with these values that [`render`](Self::render) does not show.
    pub fn side_effects(&self, chart: Chart, release: &Release) -> Result<SideEffects, Error> {
        let package = self.package(chart)?;
        let inputs = digest_of_inputs(&package, release);
        self.cached(Some("side effects"), inputs, release, || {
            side_effects::find(&package, release)
        })
    }

    /// Whether the chart's files are at hand without a download.
    pub fn has(&self, chart: Chart) -> bool {
        self.package(chart).is_ok()
    }

    /// The result of `compute`, from the disk cache if this Helm has computed it from the same inputs before.
    /// A `label` keeps other results apart from the render of those inputs.
    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        label: Option<&str>,
        inputs: Digest,
        release: &Release,
        compute: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let version = self.version.get_or_init(installed_version).clone()?;
        if release.values_hold_secrets {
            return compute();
        }
        let parts = [
            CACHE_FORMAT.as_bytes(),
            version.text.as_bytes(),
            inputs.bytes(),
        ];
        let key = Digest::of(label.map(str::as_bytes).into_iter().chain(parts));
        if let Some(entry) = self.cache.get(key)
            && let Ok(result) = serde_json::from_slice(&entry)
        {
            return Ok(result);
        }
        let result = compute()?;
        let entry = serde_json::to_vec(&result).expect("results are plain JSON");
        self.cache.put(key, &entry);
        Ok(result)
    }

    fn package(&self, chart: Chart) -> Result<Package, Error> {
        match chart {
            Chart::Path(path) => Package::open(path),
            Chart::Repository {
                url,
                repository_name,
                chart,
                version,
                plain_http,
                insecure,
                has_login,
                may_download,
            } => {
                let mut pull = Pull::new(url, repository_name, chart, version)
                    .map_err(download::unusable_url)?;
                pull.options.plain_http = plain_http;
                pull.options.insecure_skip_tls_verify = insecure;
                let fetch = || {
                    if may_download {
                        download::fetch(&pull, &self.cache, has_login)
                    } else {
                        download::cached(&pull, &self.cache)
                    }
                };
                let archive = self
                    .pulled
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .entry(download::cache_key(&pull))
                    .or_insert_with(fetch)
                    .clone()?;
                Package::unpack(&archive)
            }
        }
    }
}

fn digest_of_inputs(package: &Package, release: &Release) -> Digest {
    Digest::of_json(json!([
        package.tree.digest().to_string(),
        [release.name, release.namespace, release.kube_version],
        [release.skip_crds, release.skip_schema_validation],
        release.values,
    ]))
}

fn is_from_crds_folder(object: &Value, package: &Package) -> bool {
    if object["kind"] != "CustomResourceDefinition" {
        return false;
    }
    let Some(name) = object["metadata"]["name"].as_str() else {
        return false;
    };
    package.texts.iter().any(|(path, text)| {
        let is_within = |folder: &str| path.iter().any(|part| part == folder);
        is_within("crds")
            && !is_within("templates")
            && path.extension().is_some_and(|extension| extension != "md")
            && text.contains(name)
    })
}

fn installed_version() -> Result<HelmVersion, Error> {
    let sandbox = Sandbox::new()?;
    HelmVersion::probe(sandbox.program("helm"), sandbox::TIMEOUT).map_err(|error| match error {
        VersionError::Process(process::Error::Missing) => failure::missing(),
        VersionError::Process(error) => sandbox::no_result("helm", &error),
        VersionError::Refused(_) | VersionError::Unsupported => Error::unavailable(
            "the helm on PATH is not a working Helm 3 or 4",
            "install Helm 3 or 4",
        ),
    })
}
