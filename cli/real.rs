//! The options of `fleet-twin run` for real clusters.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::{Diagnostic, Duration};
use fleet_twin_real::backend::{ClusterSource, KindOptions, Options, set_up};
use fleet_twin_real::cluster::Bindings;
use fleet_twin_run::RunError;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// In memory, on virtual time
    Sim,
    /// Created with kind, and removed afterwards
    Kind,
    /// Existing ones, each named with --cluster
    Kubeconfig,
    /// Managed by a real Sveltos, on the cluster named with --management
    Sveltos,
}

#[derive(Args)]
#[command(next_help_heading = "Real clusters")]
pub struct RealArguments {
    /// Bind one of the scenario's clusters to an existing one
    #[arg(long = "cluster", value_name = "NAME=KUBECONFIG[#CONTEXT]", value_parser = parse_binding)]
    pub clusters: Vec<(String, String)>,
    /// With sveltos: the management cluster
    #[arg(long, value_name = "KUBECONFIG[#CONTEXT]")]
    pub management: Option<String>,
    /// With sveltos: how long nothing new must happen for a `settle` to end [default: 45s]
    #[arg(long, value_name = "DURATION")]
    pub quiet_period: Option<Duration>,
    /// Change existing clusters without asking
    #[arg(long, short)]
    pub yes: bool,
    /// Install a chart generated from its model in place of the real one
    #[arg(long)]
    stand_in: bool,
    /// Deploy charts without checking the signatures that their profiles ask for
    #[arg(long)]
    skip_signatures: bool,
    /// Run a client and a server pod, and count their failed seconds as network downtime
    #[arg(long)]
    probe: bool,
    /// The BusyBox image that stand-ins and the probe run [default: busybox:1.37]
    #[arg(long, value_name = "IMAGE")]
    pod_image: Option<String>,
    /// The most helm or kind programs that run at once [default: 4]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroU16>,
    /// How long to wait for pods or a cluster that show no sign of life [default: 1m]
    #[arg(long, value_name = "DURATION")]
    pub patience: Option<Duration>,
    /// With kind: leave the clusters running
    #[arg(long)]
    keep: bool,
    /// With kind: the image of the nodes
    #[arg(long, value_name = "IMAGE")]
    node_image: Option<String>,
    /// With kind: a configuration to build each cluster's on
    #[arg(long, value_name = "FILE")]
    kind_config: Option<PathBuf>,
    /// With kind: an image archive to load into every node
    #[arg(long = "load-image", value_name = "FILE")]
    images: Vec<PathBuf>,
}

/// The backends that an option is for, and how a message names them.
struct Applicability {
    backends: &'static [Backend],
    wording: &'static str,
}

const KIND: Applicability = Applicability {
    backends: &[Backend::Kind],
    wording: "--backend kind",
};
const SVELTOS: Applicability = Applicability {
    backends: &[Backend::Sveltos],
    wording: "--backend sveltos",
};
const TWIN_ON_REAL_CLUSTERS: Applicability = Applicability {
    backends: &[Backend::Kind, Backend::Kubeconfig],
    wording: "--backend kind or kubeconfig",
};
const EXISTING_CLUSTERS: Applicability = Applicability {
    backends: &[Backend::Kubeconfig, Backend::Sveltos],
    wording: "--backend kubeconfig or sveltos",
};
const ANY_REAL: Applicability = Applicability {
    backends: &[Backend::Kind, Backend::Kubeconfig, Backend::Sveltos],
    wording: "a real backend",
};

impl RealArguments {
    /// Refuses an option that the backend would ignore.
    pub fn check(&self, backend: Backend) -> Result<(), Diagnostic> {
        if self.stand_in && backend == Backend::Sveltos {
            let problem = Diagnostic::new(
                "--backend sveltos has no stand-ins: Sveltos pulls each chart itself",
            );
            return Err(problem
                .help("name a repository that it can reach, or use --backend kind or kubeconfig"));
        }
        let options = [
            ("--cluster", !self.clusters.is_empty(), EXISTING_CLUSTERS),
            ("--stand-in", self.stand_in, TWIN_ON_REAL_CLUSTERS),
            (
                "--skip-signatures",
                self.skip_signatures,
                TWIN_ON_REAL_CLUSTERS,
            ),
            ("--probe", self.probe, TWIN_ON_REAL_CLUSTERS),
            (
                "--pod-image",
                self.pod_image.is_some(),
                TWIN_ON_REAL_CLUSTERS,
            ),
            ("--parallel", self.parallel.is_some(), TWIN_ON_REAL_CLUSTERS),
            ("--patience", self.patience.is_some(), ANY_REAL),
            ("--management", self.management.is_some(), SVELTOS),
            ("--quiet-period", self.quiet_period.is_some(), SVELTOS),
            ("--keep", self.keep, KIND),
            ("--node-image", self.node_image.is_some(), KIND),
            ("--kind-config", self.kind_config.is_some(), KIND),
            ("--load-image", !self.images.is_empty(), KIND),
        ];
        for (option, is_given, applicability) in options {
            if is_given && !applicability.backends.contains(&backend) {
                let problem = Diagnostic::new(format!("{option} means nothing to this backend"));
                return Err(problem.help(format!("use {}", applicability.wording)));
            }
        }
        Ok(())
    }

    fn backend_options(&self, backend: Backend) -> Result<Options, Diagnostic> {
        let source = if backend == Backend::Kind {
            ClusterSource::Kind(KindOptions {
                keep: self.keep,
                node_image: self.node_image.clone(),
                config: self.kind_config.clone(),
                images: self.images.clone(),
            })
        } else {
            ClusterSource::Existing {
                bindings: Bindings::parse(&self.clusters)?,
                yes: self.yes,
            }
        };
        let mut options = Options::new(source);
        options.stand_in = self.stand_in;
        options.skip_signatures = self.skip_signatures;
        options.probe = self.probe;
        if let Some(image) = &self.pod_image {
            options.pod_image = image.clone();
        }
        if let Some(parallel) = self.parallel {
            options.parallel = parallel;
        }
        if let Some(patience) = self.patience {
            options.patience = std::time::Duration::from_millis(patience.as_millis());
        }
        Ok(options)
    }
}

/// Splits the value of `--cluster` into a name and a target.
pub fn parse_binding(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, target)) if !name.is_empty() && !target.is_empty() => {
            Ok((name.into(), target.into()))
        }
        _ => Err("write it like edge-1=edge.yaml, or edge-1=clusters.yaml#edge".into()),
    }
}

/// The backend, or why it could not be set up. The outer error is the user's to correct.
type Prepared = Result<Result<Box<dyn fleet_twin_model::backend::Backend>, Diagnostic>, Diagnostic>;

pub fn prepare(scenario: &mut Scenario, backend: Backend, arguments: &RealArguments) -> Prepared {
    match set_up(scenario, arguments.backend_options(backend)?) {
        Ok(backend) => Ok(Ok(Box::new(backend))),
        Err(RunError::Cluster(failure)) => Ok(Err(failure)),
        Err(RunError::Input(problem)) => Err(problem),
    }
}
