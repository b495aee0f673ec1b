//! What a source finds among the listed objects.

use fleet_twin_model::api::keys::TENANT_NAME;
use fleet_twin_model::api::{
    Findings, MASK, Matched, ResourceHealth, Rule, Source, VersionConstraint,
};
use fleet_twin_model::event::{ClusterId, UnknownKind};
use fleet_twin_script::{Error, Input, Output};
use serde::Deserialize;
use serde_json::Value;

use super::blind_spots::{missing_fields, missing_status};
use crate::controllers::State;
use crate::controllers::listing::Listings;
use crate::failure::Failure;

impl State<'_> {
    pub(super) fn evaluate(
        &mut self,
        cluster: ClusterId,
        source: &Source,
        listings: &Listings,
    ) -> Result<Findings, Failure> {
        let labels = &source.manifest.body()["metadata"]["labels"];
        if !labels[TENANT_NAME].is_null() {
            let cause = format!(
                "{} reads with a tenant's rights, which is not modelled",
                source.key()
            );
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                cause,
                "remove its serviceaccount labels to read with full rights",
            ));
        }
        let has_given = self
            .controllers
            .agents
            .watch(cluster, source.key())
            .is_some_and(|watch| watch.has_given());
        if let Rule::Classifier { versions, .. } = &source.rule {
            match self.meets_versions(cluster, source, versions) {
                Ok(true) => {}
                Ok(false) => return Ok(Findings::Match(false)),
                Err(Failure::Unknown(_)) if has_given => {
                    return self.with_given(cluster, source, Findings::Match(false));
                }
                Err(failure) => return Err(failure),
            }
        }
        if let Some(unknown) =
            missing_status(source, listings).or_else(|| missing_fields(source, listings))
        {
            return Err(Failure::Unknown(unknown));
        }
        let findings = self.find(cluster, source, listings)?;
        // More objects cannot undo a match that only needs some to be there.
        let is_certain = findings == Findings::Match(true) && source.aggregate.text.is_empty();
        let missing = self
            .missing_objects(source, listings)
            .filter(|_| !has_given);
        let missing =
            missing.or_else(|| self.restarts_matter(cluster, (source, listings), &findings));
        match missing
            .or_else(|| self.unknown_writer(cluster, source))
            .filter(|_| !is_certain)
        {
            Some(unknown) => Err(Failure::Unknown(unknown)),
            None => self.with_given(cluster, source, findings),
        }
    }

    fn meets_versions(
        &self,
        cluster: ClusterId,
        source: &Source,
        versions: &[VersionConstraint],
    ) -> Result<bool, Failure> {
        let meets = |constraint: &VersionConstraint| {
            let version = self.kubernetes_version(cluster).ok_or_else(|| {
                let cause = format!(
                    "{} reads the Kubernetes version, which the cluster's object does not give",
                    source.key()
                );
                Failure::unknown(
                    UnknownKind::ClusterState,
                    cause,
                    "give the cluster a status with `ready: true` and its `version`",
                )
            })?;
            let malformed = || {
                format!(
                    "{version} cannot be compared with the version `{}`",
                    constraint.version
                )
            };
            constraint
                .admits(&version)
                .ok_or_else(|| Failure::retriable(malformed()))
        };
        versions
            .iter()
            .try_fold(true, |all, constraint| Ok(meets(constraint)? && all))
    }

    pub(super) fn find(
        &mut self,
        cluster: ClusterId,
        source: &Source,
        listings: &Listings,
    ) -> Result<Findings, Failure> {
        let (mut selected, mut each_found_some) = (Vec::new(), true);
        for selector in &source.selectors {
            let found =
                self.scripts
                    .select(self.runtime, selector, &listings.of(selector).objects)?;
            each_found_some &= !found.is_empty();
            selected.extend(found.into_iter().cloned());
        }
        let script = &source.aggregate;
        Ok(match source.rule {
            Rule::Classifier { .. } if script.text.is_empty() => Findings::Match(each_found_some),
            Rule::Classifier { .. } => {
                let read = |output: Output| output.flag("matching");
                Findings::Match(self.scripts.run(
                    self.runtime,
                    script,
                    Input::Objects(&selected.into()),
                    read,
                )?)
            }
            Rule::Events { .. } => {
                if !script.text.is_empty() {
                    let read = |output: Output| {
                        output
                            .list("resources")?
                            .into_iter()
                            .map(with_kind)
                            .collect()
                    };
                    selected = self.scripts.run(
                        self.runtime,
                        script,
                        Input::Objects(&selected.into()),
                        read,
                    )?;
                }
                Findings::Events(
                    selected
                        .into_iter()
                        .map(|object| matched(source, object))
                        .collect(),
                )
            }
            Rule::Health { per_object } => {
                Findings::Health(self.judge_health(cluster, source, selected, per_object)?)
            }
        })
    }

    fn judge_health(
        &mut self,
        cluster: ClusterId,
        source: &Source,
        selected: Vec<Value>,
        per_object: bool,
    ) -> Result<Vec<ResourceHealth>, Failure> {
        let (mut judged, mut again) = (Vec::new(), false);
        let mut note = |entry: Output, object: Value| {
            again |= entry.volatile && entry.flag("reEvaluate")?;
            if !entry.flag("ignore")? {
                judged.push(resource_health(&entry, object, source)?);
            }
            Ok(())
        };
        if per_object {
            for object in &selected {
                self.scripts.run(
                    self.runtime,
                    &source.aggregate,
                    Input::Object(object),
                    |entry| note(entry, object.clone()),
                )?;
            }
        } else {
            self.scripts.run(
                self.runtime,
                &source.aggregate,
                Input::Objects(&selected.into()),
                |output| {
                    output
                        .tables("resources")?
                        .into_iter()
                        .try_for_each(|entry| {
                            let object = entry.field("resource", "table", |value| {
                                value.is_object().then(|| value.clone())
                            })?;
                            note(entry, with_kind(object)?)
                        })
                },
            )?;
        }
        if again {
            self.evaluate_again(cluster, source)?;
        }
        Ok(judged)
    }
}

fn with_kind(object: Value) -> Result<Value, Error> {
    if object["kind"].is_string() {
        Ok(object)
    } else {
        Err(Error::script("a returned resource has no `kind`"))
    }
}

fn matched(source: &Source, object: Value) -> Matched {
    if source.collects {
        Matched::whole(object)
    } else {
        Matched::named(&object)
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
    let quotes_secret = object["kind"] == "Secret" && !message.is_empty();
    let message = if quotes_secret {
        MASK.into()
    } else {
        message.into()
    };
    Ok(ResourceHealth {
        object: matched(source, object),
        status,
        message,
    })
}
