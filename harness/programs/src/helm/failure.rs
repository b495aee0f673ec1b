//! Decides whether a failed render proves the chart broken, and words it without secrets.

use std::path::Path;

use super::Release;
use super::package::Package;
use crate::Error;

/// How far above a failing line a question to the cluster counts as its cause.
const CONTEXT_LINES: usize = 5;
/// Parts of Helm's messages that blame the surroundings, with the remedy.
const SURROUNDINGS: [(&str, &str); 3] = [
    (
        "missing in charts/ directory",
        "run `helm dependency build` in the chart's folder",
    ),
    ("unknown flag", "install Helm 3.16 or later"),
    (
        "invalid kube version",
        "give the cluster a Kubernetes version such as v1.34.0",
    ),
];

pub(super) fn missing() -> Error {
    Error::unavailable("helm is not on PATH", "install Helm 3 or 4")
}

pub(super) fn explain(message: &str, package: &Package, release: &Release) -> Error {
    let places = places(message, package);
    // A template can encode a value before it fails with it, so no search could find every secret.
    let shown = if release.values_hold_secrets {
        let place = places
            .first()
            .map(|(file, line)| format!(" at {}:{line}", file.display()));
        let place = place.unwrap_or_default();
        format!("helm failed{place}; its message is withheld because the values hold secrets")
    } else {
        message.to_owned()
    };
    if let Some((_, help)) = SURROUNDINGS.iter().find(|(sign, _)| message.contains(sign)) {
        return Error::unavailable(shown, *help);
    }
    if places
        .iter()
        .any(|(file, line)| asks_cluster(&package.texts[*file], *line))
    {
        return Error::unavailable(
            format!("the chart fails where it asks the cluster: {shown}"),
            "set the values that spare the chart its `lookup` or API check",
        );
    }
    Error::Failed(shown)
}

/// The files of the chart that the message names as `chart/file:line`.
pub(super) fn places<'a>(message: &str, package: &'a Package) -> Vec<(&'a Path, usize)> {
    let place = |word: &str| {
        let mut parts = word.split_once('/')?.1.split(':');
        let (file, _) = package.texts.get_key_value(Path::new(parts.next()?))?;
        Some((file.as_path(), parts.next()?.parse().ok()?))
    };
    message.split([' ', '(', ')']).filter_map(place).collect()
}

fn asks_cluster(text: &str, line: usize) -> bool {
    let mut context = text
        .lines()
        .take(line)
        .skip(line.saturating_sub(CONTEXT_LINES + 1));
    context.any(|line| line.contains("lookup ") || line.contains(".Capabilities.APIVersions"))
}
