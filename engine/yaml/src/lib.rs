//! YAML as kubectl reads it, and the place in a user's file that each value came from.
//!
//! Internal to fleet-twin: nothing here is a stable interface.

mod dialect;
mod direct;
mod error;
mod events;
mod final_block;
mod general;
mod limits;
mod origin;
mod outline;
mod overflow;

pub use dialect::{Dialect, Document, parse, read, write};
pub use error::Error;
pub use limits::MAX_BYTES;
pub use origin::{Origin, RepeatedKey, Source};

/// The text that output shows in place of a secret, or of a value that a chart generates anew on
/// each render. When it is read back, it means "not known".
pub const MASK: &str = "<masked>";
