//! Resolves the path of an output to a regular file or a stream.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Linux follows no more symbolic links than this.
const MAX_LINKS: usize = 40;

pub(super) enum Route {
    /// A regular file, or a path that does not exist yet. The path is absolute, and has no symbolic
    /// link.
    File(PathBuf),
    Stream(Stream),
}

/// An output that is neither replaced nor truncated.
pub(super) enum Stream {
    Stdout,
    Stderr,
    /// Another open descriptor. A regular file behind it is appended to.
    Descriptor(PathBuf),
    /// A device or a named pipe.
    Device(PathBuf),
}

impl Route {
    /// Resolves `given`, following links one at a time. `/dev/stdout` is a link to a descriptor,
    /// which in turn looks like a link to the file that the shell opened. So the end of the chain
    /// alone does not show that the path is a descriptor.
    pub(super) fn of(given: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(given)?;
        for _ in 0..MAX_LINKS {
            let ends_in_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
            let (Some(folder), Some(name), false) =
                (path.parent(), path.file_name(), ends_in_slash)
            else {
                return Err(io::ErrorKind::IsADirectory.into());
            };
            // Windows has devices, such as NUL, in folders that cannot be resolved.
            let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            path = folder.join(name);
            if folder == Path::new("/dev/fd")
                || (folder.starts_with("/proc") && folder.ends_with("fd"))
            {
                return Stream::of_descriptor(path).map(Self::Stream);
            }
            match path.symlink_metadata() {
                Ok(found) if found.is_symlink() => path = folder.join(path.read_link()?),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(Stream::Device(path))),
                _ => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }
}

impl Stream {
    fn of_descriptor(path: PathBuf) -> io::Result<Self> {
        // The permissions of a descriptor's entry show how it was opened.
        if path.symlink_metadata()?.permissions().readonly() {
            return Err(io::Error::other("this descriptor is not open for writing"));
        }
        let is_own = path.starts_with("/dev")
            || Path::new("/proc/self").canonicalize().is_ok_and(|own| path.starts_with(own));
        Ok(match path.file_name() {
            Some(number) if is_own && number == "1" => Self::Stdout,
            Some(number) if is_own && number == "2" => Self::Stderr,
            _ => Self::Descriptor(path),
        })
    }

    pub(super) fn open(self) -> io::Result<Box<dyn Write + Send>> {
        // The standard streams are not reopened, so that they share their offset with their other
        // writers.
        Ok(match self {
            Self::Stdout => stdout(),
            Self::Stderr => Box::new(io::stderr()),
            Self::Descriptor(path) => Box::new(File::options().append(true).open(path)?),
            Self::Device(path) => Box::new(File::options().write(true).open(path)?),
        })
    }
}

/// Standard output. [`io::Stdout`] reports success on a descriptor that is not open for writing,
/// and a copy of the descriptor does not.
pub(super) fn stdout() -> Box<dyn Write + Send> {
    #[cfg(unix)]
    if let Ok(copy) = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned() {
        return Box::new(File::from(copy));
    }
    Box::new(io::stdout())
}
