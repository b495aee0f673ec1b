//! The published add-ons and blueprints, and the resolution of a blueprint into its add-ons.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde::de::DeserializeOwned;

use crate::rafay::{Addon, Blueprint, Member, Version, VersionState, slug};

/// The longest chain of blueprints that are each other's base.
const MAX_BASE_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Catalog {
    pub addons: Versions<Addon>,
    pub blueprints: Versions<Blueprint>,
    /// The endpoint of each Repository.
    pub repositories: BTreeMap<Name, Name>,
}

/// The published versions of each add-on or blueprint, oldest first.
pub(super) struct Versions<T>(BTreeMap<Name, Vec<Published<T>>>);

pub(super) struct Published<T> {
    key: Arc<ObjectKey>,
    origin: Origin,
    item: Arc<T>,
}

/// An add-on that a cluster is to have.
#[derive(Clone)]
pub(super) struct ResolvedAddon {
    pub addon: Arc<Addon>,
    pub origin: Origin,
    /// The add-ons that must be deployed first.
    pub depends_on: Vec<Name>,
}

/// The reason why a blueprint cannot be deployed.
pub(super) enum BlueprintError {
    /// The blueprint or add-on described here is not in the input.
    Absent(String),
    /// Rafay refuses the blueprint, for this reason.
    Refused(String),
}

pub(super) trait Versioned: DeserializeOwned + Clone + PartialEq {
    fn id(&self) -> &Version;
    fn state_mut(&mut self) -> &mut VersionState;
}

impl Versioned for Addon {
    fn id(&self) -> &Version {
        &self.id
    }

    fn state_mut(&mut self) -> &mut VersionState {
        &mut self.version_state
    }
}

impl Versioned for Blueprint {
    fn id(&self) -> &Version {
        &self.id
    }

    fn state_mut(&mut self) -> &mut VersionState {
        &mut self.version_state
    }
}

impl<T> Default for Versions<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Versioned> Versions<T> {
    /// Records a stored version. Only a draft may change in more than its state.
    pub fn publish(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        let key = manifest.key().clone();
        let origin = manifest.origin().clone();
        let refuse = |cause: String| {
            Diagnostic::at(&origin, cause).help("publish the change as a new version")
        };
        let mut item = T::deserialize(&manifest.body()["spec"])
            .map_err(|error| refuse(format!("{key}: {error}")))?;
        let versions = self.0.entry(item.id().name.clone()).or_default();
        let Some(published) = versions.iter_mut().find(|published| published.key == key) else {
            versions.push(Published {
                key,
                origin,
                item: Arc::new(item),
            });
            return Ok(());
        };
        let mut old = T::clone(&published.item);
        let was_draft = *old.state_mut() == VersionState::Draft;
        *old.state_mut() = *item.state_mut();
        if !was_draft && old != item {
            return Err(refuse(format!(
                "{} {} is published, and Rafay refuses to change it",
                key.kind,
                item.id()
            )));
        }
        *published = Published {
            key,
            origin,
            item: Arc::new(item),
        };
        Ok(())
    }

    pub fn withdraw(&mut self, key: &ObjectKey) {
        for versions in self.0.values_mut() {
            versions.retain(|published| *published.key != *key);
        }
    }

    /// Finds a version. The project's own is preferred to one that another project shares.
    fn find(&self, project: &str, wanted: &Version) -> Option<&Published<T>> {
        let fits = |published: &&Published<T>| {
            wanted.version == Version::LATEST || published.item.id().version == wanted.version
        };
        self.0
            .get(&wanted.name)?
            .iter()
            .filter(fits)
            .max_by_key(|published| published.key.namespace == project)
    }
}

impl Catalog {
    /// The blueprint's add-ons, each after those that it depends on.
    pub fn resolve(
        &self,
        project: &str,
        blueprint: &Version,
    ) -> Result<Vec<ResolvedAddon>, BlueprintError> {
        let mut members = self.members(project, blueprint, 0)?;
        let mut addons = Vec::new();
        let mut placed = BTreeSet::new();
        while let Some(first) = members.first() {
            let is_next =
                |member: &Member| member.depends_on.iter().all(|name| placed.contains(name));
            let Some(next) = members.iter().position(is_next) else {
                let name = &first.addon.name;
                let cause = format!(
                    "add-on {name} depends on one that blueprint {blueprint} lacks, or on a cycle"
                );
                return Err(BlueprintError::Refused(cause));
            };
            let Member { addon, depends_on } = members.remove(next);
            let absent = || BlueprintError::Absent(format!("add-on {addon}"));
            let found = self.addons.find(project, &addon).ok_or_else(absent)?;
            addons.push(ResolvedAddon {
                addon: found.item.clone(),
                origin: found.origin.clone(),
                depends_on,
            });
            placed.insert(addon.name);
        }
        Ok(addons)
    }

    pub fn is_disabled(&self, project: &str, blueprint: &Version) -> bool {
        self.blueprints
            .find(project, blueprint)
            .is_some_and(|found| found.item.version_state == VersionState::Disabled)
    }

    /// The add-ons that a blueprint lists, and those of its bases that it does not override.
    fn members(
        &self,
        project: &str,
        wanted: &Version,
        depth: usize,
    ) -> Result<Vec<Member>, BlueprintError> {
        let blueprint = match self.blueprints.find(project, wanted) {
            Some(_) if depth > MAX_BASE_DEPTH => {
                return Err(BlueprintError::Refused(format!(
                    "blueprint {wanted} is its own base"
                )));
            }
            Some(found) => &found.item,
            None if Blueprint::is_built_in(&wanted.name) => return Ok(Vec::new()),
            None => return Err(BlueprintError::Absent(format!("blueprint {wanted}"))),
        };
        let mut members = match &blueprint.base {
            Some(base) => self.members(project, base, depth + 1)?,
            None => Vec::new(),
        };
        members.retain(|member| {
            blueprint
                .custom_addons
                .iter()
                .all(|own| own.addon.name != member.addon.name)
        });
        members.extend(blueprint.custom_addons.iter().cloned());
        Ok(members)
    }

    /// The URL from which the charts of this repository are fetched.
    pub fn endpoint<'a>(&'a self, repository: &'a Name) -> &'a Name {
        self.repositories
            .get(&*slug(repository))
            .unwrap_or(repository)
    }
}
