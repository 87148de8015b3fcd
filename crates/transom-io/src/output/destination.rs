//! Where the bytes of an output go: a stream, a file that is replaced at the end, or one that grows.

mod background;
mod growing;
mod packing;
mod replacement;
mod route;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use terminal_size::terminal_size_of;

use self::background::Background;
use self::growing::GrowingFile;
pub use self::growing::{FlushedPosition, StartGate};
pub use self::packing::Compression;
use self::packing::Packer;
use self::route::Route;
use crate::{Error, FilePosition};

/// Where output goes.
///
/// Only a regular file is ever replaced. A device, a named pipe or an open descriptor such as
/// `/dev/stdout` is written to as it is, whichever constructor is given its path. A path whose
/// extension names a [`Compression`] is written with it.
pub struct Destination {
    name: String,
    out: BufWriter<Packer<Target>>,
    /// The columns of the terminal, if this is standard output and that is one.
    pub(super) terminal_width: Option<usize>,
}

enum Target {
    Stream { out: Box<dyn Write + Send>, ignores_broken_pipe: bool },
    Replacement(AtomicWriteFile, Background),
    Growing(GrowingFile),
}

impl Target {
    fn stream(out: Box<dyn Write + Send>) -> Self {
        Self::Stream { out, ignores_broken_pipe: false }
    }
}

impl Destination {
    /// Standard output.
    pub fn stdout() -> Self {
        Self {
            terminal_width: terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()),
            ..Self::new("standard output".to_owned(), Target::stream(route::stdout()), None)
        }
    }

    /// A file that is replaced atomically at [`commit`](Self::commit). It inherits the permissions
    /// of the file that it replaces.
    pub fn file(path: &Path) -> Result<Self, Error> {
        Self::open(path, |file| {
            Ok(Target::Replacement(replacement::open(file)?, Background::default()))
        })
    }

    /// A file that can be read while it is written, for a job that may never end. The file keeps
    /// its old contents until `gate` opens.
    pub fn growing_file(path: &Path, gate: &StartGate) -> Result<Self, Error> {
        Self::open(path, |file| GrowingFile::open(file, None, gate).map(Target::Growing))
    }

    /// A [growing file](Self::growing_file) that checkpoints can rewind. The file is truncated at
    /// `position` and written from there, so it must [hold](Self::holds) that position.
    pub fn rewindable_file(
        path: &Path,
        position: FilePosition,
        gate: &StartGate,
    ) -> Result<Self, Error> {
        Self::open(path, |file| GrowingFile::open(file, Some(position), gate).map(Target::Growing))
    }

    fn open(path: &Path, regular: impl FnOnce(&Path) -> io::Result<Target>) -> Result<Self, Error> {
        let name = path.display().to_string();
        let target = Route::of(path).and_then(|route| match route {
            Route::File(file) => regular(&file),
            Route::Stream(stream) => stream.open().map(Target::stream),
        });
        let target = target.map_err(Error::io(&name))?;
        Ok(Self::new(name, target, Compression::of(path)))
    }

    fn new(name: String, target: Target, compression: Option<Compression>) -> Self {
        let out = BufWriter::with_capacity(256 << 10, Packer::new(target, compression));
        Self { name, out, terminal_width: None }
    }

    /// Whether `path` leads to a regular file, or to a name where one would be made.
    ///
    /// A path to a descriptor that is not open for writing is an error. Call this before opening
    /// other files, because one of them could be given the number of a closed descriptor.
    pub fn is_file(path: &Path) -> Result<bool, Error> {
        let route = Route::of(path).map_err(Error::io(&path.display().to_string()))?;
        Ok(matches!(route, Route::File(_)))
    }

    /// Whether the file at `path` starts with what was written up to `position`.
    pub fn holds(path: &Path, position: FilePosition) -> Result<bool, Error> {
        match File::open(path).and_then(|file| FilePosition::after(file.take(position.offset))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(position.offset == 0),
            found => Ok(found.map_err(Error::io(&path.display().to_string()))? == position),
        }
    }

    /// If this is a pipe and its reader goes away, discards the rest instead of failing.
    pub fn ignore_broken_pipe(&mut self) {
        if let Target::Stream { ignores_broken_pipe, .. } = &mut self.out.get_mut().out {
            *ignores_broken_pipe = true;
        }
    }

    /// Flushes, and returns the end of a [`rewindable_file`](Self::rewindable_file). This drops the file's
    /// old contents even if its gate is still closed.
    pub fn flush_position(&mut self) -> Result<Option<FlushedPosition>, Error> {
        self.flush().map_err(self.error())?;
        match &self.out.get_ref().out {
            Target::Growing(file) => file.flush_position().map_err(self.error()),
            _ => Ok(None),
        }
    }

    /// Whether this destination appends to what an earlier run wrote.
    pub(super) fn is_continued(&self) -> bool {
        matches!(&self.out.get_ref().out, Target::Growing(file) if file.is_continued())
    }

    /// Puts this destination's name on an I/O error.
    pub fn error(&self) -> impl Fn(io::Error) -> Error {
        Error::io(&self.name)
    }

    /// Flushes, and moves a replacement file into place.
    pub fn commit(mut self) -> Result<(), Error> {
        self.flush().map_err(self.error())?;
        if !self.is_continued() {
            self.out.get_mut().ensure_frame().map_err(self.error())?;
        }
        match self.out.into_parts().0.out {
            Target::Stream { .. } => Ok(()),
            Target::Replacement(file, mut background) => {
                background.flush().and_then(|()| file.commit())
            }
            Target::Growing(file) => file.start(),
        }
        .map_err(Error::io(&self.name))
    }
}

impl Write for Destination {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream { out, ignores_broken_pipe } => match out.write(bytes) {
                Err(error) if *ignores_broken_pipe && error.kind() == io::ErrorKind::BrokenPipe => {
                    *out = Box::new(io::sink());
                    Ok(bytes.len())
                }
                result => result,
            },
            Self::Replacement(file, background) => {
                background.write_all(file, bytes).map(|()| bytes.len())
            }
            Self::Growing(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream { out, .. } => out.flush(),
            Self::Replacement(_, background) => background.flush(),
            Self::Growing(_) => Ok(()),
        }
    }
}
