//! Go's `text/template` with Sprig, as Sveltos runs it: a missing key is an error.
//!
//! The result depends only on the arguments: the crate reads no clock, file or system randomness.
//! Internal to fleet-twin: nothing here is a stable interface.

mod encode;
mod error;
mod eval;
mod functions;
mod go;
mod limits;
mod print;
mod single_call;
mod syntax;
mod template;
mod value;

pub use error::{Error, ErrorKind};
pub use functions::Functions;
pub use single_call::call_function;
pub use template::{Context, Gap, IsPartial, Rendered, Template};
