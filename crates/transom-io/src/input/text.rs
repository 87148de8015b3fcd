//! Text inputs: detects the format, and finds where the rows start.

mod detect;
mod part;
mod syntax;

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memmem};

use self::detect::{detect, is_comment};
pub(super) use self::part::Part;
use self::syntax::Syntax;
use super::bytes::Stream;
use super::frame::{Framer, Piece};
use super::grid::{Grid, lines};
use super::header::{self, Header};
use super::log::format::syslog;
use super::log::{access, fields, logfmt};
use super::partitions::Partitions;
use super::{Format, InputMetadata, Location, ReadOptions, Selection, foreign, json};
use crate::batch::{Cells, Texts};
use crate::error::quoted;
use crate::time::LogDate;
use crate::{Error, FilePosition, Hint, TimeRules};

const NOT_UTF8: &str = "is not UTF-8 text";
const TOO_LONG: &str = "is longer than 16 MiB";

pub(super) struct Source {
    pub(super) columns: Vec<String>,
    pub(super) framer: Framer,
    /// The last of the `columns`, which come from the input's path.
    pub(super) partitions: Partitions,
    syntax: Syntax,
    /// The header of CSV or of a log, and the number of the line on which it ends.
    header: Option<(Vec<u8>, u64)>,
    title_lines: usize,
    /// Whether JSON was rewritten to one record a line, so that positions count records and not
    /// lines.
    is_reflowed: bool,
    /// The name of the array that has the records, if JSON has an object around them.
    array: Option<String>,
    /// Set once the source has been closed.
    summary: Option<Summary>,
}

/// What a closed source remembers of its first rows.
#[derive(Clone, Copy)]
struct Summary {
    has_rows: bool,
    is_empty: bool,
}

impl Source {
    fn new(columns: Vec<String>, framer: Framer, syntax: Syntax) -> Self {
        Self {
            columns,
            framer,
            partitions: Partitions::default(),
            syntax,
            array: None,
            header: None,
            title_lines: 0,
            is_reflowed: false,
            summary: None,
        }
    }

    /// A source for JSON Lines that are already in memory. It skips format detection.
    #[cfg(feature = "kafka")]
    pub(super) fn json_lines(lines: Vec<u8>) -> io::Result<Self> {
        let mut framer = Framer::new(Box::new(io::Cursor::new(lines)), false);
        while framer.read_more()? {}
        Ok(Self::new(named_columns(&framer, json::field_names), framer, Syntax::Json))
    }

    pub(super) fn open(
        location: &Location,
        stream: Stream,
        options: &ReadOptions,
        selection: &Selection,
    ) -> Result<Self, Error> {
        let file = location.to_string();
        let stream = DecodeReaderBytesBuilder::new()
            .encoding(options.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
            .utf8_passthru(true)
            .bom_override(true)
            .strip_bom(true)
            .build(stream);
        let mut framer = Framer::new(Box::new(stream), options.live);
        framer.position = options.keep_positions.then(FilePosition::default);
        read_first_line(&mut framer).map_err(Error::io(&file))?;
        let start = framer.pending().trim_ascii_start();
        foreign::check(&file, framer.pending())?;
        if start.iter().take(4).any(|&byte| byte == 0) {
            return Err(Error::hinted(&file, "this is not text that can be read", Hint::Utf16));
        }
        if matches!(options.format, None | Some(Format::NamedFields)) {
            read_past_comments(&mut framer).map_err(Error::io(&file))?;
        }
        let (start, newline) = (framer.pending().trim_ascii_start(), framer.newline);
        let detected = || detect(location, start, &head(&framer), newline);
        let mut source = match options.format.clone().unwrap_or_else(detected) {
            Format::Csv | Format::Parquet | Format::Arrow => {
                Self::open_csv(&file, framer, options, selection)?
            }
            Format::Json => {
                Self::open_json(framer, options, selection).map_err(Error::io(&file))?
            }
            Format::NamedFields => Self::open_named_fields(&file, framer)?,
            Format::Logfmt => {
                Self::new(named_columns(&framer, logfmt::keys), framer, Syntax::Logfmt)
            }
            Format::AccessLog => {
                Self::new(access::columns(&head(&framer), newline), framer, Syntax::AccessLog)
            }
            Format::Syslog => Self::of_log(syslog::format(), framer),
            Format::Log(format) => Self::of_log(format, framer),
            Format::Regex(regex) => {
                let columns = regex.capture_names().flatten().map(str::to_owned).collect();
                Self::new(columns, framer, Syntax::Regex(regex))
            }
        };
        source.framer.context.date = options.year.map(LogDate::starting_in);
        if !source.columns.is_empty() {
            source.partitions = Partitions::of(location, &source.columns);
            source.columns.extend(source.partitions.columns().iter().map(|it| it.0.clone()));
        }
        Ok(source)
    }

    fn of_log(format: crate::LogFormat, framer: Framer) -> Self {
        Self::new(format.columns(), framer, Syntax::Log(format))
    }

    fn open_json(
        mut framer: Framer,
        options: &ReadOptions,
        selection: &Selection,
    ) -> io::Result<Self> {
        let wrapper = match framer.pending().trim_ascii_start() {
            [b'{', ..] => json::Wrapper::find(&mut framer, options, selection)?,
            _ => None,
        };
        let array = wrapper.as_ref().map(|wrapper| wrapper.array.clone());
        let start = framer.pending().trim_ascii_start();
        let first_line = start.split(|&byte| byte == framer.newline).next().unwrap_or_default();
        // If the next line is a complete record, this is JSON Lines with a cut-off first row, and
        // not indented JSON.
        let next_is_record = lines(start, framer.newline).nth(1).is_some_and(|(record, line)| {
            record.of(start).starts_with(b"{") && !json::is_unfinished(line)
        });
        let is_reflowed = wrapper.is_some()
            || start.starts_with(b"[")
            || (json::is_unfinished(first_line) && !next_is_record);
        if is_reflowed {
            framer = framer.filtered(|stream| match wrapper {
                Some(wrapper) => Box::new(json::OnePerLine::new(wrapper.unwrap(stream))),
                None => Box::new(json::OnePerLine::new(stream)),
            });
            read_first_line(&mut framer)?;
        }
        let columns = named_columns(&framer, json::field_names);
        Ok(Self { is_reflowed, array, ..Self::new(columns, framer, Syntax::Json) })
    }

    fn open_named_fields(file: &str, mut framer: Framer) -> Result<Self, Error> {
        let head = head(&framer);
        let Some(header) = fields::Header::find(&head, framer.newline) else {
            return match lines(&head, framer.newline).find(|(_, line)| !is_comment(line)) {
                Some((_, row)) => {
                    let reason = format!("no #Fields line comes before the row {}", quoted(row));
                    Err(Error::unreadable(file, reason))
                }
                None => Ok(Self::without_rows(framer)),
            };
        };
        let line = memchr_iter(framer.newline, &head[..header.end]).count() as u64;
        framer.skip(header.end.min(framer.pending().len()));
        framer.context.field_list = Some(Arc::clone(&header.field_list));
        let (columns, text) = (header.columns.clone(), header.text.clone());
        let source = Self::new(columns, framer, Syntax::NamedFields(Arc::new(header)));
        Ok(Self { header: Some((text, line)), ..source })
    }

    /// With no header there are no rows, whatever the syntax.
    fn without_rows(mut framer: Framer) -> Self {
        framer.skip(framer.pending().len());
        Self::new(Vec::new(), framer, Syntax::Json)
    }

    fn open_csv(
        file: &str,
        mut framer: Framer,
        options: &ReadOptions,
        selection: &Selection,
    ) -> Result<Self, Error> {
        let (header, head) = loop {
            let head = head(&framer);
            let header = header::find(&head, framer.newline, options, selection);
            if header.as_ref().is_some_and(|header| header.is_certain)
                || !framer.read_more().map_err(Error::io(file))?
            {
                break (header, head);
            }
        };
        let Some(Header { dialect, names, span, title_lines, objection, .. }) = header else {
            if !framer.pending().trim_ascii().is_empty() && !framer.is_ended() {
                return Err(Error::unreadable(file, format!("line 1 {TOO_LONG}")));
            }
            return Ok(Self::without_rows(framer));
        };
        let line = memchr_iter(framer.newline, &head[..=span.end()]).count() as u64;
        if str::from_utf8(span.of(&head)).is_err() {
            return Err(Error::hinted(file, format!("line {line} {NOT_UTF8}"), Hint::Encoding));
        }
        if let Some(objection) = objection {
            let has_request = memmem::find(span.of(&head), b" HTTP/").is_some();
            return Err(Error::hinted(
                file,
                objection,
                if has_request { Hint::LogFormat } else { Hint::Regex },
            ));
        }
        framer.skip((span.end() + 1).min(framer.pending().len()));
        framer.quoting = Some(dialect);
        let syntax = Syntax::Csv { dialect, width: names.len() };
        let header = Some((head[span.start()..=span.end()].to_vec(), line));
        Ok(Self { header, title_lines, ..Self::new(names, framer, syntax) })
    }

    /// Drops the stream and the buffer. The source can still be described, but has no rows to give.
    pub(super) fn close(&mut self) {
        self.summary = Some(Summary { has_rows: self.has_rows(), is_empty: self.is_empty() });
        self.framer = Framer::new(Box::new(io::empty()), false);
    }

    fn is_empty(&self) -> bool {
        self.summary.map_or(self.framer.pending().is_empty(), |summary| summary.is_empty)
    }

    pub(super) fn is_json(&self) -> bool {
        matches!(self.syntax, Syntax::Json) && self.partitions.columns().is_empty()
    }

    /// Whether each row names its own fields, so that later rows may have more than the first.
    pub(super) fn has_open_columns(&self) -> bool {
        matches!(self.syntax, Syntax::Json | Syntax::Logfmt)
    }

    pub(super) fn is_csv(&self) -> bool {
        matches!(self.syntax, Syntax::Csv { .. })
    }

    pub(super) fn has_semicolons(&self) -> bool {
        matches!(self.syntax, Syntax::Csv { dialect, .. } if dialect.separator == b';')
    }

    /// The column of the time, or those of the date and the time of day, if the format fixes them.
    pub(super) fn time_columns(&self) -> &'static [&'static str] {
        match &self.syntax {
            Syntax::AccessLog => &["time"],
            Syntax::Log(_) if self.columns.iter().any(|name| name == "time") => &["time"],
            Syntax::NamedFields(header) => header.time(),
            _ => &[],
        }
    }

    /// Adds to `rules` what the format says about the times in `field`.
    pub(super) fn time_rules(&self, rules: TimeRules, field: usize) -> TimeRules {
        match &self.syntax {
            Syntax::NamedFields(header) if header.is_utc => rules.in_utc(),
            Syntax::Log(format) => {
                format.time_pattern(field).into_iter().fold(rules, TimeRules::or_pattern)
            }
            _ => rules,
        }
    }

    /// The index of the column that the log's writer calls `name`.
    pub(super) fn column_by_alias(&self, name: &str) -> Option<usize> {
        let Syntax::Log(format) = &self.syntax else { return None };
        format.column_by_alias(name)
    }

    /// Whether any of the first rows is well-formed. If none is, callers skip their own checks,
    /// because decoding gives a better error message.
    pub(super) fn has_rows(&self) -> bool {
        if let Some(summary) = self.summary {
            return summary.has_rows;
        }
        let grid = self.split(&head(&self.framer), &[], &[]);
        grid.records.len() > grid.faults.len()
    }

    fn split(&self, head: &[u8], names: &[String], fields: &[usize]) -> Grid {
        let Framer { newline, context, .. } = &self.framer;
        let split =
            |columns: (&[_], &[_])| self.syntax.split(head, *newline, context, columns, false);
        self.partitions.complete(names, fields, split)
    }

    pub(super) fn describe(&self) -> String {
        match &self.syntax {
            Syntax::Csv { dialect, .. } => {
                format!("CSV, separated by {:?}", char::from(dialect.separator))
            }
            Syntax::Json if self.is_empty() => "empty".to_owned(),
            Syntax::Json if self.is_reflowed => match &self.array {
                Some(array) => format!("JSON, with its records in {}", quoted(array)),
                None => "JSON".to_owned(),
            },
            Syntax::Json => "JSON Lines".to_owned(),
            Syntax::AccessLog => "access log".to_owned(),
            Syntax::Logfmt => "logfmt".to_owned(),
            Syntax::NamedFields(header) => header.name().to_owned(),
            Syntax::Log(format) => format.name().to_owned(),
            Syntax::Regex(_) => "lines that match a regular expression".to_owned(),
        }
    }

    pub(super) fn describe_in(&self, origin: &mut InputMetadata) {
        (origin.header, origin.header_lines) = self.header.clone().unwrap_or_default();
        origin.line_unit = if self.is_reflowed { "record" } else { "line" }.into();
        origin.title_lines = self.title_lines;
        if let Syntax::Csv { dialect, .. } = &self.syntax {
            origin.separator = Some(dialect.separator);
        }
    }

    pub(super) fn sample(&self, names: &[String], fields: &[usize]) -> Vec<Texts> {
        let mut bytes = head(&self.framer);
        let grid = self.split(&bytes, names, fields);
        bytes.extend(grid.unescaped);
        grid.columns.iter().map(|spans| Cells { bytes: &bytes, spans }.compacted()).collect()
    }

    /// The rows of `piece`, which is from this source's framer.
    pub(super) fn part(&self, piece: Piece) -> Part {
        let (syntax, partitions) = (self.syntax.clone(), self.partitions.clone());
        Part { piece, syntax, newline: self.framer.newline, partitions }
    }
}

/// Reads until there is a complete line that is not blank, and detects the line break character.
fn read_first_line(framer: &mut Framer) -> io::Result<()> {
    while memchr(b'\n', framer.pending().trim_ascii_start()).is_none() {
        let has_returns = memchr(b'\r', framer.pending().trim_ascii()).is_some();
        let starts_array = !framer.is_live() && framer.pending().starts_with(b"[{");
        if has_returns {
            framer.newline = b'\r';
        }
        if has_returns || starts_array || !framer.read_more()? {
            break;
        }
    }
    Ok(())
}

/// Reads until there is a complete line that is not a comment.
fn read_past_comments(framer: &mut Framer) -> io::Result<()> {
    let has_only_comments = |framer: &Framer| {
        let mut lines = lines(framer.pending(), framer.newline).peekable();
        lines.peek().is_some() && lines.all(|(_, line)| is_comment(line))
    };
    while has_only_comments(framer) && framer.read_more()? {}
    Ok(())
}

/// The columns of a format whose rows name their fields. `names_in` gives those of one line.
fn named_columns<I: IntoIterator<Item = String>>(
    framer: &Framer,
    names_in: impl Fn(&[u8]) -> I,
) -> Vec<String> {
    let (head, mut known) = (head(framer), HashSet::new());
    let rows = lines(&head, framer.newline).take(200);
    let names = rows.flat_map(|(_, line)| names_in(line));
    names.filter(|name| known.insert(name.clone())).take(1000).collect()
}

/// The whole records that have been read.
fn head(framer: &Framer) -> Vec<u8> {
    let pending = framer.pending();
    match framer.is_ended() {
        true => [pending, &[framer.newline]].concat(),
        false => pending[..framer.whole_records(pending)].to_vec(),
    }
}
