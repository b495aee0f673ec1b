//! Behaviour of Go's libraries that shows in a template's output.

pub(crate) mod constraint;
pub(crate) mod duration;
pub(crate) mod escape;
pub(crate) mod format;
pub(crate) mod layout;
pub(crate) mod number;
pub(crate) mod printf;
pub(crate) mod regexp;
pub(crate) mod time;
pub(crate) mod unicode;
pub(crate) mod version;
