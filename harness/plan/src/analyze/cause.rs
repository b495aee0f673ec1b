//! From what a profile does on a cluster to the edits that it follows from.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Profile};
use fleet_twin_model::references::ContentList;

use crate::objects::{Profiles, is_cluster, is_set};
use crate::read::edit::{Edit, Field};
use crate::simulate::recorder::SummaryTransition;

/// The fields of a profile that say which clusters it is for.
const CHOICE: [&str; 3] = ["spec.clusterSelector", "spec.clusterRefs", "spec.setRefs"];

/// The field of a profile that lists the content of each feature.
const LISTS: [(Feature, ContentList); 3] = [
    (Feature::Resources, ContentList::PolicyRefs),
    (Feature::Helm, ContentList::HelmCharts),
    (Feature::Kustomize, ContentList::KustomizationRefs),
];

/// A field of an edit, by their positions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    pub edit: usize,
    pub field: usize,
}

pub(crate) struct Causes<'a> {
    edits: &'a [Edit],
    of_clusters: BTreeMap<String, usize>,
    /// For each profile, the edit of itself, and those of what either of its versions refers to.
    of_profiles: BTreeMap<&'a Name, (Option<usize>, Vec<usize>)>,
}

impl<'a> Causes<'a> {
    pub fn new(edits: &'a [Edit], old: &'a Profiles, new: &'a Profiles) -> Self {
        let numbered = || edits.iter().enumerate();
        let of_clusters = numbered()
            .filter(|(_, edit)| is_cluster(&edit.key))
            .map(|(at, edit)| (edit.key.path(), at));
        let others: Vec<_> = numbered()
            .filter(|(_, edit)| !is_cluster(&edit.key))
            .collect();
        let of_profile = |name: &'a Name| {
            let own = others
                .iter()
                .find(|(_, edit)| Profile::is_profile(&edit.key) && *name == *edit.key.path());
            let versions: Vec<_> = old.get(name).into_iter().chain(new.get(name)).collect();
            let read = others
                .iter()
                .filter(|(_, edit)| versions.iter().any(|version| version.may_read(&edit.key)));
            (
                name,
                (own.map(|(at, _)| *at), read.map(|(at, _)| *at).collect()),
            )
        };
        Self {
            edits,
            of_clusters: of_clusters.collect(),
            of_profiles: old.keys().chain(new.keys()).map(of_profile).collect(),
        }
    }

    /// Whether the profile itself is edited, or something that it refers to.
    pub fn reach(&self, profile: &Name) -> bool {
        self.of_profiles
            .get(profile)
            .is_some_and(|(own, read)| own.is_some() || !read.is_empty())
    }

    /// The edits of what the profile refers to.
    pub fn read_by(&self, profile: &Name) -> &[usize] {
        self.of_profiles.get(profile).map_or(&[], |(_, read)| read)
    }

    /// Whether an edit changes what the profile deploys with this feature, and not only where.
    pub fn reach_feature(&self, name: &Name, profile: &Profile, feature: Feature) -> bool {
        let Some((own, read)) = self.of_profiles.get(name) else {
            return false;
        };
        let others: Vec<ContentList> = LISTS
            .iter()
            .filter(|(of, _)| *of != feature)
            .map(|(_, list)| *list)
            .collect();
        let is_elsewhere = |field: &Field| {
            let list = field.path.strip_prefix("spec.").unwrap_or_default();
            field.is_under(&CHOICE)
                || field.is_under(&["metadata"])
                || others.iter().any(|other| list.starts_with(other.field()))
        };
        let is_read_here = |edit: &usize| profile.may_read_outside(&others, &self.edits[*edit].key);
        !self.fields(*own, |field| !is_elsewhere(field)).is_empty() || read.iter().any(is_read_here)
    }

    /// How many lines the edits take from the profile and from what it refers to.
    pub fn lines_lost(&self, profile: &Name) -> usize {
        let Some((own, read)) = self.of_profiles.get(profile) else {
            return 0;
        };
        let fields = own
            .iter()
            .chain(read)
            .flat_map(|edit| &self.edits[*edit].fields);
        fields
            .filter(|field| !field.is_under(&CHOICE))
            .map(|field| field.lines_lost)
            .sum()
    }

    pub fn of_cluster(&self, cluster: &str) -> Vec<Cause> {
        self.fields(self.of_clusters.get(cluster).copied(), |_| true)
    }

    pub fn edits_cluster(&self, cluster: &str) -> bool {
        self.of_clusters.contains_key(cluster)
    }

    /// `release` narrows the edits of the profile's charts to that release's entry.
    pub fn of(
        &self,
        profile: &Name,
        motion: SummaryTransition,
        cluster: &str,
        release: Option<&str>,
    ) -> Vec<Cause> {
        let Some((own, read)) = self.of_profiles.get(profile) else {
            return Vec::new();
        };
        let sets = read
            .iter()
            .copied()
            .filter(|at| is_set(&self.edits[*at].key));
        let contents = read
            .iter()
            .copied()
            .filter(|at| !is_set(&self.edits[*at].key));
        if motion != SummaryTransition::Stays {
            let chooses = |field: &Field| field.path.is_empty() || field.is_under(&CHOICE);
            let of_profile = [self.fields(*own, chooses), self.fields(sets, |_| true)].concat();
            let is_whole = of_profile
                .first()
                .is_some_and(|cause| self.field(*cause).path.is_empty());
            return if is_whole {
                of_profile
            } else {
                [of_profile, self.of_cluster(cluster)].concat()
            };
        }
        let concerns = |field: &Field| match (field.release.as_deref(), release) {
            (Some(theirs), Some(ours)) => theirs == ours || theirs.contains("{{"),
            _ => field.release.is_none() && !field.is_under(&CHOICE),
        };
        let exact = self.fields(*own, |field| field.release.is_some() && concerns(field));
        let of_spec = if exact.is_empty() {
            self.fields(*own, concerns)
        } else {
            exact
        };
        let causes = [self.fields(contents, |_| true), of_spec].concat();
        if causes.is_empty() {
            [self.fields(*own, |_| true), self.of_cluster(cluster)].concat()
        } else {
            causes
        }
    }

    /// Every edit but those of clusters, for an effect that comes about through another object.
    pub fn any(&self) -> Vec<Cause> {
        let edits = (0..self.edits.len()).filter(|at| !is_cluster(&self.edits[*at].key));
        edits.map(|edit| Cause { edit, field: 0 }).collect()
    }

    fn field(&self, cause: Cause) -> &Field {
        &self.edits[cause.edit].fields[cause.field]
    }

    fn fields(
        &self,
        edits: impl IntoIterator<Item = usize>,
        wanted: impl Fn(&Field) -> bool,
    ) -> Vec<Cause> {
        let all = edits.into_iter().flat_map(|edit| {
            (0..self.edits[edit].fields.len()).map(move |field| Cause { edit, field })
        });
        all.filter(|cause| wanted(self.field(*cause))).collect()
    }
}
