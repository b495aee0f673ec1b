//! A cluster's `activeWindow`, which overwrites its `spec.paused`.

use fleet_twin_model::api::{Cluster, Upcoming};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Time, World};
use serde_json::json;

use crate::controllers::State;

impl State<'_> {
    /// Pauses or unpauses the cluster as its window says, and asks to be called again at the next turn.
    pub(super) fn turn_window(&mut self, id: ClusterId, cluster: &Cluster) {
        let (key, now, known) = (
            cluster.manifest.key(),
            self.runtime.now(),
            self.probe_of(id).window.take(),
        );
        let Some(window) = cluster
            .probing
            .as_ref()
            .and_then(|probing| probing.window.as_ref())
        else {
            if known.is_some() {
                self.write_status(id, json!({"nextUnpause": null, "nextPause": null}));
            }
            return;
        };
        // A cluster that is there already has had its window for long.
        let is_old = self.runtime.settings().world == World::Open
            || !cluster.manifest.body()["status"]["nextPause"].is_null();
        let is_established = is_old && known.is_none() && now == Time::ZERO;
        let is_new = !is_established && known.as_ref().is_none_or(|(known, _)| known != window);
        if is_new && window.is_overdue(self.creation_time(cluster), now.unix_seconds()) {
            return self.pause_for_good(id, cluster);
        }
        let current =
            known.filter(|(known, next)| known == window && now <= next.opens.max(next.closes));
        let mut next = match current.map_or_else(|| window.after(now), |(_, next)| Ok(next)) {
            Ok(next) => next,
            Err(unknown) => {
                self.management.edit(self.runtime, key, |object| {
                    object["spec"]["paused"] = true.into()
                });
                return self.doubt_cluster(id, unknown);
            }
        };
        if next.is_open() && is_established {
            next = Upcoming { opens: now, ..next };
        } else if next.is_open() {
            self.runtime.note(format!(
                "the activeWindow of {key} was set while it was open, so Sveltos never unpauses the cluster"
            ));
        }
        let is_open = next.opens <= now && now <= next.closes;
        self.probe_of(id).window = Some((window.clone(), next));
        let tick = self.next_probe_tick(id, if is_open { next.closes } else { next.opens });
        self.controllers.probes.recurring.insert((tick, id));
        let stored = self
            .management
            .get(key)
            .map(|stored| &stored.object.manifest.body()["spec"]["paused"]);
        if stored.is_some_and(|paused| (*paused == true) == is_open) {
            self.management.edit(self.runtime, key, |object| {
                object["spec"]["paused"] = (!is_open).into()
            });
            self.runtime.record_action(
                id,
                key,
                if is_open {
                    "is unpaused by its activeWindow"
                } else {
                    "is paused by its activeWindow"
                },
            );
        }
        self.write_status(
            id,
            json!({"nextUnpause": next.opens.timestamp(), "nextPause": next.closes.timestamp()}),
        );
    }

    /// Sveltos counts a new window's firings from the cluster's creation, and never gets past that.
    fn pause_for_good(&mut self, id: ClusterId, cluster: &Cluster) {
        let key = cluster.manifest.key();
        self.runtime.note(format!(
            "the activeWindow of {key} would have fired over 100 times since the cluster was created, so Sveltos never unpauses it"
        ));
        if !cluster.paused {
            self.management.edit(self.runtime, key, |object| {
                object["spec"]["paused"] = true.into()
            });
            self.runtime
                .record_action(id, key, "is paused by its activeWindow");
        }
        self.write_status(id, json!({"nextUnpause": null, "nextPause": null}));
    }
}
