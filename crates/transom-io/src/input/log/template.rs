//! Matches a line against a template, which is fixed text with fields in it.

use std::ops::RangeInclusive;

use memchr::{memchr, memchr_iter};

use super::closing_quote;
use crate::time::yearless_date;

/// How often the fields of one line may be tried at another length.
const MAX_RETRIES: usize = 500;

/// What a field may hold. Any field may be `-`, which stands for no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Digits,
    Decimal,
    /// So many words.
    Words(usize),
    /// Anything, up to the first occurrence of the text that follows.
    Value,
    /// Anything, including the text that follows if the line fits no other way.
    Text,
    /// The first line of an HTTP request, or whatever the client sent instead.
    Request,
    /// `Mar 26 09:00:01`, or RFC 3339.
    SyslogTime,
    /// A word that is not the tag of a program.
    Host,
    /// The name of a program.
    Tag,
    /// The bracketed elements of RFC 5424.
    Elements,
}

impl Shape {
    /// The lengths that a field of this shape may have at the start of `text`.
    #[inline]
    fn lengths(self, text: &[u8]) -> Option<RangeInclusive<usize>> {
        let run = |from: usize, fits: fn(u8) -> bool| {
            from + text[from..].iter().take_while(|&&byte| fits(byte)).count()
        };
        let word_end = |from| run(from, |byte| byte > b' ');
        let next_word = |from| run(word_end(from), |byte| byte == b' ');
        Some(match self {
            Self::Digits | Self::Decimal | Self::Elements if text.starts_with(b"-") => 1..=1,
            Self::Digits => 0..=run(0, |byte| byte.is_ascii_digit()),
            Self::Decimal => 0..=run(0, |byte| byte.is_ascii_digit() || byte == b'.'),
            Self::Words(count) => {
                let last = (1..count).fold(0, |word, _| next_word(word));
                last..=word_end(last)
            }
            Self::Value | Self::Text => 0..=text.len(),
            Self::Request => match next_word(next_word(0)) {
                third if text[third..].starts_with(b"HTTP/") => third..=text.len(),
                _ => 0..=text.len(),
            },
            Self::SyslogTime => {
                let is_rfc_3339 =
                    matches!(text, [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]);
                let date = yearless_date(text).or(is_rfc_3339.then_some("2025-03-26".len()))?;
                let end = run(date + 1, |byte| byte.is_ascii_digit() || b":.+-Z".contains(&byte));
                end..=end
            }
            Self::Host => match &text[..word_end(0)] {
                [.., b':'] => return None,
                word => 1..=memchr(b'[', word).unwrap_or(word.len()),
            },
            Self::Tag => 1..=run(0, |byte| byte > b' ' && byte != b'['),
            Self::Elements => {
                let mut end = 0;
                while text.get(end) == Some(&b'[') {
                    end += element_length(&text[end..])?;
                }
                end.max(1)..=end
            }
        })
    }
}

/// The length of the `[id name="value"]` that `text` starts with.
fn element_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b']', &text[at..])? + 1;
        match text[at - 1] {
            b']' => return Some(at),
            _ => at += closing_quote(&text[at..])? + 1,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Template {
    /// The text before the first field.
    lead: Vec<u8>,
    fields: Vec<Field>,
    /// Whether the fixed text so far has left a quote open.
    is_in_quotes: bool,
}

#[derive(Debug)]
struct Field {
    /// The index of the cell that takes its value.
    slot: usize,
    shape: Shape,
    is_quoted: bool,
    /// The text after it. If that is empty, a path follows, or else the end of the line.
    then: Vec<u8>,
}

/// The state of matching one line.
struct Attempt<'a, 'b> {
    cells: &'b mut [&'a [u8]],
    retries: usize,
    /// The slot of the furthest field that was tried, after its index.
    furthest: (usize, usize),
}

impl Template {
    pub(super) fn push_text(&mut self, text: &str) {
        self.is_in_quotes ^= text.matches('"').count() % 2 == 1;
        self.fields.last_mut().map_or(&mut self.lead, |it| &mut it.then).extend(text.as_bytes());
    }

    pub(super) fn push_field(&mut self, slot: usize, shape: Shape) {
        self.fields.push(Field { slot, shape, is_quoted: self.is_in_quotes, then: Vec::new() });
    }

    /// Puts the fields of `line` into their `cells`. If the line does not fit, the error has the
    /// slot of the field at which it stops fitting.
    #[inline]
    pub(super) fn read<'a>(&self, line: &'a [u8], cells: &mut [&'a [u8]]) -> Result<(), usize> {
        let mut attempt = Attempt { cells, retries: 0, furthest: (0, self.fields[0].slot) };
        match line.strip_prefix(self.lead.as_slice()) {
            Some(rest) if self.read_from(0, rest, &mut attempt) => Ok(()),
            _ => Err(attempt.furthest.1),
        }
    }

    /// Whether `text` fits the fields from `index` on.
    fn read_from<'a>(&self, index: usize, text: &'a [u8], attempt: &mut Attempt<'a, '_>) -> bool {
        let Some(field) = self.fields.get(index) else { return text.is_empty() };
        attempt.furthest = attempt.furthest.max((index, field.slot));
        let Some(lengths) = field.lengths(text) else { return false };
        let (shortest, longest) = lengths.into_inner();
        let is_last = index + 1 == self.fields.len();
        let stop = field.then.first().copied().unwrap_or(if is_last { b'\n' } else { b'/' });
        let searched = text.get(shortest..text.len().min(longest + 1)).unwrap_or_default();
        let ends = memchr_iter(stop, searched).map(|at| shortest + at);
        for end in ends.chain((shortest <= longest && longest == text.len()).then_some(longest)) {
            let Some(rest) = field.rest_after(text, end) else { continue };
            attempt.cells[field.slot] = &text[..end];
            if self.read_from(index + 1, rest, attempt) {
                return true;
            }
            attempt.retries += 1;
            if field.shape == Shape::Value || attempt.retries > MAX_RETRIES {
                break;
            }
        }
        false
    }
}

impl Field {
    #[inline]
    fn lengths(&self, text: &[u8]) -> Option<RangeInclusive<usize>> {
        if !self.is_quoted {
            return self.shape.lengths(text);
        }
        let close = closing_quote(text)?;
        match (self.then.starts_with(b"\""), self.shape.lengths(&text[..close])?) {
            (true, lengths) => lengths.contains(&close).then_some(close..=close),
            (false, lengths) => Some(lengths),
        }
    }

    /// What follows this field and its text, if the field can end at `end`.
    #[inline]
    fn rest_after<'a>(&self, text: &'a [u8], end: usize) -> Option<&'a [u8]> {
        let (value, rest) = text.split_at(end);
        // nginx joins the values of several upstream servers or proxies by ", " and " : ".
        let is_in_list = matches!(self.shape, Shape::Value | Shape::Text)
            && rest.starts_with(b" ")
            && self.then.starts_with(b" ")
            && !self.then.starts_with(b" : ")
            && (value.ends_with(b",") || value.ends_with(b" :") || rest.starts_with(b" : "));
        // The spaces at the end of a line have been trimmed.
        let at_end = || (rest == self.then.trim_ascii_end()).then(|| &rest[rest.len()..]);
        rest.strip_prefix(self.then.as_slice()).or_else(at_end).filter(|_| !is_in_list)
    }
}
