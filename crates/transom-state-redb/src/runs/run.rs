//! One run: records in the order of their keys and then of their spans' starts.
//!
//! It is stored in blocks. A block's key in the store is the run's number, the last key in the
//! block and the block's number. So a scan from any key begins at the block that would hold it.

use std::io;

use transom_core::Timestamp;

use super::record::Record;
use crate::ByteStore;
use crate::store::Section;

/// The most samples of its due times that a run keeps.
const SAMPLES: usize = 256;

/// How many bytes of a key in the store name the run.
pub(super) const RUN_PREFIX: usize = 1 + size_of::<u64>();

pub(crate) struct Run {
    number: u64,
    /// Lower bounds on the spans of its pieces.
    pub(super) from: Timestamp,
    pub(super) due: Timestamp,
    /// A lower bound on when the pieces are due that have been made since this run was. They may
    /// overlap its own.
    pub(super) newer_due: Timestamp,
    pub(super) bytes: u64,
    /// The due times of pieces at even steps through the run.
    pub(super) samples: Vec<Timestamp>,
    /// The memory that the pieces from one sample to the next would take in the cache.
    pub(super) step: u64,
}

impl Run {
    /// When the run must be merged with the newer ones.
    pub(super) fn merge_at(&self) -> Timestamp {
        self.due.min(self.from.max(self.newer_due))
    }

    /// The key in the store from which to scan for the records of `key`.
    pub(super) fn start_of(&self, key: &[u8]) -> Vec<u8> {
        Section::Runs.key(&[&self.number.to_be_bytes(), key])
    }

    /// Removes the records of `key`, and appends them to `taken`.
    pub(super) fn take(
        &self,
        store: &mut dyn ByteStore,
        key: &[u8],
        taken: &mut Vec<u8>,
    ) -> io::Result<()> {
        let (mut place, mut block) = (self.start_of(key), Vec::new());
        while read_block(store, &mut place, &mut block)? {
            let (mut own, mut start) = (0..0, 0);
            for record in Record::parse_all(&block) {
                let record = record?;
                match record.key(&block) {
                    other if other < key => own = record.end..record.end,
                    other if other == key => own.end = record.end,
                    _ => break,
                }
                start = record.end;
            }
            let may_go_on = start == block.len();
            if !own.is_empty() {
                taken.extend(block.drain(own));
                if block.is_empty() { store.remove(&place) } else { store.put(&place, &block) }?;
            }
            if !may_go_on {
                break;
            }
            place.push(0);
        }
        Ok(())
    }
}

/// Reads the first block at or after `place`, and sets `place` to its key. Returns whether that
/// run had one.
pub(super) fn read_block(
    store: &mut dyn ByteStore,
    place: &mut Vec<u8>,
    block: &mut Vec<u8>,
) -> io::Result<bool> {
    let (run, mut found) = (&place[..RUN_PREFIX], None);
    store.scan(place, &mut |key, value| {
        if key.starts_with(run) {
            found = Some(key.to_vec());
            value.clone_into(block);
        }
        false
    })?;
    Ok(found.map(|key| *place = key).is_some())
}

/// Sizes that all runs of a backend share.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// The most bytes in a block of several records.
    pub(crate) block: usize,
    /// What a piece takes in the cache, besides twice its encoded size.
    pub(crate) per_piece: usize,
}

pub(crate) struct RunWriter {
    run: Run,
    sizes: Sizes,
    block: Vec<u8>,
    blocks: u64,
    last: Option<Record>,
    /// The memory of the pieces since the last sample.
    unsampled: u64,
}

impl RunWriter {
    pub(super) fn new(number: u64, sizes: Sizes) -> Self {
        let [from, due, newer_due] = [Timestamp::MAX; 3];
        let step = sizes.per_piece as u64;
        let run = Run { number, from, due, newer_due, bytes: 0, samples: Vec::new(), step };
        Self { run, sizes, block: Vec::new(), blocks: 0, last: None, unsampled: 0 }
    }

    /// Adds a `record` of `bytes`. It must not sort before the last one.
    #[inline]
    pub(crate) fn push(
        &mut self,
        store: &mut dyn ByteStore,
        record: &Record,
        bytes: &[u8],
    ) -> io::Result<()> {
        if self.block.len() + record.len() > self.sizes.block {
            self.write_block(store)?;
        }
        self.last = Some(record.copy(bytes, &mut self.block));
        let run = &mut self.run;
        (run.from, run.due) = (run.from.min(record.span.from), run.due.min(record.span.due));
        self.unsampled += (self.sizes.per_piece + 2 * record.row(bytes).len()) as u64;
        while self.unsampled >= run.step {
            self.unsampled -= run.step;
            run.samples.push(record.span.due);
            if run.samples.len() == SAMPLES {
                run.samples = run.samples.iter().copied().step_by(2).collect();
                run.step *= 2;
            }
        }
        Ok(())
    }

    fn write_block(&mut self, store: &mut dyn ByteStore) -> io::Result<()> {
        let Some(last) = self.last.take() else { return Ok(()) };
        let mut place = self.run.start_of(last.key(&self.block));
        place.extend(self.blocks.to_be_bytes());
        store.put(&place, &self.block)?;
        (self.blocks, self.run.bytes) = (self.blocks + 1, self.run.bytes + self.block.len() as u64);
        self.block.clear();
        self.block.shrink_to(self.sizes.block);
        Ok(())
    }

    /// Returns the run, unless it is empty.
    pub(super) fn finish(mut self, store: &mut dyn ByteStore) -> io::Result<Option<Run>> {
        self.write_block(store)?;
        Ok((self.blocks > 0).then_some(self.run))
    }
}
