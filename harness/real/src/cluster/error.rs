//! Why a call to a cluster failed.

use std::time::Duration;

/// A failed call. Its text holds no credential.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The API server answered, and refused.
    #[error("{message}")]
    Refused {
        /// The HTTP status.
        code: u16,
        message: String,
    },
    /// The cluster has no such kind, in the words that Kubernetes's own clients use.
    #[error("no matches for kind \"{kind}\" in version \"{api_version}\"")]
    NotServed {
        /// The group, with the version if one was asked for.
        api_version: String,
        kind: String,
    },
    /// No answer came in time.
    #[error("the API server did not answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    /// The call did not get through.
    #[error("{0}")]
    Unreachable(String),
}

impl Error {
    /// The HTTP status of a refusal.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the same call may work in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::TimedOut(_)
                | Self::Unreachable(_)
                | Self::Refused {
                    code: 429 | 500..,
                    ..
                }
        )
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        let causes = || {
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                error.source()
            })
        };
        // Such an error quotes what a credential plugin printed, which may be a token.
        if causes().any(|cause| cause.is::<kube::client::AuthError>()) {
            return Self::Unreachable("the kubeconfig's credentials could not be obtained".into());
        }
        match &error {
            kube::Error::Api(status) => Self::Refused {
                code: status.code,
                message: status.message.clone(),
            },
            kube::Error::SerdeError(_) => {
                Self::Unreachable("the answer is not a Kubernetes API server's".into())
            }
            _ => Self::Unreachable(causes().last().map(ToString::to_string).unwrap_or_default()),
        }
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Refused {
            code: 400,
            message: error.to_string(),
        }
    }
}
