//! From a profile's spec to what one cluster receives: references resolved, templates and patches applied.
//!
//! Everything here is a function of stored objects, so results are cached by what went into them.

mod charts;
mod content;
mod inputs;
mod partial_cluster;
mod patches;
pub mod preview;
mod references;
mod registry;
mod renderer;
mod resources;
mod templates;
mod text;
mod text_secrecy;

use std::sync::Arc;

pub(crate) use charts::Chart;
pub(crate) use content::{Content, Location, Texts};
pub(crate) use inputs::Inputs;
pub(crate) use registry::{check_registry_for_deploy, check_registry_for_teardown};
pub(crate) use renderer::Renderer;

use fleet_twin_model::api::{Manifest, Values};
use fleet_twin_model::job::{Patches, ReleaseRequest, SourceText};

use crate::failure::Failure;
use crate::memo::Memo;
use crate::runaways::Runaways;

/// The results of each step of rendering. A fleet has few distinct ones, so its clusters share them.
#[derive(Default)]
pub(crate) struct RenderCache {
    templates: Memo<Arc<Result<fleet_twin_template::Template, fleet_twin_template::Error>>>,
    data: Memo<Result<Arc<[SourceText]>, Failure>>,
    values: Memo<Result<Arc<Values>, Failure>>,
    patches: Memo<Result<Arc<Patches>, Failure>>,
    requests: Memo<Arc<ReleaseRequest>>,
    objects: Memo<Result<Arc<[Arc<Manifest>]>, Failure>>,
    runaways: Runaways,
}
