//! Renders Helm charts so that the same inputs always give the same objects.

mod failure;
mod mask;
mod objects;
mod package;
mod probe;
mod pull;
mod template;
mod traits;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde_json::{Value, json};

use self::package::Package;
use self::pull::Coordinates;
use crate::Error;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::process::{self, Outcome};
use crate::scratch::Scratch;

pub use probe::{Hook, SideEffects};
pub use template::json_as_yaml;

/// Part of each cache key; it changes when the same inputs come to give other objects.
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
        /// The chart's name.
        chart: &'a str,
        /// A version or a range.
        version: &'a str,
        /// Whether a registry is reached without TLS.
        plain_http: bool,
        /// Whether any certificate will do.
        insecure: bool,
        /// Whether Sveltos logs in, and so may see charts that are hidden here.
        has_login: bool,
        /// False if only the cache may supply it.
        may_download: bool,
    },
}

/// What a chart is rendered with. It has no `Debug`, because the values may be secret.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    /// The release's name.
    pub name: &'a str,
    /// The release's namespace.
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
    /// The rest: Lists expanded, without hooks and tests, namespaces as rendered.
    ///
    /// Each value of a Secret is `sha256:` and a digest. What differs between two renders is [`fleet_twin_yaml::MASK`],
    /// except in names and pod templates, where it is a digest that follows the inputs.
    pub objects: Vec<Value>,
}

/// The `helm` program, version 3 or 4.
pub struct Helm {
    cache: Cache,
    version: OnceLock<Result<String, Error>>,
    /// A range resolves once, so that every cluster of a run gets the same chart.
    pulled: Mutex<BTreeMap<Digest, Result<Vec<u8>, Error>>>,
}

impl Helm {
    /// Keeps renders and pulled charts in `cache_dir`, if there is one and it can be written.
    pub fn new(cache_dir: Option<PathBuf>) -> Self {
        Self {
            cache: Cache(cache_dir),
            version: OnceLock::new(),
            pulled: Mutex::default(),
        }
    }

    /// Renders `chart` as a first install on a cluster in which `lookup` finds nothing.
    pub fn render(&self, chart: Chart, release: &Release) -> Result<Rendered, Error> {
        let package = self.package(chart)?;
        let helm_version = self.version.get_or_init(installed_version).clone()?;
        let inputs = inputs_of(&package, release);
        let key = Digest::of([
            CACHE_FORMAT.as_bytes(),
            helm_version.as_bytes(),
            inputs.bytes(),
        ]);
        let cache = if release.values_hold_secrets {
            &Cache(None)
        } else {
            &self.cache
        };
        let objects = match cache
            .get(key)
            .and_then(|entry| serde_json::from_slice(&entry).ok())
        {
            Some(objects) => objects,
            None => {
                let objects = template::render(&package, release, inputs)?;
                cache.put(
                    key,
                    &serde_json::to_vec(&objects).expect("JSON values can be written"),
                );
                objects
            }
        };
        let (definitions, objects) =
            Vec::into_iter(objects).partition(|object| is_from_crds_folder(object, &package));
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
        Ok(self
            .package(chart)?
            .texts
            .into_values()
            .collect::<Vec<_>>()
            .join("\n"))
    }

    /// What `chart` does with these values that [`render`](Self::render) does not show.
    pub fn side_effects(&self, chart: Chart, release: &Release) -> Result<SideEffects, Error> {
        let package = self.package(chart)?;
        let helm_version = self.version.get_or_init(installed_version).clone()?;
        let inputs = inputs_of(&package, release);
        let key = Digest::of([
            b"side effects",
            CACHE_FORMAT.as_bytes(),
            helm_version.as_bytes(),
            inputs.bytes(),
        ]);
        let cache = if release.values_hold_secrets {
            &Cache(None)
        } else {
            &self.cache
        };
        if let Some(effects) = cache
            .get(key)
            .and_then(|entry| serde_json::from_slice(&entry).ok())
        {
            return Ok(effects);
        }
        let effects = probe::side_effects(&package, release)?;
        cache.put(
            key,
            &serde_json::to_vec(&effects).expect("side effects hold only text"),
        );
        Ok(effects)
    }

    /// Whether the chart's files are at hand without a download.
    pub fn has(&self, chart: Chart) -> bool {
        self.package(chart).is_ok()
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
                let chart = Coordinates::new(url, repository_name, chart, version)?
                    .reached(plain_http, insecure);
                let mut pulled = self.pulled.lock().unwrap_or_else(PoisonError::into_inner);
                let fetch = || {
                    if may_download {
                        chart.fetch(&self.cache, has_login)
                    } else {
                        chart.cached(&self.cache)
                    }
                };
                let archive = pulled.entry(chart.key()).or_insert_with(fetch).clone()?;
                drop(pulled);
                Package::unpack(&archive)
            }
        }
    }
}

fn inputs_of(package: &Package, release: &Release) -> Digest {
    Digest::of_json(json!([
        package.tree.digest().to_string(),
        [release.name, release.namespace, release.kube_version],
        [release.skip_crds, release.skip_schema_validation],
        release.values,
    ]))
}

fn is_from_crds_folder(object: &Value, package: &Package) -> bool {
    let name = object["metadata"]["name"]
        .as_str()
        .filter(|_| object["kind"] == "CustomResourceDefinition");
    name.is_some_and(|name| {
        package.texts.iter().any(|(path, text)| {
            let within = |folder: &str| path.iter().any(|part| part == folder);
            within("crds")
                && !within("templates")
                && path.extension().is_some_and(|end| end != "md")
                && text.contains(name)
        })
    })
}

fn installed_version() -> Result<String, Error> {
    let scratch = Scratch::new()?;
    match process::run(scratch.command("helm").args(["version", "--short"]), b"")? {
        Outcome::Succeeded(version) if version.starts_with("v3.") || version.starts_with("v4.") => {
            Ok(version)
        }
        Outcome::Missing => Err(failure::missing()),
        _ => Err(Error::unavailable(
            "the helm on PATH is not a working Helm 3 or 4",
            "install Helm 3 or 4",
        )),
    }
}
