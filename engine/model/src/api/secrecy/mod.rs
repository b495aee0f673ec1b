//! Keeping Secret data out of every output.
//!
//! Whatever is rendered from a Secret is rendered a second time from a *decoy*: other data of the same shape.
//! What differs between the two came from the Secret, however a template has indented, encoded or split it.
//! The result is a [`Hidden`], which travels with the values or the object and masks them for output.

mod decoy;
mod differences;
mod embedded;
mod hidden;
mod public_words;
mod urls;

pub use decoy::{scramble, scramble_data};
pub(crate) use embedded::{mask_data, mask_embedded_secrets};
pub use fleet_twin_yaml::MASK;
pub use hidden::Hidden;
pub use public_words::PublicWords;
pub use urls::mask_url_passwords;

/// Whether output shows Secret data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecretVisibility {
    /// Each piece of Secret data is replaced by [`MASK`].
    Masked,
    Shown,
}

/// Converts the value of `--show-secrets`.
impl From<bool> for SecretVisibility {
    fn from(are_shown: bool) -> Self {
        if are_shown { Self::Shown } else { Self::Masked }
    }
}
