//! One worker's part of a query: its operator, and the encoding of what that fires.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use transom::checkpoint::{Durable, Part, Snapshots};
use transom::prelude::*;
use transom_io::{Cell, Chunk, Encoder, PlotRecorder, key_parts};
use transom_timely::RunError;
use transom_timely::driver::{Decoded, Results, Task};

use crate::aggregate::Cells;
use crate::element::{Element, QueryBatch};
use crate::error::Error;
use crate::key::Key;
use crate::lateness::LateRule;
use crate::pipeline::{QueryPipeline, Report};
use crate::spec::Emit;

/// The value of a firing of a window `W`.
pub(crate) trait Value<W> {
    fn bounds_and_cells(&self, window: &W) -> (TimeWindow, &Cells);
}

impl Value<TimeWindow> for Cells {
    #[inline]
    fn bounds_and_cells(&self, window: &TimeWindow) -> (TimeWindow, &Cells) {
        (*window, self)
    }
}

/// The bounds of a count window are the times of its earliest and its latest row.
impl Value<GlobalWindow> for (Option<Timestamp>, Option<Timestamp>, Cells) {
    #[inline]
    fn bounds_and_cells(&self, _: &GlobalWindow) -> (TimeWindow, &Cells) {
        let (start, end) = self.0.zip(self.1).expect("a window that fires has rows");
        (TimeWindow::new(start, end), &self.2)
    }
}

/// Turns firings into the rows of the output.
pub(crate) struct Renderer {
    pub(crate) encoder: Encoder,
    pub(crate) emit: Emit,
    pub(crate) key_columns: usize,
    pub(crate) plot: Option<PlotRecorder>,
    /// How many rows it has rendered.
    pub(crate) rows: u64,
}

impl Renderer {
    fn render(&mut self, firing: Firing<&[u8], TimeWindow, &Cells>, out: &mut Results) {
        let Firing { key, window, value: cells, timing, retraction, .. } = firing;
        if let Some(plot) = &mut self.plot
            && let Some(value) = cells[0].to_f64()
        {
            if retraction { plot.remove(key, window) } else { plot.add(key, window, value) }
        }
        let (rank, label) = match (self.emit, retraction) {
            (Emit::Final, _) => (window.end, None),
            (Emit::Updates, false) => (0, Some(timing.as_str())),
            (Emit::Changelog, _) => (0, Some(if retraction { "-" } else { "+" })),
            (Emit::Updates, true) => return,
        };
        self.rows += 1;
        out.push(rank, key, (), |out| {
            for part in key_parts(key, self.key_columns) {
                self.encoder.push(&Cell::Text(part), out);
            }
            self.encoder.push(&Cell::Time(window.start), out);
            self.encoder.push(&Cell::Time(window.end), out);
            cells.iter().for_each(|cell| self.encoder.push(cell, out));
            label.inspect(|label| self.encoder.push(&Cell::Text(label.as_bytes().into()), out));
        });
    }
}

/// The operator's sink.
struct ToResults<'a> {
    renderer: &'a mut Renderer,
    out: &'a mut Results,
    has_late_row: bool,
}

impl<W, V: Value<W> + ?Sized> Sink<Element, Key, W, V> for ToResults<'_> {
    #[inline]
    fn fire(
        &mut self,
        Firing { key, window, value, timing, index, retraction }: Firing<&Key, &W, &V>,
    ) {
        let ((window, value), key) = (value.bounds_and_cells(window), key.bytes());
        self.renderer.render(Firing { key, window, value, timing, index, retraction }, self.out);
    }

    fn late(&mut self, _: &Element, _: Timestamp) {
        self.has_late_row = true;
    }
}

/// Looks at an operator before its watermark first moves.
type Check<O> = Box<dyn FnOnce(&mut O) -> Result<(), Error>>;

pub(crate) struct QueryTask<O> {
    pub(crate) operator: O,
    pub(crate) snapshots: Snapshots,
    pub(crate) renderer: Renderer,
    pub(crate) late_rule: LateRule,
    pub(crate) check: Option<Check<O>>,
    pub(crate) open_windows: Arc<AtomicU64>,
}

impl<O: Operator> QueryTask<O> {
    /// Makes a `call` to the operator. Returns whether the operator reported a late row.
    #[inline]
    fn call(
        &mut self,
        out: &mut Results,
        call: impl FnOnce(&mut O, &mut ToResults) -> Result<(), transom::Error>,
    ) -> Result<bool, Error> {
        let mut sink = ToResults { renderer: &mut self.renderer, out, has_late_row: false };
        call(&mut self.operator, &mut sink)?;
        self.open_windows.store(self.operator.counters().open_windows, Ordering::Relaxed);
        Ok(sink.has_late_row)
    }

    fn report(&self) -> Report {
        let counters = self.operator.counters();
        // On a grid, the operator calls a row late only if it is behind the watermark and between
        // hopping windows. Such a row has missed nothing.
        let missed_nothing =
            if matches!(self.late_rule, LateRule::Operator) { 0 } else { counters.late };
        Report {
            between_windows: counters.between_windows + missed_nothing,
            written: self.renderer.rows,
            guarded_cells: self.renderer.encoder.guarded(),
            plot: None,
        }
    }
}

impl<O> Task<QueryPipeline> for QueryTask<O>
where
    O: Operator<Element = Element, Key = Key, Output: Value<O::Window>> + Durable,
{
    fn decode(&mut self, chunk: Chunk) -> Result<Decoded<QueryPipeline>, Error> {
        let (batch, metadata) = chunk.decode()?;
        let rejected = metadata.bad_rows.iter().map(|bad| bad.row).collect();
        Ok(Decoded { batch: QueryBatch(batch), rejected, metadata })
    }

    fn push_batch(&mut self, rows: &[Element], out: &mut Results) -> Result<(), Error> {
        self.call(out, |operator, sink| operator.push_batch(rows, Element::time, sink)).map(drop)
    }

    fn push(
        &mut self,
        row: &Element,
        watermark: Timestamp,
        out: &mut Results,
    ) -> Result<bool, Error> {
        let time = row.time();
        let push = |operator: &mut O, sink: &mut ToResults| operator.push_ref(row, time, sink);
        match &self.late_rule {
            LateRule::Operator => self.call(out, push).map(|is_late| !is_late),
            // In a job that goes row by row, most rows are plainly ahead of the watermark.
            LateRule::ByTime(is_late)
                if time.saturating_sub(1) <= watermark && is_late(time, watermark) =>
            {
                Ok(false)
            }
            LateRule::ByTime(_) => self.call(out, push).map(|_| true),
        }
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.next_timer(TimeDomain::Event)
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Results) -> Result<(), Error> {
        self.check.take().map_or(Ok(()), |check| check(&mut self.operator))?;
        self.call(out, |operator, sink| operator.advance_watermark(watermark, sink)).map(drop)
    }

    fn save(&mut self, part: &mut Part) -> Result<Report, Error> {
        self.snapshots.save(&mut self.operator, part).map_err(RunError::from)?;
        Ok(self.report())
    }

    fn finish(&mut self, out: &mut Results) -> Result<Report, Error> {
        self.call(out, |operator, sink| operator.finish(sink))?;
        let plot = self.renderer.plot.take().map(PlotRecorder::finish).transpose()?;
        Ok(Report { plot, ..self.report() })
    }
}
