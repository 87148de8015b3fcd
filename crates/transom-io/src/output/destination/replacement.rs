//! The temporary file that takes the place of an output once it is whole.

use std::io;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// Opens a replacement for `path`. It is never readable by anyone who cannot read the existing
/// file.
#[cfg(unix)]
pub(super) fn open(path: &Path) -> io::Result<AtomicWriteFile> {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

    use atomic_write_file::unix::OpenOptionsExt as _;

    let Ok(old) = path.metadata() else { return AtomicWriteFile::open(path) };
    let mut options = AtomicWriteFile::options();
    let file = options.mode(0o600).preserve_mode(false).preserve_owner(false).open(path)?;
    // Only root can change a file's owner. Other users can change only its group, to one of their
    // own.
    let has_group = fchown(&*file, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(&*file, None, Some(old.gid())))
        .is_ok();
    let mode = old.mode() & if has_group { 0o777 } else { 0o707 };
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}

#[cfg(not(unix))]
pub(super) fn open(path: &Path) -> io::Result<AtomicWriteFile> {
    AtomicWriteFile::open(path)
}
