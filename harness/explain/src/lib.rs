//! Answers to questions about a fleet: `why`, `get`, `show`, `tree` and `render`.

mod causes;
mod health;
pub mod inspect;
mod scene;
mod subject;
pub mod why;

pub use causes::{Cause, Reason, SourceLocation};
pub use health::Health;
pub use scene::{Progress, Scene};
pub use subject::Subject;
