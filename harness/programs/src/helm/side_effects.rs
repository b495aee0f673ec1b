//! Finds what a chart does that `helm template --no-hooks` does not show: its hooks, its questions to the
//! cluster, and what it renders only on an upgrade.
//!
//! The probe renders a copy of the chart in which every call of `lookup` fails with a marker. So a call or a
//! hook that the release's values turn off does not count.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::package::Package;
use super::{Release, failure, objects, template};
use crate::Error;
use crate::sandbox::{Outcome, Sandbox};

const HOOK_ANNOTATION: &str = "helm.sh/hook";
const LOOKUP_MARKER: &str = "fleet-twin-found-a-lookup";
/// The fields of `.Release` that differ between an install and an upgrade.
const UPGRADE_FIELDS: [&str; 2] = ["IsUpgrade", "IsInstall"];

static TEMPLATE_ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("the pattern is valid"));
/// Matches a string literal, which is left as it is, or `lookup` with the character before it.
static LOOKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|`[^`]*`|([\s({|=-])lookup\b"#).expect("the pattern is valid")
});

/// What a chart does beside applying the objects that were rendered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SideEffects {
    /// The chart's hooks, other than tests.
    pub hooks: BTreeSet<Hook>,
    /// Where the chart first calls `lookup`, as `file:line`, or as much of that as Helm tells.
    pub lookup: Option<String>,
    /// Whether an upgrade fails to render, or renders other objects than an install.
    pub differs_on_upgrade: bool,
}

/// An object that Helm creates at some event of a release's life.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hook {
    /// The event, such as `pre-upgrade`.
    pub event: String,
    /// The object's kind. Its name is left out, since a Secret or a random function may have fed it.
    pub kind: String,
}

/// What one render of the copy shows.
enum ProbeResult {
    Objects(Vec<Value>),
    Lookup(String),
    Fails,
}

pub(super) fn find(package: &Package, release: &Release) -> Result<SideEffects, Error> {
    let values = template::json_as_yaml(release.values);
    let mentions = |word: &str| {
        package
            .texts
            .values()
            .chain([&values])
            .any(|text| text.contains(word))
    };
    let tells_upgrade_from_install = UPGRADE_FIELDS.into_iter().any(mentions);
    let mut effects = SideEffects::default();
    if !tells_upgrade_from_install && !mentions(HOOK_ANNOTATION) && !mentions("lookup") {
        return Ok(effects);
    }
    let sandbox = Sandbox::new()?;
    // `texts` holds the files of packed subcharts too, so those are written unpacked.
    for (name, text) in &package.texts {
        sandbox.write(name, with_failing_lookups(text).as_bytes())?;
    }
    let values = template::json_as_yaml(&values_with_failing_lookups(release.values));
    let operations: &[&[&str]] = if tells_upgrade_from_install {
        &[&[], &["--is-upgrade"]]
    } else {
        &[&[]]
    };
    let mut installed = None;
    for flags in operations {
        let rendered = match render(&sandbox, package, release, &values, flags)? {
            ProbeResult::Objects(rendered) => rendered,
            ProbeResult::Lookup(location) => {
                return Ok(SideEffects {
                    lookup: Some(location),
                    ..effects
                });
            }
            ProbeResult::Fails if installed.is_some() => {
                return Ok(SideEffects {
                    differs_on_upgrade: true,
                    ..effects
                });
            }
            ProbeResult::Fails => {
                let cause = "the chart cannot be searched for hooks and `lookup`";
                return Err(Error::unavailable(
                    cause,
                    "unpack its subcharts, and give its path",
                ));
            }
        };
        effects.hooks.extend(rendered.iter().flat_map(hooks_of));
        let identities = identities(&rendered);
        effects.differs_on_upgrade = installed.is_some_and(|installed| installed != identities);
        installed = Some(identities);
    }
    Ok(effects)
}

fn render(
    sandbox: &Sandbox,
    package: &Package,
    release: &Release,
    values: &str,
    flags: &[&str],
) -> Result<ProbeResult, Error> {
    match sandbox.run(template::command(sandbox, release, flags), values)? {
        Outcome::Succeeded(manifest) => Ok(ProbeResult::Objects(objects::read(&manifest)?)),
        Outcome::Refused(stderr) if stderr.contains(LOOKUP_MARKER) => {
            let locations = failure::locations(&sandbox.error_message(&stderr), package);
            Ok(ProbeResult::Lookup(match locations.first() {
                Some((file, line)) => format!("{}:{line}", file.display()),
                None => "a template".to_owned(),
            }))
        }
        Outcome::Refused(_) => Ok(ProbeResult::Fails),
        Outcome::Missing => Err(failure::missing()),
    }
}

/// Replaces each `lookup` by a `call` that fails. `call` takes any number of arguments, and evaluates the
/// failing one first.
fn with_failing_lookups(text: &str) -> String {
    let replace = |found: &Captures<'_>| match found.get(1) {
        Some(before) => format!("{}call (fail `{LOOKUP_MARKER}`)", before.as_str()),
        None => found[0].to_owned(),
    };
    TEMPLATE_ACTION
        .replace_all(text, |action: &Captures<'_>| {
            LOOKUP.replace_all(&action[0], replace).into_owned()
        })
        .into()
}

/// A chart may pass any of its values to `tpl`.
fn values_with_failing_lookups(value: &Value) -> Value {
    match value {
        Value::String(text) => with_failing_lookups(text).into(),
        Value::Array(items) => items.iter().map(values_with_failing_lookups).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), values_with_failing_lookups(field)))
            .collect(),
        scalar => scalar.clone(),
    }
}

fn hooks_of(object: &Value) -> Vec<Hook> {
    let events = object["metadata"]["annotations"][HOOK_ANNOTATION]
        .as_str()
        .unwrap_or_default();
    let kind = object["kind"].as_str().unwrap_or_default();
    let mut hooks = Vec::new();
    for event in events.split(',').map(|event| event.trim().to_lowercase()) {
        if event.starts_with("pre-") || event.starts_with("post-") {
            hooks.push(Hook {
                event,
                kind: kind.to_owned(),
            });
        }
    }
    hooks
}

/// The kind, namespace and name of each object that Helm would delete if an upgrade did not render it.
fn identities(objects: &[Value]) -> BTreeSet<String> {
    let ordinary = objects.iter().filter(|object| {
        let annotations = &object["metadata"]["annotations"];
        annotations[HOOK_ANNOTATION].is_null() && annotations["helm.sh/resource-policy"] != "keep"
    });
    ordinary
        .map(|object| {
            format!(
                "{} {} {}",
                object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]
            )
        })
        .collect()
}
