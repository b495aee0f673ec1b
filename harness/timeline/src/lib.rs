//! Everything that reads a timeline: the view of the fleet, traces, checks and reports.

pub mod feed;
pub mod judge;
pub mod profiles;
pub mod report;
pub mod run_summary;
pub mod stage;
pub mod surprises;
mod timeline;
pub mod trace;
pub mod view;

pub use timeline::Timeline;
