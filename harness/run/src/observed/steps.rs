//! The writes that the start of a run, and each of its steps, come to.

use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Label, Step};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{ClusterType, Manifest, kinds, label_patch};
use fleet_twin_model::event::{Change, ClusterId, Event};
use serde_json::Value;

use super::{ObservedRun, Phase, Setback, Write};

impl ObservedRun<'_> {
    /// Sveltos answers the manifests at once. Its answer is held back until the first step, from which
    /// invariants hold.
    pub(super) fn start(&mut self) -> Result<Phase, Setback> {
        self.site.check_controller().map_err(Setback::Cluster)?;
        let given = self
            .scenario
            .fleet
            .iter()
            .map(|(cluster, _)| cluster)
            .chain(&self.scenario.manifests);
        let (clusters, others): (Vec<_>, Vec<_>) =
            given.partition(|object| ClusterType::of(object.key()).is_some());
        self.apply(ClusterId::MANAGEMENT, clusters)?;
        self.catch_up()?
            .into_iter()
            .for_each(|event| self.record(event));
        self.apply(ClusterId::MANAGEMENT, others)?;
        let (ours, answer): (Vec<_>, Vec<_>) = self.catch_up()?.into_iter().partition(|event| {
            let is_management = event
                .cluster
                .as_ref()
                .is_some_and(|cluster| cluster.id == ClusterId::MANAGEMENT);
            match &event.change {
                Change::Resource {
                    object: Some(object),
                    ..
                } => is_management && object.stamp.is_none(),
                change => matches!(change, Change::Profile { .. }),
            }
        });
        ours.into_iter().for_each(|event| self.record(event));
        self.begin_step(0, answer)
    }

    pub(super) fn perform(&mut self, index: usize, step: &Step) -> Result<(), Setback> {
        let (patch, (kind, namespace, name)) = match &step.action {
            Action::Apply(_) | Action::Sync(_) => return self.apply_and_prune(step),
            Action::Register(_) => {
                return self.apply(
                    ClusterId::MANAGEMENT,
                    step.clusters.iter().map(|(it, _)| it),
                );
            }
            Action::Label(label) => return self.label(label, step),
            Action::Patch(it) => (
                Some(Value::Object(it.merge.clone())),
                (&it.kind, &it.namespace, &it.name),
            ),
            Action::Delete(it) => (None, (&it.kind, &it.namespace, &it.name)),
            _ => return Ok(()),
        };
        for id in self.places(step)? {
            let seen = || {
                self.fleet[id]
                    .find_object(kind, namespace.as_deref(), name)
                    .map(|found| &found.manifest)
            };
            let target = if id == ClusterId::MANAGEMENT {
                self.needs.targets.get(&index)
            } else {
                seen()
            };
            let target = target.cloned().ok_or_else(|| {
                let cause = format!(
                    "there is no {kind} {name} in {}",
                    self.fleet[id].handle.name
                );
                Setback::Input(
                    Diagnostic::at(&step.origin, cause)
                        .help("apply it first, and let the fleet settle"),
                )
            })?;
            self.write(
                id,
                &target,
                patch.as_ref().map_or(Write::Delete, Write::Merge),
                step,
            )?;
        }
        Ok(())
    }

    fn apply_and_prune(&mut self, step: &Step) -> Result<(), Setback> {
        for id in self.places(step)? {
            self.apply(id, &step.manifests)?;
            for object in self.inventory.record(id, step) {
                self.write(id, &object, Write::Delete, step)?;
            }
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<Vec<Event>, Setback> {
        let mut events = self.take_events()?;
        while !self.site.is_current() {
            events.extend(self.take_events()?);
        }
        Ok(events)
    }

    fn places(&self, step: &Step) -> Result<Vec<ClusterId>, Setback> {
        let Some(clusters) = step.action.inside() else {
            return Ok(vec![ClusterId::MANAGEMENT]);
        };
        self.fleet
            .select(
                clusters,
                &step.origin.key(step.action.key()).key("clusters"),
            )
            .map_err(Setback::Input)
    }

    /// A simulation applies a list in one instant. Here definitions go first, and profiles after what they refer to.
    fn apply<'m>(
        &mut self,
        id: ClusterId,
        objects: impl IntoIterator<Item = &'m Arc<Manifest>>,
    ) -> Result<(), Setback> {
        let mut objects: Vec<_> = objects.into_iter().collect();
        objects.sort_by_key(|object| {
            (
                object.key().kind != "CustomResourceDefinition",
                object.key().group == kinds::CONFIG_GROUP,
            )
        });
        objects
            .into_iter()
            .try_for_each(|object| self.site.write(id, object, Write::Apply))
    }

    fn label(&mut self, label: &Label, step: &Step) -> Result<(), Setback> {
        let patch = label_patch(&label.remove, &label.set);
        let origin = step.origin.key("label").key("clusters");
        for id in self
            .fleet
            .select(&label.clusters, &origin)
            .map_err(Setback::Input)?
        {
            let cluster = self
                .needs
                .clusters
                .get(&self.fleet[id].handle.name)
                .cloned();
            let cluster = cluster.ok_or_else(|| {
                Setback::Input(Diagnostic::at(&origin, "this step is for managed clusters"))
            })?;
            self.write(ClusterId::MANAGEMENT, &cluster, Write::Merge(&patch), step)?;
        }
        Ok(())
    }

    /// A refusal is the step's fault, and not that of whatever defined the object.
    fn write(
        &mut self,
        id: ClusterId,
        object: &Arc<Manifest>,
        write: Write<'_>,
        step: &Step,
    ) -> Result<(), Setback> {
        self.site
            .write(id, object, write)
            .map_err(|setback| match setback {
                Setback::Input(problem) => Setback::Input(Diagnostic {
                    help: problem.help,
                    ..Diagnostic::at(&step.origin, problem.cause)
                }),
                other => other,
            })
    }
}
