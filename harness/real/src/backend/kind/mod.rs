//! Creating the scenario's clusters with the `kind` program, which finds Docker or podman by itself.

mod config;

use std::time::Duration;

use fleet_twin_model::{Diagnostic, Digest};
use fleet_twin_programs::process::Program;
use fleet_twin_run::forecast::ClusterForecast;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::cleanup::RunFolder;
use super::connection::Shared;
use super::{KindOptions, print_progress, process};
use crate::cluster::Target;

/// The first cluster may have to pull the node image.
const CREATE_TIMEOUT: Duration = Duration::from_secs(900);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
/// The memory that a node takes, with room for some pods.
const CONTROL_PLANE_MIB: u64 = 1024;
const WORKER_MIB: u64 = 256;
const NODES_FOR_EACH_CORE: u64 = 8;
/// A node's host name is its cluster's name and `-control-plane`, within 63 characters.
const MAX_NAME_LENGTH: usize = 48;

/// Refuses what cannot work before anything is created, and returns the kind configuration to build on.
pub(super) fn check(
    clusters: &[ClusterForecast],
    options: &KindOptions,
) -> Result<Value, Diagnostic> {
    let nodes = clusters
        .iter()
        .map(|cluster| u64::from(cluster.topology.nodes))
        .sum();
    check_capacity(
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
    match &options.config {
        Some(path) => config::read(path, clusters),
        None => Ok(json!({})),
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The free memory, which is known only on Linux.
fn available_mib() -> Option<u64> {
    let table = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kib = table.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?
            .trim()
            .strip_suffix(" kB")
    })?;
    Some(kib.parse::<u64>().ok()? / 1024)
}

fn check_capacity(
    clusters: u64,
    nodes: u64,
    available_mib: Option<u64>,
    cores: u64,
) -> Result<(), Diagnostic> {
    let needed = clusters * CONTROL_PLANE_MIB + (nodes - clusters) * WORKER_MIB;
    let shortage = match available_mib {
        Some(available) if needed > available => {
            format!("they need {needed} MiB of memory, and {available} MiB are free")
        }
        _ if nodes > cores * NODES_FOR_EACH_CORE => {
            format!("its {cores} cores can run {}", cores * NODES_FOR_EACH_CORE)
        }
        _ => return Ok(()),
    };
    let cause =
        format!("the fleet is too large for this machine: it has {nodes} nodes; {shortage}");
    Err(Diagnostic::new(cause).help("lower `count` or `nodes`, or use --backend sim"))
}

/// A name that is unique to this run and this cluster, and a valid host name.
fn kind_cluster_name(index: usize, cluster: &str, run_folder: &RunFolder) -> String {
    let run = Digest::of(&(run_folder.path(), std::process::id())).0 as u32;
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
    clusters: &[ClusterForecast],
    base: &Value,
    options: &KindOptions,
    shared: &Shared,
) -> Result<Vec<Target>, Diagnostic> {
    let existing = run_kind(kind(&["get", "clusters"]), LIST_TIMEOUT).await?;
    let existing = &existing;
    let creations = clusters
        .iter()
        .enumerate()
        .map(|(index, cluster)| async move {
            let name = kind_cluster_name(index, &cluster.name, &shared.run_folder);
            if existing.lines().any(|line| line.trim() == name) {
                return Err(
                    Diagnostic::new(format!("a kind cluster {name} exists already"))
                        .help("run again"),
                );
            }
            print_progress(&format!(
                "creating kind cluster {name} for {}",
                cluster.name
            ));
            create_one(
                &name,
                &config::with_topology(base, cluster.topology),
                options,
                &shared.run_folder,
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
    run_folder: &RunFolder,
) -> Result<Target, Diagnostic> {
    let unwritable =
        |error| Diagnostic::new(format!("cannot prepare kind cluster {name}: {error}"));
    let file = run_folder.path().join(format!("{name}.yaml"));
    let kubeconfig = run_folder.kubeconfig(name);
    std::fs::write(&file, fleet_twin_yaml::write(config)).map_err(unwritable)?;
    if options.keep {
        print_progress(&format!(
            "it will be kept: `kind get kubeconfig --name {name}`, `kind delete cluster --name {name}`"
        ));
    } else {
        run_folder.delete_cluster_later(name).map_err(unwritable)?;
    }
    let mut create = kind(&["create", "cluster", "--name", name]);
    create.arg("--config").arg(&file);
    create.arg("--kubeconfig").arg(&kubeconfig);
    if let Some(image) = &options.node_image {
        create.args(["--image", image]);
    }
    run_kind(create, CREATE_TIMEOUT).await?;
    for archive in &options.images {
        let mut load = kind(&["load", "image-archive", "--name", name]);
        load.arg(std::path::absolute(archive).map_err(unwritable)?);
        run_kind(load, CREATE_TIMEOUT).await?;
    }
    Ok(Target {
        kubeconfig,
        context: None,
    })
}

fn kind(arguments: &[&str]) -> Program {
    let mut kind = Program::supervised("kind");
    kind.args(arguments);
    kind
}

async fn run_kind(kind: Program, timeout: Duration) -> Result<String, Diagnostic> {
    process::run(kind, "", timeout).await.map_err(|error| {
        // The message is cut before kubeadm's log, which holds the cluster's join token.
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
        #[case] shortage: Option<&str>,
    ) {
        let cause = check_capacity(clusters, nodes, free, 2)
            .err()
            .map(|problem| problem.cause);
        assert_eq!(
            cause.as_deref().and_then(|cause| cause.rsplit("; ").next()),
            shortage
        );
    }
}
