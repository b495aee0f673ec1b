//! The options that every command with a scenario shares. Doc comments here are the help text.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use fleet_twin_charts::{ChartAccess, Pull};
use fleet_twin_input::scenario::Overrides;
use fleet_twin_model::api::SourceRef;
use fleet_twin_model::{Seed, SveltosVersion};

/// What wins over a scenario file.
#[derive(Args)]
pub struct Settings {
    /// The number that decides every race
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The version of Sveltos whose behaviour to follow
    #[arg(long, value_name = "VERSION")]
    sveltos: Option<SveltosVersion>,
    /// How many jobs Sveltos runs at once
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Sveltos's limit on calls a second to the management cluster
    #[arg(long, value_name = "N")]
    kube_api_qps: Option<NonZeroU16>,
    /// A local folder for a Flux source or a remote URL: KIND/NAMESPACE/NAME=PATH or URL=PATH
    #[arg(long = "source", value_name = "SOURCE=PATH", value_parser = parse_source)]
    sources: Vec<(SourceRef, PathBuf)>,
    /// Download and render real charts; with =false, use only local and cached ones [default: on for plan]
    #[arg(
        long,
        env = "FLEET_TWIN_PULL_CHARTS",
        value_name = "BOOL",
        hide_env_values = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pull_charts: Option<bool>,
    /// Where rendered charts are kept [default: fleet-twin in the user's cache folder]
    #[arg(long, value_name = "DIR", env = "FLEET_TWIN_CACHE")]
    cache_dir: Option<PathBuf>,
}

impl Settings {
    pub fn overrides(&self) -> Overrides {
        self.overrides_pulling(Pull::Never)
    }

    /// `by_default` applies when neither `--pull-charts` nor its environment variable is set.
    pub fn overrides_pulling(&self, by_default: Pull) -> Overrides {
        let pull = match self.pull_charts {
            Some(true) => Pull::Download,
            Some(false) => Pull::FromCache,
            None => by_default,
        };
        let cache = self
            .cache_dir
            .clone()
            .or_else(|| dirs::cache_dir().map(|folder| folder.join("fleet-twin")));
        Overrides {
            seed: self.seed.map(Seed),
            sveltos: self.sveltos,
            workers: self.workers,
            kube_api_qps: self.kube_api_qps,
            sources: self.sources.clone(),
            charts: ChartAccess { pull, cache },
        }
    }
}

fn parse_source(text: &str) -> Result<(SourceRef, PathBuf), String> {
    let usage =
        || "write it like GitRepository/flux-system/platform=../platform, or URL=PATH".to_owned();
    // A URL may contain `=` itself.
    let halves = if text.contains("://") {
        text.rsplit_once('=')
    } else {
        text.split_once('=')
    };
    let (name, path) = halves.ok_or_else(usage)?;
    let source = match name.split(['/', ':']).collect::<Vec<_>>()[..] {
        _ if name.contains("://") => Some(SourceRef::Url(name.into())),
        [kind, namespace, name] => SourceRef::flux(kind, namespace, name),
        _ => None,
    };
    let path = PathBuf::from(path);
    if !path.exists() {
        return Err(format!("there is nothing at {}", path.display()));
    }
    Ok((source.ok_or_else(usage)?, path))
}
