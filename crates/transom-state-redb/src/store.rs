use std::io;

/// An ordered map of bytes, in which a [`DiskBackend`](crate::DiskBackend) keeps what does not fit
/// in memory. Give one to [`DiskOptions::open_on`](crate::DiskOptions::open_on).
///
/// Keys are ordered as byte strings, and every call sees all earlier ones. The store is working
/// storage: it need not survive the process, and has no use for syncs or transactions.
///
/// A [`BTreeMap`](std::collections::BTreeMap) is the simplest store:
///
/// ```
/// use std::{collections::BTreeMap, io};
/// use transom_state_redb::{ByteStore, Visit};
///
/// struct Map(BTreeMap<Vec<u8>, Vec<u8>>);
///
/// impl ByteStore for Map {
///     fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
///         self.0.insert(key.to_vec(), value.to_vec());
///         Ok(())
///     }
///
///     fn remove(&mut self, key: &[u8]) -> io::Result<()> {
///         self.0.remove(key);
///         Ok(())
///     }
///
///     fn scan(&mut self, start: &[u8], visit: Visit<'_>) -> io::Result<()> {
///         self.0.range(start.to_vec()..).all(|(key, value)| visit(key, value));
///         Ok(())
///     }
/// }
/// ```
pub trait ByteStore: Send {
    /// Sets the value of `key`. A value may be empty.
    fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()>;

    /// Removes `key`, if it is there.
    fn remove(&mut self, key: &[u8]) -> io::Result<()>;

    /// Calls `visit` with each key from `start` on and with its value, in order, until `visit`
    /// returns `false`.
    fn scan(&mut self, start: &[u8], visit: Visit<'_>) -> io::Result<()>;

    /// The value of `key`. The default uses [`scan`](Self::scan).
    fn get(&mut self, key: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let mut found = None;
        self.scan(key, &mut |first, value| {
            found = (first == key).then(|| value.to_vec());
            false
        })?;
        Ok(found)
    }

    /// The bytes that the store takes on disk, for
    /// [`DiskBackend::file_bytes`](crate::DiskBackend::file_bytes). The default is 0.
    fn file_bytes(&self) -> u64 {
        0
    }
}

/// Takes a key and its value, and says whether a [scan](ByteStore::scan) is to go on.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> bool;

/// The first byte of a key in the store, which says what the entry is.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    Rows,
    EventWakes,
    ProcessingWakes,
    Runs,
}

impl Section {
    pub(crate) fn key(self, parts: &[&[u8]]) -> Vec<u8> {
        let mut key = Vec::with_capacity(1 + parts.iter().map(|part| part.len()).sum::<usize>());
        key.push(self as u8);
        parts.iter().for_each(|part| key.extend_from_slice(part));
        key
    }
}
