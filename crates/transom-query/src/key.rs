//! The operator's keys. A short one is stored in its row, which saves a cache miss for each event.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use ref_cast::RefCast;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use transom::aggregate::StableHash;
use transom_io::first_sixteen;

/// A key as a batch has it.
#[derive(Debug, Eq, RefCast)]
#[repr(transparent)]
pub(crate) struct KeyBytes([u8]);

/// A key as the operator stores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    /// Its length, and its bytes followed by zeros.
    Short(u8, [u8; SHORT]),
    Long(Box<[u8]>),
}

const SHORT: usize = 22;

impl KeyBytes {
    #[inline]
    pub(crate) fn new(bytes: &[u8]) -> &Self {
        Self::ref_cast(bytes)
    }
}

impl Key {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}

impl PartialEq for KeyBytes {
    /// Two overlapping parts cover the usual key, without a call to `memcmp`.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        match a.len() {
            length if length != b.len() => false,
            8..=16 => have_same_ends::<8>(a, b),
            17..=32 => have_same_ends::<16>(a, b),
            0..8 => first_sixteen(a) == first_sixteen(b),
            _ => a == b,
        }
    }
}

#[inline(always)]
fn have_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
    (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
}

impl Hash for KeyBytes {
    /// The hasher takes up to 16 bytes without a call.
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if let 17..=32 = self.0.len() {
            state.write_u128(first_sixteen(&self.0));
            state.write_u128(first_sixteen(&self.0[self.0.len() - 16..]));
        } else {
            state.write(&self.0);
        }
    }
}

/// Checkpoints hold sketches of these hashes: the bytes alone, without their length.
impl StableHash for KeyBytes {
    #[inline]
    fn stable_hash(&self, hasher: &mut impl Hasher) {
        hasher.write(&self.0);
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        KeyBytes::new(self.bytes()).hash(state);
    }
}

impl Borrow<KeyBytes> for Key {
    #[inline]
    fn borrow(&self) -> &KeyBytes {
        KeyBytes::new(self.bytes())
    }
}

impl ToOwned for KeyBytes {
    type Owned = Key;

    #[inline]
    fn to_owned(&self) -> Key {
        if self.0.len() > SHORT {
            return Key::Long(self.0.into());
        }
        let (mut bytes, rest) = ([0; SHORT], self.0.get(16..).unwrap_or_default());
        bytes[..16].copy_from_slice(&first_sixteen(&self.0).to_le_bytes());
        bytes[16..].copy_from_slice(&first_sixteen(rest).to_le_bytes()[..SHORT - 16]);
        Key::Short(self.0.len() as u8, bytes)
    }
}

/// As its bytes, by which the driver routes it.
impl Serialize for Key {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| KeyBytes::new(bytes).to_owned())
    }
}
