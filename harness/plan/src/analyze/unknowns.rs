//! What is unknown, and how much of it has to do with the change.
//!
//! Most repositories have a profile that the twin cannot evaluate. It withholds the verdict only where
//! the change *touches* that profile, or one that waits for it or competes with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Profile};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::references::Reference;
use fleet_twin_model::ties::{TieRule, Ties, tied_profiles};
use fleet_twin_model::wording::some_of;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use crate::analyze::hidden_removals::holdups;
use crate::findings::{Findings, UnknownImpact};
use crate::objects::is_for_sveltos;
use crate::simulate::recorder::SummaryTransition;
use crate::simulate::trial::Trial;

const EXPORT_HELP: &str = "pass an export with its ClusterSummaries as --fleet";

pub(crate) struct UnknownAnalysis<'a> {
    pub trial: &'a Trial<'a>,
    /// Changed files and objects that no profile names, which may be the content of an unmapped source.
    strays: Vec<String>,
    /// The profiles that the change touches on all their clusters.
    pub edited: BTreeSet<&'a Name>,
    /// For each profile, those whose work its own depends on.
    needs: BTreeMap<&'a Name, BTreeSet<&'a Name>>,
    /// The profiles and clusters where what happens is not known.
    pub doubtful: BTreeSet<(Name, Name)>,
    pub findings: &'a mut Findings,
}

impl Trial<'_> {
    /// Adds the stalls and the unknowns.
    pub fn weigh(&self, findings: &mut Findings) {
        let all = || self.old.profiles.iter().chain(&self.new.profiles);
        let is_read = |key| is_for_sveltos(key) || all().any(|(_, profile)| profile.may_read(key));
        let strays = self
            .proposal
            .edits
            .iter()
            .filter(|edit| !is_read(&edit.key))
            .map(|edit| edit.fields[0].place().0);
        let strays: BTreeSet<&str> = strays
            .chain(self.proposal.unread.keys().map(String::as_str))
            .collect();
        let is_edited = |(name, profile): &(&Name, &Arc<Profile>)| {
            self.causes.reach(name) || (!strays.is_empty() && self.reads_unmapped_source(profile))
        };
        let mut scales = UnknownAnalysis {
            trial: self,
            edited: all().filter(is_edited).map(|(name, _)| name).collect(),
            strays: strays.iter().map(ToString::to_string).collect(),
            needs: BTreeMap::new(),
            doubtful: BTreeSet::new(),
            findings,
        };
        let (before, after) = (self.old.fleet.blockers(), self.new.fleet.blockers());
        let (was_held, is_held) = (holdups(&before), holdups(&after));
        self.new
            .fleet
            .managed()
            .for_each(|cluster| scales.weigh_unknowns(cluster));
        scales.weigh_the_fleet(&before);
        scales.weigh_dry_runs();
        scales.list_stuck_workloads();
        for cluster in self.old.fleet.managed() {
            for summary in &cluster.summaries {
                scales.check_resumed(&summary.profile, cluster);
                let pair = (&summary.profile, &cluster.handle.name);
                scales.weigh_holdups(
                    &summary.profile,
                    cluster,
                    was_held.get(&pair),
                    is_held.get(&pair),
                );
            }
        }
        scales.list_stalls(&after, &before);
        scales.list_refusals_and_flapping();
        scales.list_unreachable_clusters();
    }

    fn reads_unmapped_source(&self, profile: &Profile) -> bool {
        let mut sources = profile.inputs().filter_map(|reference| reference.source());
        sources.any(|source| !self.proposal.scenario.sources.contains_key(&source))
    }

    pub fn versions(&self, name: &Name) -> impl Iterator<Item = &Profile> {
        self.old
            .profiles
            .get(name)
            .into_iter()
            .chain(self.new.profiles.get(name))
            .map(Arc::as_ref)
    }

    /// Whether the profile asked for the cluster, and no longer does.
    pub fn lets_go(&self, name: &Name, cluster: &ClusterView) -> bool {
        let (now, profiles) = (
            &self.new.fleet[cluster.handle.id],
            (self.old.profiles.get(name), self.new.profiles.get(name)),
        );
        let is_deleted = || {
            self.proposal
                .edits
                .iter()
                .any(|edit| edit.is_deletion() && profiles.0.is_some_and(|old| old.key == edit.key))
        };
        let selects = |profile: Option<&Arc<Profile>>, view: &ClusterView| {
            profile.is_some_and(|it| it.choice.matches_path(&view.handle.name, &view.labels))
        };
        self.motion(name, cluster.handle.id) == Some(SummaryTransition::Leaves)
            || (selects(profiles.0, cluster) && (!selects(profiles.1, now) || is_deleted()))
    }
}

impl<'a> UnknownAnalysis<'a> {
    pub fn doubt(&mut self, unknown: Unknown, bearing: UnknownImpact, cluster: Option<&Name>) {
        self.findings
            .remarks
            .unknowns
            .entry((unknown, bearing))
            .or_default()
            .extend(cluster.cloned());
    }

    pub fn touches(&self, profile: &Name, cluster: ClusterId) -> bool {
        self.edited.contains(profile) || self.trial.motion(profile, cluster).is_some()
    }

    fn weigh_unknowns(&mut self, cluster: &'a ClusterView) {
        let (trial, id, name) = (self.trial, cluster.handle.id, &cluster.handle.name);
        let recent = || {
            trial
                .records
                .get(&id)
                .into_iter()
                .flat_map(|record| &record.unknowns)
        };
        for (_, unknown) in recent().filter(|(scope, _)| matches!(scope, UnknownScope::Pods { .. }))
        {
            self.findings.remarks.hides_pods = true;
            self.doubt(unknown.clone(), UnknownImpact::Nothing, Some(name));
        }
        // Which profiles there are for the cluster is not known, so any edit may reach it.
        for (_, unknown) in cluster
            .unknowns
            .iter()
            .filter(|(scope, _)| *scope == UnknownScope::Cluster)
        {
            self.doubt(
                unknown.clone(),
                if trial.proposal.edits.is_empty() {
                    UnknownImpact::Nothing
                } else {
                    UnknownImpact::Verdict
                },
                Some(name),
            );
        }
        let earlier = trial
            .old
            .fleet
            .cluster(id)
            .map_or(&[][..], |before| &before.unknowns);
        for entry @ (scope, unknown) in &cluster.unknowns {
            let UnknownScope::Profile { profile, feature } = scope else {
                continue;
            };
            // Once an exported summary has been torn down, the plan has named every release that it had.
            let is_torn_down = cluster.summary(profile).is_none()
                && trial
                    .exported
                    .cluster(id)
                    .is_some_and(|exported| exported.summary(profile).is_some());
            if is_torn_down && *feature == Some(Feature::Helm) && earlier.contains(entry) {
                continue;
            }
            let unknown = self.reworded(unknown);
            let summaries = trial
                .old
                .fleet
                .cluster(id)
                .into_iter()
                .chain([cluster])
                .flat_map(|view| &view.summaries);
            let touched: BTreeSet<&Name> = summaries
                .map(|it| &it.profile)
                .filter(|it| self.touches(it, id))
                .collect();
            // A teardown waits until every other profile on the cluster has claimed its charts.
            let is_stuck = |other: &Name| {
                cluster
                    .summary(other)
                    .is_some_and(|it| it.leaving && it.waiting.is_some())
            };
            let mut affected = Vec::from_iter(touched);
            affected.retain(|other| is_stuck(other) || self.needs_of(other).contains(profile));
            if !earlier.contains(entry)
                || (trial.causes.edits_cluster(name) && self.may_read_cluster(profile, *feature))
            {
                affected.push(profile);
            }
            for other in &affected {
                let causes = trial.causes_of(other, cluster, None);
                self.findings
                    .remarks
                    .effective
                    .extend(causes.iter().map(|cause| cause.edit));
                self.doubtful.insert(((*other).clone(), name.clone()));
            }
            let bearing = if affected.is_empty() {
                UnknownImpact::Nothing
            } else {
                UnknownImpact::Verdict
            };
            self.doubt(unknown, bearing, Some(name));
        }
    }

    /// Says which of the changed files an unmapped source may hold.
    fn reworded(&self, unknown: &Unknown) -> Unknown {
        if unknown.kind != UnknownKind::SourceUnmapped || self.strays.is_empty() {
            return unknown.clone();
        }
        let cause = format!(
            "{}, and may include {}",
            unknown.cause,
            some_of(&self.strays)
        );
        Unknown::new(unknown.kind, cause, unknown.help.clone())
    }

    /// The profile itself, its prerequisites, and those that it replaces, is replaced by or shares a release with.
    fn needs_of(&mut self, name: &'a Name) -> &BTreeSet<&'a Name> {
        let trial = self.trial;
        self.needs.entry(name).or_insert_with(|| {
            let versions = trial.old.profiles.iter().chain(&trial.new.profiles);
            let ties: Vec<Ties<'_>> = versions
                .map(|(name, profile)| Ties::of_profile(name, profile))
                .collect();
            BTreeSet::from_iter(tied_profiles(name, &ties, TieRule::Needs))
        })
    }

    /// Whether an edit of a cluster may change content that the twin cannot see. Only a template can make it so.
    fn may_read_cluster(&self, name: &Name, feature: Option<Feature>) -> bool {
        let (Some(profile), Some(store)) = (
            self.trial.new.profiles.get(name),
            self.trial.new.fleet.cluster(ClusterId::MANAGEMENT),
        ) else {
            return false;
        };
        let may_be_template = |reference: Reference| {
            let mut found = store
                .objects_of(&reference.kind)
                .filter(|it| reference.may_mean(it.manifest.key()))
                .peekable();
            found.peek().is_none() || found.any(|it| it.manifest.is_template())
        };
        let mut data = profile
            .inputs()
            .filter(|it| matches!(&*it.kind, "ConfigMap" | "Secret"));
        // New labels do not make Sveltos render policyRefs again.
        profile.templated || (feature != Some(Feature::Resources) && data.any(may_be_template))
    }

    fn weigh_the_fleet(&mut self, before: &[Blocker]) {
        let trial = self.trial;
        let changes = !trial.proposal.edits.is_empty();
        let flapping = Unknown::new(
            UnknownKind::HeldUp,
            "the fleet flaps in the old state: the controllers keep undoing their work",
            "`fleet-twin run` shows what repeats",
        );
        for unknown in trial
            .new
            .fleet
            .unknown
            .iter()
            .cloned()
            .chain(trial.flapped_before.then_some(flapping))
        {
            self.doubt(
                unknown,
                if changes {
                    UnknownImpact::Verdict
                } else {
                    UnknownImpact::Nothing
                },
                None,
            );
        }
        for (name, profile) in &trial.old.profiles {
            let is_exported = || {
                trial
                    .exported
                    .managed()
                    .any(|cluster| cluster.summary(name).is_some())
            };
            let why = match before
                .iter()
                .any(|it| it.profile == *name && it.clusters.is_empty())
            {
                true => "never reaches all its clusters",
                false if profile.is_paused() && !is_exported() => "is paused",
                false => continue,
            };
            for cluster in trial
                .old
                .fleet
                .managed()
                .filter(|cluster| cluster.summary(name).is_none())
            {
                if profile
                    .choice
                    .matches_path(&cluster.handle.name, &cluster.labels)
                    && (self.edited.contains(name) || trial.lets_go(name, cluster))
                {
                    let cause = format!(
                        "{name} {why} in the old state, so what it has deployed is not known"
                    );
                    self.doubt(
                        Unknown::new(UnknownKind::HeldUp, cause, EXPORT_HELP),
                        UnknownImpact::Verdict,
                        Some(&cluster.handle.name),
                    );
                }
            }
        }
    }
}
