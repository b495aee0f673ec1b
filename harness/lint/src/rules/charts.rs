//! Rules for the entries of `helmCharts`, and for the CNI however it is deployed.

use std::collections::BTreeSet;

use fleet_twin_engine::preview::{PreviewRelease, Rendering};
use fleet_twin_model::api::{Feature, short_chart_name};
use fleet_twin_model::{Diagnostic, semver};
use fleet_twin_yaml::Origin;

use super::objects::repeated_keys;
use crate::findings::Findings;
use crate::repository::LintedProfile;
use crate::{Repository, Rule};

/// Helm refuses a longer release name.
const MAX_RELEASE_NAME_LENGTH: usize = 53;
/// The charts that install a CNI, by the last part of their names.
const CNI_CHARTS: &str = "antrea aws-vpc-cni calico canal cilium flannel kindnet kube-ovn kube-router \
                          rke2-calico rke2-canal rke2-cilium rke2-flannel tigera-operator";
/// The DaemonSets of those CNIs' plain manifests.
const CNI_AGENTS: &str = "antrea-agent aws-node calico-node canal cilium kindnet kube-flannel-ds kube-ovn-cni kube-router";

pub(super) fn check(repository: &Repository<'_>, profile: &LintedProfile, findings: &mut Findings) {
    let mut seen = BTreeSet::new();
    for (rendering, clusters) in profile.renderings() {
        for release in &rendering.releases {
            if let Some(problem) = version_range(release) {
                findings.add(Rule::ChartVersionRange, problem);
            }
            if let Some(problem) = long_name(release) {
                findings.add_for(
                    profile,
                    repository.names(clusters),
                    Rule::NameTooLong,
                    problem,
                );
            }
        }
        if let Some(problem) = cni_uninstall(repository, profile, rendering) {
            findings.add(Rule::CniUninstall, problem);
        }
        for (text, is_secret) in &rendering.values {
            if seen.insert((text.digest, text.source.name(), text.source.line_in_file(1))) {
                for problem in repeated_keys(&Origin::document(&text.source, 1), *is_secret) {
                    findings.add_for(profile, Vec::new(), Rule::DuplicateKey, problem);
                }
            }
        }
    }
}

fn version_range(release: &PreviewRelease) -> Option<Diagnostic> {
    let version = &release.version;
    if !release.installs || version.is_empty() || semver::Version::parse(version).is_some() {
        return None;
    }
    let cause = format!(
        "chartVersion {version} is not one version: it installs, but after the next edit Sveltos upgrades and fails in a loop"
    );
    Some(
        Diagnostic::at(&release.entry.key("chartVersion"), cause)
            .help("pin an exact version, such as 1.2.3"),
    )
}

fn long_name(release: &PreviewRelease) -> Option<Diagnostic> {
    (release.release.name().len() > MAX_RELEASE_NAME_LENGTH).then(|| {
        let cause =
            format!("Helm refuses a releaseName of more than {MAX_RELEASE_NAME_LENGTH} characters");
        Diagnostic::at(&release.entry.key("releaseName"), cause).help("shorten it")
    })
}

fn cni_uninstall(
    repository: &Repository<'_>,
    profile: &LintedProfile,
    rendering: &Rendering,
) -> Option<Diagnostic> {
    let is_among = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let is_modelled = |release: &PreviewRelease| {
        let models = repository
            .input
            .scenario
            .charts
            .iter()
            .filter(|model| model.name == release.chart);
        models
            .flat_map(|model| model.workloads.iter().flatten())
            .any(|workload| workload.cni)
    };
    let charts = rendering
        .releases
        .iter()
        .filter(|release| release.installs)
        .filter(|release| {
            let name = if release.chart.is_empty() {
                release.release.name()
            } else {
                short_chart_name(&release.chart)
            };
            is_among(CNI_CHARTS, name) || is_modelled(release)
        });
    let agents = rendering.objects.iter().filter(|object| {
        let key = object.manifest.key();
        !object.is_local && key.kind == "DaemonSet" && is_among(CNI_AGENTS, &key.name)
    });
    let charts = charts.map(|chart| (Feature::Helm, format!("release {}", chart.release)));
    let mut cnis =
        charts.chain(agents.map(|agent| (agent.feature, agent.manifest.key().to_string())));
    let is_guarded = |feature: &Feature| {
        profile
            .spec
            .pre_delete_checks
            .iter()
            .any(|check| check.feature == *feature)
    };
    let (_, what) = cnis.find(|(feature, _)| !is_guarded(feature))?;
    let by_dependent = || {
        repository
            .profiles
            .iter()
            .any(|other| other.prerequisites().any(|key| key == *profile.key))
    };
    let trigger = match &profile.choice.selector {
        selector if !selector.is_empty() => format!("stops matching {selector}"),
        _ if profile.choice.named.is_empty() && by_dependent() => {
            "stops matching the profiles that depend on it".into()
        }
        _ => return None,
    };
    (!profile.spec.leaves_policies() && !profile.spec.is_dry_run()).then(|| {
        let cause = format!(
            "{} uninstalls the CNI, {what}, from a cluster that {trigger}",
            profile.key.path()
        );
        let help = "set `stopMatchingBehavior: LeavePolicies`, or guard it with preDeleteChecks";
        Diagnostic::at(&profile.at("clusterSelector"), cause).help(help)
    })
}
