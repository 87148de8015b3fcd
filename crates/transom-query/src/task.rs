//! One worker's part of a query: its operator, and the encoding of what that fires.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use transom::checkpoint::{Durable, Part, Snapshots};
use transom::prelude::*;
use transom_io::{Batch, Chunk, ChunkMetadata, Encoder, Numbers};
use transom_timely::RunError;
use transom_timely::driver::{Decoded, Results, Rows, Task};

use crate::aggregate::Cells;
use crate::element::{Element, QueryBatch};
use crate::error::Error;
use crate::intake::{Intake, Push};
use crate::key::Key;
use crate::lateness::LateRule;
use crate::pipeline::{Metadata, QueryPipeline, Report, TimeRange, union};
use crate::result::{Fired, Head, InputColumns, Renderer};

/// The value of a firing of a window `W`.
pub(crate) trait Value<W> {
    fn bounds_and_cells(&self, window: &W) -> (TimeWindow, &Cells);

    /// How many rows get this result, if the value says so.
    #[inline]
    fn rows(&self) -> u64 {
        1
    }
}

impl Value<TimeWindow> for Cells {
    #[inline]
    fn bounds_and_cells(&self, window: &TimeWindow) -> (TimeWindow, &Cells) {
        (*window, self)
    }
}

/// The number of rows at the end of a rolling window, and its cells.
impl Value<TimeWindow> for (u64, Cells) {
    /// The window is (time - size, time], which the library has as a half-open range.
    #[inline]
    fn bounds_and_cells(&self, window: &TimeWindow) -> (TimeWindow, &Cells) {
        (TimeWindow::new(window.start.saturating_sub(1), window.end - 1), &self.1)
    }

    #[inline]
    fn rows(&self) -> u64 {
        self.0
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
        Firing { key, window, value, timing, retraction, .. }: Firing<&Key, &W, &V>,
    ) {
        let ((window, cells), key) = (value.bounds_and_cells(window), key.bytes());
        self.renderer.take(
            Fired {
                head: Head { rows: value.rows(), ..Head::new(window, timing, retraction) },
                key,
                cells,
            },
            self.out,
        );
    }

    fn late(&mut self, _: &Element, _: Timestamp) {
        self.has_late_row = true;
    }
}

/// Gets an operator before its watermark first moves, and the times of the whole input.
type Check<O> = Box<dyn FnOnce(&mut O, Option<TimeRange>) -> Result<(), Error>>;

pub(crate) struct QueryTask<O> {
    pub(crate) operator: O,
    pub(crate) snapshots: Snapshots,
    pub(crate) renderer: Renderer,
    pub(crate) intake: Intake,
    pub(crate) late_rule: LateRule,
    pub(crate) check: Option<Check<O>>,
    pub(crate) open_windows: Arc<AtomicU64>,
    /// Input rows have an encoder of their own, because its counts include rows that are never written.
    pub(crate) input_columns: Option<(Arc<InputColumns>, Encoder)>,
    /// Whether the job needs the times of the whole input, and what they are so far.
    pub(crate) needs_times: bool,
    pub(crate) times: Option<TimeRange>,
}

impl<O> QueryTask<O>
where
    O: Operator<Element = Element, Key = Key, Output: Value<O::Window>>,
{
    /// Makes a `call` to the intake, which may push elements.
    fn call_intake(
        &mut self,
        out: &mut Results,
        call: &dyn Fn(&mut Intake, Push) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut sink = ToResults { renderer: &mut self.renderer, out, has_late_row: false };
        call(&mut self.intake, &mut |elements| {
            self.operator.push_batch(elements, Element::time, &mut sink)?;
            let open_windows = self.operator.counters().open_windows;
            self.open_windows.store(open_windows, Ordering::Relaxed);
            Ok(open_windows)
        })?;
        sink.renderer.flush(sink.out)
    }

    /// Makes a `call` to the operator. Returns whether the operator reported a late row.
    #[inline]
    fn call(
        &mut self,
        out: &mut Results,
        call: impl FnOnce(&mut O, &mut ToResults) -> Result<(), transom::Error>,
    ) -> Result<bool, Error> {
        let mut sink = ToResults { renderer: &mut self.renderer, out, has_late_row: false };
        call(&mut self.operator, &mut sink)?;
        sink.renderer.flush(sink.out)?;
        self.open_windows.store(self.operator.counters().open_windows, Ordering::Relaxed);
        Ok(sink.has_late_row)
    }

    fn report(&mut self) -> Report {
        let counters = self.operator.counters();
        // On a grid, the operator calls a row late only if it is behind the watermark and between
        // hopping windows. Such a row has missed nothing.
        let missed_nothing =
            if matches!(self.late_rule, LateRule::Operator) { 0 } else { counters.late };
        Report {
            between_windows: counters.between_windows + missed_nothing,
            written: self.renderer.encoder().rows_sent,
            guarded_cells: self.renderer.encoder().guarded_cells(),
            plot: None,
        }
    }
}

impl<O> Task<QueryPipeline> for QueryTask<O>
where
    O: Operator<Element = Element, Key = Key, Output: Value<O::Window>> + Durable,
{
    fn decode(&mut self, chunk: Chunk) -> Result<Decoded<QueryPipeline>, Error> {
        let (mut batch, mut metadata, key_rows) = match self.renderer.tracer() {
            Some(tracer) => tracer.decode(chunk)?,
            None => chunk.decode().map(|(batch, metadata)| (batch, metadata, Vec::new()))?,
        };
        let rows = (self.input_columns.as_mut())
            .map(|(columns, encoder)| columns.encode(&mut batch, &mut metadata, encoder));
        let rejected: Vec<_> = metadata.bad_rows.iter().map(|bad| bad.row).collect();
        let metadata = Metadata {
            filtered: count_filtered(&batch, &metadata),
            times: self.needs_times.then(|| time_range(&batch, &metadata)).flatten(),
            rows: rows.transpose()?,
            key_rows,
            chunk: metadata,
        };
        batch.numbers.iter_mut().for_each(Numbers::unify_scales);
        Ok(Decoded { batch: self.intake.prepare(batch, &rejected), rejected, metadata })
    }

    fn see_times(&mut self, times: TimeRange) {
        self.times = union(self.times, times);
    }

    fn push_batch(&mut self, rows: Rows<'_, QueryBatch>, out: &mut Results) -> Result<(), Error> {
        self.call_intake(out, &|intake, push| intake.take(rows, push))
    }

    fn push(
        &mut self,
        row: Rows<'_, QueryBatch>,
        watermark: Timestamp,
        out: &mut Results,
    ) -> Result<bool, Error> {
        let row = &self.intake.single(row);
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
        // To fill all windows, the check may yet open one as early as the input's first time.
        let first_time = self.times.filter(|_| self.check.is_some()).map(|[first, _]| first);
        [self.operator.next_timer(TimeDomain::Event), first_time, self.intake.next_due()]
            .into_iter()
            .flatten()
            .min()
    }

    fn stride(&self) -> i64 {
        self.renderer.stride()
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Results) -> Result<(), Error> {
        self.check.take().map_or(Ok(()), |check| check(&mut self.operator, self.times))?;
        if self.intake.next_due().is_some_and(|due| due <= watermark) {
            self.call_intake(out, &|intake, push| intake.release(watermark, push))?;
        }
        self.call(out, |operator, sink| operator.advance_watermark(watermark, sink)).map(drop)
    }

    fn save(&mut self, part: &mut Part) -> Result<Report, Error> {
        self.snapshots.save(&mut self.operator, part).map_err(RunError::from)?;
        Ok(self.report())
    }

    fn finish(&mut self, out: &mut Results) -> Result<Report, Error> {
        self.call_intake(out, &|intake, push| intake.release_all(push))?;
        self.call(out, |operator, sink| operator.finish(sink))?;
        let plot = self.renderer.encoder().take_plot()?;
        Ok(Report { plot, ..self.report() })
    }
}

fn count_filtered(batch: &Batch, metadata: &ChunkMetadata) -> u64 {
    let bad = metadata.bad_rows.iter().filter(|bad| batch.filtered.get(bad.row) == Some(&true));
    (batch.filtered.iter().filter(|&&it| it).count() - bad.count()) as u64
}

/// The times of the rows that are not bad.
fn time_range(batch: &Batch, metadata: &ChunkMetadata) -> Option<TimeRange> {
    let mut bad_rows = metadata.bad_rows.iter().map(|bad| bad.row).peekable();
    let good =
        batch.times().iter().enumerate().filter(|(row, _)| bad_rows.next_if_eq(row).is_none());
    good.fold(None, |range, (_, &time)| union(range, [time; 2]))
}
