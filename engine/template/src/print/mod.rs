//! Values as text, as the `fmt` of Go prints them.

pub(crate) mod format;
pub(crate) mod printf;
