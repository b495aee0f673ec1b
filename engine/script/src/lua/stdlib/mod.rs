//! Lua's standard library as gopher-lua 1.1.2 has it, with all work counted.

pub(super) mod base;
mod format;
pub(super) mod math;
pub(super) mod os;
pub(super) mod protected;
mod search;
pub(super) mod string;
pub(super) mod table;
