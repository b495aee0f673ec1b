//! Reduces a run to the kind of facts that were recorded from the real controller.
//!
//! Facts leave out timing, retry counts, the order between independent profiles, and error text that
//! is not Sveltos's own.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::items;
use regex::Regex;
use serde_json::Value;

use crate::program::Played;

const OWN_WORDS: [&str; 7] = [
    r"cannot manage chart \S+ ClusterSummary \S+ managing it",
    r"chart=\S+, releaseNamespace=\S+, releaseName=[\w-]+",
    r"A conflict was detected while deploying resource [\w:/-]+",
    r"[Rr]eferenced resource: \w+ \S+ does not exist",
    r"health check '\w+' for feature \w+ failed",
    r"failed to validate preDeployChecks",
    r"the maximum number of consecutive errors has been reached",
];

/// Which facts were recorded for a scenario.
struct Recorded {
    /// Whether statuses were recorded. Under DryRun they cycle for ever.
    statuses: bool,
    /// Whether the order of releases was recorded. In most scenarios it is a race.
    order: bool,
    peak: bool,
}

#[derive(Default)]
struct Reducer {
    /// The status and message of each feature, keyed by cluster and profile.
    summaries: BTreeMap<(String, String), BTreeMap<String, (String, String)>>,
    installed: BTreeSet<String>,
    reported_once: BTreeSet<String>,
    operations: BTreeMap<String, Vec<String>>,
    order: BTreeMap<String, Vec<String>>,
    peak: usize,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn facts(scenario: &Value, played: &Played) -> BTreeSet<String> {
    let name = text(&scenario["name"]);
    let steps = scenario["steps"].to_string();
    let order = ["helm-lifecycle", "helm-downgrade", "depends-"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    let recorded = Recorded {
        statuses: !steps.contains("DryRun"),
        order,
        peak: steps.contains("maxUpdate"),
    };
    let mut reducer = Reducer::default();
    let mut facts = BTreeSet::new();
    for event in &played.trace {
        reducer.take(event);
        if event["type"] == "step"
            && let Some(index) = event["index"].as_u64()
            && scenario["steps"][index as usize] == "settle"
        {
            facts.extend(
                reducer
                    .end_stage(&recorded)
                    .into_iter()
                    .map(|fact| format!("step {index} | {fact}")),
            );
        }
    }
    facts.extend(
        final_facts(&played.state)
            .into_iter()
            .map(|fact| format!("end | {fact}")),
    );
    facts
}

impl Reducer {
    fn take(&mut self, event: &Value) {
        let field = |name: &str| text(&event[name]);
        let pair = (field("cluster"), field("profile"));
        match &*field("type") {
            "helm" => self.helm(event),
            "object" if event["kind"] != "Namespace" => {
                let subject = format!(
                    "{} {} {}/{}",
                    pair.0,
                    field("kind"),
                    field("namespace"),
                    field("name")
                );
                self.operations
                    .entry(subject)
                    .or_default()
                    .push(field("action"));
            }
            "summaryCreated" => _ = self.summaries.insert(pair, BTreeMap::new()),
            "summaryDeleted" => _ = self.summaries.remove(&pair),
            "summary" => {
                let retries = event["status"] == "Provisioning" && event["message"] != "";
                let status = if retries {
                    "Failed".into()
                } else {
                    field("status")
                };
                self.summaries
                    .entry(pair)
                    .or_default()
                    .insert(field("feature"), (status, field("message")));
                self.peak = self.peak.max(self.updating());
            }
            _ => {}
        }
    }

    fn helm(&mut self, event: &Value) {
        let cluster = text(&event["cluster"]);
        let release = text(&event["release"]);
        let version = text(&event["version"]);
        let subject = format!("{cluster} helm {release}");
        let mut once = |words: String| {
            self.reported_once
                .insert(format!("{subject} {words}"))
                .then_some(words)
        };
        let words = match (event["ok"] == true, &*text(&event["action"])) {
            (false, _) => once(format!("fail {version}")),
            (true, "rollback") => once("rollback".into()),
            (true, "uninstall") => self.installed.remove(&subject).then(|| "uninstall".into()),
            (true, action) => Some(format!(
                "{} {version}",
                if self.installed.insert(subject.clone()) {
                    "install"
                } else {
                    action
                }
            )),
        };
        let Some(words) = words else { return };
        self.operations.entry(subject).or_default().push(words);
        let order = self.order.entry(cluster).or_default();
        if event["ok"] == true && !order.contains(&release) {
            order.push(release);
        }
    }

    fn updating(&self) -> usize {
        let busy = self.summaries.iter().filter(|(_, features)| {
            features
                .values()
                .any(|(status, _)| status == "Provisioning" || status == "Failed")
        });
        busy.map(|((cluster, _), _)| cluster)
            .collect::<BTreeSet<_>>()
            .len()
    }

    fn end_stage(&mut self, recorded: &Recorded) -> Vec<String> {
        let mut facts = Vec::new();
        for (subject, operations) in std::mem::take(&mut self.operations) {
            let runs = operations.chunk_by(|a, b| a == b).map(|run| {
                format!(
                    "{}{}",
                    run[0],
                    if run.len() > 1 { " repeatedly" } else { "" }
                )
            });
            facts.push(format!(
                "{subject}: {}",
                runs.collect::<Vec<_>>().join(", ")
            ));
        }
        let own_words = Regex::new(&OWN_WORDS.join("|")).unwrap();
        if recorded.statuses {
            for ((cluster, profile), features) in &self.summaries {
                if features.is_empty() {
                    facts.push(format!("{cluster} summary {profile}: no status"));
                }
                for (feature, (status, message)) in features {
                    let words = if status.starts_with("Failed") {
                        own_words
                            .find(message)
                            .map(|words| format!(" ({})", words.as_str()))
                    } else {
                        None
                    };
                    facts.push(format!(
                        "{cluster} summary {profile}: {feature} {status}{}",
                        words.unwrap_or_default()
                    ));
                }
            }
        }
        let orders = std::mem::take(&mut self.order)
            .into_iter()
            .filter(|(_, releases)| recorded.order && releases.len() > 1);
        facts.extend(
            orders.map(|(cluster, releases)| format!("{cluster} order: {}", releases.join(", "))),
        );
        let profiles: BTreeSet<_> = self.summaries.keys().map(|(_, profile)| profile).collect();
        if recorded.peak && profiles.len() == 1 {
            facts.push(format!("most clusters updating at once: {}", self.peak));
        }
        self.peak = self.updating();
        facts
    }
}

fn final_facts(state: &Value) -> Vec<String> {
    let mut facts = Vec::new();
    for cluster in items(&state["clusters"]) {
        let name = text(&cluster["name"]);
        for release in items(&cluster["releases"])
            .filter(|r| r["status"] == "deployed" && r["values"] != serde_json::json!({}))
        {
            facts.push(format!(
                "{name} values {}/{}: {}",
                text(&release["namespace"]),
                text(&release["name"]),
                spaced_json(&release["values"])
            ));
        }
        for object in items(&cluster["objects"])
            .filter(|o| o["kind"] == "ConfigMap" && o["metadata"]["namespace"] == "apps")
        {
            let owner = object["metadata"]["annotations"]["projectsveltos.io/owner-name"]
                .as_str()
                .unwrap_or("None");
            facts.push(format!(
                "{name} ConfigMap apps/{}: {}, owner {owner}",
                text(&object["metadata"]["name"]),
                spaced_json(&object["data"])
            ));
        }
    }
    for object in items(&state["management"])
        .filter(|object| object["metadata"]["deletionTimestamp"].is_null())
    {
        let status = &object["status"];
        let dependencies = status["dependencies"]
            .as_str()
            .filter(|message| *message != "no dependencies")
            .map(String::from);
        let owned = items(&status["helmReleaseSummaries"]).map(|e| {
            format!(
                "{}/{} {}",
                text(&e["releaseNamespace"]),
                text(&e["releaseName"]),
                text(&e["status"])
            )
        });
        let releases = items(&status["releaseReports"])
            .map(|e| format!("release {} {}", text(&e["chartName"]), text(&e["action"])));
        let objects = items(&status["resourceReports"]).map(|e| {
            format!(
                "{} {} {}",
                text(&e["resource"]["kind"]),
                text(&e["resource"]["name"]),
                text(&e["action"])
            )
        });
        let all = dependencies
            .into_iter()
            .chain(owned)
            .chain(releases)
            .chain(objects);
        facts.extend(all.map(|fact| {
            format!(
                "{} {}: {fact}",
                text(&object["kind"]),
                text(&object["metadata"]["name"])
            )
        }));
    }
    facts
}

/// JSON with a space after each colon and comma, as the recordings have it.
fn spaced_json(value: &Value) -> String {
    match value {
        Value::Object(entries) => format!(
            "{{{}}}",
            entries
                .iter()
                .map(|(key, value)| format!("{key:?}: {}", spaced_json(value)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Value::Array(list) => format!(
            "[{}]",
            list.iter().map(spaced_json).collect::<Vec<_>>().join(", ")
        ),
        scalar => scalar.to_string(),
    }
}
