//! Rules for the ways in which `maxUpdate` protects less than it seems to.

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{ChartAction, ContentRef, HelmChart, Profile, SourceRef};
use fleet_twin_model::pattern::reads_cluster_labels;
use fleet_twin_model::references::{ContentList, ContentReference};
use fleet_twin_model::wording::some_of;
use fleet_twin_yaml::Origin;

use crate::findings::Findings;
use crate::repository::LintedProfile;
use crate::{Repository, Rule};

/// Suffixes of label names that say where a cluster is, rather than what it runs.
const FIXED_LABELS: [&str; 6] = ["env", "environment", "stage", "region", "zone", "provider"];

pub(super) fn check(repository: &Repository<'_>, profile: &LintedProfile, findings: &mut Findings) {
    const MANY: usize = 1_000_000;
    if profile.spec.slots(MANY).is_none_or(|slots| slots >= MANY) || profile.spec.is_dry_run() {
        return;
    }
    let mut add = |rule: Rule, problem: Option<Diagnostic>| {
        if let Some(problem) = problem {
            findings.add(rule, problem);
        }
    };
    add(Rule::MaxUpdateUngated, ungated(profile));
    // A OneTime profile is not redeployed after an edit or a change of labels.
    if !profile.spec.is_one_time() {
        add(
            Rule::MaxUpdateReference,
            shared_references(repository, profile),
        );
        add(Rule::MaxUpdateRelabel, label_templates(repository, profile));
    }
    add(Rule::MaxUpdateRelabel, label_swap(repository, profile));
    add(Rule::MaxUpdateDeadlock, deadlock(repository, profile));
}

fn ungated(profile: &Profile) -> Option<Diagnostic> {
    let spec = &profile.spec;
    let waits = |chart: &HelmChart| {
        chart
            .options
            .as_ref()
            .is_some_and(|options| options.wait || options.atomic)
    };
    let mut charts = spec
        .helm_charts
        .iter()
        .filter(|chart| chart.helm_chart_action == ChartAction::Install)
        .peekable();
    let is_gated = (charts.peek().is_some() && charts.all(waits))
        || spec
            .validate_healths
            .iter()
            .any(|check| spec.uses(check.feature));
    (!is_gated).then(|| {
        let cause =
            "maxUpdate has no health gate: a cluster frees its slot once applied, even if its pods crash";
        Diagnostic::at(&profile.at("maxUpdate"), cause)
            .help("add validateHealths, or `options: {wait: true}` to each chart")
    })
}

fn shared_references(repository: &Repository<'_>, profile: &Profile) -> Option<Diagnostic> {
    let is_immutable = |reference: &ContentReference<'_>| {
        let mut objects = repository
            .objects
            .iter()
            .filter(|(key, _)| reference.may_name(key))
            .peekable();
        objects.peek().is_some() && objects.all(|(_, object)| object.body()["immutable"] == true)
    };
    let shared = profile
        .content_references()
        .into_iter()
        .filter(|reference| !reference.is_templated() && !is_immutable(reference));
    let charts = profile
        .spec
        .helm_charts
        .iter()
        .enumerate()
        .filter_map(|(index, chart)| {
            let (source, _) = SourceRef::from_chart_url(&chart.repository_url)?;
            Some((
                source.to_string(),
                profile.at("helmCharts").index(index).key("repositoryURL"),
            ))
        });
    let (titles, origins): (Vec<String>, Vec<Origin>) = shared
        .map(|reference| (reference.title(), reference.origin()))
        .chain(charts)
        .unzip();
    let cause = format!(
        "an edit of {} bypasses maxUpdate, and reaches every cluster at once",
        some_of(&titles)
    );
    let help = "put values in the profile, or refer to an immutable object and change its name";
    Some(Diagnostic::at(origins.first()?, cause).help(help))
}

/// Helm values, Kustomize values and patches are rendered anew when a cluster's labels change.
fn label_templates(repository: &Repository<'_>, profile: &Profile) -> Option<Diagnostic> {
    let spec = &profile.spec;
    let values_read_labels = |entry: &ContentRef| {
        entry
            .values
            .iter()
            .any(|(key, value)| reads_cluster_labels(key) || reads_cluster_labels(value))
    };
    let chart = spec
        .helm_charts
        .iter()
        .position(|chart| reads_cluster_labels(&chart.values));
    let kustomization = spec.kustomization_refs.iter().position(values_read_labels);
    let patch = spec
        .patches
        .iter()
        .position(|entry| reads_cluster_labels(&entry.patch));
    let inline = [
        ("helmCharts", chart, "values"),
        ("kustomizationRefs", kustomization, "values"),
        ("patches", patch, "patch"),
    ]
    .into_iter()
    .find_map(|(list, index, field)| Some(profile.at(list).index(index?).key(field)));
    let reads = |reference: &ContentReference<'_>| {
        let mut objects = repository
            .objects
            .iter()
            .filter(|(key, object)| reference.may_name(key) && object.is_template());
        objects.any(|(_, object)| {
            object
                .text_data()
                .any(|(_, text)| reads_cluster_labels(text))
        })
    };
    let mut values = profile
        .content_references()
        .into_iter()
        .filter(|reference| {
            matches!(
                reference.list(),
                ContentList::HelmCharts | ContentList::PatchesFrom
            )
        });
    let origin = inline.or_else(|| values.find(reads).map(|reference| reference.origin()))?;
    let cause =
        "this reads the cluster's labels, so relabelling redeploys at once and bypasses maxUpdate";
    Some(
        Diagnostic::at(&origin, cause)
            .help("relabel no more clusters at a time than maxUpdate allows"),
    )
}

fn label_swap(repository: &Repository<'_>, profile: &LintedProfile) -> Option<Diagnostic> {
    let releases = |profile: &'_ LintedProfile| {
        let first = profile
            .renderings()
            .take(1)
            .flat_map(|(rendering, _)| &rendering.releases);
        first
            .map(|release| release.release.clone())
            .collect::<Vec<_>>()
    };
    let own = releases(profile);
    let labels = profile.choice.selector.minimal_labels()?;
    let is_swapped_for_this = |other: &&LintedProfile| {
        let is_replaced = profile.transitions_from(&other.key)
            || (!other.transitions_from(&profile.key)
                && releases(other).iter().any(|release| own.contains(release)));
        let mut requirements = other.choice.selector.requirements();
        // Profiles for different environments share releases too, but clusters do not move between those.
        let is_swapped = |key: &str| {
            profile.transitions_from(&other.key)
                || !FIXED_LABELS.iter().any(|suffix| key.ends_with(suffix))
        };
        is_replaced
            && requirements.any(|(key, wanted)| {
                labels.contains_key(key) && !wanted.matches(&labels) && is_swapped(key)
            })
    };
    let other = repository.profiles.iter().find(is_swapped_for_this)?;
    let cause = format!(
        "clusters that are relabelled one by one from {} can exceed maxUpdate",
        other.key.path()
    );
    let help = "relabel no more clusters at a time than maxUpdate allows, and wait for them";
    Some(Diagnostic::at(&profile.at("maxUpdate"), cause).help(help))
}

/// Prerequisites follow a profile only once it holds no cluster back, and it waits for them in its slots.
fn deadlock(repository: &Repository<'_>, profile: &LintedProfile) -> Option<Diagnostic> {
    let real = profile
        .renderings_by_cluster
        .keys()
        .map(|index| &repository.clusters[*index])
        .filter(|cluster| cluster.is_real);
    let clusters: Vec<_> = real.collect();
    let slots = profile.spec.slots(clusters.len().max(1))?;
    let (entry, prerequisite) = profile.prerequisites().enumerate().find(|(_, key)| {
        let Some(other) = repository
            .index_of(key)
            .map(|index| &repository.profiles[index])
        else {
            return false;
        };
        let unchosen = clusters
            .iter()
            .filter(|cluster| !other.choice.matches(cluster.key(), &cluster.labels))
            .count();
        let chooses_none = other.choice.selector.is_empty() && other.choice.named.is_empty();
        other.sets().next().is_none()
            && if clusters.is_empty() {
                chooses_none
            } else {
                clusters.len() > slots && unchosen >= slots
            }
    })?;
    let name = profile.key.path();
    let prerequisite = prerequisite.path();
    let cause = format!(
        "{prerequisite} does not select the clusters of {name}, and a first rollout to more than maxUpdate deadlocks"
    );
    Some(
        Diagnostic::at(&profile.at("dependsOn").index(entry), cause)
            .help(format!("give {prerequisite} the same selector")),
    )
}
