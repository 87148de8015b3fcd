//! The operator's keys. A short one is stored in its row, which saves a cache miss for each event.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use ref_cast::RefCast;
use smallvec::SmallVec;

/// A key as a batch has it.
#[derive(Debug, Eq, RefCast)]
#[repr(transparent)]
pub(crate) struct KeyBytes([u8]);

/// A key as the operator stores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key(SmallVec<[u8; 24]>);

impl KeyBytes {
    #[inline]
    pub(crate) fn new(bytes: &[u8]) -> &Self {
        Self::ref_cast(bytes)
    }
}

impl Key {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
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

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        KeyBytes::new(&self.0).hash(state);
    }
}

impl Borrow<KeyBytes> for Key {
    #[inline]
    fn borrow(&self) -> &KeyBytes {
        KeyBytes::new(&self.0)
    }
}

impl ToOwned for KeyBytes {
    type Owned = Key;

    fn to_owned(&self) -> Key {
        Key(SmallVec::from_slice(&self.0))
    }
}
