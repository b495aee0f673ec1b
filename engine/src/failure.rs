//! Why a deploy or teardown did not succeed, which decides what Sveltos does next.

use fleet_twin_model::Name;
use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::event::{Stall, StallKind, Unknown, UnknownKind};
use fleet_twin_model::job::JobError;
use fleet_twin_model::status_message::{self, StatusMessage};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The job is tried again at once.
    Retriable(Stall),
    /// The job is not tried again until the feature's hash changes.
    NonRetriable(Stall),
    /// A health or pre-deploy check did not pass. The job is tried again after a minute.
    Check(Stall),
    /// Other profiles have yet to claim their charts, so nothing may be uninstalled.
    AwaitingClaims,
    /// All went well, but DryRun never counts as done.
    DryRun,
    /// The twin cannot tell what Sveltos would do.
    Unknown(Unknown),
}

impl Failure {
    /// A failure that has no kind of its own.
    pub fn retriable(message: impl ToString) -> Self {
        Self::of_kind(StallKind::Failed, message)
    }

    /// A retriable failure of this kind.
    pub fn of_kind(kind: StallKind, message: impl ToString) -> Self {
        Self::Retriable(Stall::new(kind, message.to_string()))
    }

    pub fn unknown(kind: UnknownKind, cause: impl Into<Name>, help: impl Into<Name>) -> Self {
        Self::Unknown(Unknown::new(kind, cause, help))
    }

    pub fn absent_data(key: &ObjectKey) -> Self {
        Self::NonRetriable(StatusMessage::AbsentData(key).into())
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Retriable(stall) | Self::NonRetriable(stall) | Self::Check(stall) => {
                &stall.message
            }
            Self::AwaitingClaims => status_message::AWAITING_CLAIMS,
            Self::DryRun => status_message::DRY_RUN,
            Self::Unknown(unknown) => &unknown.cause,
        }
    }

    /// The failure as a summary's status shows it.
    pub fn stall(&self) -> Stall {
        match self {
            Self::Retriable(stall) | Self::NonRetriable(stall) | Self::Check(stall) => {
                stall.clone()
            }
            Self::AwaitingClaims => Stall::new(StallKind::AwaitingClaims, self.message()),
            Self::DryRun => Stall::new(StallKind::DryRun, self.message()),
            Self::Unknown(unknown) => Stall::new(StallKind::Unknown, unknown.cause.clone()),
        }
    }

    /// The same failure, with `prefix` before its message.
    pub fn prefixed(self, prefix: impl std::fmt::Display) -> Self {
        match self {
            Self::Retriable(stall) => Self::Retriable(stall.prefixed(prefix)),
            Self::NonRetriable(stall) => Self::NonRetriable(stall.prefixed(prefix)),
            Self::Check(stall) => Self::Check(stall.prefixed(prefix)),
            other => other,
        }
    }

    /// Gives this kind to a failure that has none of its own.
    pub fn or_kind(self, kind: StallKind) -> Self {
        match self {
            Self::Retriable(Stall {
                kind: StallKind::Failed,
                message,
            }) => Self::Retriable(Stall { kind, message }),
            other => other,
        }
    }
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Failed(message) => Self::Retriable(Stall::new(StallKind::Failed, message)),
            JobError::Unknown(unknown) => Self::Unknown(unknown),
        }
    }
}
