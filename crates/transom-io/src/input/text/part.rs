//! Decodes a piece of text into a batch.

use memchr::memchr_iter;

use super::syntax::Syntax;
use super::{NOT_UTF8, TOO_LONG};
use crate::batch::{Cells, Span, Texts, join_keys};
use crate::input::frame::{MAX_RECORD, Piece, PieceKind};
use crate::input::grid::Grid;
use crate::input::metadata::Originals;
use crate::input::partitions::Partitions;
use crate::input::plan::{Converter, DecodePlan};
use crate::{BadRow, Batch, ChunkMetadata, Hint};

/// The reason for refusing a record in which two stray quotes enclose other rows. Such a record is
/// valid CSV, and is recognized by a time on one of its later lines.
const SWALLOWS_ROWS: &str = "opens a quote that takes in the rows after it";

#[derive(Clone)]
pub(in crate::input) struct Part {
    pub(super) piece: Piece,
    pub(super) syntax: Syntax,
    pub(super) newline: u8,
    pub(super) partitions: Partitions,
}

impl Part {
    pub(in crate::input) fn length(&self) -> usize {
        self.piece.length
    }

    fn split(&self, plan: &DecodePlan) -> Grid {
        let bytes = &self.piece.buffer[..self.piece.length];
        if self.piece.kind != PieceKind::Records {
            let mut grid = Grid::new(plan.names.len(), bytes.len());
            grid.seen.fill(false);
            if self.piece.kind == PieceKind::Oversize {
                grid.mark_bad(Span::new(0, bytes.len() - 1), TOO_LONG, None);
            }
            return grid;
        }
        let mut grid = self.partitions.complete(&plan.names, &plan.fields, |columns| {
            self.syntax.split(bytes, self.newline, &self.piece.context, columns, plan.is_exhaustive)
        });
        if bytes.len() > MAX_RECORD || simdutf8::basic::from_utf8(bytes).is_err() {
            let fault = |(row, record): (usize, &Span)| match record.of(bytes) {
                record if record.len() > MAX_RECORD => Some(BadRow::new(row, TOO_LONG, None)),
                record => str::from_utf8(record)
                    .is_err()
                    .then(|| BadRow::new(row, NOT_UTF8, Some(Hint::Encoding))),
            };
            grid.faults.splice(..0, grid.records.iter().enumerate().filter_map(fault));
        }
        if let Syntax::Csv { dialect, .. } = self.syntax
            && !plan.trust_quotes
        {
            let has_time = |line: &[u8]| {
                let cell = line
                    .split(|&byte| byte == dialect.separator)
                    .nth(plan.fields[DecodePlan::TIME]);
                cell.is_some_and(|cell| plan.times.parser().parse(&dialect.text(cell)).is_ok())
            };
            let is_rows = |row: &mut usize| {
                grid.records[*row]
                    .of(bytes)
                    .split(|&byte| byte == self.newline)
                    .skip(1)
                    .any(has_time)
            };
            let swallowing = grid.suspect_quotes.extract_if(.., is_rows);
            let fault = |row| BadRow::new(row, SWALLOWS_ROWS, Some(Hint::NoQuotesOrTrustQuotes));
            grid.faults.extend(swallowing.map(fault));
        }
        grid
    }

    pub(in crate::input) fn decode(mut self, plan: &DecodePlan) -> (Batch, ChunkMetadata) {
        let Grid {
            records,
            mut columns,
            faults,
            unescaped,
            seen,
            suspect_quotes,
            other_headers,
            ..
        } = self.split(plan);
        let length = self.piece.length;
        if !unescaped.is_empty() {
            self.piece.buffer.truncate(length);
            self.piece.buffer.extend(unescaped);
        }
        let bytes = self.piece.buffer.as_slice();
        columns.iter_mut().for_each(|spans| plan.clear_nulls(bytes, spans));
        let cells = |column: usize| Cells { bytes, spans: &columns[column] };
        let mut converter = Converter::new(plan, faults);
        let with_years =
            self.piece.context.with_years(cells(DecodePlan::TIME), &records, self.newline);
        let times = with_years.as_ref().map_or(cells(DecodePlan::TIME), Texts::cells);
        let (times, nanos) = match plan.time_of_day {
            Some(time_of_day) => converter.joined_times(times, cells(time_of_day)),
            None => converter.times(times),
        };
        let batch = Batch {
            times,
            nanos,
            keys: join_keys(
                &plan.keys.iter().map(|&key| cells(key)).collect::<Vec<_>>(),
                records.len(),
            ),
            numbers: plan
                .numbers
                .iter()
                .map(|&(i, position)| converter.numbers(i, position, cells(i)))
                .collect(),
            texts: plan.texts.iter().map(|&column| cells(column).compacted()).collect(),
            filtered: Vec::new(),
        };
        let batch = converter.project(batch);

        let count_lines = |text: &[u8]| memchr_iter(self.newline, text).count() as u64;
        // Callers ask for rows in ascending order, so each call continues the previous count.
        let line_finder = || {
            let (mut from, mut line, records) = (0, 0, &records);
            move |row: usize| {
                line += count_lines(&bytes[from..records[row].start()]);
                from = records[row].start();
                line
            }
        };
        let mut metadata = converter.into_metadata(count_lines(&bytes[..length]), line_finder());
        metadata.suspect_quotes = suspect_quotes.into_iter().map(line_finder()).collect();
        metadata.seen = seen;
        if plan.keep_originals && self.piece.kind == PieceKind::Overflow {
            metadata.overflow = bytes[..length].to_vec();
        } else if plan.keep_originals {
            let spans = records.iter().map(|row| Span::new(row.start(), row.end() + 1)).collect();
            let mut rows = Texts { bytes: bytes[..length].to_vec(), spans };
            // A row with other fields comes between its own header and the usual one.
            for (row, header) in other_headers {
                let (start, line) = (rows.bytes.len(), rows.spans[row].of(bytes));
                rows.bytes
                    .extend([&header, &[self.newline][..], line, &plan.origin.header].concat());
                rows.spans[row] = Span::new(start, rows.bytes.len());
            }
            metadata.originals = Originals::Kept(rows);
        }
        (batch, metadata)
    }

    #[cfg(feature = "kafka")]
    pub(in crate::input) fn json_lines(lines: Vec<u8>) -> Self {
        let piece = Piece::of_records(lines, Default::default());
        Self { piece, syntax: Syntax::Json, newline: b'\n', partitions: Partitions::default() }
    }

    pub(in crate::input) fn bytes(&self) -> &[u8] {
        &self.piece.buffer[..self.piece.length]
    }

    /// How many lines come before each of `rows`, which are in order.
    pub(in crate::input) fn lines_before(&self, plan: &DecodePlan, rows: &[usize]) -> Vec<u64> {
        let records = self.split(plan).records;
        let mut breaks = memchr_iter(self.newline, &self.piece.buffer).peekable();
        let mut lines = 0;
        let count = |&row: &usize| {
            while breaks.next_if(|&at| at < records[row].start()).is_some() {
                lines += 1;
            }
            lines
        };
        rows.iter().map(count).collect()
    }

    /// Splits off and returns the records before `row`.
    pub(in crate::input) fn split_to(&mut self, plan: &DecodePlan, row: usize) -> Self {
        let length = self.split(plan).records[row].start();
        let (front, rest) = self.bytes().split_at(length);
        let front = Piece::of_records(front.to_vec(), self.piece.context.clone());
        let mut rest = Piece::of_records(rest.to_vec(), self.piece.context.clone());
        rest.context.pass(&front.buffer, self.newline);
        self.piece = rest;
        let (syntax, partitions) = (self.syntax.clone(), self.partitions.clone());
        Self { piece: front, syntax, newline: self.newline, partitions }
    }
}
