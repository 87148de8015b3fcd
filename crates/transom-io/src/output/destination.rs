use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::Error;

/// Where output goes. A file that is dropped before its [`commit`](Self::commit) never appears.
pub struct Destination {
    name: String,
    out: BufWriter<Target>,
}

enum Target {
    Direct(Box<dyn Write + Send>),
    Atomic(AtomicWriteFile),
}

impl Destination {
    /// Standard output.
    pub fn stdout() -> Self {
        Self::new("standard output".to_owned(), Target::Direct(Box::new(io::stdout())))
    }

    /// A file that appears whole or not at all. A device or a named pipe is written to directly.
    pub fn file(path: &Path) -> Result<Self, Error> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Self::growing_file(path);
        }
        let name = path.display().to_string();
        // It is the file behind a link that gets replaced, not the link.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let file = AtomicWriteFile::open(path).map_err(Error::io(&name))?;
        Ok(Self::new(name, Target::Atomic(file)))
    }

    /// A file that can be read while it is written, for a job that may never end.
    pub fn growing_file(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let file = File::create(path).map_err(Error::io(&name))?;
        Ok(Self::new(name, Target::Direct(Box::new(file))))
    }

    #[cfg(feature = "kafka")]
    pub(crate) fn direct(name: String, out: Box<dyn Write + Send>) -> Self {
        Self::new(name, Target::Direct(out))
    }

    fn new(name: String, target: Target) -> Self {
        Self { name, out: BufWriter::with_capacity(256 << 10, target) }
    }

    /// Makes an error of this destination's.
    pub fn error(&self) -> impl Fn(io::Error) -> Error {
        Error::io(&self.name)
    }

    /// Writes what is left, and makes the file appear.
    pub fn commit(self) -> Result<(), Error> {
        let result = self.out.into_inner().map_err(io::IntoInnerError::into_error);
        let commit = |target| match target {
            Target::Direct(mut out) => out.flush(),
            Target::Atomic(file) => file.commit(),
        };
        result.and_then(commit).map_err(Error::io(&self.name))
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
            Self::Direct(out) => out.write(bytes),
            Self::Atomic(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Direct(out) => out.flush(),
            Self::Atomic(file) => file.flush(),
        }
    }
}
