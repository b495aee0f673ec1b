//! Bringing one cluster to its blueprint.
//!
//! The `cniprovider` comes first. Add-ons follow, each once its dependencies are deployed. Only when all
//! are deployed, and a new CNI runs on every node, does anything go: dropped add-ons, and the AWS VPC CNI.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{Diagnostic, Name, Time, World};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::catalog::{Catalog, Obstacle, Part};
use super::profiles::{Assignment, Profiles, Target};
use crate::DaemonSet;
use crate::rafay::{Addon, Cluster, Cni, Content, NodeGroups, Version, mark};

/// The DaemonSet of the AWS VPC CNI, in `kube-system`.
pub(super) const AWS_CNI: &str = "aws-node";
/// Where Calico's operator puts its agent.
const CALICO_NAMESPACE: &str = "calico-system";

pub(super) struct Sync {
    pub project: Name,
    pub spec: Cluster,
    pub origin: Origin,
    /// What it was created with.
    pub groups: NodeGroups,
    /// When it was created, for as long as it has the blueprint that it was created with.
    day_zero: Option<Time>,
    /// The `cniprovider`, until it is in place.
    provider: Option<Part>,
    /// The CNI that the `cniprovider` installed.
    provided: Option<Arc<Addon>>,
    /// The profile of that CNI, until a blueprint's CNI takes over.
    kept: Option<Name>,
    /// The last blueprint that could be resolved, and its add-ons.
    resolved: Option<(Version, Vec<Part>)>,
    slots: BTreeMap<Name, Slot>,
    /// Whether only the readiness of pods holds it up.
    pub awaits_pods: bool,
}

/// One profile on one cluster.
#[derive(Default)]
struct Slot {
    /// None unless the cluster is under the profile.
    content: Option<Name>,
    /// The content that the profile last reported as deployed.
    deployed: Option<Name>,
}

/// What a sync works with.
pub(super) struct SyncContext<'a> {
    pub catalog: &'a Catalog,
    pub profiles: &'a mut Profiles,
    pub daemon_sets: Vec<DaemonSet<'a>>,
    pub world: World,
    /// Whether the cluster is real, so that none of its DaemonSets is missing here.
    pub is_real: bool,
}

/// What is to be done to the cluster.
#[derive(Default)]
pub struct Outcome {
    /// A merge patch for its object's metadata; null for none.
    pub metadata: Value,
    pub removes_aws_cni: bool,
    pub unknown: Option<Unknown>,
}

impl Sync {
    /// `created` is none for a cluster that was there before.
    pub fn new(
        project: Name,
        spec: Cluster,
        origin: Origin,
        groups: NodeGroups,
        created: Option<Time>,
    ) -> Self {
        let part = |addon| Part {
            addon: Arc::new(addon),
            origin: origin.clone(),
            after: Vec::new(),
        };
        let provider = spec.provider.clone().map(part);
        let (provided, kept, resolved, slots, awaits_pods) = Default::default();
        Self {
            project,
            spec,
            origin,
            groups,
            day_zero: created,
            provider,
            provided,
            kept,
            resolved,
            slots,
            awaits_pods,
        }
    }

    pub fn edit(&mut self, spec: Cluster, origin: Origin, now: Time) {
        if spec.blueprint != self.spec.blueprint {
            self.day_zero = self.day_zero.filter(|created| *created == now);
        }
        (self.spec, self.origin) = (spec, origin);
    }

    /// Takes note of whether a profile is Provisioned here.
    pub fn report(&mut self, profile: &str, provisioned: bool) {
        if let Some(slot) = self.slots.get_mut(profile) {
            slot.deployed = slot.content.clone().filter(|_| provisioned);
        }
    }

    pub fn advance(&mut self, context: &mut SyncContext<'_>) -> Result<Outcome, Diagnostic> {
        let mut outcome = Outcome::default();
        self.awaits_pods = false;
        let obstacle = self.resolve(context.catalog);
        let parts = self
            .resolved
            .as_ref()
            .map(|(_, parts)| parts.clone())
            .unwrap_or_default();
        let cni = parts
            .iter()
            .find(|part| part.addon.cni.is_some() && self.refusal(&part.addon).is_none());
        if let Some(provider) = self
            .provider
            .take()
            .filter(|_| cni.is_none() || self.provided.is_some())
        {
            let target = Target::of(&provider.addon);
            let assignment =
                context
                    .profiles
                    .deploy(context.catalog, &self.project, &provider, &target)?;
            (self.provided, self.kept) = (
                Some(provider.addon.clone()),
                Some(assignment.profile.clone()),
            );
            if !(self.assign(&assignment, &mut outcome)
                && self.runs_everywhere(&provider.addon, context))
            {
                self.provider = Some(provider);
                return Ok(outcome);
            }
            outcome.removes_aws_cni = true;
        }
        let mut wanted = BTreeSet::from_iter(self.kept.clone().filter(|_| cni.is_none()));
        let mut complete = self.deploy(&parts, context, &mut wanted, &mut outcome)?;
        if let Some((obstacle, blueprint)) = obstacle.zip(self.spec.blueprint.clone()) {
            complete = false;
            wanted.extend(self.obstruct(obstacle, &blueprint, context, &mut outcome)?);
        }
        if let Some(cni) = cni.filter(|_| complete) {
            complete = self.runs_everywhere(&cni.addon, context);
            outcome.removes_aws_cni |= complete && self.spec.is_eks;
            self.kept.take_if(|_| complete);
        }
        for (profile, slot) in self
            .slots
            .iter_mut()
            .filter(|(profile, _)| !wanted.contains(*profile))
        {
            if (complete || profile.ends_with(".refused")) && slot.content.take().is_some() {
                outcome.metadata["labels"][mark(profile)] = Value::Null;
            }
        }
        Ok(outcome)
    }

    /// Looks the blueprint up. If that fails, the cluster stays with the add-ons that it has.
    fn resolve(&mut self, catalog: &Catalog) -> Option<Obstacle> {
        let Some(blueprint) = &self.spec.blueprint else {
            self.resolved = None;
            return None;
        };
        let has_it = self
            .resolved
            .as_ref()
            .is_some_and(|(resolved, _)| resolved == blueprint);
        let is_new = !has_it && (self.day_zero.is_some() || self.resolved.is_some());
        if is_new && catalog.is_disabled(&self.project, blueprint) {
            return Some(Obstacle::Refused(format!(
                "blueprint {blueprint} is disabled"
            )));
        }
        match catalog.resolve(&self.project, blueprint) {
            Ok(parts) => self.resolved = Some((blueprint.clone(), parts)),
            Err(obstacle) => return (!has_it).then_some(obstacle),
        }
        None
    }

    /// Starts each add-on whose turn has come, and says whether all are deployed.
    fn deploy(
        &mut self,
        parts: &[Part],
        context: &mut SyncContext<'_>,
        wanted: &mut BTreeSet<Name>,
        outcome: &mut Outcome,
    ) -> Result<bool, Diagnostic> {
        let mut deployed = BTreeSet::new();
        for part in parts {
            let id = &part.addon.id;
            let assignment = match (self.refusal(&part.addon), &part.addon.content) {
                (Some(reason), _) => {
                    context
                        .profiles
                        .refuse(&self.project, (id, &part.origin), &reason)?
                }
                (None, Content::Unknown(cause)) => {
                    let cause = format!("add-on {id} ({}) is not known: {cause}", part.origin);
                    outcome.unknown = Some(Unknown::new(
                        UnknownKind::Unsupported,
                        cause,
                        "give it as a Helm or Yaml add-on with file:// paths",
                    ));
                    continue;
                }
                (None, _) => context.profiles.deploy(
                    context.catalog,
                    &self.project,
                    part,
                    &self.target(&part.addon),
                )?,
            };
            wanted.insert(assignment.profile.clone());
            if part.after.iter().all(|name| deployed.contains(name))
                && self.assign(&assignment, outcome)
            {
                deployed.insert(&id.name);
            }
        }
        Ok(deployed.len() == parts.len())
    }

    /// Shows the obstacle as a profile that fails, and returns that. In a partial input, what is absent is unknown.
    fn obstruct(
        &mut self,
        obstacle: Obstacle,
        blueprint: &Version,
        context: &mut SyncContext<'_>,
        outcome: &mut Outcome,
    ) -> Result<Option<Name>, Diagnostic> {
        let reason = match (obstacle, context.world) {
            (Obstacle::Absent(what), World::Open) => {
                outcome.unknown = Some(Unknown::absent(what));
                return Ok(None);
            }
            (Obstacle::Absent(what), World::Closed) => format!("there is no {what}"),
            (Obstacle::Refused(reason), _) => reason,
        };
        let assignment =
            context
                .profiles
                .refuse(&self.project, (blueprint, &self.origin), &reason)?;
        self.assign(&assignment, outcome);
        Ok(Some(assignment.profile))
    }

    fn refusal(&self, addon: &Addon) -> Option<String> {
        if addon.cni == Some(Cni::Cilium) && self.spec.is_eks && self.day_zero.is_some() {
            return Some(format!(
                "add-on {} is Cilium, which can be added only on day 2: create the cluster with another blueprint",
                addon.id
            ));
        }
        addon.unfit_for_eks().filter(|_| self.spec.is_eks)
    }

    /// A chart of the CNI that the `cniprovider` installed takes over that release, whatever it is called.
    fn target(&self, addon: &Addon) -> Target {
        let is_chart = matches!(addon.content, Content::Chart(_));
        Target::of(
            self.provided
                .as_deref()
                .filter(|provided| is_chart && provided.cni == addon.cni)
                .unwrap_or(addon),
        )
    }

    /// Puts the cluster under the profile, and says whether that has deployed the content.
    fn assign(
        &mut self,
        Assignment { profile, content }: &Assignment,
        outcome: &mut Outcome,
    ) -> bool {
        let slot = self.slots.entry(profile.clone()).or_default();
        if slot.content.replace(content.clone()).as_ref() != Some(content) {
            outcome.metadata["labels"][mark(profile)] = json!("true");
            outcome.metadata["annotations"][mark(profile)] = json!(content);
        }
        slot.deployed == slot.content
    }

    /// Helm is content with some of a DaemonSet's pods, and does not wait for those that an operator creates.
    fn runs_everywhere(&mut self, addon: &Addon, context: &SyncContext<'_>) -> bool {
        let is_agent = |name: &WorkloadName| {
            addon
                .cni
                .is_some_and(|cni| name.workload.contains(cni.name()))
        };
        let is_beside = |name: &WorkloadName| {
            name.namespace == addon.namespace || name.namespace == CALICO_NAMESPACE
        };
        let (mut has_agent, mut lacks_pods) = (false, false);
        for daemon_set in &context.daemon_sets {
            let name = daemon_set.name;
            if name.workload != AWS_CNI && (is_agent(name) || is_beside(name)) {
                has_agent |= is_agent(name) && daemon_set.desired_pods > 0;
                lacks_pods |= daemon_set.ready_pods < daemon_set.desired_pods;
            }
        }
        self.awaits_pods = lacks_pods || (context.is_real && !has_agent);
        !self.awaits_pods
    }
}
