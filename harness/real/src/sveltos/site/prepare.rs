//! Everything that is checked, and asked, before a run writes anything.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use fleet_twin_model::api::{ClusterType, Hidden, Labels, Manifest, items, kinds};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::{Diagnostic, Duration, Name, Time};
use fleet_twin_run::observed::{Needs, Setback};
use serde::Deserialize;
use serde_json::Value;

use super::RealSite;
use super::observer::Observer;
use super::secrecy::Secrecy;
use super::write::{applicable, setback};
use crate::cluster::{ApplyOptions, Cluster, Error, Kind, Scope, confirm, metadata};
use crate::interrupt;
use crate::sveltos::access::{kubeconfig_secret, reach};
use crate::sveltos::{Bindings, Management, failure, is_cluster, path};

/// Each takes some twenty connections.
const MAX_CLUSTERS: usize = 32;

/// One of the scenario's clusters.
#[derive(Clone)]
pub(super) struct Member {
    pub cluster: Cluster,
    pub version: String,
    /// What the run registers it with; none if somebody else has registered it.
    pub kubeconfig: Option<String>,
}

impl RealSite {
    /// Checks that the scenario can run and harms nothing else, shows what it touches, and asks unless `yes`.
    pub fn prepare(
        mut management: Management,
        needs: Arc<Needs>,
        bindings: &Bindings,
        patience: Duration,
        yes: bool,
    ) -> Result<Self, Setback> {
        interrupt::check().map_err(Setback::Cluster)?;
        if needs.clusters.len() > MAX_CLUSTERS {
            let cause = format!(
                "{} clusters is over this backend's limit of {MAX_CLUSTERS}",
                needs.clusters.len()
            );
            return Err(Setback::Input(
                Diagnostic::new(cause).help("use a smaller fleet, or --backend sim"),
            ));
        }
        bindings
            .check(needs.clusters.keys().map(|name| &**name))
            .map_err(Setback::Input)?;
        let secrecy = Secrecy::new(&needs);
        let mut touched = vec![format!(
            "the management cluster, {} (context {})",
            management.cluster.server(),
            management.cluster.context()
        )];
        let profiles = management.spare_bystanders(&needs)?;
        touched.extend(management.vet_objects(&needs, &secrecy.hidden)?);
        let members = management.members(&needs, bindings, &mut touched)?;
        touched.extend(
            needs
                .inside
                .iter()
                .map(|title| format!("inside them, a step does: {title}")),
        );
        if !profiles.is_empty() {
            touched.push(format!(
                "profiles that are there already may act on them too: {}",
                profiles.join(", ")
            ));
        }
        touched.push("nothing is undone afterwards".into());
        confirm(&touched, yes).map_err(Setback::Input)?;
        interrupt::listen();
        management.began = Instant::now();
        let ((outbox, inbox), runtime) = (mpsc::channel(), management.runtime.handle().clone());
        let observer = Observer::start(
            ClusterRef::management(),
            management.cluster.clone(),
            needs.clone(),
            runtime,
            outbox.clone(),
        );
        let mut site = Self {
            observers: BTreeMap::from([(
                ClusterId::MANAGEMENT,
                observer.map_err(|error| management.failure(&error))?,
            )]),
            unregistered: members
                .keys()
                .map(|name| (name.clone(), Vec::new()))
                .collect(),
            canary: format!("fleet-twin-canary-{}", std::process::id()),
            mirror: Default::default(),
            current_at: Time::ZERO,
            events: Vec::new(),
            management,
            needs,
            patience,
            members,
            secrecy,
            inbox,
            outbox,
        };
        site.catch_up().map_err(Setback::Cluster)?;
        Ok(site)
    }
}

impl Management {
    /// Fails if the scenario would act on another cluster. Gives the names of the profiles that exist.
    fn spare_bystanders(&self, needs: &Needs) -> Result<Vec<String>, Setback> {
        let mut profiles = Vec::new();
        for kind in self
            .kinds
            .iter()
            .filter(|kind| kind.kind != "ClusterSummary")
        {
            for object in self
                .runtime
                .block_on(self.cluster.list(kind, &Scope::default()))
                .map_err(|error| self.failure(&error))?
            {
                let cluster_type = if kind.group() == kinds::CAPI_GROUP {
                    ClusterType::Capi
                } else {
                    ClusterType::Sveltos
                };
                let key =
                    cluster_type.key(metadata(&object, "namespace"), metadata(&object, "name"));
                if !is_cluster(&object) {
                    profiles.push(path(&object));
                    continue;
                }
                match needs.clusters.get(&*key.path()) {
                    Some(ours) if **ours.key() == key => {}
                    // The timeline knows a cluster by its namespace and name alone.
                    Some(ours) => {
                        let cause = format!(
                            "the scenario has {}, and the management cluster has {key}",
                            ours.key()
                        );
                        let help = format!(
                            "rename it, or put that {} under `manifests` in its place",
                            key.kind
                        );
                        return Err(Setback::Input(
                            Diagnostic::at(ours.origin(), cause).help(help),
                        ));
                    }
                    None => {
                        let labels =
                            Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
                        needs.spares(&key, &labels).map_err(Setback::Input)?;
                    }
                }
            }
        }
        Ok(profiles)
    }

    /// Fails if an object is somebody else's, or would be refused. Gives a line for each.
    fn vet_objects(&self, needs: &Needs, hidden: &Hidden) -> Result<Vec<String>, Setback> {
        let (mut lines, mut seen) = (Vec::new(), BTreeSet::new());
        let defines = |kind: &Name| {
            needs
                .objects
                .iter()
                .any(|object| object.body()["spec"]["names"]["kind"] == **kind)
        };
        for object in &needs.objects {
            let (key, trial) = (
                object.key(),
                ApplyOptions {
                    dry_run: true,
                    ..ApplyOptions::default()
                },
            );
            if !seen.insert(key) {
                continue;
            }
            let (stored, is_deleted) = (self.stored(object)?, needs.deleted.contains(key));
            if stored.as_ref().is_some_and(|stored| !is_ours(stored))
                && (key.kind != "Namespace" || is_deleted)
            {
                let problem = Diagnostic::at(
                    object.origin(),
                    format!("the management cluster has a {key} that fleet-twin did not create"),
                );
                return Err(Setback::Input(problem.help(
                    "rename it in the scenario, or use another management cluster",
                )));
            }
            match self
                .runtime
                .block_on(self.cluster.apply(&applicable(object), trial))
            {
                Err(Error::NotServed { .. }) if defines(&key.kind) => {}
                // Its namespace is yet to be created.
                Err(error) if error.code() != Some(404) => {
                    return Err(setback("management", object, &error, hidden));
                }
                _ => {}
            }
            let verb = if stored.is_some() {
                "overwrites"
            } else {
                "creates"
            };
            lines.push(format!(
                "  {verb}{} {key}",
                if is_deleted { " and deletes" } else { "" }
            ));
        }
        Ok(lines)
    }

    fn members(
        &self,
        needs: &Needs,
        bindings: &Bindings,
        touched: &mut Vec<String>,
    ) -> Result<BTreeMap<Name, Member>, Setback> {
        let (mut members, mut identities) = (BTreeMap::new(), BTreeMap::new());
        for (name, object) in &needs.clusters {
            let (member, verb) = self.member(name, object, needs, bindings)?;
            // Two names for one cluster would have Sveltos undo its own work.
            let system = self.runtime.block_on(member.cluster.get(
                &Kind::built_in("v1", "Namespace"),
                "",
                "kube-system",
            ));
            let system = system.map_err(|error| Setback::Cluster(failure(name, &error)))?;
            if let Some(other) = system
                .and_then(|system| identities.insert(metadata(&system, "uid").to_owned(), name))
            {
                return Err(Setback::Input(Diagnostic::new(format!(
                    "{other} and {name} are the same cluster"
                ))));
            }
            touched.push(format!(
                "cluster {name}, {}: {verb}, and Sveltos deploys to it",
                member.cluster.server()
            ));
            members.insert(name.clone(), member);
        }
        Ok(members)
    }

    fn member(
        &self,
        name: &Name,
        object: &Manifest,
        needs: &Needs,
        bindings: &Bindings,
    ) -> Result<(Member, String), Setback> {
        let refuse = |cause: String, help: String| {
            Setback::Input(Diagnostic::at(object.origin(), cause).help(help))
        };
        let (stored, target) = (self.stored(object)?, bindings.of(name));
        let registers =
            object.key().kind == "SveltosCluster" && stored.as_ref().is_none_or(is_ours);
        let kubeconfig = target
            .filter(|_| registers)
            .map(|target| target.portable_kubeconfig())
            .transpose()
            .map_err(Setback::Input)?;
        let secret = kubeconfig_secret(object.body()).0;
        let held = self.runtime.block_on(self.cluster.get(
            &Kind::built_in("v1", "Secret"),
            &object.key().namespace,
            &secret,
        ));
        let is_taken = held
            .map_err(|error| self.failure(&error))?
            .is_some_and(|held| !is_ours(&held));
        let verb = match (&kubeconfig, &stored) {
            (Some(_), _) if is_taken => {
                return Err(refuse(
                    format!("Secret {secret} exists, and fleet-twin did not create it"),
                    "rename the cluster".into(),
                ));
            }
            (Some(_), _) => format!("it is registered, with its kubeconfig in Secret {secret}"),
            (None, None) if registers => {
                return Err(refuse(
                    format!("cluster {name} is not registered"),
                    format!("pass --cluster {name}=KUBECONFIG"),
                ));
            }
            (None, None) => {
                return Err(refuse(
                    format!("cluster {name} does not exist"),
                    "create it with Cluster API first".into(),
                ));
            }
            (None, Some(_)) if needs.deleted.contains(object.key()) => {
                return Err(refuse(
                    format!("a step deletes cluster {name}, which this run does not register"),
                    "use another cluster".into(),
                ));
            }
            (None, Some(_)) => "its labels are set".into(),
        };
        let cluster = self.runtime.block_on(reach(
            &self.cluster,
            stored.as_ref().unwrap_or(object.body()),
            bindings,
        ));
        let cluster = cluster.map_err(Setback::Input)?;
        let version = self.runtime.block_on(cluster.version());
        let version = version.map_err(|error| {
            Setback::Cluster(failure(&format!("{name}, {}", cluster.server()), &error))
        })?;
        Ok((
            Member {
                cluster,
                version,
                kubeconfig,
            },
            verb,
        ))
    }

    fn stored(&self, object: &Manifest) -> Result<Option<Value>, Setback> {
        let key = object.key();
        let Some(kind) = self.kind(&key.group, &key.kind)? else {
            return Ok(None);
        };
        self.runtime
            .block_on(self.cluster.get(&kind, &key.namespace, &key.name))
            .map_err(|error| self.failure(&error))
    }
}

/// Whether an earlier run applied it. Relabelling a cluster is a patch, and does not make it the run's.
fn is_ours(stored: &Value) -> bool {
    let manager = ApplyOptions::default().manager;
    items(&stored["metadata"]["managedFields"])
        .any(|entry| entry["manager"] == manager && entry["operation"] == "Apply")
}
