//! One Helm release as the timeline has told it.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::event::{ReleaseStatus, Revision};

#[derive(Clone, Default)]
pub struct ReleaseView {
    pub newest: Option<Arc<Revision>>,
    /// The profile that manages the release.
    pub owner: Option<Name>,
    /// The last revision that was deployed since the release was last uninstalled.
    pub(crate) last_deployed: Option<Arc<Revision>>,
    /// Whether any revision was of a chart that was not rendered.
    pub(crate) was_modelled: bool,
    /// Whether the last change took away a release that had been deployed.
    pub(crate) just_lost: bool,
}

impl ReleaseView {
    /// The newest revision, unless that only records an uninstall.
    pub fn installed(&self) -> Option<&Revision> {
        self.newest
            .as_deref()
            .filter(|newest| newest.status != ReleaseStatus::Uninstalled)
    }

    pub(super) fn set_newest(&mut self, newest: &Option<Arc<Revision>>) {
        self.newest.clone_from(newest);
        let status = self.installed().map(|newest| newest.status);
        self.just_lost = self.last_deployed.is_some() && status.is_none();
        self.was_modelled |= newest.as_ref().is_some_and(|newest| newest.modelled);
        match status {
            None => self.last_deployed = None,
            Some(ReleaseStatus::Deployed) => self.last_deployed.clone_from(newest),
            Some(_) => {}
        }
    }
}
