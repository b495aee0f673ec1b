//! Shared text and content digests: cheap to copy and to compare.

use std::borrow::{Borrow, Cow};
use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::prefetch::prefetch;

/// How many bytes of a name are compared as numbers.
const HEAD: usize = 16;
/// Up to this length a name is looked for among the recent ones.
const SHORT: usize = 32;
const RECENT_BITS: u32 = 9;

/// Immutable text that is shared rather than copied. It is one word wide, as events and tables are full of it.
/// It compares and hashes as its text does.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Name(Arc<Text>);

struct Text {
    /// The first bytes, padded with zeros, as a big-endian number. They settle most comparisons.
    head: u128,
    whole: Box<str>,
}

thread_local! {
    /// The short names that were made lately. Kinds, namespaces and labels are then one allocation each.
    /// Of two in one place the less shared makes way, so the names of a fleet's clusters do not push those out.
    static RECENT: RefCell<Vec<[Option<Name>; 2]>> = RefCell::new(vec![[None, None]; 1 << RECENT_BITS]);
}

impl Name {
    /// Out of line, so that the rest of a comparison is small enough to be inlined.
    #[inline(never)]
    fn cmp_past_head(&self, other: &Self) -> Ordering {
        match self.len().min(other.len()) {
            ..=HEAD => self.len().cmp(&other.len()),
            _ => self.as_bytes()[HEAD..].cmp(&other.as_bytes()[HEAD..]),
        }
    }

    fn new(text: Cow<'_, str>) -> Self {
        let (mut head, length) = ([0; HEAD], text.len().min(HEAD));
        head[..length].copy_from_slice(&text.as_bytes()[..length]);
        let head = u128::from_be_bytes(head);
        let allocate = |text: Cow<'_, str>| {
            Self(Arc::new(Text {
                head,
                whole: text.into(),
            }))
        };
        if text.len() > SHORT {
            return allocate(text);
        }
        let slot = scramble(scramble((head >> 64) as u64) ^ head as u64) >> (64 - RECENT_BITS);
        RECENT.with_borrow_mut(|recent| {
            let pair = &mut recent[slot as usize];
            let is_it = |name: &&Self| name.0.head == head && name.len() == text.len();
            if let Some(name) = pair
                .iter()
                .flatten()
                .filter(is_it)
                .find(|name| ***name == *text)
            {
                return name.clone();
            }
            let [one, other] = pair
                .each_ref()
                .map(|name| name.as_ref().map(|it| Arc::strong_count(&it.0)));
            pair[usize::from(other < one)]
                .insert(allocate(text))
                .clone()
        })
    }

    /// Starts loading what a clone or a comparison reads.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(&*self.0);
    }
}

impl Default for Name {
    fn default() -> Self {
        "".into()
    }
}

impl Ord for Name {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // In this form the usual outcomes take no branch, which a search would mispredict half of the time.
        if (self.0.head == other.0.head) & !Arc::ptr_eq(&self.0, &other.0) {
            return self.cmp_past_head(other);
        }
        self.0.head.cmp(&other.0.head)
    }
}

impl PartialOrd for Name {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.head == other.0.head && self.cmp_past_head(other).is_eq())
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (**self).hash(hasher);
    }
}

impl Deref for Name {
    type Target = str;
    #[inline]
    fn deref(&self) -> &str {
        &self.0.whole
    }
}

impl Borrow<str> for Name {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::new(text.into())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self::new(text.into())
    }
}

impl PartialEq<str> for Name {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        **self == *other
    }
}

impl PartialEq<&str> for Name {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        **self == **other
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl schemars::JsonSchema for Name {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    /// Scenario files read any scalar as text: `1.10` and `true` need no quotes there.
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number", "boolean"]})
    }
}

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
        Self(
            items
                .into_iter()
                .fold(0, |sum, item| sum.wrapping_add(item.0)),
        )
    }

    /// Widened to the 32 bytes in which Sveltos shows its hashes.
    pub fn sha256(self) -> [u8; 32] {
        <sha2::Sha256 as sha2::Digest>::digest(self.0.to_le_bytes()).into()
    }
}

/// Deserializes text through `FromStr`, so that a parse error keeps the text's position.
pub fn deserialize_parsed<'de, D, T>(
    deserializer: D,
    expecting: &'static str,
) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Visitor<T>(&'static str, PhantomData<T>);

    impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Visitor<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    deserializer.deserialize_str(Visitor(expecting, PhantomData))
}

/// The SplitMix64 output function.
#[inline]
pub fn scramble(word: u64) -> u64 {
    let mut word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_much_used_name_stays_one_allocation_among_many_others() {
        let uses = vec![Name::from("SveltosCluster"); 3];
        (0..10_000).for_each(|number| drop(Name::from(format!("edge-{number}"))));
        assert!(Arc::ptr_eq(&uses[0].0, &Name::from("SveltosCluster").0));
    }

    #[test]
    fn names_compare_and_hash_as_their_texts() {
        let stems = [
            "",
            "a",
            "abcdefg",
            "abcdefgh",
            "abcdefghijklmno",
            "abcdefghijklmnop",
            "abcdefghijklmnopq",
        ];
        let ends = ["", "\0", "\0\0", "\0a", "a", "b", "é"];
        let texts: Vec<String> = stems
            .iter()
            .flat_map(|stem| ends.map(|end| format!("{stem}{end}")))
            .collect();
        for one in &texts {
            assert_eq!(Digest::of(&Name::from(&**one)), Digest::of(one));
            for other in &texts {
                let names = (Name::from(&**one), Name::from(other.clone()));
                let compared = (names.0.cmp(&names.1), names.0 == names.1);
                assert_eq!(compared, (one.cmp(other), one == other), "{names:?}");
            }
        }
    }
}
