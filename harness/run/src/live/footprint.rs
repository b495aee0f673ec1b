//! What a scenario would touch on a real management cluster, worked out before anything is written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Check, Clusters, Inventory, Scenario, Step};
use fleet_twin_model::api::{
    ClusterType, Labels, Manifest, ObjectKey, Selector, is_summary, items,
};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::sveltos::ObjectName;

/// Everything that a scenario writes or looks at.
#[derive(Default)]
pub struct Footprint {
    /// The SveltosCluster or Cluster API Cluster of each of the scenario's clusters, by `namespace/name`.
    pub clusters: BTreeMap<Name, Arc<Manifest>>,
    /// Every version of every other object that the scenario gives the management cluster, in order.
    pub objects: Vec<Arc<Manifest>>,
    /// The objects that the scenario deletes from the management cluster.
    pub deleted: Vec<Arc<ObjectKey>>,
    /// The titles of the steps that write inside managed clusters.
    pub managed_cluster_steps: Vec<String>,
    /// The kinds of which a check reads every object.
    pub whole_kinds: BTreeSet<Name>,
    /// The text of the scenario and its manifests.
    text: String,
    /// The management cluster's object that each `patch` or `delete` changes, by the step's index.
    targets: BTreeMap<usize, Arc<Manifest>>,
    /// The management cluster's objects as the steps so far have left them.
    present: BTreeMap<Arc<ObjectKey>, Arc<Manifest>>,
    inventory: Inventory,
}

impl Footprint {
    /// Fails if the scenario does something that cannot be done to a real Sveltos.
    pub fn of(scenario: &Scenario) -> Result<Self, Diagnostic> {
        let mut footprint = Self {
            text: scenario.text().into(),
            inventory: Inventory::new(scenario),
            ..Self::default()
        };
        let clusters = scenario.fleet.iter().map(|(cluster, _)| cluster);
        for object in clusters.chain(&scenario.manifests) {
            footprint.add_object(object)?;
        }
        for (index, step) in scenario.steps.iter().enumerate() {
            footprint.add_step(index, step)?;
        }
        for check in scenario.all_checks() {
            match check {
                Check::Cel(cel) => {
                    footprint.whole_kinds.insert(cel.kind.clone());
                }
                Check::Notification(_) => {
                    let cause = format!(
                        "--backend sveltos cannot see notifications, so it cannot check that {check}"
                    );
                    let problem = Diagnostic::in_file(scenario.origin.file(), cause);
                    return Err(problem.help("use --backend sim"));
                }
                _ => {}
            }
        }
        Ok(footprint)
    }

    /// Whether the scenario or its manifests hold this word. If not, no step and no check has such a kind or name.
    pub fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    /// Fails if one of the scenario's objects, at any step, would act on this cluster, which is not the scenario's.
    pub fn check_foreign_cluster(
        &self,
        cluster: &ObjectKey,
        labels: &Labels,
    ) -> Result<(), Diagnostic> {
        for object in &self.objects {
            let key = object.key();
            let is_in_scope = key.group.ends_with("projectsveltos.io")
                && (key.namespace.is_empty() || key.namespace == cluster.namespace);
            // A classifier has no selector, and acts on every cluster.
            if is_in_scope
                && (key.kind.ends_with("Classifier")
                    || self.may_select(&object.body()["spec"], cluster, labels))
            {
                let cause = format!(
                    "{key} may act on {cluster}, which is not one of the scenario's clusters"
                );
                return Err(Diagnostic::at(object.origin(), cause).help(
                    "narrow its selector, or use a management cluster without that cluster",
                ));
            }
        }
        Ok(())
    }

    /// Whether a selector or a reference at any depth of `spec` may choose the cluster. It reads JSON, because every
    /// Sveltos kind has to be covered, also one that the twin does not model.
    fn may_select(&self, spec: &Value, cluster: &ObjectKey, labels: &Labels) -> bool {
        let Some(fields) = spec.as_object() else {
            return items(spec).any(|item| self.may_select(item, cluster, labels));
        };
        fields.iter().any(|(field, value)| match field.as_str() {
            // `clusterSelector`, `sourceClusterSelector` and the like.
            selector if selector.ends_with("lusterSelector") => {
                Selector::written(value).matches(labels)
            }
            "clusterRefs" => items(value).any(|reference| reference["name"] == *cluster.name),
            "setRefs" | "clusterSetRefs" => !items(value).all(|name| self.defines_set(name)),
            _ => self.may_select(value, cluster, labels),
        })
    }

    fn defines_set(&self, name: &Value) -> bool {
        self.objects
            .iter()
            .any(|object| object.key().kind.ends_with("Set") && *name == *object.key().name)
    }

    pub(super) fn target_of_step(&self, index: usize) -> Option<Arc<Manifest>> {
        self.targets.get(&index).cloned()
    }

    fn add_object(&mut self, object: &Arc<Manifest>) -> Result<(), Diagnostic> {
        if is_summary(object.key()) {
            let problem = Diagnostic::at(
                object.origin(),
                "a real Sveltos cannot be started from exported summaries",
            );
            return Err(problem.help("leave the ClusterSummaries out, or use --backend sim"));
        }
        self.text += &object.body().to_string();
        if ClusterType::of(object.key()).is_some() {
            self.clusters
                .entry(object.key().path().into())
                .or_insert_with(|| object.clone());
        } else {
            self.objects.push(object.clone());
        }
        self.present.insert(object.key().clone(), object.clone());
        Ok(())
    }

    fn add_deletion(&mut self, key: &Arc<ObjectKey>) {
        self.present.remove(key);
        self.deleted.push(key.clone());
    }

    fn add_step(&mut self, index: usize, step: &Step) -> Result<(), Diagnostic> {
        if let Some(clusters) = step.action.target_clusters()
            && !names_management(clusters)
        {
            self.managed_cluster_steps.push(step.title());
            for object in &step.manifests {
                self.text += &object.body().to_string();
            }
            return Ok(());
        }
        match &step.action {
            Action::Apply(_) | Action::Sync(_) => {
                for pruned in self.inventory.record(ClusterId::MANAGEMENT, step) {
                    self.add_deletion(pruned.key());
                }
                for object in &step.manifests {
                    self.add_object(object)?;
                }
            }
            Action::Register(_) => {
                for (cluster, _) in &step.clusters {
                    self.add_object(cluster)?;
                }
            }
            Action::Patch(patch) => {
                let name = ObjectName::new(&patch.kind, &patch.namespace, &patch.name);
                let target = self.find_present(name, &step.origin)?;
                let merge = Value::Object(patch.merge.clone());
                self.add_object(&target.merge_patched(&merge, &step.origin)?)?;
                self.targets.insert(index, target);
            }
            Action::Delete(named) => {
                let name = ObjectName::new(&named.kind, &named.namespace, &named.name);
                let target = self.find_present(name, &step.origin)?;
                self.add_deletion(target.key());
                self.targets.insert(index, target);
            }
            Action::Label(_) => {}
            action if action.is_edit() => return Err(unsupported_step(step)),
            _ => {}
        }
        Ok(())
    }

    /// Looks only among the scenario's objects: on a shared management cluster, a step must not reach any other.
    fn find_present(
        &self,
        wanted: ObjectName<'_>,
        origin: &Origin,
    ) -> Result<Arc<Manifest>, Diagnostic> {
        let is_wanted = |key: &ObjectKey| {
            let is_in_namespace = match wanted.namespace {
                Some(namespace) => key.namespace.is_empty() || key.namespace == *namespace,
                None => true,
            };
            key.kind == *wanted.kind && key.name == *wanted.name && is_in_namespace
        };
        let mut found: Vec<_> = self
            .present
            .values()
            .filter(|object| is_wanted(object.key()))
            .collect();
        if found.len() > 1 {
            found.retain(|object| object.key().namespace == "default");
        }
        match found[..] {
            [only] => Ok(only.clone()),
            _ => Err(foreign_object(wanted, origin)),
        }
    }
}

fn names_management(clusters: &Clusters) -> bool {
    matches!(clusters, Clusters::Named(names) if names.iter().any(|name| name == "management"))
}

pub(super) fn unsupported_step(step: &Step) -> Diagnostic {
    let cause = format!("--backend sveltos cannot do this step: {}", step.action);
    Diagnostic::at(&step.origin, cause).help("it only writes objects; use --backend sim")
}

pub(super) fn foreign_object(object: ObjectName<'_>, origin: &Origin) -> Diagnostic {
    let ObjectName { kind, name, .. } = object;
    let cause = format!("{kind} {name} is not one object that the scenario has applied");
    Diagnostic::at(origin, cause).help(
        "on a real management cluster a step can change only those; check the name and the namespace",
    )
}

#[cfg(test)]
mod tests {
    use fleet_twin_input::scenario::Overrides;
    use rstest::rstest;

    use super::*;

    fn footprint(more: &str) -> Result<Footprint, Diagnostic> {
        let profile = "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: p}, \
            spec: {clusterSelector: {matchLabels: {env: test}}}}";
        let text = format!(
            "fleet: [{{name: edge}}]\nsteps:\n- apply: {{manifest: '{profile}'}}\n- {more}"
        );
        Footprint::of(&Scenario::from_text(&text, &Overrides::default()).unwrap())
    }

    #[rstest]
    #[case("{paused: false}", true)]
    #[case("{clusterSelector: {matchLabels: {env: prod}}}", false)]
    #[case(
        "{clusterRefs: [{kind: SveltosCluster, namespace: eu, name: shop}]}",
        false
    )]
    #[case("{setRefs: [theirs]}", false)]
    fn no_version_of_a_profile_may_reach_another_cluster(
        #[case] spec: &str,
        #[case] is_spared: bool,
    ) {
        let footprint = footprint(&format!(
            "patch: {{kind: ClusterProfile, name: p, merge: {{spec: {spec}}}}}"
        ))
        .unwrap();
        let labels = Labels::from([("env".into(), "prod".into())]);
        assert_eq!(
            footprint
                .check_foreign_cluster(&ClusterType::Sveltos.key("eu", "shop"), &labels)
                .is_ok(),
            is_spared
        );
    }

    #[rstest]
    #[case("restart", "cannot do this step: restart")]
    #[case("fault: {kind: unreachable}", "cannot do this step: fault")]
    #[case(
        "delete: {kind: ClusterProfile, name: theirs}",
        "not one object that the scenario has applied"
    )]
    fn what_cannot_be_done_is_refused_with_its_line(#[case] step: &str, #[case] cause: &str) {
        let problem = footprint(step).err().unwrap();
        assert!(
            problem.cause.contains(cause) && problem.line == Some(4),
            "{problem}"
        );
    }
}
