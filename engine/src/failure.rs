//! Why a deploy or teardown did not succeed, which decides what Sveltos does next.

use crate::Name;
use crate::api::ObjectKey;
use crate::event::Unknown;
use crate::job::JobError;
use crate::sentence::{self, Sentence};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    /// Tried again at once.
    Retriable(Name),
    /// Not tried again until the feature's hash changes.
    NonRetriable(Name),
    /// A health or pre-deploy check did not pass; tried again after a minute.
    Check(Name),
    /// Other profiles have yet to claim their charts, so nothing may be uninstalled.
    AwaitingClaims,
    /// All went well, but DryRun never counts as done.
    DryRun,
    /// The twin cannot tell what Sveltos would do.
    Unknown(Unknown),
}

impl Failure {
    pub fn retriable(message: impl ToString) -> Self {
        Self::Retriable(message.to_string().into())
    }

    pub fn unknown(cause: impl Into<Name>, help: impl Into<Name>) -> Self {
        Self::Unknown(Unknown::new(cause, help))
    }

    pub fn absent_data(key: &ObjectKey) -> Self {
        Self::NonRetriable(Sentence::AbsentData(key).into())
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Retriable(message) | Self::NonRetriable(message) | Self::Check(message) => message,
            Self::AwaitingClaims => sentence::AWAITING_CLAIMS,
            Self::DryRun => sentence::DRY_RUN,
            Self::Unknown(unknown) => &unknown.cause,
        }
    }

    /// The same kind of failure, with `prefix` before its message.
    pub fn prefixed(self, prefix: impl std::fmt::Display) -> Self {
        let join = |message: Name| format!("{prefix}{message}").into();
        match self {
            Self::Retriable(message) => Self::Retriable(join(message)),
            Self::NonRetriable(message) => Self::NonRetriable(join(message)),
            Self::Check(message) => Self::Check(join(message)),
            other => other,
        }
    }
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Failed(message) => Self::Retriable(message),
            JobError::Unknown(unknown) => Self::Unknown(unknown),
        }
    }
}
