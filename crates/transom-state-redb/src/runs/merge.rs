//! Reading several runs as one.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use transom_core::Timestamp;

use super::record::{Record, prefix_of};
use super::run::{RUN_PREFIX, Run, read_block};
use crate::ByteStore;

/// The records of some runs, in order. Of two with the same key and start, the older comes first.
pub(crate) struct Merge {
    heads: BinaryHeap<Head>,
    /// Whether each block is removed from the store once it has been read.
    consumes: bool,
}

/// A run that has records left. The heap moves only this, and seldom looks past the prefix.
struct Head {
    prefix: u64,
    reader: Box<Reader>,
}

struct Reader {
    /// The run's place among those that are merged.
    age: usize,
    /// Where in the store to look for the next block.
    place: Vec<u8>,
    block: Vec<u8>,
    record: Record,
}

impl Reader {
    #[inline]
    fn order(&self) -> (&[u8], Timestamp, usize) {
        (self.record.key(&self.block), self.record.span.from, self.age)
    }
}

/// The first record is the greatest, because the heap has that on top.
impl Ord for Head {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| other.reader.order().cmp(&self.reader.order()))
    }
}

impl PartialOrd for Head {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

/// Consecutive records of one key, whose spans overlap.
#[derive(Default)]
pub(crate) struct Group {
    pub(crate) bytes: Vec<u8>,
    pub(crate) records: Vec<Record>,
}

impl Group {
    #[inline]
    pub(crate) fn key(&self) -> &[u8] {
        self.records[0].key(&self.bytes)
    }
}

impl Merge {
    /// `runs` has the oldest first.
    pub(super) fn new(store: &mut dyn ByteStore, runs: &[Run], consumes: bool) -> io::Result<Self> {
        let mut heads = BinaryHeap::new();
        for (age, run) in runs.iter().enumerate() {
            let (mut place, mut block) = (run.start_of(&[]), Vec::new());
            if let Some(record) = next_block(store, &mut place, &mut block, consumes)? {
                let prefix = prefix_of(record.key(&block));
                heads.push(Head { prefix, reader: Box::new(Reader { age, place, block, record }) });
            }
        }
        Ok(Self { heads, consumes })
    }

    /// The next record, and the bytes that hold it.
    #[inline]
    pub(crate) fn peek(&self) -> Option<(&Record, &[u8])> {
        self.heads.peek().map(|head| (&head.reader.record, &head.reader.block[..]))
    }

    #[inline]
    pub(crate) fn advance(&mut self, store: &mut dyn ByteStore) -> io::Result<()> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(()) };
        let Reader { place, block, record, .. } = &mut *head.reader;
        if record.end < block.len() {
            *record = Record::parse(block, record.end)?;
        } else if let Some(first) = next_block(store, place, block, self.consumes)? {
            *record = first;
        } else {
            PeekMut::pop(head);
            return Ok(());
        }
        head.prefix = prefix_of(record.key(block));
        Ok(())
    }

    /// Passes over the records before those of `key`, and reads no block that has only such records.
    pub(crate) fn skip_to(&mut self, store: &mut dyn ByteStore, key: &[u8]) -> io::Result<()> {
        while let Some(mut head) = self.heads.peek_mut().filter(|it| it.reader.order().0 < key) {
            let Reader { place, block, record, .. } = &mut *head.reader;
            while record.end < block.len() && record.key(block) < key {
                *record = Record::parse(block, record.end)?;
            }
            if record.key(block) < key {
                *place = [&place[..RUN_PREFIX], key].concat().max(std::mem::take(place));
                let Some(first) = next_block(store, place, block, self.consumes)? else {
                    PeekMut::pop(head);
                    continue;
                };
                *record = first;
            }
            head.prefix = prefix_of(record.key(block));
        }
        Ok(())
    }

    /// Reads the next group. Returns whether there was one.
    pub(crate) fn next_group(
        &mut self,
        store: &mut dyn ByteStore,
        Group { bytes, records }: &mut Group,
    ) -> io::Result<bool> {
        bytes.clear();
        records.clear();
        let (mut prefix, mut to) = (0, Timestamp::MIN);
        while let Some(Head { prefix: next_prefix, reader }) = self.heads.peek() {
            let Reader { record, block, .. } = &**reader;
            let belongs = |first: &Record| {
                prefix == *next_prefix
                    && record.span.from <= to
                    && record.key(block) == first.key(bytes)
            };
            if !records.first().is_none_or(belongs) {
                break;
            }
            (prefix, to) = (*next_prefix, to.max(record.span.to));
            records.push(record.copy(block, bytes));
            self.advance(store)?;
        }
        Ok(!records.is_empty())
    }
}

/// Reads the block at or after `place`, moves `place` past it, and returns its first record.
#[cold]
fn next_block(
    store: &mut dyn ByteStore,
    place: &mut Vec<u8>,
    block: &mut Vec<u8>,
    consumes: bool,
) -> io::Result<Option<Record>> {
    if !read_block(store, place, block)? {
        return Ok(None);
    }
    if consumes {
        store.remove(place)?;
    }
    place.push(0);
    Record::parse(block, 0).map(Some)
}
