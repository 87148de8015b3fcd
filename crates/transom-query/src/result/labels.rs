//! For a job that emits rows: joins each row of the input with the result of its window.
//!
//! Rows wait in the order of the input. A window's *label* says how many rows it has, and is
//! forgotten when the last of them has been written. So if the input is about in time order, only
//! the labels near the oldest waiting row are in memory.

use std::collections::VecDeque;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use transom::Timestamp;
use transom::state::prefetch;
use transom_timely::RunError;
use transom_timely::driver::Results;

use super::input_rows::WaitingRow;
use super::spool::Spool;
use super::{EncodedRows, Fired, ResultEncoder, WriteRow, append};
use crate::error::Error;
use crate::key::{Key, KeyBytes};

/// After so many labels, the rows that they settle are written.
const LABELS_AT_ONCE: usize = 1024;

/// The first labels of so many rows' keys are fetched together, so that their cache misses overlap.
const ROWS_AHEAD: usize = 32;

/// What a worker sends for a window. The end of its rows follows, unless it has failed `having`.
#[derive(Serialize, Deserialize)]
struct Message<'a> {
    #[serde(with = "serde_bytes")]
    key: &'a [u8],
    /// The earliest and the latest time that its rows can have.
    times: [Timestamp; 2],
    rows: u64,
}

pub(super) fn send(
    fired: Fired<'_>,
    is_rolling: bool,
    encoder: &mut ResultEncoder,
    out: &mut Results,
) {
    let Fired { head, key, .. } = fired;
    let times =
        if is_rolling { [head.window.end; 2] } else { [head.window.start, head.window.end - 1] };
    out.push(head.window.end, key, (), |out| {
        append(&Message { key, times, rows: head.rows }, out);
        if head.is_kept {
            encoder.record(fired);
            encoder.write_label(fired, out);
        }
    });
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Label {
    times: [Timestamp; 2],
    rows_left: u64,
    /// The bounds and the aggregates, encoded. It is empty if the rows are not to be written.
    row_end: SmallVec<[u8; 80]>,
}

/// The labels of each key, in the order of their times.
type Labels = HashMap<Key, VecDeque<Label>>;

pub(crate) struct Labeller {
    labels: Labels,
    spool: Spool,
    /// How many labels have come since rows were last written.
    new_labels: usize,
    row: Vec<u8>,
    /// The formulas in the input's columns of the rows that this run has written.
    pub(super) guarded_cells: u64,
}

impl Labeller {
    pub(super) fn new((labels, chunks): (Labels, Vec<EncodedRows>)) -> Result<Self, Error> {
        let mut labeller = Self {
            labels,
            spool: Spool::default(),
            new_labels: 0,
            row: Vec::new(),
            guarded_cells: 0,
        };
        chunks.into_iter().try_for_each(|rows| labeller.add_rows(rows))?;
        Ok(labeller)
    }

    pub(super) fn state(&mut self) -> Result<(&Labels, Vec<EncodedRows>), Error> {
        Ok((&self.labels, self.spool.all().map_err(spool_error)?))
    }

    pub(crate) fn add_rows(&mut self, rows: EncodedRows) -> Result<(), Error> {
        self.spool.push(rows).map_err(spool_error)
    }

    /// Leaves out a `row` of the chunk that was added last.
    pub(crate) fn skip_late(&mut self, row: usize) {
        self.spool.newest.skip(row);
    }

    pub(super) fn take(&mut self, message: &[u8], write: WriteRow<'_>) -> Result<(), Error> {
        let (Message { key, times, rows }, row_end) =
            postcard::take_from_bytes(message).map_err(|_| RunError::Encoding)?;
        let labels = self.labels.entry(KeyBytes::new(key).to_owned());
        let labels = labels.or_insert_with(|| VecDeque::with_capacity(1));
        labels.push_back(Label { times, rows_left: rows, row_end: SmallVec::from_slice(row_end) });
        self.new_labels += 1;
        if self.new_labels < LABELS_AT_ONCE { Ok(()) } else { self.release(write) }
    }

    /// Writes rows until it meets one whose label has not come.
    pub(super) fn release(&mut self, write: WriteRow<'_>) -> Result<(), Error> {
        self.new_labels = 0;
        loop {
            let rows = self.spool.oldest().map_err(spool_error)?;
            if rows.peek().is_none() {
                return Ok(());
            }
            let upcoming = rows.keys().take(ROWS_AHEAD).map(KeyBytes::new);
            upcoming.filter_map(|key| self.labels.get(key)?.front()).for_each(|it| prefetch(it));
            for _ in 0..ROWS_AHEAD {
                let Some(WaitingRow { time, key, columns, guarded_cells }) = rows.peek() else {
                    break;
                };
                let key = KeyBytes::new(key);
                let Some(labels) = self.labels.get_mut(key) else { return Ok(()) };
                let is_before = |label: &Label| label.times[1] < time;
                let at = if is_before(&labels[0]) { labels.partition_point(is_before) } else { 0 };
                let label = labels.get_mut(at).filter(|it| it.times[0] <= time && it.rows_left > 0);
                let Some(label) = label else { return Ok(()) };
                if !label.row_end.is_empty() {
                    self.row.clear();
                    self.row.extend_from_slice(columns);
                    self.row.extend_from_slice(&label.row_end);
                    write(&self.row)?;
                    self.guarded_cells += guarded_cells;
                }
                label.rows_left -= 1;
                while labels.pop_front_if(|label| label.rows_left == 0).is_some() {}
                if labels.is_empty() {
                    self.labels.remove(key);
                }
                rows.advance();
            }
        }
    }
}

fn spool_error(source: std::io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::io(
        format_args!("the file in {} for rows that wait for their windows", folder.display()),
        source,
    )
}
