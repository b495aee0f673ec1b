//! `tree`: what an object created, and what deleting it would do. The second part is played out, not
//! guessed, so it knows of handovers, LeavePolicies and teardowns that block.

use std::collections::BTreeMap;

use fleet_twin_model::api::{ClusterType, ObjectKey};
use fleet_twin_model::wording::{count, printable, some_of};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_run::Run;
use fleet_twin_timeline::view::ClusterView;
use serde_json::json;

use super::{SettledFleet, resolve_kind};

/// For each profile on a cluster, the releases and objects that it has there.
type Deployed = BTreeMap<Name, Vec<String>>;

impl SettledFleet {
    /// Draws the tree of `target`, which is `KIND/NAME` or `KIND/NAMESPACE/NAME`.
    pub fn tree(&self, target: &str) -> Result<String, Diagnostic> {
        let key = self.find_target(target)?;
        let mut groups: BTreeMap<Deployed, Vec<Name>> = BTreeMap::new();
        for cluster in self.fleet.managed() {
            groups
                .entry(self.deployed(cluster, &key))
                .or_default()
                .push(cluster.handle.name.clone());
        }
        let mut lines = vec![key.to_string()];
        let branches: Vec<_> = groups
            .iter()
            .flat_map(|(deployed, clusters)| deployed.iter().map(move |entry| (entry, clusters)))
            .collect();
        let generated_objects = [self.generated_objects(&key), self.grants(&key)].concat();
        for (index, child) in generated_objects.iter().enumerate() {
            let is_last = branches.is_empty() && index + 1 == generated_objects.len();
            lines.push(format!("{} {child}", if is_last { "└─" } else { "├─" }));
        }
        for (index, ((profile, items), clusters)) in branches.iter().enumerate() {
            let (fork, stem) = if index + 1 == branches.len() {
                ("└─", "  ")
            } else {
                ("├─", "│ ")
            };
            lines.push(format!(
                "{fork} ClusterSummary of {profile} on {}: {}",
                count(clusters.len(), "cluster"),
                some_of(clusters)
            ));
            for (index, item) in items.iter().enumerate() {
                let fork = if index + 1 == items.len() {
                    "└─"
                } else {
                    "├─"
                };
                lines.push(format!("{stem} {fork} {item}"));
            }
        }
        if branches.is_empty() && generated_objects.is_empty() {
            lines.push("└─ nothing".into());
        }
        lines.extend([String::new(), "Deleting it:".into()]);
        lines.extend(
            self.effects_of_deleting(&key)?
                .into_iter()
                .map(|line| format!("  {line}")),
        );
        Ok(lines.iter().map(|line| printable(line) + "\n").collect())
    }

    fn find_target(&self, target: &str) -> Result<ObjectKey, Diagnostic> {
        let usage = || {
            Diagnostic::new(format!("{target} is not KIND/NAME"))
                .help("write it like ClusterProfile/base or Profile/team/web")
        };
        let (kind, name) = target.split_once('/').ok_or_else(usage)?;
        let stored = || {
            self.management_view()
                .into_iter()
                .flat_map(|view| view.objects.keys())
        };
        let kind = resolve_kind(kind, stored().map(|key| &*key.kind))?;
        let of_kind: Vec<_> = stored().filter(|key| key.kind == *kind).collect();
        let named: Vec<_> = of_kind
            .iter()
            .filter(|key| key.name == *name || key.path() == name)
            .collect();
        let paths = |keys: &[&std::sync::Arc<ObjectKey>]| {
            keys.iter().map(|key| key.path()).collect::<Vec<_>>()
        };
        match named[..] {
            [key] => Ok(ObjectKey::clone(key)),
            [] => {
                let problem = Diagnostic::new(format!("there is no {kind} {name}"))
                    .help("name a profile, a cluster, a set, a trigger, a ConfigMap or a Secret");
                Err(problem.suggest(name, paths(&of_kind).iter().map(String::as_str)))
            }
            [one, another, ..] => Err(Diagnostic::new(format!("{target} is ambiguous")).help(
                format!("write {kind}/{} or {kind}/{}", one.path(), another.path()),
            )),
        }
    }

    /// The releases and objects that are on the cluster because of `key`.
    fn deployed(&self, cluster: &ClusterView, key: &ObjectKey) -> Deployed {
        let is_whole = |profile: &Name| match ClusterType::of(key) {
            Some(_) => *cluster.handle.name == key.path(),
            None => {
                (key.kind.ends_with("Profile") && **profile == key.path())
                    || self.uses_set(profile, key)
                    || self.generates(key, profile)
                    || self.promotes_or_generates(key, profile, cluster)
            }
        };
        let mut deployed: Deployed = cluster
            .summaries
            .iter()
            .filter(|summary| is_whole(&summary.profile))
            .map(|summary| (summary.profile.clone(), Vec::new()))
            .collect();
        for (release, view) in &cluster.releases {
            if let Some(owner) = &view.owner
                && let Some(items) = deployed.get_mut(owner)
                && let Some(newest) = view.installed()
            {
                items.push(format!(
                    "release {release}: {} {}, {}",
                    newest.chart, newest.version, newest.status
                ));
            }
        }
        for (location_note, object) in self.raw_objects(cluster) {
            let Some(metadata) = &object.owner else {
                continue;
            };
            let Some(profile) = metadata.profile(&cluster.handle.name) else {
                continue;
            };
            if is_whole(&profile) || metadata.is_from(key) {
                deployed
                    .entry(profile)
                    .or_default()
                    .push(format!("{}{location_note}", object.manifest.key()));
            }
        }
        let mut general = Deployed::new();
        for (profile, items) in deployed {
            general
                .entry(self.fleet.general_profile(&profile, cluster))
                .or_default()
                .extend(items);
        }
        for (name, items) in &mut general {
            let is_generated = !self.fleet.profiles.contains_key(name);
            if is_generated {
                items.sort();
            }
        }
        general
    }

    fn uses_set(&self, profile: &Name, set: &ObjectKey) -> bool {
        let kind = match &*set.kind {
            "ClusterSet" => "ClusterProfile",
            "Set" => "Profile",
            _ => return false,
        };
        self.fleet.profile(profile).is_some_and(|profile| {
            profile.key.kind == kind
                && profile.key.namespace == set.namespace
                && profile.written_sets().any(|name| *name == set.name)
        })
    }

    fn effects_of_deleting(&self, key: &ObjectKey) -> Result<Vec<String>, Diagnostic> {
        let mut scenario = self.scenario.clone();
        let delete =
            json!({"delete": {"kind": key.kind, "namespace": key.namespace, "name": key.name}});
        scenario.steps.extend([
            scenario.read_step(&delete.to_string())?,
            scenario.read_step("settle")?,
        ]);
        let mut run = Run::new(&scenario);
        run.play();
        run.result()?;
        Ok(run.report().last_step_lines())
    }
}
