//! Why a run ends before its last step, or never starts.

use fleet_twin_model::Diagnostic;

/// The variant decides the exit status.
#[derive(Debug, Clone)]
pub enum RunError {
    /// The scenario or the options are wrong, or the user declined to go on.
    Input(Diagnostic),
    /// A real cluster or a program failed, or the user stopped the run. There is no verdict.
    Cluster(Diagnostic),
}

impl RunError {
    pub fn diagnostic(&self) -> &Diagnostic {
        match self {
            Self::Input(diagnostic) | Self::Cluster(diagnostic) => diagnostic,
        }
    }
}
