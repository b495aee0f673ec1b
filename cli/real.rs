//! The options of `fleet-twin run` for real clusters.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::{Diagnostic, Duration};
use fleet_twin_real::backend::{Fleet, KindOptions, Options, Setback, set_up};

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
    #[arg(long = "cluster", value_name = "NAME=KUBECONFIG[#CONTEXT]", value_parser = binding)]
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

impl RealArguments {
    /// Refuses an option that the backend would ignore.
    pub fn check(&self, backend: Backend) -> Result<(), Diagnostic> {
        let is_kind = backend == Backend::Kind;
        let kind = (is_kind, "--backend kind");
        let real = (
            is_kind || backend == Backend::Kubeconfig,
            "--backend kind or kubeconfig",
        );
        let existing = (
            !is_kind && backend != Backend::Sim,
            "--backend kubeconfig or sveltos",
        );
        let sveltos = (
            existing.0 && backend != Backend::Kubeconfig,
            "--backend sveltos",
        );
        let options = [
            ("--cluster", !self.clusters.is_empty(), existing),
            ("--stand-in", self.stand_in, real),
            ("--skip-signatures", self.skip_signatures, real),
            ("--probe", self.probe, real),
            ("--pod-image", self.pod_image.is_some(), real),
            ("--parallel", self.parallel.is_some(), real),
            (
                "--patience",
                self.patience.is_some(),
                (backend != Backend::Sim, "a real backend"),
            ),
            ("--management", self.management.is_some(), sveltos),
            ("--quiet-period", self.quiet_period.is_some(), sveltos),
            ("--keep", self.keep, kind),
            ("--node-image", self.node_image.is_some(), kind),
            ("--kind-config", self.kind_config.is_some(), kind),
            ("--load-image", !self.images.is_empty(), kind),
        ];
        if self.stand_in && sveltos.0 {
            let problem = Diagnostic::new(
                "--backend sveltos has no stand-ins: Sveltos pulls each chart itself",
            );
            return Err(problem
                .help("name a repository that it can reach, or use --backend kind or kubeconfig"));
        }
        match options
            .into_iter()
            .find(|(_, is_given, (applies, _))| *is_given && !applies)
        {
            Some((option, _, (_, needed))) => Err(Diagnostic::new(format!(
                "{option} means nothing to this backend"
            ))
            .help(format!("use {needed}"))),
            None => Ok(()),
        }
    }
}

pub fn binding(text: &str) -> Result<(String, String), String> {
    let parts = text
        .split_once('=')
        .filter(|(name, target)| !name.is_empty() && !target.is_empty());
    let (name, target) =
        parts.ok_or("write it like edge-1=edge.yaml, or edge-1=clusters.yaml#edge")?;
    Ok((name.into(), target.into()))
}

/// The backend, or why it could not be set up. The outer error is the user's to correct.
type Prepared = Result<Result<Box<dyn fleet_twin_model::backend::Backend>, Diagnostic>, Diagnostic>;

pub fn prepare(scenario: &mut Scenario, backend: Backend, given: &RealArguments) -> Prepared {
    let target = |(name, target): &(String, String)| {
        Ok((
            name.clone(),
            target
                .parse()
                .map_err(|cause| Diagnostic::new(format!("--cluster {name}: {cause}")))?,
        ))
    };
    let fleet = if backend == Backend::Kind {
        let (node_image, config) = (given.node_image.clone(), given.kind_config.clone());
        Fleet::Kind(KindOptions {
            keep: given.keep,
            node_image,
            config,
            images: given.images.clone(),
        })
    } else {
        Fleet::Existing {
            bindings: given
                .clusters
                .iter()
                .map(target)
                .collect::<Result<_, Diagnostic>>()?,
            yes: given.yes,
        }
    };
    let mut options = Options {
        stand_in: given.stand_in,
        probe: given.probe,
        ..Options::new(fleet)
    };
    options.skip_signatures = given.skip_signatures;
    options.pod_image = given.pod_image.clone().unwrap_or(options.pod_image);
    options.parallel = given.parallel.unwrap_or(options.parallel);
    options.patience = given.patience.map_or(options.patience, |span| {
        std::time::Duration::from_millis(span.as_millis())
    });
    match set_up(scenario, options) {
        Ok(backend) => Ok(Ok(Box::new(backend))),
        Err(Setback::Failed(failure)) => Ok(Err(failure)),
        Err(Setback::Refused(problem)) => Err(problem),
    }
}
