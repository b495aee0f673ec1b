//! What a create, an apply or a replace makes of one object.

use std::sync::Arc;

use fleet_twin_model::api::{ApplyRequest, LiveObject, Manifest, ObjectAction};
use serde_json::json;

use crate::admission::{AdmissionError, admit};
use crate::merge::merged_content;

/// What a write does to an object's content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    Created,
    Updated,
    Unchanged,
}

impl Applied {
    /// The action to report, if the content changes.
    pub fn action(self) -> Option<ObjectAction> {
        match self {
            Self::Created => Some(ObjectAction::Create),
            Self::Updated => Some(ObjectAction::Update),
            Self::Unchanged => None,
        }
    }
}

/// Applies `desired` over `current`. The live values at the JSON pointers in `keep` stay.
pub(crate) fn apply(
    current: Option<&LiveObject>,
    desired: &Arc<Manifest>,
    keep: &[String],
) -> Result<(LiveObject, Applied), AdmissionError> {
    let Some(current) = current else {
        admit(desired, None)?;
        return Ok((LiveObject::existing(desired.clone()), Applied::Created));
    };
    let (mut object, outcome) = replace(current, merged_content(current, desired, keep))?;
    object.last_applied = desired.clone();
    Ok((object, outcome))
}

/// Applies the request's manifest, and sets Sveltos's owner metadata.
pub(crate) fn apply_as_sveltos(
    current: Option<&LiveObject>,
    request: &ApplyRequest,
) -> Result<(LiveObject, Applied), AdmissionError> {
    let adopted = current.filter(|object| object.owner.is_none()).map(adopt);
    let current = adopted.as_ref().or(current);
    let (mut object, outcome) = apply(current, &request.manifest, &request.keep)?;
    object.owner = Some(request.owner.clone());
    Ok((object, outcome))
}

/// Sveltos has applied no field of an object that it adopts, so its first apply removes none.
fn adopt(object: &LiveObject) -> LiveObject {
    let key = object.manifest.key();
    let identity = json!({
        "apiVersion": object.manifest.api_version(),
        "kind": key.kind,
        "metadata": {"name": key.name, "namespace": key.namespace},
    });
    LiveObject {
        last_applied: Manifest::generated(identity, object.manifest.origin().clone()),
        ..object.clone()
    }
}

/// Replaces the content, and leaves the record of what was applied.
pub(crate) fn replace(
    current: &LiveObject,
    content: Arc<Manifest>,
) -> Result<(LiveObject, Applied), AdmissionError> {
    if content.digest() == current.manifest.digest() {
        return Ok((current.clone(), Applied::Unchanged));
    }
    admit(&content, Some(&current.manifest))?;
    let object = LiveObject {
        manifest: content,
        generation: current.generation + 1,
        ..current.clone()
    };
    Ok((object, Applied::Updated))
}
