//! Bringing back the state that is due.

use std::borrow::Cow;
use std::hash::Hash;
use std::io;

use transom_core::{TimeDomain, Timestamp};
use transom_state::split::{Needs, Span, Splitter};
use transom_state::{Backend, StateRow, Wake};

use super::{DiskBackend, Stored};
use crate::cached::{Cached, Loaded, Loader, due_at};
use crate::encoding::decode;
use crate::runs::{Group, Pass};

/// The callback of [`Backend::wake_due_with`].
type Waker<'a, S, K, R> = &'a mut dyn FnMut(&mut S, Timestamp, &K, &mut R) -> Wake;

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> DiskBackend<K, R> {
    /// The next wake time of the cache and the table.
    #[inline]
    pub(super) fn next_row_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.cache.next_wake(domain).into_iter().chain(self.loader.table.earliest(domain)).min()
    }

    #[inline]
    pub(super) fn next_pass(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.loader.runs.next_pass().filter(|_| domain == TimeDomain::Event)
    }

    /// Wakes the first of the rows in the cache and the table that are due by `until`.
    #[inline]
    pub(super) fn wake_rows<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        domain: TimeDomain,
        until: Timestamp,
        wake: &mut impl FnMut(&mut S, Timestamp, &K, &mut R) -> Wake,
    ) -> io::Result<()> {
        if self.loader.table.earliest(domain).is_some_and(|time| time <= until) {
            self.load_due(splitter, domain, until)?;
        }
        let limit = self.loader.table.earliest(domain).map_or(until, |time| time.min(until));
        let Ok(()) = self.cache.wake_due(domain, limit, |time, key, cached| {
            let wake = |splitter: &mut S, key: &K, row: &mut R| wake(splitter, time, key, row);
            self.loader.change(splitter, (key, cached), |_| Needs::Remainder, wake)
        });
        Ok(())
    }

    /// Loads the table's rows with the earliest wake times, which moves those wake times into the
    /// cache.
    #[inline(never)]
    fn load_due(
        &mut self,
        splitter: &mut dyn Splitter<R>,
        domain: TimeDomain,
        until: Timestamp,
    ) -> io::Result<()> {
        let limit = self.next_load_limit();
        let Loader { table, store, .. } = &mut self.loader;
        for key in table.take_due::<K>(&mut **store, domain, until, limit)? {
            let Ok(()) = self.cache.update(Cow::<K>::Owned(key), |key, cached| {
                let wakes = self.loader.touch(splitter, key, cached, Loaded::Remainder);
                (cached.in_table.wake_taken[domain], cached.is_dirty) = (true, true);
                wakes
            });
        }
        self.take_failure()
    }

    /// Makes the [`Pass`] that is due at `time`. The keys that have a piece due then are woken as
    /// they go by, because they need not fit in the cache.
    #[inline(never)]
    pub(super) fn make_pass<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        time: Timestamp,
        wake: Waker<'_, S, K, R>,
    ) -> io::Result<()> {
        self.spill_pieces(splitter)?;
        let room = self.options.row_bytes().saturating_sub(self.loader.bytes) / 2;
        let full = self.loader.bytes + room + room / 2;
        let mut pass = self.loader.runs.begin_pass(&mut *self.loader.store, time, room)?;
        let mut group = Group::default();
        while pass.merge.next_group(&mut *self.loader.store, &mut group)? {
            if group.records.iter().any(|record| record.span.due <= time) {
                self.wake_group(splitter, &group, time, wake)?;
            } else {
                let soon = if self.loader.bytes < full { pass.soon() } else { time };
                self.deal_out(splitter, &group, soon, &mut pass)?;
            }
            if self.needs_attention() {
                self.make_room(splitter)?;
            }
        }
        self.loader.runs.end_pass(&mut *self.loader.store, pass)
    }

    /// Adds the pieces of `group` to their key's row, and wakes the key.
    #[inline]
    fn wake_group<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        group: &Group,
        time: Timestamp,
        wake: Waker<'_, S, K, R>,
    ) -> io::Result<()> {
        let (key, mut joined) = (decode::<K>(group.key())?, Ok(()));
        let Self { cache, loader, .. } = self;
        // The buffers of windows that close are kept for reuse, until room is made.
        loader.bytes += 4 * group.bytes.len();
        let mut change = |key: &K, cached: &mut Cached<R>| {
            let join_and_wake = |splitter: &mut S, key: &K, row: &mut R| {
                joined = join_all(splitter, group, row);
                if joined.is_ok() { wake(splitter, time, key, row) } else { Wake::default() }
            };
            loader.change(splitter, (key, cached), |_| Needs::Remainder, join_and_wake)
        };
        // Most of these rows are empty afterwards, and never need an entry in the cache.
        let is_cached = matches!(cache.get(&key), Ok(Some(_)));
        let mut new = Cached::default();
        let wakes = if is_cached { Wake::default() } else { change(&key, &mut new) };
        if is_cached {
            let Ok(()) = cache.update(Cow::<K>::Owned(key), change);
        } else if !new.is_empty() {
            let Ok(()) = cache.update(Cow::<K>::Owned(key), |_, cached| {
                *cached = new;
                wakes
            });
        }
        joined
    }

    /// Joins the pieces of `group`. Of those that result, the cache gets what is due before `soon`,
    /// and `pass` keeps the rest.
    #[inline]
    fn deal_out(
        &mut self,
        splitter: &mut dyn Splitter<R>,
        group: &Group,
        soon: Timestamp,
        pass: &mut Pass,
    ) -> io::Result<()> {
        if let [only] = &group.records[..] {
            if only.span.due >= soon {
                return pass.keep(&mut *self.loader.store, only, &group.bytes);
            }
            return self.cache_piece(
                splitter,
                group.key(),
                only.span,
                decode(only.row(&group.bytes))?,
            );
        }
        let (mut row, mut pieces) = (R::default(), Vec::new());
        join_all(splitter, group, &mut row)?;
        splitter.split(&mut row, &mut |span, piece| pieces.push((span, piece)));
        pieces.into_iter().try_for_each(|(span, piece)| {
            if span.due >= soon {
                pass.keep_new(&mut *self.loader.store, span, group.key(), &piece)
            } else {
                self.cache_piece(splitter, group.key(), span, piece)
            }
        })
    }

    fn cache_piece(
        &mut self,
        mut splitter: &mut dyn Splitter<R>,
        key: &[u8],
        span: Span,
        piece: R,
    ) -> io::Result<()> {
        // The piece has just been joined with all that could overlap it.
        let needs = |_: &_| Needs::Nothing { due: Timestamp::MAX };
        let Ok(()) = self.cache.update(Cow::<K>::Owned(decode(key)?), |key, cached| {
            self.loader.change(&mut splitter, (key, cached), needs, |splitter, _, row| {
                splitter.join(row, piece);
                due_at(span.due)
            })
        });
        Ok(())
    }
}

#[inline]
fn join_all<R: Stored>(
    splitter: &mut (impl Splitter<R> + ?Sized),
    Group { bytes, records }: &Group,
    row: &mut R,
) -> io::Result<()> {
    records.iter().try_for_each(|record| decode(record.row(bytes)).map(|it| splitter.join(row, it)))
}
