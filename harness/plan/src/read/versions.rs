//! Finds the versions of Sveltos on which a change must pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::SveltosVersion;
use fleet_twin_model::api::{ExportedSummary, Manifest, items, text, written};
use fleet_twin_model::event::{FeatureStatus, Unknown, UnknownKind};

use crate::objects::is_for_sveltos;

const CONTROLLER_IMAGE: &str = "projectsveltos/addon-controller:";
const SVELTOS_CHART: &str = "projectsveltos";

pub(crate) struct Versions {
    /// The versions to play, oldest first. The list is never empty.
    pub played: Vec<SveltosVersion>,
    /// A note that names the manifest from which the version was read.
    pub note: Option<String>,
    /// An unknown, if the input names a version that is not modelled.
    pub unknown: Option<Unknown>,
}

impl Versions {
    /// The one version that `--sveltos` or the scenario names.
    pub fn named(version: SveltosVersion) -> Self {
        Self {
            played: vec![version],
            note: None,
            unknown: None,
        }
    }

    /// Detects the versions from the objects of the fleet and of both states.
    pub fn detect(objects: &[&Arc<Manifest>]) -> Self {
        let mut versions = Self {
            played: Vec::new(),
            note: None,
            unknown: None,
        };
        let mut found = BTreeSet::new();
        for object in objects {
            let tags = installed_versions(object);
            for tag in tags.into_iter().filter_map(minor_version) {
                let origin = object.origin();
                if let Ok(version) = tag.parse::<SveltosVersion>() {
                    found.insert(version);
                    versions.note = Some(format!("the version of Sveltos is taken from {origin}"));
                } else {
                    let cause = format!("{origin} installs Sveltos {tag}, which is not modelled");
                    let help = format!(
                        "pass --sveltos {} to plan as the newest that is",
                        SveltosVersion::NEWEST
                    );
                    versions.unknown = Some(Unknown::new(UnknownKind::Unsupported, cause, help));
                    found.insert(SveltosVersion::NEWEST);
                }
            }
        }
        if found.is_empty() {
            found.insert(SveltosVersion::NEWEST);
            if !objects.iter().any(|object| uses_transition_from(object)) {
                found.insert(SveltosVersion::OLDEST_ASSUMED);
            }
        }
        versions.played = found.into_iter().collect();
        versions
    }
}

/// Returns `1.14` for `v1.14.0`, `1.14.x` or `~1.14.2`, and `None` for a branch or a range that
/// spans minor versions.
fn minor_version(tag: &str) -> Option<String> {
    let mut parts = tag
        .trim_start_matches(['~', '=', 'v'])
        .split('.')
        .map(str::parse::<u16>);
    Some(format!("{}.{}", parts.next()?.ok()?, parts.next()?.ok()?))
}

/// The tags of the add-on controller's image, and the versions of Sveltos's own chart, that the object installs.
fn installed_versions(object: &Manifest) -> Vec<&str> {
    let spec = &object.body()["spec"];
    let charts = match &*object.key().kind {
        "Deployment" => {
            let images = items(&spec["template"]["spec"]["containers"])
                .map(|container| text(&container["image"]));
            return images
                .filter_map(|image| {
                    image
                        .split_once(CONTROLLER_IMAGE)?
                        .1
                        .split(['@', '-'])
                        .next()
                })
                .collect();
        }
        "HelmRelease" => vec![(
            &spec["chart"]["spec"]["chart"],
            &spec["chart"]["spec"]["version"],
        )],
        "HelmChart" => vec![(&spec["chart"], &spec["version"])],
        "Application" => {
            let sources = items(&spec["sources"]).chain([&spec["source"]]);
            sources
                .map(|source| (&source["chart"], &source["targetRevision"]))
                .collect()
        }
        _ => Vec::new(),
    };
    let sveltos_charts = charts
        .into_iter()
        .filter(|(chart, _)| text(chart).rsplit('/').next() == Some(SVELTOS_CHART));
    sveltos_charts.map(|(_, version)| text(version)).collect()
}

/// Whether the object has a field or a status that came with `transitionFrom`.
fn uses_transition_from(object: &Manifest) -> bool {
    if let Some(summary) = ExportedSummary::of(object) {
        return summary
            .features()
            .any(|feature| feature.status == Ok(FeatureStatus::Blocked));
    }
    is_for_sveltos(object.key()) && written::has_predecessors(object)
}
