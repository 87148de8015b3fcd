//! Bringing back the state that is due.

use std::borrow::Cow;
use std::hash::Hash;
use std::io;

use transom_core::{TimeDomain, Timestamp};
use transom_state::split::{Needs, Span, Splitter};
use transom_state::{Backend, StateRow, Wake};

use super::{DiskBackend, Stored};
use crate::cached::{Loaded, Loader, due_at};
use crate::encoding::{decode, encode};
use crate::runs::Group;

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

    /// Makes the [pass](crate::runs::Pass) that is due at `time`. The keys that have a piece due then are woken as
    /// they go by, because they need not fit in the cache.
    #[inline(never)]
    pub(super) fn make_pass<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        time: Timestamp,
        wake: Waker<'_, S, K, R>,
    ) -> io::Result<()> {
        self.spill_pieces(splitter)?;
        let room = (self.options.row_bytes().saturating_sub(self.loader.bytes)) / 2;
        let full = self.loader.bytes + room + room / 2;
        let mut pass = self.loader.runs.begin_pass(&mut *self.loader.store, time, room)?;
        let (mut group, mut pieces, mut bytes) = (Group::default(), Vec::new(), Vec::new());
        while pass.merge.next_group(&mut *self.loader.store, &mut group)? {
            let soon = if self.loader.bytes < full { pass.soon() } else { time };
            let is_wanted = |span: Span| span.due <= time || span.due < soon;
            let first = &group.records[0];
            if group.records.len() == 1 && !is_wanted(first.span) {
                pass.keep(&mut *self.loader.store, first, &group.bytes)?;
                continue;
            }
            join_group(splitter, &group, &mut pieces)?;
            let key = first.key(&group.bytes);
            for (span, piece) in pieces.extract_if(.., |(span, _)| !is_wanted(*span)) {
                bytes.clear();
                encode(&piece, &mut bytes)?;
                pass.keep_new(&mut *self.loader.store, span, key, &bytes)?;
            }
            if !pieces.is_empty() {
                self.deliver(splitter, decode(key)?, &mut pieces, time, wake);
            }
            if self.needs_attention() {
                self.make_room(splitter)?;
            }
        }
        self.loader.runs.end_pass(&mut *self.loader.store, pass)
    }

    /// Moves `pieces` into the row of `key`, and wakes it if one of them is due by `time`.
    #[inline]
    fn deliver<S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        key: K,
        pieces: &mut Vec<(Span, R)>,
        time: Timestamp,
        wake: Waker<'_, S, K, R>,
    ) {
        let due = pieces.iter().map(|(span, _)| span.due).fold(Timestamp::MAX, Ord::min);
        // These pieces have just been joined with all that could overlap them.
        let needs =
            if due <= time { Needs::Remainder } else { Needs::Nothing { due: Timestamp::MAX } };
        let Ok(()) = self.cache.update(Cow::<K>::Owned(key), |key, cached| {
            cached.loaded = cached.loaded.min(Loaded::Remainder);
            self.loader.change(
                splitter,
                (key, cached),
                |_| needs,
                |splitter, key, row| {
                    pieces.drain(..).for_each(|(_, piece)| splitter.join(row, piece));
                    if due <= time { wake(splitter, time, key, row) } else { due_at(due) }
                },
            )
        });
    }
}

/// Joins the records of `group`, and adds the pieces that result to `pieces`.
fn join_group<R: Stored + StateRow>(
    splitter: &mut dyn Splitter<R>,
    Group { bytes, records }: &Group,
    pieces: &mut Vec<(Span, R)>,
) -> io::Result<()> {
    if let [only] = &records[..] {
        pieces.push((only.span, decode(only.row(bytes))?));
        return Ok(());
    }
    let mut row = R::default();
    for record in records {
        splitter.join(&mut row, decode(record.row(bytes))?);
    }
    splitter.split(&mut row, &mut |span, piece| pieces.push((span, piece)));
    Ok(())
}
