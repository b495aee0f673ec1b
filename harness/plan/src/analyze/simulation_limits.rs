//! What a trial cannot show, though the engine met nothing unknown in it.

use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::pattern::fits;
use fleet_twin_model::{Duration, Name};
use fleet_twin_timeline::view::ClusterView;

use crate::findings::{Findings, Occurrence, PlannedChange, Target, UnknownImpact, Verb};
use crate::objects::is_for_sveltos;
use crate::simulate::trial::Trial;

impl Trial<'_> {
    pub fn add_blind_spots(&self, findings: &mut Findings) {
        for cluster in self.old.fleet.managed() {
            let mut pods = self
                .pods_of_uninstalled(cluster)
                .map(|unknown| (unknown, UnknownImpact::Nothing))
                .peekable();
            findings.remarks.hides_pods |= pods.peek().is_some();
            let decisive = self
                .lost_labels(cluster)
                .chain(self.nested_sveltos(cluster))
                .map(|unknown| (unknown, UnknownImpact::Verdict));
            for unknown in pods.chain(decisive) {
                findings
                    .remarks
                    .unknowns
                    .entry(unknown)
                    .or_default()
                    .insert(cluster.handle.name.clone());
            }
        }
    }

    /// An entry with the action Uninstall is there to remove a release that the simulation may never have had.
    pub fn add_unseen_uninstalls(&self, findings: &mut Findings) {
        for (name, profile) in self
            .new
            .profiles
            .iter()
            .filter(|(_, profile)| !profile.spec.is_dry_run())
        {
            let unwanted = profile.spec.unwanted_releases();
            if unwanted.is_empty() {
                continue;
            }
            let before = self
                .old
                .profiles
                .get(name)
                .map(|old| old.spec.unwanted_releases())
                .unwrap_or_default();
            for old in self.old.fleet.managed() {
                let new = &self.new.fleet[old.handle.id];
                for release in &unwanted {
                    let was_asked = old.summary(name).is_some() && before.contains(release);
                    let is_seen = old.releases.iter().any(|(key, it)| {
                        fits(release.as_str(), key.as_str()) && it.installed().is_some()
                    });
                    if new.summary(name).is_none() || was_asked || is_seen {
                        continue;
                    }
                    let causes = self.causes_of(name, new, Some(release.name()));
                    findings
                        .remarks
                        .effective
                        .extend(causes.iter().map(|cause| cause.edit));
                    let occurrence = Occurrence {
                        from: None,
                        to: None,
                        is_transient: false,
                        gone_for: Duration::ZERO,
                        removes_cni: false,
                        profile: Some(name.clone()),
                        causes,
                    };
                    let deed = PlannedChange {
                        verb: Verb::Uninstall,
                        target: Target::Release(release.clone()),
                        fails: false,
                    };
                    findings
                        .deeds
                        .entry(deed)
                        .or_default()
                        .insert(new.handle.name.clone(), occurrence);
                }
            }
        }
    }

    fn targets(&self, cluster: ClusterId) -> impl Iterator<Item = (Verb, &Target)> {
        self.records
            .get(&cluster)
            .into_iter()
            .flat_map(|record| record.acts.keys())
            .map(|deed| (deed.verb, &deed.target))
    }

    /// That a chart has no model is told when it is installed, and matters again when it goes.
    fn pods_of_uninstalled(&self, cluster: &ClusterView) -> impl Iterator<Item = Unknown> {
        let charts = self
            .targets(cluster.handle.id)
            .filter_map(|(verb, target)| match target {
                Target::Release(release) if verb == Verb::Uninstall => {
                    cluster.releases.get(release)?.installed()
                }
                _ => None,
            });
        charts.filter_map(|revision| {
            let is_about_it =
                |unknown: &Unknown| unknown.cause.split(' ').any(|word| revision.chart == word);
            let mut unknowns = cluster
                .unknowns
                .iter()
                .filter(|(scope, _)| matches!(scope, UnknownScope::Pods { .. }));
            unknowns
                .find(|(_, unknown)| is_about_it(unknown))
                .map(|(_, unknown)| unknown.clone())
        })
    }

    /// A simulated cluster holds none of the real one's workloads, so a Classifier may take a label from it
    /// that the real one keeps, and with the label the very profiles that the change is about.
    fn lost_labels(&self, cluster: &ClusterView) -> impl Iterator<Item = Unknown> {
        let given = self
            .exported
            .cluster(cluster.handle.id)
            .filter(|given| given.labels != cluster.labels);
        let profiles = given.into_iter().flat_map(|given| {
            self.old
                .profiles
                .iter()
                .map(move |profile| (given, profile))
        });
        let name: &Name = &cluster.handle.name;
        let lost = profiles.filter(move |(given, (profile, it))| {
            let is_reached = self.causes.reach(profile) || self.causes.edits_cluster(name);
            is_reached
                && it.choice.matches_path(name, &given.labels)
                && !it.choice.matches_path(name, &cluster.labels)
        });
        lost.map(|(_, (profile, _))| {
            let cause = format!(
                "{profile} matches by a label that a controller changes as soon as the old state is played"
            );
            Unknown::new(
                UnknownKind::ClusterState,
                cause,
                "leave the Classifier that sets it out of the input",
            )
        })
    }

    /// A management cluster is often registered with itself, and then deploys its own profiles.
    fn nested_sveltos(&self, cluster: &ClusterView) -> impl Iterator<Item = Unknown> {
        self.targets(cluster.handle.id).filter_map(|(_, target)| match target {
            Target::Object(key) if is_for_sveltos(key) => Some(Unknown::new(UnknownKind::Unsupported,
                format!("{key} changes inside a managed cluster, and what a Sveltos there makes of it is not played"),
                "if that is the management cluster itself, plan that object as a manifest, or deploy it as Local",
            )),
            _ => None,
        })
    }
}
