//! Helm's records in a simulated cluster: each release's history of revisions.

use std::sync::Arc;

use fleet_twin_charts::catalog::Rendering;
use fleet_twin_model::api::{ReleaseKey, Values};
use fleet_twin_model::event::{Change, ReleaseStatus, Revision};
use fleet_twin_model::job::Reply;
use smallvec::SmallVec;

use super::World;
use super::cluster::Cluster;

/// A release's revisions, oldest first. Never empty.
pub(super) type Release = SmallVec<[(Arc<Revision>, Arc<Rendering>); 1]>;

impl Cluster {
    pub fn newest(&self, release: &ReleaseKey) -> Option<&Arc<Revision>> {
        self.releases
            .get(release)?
            .last()
            .map(|(revision, _)| revision)
    }

    pub fn last_deployed(&self, release: &ReleaseKey) -> Option<&(Arc<Revision>, Arc<Rendering>)> {
        self.releases
            .get(release)?
            .iter()
            .rev()
            .find(|(revision, _)| revision.status == ReleaseStatus::Deployed)
    }

    /// Adds a revision, and forgets the oldest beyond `keep` other than the deployed one.
    pub fn record(
        &mut self,
        world: &mut World,
        release: &ReleaseKey,
        status: ReleaseStatus,
        values: Arc<Values>,
        rendering: &Arc<Rendering>,
        keep: usize,
    ) {
        let history = self.releases.entry(release.clone()).or_default();
        let number = history.last().map_or(1, |(last, _)| last.revision + 1);
        while history.len() >= keep
            && let Some(oldest) = history
                .iter()
                .position(|(old, _)| old.status != ReleaseStatus::Deployed)
        {
            history.remove(oldest);
        }
        let (chart, version, defaults) = (
            rendering.chart.clone(),
            rendering.version.clone(),
            rendering.defaults.clone(),
        );
        history.push((
            Arc::new(Revision {
                chart,
                version,
                revision: number,
                status,
                values,
                defaults,
                modelled: !rendering.is_complete,
                unseen: rendering.unseen.clone(),
            }),
            rendering.clone(),
        ));
        self.set_status(world, release, status);
    }

    /// Sets the status of the newest revision. Once that is deployed or uninstalled, no other is deployed.
    pub fn set_status(&mut self, world: &mut World, release: &ReleaseKey, status: ReleaseStatus) {
        let Some(((newest, _), older)) = self
            .releases
            .get_mut(release)
            .and_then(|history| history.split_last_mut())
        else {
            return;
        };
        Arc::make_mut(newest).status = status;
        if matches!(status, ReleaseStatus::Deployed | ReleaseStatus::Uninstalled) {
            let deployed = older
                .iter_mut()
                .filter(|(old, _)| old.status == ReleaseStatus::Deployed);
            deployed.for_each(|(old, _)| Arc::make_mut(old).status = ReleaseStatus::Superseded);
        }
        let newest = Some(newest.clone());
        self.emit(
            world,
            Change::Release {
                release: release.clone(),
                newest,
            },
        );
    }

    pub fn announce(&self, world: &mut World, release: &ReleaseKey) {
        self.emit(
            world,
            Change::Release {
                release: release.clone(),
                newest: self.newest(release).cloned(),
            },
        );
    }

    /// Helm keeps a release's records in its namespace, so they go with it.
    pub fn lose_releases_in(&mut self, world: &mut World, namespace: &str) {
        let lost = self
            .releases
            .keys()
            .filter(|release| release.namespace() == namespace);
        for release in lost.cloned().collect::<Vec<_>>() {
            self.releases.remove(&release);
            self.announce(world, &release);
        }
    }

    pub fn drop_revision(&mut self, world: &mut World, release: &ReleaseKey) -> Reply {
        if self
            .releases
            .get_mut(release)
            .is_some_and(|history| history.pop().is_some() && history.is_empty())
        {
            self.releases.remove(release);
        }
        self.announce(world, release);
        Reply::Done
    }
}
