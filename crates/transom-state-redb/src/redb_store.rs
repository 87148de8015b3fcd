//! The default [`ByteStore`].

mod file;

use std::fs::File;
use std::io;

use redb::{Database, ReadableTable, TableDefinition, WriteTransaction};

use self::file::CheckedFile;
use crate::error::from_redb;
use crate::{ByteStore, Visit};

type Table<'a> = redb::Table<'a, &'static [u8], &'static [u8]>;

self_cell::self_cell!(
    /// The file need not survive a crash, so one transaction stays open, and pages change in place.
    struct OpenTable {
        owner: WriteTransaction,
        #[not_covariant]
        dependent: Table,
    }
);

pub(crate) struct RedbStore {
    table: OpenTable,
    _database: Database,
    file: CheckedFile,
}

impl RedbStore {
    pub(crate) fn new(file: File, cache_bytes: usize) -> io::Result<Self> {
        let file = CheckedFile::new(file);
        let database = Database::builder()
            .set_cache_size(cache_bytes)
            .create_with_backend(file.clone())
            .map_err(from_redb)?;
        let table = OpenTable::try_new(database.begin_write().map_err(from_redb)?, |open| {
            open.open_table(TableDefinition::new("state"))
        });
        Ok(Self { table: table.map_err(from_redb)?, _database: database, file })
    }
}

impl ByteStore for RedbStore {
    fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.table.with_dependent_mut(|_, it| it.insert(key, value).map(drop).map_err(from_redb))
    }

    fn remove(&mut self, key: &[u8]) -> io::Result<()> {
        self.table.with_dependent_mut(|_, it| it.remove(key).map(drop).map_err(from_redb))
    }

    fn scan(&mut self, start: &[u8], visit: Visit<'_>) -> io::Result<()> {
        self.table.with_dependent(|_, table| {
            for entry in table.range(start..).map_err(from_redb)? {
                let (key, value) = entry.map_err(from_redb)?;
                if !visit(key.value(), value.value()) {
                    break;
                }
            }
            Ok(())
        })
    }

    fn get(&mut self, key: &[u8]) -> io::Result<Option<Vec<u8>>> {
        self.table.with_dependent(|_, table| {
            Ok(table.get(key).map_err(from_redb)?.map(|value| value.value().to_vec()))
        })
    }

    fn file_bytes(&self) -> u64 {
        self.file.written_bytes()
    }
}
