//! Why a template gave no text. Messages never hold data values, which may be secrets.

/// Whose failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Sveltos would refuse the text.
    Parse,
    /// Sveltos would fail while rendering.
    Exec,
    /// The twin cannot tell what Sveltos would do.
    Unsupported,
    /// The template is past one of the twin's own limits.
    Limit,
}

/// A failure to parse or render.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    /// Whose failure it is.
    pub kind: ErrorKind,
    /// The line in the template text, from 1.
    pub line: u32,
    /// The character in that line, from 1.
    pub column: u32,
    /// What is wrong. It holds no data, except the text given to `fail`.
    pub message: String,
    /// The identifiers in `MgmtResources` that were read before the failure, sorted.
    pub resources_read: Vec<String>,
}

pub(crate) type Outcome<T> = Result<T, Fault>;

/// A failure on its way up. Boxed, to keep the evaluator's stack frames small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Detail>);

#[derive(Debug)]
struct Detail {
    kind: ErrorKind,
    message: String,
    offset: Option<usize>,
}

impl Fault {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Detail {
            kind,
            message,
            offset: None,
        }))
    }

    pub fn parse(offset: usize, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Parse, message.into()).at(offset)
    }

    pub fn exec(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Exec, message.into())
    }

    pub fn unsupported(what: &str) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("fleet-twin does not support {what}"),
        )
    }

    pub fn limit(message: String) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// Places the failure at a byte of the template, unless it has a place already.
    pub fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    pub fn calling(mut self, function: &str) -> Self {
        self.0.message = format!("error calling {function}: {}", self.0.message);
        self
    }

    pub fn into_error(self, text: &str, resources_read: Vec<String>) -> Error {
        let Detail {
            kind,
            message,
            offset,
        } = *self.0;
        let before = &text[..text.floor_char_boundary(offset.unwrap_or(0))];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let [line, column] = [line, column].map(|n| u32::try_from(n).unwrap_or(u32::MAX));
        Error {
            kind,
            line,
            column,
            message,
            resources_read,
        }
    }
}

/// Functions that swallow Go's errors must still pass on the twin's own.
pub(crate) trait Swallow<T> {
    fn or_swallow(self, instead: impl FnOnce(String) -> T) -> Outcome<T>;
}

impl<T> Swallow<T> for Outcome<T> {
    fn or_swallow(self, instead: impl FnOnce(String) -> T) -> Outcome<T> {
        match self {
            Err(fault) if fault.0.kind == ErrorKind::Exec => Ok(instead(fault.0.message)),
            other => other,
        }
    }
}
