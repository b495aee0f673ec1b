//! Errors that pass between native code and the interpreter, which knows them only as text.

use crate::Error;

/// The script's name in error messages, as in gopher-lua.
pub(super) const CHUNK_NAME: &str = "<string>";

/// A failure inside native code.
pub(super) enum NativeError {
    /// The native code found the error itself.
    Native(Error),
    /// The error comes from the interpreter.
    Lua(mlua::Error),
}

pub(super) type NativeResult<T> = Result<T, NativeError>;

impl From<Error> for NativeError {
    fn from(error: Error) -> Self {
        Self::Native(error)
    }
}

impl From<mlua::Error> for NativeError {
    fn from(error: mlua::Error) -> Self {
        Self::Lua(error)
    }
}

impl NativeError {
    pub fn script(message: impl Into<String>) -> Self {
        Error::script(message).into()
    }

    pub fn unsupported(feature: impl std::fmt::Display) -> Self {
        Error::unsupported(feature).into()
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::Native(error) => error,
            Self::Lua(mlua::Error::CallbackError { cause, .. }) => {
                Self::Lua((*cause).clone()).into_error()
            }
            Self::Lua(mlua::Error::RuntimeError(text)) => {
                parse_message(text.split("\nstack traceback:").next().unwrap_or_default())
            }
            Self::Lua(other) => Error::limit(format!("the interpreter gave up: {other}")),
        }
    }
}

/// Reads the text of a Lua error, which may start with a position.
pub(super) fn parse_message(text: &str) -> Error {
    let position = text
        .strip_prefix(CHUNK_NAME)
        .and_then(|rest| rest.strip_prefix(':')?.split_once(": "));
    let (line, message) =
        position.map_or((None, text), |(line, message)| (line.parse().ok(), message));
    let error = if message.ends_with("stack overflow") || message == "not enough memory" {
        Error::limit(message)
    } else if message.starts_with("attempt to yield across") {
        Error::unsupported("yielding across pcall or a library function")
    } else {
        Error::script(message)
    };
    error.at(line)
}

/// Returns the text that a script sees when it catches `error`.
pub(super) fn format_message(error: &Error) -> String {
    error.line.map_or_else(
        || error.message.clone(),
        |line| format!("{CHUNK_NAME}:{line}: {}", error.message),
    )
}
