//! Finds the entry of a profile's spec that a failure message is about.

use fleet_twin_model::api::{CheckList, Profile};
use fleet_twin_model::event::{Stall, StallKind};
use fleet_twin_model::references::ContentReference;
use fleet_twin_model::status_message::MessageSubject;
use fleet_twin_yaml::Origin;

/// The entry of the spec that a feature's failure names.
pub(super) fn failing_entry(profile: &Profile, stall: &Stall) -> Option<Origin> {
    let message = &*stall.message;
    failed_check(profile, stall)
        .or_else(|| absent_content(profile, message))
        .or_else(|| {
            chart(profile, |release| {
                MessageSubject::FailedRelease(release).is_in(message)
            })
        })
        .or_else(|| {
            chart(profile, |release| {
                MessageSubject::ConflictingReleaseName(release).is_in(message)
            })
        })
}

fn failed_check(profile: &Profile, stall: &Stall) -> Option<Origin> {
    let is_pre_deploy = stall.kind == StallKind::PreDeployCheckFailed;
    profile
        .spec
        .check_lists()
        .into_iter()
        .filter(|(list, _)| is_pre_deploy == (*list == CheckList::PreDeploy))
        .find_map(|(list, checks)| {
            let index = checks
                .iter()
                .position(|check| MessageSubject::Check(&check.name).is_in(&stall.message))?;
            Some(profile.at(list.field()).index(index))
        })
}

/// The entry whose object does not exist, as the message says.
fn absent_content(profile: &Profile, message: &str) -> Option<Origin> {
    let is_absent = |reference: &&ContentReference<'_>| {
        MessageSubject::AbsentKind(reference.kind()).is_in(message)
            && (reference.is_templated()
                || MessageSubject::AbsentName(reference.name()).is_in(message))
    };
    let references = profile.content_references();
    references
        .iter()
        .find(is_absent)
        .map(ContentReference::origin)
}

fn chart(profile: &Profile, is_mentioned: impl Fn(&str) -> bool) -> Option<Origin> {
    let charts = &profile.spec.helm_charts;
    let index = charts
        .iter()
        .position(|chart| is_mentioned(&chart.release_name))?;
    Some(profile.at("helmCharts").index(index))
}
