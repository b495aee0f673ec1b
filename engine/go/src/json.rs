//! Where Go's `encoding/json` and serde_json differ.

use serde_json::Value;

/// Why a text gave no value.
#[derive(Debug)]
pub enum Error {
    /// Go refuses it too.
    Invalid(serde_json::Error),
    /// Go allows deeper nesting.
    TooDeep,
    /// Go reads such an escape as a replacement character.
    HalfSurrogate,
}

/// Reads one value.
pub fn parse(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text).map_err(|error| {
        // serde_json tells these apart by its words alone. They never quote the text.
        let words = error.to_string();
        match () {
            () if words.contains("recursion limit") => Error::TooDeep,
            () if words.contains("surrogate") || words.contains("end of hex escape") => {
                Error::HalfSurrogate
            }
            () => Error::Invalid(error),
        }
    })
}

/// What becomes of `<`, `>` and `&`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Html {
    /// As by default.
    Escaped,
    /// As after `SetEscapeHTML(false)`.
    Kept,
}

/// JSON that serde_json wrote, with the further escapes that Go writes.
pub fn escape(mut json: String, html: Html) -> String {
    let escaped = if html == Html::Kept {
        "\u{2028}\u{2029}"
    } else {
        "\u{2028}\u{2029}<>&"
    };
    for letter in escaped.chars() {
        if json.contains(letter) {
            json = json.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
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
