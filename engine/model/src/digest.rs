//! Digests, by which content is compared and cached.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// A fingerprint of some content, the same in every process.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Digest(pub u64);

impl Digest {
    /// The fingerprint of `content`.
    pub fn of<T: Hash + ?Sized>(content: &T) -> Self {
        let mut hasher = siphasher::sip::SipHasher13::new();
        content.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// The fingerprint of items whose order does not matter.
    pub fn of_set(items: impl IntoIterator<Item = Digest>) -> Self {
        let digests = items.into_iter().map(|item| item.0);
        Self(digests.fold(0, u64::wrapping_add))
    }

    /// Widens the digest to the 32 bytes in which Sveltos shows its hashes.
    pub fn sha256(self) -> [u8; 32] {
        <sha2::Sha256 as sha2::Digest>::digest(self.0.to_le_bytes()).into()
    }
}
