//! The objects of the watched kinds. The timeline gets those that the run is about.

use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::api::{Hidden, LiveObject, ObjectKey, ReleaseKey, kinds};
use fleet_twin_model::event::{Change, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::workload::is_cni;
use fleet_twin_model::{Cni, Distro, Name};
use fleet_twin_run::rehearsal::Subject;
use serde_json::Value;

use super::{Seen, Write};
use crate::backend::{stand_in, stored};
use crate::cluster::{Kind, is_terminating, metadata};
use crate::records::release_of;

/// Where distributions keep their own workloads, which a simulated cluster does not have.
const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "local-path-storage"];

pub(super) struct Entry {
    stored: Arc<Value>,
    /// As the timeline has it.
    pub shown: Option<LiveObject>,
    /// Since when it waits for a controller: to be noticed, or to be finalized.
    awaited: Option<Instant>,
}

/// The timeline has events of their own for these kinds.
pub(super) fn is_derived(kind: &str) -> bool {
    matches!(kind, "Pod" | "Node")
}

pub(super) fn is_system(namespace: &str) -> bool {
    SYSTEM_NAMESPACES.contains(&namespace)
}

impl Seen {
    /// From now on the timeline has this object.
    pub fn touch(&mut self, key: &Arc<ObjectKey>, hidden: &Hidden) {
        let known = self.touched.entry(key.clone()).or_default();
        *known = known.union(hidden);
    }

    /// From now on the timeline has every object of this kind.
    pub fn take_interest(&mut self, kind: &Name) {
        self.subjects.insert(Subject {
            kind: kind.clone(),
            name: None,
        });
    }

    /// The object, with what is known to be secret in it.
    pub fn read(&self, key: &ObjectKey, object: &Value) -> Option<LiveObject> {
        let by_release = release_of(object)
            .map(|release| self.hidden_in_object(&release, object))
            .unwrap_or_default();
        stored::read(
            object,
            self.touched
                .get(key)
                .map_or(by_release.clone(), |own| own.union(&by_release)),
        )
    }

    /// Whether the watch has come as far as `object`, which was just read. If so, the timeline has too.
    pub fn has_reached(&mut self, key: &ObjectKey, object: Option<&Value>) -> bool {
        let version = |object| metadata(object, "resourceVersion");
        let known = self
            .objects
            .get_key_value(key)
            .map(|(key, entry)| (key.clone(), entry.stored.clone()));
        let has_reached = known.as_ref().map(|(_, known)| version(known)) == object.map(version);
        if let Some((key, known)) = known.filter(|_| has_reached) {
            self.store(key, known, false);
        }
        has_reached
    }

    pub fn objects_of(&self, release: &ReleaseKey) -> Vec<Arc<Value>> {
        let all = self.objects.values().map(|entry| &entry.stored);
        all.filter(|object| release_of(object).as_ref() == Some(release))
            .cloned()
            .collect()
    }

    pub fn saw_object(&mut self, kind: &Kind, object: Arc<Value>, is_news: bool) {
        self.store(
            Arc::new(stored::key_of(kind, &object)),
            object,
            is_news && self.is_started,
        );
    }

    pub fn lost_object(&mut self, kind: &Kind, object: &Value) {
        if let Some((
            key,
            Entry {
                shown: Some(last), ..
            },
        )) = self.objects.remove_entry(&stored::key_of(kind, object))
        {
            let by_hand = self.is_by_hand(&last);
            self.tell(Change::Resource {
                key,
                object: None,
                by_hand,
            });
        }
    }

    /// The kind is served no longer, so its objects are gone.
    pub fn lost_kind(&mut self, kind: &Kind) {
        let lost = self
            .objects
            .iter()
            .filter(|(key, _)| key.kind == *kind.kind && key.group == *kind.group());
        for object in lost
            .map(|(_, entry)| entry.stored.clone())
            .collect::<Vec<_>>()
        {
            self.lost_object(kind, &object);
        }
    }

    fn store(&mut self, key: Arc<ObjectKey>, object: Arc<Value>, is_news: bool) {
        let is_new_workload =
            is_news && kinds::is_workload(&key.kind) && !self.objects.contains_key(&key);
        let (before, awaited) = self
            .objects
            .remove(&key)
            .map_or((None, None), |entry| (entry.shown, entry.awaited));
        let shown = self
            .read(&key, &object)
            .filter(|read| before.is_some() || self.concerns_the_run(read, is_new_workload));
        let is_unnoticed = kinds::is_workload(&key.kind)
            && object["metadata"]["generation"].as_u64()
                > object["status"]["observedGeneration"].as_u64();
        let waits = shown.is_some() && (is_unnoticed || is_terminating(&object));
        let awaited = awaited.or(is_news.then(Instant::now)).filter(|_| waits);
        self.objects.insert(
            key.clone(),
            Entry {
                stored: object,
                shown: shown.clone(),
                awaited,
            },
        );
        let Some(now) = shown else { return };
        let identity = |object: &LiveObject| {
            (
                object.manifest.digest(),
                object.stamp.clone(),
                object.release.clone(),
            )
        };
        if before.as_ref().map(identity) != Some(identity(&now)) {
            let is_edit = before.is_none_or(|before| stored::differ(&before, &now));
            let by_hand = self.writing.contains(&Write::ByHand(key.clone()))
                || (is_news && is_edit && self.is_by_hand(&now));
            let is_agent = is_cni(&now.manifest);
            self.tell(Change::Resource {
                key,
                object: Some(now),
                by_hand,
            });
            if is_agent {
                self.tell_networks();
            }
        }
    }

    fn concerns_the_run(&self, object: &LiveObject, is_new_workload: bool) -> bool {
        let key = object.manifest.key();
        let is_subject = |name| {
            self.subjects.contains(&Subject {
                kind: key.kind.clone(),
                name,
            })
        };
        let is_named =
            (is_subject(None) || is_subject(Some(key.name.clone()))) && !is_derived(&key.kind);
        !stand_in::is_keeper(&key.name)
            && (is_named
                || is_new_workload
                || self.is_own(object)
                || (kinds::is_workload(&key.kind) && !is_system(&key.namespace)))
    }

    /// Whether a simulated cluster would have the object too.
    pub(super) fn is_own(&self, object: &LiveObject) -> bool {
        let key = object.manifest.key();
        let is_bundled_cni = self.shape.cni == Cni::Default
            && self.shape.distro != Distro::Generic
            && is_cni(&object.manifest);
        object.stamp.is_some()
            || self.touched.contains_key(key)
            || object
                .release
                .as_ref()
                .is_some_and(|release| self.supplied.contains_key(release))
            || (kinds::is_workload(&key.kind)
                && (is_bundled_cni || self.named_workloads.contains(&key.name)))
    }

    /// Whatever no job is writing, somebody else has.
    fn is_by_hand(&self, object: &LiveObject) -> bool {
        !self.writing.iter().any(|write| match write {
            Write::Object(key) => key == object.manifest.key(),
            Write::Release(release) => object.release.as_ref() == Some(release),
            Write::ByHand(_) => false,
        })
    }

    pub(super) fn unfinished_objects(&self) -> impl Iterator<Item = Instant> {
        // Without nodes there are probably no controllers either.
        self.objects
            .values()
            .filter(|_| !self.nodes.is_empty())
            .filter_map(|entry| entry.awaited)
    }

    /// An object that is being deleted is neither there nor gone.
    pub(super) fn conclude_objects(&mut self) {
        let mut held = self
            .objects
            .iter()
            .filter(|(_, entry)| entry.awaited.is_some() && is_terminating(&entry.stored));
        if let Some((key, _)) = held.next() {
            let cause = format!("{key} is still being deleted when the run ends");
            let unknown = Unknown::new(
                UnknownKind::ClusterState,
                cause,
                "end with `settle`, or see which finalizer holds it",
            );
            self.tell(Change::Unknown {
                scope: UnknownScope::Cluster,
                unknown,
            });
        }
    }
}
