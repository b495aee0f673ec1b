//! Errors from parsing and rendering. Messages never hold data values, which may be secrets.

/// Says whether Sveltos would fail too, or only the twin does.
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
    pub kind: ErrorKind,
    /// The line in the template text, from 1.
    pub line: u32,
    /// The character in that line, from 1.
    pub column: u32,
    /// The message holds no data, except the text given to `fail`.
    pub message: String,
    /// The identifiers in `MgmtResources` that were read before the failure, sorted.
    pub resources_read: Vec<String>,
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error inside this crate. It knows at most a byte offset, and becomes an [`Error`] with a line
/// and column on its way out. It is boxed to keep the evaluator's stack frames small.
#[derive(Debug)]
pub(crate) struct Failure(Box<FailureDetail>);

#[derive(Debug)]
struct FailureDetail {
    kind: ErrorKind,
    message: String,
    offset: Option<usize>,
}

impl Failure {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(FailureDetail {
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

    pub fn unsupported(feature: &str) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("fleet-twin does not support {feature}"),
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

    pub fn in_function(mut self, function: &str) -> Self {
        self.0.message = format!("error calling {function}: {}", self.0.message);
        self
    }

    pub fn into_error(self, text: &str, resources_read: Vec<String>) -> Error {
        let FailureDetail {
            kind,
            message,
            offset,
        } = *self.0;
        let before = &text[..text.floor_char_boundary(offset.unwrap_or(0))];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Error {
            kind,
            line: u32::try_from(line).unwrap_or(u32::MAX),
            column: u32::try_from(column).unwrap_or(u32::MAX),
            message,
            resources_read,
        }
    }
}

/// Replaces an error that Go would raise with a fallback value, as many template functions do. The
/// twin's own errors still pass through.
pub(crate) trait Swallow<T> {
    fn or_swallow(self, fallback: impl FnOnce(String) -> T) -> Result<T>;
}

impl<T> Swallow<T> for Result<T> {
    fn or_swallow(self, fallback: impl FnOnce(String) -> T) -> Result<T> {
        match self {
            Err(failure) if failure.0.kind == ErrorKind::Exec => Ok(fallback(failure.0.message)),
            other => other,
        }
    }
}
