//! The types that every other crate shares: Kubernetes and Sveltos objects, the events of a timeline,
//! the jobs that the engine gives to a backend, and diagnostics. It does no I/O.

pub mod api;
pub mod backend;
pub mod deserialize;
mod diagnostic;
mod digest;
pub mod event;
pub mod job;
pub mod made_up;
pub mod matching;
mod name;
pub mod pattern;
pub mod pod;
pub mod prefetch;
pub mod profile_links;
mod random;
pub mod references;
mod settings;
mod stall;
pub mod status_message;
mod time;
mod topology;
mod unknown;
pub mod wording;
pub mod workload;

pub use deserialize::deserialize_parsed;
pub use diagnostic::{Diagnostic, DiagnosticKind};
pub use digest::Digest;
pub use fleet_twin_go::semver;
pub use job::Patches;
pub use name::Name;
pub use random::{DrawPurpose, RandomStream, Seed};
pub use settings::{Behaviours, InputCompleteness, Settings, Strategy, SveltosVersion};
pub use time::{Duration, Time};
pub use topology::{ASSUMED_VERSION, ClusterTopology, Cni, Distro};
