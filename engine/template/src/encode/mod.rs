//! Writers that give the same bytes as the Go libraries that Sveltos uses.

pub(crate) mod json;
pub(crate) mod toml;
pub(crate) mod yaml;
mod yaml_scalar;
