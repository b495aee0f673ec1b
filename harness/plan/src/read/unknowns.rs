//! Finds the parts of a change that no trial can see, because they are not in the loaded objects or
//! only take effect through something that the twin does not run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fleet_twin_input::load::{is_flux_kustomization, why_left_out};
use fleet_twin_model::api::{Manifest, ObjectKey, Profile, Selector, kinds, text};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::inputs_of;
use fleet_twin_model::{Diagnostic, DiagnosticKind, Digest};

use super::edit::{Edit, all_versions};
use super::file_tree::ChangedFile;
use super::roots::LoadedState;
use super::{cascade, placeholders, selection, unloadable};
use crate::objects::is_for_sveltos;

/// The kinds whose effect depends on what runs inside the managed clusters, which no manifest tells.
const CLUSTER_WATCHING_KINDS: [&str; 3] = ["Classifier", "EventSource", "EventTrigger"];

/// Both states as they were loaded, and how they differ.
pub(crate) struct LoadedChange<'a> {
    pub old: &'a LoadedState,
    pub new: &'a LoadedState,
    /// The objects of the management cluster before the change.
    pub start: &'a [Arc<Manifest>],
    pub edits: &'a [Edit],
    pub files: &'a [ChangedFile],
}

impl LoadedChange<'_> {
    pub fn unknowns(&self) -> BTreeSet<Unknown> {
        let mut unknowns = BTreeSet::new();
        unknowns.extend(self.skipped_charts());
        unknowns.extend(self.broken_files());
        unknowns.extend(self.edits_of_shadowed_definitions());
        for edit in self.edits {
            unknowns.extend(self.indirect_effect(edit));
            unknowns.extend(self.embedded_sveltos_objects(edit));
        }
        unknowns.extend(placeholders::unknowns(self.start, self.edits));
        unknowns.extend(cascade::unknowns(self.start, self.edits));
        unknowns.extend(selection::unknowns(self.start, self.edits));
        unknowns
    }

    fn has_changed_file_at(&self, file_or_folder: &Path) -> bool {
        let mut paths = self.files.iter().flat_map(ChangedFile::paths);
        paths.any(|path| path.starts_with(file_or_folder))
    }

    /// A Helm chart of Sveltos objects is not loaded, and its objects may react to any edit.
    fn skipped_charts(&self) -> impl Iterator<Item = Unknown> {
        let charts = if self.new.omissions.charts.is_empty() {
            &self.old.omissions.charts
        } else {
            &self.new.omissions.charts
        };
        charts
            .iter()
            .filter(|chart| !self.edits.is_empty() || self.has_changed_file_at(folder_of(chart)))
            .map(left_out_unknown)
    }

    /// A file or a kustomization that cannot be loaded matters only if it changed.
    fn broken_files(&self) -> Vec<Unknown> {
        let mut unknowns = Vec::new();
        for problem in self.new.warnings.iter().filter_map(why_left_out) {
            let is_chart = self
                .new
                .omissions
                .charts
                .iter()
                .any(|chart| chart.file == problem.file);
            let path = if problem.kind == DiagnosticKind::KustomizeBuildFailed {
                folder_of(&problem)
            } else {
                file_of(&problem)
            };
            if !is_chart && self.has_changed_file_at(path) {
                unknowns.push(left_out_unknown(&problem));
            }
        }
        unknowns
    }

    /// Of several definitions of an object only the last is played, so an edit to another goes unseen.
    fn edits_of_shadowed_definitions(&self) -> impl Iterator<Item = Unknown> {
        let old = self.shadowed_definitions(self.old);
        let new = self.shadowed_definitions(self.new);
        let mut origins = BTreeMap::new();
        for (ours, theirs) in [(&old, &new), (&new, &old)] {
            for (definition, object) in ours {
                if !theirs.contains_key(definition) {
                    origins.insert(object.key().clone(), object.origin().to_string());
                }
            }
        }
        origins.into_iter().map(|(key, origin)| {
            let cause = format!(
                "{key} is defined more than once, and the change is to a definition that is not played, at {origin}"
            );
            let help = "remove one, or plan each overlay by itself";
            Unknown::new(UnknownKind::FileNotRead, cause, help)
        })
    }

    /// The relevant definitions that a different, later one of the same object replaces.
    fn shadowed_definitions(
        &self,
        state: &LoadedState,
    ) -> BTreeMap<(Arc<ObjectKey>, Digest), Arc<Manifest>> {
        let is_played = |object: &Manifest| {
            state
                .objects
                .iter()
                .any(|used| used.digest() == object.digest())
        };
        state
            .omissions
            .shadowed
            .iter()
            .filter(|object| self.is_relevant(object.key()) && !is_played(object))
            .map(|object| ((object.key().clone(), object.digest()), object.clone()))
            .collect()
    }

    /// Some other controller may apply the Sveltos objects inside an object that no profile reads.
    fn embedded_sveltos_objects(&self, edit: &Edit) -> Option<Unknown> {
        let mut versions = edit.old.iter().chain(&edit.new);
        let embeds = versions.any(|object| unloadable::embeds_sveltos_objects(object));
        if !embeds || self.is_relevant(&edit.key) || is_flux_kustomization(&edit.key) {
            return None;
        }
        Some(unloadable::unknown(Path::new(edit.file())))
    }

    /// Whether Sveltos acts on the object, or something refers to it.
    fn is_relevant(&self, key: &ObjectKey) -> bool {
        is_for_sveltos(key) || self.readers_of(key).next().is_some()
    }

    fn objects(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        all_versions(self.start, self.edits)
    }

    fn readers_of(&self, key: &ObjectKey) -> impl Iterator<Item = &Arc<Manifest>> {
        self.objects()
            .filter(|object| Profile::is_profile(object.key()) || is_unpredictable(object.key()))
            .filter(|object| {
                inputs_of(object)
                    .iter()
                    .any(|reference| reference.may_refer_to(key))
            })
    }

    /// The unknown for an edit that takes effect through a controller whose result cannot be predicted.
    fn indirect_effect(&self, edit: &Edit) -> Option<Unknown> {
        let Some(reached) = self.unpredictable_object_reached_by(edit) else {
            return self.generated_secret_unknown(edit);
        };
        if is_for_sveltos(reached) {
            let cause = format!(
                "the change reaches {reached}, whose effect depends on what runs in the clusters"
            );
            let help = "rehearse it in a scenario that puts those objects there";
            Some(Unknown::new(UnknownKind::ClusterState, cause, help))
        } else {
            let cause = format!("the change reaches Flux's {reached}, which is not followed");
            let help = "plan what `flux build kustomization` prints for the two states";
            Some(Unknown::new(UnknownKind::Unsupported, cause, help))
        }
    }

    fn unpredictable_object_reached_by<'e>(&'e self, edit: &'e Edit) -> Option<&'e Arc<ObjectKey>> {
        if is_unpredictable(&edit.key) {
            Some(&edit.key)
        } else if edit.is_of_cluster() {
            self.objects()
                .find(|object| {
                    object.key().kind == "EventTrigger" && changes_trigger_match(object, edit)
                })
                .map(|trigger| trigger.key())
        } else {
            self.readers_of(&edit.key)
                .map(|reader| reader.key())
                .find(|reader| is_unpredictable(reader))
        }
    }

    /// The unknown for an edit of a SealedSecret, an ExternalSecret or the like, if a profile reads the
    /// Secret that it generates.
    fn generated_secret_unknown(&self, edit: &Edit) -> Option<Unknown> {
        let key = &edit.key;
        let generator = edit.new.as_ref().or(edit.old.as_ref())?;
        if key.is_secret() || !key.kind.ends_with("Secret") {
            return None;
        }
        let names = [
            &*key.name,
            text(&generator.body()["spec"]["target"]["name"]),
        ];
        let profiles = self
            .objects()
            .filter(|object| Profile::is_profile(object.key()));
        // If a profile reads both names, its last mention decides which one is reported.
        let secret = profiles
            .flat_map(|profile| inputs_of(profile).into_iter().rev())
            .filter(|reference| reference.kind == "Secret")
            .find_map(|reference| {
                names
                    .iter()
                    .find(|name| !name.is_empty() && reference.may_have_name(name))
            })?;
        let file = edit.file();
        let line = edit.fields[0].line();
        let cause = format!(
            "{key} changes at {file}:{line}, and may define Secret {secret}, which a profile reads"
        );
        let help = "plan with that Secret, or a stand-in for it, in both states";
        Some(Unknown::new(UnknownKind::SecretMasked, cause, help))
    }
}

fn left_out_unknown(problem: &Diagnostic) -> Unknown {
    let cause = format!("{problem}, so the plan leaves it out");
    let help = problem.help.as_deref().unwrap_or("correct the file");
    Unknown::new(UnknownKind::FileNotRead, cause, help)
}

fn file_of(problem: &Diagnostic) -> &Path {
    Path::new(problem.file.as_deref().unwrap_or_default())
}

fn folder_of(problem: &Diagnostic) -> &Path {
    file_of(problem).parent().unwrap_or(file_of(problem))
}

/// Whether the manifests alone cannot tell what the object does.
fn is_unpredictable(key: &ObjectKey) -> bool {
    (key.group == kinds::LIB_GROUP && CLUSTER_WATCHING_KINDS.contains(&&*key.kind))
        || is_flux_kustomization(key)
}

/// Whether the edit of a cluster makes it start or stop matching the trigger's `sourceClusterSelector`.
fn changes_trigger_match(trigger: &Manifest, edit: &Edit) -> bool {
    let (Some(old), Some(new)) = (&edit.old, &edit.new) else {
        return false;
    };
    let selector = Selector::written(&trigger.body()["spec"]["sourceClusterSelector"]);
    selector.matches(&old.labels()) != selector.matches(&new.labels())
}
