//! The published add-ons and blueprints, and what one version of a blueprint comes to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde::de::DeserializeOwned;

use crate::rafay::{Addon, Blueprint, Member, State, Version, slug};

/// The longest chain of blueprints that are each other's base.
const MAX_BASE_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Catalog {
    pub addons: Versions<Addon>,
    pub blueprints: Versions<Blueprint>,
    /// The endpoint of each Repository.
    pub repositories: BTreeMap<Name, Name>,
}

/// By name without the version, oldest first.
pub(super) struct Versions<T>(BTreeMap<Name, Vec<Published<T>>>);

pub(super) struct Published<T> {
    key: Arc<ObjectKey>,
    origin: Origin,
    item: Arc<T>,
}

/// An add-on that a cluster is to have.
#[derive(Clone)]
pub(super) struct Part {
    pub addon: Arc<Addon>,
    pub origin: Origin,
    /// The add-ons that must be deployed first.
    pub after: Vec<Name>,
}

/// Why a blueprint cannot be deployed.
pub(super) enum Obstacle {
    /// This is not in the input.
    Absent(String),
    Refused(String),
}

pub(super) trait Versioned: DeserializeOwned + Clone + PartialEq {
    fn id(&self) -> &Version;
    fn state(&mut self) -> &mut State;
}

impl Versioned for Addon {
    fn id(&self) -> &Version {
        &self.id
    }

    fn state(&mut self) -> &mut State {
        &mut self.version_state
    }
}

impl Versioned for Blueprint {
    fn id(&self) -> &Version {
        &self.id
    }

    fn state(&mut self) -> &mut State {
        &mut self.version_state
    }
}

impl<T> Default for Versions<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Versioned> Versions<T> {
    /// Takes note of a stored version. Only a draft may change in more than its state.
    pub fn publish(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        let (key, origin) = (manifest.key().clone(), manifest.origin().clone());
        let refuse = |cause: String| {
            Diagnostic::at(&origin, cause).help("publish the change as a new version")
        };
        let mut item = T::deserialize(&manifest.body()["spec"])
            .map_err(|error| refuse(format!("{key}: {error}")))?;
        let versions = self.0.entry(item.id().name.clone()).or_default();
        let Some(known) = versions.iter_mut().find(|known| known.key == key) else {
            versions.push(Published {
                key,
                origin,
                item: Arc::new(item),
            });
            return Ok(());
        };
        let mut old = T::clone(&known.item);
        if std::mem::replace(old.state(), *item.state()) != State::Draft && old != item {
            return Err(refuse(format!(
                "{} {} is published, and Rafay refuses to change it",
                key.kind,
                item.id()
            )));
        }
        *known = Published {
            key,
            origin,
            item: Arc::new(item),
        };
        Ok(())
    }

    pub fn withdraw(&mut self, key: &ObjectKey) {
        self.0
            .values_mut()
            .for_each(|versions| versions.retain(|known| *known.key != *key));
    }

    /// The project's own comes before one that another project shares.
    fn find(&self, project: &str, wanted: &Version) -> Option<&Published<T>> {
        let fits = |known: &&Published<T>| {
            wanted.version == Version::LATEST || known.item.id().version == wanted.version
        };
        self.0
            .get(&wanted.name)?
            .iter()
            .filter(fits)
            .max_by_key(|known| known.key.namespace == project)
    }
}

impl Catalog {
    /// The blueprint's add-ons, each after those that it depends on.
    pub fn resolve(&self, project: &str, blueprint: &Version) -> Result<Vec<Part>, Obstacle> {
        let mut members = self.members(project, blueprint, 0)?;
        let (mut parts, mut placed) = (Vec::new(), BTreeSet::new());
        while let Some(first) = members.first() {
            let is_next =
                |member: &Member| member.depends_on.iter().all(|name| placed.contains(name));
            let Some(next) = members.iter().position(is_next) else {
                let name = &first.addon.name;
                let cause = format!(
                    "add-on {name} depends on one that blueprint {blueprint} lacks, or on a cycle"
                );
                return Err(Obstacle::Refused(cause));
            };
            let Member { addon, depends_on } = members.remove(next);
            let absent = || Obstacle::Absent(format!("add-on {addon}"));
            let found = self.addons.find(project, &addon).ok_or_else(absent)?;
            parts.push(Part {
                addon: found.item.clone(),
                origin: found.origin.clone(),
                after: depends_on,
            });
            placed.insert(addon.name);
        }
        Ok(parts)
    }

    pub fn is_disabled(&self, project: &str, blueprint: &Version) -> bool {
        self.blueprints
            .find(project, blueprint)
            .is_some_and(|found| found.item.version_state == State::Disabled)
    }

    fn members(
        &self,
        project: &str,
        wanted: &Version,
        depth: usize,
    ) -> Result<Vec<Member>, Obstacle> {
        let blueprint = match self.blueprints.find(project, wanted) {
            Some(_) if depth > MAX_BASE_DEPTH => {
                return Err(Obstacle::Refused(format!(
                    "blueprint {wanted} is its own base"
                )));
            }
            Some(found) => &found.item,
            None if Blueprint::is_built_in(&wanted.name) => return Ok(Vec::new()),
            None => return Err(Obstacle::Absent(format!("blueprint {wanted}"))),
        };
        let inherited = blueprint
            .base
            .as_ref()
            .map(|base| self.members(project, base, depth + 1));
        let mut members = inherited.transpose()?.unwrap_or_default();
        members.retain(|member| {
            blueprint
                .custom_addons
                .iter()
                .all(|own| own.addon.name != member.addon.name)
        });
        members.extend(blueprint.custom_addons.iter().cloned());
        Ok(members)
    }

    /// Where a chart of this repository is fetched from.
    pub fn endpoint<'a>(&'a self, repository: &'a Name) -> &'a Name {
        self.repositories
            .get(&*slug(repository))
            .unwrap_or(repository)
    }
}
