//! The difference between two versions of an object, field by field, each with its file and line.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, Profile};
use fleet_twin_yaml::Origin;
use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::objects::{is_cluster, is_set};

/// The fields that an API server or kubectl maintains, and that no user edits.
const SERVER_MANAGED_FIELDS: [&str; 4] = [
    "metadata.uid",
    "metadata.generation",
    "metadata.creationTimestamp",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// One object that is added, changed or deleted. The edit of a source whose files change has neither
/// an old nor a new version.
#[derive(Clone)]
pub(crate) struct Edit {
    pub key: Arc<ObjectKey>,
    pub old: Option<Arc<Manifest>>,
    pub new: Option<Arc<Manifest>>,
    /// The fields that differ. There is always at least one.
    pub fields: Vec<FieldChange>,
}

impl Edit {
    /// Whether the manifest is unchanged, and only the live object differs from it.
    pub fn only_undoes_drift(&self) -> bool {
        self.fields.iter().all(|field| field.is_drift)
    }

    /// Whether there is an object to apply or delete.
    pub fn has_object(&self) -> bool {
        self.old.is_some() || self.new.is_some()
    }

    pub fn is_addition(&self) -> bool {
        self.old.is_none() && self.new.is_some()
    }

    pub fn is_deletion(&self) -> bool {
        self.old.is_some() && self.new.is_none()
    }

    pub fn deletes(&self, key: &ObjectKey) -> bool {
        *self.key == *key && self.is_deletion()
    }

    pub fn is_of_cluster(&self) -> bool {
        is_cluster(&self.key)
    }

    /// Whether the edit is of the profile, or of an object that the profile may read.
    pub fn reaches(&self, profile: &Profile) -> bool {
        self.key == profile.key || profile.may_read(&self.key)
    }

    /// Whether the path of a changed field starts with one of `prefixes`.
    pub fn changes_any_of(&self, prefixes: &[&str]) -> bool {
        self.fields.iter().any(|field| field.is_under(prefixes))
    }

    /// The file of the first changed field.
    pub fn file(&self) -> &str {
        self.fields[0].file()
    }
}

/// The objects of the old state, and then the new version of each that is edited.
pub(crate) fn all_versions<'a>(
    start: &'a [Arc<Manifest>],
    edits: &'a [Edit],
) -> impl Iterator<Item = &'a Arc<Manifest>> {
    start
        .iter()
        .chain(edits.iter().filter_map(|edit| edit.new.as_ref()))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeType {
    Added,
    Changed,
    Removed,
}

#[derive(Clone)]
pub(crate) struct FieldChange {
    /// A path such as `spec.helmCharts[0].chartVersion`. It is empty for the whole object.
    pub path: String,
    pub change_type: ChangeType,
    /// The `releaseName` of the `helmCharts` entry that the field is in.
    pub release: Option<String>,
    /// Whether the difference is between the live object and its manifest, and not between two manifests.
    pub is_drift: bool,
    /// How many lines of the old value are gone or changed.
    pub lines_removed: usize,
    /// The origin is in the old state if the field is removed, and else in the new state.
    origin: Origin,
    /// The first line that differs, if the value is a string.
    line_of_text: Option<u32>,
}

impl FieldChange {
    pub fn whole_object(change_type: ChangeType, origin: Origin) -> Self {
        Self {
            path: String::new(),
            change_type,
            release: None,
            is_drift: false,
            lines_removed: 0,
            origin,
            line_of_text: None,
        }
    }

    pub fn file(&self) -> &str {
        self.origin.file().trim_start_matches("./")
    }

    pub fn line(&self) -> u32 {
        match self.line_of_text {
            Some(line) => self.origin.line_of_text(line),
            None => self.origin.line(),
        }
    }

    pub fn is_under(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.path.starts_with(prefix))
    }
}

/// A value, with the file and line where it is written.
pub(crate) struct Located<'a> {
    value: &'a Value,
    origin: Origin,
}

impl<'a> Located<'a> {
    pub fn new(value: &'a Value, origin: Origin) -> Self {
        Self { value, origin }
    }

    fn entry(&self, key: &str) -> Option<Self> {
        let mut origin = self.origin.key(key);
        // Loading has turned a Secret's stringData into data.
        if key == "data" && self.value["kind"] == "Secret" && !origin.is_written() {
            origin = self.origin.key("stringData");
        }
        Some(Self::new(self.value.get(key)?, origin))
    }

    fn item(&self, index: usize) -> Self {
        Self::new(&self.value[index], self.origin.index(index))
    }
}

/// The fields in which two versions of an object differ.
pub(crate) fn changed_fields(
    key: &ObjectKey,
    old: Option<Located<'_>>,
    new: Option<Located<'_>>,
) -> Vec<FieldChange> {
    let mut fields = Vec::new();
    compare("", None, old, new, &mut fields);
    fields.retain(|field| !field.is_under(&SERVER_MANAGED_FIELDS));
    // Sveltos writes the status of these kinds itself.
    if Profile::is_profile(key) || is_set(key) {
        fields.retain(|field| !field.is_under(&["status"]));
    }
    fields
}

/// The first line, counted from 1, in which two texts differ.
pub(crate) fn first_different_line(old: &str, new: &str) -> u32 {
    let same = old
        .lines()
        .zip(new.lines())
        .take_while(|(old, new)| old == new)
        .count();
    (same + 1).min(new.lines().count()).max(1) as u32
}

fn count_removed_lines(old: &Value, new: &Value) -> usize {
    let as_text = |value: &Value| match value.as_str() {
        Some(text) => text.to_owned(),
        None => fleet_twin_yaml::write(value),
    };
    let old = as_text(old);
    let new = as_text(new);
    let diff = TextDiff::from_lines(&old, &new);
    diff.iter_all_changes()
        .filter(|change| change.tag() == ChangeTag::Delete)
        .count()
}

/// Appends the differences at or below `path` to `fields`.
fn compare(
    path: &str,
    release: Option<&str>,
    old: Option<Located<'_>>,
    new: Option<Located<'_>>,
    fields: &mut Vec<FieldChange>,
) {
    let release = new
        .iter()
        .chain(&old)
        .find_map(|located| located.value["releaseName"].as_str())
        .or(release);
    let field = |change_type, origin| FieldChange {
        path: path.into(),
        release: release.map(Into::into),
        ..FieldChange::whole_object(change_type, origin)
    };
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) if old.value != new.value => (old, new),
        (None, Some(new)) => {
            fields.push(field(ChangeType::Added, new.origin));
            return;
        }
        (Some(old), None) => {
            fields.push(FieldChange {
                lines_removed: count_removed_lines(old.value, &Value::Null),
                ..field(ChangeType::Removed, old.origin)
            });
            return;
        }
        (Some(_), Some(_)) | (None, None) => return,
    };
    match (old.value, new.value) {
        (Value::Object(old_map), Value::Object(new_map)) => {
            let removed = old_map.keys().filter(|key| !new_map.contains_key(*key));
            for key in new_map.keys().chain(removed) {
                let entry_path = if path.is_empty() {
                    key.clone()
                } else {
                    format!("{path}.{key}")
                };
                compare(&entry_path, release, old.entry(key), new.entry(key), fields);
            }
        }
        (Value::Array(old_items), Value::Array(new_items)) => {
            let pairs = pair_changed_items(old_items, new_items);
            if pairs.is_empty() {
                // The items were only reordered or repeated.
                fields.push(field(ChangeType::Changed, new.origin.clone()));
            }
            for (old_index, new_index) in pairs {
                let item_path = format!("{path}[{}]", new_index.or(old_index).unwrap_or(0));
                let old_item = old_index.map(|index| old.item(index));
                let new_item = new_index.map(|index| new.item(index));
                compare(&item_path, release, old_item, new_item, fields);
            }
        }
        (old_value, new_value) => {
            let texts = old_value.as_str().zip(new_value.as_str());
            fields.push(FieldChange {
                line_of_text: texts.map(|(old, new)| first_different_line(old, new)),
                lines_removed: count_removed_lines(old_value, new_value),
                ..field(ChangeType::Changed, new.origin)
            });
        }
    }
}

/// The old and the new index of each item that differs. Items are paired by name. The rest are paired
/// in order if as many are left in both lists, unless they are Helm charts.
fn pair_changed_items(old: &[Value], new: &[Value]) -> Vec<(Option<usize>, Option<usize>)> {
    let only_in = |ours: &[Value], theirs: &[Value]| -> Vec<usize> {
        (0..ours.len())
            .filter(|index| !theirs.contains(&ours[*index]))
            .collect()
    };
    let mut pairs = Vec::new();
    let mut removed = Vec::new();
    let mut added = only_in(new, old);
    for old_index in only_in(old, new) {
        let namesake = added
            .iter()
            .position(|new_index| have_same_name(&old[old_index], &new[*new_index]));
        match namesake {
            Some(position) => pairs.push((Some(old_index), Some(added.remove(position)))),
            None => removed.push(old_index),
        }
    }
    let are_charts = old.iter().any(|item| item["releaseName"].is_string());
    if removed.len() == added.len() && !are_charts {
        pairs.extend(
            removed
                .into_iter()
                .map(Some)
                .zip(added.into_iter().map(Some)),
        );
    } else {
        pairs.extend(removed.into_iter().map(|index| (Some(index), None)));
        pairs.extend(added.into_iter().map(|index| (None, Some(index))));
    }
    pairs
}

fn have_same_name(old: &Value, new: &Value) -> bool {
    ["releaseName", "name"]
        .iter()
        .any(|key| old[key].is_string() && old[key] == new[key])
}
