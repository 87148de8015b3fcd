//! Reads a file as it grows, and the files that take its name.

mod tail;

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use self::tail::{Tail, Truncated, Watched};
use super::options::same_name;
use super::{Chunk, Input, Location, Origin, ReadOptions, Reader, Selection, Source, text};
use crate::{Error, Mark};

/// An endless input: a file of text, through growth, renaming and truncation.
pub struct Follower {
    location: Location,
    options: ReadOptions,
    selection: Selection,
    watched: Arc<Watched>,
    reader: Option<Reader>,
    /// That of the file before, whose header the next one may lack.
    origin: Option<Arc<Origin>>,
    /// The start of a row that was half written when the file was truncated.
    torn_row: Vec<u8>,
}

impl Follower {
    /// Follows `path` from its start. As it is read, `progress` grows by its size.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let location = Location::Path(path.to_owned());
        let watched = Watched::start(path.to_owned(), Arc::clone(progress))
            .map_err(Error::io(&location.to_string()))?;
        let (options, selection) =
            (ReadOptions { live: true, ..options.clone() }, selection.clone());
        Ok(Self {
            location,
            options,
            selection,
            watched,
            reader: None,
            origin: None,
            torn_row: Vec::new(),
        })
    }

    /// Set while all that has been written has been read.
    pub fn silence(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.watched.is_silent)
    }

    /// Waits for the next whole rows.
    pub fn next_chunk(&mut self) -> Result<Chunk, Error> {
        loop {
            match self.advance() {
                Ok(Some(chunk)) => return Ok(chunk),
                Ok(None) => self.reader = None,
                Err(Error::Io { source, .. }) if Truncated::caused(&source) => {
                    if let Some(Reader { source: Source::Text(text), .. }) = self.reader.take() {
                        self.torn_row = text.pending().to_vec();
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The next chunk of the current file, or `None` once it has been left for the next.
    fn advance(&mut self) -> Result<Option<Chunk>, Error> {
        if let Some(reader) = &mut self.reader {
            return reader.next_chunk();
        }
        let reader = self.open_next()?;
        let origin = Arc::clone(reader.origin());
        let mut chunk = self.reader.insert(reader).next_chunk()?;
        if let Some(chunk) = &mut chunk {
            chunk.amendments.first_position = Some(origin.positions_before + 1);
            self.origin = Some(origin);
        }
        Ok(chunk)
    }

    fn open_next(&mut self) -> Result<Reader, Error> {
        let (mut tail, mut preamble) = (self.next_tail(), std::mem::take(&mut self.torn_row));
        let (mut start, torn) = (preamble.clone(), preamble.len());
        if let Some(origin) = self.origin.as_ref().filter(|origin| !origin.header.is_empty()) {
            read_line(&mut tail, &mut start).map_err(Error::io(&self.location.to_string()))?;
            if !has_header(&start, origin) {
                preamble.splice(..0, origin.header.iter().copied());
            }
        }
        self.open_reader(&preamble, Cursor::new(start.split_off(torn)).chain(tail))
    }

    fn next_tail(&self) -> Tail {
        let file =
            self.watched.files.lock().pop_front().expect("a file ends when there is another");
        Tail::new(file, Arc::clone(&self.watched))
    }

    fn open_reader(
        &self,
        preamble: &[u8],
        file: impl Read + Send + 'static,
    ) -> Result<Reader, Error> {
        let stream = Box::new(Cursor::new(preamble.to_vec()).chain(file));
        let source = text::Source::open(&self.location, stream, &self.options, &self.selection)?;
        let input =
            Input::of_text(self.location.to_string(), source, &self.options, &self.selection);
        input.into_reader_with(|origin| {
            origin.preamble = preamble.to_vec();
            if preamble.starts_with(&origin.header) {
                origin.positions_before = 0;
            }
        })
    }

    /// Goes on after the chunk that an earlier follower gave this [`Receipt::end`](crate::Receipt)
    /// and [`Origin::preamble`]. If its file has been rotated since, as to `access.log.1`, that is
    /// finished first, and then each later one. Says whether they were there, and not packed.
    pub fn skip_to(&mut self, mark: Mark, preamble: &[u8]) -> Result<bool, Error> {
        let name = self.location.to_string();
        let mut paths = rotations(self.location.path()).map_err(Error::io(&name))?;
        paths.push(self.location.path().to_owned());
        // A tail would wait at the end of a file that is too short.
        let holds_mark = |path: &PathBuf| {
            let reader =
                File::open(path).ok().and_then(|file| self.open_reader(preamble, file).ok());
            reader.is_some_and(|mut reader| reader.skip_to(mark).unwrap_or(false))
        };
        let Some(found) = paths.iter().rposition(holds_mark) else { return Ok(false) };
        for path in paths[found..].iter().rev().skip(1) {
            if path
                .extension()
                .is_some_and(|end| ["gz", "zst", "xz", "bz2"].iter().any(|it| end == *it))
            {
                return Ok(false);
            }
            let file = File::open(path).map_err(Error::io(&path.display().to_string()))?;
            self.watched.files.lock().push_front(file);
        }
        let reader = self.reader.insert(self.open_reader(preamble, self.next_tail())?);
        self.origin = Some(Arc::clone(reader.origin()));
        reader.skip_to(mark)
    }
}

/// The files beside `path` whose names add a number or a date to its own, the oldest first.
fn rotations(path: &Path) -> io::Result<Vec<PathBuf>> {
    let path = std::path::absolute(path)?;
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if let Some([b'.' | b'-' | b'_', b'0'..=b'9', ..]) =
            entry.file_name().as_encoded_bytes().strip_prefix(name.as_encoded_bytes())
        {
            found.push((entry.metadata()?.modified()?, Reverse(entry.path())));
        }
    }
    found.sort();
    Ok(found.into_iter().map(|(_, Reverse(path))| path).collect())
}

/// Appends to `text` until it has a whole line, and whatever else there is by then.
fn read_line(tail: &mut Tail, text: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = [0; 4096];
    while memchr::memchr2(b'\n', b'\r', text.trim_ascii_start()).is_none() && text.len() < 1 << 20 {
        match tail.read(&mut buffer)? {
            0 => break,
            length => text.extend_from_slice(&buffer[..length]),
        }
    }
    Ok(())
}

/// Whether a line of `start` names all the selected columns. Log rotation writes no new header.
fn has_header(start: &[u8], origin: &Origin) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(start);
    text.lines().any(|line| {
        let cells = line.split([',', ';', '\t', '|']).map(|cell| cell.trim().trim_matches('"'));
        line.as_bytes() == origin.header.trim_ascii_end()
            || origin.selected.iter().all(|name| cells.clone().any(|cell| same_name(cell, name)))
    })
}
