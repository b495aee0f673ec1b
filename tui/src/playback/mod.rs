//! A timeline to watch: a run that can be steered, and a recording that can be wound back.
//!
//! ```text
//! Session | TraceFile ──Feed──► Recording ──seek──► Scene
//! ```

mod recording;
mod session;
mod spool;
mod telling;

#[cfg(test)]
mod tests;

pub use recording::{Failure, Recording};
pub use session::Session;
pub use telling::{is_bad_news, tell};
