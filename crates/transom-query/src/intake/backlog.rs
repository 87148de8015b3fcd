//! The rows that wait for the end of the input, and then come back in time order.
//!
//! A job without a watermark keeps every window open until its input ends. With millions of
//! windows, each row and each firing would miss the processor's cache several times. A row takes
//! less memory than a window, and sorting goes through memory in order. So rows are kept in sorted
//! runs, and merged a load at a time.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashSet};
use transom::Timestamp;
use transom_io::Batch;

use super::Holding;
use super::slicing::{ALONE, Slicing};
use crate::element::{Origin, QueryBatch};
use crate::pipeline::{TimeRange, range_of, union};

/// About how many rows are sorted at once, into a run and again into a load.
pub(super) const RUN_ROWS: usize = 48 << 10;
/// One in so many rows is sampled to divide the runs into loads, and one in so many slices to count
/// the windows.
const SAMPLING: usize = 64;
/// The least rows that are given back at once.
const MIN_RELEASE: usize = 64;
/// About so many windows stay in the processor's cache.
const CACHED_WINDOWS: f64 = 32_768.0;

/// What the backlog asks for after it has taken some rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Next {
    /// Keep the rows, and hold the next ones too.
    Hold,
    /// Release all rows, and hold the next ones again.
    Empty,
    /// Release all rows, and push the next ones as they come.
    Stop,
}

/// Rows that are still in the batch in which they were decoded.
pub(super) struct Recent {
    pub(super) origin: Origin,
    pub(super) indexes: Vec<u32>,
}

/// Rows in time order, or else [of one slice](Slicing::is_one_step). Those before `next` have been taken.
struct Run {
    batch: Arc<QueryBatch>,
    next: usize,
}

impl Run {
    fn times(&self) -> &[Timestamp] {
        &self.batch.columns.times()[self.next..]
    }

    fn take(&mut self, rows: usize) -> Range<u32> {
        self.next += rows;
        (self.next - rows) as u32..self.next as u32
    }
}

pub(super) struct Backlog {
    settings: Holding,
    recent: Vec<Recent>,
    runs: Vec<Run>,
    /// The earliest rows, which have been merged from the runs.
    load: Option<Run>,
    /// The latest time of each further load but the last, in descending order.
    bounds: Vec<Timestamp>,
    earliest: Option<Timestamp>,
    usage: Usage,
}

/// What has come since the backlog was last empty.
#[derive(Default)]
struct Usage {
    rows: usize,
    /// The rows of the batches that `recent` keeps alive. Most may be those of other workers.
    recent_batch_rows: usize,
    recent_rows: usize,
    bytes: usize,
    /// The hashes of a sample of the slices of all keys.
    slices: HashSet<u64>,
    hasher: DefaultHashBuilder,
    /// The rows that share their slice with no other.
    alone: usize,
    times: Option<TimeRange>,
    recent_times: Option<TimeRange>,
}

impl Usage {
    fn windows(&self) -> usize {
        self.slices.len() * SAMPLING + self.alone
    }

    /// Whether the recent rows are spread over more windows than the cache holds, as shuffled ones are.
    fn is_scattered(&self) -> bool {
        let span = |times: Option<TimeRange>| times.map_or(0, |[a, b]| b.abs_diff(a)) as f64 + 1.0;
        self.windows() as f64 * span(self.recent_times) / span(self.times) > CACHED_WINDOWS
    }

    fn count(&mut self, batch: &Batch, rows: &[u32], slicing: &Slicing) {
        let mut slices = Vec::new();
        slicing.slices_of(batch.times(), rows, &mut slices);
        for (&row, slice) in rows.iter().zip(slices) {
            let hash = self.hasher.hash_one((slice, batch.key(row as usize)));
            if slice == ALONE {
                self.alone += 1;
            } else if hash.is_multiple_of(SAMPLING as u64) {
                self.slices.insert(hash);
            }
        }
        self.rows += rows.len();
        self.recent_rows += rows.len();
        self.recent_batch_rows += batch.times().len();
    }
}

impl Backlog {
    pub(super) fn new(settings: Holding) -> Self {
        let (recent, runs, load, bounds, earliest, usage) = Default::default();
        Self { settings, recent, runs, load, bounds, earliest, usage }
    }

    /// A time in the earliest slice that has a waiting row. For sessions, it is that of the earliest row.
    #[inline]
    pub(super) fn earliest(&self) -> Option<Timestamp> {
        self.earliest
    }

    /// Keeps the rows at these `indexes`. The backlog asks to be emptied when it is full, or has many
    /// rows for each window.
    pub(super) fn hold(&mut self, origin: Origin, indexes: &[u32], slicing: &Slicing) -> Next {
        let batch = &origin.batch.columns;
        let range = range_of(indexes.iter().map(|&row| batch.times()[row as usize]));
        self.earliest = self.earliest.into_iter().chain([range[0]]).min();
        self.usage.times = union(self.usage.times, range);
        self.usage.recent_times = union(self.usage.recent_times, range);
        self.usage.count(batch, indexes, slicing);
        self.recent.push(Recent { origin, indexes: indexes.to_vec() });
        if self.usage.recent_rows < RUN_ROWS && self.usage.recent_batch_rows < 4 * RUN_ROWS {
            return Next::Hold;
        }
        let (Usage { rows, bytes, .. }, is_scattered) = (&self.usage, self.usage.is_scattered());
        // A load is a copy, and one slice may have all the rows.
        if 2 * bytes < self.settings.memory
            && slicing.should_wait(*rows, self.usage.windows(), is_scattered)
        {
            self.seal(slicing);
            return Next::Hold;
        }
        if is_scattered { Next::Empty } else { Next::Stop }
    }

    /// Starts to empty the backlog. Takes the rows that are in no run.
    pub(super) fn take_recent(&mut self) -> Vec<Recent> {
        let recent = std::mem::take(&mut self.recent);
        self.usage = Usage::default();
        self.find_earliest();
        recent
    }

    /// Takes some of the earliest rows, as a range of a batch. They are whole slices.
    pub(super) fn take_earliest(&mut self, slicing: &Slicing) -> (Arc<QueryBatch>, Range<u32>) {
        if self.load.is_none() {
            self.load = Some(self.next_load(slicing));
        }
        let load = self.load.as_mut().expect("it has just been made");
        let times = load.times();
        let rows = slicing.count_through(times, times[times.len().min(MIN_RELEASE) - 1]);
        let taken = (Arc::clone(&load.batch), load.take(rows));
        self.load.take_if(|load| load.times().is_empty());
        self.find_earliest();
        taken
    }

    fn find_earliest(&mut self) {
        self.earliest = match &self.load {
            Some(load) => Some(load.times()[0]),
            None => self.runs.iter().map(|run| run.times()[0]).min(),
        };
    }

    /// Makes a run of the recent rows.
    fn seal(&mut self, slicing: &Slicing) {
        let recent = std::mem::take(&mut self.recent);
        (self.usage.recent_rows, self.usage.recent_batch_rows) = (0, 0);
        self.usage.recent_times = None;
        if !recent.is_empty() {
            let parts = recent.iter().map(|it| (it.origin.clone(), it.indexes.iter().copied()));
            let run = self.sorted(parts.collect(), slicing);
            self.usage.bytes += run.batch.columns.bytes() + size_of_val(&run.batch.positions[..]);
            self.runs.push(run);
            self.bounds.clear();
        }
    }

    fn next_load(&mut self, slicing: &Slicing) -> Run {
        self.seal(slicing);
        if self.bounds.is_empty() {
            let sample = self.runs.iter().flat_map(|run| run.times().iter().step_by(SAMPLING));
            let mut sample = Vec::from_iter(sample.copied());
            sample.sort_unstable();
            self.bounds.extend(sample.into_iter().step_by(RUN_ROWS / SAMPLING).skip(1).rev());
        }
        // The last slice of a load may have reached beyond several bounds.
        while self.bounds.pop_if(|bound| Some(*bound) < self.earliest).is_some() {}
        let bound = self.bounds.pop();
        let part = |run: &mut Run| {
            let times = run.times();
            let rows = bound.map_or(times.len(), |bound| slicing.count_through(times, bound));
            (rows > 0).then(|| (Origin::new(Arc::clone(&run.batch), 0), run.take(rows)))
        };
        let parts = self.runs.iter_mut().filter_map(part).collect();
        self.runs.retain(|run| !run.times().is_empty());
        self.sorted(parts, slicing)
    }

    /// Copies some rows of several batches into one, in time order.
    fn sorted(&self, parts: Vec<(Origin, impl Iterator<Item = u32>)>, slicing: &Slicing) -> Run {
        let (mut origins, mut rows) = (Vec::new(), Vec::with_capacity(2 * RUN_ROWS));
        for (part, (origin, indexes)) in (0..).zip(parts) {
            let times = origin.batch.columns.times();
            rows.extend(indexes.map(|row| (times[row as usize], (part, row))));
            origins.push(origin);
        }
        let rows = in_time_order(rows, slicing);
        let position = |&(part, row): &(u32, u32)| origins[part as usize].position(row as usize);
        let positions = self.settings.needs_positions.then(|| rows.iter().map(position).collect());
        let batches = Vec::from_iter(origins.iter().map(|it| &it.batch.columns));
        let columns = Batch::gather(&batches, &rows);
        let batch = QueryBatch { positions: positions.unwrap_or_default(), ..columns.into() };
        Run { batch: Arc::new(batch), next: 0 }
    }
}

fn in_time_order<T: Copy>(mut timed: Vec<(Timestamp, T)>, slicing: &Slicing) -> Vec<T> {
    if !timed.is_sorted_by_key(|it| it.0)
        && let [first, last] = range_of(timed.iter().map(|it| it.0))
        && !slicing.is_one_step(first, last)
    {
        // A radix sort takes a pass for each byte of its key.
        match u32::try_from(last.abs_diff(first)) {
            Ok(_) => radsort::sort_by_key(&mut timed, |it| (it.0 - first) as u32),
            Err(_) => radsort::sort_by_key(&mut timed, |it| it.0),
        }
    }
    timed.iter().map(|it| it.1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a backlog of sessions asks for first, other than to hold. The rows are numbered in time
    /// order, and three share each key and slice.
    fn first_request(rows: &[i64], memory: usize) -> Option<Next> {
        let mut backlog =
            Backlog::new(Holding { memory, needs_positions: false, routes_groups: false });
        let slicing = Slicing::of_sessions(3, false);
        let hold = |times: &[i64]| {
            let singles = Vec::from_iter(times.iter().map(|&time| Batch::of_key(time, b"key")));
            let indexes = Vec::from_iter(0..times.len() as u32);
            let picks = Vec::from_iter(indexes.iter().map(|&index| (index, 0)));
            let batch = Batch::gather(&Vec::from_iter(&singles), &picks);
            backlog.hold(Origin::new(Arc::new(batch.into()), 0), &indexes, &slicing)
        };
        rows.chunks(8192).map(hold).find(|&next| next != Next::Hold)
    }

    #[test]
    fn scattered_rows_wait_where_ordered_ones_do_not() {
        let mut rows = Vec::from_iter(0..400_000);
        assert_eq!(first_request(&rows, usize::MAX), Some(Next::Stop));
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        assert_eq!(first_request(&rows, usize::MAX), None);
        assert_eq!(first_request(&rows, 1), Some(Next::Empty));
    }
}
