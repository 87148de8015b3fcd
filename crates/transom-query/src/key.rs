//! The operator's keys. A short one is stored in its row, which saves a cache miss for each event.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use ref_cast::RefCast;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use transom::aggregate::StableHash;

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
    /// Two overlapping words cover the usual key, without a call to `memcmp`.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        match a.len() {
            length if length != b.len() => false,
            8..=16 => {
                (a.first_chunk::<8>() == b.first_chunk()) & (a.last_chunk::<8>() == b.last_chunk())
            }
            0 => true,
            _ => a == b,
        }
    }
}

impl Hash for KeyBytes {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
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

    fn to_owned(&self) -> Key {
        let mut bytes = [0; SHORT];
        let Some(used) = bytes.get_mut(..self.0.len()) else { return Key::Long(self.0.into()) };
        used.copy_from_slice(&self.0);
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
