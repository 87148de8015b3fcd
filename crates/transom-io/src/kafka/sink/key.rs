//! The keys of records, by which a compacted topic keeps only the latest of each result.

use std::io::Write;

use memchr::{memchr, memmem};

/// Makes the key of each result: its JSON object up to and including the field `window_end`.
pub struct Keys {
    window_end: memmem::Finder<'static>,
    /// The process, and the number of its next result.
    numbering: Option<(usize, u64)>,
}

impl Keys {
    /// For results that have the same key and window only if one replaces the other.
    pub fn by_window() -> Self {
        // A string value cannot be mistaken for this, because its quotes are escaped.
        Self { window_end: memmem::Finder::new(br#","window_end":""#), numbering: None }
    }

    /// For results that must all be kept, though some may have the same key and window. Each key
    /// also gets a field `result_id`, from the `process` and a count that begins at `first`.
    pub fn numbered(process: usize, first: u64) -> Self {
        Self { numbering: Some((process, first)), ..Self::by_window() }
    }

    pub(super) fn write_next(&mut self, row: &[u8], key: &mut Vec<u8>) {
        let time = self.window_end.find(row).map(|at| at + self.window_end.needle().len());
        let end = time.and_then(|time| Some(time + memchr(b'"', &row[time..])? + 1));
        key.extend_from_slice(&row[..end.unwrap_or(row.len().saturating_sub(1))]);
        if let Some((process, number)) = &mut self.numbering {
            write!(key, r#","result_id":"{process}-{number}""#).expect("a Vec takes any bytes");
            *number += 1;
        }
        key.push(b'}');
    }
}
