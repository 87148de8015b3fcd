//! The years of times that are written without one, as `Mar 26 09:00:01` of syslog is.

use serde::{Deserialize, Serialize};

use super::shape::month_of;

/// The length of a year in which every month has 31 days.
const YEAR: i16 = 12 * 31;
/// A date up to so many days before the previous one is out of order. Any other date is ahead.
const DISORDER: i16 = 31;

/// How far a log has come: the year and the day of its latest line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogDate {
    year: i16,
    /// The day within a [`YEAR`]. It is `None` before the first line.
    day: Option<i16>,
}

impl LogDate {
    pub(crate) fn starting_in(year: i16) -> Self {
        Self { year, day: None }
    }

    fn at(self, day: i16) -> Self {
        let previous = self.day.unwrap_or(day);
        let step = (day - previous + DISORDER).rem_euclid(YEAR) - DISORDER;
        Self { year: self.year.saturating_add((previous + step).div_euclid(YEAR)), day: Some(day) }
    }

    /// Moves on to the first time without a year in `line`, if it has one.
    #[inline]
    pub(crate) fn pass(&mut self, line: &[u8]) {
        let mut months = (0..line.len()).filter(|&at| line[at].is_ascii_uppercase());
        if let Some((day, _)) = months.find_map(|at| split(&line[at..])) {
            *self = self.at(day);
        }
    }

    /// Appends `time`, with its year put in if it has none.
    pub(crate) fn complete(self, time: &[u8], out: &mut Vec<u8>) {
        let Some((day, length)) = split(time) else { return out.extend_from_slice(time) };
        out.extend_from_slice(&time[..length]);
        out.push(b' ');
        out.extend_from_slice(itoa::Buffer::new().format(self.at(day).year).as_bytes());
        out.extend_from_slice(&time[length..]);
    }
}

/// The length of the date that `text` starts with, if it is a time without a year.
#[inline]
pub(crate) fn yearless_date(text: &[u8]) -> Option<usize> {
    split(text).map(|(_, length)| length)
}

/// The day within a [`YEAR`] of the time that `text` starts with, and the length of its date.
#[inline]
fn split(text: &[u8]) -> Option<(i16, usize)> {
    let (day, rest) = match text.get(3..)? {
        [b' ', tens @ b'0'..=b'3', ones @ b'0'..=b'9', b' ', rest @ ..] => {
            ((tens - b'0') * 10 + (ones - b'0'), rest)
        }
        [b' ', b' ', ones @ b'0'..=b'9', b' ', rest @ ..]
        | [b' ', ones @ b'0'..=b'9', b' ', rest @ ..] => (ones - b'0', rest),
        _ => return None,
    };
    let [b'0'..=b'2', b'0'..=b'9', b':', _, _, b':', _, _, after @ ..] = rest else { return None };
    let has_year = matches!(after, [b' ', b'1' | b'2', b'0' | b'9', b'0'..=b'9', b'0'..=b'9']);
    let month = month_of(text).filter(|_| (1..=31).contains(&day) && !has_year)?;
    Some((month as i16 * 31 + i16::from(day) - 1, text.len() - rest.len() - 1))
}
