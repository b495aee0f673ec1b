//! Failures on their way between native code and the interpreter, which knows them only as text.

use crate::Error;

/// The script's name in error messages, as in gopher-lua.
pub(super) const CHUNK: &str = "<string>";

/// A failure inside native code.
pub(super) enum Fault {
    /// Found by the native code itself.
    Own(Error),
    /// Passing through from the interpreter.
    Lua(mlua::Error),
}

pub(super) type Outcome<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl From<mlua::Error> for Fault {
    fn from(error: mlua::Error) -> Self {
        Self::Lua(error)
    }
}

impl Fault {
    pub fn script(message: impl Into<String>) -> Self {
        Error::script(message).into()
    }

    pub fn unsupported(feature: impl std::fmt::Display) -> Self {
        Error::unsupported(feature).into()
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::Own(error) => error,
            Self::Lua(mlua::Error::CallbackError { cause, .. }) => {
                Self::Lua((*cause).clone()).into_error()
            }
            Self::Lua(mlua::Error::RuntimeError(text)) => {
                locate(text.split("\nstack traceback:").next().unwrap_or_default())
            }
            Self::Lua(other) => Error::limit(format!("the interpreter gave up: {other}")),
        }
    }
}

/// Reads the text of a Lua error, which may start with a position.
pub(super) fn locate(text: &str) -> Error {
    let position = text
        .strip_prefix(CHUNK)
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

/// The text that a script sees when it catches `error`.
pub(super) fn positioned(error: &Error) -> String {
    error.line.map_or_else(
        || error.message.clone(),
        |line| format!("{CHUNK}:{line}: {}", error.message),
    )
}
