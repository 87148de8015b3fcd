//! The points of one key, thinned out to as many as a picture can show.

use serde::{Deserialize, Serialize};
use transom_core::TimeWindow;

use super::Point;

/// The most points in a series. A key with more windows is drawn by the lowest and the highest
/// point of each run of consecutive windows.
const MAX_POINTS: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Series {
    pub(super) key: Vec<u8>,
    /// The sum of the absolute values of all its windows.
    total: f64,
    /// The points, in the order of their windows.
    pub(super) points: Vec<Point>,
    pub(super) is_thinned: bool,
}

impl Series {
    pub(super) fn ranks_above(&self, other: &Self) -> bool {
        other.total.total_cmp(&self.total).then_with(|| self.key.cmp(&other.key)).is_lt()
    }
}

/// Builds a series from the points of one key, which must arrive in the order of their windows.
#[derive(Default)]
pub(super) struct SeriesBuilder {
    key: Vec<u8>,
    total: f64,
    /// The latest point, which may still be retracted.
    latest: Option<Point>,
    /// How many points came before it.
    count: u64,
    /// The lowest and the highest point of each run of `2.pow(halvings)` points.
    runs: Vec<[Point; 2]>,
    halvings: u32,
}

impl SeriesBuilder {
    pub(super) fn of(key: &[u8]) -> Self {
        Self { key: key.to_vec(), ..Self::default() }
    }

    pub(super) fn key(&self) -> &[u8] {
        &self.key
    }

    pub(super) fn add(&mut self, point: Point) {
        self.settle();
        self.latest = Some(point);
    }

    pub(super) fn retract(&mut self, window: TimeWindow) {
        self.latest.take_if(|(latest, _)| *latest == window);
    }

    fn settle(&mut self) {
        let Some(point) = self.latest.take() else { return };
        let starts_run = self.count.is_multiple_of(1 << self.halvings);
        match self.runs.last_mut() {
            Some(run) if !starts_run => *run = joined(*run, [point; 2]),
            _ => {
                if self.runs.len() == MAX_POINTS {
                    self.halve();
                }
                self.runs.push([point; 2]);
            }
        }
        self.count += 1;
        self.total += point.1.abs();
    }

    fn halve(&mut self) {
        let join = |pair: &[[Point; 2]]| joined(pair[0], pair[pair.len() - 1]);
        self.runs = self.runs.chunks(2).map(join).collect();
        self.halvings += 1;
    }

    /// The series, unless it has no point.
    pub(super) fn finish(mut self) -> Option<Series> {
        self.settle();
        let is_thinned = self.halvings > 0;
        if is_thinned {
            self.halve();
        }
        let mut points = Vec::new();
        for [low, high] in self.runs {
            let [first, second] = if low.0 <= high.0 { [low, high] } else { [high, low] };
            points.push(first);
            points.extend(is_thinned.then_some(second));
        }
        let Self { key, total, count, .. } = self;
        (count > 0).then_some(Series { key, total, points, is_thinned })
    }
}

/// The lowest and the highest point of two runs. Among equals, they are the first and the last.
fn joined([low, high]: [Point; 2], [next_low, next_high]: [Point; 2]) -> [Point; 2] {
    [
        if next_low.1 < low.1 { next_low } else { low },
        if next_high.1 < high.1 { high } else { next_high },
    ]
}
