//! `validateHealths` and the checks before and after a deployment or a deletion, in Lua and CEL.
//!
//! Mirrors addon-controller v1.14, `lib/clusterops/validate_health.go`.

use std::sync::Arc;

use fleet_twin_model::api::{Check, DeploymentType, ObjectKey};
use fleet_twin_model::event::{StallKind, Unknown, UnknownKind};
use fleet_twin_model::job::{ListRequest, ListingGap, Operation, Reply};
use fleet_twin_model::status_message::{PRE_DEPLOY_FAILS, StatusMessage};
use fleet_twin_model::{InputCompleteness, Name};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::Pass;
use crate::failure::Failure;
use crate::server_fields;

/// The result of a check that selects no object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfNoObjects {
    Fail,
    Pass,
}

impl Pass {
    pub(super) async fn run_pre_deploy_checks(&self) -> Result<(), Failure> {
        let checks = &self.profile.spec.pre_deploy_checks;
        let outcome = self
            .run_checks("preDeployChecks", checks, IfNoObjects::Fail)
            .await;
        outcome.map_err(|mut failure| {
            if let Failure::Check(stall) = &mut failure {
                stall.kind = StallKind::PreDeployCheckFailed;
            }
            failure.prefixed(PRE_DEPLOY_FAILS)
        })
    }

    pub(super) async fn run_health_checks(&self) -> Result<(), Failure> {
        let checks = &self.profile.spec.validate_healths;
        self.run_checks("validateHealths", checks, IfNoObjects::Fail)
            .await
    }

    pub(super) async fn run_pre_delete_checks(&self) -> Result<(), Failure> {
        let checks = &self.profile.spec.pre_delete_checks;
        self.run_checks("preDeleteChecks", checks, IfNoObjects::Pass)
            .await
    }

    /// Sveltos runs the pre-delete list here, whenever the post-delete list is not empty.
    pub(super) async fn run_post_delete_checks(&self) -> Result<(), Failure> {
        if self.profile.spec.post_delete_checks.is_empty() {
            return Ok(());
        }
        let profile = &self.profile.key;
        self.note(format!(
            "Sveltos never runs the postDeleteChecks of {profile}; it runs preDeleteChecks again"
        ));
        self.run_pre_delete_checks().await
    }

    /// Runs those of the checks in the spec's `field` that are for the pass's feature.
    async fn run_checks(
        &self,
        field: &str,
        checks: &[Check],
        if_no_objects: IfNoObjects,
    ) -> Result<(), Failure> {
        for (index, check) in checks.iter().enumerate() {
            if check.feature != self.feature {
                continue;
            }
            let origin = self.profile.origin.key(field).index(index);
            match self.run_check(check, &origin, if_no_objects).await {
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
        if_no_objects: IfNoObjects,
    ) -> Result<(), Failure> {
        let name = &check.name;
        if check.metric_source.is_some() || check.job_check.is_some() {
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                format!("check '{name}' ({origin}) needs metrics or a Job, which are not modelled"),
                "leave the check out to rehearse the rest",
            ));
        }
        if check.kind.is_empty() {
            return match self.run_script(check, origin, None)? {
                Some(complaint) => Err(Failure::retriable(complaint)),
                None => Ok(()),
            };
        }
        let Some(mut objects) = self.list_checked_kind(check).await? else {
            self.note(format!(
                "check '{name}' ({origin}) passes unseen: no cluster serves the kind {}",
                check.kind
            ));
            return Ok(());
        };
        objects.retain(|object| check.selects(object));
        if objects.is_empty() && if_no_objects == IfNoObjects::Fail {
            return self.fail_for_lack_of_objects(check, origin).await;
        }
        for object in &mut objects {
            server_fields::add_defaults(object);
            if let Some(unknown) = unsimulated_input(check, origin, object) {
                return Err(Failure::Unknown(unknown));
            }
        }
        for object in &objects {
            self.check_object(check, origin, object)?;
        }
        Ok(())
    }

    async fn fail_for_lack_of_objects(
        &self,
        check: &Check,
        origin: &Origin,
    ) -> Result<(), Failure> {
        let Check {
            name, namespace, ..
        } = check;
        if self.may_hold_other_objects(namespace).await? {
            return Err(Failure::unknown(
                UnknownKind::ClusterState,
                format!(
                    "check '{name}' ({origin}) looks in namespace {namespace} for objects that no profile deploys"
                ),
                "if the names are right, rehearse it in a scenario that applies those objects",
            ));
        }
        Err(Failure::retriable(format!(
            "validateHealth: {name} did not fetch any resource"
        )))
    }

    /// Whether the input is partial, and the namespace's content is not up to the profiles in it.
    async fn may_hold_other_objects(&self, namespace: &str) -> Result<bool, Failure> {
        let completeness = self.with(|context| context.runtime.settings().completeness);
        if namespace.is_empty() || completeness == InputCompleteness::Complete {
            return Ok(false);
        }
        let get = Operation::Get(Arc::new(ObjectKey::new("", "Namespace", "", namespace)));
        let found = self.call_for_objects(DeploymentType::Remote, get).await?;
        Ok(namespace == "kube-system" || found.is_empty())
    }

    /// Returns none if the cluster does not serve the kind. If a chart's objects are not all known,
    /// a check that finds some objects is taken to mean those.
    async fn list_checked_kind(&self, check: &Check) -> Result<Option<Vec<Value>>, Failure> {
        let request = ListRequest {
            group: check.group.clone(),
            kind: check.kind.clone(),
            namespace: check.namespace.clone(),
        };
        match self.call(Operation::List(request)).await? {
            Reply::Listed(objects) => Ok(objects),
            Reply::Partial(objects, gaps) => {
                let found_some = objects.as_ref().is_some_and(|objects| !objects.is_empty());
                let matters = |gap: ListingGap| gap != ListingGap::ChartObjects || !found_some;
                match gaps.into_iter().find(|(gap, _)| matters(*gap)) {
                    Some((_, unknown)) => Err(Failure::Unknown(unknown)),
                    None => Ok(objects),
                }
            }
            other => unreachable!("a backend answers this operation with a listing, not {other:?}"),
        }
    }

    fn check_object(&self, check: &Check, origin: &Origin, object: &Value) -> Result<(), Failure> {
        let metadata = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
        let path = || format!("{}/{}", metadata("namespace"), metadata("name"));
        let unhealthy = || format!("resource {} {} is not healthy", check.kind, path());
        if let Some(complaint) = self.run_script(check, origin, Some(object))? {
            let detail = format!("resource {} is not healthy: {complaint}", path());
            return Err(Failure::retriable(format!("{} {detail:?}", unhealthy())));
        }
        let rules = &check.evaluate_cel;
        if rules.is_empty()
            || self.with(|context| context.scripts.any_rule_holds(rules, origin, object))?
        {
            Ok(())
        } else {
            Err(Failure::retriable(unhealthy()))
        }
    }

    /// Runs the check's Lua script, if it has one. Returns its message if it says unhealthy.
    fn run_script(
        &self,
        check: &Check,
        origin: &Origin,
        object: Option<&Value>,
    ) -> Result<Option<Name>, Failure> {
        if check.script.is_empty() {
            return Ok(None);
        }
        self.with(|context| {
            let salt = context.summaries[self.summary].salt;
            let secret_data = || context.others.secret_data_in(self.cluster, object);
            let verdict = context.scripts.check_health(
                context.runtime,
                salt,
                check,
                origin,
                object,
                secret_data,
            )?;
            if verdict.healthy {
                return Ok(None);
            }
            if verdict.volatile {
                // It may pass later with nothing changed but the time, so its retry must not be parked.
                context.retries.on_clock_dependent_failure(
                    context.runtime,
                    context.summaries,
                    self.summary,
                    self.feature,
                );
            }
            Ok(Some(verdict.message))
        })
    }
}

/// Why the check's code might find something else in the real object than in the simulated one.
fn unsimulated_input(check: &Check, origin: &Origin, object: &Value) -> Option<Unknown> {
    let rules = check.evaluate_cel.iter().map(|rule| &rule.rule);
    let reader = format_args!("check '{}' ({origin})", check.name);
    std::iter::once(&check.script)
        .chain(rules)
        .find_map(|code| server_fields::unsimulated_input(reader, &check.kind, code, object))
}
