//! Creating the scenario's clusters with the `kind` program, which finds Docker or podman by itself.

mod config;

use std::ffi::OsStr;
use std::time::Duration;

use fleet_twin_model::{Diagnostic, Digest};
use fleet_twin_run::rehearsal::ClusterNeeds;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::scratch::Scratch;
use super::site::Shared;
use super::{KindOptions, process, say};
use crate::cluster::Target;

/// The first cluster may have to pull the node image.
const TIME_TO_CREATE: Duration = Duration::from_secs(900);
const TIME_TO_LIST: Duration = Duration::from_secs(60);
/// With room for some pods.
const CONTROL_PLANE_MIB: u64 = 1024;
const WORKER_MIB: u64 = 256;
const NODES_FOR_EACH_CORE: u64 = 8;
/// A node's host name is its cluster's name and `-control-plane`, within 63 characters.
const MAX_NAME_LENGTH: usize = 48;

/// Refuses, before anything is created, what cannot work. The result is the configuration to build on.
pub(super) fn check(clusters: &[ClusterNeeds], options: &KindOptions) -> Result<Value, Diagnostic> {
    let nodes = clusters
        .iter()
        .map(|cluster| u64::from(cluster.shape.nodes))
        .sum();
    fits(
        clusters.len() as u64,
        nodes,
        available_mib(),
        cores() as u64,
    )?;
    if let Some(missing) = options.images.iter().find(|archive| !archive.is_file()) {
        return Err(
            Diagnostic::in_file(&missing.to_string_lossy(), "there is no such file")
                .help("`docker save` writes an image archive"),
        );
    }
    options
        .config
        .as_deref()
        .map_or(Ok(json!({})), |path| config::read(path, clusters))
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Known on Linux only.
fn available_mib() -> Option<u64> {
    let table = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kib = table.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?
            .trim()
            .strip_suffix(" kB")
    })?;
    Some(kib.parse::<u64>().ok()? / 1024)
}

fn fits(
    clusters: u64,
    nodes: u64,
    available_mib: Option<u64>,
    cores: u64,
) -> Result<(), Diagnostic> {
    let needed = clusters * CONTROL_PLANE_MIB + (nodes - clusters) * WORKER_MIB;
    let lack = match available_mib {
        Some(available) if needed > available => {
            format!("they need {needed} MiB of memory, and {available} MiB are free")
        }
        _ if nodes > cores * NODES_FOR_EACH_CORE => {
            format!("its {cores} cores can run {}", cores * NODES_FOR_EACH_CORE)
        }
        _ => return Ok(()),
    };
    let cause = format!("the fleet is too large for this machine: it has {nodes} nodes; {lack}");
    Err(Diagnostic::new(cause).help("lower `count` or `nodes`, or use --backend sim"))
}

/// Unique to this run and this cluster, and a valid host name.
fn name_of(index: usize, cluster: &str, scratch: &Scratch) -> String {
    let run = Digest::of(&(scratch.path(), std::process::id())).0 as u32;
    let short = cluster
        .rsplit('/')
        .next()
        .unwrap_or(cluster)
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name: String = format!("fleet-twin-{run:08x}-{}-{short}", index + 1)
        .chars()
        .take(MAX_NAME_LENGTH)
        .collect();
    name.trim_end_matches('-').to_lowercase()
}

/// Creates the clusters, a few at a time.
pub(super) async fn create(
    clusters: &[ClusterNeeds],
    base: &Value,
    options: &KindOptions,
    shared: &Shared,
) -> Result<Vec<Target>, Diagnostic> {
    let existing = kind(["get", "clusters"].map(OsStr::new), TIME_TO_LIST).await?;
    let existing = &existing;
    let creations = clusters
        .iter()
        .enumerate()
        .map(|(index, cluster)| async move {
            let name = name_of(index, &cluster.name, &shared.scratch);
            if existing.lines().any(|line| line.trim() == name) {
                return Err(
                    Diagnostic::new(format!("a kind cluster {name} exists already"))
                        .help("run again"),
                );
            }
            say(&format!(
                "creating kind cluster {name} for {}",
                cluster.name
            ));
            create_one(
                &name,
                &config::with_shape(base, cluster.shape),
                options,
                &shared.scratch,
            )
            .await
        });
    stream::iter(creations)
        .buffered(usize::from(shared.options.parallel.get()).min(cores()))
        .try_collect()
        .await
}

async fn create_one(
    name: &str,
    config: &Value,
    options: &KindOptions,
    scratch: &Scratch,
) -> Result<Target, Diagnostic> {
    let unwritable =
        |error| Diagnostic::new(format!("cannot prepare kind cluster {name}: {error}"));
    let (file, kubeconfig) = (
        scratch.path().join(format!("{name}.yaml")),
        scratch.kubeconfig(name),
    );
    std::fs::write(&file, fleet_twin_yaml::write(config)).map_err(unwritable)?;
    if options.keep {
        say(&format!(
            "it will be kept: `kind get kubeconfig --name {name}`, `kind delete cluster --name {name}`"
        ));
    } else {
        scratch.adopt(name).map_err(unwritable)?;
    }
    let mut arguments = ["create", "cluster", "--name", name]
        .map(OsStr::new)
        .to_vec();
    arguments.extend([
        "--config".as_ref(),
        file.as_os_str(),
        "--kubeconfig".as_ref(),
        kubeconfig.as_os_str(),
    ]);
    arguments.extend(
        options
            .node_image
            .iter()
            .flat_map(|image| ["--image", image].map(OsStr::new)),
    );
    kind(arguments, TIME_TO_CREATE).await?;
    for archive in &options.images {
        let archive = std::path::absolute(archive).map_err(unwritable)?;
        let arguments = ["load", "image-archive", "--name", name].map(OsStr::new);
        kind(
            arguments.into_iter().chain([archive.as_os_str()]),
            TIME_TO_CREATE,
        )
        .await?;
    }
    Ok(Target {
        kubeconfig,
        context: None,
    })
}

async fn kind<'a>(
    arguments: impl IntoIterator<Item = &'a OsStr>,
    timeout: Duration,
) -> Result<String, Diagnostic> {
    let mut command = process::command("kind");
    command.args(arguments);
    process::run(command, "", timeout).await.map_err(|error| {
        // What follows is kubeadm's log, which holds the cluster's join token.
        let cause = error.to_string();
        let cause = cause.split(" Command Output: I").next().unwrap_or_default();
        Diagnostic::new(format!("kind failed: {cause}"))
            .help("install kind, and check that `kind create cluster` works here")
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(2, 4, Some(2560), None)]
    #[case(
        2,
        4,
        Some(2559),
        Some("they need 2560 MiB of memory, and 2559 MiB are free")
    )]
    #[case(1, 17, None, Some("its 2 cores can run 16"))]
    fn a_fleet_must_fit(
        #[case] clusters: u64,
        #[case] nodes: u64,
        #[case] free: Option<u64>,
        #[case] lack: Option<&str>,
    ) {
        let cause = fits(clusters, nodes, free, 2)
            .err()
            .map(|problem| problem.cause);
        assert_eq!(
            cause.as_deref().and_then(|cause| cause.rsplit("; ").next()),
            lack
        );
    }
}
