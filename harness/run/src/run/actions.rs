//! The steps that change something, and the state that a run starts from.

use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Clusters, Label, Step, path};
use fleet_twin_model::api::{Manifest, ObjectKey, SourceRef, is_summary, kinds, label_patch};
use fleet_twin_model::backend::Edit;
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::job::JobError;
use fleet_twin_model::{ClusterTopology, Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::Run;

impl Run<'_> {
    /// Everything is in place at time 0, before the controllers first look.
    pub(super) fn start(&mut self) -> Result<(), Diagnostic> {
        self.register(&self.scenario.fleet)?;
        let (summaries, objects): (Vec<_>, Vec<_>) = self
            .scenario
            .manifests
            .iter()
            .cloned()
            .partition(|object| is_summary(object.key()));
        self.apply_to_management(&objects)?;
        let existing = self.engine.start(&summaries)?;
        self.exchange();
        for (cluster, operation) in existing {
            let unknown = match self.backend.preload(self.now, cluster, operation) {
                Ok(_) => continue,
                Err(JobError::Unknown(unknown)) => unknown,
                Err(JobError::Failed(cause)) => Unknown::new(
                    UnknownKind::ExportIncomplete,
                    format!("the export's state cannot be reproduced: {cause}"),
                    "check the chart",
                ),
            };
            self.emit(
                None,
                Change::Unknown {
                    scope: UnknownScope::Fleet,
                    unknown,
                },
            );
        }
        for leaving in objects
            .iter()
            .filter(|object| !object.body()["metadata"]["deletionTimestamp"].is_null())
        {
            self.engine.delete(leaving.key());
        }
        self.exchange();
        Ok(())
    }

    pub(super) fn act(&mut self, step: &Step) -> Result<(), Diagnostic> {
        let outcome = self.perform(step);
        self.exchange();
        outcome
    }

    fn perform(&mut self, step: &Step) -> Result<(), Diagnostic> {
        let at = |key: &str| step.origin.key(key);
        match &step.action {
            Action::Apply(_) | Action::Sync(_) => {
                for cluster in self.targets(&step.action, &at(step.action.key()))? {
                    self.apply_and_prune(cluster, step)?;
                }
                Ok(())
            }
            Action::Patch(patch) => self
                .targets(&step.action, &at("patch"))?
                .into_iter()
                .try_for_each(|cluster| {
                    let (found, origin) = (
                        self.find(
                            cluster,
                            &patch.kind,
                            &patch.namespace,
                            &patch.name,
                            &at("patch"),
                        )?,
                        at("patch").key("merge"),
                    );
                    let patched =
                        found.merge_patched(&Value::Object(patch.merge.clone()), &origin)?;
                    match cluster {
                        ClusterId::MANAGEMENT => self.engine.replace(patched),
                        _ => self.edit(cluster, Edit::Replace(patched), &origin),
                    }
                }),
            Action::Delete(target) => self
                .targets(&step.action, &at("delete"))?
                .into_iter()
                .try_for_each(|cluster| {
                    let found = self.find(
                        cluster,
                        &target.kind,
                        &target.namespace,
                        &target.name,
                        &at("delete"),
                    )?;
                    match cluster {
                        ClusterId::MANAGEMENT => self.engine.delete(found.key()),
                        _ => self.edit(cluster, Edit::Delete(found.key()), &step.origin)?,
                    }
                    Ok(())
                }),
            Action::Label(label) => self.label(label, &at("label")),
            Action::Register(_) => self.register(&step.clusters),
            Action::Source(_) => step
                .source
                .iter()
                .try_for_each(|(source, path)| self.push_source(source, path, &step.origin)),
            Action::CloudEvent(event) => {
                for cluster in self.managed(&event.clusters, &at("cloudEvent"))? {
                    self.engine
                        .receive_cloud_event(cluster, &event.nats_subject, &event.to_json());
                }
                Ok(())
            }
            Action::Fault(fault) => self
                .managed(&fault.clusters, &at("fault"))?
                .into_iter()
                .try_for_each(|cluster| {
                    self.edit(cluster, Edit::Inject(&fault.spec()), &step.origin)
                }),
            Action::Heal(heal) => self
                .managed(&heal.clusters, &at("heal"))?
                .into_iter()
                .try_for_each(|cluster| self.edit(cluster, Edit::Heal(heal.kind), &step.origin)),
            Action::Restart(_) => {
                self.engine.restart();
                self.backend.abandon_jobs();
                Ok(())
            }
            Action::StaleReads(stale) => {
                self.engine.stale_reads(stale.kind.clone(), stale.span);
                Ok(())
            }
            Action::Wait(_)
            | Action::Settle(_)
            | Action::SettleFor(_)
            | Action::Expect(_)
            | Action::Eventually(_) => Ok(()),
        }
    }

    fn apply_and_prune(&mut self, cluster: ClusterId, step: &Step) -> Result<(), Diagnostic> {
        let pruned = self.inventory.record(cluster, step);
        if cluster == ClusterId::MANAGEMENT {
            self.apply_to_management(&step.manifests)?;
            for object in pruned {
                self.engine.delete(object.key());
            }
            return Ok(());
        }
        for manifest in definitions_first(&step.manifests) {
            self.edit(cluster, Edit::Apply(manifest), manifest.origin())?;
        }
        for object in pruned {
            if self.timeline.fleet[cluster]
                .objects
                .get(object.key())
                .is_some()
            {
                self.edit(cluster, Edit::Delete(object.key()), &step.origin)?;
            }
        }
        Ok(())
    }

    /// Where an `apply`, `sync`, `patch` or `delete` acts.
    fn targets(&self, action: &Action, origin: &Origin) -> Result<Vec<ClusterId>, Diagnostic> {
        action
            .inside()
            .map_or(Ok(vec![ClusterId::MANAGEMENT]), |clusters| {
                self.timeline
                    .fleet
                    .select(clusters, &origin.key("clusters"))
            })
    }

    fn managed(&self, clusters: &Clusters, origin: &Origin) -> Result<Vec<ClusterId>, Diagnostic> {
        let selected = self
            .timeline
            .fleet
            .select(clusters, &origin.key("clusters"))?;
        if selected.contains(&ClusterId::MANAGEMENT) {
            return Err(Diagnostic::at(
                &origin.key("clusters"),
                "this step is for managed clusters",
            )
            .help("name one of them"));
        }
        Ok(selected)
    }

    fn find(
        &self,
        cluster: ClusterId,
        kind: &Name,
        namespace: &Option<Name>,
        name: &Name,
        origin: &Origin,
    ) -> Result<Arc<Manifest>, Diagnostic> {
        let view = self.timeline.fleet.cluster(cluster);
        let same_name = || {
            view.into_iter()
                .flat_map(|view| view.objects_of(kind))
                .filter(|object| object.manifest.key().name == *name)
        };
        if let Some(found) =
            view.and_then(|view| view.find_object(kind, namespace.as_deref(), name))
        {
            if namespace.is_none()
                && found.manifest.key().namespace != "default"
                && same_name().count() > 1
            {
                return Err(Diagnostic::at(
                    origin,
                    format!("several namespaces have a {kind} {name}"),
                )
                .help("add `namespace`"));
            }
            return Ok(found.manifest.clone());
        }
        let wanted = format!("{kind} {}", path(namespace, name));
        let place = view
            .filter(|_| cluster != ClusterId::MANAGEMENT)
            .map_or("the management cluster", |view| &view.handle.name);
        let problem = Diagnostic::at(origin, format!("there is no {wanted} in {place}"))
            .help("apply it first, and let the fleet settle");
        if *kind == "ClusterSummary" || *kind == "Pod" {
            return Err(problem.help(format!(
                "a {kind} belongs to its controller, and steps cannot edit it"
            )));
        }
        let known: Vec<String> = view
            .into_iter()
            .flat_map(|view| view.objects.keys())
            .map(|key| key.to_string())
            .collect();
        Err(problem.suggest(&wanted, known.iter().map(String::as_str)))
    }

    pub(super) fn edit(
        &mut self,
        cluster: ClusterId,
        edit: Edit<'_>,
        origin: &Origin,
    ) -> Result<(), Diagnostic> {
        let refused =
            |cause| Diagnostic::at(origin, cause).help("an API server refuses this; correct it");
        self.backend.edit(self.now, cluster, edit).map_err(refused)
    }

    fn apply_to_management(&mut self, manifests: &[Arc<Manifest>]) -> Result<(), Diagnostic> {
        let outcome = manifests
            .iter()
            .try_for_each(|manifest| self.engine.apply(manifest));
        self.exchange();
        outcome
    }

    pub fn register(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
    ) -> Result<(), Diagnostic> {
        let outcome = clusters.iter().try_for_each(|(manifest, shape)| {
            self.shape = *shape;
            self.apply_to_management(std::slice::from_ref(manifest))
        });
        self.shape = ClusterTopology::default();
        outcome
    }

    fn label(&mut self, label: &Label, origin: &Origin) -> Result<(), Diagnostic> {
        let patch = label_patch(&label.remove, &label.set);
        for id in self.managed(&label.clusters, origin)? {
            let gone = || {
                Diagnostic::at(
                    origin,
                    format!("cluster {} is deleted", self.timeline.fleet[id].handle.name),
                )
                .help("register it again")
            };
            let cluster = self.engine.cluster(id).ok_or_else(gone)?;
            self.engine
                .replace(cluster.merge_patched(&patch, cluster.origin())?)?;
        }
        Ok(())
    }

    /// Maps the source anew, and gives its Flux object a new revision, which is what Sveltos watches.
    fn push_source(
        &mut self,
        source: &SourceRef,
        folder: &std::path::Path,
        origin: &Origin,
    ) -> Result<(), Diagnostic> {
        let SourceRef::Flux(ObjectKey {
            kind,
            namespace,
            name,
            ..
        }) = source
        else {
            return Err(
                Diagnostic::at(origin, "a step can change only a Flux source")
                    .help("for a URL, point the profile at another"),
            );
        };
        self.backend.map_source(source.clone(), folder.to_owned());
        let revision = json!({"status": {"artifact": {"revision": folder.file_name().map(|name| name.to_string_lossy()), "digest": fleet_twin_model::Digest::of(folder).0.to_string()}}});
        match self.find(
            ClusterId::MANAGEMENT,
            kind,
            &Some(namespace.clone()),
            name,
            origin,
        ) {
            Ok(existing) => self
                .engine
                .replace(existing.merge_patched(&revision, existing.origin())?),
            Err(_) => {
                let mut body = json!({"apiVersion": format!("{}/v1", kinds::FLUX_GROUP), "kind": kind, "metadata": {"namespace": namespace, "name": name}});
                json_patch::merge(&mut body, &revision);
                self.engine
                    .apply(&Manifest::new(body, origin.clone(), Default::default())?)
            }
        }
    }
}

/// An API server takes an object only after the CRD of its kind.
fn definitions_first(manifests: &[Arc<Manifest>]) -> impl Iterator<Item = &Arc<Manifest>> {
    let is_definition =
        |manifest: &&Arc<Manifest>| manifest.key().kind == "CustomResourceDefinition";
    manifests.iter().filter(is_definition).chain(
        manifests
            .iter()
            .filter(move |manifest| !is_definition(manifest)),
    )
}
