//! A Helm operation has a verdict only if the plan has seen the chart, or the user has vouched for it.

use fleet_twin_model::event::{Revision, Unknown};

use crate::findings::{Content, Findings, Target, UnknownImpact, Verb};
use crate::simulate::recorder::content;
use crate::simulate::trial::Trial;

impl Trial<'_> {
    pub fn add_unseen_charts(&self, findings: &mut Findings) {
        for (id, record) in self.records {
            for (deed, act) in &record.acts {
                let Target::Release(_) = deed.target else {
                    continue;
                };
                let before = self
                    .old
                    .fleet
                    .cluster(*id)
                    .and_then(|cluster| content(cluster, &deed.target));
                for unknown in unknowns_of(deed.verb, revision(&before), revision(&act.content)) {
                    let clusters = findings
                        .remarks
                        .unknowns
                        .entry((unknown, UnknownImpact::Verdict))
                        .or_default();
                    clusters.insert(self.new.fleet[*id].handle.name.clone());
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

fn unknowns_of(verb: Verb, from: Option<&Revision>, to: Option<&Revision>) -> Vec<Unknown> {
    let old = from.and_then(|revision| revision.unseen.as_deref());
    let new = to.and_then(|revision| revision.unseen.as_deref());
    let mut unknowns: Vec<&Option<Unknown>> = Vec::new();
    match verb {
        // The release goes whatever its chart holds.
        Verb::Uninstall | Verb::Delete => unknowns.extend(old.map(|old| &old.delete_hooks)),
        Verb::Install | Verb::Create => unknowns.extend(
            new.into_iter()
                .flat_map(|new| [&new.objects, &new.install_hooks, &new.signature]),
        ),
        Verb::Upgrade | Verb::Rollback | Verb::Update => {
            unknowns.extend(
                new.into_iter()
                    .flat_map(|new| [&new.objects, &new.upgrade_hooks, &new.upgrade]),
            );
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
