//! `validateHealths` and the pre- and post- checks, in Lua and CEL.
//!
//! Mirrors addon-controller v1.14, `lib/clusterops/validate_health.go`.

use std::sync::Arc;

use fleet_twin_model::api::{Check, DeploymentType, MASK, ObjectKey, PublicWords};
use fleet_twin_model::event::{StallKind, Unknown, UnknownKind};
use fleet_twin_model::job::{Gap, ListRequest, Operation, Reply};
use fleet_twin_model::status_message::{PRE_DEPLOY_FAILS, StatusMessage};
use fleet_twin_model::{Digest, Name, Purpose, World};
use fleet_twin_script::ErrorKind;
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::Pass;
use crate::failure::Failure;
use crate::render::{script_failure, with_host};
use crate::server_fields;
use crate::state::State;

/// Whether a check that selects no object passes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nothing {
    Fails,
    Passes,
}

impl Pass {
    pub(super) async fn run_pre_deploy_checks(&self) -> Result<(), Failure> {
        let outcome = self
            .run_checks(
                "preDeployChecks",
                &self.profile.spec.pre_deploy_checks,
                Nothing::Fails,
            )
            .await;
        outcome.map_err(|mut failure| {
            if let Failure::Check(stall) = &mut failure {
                stall.kind = StallKind::PreDeployCheckFailed;
            }
            failure.prefixed(PRE_DEPLOY_FAILS)
        })
    }

    pub(super) async fn run_health_checks(&self) -> Result<(), Failure> {
        self.run_checks(
            "validateHealths",
            &self.profile.spec.validate_healths,
            Nothing::Fails,
        )
        .await
    }

    pub(super) async fn run_pre_delete_checks(&self) -> Result<(), Failure> {
        self.run_checks(
            "preDeleteChecks",
            &self.profile.spec.pre_delete_checks,
            Nothing::Passes,
        )
        .await
    }

    /// Sveltos runs the pre-delete list here, whenever the post-delete list is not empty.
    pub(super) async fn run_post_delete_checks(&self) -> Result<(), Failure> {
        if self.profile.spec.post_delete_checks.is_empty() {
            return Ok(());
        }
        let profile = &self.profile.key;
        self.with(|state| {
            state.note(format!(
                "Sveltos never runs the postDeleteChecks of {profile}; it runs preDeleteChecks again"
            ))
        });
        self.run_pre_delete_checks().await
    }

    async fn run_checks(
        &self,
        list: &str,
        checks: &[Check],
        nothing: Nothing,
    ) -> Result<(), Failure> {
        for (index, check) in checks
            .iter()
            .enumerate()
            .filter(|(_, check)| check.feature == self.feature)
        {
            match self
                .run_check(check, &self.profile.origin.key(list).index(index), nothing)
                .await
            {
                Err(Failure::Retriable(cause)) => {
                    let message = StatusMessage::CheckFails {
                        name: &check.name,
                        feature: self.feature,
                        cause: &cause.message,
                    };
                    return Err(Failure::Check(message.into()));
                }
                other => other?,
            }
        }
        Ok(())
    }

    async fn run_check(
        &self,
        check: &Check,
        origin: &Origin,
        nothing: Nothing,
    ) -> Result<(), Failure> {
        if check.metric_source.is_some() || check.job_check.is_some() {
            let cause = format!(
                "check '{}' ({origin}) needs metrics or a Job, which are not modelled",
                check.name
            );
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                cause,
                "leave the check out to rehearse the rest",
            ));
        }
        if check.kind.is_empty() {
            let (healthy, message) =
                self.with(|state| self.lua_verdict(state, check, origin, None))?;
            return if healthy {
                Ok(())
            } else {
                Err(Failure::retriable(message))
            };
        }
        let request = ListRequest {
            group: check.group.clone(),
            kind: check.kind.clone(),
            namespace: check.namespace.clone(),
        };
        let Some(mut objects) = self.list(request).await? else {
            let note = format!(
                "check '{}' ({origin}) passes unseen: no cluster serves the kind {}",
                check.name, check.kind
            );
            self.with(|state| state.note(note));
            return Ok(());
        };
        objects.retain(|object| check.selects(object));
        if objects.is_empty() && nothing == Nothing::Fails {
            if self.may_hold_other_objects(&check.namespace).await? {
                let cause = format!(
                    "check '{}' ({origin}) looks in namespace {} for objects that no profile deploys",
                    check.name, check.namespace
                );
                let help =
                    "if the names are right, rehearse it in a scenario that applies those objects";
                return Err(Failure::unknown(UnknownKind::ClusterState, cause, help));
            }
            return Err(Failure::retriable(format!(
                "validateHealth: {} did not fetch any resource",
                check.name
            )));
        }
        objects.iter_mut().for_each(server_fields::add_defaults);
        if let Some(unknown) = objects
            .iter()
            .find_map(|object| blind_spot(check, origin, object))
        {
            return Err(Failure::Unknown(unknown));
        }
        self.with(|state| {
            objects
                .iter()
                .try_for_each(|object| self.judge(state, check, origin, object))
        })
    }

    /// Whether the input is partial, and what the namespace holds is not up to the profiles in it.
    async fn may_hold_other_objects(&self, namespace: &str) -> Result<bool, Failure> {
        if namespace.is_empty() || self.with(|state| state.settings.world) == World::Closed {
            return Ok(false);
        }
        let key = Arc::new(ObjectKey::new("", "Namespace", "", namespace));
        let found = self
            .objects_from(DeploymentType::Remote, Operation::Get(key))
            .await?;
        Ok(namespace == "kube-system" || found.is_empty())
    }

    /// None if the cluster does not serve the kind. A check that finds objects is taken to mean those.
    async fn list(&self, request: ListRequest) -> Result<Option<Vec<Value>>, Failure> {
        match self.call(Operation::List(request)).await? {
            Reply::Listed(objects) => Ok(objects),
            Reply::Partial(objects, gaps) => {
                let found_some = objects.as_ref().is_some_and(|objects| !objects.is_empty());
                match gaps
                    .into_iter()
                    .find(|(gap, _)| *gap != Gap::ChartObjects || !found_some)
                {
                    Some((_, unknown)) => Err(Failure::Unknown(unknown)),
                    None => Ok(objects),
                }
            }
            other => unreachable!("a backend answers this operation with a listing, not {other:?}"),
        }
    }

    fn judge(
        &self,
        state: &mut State,
        check: &Check,
        origin: &Origin,
        object: &Value,
    ) -> Result<(), Failure> {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
        let path = || format!("{}/{}", text("namespace"), text("name"));
        let unhealthy = || format!("resource {} {} is not healthy", check.kind, path());
        let (healthy, message) = self.lua_verdict(state, check, origin, Some(object))?;
        if !healthy {
            return Err(Failure::retriable(format!(
                "{} {:?}",
                unhealthy(),
                format!("resource {} is not healthy: {message}", path())
            )));
        }
        let holds = check.evaluate_cel.is_empty()
            || state.any_rule_holds(&check.evaluate_cel, origin, object)?;
        if holds {
            Ok(())
        } else {
            Err(Failure::retriable(unhealthy()))
        }
    }

    fn lua_verdict(
        &self,
        state: &mut State,
        check: &Check,
        origin: &Origin,
        object: Option<&Value>,
    ) -> Result<(bool, Name), Failure> {
        if check.script.is_empty() {
            return Ok((true, Name::default()));
        }
        let key = Digest::of(&(&check.script, object));
        if let Some(verdict) = state.renders.verdicts.get(key) {
            return Ok(verdict);
        }
        let seed = state.settings.seed.draw(
            Purpose::Script,
            state.summaries[self.summary].salt,
            state.now.as_millis(),
        );
        let hidden = state.hidden_in_listed(self.cluster, object);
        let secret = check.kind == "Secret" || !hidden.is_empty();
        let position = |line| {
            format!(
                "{}:{}",
                origin.file(),
                origin.key("script").line_of_text(line)
            )
        };
        let code = Digest::of(&check.script);
        state.renders.runaways.admit(code)?;
        let health = with_host(state.now, seed, |host| {
            fleet_twin_script::lua_health(&check.script, object, host)
        })
        .map_err(|error| {
            let failure = script_failure(&error, position, secret);
            state
                .renders
                .runaways
                .count(code, error.kind == ErrorKind::Limit, failure)
        })?;
        // The message holds no Secret data if the script says the same of a decoy.
        let is_public = |message: &str| {
            let decoy = object.map(|object| hidden.decoy(object, &PublicWords::default()));
            with_host(state.now, seed, |host| {
                fleet_twin_script::lua_health(&check.script, decoy.as_ref(), host)
            })
            .is_ok_and(|other| other.message == message)
        };
        let is_withheld = check.kind == "Secret" || (secret && !is_public(&health.message));
        let verdict = (
            health.healthy,
            if is_withheld {
                MASK.into()
            } else {
                health.message.into()
            },
        );
        if !health.volatile {
            return Ok(state.renders.verdicts.get_or(key, || verdict));
        }
        if !verdict.0 {
            // It may pass later with nothing changed but the time, so its retry must not be parked.
            state.time_may_be_news(self.summary, self.feature);
        }
        Ok(verdict)
    }
}

fn blind_spot(check: &Check, origin: &Origin, object: &Value) -> Option<Unknown> {
    let mut code = [&check.script]
        .into_iter()
        .chain(check.evaluate_cel.iter().map(|rule| &rule.rule));
    let reader = format_args!("check '{}' ({origin})", check.name);
    code.find_map(|code| server_fields::blind_spot(reader, &check.kind, code, object))
}
