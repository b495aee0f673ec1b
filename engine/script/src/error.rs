//! The error for a script that gave no answer. It says whether Sveltos would have given one.

/// Says whether Sveltos would fail too, or only the twin does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The script fails in Sveltos too.
    Script,
    /// The script uses something that is not modelled. Its outcome in Sveltos is unknown.
    Unsupported,
    /// The script went past a budget. Its outcome in Sveltos is unknown.
    Limit,
}

/// A script or rule that gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    pub kind: ErrorKind,
    /// The line within the script, from 1.
    pub line: Option<u32>,
    pub message: String,
}

impl Error {
    /// A failure that Sveltos has too.
    pub fn script(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Script,
            line: None,
            message: message.into(),
        }
    }

    /// The use of `feature`, which is not modelled.
    pub fn unsupported(feature: impl std::fmt::Display) -> Self {
        Self {
            kind: ErrorKind::Unsupported,
            line: None,
            message: format!("{feature} is not supported"),
        }
    }

    /// A budget that ran out.
    pub fn limit(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Limit,
            line: None,
            message: message.into(),
        }
    }

    pub(crate) fn at(self, line: Option<u32>) -> Self {
        Self {
            line: self.line.or(line),
            ..self
        }
    }
}
