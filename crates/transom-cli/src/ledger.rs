//! Where each row of the input went.

use std::sync::Arc;

use transom::prelude::Timestamp;
use transom_io::{Origin, Receipt};
use transom_timely::{Events, LateRow};

use crate::Error;
use crate::job::{FileJob, Rows};
use crate::outputs::Aside;
use crate::progress::Progress;

/// A stream warns of a JSON field that so many rows have lacked.
const ROWS_BEFORE_WARNING: u64 = 1000;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) read: u64,
    pub(crate) late: u64,
    /// How far the latest row was behind.
    pub(crate) most_behind: i64,
    pub(crate) bad: u64,
    pub(crate) repeated_times: u64,
    pub(crate) skipped_times: u64,
    pub(crate) title_lines: u64,
}

pub(crate) struct Ledger {
    pub(crate) tally: Tally,
    pub(crate) bad_rows: Option<Aside>,
    pub(crate) late_rows: Option<Aside>,
    progress: Progress,
    is_stream: bool,
    /// For each input that has begun, how many of its lines have been recorded.
    positions: Vec<Option<u64>>,
    /// The first input with sound rows, and which selected columns any input has had.
    seen: Option<(Arc<Origin>, Vec<bool>)>,
    has_warned_of_quotes: bool,
}

impl Ledger {
    pub(crate) fn new(
        inputs: usize,
        [bad_rows, late_rows]: [Option<Aside>; 2],
        progress: Progress,
        is_stream: bool,
    ) -> Self {
        let (tally, positions) = (Tally::default(), vec![None; inputs]);
        Self {
            tally,
            bad_rows,
            late_rows,
            progress,
            is_stream,
            positions,
            seen: None,
            has_warned_of_quotes: false,
        }
    }

    /// A selected JSON field that no row has had.
    fn unknown_column(&self) -> Option<transom_io::Error> {
        let (origin, seen) = self.seen.as_ref().filter(|(origin, _)| !origin.columns.is_empty())?;
        let column = origin.selected[seen.iter().position(|seen| !seen)?].clone();
        Some(transom_io::Error::UnknownColumn {
            file: origin.file.clone(),
            column,
            columns: origin.columns.clone(),
        })
    }
}

impl transom_timely::Ledger<FileJob> for Ledger {
    fn record(
        &mut self,
        input: usize,
        batch: &Rows,
        mut receipt: Receipt,
        late: &[LateRow],
    ) -> Result<(), Error> {
        let origin = Arc::clone(&receipt.origin);
        let before = self.positions[input].unwrap_or_else(|| {
            self.tally.title_lines += origin.title_lines as u64;
            origin.positions_before
        });
        let first = receipt.first_position.unwrap_or(before + 1);
        self.positions[input] = Some(first + receipt.positions - 1);
        let place =
            |position| format!("{}: {} {}", origin.file, origin.position_unit, first + position);

        let bad_rows = std::mem::take(&mut receipt.bad_rows);
        if let Some(aside) = &mut self.bad_rows {
            aside.write(&receipt.overflow)?;
            aside.keep(&mut receipt, bad_rows.iter().map(|bad| bad.row))?;
        } else if let Some(bad) = bad_rows.first() {
            let hint = "--bad-rows FILE sets such rows aside";
            return Err(Error::BadRow(format!("{} {} ({hint})", place(bad.position), bad.reason)));
        }
        if let Some(aside) = &mut self.late_rows {
            aside.keep(&mut receipt, late.iter().map(|late| late.row))?;
        }
        if let Some(&position) = receipt.row_like.first()
            && !std::mem::replace(&mut self.has_warned_of_quotes, true)
        {
            self.progress.tell(&format_args!(
                "warning: {} opens a quote that takes in lines which look like rows; if they are, add --no-quotes",
                place(position)
            ));
        }

        let (read_before, rows) = (self.tally.read, batch.times().len() as u64);
        self.tally.read += rows;
        self.tally.late += late.len() as u64;
        self.tally.most_behind =
            late.iter().fold(self.tally.most_behind, |most, late| most.max(late.behind));
        self.tally.bad += bad_rows.len() as u64;
        self.tally.repeated_times += receipt.repeated_times;
        self.tally.skipped_times += receipt.skipped_times;
        self.progress.read(self.tally.read);
        if rows > 0 {
            let (_, seen) = self.seen.get_or_insert_with(|| (origin, receipt.seen.clone()));
            seen.iter_mut().zip(receipt.seen).for_each(|(seen, now)| *seen |= now);
        }
        if self.is_stream
            && (read_before + 1..=self.tally.read).contains(&ROWS_BEFORE_WARNING)
            && let Some(error) = self.unknown_column()
        {
            self.progress.tell(&format_args!("warning: so far in {error}"));
        }
        Ok(())
    }

    fn observe(&mut self, watermark: Timestamp, held_back_by: Option<usize>) {
        let (mut figures, Tally { read, late, bad, .. }) =
            (self.progress.status.figures(), &self.tally);
        (figures.read, figures.late, figures.bad) = (*read, *late, *bad);
        figures.watermark =
            Some(watermark).filter(|time| ![Timestamp::MIN, Timestamp::MAX].contains(time));
        figures.held_back_by = held_back_by;
    }

    fn close(&mut self) -> Result<(), Error> {
        self.unknown_column().map_or(Ok(()), |error| Err(error.into()))
    }
}
