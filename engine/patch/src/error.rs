//! The one error of this crate.

/// A patch or target that is malformed, or that does not fit an object.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The line within the patch text, from 1.
    pub line: Option<u32>,
    /// The message may name an object and a field. It never gives a value, which may be secret.
    pub message: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            line: None,
            message: message.into(),
        }
    }

    pub(crate) fn at(self, line: u32) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }

    /// Puts the name of the object or field in front of the message.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self {
            message: format!("{subject}: {}", self.message),
            ..self
        }
    }
}
