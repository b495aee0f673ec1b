//! The objects that charts, kustomizations and Flux sources turn into.
//!
//! A [`Catalog`] renders the real chart where it can be had, and otherwise a model of its workloads.
//! What neither shows is said in the [`Rendering`], so that nothing passes for known that is not.

mod artifact;
mod bundled_cni;
mod catalog;
mod chart_model;
mod chart_secrets;
mod inputs;
mod model_manifest;
mod rendering;
mod renders;
mod sources;
mod version;

pub use bundled_cni::BundledCni;
pub use catalog::{Catalog, ChartSource, LocalCharts, RenderedModel};
pub use chart_model::{ChartModel, WorkloadKind, WorkloadModel};
pub use inputs::{ChartAccess, ChartInputs, OldCharts, Pull, Sources};
pub use rendering::Rendering;
pub use renders::RenderCache;
pub use sources::SourceReader;
