//! One probe: a call to the cluster, and then its readiness or its liveness checks.
//!
//! Mirrors sveltoscluster-manager's `controllers/cluster_checks.go`.

use fleet_twin_model::World;
use fleet_twin_model::api::{Cluster, ClusterCheck, MASK};
use fleet_twin_model::event::{ClusterId, UnknownKind};
use fleet_twin_model::job::Gap;
use fleet_twin_script::{Input, Output};
use serde_json::Value;

use crate::controllers::Task;
use crate::failure::Failure;

pub(super) async fn run(task: &Task, id: ClusterId, cluster: &Cluster) -> Result<(), Failure> {
    task.ping(id).await?;
    task.with(|state| state.renew_token(id, cluster));
    let checks = cluster.probing.iter().flat_map(|probing| {
        if cluster.ready {
            &probing.liveness
        } else {
            &probing.readiness
        }
    });
    for check in checks {
        run_check(task, id, check).await?;
    }
    Ok(())
}

async fn run_check(task: &Task, cluster: ClusterId, check: &ClusterCheck) -> Result<(), Failure> {
    let (mut selected, mut lacking) = (Vec::new(), None);
    for selector in &check.selectors {
        let listing = task.list(cluster, selector).await?;
        if let Some(unknown) = listing.blind_spot(
            &format!("cluster check {}", check.name),
            selector,
            &check.condition,
        ) {
            return Err(Failure::Unknown(unknown));
        }
        let lacks_status = listing
            .admitted(selector)
            .any(|object| object["status"].is_null());
        let reads_status = || {
            selector.code().any(|code| code.contains("status"))
                || check.condition.text.contains("status")
        };
        for (gap, unknown) in listing.gaps {
            match gap {
                Gap::ChartObjects => lacking = Some(unknown),
                Gap::Status if !(lacks_status && reads_status()) => {}
                Gap::Status | Gap::Workloads => return Err(Failure::Unknown(unknown)),
            }
        }
        selected.extend(
            task.with(|state| {
                state
                    .scripts
                    .select(state.runtime, selector, &listing.objects)
            })?
            .into_iter()
            .cloned(),
        );
    }
    let (is_secret, is_empty) = (
        selected.iter().any(|object| object["kind"] == "Secret"),
        selected.is_empty(),
    );
    task.with(|state| {
        let is_secret = is_secret
            || !state
                .controllers
                .hidden_in_listed(cluster, &selected)
                .is_empty();
        let read = |output: Output| {
            Ok((
                output.flag("pass")?,
                output.text("message")?,
                output.volatile,
            ))
        };
        let (passes, message, volatile) = state.scripts.run(
            state.runtime,
            &check.condition,
            Input::Objects(&Value::from(selected)),
            read,
        )?;
        state.probe_of(cluster).is_stale |= volatile;
        let message = if is_secret { MASK } else { &message };
        match lacking.filter(|_| is_empty) {
            _ if passes => Ok(()),
            Some(unknown) => Err(Failure::Unknown(unknown)),
            None if state.runtime.settings().world == World::Open => Err(Failure::unknown(
                UnknownKind::ClusterState,
                format!(
                    "cluster check {} fails on the objects that the input shows, which are not all",
                    check.name
                ),
                "rehearse it in a scenario that applies the objects which it reads",
            )),
            None => Err(Failure::retriable(format!(
                "cluster check {} failed (message: {message})",
                check.name
            ))),
        }
    })
}
