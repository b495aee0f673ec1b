//! The faults that are active in one cluster. A node that is down keeps that fact itself.

use fleet_twin_model::Name;
use fleet_twin_model::backend::FaultSpec;
use fleet_twin_model::event::FaultKind;
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::workload::is_selected;

const DEFAULT_SLOWDOWN: u16 = 10;

#[derive(Default)]
pub(crate) struct Faults {
    is_unreachable: bool,
    helm_fails: bool,
    slowdown: Option<u16>,
    crashing: Vec<CrashScope>,
}

/// The workloads that a `podsCrash` fault hits. A field that is left out matches any.
struct CrashScope {
    namespace: Option<Name>,
    workload: Option<Name>,
}

impl Faults {
    pub fn inject(&mut self, fault: &FaultSpec) {
        match fault.kind {
            FaultKind::Unreachable => self.is_unreachable = true,
            FaultKind::HelmFails => self.helm_fails = true,
            FaultKind::Slow => {
                self.slowdown = Some(fault.factor.map_or(DEFAULT_SLOWDOWN, u16::from));
            }
            FaultKind::PodsCrash => self.crashing.push(CrashScope {
                namespace: fault.namespace.clone(),
                workload: fault.workload.clone(),
            }),
            FaultKind::NodeDown => {}
        }
    }

    /// Ends the faults of one kind, and returns whether there were any.
    pub fn heal(&mut self, kind: FaultKind) -> bool {
        match kind {
            FaultKind::Unreachable => std::mem::take(&mut self.is_unreachable),
            FaultKind::HelmFails => std::mem::take(&mut self.helm_fails),
            FaultKind::Slow => self.slowdown.take().is_some(),
            FaultKind::PodsCrash => !std::mem::take(&mut self.crashing).is_empty(),
            FaultKind::NodeDown => false,
        }
    }

    pub fn is_unreachable(&self) -> bool {
        self.is_unreachable
    }

    pub fn helm_fails(&self) -> bool {
        self.helm_fails
    }

    /// How many times longer than usual everything takes.
    pub fn slowdown(&self) -> u64 {
        self.slowdown.map_or(1, u64::from)
    }

    pub fn crashes(&self, name: &WorkloadName) -> bool {
        self.crashing
            .iter()
            .any(|scope| is_selected(name, &scope.namespace, &scope.workload))
    }
}
