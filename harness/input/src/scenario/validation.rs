//! The rules for a scenario file that its schema cannot express. Most refuse something that would have no
//! effect.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_charts::{ChartModel, WorkloadKind};
use fleet_twin_model::api::{Manifest, check_label, check_syntax};
use fleet_twin_model::event::FaultKind;
use fleet_twin_model::{Diagnostic, Duration};
use fleet_twin_script::Cel;
use fleet_twin_yaml::Origin;

use super::format::File;
use super::steps::Eventually;
use super::{Action, Check, Fault, Invariant, Keyed};

pub(super) fn validate(file: &mut File, origin: &Origin) -> Result<(), Diagnostic> {
    if file.steps.is_empty() {
        return Err(Diagnostic::at(
            &origin.key("steps"),
            "with no steps, nothing is ever reconciled",
        )
        .help("start with `- settle`"));
    }
    for (index, chart) in file.charts.iter().enumerate() {
        let origin = origin.key("charts").index(index);
        if file.charts[..index]
            .iter()
            .any(|earlier| earlier.name == chart.name)
        {
            return Err(
                Diagnostic::at(&origin, format!("chart {} is listed twice", chart.name))
                    .help("merge the two entries"),
            );
        }
        validate_chart(chart, &origin)?;
    }
    for (index, step) in file.steps.iter_mut().enumerate() {
        validate_step(step, &origin.key("steps").index(index))?;
    }
    for (index, invariant) in file.invariants.iter_mut().enumerate() {
        validate_invariant(
            invariant,
            file.steps.len(),
            &origin.key("invariants").index(index),
        )?;
    }
    Ok(())
}

pub(super) fn check_cluster_names<'a>(
    clusters: impl Iterator<Item = &'a Arc<Manifest>>,
) -> Result<(), Diagnostic> {
    let mut seen = BTreeSet::new();
    for cluster in clusters {
        if !seen.insert(cluster.key()) {
            let cause = format!("cluster {} is generated twice", cluster.key().path());
            return Err(Diagnostic::at(cluster.origin(), cause)
                .help("give the entry another name or namespace"));
        }
    }
    Ok(())
}

fn validate_chart(chart: &ChartModel, origin: &Origin) -> Result<(), Diagnostic> {
    let workloads = chart.workloads.as_deref().unwrap_or_default();
    if chart.path.is_some() && workloads.iter().any(|workload| !workload.by_operator) {
        let problem = Diagnostic::at(origin, "a chart has either `path` or `workloads`");
        return Err(problem.help(
            "remove one, or mark what the chart's operator creates with `byOperator: true`",
        ));
    }
    for (index, workload) in workloads.iter().enumerate() {
        let origin = origin.key("workloads").index(index);
        let amounts = [
            ("maxUnavailable", &workload.max_unavailable),
            ("maxSurge", &workload.max_surge),
        ];
        for (key, amount) in amounts {
            if amount
                .as_ref()
                .is_some_and(|amount| !is_number_or_percentage(amount))
            {
                let problem = Diagnostic::at(&origin.key(key), format!("{key} is not an amount"));
                return Err(problem.help("write it like 1 or 25%"));
            }
        }
        if workload.cni && workload.kind != WorkloadKind::DaemonSet {
            return Err(
                Diagnostic::at(&origin.key("cni"), "a CNI's agent runs on every node")
                    .help("use `kind: DaemonSet`"),
            );
        }
        let identity = |other: &fleet_twin_charts::WorkloadModel| {
            (other.kind, other.namespace.clone(), other.name.clone())
        };
        if workloads[..index]
            .iter()
            .any(|earlier| identity(earlier) == identity(workload))
        {
            return Err(
                Diagnostic::at(&origin, "two workloads of one kind have the same name")
                    .help("give this one a `name`"),
            );
        }
    }
    Ok(())
}

fn is_number_or_percentage(text: &str) -> bool {
    let number = text.strip_suffix('%').unwrap_or(text);
    number.parse::<u32>().is_ok()
}

fn validate_step(step: &mut Keyed<Action>, origin: &Origin) -> Result<(), Diagnostic> {
    for (key, is_given) in [
        ("from", step.from.is_some()),
        ("clusters", step.clusters.is_some()),
    ] {
        if is_given {
            let problem = Diagnostic::at(&origin.key(key), format!("`{key}` is out of place"));
            return Err(problem.help("indent it under the step's name"));
        }
    }
    let (checks, origin) = match &mut step.item {
        Action::Label(label) if label.set.is_empty() && label.remove.is_empty() => {
            return Err(
                Diagnostic::at(origin, "this step changes no label").help("add `set` or `remove`")
            );
        }
        Action::Label(label) => {
            for (key, value) in &label.set {
                check_label(key, value, &origin.key("label").key("set").key(key))?;
            }
            return Ok(());
        }
        Action::Patch(patch) if patch.merge.is_empty() => {
            return Err(
                Diagnostic::at(origin, "this step changes no field").help("add one to `merge`")
            );
        }
        Action::Patch(patch) => {
            return check_syntax(
                &patch.kind,
                &patch.merge.clone().into(),
                &origin.key("patch").key("merge"),
            );
        }
        Action::Fault(fault) => return validate_fault(fault, &origin.key("fault")),
        Action::StaleReads(stale) if stale.duration == Duration::ZERO => {
            return Err(Diagnostic::at(origin, "this step holds nothing back")
                .help("give `for` a longer time"));
        }
        Action::Expect(checks) => (checks, origin.key("expect")),
        Action::Eventually(Eventually { checks, .. }) => {
            (checks, origin.key("eventually").key("checks"))
        }
        _ => return Ok(()),
    };
    if checks.is_empty() {
        return Err(Diagnostic::at(&origin, "this step checks nothing")
            .help("add a check, or remove the step"));
    }
    for (index, check) in checks.iter_mut().enumerate() {
        if check.from.is_some() {
            return Err(
                Diagnostic::at(&origin.index(index), "only invariants take `from`")
                    .help("remove it"),
            );
        }
        validate_check(&mut check.item, &origin.index(index))?;
    }
    Ok(())
}

fn validate_fault(fault: &Fault, origin: &Origin) -> Result<(), Diagnostic> {
    let options = [
        ("nodes", fault.nodes.is_some(), FaultKind::NodeDown),
        ("factor", fault.factor.is_some(), FaultKind::Slow),
        ("namespace", fault.namespace.is_some(), FaultKind::PodsCrash),
        ("workload", fault.workload.is_some(), FaultKind::PodsCrash),
    ];
    for (option, is_given, kind) in options {
        if is_given && kind != fault.kind {
            let problem = Diagnostic::at(
                &origin.key(option),
                format!("a fault of kind {} has no `{option}`", fault.kind),
            );
            return Err(problem.help(format!("remove it, or use `kind: {kind}`")));
        }
    }
    Ok(())
}

/// Also compiles the rule of a CEL check.
fn validate_check(check: &mut Check, origin: &Origin) -> Result<(), Diagnostic> {
    let contradictory = match check {
        Check::Summary(check) => {
            check.absent && (check.status.is_some() || check.message.is_some())
        }
        Check::Release(check) => {
            check.absent
                && (check.version.is_some()
                    || check.status.is_some()
                    || check.owner.is_some()
                    || check.values.is_some())
        }
        Check::Object(check) => check.absent && check.fields.is_some(),
        Check::Notification(check) if check.absent && check.count.is_some() => {
            return Err(Diagnostic::at(origin, "`absent` means a count of 0")
                .help("remove `absent`, or `count`"));
        }
        Check::Labels(check) if check.labels.is_empty() => {
            return Err(Diagnostic::at(origin, "this checks no label").help("add one to `match`"));
        }
        Check::Cel(check) => {
            let refuse = |error: fleet_twin_script::Error| {
                let problem = Diagnostic::at(
                    &origin.key("cel").key("rule"),
                    format!("invalid CEL: {}", error.message),
                );
                problem.help("the rule sees each object as `resource`")
            };
            check.compiled = Some(Arc::new(
                Cel::compile(&check.rule, &["resource"]).map_err(refuse)?,
            ));
            false
        }
        _ => false,
    };
    if contradictory {
        return Err(
            Diagnostic::at(origin, "what is absent has no other fields to check")
                .help("remove `absent`, or the other fields"),
        );
    }
    Ok(())
}

fn validate_invariant(
    invariant: &mut Keyed<Invariant>,
    steps: usize,
    origin: &Origin,
) -> Result<(), Diagnostic> {
    let (_, from) = invariant.scope();
    if let Some(from) = from
        && from >= steps
    {
        let problem = Diagnostic::at(origin, format!("there is no step {from}"));
        return Err(problem.help(format!(
            "steps are numbered from 0, and the last is {}",
            steps - 1
        )));
    }
    let inner = origin.key(invariant.item.key());
    match &mut invariant.item {
        Invariant::MaxDowntime(limits) if limits.network.is_none() && limits.agent.is_none() => {
            Err(Diagnostic::at(origin, "maxDowntime sets no limit")
                .help("add `network` or `agent`"))
        }
        Invariant::Order(order)
            if [&order.first, &order.then]
                .iter()
                .any(|check| check.selection().is_some() || check.from.is_some()) =>
        {
            Err(Diagnostic::at(
                origin,
                "the two checks of `order` are about the same clusters",
            )
            .help("put `clusters` and `from` beside them"))
        }
        Invariant::Order(order) => {
            validate_check(&mut order.first.item, &inner.key("first"))?;
            validate_check(&mut order.then.item, &inner.key("then"))
        }
        Invariant::Always(check) | Invariant::Never(check) => {
            validate_check(&mut check.item, &inner)
        }
        _ => Ok(()),
    }
}
