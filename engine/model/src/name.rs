//! Shared text that is cheap to clone and to compare.

use std::borrow::{Borrow, Cow};
use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use crate::prefetch::prefetch;
use crate::random::split_mix;

/// The number of leading bytes of a name that are compared as one integer.
const HEAD: usize = 16;
/// A name up to this length is looked up in [`RECENT`] before it is allocated.
const MAX_CACHED_LENGTH: usize = 32;
/// [`RECENT`] has two to the power of this many slots.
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
    /// A cache of recently made short names, so that a kind, a namespace or a label is one allocation.
    /// Each slot holds two names. A new one evicts the less shared, so cluster names do not push the common ones out.
    static RECENT: RefCell<Vec<[Option<Name>; 2]>> = RefCell::new(vec![[None, None]; 1 << RECENT_BITS]);
}

impl Name {
    /// Compares names whose heads are equal. It is out of line, so that the rest of a comparison can be inlined.
    #[inline(never)]
    fn cmp_past_head(&self, other: &Self) -> Ordering {
        match self.len().min(other.len()) {
            ..=HEAD => self.len().cmp(&other.len()),
            _ => self.as_bytes()[HEAD..].cmp(&other.as_bytes()[HEAD..]),
        }
    }

    fn new(text: Cow<'_, str>) -> Self {
        let length = text.len().min(HEAD);
        let mut head = [0; HEAD];
        head[..length].copy_from_slice(&text.as_bytes()[..length]);
        let head = u128::from_be_bytes(head);
        let allocate = |text: Cow<'_, str>| {
            Self(Arc::new(Text {
                head,
                whole: text.into(),
            }))
        };
        if text.len() > MAX_CACHED_LENGTH {
            return allocate(text);
        }
        let slot = split_mix(split_mix((head >> 64) as u64) ^ head as u64) >> (64 - RECENT_BITS);
        RECENT.with_borrow_mut(|recent| {
            let pair = &mut recent[slot as usize];
            for name in pair.iter().flatten() {
                if name.0.head == head && **name == *text {
                    return name.clone();
                }
            }
            // An empty entry has no count, and `None` is less than any count.
            let share_count =
                |entry: &Option<Self>| entry.as_ref().map(|name| Arc::strong_count(&name.0));
            let evicted = usize::from(share_count(&pair[1]) < share_count(&pair[0]));
            pair[evicted].insert(allocate(text)).clone()
        })
    }

    /// Prefetches the memory that a clone or a comparison reads.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Digest;

    #[test]
    fn a_much_used_name_stays_one_allocation_among_many_others() {
        let uses = vec![Name::from("SveltosCluster"); 3];
        for number in 0..10_000 {
            drop(Name::from(format!("edge-{number}")));
        }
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
