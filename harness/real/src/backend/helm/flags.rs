//! A chart entry's `options`, as flags of helm.
//!
//! Mirrors what addon-controller v1.14, `controllers/handlers_helm.go`, sets on Helm 4's actions.

use fleet_twin_model::api::HelmOptions;
use fleet_twin_programs::HelmMajor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::backend) enum DeployCommand {
    Install,
    Upgrade,
}

impl DeployCommand {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
        }
    }
}

/// A command line's flags, for one major version of Helm.
struct Flags {
    major: HelmMajor,
    list: Vec<String>,
}

impl Flags {
    /// Begins with `--wait`, which every command has.
    fn new(major: HelmMajor, options: &HelmOptions) -> Self {
        let mut flags = Self {
            major,
            list: Vec::new(),
        };
        flags.add_renamed_if(options.wait, "--wait", "--wait=legacy");
        flags
    }

    fn add(&mut self, flag: impl Into<String>) {
        self.list.push(flag.into());
    }

    fn add_if(&mut self, is_on: bool, flag: &str) {
        if is_on {
            self.add(flag);
        }
    }

    fn add_renamed_if(&mut self, is_on: bool, in_helm_3: &str, in_helm_4: &str) {
        match self.major {
            HelmMajor::Three => self.add_if(is_on, in_helm_3),
            HelmMajor::Four => self.add_if(is_on, in_helm_4),
        }
    }

    fn add_timeout_and_description(&mut self, options: &HelmOptions) {
        self.add(timeout(options));
        if !options.description.is_empty() {
            self.add(format!("--description={}", options.description));
        }
    }
}

pub(super) fn disables_hooks(options: &HelmOptions, command: DeployCommand) -> bool {
    let for_command = match command {
        DeployCommand::Install => options.install_options.disable_hooks,
        DeployCommand::Upgrade => options.upgrade_options.disable_hooks,
    };
    options.disable_hooks || for_command
}

pub(super) fn timeout(options: &HelmOptions) -> String {
    format!("--timeout={}ms", options.timeout().as_millis())
}

pub(super) fn deploy(
    major: HelmMajor,
    options: &HelmOptions,
    command: DeployCommand,
) -> Vec<String> {
    let mut flags = Flags::new(major, options);
    flags.add_if(options.wait_for_jobs, "--wait-for-jobs");
    flags.add_renamed_if(options.atomic, "--atomic", "--rollback-on-failure");
    flags.add_if(options.skip_crds, "--skip-crds");
    flags.add_if(options.skip_schema_validation, "--skip-schema-validation");
    flags.add_if(
        options.disable_open_api_validation,
        "--disable-openapi-validation",
    );
    flags.add_if(options.dependency_update, "--dependency-update");
    flags.add_if(disables_hooks(options, command), "--no-hooks");
    match command {
        DeployCommand::Install => add_install_flags(&mut flags, options),
        DeployCommand::Upgrade => add_upgrade_flags(&mut flags, options),
    }
    if major == HelmMajor::Four {
        // Helm 4 cannot replace objects while it applies server-side.
        if command == DeployCommand::Upgrade && options.upgrade_options.force {
            flags.add("--server-side=false");
        } else {
            flags.add("--server-side=true");
            flags.add("--force-conflicts");
        }
    }
    flags.add_timeout_and_description(options);
    if command == DeployCommand::Upgrade {
        flags.add(format!("--history-max={}", options.max_history()));
    }
    for (key, value) in options.labels.iter() {
        flags.add(format!("--labels={key}={value}"));
    }
    flags.list
}

fn add_install_flags(flags: &mut Flags, options: &HelmOptions) {
    let install = &options.install_options;
    flags.add_if(install.take_ownership, "--take-ownership");
    flags.add_if(
        install.create_namespace != Some(false),
        "--create-namespace",
    );
    flags.add_if(install.replace != Some(false), "--replace");
}

fn add_upgrade_flags(flags: &mut Flags, options: &HelmOptions) {
    let upgrade = &options.upgrade_options;
    flags.add_if(upgrade.take_ownership, "--take-ownership");
    flags.add_if(upgrade.reset_values, "--reset-values");
    flags.add_if(upgrade.reuse_values, "--reuse-values");
    flags.add_if(upgrade.reset_then_reuse_values, "--reset-then-reuse-values");
    flags.add_if(upgrade.cleanup_on_fail, "--cleanup-on-fail");
    flags.add_if(upgrade.sub_notes, "--render-subchart-notes");
    flags.add_renamed_if(upgrade.force, "--force", "--force-replace");
}

pub(super) fn uninstall(
    major: HelmMajor,
    options: &HelmOptions,
    keep_history: bool,
) -> Vec<String> {
    let uninstall = &options.uninstall_options;
    let mut flags = Flags::new(major, options);
    flags.add_if(keep_history, "--keep-history");
    flags.add_if(
        options.disable_hooks || uninstall.disable_hooks,
        "--no-hooks",
    );
    flags.add_timeout_and_description(options);
    if !uninstall.deletion_propagation.is_empty() {
        flags.add(format!("--cascade={}", uninstall.deletion_propagation));
    }
    flags.list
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
        HelmMajor::Three,
        DeployCommand::Install,
        "{}",
        "--create-namespace --replace --timeout=300000ms"
    )]
    #[case(
        HelmMajor::Four,
        DeployCommand::Upgrade,
        "{}",
        "--server-side=true --force-conflicts --timeout=300000ms --history-max=2"
    )]
    #[case(
        HelmMajor::Three,
        DeployCommand::Install,
        "{wait: true, atomic: true, timeout: 2s, installOptions: {createNamespace: false, replace: false, disableHooks: true}}",
        "--wait --atomic --no-hooks --timeout=2000ms"
    )]
    #[case(
        HelmMajor::Four,
        DeployCommand::Upgrade,
        "{wait: true, atomic: true, labels: {a: b}, description: -x, upgradeOptions: {force: true, maxHistory: 5}}",
        "--wait=legacy --rollback-on-failure --force-replace --server-side=false --timeout=300000ms --description=-x --history-max=5 --labels=a=b"
    )]
    fn options_become_the_flags_of_each_helm(
        #[case] major: HelmMajor,
        #[case] command: DeployCommand,
        #[case] yaml: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(deploy(major, &options(yaml), command).join(" "), expected);
    }

    #[test]
    fn an_uninstall_has_options_of_its_own() {
        let options = options(
            "{atomic: true, uninstallOptions: {disableHooks: true, deletionPropagation: orphan}}",
        );
        assert_eq!(
            uninstall(HelmMajor::Four, &options, true).join(" "),
            "--keep-history --no-hooks --timeout=300000ms --cascade=orphan"
        );
    }
}
