//! Formats that are not read, so that their refusal can give the true cause.

use crate::Error;

const UNPACK: &str = "unpack it first";
const CONVERT: &str = "convert it to Parquet or CSV";
const SAVE: &str = "save it as CSV";

/// The offset of a magic number, the number, what it marks, and what to do.
const FORMATS: [(usize, &[u8], &str, &str); 13] = [
    (0, b"\xfd7zX", "compressed with xz", "pipe it in through `xz -dc`"),
    (4, b"1AY&SY", "compressed with bzip2", "pipe it in through `bzip2 -dc`"),
    (0, b"\x04\x22\x4d\x18", "compressed with LZ4", "pipe it in through `lz4 -dc`"),
    (0, b"\x5d\0\0", "compressed with LZMA", "pipe it in through `xz -dc`"),
    (0, b"\x1f\x9d", "compressed with LZW", "pipe it in through `gzip -dc`"),
    (0, b"\xff\x06\0\0", "compressed with Snappy", UNPACK),
    (0, b"PK\x03\x04", "a ZIP archive or a workbook", "unpack it, or save it as CSV"),
    (0, b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (257, b"ustar\0", "a tar archive", UNPACK),
    (257, b"ustar  \0", "a tar archive", UNPACK),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook or another Office file", SAVE),
    (0, b"Obj\x01", "Avro", CONVERT),
    (0, b"SQLite format 3\0", "a SQLite database", SAVE),
];

/// Refuses an input whose first bytes, `start`, show a format that is not read.
pub(super) fn check(file: &str, start: &[u8]) -> Result<(), Error> {
    let is_at = |offset: usize, magic| start.get(offset..).is_some_and(|it| it.starts_with(magic));
    let is_binary = || start.iter().take(1024).any(|byte| *byte < b'\t');
    let (what, cure) = match FORMATS.iter().find(|(offset, magic, ..)| is_at(*offset, magic)) {
        Some(&(.., what, cure)) => (what, cure),
        // These magic numbers are also how a header such as `PARENT,TIME` starts.
        None if is_at(0, b"PARE") && is_binary() => ("encrypted Parquet", "decrypt it first"),
        None if is_at(0, b"ORC") && is_binary() => ("ORC", CONVERT),
        None => return Ok(()),
    };
    Err(Error::unreadable(file, format!("this is {what}, which is not read; {cure}")))
}
