//! The rows, or their remainders, that are stored by key and must be read before they change.
//!
//! A key maps to a *record*: the key's wake times and its row. An index has the same wake times in
//! time order, except for those that [`Table::take_due`] has removed.

use std::io;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{PerDomain, TimeDomain, Timestamp};
use transom_state::Wake;

use crate::ByteStore;
use crate::encoding::{decode, encode};
use crate::store::Section;

/// About the most bytes that [`Table::rows_after`] returns.
const PAGE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Table {
    rows: u64,
    /// A lower bound on the indexed wake times.
    earliest: Wake,
}

impl Table {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0
    }

    #[inline]
    pub(crate) fn earliest(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.earliest[domain]
    }

    pub(crate) fn get<R: DeserializeOwned>(
        &self,
        store: &mut dyn ByteStore,
        key: &[u8],
    ) -> io::Result<Option<(Wake, R)>> {
        store.get(&Section::Rows.key(&[key]))?.map(|record| decode(&record)).transpose()
    }

    /// The next few keys after `last` and their records, in order. There are none at the end.
    pub(crate) fn rows_after(
        &self,
        store: &mut dyn ByteStore,
        last: Option<&[u8]>,
    ) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let start = last.map_or(Section::Rows.key(&[]), |last| Section::Rows.key(&[last, &[0]]));
        store.scan(&start, &mut |key, record| {
            let Some(key) = key.strip_prefix(&start[..1]) else { return false };
            rows.push((key.to_vec(), record.to_vec()));
            bytes += key.len() + record.len() + 64;
            bytes < PAGE_BYTES
        })?;
        Ok(rows)
    }

    /// Removes up to `limit` of the earliest wake times at or before `until` from the index, and
    /// returns their keys.
    pub(crate) fn take_due<K: DeserializeOwned>(
        &mut self,
        store: &mut dyn ByteStore,
        domain: TimeDomain,
        until: Timestamp,
        limit: usize,
    ) -> io::Result<Vec<K>> {
        let Some(earliest) = self.earliest[domain].take() else { return Ok(Vec::new()) };
        let (start, mut due) = (wake_entry(domain, earliest, &[]), Vec::new());
        store.scan(&start, &mut |entry, _| {
            let Some((time, _)) = entry.strip_prefix(&start[..1]).and_then(parse_wake) else {
                return false;
            };
            let is_taken = due.len() < limit && time <= until;
            if is_taken {
                due.push(entry.to_vec());
            } else {
                self.earliest[domain] = Some(time);
            }
            is_taken
        })?;
        due.iter().map(|entry| store.remove(entry).and_then(|()| decode(&entry[9..]))).collect()
    }

    /// Applies `batch` in the order of the store's keys, so that each page is visited once.
    pub(crate) fn write(&mut self, store: &mut dyn ByteStore, batch: Batch) -> io::Result<()> {
        let Batch { bytes, mut changes } = batch;
        changes.sort_unstable_by_key(|change| &bytes[change.key.clone()]);
        let mut moves = PerDomain::<Vec<(Timestamp, usize, bool)>>::default();
        for (index, change) in changes.iter().enumerate() {
            let key = Section::Rows.key(&[&bytes[change.key.clone()]]);
            let record = &bytes[change.key.end..change.end];
            let old = if change.was.is_stored { store.get(&key)? } else { None };
            match record {
                [] => store.remove(&key)?,
                _ => store.put(&key, record)?,
            }
            self.rows = self.rows + u64::from(!record.is_empty()) - u64::from(old.is_some());
            let (old, new) = (wakes_of(&old.unwrap_or_default())?, wakes_of(record)?);
            for domain in TimeDomain::ALL {
                let old = old[domain].filter(|_| !change.was.wake_taken[domain]);
                if old != new[domain] {
                    moves[domain].extend(old.map(|time| (time, index, false)));
                    moves[domain].extend(new[domain].map(|time| (time, index, true)));
                }
            }
        }
        for domain in TimeDomain::ALL {
            moves[domain].sort_unstable();
            for &(time, index, is_new) in &moves[domain] {
                let entry = wake_entry(domain, time, &bytes[changes[index].key.clone()]);
                if is_new {
                    store.put(&entry, &[])?;
                    self.earliest[domain] = self.earliest[domain].into_iter().chain([time]).min();
                } else {
                    store.remove(&entry)?;
                }
            }
        }
        Ok(())
    }
}

/// The key of an entry in the index. With its sign bit flipped, a time sorts as its bytes do.
fn wake_entry(domain: TimeDomain, time: Timestamp, key: &[u8]) -> Vec<u8> {
    let section = match domain {
        TimeDomain::Event => Section::EventWakes,
        TimeDomain::Processing => Section::ProcessingWakes,
    };
    section.key(&[&(time ^ Timestamp::MIN).to_be_bytes(), key])
}

fn parse_wake(entry: &[u8]) -> Option<(Timestamp, &[u8])> {
    let (&time, key) = entry.split_first_chunk()?;
    Some((Timestamp::from_be_bytes(time) ^ Timestamp::MIN, key))
}

fn wakes_of(record: &[u8]) -> io::Result<Wake> {
    if record.is_empty() { Ok(Wake::default()) } else { decode(record) }
}

/// What the table has of a row that is in the cache.
#[derive(Clone, Copy, Default)]
pub(crate) struct InTable {
    pub(crate) is_stored: bool,
    /// Whether the record's wake time has been removed from the index.
    pub(crate) wake_taken: PerDomain<bool>,
}

/// Rows to write or remove, each key at most once.
#[derive(Default)]
pub(crate) struct Batch {
    bytes: Vec<u8>,
    changes: Vec<Change>,
}

struct Change {
    key: Range<usize>,
    /// The end of the record, which follows the key in `bytes`. An empty record removes the key.
    end: usize,
    was: InTable,
}

impl Batch {
    pub(crate) fn add(
        &mut self,
        key: &impl Serialize,
        record: Option<(Wake, &impl Serialize)>,
        was: InTable,
    ) -> io::Result<()> {
        let start = self.bytes.len();
        encode(key, &mut self.bytes)?;
        let key = start..self.bytes.len();
        record.map_or(Ok(()), |record| encode(&record, &mut self.bytes))?;
        self.changes.push(Change { key, end: self.bytes.len(), was });
        Ok(())
    }
}
