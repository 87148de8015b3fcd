//! Finds the time column if the user names none. A column is picked only if no other column could
//! be meant.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use transom_core::Timestamp;

use super::{Input, Source, same_name};
use crate::batch::Texts;
use crate::error::{list, quoted};
use crate::time::{is_time_of_day, resembles_time};
use crate::{ColumnType, Error, Hint};

/// How many values of a column are looked at.
const VALUES: usize = 20;
/// The years 2000 to 2099.
const THIS_CENTURY: Range<Timestamp> = 946_684_800_000..4_102_444_800_000;

/// Parts of the names of columns that have a time of day, and of those that have a duration.
const TIME_OF_DAY: &str = "time clock hour zeit heure hora tijd klo czas время 时间 時間 時刻";
const DURATION: &str = "duration elapsed taken spent total response wait idle lap run talk hold";

/// The column with the time, and the one with the time of day if the first has only the date.
pub type TimeColumns = (String, Option<String>);

/// A column, and its cells in the first rows.
struct Sample<'a> {
    name: &'a String,
    cells: Texts,
}

impl Sample<'_> {
    /// The column's first distinct values that have a digit. So missing values hardly count,
    /// however they are written: `-` and `N/A` have no digit, and `0000-00-00` counts once.
    fn values(&self) -> Vec<&[u8]> {
        let mut seen = HashSet::new();
        let cells = self.cells.cells().iter().filter(|cell| cell.iter().any(u8::is_ascii_digit));
        cells.filter(|cell| seen.insert(*cell)).take(VALUES).collect()
    }

    /// Whether half or more of the values pass `test`.
    fn mostly(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        let values = self.values();
        let passed = values.iter().filter(|value| test(value)).count();
        passed > 0 && passed * 2 >= values.len()
    }
}

impl Input {
    /// The columns that hold times as text other than plain numbers, or that have a date or
    /// timestamp type.
    pub fn time_columns(&self) -> Result<Vec<String>, Error> {
        let samples = self.samples()?;
        Ok(self.holding_times(&samples).iter().map(|it| it.name.clone()).collect())
    }

    /// The columns of numbers that could be times.
    pub fn epoch_columns(&self) -> Result<Vec<String>, Error> {
        let times = &self.options.times;
        let is_count =
            |cell: &[u8]| !times.is_written_time(cell) && times.parser().parse(cell).is_ok();
        let samples = self.samples()?.into_iter();
        Ok(samples.filter(|it| it.mostly(is_count)).map(|it| it.name.clone()).collect())
    }

    /// The time column to use if none is named. If the choice is not clear, the error says why.
    pub fn pick_time(&self) -> Result<TimeColumns, Error> {
        if let Some(closed) = &self.closed {
            return self.reopen(closed, &Arc::default())?.pick_time();
        }
        let first_column = || Ok((self.columns().first().cloned().unwrap_or_default(), None));
        match &self.source {
            Source::Text(_) if self.options.without_time => return first_column(),
            Source::Text(source) if let [time, rest @ ..] = source.time_columns() => {
                return Ok(((*time).to_owned(), rest.first().map(|&name| name.to_owned())));
            }
            Source::Text(source) if !source.has_rows() => return first_column(),
            Source::Columnar(source) if source.is_empty() => return first_column(),
            _ => {}
        }
        let samples = self.samples()?;
        let mut candidates = self.holding_times(&samples);
        if let [only] = candidates[..] {
            let others = samples.iter().filter(|other| other.name != only.name);
            candidates.extend(others.filter(|other| self.is_alternative(other, only)));
        }
        let reason = match candidates[..] {
            [only] => return self.with_time_of_day(only, &samples),
            [] if let Some(error) = self.unknown_log(&samples) => return Err(error),
            [] => {
                format!(
                    "no column holds written-out times; the columns are {}",
                    list(self.columns())
                )
            }
            _ => {
                let names: Vec<_> = candidates.iter().map(|it| it.name.clone()).collect();
                format!("several columns hold times: {}", list(&names))
            }
        };
        Err(Error::hinted(&self.file, reason, Hint::TimeColumn))
    }

    /// The column `picked`, and the one with the time of day if `picked` has only dates.
    fn with_time_of_day(
        &self,
        picked: &Sample<'_>,
        all: &[Sample<'_>],
    ) -> Result<TimeColumns, Error> {
        let clocks = times_of_day(picked, all);
        let has_any =
            |name: &str, parts: &str| parts.split(' ').any(|it| name.to_lowercase().contains(it));
        match Vec::from_iter(clocks.iter().filter(|it| !has_any(it.name, DURATION)))[..] {
            _ if clocks.is_empty() => Ok((picked.name.clone(), None)),
            [only] if has_any(only.name, TIME_OF_DAY) && only.mostly(is_time_of_day) => {
                Ok((picked.name.clone(), Some(only.name.clone())))
            }
            _ => {
                let names: Vec<_> = clocks.iter().map(|it| it.name.clone()).collect();
                let (dates, names) = (quoted(picked.name), list(&names));
                let reason = format!("{dates} holds dates, and {names} may hold times of day");
                Err(Error::hinted(&self.file, reason, Hint::TimeOfDay))
            }
        }
    }

    /// The error for a text that was taken for CSV, if it has lines of words instead of cells.
    fn unknown_log(&self, samples: &[Sample<'_>]) -> Option<Error> {
        let words =
            |text: &[u8]| text.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty()).count();
        let first =
            samples.first().filter(|_| matches!(&self.source, Source::Text(it) if it.is_csv()))?;
        let is_prose = match samples.len() {
            1 => first.mostly(|cell| words(cell) > 2 && !resembles_time(cell)),
            _ => words(first.name.as_bytes()) > 4 && first.mostly(|cell| words(cell) > 4),
        };
        let reason =
            format!("this is neither CSV nor a known log: it starts with {}", quoted(first.name));
        is_prose.then(|| Error::hinted(&self.file, reason, Hint::Regex))
    }

    /// The error for a column that is not there. It is `unknown`, unless the input is no table.
    pub(super) fn missing_column(&self, unknown: Error) -> Error {
        let samples = self.samples().unwrap_or_default();
        let has_times = !self.holding_times(&samples).is_empty();
        self.unknown_log(&samples).filter(|_| !has_times).unwrap_or(unknown)
    }

    fn samples(&self) -> Result<Vec<Sample<'_>>, Error> {
        // A partition is too coarse to be the time, unless the user says so.
        let partitions = match &self.source {
            Source::Text(source) => &source.partitions,
            Source::Columnar(source) => &source.fields().partitions,
        };
        let own = &self.columns()[..self.columns().len() - partitions.columns().len()];
        let columns = own.iter().zip(self.sample_all()?);
        Ok(columns.map(|(name, cells)| Sample { name, cells }).collect())
    }

    fn holding_times<'a>(&self, samples: &'a [Sample<'a>]) -> Vec<&'a Sample<'a>> {
        let (schema, times) = (self.schema(), &self.options.times);
        let fixed = match &self.source {
            Source::Text(source) => source.time_columns().first(),
            Source::Columnar(_) => None,
        };
        let holds_times = |sample: &&Sample<'_>| match schema.type_of(sample.name) {
            _ if let Some(fixed) = fixed => same_name(sample.name, fixed),
            ColumnType::Date | ColumnType::Timestamp { .. } if !times.has_pattern() => true,
            _ => sample.mostly(|cell| times.is_written_time(cell)),
        };
        samples.iter().filter(holds_times).collect()
    }

    /// Whether the user may mean `other` instead of `picked`, although `other` would never be
    /// picked. That is so if `other` has times in an unknown format, or has counts since 1970 and a
    /// name that suggests a time.
    fn is_alternative(&self, other: &Sample<'_>, picked: &Sample<'_>) -> bool {
        let times = &self.options.times;
        let read = |cell: &[u8]| times.parser().parse(cell).ok();
        let is_recent = |cell: &[u8]| read(cell).is_some_and(|time| THIS_CENTURY.contains(&time));
        let is_same_time = || {
            let rows = other.cells.cells().iter().zip(picked.cells.cells().iter()).take(VALUES);
            let mut both = rows.filter_map(|(a, b)| read(a).zip(read(b))).peekable();
            both.peek().is_some() && both.all(|(a, b)| a.abs_diff(b) < 1000)
        };
        // If the user gave a pattern, the column that fits it is the one meant.
        !times.has_pattern()
            && (other.mostly(resembles_time)
                || (is_name_of_time(other.name) && other.mostly(is_recent) && !is_same_time()))
    }
}

/// Whether a column's `name` suggests that it holds times, as `ts` and `created_at` do.
pub fn is_name_of_time(name: &str) -> bool {
    let lower = name.to_lowercase();
    let is_word = |word| matches!(word, "t" | "ts" | "dt" | "at");
    ["time", "stamp", "date", "epoch", "created"].iter().any(|part| lower.contains(part))
        || lower.split(|c: char| !c.is_alphanumeric()).any(is_word)
        || name.ends_with("At")
}

/// If `column` has plain dates, the columns that may be their times of day.
fn times_of_day<'a>(column: &Sample<'_>, all: &'a [Sample<'a>]) -> Vec<&'a Sample<'a>> {
    let is_clock = |cell: &[u8]| {
        matches!(cell, [b'0'..=b'9', b':', _, _, ..] | [b'0'..=b'2', b'0'..=b'9', b':', _, _, ..])
    };
    let has_dates = !column.mostly(|cell| cell.contains(&b':'));
    all.iter().filter(|other| has_dates && other.mostly(is_clock)).collect()
}
