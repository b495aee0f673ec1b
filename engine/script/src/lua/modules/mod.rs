//! Sveltos's additions to Lua: the globals of libsveltos, and the modules of lua-utils at 2b3cdcb.

pub(super) mod json;
pub(super) mod runes;
pub(super) mod sprig;
mod sprig_values;
pub(super) mod strings;
pub(super) mod sveltos;
pub(super) mod unicode;
