//! A file or a pipe that is read to its end. It is opened only when its turn comes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use transom::Timestamp;
use transom_io::{Chunk, FileFingerprint, Input, Location, ReadOptions, Reader, Selection};
use transom_timely::driver::Partition;

use super::partition::{InputPartition, Resume, SourceContext};
use crate::account::{InputAccount, SourceOffset};
use crate::error::{Error, Refusal};
use crate::pipeline::QueryPipeline;

pub(crate) struct File {
    location: Location,
    /// What a regular file was when the job started.
    fingerprint: Option<FileFingerprint>,
    /// A pipe that was opened for its columns.
    opened: Option<Input>,
    reader: Option<Reader>,
    options: ReadOptions,
    selection: Selection,
    bytes_read: Arc<AtomicU64>,
}

impl File {
    pub(crate) fn new(location: Location, opened: Option<Input>, context: &SourceContext) -> Self {
        Self {
            fingerprint: FileFingerprint::of(&location),
            location,
            opened: opened.map(|input| input.with_selection(context.selection.clone())),
            reader: None,
            options: context.reading.clone(),
            selection: context.selection.clone(),
            bytes_read: Arc::clone(&context.bytes_read),
        }
    }

    pub(crate) fn into_partition(self) -> InputPartition {
        let offset = SourceOffset::Bytes { size: self.location.size(), end: None };
        InputPartition::new(self.location.to_string(), offset, self)
    }

    fn open(&mut self) -> Result<Reader, Error> {
        self.fingerprint.map_or(Ok(()), |fingerprint| fingerprint.check(&self.location))?;
        let open =
            || Reader::open(&self.location, &self.options, &self.selection, &self.bytes_read);
        Ok(self.opened.take().map_or_else(open, Input::into_reader)?)
    }

    fn can_be_opened_twice(&self) -> bool {
        self.location != Location::Stdin && self.location.size().is_some()
    }
}

impl Partition<QueryPipeline> for File {
    fn read(&mut self) -> Result<Option<Chunk>, Error> {
        let mut reader = self.reader.take().map_or_else(|| self.open(), Ok)?;
        let chunk = reader.next_chunk()?;
        self.reader = chunk.is_some().then_some(reader);
        Ok(chunk)
    }

    /// If the file cannot be read, it has no first times. Its turn then comes at once, with the error.
    fn first_times(&mut self) -> Vec<Timestamp> {
        let peek = || {
            let options = ReadOptions {
                keep_positions: false,
                keep_originals: false,
                ..self.options.clone()
            };
            let mut reader =
                Reader::open(&self.location, &options, &self.selection, &Arc::default()).ok()?;
            let rows = reader.next_chunk().ok()??.peek_times().ok()?;
            Some(rows.into_iter().map(|(_, time)| time).collect())
        };
        (self.reader.is_none() && self.can_be_opened_twice())
            .then(peek)
            .flatten()
            .unwrap_or_default()
    }

    /// A pipe blocks only when it is empty.
    fn silence(&self) -> Option<Arc<AtomicBool>> {
        self.location.size().is_none().then(|| Arc::new(AtomicBool::new(true)))
    }
}

impl Resume for File {
    fn resume(&mut self, saved: &InputAccount, has_ended: bool) -> Result<Option<Refusal>, Error> {
        let location = self.location.clone();
        let changed = |how: String| Ok(Some(Refusal::Input(format!("{location} {how}"))));
        let (size, end) = match saved.offset {
            SourceOffset::Bytes { size, end } => (size, end),
            SourceOffset::FollowedV1 { ref preamble, end } if preamble.is_empty() => (None, end),
            SourceOffset::FollowedV1 { .. } | SourceOffset::Followed(_) => {
                return Ok(Some(Refusal::Rotated(location.to_string())));
            }
            SourceOffset::Record(_) | SourceOffset::Topic(_) => {
                return changed(format!("is not {}", saved.name));
            }
        };
        if end.is_none() && !has_ended {
            return Ok(None);
        }
        let mut reader = self.open()?;
        if !end.map_or(Ok(true), |end| reader.skip_to(end))? {
            return changed(match (location.size(), size) {
                (Some(now), Some(then)) if now < then => format!(
                    "was truncated or changed before the checkpoint: it had {then} bytes, and has {now}"
                ),
                (Some(_), _) => "was changed or replaced before the checkpoint".to_owned(),
                (None, _) => "must give the same bytes again from their start".to_owned(),
            });
        }
        if has_ended && reader.next_chunk()?.is_some() {
            return changed("has grown since the job read it to its end".to_owned());
        }
        self.reader = (!has_ended).then_some(reader);
        Ok(None)
    }
}
