//! Parts of a change that no trial can see, because they are not in the objects that were loaded or
//! only take effect through something that the twin does not run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fleet_twin_input::load::{is_flux_kustomization, why_left_out};
use fleet_twin_model::api::{Manifest, ObjectKey, Profile, Selector, kinds, text};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::inputs_of;
use fleet_twin_model::{Diagnostic, DiagnosticKind, Digest};

use crate::objects::{is_cluster, is_for_sveltos};
use crate::read::edit::Edit;
use crate::read::file_tree::ChangedFile;
use crate::read::roots::Loaded;
use crate::read::{cascade, placeholders, unloadable};

/// Kinds whose effect depends on what runs inside the managed clusters, which no manifest tells.
const REACTIVE: [&str; 3] = ["Classifier", "EventSource", "EventTrigger"];

pub(crate) struct Difference<'a> {
    pub old: &'a Loaded,
    pub new: &'a Loaded,
    /// The management cluster before the change.
    pub start: &'a [Arc<Manifest>],
    pub edits: &'a [Edit],
    pub files: &'a [ChangedFile],
}

impl Difference<'_> {
    pub fn gaps(&self) -> BTreeSet<Unknown> {
        let indirect = self.edits.iter().filter_map(|edit| self.indirect(edit));
        let embedded = self.edits.iter().filter_map(|edit| self.embedded(edit));
        let variables = placeholders::unknowns(self.start, self.edits);
        self.left_out()
            .chain(self.shadowed())
            .chain(indirect)
            .chain(embedded)
            .chain(variables)
            .chain(cascade::unknowns(self.start, self.edits))
            .collect()
    }

    /// A broken file matters if it changed. A chart of Sveltos objects may react to any edit.
    fn left_out(&self) -> impl Iterator<Item = Unknown> {
        let changed = |place: &Path| {
            self.files
                .iter()
                .flat_map(ChangedFile::paths)
                .any(|path| path.starts_with(place))
        };
        let sides = [self.new, self.old];
        let charts = sides
            .into_iter()
            .map(|side| &side.omissions.charts)
            .find(|charts| !charts.is_empty());
        let charts = charts
            .into_iter()
            .flatten()
            .filter(move |chart| !self.edits.is_empty() || changed(folder_of(chart)));
        let is_chart = |problem: &Diagnostic| {
            self.new
                .omissions
                .charts
                .iter()
                .any(|chart| chart.file == problem.file)
        };
        let broken = self
            .new
            .warnings
            .iter()
            .filter_map(why_left_out)
            .filter(move |problem| {
                let place = if problem.concern == DiagnosticKind::Unbuildable {
                    folder_of(problem)
                } else {
                    file_of(problem)
                };
                !is_chart(problem) && changed(place)
            });
        charts.cloned().chain(broken).map(|problem| {
            let cause = format!("{problem}, so the plan leaves it out");
            Unknown::new(
                UnknownKind::FileNotRead,
                cause,
                problem.help.as_deref().unwrap_or("correct the file"),
            )
        })
    }

    /// Of several definitions of an object only the last is played, so an edit to another goes unseen.
    fn shadowed(&self) -> impl Iterator<Item = Unknown> {
        let unused = |side: &Loaded| -> BTreeMap<(Arc<ObjectKey>, Digest), Arc<Manifest>> {
            let shadowed = side
                .omissions
                .shadowed
                .iter()
                .filter(|object| self.matters(object.key()));
            let differs = |object: &&Arc<Manifest>| {
                !side
                    .objects
                    .iter()
                    .any(|used| used.digest() == object.digest())
            };
            shadowed
                .filter(differs)
                .map(|object| ((object.key().clone(), object.digest()), object.clone()))
                .collect()
        };
        let (old, new) = (unused(self.old), unused(self.new));
        let mut changed = BTreeMap::new();
        for (ours, theirs) in [(&old, &new), (&new, &old)] {
            let only_ours = ours
                .iter()
                .filter(|(identity, _)| !theirs.contains_key(identity));
            changed.extend(
                only_ours.map(|((key, _), object)| (key.clone(), object.origin().to_string())),
            );
        }
        changed.into_iter().map(|(key, place)| {
            let cause = format!("{key} is defined more than once, and the change is to a definition that is not played, at {place}");
            Unknown::new(UnknownKind::FileNotRead, cause, "remove one, or plan each overlay by itself")
        })
    }

    /// Some other controller may apply the Sveltos objects inside an object that no profile reads.
    fn embedded(&self, edit: &Edit) -> Option<Unknown> {
        let embeds = edit
            .old
            .iter()
            .chain(&edit.new)
            .any(|object| unloadable::embeds_sveltos_objects(object));
        if !embeds || self.matters(&edit.key) || is_flux_kustomization(&edit.key) {
            return None;
        }
        Some(unloadable::unknown(Path::new(edit.fields[0].place().0)))
    }

    fn matters(&self, key: &ObjectKey) -> bool {
        is_for_sveltos(key) || self.readers_of(key).next().is_some()
    }

    fn objects(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.start
            .iter()
            .chain(self.edits.iter().filter_map(|edit| edit.new.as_ref()))
    }

    fn readers_of(&self, key: &ObjectKey) -> impl Iterator<Item = &Arc<Manifest>> {
        let readers = self
            .objects()
            .filter(|object| Profile::is_profile(object.key()) || is_opaque(object.key()));
        readers.filter(|object| inputs_of(object).iter().any(|it| it.may_mean(key)))
    }

    fn indirect(&self, edit: &Edit) -> Option<Unknown> {
        let (key, (file, line)) = (&edit.key, edit.fields[0].place());
        let through = if is_opaque(key) {
            Some(key)
        } else if is_cluster(key) {
            self.objects()
                .find(|object| object.key().kind == "EventTrigger" && flips(object, edit))
                .map(|it| it.key())
        } else {
            self.readers_of(key)
                .map(|reader| reader.key())
                .find(|reader| is_opaque(reader))
        };
        match through {
            Some(opaque) if is_for_sveltos(opaque) => Some(Unknown::new(
                UnknownKind::ClusterState,
                format!("the change reaches {opaque}, whose effect depends on what runs in the clusters"),
                "rehearse it in a scenario that puts those objects there",
            )),
            Some(opaque) => Some(Unknown::new(
                UnknownKind::Unsupported,
                format!("the change reaches Flux's {opaque}, which is not followed"),
                "plan what `flux build kustomization` prints for the two states",
            )),
            None => self.secret_made_of(edit).map(|secret| {
                let cause = format!(
                    "{key} changes at {file}:{line}, and may define Secret {secret}, which a profile reads"
                );
                Unknown::new(
                    UnknownKind::SecretMasked,
                    cause,
                    "plan with that Secret, or a stand-in for it, in both states",
                )
            }),
        }
    }

    /// As a SealedSecret or an ExternalSecret does.
    fn secret_made_of(&self, edit: &Edit) -> Option<String> {
        let maker = edit.new.as_ref().or(edit.old.as_ref())?;
        if edit.key.is_secret() || !edit.key.kind.ends_with("Secret") {
            return None;
        }
        let names = [
            &*edit.key.name,
            text(&maker.body()["spec"]["target"]["name"]),
        ];
        let profiles = self
            .objects()
            .filter(|object| Profile::is_profile(object.key()));
        // If a profile reads both names, its last mention decides which one is reported.
        let mut read = profiles.flat_map(|profile| inputs_of(profile).into_iter().rev());
        read.find_map(|it| {
            names
                .iter()
                .find(|name| it.kind == "Secret" && !name.is_empty() && it.may_have_name(name))
        })
        .map(ToString::to_string)
    }
}

fn file_of(problem: &Diagnostic) -> &Path {
    Path::new(problem.file.as_deref().unwrap_or_default())
}

fn folder_of(problem: &Diagnostic) -> &Path {
    file_of(problem).parent().unwrap_or(file_of(problem))
}

fn is_opaque(key: &ObjectKey) -> bool {
    (key.group == kinds::LIB_GROUP && REACTIVE.contains(&&*key.kind)) || is_flux_kustomization(key)
}

/// Whether the edit of a cluster takes it into the trigger's sight, or out of it.
fn flips(trigger: &Manifest, edit: &Edit) -> bool {
    let selector = Selector::written(&trigger.body()["spec"]["sourceClusterSelector"]);
    let matches = |cluster: &Arc<Manifest>| selector.matches(&cluster.labels());
    edit.old
        .as_ref()
        .zip(edit.new.as_ref())
        .is_some_and(|(old, new)| matches(old) != matches(new))
}
