//! Users' Lua scripts and CEL rules, evaluated as Sveltos evaluates them.
//!
//! An evaluation depends only on its arguments, and is bounded by counted budgets. Where Sveltos's
//! answer cannot be reproduced, the result is an [`Error`] whose [`ErrorKind`] says so.
//!
//! Internal to fleet-twin: nothing here is a stable interface.

mod budget;
mod cel;
mod error;
mod lua;

pub use self::cel::Cel;
pub use error::{Error, ErrorKind};
pub use lua::{Health, Host, Input, Output, Sprig, lua_evaluate, lua_health, lua_resources};
