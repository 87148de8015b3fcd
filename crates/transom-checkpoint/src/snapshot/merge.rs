//! Reading a chain of snapshots as one. A restore reads the result, and a merge writes it to a file.
//!
//! The work goes by key group. The group's records in all later files are loaded, and those of the
//! first file stream past them. So the memory is that of one group's changes.

use std::hash::BuildHasher;
use std::io::{self, Read, Seek};
use std::mem;

use hashbrown::{DefaultHashBuilder, HashTable};
use transom_operator::durable::{Record, RecordKind};

use super::SnapshotError;
use super::header::{Header, Link};
use super::record::{STRAY_EDIT, combine, take_record, write_record};
use crate::frames::{Bookmark, Frame, FrameReader, FrameWriter};

/// The size at which a frame of records from the later files is closed.
const FRAME_BYTES: usize = 64 << 10;

const NOT_A_CHAIN: SnapshotError = SnapshotError::Corrupt("its files do not follow one another");

/// The snapshot that has the effect of some consecutive snapshots of a chain. If the first of them
/// holds only changes, so does this.
pub(crate) struct Merged<Open, File> {
    /// Opens a file by its position. Only the first stays open, because a job may have hundreds of
    /// chains.
    open: Open,
    files: usize,
    first: FrameReader<File>,
    /// The first file's link.
    link: Link,
    /// The frames that are still to be read, by group and file, the next one last. It is `None`
    /// while only the header has been asked for.
    frames: Option<Vec<(u32, usize, Bookmark)>>,
    /// The group under way, and its records in the later files.
    group: Option<(u32, Later)>,
    out: FrameWriter<Vec<u8>>,
    /// How many bytes of `out` have been read.
    given: usize,
    has_ended: bool,
}

impl<Open: FnMut(usize) -> io::Result<File>, File: Read + Seek> Merged<Open, File> {
    /// Merges so many `files`, the oldest first.
    pub(crate) fn new(files: usize, mut open: Open) -> Result<Self, SnapshotError> {
        let mut first = FrameReader::new(open(0)?)?;
        let link = Header::read(&mut first)?.link.ok_or(NOT_A_CHAIN)?;
        let mut header = Header::read(&mut FrameReader::new(open(files - 1)?)?)?;
        header.link = Some(Link { base: link.base, ..header.link.ok_or(NOT_A_CHAIN)? });
        let mut out = FrameWriter::new(Vec::new())?;
        out.write_header(&header)?;
        let (frames, group, given, has_ended) = Default::default();
        Ok(Self { open, files, first, link, frames, group, out, given, has_ended })
    }

    /// Reads all files once, to check them and to find each group's frames.
    fn list_frames(&mut self) -> Result<Vec<(u32, usize, Bookmark)>, SnapshotError> {
        let (mut found, mut previous) = (Vec::new(), self.link.base);
        for file in 0..self.files {
            let mut frames = FrameReader::new((self.open)(file)?)?;
            let link = Header::read(&mut frames)?.link.filter(|link| link.base == previous);
            previous = Some(link.ok_or(NOT_A_CHAIN)?.id);
            loop {
                let bookmark = frames.bookmark();
                match frames.next()? {
                    Frame::Rows(group, _) => found.push((group, file, bookmark)),
                    Frame::Header(_) => return Err(SnapshotError::Corrupt("it has two headers")),
                    Frame::End => break,
                }
            }
        }
        // Within a group, the first file comes last.
        found.sort_by_key(|&(group, file, _)| (group, file == 0));
        found.reverse();
        Ok(found)
    }

    /// Takes one step, which adds at most one frame to `out`.
    fn advance(&mut self) -> Result<(), SnapshotError> {
        let Some(frames) = &mut self.frames else {
            self.frames = Some(self.list_frames()?);
            return Ok(());
        };
        let Some((group, later)) = &mut self.group else {
            self.group = frames.last().map(|&(group, ..)| (group, Later::default()));
            self.has_ended = self.group.is_none();
            if self.has_ended {
                self.out.write(Frame::End)?;
            }
            return Ok(());
        };
        let (group, mut block) = (*group, Vec::new());
        match frames.pop_if(|frame| frame.0 == group) {
            Some((_, 0, bookmark)) => {
                later.apply_to(self.first.payload_at(bookmark)?, &mut block)?
            }
            Some((_, file, bookmark)) => {
                let mut reader = FrameReader::new((self.open)(file)?)?;
                later.add(file, reader.payload_at(bookmark)?)?;
                while let Some((.., next)) = frames.pop_if(|it| (it.0, it.1) == (group, file)) {
                    later.add(file, reader.payload_at(next)?)?;
                }
            }
            None => {
                later.write_rest(self.link.base.is_some(), &mut block)?;
                self.group.take_if(|_| block.len() < FRAME_BYTES);
            }
        }
        if !block.is_empty() {
            self.out.write(Frame::Rows(group, &block))?;
        }
        Ok(())
    }
}

impl<Open: FnMut(usize) -> io::Result<File>, File: Read + Seek> Read for Merged<Open, File> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.out.get_mut().len() && !self.has_ended {
            self.out.get_mut().clear();
            self.given = 0;
            self.advance()?;
        }
        let len = (&self.out.get_mut()[self.given..]).read(buffer)?;
        self.given += len;
        Ok(len)
    }
}

/// One key group's records in the files after the first.
#[derive(Default)]
struct Later {
    bytes: Vec<u8>,
    /// In the order in which the keys appeared, so that the result does not depend on the hasher.
    keys: Vec<Versions>,
    index: HashTable<usize>,
    hasher: DefaultHashBuilder,
    /// How many of `keys` [`write_rest`](Self::write_rest) has passed.
    written: usize,
}

/// The records that count for one key of one stage, as offsets into [`Later::bytes`].
struct Versions {
    /// The latest file that has a record for the key.
    file: usize,
    first: usize,
    /// Edits to the first record, or else more pieces of the key's state from the same file.
    rest: Vec<usize>,
    is_written: bool,
}

fn record_at(bytes: &[u8], offset: usize) -> Record<'_> {
    take_record(&mut &bytes[offset..]).expect("it was decoded when it was added")
}

impl Versions {
    fn records<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = Record<'a>> {
        [&self.first].into_iter().chain(&self.rest).map(|&offset| record_at(bytes, offset))
    }
}

impl Later {
    #[inline]
    fn find(&self, record: &Record<'_>) -> Option<usize> {
        let is_same = |&key: &usize| {
            let other = record_at(&self.bytes, self.keys[key].first);
            (other.key, other.stage) == (record.key, record.stage)
        };
        self.index.find(self.hasher.hash_one(record.key), is_same).copied()
    }

    /// Adds a frame of `file`. Files must come in order.
    fn add(&mut self, file: usize, mut frame: &[u8]) -> Result<(), SnapshotError> {
        self.bytes.extend_from_slice(frame);
        while !frame.is_empty() {
            let (offset, record) = (self.bytes.len() - frame.len(), take_record(&mut frame)?);
            let alone = Versions { file, first: offset, rest: Vec::new(), is_written: false };
            let Some(key) = self.find(&record) else {
                let Self { bytes, keys, index, hasher, .. } = self;
                let hash = |&key: &usize| hasher.hash_one(record_at(bytes, keys[key].first).key);
                index.insert_unique(hasher.hash_one(record.key), keys.len(), hash);
                keys.push(alone);
                continue;
            };
            let versions = &mut self.keys[key];
            let is_same_file = mem::replace(&mut versions.file, file) == file;
            let was_removed = record_at(&self.bytes, versions.first).kind == RecordKind::Removed;
            match record.kind {
                RecordKind::Edit => versions.rest.push(offset),
                // A key may have left one place in its backend, and come back in another.
                RecordKind::Removed if is_same_file => {}
                _ if is_same_file && !was_removed => versions.rest.push(offset),
                _ => *versions = alone,
            }
        }
        Ok(())
    }

    /// Writes the records in a `frame` of the first file that still count, with their edits.
    fn apply_to(&mut self, mut frame: &[u8], block: &mut Vec<u8>) -> Result<(), SnapshotError> {
        block.reserve(frame.len());
        while !frame.is_empty() {
            let (rest, record) = (frame, take_record(&mut frame)?);
            let Some(key) = self.find(&record) else {
                block.extend_from_slice(&rest[..rest.len() - frame.len()]);
                continue;
            };
            let versions = &mut self.keys[key];
            if record_at(&self.bytes, versions.first).kind == RecordKind::Edit
                && record.kind != RecordKind::Removed
            {
                let records = [record].into_iter().chain(versions.records(&self.bytes));
                combine(&Vec::from_iter(records), block)?;
                versions.is_written = true;
            }
        }
        Ok(())
    }

    /// Writes the next keys that needed nothing of the first file, until `block` is full. If the
    /// result `has_base`, it must keep removals and edits for that base.
    fn write_rest(&mut self, has_base: bool, block: &mut Vec<u8>) -> Result<(), SnapshotError> {
        while block.len() < FRAME_BYTES
            && let Some(versions) = self.keys.get(self.written)
        {
            self.written += 1;
            let records = || versions.records(&self.bytes);
            match record_at(&self.bytes, versions.first).kind {
                _ if versions.is_written => {}
                RecordKind::Removed if !has_base => {}
                RecordKind::Edit if !has_base => return Err(STRAY_EDIT),
                _ if records().any(|record| record.kind == RecordKind::Edit) => {
                    combine(&Vec::from_iter(records()), block)?;
                }
                _ => records().for_each(|record| write_record(record, block)),
            }
        }
        Ok(())
    }
}
