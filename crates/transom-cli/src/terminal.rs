//! Standard output and standard error.

use std::fmt::Display;
use std::io::{self, Write};

use transom_io::{Destination, printable};

use crate::error::Error;

/// Writes to standard output. Unlike `print!`, it does not panic if that fails.
pub(crate) fn print(text: &[u8]) -> Result<(), Error> {
    let mut out = Destination::stdout();
    out.write_all(text)
        .map_err(out.error())
        .and_then(|()| out.commit())
        .map_err(Error::of_only_output)
}

/// Writes a line to standard error, with escapes for the control characters that names and cells
/// may bring into it. If that fails, there is nobody left to tell.
pub(crate) fn tell(message: &impl Display) {
    _ = writeln!(io::stderr(), "transom: {}", printable(&message.to_string()));
}

/// Writes a line as [`tell`] does, and then the lines of `picture`.
pub(crate) fn tell_with_picture(message: &impl Display, picture: &str) {
    tell(message);
    picture.lines().for_each(|line| _ = writeln!(io::stderr(), "{}", printable(line)));
}
