//! Compressed output.

use std::io::{self, Write};
use std::path::Path;

use flate2::write::GzEncoder;

/// How an output is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// gzip, for names that end in `.gz`.
    Gzip,
    /// zstd, for names that end in `.zst`.
    Zstd,
}

impl Compression {
    /// The compression that the extension of `path` names, if any.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The name of the file at `path`, without any extension for compression.
    pub fn inner_name(path: &Path) -> &Path {
        Self::of(path).and(path.file_stem()).map_or(path, Path::new)
    }
}

/// Writes to `out`, with or without compression.
///
/// Each flush ends a gzip member or a zstd frame, and readers join those. So a growing file is
/// whole after every flush, and a checkpoint can cut it back to there.
pub(super) struct Packer<W> {
    pub(super) out: W,
    compression: Option<Compression>,
    frame: Option<Frame>,
    has_written: bool,
}

enum Frame {
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Zstd(Box<zstd::Encoder<'static, Vec<u8>>>),
}

impl<W: Write> Packer<W> {
    pub(super) fn new(out: W, compression: Option<Compression>) -> Self {
        Self { out, compression, frame: None, has_written: false }
    }

    /// Writes an empty frame if there has been none, because an empty file is not valid gzip.
    pub(super) fn ensure_frame(&mut self) -> io::Result<()> {
        match self.compression.filter(|_| !self.has_written) {
            Some(compression) => self.pack(compression, &[]).and_then(|()| self.flush()),
            None => Ok(()),
        }
    }

    fn pack(&mut self, compression: Compression, bytes: &[u8]) -> io::Result<()> {
        self.has_written = true;
        let frame = self.frame.take().map_or_else(|| Frame::new(compression), Ok)?;
        let packed = match self.frame.insert(frame) {
            Frame::Gzip(encoder) => encoder.write_all(bytes).map(|()| encoder.get_mut()),
            Frame::Zstd(encoder) => encoder.write_all(bytes).map(|()| encoder.get_mut()),
        };
        self.out.write_all(packed?.drain(..).as_slice())
    }
}

impl Frame {
    fn new(compression: Compression) -> io::Result<Self> {
        Ok(match compression {
            Compression::Gzip => Self::Gzip(Box::new(GzEncoder::new(vec![], Default::default()))),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(vec![], zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(Box::new(encoder))
            }
        })
    }
}

impl<W: Write> Write for Packer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.compression {
            Some(compression) => self.pack(compression, bytes).map(|()| bytes.len()),
            None => self.out.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.frame.take() {
            Some(Frame::Gzip(encoder)) => self.out.write_all(&encoder.finish()?)?,
            Some(Frame::Zstd(encoder)) => self.out.write_all(&encoder.finish()?)?,
            None => {}
        }
        self.out.flush()
    }
}
