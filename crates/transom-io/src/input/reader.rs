//! An input whose way of writing is settled, and the chunks that it is cut into.

use std::sync::Arc;

use super::amend::Amendments;
use super::plan::Plan;
use super::{Origin, Receipt, Source, parquet, text};
use crate::{Batch, Error, Mark};

/// Cuts an input into chunks.
pub struct Reader {
    pub(super) plan: Arc<Plan>,
    pub(super) source: Source,
}

impl Reader {
    /// What is known about the input as a whole.
    pub fn origin(&self) -> &Arc<Origin> {
        &self.plan.origin
    }

    /// The next chunk, or `None` at the end. On a pipe, this waits for one.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        let start = self.mark();
        let content = match &mut self.source {
            Source::Text(source) => {
                source.next().map_err(Error::io(&self.plan.origin.file))?.map(Content::Text)
            }
            Source::Parquet(source) => source.next().map(Content::Parquet),
        };
        let (amendments, end) = (Amendments::default(), self.mark());
        Ok(content.map(|content| Chunk {
            plan: Arc::clone(&self.plan),
            content,
            start,
            amendments,
            end,
        }))
    }

    /// Goes on after the chunk that an earlier reader gave this [`Receipt::end`]. All before it is
    /// read once more, but not parsed. Says whether it was the same.
    pub fn skip_to(&mut self, mark: Mark) -> Result<bool, Error> {
        match &mut self.source {
            Source::Text(source) => {
                source.skip_to(mark.offset).map_err(Error::io(&self.plan.origin.file))?;
            }
            Source::Parquet(source) => source.skip_to(mark.offset),
        }
        Ok(self.mark() == Some(mark))
    }

    fn mark(&self) -> Option<Mark> {
        match &self.source {
            Source::Text(source) => source.mark(),
            Source::Parquet(source) => source.mark,
        }
    }
}

/// Some consecutive rows, not yet parsed.
#[derive(Clone)]
pub struct Chunk {
    pub(super) plan: Arc<Plan>,
    pub(super) content: Content,
    pub(super) amendments: Amendments,
    pub(super) start: Option<Mark>,
    pub(super) end: Option<Mark>,
}

#[derive(Clone)]
pub(super) enum Content {
    Text(text::Part),
    Parquet(parquet::Part),
}

impl Chunk {
    /// About how many bytes the chunk and its batch take.
    pub fn weight(&self) -> usize {
        match &self.content {
            Content::Text(part) => part.length() * 2,
            Content::Parquet(part) => part.rows() * self.plan.names.len() * 12,
        }
    }

    /// Parses the selected columns.
    pub fn decode(self) -> Result<(Batch, Receipt), Error> {
        let (mut batch, mut receipt) = match self.content {
            Content::Text(part) => part.decode(&self.plan),
            Content::Parquet(part) => part.decode(&self.plan)?,
        };
        receipt.end = self.end;
        self.amendments.apply(&mut batch, &mut receipt);
        Ok((batch, receipt))
    }
}
