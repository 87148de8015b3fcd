//! From an operator's firings to the rows of the output.

use std::io::Write;

use serde::{Deserialize, Serialize};
use transom::checkpoint::{Durable, Snapshots};
use transom::prelude::*;
use transom_io::{Cell, Encoder, Plot, PlotRecorder, key_parts};
use transom_timely::{Results, RunError, Shard, Share};

use crate::Error;
use crate::aggregate::Cells;
use crate::args::Emit;
use crate::job::{FileJob, Row};
use crate::key::Key;
use crate::status::OpenWindows;

#[derive(Clone)]
pub(crate) struct Renderer {
    pub(crate) encoder: Encoder,
    pub(crate) emit: Emit,
    pub(crate) key_columns: usize,
    pub(crate) draws_plot: bool,
    pub(crate) open_windows: Option<OpenWindows>,
}

/// What one worker has to tell at a checkpoint and at the end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) between_windows: u64,
    pub(crate) guarded_cells: u64,
    pub(crate) plot: Option<Plot>,
}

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

/// A window of so many rows has the times of the first and the last as its bounds.
impl Value<GlobalWindow> for (Option<Timestamp>, Option<Timestamp>, Cells) {
    #[inline]
    fn bounds_and_cells(&self, _: &GlobalWindow) -> (TimeWindow, &Cells) {
        let (start, end) = self.0.zip(self.1).expect("a window that fires has rows");
        (TimeWindow::new(start, end), &self.2)
    }
}

impl Renderer {
    pub(crate) fn shard<O>(
        self,
        operator: O,
        mut share: Share,
    ) -> Result<Box<dyn Shard<FileJob>>, Error>
    where
        O: Operator<Element = Row, Key = Key, Output: Value<O::Window>> + Durable + 'static,
    {
        let operator = share.restore(operator)?;
        let plot = self.draws_plot.then(PlotRecorder::default);
        Ok(Box::new(Rendered { operator, snapshots: share.snapshots, renderer: self, plot }))
    }

    fn write(&mut self, firing: Firing<&[u8], TimeWindow, &Cells>, out: &mut Results) {
        let Firing { key, window, value: cells, timing, retraction, .. } = firing;
        let (rank, label) = match (self.emit, retraction) {
            (Emit::Final, _) => (window.end, None),
            (Emit::Updates, false) => (0, Some(timing.as_str())),
            (Emit::Changelog, _) => (0, Some(if retraction { "-" } else { "+" })),
            (Emit::Updates, true) => return,
        };
        out.push(rank, key, |out| {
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

struct Rendered<O> {
    operator: O,
    snapshots: Snapshots,
    renderer: Renderer,
    plot: Option<PlotRecorder>,
}

impl<O: Operator> Rendered<O> {
    #[inline]
    fn count_windows(&mut self) {
        if let Some(open_windows) = &mut self.renderer.open_windows {
            open_windows.set(self.operator.counters().open_windows);
        }
    }

    fn report(&self) -> Report {
        let between_windows = self.operator.counters().between_windows;
        Report { between_windows, guarded_cells: self.renderer.encoder.guarded(), plot: None }
    }
}

struct Writer<'a>(&'a mut Renderer, &'a mut Results, &'a mut Option<PlotRecorder>);

impl<W, V: Value<W> + ?Sized> Sink<Row, Key, W, V> for Writer<'_> {
    #[inline]
    fn fire(
        &mut self,
        Firing { key, window, value, timing, index, retraction }: Firing<&Key, &W, &V>,
    ) {
        let ((window, value), key) = (value.bounds_and_cells(window), key.bytes());
        self.0.write(Firing { key, window, value, timing, index, retraction }, self.1);
        if let Some(plot) = self.2
            && let Some(value) = value[0].to_f64()
        {
            if retraction { plot.remove(key, window) } else { plot.add(key, window, value) }
        }
    }
}

impl<O> Shard<FileJob> for Rendered<O>
where
    O: Operator<Element = Row, Key = Key, Output: Value<O::Window>> + Durable,
{
    fn push(&mut self, rows: &[Row], out: &mut Results) -> Result<(), Error> {
        self.operator.push_batch(
            rows,
            Row::time,
            &mut Writer(&mut self.renderer, out, &mut self.plot),
        )?;
        self.count_windows();
        Ok(())
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.next_timer(TimeDomain::Event)
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Results) -> Result<(), Error> {
        self.operator
            .advance_watermark(watermark, &mut Writer(&mut self.renderer, out, &mut self.plot))?;
        self.count_windows();
        Ok(())
    }

    fn save(&mut self, out: &mut dyn Write) -> Result<Report, Error> {
        self.snapshots.write(&mut self.operator, out).map_err(RunError::from)?;
        Ok(self.report())
    }

    fn finish(mut self: Box<Self>, out: &mut Results) -> Result<Report, Error> {
        self.operator.finish(&mut Writer(&mut self.renderer, out, &mut self.plot))?;
        let plot = self.plot.take().map(PlotRecorder::finish).transpose()?;
        Ok(Report { plot, ..self.report() })
    }
}
