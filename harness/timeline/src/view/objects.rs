//! Finding a cluster's objects and workloads, and listing them with their status.

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey, SecretVisibility};
use fleet_twin_model::pod::{PodName, WorkloadName};
use fleet_twin_model::workload::{PodView, WorkloadView, status};
use serde_json::Value;

use super::ClusterView;

impl ClusterView {
    /// The objects of a kind, in any API group.
    pub fn objects_of(&self, kind: &str) -> impl Iterator<Item = &LiveObject> {
        self.objects.of_kind(kind)
    }

    /// The object that a user means by these words. Without a namespace, `default` is tried before the others.
    pub fn find_object(
        &self,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&LiveObject> {
        let found = self
            .object_in_any_group(kind, namespace.unwrap_or("default"), name)
            .or_else(|| self.object_in_any_group(kind, "", name));
        if found.is_some() || namespace.is_some() {
            return found;
        }
        self.objects_of(kind)
            .find(|object| object.manifest.key().name == *name)
    }

    fn object_in_any_group(&self, kind: &str, namespace: &str, name: &str) -> Option<&LiveObject> {
        let first = ObjectKey {
            namespace: namespace.into(),
            name: name.into(),
            ..ObjectKey::first_of(kind)
        };
        let object = self.objects.starting_at(&first).next()?;
        let key = object.manifest.key();
        (key.kind == kind && key.namespace == namespace && key.name == name).then_some(object)
    }

    /// The object that a workload stands for.
    pub fn object_of_workload(&self, workload: &WorkloadName) -> Option<&LiveObject> {
        let namespace = Some(&*workload.namespace);
        self.find_object(&workload.kind, namespace, &workload.workload)
    }

    /// The workload that an object stands for.
    pub fn workload_of(&self, key: &ObjectKey) -> Option<&WorkloadView> {
        let (_, workload) = self.workloads.iter().find(|(name, _)| {
            name.workload == key.name && name.kind == key.kind && name.namespace == key.namespace
        })?;
        Some(workload)
    }

    pub fn pod(&self, of: &WorkloadName, name: &PodName) -> Option<&PodView> {
        let (_, workload) = self.workloads.iter().find(|(known, _)| **known == *of)?;
        workload.pods.iter().find(|pod| pod.name == *name)
    }

    /// The objects of a kind, pods and nodes included, with their status.
    pub fn objects_with_status(
        &self,
        kind: &str,
        namespace: &Option<Name>,
        secrets: SecretVisibility,
    ) -> Vec<Value> {
        let in_namespace = |object: &&LiveObject| {
            namespace
                .as_ref()
                .is_none_or(|namespace| object.manifest.key().namespace == *namespace)
        };
        let mut items = Vec::new();
        for object in self.objects_of(kind).filter(in_namespace) {
            let workload = self.workload_of(object.manifest.key());
            items.push(status::object(object, workload, secrets));
        }
        if kind == "Pod" {
            for owner in self.objects.values().filter(in_namespace) {
                if let Some(workload) = self.workload_of(owner.manifest.key()) {
                    let pods = workload.pods.iter();
                    items.extend(pods.map(|pod| status::pod(owner, pod, secrets)));
                }
            }
        }
        if kind == "Node" {
            let nodes = self.nodes.iter();
            items.extend(nodes.map(|node| status::node(&node.name, node.ready)));
        }
        items
    }
}
