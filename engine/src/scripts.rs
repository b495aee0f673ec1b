//! Runs users' Lua and CEL over the objects of a cluster.

use std::sync::Arc;

use fleet_twin_model::api::{
    CelRule, Check, Hidden, MASK, PublicWords, ResourceSelector, Script, items,
};
use fleet_twin_model::event::{StallKind, UnknownKind};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, DrawPurpose, Name, Time};
use fleet_twin_script::{Cel, Error, ErrorKind, Host, Input, Output};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::failure::Failure;
use crate::memo::Memo;
use crate::runaways::Runaways;
use crate::runtime::Runtime;

/// Runs scripts and remembers their results. A result that read the clock or drew a random number
/// is never remembered.
#[derive(Default)]
pub(crate) struct ScriptRunner {
    compiled_rules: Memo<Arc<Result<Cel, Error>>>,
    selector_matches: Memo<bool>,
    health_verdicts: Memo<HealthVerdict>,
    runaways: Runaways,
}

/// The result of the Lua script of a profile's check.
#[derive(Clone)]
pub(crate) struct HealthVerdict {
    pub healthy: bool,
    /// The script's message, masked if it may hold Secret data.
    pub message: Name,
    /// Whether the script read the clock or drew a random number.
    pub volatile: bool,
}

impl ScriptRunner {
    /// The listed objects that `selector` selects.
    pub fn select<'a>(
        &mut self,
        runtime: &Runtime,
        selector: &ResourceSelector,
        listed: &'a [Value],
    ) -> Result<Vec<&'a Value>, Failure> {
        let mut selected = Vec::new();
        for object in listed {
            if self.selects(runtime, selector, object, Input::Object)? {
                selected.push(object);
            }
        }
        Ok(selected)
    }

    /// Whether `selector` selects `object`. Lua and CEL are alternatives: either may match.
    /// `as_input` says how the selector's script gets the object.
    pub fn selects<'a>(
        &mut self,
        runtime: &Runtime,
        selector: &ResourceSelector,
        object: &'a Value,
        as_input: fn(&'a Value) -> Input<'a>,
    ) -> Result<bool, Failure> {
        if !selector.admits(object) {
            return Ok(false);
        }
        Ok(selector.code().all(|code| code.is_empty())
            || self.any_rule_holds(&selector.rules, &selector.origin, object)?
            || self.script_matches(runtime, &selector.script, object, as_input(object))?)
    }

    /// Whether one of the CEL rules is true of `object`. A rule that cannot be evaluated is false.
    /// `parent` is the origin of the entry that has the `evaluateCEL` list.
    pub fn any_rule_holds(
        &mut self,
        rules: &[CelRule],
        parent: &Origin,
        object: &Value,
    ) -> Result<bool, Failure> {
        for (index, CelRule { rule, .. }) in rules.iter().enumerate() {
            let compiled = self.compiled_rules.get_or_compute(Digest::of(rule), || {
                Arc::new(Cel::compile(rule, &["resource"]))
            });
            let outcome = match &*compiled {
                Ok(rule) => rule.holds(&[("resource", object)]),
                Err(error) => Err(error.clone()),
            };
            match outcome {
                Ok(true) => return Ok(true),
                Err(error) if error.kind != ErrorKind::Script => {
                    let position = |_| parent.key("evaluateCEL").index(index).to_string();
                    return Err(script_failure(&error, position, false));
                }
                Ok(false) | Err(_) => {}
            }
        }
        Ok(false)
    }

    fn script_matches(
        &mut self,
        runtime: &Runtime,
        script: &Script,
        object: &Value,
        input: Input<'_>,
    ) -> Result<bool, Failure> {
        if script.text.is_empty() {
            return Ok(false);
        }
        let key = Digest::of(&(&script.text, object, matches!(input, Input::Object(_))));
        if let Some(matching) = self.selector_matches.get(key) {
            return Ok(matching);
        }
        let read = |output: Output| Ok((output.flag("matching")?, output.volatile));
        let (matching, volatile) = self.run(runtime, script, input, read)?;
        if !volatile {
            self.selector_matches.insert(key, matching);
        }
        Ok(matching)
    }

    /// Runs the script's `evaluate` function, and has `read` take its result apart.
    pub fn run<T>(
        &mut self,
        runtime: &Runtime,
        script: &Script,
        input: Input<'_>,
        read: impl FnOnce(Output) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let code = Digest::of(&script.text);
        self.runaways.check(code)?;
        let seed = runtime.draw_now(DrawPurpose::Script, code);
        let output = with_host(runtime.now(), seed, |host| {
            fleet_twin_script::lua_evaluate(&script.text, input, host)
        });
        output
            .and_then(read)
            .map_err(|error| self.lua_failure(code, &script.origin, &error, has_secret(input)))
    }

    /// Runs the Lua script of a profile's check, whose entry is at `origin`. `secret_data` gives
    /// what Secrets put into `object`.
    pub fn check_health(
        &mut self,
        runtime: &Runtime,
        salt: Digest,
        check: &Check,
        origin: &Origin,
        object: Option<&Value>,
        secret_data: impl FnOnce() -> Hidden,
    ) -> Result<HealthVerdict, Failure> {
        let key = Digest::of(&(&check.script, object));
        if let Some(verdict) = self.health_verdicts.get(key) {
            return Ok(verdict);
        }
        let code = Digest::of(&check.script);
        self.runaways.check(code)?;
        let seed = runtime.draw_now(DrawPurpose::Script, salt);
        let run = |object: Option<&Value>| {
            with_host(runtime.now(), seed, |host| {
                fleet_twin_script::lua_health(&check.script, object, host)
            })
        };
        let hidden = secret_data();
        let is_secret = check.kind == "Secret";
        let health = run(object).map_err(|error| {
            let reads_secret = is_secret || !hidden.is_empty();
            self.lua_failure(code, &origin.key("script"), &error, reads_secret)
        })?;
        // The message holds no Secret data if the script says the same of a decoy.
        let says_the_same_of_a_decoy = || {
            let decoy = object.map(|object| hidden.decoy(object, &PublicWords::default()));
            run(decoy.as_ref()).is_ok_and(|other| other.message == health.message)
        };
        let is_public = !is_secret && (hidden.is_empty() || says_the_same_of_a_decoy());
        let verdict = HealthVerdict {
            healthy: health.healthy,
            message: if is_public {
                health.message.into()
            } else {
                MASK.into()
            },
            volatile: health.volatile,
        };
        if !verdict.volatile {
            self.health_verdicts.insert(key, verdict.clone());
        }
        Ok(verdict)
    }

    fn lua_failure(
        &mut self,
        code: Digest,
        script: &Origin,
        error: &Error,
        reads_secret: bool,
    ) -> Failure {
        let position = |line| format!("{}:{}", script.file(), script.line_of_text(line));
        let failure = script_failure(error, position, reads_secret);
        if error.kind == ErrorKind::Limit {
            self.runaways.record_limit_hit(code, &failure);
        }
        failure
    }
}

fn has_secret(input: Input<'_>) -> bool {
    match input {
        Input::Object(object) | Input::Argument(object) => object["kind"] == "Secret",
        Input::Objects(objects) | Input::ObjectsToList(objects) => {
            items(objects).any(|object| object["kind"] == "Secret")
        }
    }
}

/// Calls `run` with all that a script gets from outside: the virtual time, a seed and Sprig.
pub(crate) fn with_host<R>(now: Time, seed: u64, run: impl FnOnce(&Host<'_>) -> R) -> R {
    use fleet_twin_template::ErrorKind::{Exec, Limit, Parse, Unsupported};
    let sprig = |name: &str, arguments: &[Value]| {
        let result = fleet_twin_template::call_function(name, arguments, now.unix_seconds(), seed);
        result.map_err(|error| match error.kind {
            Exec => Error::script(error.message),
            Parse | Unsupported => Error::unsupported(format_args!("sprig.{name}")),
            Limit => Error::limit(error.message),
        })
    };
    run(&Host {
        now_unix_seconds: now.unix_seconds(),
        seed,
        sprig: &sprig,
    })
}

/// Turns a script's error into a failure. `position` places a line of the script in its file.
pub(crate) fn script_failure(
    error: &Error,
    position: impl Fn(u32) -> String,
    reads_secret: bool,
) -> Failure {
    let is_scripts_fault = error.kind == ErrorKind::Script;
    let cause = if reads_secret && is_scripts_fault {
        "it fails; the details are withheld because it reads Secret data"
    } else {
        &error.message
    };
    let message = StatusMessage::ScriptFails {
        at: &position(error.line.unwrap_or(1)),
        cause,
    }
    .to_string();
    if is_scripts_fault {
        Failure::of_kind(StallKind::ScriptError, message)
    } else {
        Failure::unknown(UnknownKind::Unsupported, message, "see docs/scripts.md")
    }
}
