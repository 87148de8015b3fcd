//! A seekable file, for the formats that are read from their footer.

use std::io;
use std::path::PathBuf;

use tempfile::{NamedTempFile, TempPath};

use crate::input::bytes::Opened;
use crate::{Error, Location};

/// The input itself if it can seek. Otherwise it is a temporary copy, which is deleted when this is
/// dropped.
pub(in crate::input) struct Seekable {
    pub(in crate::input) path: PathBuf,
    /// The size of the input, for progress reports. It is `None` for a copy, because copying has
    /// already counted the bytes.
    pub(in crate::input) unread: Option<u64>,
    _copy: Option<TempPath>,
}

impl Seekable {
    pub(in crate::input) fn new(location: &Location, mut opened: Opened) -> Result<Self, Error> {
        let is_plain = opened.compression.is_none() && *location != Location::Stdin;
        if let unread @ Some(_) = location.size().filter(|_| is_plain) {
            return Ok(Self { path: location.path().to_owned(), unread, _copy: None });
        }
        let copy = NamedTempFile::new().and_then(|mut copy| {
            io::copy(&mut opened.stream, &mut copy).map(|_| copy.into_temp_path())
        });
        let copy = copy.map_err(Error::io(&location.to_string()))?;
        Ok(Self { path: copy.to_path_buf(), unread: None, _copy: Some(copy) })
    }
}
