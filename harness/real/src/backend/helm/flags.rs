//! A chart entry's `options`, as flags of helm.
//!
//! Mirrors what addon-controller v1.14, `controllers/handlers_helm.go`, sets on Helm 4's actions.

use fleet_twin_model::api::HelmOptions;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::backend) enum Major {
    Three,
    Four,
}

/// The two commands that deploy a chart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::backend) enum Verb {
    Install,
    Upgrade,
}

impl Major {
    fn pick(self, three: &'static str, four: &'static str) -> &'static str {
        if self == Self::Three { three } else { four }
    }
}

pub(super) fn disables_hooks(options: &HelmOptions, verb: Verb) -> bool {
    options.disable_hooks
        || if verb == Verb::Install {
            options.install_options.disable_hooks
        } else {
            options.upgrade_options.disable_hooks
        }
}

pub(super) fn timeout(options: &HelmOptions) -> String {
    format!("--timeout={}ms", options.timeout().as_millis())
}

pub(super) fn deploy(major: Major, options: &HelmOptions, verb: Verb) -> Vec<String> {
    let (install, upgrade) = (&options.install_options, &options.upgrade_options);
    let (is_install, is_upgrade) = (verb == Verb::Install, verb == Verb::Upgrade);
    let is_four = major == Major::Four;
    // Helm 4 cannot replace objects while it applies server-side.
    let replaces = is_upgrade && upgrade.force;
    let mut flags = common(
        major,
        options,
        [
            (options.wait_for_jobs, "--wait-for-jobs"),
            (
                options.atomic,
                major.pick("--atomic", "--rollback-on-failure"),
            ),
            (options.skip_crds, "--skip-crds"),
            (options.skip_schema_validation, "--skip-schema-validation"),
            (
                options.disable_open_api_validation,
                "--disable-openapi-validation",
            ),
            (options.dependency_update, "--dependency-update"),
            (disables_hooks(options, verb), "--no-hooks"),
            (
                if is_install {
                    install.take_ownership
                } else {
                    upgrade.take_ownership
                },
                "--take-ownership",
            ),
            (
                is_install && install.create_namespace != Some(false),
                "--create-namespace",
            ),
            (is_install && install.replace != Some(false), "--replace"),
            (is_upgrade && upgrade.reset_values, "--reset-values"),
            (is_upgrade && upgrade.reuse_values, "--reuse-values"),
            (
                is_upgrade && upgrade.reset_then_reuse_values,
                "--reset-then-reuse-values",
            ),
            (is_upgrade && upgrade.cleanup_on_fail, "--cleanup-on-fail"),
            (is_upgrade && upgrade.sub_notes, "--render-subchart-notes"),
            (replaces, major.pick("--force", "--force-replace")),
            (
                is_four,
                if replaces {
                    "--server-side=false"
                } else {
                    "--server-side=true"
                },
            ),
            (is_four && !replaces, "--force-conflicts"),
        ],
    );
    flags.extend(is_upgrade.then(|| format!("--history-max={}", options.max_history())));
    flags.extend(
        options
            .labels
            .iter()
            .map(|(key, value)| format!("--labels={key}={value}")),
    );
    flags
}

pub(super) fn uninstall(major: Major, options: &HelmOptions, keep_history: bool) -> Vec<String> {
    let own = &options.uninstall_options;
    let mut flags = common(
        major,
        options,
        [
            (keep_history, "--keep-history"),
            (options.disable_hooks || own.disable_hooks, "--no-hooks"),
        ],
    );
    flags.extend(
        (!own.deletion_propagation.is_empty())
            .then(|| format!("--cascade={}", own.deletion_propagation)),
    );
    flags
}

fn common<const N: usize>(
    major: Major,
    options: &HelmOptions,
    switches: [(bool, &str); N],
) -> Vec<String> {
    let all = [(options.wait, major.pick("--wait", "--wait=legacy"))]
        .into_iter()
        .chain(switches);
    let mut flags: Vec<String> = all
        .filter(|(is_on, _)| *is_on)
        .map(|(_, flag)| flag.to_owned())
        .collect();
    flags.push(timeout(options));
    flags.extend(
        (!options.description.is_empty()).then(|| format!("--description={}", options.description)),
    );
    flags
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn options(yaml: &str) -> HelmOptions {
        serde_json::from_value(fleet_twin_yaml::parse(yaml).unwrap()).unwrap()
    }

    #[rstest]
    #[case(
        Major::Three,
        Verb::Install,
        "{}",
        "--create-namespace --replace --timeout=300000ms"
    )]
    #[case(
        Major::Four,
        Verb::Upgrade,
        "{}",
        "--server-side=true --force-conflicts --timeout=300000ms --history-max=2"
    )]
    #[case(
        Major::Three,
        Verb::Install,
        "{wait: true, atomic: true, timeout: 2s, installOptions: {createNamespace: false, replace: false, disableHooks: true}}",
        "--wait --atomic --no-hooks --timeout=2000ms"
    )]
    #[case(
        Major::Four,
        Verb::Upgrade,
        "{wait: true, atomic: true, labels: {a: b}, description: -x, upgradeOptions: {force: true, maxHistory: 5}}",
        "--wait=legacy --rollback-on-failure --force-replace --server-side=false --timeout=300000ms --description=-x --history-max=5 --labels=a=b"
    )]
    fn options_become_the_flags_of_each_helm(
        #[case] major: Major,
        #[case] verb: Verb,
        #[case] yaml: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(deploy(major, &options(yaml), verb).join(" "), expected);
    }

    #[test]
    fn an_uninstall_has_options_of_its_own() {
        let options = options(
            "{atomic: true, uninstallOptions: {disableHooks: true, deletionPropagation: orphan}}",
        );
        assert_eq!(
            uninstall(Major::Four, &options, true).join(" "),
            "--keep-history --no-hooks --timeout=300000ms --cascade=orphan"
        );
    }
}
