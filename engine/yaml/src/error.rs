//! The error for a text that cannot be read.

/// Text that is not YAML, or is past a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    /// The line within the text that was read, from 1.
    pub line: u32,
    /// The cause never quotes the text, which may hold secrets.
    pub cause: String,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Syntax,
    Limit,
}

impl Error {
    pub(crate) fn syntax(cause: impl Into<String>) -> Self {
        Self {
            line: 1,
            cause: cause.into(),
            kind: Kind::Syntax,
        }
    }

    pub(crate) fn limit(cause: impl Into<String>) -> Self {
        Self {
            kind: Kind::Limit,
            ..Self::syntax(cause)
        }
    }

    pub(crate) fn at(self, line: u32) -> Self {
        Self { line, ..self }
    }

    /// Whether the text may well be YAML, but is past a limit.
    pub fn is_limit(&self) -> bool {
        self.kind == Kind::Limit
    }
}
