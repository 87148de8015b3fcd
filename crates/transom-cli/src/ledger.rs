//! Where each row of the input went.

use std::sync::Arc;

use transom::prelude::Timestamp;
use transom_io::Receipt;
use transom_timely::{LateRow, Saved};

use crate::Error;
use crate::checkpoint::position::{Account, Fields, Tally};
use crate::checkpoint::saved;
use crate::hosts::Division;
use crate::job::FileJob;
use crate::outputs::Aside;
use crate::progress::Progress;

/// A stream warns of a JSON field that so many rows have lacked.
const ROWS_BEFORE_WARNING: u64 = 1000;

pub(crate) struct Ledger {
    pub(crate) account: Account,
    pub(crate) bad_rows: Option<Aside>,
    pub(crate) late_rows: Option<Aside>,
    division: Division,
    progress: Progress,
    is_stream: bool,
    has_warned_of_quotes: bool,
}

impl Ledger {
    pub(crate) fn new(
        account: Account,
        division: Division,
        [bad_rows, late_rows]: [Option<Aside>; 2],
        progress: Progress,
        is_stream: bool,
    ) -> Self {
        Self {
            account,
            bad_rows,
            late_rows,
            division,
            progress,
            is_stream,
            has_warned_of_quotes: false,
        }
    }

    /// A selected JSON field that no row has had.
    fn unknown_column(&self) -> Option<transom_io::Error> {
        let fields = self.account.fields.as_ref().filter(|fields| !fields.columns.is_empty())?;
        let is_listed = |name| fields.columns.iter().any(|it| it.eq_ignore_ascii_case(name));
        let (column, _) = fields.selected.iter().find(|(name, seen)| !seen && !is_listed(name))?;
        Some(transom_io::Error::UnknownColumn {
            file: fields.file.clone(),
            column: column.clone(),
            columns: fields.columns.clone(),
        })
    }
}

impl transom_timely::Ledger<FileJob> for Ledger {
    fn record(
        &mut self,
        input: usize,
        rows: usize,
        mut receipt: Receipt,
        late: &[LateRow],
    ) -> Result<(), Error> {
        let origin = Arc::clone(&receipt.origin);
        let Account { inputs, tally, fields, .. } = &mut self.account;
        inputs[input].place.pass(&receipt);
        let before = inputs[input].lines.unwrap_or_else(|| {
            tally.title_lines += origin.title_lines as u64;
            origin.positions_before
        });
        let first = receipt.first_position.unwrap_or(before + 1);
        inputs[input].lines = Some(first + receipt.positions - 1);
        let place =
            |position| format!("{}: {} {}", origin.file, origin.position_unit, first + position);

        let bad_rows = std::mem::take(&mut receipt.bad_rows);
        if let Some(aside) = &mut self.bad_rows {
            aside.write(&receipt.overflow)?;
            aside.keep(&mut receipt, bad_rows.iter().map(|bad| bad.row))?;
        } else if let Some(bad) = bad_rows.first() {
            let hint = "--bad-rows FILE sets such rows aside";
            return Err(Error::BadInput(format!(
                "{} {} ({hint})",
                place(bad.position),
                bad.reason
            )));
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

        let (read_before, rows) = (tally.read, rows as u64);
        tally.read += rows;
        tally.late += late.len() as u64;
        tally.most_behind = late.iter().fold(tally.most_behind, |most, late| most.max(late.behind));
        tally.bad += bad_rows.len() as u64;
        tally.repeated_times += receipt.repeated_times;
        tally.skipped_times += receipt.skipped_times;
        self.progress.read(tally.read);
        if rows > 0 {
            let fields = fields.get_or_insert_with(|| Fields {
                file: origin.file.clone(),
                columns: origin.columns.clone(),
                selected: origin.selected.iter().map(|name| (name.clone(), false)).collect(),
            });
            fields.selected.iter_mut().zip(receipt.seen).for_each(|((_, seen), now)| *seen |= now);
        }
        if self.is_stream
            && (read_before + 1..=tally.read).contains(&ROWS_BEFORE_WARNING)
            && let Some(error) = self.unknown_column()
        {
            self.progress.tell(&format_args!("warning: so far in {error}"));
        }
        Ok(())
    }

    fn observe(&mut self, watermark: Timestamp, held_back_by: Option<usize>) {
        let (mut figures, Tally { read, late, bad, .. }) =
            (self.progress.status.figures(), &self.account.tally);
        (figures.read, figures.late, figures.bad) = (*read, *late, *bad);
        figures.watermark =
            Some(watermark).filter(|time| ![Timestamp::MIN, Timestamp::MAX].contains(time));
        figures.held_back_by = held_back_by;
    }

    fn save(&mut self) -> Result<Saved, Error> {
        let Account { bad_rows, late_rows, .. } = &mut self.account;
        let mut files = Vec::new();
        for (aside, account) in [(&mut self.bad_rows, bad_rows), (&mut self.late_rows, late_rows)] {
            files.extend(aside.as_mut().map_or(Ok(None), |aside| aside.save(account))?);
        }
        saved(&self.account, files)
    }

    fn close(&mut self) -> Result<(), Error> {
        self.division.check_sizes()?;
        self.unknown_column().map_or(Ok(()), |error| Err(error.into()))
    }
}
