//! Reading one segment of a log, and recognizing it in another file.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use transom_core::Timestamp;

use super::position::SegmentState;
use super::tail::{self, Tail, whole_lines};
use crate::input::file::{CheckedReader, FileId, Version};
use crate::input::options::same_name;
use crate::input::{Input, text};
use crate::{Error, Location, ReadOptions, Reader, Selection};

/// The options with which every file of a log is parsed.
pub(super) struct Parser {
    pub(super) location: Location,
    pub(super) options: ReadOptions,
    pub(super) selection: Selection,
}

impl Parser {
    pub(super) fn reader(&self, text: impl Read + Send + 'static) -> Result<Reader, Error> {
        let Self { location, options, selection } = self;
        let source = text::Source::open(location, Box::new(text), options, selection)?;
        Input::of_text(location.to_string(), source, options, selection).into_reader()
    }

    /// The times of the first good rows of `text`, which is the start of a segment.
    pub(super) fn first_times(&self, preamble: &[u8], text: &[u8]) -> Vec<Timestamp> {
        let text = [preamble].into_iter().chain(whole_lines(text)).collect::<Vec<_>>().concat();
        let rows = || self.reader(Cursor::new(text)).ok()?.next_chunk().ok()??.peek_times().ok();
        rows().into_iter().flatten().map(|(_, time)| time).collect()
    }

    pub(super) fn io_error(&self, error: io::Error) -> Error {
        Error::io(&self.location.to_string())(error)
    }

    pub(super) fn refusal(&self, reason: impl ToString) -> Error {
        Error::unreadable(&self.location.to_string(), reason)
    }
}

/// An open file that may hold a segment.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) id: FileId,
    /// The open file. For a compressed file, this is a decompressed temporary copy.
    pub(super) file: Arc<File>,
    pub(super) is_compressed: bool,
    pub(super) version: Version,
    pub(super) head: Arc<[u8]>,
}

impl Candidate {
    pub(super) fn new(id: FileId, file: Arc<File>, is_compressed: bool) -> io::Result<Self> {
        let (version, head) = (Version::of(&file.metadata()?), tail::head(&file)?.into());
        Ok(Self { id, file, is_compressed, version, head })
    }
}

/// A segment's stored state, with its open file and its reader.
pub(super) struct Segment {
    pub(super) state: SegmentState,
    /// The file that holds the segment, or `None` if no such file is known.
    pub(super) file: Option<Arc<File>>,
    pub(super) is_compressed: bool,
    /// The reader. It exists from the first chunk until the segment is drained and complete.
    pub(super) reader: Option<Reader>,
    /// How far the reader has read the file.
    offset: Arc<AtomicU64>,
    /// The latest version of the file that was seen. It may be newer than what has been read.
    pub(super) seen: Version,
    /// When the file was last seen to change, or to lose the log's name.
    pub(super) changed_at: Instant,
    /// Since when the next row has been waiting for a quote to close.
    pub(super) stalled_at: Option<Instant>,
    /// Whether this version of the file has no first row yet, so that parsing it again is useless.
    pub(super) awaits_first_row: bool,
}

impl Segment {
    pub(super) fn new(state: SegmentState, now: Instant) -> Self {
        Self {
            file: None,
            is_compressed: false,
            reader: None,
            offset: Arc::default(),
            seen: state.version,
            changed_at: now,
            stalled_at: None,
            awaits_first_row: false,
            state,
        }
    }

    /// Makes `candidate` the segment's file, without comparing their content.
    pub(super) fn attach(&mut self, candidate: &Candidate) {
        let Candidate { id, file, is_compressed, version, head } = candidate.clone();
        self.state.is_drained &= self.state.version == version;
        (self.state.id, self.state.version, self.state.head) = (id, version, head);
        (self.file, self.is_compressed) = (Some(file), is_compressed);
    }

    /// Moves the segment to `candidate` if that file begins with all the bytes that have been read.
    /// Returns whether it does.
    pub(super) fn continue_in(
        &mut self,
        candidate: &Candidate,
        parser: &Parser,
    ) -> Result<bool, Error> {
        let mut moved = Self::new(self.state.clone(), self.changed_at);
        moved.attach(candidate);
        let is_same = match self.state.has_begun() {
            true => moved.reopen(parser, false)?,
            false => candidate.head.starts_with(&self.state.head),
        };
        if is_same {
            *self = moved;
        }
        Ok(is_same)
    }

    /// Opens a reader at the segment's position. Returns whether the file has the same bytes up to
    /// there. With `is_final`, a last line without a line break counts as a row.
    pub(super) fn reopen(&mut self, parser: &Parser, is_final: bool) -> Result<bool, Error> {
        let (preamble, end) = (Arc::clone(&self.state.preamble), self.state.end);
        let skip = |mut reader: Reader| {
            Ok(end.map_or(Ok(true), |end| reader.skip_to(end))?.then_some(reader))
        };
        self.reader = match self.open(parser, &preamble, is_final).and_then(skip) {
            Ok(reader) => reader,
            Err(error) if would_block(&error) => None,
            Err(error @ Error::Io { .. }) => return Err(error),
            // The segment's own text was readable, so an unreadable file is another file.
            Err(_) => None,
        };
        Ok(self.reader.is_some())
    }

    /// A reader of `preamble` and then the file's text.
    pub(super) fn open(
        &mut self,
        parser: &Parser,
        preamble: &[u8],
        is_final: bool,
    ) -> Result<Reader, Error> {
        let file = self.file.clone().expect("only a segment with a file is opened");
        let start = tail::text_start(&file).map_err(|error| parser.io_error(error))?;
        let bytes = CheckedReader::new(file, start, &self.state.head);
        self.offset = Arc::default();
        let tail = Tail { bytes, offset: Arc::clone(&self.offset), is_final };
        let mut reader = parser.reader(Cursor::new(preamble.to_vec()).chain(tail))?;
        if let Some((date, inherited)) = reader.log_date().zip(self.state.inherited_date) {
            *date = inherited;
        }
        let origin = Arc::clone(reader.origin());
        let inherited_lines = whole_lines(preamble).count() as u64;
        let own_lines = origin.header_lines.saturating_sub(inherited_lines);
        reader.count_lines_from(own_lines);
        let ends_torn_row = !preamble.is_empty() && *preamble != *origin.header;
        self.state.leading_lines = (own_lines as usize).max(ends_torn_row.into());
        self.state.header = origin.header.as_slice().into();
        Ok(reader)
    }

    /// Whether the file was seen to have bytes that have not been read.
    pub(super) fn has_unread_bytes(&self) -> bool {
        self.offset.load(Ordering::Relaxed) < self.state.version.length
    }

    /// The bytes that have been read but are in no chunk, because they are not a complete row.
    pub(super) fn pending(&self) -> &[u8] {
        self.reader.as_ref().map_or(&[], Reader::pending)
    }

    /// Whether the segment's file has been deleted or lost.
    pub(super) fn is_deleted(&self) -> bool {
        #[cfg(unix)]
        let is_unlinked = |metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) == 0;
        #[cfg(not(unix))]
        let is_unlinked = |_| false;
        self.file.as_ref().is_none_or(|file| file.metadata().is_ok_and(is_unlinked))
    }
}

pub(super) fn would_block(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.kind() == io::ErrorKind::WouldBlock)
}

/// Whether a line of `text` is `header`, or names all the `selected` columns.
pub(super) fn has_header(text: &[u8], header: &[u8], selected: &[String]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(text);
    text.split(['\n', '\r']).filter(|line| !line.is_empty()).any(|line| {
        let cells = line.split([',', ';', '\t', '|']).map(|cell| cell.trim().trim_matches('"'));
        let is_named = |name: &String| cells.clone().any(|cell| same_name(cell, name));
        line.as_bytes() == header.trim_ascii_end()
            || (!selected.is_empty() && selected.iter().all(is_named))
    })
}
