//! Finds the result of each row of a table, by the row's key and time.

use std::panic::resume_unwind;
use std::thread;

use hashbrown::HashMap;
use smallvec::SmallVec;
use transom::Timestamp;
use transom_io::arrow_array::RecordBatch;
use transom_io::{Chunk, Reader};
use transom_timely::RunError;

use crate::error::Error;
use crate::interrupt::Interrupt;

/// In place of the key or the result of a row that has none.
pub(super) const NONE: u32 = u32::MAX;

/// The number of each key, from 0.
type KeyNumbers = HashMap<SmallVec<[u8; 16]>, u32>;

#[inline]
fn number_of(key: &[u8], numbers: &mut KeyNumbers) -> u32 {
    numbers.get(key).copied().unwrap_or_else(|| {
        let next = numbers.len() as u32;
        numbers.insert(SmallVec::from_slice(key), next);
        next
    })
}

/// The times and the keys of one chunk.
pub(super) struct Rows {
    times: Vec<Timestamp>,
    keys: Vec<u32>,
}

impl Rows {
    fn read(chunk: Chunk, numbers: &mut KeyNumbers) -> Result<Self, Error> {
        let (batch, _) = chunk.decode()?;
        let key = |row| match batch.filtered.get(row) {
            Some(true) => NONE,
            _ => number_of(batch.key(row), numbers),
        };
        Ok(Self {
            keys: (0..batch.times().len()).map(key).collect(),
            times: batch.times().to_vec(),
        })
    }
}

/// The time and the key of each row of a table.
#[derive(Default)]
pub(super) struct Located {
    chunks: Vec<Rows>,
    /// The number of each chunk's first row.
    starts: Vec<u32>,
    keys: usize,
}

impl Located {
    pub(super) fn read(
        mut reader: Reader,
        workers: usize,
        interrupt: &Interrupt,
    ) -> Result<Self, Error> {
        let chunks = std::iter::from_fn(|| reader.next_chunk().transpose());
        let shares = in_parallel(&chunks.collect::<Result<Vec<_>, _>>()?, workers, |chunks| {
            let mut numbers = KeyNumbers::new();
            let read = |chunk: &Chunk| {
                interrupt.check().and_then(|()| Rows::read(chunk.clone(), &mut numbers))
            };
            Ok((chunks.iter().map(read).collect::<Result<Vec<_>, _>>()?, numbers))
        })?;

        // Each thread has numbered its own keys. Those of the first keep their numbers.
        let mut shares = shares.into_iter();
        let (mut chunks, mut all) = shares.next().unwrap_or_default();
        for (mut share, own) in shares {
            let mut renumbered = vec![NONE; own.len()];
            own.iter().for_each(|(key, &old)| renumbered[old as usize] = number_of(key, &mut all));
            for key in share.iter_mut().flat_map(|rows| &mut rows.keys) {
                *key = renumbered.get(*key as usize).copied().unwrap_or(NONE);
            }
            chunks.append(&mut share);
        }
        let start = |next: &mut u32, rows: &Rows| {
            Some(std::mem::replace(next, *next + rows.keys.len() as u32))
        };
        Ok(Self { starts: chunks.iter().scan(0, start).collect(), chunks, keys: all.len() })
    }

    /// The chunk of the `row` with this number, and its index there.
    fn place(&self, row: u32) -> (usize, usize) {
        let chunk = self.starts.partition_point(|&start| start <= row) - 1;
        (chunk, (row - self.starts[chunk]) as usize)
    }

    /// Takes note that a `row` is in no window, whatever its time.
    pub(super) fn leave_out(&mut self, row: u32) {
        let (chunk, index) = self.place(row);
        self.chunks[chunk].keys[index] = NONE;
    }

    /// Each chunk, with its rows of the `batches` that it was read from.
    pub(super) fn slices(
        &self,
        mut batches: &[RecordBatch],
    ) -> impl Iterator<Item = (&Rows, RecordBatch)> {
        let mut start = 0;
        self.chunks.iter().map(move |rows| {
            let slice = batches[0].slice(start, rows.keys.len());
            start += slice.num_rows();
            if start == batches[0].num_rows() {
                (batches, start) = (&batches[1..], 0);
            }
            (rows, slice)
        })
    }
}

/// The earliest and the latest time of the rows that get a `result`.
#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    pub(super) first: Timestamp,
    pub(super) last: Timestamp,
    pub(super) result: u32,
}

/// Windows in the order of their keys, and then of their times.
pub(super) struct Windows {
    windows: Vec<Window>,
    /// Where those of each key start, and where the last ends.
    starts: Vec<u32>,
}

impl Windows {
    /// Each of `windows` comes with the number of one of its `rows`. Those of a key are in order.
    pub(super) fn new(
        windows: impl Iterator<Item = (u32, Window)> + Clone,
        rows: &Located,
    ) -> Self {
        let key_of = |(row, _)| {
            let (chunk, index) = rows.place(row);
            rows.chunks[chunk].keys[index]
        };
        let keys = Vec::from_iter(windows.clone().map(key_of));
        let mut starts = vec![0; rows.keys + 1];
        keys.iter().for_each(|&key| starts[key as usize + 1] += 1);
        (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let (mut sorted, mut next) = (vec![Window::default(); keys.len()], starts.clone());
        for (key, (_, window)) in keys.into_iter().zip(windows) {
            sorted[next[key as usize] as usize] = window;
            next[key as usize] += 1;
        }
        Self { windows: sorted, starts }
    }

    pub(super) fn finder(&self) -> Finder<'_> {
        let none = Window { first: Timestamp::MAX, last: Timestamp::MIN, result: NONE };
        Finder { windows: self, recent: vec![(none, 0); self.starts.len() - 1] }
    }
}

/// Looks up rows. It is fastest if those of a key are in the order of their times.
pub(super) struct Finder<'a> {
    windows: &'a Windows,
    /// The window that each key has found last, and the index of the next among that key's.
    recent: Vec<(Window, u32)>,
}

impl Finder<'_> {
    /// The index of the result of each of `rows`.
    pub(super) fn results_of(&mut self, rows: &Rows) -> Vec<u32> {
        let result = |(&key, &time)| self.find(key as usize, time).unwrap_or(NONE);
        rows.keys.iter().zip(&rows.times).map(result).collect()
    }

    #[inline]
    fn find(&mut self, key: usize, time: Timestamp) -> Option<u32> {
        let has_row = |window: &Window| (window.first..=window.last).contains(&time);
        let (recent, next) = self.recent.get_mut(key)?;
        if !has_row(recent) {
            let Windows { windows, starts } = self.windows;
            let own = &windows[starts[key] as usize..starts[key + 1] as usize];
            let index = match own.get(*next as usize) {
                Some(window) if has_row(window) => *next as usize,
                _ => own.partition_point(|window| window.last < time),
            };
            (*recent, *next) = (*own.get(index).filter(|it| has_row(it))?, index as u32 + 1);
        }
        Some(recent.result)
    }
}

/// Divides `items` among up to so many `threads`, and returns what `work` makes of each share.
pub(super) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&[T]) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let mut shares = items.chunks(items.len().div_ceil(threads).max(1));
    let (first, work) = (shares.next(), &work);
    thread::scope(|scope| {
        let start = |share| thread::Builder::new().spawn_scoped(scope, move || work(share));
        let others: Result<Vec<_>, _> = shares.map(start).collect();
        let others = others.map_err(|error| RunError::Start(error.to_string()))?;
        let own = first.map(work);
        let others = others.into_iter().map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)));
        own.into_iter().chain(others).collect()
    })
}
