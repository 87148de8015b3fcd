//! A long row that records which of its namespaces change, so that a checkpoint need not write the
//! others.
//!
//! Only a checkpoint puts a row into this storage. Every method that hands out a state mutably, or
//! that removes one, goes through here.

use std::mem;
use std::ops::Bound::{Excluded, Unbounded};

use super::Storage::{Empty, Few, Tracked};
use super::search::search_all;
use super::{Row, Storage};
use crate::prefetch;

/// A row of fewer entries is written whole. For such a row, the record would take too large a share
/// of its memory.
pub(crate) const LONG: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct TrackedRow<N, S, Cache> {
    /// It is never empty, and not itself tracked.
    pub(super) row: Row<N, S, Cache>,
    log: Log<N>,
}

#[derive(Clone, Debug)]
struct Log<N> {
    /// The last namespace when the record began. All later ones are new, so a row that only grows
    /// at its end logs nothing. It is `None` once the record has been given up.
    last: Option<N>,
    /// The namespaces up to `last` that may have been changed, added or removed, with repeats.
    touched: Vec<N>,
    /// The length of `touched` at which its repeats are next removed.
    tidy_at: usize,
    /// The row's length when the record began. A longer log would cost more than writing the row.
    limit: usize,
    /// A row does not otherwise need `N: Clone`.
    clone: fn(&N) -> N,
}

impl<N: Ord> Log<N> {
    #[inline]
    fn touch(&mut self, namespace: &N) {
        if self.last.as_ref().is_some_and(|last| namespace <= last)
            && !self.touched.iter().rev().take(2).any(|recent| recent == namespace)
        {
            self.touched.push((self.clone)(namespace));
            if self.touched.len() >= self.tidy_at {
                self.tidy();
            }
        }
    }

    #[cold]
    fn tidy(&mut self) {
        // The stable sort takes the part that is sorted already as one run.
        self.touched.sort();
        self.touched.dedup();
        self.tidy_at = 2 * self.touched.len() + 8;
        if self.touched.len() > self.limit {
            (self.last, self.touched) = (None, Vec::new());
        }
    }
}

/// The methods of [`Row`]. They are not inlined, so that they add little code to those of other rows.
impl<N: Ord, S, Cache: Default> TrackedRow<N, S, Cache> {
    #[inline(never)]
    pub(super) fn cache(&mut self) -> Option<&mut Cache> {
        self.row.cache()
    }

    #[inline(never)]
    pub(super) fn get_mut(&mut self, namespace: &N) -> Option<&mut S> {
        self.row.get_early_mut(namespace).inspect(|_| self.log.touch(namespace))
    }

    #[inline(never)]
    pub(super) fn get_or_insert_with(
        &mut self,
        namespace: N,
        create: impl FnOnce() -> S,
    ) -> &mut S {
        self.log.touch(&namespace);
        self.row.get_or_insert_with(namespace, create)
    }

    /// The caller must check whether the row has become empty.
    #[inline(never)]
    pub(super) fn remove(&mut self, namespace: &N) -> Option<S> {
        self.row.remove(namespace).inspect(|_| self.log.touch(namespace))
    }

    #[inline(never)]
    pub(super) fn recent_mut(&mut self, fits: impl Fn(&N) -> bool) -> Option<(&N, &mut S)> {
        self.row.recent_mut(fits).inspect(|(namespace, _)| self.log.touch(namespace))
    }

    #[inline(never)]
    pub(super) fn rename_last(
        &mut self,
        rename: impl FnOnce(&N) -> Option<N>,
    ) -> Option<(N, &N, &mut S)> {
        self.row.rename_last(rename).inspect(|(old, new, _)| {
            self.log.touch(old);
            self.log.touch(new);
        })
    }

    #[inline(never)]
    pub(super) fn merge_namespaces(
        &mut self,
        target: N,
        sources: &[N],
        merge: impl FnMut(&mut S, S),
    ) -> Option<&mut S> {
        sources.iter().chain([&target]).for_each(|namespace| self.log.touch(namespace));
        self.row.merge_namespaces(target, sources, merge)
    }
}

impl<S> TrackedRow<i64, S, ()> {
    #[inline(never)]
    pub(super) fn get_numbered_mut(&mut self, number: i64) -> Option<&mut S> {
        self.row.get_numbered_mut(number).inspect(|_| self.log.touch(&number))
    }
}

impl<N, S, Cache> Row<N, S, Cache> {
    /// The storage that has the entries. It is never `Tracked`.
    #[inline(always)]
    pub(super) fn entries(&self) -> &Storage<N, S, Cache> {
        match &self.0 {
            Tracked(tracked) => &tracked.row.0,
            other => other,
        }
    }
}

#[doc(hidden)]
impl<N: Ord + Clone, S, Cache: Default> Row<N, S, Cache> {
    /// The length from which a row records its changes.
    pub const LONG: usize = LONG;

    /// Whether the row is long, or was when [`record_changes`](Self::record_changes) was last
    /// called.
    #[inline]
    pub fn is_long(&self) -> bool {
        matches!(self.0, Tracked(_)) || self.len() >= LONG
    }

    /// Starts a new record of changes if the row is long, and otherwise stops recording.
    pub fn record_changes(&mut self) {
        let row = match mem::replace(&mut self.0, Empty) {
            Tracked(tracked) => tracked.row,
            other => Self(other),
        };
        if row.len() < LONG {
            *self = row;
            return;
        }
        let (last, limit) = (row.last().map(|(last, _)| last.clone()), row.len());
        let log = Log { last, touched: Vec::new(), tidy_at: 8, limit, clone: N::clone };
        self.0 = Tracked(Box::new(TrackedRow { row, log }));
    }

    /// The namespaces that may have changed since [`record_changes`](Self::record_changes), in
    /// order, each with its state unless it has been removed. `None` if the row has no record.
    pub fn changes(&mut self) -> Option<impl Iterator<Item = (&N, Option<&S>)>> {
        let Tracked(tracked) = &mut self.0 else { return None };
        tracked.log.tidy();
        let TrackedRow { row, log } = &**tracked;
        let new = row.range((Excluded(log.last.as_ref()?), Unbounded));
        let states = match &row.0 {
            Few(few, _) => search_all(few, &log.touched),
            _ => log.touched.iter().map(|it| row.get(it).inspect(|&it| prefetch(it))).collect(),
        };
        let touched = log.touched.iter().zip(states);
        Some(touched.chain(new.map(|(namespace, state)| (namespace, Some(state)))))
    }
}
