//! The differences between Go's `encoding/json` and serde_json.

use serde_json::Value;

/// The reason why a text could not be parsed.
#[derive(Debug)]
pub enum Error {
    /// Go refuses the text too.
    Invalid(serde_json::Error),
    /// The text is nested deeper than serde_json allows. Go allows deeper nesting.
    TooDeep,
    /// An escape is half of a surrogate pair. Go reads it as a replacement character.
    HalfSurrogate,
}

/// Reads one value.
pub fn parse(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text).map_err(|error| {
        // serde_json tells these errors apart only by its message, which never quotes the text.
        let message = error.to_string();
        if message.contains("recursion limit") {
            Error::TooDeep
        } else if message.contains("surrogate") || message.contains("end of hex escape") {
            Error::HalfSurrogate
        } else {
            Error::Invalid(error)
        }
    })
}

/// Whether `<`, `>` and `&` are escaped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Html {
    /// They are escaped, which is Go's default.
    Escaped,
    /// They are kept, as after `SetEscapeHTML(false)`.
    Kept,
}

/// Adds the further escapes that Go writes to JSON that serde_json wrote.
pub fn escape(mut json: String, html: Html) -> String {
    let escaped = if html == Html::Kept {
        "\u{2028}\u{2029}"
    } else {
        "\u{2028}\u{2029}<>&"
    };
    for character in escaped.chars() {
        if json.contains(character) {
            json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
        }
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_go_would_read_is_not_called_invalid() {
        assert!(matches!(parse(&"[".repeat(200)), Err(Error::TooDeep)));
        assert!(matches!(parse(r#""\ud800""#), Err(Error::HalfSurrogate)));
        assert!(matches!(parse(r#""\udc00""#), Err(Error::HalfSurrogate)));
        assert!(matches!(parse("surrogate"), Err(Error::Invalid(_))));
    }
}
