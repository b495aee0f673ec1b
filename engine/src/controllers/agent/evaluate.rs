//! Evaluates one source over the objects that were listed in a cluster.

use fleet_twin_model::api::keys::TENANT_NAME;
use fleet_twin_model::api::{
    MASK, ReportContent, ReportedObject, ResourceHealth, Rule, Source, VersionConstraint,
};
use fleet_twin_model::event::{ClusterId, UnknownKind};
use fleet_twin_model::{Duration, Name, Time};
use fleet_twin_script::{Error, Input, Output};
use serde::Deserialize;
use serde_json::Value;

use super::imported::ImportedReport;
use super::kubernetes_version;
use super::unknowns::{missing_fields, missing_status};
use crate::controllers::listing::Listings;
use crate::controllers::{ControllerTimer, Manager};
use crate::failure::Failure;
use crate::runtime::POLL_INTERVAL;
use crate::scripts::ScriptRunner;

/// For how long after a change a script that reads the clock may ask to run again.
const MAX_REEVALUATION_TIME: Duration = Duration::seconds(3600);

pub(super) struct Evaluator<'a, 'm> {
    pub manager: &'a mut Manager<'m>,
    pub scripts: &'a mut ScriptRunner,
    pub cluster: ClusterId,
    pub source: &'a Source,
    /// When a change in the cluster last queued the source.
    pub changed_at: Time,
    /// A profile whose work in the cluster is unknown.
    pub unknown_profile: Option<&'a Name>,
}

impl Evaluator<'_, '_> {
    pub fn evaluate(
        &mut self,
        listings: &Listings,
        imported: Option<&mut ImportedReport>,
    ) -> Result<ReportContent, Failure> {
        let source = self.source;
        if !source.manifest.body()["metadata"]["labels"][TENANT_NAME].is_null() {
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                format!(
                    "{} reads with a tenant's rights, which is not modelled",
                    source.key()
                ),
                "remove its serviceaccount labels to read with full rights",
            ));
        }
        if let Rule::Classifier { versions, .. } = &source.rule {
            match self.meets_versions(versions) {
                Ok(true) => {}
                Ok(false) => return Ok(ReportContent::Match(false)),
                Err(failure) => {
                    return match (failure, imported) {
                        (Failure::Unknown(_), Some(imported)) => {
                            imported.merge(source, ReportContent::Match(false))
                        }
                        (failure, _) => Err(failure),
                    };
                }
            }
        }
        if let Some(unknown) =
            missing_status(source, listings).or_else(|| missing_fields(source, listings))
        {
            return Err(Failure::Unknown(unknown));
        }
        let findings = self.find(listings)?;

        let mut unknown = self.missing_objects(listings);
        if imported.is_some() {
            // The imported report stands for the objects that the listings lack.
            unknown = None;
        }
        let unknown = unknown
            .or_else(|| self.unsimulated_restarts(listings, &findings))
            .or_else(|| self.unknown_deployment());
        // More objects cannot undo a match that only needs some to be there.
        let is_certain = findings == ReportContent::Match(true) && source.aggregate.text.is_empty();
        if !is_certain && let Some(unknown) = unknown {
            return Err(Failure::Unknown(unknown));
        }
        match imported {
            Some(imported) => imported.merge(source, findings),
            None => Ok(findings),
        }
    }

    fn meets_versions(&self, constraints: &[VersionConstraint]) -> Result<bool, Failure> {
        if constraints.is_empty() {
            return Ok(true);
        }
        let Some(version) = kubernetes_version(&self.manager.runtime.clusters[self.cluster]) else {
            let cause = format!(
                "{} reads the Kubernetes version, which the cluster's object does not give",
                self.source.key()
            );
            return Err(Failure::unknown(
                UnknownKind::ClusterState,
                cause,
                "give the cluster a status with `ready: true` and its `version`",
            ));
        };
        let mut meets_all = true;
        for constraint in constraints {
            meets_all &= constraint.admits(&version).ok_or_else(|| {
                Failure::retriable(format!(
                    "{version} cannot be compared with the version `{}`",
                    constraint.version
                ))
            })?;
        }
        Ok(meets_all)
    }

    /// Runs the source's selectors and its script, taking the listings to be complete.
    pub fn find(&mut self, listings: &Listings) -> Result<ReportContent, Failure> {
        let source = self.source;
        let runtime = &*self.manager.runtime;
        let mut selected = Vec::new();
        let mut each_selector_matches = true;
        for selector in &source.selectors {
            let found = self
                .scripts
                .select(runtime, selector, &listings.of(selector).objects)?;
            each_selector_matches &= !found.is_empty();
            selected.extend(found.into_iter().cloned());
        }
        let script = &source.aggregate;
        match source.rule {
            Rule::Classifier { .. } if script.text.is_empty() => {
                Ok(ReportContent::Match(each_selector_matches))
            }
            Rule::Classifier { .. } => {
                let objects = Value::from(selected);
                let read = |output: Output| output.flag("matching");
                let is_match = self
                    .scripts
                    .run(runtime, script, Input::Objects(&objects), read)?;
                Ok(ReportContent::Match(is_match))
            }
            Rule::Events { .. } => {
                if !script.text.is_empty() {
                    let objects = Value::from(selected);
                    let read = |output: Output| {
                        output
                            .list("resources")?
                            .into_iter()
                            .map(require_kind)
                            .collect()
                    };
                    selected = self
                        .scripts
                        .run(runtime, script, Input::Objects(&objects), read)?;
                }
                let reported = selected
                    .into_iter()
                    .map(|object| to_reported(source, object));
                Ok(ReportContent::Events(reported.collect()))
            }
            Rule::Health { per_object } => self
                .evaluate_health(selected, per_object)
                .map(ReportContent::Health),
        }
    }

    fn evaluate_health(
        &mut self,
        selected: Vec<Value>,
        per_object: bool,
    ) -> Result<Vec<ResourceHealth>, Failure> {
        let source = self.source;
        let script = &source.aggregate;
        let runtime = &*self.manager.runtime;
        let mut statuses = Vec::new();
        let mut asks_to_run_again = false;
        let mut record = |entry: Output, object: Value| {
            asks_to_run_again |= entry.volatile && entry.flag("reEvaluate")?;
            if !entry.flag("ignore")? {
                statuses.push(resource_health(&entry, object, source)?);
            }
            Ok(())
        };
        if per_object {
            for object in &selected {
                let read = |entry| record(entry, object.clone());
                self.scripts
                    .run(runtime, script, Input::Object(object), read)?;
            }
        } else {
            let read = |output: Output| {
                for entry in output.tables("resources")? {
                    let object = entry.field("resource", "table", |value| {
                        value.is_object().then(|| value.clone())
                    })?;
                    record(entry, require_kind(object)?)?;
                }
                Ok(())
            };
            self.scripts
                .run(runtime, script, Input::Objects(&selected.into()), read)?;
        }
        if asks_to_run_again {
            self.schedule_reevaluation()?;
        }
        Ok(statuses)
    }

    fn schedule_reevaluation(&mut self) -> Result<(), Failure> {
        let now = self.manager.now();
        if now - self.changed_at >= MAX_REEVALUATION_TIME {
            let cause = format!(
                "{} reads the clock, and still asks to be run again after an hour",
                self.source.key()
            );
            return Err(Failure::unknown(
                UnknownKind::Limit,
                cause,
                "leave out `reEvaluate`, or let it end",
            ));
        }
        let timer = ControllerTimer::RequeueHealthChecks(self.cluster);
        self.manager.schedule(timer, now + POLL_INTERVAL);
        Ok(())
    }
}

fn require_kind(object: Value) -> Result<Value, Error> {
    if object["kind"].is_string() {
        Ok(object)
    } else {
        Err(Error::script("a returned resource has no `kind`"))
    }
}

/// A report holds the whole object only if the source says `collectResources`.
fn to_reported(source: &Source, object: Value) -> ReportedObject {
    if source.collects {
        ReportedObject::whole(object)
    } else {
        ReportedObject::named(&object)
    }
}

fn resource_health(
    entry: &Output,
    object: Value,
    source: &Source,
) -> Result<ResourceHealth, Error> {
    let status = Deserialize::deserialize(Value::from(entry.text("status")?)).map_err(|_| {
        Error::script("`status` must be Healthy, Progressing, Degraded or Suspended")
    })?;
    let message = entry.text("message")?;
    let may_quote_secret = object["kind"] == "Secret" && !message.is_empty();
    let message = if may_quote_secret {
        MASK.into()
    } else {
        message.into()
    };
    Ok(ResourceHealth {
        object: to_reported(source, object),
        status,
        message,
    })
}
