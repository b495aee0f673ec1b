//! From a message about a profile to the line that it is about.

use fleet_twin_model::api::{Declared, ReleaseKey, items};
use fleet_twin_model::event::{Stall, StallKind};
use fleet_twin_model::status_message::Mention;
use fleet_twin_yaml::Origin;

use super::references;

/// The entry of the spec that a feature's failure names.
pub fn blame(profile: &Declared, stall: &Stall) -> Option<Origin> {
    let message = &*stall.message;
    let find = |list: &str, field: &str, mention: fn(&str) -> Mention<'_>| {
        let names = |text: &str| mention(text).is_in(message);
        let index = items(profile.field(list))
            .position(|entry| entry[field].as_str().is_some_and(names))?;
        Some(profile.at(list).index(index))
    };
    let checks = ["preDeployChecks", "validateHealths", "preDeleteChecks"].into_iter();
    let mut checks = checks.filter(|list| {
        (stall.kind == StallKind::PreDeployCheckFailed) == (*list == "preDeployChecks")
    });
    let absent = || {
        references(profile)
            .into_iter()
            .find(|reference| reference.is_missed_in(message))
    };
    checks
        .find_map(|list| find(list, "name", |name| Mention::Check(name)))
        .or_else(|| absent().map(|reference| reference.origin))
        .or_else(|| {
            find("helmCharts", "releaseName", |name| {
                Mention::FailedRelease(name)
            })
        })
        .or_else(|| {
            find("helmCharts", "releaseName", |name| {
                Mention::LostReleaseNamed(name)
            })
        })
}

/// The entry of `helmCharts` for a release; the list itself if a template names the release.
pub fn chart_entry(profile: &Declared, release: &ReleaseKey) -> Origin {
    let is_it = |chart: &serde_json::Value| {
        chart["releaseName"] == release.name() && chart["releaseNamespace"] == release.namespace()
    };
    let list = profile.at("helmCharts");
    items(profile.field("helmCharts"))
        .position(is_it)
        .map_or(list.clone(), |index| list.index(index))
}
