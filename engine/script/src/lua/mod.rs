//! Lua as Sveltos runs it on gopher-lua 1.1.2.
//!
//! The virtual machine is C Lua 5.1, new for every call. Its string, table and os libraries are never
//! opened: the ones in [`stdlib`] count their work and behave as gopher-lua's do.

mod call;
mod data;
mod fault;
mod globals;
mod library;
mod machine;
mod modules;
mod operators;
mod order;
mod output;
mod pattern;
mod session;
mod source;
mod stdlib;
mod value;
mod vm;

use machine::Entry;
use serde_json::Value as Json;

use crate::Error;
pub use output::Output;

/// A Sprig function call: its name and its arguments in template order.
pub type Sprig<'a> = &'a dyn Fn(&str, &[Json]) -> Result<Json, Error>;

/// Everything that a Lua script can learn about the world, besides its input.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    /// The virtual time.
    pub now_unix_seconds: i64,
    /// The seed of `math.random` and `sprig.randInt`.
    pub seed: u64,
    /// Runs a Sprig function. Regular expressions use the `must` forms, such as `mustRegexMatch`.
    pub sprig: Sprig<'a>,
}

/// The verdict of a health script on one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    /// False when the script leaves it out.
    pub healthy: bool,
    /// The script's own words; empty when it leaves them out.
    pub message: String,
    /// The script read the time or randomness, so the same object may get another verdict later.
    pub volatile: bool,
}

/// Runs the script of a `validateHealths` entry on `object`. An empty script passes.
///
/// Mirrors addon-controller's `lib/clusterops/validate_health.go`.
pub fn lua_health(script: &str, object: Option<&Json>, host: &Host) -> Result<Health, Error> {
    if script.is_empty() {
        return Ok(Health {
            healthy: true,
            message: String::new(),
            volatile: false,
        });
    }
    let output = machine::evaluate(script, Entry::Health, object, host)?;
    Ok(Health {
        healthy: output.flag("healthy")?,
        message: output.text("message")?,
        volatile: output.volatile,
    })
}

/// What the script of a resource selector, or one over all the selected objects, is run on.
#[derive(Debug, Clone, Copy)]
pub enum Input<'a> {
    /// One object, which it sees as `obj`.
    Object(&'a Json),
    /// A list of objects, which it sees as `resources`.
    Objects(&'a Json),
    /// One object, which it sees only as the argument of `evaluate`.
    Argument(&'a Json),
    /// As `Objects`, for a script that returns a list: see [`Output::items`].
    ObjectsToList(&'a Json),
}

/// Runs a script of an EventSource, a HealthCheck or a classifier of either kind.
///
/// Mirrors sveltos-agent's `pkg/evaluation`.
pub fn lua_evaluate(script: &str, input: Input<'_>, host: &Host) -> Result<Output, Error> {
    match input {
        Input::Object(object) => machine::evaluate(script, Entry::Health, Some(object), host),
        Input::Objects(objects) => machine::evaluate(script, Entry::Resources, Some(objects), host),
        Input::Argument(object) => machine::evaluate(script, Entry::Filter, Some(object), host),
        Input::ObjectsToList(objects) => {
            machine::evaluate(script, Entry::List, Some(objects), host)
        }
    }
}

/// Runs `projectsveltos.io/lua` content and gives the YAML text that it returns. `resources` maps each
/// identifier of `templateResourceRefs` to its object.
///
/// Mirrors addon-controller's `controllers/lua_instantiation.go`.
pub fn lua_resources(script: &str, resources: &Json, host: &Host) -> Result<String, Error> {
    if script.is_empty() {
        return Ok(String::new());
    }
    let none = Json::Object(serde_json::Map::new());
    let resources = if resources.is_null() {
        &none
    } else {
        resources
    };
    machine::evaluate(script, Entry::Resources, Some(resources), host)?.text("resources")
}
