//! Runs `helm template` twice on a copy of the chart, to find the output that is random or reads the clock.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::package::Package;
use super::{Release, failure, objects, source_scan, stabilize};
use crate::Error;
use crate::digest::Digest;
use crate::process::Program;
use crate::sandbox::{Outcome, Sandbox};

/// These are 26 hours apart, so that a local date differs between the two renders.
const DISTANT_TIME_ZONES: [&str; 2] = ["Etc/GMT+12", "Etc/GMT-14"];
const REVISION: &str = ".Release.Revision";

pub(super) fn render(
    package: &Package,
    release: &Release,
    inputs: Digest,
) -> Result<Vec<Value>, Error> {
    if !release.skip_schema_validation && source_scan::has_remote_schema(package) {
        return Err(Error::unavailable(
            "the chart's values.schema.json refers to a URL",
            "copy the schema it refers to into the chart, or skip schema validation",
        ));
    }
    let sandbox = Sandbox::new()?;
    package.tree.write(&sandbox)?;
    let reads_clock = source_scan::reads_clock(package, release.values);
    let zones = if reads_clock {
        DISTANT_TIME_ZONES
    } else {
        ["UTC"; 2]
    };
    let first = render_once(&sandbox, package, release, zones[0])?;
    if reads_clock {
        thread::sleep(Duration::from_secs(1));
    }
    for (name, text) in &package.texts {
        let is_template =
            name.iter().any(|part| part == "templates") && package.tree.files.contains_key(name);
        if is_template && text.contains(REVISION) {
            sandbox.write(name, with_next_revision(text).as_bytes())?;
        }
    }
    let second = render_once(&sandbox, package, release, zones[1])?;
    stabilize::stabilize(first, &second, package, release.values, inputs)
}

/// The `helm template` command for the chart in `sandbox`. It reads the values from standard input.
pub(super) fn command(sandbox: &Sandbox, release: &Release, flags: &[&str]) -> Program {
    let mut helm = sandbox.program("helm");
    helm.args(["template", "--values=-"]).args(flags);
    helm.arg(format!("--namespace={}", release.namespace));
    helm.arg(format!("--kube-version={}", release.kube_version));
    if !release.skip_crds {
        helm.arg("--include-crds");
    }
    if release.skip_schema_validation {
        helm.arg("--skip-schema-validation");
    }
    helm.args(["--", release.name]).arg(sandbox.files());
    helm
}

fn render_once(
    sandbox: &Sandbox,
    package: &Package,
    release: &Release,
    time_zone: &str,
) -> Result<Vec<Value>, Error> {
    let mut command = command(sandbox, release, &["--no-hooks"]);
    command.env("TZ", time_zone);
    match sandbox.run(command, &json_as_yaml(release.values))? {
        Outcome::Succeeded(manifest) => objects::read(&manifest),
        Outcome::Refused(stderr) => Err(failure::explain(
            &sandbox.error_message(&stderr),
            package,
            release,
        )),
        Outcome::Missing => Err(failure::missing()),
    }
}

/// Adds 1 wherever the template reads the revision. Every upgrade raises it, and `helm template` has no flag for that.
fn with_next_revision(template: &str) -> String {
    let raise = |piece: &str| {
        let before = piece.trim_end_matches(|character: char| {
            character.is_alphanumeric() || "$._".contains(character)
        });
        let is_in_action = before.rfind("{{") > before.rfind("}}");
        let operand = &piece[before.len()..];
        if is_in_action && operand.ends_with(REVISION) && !before.ends_with(')') {
            format!("{before}(add1 {operand})")
        } else {
            piece.to_owned()
        }
    };
    template.split_inclusive(REVISION).map(raise).collect()
}

/// Writes JSON on one line, with escapes for the characters that a YAML reader would refuse or take for line breaks.
pub fn json_as_yaml(values: &Value) -> String {
    let mut file = String::new();
    for character in values.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                file.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => file.push(character),
        }
    }
    file
}
