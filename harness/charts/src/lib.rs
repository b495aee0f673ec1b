//! What charts, kustomizations and Flux sources turn into.

mod artifact;
pub mod catalog;
mod chart_model;
mod chart_secrets;
mod inputs;
mod model;
mod renders;
pub mod sources;

pub use catalog::supplies::{ChartSource, Model, Supplies};
pub use chart_model::{ChartModel, WorkloadKind, WorkloadModel};
pub use inputs::{ChartAccess, ChartInputs, OldCharts, Pull, Sources};
pub use renders::Renders;
