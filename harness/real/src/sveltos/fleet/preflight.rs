//! Everything that is checked before a run on a real Sveltos writes anything.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::{ClusterType, Hidden, Labels, Manifest, items, kinds};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_run::RunError;
use fleet_twin_run::live::Footprint;
use serde::Deserialize;
use serde_json::Value;

use super::write::{body_to_apply, write_error};
use crate::cluster::{ApplyOptions, Bindings, Cluster, Error, Kind, Scope, metadata, object_path};
use crate::sveltos::access::{KubeconfigSecret, connect_to_managed};
use crate::sveltos::{ManagementCluster, cluster_failure, is_cluster};

/// Each cluster takes some twenty connections.
const MAX_CLUSTERS: usize = 32;

/// One of the scenario's clusters.
#[derive(Clone)]
pub(super) struct ManagedCluster {
    pub cluster: Cluster,
    pub version: String,
    /// The kubeconfig that the run registers the cluster with. There is none if it is registered already.
    pub kubeconfig: Option<String>,
}

/// A scenario that can be played.
pub(super) struct Checked {
    pub clusters: BTreeMap<Name, ManagedCluster>,
    /// The lines that tell the user what the run will touch.
    pub preview: Vec<String>,
}

struct Preflight<'a> {
    management: &'a ManagementCluster,
    footprint: &'a Footprint,
    bindings: &'a Bindings,
    preview: Vec<String>,
}

/// Fails if the scenario cannot be played, or would harm anything that is not its own. This only reads.
pub(super) fn check(
    management: &ManagementCluster,
    footprint: &Footprint,
    bindings: &Bindings,
    hidden: &Hidden,
) -> Result<Checked, RunError> {
    let names: Vec<&str> = footprint.clusters.keys().map(|name| &**name).collect();
    if names.len() > MAX_CLUSTERS {
        let count = names.len();
        let cause = format!("{count} clusters is over this backend's limit of {MAX_CLUSTERS}");
        let problem = Diagnostic::new(cause).help("use a smaller fleet, or --backend sim");
        return Err(RunError::Input(problem));
    }
    bindings.check(&names).map_err(RunError::Input)?;
    let mut preflight = Preflight {
        management,
        footprint,
        bindings,
        preview: vec![format!(
            "the management cluster, {} (context {})",
            management.cluster.server(),
            management.cluster.context()
        )],
    };
    let existing_profiles = preflight.check_existing_clusters()?;
    preflight.check_objects(hidden)?;
    let clusters = preflight.connect_to_clusters()?;

    let mut preview = preflight.preview;
    for title in &footprint.managed_cluster_steps {
        preview.push(format!("inside them, a step does: {title}"));
    }
    if !existing_profiles.is_empty() {
        preview.push(format!(
            "profiles that are there already may act on them too: {}",
            existing_profiles.join(", ")
        ));
    }
    preview.push("nothing is undone afterwards".into());
    Ok(Checked { clusters, preview })
}

impl Preflight<'_> {
    /// Fails if the scenario would act on a cluster that is not its own. Returns the names of the profiles that exist.
    fn check_existing_clusters(&self) -> Result<Vec<String>, RunError> {
        let mut profiles = Vec::new();
        for kind in &self.management.kinds {
            if kind.kind == "ClusterSummary" {
                continue;
            }
            for object in self.management.list(kind, &Scope::default())? {
                if is_cluster(&object) {
                    self.check_existing_cluster(kind, &object)?;
                } else {
                    profiles.push(object_path(&object));
                }
            }
        }
        Ok(profiles)
    }

    fn check_existing_cluster(&self, kind: &Kind, object: &Value) -> Result<(), RunError> {
        let cluster_type = if kind.group() == kinds::CAPI_GROUP {
            ClusterType::Capi
        } else {
            ClusterType::Sveltos
        };
        let key = cluster_type.key(metadata(object, "namespace"), metadata(object, "name"));
        match self.footprint.clusters.get(&*key.path()) {
            Some(own) if **own.key() == key => Ok(()),
            // The timeline knows a cluster by its namespace and name alone.
            Some(own) => Err(refusal(
                own,
                format!(
                    "the scenario has {}, and the management cluster has {key}",
                    own.key()
                ),
                &format!(
                    "rename it, or put that {} under `manifests` in its place",
                    key.kind
                ),
            )),
            None => {
                let labels = Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
                self.footprint
                    .check_foreign_cluster(&key, &labels)
                    .map_err(RunError::Input)
            }
        }
    }

    /// Fails if the first version of an object would overwrite somebody else's, or would be refused.
    fn check_objects(&mut self, hidden: &Hidden) -> Result<(), RunError> {
        let mut checked = BTreeSet::new();
        for object in &self.footprint.objects {
            let key = object.key();
            if !checked.insert(key) {
                continue;
            }
            let stored = self.get(object)?;
            let is_deleted = self.footprint.deleted.contains(key);
            let is_foreign = stored.as_ref().is_some_and(|stored| !is_ours(stored));
            // Applying a namespace that exists harms nothing.
            if is_foreign && (key.kind != "Namespace" || is_deleted) {
                return Err(refusal(
                    object,
                    format!("the management cluster has a {key} that fleet-twin did not create"),
                    "rename it in the scenario, or use another management cluster",
                ));
            }
            self.dry_run(object, hidden)?;
            let verb = if stored.is_some() {
                "overwrites"
            } else {
                "creates"
            };
            let deletion = if is_deleted { " and deletes" } else { "" };
            self.preview.push(format!("  {verb}{deletion} {key}"));
        }
        Ok(())
    }

    fn dry_run(&self, object: &Manifest, hidden: &Hidden) -> Result<(), RunError> {
        let options = ApplyOptions {
            dry_run: true,
            ..ApplyOptions::default()
        };
        let management = self.management;
        let body = body_to_apply(object);
        match management
            .runtime
            .block_on(management.cluster.apply(&body, options))
        {
            Ok(_) => Ok(()),
            Err(Error::NotServed { .. }) if self.defines_kind(&object.key().kind) => Ok(()),
            // The object's namespace is yet to be created.
            Err(error) if error.code() == Some(404) => Ok(()),
            Err(error) => Err(write_error("management", object, &error, hidden)),
        }
    }

    /// Whether the scenario has a CRD for this kind.
    fn defines_kind(&self, kind: &str) -> bool {
        let mut objects = self.footprint.objects.iter();
        objects.any(|object| object.body()["spec"]["names"]["kind"] == *kind)
    }

    fn connect_to_clusters(&mut self) -> Result<BTreeMap<Name, ManagedCluster>, RunError> {
        let mut clusters = BTreeMap::new();
        let mut names_by_uid = BTreeMap::new();
        for (name, object) in &self.footprint.clusters {
            let managed = self.connect_to_cluster(name, object)?;
            let uid = self
                .management
                .runtime
                .block_on(managed.cluster.uid())
                .map_err(|error| RunError::Cluster(cluster_failure(name, &error)))?;
            // Two names for one cluster would have Sveltos undo its own work.
            if let Some(uid) = uid
                && let Some(other) = names_by_uid.insert(uid, name)
            {
                let cause = format!("{other} and {name} are the same cluster");
                return Err(RunError::Input(Diagnostic::new(cause)));
            }
            let action = if managed.kubeconfig.is_some() {
                let secret = KubeconfigSecret::of(object.body()).name;
                format!("it is registered, with its kubeconfig in Secret {secret}")
            } else {
                "its labels are set".into()
            };
            self.preview.push(format!(
                "cluster {name}, {}: {action}, and Sveltos deploys to it",
                managed.cluster.server()
            ));
            clusters.insert(name.clone(), managed);
        }
        Ok(clusters)
    }

    fn connect_to_cluster(
        &self,
        name: &str,
        object: &Manifest,
    ) -> Result<ManagedCluster, RunError> {
        let stored = self.get(object)?;
        let kubeconfig = self.kubeconfig_to_register(name, object, stored.as_ref())?;
        let runtime = &self.management.runtime;
        let registration = stored.as_ref().unwrap_or(object.body());
        let connecting = connect_to_managed(&self.management.cluster, registration, self.bindings);
        let cluster = runtime.block_on(connecting).map_err(RunError::Input)?;
        let version = runtime.block_on(cluster.version()).map_err(|error| {
            let subject = format!("{name}, {}", cluster.server());
            RunError::Cluster(cluster_failure(&subject, &error))
        })?;
        Ok(ManagedCluster {
            cluster,
            version,
            kubeconfig,
        })
    }

    /// Returns the kubeconfig if the run is to register the cluster, and `None` if it is to use it as it is.
    fn kubeconfig_to_register(
        &self,
        name: &str,
        object: &Manifest,
        stored: Option<&Value>,
    ) -> Result<Option<String>, RunError> {
        let may_register = object.key().kind == "SveltosCluster" && stored.is_none_or(is_ours);
        if may_register && let Some(target) = self.bindings.target_of(name) {
            let kubeconfig = target.portable_kubeconfig().map_err(RunError::Input)?;
            self.check_kubeconfig_secret(object)?;
            return Ok(Some(kubeconfig));
        }
        match stored {
            None if may_register => Err(refusal(
                object,
                format!("cluster {name} is not registered"),
                &format!("pass --cluster {name}=KUBECONFIG"),
            )),
            None => Err(refusal(
                object,
                format!("cluster {name} does not exist"),
                "create it with Cluster API first",
            )),
            Some(_) if self.footprint.deleted.contains(object.key()) => Err(refusal(
                object,
                format!("a step deletes cluster {name}, which this run does not register"),
                "use another cluster",
            )),
            Some(_) => Ok(None),
        }
    }

    /// Fails if the Secret for the cluster's kubeconfig is somebody else's.
    fn check_kubeconfig_secret(&self, cluster: &Manifest) -> Result<(), RunError> {
        let namespace = &cluster.key().namespace;
        let name = KubeconfigSecret::of(cluster.body()).name;
        let management = self.management;
        match management.call(management.cluster.get(&Kind::secret(), namespace, &name))? {
            Some(secret) if !is_ours(&secret) => Err(refusal(
                cluster,
                format!("Secret {name} exists, and fleet-twin did not create it"),
                "rename the cluster",
            )),
            _ => Ok(()),
        }
    }

    /// The management cluster's object of the same kind and name.
    fn get(&self, object: &Manifest) -> Result<Option<Value>, RunError> {
        let key = object.key();
        let management = self.management;
        match management.find_kind(&key.group, &key.kind)? {
            Some(kind) => management.call(management.cluster.get(&kind, &key.namespace, &key.name)),
            None => Ok(None),
        }
    }
}

fn refusal(object: &Manifest, cause: String, help: &str) -> RunError {
    RunError::Input(Diagnostic::at(object.origin(), cause).help(help))
}

/// Whether an earlier run applied the object. Relabelling a cluster is a patch, and does not make it the run's.
fn is_ours(stored: &Value) -> bool {
    let manager = ApplyOptions::default().manager;
    items(&stored["metadata"]["managedFields"])
        .any(|entry| entry["manager"] == manager && entry["operation"] == "Apply")
}
