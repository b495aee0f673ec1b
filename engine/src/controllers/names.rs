//! The names that Sveltos draws or hashes.

use sha2::{Digest as _, Sha256};

use crate::Digest;

/// Up to 32 characters of `[0-9a-z]`, as in the names that Sveltos draws.
pub(super) fn random_text(draw: Digest, length: usize) -> String {
    draw.sha256().iter().take(length).filter_map(|byte| char::from_digit(u32::from(byte % 36), 36)).collect()
}

/// The SHA-256 of the text, in 64 hexadecimal digits.
pub(super) fn hashed(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
