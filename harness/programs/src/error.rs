//! The ways in which a render ends without objects: the input is broken or absent, or the twin cannot tell.

/// Why there is no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Sveltos would fail too: the chart or kustomization is broken. The message is one paragraph.
    #[error("{0}")]
    Failed(String),
    /// The repository answers, and does not have this version of the chart.
    #[error("{0}")]
    NotInRepository(String),
    /// What Sveltos would do is unknown.
    #[error("{cause}")]
    Unavailable {
        cause: String,
        /// What the user can do about it.
        help: String,
    },
}

impl Error {
    pub fn unavailable(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Unavailable {
            cause: cause.into(),
            help: help.into(),
        }
    }
}
