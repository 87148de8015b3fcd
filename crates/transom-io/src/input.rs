//! Reading takes three steps. [`Input::open`] infers the input's format from its first rows.
//! [`Reader::next_chunk`] cuts the input into chunks, in order. [`Chunk::decode`] parses a chunk on
//! any thread. A row that does not fit the inferred format is reported as a bad row, and is never
//! guessed at.

mod amend;
mod arrow;
mod bytes;
mod columnar;
mod compare;
mod context;
mod csv;
mod file;
mod follow;
mod foreign;
mod frame;
mod grid;
mod header;
mod json;
mod kinds;
mod log;
mod metadata;
mod options;
mod parquet;
mod partitions;
mod plan;
mod reader;
#[cfg(feature = "kafka")]
mod records;
mod scan;
mod text;
mod time_column;
mod whole;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow_array::RecordBatchReader;

use self::bytes::Opened;
#[cfg(feature = "kafka")]
pub(crate) use self::columnar::guarded;
pub use self::file::FileFingerprint;
pub use self::follow::{Follower, LogPosition, is_rotation};
pub use self::log::{LogFormat, LogFormatError};
pub use self::metadata::{BadRow, ChunkMetadata, InputMetadata};
pub use self::options::same_name;
pub use self::options::{Format, Location, ReadOptions, Selection};
use self::plan::{DecodePlan, join_times};
pub use self::reader::{Chunk, Reader};
#[cfg(feature = "kafka")]
pub(crate) use self::records::{Chunker, Records};
pub use self::time_column::{TimeColumns, is_name_of_time};
use crate::batch::Texts;
use crate::error::quoted;
use crate::number::Notation;
use crate::{Error, Hint, Schema, TimeError, TimeRules};

/// An input whose format has been inferred from its first rows. For a regular file, it holds no
/// file handle and no rows, so a job can keep thousands. The file is opened again when it is
/// needed.
pub struct Input {
    file: String,
    compression: Option<&'static str>,
    options: ReadOptions,
    selection: Selection,
    source: Source,
    /// Set if `source` has been closed.
    closed: Option<ClosedFile>,
}

/// The information that is needed to open a closed file again.
struct ClosedFile {
    location: Location,
    fingerprint: FileFingerprint,
    progress: Arc<AtomicU64>,
}

enum Source {
    Text(Box<text::Source>),
    Columnar(Box<dyn columnar::Source>),
}

/// The format of an input, if it is Parquet or Arrow.
fn columnar_format(location: &Location, opened: &Opened, options: &ReadOptions) -> Option<Format> {
    match (&options.format, &opened.magic[..]) {
        (Some(format), _) => Some(format.clone()).filter(Format::is_typed),
        (None, b"PAR1") => Some(Format::Parquet),
        (None, bytes::ARROW_FILE | bytes::ARROW_STREAM) => Some(Format::Arrow),
        (None, _) => location.typed_format(),
    }
}

fn open_columnar(
    format: &Format,
    location: &Location,
    opened: Opened,
    options: &ReadOptions,
    progress: &Arc<AtomicU64>,
) -> Result<Box<dyn columnar::Source>, Error> {
    let source: Box<dyn columnar::Source> = if let Format::Parquet = format {
        Box::new(parquet::Source::open(location, opened, options, progress)?)
    } else {
        let batches = arrow::open(location, opened, options.keep_positions, progress)?;
        Box::new(arrow::Source::new(&location.to_string(), batches, options)?)
    };
    Ok(columnar::with_partitions(source, location))
}

fn check_timed(file: &str, options: &ReadOptions) -> Result<(), Error> {
    match options.without_time {
        true => {
            Err(Error::unreadable(file, "rows of Parquet and Arrow must have a time of their own"))
        }
        false => Ok(()),
    }
}

impl Schema {
    /// Opens a file only to read its schema. A pipe can be opened only once, so its schema comes
    /// from [`Input::schema`].
    pub fn of_file(location: &Location, options: &ReadOptions) -> Result<Self, Error> {
        let (file, progress) = (location.to_string(), Arc::default());
        let opened = bytes::open(location, Arc::clone(&progress)).map_err(Error::io(&file))?;
        let Some(format) = columnar_format(location, &opened, options) else {
            return Ok(Self::Text);
        };
        let options = ReadOptions { keep_positions: false, ..options.clone() };
        Ok(open_columnar(&format, location, opened, &options, &progress)?.fields().schema())
    }
}

impl Input {
    /// Opens `location` and infers its format. `progress` counts the bytes that the reader reads.
    pub fn open(
        location: &Location,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let Some(fingerprint) = FileFingerprint::of(location) else {
            return Self::open_stream(location, options, selection, progress);
        };
        // The first rows are counted when the reader reads them again.
        let mut input = Self::open_stream(location, options, selection, &Arc::default())?;
        let (location, progress) = (location.clone(), Arc::clone(progress));
        match &mut input.source {
            Source::Text(source) => source.close(),
            Source::Columnar(source) => *source = source.closed(),
        }
        input.closed = Some(ClosedFile { location, fingerprint, progress });
        Ok(input)
    }

    /// Opens the file again, and refuses it if it is no longer the one that was inspected.
    fn reopen(&self, closed: &ClosedFile, progress: &Arc<AtomicU64>) -> Result<Self, Error> {
        let input = Self::open_stream(&closed.location, &self.options, &self.selection, progress);
        closed.fingerprint.check(&closed.location).and(input)
    }

    /// Opens `location` and leaves it open.
    fn open_stream(
        location: &Location,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let file = location.to_string();
        let opened = bytes::open(location, Arc::clone(progress)).map_err(Error::io(&file))?;
        foreign::check(&file, &opened.magic)?;
        let compression = opened.compression;
        let options =
            &ReadOptions { live: options.live && location.size().is_none(), ..options.clone() };
        let source = if let Some(format) = columnar_format(location, &opened, options) {
            check_timed(&file, options)?;
            Source::Columnar(open_columnar(&format, location, opened, options, progress)?)
        } else {
            Source::Text(Box::new(text::Source::open(location, opened.stream, options, selection)?))
        };
        let (options, selection) = (options.clone(), selection.clone());
        Ok(Self { file, compression, options, selection, source, closed: None })
    }

    /// An input of Arrow's record batches, which messages call `name`. This waits for the first
    /// rows. A large batch becomes several chunks that share its buffers. If the input is
    /// [live](ReadOptions::live), an empty batch after its first rows becomes an empty chunk, with
    /// which the sender can mark a place.
    ///
    /// The [`FilePosition`](crate::FilePosition)s of such an input only count rows, so [`Reader::skip_to`] cannot
    /// check that the skipped rows are unchanged.
    pub fn from_batches(
        name: &str,
        batches: Box<dyn RecordBatchReader + Send>,
        options: &ReadOptions,
        selection: &Selection,
    ) -> Result<Self, Error> {
        check_timed(name, options)?;
        let source =
            Source::Columnar(Box::new(arrow::Source::new(name, Box::new(batches), options)?));
        let (options, selection) = (options.clone(), selection.clone());
        Ok(Self {
            file: name.to_owned(),
            compression: None,
            options,
            selection,
            source,
            closed: None,
        })
    }

    fn of_text(
        file: String,
        source: text::Source,
        options: &ReadOptions,
        selection: &Selection,
    ) -> Self {
        let (options, selection) = (options.clone(), selection.clone());
        let source = Source::Text(Box::new(source));
        Self { file, compression: None, options, selection, source, closed: None }
    }

    /// The format in words, such as `CSV, separated by ';', gzip`.
    pub fn format(&self) -> String {
        let format = match &self.source {
            Source::Text(source) => source.describe(),
            Source::Columnar(source) => source.format().to_owned(),
        };
        self.compression
            .iter()
            .fold(format, |format, compression| format!("{format}, {compression}"))
    }

    /// The names of the columns. For JSON and logfmt, they are those of the first rows. The
    /// `name=value` folders in the input's path come last.
    pub fn columns(&self) -> &[String] {
        match &self.source {
            Source::Text(source) => &source.columns,
            Source::Columnar(source) => &source.fields().names,
        }
    }

    /// Whether each row names its own fields, so that later rows may have more than the first.
    pub fn has_open_columns(&self) -> bool {
        matches!(&self.source, Source::Text(source) if source.has_open_columns())
    }

    /// Whether each [original row](ChunkMetadata::original) is a JSON object with all its columns.
    pub fn is_json(&self) -> bool {
        matches!(&self.source, Source::Text(source) if source.is_json())
    }

    /// The types of the columns.
    pub fn schema(&self) -> Schema {
        match &self.source {
            Source::Text(_) => Schema::Text,
            Source::Columnar(source) => source.fields().schema(),
        }
    }

    /// For each column, its first cell that is not empty, if the first rows have one.
    pub fn examples(&self) -> Result<Vec<String>, Error> {
        let example = |sample: Texts| {
            let cell = sample.cells().iter().find(|cell| !cell.is_empty());
            String::from_utf8_lossy(cell.unwrap_or_default()).into_owned()
        };
        Ok(self.sample_all()?.into_iter().map(example).collect())
    }

    /// Selects another time column, and perhaps one for the time of day.
    #[must_use]
    pub fn with_time(mut self, (time, time_of_day): TimeColumns) -> Self {
        (self.selection.time, self.selection.time_of_day) = (Some(time), time_of_day);
        self
    }

    /// Selects other columns. Those that the input was opened with have helped to find its header.
    #[must_use]
    pub fn with_selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    fn sample_all(&self) -> Result<Vec<Texts>, Error> {
        let fields: Vec<usize> = (0..self.columns().len()).collect();
        self.sample(self.columns(), &fields)
    }

    fn sample(&self, names: &[String], fields: &[usize]) -> Result<Vec<Texts>, Error> {
        if let Some(closed) = &self.closed {
            return self.reopen(closed, &Arc::default())?.sample(names, fields);
        }
        match &self.source {
            Source::Text(source) => Ok(source.sample(names, fields)),
            Source::Columnar(source) => fields.iter().map(|&field| source.sample(field)).collect(),
        }
    }

    /// The index of the column `name`. JSON and logfmt need no index, because their rows name their
    /// fields.
    fn find(&self, name: &str, is_time: bool) -> Result<usize, Error> {
        let columns = self.columns();
        let matching = |same: fn(&str, &str) -> bool| -> Vec<usize> {
            (0..columns.len()).filter(|&i| same(&columns[i], name)).collect()
        };
        let exact = Some(matching(|a, b| a == b)).filter(|found| !found.is_empty());
        let is_open = match &self.source {
            Source::Text(source) if source.has_open_columns() => {
                !is_time
                    || self.options.without_time
                    || self.options.keep_originals
                    || !source.has_rows()
            }
            _ => columns.is_empty(),
        };
        match exact.unwrap_or_else(|| matching(same_name))[..] {
            [only] => Ok(only),
            _ if is_open => Ok(0),
            [] if let Source::Text(source) = &self.source
                && let Some(field) = source.column_by_alias(name) =>
            {
                Ok(field)
            }
            [] => Err(Error::UnknownColumn {
                file: self.file.clone(),
                column: name.to_owned(),
                columns: columns.to_vec(),
            }),
            _ => {
                let reason = format!("more than one column is called {}", quoted(name));
                Err(Error::unreadable(&self.file, reason))
            }
        }
    }

    /// Finds the selected columns, and infers how their times and numbers are written. This fails
    /// if the file has been replaced, truncated or rewritten since [`open`](Self::open).
    pub fn into_reader(self) -> Result<Reader, Error> {
        match &self.closed {
            Some(closed) => self.reopen(closed, &closed.progress)?.into_reader(),
            None => self.into_reader_with(|_| {}),
        }
    }

    /// The first cells of one of the columns of `plan`.
    fn sample_of(&self, plan: &DecodePlan, column: usize) -> Result<Texts, Error> {
        let sample = self.sample(&plan.names[column..=column], &plan.fields[column..=column]);
        Ok(sample?.pop().unwrap_or_default())
    }

    /// Infers how the times of `plan` are written.
    fn settle_times(&self, plan: &DecodePlan) -> Result<TimeRules, Error> {
        let (mut rules, mut times) =
            (self.options.times.clone(), self.sample_of(plan, DecodePlan::TIME)?);
        if let Some(time_of_day) = plan.time_of_day {
            times = join_times(times.cells(), self.sample_of(plan, time_of_day)?.cells());
        }
        if let Source::Text(source) = &self.source {
            rules = source.time_rules(rules, plan.fields[DecodePlan::TIME]);
            let needs_year = self.options.year.is_none() && !self.options.without_time;
            let first = times.cells().iter().find(|time| !time.is_empty()).unwrap_or_default();
            if needs_year && rules.parser().parse(first) == Err(TimeError::NoYear) {
                let reason = format!("its times have no year, as in {}", quoted(first));
                return Err(Error::hinted(&self.file, reason, Hint::Year));
            }
        }
        Ok(rules.settle(times.cells().iter()))
    }

    fn into_reader_with(self, amend: impl FnOnce(&mut InputMetadata)) -> Result<Reader, Error> {
        let time = match self.selection.time.clone() {
            Some(time) => (time, self.selection.time_of_day.clone()),
            None => self.pick_time()?,
        };
        let mut plan = DecodePlan::new(time, &self.selection, &self.options);
        let is_time = |column| column == DecodePlan::TIME || Some(column) == plan.time_of_day;
        let fields = plan.names.iter().enumerate().map(|(i, name)| self.find(name, is_time(i)));
        plan.fields =
            fields.collect::<Result<_, _>>().map_err(|error| self.missing_column(error))?;
        plan.times = self.settle_times(&plan)?;
        let has_semicolons =
            matches!(&self.source, Source::Text(source) if source.has_semicolons());
        for index in 0..plan.numbers.len() {
            let (column, given) = plan.numbers[index];
            let sample = self.sample_of(&plan, column)?;
            let notation = Notation::seen_in(sample.cells().iter(), given, has_semicolons);
            (plan.numbers[index].1, plan.currencies[column]) = (notation.mark, notation.currency);
        }
        let signs = plan.names.iter().cloned().zip(plan.currencies.iter().cloned());
        let mut origin = InputMetadata {
            file: self.file.clone(),
            columns: self.columns().to_vec(),
            selected: plan.names.clone(),
            currencies: signs.filter(|(_, sign)| !sign.is_empty()).collect(),
            ..InputMetadata::default()
        };
        match &self.source {
            Source::Text(source) => source.describe_in(&mut origin),
            Source::Columnar(source) => source.describe_in(&mut origin, &plan)?,
        }
        amend(&mut origin);
        plan.origin = Arc::new(origin);
        Ok(Reader { plan: Arc::new(plan), source: self.source })
    }
}
