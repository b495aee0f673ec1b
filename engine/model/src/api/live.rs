//! An object as a cluster stores it, and what an apply does to it.

use std::sync::Arc;

use serde_json::Value;

use super::admission::{AdmissionError, admit};
use super::{Manifest, OwnerMetadata, ReleaseKey, Secrets};

/// A stored object.
#[derive(Debug, Clone)]
pub struct LiveObject {
    /// Its content now.
    pub manifest: Arc<Manifest>,
    /// What was applied last. A field that the next apply leaves out is removed only if it is here.
    pub applied: Arc<Manifest>,
    /// Sveltos's mark, on objects of policyRefs and kustomizationRefs.
    pub stamp: Option<Arc<OwnerMetadata>>,
    /// The Helm release that it is part of.
    pub release: Option<ReleaseKey>,
    /// Counts changes of content, from 1.
    pub generation: u32,
}

/// What an apply did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    Created,
    Updated,
    Unchanged,
}

impl Applied {
    /// The action to report; none when the content did not change.
    pub fn action(self) -> Option<ObjectAction> {
        match self {
            Self::Created => Some(ObjectAction::Create),
            Self::Updated => Some(ObjectAction::Update),
            Self::Unchanged => None,
        }
    }
}

impl LiveObject {
    /// An object that is there already, whether or not an API server would take it today.
    pub fn existing(manifest: Arc<Manifest>) -> Self {
        Self {
            applied: manifest.clone(),
            manifest,
            stamp: None,
            release: None,
            generation: 1,
        }
    }

    /// The result of applying `desired` over `current`. Fields that others set survive, as do
    /// the live values at the JSON pointers in `keep`.
    pub fn apply(
        current: Option<&Self>,
        desired: &Arc<Manifest>,
        keep: &[String],
    ) -> Result<(Self, Applied), AdmissionError> {
        let Some(current) = current else {
            admit(desired, None)?;
            return Ok((Self::existing(desired.clone()), Applied::Created));
        };
        let content = if current.manifest.digest() == current.applied.digest() && keep.is_empty() {
            desired.clone()
        } else {
            let mut body = three_way(
                current.applied.body(),
                desired.body(),
                current.manifest.body(),
            );
            restore(&mut body, current.manifest.body(), keep);
            let hidden = desired.hidden().union(current.manifest.hidden());
            Manifest::new(body, desired.origin().clone(), hidden)
                .unwrap_or_else(|_| desired.clone())
        };
        let (object, applied) = current.replaced(content)?;
        Ok((
            Self {
                applied: desired.clone(),
                ..object
            },
            applied,
        ))
    }

    /// As [`apply`](Self::apply), by Sveltos. Of an object that it adopts, it has applied no field yet.
    pub fn apply_stamped(
        current: Option<&Self>,
        request: &ApplyRequest,
    ) -> Result<(Self, Applied), AdmissionError> {
        let adopted = current.filter(|current| current.stamp.is_none()).map(|current| {
            let key = current.manifest.key();
            let metadata = serde_json::json!({"name": key.name, "namespace": key.namespace});
            let bare = serde_json::json!({"apiVersion": current.manifest.api_version(), "kind": key.kind, "metadata": metadata});
            Self { applied: Manifest::generated(bare, current.manifest.origin().clone()), ..current.clone() }
        });
        let (object, applied) = Self::apply(
            adopted.as_ref().or(current),
            &request.manifest,
            &request.keep,
        )?;
        Ok((
            Self {
                stamp: Some(request.stamp.clone()),
                ..object
            },
            applied,
        ))
    }

    /// `desired`, with this object's values at the JSON pointers in `keep`.
    pub fn kept_in(&self, desired: &Arc<Manifest>, keep: &[String]) -> Arc<Manifest> {
        desired
            .edited(|body| restore(body, self.manifest.body(), keep))
            .unwrap_or_else(|_| desired.clone())
    }

    /// The object after an edit by hand, which leaves the record of what was applied alone.
    pub fn replaced(&self, content: Arc<Manifest>) -> Result<(Self, Applied), AdmissionError> {
        if content.digest() == self.manifest.digest() {
            return Ok((self.clone(), Applied::Unchanged));
        }
        admit(&content, Some(&self.manifest))?;
        Ok((
            Self {
                manifest: content,
                generation: self.generation + 1,
                ..self.clone()
            },
            Applied::Updated,
        ))
    }

    /// The object as kubectl would print it.
    pub fn to_json(&self, secrets: Secrets) -> Value {
        let mut body = if secrets == Secrets::Shown {
            self.manifest.body().clone()
        } else {
            self.manifest.masked()
        };
        let mut metadata = serde_json::json!({"generation": self.generation});
        if let Some(stamp) = &self.stamp {
            json_patch::merge(
                &mut metadata,
                &stamp.metadata(crate::Digest::of(&self.applied.masked())),
            );
        }
        if let Some(release) = &self.release {
            let helm = serde_json::json!({
                "labels": {"app.kubernetes.io/managed-by": "Helm"},
                "annotations": {
                    "meta.helm.sh/release-name": release.name(),
                    "meta.helm.sh/release-namespace": release.namespace(),
                },
            });
            json_patch::merge(&mut metadata, &helm);
        }
        json_patch::merge(&mut body["metadata"], &metadata);
        body
    }
}

fn three_way(applied: &Value, desired: &Value, live: &Value) -> Value {
    match (desired, live) {
        (Value::Object(desired), Value::Object(live)) => {
            let others = live
                .iter()
                .filter(|(key, _)| !desired.contains_key(*key))
                .filter_map(|(key, value)| {
                    match (applied.get(key), value) {
                        (None, _) => Some((key.clone(), value.clone())),
                        // A mapping that is no longer applied keeps the entries that others added.
                        (Some(was), Value::Object(_)) => {
                            let rest =
                                three_way(was, &Value::Object(serde_json::Map::new()), value);
                            rest.as_object()
                                .is_some_and(|rest| !rest.is_empty())
                                .then(|| (key.clone(), rest))
                        }
                        (Some(_), _) => None,
                    }
                });
            let ours = desired.iter().map(|(key, value)| {
                (
                    key.clone(),
                    three_way(&applied[key], value, live.get(key).unwrap_or(&Value::Null)),
                )
            });
            Value::Object(ours.chain(others).collect())
        }
        (Value::Array(desired), Value::Array(items))
            if desired.iter().chain(items).all(|i| i["name"].is_string()) =>
        {
            let ours = desired
                .iter()
                .map(|item| three_way(named(applied, item), item, named(live, item)));
            let is_other = |item: &&Value| {
                named(applied, item).is_null() && desired.iter().all(|d| d["name"] != item["name"])
            };
            Value::Array(ours.chain(items.iter().filter(is_other).cloned()).collect())
        }
        _ => desired.clone(),
    }
}

/// The item of `list` that has the name of `like`.
fn named<'a>(list: &'a Value, like: &Value) -> &'a Value {
    list.as_array()
        .into_iter()
        .flatten()
        .find(|item| item["name"] == like["name"])
        .unwrap_or(&Value::Null)
}

fn restore(body: &mut Value, live: &Value, pointers: &[String]) {
    for pointer in pointers {
        match (body.pointer_mut(pointer), live.pointer(pointer)) {
            (Some(slot), Some(value)) => *slot = value.clone(),
            (Some(_), None) => fleet_twin_patch::remove_paths(body, std::slice::from_ref(pointer)),
            (None, _) => {}
        }
    }
}

/// What was done to an object.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "camelCase")]
pub enum ObjectAction {
    Create,
    Update,
    Delete,
}

/// An object to apply server-side.
#[derive(Debug)]
pub struct ApplyRequest {
    pub manifest: Arc<Manifest>,
    pub stamp: Arc<OwnerMetadata>,
    pub create_namespace: bool,
    /// Delete and create the object if the update is refused.
    pub force: bool,
    /// JSON pointers whose live values stay.
    pub keep: Vec<String>,
    /// Report the result without storing it.
    pub dry_run: bool,
}

impl ApplyRequest {
    /// An apply with no option set.
    pub fn plain(manifest: &Arc<Manifest>, stamp: &Arc<OwnerMetadata>) -> Self {
        let (manifest, stamp) = (manifest.clone(), stamp.clone());
        Self {
            manifest,
            stamp,
            create_namespace: true,
            force: false,
            keep: Vec::new(),
            dry_run: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_yaml::Origin;
    use serde_json::json;

    use super::*;

    fn config(data: Value) -> Arc<Manifest> {
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": data});
        Manifest::generated(body, Origin::generated("test"))
    }

    #[test]
    fn an_apply_reverts_its_own_fields_and_leaves_those_of_others() {
        let live = LiveObject::existing(config(json!({"ours": "1", "dropped": "1", "kept": "1"})));
        let edit = config(json!({"ours": "2", "dropped": "1", "kept": "2", "theirs": "2"}));
        let (edited, _) = live.replaced(edit).unwrap();
        let desired = config(json!({"ours": "1", "kept": "1"}));
        let (after, applied) =
            LiveObject::apply(Some(&edited), &desired, &["/data/kept".into()]).unwrap();
        assert_eq!(
            after.manifest.body()["data"],
            json!({"ours": "1", "kept": "2", "theirs": "2"})
        );
        assert_eq!((applied, after.generation), (Applied::Updated, 3));
    }

    #[test]
    fn a_number_in_a_config_map_is_refused() {
        let refusal = LiveObject::apply(None, &config(json!({"port": 80})), &[]).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            "ConfigMap \"c\" is invalid: data.port: expected a string"
        );
    }
}
