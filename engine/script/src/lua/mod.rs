//! Lua as Sveltos runs it on gopher-lua 1.1.2.
//!
//! The virtual machine is C Lua 5.1, new for every call. Its string, table and os libraries are never
//! opened: the ones in [`stdlib`] count their work and behave as gopher-lua's do.

mod call;
mod convert;
mod evaluation;
mod globals;
mod key_order;
mod library;
mod modules;
mod native_error;
mod operators;
mod output;
mod pattern;
mod session;
mod source;
mod stdlib;
mod value;
mod vm;

use evaluation::Convention;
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
    /// The object is unhealthy if the script leaves this field out.
    pub healthy: bool,
    /// The script's message, which is empty if the script leaves it out.
    pub message: String,
    /// Whether the script read the time or randomness, so that the same object may get another
    /// verdict later.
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
    let output = evaluation::evaluate(script, Convention::Health, object, host)?;
    Ok(Health {
        healthy: output.flag("healthy")?,
        message: output.text("message")?,
        volatile: output.volatile,
    })
}

/// The input of a resource selector's script, or of a script over all the selected objects.
#[derive(Debug, Clone, Copy)]
pub enum Input<'a> {
    /// One object, which the script sees as `obj`.
    Object(&'a Json),
    /// A list of objects, which the script sees as `resources`.
    Objects(&'a Json),
    /// One object, which the script sees only as the argument of `evaluate`.
    Argument(&'a Json),
    /// A list of objects for a script that also returns a list: see [`Output::items`].
    ObjectsToList(&'a Json),
}

/// Runs a script of an EventSource, a HealthCheck or a classifier of either kind.
///
/// Mirrors sveltos-agent's `pkg/evaluation`.
pub fn lua_evaluate(script: &str, input: Input<'_>, host: &Host) -> Result<Output, Error> {
    match input {
        Input::Object(object) => {
            evaluation::evaluate(script, Convention::Health, Some(object), host)
        }
        Input::Objects(objects) => {
            evaluation::evaluate(script, Convention::Resources, Some(objects), host)
        }
        Input::Argument(object) => {
            evaluation::evaluate(script, Convention::Filter, Some(object), host)
        }
        Input::ObjectsToList(objects) => {
            evaluation::evaluate(script, Convention::List, Some(objects), host)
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
    let empty = Json::Object(serde_json::Map::new());
    let resources = if resources.is_null() {
        &empty
    } else {
        resources
    };
    evaluation::evaluate(script, Convention::Resources, Some(resources), host)?.text("resources")
}
