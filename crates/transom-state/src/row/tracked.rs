//! A long row that records which of its namespaces change, so that a checkpoint need not write the
//! others.
//!
//! Only a checkpoint puts a row into this storage. Every method that hands out a state mutably, or
//! that removes one, goes through here.

use std::collections::VecDeque;
use std::ops::Bound::{Excluded, Unbounded};
use std::{mem, ptr};

use super::Storage::{Empty, Few, Tracked};
use super::search::search_all;
use super::{Row, Storage};
use crate::{Access, StateRow, prefetch};

/// A row of fewer entries is written whole. For such a row, the record would take too large a share
/// of its memory.
const LONG: usize = 32;

/// How many changed states are prefetched ahead of the one that is visited.
const AHEAD: usize = 8;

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
    touched: Vec<Touched<N>>,
    /// The length of `touched` at which its repeats are next removed.
    tidy_at: usize,
    /// The row's length when the record began. A longer log would cost more than writing the row.
    limit: usize,
    /// A row does not otherwise need `N: Clone`.
    clone: fn(&N) -> N,
}

/// A namespace, and the address that its state had. The address only saves a search: it may be out
/// of date, and is never read from.
type Touched<N> = (N, usize);

impl<N: Ord> Log<N> {
    /// A copy of `namespace`, if it is yet to be logged.
    #[inline]
    fn wants(&self, namespace: &N) -> Option<N> {
        let is_wanted = self.last.as_ref().is_some_and(|last| namespace <= last)
            && !self.touched.iter().rev().take(2).any(|(recent, _)| recent == namespace);
        is_wanted.then(|| (self.clone)(namespace))
    }

    #[inline]
    fn push<S>(&mut self, namespace: Option<N>, state: *const S) {
        let Some(namespace) = namespace else { return };
        self.touched.push((namespace, state.addr()));
        if self.touched.len() >= self.tidy_at {
            self.tidy();
        }
    }

    #[inline]
    fn touch<S>(&mut self, namespace: &N, state: &S) {
        self.push(self.wants(namespace), state);
    }

    /// Logs a namespace that has no state, or whose state is about to move.
    #[inline]
    fn touch_name(&mut self, namespace: &N) {
        self.push(self.wants(namespace), ptr::null::<()>());
    }

    fn tidy(&mut self) {
        // The stable sort takes the part that is sorted already as one run.
        self.touched.sort_by(|a, b| a.0.cmp(&b.0));
        self.touched.dedup_by(|a, b| a.0 == b.0);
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
        self.row.get_early_mut(namespace).inspect(|state| self.log.touch(namespace, &**state))
    }

    #[inline(never)]
    pub(super) fn get_or_insert_with(
        &mut self,
        namespace: N,
        create: impl FnOnce() -> S,
    ) -> &mut S {
        let wanted = self.log.wants(&namespace);
        let state = self.row.get_or_insert_with(namespace, create);
        self.log.push(wanted, state);
        state
    }

    /// The caller must check whether the row has become empty.
    #[inline(never)]
    pub(super) fn remove(&mut self, namespace: &N) -> Option<S> {
        self.row.remove(namespace).inspect(|_| self.log.touch_name(namespace))
    }

    #[inline(never)]
    pub(super) fn recent_mut(&mut self, fits: impl Fn(&N) -> bool) -> Option<(&N, &mut S)> {
        self.row.recent_mut(fits).inspect(|(namespace, state)| self.log.touch(namespace, &**state))
    }

    #[inline(never)]
    pub(super) fn rename_last(
        &mut self,
        rename: impl FnOnce(&N) -> Option<N>,
    ) -> Option<(N, &N, &mut S)> {
        self.row.rename_last(rename).inspect(|(old, new, state)| {
            self.log.touch_name(old);
            self.log.touch(new, &**state);
        })
    }

    #[inline(never)]
    pub(super) fn merge_namespaces(
        &mut self,
        target: N,
        sources: &[N],
        merge: impl FnMut(&mut S, S),
    ) -> Option<&mut S> {
        sources.iter().chain([&target]).for_each(|namespace| self.log.touch_name(namespace));
        self.row.merge_namespaces(target, sources, merge)
    }
}

impl<S> TrackedRow<i64, S, ()> {
    #[inline(never)]
    pub(super) fn get_numbered_mut(&mut self, number: i64) -> Option<&mut S> {
        self.row.get_numbered_mut(number).inspect(|state| self.log.touch(&number, &**state))
    }
}

impl<N, S, Cache> Row<N, S, Cache> {
    /// The storage that has the entries. It is never `Tracked`.
    #[inline(always)]
    pub(super) fn entries(&self) -> &Storage<N, S, Cache> {
        match &self.0 {
            Tracked(tracked) => {
                std::hint::cold_path();
                &tracked.row.0
            }
            other => other,
        }
    }

    /// See [`StateRow::prefetch_changes`](crate::StateRow::prefetch_changes).
    #[inline]
    pub(super) fn prefetch_record(&self, depth: usize) {
        match (&self.0, depth) {
            (Few(few, _), 0) => prefetch(ptr::from_ref(&few[0]).cast::<[(N, S); 4]>()),
            (Tracked(tracked), 0) => prefetch(&raw const **tracked),
            (Tracked(tracked), 1) => {
                prefetch(tracked.log.touched.as_ptr());
                tracked.row.prefetch(Access::Update);
            }
            (Tracked(tracked), _) => {
                tracked.log.touched.iter().take(AHEAD).for_each(prefetch_touched::<N, S>);
            }
            _ => {}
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
        let (last, limit) = (self.last().map(|(last, _)| last.clone()), self.len());
        let log = Log { last, touched: Vec::new(), tidy_at: 8, limit, clone: N::clone };
        self.0 = match (mem::replace(&mut self.0, Empty), limit >= LONG) {
            (Tracked(mut tracked), true) => {
                tracked.log = log;
                Tracked(tracked)
            }
            (Tracked(tracked), false) => tracked.row.0,
            (other, true) => Tracked(Box::new(TrackedRow { row: Self(other), log })),
            (other, false) => other,
        };
    }

    /// Whether the row knows which of its namespaces have changed.
    pub fn has_record(&mut self) -> bool {
        let Tracked(tracked) = &mut self.0 else { return false };
        tracked.log.tidy();
        tracked.log.last.is_some()
    }

    /// Calls `visit` with each namespace that may have changed since
    /// [`record_changes`](Self::record_changes), and with its state unless it has been removed. The
    /// row must [have a record](Self::has_record).
    pub fn for_each_change(&self, mut visit: impl FnMut(&N, Option<&S>)) {
        let Tracked(tracked) = &self.0 else { return };
        let TrackedRow { row, log: Log { last, touched, .. } } = &**tracked;
        let mut moved = Vec::new();
        for (index, (namespace, address)) in touched.iter().enumerate() {
            touched.get(index + AHEAD).into_iter().for_each(prefetch_touched::<N, S>);
            match &row.0 {
                Few(few, _) => match entry_at(few, *address).filter(|it| it.0 == *namespace) {
                    Some((_, state)) => visit(namespace, Some(state)),
                    None => moved.push(namespace),
                },
                _ => visit(namespace, row.get(namespace)),
            }
        }
        if let Few(few, _) = &row.0 {
            search_all(few, &moved, &mut visit);
        }
        let new = last.iter().flat_map(|last| row.range((Excluded(last), Unbounded)));
        new.for_each(|(namespace, state)| visit(namespace, Some(state)));
    }
}

/// The entry of `few` that covers `address`.
#[inline]
fn entry_at<T>(few: &VecDeque<T>, address: usize) -> Option<&T> {
    let (front, back) = few.as_slices();
    let index = |part: &[T]| address.wrapping_sub(part.as_ptr().addr()) / size_of::<T>().max(1);
    front.get(index(front)).or_else(|| back.get(index(back)))
}

/// Prefetches a state, and the namespace on either side of it.
#[inline(always)]
fn prefetch_touched<N, S>(&(_, address): &Touched<N>) {
    prefetch(ptr::without_provenance::<(N, S, N)>(address.wrapping_sub(size_of::<N>())));
}
