//! The difference between two versions of an object, field by field, each with its file and line.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey, Profile};
use fleet_twin_yaml::Origin;
use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::objects::is_set;

/// What an API server or kubectl keeps up, and no user edits.
const BOOKKEEPING: [&str; 4] = [
    "metadata.uid",
    "metadata.generation",
    "metadata.creationTimestamp",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// One object that is added, changed or deleted. A source whose files change has neither version.
#[derive(Clone)]
pub(crate) struct Edit {
    pub key: Arc<ObjectKey>,
    pub old: Option<Arc<Manifest>>,
    pub new: Option<Arc<Manifest>>,
    /// Never empty.
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum How {
    Added,
    Changed,
    Removed,
}

#[derive(Clone)]
pub(crate) struct Field {
    /// Such as `spec.helmCharts[0].chartVersion`; empty for the whole object.
    pub path: String,
    pub how: How,
    /// The name of the release in whose entry it stands.
    pub release: Option<String>,
    /// Whether the difference is between the live object and its manifest, and not between two manifests.
    pub is_drift: bool,
    /// How many lines of the old value are gone or changed.
    pub lines_lost: usize,
    /// In the old state if it is removed, and else in the new.
    origin: Origin,
    /// Which line of a text differs first.
    line_of_text: Option<u32>,
}

/// A value and its place.
#[derive(Clone)]
pub(crate) struct Placed<'a>(pub &'a Value, pub Origin);

impl Field {
    pub fn whole(how: How, origin: Origin) -> Self {
        Self {
            path: String::new(),
            how,
            release: None,
            is_drift: false,
            lines_lost: 0,
            origin,
            line_of_text: None,
        }
    }

    pub fn place(&self) -> (&str, u32) {
        let line = self
            .line_of_text
            .map_or_else(|| self.origin.line(), |line| self.origin.line_of_text(line));
        (self.origin.file().trim_start_matches("./"), line)
    }

    pub fn is_under(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.path.starts_with(part))
    }
}

impl Edit {
    /// Whether the manifest is unchanged, and only the live object differs from it.
    pub fn only_undoes_drift(&self) -> bool {
        self.fields.iter().all(|field| field.is_drift)
    }

    pub fn is_deletion(&self) -> bool {
        self.old.is_some() && self.new.is_none()
    }
}

/// The fields in which two versions of an object differ.
pub(crate) fn fields(
    key: &ObjectKey,
    old: Option<Placed<'_>>,
    new: Option<Placed<'_>>,
) -> Vec<Field> {
    let mut fields = Vec::new();
    compare("", None, old, new, &mut fields);
    let has_own_status = Profile::is_profile(key) || is_set(key);
    fields.retain(|field| {
        !(field.is_under(&BOOKKEEPING) || (has_own_status && field.is_under(&["status"])))
    });
    fields
}

/// The first line, from 1, in which two texts differ.
pub(crate) fn first_difference(old: &str, new: &str) -> u32 {
    let same = old
        .lines()
        .zip(new.lines())
        .take_while(|(old, new)| old == new)
        .count();
    (same + 1).min(new.lines().count()).max(1) as u32
}

fn lines_lost(old: &Value, new: &Value) -> usize {
    let [old, new] = [old, new].map(|value| {
        value
            .as_str()
            .map_or_else(|| fleet_twin_yaml::write(value), Into::into)
    });
    let diff = TextDiff::from_lines(&old, &new);
    diff.iter_all_changes()
        .filter(|change| change.tag() == ChangeTag::Delete)
        .count()
}

fn compare(
    path: &str,
    release: Option<&str>,
    old: Option<Placed<'_>>,
    new: Option<Placed<'_>>,
    into: &mut Vec<Field>,
) {
    let release = new
        .iter()
        .chain(&old)
        .find_map(|placed| placed.0["releaseName"].as_str())
        .or(release);
    let field = |how, origin| Field {
        path: path.into(),
        release: release.map(Into::into),
        ..Field::whole(how, origin)
    };
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) if old.0 != new.0 => (old, new),
        (None, Some(new)) => return into.push(field(How::Added, new.1)),
        (Some(old), None) => {
            let lines_lost = lines_lost(old.0, &Value::Null);
            return into.push(Field {
                lines_lost,
                ..field(How::Removed, old.1)
            });
        }
        _ => return,
    };
    match (old.0, new.0) {
        (Value::Object(was), Value::Object(is)) => {
            for key in is
                .keys()
                .chain(was.keys().filter(|key| !is.contains_key(*key)))
            {
                let inner = if path.is_empty() {
                    key.clone()
                } else {
                    format!("{path}.{key}")
                };
                compare(&inner, release, old.entry(key), new.entry(key), into);
            }
        }
        (Value::Array(was), Value::Array(is)) => {
            let pairs = pair_up(was, is);
            into.extend(pairs.is_empty().then(|| field(How::Changed, new.1.clone())));
            for (from, to) in pairs {
                let inner = format!("{path}[{}]", to.or(from).unwrap_or(0));
                compare(
                    &inner,
                    release,
                    from.map(|at| old.item(at)),
                    to.map(|at| new.item(at)),
                    into,
                );
            }
        }
        (was, is) => {
            let line_of_text = was
                .as_str()
                .zip(is.as_str())
                .map(|(was, is)| first_difference(was, is));
            into.push(Field {
                line_of_text,
                lines_lost: lines_lost(was, is),
                ..field(How::Changed, new.1)
            });
        }
    }
}

/// The positions of the items that differ: paired by name, or else in order if as many are left on each side.
fn pair_up(old: &[Value], new: &[Value]) -> Vec<(Option<usize>, Option<usize>)> {
    let only_in = |ours: &[Value], theirs: &[Value]| -> Vec<usize> {
        (0..ours.len())
            .filter(|at| !theirs.contains(&ours[*at]))
            .collect()
    };
    let (mut gone, mut come) = (only_in(old, new), only_in(new, old));
    let mut pairs = Vec::new();
    gone.retain(|from| {
        let same_name = |to: &usize| {
            ["releaseName", "name"]
                .iter()
                .any(|key| old[*from][key].is_string() && old[*from][key] == new[*to][key])
        };
        let found = come.iter().position(same_name);
        pairs.extend(found.map(|position| (Some(*from), Some(come.remove(position)))));
        found.is_none()
    });
    let are_charts = old.iter().any(|item| item["releaseName"].is_string());
    if gone.len() == come.len() && !are_charts {
        pairs.extend(gone.into_iter().map(Some).zip(come.into_iter().map(Some)));
    } else {
        pairs.extend(gone.into_iter().map(|from| (Some(from), None)));
        pairs.extend(come.into_iter().map(|to| (None, Some(to))));
    }
    pairs
}

impl Placed<'_> {
    fn entry(&self, key: &str) -> Option<Self> {
        let written = self.1.key(key);
        // A Secret's stringData has become its data.
        let origin = if key == "data" && self.0["kind"] == "Secret" && !written.is_written() {
            self.1.key("stringData")
        } else {
            written
        };
        self.0.get(key).map(|value| Placed(value, origin))
    }

    fn item(&self, index: usize) -> Self {
        Placed(&self.0[index], self.1.index(index))
    }
}
