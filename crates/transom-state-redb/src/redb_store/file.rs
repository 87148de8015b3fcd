//! The file that redb stores its pages in. It adds checksums, because redb verifies pages only when
//! it opens or repairs a database.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;
use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

/// redb reads and writes whole pages of this size, except for its header in the first page.
const PAGE: usize = 4096;

/// A file that is never synced, and that verifies each page against a checksum when it is read.
#[derive(Clone, Debug)]
pub(crate) struct CheckedFile(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    file: FileBackend,
    /// The checksum of each page, up to the last page that was written.
    checksums: Mutex<Vec<u32>>,
}

impl CheckedFile {
    pub(crate) fn new(file: File) -> Self {
        Self(Arc::new(Shared { file: FileBackend::new(file), checksums: Mutex::default() }))
    }

    pub(crate) fn written_bytes(&self) -> u64 {
        self.0.checksums.lock().len() as u64 * PAGE as u64
    }
}

impl StorageBackend for CheckedFile {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.file.read(offset, out)?;
        let checksums = self.0.checksums.lock();
        for (page, bytes) in (page_at(offset)..).zip(out.chunks_exact(PAGE)) {
            if page > 0 && checksums.get(page) != Some(&crc32fast::hash(bytes)) {
                let message = format!("page {page} of the file is not as it was written");
                return Err(io::Error::new(ErrorKind::InvalidData, message).into());
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.0.file.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut checksums = self.0.checksums.lock();
        for (page, bytes) in (page_at(offset)..).zip(data.chunks_exact(PAGE)) {
            if checksums.len() <= page {
                checksums.resize(page + 1, 0);
            }
            checksums[page] = crc32fast::hash(bytes);
        }
        self.0.file.write(offset, data)
    }
}

fn page_at(offset: u64) -> usize {
    (offset / PAGE as u64) as usize
}
