//! What a scenario asks of a real management cluster, worked out before anything is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Check, Clusters, Inventory, Scenario, Step};
use fleet_twin_model::api::{
    ClusterType, Labels, Manifest, ObjectKey, Selector, is_summary, items,
};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, Name};
use serde_json::Value;

/// Everything that a scenario writes or looks at.
#[derive(Default)]
pub struct Needs {
    /// The object of each of its clusters, by `namespace/name`.
    pub clusters: BTreeMap<Name, Arc<Manifest>>,
    /// Every version of every other object that it gives the management cluster, in order.
    pub objects: Vec<Arc<Manifest>>,
    /// What it deletes from the management cluster.
    pub deleted: Vec<Arc<ObjectKey>>,
    /// The titles of the steps that write inside managed clusters.
    pub inside: Vec<String>,
    /// The kinds of which a check reads every object.
    pub whole_kinds: BTreeSet<Name>,
    /// The text of the scenario and its manifests. A kind or a name that it lacks is in no step and no check.
    pub text: String,
    /// What each `patch` or `delete` means on the management cluster, by the step's index.
    pub(super) targets: BTreeMap<usize, Arc<Manifest>>,
    /// The objects as the steps so far have left them.
    present: BTreeMap<Arc<ObjectKey>, Arc<Manifest>>,
    inventory: Inventory,
}

impl Needs {
    /// Fails if the scenario does what cannot be done to a real Sveltos.
    pub fn of(scenario: &Scenario) -> Result<Self, Diagnostic> {
        let mut needs = Self {
            text: scenario.text().into(),
            inventory: Inventory::new(scenario),
            ..Self::default()
        };
        let given = scenario
            .fleet
            .iter()
            .map(|(cluster, _)| cluster)
            .chain(&scenario.manifests);
        given.into_iter().try_for_each(|object| needs.add(object))?;
        scenario
            .steps
            .iter()
            .enumerate()
            .try_for_each(|(index, step)| needs.add_step(index, step))?;
        for check in scenario.all_checks() {
            match check {
                Check::Cel(cel) => _ = needs.whole_kinds.insert(cel.kind.clone()),
                Check::Notification(_) => {
                    let cause = format!(
                        "--backend sveltos cannot see notifications, so it cannot check that {check}"
                    );
                    return Err(Diagnostic::in_file(scenario.origin.file(), cause)
                        .help("use --backend sim"));
                }
                _ => {}
            }
        }
        Ok(needs)
    }

    /// Fails if one of the scenario's objects, at any step, would act on a cluster that is not the scenario's.
    pub fn spares(&self, bystander: &ObjectKey, labels: &Labels) -> Result<(), Diagnostic> {
        let mut acting = self
            .objects
            .iter()
            .filter(|object| object.key().group.ends_with("projectsveltos.io"));
        let reaches = |object: &&Arc<Manifest>| {
            let key = object.key();
            let sees = key.namespace.is_empty() || key.namespace == bystander.namespace;
            sees && (key.kind.ends_with("Classifier")
                || self.selects(&object.body()["spec"], bystander, labels))
        };
        let Some(object) = acting.find(reaches) else {
            return Ok(());
        };
        let cause = format!(
            "{} may act on {bystander}, which is not one of the scenario's clusters",
            object.key()
        );
        Err(Diagnostic::at(object.origin(), cause)
            .help("narrow its selector, or use a management cluster without that cluster"))
    }

    fn selects(&self, part: &Value, cluster: &ObjectKey, labels: &Labels) -> bool {
        let is_ours = |set: &Value| {
            self.objects
                .iter()
                .any(|object| object.key().kind.ends_with("Set") && *set == *object.key().name)
        };
        let by_field = |(field, value): (&String, &Value)| match field.as_str() {
            selector if selector.ends_with("lusterSelector") => {
                Selector::written(value).matches(labels)
            }
            "clusterRefs" => items(value).any(|named| named["name"] == *cluster.name),
            "setRefs" | "clusterSetRefs" => !items(value).all(is_ours),
            _ => self.selects(value, cluster, labels),
        };
        part.as_object()
            .is_some_and(|fields| fields.iter().any(by_field))
            || items(part).any(|item| self.selects(item, cluster, labels))
    }

    fn add(&mut self, object: &Arc<Manifest>) -> Result<(), Diagnostic> {
        if is_summary(object.key()) {
            let problem = Diagnostic::at(
                object.origin(),
                "a real Sveltos cannot be started from exported summaries",
            );
            return Err(problem.help("leave the ClusterSummaries out, or use --backend sim"));
        }
        self.text += &object.body().to_string();
        match ClusterType::of(object.key()) {
            Some(_) => {
                _ = self
                    .clusters
                    .entry(object.key().path().into())
                    .or_insert_with(|| object.clone())
            }
            None => self.objects.push(object.clone()),
        }
        self.present.insert(object.key().clone(), object.clone());
        Ok(())
    }

    fn add_step(&mut self, index: usize, step: &Step) -> Result<(), Diagnostic> {
        let names_management = |clusters: &Clusters| matches!(clusters, Clusters::Named(names) if names.iter().any(|name| name == "management"));
        if step
            .action
            .inside()
            .is_some_and(|clusters| !names_management(clusters))
        {
            self.inside.push(step.title());
            step.manifests
                .iter()
                .for_each(|object| self.text += &object.body().to_string());
            return Ok(());
        }
        match &step.action {
            Action::Apply(_) | Action::Sync(_) => {
                for object in self.inventory.record(ClusterId::MANAGEMENT, step) {
                    self.present.remove(object.key());
                    self.deleted.push(object.key().clone());
                }
                step.manifests
                    .iter()
                    .try_for_each(|object| self.add(object))
            }
            Action::Register(_) => step
                .clusters
                .iter()
                .try_for_each(|(cluster, _)| self.add(cluster)),
            Action::Patch(patch) => {
                let target =
                    self.target(index, step, (&patch.kind, &patch.namespace, &patch.name))?;
                self.add(&target.merge_patched(&Value::Object(patch.merge.clone()), &step.origin)?)
            }
            Action::Delete(named) => {
                let target =
                    self.target(index, step, (&named.kind, &named.namespace, &named.name))?;
                self.present.remove(target.key());
                self.deleted.push(target.key().clone());
                Ok(())
            }
            Action::Label(_) => Ok(()),
            action if action.is_edit() => {
                let problem = Diagnostic::at(
                    &step.origin,
                    format!("--backend sveltos cannot do this step: {action}"),
                );
                Err(problem.help("it only writes objects; use --backend sim"))
            }
            _ => Ok(()),
        }
    }

    /// On a shared management cluster, a step must not reach an object of somebody else's.
    fn target(
        &mut self,
        index: usize,
        step: &Step,
        (kind, namespace, name): (&Name, &Option<Name>, &Name),
    ) -> Result<Arc<Manifest>, Diagnostic> {
        let in_namespace = |key: &ObjectKey| {
            key.namespace.is_empty()
                || namespace
                    .as_ref()
                    .is_none_or(|given| *given == key.namespace)
        };
        let mut found: Vec<_> = self
            .present
            .iter()
            .filter(|(key, _)| (&key.kind, &key.name) == (kind, name) && in_namespace(key))
            .collect();
        if found.len() > 1 {
            found.retain(|(key, _)| key.namespace == "default");
        }
        let [(_, target)] = found[..] else {
            let problem = Diagnostic::at(
                &step.origin,
                format!("{kind} {name} is not one object that the scenario has applied"),
            );
            return Err(problem.help(
                "on a real management cluster a step can change only those; check the name and the namespace",
            ));
        };
        self.targets.insert(index, target.clone());
        Ok(target.clone())
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_input::scenario::Overrides;
    use rstest::rstest;

    use super::*;

    fn needs(more: &str) -> Result<Needs, Diagnostic> {
        let profile = "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: p}, \
            spec: {clusterSelector: {matchLabels: {env: test}}}}";
        let text = format!(
            "fleet: [{{name: edge}}]\nsteps:\n- apply: {{manifest: '{profile}'}}\n- {more}"
        );
        Needs::of(&Scenario::from_text(&text, &Overrides::default()).unwrap())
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
        let needs = needs(&format!(
            "patch: {{kind: ClusterProfile, name: p, merge: {{spec: {spec}}}}}"
        ))
        .unwrap();
        let labels = Labels::from([("env".into(), "prod".into())]);
        assert_eq!(
            needs
                .spares(&ClusterType::Sveltos.key("eu", "shop"), &labels)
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
        let problem = needs(step).err().unwrap();
        assert!(
            problem.cause.contains(cause) && problem.line == Some(4),
            "{problem}"
        );
    }
}
