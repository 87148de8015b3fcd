//! The disk backend on [fjall](https://fjall-rs.github.io), a log-structured store. It also shows all
//! that a store of one's own needs.

use std::io;

use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use tempfile::TempDir;
use transom::state::Backend;
use transom_bench::{AnyRow, Candidate, Failure};
use transom_state_redb::{ByteStore, DiskOptions, Visit};

/// The disk backend on fjall, as a [`Candidate`].
#[derive(Clone, Copy, Debug)]
pub struct Fjall {
    /// The bytes of memory for the backend and the store together.
    pub memory: usize,
}

impl Candidate for Fjall {
    fn open<R: AnyRow>(&self) -> Result<impl Backend<u64, R> + Send + 'static, Failure> {
        // The store has a quarter of the memory: half for its cache, and half for its write buffer.
        let (directory, half) = (TempDir::new()?, self.memory as u64 / 8);
        let database =
            Database::builder(&directory).cache_size(half).manual_journal_persist(true).open()?;
        let options =
            KeyspaceCreateOptions::default().max_memtable_size(half).manual_journal_persist(true);
        let keyspace = database.keyspace("state", || options)?;
        let store = Store { keyspace, _database: database, _directory: directory };
        Ok(DiskOptions::default().memory(self.memory).open_on(store))
    }
}

struct Store {
    keyspace: Keyspace,
    _database: Database,
    _directory: TempDir,
}

impl ByteStore for Store {
    fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.keyspace.insert(key, value).map_err(io::Error::other)
    }

    fn remove(&mut self, key: &[u8]) -> io::Result<()> {
        self.keyspace.remove(key).map_err(io::Error::other)
    }

    fn scan(&mut self, start: &[u8], visit: Visit<'_>) -> io::Result<()> {
        for entry in self.keyspace.range(start..) {
            let (key, value) = entry.into_inner().map_err(io::Error::other)?;
            if !visit(&key, &value) {
                break;
            }
        }
        Ok(())
    }

    fn get(&mut self, key: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(self.keyspace.get(key).map_err(io::Error::other)?.map(|value| value.to_vec()))
    }
}
