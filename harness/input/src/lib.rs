//! Loading users' manifests and scenarios.

pub mod bench_workloads;
pub mod load;
pub mod output_files;
pub mod scenario;
