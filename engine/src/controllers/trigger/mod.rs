//! The EventTrigger controller: from the events in a cluster to profiles, and their removal.
//!
//! What a trigger generates has no owner reference. It is found again by its labels, so the profiles in
//! an export are adopted too.
//!
//! Mirrors event-manager's `controllers/{eventtrigger_deployer,eventreport_collection}.go`.

mod generate;
mod generated;
mod instance;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{EventTrigger, ObjectKey, SourceKind, kinds, without_empty};
use fleet_twin_model::event::{
    Change, ClusterId, Stall, StallKind, Unknown, UnknownKind, UnknownScope,
};
use fleet_twin_model::status_message::CANNOT_PROCEED;
use fleet_twin_model::{Duration, Name, Time, World};
use serde_json::{Value, json};

use self::generated::Generated;
use super::Wake;
use super::progress::Progress;
use crate::addon::SetController;
use crate::controllers::{Controllers, State};
use crate::failure::Failure;
use crate::render::Renderer;
use crate::runtime::Runtime;
use crate::server_fields::missing_field;

/// An empty report is believed at the third collection that sees it.
const CONFIRMATION: Duration = Duration::seconds(20);

#[derive(Default)]
pub(super) struct Triggers {
    /// As the controller last saw them.
    pub all: BTreeMap<Arc<ObjectKey>, Arc<EventTrigger>>,
    bindings: BTreeMap<ClusterId, BTreeMap<Arc<ObjectKey>, Binding>>,
    generated: Generated,
    /// The bindings whose templates were made from each object.
    readers: BTreeMap<ObjectKey, BTreeSet<(ClusterId, Arc<ObjectKey>)>>,
}

/// One trigger on one source cluster.
struct Binding {
    trigger: Arc<EventTrigger>,
    /// None if its name does not render.
    source: Option<ObjectKey>,
    /// False once the trigger is gone or no longer matches: the binding stays until its objects have gone.
    matches: bool,
    /// Whether the profiles must be generated anew.
    stale: bool,
    cloud_events: Vec<Value>,
    empty_since: Option<Time>,
    /// Generated objects that are to go.
    unwanted: BTreeSet<Arc<ObjectKey>>,
    failure: Option<Name>,
    doubted: bool,
}

impl Triggers {
    fn on(&self, cluster: ClusterId) -> impl Iterator<Item = &Binding> {
        self.bindings
            .get(&cluster)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    fn reading<'a>(
        &'a self,
        cluster: ClusterId,
        source: &'a ObjectKey,
    ) -> impl Iterator<Item = &'a Binding> {
        self.on(cluster)
            .filter(move |binding| binding.source.as_ref() == Some(source))
    }
}

impl Binding {
    fn new(trigger: Arc<EventTrigger>) -> Self {
        let (source, cloud_events, empty_since, unwanted, failure) = Default::default();
        Self {
            trigger,
            source,
            matches: true,
            stale: true,
            cloud_events,
            empty_since,
            unwanted,
            failure,
            doubted: false,
        }
    }
}

impl State<'_> {
    /// Binds the triggers that match the cluster, and returns the EventSources that those need.
    pub(super) fn match_triggers(&mut self, cluster: ClusterId) -> Vec<ObjectKey> {
        let mut bindings = self
            .controllers
            .triggers
            .bindings
            .remove(&cluster)
            .unwrap_or_default();
        let slot = &self.runtime.clusters[cluster];
        // A cluster that is not ready matches nothing, but nothing can be taken out of it either.
        let is_frozen = slot.cached.is_some() && !slot.deleting && !slot.is_ready();
        let all = self.controllers.triggers.all.values();
        let matching: Vec<_> = all
            .filter(|trigger| {
                self.controllers
                    .watches_cluster(self.runtime, self.addon.sets, trigger, cluster)
            })
            .cloned()
            .collect();
        for (key, binding) in bindings.iter_mut().filter(|_| !is_frozen) {
            let matches = matching.iter().any(|trigger| trigger.key() == key);
            binding.stale |= std::mem::replace(&mut binding.matches, matches) != matches;
        }
        for trigger in matching {
            let binding = bindings
                .entry(trigger.key().clone())
                .or_insert_with(|| Binding::new(trigger.clone()));
            binding.stale |= !Arc::ptr_eq(&binding.trigger, &trigger);
            binding.trigger = trigger;
            let source = self.source_of(&binding.trigger, cluster);
            binding.stale |= source.as_ref().ok() != binding.source.as_ref();
            binding.source = source
                .map_err(|failure| self.fail(cluster, binding, failure))
                .ok();
        }
        let sources = bindings
            .values()
            .filter(|it| it.matches)
            .filter_map(|it| it.source.clone())
            .collect();
        if !bindings.is_empty() {
            self.controllers.triggers.bindings.insert(cluster, bindings);
        }
        sources
    }

    fn source_of(
        &mut self,
        trigger: &EventTrigger,
        cluster: ClusterId,
    ) -> Result<ObjectKey, Failure> {
        let origin = || trigger.manifest.origin().key("spec").key("eventSourceName");
        let name = Renderer::for_cluster(
            self.runtime,
            self.management.cache(),
            self.render_cache,
            cluster,
        )
        .render_name(&trigger.spec.event_source_name, origin)?;
        Ok(SourceKind::Events.key(&name))
    }

    pub(super) fn run_triggers(&mut self, cluster: ClusterId) {
        let Some(mut bindings) = self.controllers.triggers.bindings.remove(&cluster) else {
            return;
        };
        for (key, binding) in &mut bindings {
            let is_held =
                self.controllers
                    .holds_back(self.runtime, cluster, &binding.trigger.manifest);
            if !is_held {
                if binding.stale {
                    self.refresh(cluster, binding);
                }
                self.sweep(cluster, binding);
            }
            let waits =
                (is_held && binding.stale).then(|| Stall::new(StallKind::Paused, CANNOT_PROCEED));
            let fails = binding
                .failure
                .clone()
                .map(|message| Stall::new(StallKind::Failed, message));
            self.set_stall(cluster, key, fails.or(waits));
        }
        bindings
            .retain(|_, binding| binding.matches || binding.stale || !binding.unwanted.is_empty());
        if !bindings.is_empty() {
            self.controllers.triggers.bindings.insert(cluster, bindings);
        }
    }

    fn refresh(&mut self, cluster: ClusterId, binding: &mut Binding) {
        let existing = self
            .controllers
            .triggers
            .generated
            .of(cluster, &binding.trigger);
        if !binding.matches {
            binding.unwanted = existing.into_keys().collect();
            (binding.stale, binding.failure, binding.empty_since) = (false, None, None);
            return;
        }
        // Without its EventSource a trigger does nothing, and what it has generated stays.
        let Some(source) = binding.source.clone() else {
            return;
        };
        let Some(watch) = self.controllers.agents.watch(cluster, &source) else {
            if self.runtime.settings().world == World::Open {
                self.fail(cluster, binding, Failure::Unknown(Unknown::absent(&source)));
            }
            return;
        };
        let Some(outcome) = watch.collected.clone() else {
            return;
        };
        let is_empty =
            outcome.findings.objects().next().is_none() && binding.cloud_events.is_empty();
        binding.empty_since = binding
            .empty_since
            .or(Some(self.runtime.now()))
            .filter(|_| is_empty);
        let has_much_to_lose = existing
            .values()
            .any(|labels| !generated::outlives_events(labels));
        if let Some(due) = binding
            .empty_since
            .map(|since| since + CONFIRMATION)
            .filter(|due| has_much_to_lose && *due > self.runtime.now())
        {
            return self
                .controllers
                .wake_at(self.runtime, Wake::Attend(cluster), due);
        }
        (binding.stale, binding.failure) = (false, None);
        if let Err(failure) = self.generate(cluster, binding, &source, &outcome) {
            // A template that fails for want of such a field would not fail in a real cluster.
            let mut contents = outcome
                .findings
                .objects()
                .filter_map(|object| object.content.as_ref());
            let unknown = contents
                .find_map(|object| missing_field(failure.message(), object))
                .map(|field| {
                    let cause = format!(
                        "a template reads the field {field} of a resource, which is not simulated"
                    );
                    Failure::unknown(
                        UnknownKind::ClusterState,
                        cause,
                        "give the resource that field with a `patch` step inside the clusters",
                    )
                });
            self.fail(cluster, binding, unknown.unwrap_or(failure));
        }
    }

    fn fail(&mut self, cluster: ClusterId, binding: &mut Binding, failure: Failure) {
        let Failure::Unknown(Unknown {
            kind, cause, help, ..
        }) = failure
        else {
            return binding.failure = Some(failure.message().into());
        };
        if !std::mem::replace(&mut binding.doubted, true) {
            let scope = if binding.trigger.reaches_far() {
                UnknownScope::Fleet
            } else {
                UnknownScope::Cluster
            };
            let unknown = Unknown::new(kind, format!("{}: {cause}", binding.trigger.key()), help);
            self.runtime
                .emit(cluster, Change::Unknown { scope, unknown });
        }
    }

    /// The management cluster has a new report of a source.
    pub(super) fn events_collected(
        &mut self,
        cluster: ClusterId,
        source: &ObjectKey,
        cloud_events: &[Value],
    ) {
        let bindings = self
            .controllers
            .triggers
            .bindings
            .get_mut(&cluster)
            .into_iter()
            .flat_map(BTreeMap::values_mut);
        for binding in bindings.filter(|binding| binding.source.as_ref() == Some(source)) {
            binding.stale = true;
            binding.cloud_events.extend_from_slice(cloud_events);
        }
    }

    /// A cluster's object is not among what makes a trigger render again, but a failure is retried.
    pub(super) fn retry_triggers(&mut self, cluster: ClusterId) {
        let bindings = self
            .controllers
            .triggers
            .bindings
            .get_mut(&cluster)
            .into_iter()
            .flat_map(BTreeMap::values_mut);
        bindings.for_each(|binding| binding.stale |= binding.failure.is_some());
    }

    /// An object has changed that templates may have been made from.
    pub(super) fn content_delivered(&mut self, key: &ObjectKey) {
        for (cluster, trigger) in self
            .controllers
            .triggers
            .readers
            .remove(key)
            .unwrap_or_default()
        {
            if let Some(binding) = self
                .controllers
                .triggers
                .bindings
                .get_mut(&cluster)
                .and_then(|all| all.get_mut(&trigger))
            {
                binding.stale = true;
                self.controllers.attend(self.runtime, cluster);
            }
        }
    }

    pub(super) fn events_reach_far(&self, cluster: ClusterId, source: &ObjectKey) -> bool {
        self.controllers
            .triggers
            .reading(cluster, source)
            .any(|binding| binding.trigger.reaches_far())
    }

    pub(super) fn event_failure(&self, cluster: ClusterId, source: &ObjectKey) -> Option<Name> {
        self.controllers
            .triggers
            .reading(cluster, source)
            .find_map(|binding| binding.failure.clone())
    }
}

impl Controllers {
    pub(super) fn trigger_status(
        &self,
        runtime: &Runtime,
        sets: &SetController,
        trigger: &EventTrigger,
    ) -> Value {
        let bindings = self.triggers.bindings.iter();
        let bound: Vec<_> = bindings
            .filter_map(|(cluster, all)| Some((*cluster, all.get(trigger.key())?)))
            .collect();
        let info = |(cluster, binding): &(ClusterId, &Binding)| {
            let watch = binding
                .source
                .as_ref()
                .and_then(|source| self.agents.watch(*cluster, source));
            let progress = match watch.filter(|watch| !watch.installed) {
                _ if self.holds_back(runtime, *cluster, &trigger.manifest) => {
                    Progress::Provisioning(Some(CANNOT_PROCEED.into()))
                }
                _ if !binding.matches => Progress::Removing,
                Some(watch) => watch
                    .failure
                    .clone()
                    .map_or(Progress::Provisioning(None), Progress::Failed),
                None => Progress::Provisioned,
            };
            self.cluster_info(runtime, *cluster, &progress)
        };
        let matching = bound
            .iter()
            .map(|(cluster, _)| *cluster)
            .filter(|cluster| self.watches_cluster(runtime, sets, trigger, *cluster));
        without_empty(json!({
            "matchingClusters": runtime.clusters.object_references(matching),
            "clusterInfo": bound.iter().map(info).collect::<Value>(),
        }))
    }

    fn watches_cluster(
        &self,
        runtime: &Runtime,
        sets: &SetController,
        trigger: &EventTrigger,
        cluster: ClusterId,
    ) -> bool {
        let is_selected_by = |name: &Name| {
            sets.selects(
                &ObjectKey::new(kinds::LIB_GROUP, "ClusterSet", "", name),
                cluster,
            )
        };
        runtime.clusters[cluster].matches(&trigger.choice)
            || (runtime.clusters[cluster].cached.is_some()
                && trigger.spec.cluster_set_refs.iter().any(is_selected_by))
    }
}
