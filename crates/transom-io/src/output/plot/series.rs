//! The points of one key, thinned out to as many as a picture can show.

use serde::{Deserialize, Serialize};
use transom_core::{TimeWindow, Timestamp};

use super::{PlotShape, PlotSteps};

/// The most points that a series has without being thinned. Beyond that, time is cut into equal
/// stretches, of which each keeps its first, lowest, highest and last point.
const MAX_POINTS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Point {
    pub(super) window: TimeWindow,
    /// Where on the axis it is drawn.
    pub(super) time: Timestamp,
    pub(super) value: f64,
    /// Whether the line is broken before it.
    pub(super) follows_gap: bool,
}

impl Point {
    /// A zero for the empty window that is so much later, or earlier if `shift` is negative.
    pub(super) fn zero_at(self, shift: i64) -> Self {
        Self { time: self.time.saturating_add(shift), value: 0.0, follows_gap: false, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Series {
    pub(super) key: Vec<u8>,
    pub(super) shape: PlotShape,
    /// The sum of the absolute values of all its windows.
    total: f64,
    /// The points, in the order of their windows. There is at least one.
    pub(super) points: Vec<Point>,
    pub(super) is_thinned: bool,
}

impl Series {
    pub(super) fn ranks_above(&self, other: &Self) -> bool {
        other.total.total_cmp(&self.total).then_with(|| self.key.cmp(&other.key)).is_lt()
    }
}

/// The first, the lowest, the highest and the last point of a stretch of time.
type Stretch = [Point; 4];

/// Builds a series from the values of one key, which must arrive in the order of their windows.
pub(super) struct SeriesBuilder {
    key: Vec<u8>,
    shape: PlotShape,
    total: f64,
    /// The latest value, which may still be retracted.
    latest: Option<(TimeWindow, f64)>,
    stretches: Vec<Stretch>,
    /// A stretch is `2.pow(doublings)` milliseconds long.
    doublings: u32,
}

impl SeriesBuilder {
    pub(super) fn new(key: &[u8], shape: PlotShape) -> Self {
        let key = key.to_vec();
        Self { key, shape, total: 0.0, latest: None, stretches: Vec::new(), doublings: 0 }
    }

    pub(super) fn key(&self) -> &[u8] {
        &self.key
    }

    pub(super) fn add(&mut self, window: TimeWindow, value: f64) {
        self.settle();
        self.latest = Some((window, value));
    }

    pub(super) fn retract(&mut self, window: TimeWindow) {
        self.latest.take_if(|(latest, _)| *latest == window);
    }

    fn settle(&mut self) {
        let Some((window, value)) = self.latest.take() else { return };
        let mut point =
            Point { window, time: self.shape.time_of(window), value, follows_gap: false };
        if let (PlotShape::Steps(steps), Some(&[.., last])) = (self.shape, self.stretches.last())
            && steps.skips_windows(last.window, window)
        {
            let PlotSteps { step, is_zero_when_empty, .. } = steps;
            if is_zero_when_empty {
                let (fall, rise) = (last.zero_at(step), point.zero_at(-step));
                self.push(fall);
                if rise.time > fall.time {
                    self.push(rise);
                }
            }
            point.follows_gap = !is_zero_when_empty;
        }
        self.push(point);
        self.total += value.abs();
    }

    fn push(&mut self, point: Point) {
        let next = [point; 4];
        if !self.stretches.last_mut().is_some_and(|last| join(last, &next, self.doublings)) {
            self.stretches.push(next);
            self.thin_to(MAX_POINTS);
        }
    }

    fn thin_to(&mut self, most: usize) {
        while self.stretches.len() > most {
            self.doublings += 1;
            self.stretches.dedup_by(|next, last| join(last, next, self.doublings));
        }
    }

    /// The series, unless it has no point.
    pub(super) fn finish(mut self) -> Option<Series> {
        self.settle();
        let is_thinned = self.doublings > 0;
        if is_thinned {
            self.thin_to(MAX_POINTS / 2);
        }
        let mut points = Vec::new();
        for mut stretch in self.stretches {
            // A gap within a stretch is too narrow to be seen.
            let first = stretch[0];
            stretch[1..]
                .iter_mut()
                .filter(|it| **it != first)
                .for_each(|it| it.follows_gap = false);
            stretch[1..3].sort_by_key(|point| point.time);
            points.extend(stretch);
        }
        points.dedup();
        let Self { key, shape, total, .. } = self;
        (!points.is_empty()).then_some(Series { key, shape, total, points, is_thinned })
    }
}

/// Adds `next` to `stretch` and returns true, if they are one after so many `doublings`. Of equal
/// points, the first is the lowest and the last is the highest.
fn join(stretch: &mut Stretch, next: &Stretch, doublings: u32) -> bool {
    let ([first, low, high, _], [next_first, next_low, next_high, last]) = (*stretch, *next);
    let is_one = first.time >> doublings == next_first.time >> doublings;
    if is_one {
        let low = if next_low.value < low.value { next_low } else { low };
        let high = if next_high.value < high.value { high } else { next_high };
        *stretch = [first, low, high, last];
    }
    is_one
}
