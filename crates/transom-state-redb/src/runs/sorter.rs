//! Sorting pieces in memory, on their way into a new run.

use std::io;

use transom_state::prefetch;
use transom_state::split::Span;

use super::record::{self, Record, prefix_of};
use super::run::RunWriter;
use crate::ByteStore;

#[derive(Default)]
pub(crate) struct Sorter {
    bytes: Vec<u8>,
    /// For each key, its prefix, where its records start, and how many they are.
    keys: Vec<(u64, u32, u32)>,
}

impl Sorter {
    /// Adds a piece. The pieces of a key must come one after another, and in order. The
    /// sorter must hold less than 4 GiB before.
    #[inline]
    pub(crate) fn push(&mut self, span: Span, key: &[u8], row: &[u8], is_first_of_key: bool) {
        match self.keys.last_mut() {
            Some((_, _, records)) if !is_first_of_key => *records += 1,
            _ => self.keys.push((prefix_of(key), self.bytes.len() as u32, 1)),
        }
        record::append(&mut self.bytes, span, key, row);
    }

    #[inline]
    pub(crate) fn memory(&self) -> usize {
        self.bytes.len() + size_of_val(&self.keys[..])
    }

    /// Moves the pieces to `writer`, in order.
    pub(super) fn drain(
        &mut self,
        store: &mut dyn ByteStore,
        writer: &mut RunWriter,
    ) -> io::Result<()> {
        let Self { bytes, keys } = self;
        keys.sort_unstable_by_key(|&(prefix, ..)| prefix);
        for equals in keys.chunk_by_mut(|a, b| a.0 == b.0).filter(|equals| equals.len() > 1) {
            equals.sort_by_cached_key(|it| {
                Record::parse(bytes, it.1 as usize).ok().map(|it| it.key(bytes))
            });
        }
        for (index, &(_, start, records)) in keys.iter().enumerate() {
            if let Some(&(_, soon, _)) = keys.get(index + 8) {
                prefetch(bytes.as_ptr().wrapping_add(soon as usize).cast::<[u8; 64]>());
            }
            let mut start = start as usize;
            for _ in 0..records {
                let record = Record::parse(bytes, start)?;
                writer.push(store, &record, bytes)?;
                start = record.end;
            }
        }
        bytes.clear();
        keys.clear();
        Ok(())
    }
}
