use std::ops::Range;

use transom_core::ConfigError;
use xxhash_rust::xxh3::xxh3_64;

/// A division of all keys into groups, which are the unit in which state moves between workers.
///
/// A job's number of groups is fixed when it first starts, and is the most workers it can have.
///
/// ```
/// use transom_state::KeyGroups;
///
/// let groups = KeyGroups::DEFAULT;
/// let group = groups.group_of(b"\x03ada");
/// assert!(groups.groups_of(groups.worker_of(group, 3), 3).contains(&group));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "maxParallelism")]
pub struct KeyGroups(u32);

impl KeyGroups {
    /// 128 groups.
    pub const DEFAULT: Self = Self(128);

    /// `count` groups.
    pub fn new(count: u32) -> Result<Self, ConfigError> {
        let (setting, bounds) = ("number of key groups", "from 1 to 32768");
        let error = ConfigError::OutOfBounds { setting, bounds };
        if (1..=32768).contains(&count) { Ok(Self(count)) } else { Err(error) }
    }

    /// How many groups there are.
    pub fn count(self) -> u32 {
        self.0
    }

    /// The group of the key whose postcard encoding is `encoded_key`: the upper 32 bits of its XXH3
    /// hash, times the count, over 2^32. This is part of the snapshot format.
    #[inline]
    pub fn group_of(self, encoded_key: &[u8]) -> u32 {
        (((xxh3_64(encoded_key) >> 32) * u64::from(self.0)) >> 32) as u32
    }

    /// The worker that owns `group`, out of this many `workers`.
    #[inline]
    pub fn worker_of(self, group: u32, workers: usize) -> usize {
        group as usize * workers / self.0 as usize
    }

    /// The groups that `worker` owns, out of this many `workers`.
    ///
    /// # Panics
    /// If there are no workers.
    pub fn groups_of(self, worker: usize, workers: usize) -> Range<u32> {
        let first = |worker: usize| (worker * self.0 as usize).div_ceil(workers) as u32;
        first(worker)..first(worker + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_has_one_worker() {
        let groups = KeyGroups::DEFAULT;
        for workers in [1, 2, 3, 7, 128, 200] {
            let shares =
                (0..workers).flat_map(|w| groups.groups_of(w, workers).map(move |g| (g, w)));
            assert!(shares.eq((0..128).map(|group| (group, groups.worker_of(group, workers)))));
        }
    }

    #[test]
    fn the_hash_is_the_specified_one() {
        // XXH3 of no bytes is 0x2D06800538D394C2.
        assert_eq!(KeyGroups::new(256).unwrap().group_of(b""), 0x2D);
    }
}
