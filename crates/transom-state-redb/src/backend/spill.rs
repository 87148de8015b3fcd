//! Moving state out of the cache: pieces to a new run, and remainders to the table.

use std::hash::Hash;
use std::{io, mem};

use transom_state::split::Splitter;
use transom_state::{Backend, StateRow, Wake};

use super::{DiskBackend, MAX_LOAD, Stored};
use crate::cached::{Cache, Cached, Loaded, Loader};
use crate::encoding::encode;
use crate::eviction::{Eviction, Usage};
use crate::table::Batch;

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> DiskBackend<K, R> {
    /// Measures the cache. If it is nearly full, all pieces leave it, because no change has to read
    /// them back. If that is not enough, the least recently used rows follow.
    #[cold]
    pub(super) fn make_room(&mut self, splitter: &mut dyn Splitter<R>) -> io::Result<()> {
        self.take_failure()?;
        splitter.free_spares();
        let (budget, tick) = (self.options.row_bytes(), self.loader.tick);
        let (mut rows, mut bytes) = (0, 0);
        let Ok(()) = self.cache.update_all(|key, cached| {
            if cached.has_changed_unmeasured() {
                cached.remeasure(key);
            }
            (rows, bytes) = (rows + 1, bytes + cached.bytes());
            Wake::default()
        });
        self.load_limit = (budget / 16 / (bytes / rows.max(1)).max(1)).clamp(1, MAX_LOAD);
        let since = tick.wrapping_sub(mem::replace(&mut self.measured_at, tick));
        (self.loader.bytes, self.loader.reserved, self.loader.limit) = (bytes, 0, budget);
        if Eviction::is_needed(bytes, budget) {
            self.write_pieces(splitter)?;
        }
        if self.loader.bytes == 0 && rows > 0 {
            // As many keys are likely to come again, and fresh memory costs page faults.
            self.cache.clear();
            self.loader.bytes = (rows * Cache::<K, R>::BYTES_PER_KEY).min(budget - budget / 32);
            self.loader.reserved = self.loader.bytes;
            return Ok(());
        }
        if !Eviction::is_needed(self.loader.bytes, budget) {
            self.free_empty_rows();
            return Ok(());
        }
        let mut left = Vec::new();
        let Ok(()) = self.cache.for_each(|_, cached| {
            left.push(Usage { age: tick.wrapping_sub(cached.used), bytes: cached.bytes() as u32 });
        });
        let plan = Eviction::plan(left, budget, since);
        self.loader.limit = plan.limit;
        self.evict(&plan)
    }

    /// Moves all pieces from the cache to new runs, and frees their memory.
    pub(super) fn spill_pieces(&mut self, splitter: &mut dyn Splitter<R>) -> io::Result<()> {
        self.write_pieces(splitter).map(|()| self.free_empty_rows())
    }

    fn write_pieces(&mut self, splitter: &mut dyn Splitter<R>) -> io::Result<()> {
        if !splitter.splits() {
            return Ok(());
        }
        let Loader { store, runs, .. } = &mut self.loader;
        let (sorter, limit, mut result) = (&mut self.sorter, self.options.sort_bytes(), Ok(()));
        let (mut key_bytes, mut row_bytes, mut left) = (Vec::new(), Vec::new(), 0);
        let Ok(()) = self.cache.update_all(|key, cached| {
            key_bytes.clear();
            let mut is_first = true;
            let mut add = |span, piece: R| {
                if is_first {
                    encode(key, &mut key_bytes)?;
                }
                row_bytes.clear();
                encode(&piece, &mut row_bytes)?;
                sorter.push(span, &key_bytes, &row_bytes, mem::take(&mut is_first));
                if sorter.memory() < limit { Ok(()) } else { runs.push(&mut **store, sorter) }
            };
            splitter.split(&mut cached.row, &mut |span, piece| {
                if result.is_ok() {
                    result = add(span, piece);
                }
            });
            cached.loaded = cached.loaded.min(Loaded::Remainder);
            if !cached.is_empty() {
                cached.remeasure(key);
                left += cached.bytes();
            }
            Wake::default()
        });
        result?;
        runs.push(&mut **store, sorter)?;
        (self.loader.bytes, self.loader.reserved) = (left, 0);
        Ok(())
    }

    pub(super) fn free_empty_rows(&mut self) {
        self.cache.retain(|_, _, _| true);
        self.loader.bytes -= mem::take(&mut self.loader.reserved);
    }

    /// Writes back and drops the rows that `plan` does not keep. They must hold no pieces.
    pub(super) fn evict(&mut self, plan: &Eviction) -> io::Result<()> {
        let (mut batch, mut added, tick) = (Batch::default(), Ok(()), self.loader.tick);
        self.cache.retain(|key, cached @ Cached { row, used, is_dirty, in_table, .. }, wakes| {
            let stays = plan.keeps(tick.wrapping_sub(*used), cached.bytes());
            if !stays && *is_dirty && added.is_ok() {
                added = batch.add(key, (!row.is_empty()).then_some((wakes, row)), *in_table);
            }
            stays
        });
        (self.loader.bytes, self.loader.reserved) = (plan.kept_bytes, 0);
        added.and_then(|()| self.loader.table.write(&mut *self.loader.store, batch))
    }
}
