//! One probe: a call to the cluster, and then its readiness or its liveness checks.
//!
//! Mirrors sveltoscluster-manager's `controllers/cluster_checks.go`.

use fleet_twin_model::api::{Cluster, ClusterCheck, MASK, ResourceSelector};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::job::ListingGap;
use fleet_twin_script::{Input, Output};
use serde_json::Value;

use super::Probes;
use crate::controllers::Task;
use crate::controllers::listing::Listing;
use crate::failure::Failure;

pub(super) async fn run(
    task: &Task<Probes>,
    id: ClusterId,
    cluster: &Cluster,
) -> Result<(), Failure> {
    task.ping(id).await?;
    task.with(|probes, manager, management| {
        probes.renew_token(manager.runtime, management, id, cluster)
    });
    let Some(options) = &cluster.probing else {
        return Ok(());
    };
    let checks = if cluster.ready {
        &options.liveness
    } else {
        &options.readiness
    };
    for check in checks {
        run_check(task, id, check).await?;
    }
    Ok(())
}

async fn run_check(
    task: &Task<Probes>,
    cluster: ClusterId,
    check: &ClusterCheck,
) -> Result<(), Failure> {
    let mut selected = Vec::new();
    let mut unknown_chart_objects = None;
    for selector in &check.selectors {
        let listing = task.list(cluster, selector).await?;
        if let Some(unknown) = unsimulated_input(check, selector, &listing) {
            return Err(Failure::Unknown(unknown));
        }
        for (gap, unknown) in &listing.gaps {
            if *gap == ListingGap::ChartObjects {
                unknown_chart_objects = Some(unknown.clone());
            }
        }
        let found = task.with_scripts(|_, manager, scripts, _| {
            scripts.select(manager.runtime, selector, &listing.objects)
        })?;
        selected.extend(found.into_iter().cloned());
    }
    task.with_scripts(|probes, manager, scripts, agents| {
        let has_secret_data = selected.iter().any(|object| object["kind"] == "Secret")
            || !agents.secret_data_in(cluster, &selected).is_empty();
        let found_nothing = selected.is_empty();
        let read = |output: Output| {
            Ok((
                output.flag("pass")?,
                output.text("message")?,
                output.volatile,
            ))
        };
        let objects = Value::from(selected);
        let (passes, message, is_volatile) = scripts.run(
            manager.runtime,
            &check.condition,
            Input::Objects(&objects),
            read,
        )?;
        probes.probe_mut(cluster).is_stale |= is_volatile;
        if passes {
            return Ok(());
        }
        if found_nothing && let Some(unknown) = unknown_chart_objects {
            return Err(Failure::Unknown(unknown));
        }
        let name = &check.name;
        if manager.is_input_partial() {
            let cause = format!(
                "cluster check {name} fails on the objects that the input shows, which are not all"
            );
            return Err(Failure::unknown(
                UnknownKind::ClusterState,
                cause,
                "rehearse it in a scenario that applies the objects which it reads",
            ));
        }
        let message = if has_secret_data { MASK } else { &message };
        Err(Failure::retriable(format!(
            "cluster check {name} failed (message: {message})"
        )))
    })
}

/// An unknown if the check reads something that the listing cannot show, whatever its result would be.
fn unsimulated_input(
    check: &ClusterCheck,
    selector: &ResourceSelector,
    listing: &Listing,
) -> Option<Unknown> {
    let reader = format!("cluster check {}", check.name);
    if let Some(unknown) = listing.unsimulated_input(&reader, selector, &check.condition) {
        return Some(unknown);
    }
    let lacks_status = listing
        .admitted(selector)
        .any(|object| object["status"].is_null());
    let mut code = selector.code().chain([&check.condition.text]);
    let reads_missing_status = lacks_status && code.any(|code| code.contains("status"));
    let (_, unknown) = listing.gaps.iter().find(|(gap, _)| match gap {
        ListingGap::Workloads => true,
        ListingGap::Status => reads_missing_status,
        ListingGap::ChartObjects => false,
    })?;
    Some(unknown.clone())
}
