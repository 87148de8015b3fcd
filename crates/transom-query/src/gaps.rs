//! The limit on filling a key's gaps. One row with a wrong year would otherwise ask for billions of
//! empty windows.

use jiff::tz::TimeZone;
use transom::prelude::*;
use transom_io::{TimeWriter, key_parts};

use crate::error::Error;
use crate::key::Key;
use crate::spec::{Grid, QuerySpec};

/// The most empty windows in a row that are filled.
const MAX_EMPTY_WINDOWS: i64 = 1_000_000;

/// Finds a gap that is too long, from the starts of the windows that have rows.
pub(crate) struct GapFinder {
    /// About the time from one window's start to the next one's.
    step: i64,
    key_columns: usize,
    zone: TimeZone,
    /// The key that was seen last, and the starts of its windows.
    key: Option<Key>,
    starts: Vec<Timestamp>,
    /// The key with the longest gap so far, its length, and the starts of the windows at its ends.
    /// The end with fewer windows beyond it comes first.
    longest: Option<(i64, Key, [Timestamp; 2])>,
}

impl GapFinder {
    pub(crate) fn new(spec: &QuerySpec, key_columns: usize, grid: Grid) -> Self {
        Self {
            step: grid.step().roughly(),
            key_columns,
            zone: spec.reading.zone(),
            key: None,
            starts: Vec::new(),
            longest: None,
        }
    }

    /// Takes a window. Those of one key must come together.
    pub(crate) fn add(&mut self, key: &Key, window: &TimeWindow) {
        if self.key.as_ref() != Some(key) {
            self.finish_key();
            self.key = Some(key.clone());
        }
        self.starts.push(window.start);
    }

    fn finish_key(&mut self) {
        self.starts.sort_unstable();
        for (before, &[from, to]) in self.starts.array_windows().enumerate() {
            let empty = to.saturating_sub(from) / self.step - 1;
            if empty > self.longest.as_ref().map_or(MAX_EMPTY_WINDOWS, |longest| longest.0) {
                let ends =
                    if 2 * (before + 1) < self.starts.len() { [from, to] } else { [to, from] };
                self.longest = self.key.clone().map(|key| (empty, key, ends));
            }
        }
        self.starts.clear();
    }

    /// Refuses the longest gap, if it is too long.
    pub(crate) fn finish(mut self) -> Result<(), Error> {
        self.finish_key();
        let Some((windows, key, ends)) = self.longest else { return Ok(()) };
        let [stray, nearest] = ends.map(|time| TimeWriter::new(&self.zone).format(time));
        let parts = key_parts(key.bytes(), self.key_columns)
            .map(|it| format!("{:?}", String::from_utf8_lossy(&it)));
        let of_key = parts.reduce(|a, b| a + ", " + &b).map(|key| format!(" of key {key}"));
        let of_key = of_key.unwrap_or_default();
        Err(Error::LongGap { of_key, stray, nearest, windows, limit: MAX_EMPTY_WINDOWS })
    }
}
