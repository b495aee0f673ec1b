//! Runs `helm template` twice on a copy of the chart, to learn what changes by itself.

use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::package::Package;
use super::{Release, failure, mask, objects, traits};
use crate::Error;
use crate::digest::Digest;
use crate::process::{self, Outcome};
use crate::scratch::Scratch;

/// 26 hours apart, so that a local date differs between the two renders.
const DISTANT_ZONES: [&str; 2] = ["Etc/GMT+12", "Etc/GMT-14"];
const REVISION: &str = ".Release.Revision";

pub(super) fn render(
    package: &Package,
    release: &Release,
    inputs: Digest,
) -> Result<Vec<Value>, Error> {
    if !release.skip_schema_validation && traits::has_remote_schema(package) {
        return Err(Error::unavailable(
            "the chart's values.schema.json refers to a URL",
            "copy the schema it refers to into the chart, or skip schema validation",
        ));
    }
    let scratch = Scratch::new()?;
    package.tree.write(&scratch)?;
    let reads_clock = traits::reads_clock(package, release.values);
    let zones = if reads_clock {
        DISTANT_ZONES
    } else {
        ["UTC"; 2]
    };
    let first = once(&scratch, package, release, zones[0])?;
    if reads_clock {
        thread::sleep(Duration::from_secs(1));
    }
    for (name, text) in &package.texts {
        let is_template =
            name.iter().any(|part| part == "templates") && package.tree.files.contains_key(name);
        if is_template && text.contains(REVISION) {
            scratch.write(name, at_next_revision(text).as_bytes())?;
        }
    }
    let second = once(&scratch, package, release, zones[1])?;
    mask::settle(first, &second, package, release.values, inputs)
}

/// `helm template` on the chart in `scratch`. It reads the values from standard input.
pub(super) fn command(scratch: &Scratch, release: &Release, flags: &[&str]) -> Command {
    let mut command = scratch.command("helm");
    command.args(["template", "--values=-"]).args(flags);
    command.arg(format!("--namespace={}", release.namespace));
    command.arg(format!("--kube-version={}", release.kube_version));
    command.args((!release.skip_crds).then_some("--include-crds"));
    command.args(
        release
            .skip_schema_validation
            .then_some("--skip-schema-validation"),
    );
    command.args(["--", release.name]).arg(scratch.files());
    command
}

fn once(
    scratch: &Scratch,
    package: &Package,
    release: &Release,
    zone: &str,
) -> Result<Vec<Value>, Error> {
    let mut command = command(scratch, release, &["--no-hooks"]);
    command.env("TZ", zone);
    match process::run(&mut command, json_as_yaml(release.values).as_bytes())? {
        Outcome::Succeeded(manifest) => objects::read(&manifest),
        Outcome::Refused(stderr) => Err(failure::explain(
            &scratch.paragraph(&stderr),
            package,
            release,
        )),
        Outcome::Missing => Err(failure::missing()),
    }
}

/// Every upgrade raises the revision, which `helm template` has no flag for.
fn at_next_revision(template: &str) -> String {
    let raise = |piece: &str| {
        let before = piece.trim_end_matches(|c: char| c.is_alphanumeric() || "$._".contains(c));
        let open = before.rfind("{{") > before.rfind("}}");
        let operand = &piece[before.len()..];
        if open && operand.ends_with(REVISION) && !before.ends_with(')') {
            format!("{before}(add1 {operand})")
        } else {
            piece.to_owned()
        }
    };
    template.split_inclusive(REVISION).map(raise).collect()
}

/// JSON, with escapes for the characters that a YAML reader would refuse or take for line breaks.
pub fn json_as_yaml(values: &Value) -> String {
    let mut file = String::new();
    for c in values.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                file.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => file.push(c),
        }
    }
    file
}
