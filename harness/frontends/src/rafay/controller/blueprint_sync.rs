//! Brings one cluster to its blueprint.
//!
//! The `cniprovider` comes first. Add-ons follow, each once its dependencies are deployed. Only when all
//! are deployed, and a new CNI runs on every node, does anything go: dropped add-ons, and the AWS VPC CNI.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{Diagnostic, InputCompleteness, Name, Time};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::catalog::{BlueprintError, Catalog, ResolvedAddon};
use super::profiles::{Assignment, Profiles, Target};
use crate::DaemonSet;
use crate::rafay::{Addon, Cluster, Cni, Content, NodeGroups, Version, assignment_key};

/// The DaemonSet of the AWS VPC CNI, in `kube-system`.
pub(super) const AWS_CNI: &str = "aws-node";
/// The namespace in which Calico's operator puts its agent.
const CALICO_NAMESPACE: &str = "calico-system";

pub(super) struct BlueprintSync {
    pub project: Name,
    pub spec: Cluster,
    pub origin: Origin,
    /// The node groups that the cluster was created with.
    pub groups: NodeGroups,
    /// The time of the cluster's creation, for as long as it has the blueprint that it was created with.
    day_zero: Option<Time>,
    /// The `cniprovider`, until it is in place.
    pending_provider: Option<ResolvedAddon>,
    /// The CNI that the `cniprovider` installed.
    installed_provider: Option<Arc<Addon>>,
    /// The profile of that CNI, until a blueprint's CNI takes over.
    provider_profile: Option<Name>,
    /// The last blueprint that could be resolved, and its add-ons.
    resolved: Option<(Version, Vec<ResolvedAddon>)>,
    profile_states: BTreeMap<Name, ProfileState>,
    /// Whether the sync waits only for pods to become ready.
    pub awaits_pods: bool,
}

/// The state of one profile on the cluster.
#[derive(Default)]
struct ProfileState {
    /// The content that the cluster is to get, or `None` if the profile does not select the cluster.
    content: Option<Name>,
    /// The content that the profile last reported as deployed.
    deployed: Option<Name>,
}

pub(super) struct SyncContext<'a> {
    pub catalog: &'a Catalog,
    pub profiles: &'a mut Profiles,
    pub daemon_sets: Vec<DaemonSet<'a>>,
    pub completeness: InputCompleteness,
    /// Whether the cluster is real, so that none of its DaemonSets is missing here.
    pub is_real: bool,
}

/// The changes that a sync wants made to the cluster.
#[derive(Default)]
pub(super) struct SyncOutcome {
    /// A merge patch for the metadata of the cluster's object, or null if there is no change.
    pub metadata: Value,
    pub removes_aws_cni: bool,
    pub unknown: Option<Unknown>,
}

impl BlueprintSync {
    /// `created` is `None` for a cluster that existed before the run.
    pub fn new(
        project: Name,
        spec: Cluster,
        origin: Origin,
        groups: NodeGroups,
        created: Option<Time>,
    ) -> Self {
        let without_dependencies = |addon| ResolvedAddon {
            addon: Arc::new(addon),
            origin: origin.clone(),
            depends_on: Vec::new(),
        };
        let pending_provider = spec.provider.clone().map(without_dependencies);
        Self {
            project,
            spec,
            origin,
            groups,
            day_zero: created,
            pending_provider,
            installed_provider: None,
            provider_profile: None,
            resolved: None,
            profile_states: BTreeMap::new(),
            awaits_pods: false,
        }
    }

    pub fn edit(&mut self, spec: Cluster, origin: Origin, now: Time) {
        if spec.blueprint != self.spec.blueprint {
            self.day_zero = self.day_zero.filter(|created| *created == now);
        }
        self.spec = spec;
        self.origin = origin;
    }

    /// Records whether a profile is Provisioned on the cluster.
    pub fn report(&mut self, profile: &str, provisioned: bool) {
        if let Some(state) = self.profile_states.get_mut(profile) {
            state.deployed = if provisioned {
                state.content.clone()
            } else {
                None
            };
        }
    }

    pub fn advance(&mut self, context: &mut SyncContext<'_>) -> Result<SyncOutcome, Diagnostic> {
        let mut outcome = SyncOutcome::default();
        self.awaits_pods = false;
        let error = self.resolve(context.catalog);
        let addons = self
            .resolved
            .as_ref()
            .map(|(_, addons)| addons.clone())
            .unwrap_or_default();
        let cni = addons
            .iter()
            .find(|entry| entry.addon.cni.is_some() && self.refusal(&entry.addon).is_none());
        // A blueprint with a CNI replaces the `cniprovider`, unless the installation of that has begun.
        if cni.is_some() && self.installed_provider.is_none() {
            self.pending_provider = None;
        }
        if !self.install_provider(context, &mut outcome)? {
            return Ok(outcome);
        }

        let mut wanted = BTreeSet::new();
        if cni.is_none() {
            wanted.extend(self.provider_profile.clone());
        }
        let mut is_complete = self.deploy(&addons, context, &mut wanted, &mut outcome)?;
        if let Some(error) = error
            && let Some(blueprint) = self.spec.blueprint.clone()
        {
            is_complete = false;
            wanted.extend(self.report_error(error, &blueprint, context, &mut outcome)?);
        }
        if is_complete && let Some(cni) = cni {
            is_complete = self.cni_runs_everywhere(&cni.addon, context);
            if is_complete {
                outcome.removes_aws_cni |= self.spec.is_eks;
                self.provider_profile = None;
            }
        }
        self.unassign_others(&wanted, is_complete, &mut outcome);
        Ok(outcome)
    }

    /// Installs the CNI of the `cniprovider`, if one is pending. Returns whether the add-ons may follow.
    fn install_provider(
        &mut self,
        context: &mut SyncContext<'_>,
        outcome: &mut SyncOutcome,
    ) -> Result<bool, Diagnostic> {
        let Some(cni) = self.pending_provider.take() else {
            return Ok(true);
        };
        let target = Target::of(&cni.addon);
        let assignment = context
            .profiles
            .deploy(context.catalog, &self.project, &cni, &target)?;
        self.installed_provider = Some(cni.addon.clone());
        self.provider_profile = Some(assignment.profile.clone());
        let is_running =
            self.assign(&assignment, outcome) && self.cni_runs_everywhere(&cni.addon, context);
        if is_running {
            outcome.removes_aws_cni = true;
        } else {
            self.pending_provider = Some(cni);
        }
        Ok(is_running)
    }

    /// Takes the cluster out of the profiles that are not wanted. A refusal goes at once, and an add-on only when
    /// the blueprint is completely deployed.
    fn unassign_others(
        &mut self,
        wanted: &BTreeSet<Name>,
        is_complete: bool,
        outcome: &mut SyncOutcome,
    ) {
        for (profile, state) in &mut self.profile_states {
            let may_go =
                !wanted.contains(profile) && (is_complete || profile.ends_with(".refused"));
            if may_go && state.content.is_some() {
                state.content = None;
                outcome.metadata["labels"][assignment_key(profile)] = Value::Null;
            }
        }
    }

    /// Looks the blueprint up. If that fails, the cluster stays with the add-ons that it has.
    fn resolve(&mut self, catalog: &Catalog) -> Option<BlueprintError> {
        let Some(blueprint) = &self.spec.blueprint else {
            self.resolved = None;
            return None;
        };
        let is_resolved = self
            .resolved
            .as_ref()
            .is_some_and(|(resolved, _)| resolved == blueprint);
        let is_new = !is_resolved && (self.day_zero.is_some() || self.resolved.is_some());
        if is_new && catalog.is_disabled(&self.project, blueprint) {
            return Some(BlueprintError::Refused(format!(
                "blueprint {blueprint} is disabled"
            )));
        }
        match catalog.resolve(&self.project, blueprint) {
            Ok(addons) => self.resolved = Some((blueprint.clone(), addons)),
            Err(_) if is_resolved => {}
            Err(error) => return Some(error),
        }
        None
    }

    /// Starts each add-on whose turn has come, and says whether all are deployed.
    fn deploy(
        &mut self,
        addons: &[ResolvedAddon],
        context: &mut SyncContext<'_>,
        wanted: &mut BTreeSet<Name>,
        outcome: &mut SyncOutcome,
    ) -> Result<bool, Diagnostic> {
        let mut deployed = BTreeSet::new();
        for entry in addons {
            let id = &entry.addon.id;
            let assignment = match (self.refusal(&entry.addon), &entry.addon.content) {
                (Some(reason), _) => {
                    context
                        .profiles
                        .refuse(&self.project, id, &entry.origin, &reason)?
                }
                (None, Content::Unknown(cause)) => {
                    let cause = format!("add-on {id} ({}) is not known: {cause}", entry.origin);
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
                    entry,
                    &self.target(&entry.addon),
                )?,
            };
            wanted.insert(assignment.profile.clone());
            if entry.depends_on.iter().all(|name| deployed.contains(name))
                && self.assign(&assignment, outcome)
            {
                deployed.insert(&id.name);
            }
        }
        Ok(deployed.len() == addons.len())
    }

    /// Reports the error through a profile that fails, and returns the name of that profile. In a partial
    /// input, something absent is reported as an unknown instead.
    fn report_error(
        &mut self,
        error: BlueprintError,
        blueprint: &Version,
        context: &mut SyncContext<'_>,
        outcome: &mut SyncOutcome,
    ) -> Result<Option<Name>, Diagnostic> {
        let reason = match (error, context.completeness) {
            (BlueprintError::Absent(what), InputCompleteness::Partial) => {
                outcome.unknown = Some(Unknown::absent(what));
                return Ok(None);
            }
            (BlueprintError::Absent(what), InputCompleteness::Complete) => {
                format!("there is no {what}")
            }
            (BlueprintError::Refused(reason), _) => reason,
        };
        let assignment =
            context
                .profiles
                .refuse(&self.project, blueprint, &self.origin, &reason)?;
        self.assign(&assignment, outcome);
        Ok(Some(assignment.profile))
    }

    /// The reason why Rafay refuses the add-on on this cluster, if it does.
    fn refusal(&self, addon: &Addon) -> Option<String> {
        if !self.spec.is_eks {
            return None;
        }
        if addon.cni == Some(Cni::Cilium) && self.day_zero.is_some() {
            return Some(format!(
                "add-on {} is Cilium, which can be added only on day 2: create the cluster with another blueprint",
                addon.id
            ));
        }
        addon.eks_problem()
    }

    /// A chart of the CNI that the `cniprovider` installed takes over that release, whatever it is called.
    fn target(&self, addon: &Addon) -> Target {
        let is_chart = matches!(addon.content, Content::Chart(_));
        match &self.installed_provider {
            Some(installed_provider) if is_chart && installed_provider.cni == addon.cni => {
                Target::of(installed_provider)
            }
            _ => Target::of(addon),
        }
    }

    /// Puts the cluster under the profile, and says whether that has deployed the content.
    fn assign(
        &mut self,
        Assignment { profile, content }: &Assignment,
        outcome: &mut SyncOutcome,
    ) -> bool {
        let state = self.profile_states.entry(profile.clone()).or_default();
        if state.content.as_ref() != Some(content) {
            state.content = Some(content.clone());
            outcome.metadata["labels"][assignment_key(profile)] = json!("true");
            outcome.metadata["annotations"][assignment_key(profile)] = json!(content);
        }
        state.deployed == state.content
    }

    /// Whether the CNI's pods are ready on every node. Helm's wait does not show that: it accepts some of a
    /// DaemonSet's pods, and does not wait for those that an operator creates.
    fn cni_runs_everywhere(&mut self, addon: &Addon, context: &SyncContext<'_>) -> bool {
        let is_agent = |name: &WorkloadName| {
            addon
                .cni
                .is_some_and(|cni| name.workload.contains(cni.name()))
        };
        let shares_namespace = |name: &WorkloadName| {
            name.namespace == addon.namespace || name.namespace == CALICO_NAMESPACE
        };
        let mut has_agent = false;
        let mut lacks_pods = false;
        for daemon_set in &context.daemon_sets {
            let name = daemon_set.name;
            if name.workload != AWS_CNI && (is_agent(name) || shares_namespace(name)) {
                has_agent |= is_agent(name) && daemon_set.desired_pods > 0;
                lacks_pods |= daemon_set.ready_pods < daemon_set.desired_pods;
            }
        }
        self.awaits_pods = lacks_pods || (context.is_real && !has_agent);
        !self.awaits_pods
    }
}
