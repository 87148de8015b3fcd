//! Visiting all rows, or those that have changed.

use std::borrow::Cow;
use std::hash::Hash;
use std::io;

use transom_state::split::{Needs, Splitter, Whole};
use transom_state::{Backend, Change, Scope, StateRow, Wake};

use super::{DiskBackend, Stored};
use crate::DiskError;
use crate::cached::Loader;
use crate::changes::ChangedKeys;
use crate::encoding::decode;
use crate::eviction::Eviction;
use crate::runs::Merge;

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> DiskBackend<K, R> {
    pub(super) fn change_all(
        &mut self,
        change: &mut dyn FnMut(&K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        assert!(self.loader.runs.is_empty(), "the operator has woken every piece by now");
        if self.loader.table.is_empty() {
            let Ok(()) = self.cache.update_all(|key, cached| {
                let change = |_: &mut _, key: &K, row: &mut R| change(key, row);
                self.loader.change(&mut Whole, (key, cached), |_| Needs::Remainder, change)
            });
            return self.enforce_limit(&mut Whole);
        }
        self.evict(&Eviction::default()).map_err(|cause| self.error(cause))?;
        let mut last = None;
        loop {
            let rows = self.loader.table.rows_after(&mut *self.loader.store, last.as_deref());
            let mut rows = rows.map_err(|cause| self.error(cause))?;
            for (key, _) in &rows {
                let key = decode(key).map_err(|cause| self.error(cause))?;
                self.update(Cow::<K>::Owned(key), &mut *change)?;
            }
            let Some((key, _)) = rows.pop() else { return Ok(()) };
            last = Some(key);
        }
    }

    /// Makes each cached row the whole of its key's state, and begins to read the pieces of the
    /// other keys.
    fn read_pieces(&mut self, splitter: &mut dyn Splitter<R>) -> io::Result<Merge> {
        let Loader { table, runs, .. } = &self.loader;
        assert!(splitter.splits() || runs.is_empty(), "pieces need their splitter");
        if splitter.splits() && !(table.is_empty() && runs.is_empty()) {
            self.spill_pieces(splitter)?;
            self.evict(&Eviction::default())?;
        }
        let Loader { runs, store, .. } = &mut self.loader;
        runs.compact(&mut **store)?;
        runs.read(&mut **store)
    }

    /// See [`Backend::take_changes`].
    pub(super) fn visit_changes<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        scope: Scope,
        visit: &mut dyn FnMut(&K, Change<'_, R>),
    ) -> io::Result<()> {
        let mut keys = 0;
        let visit = &mut |_: &S, key: &K, row: &R| {
            keys += 1;
            visit(key, if row.is_empty() { Change::Removed } else { Change::Row(row) });
        };
        match self.loader.changed.take().filter(|_| scope == Scope::Changed) {
            None => self.visit_all(splitter, visit)?,
            Some(changed) => {
                let (all_keys, mut pieces) = (changed.all_keys, self.read_pieces(splitter)?);
                changed.try_for_each(|key| self.visit_one(splitter, &mut pieces, key, visit))?;
                keys = all_keys;
            }
        }
        self.free_empty_rows();
        let Ok(()) = self.cache.update_all(|_, cached| {
            cached.is_recorded = false;
            Wake::default()
        });
        self.loader.changed = Some(ChangedKeys::new(self.options.change_bytes(), keys));
        Ok(())
    }

    /// Visits `key`, even if it has no state. Keys must be visited in order.
    fn visit_one<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        pieces: &mut Merge,
        key: &[u8],
        visit: &mut dyn FnMut(&S, &K, &R),
    ) -> io::Result<()> {
        let decoded: K = decode(key)?;
        let Ok(cached) = self.cache.get(&decoded);
        if let Some(cached) = cached.filter(|cached| !cached.is_empty()) {
            visit(splitter, &decoded, &cached.row);
            return Ok(());
        }
        let Loader { table, store, .. } = &mut self.loader;
        let stored = if table.is_empty() { None } else { table.get(&mut **store, key)? };
        pieces.skip_to(&mut **store, key)?;
        self.visit_key(splitter, pieces, key, stored.map(|it| it.1).unwrap_or_default(), visit)
    }

    /// Calls `visit` with each key and all of its state.
    pub(super) fn visit_all<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        visit: &mut dyn FnMut(&S, &K, &R),
    ) -> io::Result<()> {
        let (mut pieces, mut last) = (self.read_pieces(splitter)?, None);
        let Ok(()) = self.cache.for_each(|key, cached| {
            if !cached.row.is_empty() {
                visit(splitter, key, &cached.row);
            }
        });
        loop {
            let rows = self.loader.table.rows_after(&mut *self.loader.store, last.as_deref())?;
            if rows.is_empty() {
                return self.visit_pieces(splitter, &mut pieces, None, visit);
            }
            for (key, record) in rows {
                self.visit_pieces(splitter, &mut pieces, Some(&key), visit)?;
                if let Ok(None) = self.cache.get(&decode::<K>(&key)?) {
                    let row = decode::<(Wake, R)>(&record)?.1;
                    self.visit_key(splitter, &mut pieces, &key, row, visit)?;
                }
                last = Some(key);
            }
        }
    }

    /// Visits the keys of `pieces` that sort before `end`.
    fn visit_pieces<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        pieces: &mut Merge,
        end: Option<&[u8]>,
        visit: &mut dyn FnMut(&S, &K, &R),
    ) -> io::Result<()> {
        let mut key = Vec::new();
        while let Some((record, bytes)) = pieces.peek()
            && end.is_none_or(|end| record.key(bytes) < end)
        {
            record.key(bytes).clone_into(&mut key);
            self.visit_key(splitter, pieces, &key, R::default(), visit)?;
        }
        Ok(())
    }

    /// Joins the next of `pieces` to `row` for as long as they are of `key`, and visits the row.
    fn visit_key<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        pieces: &mut Merge,
        key: &[u8],
        mut row: R,
        visit: &mut dyn FnMut(&S, &K, &R),
    ) -> io::Result<()> {
        while let Some((record, bytes)) = pieces.peek().filter(|(it, bytes)| it.key(bytes) == key) {
            splitter.join_copy(&mut row, decode(record.row(bytes))?);
            pieces.advance(&mut *self.loader.store)?;
        }
        visit(splitter, &decode(key)?, &row);
        Ok(())
    }
}
