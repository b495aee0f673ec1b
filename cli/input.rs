//! The input options that `render`, `get`, `show`, `tree` and `why` share. Doc comments on them are the help text.

use std::path::PathBuf;

use clap::Args;
use fleet_twin_explain::inspect::SettledFleet;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::SecretVisibility;

use crate::settings::Settings;
use crate::{library, output};

#[derive(Args)]
pub struct Input {
    /// A scenario file or built-in name, in place of -f
    #[arg(conflicts_with = "files")]
    pub scenario: Option<PathBuf>,
    /// A file or folder of manifests, or - for standard input; may be repeated
    #[arg(long = "filename", short = 'f', value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Leave Secret data unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .ok_or("write it like env=prod")
}

impl Input {
    pub fn secrets(&self) -> SecretVisibility {
        self.show_secrets.into()
    }

    /// Loads the input. If there are `labels`, it also makes up a cluster with that name and those labels.
    pub fn scenario_with_cluster(
        &self,
        cluster: &str,
        labels: &[(String, String)],
    ) -> Result<Scenario, Diagnostic> {
        let overrides = self.settings.overrides();
        let mut scenario = match (&self.scenario, &self.files[..]) {
            (None, []) => {
                return Err(Diagnostic::new("there is no input")
                    .help("give manifests with -f PATH, or name a scenario"));
            }
            (None, files) => Scenario::from_manifests(files, &overrides)?,
            (Some(argument), _) => library::load_one(argument, &overrides)?,
        };
        if !labels.is_empty() {
            scenario.add_cluster(cluster, labels)?;
        }
        scenario.check_fleet()?;
        output::warn(scenario.warnings());
        Ok(scenario)
    }

    /// Loads the input and plays it to its end.
    pub fn settled_fleet(&self) -> Result<SettledFleet, Diagnostic> {
        let scenario = self.scenario_with_cluster("", &[])?;
        let settled = SettledFleet::new(scenario, self.secrets())?;
        output::warn(&settled.caveats());
        Ok(settled)
    }
}
