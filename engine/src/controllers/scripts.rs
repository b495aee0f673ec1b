//! Users' Lua and CEL over the objects of a cluster.

use std::sync::Arc;

use fleet_twin_model::api::{CelRule, ResourceSelector, Script};
use fleet_twin_model::{Digest, Name, Purpose};
use fleet_twin_script::{Cel, Error, ErrorKind, Input, Output};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::failure::Failure;
use crate::render::{script_failure, with_host};
use crate::state::State;

impl State {
    /// The listed objects that `selector` selects. Lua and CEL are alternatives.
    pub(super) fn select<'a>(
        &mut self,
        selector: &ResourceSelector,
        listed: &'a [Value],
    ) -> Result<Vec<&'a Value>, Failure> {
        let mut selected = Vec::new();
        for object in listed {
            if self.selects(selector, object, Input::Object)? {
                selected.push(object);
            }
        }
        Ok(selected)
    }

    /// `input` says how the selector's script gets the object.
    pub(super) fn selects<'a>(
        &mut self,
        selector: &ResourceSelector,
        object: &'a Value,
        input: fn(&'a Value) -> Input<'a>,
    ) -> Result<bool, Failure> {
        Ok(selector.admits(object)
            && (selector.code().all(|code| code.is_empty())
                || self.any_rule_holds(&selector.rules, &selector.origin, object)?
                || self.script_matches(&selector.script, object, input(object))?))
    }

    /// A rule that cannot be evaluated is false. `parent` is where the owner of `evaluateCEL` stands.
    pub fn any_rule_holds(
        &mut self,
        rules: &[CelRule],
        parent: &Origin,
        object: &Value,
    ) -> Result<bool, Failure> {
        for (index, CelRule { rule, .. }) in rules.iter().enumerate() {
            let compiled = self.renders.rules.get_or(Digest::of(rule), || {
                Arc::new(Cel::compile(rule, &["resource"]))
            });
            match compiled
                .as_ref()
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|rule| rule.holds(&[("resource", object)]))
            {
                Ok(true) => return Ok(true),
                Err(error) if error.kind != ErrorKind::Script => {
                    let position = |_| parent.key("evaluateCEL").index(index).to_string();
                    return Err(script_failure(&error, position, false));
                }
                _ => {}
            }
        }
        Ok(false)
    }

    fn script_matches(
        &mut self,
        script: &Script,
        object: &Value,
        input: Input<'_>,
    ) -> Result<bool, Failure> {
        if script.text.is_empty() {
            return Ok(false);
        }
        let key = Digest::of(&(
            "matching",
            &script.text,
            object,
            matches!(input, Input::Object(_)),
        ));
        if let Some((matching, _)) = self.renders.verdicts.get(key) {
            return Ok(matching);
        }
        let read = |output: Output| Ok((output.flag("matching")?, output.volatile));
        let (matching, volatile) = self.run_script(script, input, read)?;
        if !volatile {
            self.renders
                .verdicts
                .get_or(key, || (matching, Name::default()));
        }
        Ok(matching)
    }

    /// Runs the script's `evaluate`, and has `read` take the result apart.
    pub(super) fn run_script<T>(
        &mut self,
        script: &Script,
        input: Input<'_>,
        read: impl FnOnce(Output) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let code = Digest::of(&script.text);
        self.renders.runaways.admit(code)?;
        let seed = self
            .settings
            .seed
            .draw(Purpose::Script, code, self.now.as_millis());
        let output = with_host(self.now, seed, |host| {
            fleet_twin_script::lua_evaluate(&script.text, input, host)
        });
        output.and_then(read).map_err(|error| {
            let secret = match input {
                Input::Object(object) | Input::Argument(object) => object["kind"] == "Secret",
                Input::Objects(objects) | Input::ObjectsToList(objects) => {
                    fleet_twin_model::api::items(objects).any(|object| object["kind"] == "Secret")
                }
            };
            let position = |line| {
                format!(
                    "{}:{}",
                    script.origin.file(),
                    script.origin.line_of_text(line)
                )
            };
            let failure = script_failure(&error, position, secret);
            self.renders
                .runaways
                .count(code, error.kind == ErrorKind::Limit, failure)
        })
    }
}
