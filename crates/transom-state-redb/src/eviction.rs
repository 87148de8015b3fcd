//! Choosing which rows to evict from a full cache.

/// The age and size of a cached row.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// Ticks since the row was last used.
    pub(crate) age: u32,
    pub(crate) bytes: u32,
}

/// Which rows stay in the cache. The default evicts all rows.
#[derive(Default)]
pub(crate) struct Eviction {
    /// Rows younger than this stay.
    age: u32,
    /// A recently used row that is larger than half of the budget. It stays in addition to the
    /// budget, because it would otherwise be written and read back for each change.
    oversized: Option<Usage>,
    pub(crate) kept_bytes: usize,
    /// The size to which the cache may grow after this eviction.
    pub(crate) limit: usize,
}

impl Eviction {
    /// Whether rows of so many `bytes` leave too little of `budget` free.
    pub(crate) fn is_needed(bytes: usize, budget: usize) -> bool {
        bytes > budget / 8 * 7
    }

    /// Keeps the most recently used rows, up to half of `budget`. Keeps all rows if no eviction
    /// [is needed](Self::is_needed). The previous plan was made `since` ticks ago.
    pub(crate) fn plan(mut rows: Vec<Usage>, budget: usize, since: u32) -> Self {
        rows.sort_unstable_by_key(|row| row.age);
        let oversized =
            rows.iter().position(|row| row.age <= since && row.bytes as usize > budget / 2);
        let oversized = oversized.map(|at| rows.remove(at));
        let total = bytes_of(&rows);
        let (mut age, mut kept) = (u32::MAX, total);
        if Self::is_needed(total, budget) {
            for peers in rows.chunk_by(|a, b| a.age == b.age).rev() {
                (age, kept) = (peers[0].age, kept - bytes_of(peers));
                if kept <= budget / 2 {
                    break;
                }
            }
        }
        let extra = bytes_of(oversized.as_slice());
        let limit = budget.saturating_add(extra + extra / 8);
        Self { age, oversized, kept_bytes: kept + extra, limit }
    }

    pub(crate) fn keeps(&self, age: u32, bytes: usize) -> bool {
        age < self.age
            || self.oversized.is_some_and(|it| it.age == age && bytes >= it.bytes as usize)
    }
}

fn bytes_of(rows: &[Usage]) -> usize {
    rows.iter().map(|row| row.bytes as usize).sum()
}
