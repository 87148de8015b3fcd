//! Decodes some rows of typed columns into a batch.

use std::sync::Arc;

use super::{Column, Fields};
use crate::batch::{Numbers, Texts, join_keys};
use crate::input::metadata::Originals;
use crate::input::plan::{Converter, DecodePlan, Times};
use crate::output::write_csv_text;
use crate::time::{DAY, WRITABLE};
use crate::{Batch, ChunkMetadata, ColumnType, DecimalMark, Error, Number, TimeError, TimeParser};

/// Some consecutive rows, whose columns can be read on any thread.
pub(in crate::input) trait Rows: Send + Sync {
    fn rows(&self) -> usize;

    fn fields(&self) -> &Fields;

    /// Reads one of the [readable](Fields::readable) fields.
    fn read(&self, field: usize) -> Result<Column, Error>;

    /// The nanoseconds within its millisecond of each timestamp, if [`read`](Self::read) drops some.
    fn read_nanos(&self, _field: usize) -> Result<Option<Vec<u32>>, Error> {
        Ok(None)
    }
}

#[derive(Clone)]
pub(in crate::input) struct Part(Arc<dyn Rows>);

impl Part {
    pub(in crate::input) fn new(rows: impl Rows + 'static) -> Self {
        Self(Arc::new(rows))
    }

    pub(in crate::input) fn rows(&self) -> usize {
        self.0.rows()
    }

    pub(super) fn read(&self, field: usize) -> Result<Column, Error> {
        self.0.read(field)
    }

    pub(super) fn read_nanos(&self, field: usize) -> Result<Option<Vec<u32>>, Error> {
        self.0.read_nanos(field)
    }

    /// The time of each row, from the `column` that was read for it.
    fn times(
        &self,
        column: Column,
        plan: &DecodePlan,
        converter: &mut Converter<'_>,
    ) -> Result<Times, Error> {
        if let Some(time_of_day) = plan.time_of_day {
            let times_of_day = self.read(plan.fields[time_of_day])?.into_texts();
            return Ok(converter.joined_times(column.into_texts().cells(), times_of_day.cells()));
        }
        if !plan.nanos {
            return Ok(times::<false>(column, converter));
        }
        let (times, nanos) = times::<true>(column, converter);
        Ok((times, self.read_nanos(plan.fields[DecodePlan::TIME])?.unwrap_or(nanos)))
    }

    pub(in crate::input) fn decode(
        self,
        plan: &DecodePlan,
    ) -> Result<(Batch, ChunkMetadata), Error> {
        let mut converter = Converter::new(plan, Vec::new());
        let mut columns = Vec::new();
        for &field in &plan.fields {
            columns.push(self.read(field)?);
        }
        let text = |column: usize, read: Column, converter: &mut Converter<'_>| {
            let mut texts = read.into_texts();
            plan.clear_nulls(&texts.bytes, &mut texts.spans);
            if !texts.bytes.is_ascii() {
                let cells = texts.cells().iter().enumerate();
                for (row, cell) in
                    cells.filter(|(_, cell)| simdutf8::basic::from_utf8(cell).is_err())
                {
                    converter.mark_bad(row, column, cell, "is not UTF-8 text", None);
                }
            }
            texts
        };
        // The last use of a column moves it, and each earlier use clones it.
        let mut uses = vec![0; columns.len()];
        let numbers = plan.numbers.iter().map(|(column, _)| column);
        [DecodePlan::TIME]
            .iter()
            .chain(&plan.keys)
            .chain(numbers)
            .chain(&plan.texts)
            .for_each(|&i| uses[i] += 1);
        let mut take = |column: usize| {
            uses[column] -= 1;
            if uses[column] == 0 {
                std::mem::take(&mut columns[column])
            } else {
                columns[column].clone()
            }
        };

        let (times, nanos) = self.times(take(DecodePlan::TIME), plan, &mut converter)?;
        let mut keys: Vec<_> =
            plan.keys.iter().map(|&i| text(i, take(i), &mut converter)).collect();
        let keys = match keys.len() {
            1 => keys.remove(0),
            _ => join_keys(&keys.iter().map(Texts::cells).collect::<Vec<_>>(), self.rows()),
        };
        let number = |&(i, mark): &(usize, DecimalMark)| match take(i) {
            Column::Integers { column_type, values, present }
                if plan.takes_units(i, column_type) =>
            {
                let mut numbers = Numbers::uniform(values, column_type.scale());
                let nulls =
                    present.into_iter().flatten().enumerate().filter(|(_, present)| !present);
                nulls.for_each(|(row, _)| numbers.set(row, None));
                numbers
            }
            column => {
                let mark =
                    if matches!(column, Column::Strings(_)) { mark } else { DecimalMark::Point };
                let texts = text(i, column, &mut converter);
                converter.numbers(i, mark, texts.cells())
            }
        };
        let numbers = plan.numbers.iter().map(number).collect();
        let texts = plan.texts.iter().map(|&i| text(i, take(i), &mut converter)).collect();
        let batch =
            converter.project(Batch { times, nanos, keys, numbers, texts, filtered: Vec::new() });

        let mut metadata = converter.into_metadata(self.rows() as u64, |row| row as u64);
        if plan.keep_originals {
            metadata.originals = Originals::Unread(self);
        }
        Ok((batch, metadata))
    }

    /// Each row as a line of CSV.
    pub(in crate::input) fn as_csv(&self) -> Result<Texts, Error> {
        let columns =
            self.0.fields().readable.iter().map(|&field| Ok(self.read(field)?.into_texts()));
        let columns: Vec<Texts> = columns.collect::<Result<_, Error>>()?;
        let mut lines = Texts::with_capacity(self.rows());
        for row in 0..self.rows() {
            lines.push_with(|out| {
                write_csv_line(columns.iter().map(|column| column.cells().get(row)), out)
            });
        }
        Ok(lines)
    }
}

pub(super) fn write_csv_line<'a>(cells: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    for (i, cell) in cells.enumerate() {
        out.extend((i > 0).then_some(b','));
        write_csv_text(cell, b',', out);
    }
    out.push(b'\n');
}

fn times<const NANOS: bool>(column: Column, converter: &mut Converter<'_>) -> Times {
    let (column_type, values, present) = match column {
        Column::Integers { column_type, values, present }
            if matches!(column_type, ColumnType::Timestamp { .. } | ColumnType::Date)
                || (column_type.is_exact() && converter.parser.reads_counts()) =>
        {
            (column_type, values, present)
        }
        column => return converter.times(column.into_texts().cells()),
    };
    // The fast path: UTC timestamps without nulls that are all in range are converted in place.
    if let (ColumnType::Timestamp { unit, is_utc }, None) = (column_type, &present)
        && (is_utc || converter.parser.is_utc())
        && let Some(&first) = values.first()
        && let (low, high) =
            values.iter().fold((first, first), |(low, high), &v| (low.min(v), high.max(v)))
        && [low, high].iter().all(|&value| WRITABLE.contains(&unit.stamp(value).millis))
    {
        let nanos = NANOS.then(|| values.iter().map(|&value| unit.stamp(value).nanos).collect());
        let times = values.into_iter().map(|value| unit.stamp(value).millis).collect();
        return (times, nanos.unwrap_or_default());
    }
    let read = |parser: &mut TimeParser<'_>, value: Option<i64>| match (column_type, value) {
        (_, None) => Err(TimeError::Missing),
        (ColumnType::Timestamp { unit, is_utc }, Some(value)) => {
            parser.resolve(unit.stamp(value), is_utc.then_some(0))
        }
        (ColumnType::Date, Some(days)) => parser.resolve(days.saturating_mul(DAY).into(), None),
        (number, Some(units)) => parser.count::<NANOS>(Number::new(units.into(), number.scale())),
    };
    let show = |value: Option<i64>| value.map(|value| value.to_string()).unwrap_or_default();
    match present {
        None => converter.times_by::<NANOS, _, _>(values.into_iter().map(Some), read, show),
        Some(present) => converter.times_by::<NANOS, _, _>(
            present.into_iter().zip(values).map(|(p, v)| p.then_some(v)),
            read,
            show,
        ),
    }
}
