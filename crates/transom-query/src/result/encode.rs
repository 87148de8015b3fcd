//! Encodes results, and records them for the plot.

use transom_io::{Cell, Encoder, Plot, PlotRecorder, PlotShape};
use transom_timely::driver::Results;

use super::{Fired, Head};
use crate::error::Error;
use crate::spec::Emit;

pub(crate) struct ResultEncoder {
    pub(crate) encoder: Encoder,
    emit: Emit,
    key_columns: usize,
    /// The index of `window_start` among the columns.
    first_bound: usize,
    plot: Option<PlotRecorder>,
    /// How many rows it has [sent](Self::send).
    pub(crate) rows_sent: u64,
    /// The formulas in labels, counted for each row after the first that gets the label.
    repeated_guards: u64,
}

impl ResultEncoder {
    pub(crate) fn new(
        encoder: Encoder,
        emit: Emit,
        (key_columns, first_bound): (usize, usize),
        plot: Option<PlotShape>,
    ) -> Self {
        let plot = plot.map(PlotRecorder::new);
        Self { encoder, emit, key_columns, first_bound, plot, rows_sent: 0, repeated_guards: 0 }
    }

    /// Where a result goes among those that fire at the same moment, before its key decides.
    #[inline]
    pub(super) fn rank(is_final: bool, head: Head) -> i64 {
        if is_final { head.window.end } else { 0 }
    }

    /// Adds so many `copies` of the row to `out`.
    #[inline]
    pub(super) fn send(&mut self, fired: Fired<'_>, copies: u64, out: &mut Results) {
        self.record(fired);
        if self.emit == Emit::Updates && fired.head.is_retraction {
            return;
        }
        for _ in 0..copies {
            let rank = Self::rank(self.emit == Emit::Final, fired.head);
            out.push(rank, fired.key, (), |out| self.write(fired, out));
        }
        self.rows_sent += copies;
    }

    /// Shows the result to the plot.
    #[inline]
    pub(super) fn record(&mut self, Fired { head, key, cells }: Fired<'_>) {
        if let Some(plot) = &mut self.plot
            && let Some(value) = cells[0].to_f64()
        {
            if head.is_retraction {
                plot.remove(key, head.window)
            } else {
                plot.add(key, head.window, value)
            }
        }
    }

    #[inline]
    pub(super) fn write(&mut self, fired: Fired<'_>, out: &mut Vec<u8>) {
        self.encoder.push_key(fired.key, self.key_columns, out);
        self.write_from_bounds(fired, out);
    }

    /// Appends the end that all input rows of the window get.
    #[inline]
    pub(super) fn write_label(&mut self, fired: Fired<'_>, out: &mut Vec<u8>) {
        let before = self.encoder.guarded();
        self.write_from_bounds(fired, out);
        self.repeated_guards +=
            (self.encoder.guarded() - before) * fired.head.rows.saturating_sub(1);
    }

    /// How many cells of the output got an apostrophe from this encoder.
    pub(crate) fn guarded_cells(&self) -> u64 {
        self.encoder.guarded() + self.repeated_guards
    }

    /// Appends the end of a row: the bounds of the window, the aggregates, and any timing or sign.
    #[inline]
    fn write_from_bounds(&mut self, Fired { head, cells, .. }: Fired<'_>, out: &mut Vec<u8>) {
        self.encoder.move_to(self.first_bound);
        self.encoder.push(&Cell::Time(head.window.start), out);
        self.encoder.push(&Cell::Time(head.window.end), out);
        cells.iter().for_each(|cell| self.encoder.push(cell, out));
        let label = match self.emit {
            Emit::Final | Emit::Rows => return,
            Emit::Updates => head.timing.as_str(),
            Emit::Changelog if head.is_retraction => "-",
            Emit::Changelog => "+",
        };
        self.encoder.push(&Cell::Text(label.as_bytes().into()), out);
    }

    pub(crate) fn take_plot(&mut self) -> Result<Option<Plot>, Error> {
        Ok(self.plot.take().map(PlotRecorder::finish).transpose()?)
    }
}
