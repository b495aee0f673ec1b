//! ClusterProfile and Profile, which share one spec.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::{metadata_map, structured_selector};
use super::keys::{PAUSED, PROFILE_PAUSED, TENANT_NAME, TENANT_NAMESPACE, TRIGGER_LABEL};
use super::reference::ObjectRef;
use super::{
    ChartAction, Check, CheckList, ClusterSelection, ContentRef, DeploymentType, DriftExclusion,
    HelmChart, HelmOptions, Hidden, Labels, Manifest, ObjectKey, PatchEntry, ReleaseKey, Selector,
    SourceRef, TemplateResourceRef, ValueFrom, kinds, parse_at,
};
use crate::pattern::glob_of_template;
use crate::references::{self, Reference};
use crate::{Diagnostic, DiagnosticKind, Digest, Name, SveltosVersion};

/// One of the three kinds of content, which deploy and fail independently.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub enum Feature {
    /// `policyRefs`.
    Resources,
    /// `helmCharts`.
    Helm,
    /// `kustomizationRefs`.
    Kustomize,
}

impl Feature {
    /// The features, in the order in which Sveltos queues their deployments.
    pub const ALL: [Self; 3] = [Self::Resources, Self::Helm, Self::Kustomize];
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SyncMode {
    OneTime,
    #[default]
    Continuous,
    ContinuousWithDriftDetection,
    DryRun,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopMatching {
    #[default]
    WithdrawPolicies,
    LeavePolicies,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
enum MaxUpdate {
    Clusters(u32),
    Percent(u32),
}

impl TryFrom<Value> for MaxUpdate {
    type Error = &'static str;

    /// Sveltos reads every string as a percentage, with or without the sign.
    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let parsed = match &value {
            Value::String(text) => match text.strip_suffix('%') {
                Some(number) => number
                    .parse()
                    .ok()
                    .filter(|percent| *percent <= 100)
                    .map(Self::Percent),
                None => text.parse().ok().map(Self::Percent),
            },
            number => number
                .as_u64()
                .and_then(|count| count.try_into().ok())
                .map(Self::Clusters),
        };
        parsed.ok_or("expected a number of clusters, or a percentage up to 100%")
    }
}

impl From<MaxUpdate> for Value {
    fn from(limit: MaxUpdate) -> Self {
        match limit {
            MaxUpdate::Clusters(count) => count.into(),
            MaxUpdate::Percent(percent) => format!("{percent}%").into(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Tier(i32);

impl Default for Tier {
    fn default() -> Self {
        Self(100)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    cluster_selector: Selector,
    cluster_refs: Vec<ObjectRef>,
    pub set_refs: Vec<Name>,
    pub depends_on: Vec<Name>,
    pub transition_from: Vec<Name>,
    pub sync_mode: SyncMode,
    tier: Tier,
    pub continue_on_conflict: bool,
    pub continue_on_error: bool,
    pub reloader: bool,
    max_update: Option<MaxUpdate>,
    pub stop_matching_behavior: StopMatching,
    pub max_consecutive_failures: Option<u32>,
    pub template_resource_refs: Vec<TemplateResourceRef>,
    pub policy_refs: Vec<ContentRef>,
    pub kustomization_refs: Vec<ContentRef>,
    pub helm_charts: Vec<HelmChart>,
    pub validate_healths: Vec<Check>,
    pub pre_deploy_checks: Vec<Check>,
    pub pre_delete_checks: Vec<Check>,
    pub post_delete_checks: Vec<Check>,
    pub patches: Vec<PatchEntry>,
    pub patches_from: Vec<ValueFrom>,
    pub drift_exclusions: Vec<DriftExclusion>,
    pub extra_labels: Labels,
    pub extra_annotations: Labels,
}

impl Spec {
    /// The profile's tier. In a conflict, the lower tier wins.
    pub fn tier(&self) -> i32 {
        self.tier.0
    }

    fn digest(&self) -> Digest {
        Digest::of(&serde_json::json!(self))
    }

    pub fn uses(&self, feature: Feature) -> bool {
        match feature {
            Feature::Helm => !self.helm_charts.is_empty(),
            Feature::Resources | Feature::Kustomize => !self.refs(feature).is_empty(),
        }
    }

    pub fn features(&self) -> impl Iterator<Item = Feature> {
        Feature::ALL
            .into_iter()
            .filter(|feature| self.uses(*feature))
    }

    /// The feature's list of references: `policyRefs` or `kustomizationRefs`.
    pub fn refs(&self, feature: Feature) -> &[ContentRef] {
        match feature {
            Feature::Resources => &self.policy_refs,
            Feature::Kustomize => &self.kustomization_refs,
            Feature::Helm => &[],
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.sync_mode == SyncMode::DryRun
    }

    /// Whether edits never reach a cluster that the profile has provisioned.
    pub fn is_one_time(&self) -> bool {
        self.sync_mode == SyncMode::OneTime
    }

    /// Whether the content stays on a cluster that stops matching.
    pub fn leaves_policies(&self) -> bool {
        self.stop_matching_behavior == StopMatching::LeavePolicies
    }

    /// Whether any content goes to the management cluster.
    pub fn deploys_locally(&self) -> bool {
        let mut refs = self.policy_refs.iter().chain(&self.kustomization_refs);
        refs.any(|entry| entry.deployment_type == DeploymentType::Local)
    }

    /// The lists of checks that Sveltos runs, each with its field. It never runs `postDeleteChecks`.
    pub fn check_lists(&self) -> [(CheckList, &[Check]); 3] {
        [
            (CheckList::ValidateHealths, &self.validate_healths),
            (CheckList::PreDeploy, &self.pre_deploy_checks),
            (CheckList::PreDelete, &self.pre_delete_checks),
        ]
    }

    /// Whether the spec has a check that Sveltos runs.
    pub fn has_checks(&self) -> bool {
        self.check_lists()
            .iter()
            .any(|(_, checks)| !checks.is_empty())
    }

    /// Whether a deployment or a teardown can fail because pods are not ready.
    pub fn waits_for_pods(&self) -> bool {
        self.has_checks()
            || !self.post_delete_checks.is_empty()
            || self
                .helm_options()
                .any(|options| options.wait || options.atomic || options.run_tests)
    }

    /// Whether a chart has a Helm timeout other than the default.
    pub fn sets_helm_timeout(&self) -> bool {
        let default = HelmOptions::default().timeout();
        self.helm_options()
            .any(|options| options.timeout() != default)
    }

    fn helm_options(&self) -> impl Iterator<Item = &HelmOptions> {
        self.helm_charts
            .iter()
            .filter_map(|chart| chart.options.as_ref())
    }

    /// The index of the entry of `helmCharts` that names the release without a template.
    fn chart_index(&self, release: &ReleaseKey) -> Option<usize> {
        self.helm_charts.iter().position(|chart| {
            chart.release_name == release.name() && chart.release_namespace == release.namespace()
        })
    }

    /// The `chartVersion` of a release, as written.
    pub fn chart_version(&self, release: &ReleaseKey) -> Option<&Name> {
        Some(&self.helm_charts[self.chart_index(release)?].chart_version)
    }

    /// The releases whose entries have this action, with `*` in place of any template.
    pub(crate) fn release_patterns(&self, action: ChartAction) -> impl Iterator<Item = ReleaseKey> {
        self.helm_charts
            .iter()
            .filter(move |chart| chart.helm_chart_action == action)
            .map(|chart| {
                ReleaseKey::new(
                    &glob_of_template(&chart.release_namespace),
                    &glob_of_template(&chart.release_name),
                )
            })
    }

    /// The patterns of the releases to install, as `namespace/name`.
    pub fn releases_to_install(&self) -> BTreeSet<String> {
        self.release_patterns(ChartAction::Install)
            .map(|release| release.to_string())
            .collect()
    }

    /// The patterns of the releases to uninstall.
    pub fn releases_to_uninstall(&self) -> BTreeSet<ReleaseKey> {
        self.release_patterns(ChartAction::Uninstall).collect()
    }

    /// How many of the `matching` clusters `maxUpdate` lets update at once, or `None` if there is no limit.
    pub fn slots(&self, matching: usize) -> Option<usize> {
        let slots = match self.max_update? {
            MaxUpdate::Clusters(count) => count as usize,
            MaxUpdate::Percent(percent) => (percent as usize * matching).div_ceil(100),
        };
        (slots > 0).then_some(slots)
    }
}

/// One version of a profile. Each summary holds the version that was last written to it.
#[derive(Debug, Clone)]
pub struct Profile {
    pub key: Arc<ObjectKey>,
    pub spec: Spec,
    /// The digest of the spec.
    pub digest: Digest,
    /// The position of the spec.
    pub origin: Origin,
    /// The position of the object's metadata.
    pub metadata_origin: Origin,
    pub choice: ClusterSelection,
    /// The references in the spec as it was written. [`Profile::edited`] leaves them as they are.
    pub references: Arc<[Reference]>,
    pub labels: Arc<Labels>,
    pub annotations: Labels,
    /// Whether any text of the spec holds a template action.
    pub templated: bool,
    /// The parts of the spec that came from a Secret, when another profile deployed this one.
    pub hidden: Hidden,
}

impl Profile {
    /// Whether `key` names a ClusterProfile or a Profile.
    pub fn is_profile(key: &ObjectKey) -> bool {
        key.group == kinds::CONFIG_GROUP && matches!(&*key.kind, "ClusterProfile" | "Profile")
    }

    /// The profile that an object declares, unless it is of another kind or an API server would refuse it.
    /// [`Manifest::profile`] keeps the result for the newest version.
    pub fn of(manifest: &Manifest, version: SveltosVersion) -> Option<Self> {
        if !Self::is_profile(manifest.key()) {
            return None;
        }
        Self::parse(manifest, version, &mut Vec::new()).ok()
    }

    pub fn parse(
        manifest: &Manifest,
        version: SveltosVersion,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let key = manifest.key().clone();
        let origin = manifest.origin().key("spec");
        let raw = structured_selector(manifest, warnings)?;
        let mut spec: Spec = parse_at(&raw, &origin, "spec", warnings)?;
        check_rules(&spec, &origin)?;
        warnings.extend(quoted_max_update_warning(&raw, &origin));
        drop_unsupported_transition(&mut spec, version, &origin, warnings);
        if manifest.api_version().ends_with("/v1alpha1") {
            // That version had no `optional`, and went on without an object that was not there yet.
            for reference in &mut spec.template_resource_refs {
                reference.optional = true;
            }
        }
        move_sets_to_set_refs(&mut spec, &origin, warnings);
        if !key.namespace.is_empty() {
            confine_to_namespace(&mut spec, &key.namespace);
        }
        Ok(Self {
            choice: ClusterSelection::new(
                &spec.cluster_selector,
                &spec.cluster_refs,
                &key.namespace,
            ),
            references: references::find_all(&manifest.body()["spec"]).into(),
            metadata_origin: manifest.origin().key("metadata"),
            labels: Arc::new(metadata_map(manifest, "labels")?),
            annotations: metadata_map(manifest, "annotations")?,
            templated: raw.to_string().contains("{{"),
            hidden: manifest.hidden().clone(),
            digest: spec.digest(),
            key,
            spec,
            origin,
        })
    }

    /// The same profile with another spec.
    pub fn edited(mut self, edit: impl FnOnce(&mut Spec)) -> Self {
        edit(&mut self.spec);
        self.digest = self.spec.digest();
        self
    }

    /// The key of the profile that this one means by `name`: same kind, same namespace.
    pub fn sibling(&self, name: &Name) -> ObjectKey {
        ObjectKey {
            name: name.clone(),
            ..ObjectKey::clone(&self.key)
        }
    }

    /// The profiles of `dependsOn`, in order.
    pub fn prerequisites(&self) -> impl Iterator<Item = ObjectKey> {
        self.spec.depends_on.iter().map(|name| self.sibling(name))
    }

    /// The profiles of `transitionFrom`, in order.
    pub fn predecessors(&self) -> impl Iterator<Item = ObjectKey> {
        self.spec
            .transition_from
            .iter()
            .map(|name| self.sibling(name))
    }

    /// The sets of `setRefs`, in order.
    pub fn sets(&self) -> impl Iterator<Item = ObjectKey> {
        let namespace = &self.key.namespace;
        let kind = if namespace.is_empty() {
            "ClusterSet"
        } else {
            "Set"
        };
        self.spec
            .set_refs
            .iter()
            .map(move |name| ObjectKey::new(kinds::LIB_GROUP, kind, namespace, name))
    }

    /// The position of a field of the spec.
    pub fn at(&self, field: &str) -> Origin {
        self.origin.key(field)
    }

    /// The position of a release's entry in `helmCharts`, or of the list itself if a template names the release.
    pub fn chart_origin(&self, release: &ReleaseKey) -> Origin {
        let list = self.at("helmCharts");
        match self.spec.chart_index(release) {
            Some(index) => list.index(index),
            None => list,
        }
    }

    /// Whether this profile lists `other` in `transitionFrom`.
    pub fn transitions_from(&self, other: &ObjectKey) -> bool {
        self.key.kind == other.kind
            && self.key.namespace == other.namespace
            && self.key.name != other.name
            && self.spec.transition_from.contains(&other.name)
    }

    pub fn is_paused(&self) -> bool {
        self.annotations.contains_key(PROFILE_PAUSED)
    }

    pub fn pauses_summaries(&self) -> bool {
        self.annotations.contains_key(PAUSED)
    }

    /// The EventTrigger that generated the profile.
    pub fn trigger(&self) -> Option<&Name> {
        self.labels.get(TRIGGER_LABEL)
    }

    /// The namespace and name of the ServiceAccount on whose behalf the profile deploys.
    pub fn tenant(&self) -> Option<(&str, &str)> {
        let namespace = self.labels.get(TENANT_NAMESPACE).map_or("", |name| name);
        Some((namespace, self.labels.get(TENANT_NAME)?))
    }
}

fn quoted_max_update_warning(raw: &Value, origin: &Origin) -> Option<Diagnostic> {
    if raw["maxUpdate"].as_str()?.ends_with('%') {
        return None;
    }
    let cause = "Sveltos reads a quoted maxUpdate as a percentage";
    Some(
        Diagnostic::at(&origin.key("maxUpdate"), cause)
            .about(DiagnosticKind::QuotedMaxUpdate)
            .help("remove the quotes for a number of clusters"),
    )
}

/// Clears `transitionFrom`, with a warning, if this version of Sveltos has no such field.
fn drop_unsupported_transition(
    spec: &mut Spec,
    version: SveltosVersion,
    origin: &Origin,
    warnings: &mut Vec<Diagnostic>,
) {
    if spec.transition_from.is_empty() || version.behaviours().transition_from {
        return;
    }
    let cause = format!("Sveltos {version} has no transitionFrom and ignores it");
    warnings.push(
        Diagnostic::at(&origin.key("transitionFrom"), cause)
            .about(DiagnosticKind::OtherVersion)
            .help("it needs Sveltos 1.15 or later"),
    );
    spec.transition_from.clear();
}

/// Moves sets out of `clusterRefs`, with a warning. A page of Sveltos's documentation lists them there.
fn move_sets_to_set_refs(spec: &mut Spec, origin: &Origin, warnings: &mut Vec<Diagnostic>) {
    for set in spec
        .cluster_refs
        .extract_if(.., |entry| matches!(&*entry.kind, "ClusterSet" | "Set"))
    {
        let cause = format!(
            "today's Sveltos does not follow a {} in clusterRefs",
            set.kind
        );
        warnings.push(
            Diagnostic::at(&origin.key("clusterRefs"), cause)
                .about(DiagnosticKind::OtherVersion)
                .help(format!("write `setRefs: [{}]`", set.name)),
        );
        spec.set_refs.push(set.name);
    }
}

/// A Profile reaches only content in its own namespace, whatever its references say.
fn confine_to_namespace(spec: &mut Spec, namespace: &Name) {
    for reference in spec
        .policy_refs
        .iter_mut()
        .chain(&mut spec.kustomization_refs)
    {
        reference.namespace = namespace.clone();
        for source in &mut reference.values_from {
            source.namespace = namespace.clone();
        }
    }
}

/// Checks the rules of Sveltos's CRD that the types do not express.
pub(super) fn check_rules(spec: &Spec, origin: &Origin) -> Result<(), Diagnostic> {
    if spec.tier() < 1 {
        return Err(Diagnostic::at(&origin.key("tier"), "spec.tier is below 1")
            .help("the lowest tier, which wins, is 1"));
    }
    for (index, chart) in spec.helm_charts.iter().enumerate() {
        let fields = [
            ("repositoryName", &chart.repository_name),
            ("chartName", &chart.chart_name),
            ("chartVersion", &chart.chart_version),
        ];
        let from_repository = SourceRef::from_chart_url(&chart.repository_url).is_none()
            && (chart.repository_url.starts_with("http")
                || chart.repository_url.starts_with("oci"));
        if from_repository
            && let Some((field, _)) = fields.iter().find(|(_, value)| value.is_empty())
        {
            let cause =
                format!("spec.helmCharts[{index}]: a chart from a repository needs {field}");
            return Err(
                Diagnostic::at(&origin.key("helmCharts").index(index), cause)
                    .help(format!("add `{field}`")),
            );
        }
    }
    for (list, refs) in [
        ("policyRefs", &spec.policy_refs),
        ("kustomizationRefs", &spec.kustomization_refs),
    ] {
        if let Some(index) = refs
            .iter()
            .position(|entry| entry.kind.is_some() == entry.remote_url.is_some())
        {
            let cause = format!("spec.{list}[{index}] needs exactly one of kind and remoteURL");
            return Err(Diagnostic::at(&origin.key(list).index(index), cause)
                .help("for a ConfigMap, write `kind: ConfigMap`"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!(2), 10, Some(2))]
    #[case(json!("25%"), 10, Some(3))]
    #[case(json!("3"), 200, Some(6))]
    #[case(json!(0), 10, None)]
    #[case(json!("0%"), 10, None)]
    fn max_update_gives_the_slots(
        #[case] limit: Value,
        #[case] matching: usize,
        #[case] slots: Option<usize>,
    ) {
        let spec: Spec = serde_json::from_value(json!({"maxUpdate": limit})).unwrap();
        assert_eq!(spec.slots(matching), slots);
    }
}
