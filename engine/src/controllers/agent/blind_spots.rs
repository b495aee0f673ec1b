//! Why a source might find something else in a real cluster than it does among the listed objects.

use serde_json::Value;

use crate::World;
use crate::api::{Rule, Source};
use crate::controllers::listing::{Listings, missing_field};
use crate::event::{ClusterId, Unknown};
use crate::job::Gap;
use crate::state::State;

impl State {
    pub(super) fn unknown_writer(&self, cluster: ClusterId, source: &Source) -> Option<Unknown> {
        let profile = self
            .controllers
            .agents
            .unknown_profiles
            .get(&cluster)
            .filter(|_| !source.selectors.is_empty())?;
        let cause = format!("{} may read what profile {profile} deploys, which is not known", source.key());
        Some(Unknown::new(cause, "supply what that profile lacks"))
    }

    /// Why a real cluster might hold objects that the listings lack.
    pub(super) fn missing_objects(&mut self, source: &Source, listings: &Listings) -> Option<Unknown> {
        let (key, kind) = (source.key(), source.kind());
        let gap = |gap| source.selectors.iter().find_map(|selector| listings.of(selector).gap(gap));
        if let Some(unknown) = gap(Gap::Workloads) {
            return Some(Unknown::new(
                format!("{key} reads workloads, and {}", unknown.cause),
                unknown.help.clone(),
            ));
        }
        let is_open = self.settings.world == World::Open && !source.selectors.is_empty();
        if is_open && !matches!(source.rule, Rule::Health { .. }) {
            let cause = format!(
                "{key} reads objects inside clusters, and the input shows only those that profiles deploy"
            );
            let help =
                format!("add the output of `kubectl get {}s -A -o yaml`", kind.report_kind().to_lowercase());
            return Some(Unknown::new(cause, help));
        }
        if gap(Gap::ChartObjects).is_some() {
            self.note(format!(
                "{key} sees only the workloads of a chart's model; give the chart's `path` if its other objects may match"
            ));
        }
        None
    }
}

/// What a step applied is as the step wrote it. What Sveltos deployed would get a status from some controller.
pub(super) fn missing_status(source: &Source, listings: &Listings) -> Option<Unknown> {
    let lacks_status = |object: &Value| {
        let annotations = &object["metadata"]["annotations"];
        let marks = ["projectsveltos.io/hash", "meta.helm.sh/release-name"];
        object["status"].is_null() && marks.iter().any(|mark| !annotations[mark].is_null())
    };
    source.selectors.iter().filter(|selector| source.reads_status(selector)).find_map(|selector| {
        let listing = listings.of(selector);
        let unknown = listing.gap(Gap::Status)?;
        listing.admitted(selector).any(lacks_status).then(|| {
            let cause =
                format!("{} reads {} objects, whose status is not simulated", source.key(), selector.kind);
            Unknown::new(cause, format!("write a status into their manifests, or {}", unknown.help))
        })
    })
}

pub(super) fn missing_fields(source: &Source, listings: &Listings) -> Option<Unknown> {
    source.selectors.iter().find_map(|selector| {
        let code = selector.code().chain([&source.aggregate.text]).filter(|code| !code.is_empty());
        let objects = listings.of(selector).admitted(selector);
        let field = code
            .flat_map(|code| objects.clone().map(move |object| missing_field(code, object)))
            .flatten()
            .next()?;
        let cause =
            format!("{} reads the {field} of a {}, which is not simulated", source.key(), selector.kind);
        Some(Unknown::new(cause, "apply an object that has the field, with a step inside the clusters"))
    })
}
