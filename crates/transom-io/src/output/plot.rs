//! A picture of one aggregate over time, in memory that does not grow with the keys or windows.
//!
//! The largest keys are known only at the end, so each worker's [`PlotRecorder`] spills its values
//! to a temporary file. At the end it reads them back key by key, and keeps in a [`Plot`] the few
//! keys that may be drawn. All values of a key are on one worker, so the picture does not depend on
//! how the keys were partitioned.

mod draw;
mod series;
mod shape;
mod spill;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use transom_core::TimeWindow;

use self::draw::{COLOURS, draw};
use self::series::{Series, SeriesBuilder};
pub use self::shape::{PlotShape, PlotSteps};
use self::spill::Spill;
use super::printable;
use crate::{Error, key_parts};

/// Gathers the value of each window of some keys.
#[derive(Debug)]
pub struct PlotRecorder {
    shape: PlotShape,
    values: Spill,
}

impl PlotRecorder {
    /// A recorder of windows that are drawn in this `shape`.
    pub fn new(shape: PlotShape) -> Self {
        Self { shape, values: Spill::default() }
    }

    /// Adds the value of a window.
    pub fn add(&mut self, key: &[u8], window: TimeWindow, value: f64) {
        if value.is_finite() {
            self.values.push(key, window, Some(value));
        }
    }

    /// Retracts the value that was last added for a window.
    pub fn remove(&mut self, key: &[u8], window: TimeWindow) {
        self.values.push(key, window, None);
    }

    /// Picks the keys to draw. Any failure of the temporary file is reported here.
    pub fn finish(self) -> Result<Plot, Error> {
        let (mut plot, mut series) = (Plot::default(), SeriesBuilder::new(&[], self.shape));
        let sorted = self.values.for_each_sorted(|key, window, value| {
            if series.key() != key {
                plot.offer(
                    std::mem::replace(&mut series, SeriesBuilder::new(key, self.shape)).finish(),
                );
            }
            match value {
                Some(value) => series.add(window, value),
                None => series.retract(window),
            }
        });
        sorted.map_err(Error::io("the plot's temporary file"))?;
        plot.offer(series.finish());
        Ok(plot)
    }
}

/// The keys with the largest totals, ready to be drawn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plot {
    /// The series with the largest totals, in descending order. There is at most one for each
    /// colour.
    largest: Vec<Series>,
    /// How many keys there were in all.
    keys: u64,
}

impl Plot {
    fn offer(&mut self, series: Option<Series>) {
        self.keys += u64::from(series.is_some());
        series.into_iter().for_each(|series| self.rank(series));
    }

    fn rank(&mut self, series: Series) {
        let place = self.largest.partition_point(|known| known.ranks_above(&series));
        self.largest.insert(place, series);
        self.largest.truncate(COLOURS.len());
    }

    /// Merges `other` into this plot. The two must have no key in common.
    pub fn merge(&mut self, other: Self) {
        self.keys += other.keys;
        other.largest.into_iter().for_each(|series| self.rank(series));
    }

    /// Draws the values, which are those of the aggregate `name`.
    pub fn to_svg(self, name: &str, key_columns: &[String], zone: &TimeZone) -> String {
        let mut title = name.to_owned();
        if !key_columns.is_empty() {
            title += &format!(" by {}", key_columns.join(", "));
        }
        if self.keys > self.largest.len() as u64 {
            title += &format!(" (the largest {} of {})", self.largest.len(), self.keys);
        }
        let label = |key: &[u8]| {
            let parts = key_parts(key, key_columns.len()).map(|part| match &*part {
                [] => "(empty)".to_owned(),
                part => printable(&String::from_utf8_lossy(part)),
            });
            let label = parts.collect::<Vec<_>>().join(", ");
            match label.char_indices().nth(26) {
                Some((at, _)) => format!("{}…", &label[..at]),
                None => label,
            }
        };
        let series = Vec::from_iter(self.largest.into_iter().map(|it| (label(&it.key), it)));
        let mut svg = String::new();
        draw(&mut svg, &printable(&title), &series, zone)
            .expect("drawing into a string cannot fail");
        svg
    }
}
