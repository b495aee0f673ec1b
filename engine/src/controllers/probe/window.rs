//! A cluster's `activeWindow`, which overwrites its `spec.paused`.

use fleet_twin_model::api::Cluster;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{InputCompleteness, Time};
use serde_json::json;

use super::Probes;
use super::status::{creation_time, write_status};
use crate::management::ManagementCluster;
use crate::runtime::Runtime;

impl Probes {
    /// Pauses or unpauses the cluster as its window says, and schedules a probe for the next change.
    pub(super) fn apply_window(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        id: ClusterId,
        cluster: &Cluster,
    ) {
        let key = cluster.manifest.key();
        let now = runtime.now();
        let probe = self.probe_mut(id);
        let previous = probe.window.take();
        let Some(window) = cluster
            .probing
            .as_ref()
            .and_then(|options| options.window.as_ref())
        else {
            if previous.is_some() {
                clear_window_status(runtime, management, cluster);
            }
            return;
        };
        // A cluster that was there before the run has had its window for long.
        let predates_run = runtime.settings().completeness == InputCompleteness::Partial
            || !cluster.manifest.body()["status"]["nextPause"].is_null();
        let is_established = predates_run && previous.is_none() && now == Time::ZERO;
        let known_times = previous
            .filter(|(previous, _)| previous == window)
            .map(|(_, times)| times);
        let is_new = !is_established && known_times.is_none();
        if is_new
            && window.is_overdue(
                creation_time(runtime, management, cluster),
                now.unix_seconds(),
            )
        {
            pause_for_good(runtime, management, id, cluster);
            return;
        }

        let times = match known_times {
            Some(times) if now <= times.opens.max(times.closes) => Ok(times),
            _ => window.after(now),
        };
        let mut times = match times {
            Ok(times) => times,
            Err(unknown) => {
                set_paused(runtime, management, cluster, true);
                probe.report_unknown(runtime, id, unknown);
                return;
            }
        };
        if times.is_open() && is_established {
            times.opens = now;
        } else if times.is_open() {
            runtime.note(format!(
                "the activeWindow of {key} was set while it was open, so Sveltos never unpauses the cluster"
            ));
        }
        let is_open = times.opens <= now && now <= times.closes;
        probe.window = Some((window.clone(), times));
        let tick = probe.tick_after(if is_open { times.closes } else { times.opens });
        self.schedule_recurring(runtime, id, tick);

        let should_pause = !is_open;
        let is_paused = management
            .get(key)
            .map(|stored| stored.object.manifest.body()["spec"]["paused"] == true);
        if is_paused.is_some_and(|is_paused| is_paused != should_pause) {
            set_paused(runtime, management, cluster, should_pause);
            let action = if should_pause {
                "is paused by its activeWindow"
            } else {
                "is unpaused by its activeWindow"
            };
            runtime.record_action(id, key, action);
        }
        let status = json!({
            "nextUnpause": times.opens.timestamp(),
            "nextPause": times.closes.timestamp(),
        });
        write_status(runtime, management, cluster, status);
    }
}

/// Sveltos counts a new window's firings from the cluster's creation, and gives up after 100.
fn pause_for_good(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    id: ClusterId,
    cluster: &Cluster,
) {
    let key = cluster.manifest.key();
    runtime.note(format!(
        "the activeWindow of {key} would have fired over 100 times since the cluster was created, so Sveltos never unpauses it"
    ));
    if !cluster.paused {
        set_paused(runtime, management, cluster, true);
        runtime.record_action(id, key, "is paused by its activeWindow");
    }
    clear_window_status(runtime, management, cluster);
}

fn set_paused(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    cluster: &Cluster,
    paused: bool,
) {
    management.edit(runtime, cluster.manifest.key(), |object| {
        object["spec"]["paused"] = paused.into()
    });
}

fn clear_window_status(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    cluster: &Cluster,
) {
    let status = json!({"nextUnpause": null, "nextPause": null});
    write_status(runtime, management, cluster, status);
}
