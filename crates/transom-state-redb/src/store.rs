//! Encoded rows and their wake times in redb.
//!
//! The table `rows` maps a key to a *record*: the key's wake times and its row. The tables `wakes`
//! index the same wake times in time order, except for those that [`Store::take_due`] has removed.

use std::fs::File;
use std::io;
use std::ops::{Bound, Range};

use redb::{Database, ReadableTable, Table, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};
use transom_core::{PerDomain, TimeDomain, Timestamp};
use transom_state::Wake;

use crate::error::{from_postcard, from_redb};
use crate::file::CheckedFile;

struct Tables<'a> {
    rows: Table<'a, &'static [u8], &'static [u8]>,
    wakes: PerDomain<Table<'a, (Timestamp, &'static [u8]), ()>>,
}

self_cell::self_cell!(
    /// The file need not survive a crash, so one transaction stays open, and pages change in place.
    struct OpenTables {
        owner: WriteTransaction,
        #[not_covariant]
        dependent: Tables,
    }
);

pub(crate) struct Store {
    tables: OpenTables,
    _database: Database,
    file: CheckedFile,
    rows: u64,
    /// A lower bound on the indexed wake times.
    earliest: Wake,
}

impl Store {
    pub(crate) fn new(file: File, cache_bytes: usize) -> io::Result<Self> {
        let file = CheckedFile::new(file);
        let database = Database::builder()
            .set_cache_size(cache_bytes)
            .create_with_backend(file.clone())
            .map_err(from_redb)?;
        let tables = OpenTables::try_new(database.begin_write().map_err(from_redb)?, |open| {
            let wakes = |name| open.open_table(TableDefinition::new(name));
            let wakes = PerDomain { event: wakes("event")?, processing: wakes("processing")? };
            open.open_table(TableDefinition::new("rows")).map(|rows| Tables { rows, wakes })
        });
        let tables = tables.map_err(from_redb)?;
        Ok(Self { tables, _database: database, file, rows: 0, earliest: Wake::default() })
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.file.written_bytes()
    }

    #[inline]
    pub(crate) fn earliest(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.earliest[domain]
    }

    pub(crate) fn get<R: for<'a> Deserialize<'a>>(
        &self,
        key: &[u8],
    ) -> io::Result<Option<(Wake, R)>> {
        self.tables.with_dependent(|_, tables| {
            tables.rows.get(key).map_err(from_redb)?.map(|it| decode(it.value())).transpose()
        })
    }

    /// Calls `visit` with each key from `start` on and its record, until `visit` returns `false`.
    pub(crate) fn scan(
        &self,
        start: Bound<&[u8]>,
        mut visit: impl FnMut(&[u8], &[u8]) -> io::Result<bool>,
    ) -> io::Result<()> {
        self.tables.with_dependent(|_, tables| {
            for entry in tables.rows.range((start, Bound::Unbounded)).map_err(from_redb)? {
                let (key, record) = entry.map_err(from_redb)?;
                if !visit(key.value(), record.value())? {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Removes up to `limit` of the earliest wake times at or before `until` from the index, and
    /// returns their keys.
    pub(crate) fn take_due<K: for<'a> Deserialize<'a>>(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        limit: usize,
    ) -> io::Result<Vec<K>> {
        self.tables.with_dependent_mut(|_, tables| {
            let mut keys = Vec::new();
            let first = tables.wakes[domain].lower_bound_mut(Bound::<(_, &[u8])>::Unbounded);
            let mut cursor = first.map_err(from_redb)?;
            loop {
                let next = cursor.peek_next().map_err(from_redb)?.map(|it| it.0.value().0);
                if keys.len() == limit || next.is_none_or(|time| time > until) {
                    self.earliest[domain] = next;
                    return cursor.close().map(|()| keys).map_err(from_redb);
                }
                if let Some((entry, _)) = cursor.remove_next().map_err(from_redb)? {
                    keys.push(decode(entry.value().1)?);
                }
            }
        })
    }

    /// Applies `batch` in the sort order of each table, so that each page is visited once.
    pub(crate) fn write(&mut self, batch: Batch) -> io::Result<()> {
        let Batch { bytes, mut changes } = batch;
        changes.sort_unstable_by_key(|change| &bytes[change.key.clone()]);
        let mut moves = PerDomain::<Vec<(Timestamp, usize, bool)>>::default();
        self.tables.with_dependent_mut(|_, tables| {
            for (index, change) in changes.iter().enumerate() {
                let (key, record) =
                    (&bytes[change.key.clone()], &bytes[change.key.end..change.end]);
                let old = match record {
                    [] => tables.rows.remove(key),
                    _ => tables.rows.insert(key, record),
                };
                let old = old.map_err(from_redb)?;
                self.rows = self.rows + u64::from(!record.is_empty()) - u64::from(old.is_some());
                let (old, new) =
                    (wakes_of(old.as_ref().map_or(&[], |it| it.value()))?, wakes_of(record)?);
                for domain in TimeDomain::ALL {
                    let old = old[domain].filter(|_| !change.wake_taken[domain]);
                    if old != new[domain] {
                        moves[domain].extend(old.map(|time| (time, index, false)));
                        moves[domain].extend(new[domain].map(|time| (time, index, true)));
                    }
                }
            }
            for domain in TimeDomain::ALL {
                let wakes = &mut tables.wakes[domain];
                moves[domain].sort_unstable();
                for &(time, index, is_new) in &moves[domain] {
                    let entry = (time, &bytes[changes[index].key.clone()]);
                    if is_new { wakes.insert(entry, ()) } else { wakes.remove(entry) }
                        .map_err(from_redb)?;
                }
                self.earliest[domain] = wakes.first().map_err(from_redb)?.map(|it| it.0.value().0);
            }
            Ok(())
        })
    }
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
    wake_taken: PerDomain<bool>,
}

impl Batch {
    pub(crate) fn add(
        &mut self,
        key: &impl Serialize,
        record: Option<(Wake, &impl Serialize)>,
        wake_taken: PerDomain<bool>,
    ) -> io::Result<()> {
        let start = self.bytes.len();
        encode(key, &mut self.bytes)?;
        let key = start..self.bytes.len();
        record.map_or(Ok(()), |record| encode(&record, &mut self.bytes))?;
        self.changes.push(Change { key, end: self.bytes.len(), wake_taken });
        Ok(())
    }
}

fn wakes_of(record: &[u8]) -> io::Result<Wake> {
    if record.is_empty() { Ok(Wake::default()) } else { decode(record) }
}

pub(crate) fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) -> io::Result<()> {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).map_err(from_postcard)?;
    Ok(())
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(from_postcard)
}
