//! Runs the engine's jobs on real clusters: those of kind, or those that the user binds.
//!
//! ```text
//! Run ◄─► RealBackend ── jobs ──► ClusterConnection ── kube, helm ──► cluster
//!              ▲                                                         │
//!              └──── inbox ◄──── ClusterObserver ◄──── watches ──────────┘
//! ```
//!
//! Only watches tell the timeline what a cluster holds. A job that writes waits until they have caught up, so
//! its result never comes before the events about what it did.

mod binding;
mod cleanup;
mod connection;
mod convert;
mod driver;
mod edits;
mod errors;
mod helm;
mod kind;
mod objects;
mod observer;
mod preview;
mod probe;
mod process;
mod rke2;
mod set_up;
mod stand_in;
mod watches;

use std::io::Write;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fleet_twin_model::wording::printable;

pub use self::driver::RealBackend;
pub use self::set_up::set_up;
use crate::cluster::Bindings;

/// How to run a scenario on real clusters.
#[derive(Debug, Clone)]
pub struct Options {
    pub source: ClusterSource,
    /// Whether a chart that is not on disk is generated from its model.
    pub stand_in: bool,
    /// Whether charts are deployed without checking their signatures.
    pub skip_signatures: bool,
    /// Whether a client and a server pod test the pod network.
    pub probe: bool,
    /// The BusyBox image of stand-ins and the probe.
    pub pod_image: String,
    /// The most helm or kind programs that run at once.
    pub parallel: NonZeroU16,
    /// How long to wait for pods that do not change, and for a cluster that does not answer.
    pub patience: Duration,
}

/// Where the clusters come from.
#[derive(Debug, Clone)]
pub enum ClusterSource {
    /// The clusters are created for the run.
    Kind(KindOptions),
    Existing {
        bindings: Bindings,
        /// Whether to change the clusters without asking.
        yes: bool,
    },
}

/// How to create clusters with kind.
#[derive(Debug, Clone, Default)]
pub struct KindOptions {
    /// Whether the clusters are left running after the run.
    pub keep: bool,
    /// The image of the nodes, in place of kind's own.
    pub node_image: Option<String>,
    /// A kind configuration to build on.
    pub config: Option<PathBuf>,
    /// Image archives to load into every node.
    pub images: Vec<PathBuf>,
}

impl Options {
    /// The default options for clusters from `source`.
    pub fn new(source: ClusterSource) -> Self {
        Self {
            source,
            stand_in: false,
            skip_signatures: false,
            probe: false,
            pod_image: "busybox:1.37".into(),
            parallel: const { NonZeroU16::new(4).expect("4 is not zero") },
            patience: Duration::from_secs(60),
        }
    }
}

/// Prints a line on standard error. If that fails, there is nowhere to report it.
fn print_progress(text: &str) {
    writeln!(std::io::stderr(), "{}", printable(text)).ok();
}

/// Locks a mutex even if a job has panicked with it, so that the run can report that panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
