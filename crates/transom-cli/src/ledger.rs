//! Where each row of the input went.

use std::sync::Arc;
use std::time::{Duration, Instant};

use transom::prelude::Timestamp;
use transom_io::{Destination, Receipt, SideWriter, StartGate};
use transom_timely::{LateRow, Saved};

use crate::Error;
use crate::args::JobArgs;
use crate::checkpoint::position::{Account, Fields, Tally};
use crate::checkpoint::saved;
use crate::error::with_advice;
use crate::hosts::Division;
use crate::job::FileJob;
use crate::outputs::Opener;
use crate::progress::Progress;

/// A stream warns of a JSON field that so many rows have lacked.
const ROWS_BEFORE_WARNING: u64 = 1000;
/// So long after its first row, a stream has started even if an input or a JSON field is still to come.
const START_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Ledger {
    pub(crate) account: Account,
    bad_rows: Option<SideWriter>,
    late_rows: Option<SideWriter>,
    gate: StartGate,
    /// When this run recorded its first row.
    first_row_at: Option<Instant>,
    /// Whether this run has written to a side file.
    has_set_aside: bool,
    division: Division,
    progress: Progress,
    is_stream: bool,
    has_warned_of_quotes: bool,
}

impl Ledger {
    /// Opens the side files of `args`, to go on from `account`.
    pub(crate) fn open(
        mut account: Account,
        args: &JobArgs,
        opener: &Opener,
        division: Division,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let open = |path: &Option<_>, account| {
            path.as_deref().map(|it| opener.open_side(it, account, args.writing.raw)).transpose()
        };
        Ok(Self {
            bad_rows: open(&args.bad_rows, &mut account.bad_rows)?,
            late_rows: open(&args.streaming.late, &mut account.late_rows)?,
            account,
            gate: opener.gate.clone(),
            first_row_at: None,
            has_set_aside: false,
            division,
            progress: progress.clone(),
            is_stream: opener.is_stream,
            has_warned_of_quotes: false,
        })
    }

    /// The account, and the side files to be committed.
    pub(crate) fn finish(self) -> (Account, impl Iterator<Item = Destination>) {
        let files = [self.bad_rows, self.late_rows].into_iter().flatten();
        (self.account, files.map(SideWriter::finish))
    }

    /// Lets the files of a stream replace the old ones, once no mistake in the command can be
    /// waiting to show: every input has given rows, and every selected column has been seen.
    fn start_if_sound(&self) -> Result<(), Error> {
        let Some(since) = self.first_row_at.filter(|_| self.is_stream && !self.gate.is_open())
        else {
            return Ok(());
        };
        let have_begun = self.account.inputs.iter().all(|input| input.lines.is_some());
        if (have_begun && self.unknown_column().is_none()) || since.elapsed() >= START_PATIENCE {
            self.gate.open()?;
        }
        Ok(())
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
            aside.keep_overflow(&receipt)?;
            aside.keep(&mut receipt, bad_rows.iter().map(|bad| bad.row))?;
            self.has_set_aside |= !bad_rows.is_empty() || !receipt.overflow.is_empty();
        } else if let Some(bad) = bad_rows.first() {
            let hint = "--bad-rows FILE sets such rows aside";
            return Err(Error::BadInput(format!(
                "{} {} ({hint})",
                place(bad.position),
                with_advice(&bad.reason, bad.hint.clone())
            )));
        }
        if let Some(aside) = &mut self.late_rows {
            aside.keep(&mut receipt, late.iter().map(|late| late.row))?;
            self.has_set_aside |= !late.is_empty();
        } else {
            tally.dropped += late.len() as u64;
        }
        if self.is_stream {
            self.bad_rows.iter_mut().chain(&mut self.late_rows).try_for_each(SideWriter::flush)?;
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
            self.first_row_at.get_or_insert_with(Instant::now);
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
        self.start_if_sound()
    }

    fn observe(&mut self, watermark: Timestamp, held_back_by: Option<usize>) {
        // If this fails, it fails again with the next rows, or at the end.
        _ = self.start_if_sound();
        let (mut figures, Tally { read, late, bad, .. }) =
            (self.progress.status.figures(), &self.account.tally);
        (figures.read, figures.late, figures.bad) = (*read, *late, *bad);
        figures.watermark =
            Some(watermark).filter(|time| ![Timestamp::MIN, Timestamp::MAX].contains(time));
        figures.held_back_by = held_back_by;
    }

    /// Until the job has started or has set a row aside, the side files stay as they are.
    fn save(&mut self) -> Result<Saved, Error> {
        let mut files = Vec::new();
        if self.has_set_aside || self.gate.is_open() {
            self.gate.open()?;
            let Account { bad_rows, late_rows, .. } = &mut self.account;
            for (writer, account) in
                [(&mut self.bad_rows, bad_rows), (&mut self.late_rows, late_rows)]
            {
                files.extend(writer.as_mut().map_or(Ok(None), |writer| account.save(writer))?);
            }
        }
        saved(&self.account, files)
    }

    fn close(&mut self) -> Result<(), Error> {
        self.division.check_sizes()?;
        self.unknown_column().map_or_else(|| self.gate.open(), Err).map_err(Error::from)
    }
}
