//! Which rows leave a full cache.

/// A cached row.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// Ticks since it was last used.
    pub(crate) age: u32,
    pub(crate) bytes: u32,
}

/// The default keeps nothing.
#[derive(Default)]
pub(crate) struct Eviction {
    /// Younger rows stay.
    age: u32,
    /// So does this one, on top of the budget. It would otherwise go and come back with each change.
    giant: Option<Usage>,
    pub(crate) kept_bytes: usize,
    pub(crate) mean_bytes: usize,
    /// The size to which the cache may then grow.
    pub(crate) limit: usize,
}

impl Eviction {
    /// Keeps the rows used last that fill half of `budget`, or all if they leave room to grow. The
    /// plan before was made `since` ticks ago.
    pub(crate) fn plan(mut rows: Vec<Usage>, budget: usize, since: u32) -> Self {
        rows.sort_unstable_by_key(|row| row.age);
        let giant = rows.iter().position(|row| row.age <= since && row.bytes as usize > budget / 2);
        let giant = giant.map(|at| rows.remove(at));
        let total = bytes_of(&rows);
        let (mut age, mut kept) = (u32::MAX, total);
        if total > budget / 8 * 7 {
            for peers in rows.chunk_by(|a, b| a.age == b.age).rev() {
                (age, kept) = (peers[0].age, kept - bytes_of(peers));
                if kept <= budget / 2 {
                    break;
                }
            }
        }
        let extra = bytes_of(giant.as_slice());
        let mean_bytes = (total + extra) / (rows.len() + giant.iter().len()).max(1);
        let limit = budget.saturating_add(extra + extra / 8);
        Self { age, giant, kept_bytes: kept + extra, mean_bytes, limit }
    }

    pub(crate) fn keeps(&self, age: u32, bytes: impl FnOnce() -> usize) -> bool {
        age < self.age || self.giant.is_some_and(|it| it.age == age && bytes() >= it.bytes as usize)
    }
}

fn bytes_of(rows: &[Usage]) -> usize {
    rows.iter().map(|row| row.bytes as usize).sum()
}
