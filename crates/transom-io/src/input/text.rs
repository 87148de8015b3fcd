//! Text inputs: detects the format, and finds where the rows start.

mod part;

use std::collections::HashSet;
use std::io;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter};
use regex::bytes::Regex;

pub(super) use self::part::Part;
use super::bytes::Stream;
use super::csv::Dialect;
use super::frame::{Framer, Piece};
use super::grid::{Grid, lines};
use super::header::{self, Header};
use super::{Format, InputMetadata, Location, ReadOptions, Selection, json, log};
use crate::batch::{Cells, Texts};
use crate::{Error, FilePosition, Hint};

const NOT_UTF8: &str = "is not UTF-8 text";
const TOO_LONG: &str = "is longer than 16 MiB";

#[derive(Clone)]
enum Syntax {
    Csv { dialect: Dialect, width: usize },
    Json,
    AccessLog,
    Regex(Regex),
}

impl Syntax {
    fn split(&self, bytes: &[u8], newline: u8, names: &[String], fields: &[usize]) -> Grid {
        let mut grid = Grid::new(names.len(), bytes.len());
        match self {
            Self::Csv { dialect, width } => dialect.split(bytes, *width, fields, &mut grid),
            Self::Json => json::split(bytes, newline, names, &mut grid),
            Self::AccessLog => log::access::split(bytes, newline, fields, &mut grid),
            Self::Regex(regex) => log::split_regex(regex, bytes, newline, fields, &mut grid),
        }
        grid
    }
}

pub(super) struct Source {
    pub(super) columns: Vec<String>,
    pub(super) framer: Framer,
    syntax: Syntax,
    /// The header of CSV, and the number of the line on which it ends.
    header: Option<(Vec<u8>, u64)>,
    title_lines: usize,
    /// Whether JSON was rewritten to one record a line, so that positions count records and not
    /// lines.
    is_reflowed: bool,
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
            syntax,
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
        Ok(Self::new(json_columns(&framer), framer, Syntax::Json))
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
        let first_line = start.split(|&byte| byte == framer.newline).next().unwrap_or_default();
        if start.iter().take(4).any(|&byte| byte == 0) || start.starts_with(b"PK\x03\x04") {
            let reason =
                "this is not text that can be read; save a workbook as CSV, or unpack an archive";
            return Err(Error::hinted(&file, reason, Hint::Utf16));
        }
        let syntax = match options.format.clone().unwrap_or_else(|| detect(location, start)) {
            Format::Json => Syntax::Json,
            Format::AccessLog => Syntax::AccessLog,
            Format::Regex(regex) => Syntax::Regex(regex),
            Format::Csv | Format::Parquet | Format::Arrow => {
                return Self::open_csv(&file, framer, options, selection);
            }
        };
        // If the next line is a complete record, this is JSON Lines with a cut-off first row, and
        // not indented JSON.
        let next_is_record = lines(start, framer.newline).nth(1).is_some_and(|(record, line)| {
            record.of(start).starts_with(b"{") && !json::is_unfinished(line)
        });
        let is_reflowed = matches!(syntax, Syntax::Json)
            && (start.starts_with(b"[") || (json::is_unfinished(first_line) && !next_is_record));
        if is_reflowed {
            framer = framer.filtered(|stream| Box::new(json::OnePerLine::new(stream)));
            read_first_line(&mut framer).map_err(Error::io(&file))?;
        }
        let columns = match &syntax {
            Syntax::Regex(regex) => regex.capture_names().flatten().map(str::to_owned).collect(),
            Syntax::AccessLog => log::access::columns(&head(&framer), framer.newline),
            _ => json_columns(&framer),
        };
        Ok(Self { is_reflowed, ..Self::new(columns, framer, syntax) })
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
            // With no header there are no rows, whatever the syntax.
            framer.skip(framer.pending().len());
            return Ok(Self::new(Vec::new(), framer, Syntax::Json));
        };
        let line = memchr_iter(framer.newline, &head[..=span.end()]).count() as u64;
        if str::from_utf8(span.of(&head)).is_err() {
            return Err(Error::hinted(file, format!("line {line} {NOT_UTF8}"), Hint::Encoding));
        }
        if let Some(objection) = objection {
            return Err(Error::hinted(file, objection, Hint::Regex));
        }
        framer.skip((span.end() + 1).min(framer.pending().len()));
        framer.quoting = Some(dialect);
        Ok(Self {
            syntax: Syntax::Csv { dialect, width: names.len() },
            columns: names,
            framer,
            header: Some((head[span.start()..=span.end()].to_vec(), line)),
            title_lines,
            is_reflowed: false,
            summary: None,
        })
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
        matches!(self.syntax, Syntax::Json)
    }

    pub(super) fn has_semicolons(&self) -> bool {
        matches!(self.syntax, Syntax::Csv { dialect, .. } if dialect.separator == b';')
    }

    pub(super) fn is_access_log(&self) -> bool {
        matches!(self.syntax, Syntax::AccessLog)
    }

    /// Whether any of the first rows is well-formed. If none is, callers skip their own checks,
    /// because decoding gives a better error message.
    pub(super) fn has_rows(&self) -> bool {
        if let Some(summary) = self.summary {
            return summary.has_rows;
        }
        let grid = self.syntax.split(&head(&self.framer), self.framer.newline, &[], &[]);
        grid.records.len() > grid.faults.len()
    }

    pub(super) fn describe(&self) -> String {
        match &self.syntax {
            Syntax::Csv { dialect, .. } => {
                format!("CSV, separated by {:?}", char::from(dialect.separator))
            }
            Syntax::Json if self.is_empty() => "empty".to_owned(),
            Syntax::Json if self.is_reflowed => "JSON".to_owned(),
            Syntax::Json => "JSON Lines".to_owned(),
            Syntax::AccessLog => "access log".to_owned(),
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
        let grid = self.syntax.split(&bytes, self.framer.newline, names, fields);
        bytes.extend(grid.unescaped);
        grid.columns.iter().map(|spans| Cells { bytes: &bytes, spans }.compacted()).collect()
    }

    /// The rows of `piece`, which is from this source's framer.
    pub(super) fn part(&self, piece: Piece) -> Part {
        Part { piece, syntax: self.syntax.clone(), newline: self.framer.newline }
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

fn json_columns(framer: &Framer) -> Vec<String> {
    let (head, mut known) = (head(framer), HashSet::new());
    let rows = lines(&head, framer.newline).take(200);
    let names = rows.flat_map(|(_, line)| json::field_names(line));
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

/// The format that the extension names, or else the one that `start` looks like.
fn detect(location: &Location, start: &[u8]) -> Format {
    let after_bracket = start.get(1..).unwrap_or_default().trim_ascii_start();
    let is_object = |line: &[u8]| line.starts_with(b"{") && json::field_names(line).count() > 0;
    let is_log = |line: &[u8]| log::access::resembles(line.trim_ascii());
    match (location.extension().as_deref(), start) {
        (_, [b'{', ..]) | (Some("json" | "jsonl" | "ndjson"), _) => Format::Json,
        (_, [b'[', ..]) if matches!(after_bracket, [] | [b'{' | b']', ..]) => Format::Json,
        (Some("csv" | "tsv"), _) => Format::Csv,
        // A log that was truncated in the middle of a row starts with the end of that row.
        _ if lines(start, b'\n').nth(1).is_some_and(|(_, line)| is_object(line)) => Format::Json,
        _ if start.split(|&byte| byte == b'\n').take(5).any(is_log) => Format::AccessLog,
        _ => Format::Csv,
    }
}
