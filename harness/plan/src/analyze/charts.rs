//! A Helm operation has a verdict only if the plan has seen the chart, or the user has vouched for it.

use fleet_twin_model::event::{Revision, Unknown};

use super::targets::content_of;
use crate::findings::{Action, Content, Findings, Target};
use crate::simulate::trial::Trial;

impl Trial<'_> {
    pub fn add_chart_unknowns(&self, findings: &mut Findings) {
        for (id, cluster_record) in self.records {
            let old_cluster = self.old.fleet.cluster(*id);
            for (change, record) in &cluster_record.changes {
                let Target::Release(_) = change.target else {
                    continue;
                };
                let before = old_cluster.and_then(|cluster| content_of(cluster, &change.target));
                for unknown in
                    unknowns_of(change.action, revision(&before), revision(&record.content))
                {
                    findings.add_blocking_unknown(unknown, &self.new.fleet[*id].handle.name);
                }
            }
        }
    }
}

fn revision(content: &Option<Content>) -> Option<&Revision> {
    match content {
        Some(Content::Release(revision, _)) => Some(revision),
        Some(Content::Object(_)) | None => None,
    }
}

/// The unknowns of the old and the new chart that matter to this action.
fn unknowns_of(action: Action, from: Option<&Revision>, to: Option<&Revision>) -> Vec<Unknown> {
    let old = from.and_then(|revision| revision.unseen.as_deref());
    let new = to.and_then(|revision| revision.unseen.as_deref());
    let mut unknowns: Vec<&Option<Unknown>> = Vec::new();
    match action {
        // The release is removed whatever objects its chart holds.
        Action::Uninstall | Action::Delete => unknowns.extend(old.map(|old| &old.delete_hooks)),
        Action::Install | Action::Create => {
            if let Some(new) = new {
                unknowns.extend([&new.objects, &new.install_hooks, &new.signature]);
            }
        }
        Action::Upgrade | Action::Rollback | Action::Update => {
            if let Some(new) = new {
                unknowns.extend([&new.objects, &new.upgrade_hooks, &new.upgrade]);
            }
            unknowns.extend(old.map(|old| &old.objects));
            // A publisher whose signature the old state relied on is taken to go on signing.
            if old.is_none_or(|old| old.signature.is_none()) {
                unknowns.extend(new.map(|new| &new.signature));
            }
            if from
                .zip(to)
                .is_some_and(|(from, to)| from.version != to.version)
            {
                unknowns.extend(old.into_iter().chain(new).map(|chart| &chart.other_version));
            }
        }
    }
    unknowns.into_iter().flatten().cloned().collect()
}
