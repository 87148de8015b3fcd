//! An input whose way of writing is settled, and the chunks that it is cut into.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::amend::Amendments;
use super::frame::Piece;
use super::plan::DecodePlan;
use super::{
    ChunkMetadata, Input, InputMetadata, Location, ReadOptions, Selection, Source, columnar, text,
};
use crate::time::LogDate;
use crate::{Batch, Error, FilePosition};

/// On a live input, a quote counts as never closed once this many good rows wait behind it.
const ROWS_BEHIND_OPEN_QUOTE: usize = 100;

/// Cuts an input into chunks.
pub struct Reader {
    pub(super) plan: Arc<DecodePlan>,
    pub(super) source: Source,
}

impl Reader {
    /// Does what [`Input::open`] and [`Input::into_reader`] do, but opens a file only once.
    pub fn open(
        location: &Location,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        Input::open_stream(location, options, selection, progress)?.into_reader()
    }

    /// What is known about the input as a whole.
    pub fn origin(&self) -> &Arc<InputMetadata> {
        &self.plan.origin
    }

    /// The next chunk, or `None` at the end. On a pipe, this waits for one. At the end, the
    /// reader has closed its file and freed its buffer.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        loop {
            let start = self.start();
            let text = match &mut self.source {
                Source::Text(text) => text,
                Source::Columnar(source) => {
                    let part = source.next()?;
                    return Ok(part.map(|part| self.chunk(Content::Columnar(part), start)));
                }
            };
            if let Some(piece) = text.framer.take().map_err(Error::io(&self.plan.origin.file))? {
                let content = Content::Text(text.part(piece));
                return Ok(Some(self.chunk(content, start)));
            }
            if text.framer.is_live() && self.rows_behind_open_quote() >= ROWS_BEHIND_OPEN_QUOTE {
                return Ok(self.cut_line());
            }
            if let Source::Text(text) = &mut self.source
                && !text.framer.read_more().map_err(Error::io(&self.plan.origin.file))?
            {
                return Ok(None);
            }
        }
    }

    /// Skips to `position`, which is the [`ChunkMetadata::end`] of a chunk from an earlier reader. The input
    /// before it is read again but not parsed. Returns whether that part of the input is unchanged.
    pub fn skip_to(&mut self, position: FilePosition) -> Result<bool, Error> {
        match &mut self.source {
            Source::Text(text) => {
                text.framer.skip_to(position.offset).map_err(Error::io(&self.plan.origin.file))?;
                Ok(text.framer.position == Some(position))
            }
            Source::Columnar(source) => source.skip_to(position),
        }
    }

    /// How many good rows follow a line whose quote is still open. If the quote closes later, they
    /// are part of its cell, but a live input cannot wait long for that.
    pub(super) fn rows_behind_open_quote(&self) -> usize {
        let Source::Text(text) = &self.source else { return 0 };
        text.framer.held_lines().map_or(0, |lines| {
            let (batch, metadata) = text.part(lines).decode(&self.plan);
            batch.times().len() - metadata.bad_rows.len()
        })
    }

    /// Makes a chunk of the next line alone. If its quote is open, it is a bad row.
    pub(super) fn cut_line(&mut self) -> Option<Chunk> {
        let start = self.start();
        let Source::Text(text) = &mut self.source else { return None };
        let content = text.framer.take_line().map(|line| Content::Text(text.part(line)))?;
        Some(self.chunk(content, start))
    }

    /// A chunk of text without rows.
    pub(super) fn empty_chunk(&self) -> Option<Chunk> {
        let Source::Text(text) = &self.source else { return None };
        let piece = Piece::of_records(Vec::new(), Default::default());
        Some(self.chunk(Content::Text(text.part(piece)), self.start()))
    }

    /// Makes each chunk of text carry the number of its first line. `lines` is the number of lines
    /// before the next chunk.
    pub(super) fn count_lines_from(&mut self, lines: u64) {
        if let Source::Text(text) = &mut self.source {
            text.framer.lines = Some(lines);
        }
    }

    /// The date of the rows so far, if their times are given a year.
    pub(super) fn log_date(&mut self) -> Option<&mut LogDate> {
        match &mut self.source {
            Source::Text(text) => text.framer.context.date.as_mut(),
            Source::Columnar(_) => None,
        }
    }

    /// The text that has been read but is in no chunk yet.
    pub(super) fn pending(&self) -> &[u8] {
        match &self.source {
            Source::Text(text) => text.framer.pending(),
            Source::Columnar(_) => &[],
        }
    }

    /// The position at which the next chunk starts, and the number of its first line.
    fn start(&self) -> (Option<FilePosition>, Option<u64>) {
        match &self.source {
            Source::Text(text) => (text.framer.position, text.framer.lines.map(|lines| lines + 1)),
            Source::Columnar(source) => (source.position(), None),
        }
    }

    /// Makes a chunk that reaches from an earlier [`start`](Self::start) to the current position.
    fn chunk(&self, content: Content, (start, line): (Option<FilePosition>, Option<u64>)) -> Chunk {
        let amendments = Amendments { first_line: line, ..Amendments::default() };
        Chunk { plan: Arc::clone(&self.plan), content, amendments, start, end: self.start().0 }
    }
}

/// Some consecutive rows, not yet parsed.
#[derive(Clone)]
pub struct Chunk {
    pub(super) plan: Arc<DecodePlan>,
    pub(super) content: Content,
    pub(super) amendments: Amendments,
    pub(super) start: Option<FilePosition>,
    pub(super) end: Option<FilePosition>,
}

#[derive(Clone)]
pub(super) enum Content {
    Text(text::Part),
    Columnar(columnar::Part),
}

impl Chunk {
    /// About how many bytes the chunk and its batch take.
    pub fn weight(&self) -> usize {
        match &self.content {
            Content::Text(part) => part.length() * 2,
            Content::Columnar(part) => part.rows() * self.plan.names.len() * 12,
        }
    }

    /// The chunk's bytes, or none if it is not text.
    pub(super) fn text(&self) -> &[u8] {
        match &self.content {
            Content::Text(part) => part.bytes(),
            Content::Columnar(_) => &[],
        }
    }

    /// Parses the selected columns.
    pub fn decode(self) -> Result<(Batch, ChunkMetadata), Error> {
        let (mut batch, mut metadata) = match self.content {
            Content::Text(part) => part.decode(&self.plan),
            Content::Columnar(part) => part.decode(&self.plan)?,
        };
        metadata.end = self.end;
        self.amendments.apply(&mut batch, &mut metadata);
        Ok((batch, metadata))
    }
}
