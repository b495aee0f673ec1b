//! Questions about the references of a parsed profile.

use fleet_twin_yaml::Origin;

use super::{ContentList, Entry, Part, Position, Reference, ReferenceForm};
use crate::Name;
use crate::api::{ObjectKey, Profile};

/// An entry of a profile that names a URL, or content in the management cluster.
pub struct ContentReference<'a> {
    profile: &'a Profile,
    reference: &'a Reference,
    entry: &'a Entry,
}

impl Profile {
    /// The references by which an edit of another object may change what the profile does.
    /// Those of a namespaced Profile have no namespace, since Sveltos may replace the written one.
    pub fn inputs(&self) -> impl Iterator<Item = Reference> {
        let inputs = self
            .references
            .iter()
            .filter(|reference| reference.is_input());
        inputs.cloned().map(|mut reference| {
            if !self.key.namespace.is_empty() {
                reference.namespace = Name::default();
            }
            reference
        })
    }

    /// Whether one of the profile's [`inputs`](Self::inputs) may mean this object.
    pub fn may_read(&self, key: &ObjectKey) -> bool {
        let is_namespaced = !self.key.namespace.is_empty();
        self.references.iter().any(|reference| {
            reference.is_input()
                && reference.may_refer_to_in_some_namespace(key)
                && (is_namespaced || reference.may_reach_namespace(&key.namespace))
        })
    }

    /// Whether the profile may read this object for its content, apart from the `excluded` lists.
    pub fn may_read_except(&self, excluded: &[ContentList], key: &ObjectKey) -> bool {
        self.references.iter().any(|reference| {
            reference.is_input()
                && reference.form != ReferenceForm::Set
                && reference.list.is_none_or(|list| !excluded.contains(&list))
                && reference.may_refer_to(key)
        })
    }

    /// The names under `setRefs`, without the sets that the spec misplaces in `clusterRefs`.
    pub fn written_sets(&self) -> impl Iterator<Item = &Name> {
        self.references
            .iter()
            .filter(|reference| reference.form == ReferenceForm::Set && reference.kind == "Set")
            .map(|reference| &reference.name)
    }

    /// The entries that name content, in the order of [`ContentList`] and then as written.
    pub fn content_references(&self) -> Vec<ContentReference<'_>> {
        let mut found = Vec::new();
        for reference in self.references.iter() {
            if let Some(entry) = &reference.entry {
                found.push(ContentReference {
                    profile: self,
                    reference,
                    entry,
                });
            }
        }
        found.sort_by_key(|reference| reference.entry.position);
        found
    }

    /// Whether `next` no longer names a source that this version has in `policyRefs` or
    /// `kustomizationRefs`. Without a next version, every source is lost.
    pub fn loses_content(&self, next: Option<&Self>) -> bool {
        self.manifest_entries().any(|entry| {
            let mut kept = next.into_iter().flat_map(Self::manifest_entries);
            !kept.any(|other| other.source_digest == entry.source_digest)
        })
    }

    /// Whether `next` drops an entry of `policyRefs` or `kustomizationRefs`, or edits any field of one.
    pub fn changes_content_entry(&self, next: &Self) -> bool {
        self.manifest_entries().any(|entry| {
            !next.manifest_entries().any(|other| {
                other.position.list == entry.position.list && other.digest == entry.digest
            })
        })
    }

    /// The items of `policyRefs` and `kustomizationRefs`.
    fn manifest_entries(&self) -> impl Iterator<Item = &Entry> {
        self.references
            .iter()
            .filter_map(|reference| reference.entry.as_ref())
            .filter(|entry| {
                entry.position.list.holds_manifests() && entry.position.part == Part::Item
            })
    }
}

impl ContentReference<'_> {
    pub fn list(&self) -> ContentList {
        self.entry.position.list
    }

    pub fn kind(&self) -> &str {
        &self.reference.kind
    }

    pub fn name(&self) -> &str {
        &self.reference.name
    }

    /// The position of the entry.
    pub fn origin(&self) -> Origin {
        let Position { list, index, part } = self.entry.position;
        let item = self.profile.at(list.field()).index(index);
        match part {
            Part::Item => item,
            Part::Resource => item.key("resource"),
            Part::ValuesFrom(source) => item.key("valuesFrom").index(source),
        }
    }

    /// The URL, or the kind and name, such as `ConfigMap settings`.
    pub fn title(&self) -> String {
        match &self.entry.url {
            Some(url) => url.to_string(),
            None => format!("{} {}", self.kind(), self.name()),
        }
    }

    /// Whether a template picks the object.
    pub fn is_templated(&self) -> bool {
        self.name().contains("{{") || self.reference.namespace.contains("{{")
    }

    /// Whether Sveltos looks for the object in the namespace of each cluster.
    pub(crate) fn uses_cluster_namespace(&self) -> bool {
        self.reference.namespace.is_empty()
    }

    /// Whether the entry names this object without a template, for a cluster in the right namespace.
    pub fn may_name(&self, key: &ObjectKey) -> bool {
        let profile_namespace = &self.profile.key.namespace;
        let namespace = if !profile_namespace.is_empty() && self.list().holds_manifests() {
            profile_namespace
        } else {
            &self.reference.namespace
        };
        key.name == self.name()
            && key.kind == self.kind()
            && (namespace.is_empty() || key.namespace == *namespace)
    }
}
