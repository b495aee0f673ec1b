//! The links of a chain that lead from one profile to another: waits, conflicts and slots.

use fleet_twin_model::Name;
use fleet_twin_model::api::Profile;
use fleet_twin_model::api::keys::{PAUSED, PROFILE_PAUSED};
use fleet_twin_model::event::{ClusterId, Stall, StallKind};
use fleet_twin_model::status_message::{MessageSubject, diagnostic_in};
use fleet_twin_model::wording::count;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::{ClusterView, SummaryView};

use super::failing_entry::failing_entry;
use super::{Chain, Reason, SourceLocation, mentions};
use crate::Health;

/// How many slot holders a chain follows.
const MAX_SLOT_HOLDERS: usize = 3;

impl Chain<'_> {
    pub(super) fn explain_summary(&mut self, cluster: &ClusterView, profile: &Name, depth: usize) {
        let key = (cluster.handle.id, profile.clone());
        let title = format!("{profile} on {}", cluster.short_name());
        let stored = self.scene.fleet.profile(profile);
        if let Some(start) = self.path.iter().position(|link| *link == key) {
            let cycle: Vec<&str> = self.path[start..]
                .iter()
                .chain([&key])
                .map(|(_, name)| &**name)
                .collect();
            let text = format!("these wait for each other: {}", cycle.join(" -> "));
            return self
                .obstacle(cluster, depth, Reason::Cycle, text)
                .at(stored.map(|profile| profile.at("dependsOn")));
        }
        if !self.seen.insert(key.clone()) {
            self.fact(cluster, depth, format!("{title}: see above"));
            return;
        }
        self.path.push(key);
        match (cluster.summary(profile), stored) {
            (Some(summary), _) => match &summary.waiting {
                Some(reason) => self.explain_wait(cluster, summary, stored, reason, depth),
                None => self.explain_progress(cluster, summary, stored, depth),
            },
            (None, Some(stored)) => self.explain_missing_summary(cluster, profile, stored, depth),
            (None, None) => {
                let dependent = self
                    .path
                    .iter()
                    .rev()
                    .nth(1)
                    .and_then(|(_, name)| self.scene.fleet.profile(name));
                let text = format!("there is no profile {profile}");
                self.obstacle(cluster, depth, Reason::Dependency, text)
                    .at(dependent.map(|profile| profile.at("dependsOn")));
            }
        }
        self.path.pop();
    }

    fn explain_missing_summary(
        &mut self,
        cluster: &ClusterView,
        name: &Name,
        profile: &Profile,
        depth: usize,
    ) {
        let title = format!("{name} on {}", cluster.short_name());
        let selector = profile.at("clusterSelector");
        if let Some(Err(mismatch)) = self
            .matchings(cluster)
            .get(name)
            .map(|matching| &matching.verdict)
        {
            let text = format!("{name} does not match {}: {mismatch}", cluster.short_name());
            return self.fact(cluster, depth, text).at(Some(selector));
        }

        self.obstacle(
            cluster,
            depth,
            Reason::Deployment,
            format!("{title} has no summary yet"),
        )
        .at(Some(selector));
        let links_before = self.causes.len();
        self.explain_pause(cluster, profile, depth + 1);
        self.explain_slots(cluster, name, depth + 1);
        let is_explained = self.causes.len() > links_before;
        let fleet = &self.scene.fleet;
        let mut names = [
            fleet.stored_profile(name).map(|object| &object.manifest),
            fleet.registration(cluster),
        ]
        .into_iter()
        .flatten();
        let mut dependents = fleet
            .profiles
            .iter()
            .filter(|(_, view)| view.held > 0 && view.outline.depends_on.contains(name));
        if let Some(long) = names.find(|object| object.key().name.len() > 63) {
            let text = format!(
                "the name of {} is longer than a label's 63 characters",
                long.key()
            );
            self.obstacle(cluster, depth + 1, Reason::Deployment, text)
                .at(Some(long.origin().key("metadata").key("name")));
        } else if !is_explained && let Some((dependent, _)) = dependents.next() {
            let text = format!(
                "{name} follows {dependent} onto its clusters only once maxUpdate holds none of them back"
            );
            self.obstacle(cluster, depth + 1, Reason::Cycle, text)
                .at(fleet
                    .profile(dependent)
                    .map(|profile| profile.at("maxUpdate")));
        }
    }

    fn explain_wait(
        &mut self,
        cluster: &ClusterView,
        summary: &SummaryView,
        own: Option<&Profile>,
        reason: &Stall,
        depth: usize,
    ) {
        let fleet = &self.scene.fleet;
        let profile = &summary.profile;
        let kind = Reason::of(reason.kind);
        let depends_on = fleet
            .profiles
            .get(profile)
            .into_iter()
            .flat_map(|view| &view.outline.depends_on);
        let namespace = |name: &Name| {
            name.split_once('/')
                .map(|(namespace, _)| namespace.to_owned())
        };
        let awaited = depends_on.clone().chain(fleet.profiles.keys());
        let awaited = awaited.into_iter().find(|other| {
            mentions(&reason.message, other) && namespace(other) == namespace(profile)
        });
        let index_in_depends_on = depends_on
            .into_iter()
            .position(|name| Some(name) == awaited);
        let place = match (awaited, index_in_depends_on) {
            (_, Some(index)) if !summary.is_deleting => {
                own.map(|own| own.at("dependsOn").index(index).into())
            }
            (Some(other), _) => {
                let field = if kind == Reason::Handover {
                    "transitionFrom"
                } else {
                    "dependsOn"
                };
                fleet.profile(other).map(|other| other.at(field).into())
            }
            (None, _) => location_of_failure(own, reason),
        };
        self.obstacle(
            cluster,
            depth,
            kind,
            format!("{profile} on {} waits: {reason}", cluster.short_name()),
        )
        .at(place);
        match (awaited, kind) {
            (Some(other), Reason::Dependency)
                if summary.is_deleting
                    && cluster
                        .summary(other)
                        .is_some_and(|dependent| !dependent.is_deleting) =>
            {
                let text = format!(
                    "{other} stays on {}, and so keeps its prerequisite",
                    cluster.short_name()
                );
                self.obstacle(cluster, depth + 1, kind, text)
                    .at(fleet.profile(other).map(|profile| profile.at("dependsOn")));
            }
            (Some(other), _) => self.explain_summary(cluster, other, depth + 1),
            (None, Reason::Handover) => self.explain_unclaimed_charts(cluster, profile, depth + 1),
            (None, Reason::Pause | Reason::Cluster) => {
                self.explain_conditions(cluster, depth + 1, |_| false);
                if let Some(own) = own {
                    self.explain_pause(cluster, own, depth + 1);
                }
            }
            (None, _) => self.explain_unknowns(cluster, summary, depth + 1),
        }
    }

    /// A leaving profile uninstalls nothing until every Helm profile that selects the cluster has claimed its charts.
    fn explain_unclaimed_charts(
        &mut self,
        cluster: &ClusterView,
        leaving_profile: &Name,
        depth: usize,
    ) {
        for (name, matching) in self
            .matchings(cluster)
            .iter()
            .filter(|(name, _)| *name != leaving_profile)
        {
            let profile = &matching.profile;
            let is_asked = profile.spec.uses(fleet_twin_model::api::Feature::Helm)
                && (matching.verdict.is_ok() || profile.choice.selector.matches(&cluster.labels));
            if !is_asked || (profile.spec.is_dry_run() && !name.contains('/')) {
                continue;
            }
            if matching.verdict.is_err() || profile.spec.is_dry_run() {
                let text = format!(
                    "the selector of {name} fits {}, where it never claims a chart",
                    cluster.short_name()
                );
                self.obstacle(cluster, depth, Reason::Handover, text)
                    .at(Some(profile.at("clusterSelector")));
            } else if cluster
                .summary(name)
                .is_none_or(|summary| summary.waiting.is_some() || summary.stage() == Stage::Failed)
                && !cluster
                    .releases
                    .values()
                    .any(|release| release.owner.as_ref() == Some(name))
            {
                self.explain_summary(cluster, name, depth);
            }
        }
    }

    fn explain_progress(
        &mut self,
        cluster: &ClusterView,
        summary: &SummaryView,
        own: Option<&Profile>,
        depth: usize,
    ) {
        let name = &summary.profile;
        let leaving = if summary.is_deleting {
            " is being removed"
        } else {
            ""
        };
        let text = format!(
            "{name} on {}{leaving}: {}",
            cluster.short_name(),
            statuses(summary)
        );
        let failure = summary.shown_features().find_map(|feature| {
            Some(Stall::new(
                summary.stall_kind(feature)?,
                summary.status(feature)?.1.clone(),
            ))
        });
        let stall = failure.unwrap_or_else(|| Stall::new(StallKind::Unfinished, ""));
        let message = &*stall.message;
        let has_departed = depth == 0
            && !summary.is_deleting
            && self
                .matchings(cluster)
                .get(name)
                .is_some_and(|matching| matching.verdict.is_err());
        let is_frozen = own.is_some_and(Profile::is_paused) || self.scene.progress(name).held > 0;
        if own.is_some_and(|profile| profile.spec.is_dry_run()) && !summary.is_deleting {
            let text = format!(
                "{name} on {} is in DryRun, so it deploys nothing and is never provisioned",
                cluster.short_name()
            );
            let link = if depth == 0 {
                self.fact(cluster, 0, text)
            } else {
                self.obstacle(cluster, depth, Reason::Dependency, text)
            };
            link.at(own.map(|own| own.at("syncMode")));
        } else if has_departed && is_frozen {
            let text = format!("{text}, though it no longer matches");
            self.obstacle(cluster, depth, Reason::Deployment, text)
                .at(own.map(|own| own.at("clusterSelector")));
            if let Some(own) = own {
                self.explain_pause(cluster, own, depth + 1);
            }
            self.explain_slots(cluster, name, depth + 1);
        } else if self.scene.is_held(cluster, summary) {
            self.obstacle(
                cluster,
                depth,
                Reason::Slot,
                format!("{text}, with an earlier spec"),
            )
            .at(own.map(location_of_profile));
            self.explain_slots(cluster, name, depth + 1);
        } else if summary.stage() == Stage::Done {
            self.fact(cluster, depth, text)
                .at(own.map(location_of_profile));
            if depth == 0
                && let Some(own) = own
            {
                self.explain_pause(cluster, own, depth + 1);
            }
        } else {
            self.obstacle(cluster, depth, Reason::of(stall.kind), text)
                .at(location_of_failure(own, &stall));
            self.explain_unknowns(cluster, summary, depth + 1);
            match Reason::of(stall.kind) {
                Reason::Conflict => self.explain_conflict(cluster, name, own, message, depth + 1),
                Reason::Template | Reason::Reference => {}
                _ => self.explain_cluster_problems(cluster, Some(name), depth + 1),
            }
        }
    }

    fn explain_unknowns(&mut self, cluster: &ClusterView, summary: &SummaryView, depth: usize) {
        for unknown in cluster.unknowns_of(summary) {
            self.obstacle(
                cluster,
                depth,
                Reason::Unknown,
                format!("unknown: {}; {}", unknown.cause, unknown.help),
            );
        }
    }

    fn explain_conflict(
        &mut self,
        cluster: &ClusterView,
        loser: &Name,
        own: Option<&Profile>,
        message: &str,
        depth: usize,
    ) {
        let fleet = &self.scene.fleet;
        let releases = cluster
            .releases
            .iter()
            .filter(|(key, _)| MessageSubject::ConflictingRelease(key).is_in(message));
        let releases = releases.filter_map(|(key, release)| {
            let (name, owner) = release
                .owner
                .as_ref()
                .and_then(|name| Some((name.clone(), fleet.profile(name)?)))?;
            Some((
                format!("release {key}"),
                name,
                owner.chart_origin(key),
                owner,
            ))
        });
        let management = fleet
            .cluster(ClusterId::MANAGEMENT)
            .into_iter()
            .flat_map(|management| management.objects.iter());
        let objects = cluster
            .objects
            .iter()
            .chain(management)
            .filter(|(key, _)| MessageSubject::ConflictingObject(key).is_in(message));
        let objects = objects.filter_map(|(key, object)| {
            let name = object.owner.as_ref()?.profile(&cluster.handle.name)?;
            let owner = fleet.profile(&name)?;
            Some((
                key.to_string(),
                name,
                object.last_applied.origin().clone(),
                owner,
            ))
        });
        for (contested, name, origin, owner) in releases.chain(objects) {
            let theirs = owner.spec.tier();
            let ours = own.map_or(theirs, |own| own.spec.tier());
            let why = match theirs.cmp(&ours) {
                _ if name == *loser => {
                    "it is stamped with another of its sources, which Sveltos takes for a rival"
                        .into()
                }
                _ if own.is_some_and(|own| owner.transitions_from(&own.key)) => {
                    format!("it replaces {loser}")
                }
                std::cmp::Ordering::Less => format!("its tier {theirs} is lower than {ours}"),
                std::cmp::Ordering::Equal => format!("both have tier {ours}, and it came first"),
                std::cmp::Ordering::Greater => format!("{loser} has yet to take it"),
            };
            self.obstacle(
                cluster,
                depth,
                Reason::Conflict,
                format!("{name} keeps {contested}: {why}"),
            )
            .at(Some(origin));
            if name != *loser
                && cluster
                    .summary(&name)
                    .is_some_and(|summary| summary.is_deleting)
            {
                self.explain_summary(cluster, &name, depth + 1);
            }
        }
    }

    fn explain_pause(&mut self, cluster: &ClusterView, profile: &Profile, depth: usize) {
        let pauses = [
            (
                profile.is_paused(),
                PROFILE_PAUSED,
                "its edits reach no cluster",
            ),
            (
                profile.pauses_summaries(),
                PAUSED,
                "its summaries are suspended",
            ),
        ];
        for (_, annotation, effect) in pauses.into_iter().filter(|(holds, ..)| *holds) {
            let text = format!(
                "{} is paused by the annotation {annotation}: {effect}",
                profile.key
            );
            let origin = profile.metadata_origin.key("annotations").key(annotation);
            self.obstacle(cluster, depth, Reason::Pause, text)
                .at(Some(origin));
        }
    }

    fn explain_slots(&mut self, cluster: &ClusterView, profile: &Name, depth: usize) {
        let scene = self.scene;
        let mut holders: Vec<ClusterId> = scene.slot_holders(profile).collect();
        let held = scene.progress(profile).held;
        if held == 0 || holders.is_empty() || holders.contains(&cluster.handle.id) {
            return self.explain_conditions(cluster, depth, |_| true);
        }
        let held = count(held, "cluster");
        let taken = count(holders.len(), "slot");
        self.obstacle(
            cluster,
            depth,
            Reason::Slot,
            format!("maxUpdate holds back {held}, with {taken} taken"),
        )
        .at(scene
            .fleet
            .profile(profile)
            .map(|profile| profile.at("maxUpdate")));
        holders.sort_by_key(|id| scene.health(*id) != Health::Failed);
        for holder in holders.iter().take(MAX_SLOT_HOLDERS) {
            self.explain_summary(&scene.fleet[*holder], profile, depth + 1);
        }
        if holders.len() > MAX_SLOT_HOLDERS {
            self.fact(
                cluster,
                depth + 1,
                format!("and {} more", holders.len() - MAX_SLOT_HOLDERS),
            );
        }
    }
}

/// The line that a profile's failure is about, or else the line of the profile's metadata.
fn location_of_failure(profile: Option<&Profile>, stall: &Stall) -> Option<SourceLocation> {
    let written = diagnostic_in(&stall.message)
        .and_then(|problem| Some(SourceLocation::line(&problem.file?, problem.line?)));
    written.or_else(|| {
        profile.map(|profile| {
            failing_entry(profile, stall)
                .map_or_else(|| location_of_profile(profile), SourceLocation::from)
        })
    })
}

fn location_of_profile(profile: &Profile) -> SourceLocation {
    profile.metadata_origin.clone().into()
}

fn statuses(summary: &SummaryView) -> String {
    let features = summary
        .shown_features()
        .map(|feature| match summary.status(feature) {
            None => format!("{feature} has not begun"),
            Some((status, message)) if message.is_empty() => format!("{feature} {status}"),
            Some((status, message)) => format!("{feature} {status}: {}", message.trim_end()),
        });
    let features: Vec<String> = features.collect();
    if features.is_empty() {
        "nothing to deploy".into()
    } else {
        features.join("; ")
    }
}
