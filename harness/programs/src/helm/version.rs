//! Finds out which Helm is installed.

use std::time::Duration;

use crate::process::{self, Exit, Output, Program};

#[derive(Debug, Clone)]
pub struct HelmVersion {
    pub major: HelmMajor,
    /// What `helm version --short` prints.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HelmMajor {
    Three,
    Four,
}

#[derive(Debug)]
pub enum VersionError {
    Process(process::Error),
    Refused(Output),
    /// The program is neither Helm 3 nor Helm 4.
    Unsupported,
}

impl HelmVersion {
    /// Asks `helm`, which has its environment but no argument yet.
    pub fn probe(mut helm: Program, timeout: Duration) -> Result<Self, VersionError> {
        helm.args(["version", "--short"]);
        let text = match helm.run("", timeout).map_err(VersionError::Process)? {
            Exit::Succeeded(output) => output.stdout,
            Exit::Refused(output) => return Err(VersionError::Refused(output)),
        };
        let major = match text.split_once('.') {
            Some(("v3", _)) => HelmMajor::Three,
            Some(("v4", _)) => HelmMajor::Four,
            _ => return Err(VersionError::Unsupported),
        };
        Ok(Self { major, text })
    }
}
