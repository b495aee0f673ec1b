//! The steps that change something: which clusters and objects each one means, and which writes follow.

use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Clusters, Label, Patch, Step, path};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Manifest, label_patch};
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::view::Fleet;
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::sveltos::ObjectName;
use crate::{Run, RunError, Sveltos};

impl<S: Sveltos> Run<'_, S> {
    /// Does a step that takes no time.
    pub(crate) fn perform(&mut self, step: &Step) -> Result<(), RunError> {
        let outcome = match &step.action {
            Action::Apply(_) | Action::Sync(_) => self.apply_and_prune(step),
            Action::Patch(patch) => self.patch(step, patch),
            Action::Delete(target) => {
                let name = ObjectName::new(&target.kind, &target.namespace, &target.name);
                self.delete(step, name)
            }
            Action::Label(label) => self.label(step, label),
            Action::Register(_) => self.sveltos.register(&step.clusters, &mut self.timeline),
            Action::Source(_)
            | Action::CloudEvent(_)
            | Action::Fault(_)
            | Action::Heal(_)
            | Action::Restart(_)
            | Action::StaleReads(_) => self
                .sveltos
                .simulate(step, &self.timeline.fleet)
                .map_err(RunError::Input),
            Action::Wait(_)
            | Action::Settle(_)
            | Action::SettleFor(_)
            | Action::Expect(_)
            | Action::Eventually(_) => Ok(()),
        };
        self.sveltos.end_edit(&mut self.timeline);
        outcome
    }

    fn apply_and_prune(&mut self, step: &Step) -> Result<(), RunError> {
        for cluster in self.clusters_written_by(step)? {
            let pruned = self.inventory.record(cluster, step);
            self.sveltos
                .apply(cluster, &step.manifests, &mut self.timeline)?;
            for object in &pruned {
                self.sveltos
                    .delete(cluster, object, &step.origin, &self.timeline.fleet)?;
            }
        }
        Ok(())
    }

    fn patch(&mut self, step: &Step, patch: &Patch) -> Result<(), RunError> {
        let origin = step.origin.key("patch");
        let name = ObjectName::new(&patch.kind, &patch.namespace, &patch.name);
        let merge = Value::Object(patch.merge.clone());
        for cluster in self.clusters_written_by(step)? {
            let object = self.named_object(cluster, name, &origin)?;
            self.sveltos
                .patch(cluster, &object, &merge, &origin.key("merge"))?;
        }
        Ok(())
    }

    fn delete(&mut self, step: &Step, name: ObjectName<'_>) -> Result<(), RunError> {
        let origin = step.origin.key("delete");
        for cluster in self.clusters_written_by(step)? {
            let object = self.named_object(cluster, name, &origin)?;
            self.sveltos
                .delete(cluster, &object, &step.origin, &self.timeline.fleet)?;
        }
        Ok(())
    }

    fn label(&mut self, step: &Step, label: &Label) -> Result<(), RunError> {
        let origin = step.origin.key("label");
        let patch = label_patch(&label.remove, &label.set);
        let fleet = &self.timeline.fleet;
        for id in select_managed(fleet, &label.clusters, &origin).map_err(RunError::Input)? {
            self.sveltos
                .patch_cluster(&fleet[id].handle, &patch, &origin)?;
        }
        Ok(())
    }

    /// An `apply`, `sync`, `patch` or `delete` acts on the management cluster, unless it names `clusters`.
    fn clusters_written_by(&self, step: &Step) -> Result<Vec<ClusterId>, RunError> {
        let Some(clusters) = step.action.target_clusters() else {
            return Ok(vec![ClusterId::MANAGEMENT]);
        };
        let origin = step.origin.key(step.action.key()).key("clusters");
        self.timeline
            .fleet
            .select(clusters, &origin)
            .map_err(RunError::Input)
    }

    fn named_object(
        &self,
        cluster: ClusterId,
        name: ObjectName<'_>,
        origin: &Origin,
    ) -> Result<Arc<Manifest>, RunError> {
        let fleet = &self.timeline.fleet;
        let found = if cluster == ClusterId::MANAGEMENT {
            self.sveltos.management_object(name, origin, fleet)
        } else {
            find_object(fleet, cluster, name, origin)
        };
        found.map_err(RunError::Input)
    }
}

/// The clusters that a step selects. Fails if the management cluster is among them.
pub(crate) fn select_managed(
    fleet: &Fleet,
    clusters: &Clusters,
    action_origin: &Origin,
) -> Result<Vec<ClusterId>, Diagnostic> {
    let origin = action_origin.key("clusters");
    let selected = fleet.select(clusters, &origin)?;
    if selected.contains(&ClusterId::MANAGEMENT) {
        let problem = Diagnostic::at(&origin, "this step is for managed clusters");
        return Err(problem.help("name one of them"));
    }
    Ok(selected)
}

/// The one object of this name that the timeline shows in a cluster.
pub(crate) fn find_object(
    fleet: &Fleet,
    cluster: ClusterId,
    wanted: ObjectName<'_>,
    origin: &Origin,
) -> Result<Arc<Manifest>, Diagnostic> {
    let ObjectName {
        kind,
        namespace,
        name,
    } = wanted;
    let Some(view) = fleet.cluster(cluster) else {
        return Err(not_found(fleet, cluster, wanted, origin));
    };
    let Some(found) = view.find_object(kind, namespace.as_deref(), name) else {
        return Err(not_found(fleet, cluster, wanted, origin));
    };
    if namespace.is_none() && found.manifest.key().namespace != "default" {
        let namesakes = view
            .objects_of(kind)
            .filter(|object| object.manifest.key().name == *name);
        if namesakes.count() > 1 {
            let cause = format!("several namespaces have a {kind} {name}");
            return Err(Diagnostic::at(origin, cause).help("add `namespace`"));
        }
    }
    Ok(found.manifest.clone())
}

fn not_found(
    fleet: &Fleet,
    cluster: ClusterId,
    wanted: ObjectName<'_>,
    origin: &Origin,
) -> Diagnostic {
    let kind = wanted.kind;
    let object = format!("{kind} {}", path(wanted.namespace, wanted.name));
    let view = fleet.cluster(cluster);
    let cluster_name: &str = match view {
        Some(view) if cluster != ClusterId::MANAGEMENT => &view.handle.name,
        _ => "the management cluster",
    };
    let problem = Diagnostic::at(origin, format!("there is no {object} in {cluster_name}"));
    if *kind == "ClusterSummary" || *kind == "Pod" {
        return problem.help(format!(
            "a {kind} belongs to its controller, and steps cannot edit it"
        ));
    }
    let known: Vec<String> = view
        .into_iter()
        .flat_map(|view| view.objects.keys())
        .map(|key| key.to_string())
        .collect();
    problem
        .help("apply it first, and let the fleet settle")
        .suggest(&object, known.iter().map(String::as_str))
}
