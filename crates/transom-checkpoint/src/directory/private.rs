//! Keeping checkpoints private to their owner. They hold keys and values of the job's input.
//!
//! FileSystem and directories are created with the narrow mode, so there is no moment at which another
//! user can open them. On systems other than Unix they inherit the access rules of their parent.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;

pub(super) const FILE: u32 = 0o600;
pub(super) const DIRECTORY: u32 = 0o700;

/// Creates or empties a file that only its owner can open.
pub(super) fn create_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, FILE);
    let file = options.write(true).create(true).truncate(true).open(path)?;
    restrict(path, FILE);
    Ok(file)
}

/// Creates a directory that only its owner can enter, unless it exists. Missing parents get the
/// usual mode.
pub(super) fn create_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    builder.recursive(true);
    if let Some(parent) = path.parent() {
        builder.create(parent)?;
    }
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, DIRECTORY);
    builder.create(path)
}

/// Sets the mode of something that exists, whatever the umask or an earlier run made it.
///
/// Failure is not an error: a mounted volume may belong to another user, and some file systems have
/// no modes. A directory with the sticky bit, such as `/tmp`, is meant to be shared and stays so.
#[cfg(unix)]
pub(super) fn restrict(path: &Path, mode: u32) {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    const STICKY: u32 = 0o1000;
    if fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & STICKY == 0) {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode));
    }
}

#[cfg(not(unix))]
pub(super) fn restrict(_: &Path, _: u32) {}
