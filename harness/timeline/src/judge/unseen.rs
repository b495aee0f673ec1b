//! Checks that hold because the run never saw their object.
//!
//! An object may rightly never exist. But such a check does not pass if the object may be in a chart that was not
//! rendered, or if its name looks like a typing error for another object.

use fleet_twin_input::scenario::{Check, Scenario, path};
use fleet_twin_model::Name;
use fleet_twin_model::api::{ObjectKey, kinds};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::wording::has_word;

use super::names::is_target;
use crate::view::Fleet;

/// The objects that an `object` or `cel` check is about.
struct Target<'a> {
    kind: &'a Name,
    namespace: &'a Option<Name>,
    name: Option<&'a Name>,
}

/// Returns an unknown if a check held on these clusters only because the run could not see its object.
pub(super) fn unseen_target(
    check: &Check,
    clusters: impl Iterator<Item = ClusterId>,
    scenario: &Scenario,
    fleet: &Fleet,
) -> Option<Unknown> {
    let target = Target::of(check)?;
    let clusters: Vec<ClusterId> = clusters.collect();
    if let Some(unknown) = target.only_in_management(&clusters, scenario, fleet) {
        return Some(unknown);
    }
    let is_built_on_demand = *target.kind == "Pod" || *target.kind == "Node";
    if is_built_on_demand || fleet.objects_seen.iter().any(|key| target.matches(key)) {
        return None;
    }
    if target.is_in_manifests(scenario) {
        return None;
    }
    target
        .in_modelled_chart(&clusters, fleet)
        .or_else(|| target.likely_typo(scenario, fleet))
}

impl<'a> Target<'a> {
    fn of(check: &'a Check) -> Option<Self> {
        match check {
            Check::Object(check) => Some(Self {
                kind: &check.kind,
                namespace: &check.namespace,
                name: Some(&check.name),
            }),
            Check::Cel(check) => Some(Self {
                kind: &check.kind,
                namespace: &check.namespace,
                name: check.name.as_ref(),
            }),
            _ => None,
        }
    }

    fn matches(&self, key: &ObjectKey) -> bool {
        is_target(
            self.kind,
            self.namespace,
            self.name.unwrap_or(&key.name),
            key,
        )
    }

    /// Whether a ConfigMap of the scenario holds the object for a profile to deploy.
    fn is_in_manifests(&self, scenario: &Scenario) -> bool {
        let words: Vec<&Name> = [Some(self.kind), self.namespace.as_ref(), self.name]
            .into_iter()
            .flatten()
            .collect();
        let mut texts = scenario
            .all_manifests()
            .flat_map(|object| object.text_data())
            .map(|(_, text)| text);
        texts.any(|text| words.iter().all(|word| has_word(text, word)))
    }

    /// Sveltos's own objects are in the management cluster, where a check looks only if it is told to.
    fn only_in_management(
        &self,
        clusters: &[ClusterId],
        scenario: &Scenario,
        fleet: &Fleet,
    ) -> Option<Unknown> {
        let key = fleet
            .cluster(ClusterId::MANAGEMENT)?
            .objects
            .keys()
            .find(|key| {
                self.matches(key)
                    && (key.group == kinds::CONFIG_GROUP || key.kind == "SveltosCluster")
            })?;
        let is_in_checked_cluster = clusters
            .iter()
            .any(|id| fleet[*id].objects.keys().any(|key| self.matches(key)));
        if is_in_checked_cluster || self.is_in_manifests(scenario) {
            return None;
        }
        let cause = format!("{key} is in the management cluster, where this check does not look");
        Some(Unknown::new(
            UnknownKind::InputMissing,
            cause,
            "add `clusters: management`",
        ))
    }

    fn in_modelled_chart(&self, clusters: &[ClusterId], fleet: &Fleet) -> Option<Unknown> {
        // A model lists all of a chart's workloads, and the namespaces that they need are created.
        if kinds::is_workload(self.kind) || *self.kind == "Namespace" {
            return None;
        }
        for cluster in clusters.iter().map(|id| &fleet[*id]) {
            for (release, view) in &cluster.releases {
                let reaches = |namespace: &str| {
                    let mut objects = cluster
                        .objects
                        .iter()
                        .filter(|(key, _)| key.namespace == namespace);
                    release.namespace() == namespace
                        || objects.any(|(_, object)| object.release.as_ref() == Some(release))
                };
                // No profile manages what comes with the distribution.
                let is_listed = fleet
                    .profiles
                    .values()
                    .any(|profile| profile.outline.releases.contains(release));
                let is_bundled =
                    !is_listed && view.owner.is_none() && release.namespace() == "kube-system";
                if view.was_modelled && !is_bundled && self.namespace.as_deref().is_none_or(reaches)
                {
                    return Some(Unknown::new(
                        UnknownKind::ChartUnmodelled,
                        format!(
                            "the chart of {release} was not rendered, so a {} in it cannot be seen",
                            self.kind
                        ),
                        "give the chart's `path` under `charts`, or download it with --pull-charts",
                    ));
                }
            }
        }
        None
    }

    /// Looks for an object that the run did see, and that differs only by its namespace or by a typing error.
    fn likely_typo(&self, scenario: &Scenario, fleet: &Fleet) -> Option<Unknown> {
        let name = self.name?;
        let is_known_kind = kinds::known_kinds().any(|kind| *self.kind == kind);
        let is_near = |key: &ObjectKey| {
            if key.kind == *self.kind {
                key.name == *name || (self.matches_namespace(key) && is_typo(name, &key.name))
            } else {
                let is_abbreviated = key
                    .kind
                    .to_lowercase()
                    .starts_with(&self.kind.to_lowercase());
                !is_known_kind
                    && key.name == *name
                    && (is_abbreviated || is_typo(self.kind, &key.kind))
            }
        };
        // A scenario that checks both objects tells them apart on purpose.
        let is_checked = |key: &ObjectKey| {
            scenario
                .all_checks()
                .filter_map(Target::of)
                .any(|target| target.matches(key))
        };
        let mut in_clusters = fleet.managed().flat_map(|cluster| cluster.objects.keys());
        let near = in_clusters.find(|key| is_near(key) && !is_checked(key))?;
        Some(Unknown::new(
            UnknownKind::InputMissing,
            format!(
                "the run never saw a {} {}, but there is a {near}",
                self.kind,
                path(self.namespace, name)
            ),
            "correct the check, or add a check on that object too",
        ))
    }

    fn matches_namespace(&self, key: &ObjectKey) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|namespace| *namespace == key.namespace)
    }
}

/// Whether two words differ by one letter or only in case. Short names and numbers differ that little on purpose.
fn is_typo(given: &str, actual: &str) -> bool {
    const MIN_LENGTH: usize = 4;
    let digits = |text: &str| {
        text.chars()
            .filter(char::is_ascii_digit)
            .collect::<String>()
    };
    actual.len() >= MIN_LENGTH
        && digits(given) == digits(actual)
        && strsim::damerau_levenshtein(&given.to_lowercase(), &actual.to_lowercase()) <= 1
}
