//! The sources of the timeline on the screen: a run that can be steered, and a recording that can be rewound.
//!
//! ```text
//! Session | TraceFile ──Feed──► Recording ──seek──► Scene
//! ```

mod log_text;
mod recording;
mod session;
mod spool;

#[cfg(test)]
mod tests;

pub(crate) use log_text::{describe_event, is_failure};
pub(crate) use recording::Failure;
pub use recording::Recording;
pub use session::Session;
