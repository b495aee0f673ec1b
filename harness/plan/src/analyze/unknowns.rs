//! Decides which of the unknowns that the simulation met withhold the verdict.
//!
//! Most repositories have a profile that the twin cannot evaluate. It withholds the verdict only where
//! the change touches that profile, or one that waits for it or competes with it.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::profile_links::{LinkRule, ProfileLinks, linked_profiles};
use fleet_twin_model::references::Reference;
use fleet_twin_model::wording::some_of;
use fleet_twin_timeline::view::ClusterView;

use super::Analysis;
use crate::findings::UnknownImpact;

impl<'a> Analysis<'a> {
    /// `cluster` is a managed cluster after the change.
    pub fn add_cluster_unknowns(&mut self, cluster: &'a ClusterView) {
        let trial = self.trial;
        let id = cluster.handle.id;
        let name = &cluster.handle.name;
        let recorded = trial
            .records
            .get(&id)
            .map_or(&[][..], |record| &record.unknowns);
        for (scope, unknown) in recorded {
            if matches!(scope, UnknownScope::Pods { .. }) {
                self.findings.observations.has_unknown_pods = true;
                self.findings.add_unknown(
                    unknown.clone(),
                    UnknownImpact::Informational,
                    Some(name),
                );
            }
        }
        // Which profiles such a cluster has is not known, so any edit may reach it.
        let impact = self.impact_of_any_edit();
        for (scope, unknown) in &cluster.unknowns {
            if *scope == UnknownScope::Cluster {
                self.findings
                    .add_unknown(unknown.clone(), impact, Some(name));
            }
        }
        self.add_profile_unknowns(cluster);
    }

    fn add_profile_unknowns(&mut self, cluster: &'a ClusterView) {
        let trial = self.trial;
        let id = cluster.handle.id;
        let name = &cluster.handle.name;
        let old_unknowns = trial
            .old
            .fleet
            .cluster(id)
            .map_or(&[][..], |old| &old.unknowns);
        for entry @ (scope, unknown) in &cluster.unknowns {
            let UnknownScope::Profile { profile, feature } = scope else {
                continue;
            };
            let is_new = !old_unknowns.contains(entry);
            // Once an exported summary has been torn down, the plan has named every release that it had.
            let is_torn_down = cluster.summary(profile).is_none() && trial.is_exported(profile, id);
            if is_torn_down && *feature == Some(Feature::Helm) && !is_new {
                continue;
            }
            let mut affected = self.touched_profiles_waiting_for(profile, cluster);
            if is_new
                || (trial.causes.edits_cluster(name)
                    && self.may_depend_on_cluster(profile, *feature))
            {
                affected.push(profile);
            }
            for affected_profile in &affected {
                self.findings
                    .mark_effective(&trial.causes_of(affected_profile, cluster, None));
                self.mark_unknown(affected_profile, cluster);
            }
            let impact = if affected.is_empty() {
                UnknownImpact::Informational
            } else {
                UnknownImpact::BlocksVerdict
            };
            let unknown = self.with_unreferenced_files(unknown);
            self.findings.add_unknown(unknown, impact, Some(name));
        }
    }

    /// The profiles that the change touches on the cluster, and whose outcome may depend on that of
    /// `profile`. That includes `profile` itself, if it is touched.
    fn touched_profiles_waiting_for(
        &mut self,
        profile: &Name,
        cluster: &'a ClusterView,
    ) -> Vec<&'a Name> {
        let id = cluster.handle.id;
        let old_cluster = self.trial.old.fleet.cluster(id);
        let touched: BTreeSet<&Name> = old_cluster
            .into_iter()
            .chain([cluster])
            .flat_map(|view| &view.summaries)
            .map(|summary| &summary.profile)
            .filter(|other| self.touches(other, id))
            .collect();
        // A teardown waits until every other profile on the cluster has claimed its charts.
        let has_waiting_teardown = |other: &Name| {
            cluster
                .summary(other)
                .is_some_and(|summary| summary.is_deleting && summary.waiting.is_some())
        };
        touched
            .into_iter()
            .filter(|other| {
                has_waiting_teardown(other) || self.dependencies_of(other).contains(profile)
            })
            .collect()
    }

    /// Adds the changed files that an unmapped source may hold to the cause of its unknown.
    fn with_unreferenced_files(&self, unknown: &Unknown) -> Unknown {
        if unknown.kind != UnknownKind::SourceUnmapped || self.unreferenced_files.is_empty() {
            return unknown.clone();
        }
        let cause = format!(
            "{}, and may include {}",
            unknown.cause,
            some_of(&self.unreferenced_files)
        );
        Unknown::new(unknown.kind, cause, unknown.help.clone())
    }

    /// The profile itself, its prerequisites, and those that it replaces, is replaced by or shares a
    /// release with.
    fn dependencies_of(&mut self, name: &'a Name) -> &BTreeSet<&'a Name> {
        let trial = self.trial;
        self.dependencies.entry(name).or_insert_with(|| {
            let ties: Vec<ProfileLinks<'_>> = trial
                .all_profiles()
                .map(|(name, profile)| ProfileLinks::of_profile(name, profile))
                .collect();
            BTreeSet::from_iter(linked_profiles(name, &ties, LinkRule::Directed))
        })
    }

    /// Whether an edit of a cluster may change content of the profile that the twin cannot see. That is
    /// possible only through a template.
    fn may_depend_on_cluster(&self, name: &Name, feature: Option<Feature>) -> bool {
        let Some(profile) = self.trial.new.profiles.get(name) else {
            return false;
        };
        let Some(management) = self.trial.new.fleet.cluster(ClusterId::MANAGEMENT) else {
            return false;
        };
        let may_be_template = |reference: Reference| {
            let mut found = management
                .objects_of(&reference.kind)
                .filter(|object| reference.may_refer_to(object.manifest.key()))
                .peekable();
            found.peek().is_none() || found.any(|object| object.manifest.is_template())
        };
        let mut data = profile
            .inputs()
            .filter(|reference| matches!(&*reference.kind, "ConfigMap" | "Secret"));
        // New labels do not make Sveltos render policyRefs again.
        profile.templated || (feature != Some(Feature::Resources) && data.any(may_be_template))
    }

    /// Adds the unknowns that concern the whole fleet.
    pub fn add_fleet_unknowns(&mut self) {
        let impact = self.impact_of_any_edit();
        if let Some(unknown) = &self.trial.new.fleet.unknown {
            self.findings.add_unknown(unknown.clone(), impact, None);
        }
        if self.trial.flaps_before {
            let cause = "the fleet flaps in the old state: the controllers keep undoing their work";
            let help = "`fleet-twin run` shows what repeats";
            self.findings
                .add_unknown(Unknown::new(UnknownKind::HeldUp, cause, help), impact, None);
        }
    }

    /// The impact of an unknown that any edit at all may reach.
    fn impact_of_any_edit(&self) -> UnknownImpact {
        if self.trial.proposal.edits.is_empty() {
            UnknownImpact::Informational
        } else {
            UnknownImpact::BlocksVerdict
        }
    }
}
