//! What is wrong with an expression, and where.

use std::fmt;

use sqlparser::tokenizer::{Location, Span};
use transom_io::printable;
use unicode_width::UnicodeWidthStr;

/// How many characters are shown on each side of the caret.
const CONTEXT: usize = 60;

/// Where a part of an expression starts in its text. All places are equal, so that expressions
/// which were written twice are computed once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    /// These count from 0, and the column counts characters.
    line: usize,
    column: usize,
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl From<Location> for Place {
    fn from(Location { line, column }: Location) -> Self {
        Self { line: line.saturating_sub(1) as usize, column: column.saturating_sub(1) as usize }
    }
}

impl From<Span> for Place {
    fn from(span: Span) -> Self {
        span.start.into()
    }
}

/// A [`Mistake`] whose text is not at hand.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    place: Place,
    pub(crate) reason: String,
}

impl Problem {
    pub(crate) fn new(place: impl Into<Place>, reason: impl Into<String>) -> Self {
        Self { place: place.into(), reason: reason.into() }
    }

    /// The mistake in the expression `text`, which was given for this `setting`.
    pub(crate) fn in_text(self, text: &str, setting: &'static str) -> Mistake {
        let line = Vec::from_iter(text.lines().nth(self.place.line).unwrap_or("").chars());
        let (before, after) = line.split_at(self.place.column.min(line.len()));
        let shown = |part: &[char]| printable(&String::from_iter(part).replace('\t', " "));
        let dots = |part: &[char]| if part.len() > CONTEXT { "..." } else { "" };
        let before =
            dots(before).to_owned() + &shown(&before[before.len().saturating_sub(CONTEXT)..]);
        let after = shown(&after[..after.len().min(CONTEXT)]) + dots(after);
        let picture = format!("  {before}{after}\n  {}^", " ".repeat(before.width()));
        Mistake { setting, reason: printable(&self.reason), picture }
    }
}

/// A mistake in an expression. Its text has no control characters but its two line breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mistake {
    /// The setting that has the expression: `where`, `key`, `agg`, `having` or `by`.
    pub setting: &'static str,
    /// What is wrong.
    pub reason: String,
    /// Two lines: the expression, and a caret under the place.
    pub picture: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.reason, self.picture)
    }
}
