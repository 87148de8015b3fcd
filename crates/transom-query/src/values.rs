//! Parsers for the values of settings, which all front ends share. An error is worded to follow the
//! setting's name.

use std::num::NonZeroU64;

use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use regex::bytes::Regex;

use crate::length::Length;

/// A length, which may be negative. Zero needs no unit.
pub fn length(text: &str) -> Result<Length, String> {
    if text == "0" { Ok(Length::Millis(0)) } else { text.parse().map_err(|it| format!("{it}")) }
}

/// The milliseconds of a fixed length that is not negative.
pub fn millis(text: &str) -> Result<i64, String> {
    Some(length(text)?.millis().map_err(|error| error.to_string())?)
        .filter(|millis| *millis >= 0)
        .ok_or_else(|| "it must not be negative".to_owned())
}

/// The milliseconds of a fixed length above zero.
pub fn positive(text: &str) -> Result<NonZeroU64, String> {
    NonZeroU64::new(millis(text)?.unsigned_abs()).ok_or_else(|| "it must not be zero".into())
}

/// A zone of the IANA database.
pub fn zone(name: &str) -> Result<TimeZone, &'static str> {
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or("give a name from the IANA database, such as Europe/Berlin or America/New_York")
}

/// A pattern whose named groups are columns.
pub fn regex(pattern: &str) -> Result<Regex, String> {
    let regex = Regex::new(pattern).map_err(|error| error.to_string())?;
    let has_names = regex.capture_names().flatten().next().is_some();
    has_names
        .then_some(regex)
        .ok_or_else(|| "it has no named group, such as (?<time>\\S+)".to_owned())
}

/// What separates the cells of CSV.
pub fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or 'tab'"),
    }
}

/// An encoding of text.
pub fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("known names include windows-1252, latin1, shift_jis and utf-16le")
}

/// The bytes of a size such as `128MB`.
pub fn memory(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::parse_size(text).ok().and_then(|bytes| usize::try_from(bytes).ok());
    // A bare 128 is far more likely to be meant as megabytes than as bytes.
    let bytes = bytes.filter(|&bytes| bytes >= 1000);
    bytes.ok_or("give a size of at least 1kB with its unit, such as 128MB or 2GiB")
}
