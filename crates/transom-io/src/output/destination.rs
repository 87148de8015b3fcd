use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomic_write_file::AtomicWriteFile;

use crate::{Error, Mark};

/// Where output goes. A file that is dropped before its [`commit`](Self::commit) never appears.
pub struct Destination {
    name: String,
    out: BufWriter<Target>,
}

enum Target {
    Direct(Box<dyn Write + Send>),
    Atomic(AtomicWriteFile),
    Marked(Written),
}

/// How much of a [`Destination::marked_file`] has been handed to the operating system.
#[derive(Clone, Debug)]
pub struct Written {
    /// The file.
    pub path: PathBuf,
    /// Its end.
    pub mark: Mark,
    file: Arc<File>,
}

impl Written {
    /// Waits until all before the mark is on disk.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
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

    /// A growing file that can be rewound. It is cut off at `mark`, which it must [hold](Self::holds),
    /// and written from there.
    pub fn marked_file(path: &Path, mark: Mark) -> Result<Self, Error> {
        let name = path.display().to_string();
        let open = || {
            let mut file = File::options().create(true).write(true).truncate(false).open(path)?;
            file.set_len(mark.offset)?;
            file.seek(SeekFrom::End(0))?;
            // A checkpoint must not outlast the name of a file that it counts on.
            #[cfg(unix)]
            File::open(path.canonicalize()?.with_file_name("."))?.sync_all()?;
            Ok(Written { path: path.to_owned(), mark, file: Arc::new(file) })
        };
        let written = open().map_err(Error::io(&name))?;
        Ok(Self::new(name, Target::Marked(written)))
    }

    /// Whether the file at `path` starts with what was written up to `mark`.
    pub fn holds(path: &Path, mark: Mark) -> Result<bool, Error> {
        match File::open(path).and_then(|file| Mark::after(file.take(mark.offset))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(mark.offset == 0),
            found => Ok(found.map_err(Error::io(&path.display().to_string()))? == mark),
        }
    }

    /// Flushes, and says where a [`marked_file`](Self::marked_file) now ends.
    pub fn written(&mut self) -> Result<Option<Written>, Error> {
        self.flush().map_err(self.error())?;
        Ok(match self.out.get_ref() {
            Target::Marked(written) => Some(written.clone()),
            _ => None,
        })
    }

    fn new(name: String, target: Target) -> Self {
        Self { name, out: BufWriter::with_capacity(256 << 10, target) }
    }

    /// Whether it goes on after what an earlier run wrote.
    pub(super) fn is_continued(&self) -> bool {
        matches!(self.out.get_ref(), Target::Marked(written) if written.mark.offset > 0)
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
            Target::Marked(_) => Ok(()),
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
            Self::Marked(Written { file, mark, .. }) => {
                file.write(bytes).inspect(|&length| mark.pass(&bytes[..length]))
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Direct(out) => out.flush(),
            Self::Atomic(file) => file.flush(),
            Self::Marked(_) => Ok(()),
        }
    }
}
