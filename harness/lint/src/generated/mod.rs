//! The profiles that ClusterPromotions and EventTriggers generate, so that the rules hold for them too.

mod trigger;

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::SveltosVersion;
use fleet_twin_model::api::{Manifest, kinds, promotion_objects};

pub(super) use self::trigger::{PLACEHOLDER_PREFIX, is_outline, may_never_meet};
use super::Rule;
use super::findings::Findings;
use super::suppress::ANNOTATION;

/// Returns `manifests` together with the objects that they generate. A generated object replaces any copy of it that an
/// export holds.
pub(super) fn added_to(
    mut manifests: Vec<Arc<Manifest>>,
    version: SveltosVersion,
    findings: &mut Findings,
) -> Vec<Arc<Manifest>> {
    let mut generated = Vec::new();
    for source in &manifests {
        let objects = match (&*source.key().group, &*source.key().kind) {
            (kinds::LIB_GROUP, "EventTrigger") => {
                trigger::outline(source, &manifests, findings).map(|outline| vec![outline])
            }
            _ => promotion_objects(source, version),
        };
        let inherit = |object: Arc<Manifest>| match source.annotation(ANNOTATION) {
            Some(rules) => {
                object.edited(|body| body["metadata"]["annotations"][ANNOTATION] = rules.into())
            }
            None => Ok(object),
        };
        match objects.and_then(|objects| {
            objects
                .into_iter()
                .map(inherit)
                .collect::<Result<Vec<_>, _>>()
        }) {
            Ok(objects) => generated.extend(objects),
            Err(problem) => findings.add(Rule::InvalidObject, problem),
        }
    }
    let keys: BTreeSet<_> = generated
        .iter()
        .map(|object| object.key().clone())
        .collect();
    manifests.retain(|object| !keys.contains(object.key()));
    [manifests, generated].concat()
}
