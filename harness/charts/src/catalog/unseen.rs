//! What a plan has not seen of a chart, in words that say how to show it.

use fleet_twin_model::api::{SourceRef, Values, is_same_version};
use fleet_twin_model::event::{ChartUnknowns, Unknown, UnknownKind};
use fleet_twin_model::job::ReleaseRequest;
use fleet_twin_model::wording::some_of;
use fleet_twin_programs::{Error, Hook, SideEffects};

use crate::Rendering;

const DECLARE_MODEL: &str =
    "vouch for the chart by listing its `workloads` under `charts` in a scenario";

fn title(rendering: &Rendering) -> String {
    format!("chart {} {}", rendering.chart, rendering.version)
        .trim_end()
        .to_owned()
}

/// The chart was not rendered at all.
pub(super) fn unavailable(rendering: &Rendering, error: Error, values: &Values) -> ChartUnknowns {
    let cause = values
        .hidden()
        .mask_text(&format!("{} was not rendered: {error}", title(rendering)));
    let help = match error {
        Error::Unavailable { help, .. } => help,
        Error::Failed(_) | Error::NotInRepository(_) => {
            "give its `path` under `charts` in a scenario".to_owned()
        }
    };
    ChartUnknowns {
        objects: Some(Unknown::new(UnknownKind::ChartUnavailable, cause, help)),
        ..ChartUnknowns::default()
    }
}

/// The scenario lists the versions of a chart, and this is not one of them.
pub(super) fn unlisted_version(rendering: &Rendering) -> ChartUnknowns {
    let cause = format!(
        "{} is not among the `versions` that the scenario lists",
        title(rendering)
    );
    let unknown = Unknown::new(UnknownKind::ChartUnavailable, cause, "add it, if it exists");
    ChartUnknowns {
        objects: Some(unknown),
        ..ChartUnknowns::default()
    }
}

/// The chart was rendered from files that say they are of `found_version`.
pub(super) fn of_real_chart(
    rendering: &Rendering,
    request: &ReleaseRequest,
    found_version: &str,
    effects: Result<SideEffects, Error>,
) -> ChartUnknowns {
    let effects = match effects {
        Ok(effects) => effects,
        Err(error) => return unavailable(rendering, error, &request.values),
    };
    let chart = title(rendering);
    let mut unseen = ChartUnknowns::default();
    if let Some(template) = &effects.lookup {
        let cause = format!(
            "{chart} asks the cluster with `lookup` in {template}, so its objects may differ"
        );
        let help = format!("set the values that spare it the lookup, or {DECLARE_MODEL}");
        unseen.objects = Some(Unknown::new(UnknownKind::ChartLookup, cause, help));
    }
    if effects.differs_on_upgrade {
        let cause = format!("{chart} renders otherwise for an upgrade than for an install");
        unseen.upgrade = Some(Unknown::new(UnknownKind::Unsupported, cause, DECLARE_MODEL));
    }
    if request.registry.signature.is_some() {
        let cause = format!("Sveltos verifies the signature of {chart}, which is not checked here");
        unseen.signature = Some(Unknown::new(UnknownKind::Unsupported, cause, DECLARE_MODEL));
    }
    let options = &request.options;
    if !options.disable_hooks {
        if !options.install_options.disable_hooks {
            unseen.install_hooks = unplayed_hooks(&chart, effects.hooks.iter());
        }
        if !options.upgrade_options.disable_hooks {
            unseen.upgrade_hooks = unplayed_hooks(&chart, effects.hooks.iter());
        }
        if !options.uninstall_options.disable_hooks {
            let runs_on_delete = |hook: &&Hook| hook.event.ends_with("-delete");
            unseen.delete_hooks =
                unplayed_hooks(&chart, effects.hooks.iter().filter(runs_on_delete));
        }
    }
    // Sveltos takes whatever version a Flux source holds.
    let is_in_source = SourceRef::from_chart_url(&request.repository_url).is_some();
    if !is_in_source && !is_same_version(found_version, &rendering.version) {
        let cause =
            format!("{chart} was not rendered: the chart at its `path` is version {found_version}");
        let help = "write `{version}` into the path, and put each version there";
        unseen.other_version = Some(Unknown::new(UnknownKind::ChartUnavailable, cause, help));
    }
    unseen
}

fn unplayed_hooks<'a>(chart: &str, hooks: impl Iterator<Item = &'a Hook>) -> Option<Unknown> {
    let names: Vec<String> = hooks
        .map(|hook| format!("{} {}", hook.event, hook.kind))
        .collect();
    if names.is_empty() {
        return None;
    }
    let cause = format!(
        "{chart} has Helm hooks, which are not played: {}",
        some_of(&names)
    );
    let help = format!("turn them off in its values or with `disableHooks`, or {DECLARE_MODEL}");
    Some(Unknown::new(UnknownKind::ChartHooks, cause, help))
}
