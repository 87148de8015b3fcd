//! Which columns to read, and the conversion of their cells that all formats share.

use std::fmt::Display;
use std::sync::Arc;

use transom_core::Timestamp;

use super::time_column::TimeColumns;
use super::{BadRow, ChunkMetadata, InputMetadata, ReadOptions, Selection};
use crate::batch::{Cells, Numbers, Span, Texts};
use crate::error::quoted;
use crate::number::{AmountError, short_integer};
use crate::{
    Batch, ColumnType, DecimalMark, Hint, Number, Projection, Stamp, TimeError, TimeParser,
    TimeRules,
};

/// How to decode the selected columns of one input. A *column* here is an index into `names`, which
/// has each selected name once.
pub(super) struct DecodePlan {
    pub(super) origin: Arc<InputMetadata>,
    pub(super) names: Vec<String>,
    /// For each column, its index among the input's fields.
    pub(super) fields: Vec<usize>,
    pub(super) times: TimeRules,
    /// The column with the time of day, if the time column has only the date.
    pub(super) time_of_day: Option<usize>,
    /// For each column, the currency sign that its numbers may have. It is empty for none.
    pub(super) currencies: Vec<String>,
    pub(super) keys: Vec<usize>,
    pub(super) numbers: Vec<(usize, DecimalMark)>,
    pub(super) texts: Vec<usize>,
    pub(super) keep_originals: bool,
    pub(super) nanos: bool,
    pub(super) is_exhaustive: bool,
    pub(super) trust_quotes: bool,
    without_time: bool,
    nulls: Vec<String>,
    compared: Vec<String>,
    projection: Option<Arc<dyn Projection>>,
}

impl DecodePlan {
    pub(super) const TIME: usize = 0;

    pub(super) fn new(
        (time, time_of_day): TimeColumns,
        selection: &Selection,
        options: &ReadOptions,
    ) -> Self {
        let mut names = vec![time];
        let mut column = |name: &String| {
            names.iter().position(|known| known == name).unwrap_or_else(|| {
                names.push(name.clone());
                names.len() - 1
            })
        };
        Self {
            keys: selection.keys.iter().map(&mut column).collect(),
            numbers: selection
                .numbers
                .iter()
                .map(|name| (column(name), options.decimal_mark))
                .collect(),
            texts: selection.texts.iter().map(&mut column).collect(),
            time_of_day: time_of_day.as_ref().map(&mut column),
            currencies: vec![String::new(); names.len()],
            names,
            origin: Arc::default(),
            fields: Vec::new(),
            times: TimeRules::default(),
            keep_originals: options.keep_originals,
            nanos: selection.nanos,
            is_exhaustive: selection.is_exhaustive,
            trust_quotes: options.trust_quotes,
            without_time: options.without_time,
            nulls: options.nulls.clone(),
            compared: selection.compared.clone(),
            projection: selection.projection.clone(),
        }
    }

    /// Whether the stored integers of a typed column are used directly as numbers. Otherwise the
    /// column is converted to text and parsed.
    pub(super) fn takes_units(&self, column: usize, column_type: ColumnType) -> bool {
        match column_type {
            ColumnType::Boolean => true,
            _ if column_type.is_temporal() => self.compared.contains(&self.names[column]),
            _ => self.nulls.is_empty(),
        }
    }

    /// Empties the cells that stand for a missing value.
    pub(super) fn clear_nulls(&self, bytes: &[u8], spans: &mut [Span]) {
        for null in &self.nulls {
            let nulls = spans.iter_mut().filter(|span| span.of(bytes) == null.as_bytes());
            nulls.for_each(|span| *span = Span::default());
        }
    }
}

/// Each of the `dates`, with a space and its time of day.
pub(super) fn join_times(dates: Cells<'_>, times_of_day: Cells<'_>) -> Texts {
    let mut times = Texts::with_capacity(dates.spans.len());
    for (date, time) in dates.iter().zip(times_of_day.iter()) {
        // Spreadsheets and databases write a date as its midnight.
        let date = [b" 00:00:00", b"T00:00:00"]
            .iter()
            .find_map(|it| date.strip_suffix(*it))
            .unwrap_or(date);
        times.push_with(|out| [date, b" ", time].iter().for_each(|it| out.extend_from_slice(it)));
    }
    times
}

/// The `times` and the `nanos` of a batch.
pub(super) type Times = (Vec<Timestamp>, Vec<u32>);

/// Converts the columns of one chunk, and collects the faults of its rows.
pub(super) struct Converter<'a> {
    plan: &'a DecodePlan,
    pub(super) parser: TimeParser<'a>,
    /// The index of each bad row, and what is wrong with it. If a row is listed twice, the first
    /// entry is reported.
    faults: Vec<BadRow>,
    /// For a projection: the cells that are no numbers, for each of the plan's `numbers`.
    not_numbers: Vec<Vec<BadRow>>,
}

impl<'a> Converter<'a> {
    pub(super) fn new(plan: &'a DecodePlan, faults: Vec<BadRow>) -> Self {
        let not_numbers = vec![Vec::new(); plan.numbers.len()];
        Self { plan, parser: plan.times.parser(), faults, not_numbers }
    }

    #[cold]
    pub(super) fn mark_bad(
        &mut self,
        row: usize,
        column: usize,
        cell: &[u8],
        why: impl Display,
        hint: Option<Hint>,
    ) {
        let (name, cell) = (quoted(&self.plan.names[column]), quoted(cell));
        self.faults.push(BadRow::new(
            row,
            format!("has {cell} in column {name}, which {why}"),
            hint,
        ));
    }

    /// Reads the time of each of the `cells` with `read`. `show` formats a cell for an error
    /// message.
    #[inline]
    pub(super) fn times_by<const NANOS: bool, T: Copy, S: AsRef<[u8]>>(
        &mut self,
        cells: impl ExactSizeIterator<Item = T>,
        read: impl Fn(&mut TimeParser<'a>, T) -> Result<Stamp, TimeError>,
        show: impl Fn(T) -> S,
    ) -> Times {
        let mut times = vec![0; cells.len()];
        let mut nanos = vec![0; if NANOS { cells.len() } else { 0 }];
        for ((row, cell), time) in cells.enumerate().zip(&mut times) {
            match read(&mut self.parser, cell) {
                Ok(stamp) if NANOS => (*time, nanos[row]) = (stamp.millis, stamp.nanos),
                Ok(stamp) => *time = stamp.millis,
                Err(why) => {
                    self.mark_bad(row, DecodePlan::TIME, show(cell).as_ref(), &why, why.hint())
                }
            }
        }
        (times, nanos)
    }

    pub(super) fn times(&mut self, cells: Cells<'_>) -> Times {
        match self.plan {
            DecodePlan { without_time: true, .. } => (vec![0; cells.spans.len()], Vec::new()),
            DecodePlan { nanos: true, .. } => self.parse_times::<true>(cells),
            DecodePlan { nanos: false, .. } => self.parse_times::<false>(cells),
        }
    }

    /// Reads times whose dates and times of day are in two columns.
    pub(super) fn joined_times(&mut self, dates: Cells<'_>, times_of_day: Cells<'_>) -> Times {
        let column = self.plan.time_of_day.unwrap_or(DecodePlan::TIME);
        for (row, cell) in times_of_day.iter().enumerate() {
            // Without this, the row would be at midnight.
            if cell.trim_ascii().is_empty() {
                self.mark_bad(row, column, cell, TimeError::Missing, None);
            }
        }
        self.times(join_times(dates, times_of_day).cells())
    }

    fn parse_times<const NANOS: bool>(&mut self, cells: Cells<'_>) -> Times {
        self.times_by::<NANOS, _, _>(
            cells.iter(),
            #[inline(always)]
            |parser, cell| parser.read::<NANOS>(cell),
            |cell| cell,
        )
    }

    pub(super) fn numbers(
        &mut self,
        column: usize,
        mark: DecimalMark,
        cells: Cells<'_>,
    ) -> Numbers {
        let (mut numbers, earlier_faults) = (Numbers::zeros(cells.spans.len()), self.faults.len());
        for (row, span) in cells.spans.iter().enumerate() {
            let eight = cells.bytes[span.start()..].first_chunk();
            if let Some(integer) = eight.and_then(|&eight| short_integer(eight, span.length())) {
                numbers.set_integer(row, integer);
                continue;
            }
            let cell = span.of(cells.bytes);
            let number = match cell.trim_ascii() {
                [] => None,
                text => {
                    Number::parse(text, mark).ok().or_else(|| self.amount(row, column, text, mark))
                }
            };
            numbers.set(row, number);
        }
        if self.plan.projection.is_some()
            && let Some(index) = self.plan.numbers.iter().position(|it| it.0 == column)
        {
            self.not_numbers[index] = self.faults.split_off(earlier_faults);
        }
        numbers
    }

    /// Reads a cell that is not a plain number as an amount of money, or else marks its row as bad.
    #[inline(never)]
    fn amount(
        &mut self,
        row: usize,
        column: usize,
        cell: &[u8],
        mark: DecimalMark,
    ) -> Option<Number> {
        let hint = |why: &AmountError| match why {
            AmountError::Number(why) => why.hint(),
            _ => None,
        };
        Number::parse_amount(cell, mark, &self.plan.currencies[column])
            .map_err(|why| self.mark_bad(row, column, cell, &why, hint(&why)))
            .ok()
    }

    /// Applies the plan's projection, if it has one.
    pub(super) fn project(&mut self, mut batch: Batch) -> Batch {
        if let Some(projection) = &self.plan.projection {
            self.faults.extend(projection.apply(&mut batch, &self.not_numbers, &self.plan.times));
        }
        batch
    }

    /// Makes the metadata of a chunk that covers `positions` positions. `position_of` is called once
    /// for each bad row, in ascending order.
    pub(super) fn into_metadata(
        mut self,
        positions: u64,
        mut position_of: impl FnMut(usize) -> u64,
    ) -> ChunkMetadata {
        self.faults.sort_by_key(|bad| bad.row);
        self.faults.dedup_by_key(|bad| bad.row);
        self.faults.iter_mut().for_each(|bad| bad.position = position_of(bad.row));
        ChunkMetadata {
            bad_rows: self.faults,
            repeated_times: self.parser.repeated,
            skipped_times: self.parser.skipped,
            ..ChunkMetadata::new(&self.plan.origin, positions)
        }
    }
}
