//! Which rows of a key are sure to have the same windows.

use transom::Timestamp;
use transom::assigner::{SlicingAssigner, Tumbling};

use crate::element::Element;
use crate::pipeline::range_of;

/// The slice of a time at which each row must be an element of its own.
pub(super) const ALONE: i64 = i64::MIN;

/// Cuts time into *slices*, within each of which all rows of a key have the same windows.
pub(crate) struct Slicing {
    numbering: Box<dyn Numbering>,
    /// Whether a row's window starts at that row, as a session does.
    has_sessions: bool,
}

/// A function from a time to the number of its slice, behind one dynamic call for many rows.
trait Numbering {
    fn slice_at(&self, time: Timestamp) -> i64;

    fn slices_of(&self, times: &[Timestamp], rows: &[u32], slices: &mut Vec<i64>);
}

impl<F: Fn(Timestamp) -> i64> Numbering for F {
    fn slice_at(&self, time: Timestamp) -> i64 {
        self(time)
    }

    fn slices_of(&self, times: &[Timestamp], rows: &[u32], slices: &mut Vec<i64>) {
        slices.clear();
        for rows in rows.chunks(512) {
            // Rows that are about in order come in long stretches of one slice.
            let slice = self(times[rows[0] as usize]);
            let is_inside = |time| slice != ALONE && self(time) == slice;
            if is_inside(times[rows[rows.len() - 1] as usize])
                && let [first, last] = range_of(rows.iter().map(|&row| times[row as usize]))
                && is_inside(first)
                && is_inside(last)
            {
                slices.resize(slices.len() + rows.len(), slice);
            } else {
                slices.extend(rows.iter().map(|&row| self(times[row as usize])));
            }
        }
    }
}

impl Slicing {
    /// The slices that `slice_at` gives. Each must be one stretch of time.
    pub(crate) fn by(slice_at: impl Fn(Timestamp) -> i64 + 'static) -> Self {
        Self { numbering: Box::new(slice_at), has_sessions: false }
    }

    /// For a job in which each row is an element.
    pub(crate) fn none() -> Self {
        Self::by(|_| ALONE)
    }

    /// Rows between hopping windows stay alone, because the operator counts them.
    pub(crate) fn of_sliding(windows: impl SlicingAssigner<Element> + 'static) -> Self {
        Self::by(move |time| windows.slice_at(time).unwrap_or(ALONE))
    }

    /// Rows that are less than a gap apart share a session, unless a maximum length cuts it.
    pub(crate) fn of_sessions(gap: i64, has_max_length: bool) -> Self {
        let slicing = match Tumbling::new(gap) {
            Ok(slices) if !has_max_length => Self::by(move |time| slices.window_at(time).start),
            _ => Self::none(),
        };
        Self { has_sessions: true, ..slicing }
    }

    /// How far ahead of the watermark a row can be and still join a window that is about to fire.
    #[inline]
    pub(super) fn reach(&self) -> i64 {
        self.has_sessions.into()
    }

    /// Whether so many `rows`, which have so many `slices` of all keys together, are worth the memory
    /// and the sorting of a backlog. A session that spans many slices is still only one window,
    /// unless its rows come scattered in time and so open it in many pieces.
    pub(super) fn should_wait(&self, rows: usize, slices: usize, is_scattered: bool) -> bool {
        rows <= slices * if self.has_sessions && !is_scattered { 2 } else { 48 }
    }

    /// The most groups with which grouping so many `rows` still pays. A session's group takes two elements.
    pub(super) fn most_groups(&self, rows: usize) -> usize {
        if self.has_sessions { rows / 3 } else { rows - rows / 8 }
    }

    /// The slice of each of `rows`.
    pub(super) fn slices_of(&self, times: &[Timestamp], rows: &[u32], slices: &mut Vec<i64>) {
        self.numbering.slices_of(times, rows, slices);
    }

    /// Whether the rows from `first` to `last` can be pushed in any order at one moment.
    pub(super) fn is_one_step(&self, first: Timestamp, last: Timestamp) -> bool {
        let slice = self.numbering.slice_at(first);
        !self.has_sessions && slice != ALONE && self.numbering.slice_at(last) == slice
    }

    /// How many of the sorted `times` are at `time` or before it, or else in its slice.
    pub(super) fn count_through(&self, times: &[Timestamp], time: Timestamp) -> usize {
        let slice = self.numbering.slice_at(time);
        let is_in = |&it: &Timestamp| {
            it <= time || (slice != ALONE && self.numbering.slice_at(it) == slice)
        };
        // Doubling first makes the search as short as its answer is small.
        let mut limit = 64;
        while times.get(limit).is_some_and(is_in) {
            limit *= 4;
        }
        times[..limit.min(times.len())].partition_point(is_in)
    }

    /// Appends the elements that give a `group` of one slice the windows of all its rows.
    #[inline]
    pub(super) fn place(&self, group: Element, elements: &mut Vec<Element>) {
        if !self.has_sessions || group.rows.count() == 1 {
            return elements.push(group);
        }
        let times =
            group.rows.indexes().iter().map(|&row| group.rows.batch().times()[row as usize]);
        let [first, last] = range_of(times);
        let marker = group.marker_at(last);
        elements.extend([group.at(first), marker]);
    }
}
