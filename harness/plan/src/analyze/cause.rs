//! Traces what a profile does on a cluster back to the edits that cause it.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Profile};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::references::ContentList;
use fleet_twin_timeline::view::ClusterView;

use crate::objects::{Profiles, is_set};
use crate::read::edit::{Edit, FieldChange};
use crate::simulate::recorder::SummaryTransition;
use crate::simulate::trial::Trial;

/// The fields of a profile that select its clusters.
const SELECTION_FIELDS: [&str; 3] = ["spec.clusterSelector", "spec.clusterRefs", "spec.setRefs"];

/// The field of a profile that lists the content of each feature.
const CONTENT_LISTS: [(Feature, ContentList); 3] = [
    (Feature::Resources, ContentList::PolicyRefs),
    (Feature::Helm, ContentList::HelmCharts),
    (Feature::Kustomize, ContentList::KustomizationRefs),
];

/// A changed field, as the index of an edit and the index of the field in that edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    pub edit: usize,
    pub field: usize,
}

/// The indexes of the edits that reach one profile.
struct ProfileEdits {
    /// The edit of the profile itself.
    own: Option<usize>,
    /// The edits of objects that either version of the profile refers to.
    inputs: Vec<usize>,
}

/// The edits of a change, indexed by the cluster or the profile that they reach.
pub(crate) struct Causes<'a> {
    edits: &'a [Edit],
    by_cluster: BTreeMap<String, usize>,
    by_profile: BTreeMap<&'a Name, ProfileEdits>,
}

impl<'a> Causes<'a> {
    pub fn new(edits: &'a [Edit], old: &'a Profiles, new: &'a Profiles) -> Self {
        let mut by_cluster = BTreeMap::new();
        let mut other_edits = Vec::new();
        for (index, edit) in edits.iter().enumerate() {
            if edit.is_of_cluster() {
                by_cluster.insert(edit.key.path(), index);
            } else {
                other_edits.push((index, edit));
            }
        }
        let mut by_profile = BTreeMap::new();
        for name in old.keys().chain(new.keys()) {
            let versions: Vec<_> = old.get(name).into_iter().chain(new.get(name)).collect();
            let own = other_edits
                .iter()
                .find(|(_, edit)| Profile::is_profile(&edit.key) && *name == *edit.key.path())
                .map(|(index, _)| *index);
            let inputs = other_edits
                .iter()
                .filter(|(_, edit)| versions.iter().any(|version| version.may_read(&edit.key)))
                .map(|(index, _)| *index)
                .collect();
            by_profile.insert(name, ProfileEdits { own, inputs });
        }
        Self {
            edits,
            by_cluster,
            by_profile,
        }
    }

    /// Whether the profile itself is edited, or something that it refers to.
    pub fn edits_reach(&self, profile: &Name) -> bool {
        self.by_profile
            .get(profile)
            .is_some_and(|edits| edits.own.is_some() || !edits.inputs.is_empty())
    }

    /// The indexes of the edits of objects that the profile refers to.
    pub fn edited_inputs(&self, profile: &Name) -> &[usize] {
        self.by_profile
            .get(profile)
            .map_or(&[], |edits| &edits.inputs)
    }

    /// Whether an edit changes what the profile deploys with this feature, and not only where.
    pub fn edits_reach_feature(&self, name: &Name, profile: &Profile, feature: Feature) -> bool {
        let Some(edits) = self.by_profile.get(name) else {
            return false;
        };
        let other_lists: Vec<ContentList> = CONTENT_LISTS
            .iter()
            .filter(|(list_feature, _)| *list_feature != feature)
            .map(|(_, list)| *list)
            .collect();
        let is_unrelated = |field: &FieldChange| {
            let in_spec = field.path.strip_prefix("spec.").unwrap_or_default();
            field.is_under(&SELECTION_FIELDS)
                || field.is_under(&["metadata"])
                || other_lists
                    .iter()
                    .any(|list| in_spec.starts_with(list.field()))
        };
        let is_read_by_feature =
            |edit: &usize| profile.may_read_except(&other_lists, &self.edits[*edit].key);
        let related_fields = self.fields_where(edits.own, |field| !is_unrelated(field));
        !related_fields.is_empty() || edits.inputs.iter().any(is_read_by_feature)
    }

    /// How many lines the edits take from the profile and from its inputs, its selection of clusters aside.
    pub fn lines_removed(&self, profile: &Name) -> usize {
        let Some(edits) = self.by_profile.get(profile) else {
            return 0;
        };
        edits
            .own
            .iter()
            .chain(&edits.inputs)
            .flat_map(|edit| &self.edits[*edit].fields)
            .filter(|field| !field.is_under(&SELECTION_FIELDS))
            .map(|field| field.lines_removed)
            .sum()
    }

    pub fn edits_cluster(&self, cluster: &str) -> bool {
        self.by_cluster.contains_key(cluster)
    }

    /// The changed fields of the cluster's own object.
    pub fn of_cluster(&self, cluster: &str) -> Vec<Cause> {
        self.all_fields(self.by_cluster.get(cluster).copied())
    }

    /// The first field of every edit but those of clusters. They stand as the causes of an effect that
    /// comes about through some other object.
    pub fn fallback(&self) -> Vec<Cause> {
        (0..self.edits.len())
            .filter(|edit| !self.edits[*edit].is_of_cluster())
            .map(|edit| Cause { edit, field: 0 })
            .collect()
    }

    fn of_summary(
        &self,
        profile: &Name,
        transition: SummaryTransition,
        cluster: &str,
        release: Option<&str>,
    ) -> Vec<Cause> {
        let Some(edits) = self.by_profile.get(profile) else {
            return Vec::new();
        };
        match transition {
            SummaryTransition::Created | SummaryTransition::Deleted => {
                self.of_selection(edits, cluster)
            }
            SummaryTransition::Updated => self.of_content(edits, cluster, release),
        }
    }

    /// The fields that make a profile start or stop matching the cluster.
    fn of_selection(&self, edits: &ProfileEdits, cluster: &str) -> Vec<Cause> {
        let is_whole_object = |field: &FieldChange| field.path.is_empty();
        let mut causes = self.fields_where(edits.own, |field| {
            is_whole_object(field) || field.is_under(&SELECTION_FIELDS)
        });
        let sets = edits
            .inputs
            .iter()
            .copied()
            .filter(|edit| is_set(&self.edits[*edit].key));
        causes.extend(self.all_fields(sets));
        // A profile or a set that is added or deleted is explanation enough.
        if !causes
            .first()
            .is_some_and(|cause| is_whole_object(self.field(*cause)))
        {
            causes.extend(self.of_cluster(cluster));
        }
        causes
    }

    /// The fields that change what a profile deploys on a cluster that it goes on matching.
    fn of_content(&self, edits: &ProfileEdits, cluster: &str, release: Option<&str>) -> Vec<Cause> {
        let is_relevant = |field: &FieldChange| match (field.release.as_deref(), release) {
            (Some(written), Some(wanted)) => written == wanted || written.contains("{{"),
            _ => field.release.is_none() && !field.is_under(&SELECTION_FIELDS),
        };
        let mut own_fields = self.fields_where(edits.own, |field| {
            field.release.is_some() && is_relevant(field)
        });
        if own_fields.is_empty() {
            own_fields = self.fields_where(edits.own, is_relevant);
        }
        let contents = edits
            .inputs
            .iter()
            .copied()
            .filter(|edit| !is_set(&self.edits[*edit].key));
        let causes = [self.all_fields(contents), own_fields].concat();
        if causes.is_empty() {
            [self.all_fields(edits.own), self.of_cluster(cluster)].concat()
        } else {
            causes
        }
    }

    fn field(&self, cause: Cause) -> &FieldChange {
        &self.edits[cause.edit].fields[cause.field]
    }

    fn all_fields(&self, edits: impl IntoIterator<Item = usize>) -> Vec<Cause> {
        let fields_of = |edit: usize| {
            (0..self.edits[edit].fields.len()).map(move |field| Cause { edit, field })
        };
        edits.into_iter().flat_map(fields_of).collect()
    }

    fn fields_where(
        &self,
        edit: Option<usize>,
        is_wanted: impl Fn(&FieldChange) -> bool,
    ) -> Vec<Cause> {
        let mut causes = self.all_fields(edit);
        causes.retain(|cause| is_wanted(self.field(*cause)));
        causes
    }
}

impl Trial<'_> {
    /// The causes of what the profile does on the cluster. `release` narrows the edits of the profile's
    /// charts to that release's entry.
    pub fn causes_of(
        &self,
        profile: &Name,
        cluster: &ClusterView,
        release: Option<&str>,
    ) -> Vec<Cause> {
        let mut cluster = cluster;
        // An object with `deploymentType: Local` is deployed on behalf of some managed cluster.
        if cluster.handle.id == ClusterId::MANAGEMENT
            && let Some(id) = self
                .records
                .keys()
                .find(|id| self.transition(profile, **id).is_some())
        {
            cluster = &self.new.fleet[*id];
        }
        let transition = self
            .transition(profile, cluster.handle.id)
            .unwrap_or_default();
        self.causes
            .of_summary(profile, transition, &cluster.handle.name, release)
    }

    /// The causes of an effect that no edit of its own profile explains. They are those of every profile
    /// whose ClusterSummary on the cluster changed.
    pub fn indirect_causes(&self, cluster: &ClusterView) -> Vec<Cause> {
        let record = self.records.get(&cluster.handle.id);
        let profiles = record
            .into_iter()
            .flat_map(|record| record.transitions.keys());
        let causes: BTreeSet<Cause> = profiles
            .flat_map(|profile| self.causes_of(profile, cluster, None))
            .collect();
        if causes.is_empty() {
            self.causes.fallback()
        } else {
            causes.into_iter().collect()
        }
    }
}
