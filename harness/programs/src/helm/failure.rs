//! Decides whether a failed render proves the chart broken, and words it without secrets.

use std::path::Path;

use super::Release;
use super::package::Package;
use crate::Error;

/// A query of the cluster counts as the cause of a failure if it is at most this many lines above it.
const CONTEXT_LINES: usize = 5;
/// Phrases in Helm's messages that blame the environment and not the chart, each with its remedy.
const ENVIRONMENT_ERRORS: [(&str, &str); 3] = [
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
    let locations = locations(message, package);
    // A template can encode a value before it fails with it, so no search could find every secret.
    let shown = if release.values_hold_secrets {
        let location = locations
            .first()
            .map(|(file, line)| format!(" at {}:{line}", file.display()));
        let location = location.unwrap_or_default();
        format!("helm failed{location}; its message is withheld because the values hold secrets")
    } else {
        message.to_owned()
    };
    if let Some((_, help)) = ENVIRONMENT_ERRORS
        .iter()
        .find(|(phrase, _)| message.contains(phrase))
    {
        return Error::unavailable(shown, *help);
    }
    if locations
        .iter()
        .any(|(file, line)| queries_cluster_near(&package.texts[*file], *line))
    {
        return Error::unavailable(
            format!("the chart fails where it asks the cluster: {shown}"),
            "set the values that spare the chart its `lookup` or API check",
        );
    }
    Error::Failed(shown)
}

/// The files of the chart that the message names as `chart/file:line`.
pub(super) fn locations<'a>(message: &str, package: &'a Package) -> Vec<(&'a Path, usize)> {
    let location = |word: &str| {
        let mut parts = word.split_once('/')?.1.split(':');
        let (file, _) = package.texts.get_key_value(Path::new(parts.next()?))?;
        Some((file.as_path(), parts.next()?.parse().ok()?))
    };
    message
        .split([' ', '(', ')'])
        .filter_map(location)
        .collect()
}

fn queries_cluster_near(text: &str, line: usize) -> bool {
    let mut context = text
        .lines()
        .take(line)
        .skip(line.saturating_sub(CONTEXT_LINES + 1));
    context.any(|line| line.contains("lookup ") || line.contains(".Capabilities.APIVersions"))
}
