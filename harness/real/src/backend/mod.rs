//! The engine's jobs, run on real clusters: those of kind, or those that the user binds.
//!
//! ```text
//! Run ◄─► Real ── jobs ──► Site ── kube, helm ──► cluster
//!          ▲                 │ watches                │
//!          └──── inbox ◄─── Seen ◄────────────────────┘
//! ```
//!
//! Only watches tell the timeline what a cluster holds. A job that writes waits until they have caught up, so
//! its result never comes before the news of what it did.

mod binding;
mod driver;
mod edits;
mod helm;
mod kind;
mod objects;
mod overview;
mod probe;
mod process;
mod rke2;
mod scratch;
mod seen;
mod set_up;
mod site;
mod stand_in;
mod stored;
mod watches;

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use fleet_twin_model::Diagnostic;

pub use self::driver::Real;
pub use self::set_up::set_up;
use crate::cluster::Target;

/// How to run a scenario on real clusters.
#[derive(Debug, Clone)]
pub struct Options {
    /// Which clusters.
    pub fleet: Fleet,
    /// Whether a chart that is not on disk is generated from its model.
    pub stand_in: bool,
    /// Whether charts are deployed without a look at their signatures.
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
pub enum Fleet {
    /// They are created for the run.
    Kind(KindOptions),
    /// They exist.
    Existing {
        /// The scenario's name for each.
        bindings: Vec<(String, Target)>,
        /// Whether to go on without asking.
        yes: bool,
    },
}

/// How to create clusters with kind.
#[derive(Debug, Clone, Default)]
pub struct KindOptions {
    /// Leave them running.
    pub keep: bool,
    /// The image of the nodes, in place of kind's own.
    pub node_image: Option<String>,
    /// A kind configuration to build on.
    pub config: Option<PathBuf>,
    /// Image archives to load into every node.
    pub images: Vec<PathBuf>,
}

/// Why a run did not start.
#[derive(Debug)]
pub enum Setback {
    /// The scenario or the options are at fault, or the user said no.
    Refused(Diagnostic),
    /// A cluster or a program failed.
    Failed(Diagnostic),
}

impl Options {
    /// The defaults.
    pub fn new(fleet: Fleet) -> Self {
        Self {
            fleet,
            stand_in: false,
            skip_signatures: false,
            probe: false,
            pod_image: "busybox:1.37".into(),
            parallel: const { NonZeroU16::new(4).expect("4 is not zero") },
            patience: Duration::from_secs(60),
        }
    }
}

/// Tells the user how the set-up gets on. There is nowhere to tell of a failure to do so.
fn say(text: &str) {
    use std::io::Write;
    writeln!(
        std::io::stderr(),
        "{}",
        fleet_twin_model::wording::printable(text)
    )
    .ok();
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
