//! The names that Sveltos draws at random or hashes, and the validation of label values.

use fleet_twin_model::Digest;
use sha2::{Digest as _, Sha256};

/// Up to 32 characters of `[0-9a-z]`, as in the names that Sveltos draws.
pub(super) fn random_text(draw: Digest, length: usize) -> String {
    draw.sha256()
        .iter()
        .take(length)
        .filter_map(|byte| char::from_digit(u32::from(byte % 36), 36))
        .collect()
}

/// The SHA-256 of the text, in 64 hexadecimal digits.
pub(super) fn sha256_hex(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The error with which an API server rejects the label, if its value is invalid.
pub(super) fn label_error(key: &str, value: &str) -> Option<String> {
    let is_allowed = value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let rule = if value.len() > 63 {
        "must be no more than 63 characters"
    } else if !is_allowed || value.trim_matches(['-', '_', '.']) != value {
        "must consist of alphanumeric characters, '-', '_' or '.', and start and end with an alphanumeric one"
    } else {
        return None;
    };
    Some(format!(
        "metadata.labels: Invalid value {value:?} of {key}: {rule}"
    ))
}
