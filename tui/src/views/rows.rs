//! Lists and sorts the rows of the ClusterSummary table. Their cells are read from the scene when they are
//! drawn.
//!
//! A predecessor and its successor are one group, which is filtered and sorted as a whole.

use std::collections::BTreeMap;

use fleet_twin_explain::Scene;
use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{ClusterId, FeatureStatus};
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::{ClusterView, SummaryView};

use crate::filter::Filter;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Column {
    Profile,
    #[default]
    Cluster,
    Feature,
    Status,
    Version,
    Age,
    Message,
}

impl Column {
    pub const ALL: [Self; 7] = [
        Self::Profile,
        Self::Cluster,
        Self::Feature,
        Self::Status,
        Self::Version,
        Self::Age,
        Self::Message,
    ];
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Order {
    pub(super) column: Column,
    pub is_reversed: bool,
}

impl Order {
    pub fn reverse(&mut self) {
        self.is_reversed = !self.is_reversed;
    }

    pub fn next_column(&mut self) {
        *self = Self {
            column: Column::ALL[(self.column as usize + 1) % Column::ALL.len()],
            is_reversed: false,
        };
    }
}

/// A row's part in a transition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TransitionPart {
    None,
    /// The predecessor's first row.
    Opens,
    Continues,
    /// The successor's last row.
    Closes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Row {
    pub cluster: ClusterId,
    pub profile: Name,
    /// This is `None` for a summary without features, and for a successor that has no summary yet.
    pub feature: Option<Feature>,
    pub transition_part: TransitionPart,
}

/// A row with the view that it is read from.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub cluster: &'a ClusterView,
    pub profile: &'a Name,
    pub summary: Option<&'a SummaryView>,
    pub feature: Option<Feature>,
}

impl<'a> Entry<'a> {
    /// Appends an entry for each feature of a summary, and at least one.
    pub fn append_features(
        cluster: &'a ClusterView,
        profile: &'a Name,
        summary: Option<&'a SummaryView>,
        into: &mut Vec<Self>,
    ) {
        let without_feature = Self {
            cluster,
            profile,
            summary,
            feature: None,
        };
        let before = into.len();
        let features = summary.into_iter().flat_map(SummaryView::shown_features);
        into.extend(features.map(|feature| Self {
            feature: Some(feature),
            ..without_feature
        }));
        if into.len() == before {
            into.push(without_feature);
        }
    }

    pub fn stage(&self) -> Stage {
        match (self.summary, self.feature) {
            (Some(summary), Some(feature)) => summary.stage_of(feature),
            (Some(summary), None) => summary.stage(),
            (None, _) => Stage::Blocked,
        }
    }

    pub fn feature_name(&self) -> &'static str {
        match self.feature {
            Some(Feature::Helm) => "Helm",
            Some(Feature::Resources) => "Resources",
            Some(Feature::Kustomize) => "Kustomize",
            None => "-",
        }
    }

    pub fn status(&self) -> &'static str {
        match self.reported().map(|(status, _)| status) {
            Some(FeatureStatus::Provisioning) => "Provisioning",
            Some(FeatureStatus::Provisioned) => "Provisioned",
            Some(FeatureStatus::Failed) => "Failed",
            Some(FeatureStatus::FailedNonRetriable) => "FailedNonRetriable",
            Some(FeatureStatus::Removing) => "Removing",
            Some(FeatureStatus::Removed) => "Removed",
            Some(FeatureStatus::Blocked) => "Blocked",
            None if self.summary.is_none() => "no summary",
            None => "-",
        }
    }

    pub fn message(&self) -> &'a str {
        if let Some((_, message)) = self.reported()
            && !message.is_empty()
        {
            return message;
        }
        match self.summary.and_then(|summary| summary.waiting.as_ref()) {
            Some(waiting) => &waiting.message,
            None => "",
        }
    }

    /// The chart versions of the releases that the profile manages on the cluster.
    pub fn versions(self) -> impl Iterator<Item = &'a str> {
        let releases =
            (self.feature == Some(Feature::Helm)).then(|| self.cluster.releases.values());
        let owned = releases
            .into_iter()
            .flatten()
            .filter(move |release| release.owner.as_ref() == Some(self.profile));
        owned.filter_map(|release| Some(&*release.installed()?.version))
    }

    fn reported(&self) -> Option<(FeatureStatus, &'a Name)> {
        self.summary?.status(self.feature?)
    }

    fn passes(&self, filter: &Filter, buffer: &mut String) -> bool {
        let write = |text: &mut String| {
            let cells = [
                self.profile,
                &*self.cluster.handle.name,
                self.feature_name(),
                self.status(),
                self.message(),
            ];
            for cell in cells.into_iter().chain(self.versions()) {
                text.extend([cell, " "]);
            }
        };
        (!filter.is_failing_only || self.stage() == Stage::Failed)
            && filter.matches_text(buffer, write)
    }

    /// The worst status and the newest change come first, and rows without a message last.
    fn sort_key(&self, scene: &Scene, column: Column) -> (u64, &'a str) {
        match column {
            Column::Cluster => (0, ""),
            Column::Profile => (0, self.profile),
            Column::Feature => (0, self.feature_name()),
            Column::Status => (Stage::Failed as u64 - self.stage() as u64, self.status()),
            Column::Version => (0, self.versions().next().unwrap_or_default()),
            Column::Age => {
                let changed_at = self.summary.map_or(0, |summary| {
                    scene.stage_since(self.cluster, summary).as_millis()
                });
                (u64::MAX - changed_at, "")
            }
            Column::Message => (self.message().is_empty().into(), self.message()),
        }
    }
}

/// The rows of `clusters`, which are in natural order.
pub(super) fn build(
    scene: &Scene,
    clusters: &[ClusterId],
    filter: &Filter,
    order: Order,
) -> Vec<Row> {
    let mut buffer = String::new();
    let mut clusters: Vec<&ClusterView> = clusters.iter().map(|id| &scene.fleet[*id]).collect();
    clusters.retain(|cluster| filter.matches_labels(&cluster.labels));
    let mut in_order = Vec::new();
    if order.column == Column::Cluster {
        in_order.reserve(clusters.iter().map(|cluster| cluster.summaries.len()).sum());
        if order.is_reversed {
            clusters.reverse();
        }
    }
    // Keys are few, so buckets beat a sort, and they keep the clusters in order.
    let mut buckets: BTreeMap<(u64, &str), Vec<Row>> = BTreeMap::new();
    for cluster in clusters {
        groups(scene, cluster, |group| {
            if !group.iter().any(|entry| entry.passes(filter, &mut buffer)) {
                return;
            }
            let keys = group
                .iter()
                .map(|entry| entry.sort_key(scene, order.column));
            let rows = match order.column {
                Column::Cluster => &mut in_order,
                Column::Version => buckets.entry(keys.max().unwrap_or_default()).or_default(),
                _ => buckets.entry(keys.min().unwrap_or_default()).or_default(),
            };
            for (index, entry) in group.iter().enumerate() {
                rows.push(Row {
                    cluster: cluster.handle.id,
                    profile: entry.profile.clone(),
                    feature: entry.feature,
                    transition_part: transition_part(index, group.len()),
                });
            }
        });
    }
    let mut buckets: Vec<_> = buckets.into_iter().collect();
    buckets.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then_with(|| natord::compare(a.1, b.1)));
    if order.is_reversed {
        buckets.reverse();
    }
    for (_, rows) in buckets {
        in_order.extend(rows);
    }
    in_order
}

pub(super) fn transition_part(index: usize, group_len: usize) -> TransitionPart {
    if group_len == 1 {
        TransitionPart::None
    } else if index == 0 {
        TransitionPart::Opens
    } else if index + 1 == group_len {
        TransitionPart::Closes
    } else {
        TransitionPart::Continues
    }
}

/// Calls `visit` with each transition of a cluster, predecessors first, and then with each other row alone.
pub(super) fn groups<'a>(
    scene: &'a Scene,
    cluster: &'a ClusterView,
    mut visit: impl FnMut(&[Entry<'a>]),
) {
    let mut transitions: BTreeMap<&Name, Vec<Entry<'a>>> = BTreeMap::new();
    let mut others = Vec::with_capacity(cluster.summaries.len());
    for summary in &cluster.summaries {
        let successor = scene.successor(cluster, summary);
        let group = successor.map_or(&mut others, |successor| {
            transitions.entry(successor).or_default()
        });
        Entry::append_features(cluster, &summary.profile, Some(summary), group);
    }
    for (successor, mut group) in transitions {
        others.retain(|entry| entry.profile != successor);
        Entry::append_features(cluster, successor, cluster.summary(successor), &mut group);
        visit(&group);
    }
    for entry in others {
        visit(&[entry]);
    }
}
