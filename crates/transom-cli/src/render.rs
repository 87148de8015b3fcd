//! From an operator's firings to the rows of the output.

use transom::prelude::*;
use transom_io::{Cell, Column, ColumnKind, Encoder, Plot, key_parts};
use transom_timely::{Results, Shard};

use crate::Error;
use crate::aggregate::Cells;
use crate::job::{FileJob, Row};
use crate::key::Key;

/// The columns of the output, in the order in which a [`Renderer`] fills them.
pub(crate) fn columns(keys: &[String], aggregates: &[Column]) -> Result<Vec<Column>, Error> {
    let column = |name: &str, kind| Column { name: name.to_owned(), kind };
    let mut columns: Vec<_> = keys.iter().map(|key| column(key, ColumnKind::Text)).collect();
    columns.extend(["window_start", "window_end"].map(|name| column(name, ColumnKind::Time)));
    columns.extend_from_slice(aggregates);
    for (i, Column { name, .. }) in columns.iter().enumerate() {
        if columns[..i].iter().any(|earlier| earlier.name == *name) {
            return Error::usage(format!(
                "two columns of the output would be called {name:?}; an aggregate can be named, as in -a n=count"
            ));
        }
    }
    Ok(columns)
}

#[derive(Clone)]
pub(crate) struct Renderer {
    pub(crate) encoder: Encoder,
    pub(crate) key_columns: usize,
    pub(crate) plot: Option<Plot>,
}

/// What one worker has to tell at the end.
pub(crate) struct Report {
    pub(crate) between_windows: u64,
    pub(crate) guarded_cells: u64,
    pub(crate) plot: Option<Plot>,
}

impl Renderer {
    pub(crate) fn shard<O>(self, operator: O) -> Box<dyn Shard<FileJob>>
    where
        O: Operator<Element = Row, Key = Key, Window = TimeWindow, Output = Cells> + 'static,
    {
        Box::new(Rendered { operator, renderer: self })
    }

    fn write(&mut self, key: &[u8], window: TimeWindow, cells: &Cells, out: &mut Results) {
        out.push(window.end, key, |out| {
            for part in key_parts(key, self.key_columns) {
                self.encoder.push(&Cell::Text(part), out);
            }
            self.encoder.push(&Cell::Time(window.start), out);
            self.encoder.push(&Cell::Time(window.end), out);
            cells.iter().for_each(|cell| self.encoder.push(cell, out));
        });
        if let Some(plot) = &mut self.plot
            && let Some(value) = cells[0].to_f64()
        {
            plot.add(key, window, value);
        }
    }
}

struct Rendered<O> {
    operator: O,
    renderer: Renderer,
}

struct Writer<'a>(&'a mut Renderer, &'a mut Results);

impl Sink<Row, Key, TimeWindow, Cells> for Writer<'_> {
    #[inline]
    fn fire(&mut self, firing: Firing<&Key, &TimeWindow, &Cells>) {
        self.0.write(firing.key.bytes(), *firing.window, firing.value, self.1);
    }
}

impl<O> Shard<FileJob> for Rendered<O>
where
    O: Operator<Element = Row, Key = Key, Window = TimeWindow, Output = Cells>,
{
    fn push(&mut self, rows: &[Row], out: &mut Results) -> Result<(), Error> {
        Ok(self.operator.push_batch(rows, Row::time, &mut Writer(&mut self.renderer, out))?)
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.next_timer(TimeDomain::Event)
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Results) -> Result<(), Error> {
        Ok(self.operator.advance_watermark(watermark, &mut Writer(&mut self.renderer, out))?)
    }

    fn finish(mut self: Box<Self>, out: &mut Results) -> Result<Report, Error> {
        self.operator.finish(&mut Writer(&mut self.renderer, out))?;
        Ok(Report {
            between_windows: self.operator.counters().between_windows,
            guarded_cells: self.renderer.encoder.guarded(),
            plot: self.renderer.plot,
        })
    }
}
