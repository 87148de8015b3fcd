//! The inputs of a job, each opened when its turn comes.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use transom_io::{Baseline, Chunk, Input, Location, ReadOptions, Reader, Schema, Selection};

use crate::Error;
use crate::checkpoint::position::{InputAccount, Place};
use crate::live::{self, Chunks, Resume};

/// Where `paths` lead. A mistyped one is refused here, before any work is done.
pub(crate) fn locate(paths: &[PathBuf]) -> Result<Vec<Location>, Error> {
    locate_with(paths, |_| false)
}

/// Like [`locate`], but a followed file may be missing, because its follower waits for it.
pub(crate) fn locate_with(
    paths: &[PathBuf],
    is_followed: impl Fn(&Location) -> bool,
) -> Result<Vec<Location>, Error> {
    if paths.is_empty() && io::stdin().is_terminal() {
        return Error::usage("name an input file, or pipe rows in");
    }
    let locate = |path: &PathBuf| match path.to_str() {
        Some("-") => Ok(Location::Stdin),
        _ if live::is_topic(path) => {
            live::kafka::check(path).map(|()| Location::Path(path.clone()))
        }
        _ => match path.metadata() {
            Err(source) if !is_followed(&Location::Path(path.clone())) => {
                Err(Error::io(path.display(), source))
            }
            _ => Ok(Location::Path(path.clone())),
        },
    };
    let locations = paths.iter().map(locate).collect::<Result<Vec<_>, _>>()?;
    if locations.iter().filter(|location| **location == Location::Stdin).count() > 1 {
        return Error::usage("standard input can be read only once");
    }
    Ok(if locations.is_empty() { vec![Location::Stdin] } else { locations })
}

/// A file or a pipe that is read to its end.
pub(crate) struct Plain {
    location: Location,
    baseline: Option<Baseline>,
    /// A pipe that was opened for its schema.
    opened: Option<Input>,
    reader: Option<Reader>,
    options: ReadOptions,
    selection: Selection,
    bytes_read: Arc<AtomicU64>,
}

impl Plain {
    pub(crate) fn new(
        location: &Location,
        options: &ReadOptions,
        selection: &Selection,
        bytes_read: &Arc<AtomicU64>,
    ) -> Self {
        let (location, options, selection) = (location.clone(), options.clone(), selection.clone());
        let bytes_read = Arc::clone(bytes_read);
        let baseline = Baseline::of(&location);
        Self { location, baseline, opened: None, reader: None, options, selection, bytes_read }
    }

    fn open(&mut self) -> Result<Reader, Error> {
        self.baseline.map_or(Ok(()), |baseline| baseline.check(&self.location))?;
        let open =
            || Reader::open(&self.location, &self.options, &self.selection, &self.bytes_read);
        Ok(self.opened.take().map_or_else(open, Input::into_reader)?)
    }
}

impl Resume for Plain {
    fn resume(&mut self, saved: &InputAccount, has_ended: bool) -> Result<Option<String>, Error> {
        let location = self.location.clone();
        let (size, end) = match saved.place {
            Place::Bytes { size, end } => (size, end),
            Place::FollowedV1 { ref preamble, end } if preamble.is_empty() => (None, end),
            Place::FollowedV1 { .. } | Place::Followed(_) => {
                return Ok(Some(format!("{location} has been rotated; keep --follow")));
            }
            Place::Offset(_) => return Ok(Some(format!("{location} is not {}", saved.name))),
        };
        if end.is_none() && !has_ended {
            return Ok(None);
        }
        let mut reader = self.open()?;
        if !end.map_or(Ok(true), |end| reader.skip_to(end))? {
            return Ok(Some(match (location.size(), size) {
                (Some(now), Some(then)) if now < then => format!(
                    "{location} was truncated or changed before the checkpoint: \
                     it had {then} bytes, and has {now}"
                ),
                (Some(_), _) => format!("{location} was changed or replaced before the checkpoint"),
                (None, _) => format!("{location} must give the same bytes again from their start"),
            }));
        }
        if has_ended && reader.next_chunk()?.is_some() {
            return Ok(Some(format!("{location} has grown since the job read it to its end")));
        }
        self.reader = (!has_ended).then_some(reader);
        Ok(None)
    }

    fn schema(&mut self, may_wait: bool) -> Result<Schema, Error> {
        let is_file = self.location.size().is_some();
        if is_file && self.location != Location::Stdin {
            Ok(Schema::of_file(&self.location, &self.options)?)
        } else if is_file || may_wait {
            let input =
                Input::open(&self.location, &self.options, &self.selection, &self.bytes_read)?;
            Ok(self.opened.insert(input).schema())
        } else {
            // As text, dates and times have no minimum or maximum.
            self.selection.compared.clear();
            Ok(Schema::Text)
        }
    }
}

impl Chunks for Plain {
    fn next(&mut self) -> Result<Option<Chunk>, Error> {
        let mut reader = self.reader.take().map_or_else(|| self.open(), Ok)?;
        let chunk = reader.next_chunk()?;
        self.reader = chunk.is_some().then_some(reader);
        Ok(chunk)
    }
}
