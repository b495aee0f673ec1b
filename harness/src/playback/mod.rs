//! A timeline to watch: where its events come from, the fleet at any point of it, and why it is so.
//!
//! ```text
//! Session | TraceFile ──Feed──► Recording ──seek──► Scene ──► health, progress, causes, objects
//! ```

mod feed;
mod health;
mod recording;
mod scene;
mod session;
mod spool;
mod subject;
mod telling;
mod why;

#[cfg(test)]
mod tests;

pub use feed::{Feed, Programme, Steering, TraceFile};
pub use health::Health;
pub use recording::{Failure, Position, Recording};
pub use scene::{Progress, Scene};
pub use session::Session;
pub use subject::Subject;
pub use telling::{is_bad_news, tell};
pub use why::{Cause, Place, Reason};

pub use crate::judge::Standing;
pub use crate::scenario::INJECTED_STEP;
pub use crate::stage::Stage;
pub use crate::view::{ClusterView, Fleet, SummaryView};
