//! Operations on text. They count characters from 1, and give null if any operand is null.

use hashbrown::HashSet;
use memchr::memmem;
use regex_automata::Input;
use regex_automata::util::iter::Searcher;
use transom_io::{BadRow, Numbers, Rounding};

use super::pattern::{Matcher, Pattern, Piece};
use super::values::is_equal;
use super::{Strings, Type, Values};

/// The most bytes of one text, as of one record of an input.
const MAX_TEXT: usize = 16 << 20;
/// The most bytes of the texts of one batch.
const MAX_COLUMN: usize = 1 << 30;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TextOp {
    Concat,
    Lower,
    Upper,
    Length,
    Trim {
        start: bool,
        end: bool,
    },
    Substring,
    SplitPart,
    Replace,
    StartsWith,
    EndsWith,
    In(HashSet<Vec<u8>>),
    Matches(Pattern),
    /// With the number of the group.
    RegexpExtract(Pattern, usize),
    RegexpReplace {
        pattern: Pattern,
        replacement: Vec<Piece>,
        is_global: bool,
    },
}

impl TextOp {
    /// The types of its operands, and of its result.
    pub(super) fn signature(&self) -> (&'static [Type], Type) {
        const TEXTS: &[Type] = &[Type::Text; 3];
        match self {
            Self::Substring => (&[Type::Text, Type::NUMBER, Type::NUMBER], Type::Text),
            Self::SplitPart => (&[Type::Text, Type::Text, Type::NUMBER], Type::Text),
            Self::Length => (TEXTS, Type::INTEGER),
            Self::StartsWith | Self::EndsWith | Self::In(_) | Self::Matches(_) => {
                (TEXTS, Type::Boolean)
            }
            _ => (TEXTS, Type::Text),
        }
    }
}

pub(super) fn apply<'a>(
    op: &TextOp,
    operands: &[Values<'_>],
    rows: usize,
    faults: &mut Vec<BadRow>,
) -> Values<'a> {
    let subject = operands[0].strings();
    let text = |operand: usize, row: usize| operands[operand].strings().get(row);
    let integer = |operand: usize, row: usize| {
        let number = operands[operand].numbers().get(row)?.round(0, Rounding::Nearest);
        Some(number.to_i64(0).unwrap_or(if number < 0.into() { i64::MIN } else { i64::MAX }))
    };
    let build = Builder { subject, rows, faults };
    match op {
        TextOp::Length => {
            let lengths = subject.iter().map(|it| Some(character_starts(it?).count() as i64));
            Values::exact(Numbers::integers(lengths))
        }
        TextOp::StartsWith | TextOp::EndsWith => {
            let has = |text: &[u8], part: &[u8]| {
                let rest = text.len().checked_sub(part.len());
                let start = if matches!(op, TextOp::EndsWith) { rest } else { rest.map(|_| 0) };
                start.is_some_and(|start| is_equal(&text[start..][..part.len()], part))
            };
            let pairs = subject.iter().zip(operands[1].strings().iter());
            Values::Boolean(pairs.map(|(text, part)| Some(has(text?, part?))).collect())
        }
        TextOp::In(set) => test(subject, |_, it| Some(set.contains(it))),
        TextOp::Matches(pattern) => {
            pattern.with_matcher(|matcher| test(subject, |_, it| Some(matcher.is_match(it))))
        }
        TextOp::Concat => build.each(|row, it, out| {
            out.push(it);
            text(1, row).map(|second| out.push(second))
        }),
        TextOp::Lower => {
            build.each(|_, it, out| out.push_cased(it, u8::to_ascii_lowercase, char::to_lowercase))
        }
        TextOp::Upper => {
            build.each(|_, it, out| out.push_cased(it, u8::to_ascii_uppercase, char::to_uppercase))
        }
        &TextOp::Trim { start, end } => build.slices(|row, it| {
            let unwanted = if operands.len() > 1 { text(1, row)? } else { SPACES.as_bytes() };
            Some(trim(it, unwanted, (start, end)))
        }),
        TextOp::Substring => build.slices(|row, it| {
            let length = if operands.len() > 2 { integer(2, row)? } else { i64::MAX };
            Some(substring(it, integer(1, row)?, length))
        }),
        TextOp::SplitPart => {
            build.slices(|row, it| Some(split_part(it, text(1, row)?, integer(2, row)?)))
        }
        TextOp::Replace => build.each(|row, it, out| {
            let (from, to) = (text(1, row)?, text(2, row)?);
            for (i, part) in split(it, from).enumerate() {
                out.push(if i > 0 { to } else { b"" });
                out.push(part);
            }
            Some(())
        }),
        TextOp::RegexpExtract(pattern, group) => pattern.with_matcher(|matcher| {
            build.slices(|_, it| {
                matcher.next(&mut Searcher::new(Input::new(it)));
                Some(matcher.group(*group, it))
            })
        }),
        TextOp::RegexpReplace { pattern, replacement, is_global } => {
            pattern.with_matcher(|matcher| {
                build.each(|_, it, out| regexp_replace(matcher, it, (replacement, *is_global), out))
            })
        }
    }
}

#[inline]
fn test<'a>(
    subject: &Strings<'_>,
    mut test: impl FnMut(usize, &[u8]) -> Option<bool>,
) -> Values<'a> {
    Values::Boolean(subject.iter().enumerate().map(|(row, text)| test(row, text?)).collect())
}

/// Makes a text of each text of `subject`.
struct Builder<'s, 'f> {
    subject: &'s Strings<'s>,
    rows: usize,
    faults: &'f mut Vec<BadRow>,
}

impl<'s> Builder<'s, '_> {
    #[inline]
    fn each<'a>(
        self,
        mut write: impl FnMut(usize, &'s [u8], &mut Out<'_>) -> Option<()>,
    ) -> Values<'a> {
        Values::Text(Strings::build(self.rows, |row, bytes| {
            let mut out =
                Out { limit: MAX_COLUMN.min(bytes.len() + MAX_TEXT), bytes, has_overflowed: false };
            write(row, self.subject.get(row)?, &mut out)?;
            let fault = || BadRow::new(row, "makes too long a text in an expression", None);
            self.faults.extend(out.has_overflowed.then(fault));
            (!out.has_overflowed).then_some(())
        }))
    }

    #[inline]
    fn slices<'a>(self, mut slice: impl FnMut(usize, &'s [u8]) -> Option<&'s [u8]>) -> Values<'a> {
        self.each(|row, text, out| slice(row, text).map(|slice| out.push(slice)))
    }
}

/// The text of one row. Replacing can multiply a text's length, so it stops growing at a limit.
struct Out<'a> {
    bytes: &'a mut Vec<u8>,
    limit: usize,
    has_overflowed: bool,
}

impl Out<'_> {
    #[inline]
    fn push(&mut self, text: &[u8]) {
        self.has_overflowed |= self.bytes.len() + text.len() > self.limit;
        if !self.has_overflowed {
            self.bytes.extend_from_slice(text);
        }
    }

    /// As in DuckDB, one character becomes one: `ß` does not become `SS`.
    #[inline]
    fn push_cased<I: ExactSizeIterator<Item = char>>(
        &mut self,
        text: &[u8],
        of_ascii: impl Fn(&u8) -> u8,
        of_unicode: impl Fn(char) -> I,
    ) -> Option<()> {
        let start = self.bytes.len();
        if text.is_ascii() {
            self.push(text);
            self.bytes[start..].iter_mut().for_each(|byte| *byte = of_ascii(byte));
        } else {
            let single = |it| Some(of_unicode(it)).filter(|all| all.len() == 1)?.next();
            let text = str::from_utf8(text).ok()?.chars().map(|it| single(it).unwrap_or(it));
            self.push(String::from_iter(text).as_bytes());
        }
        Some(())
    }
}

/// Unicode's space separators.
const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\u{205f}\u{3000}";

fn trim<'t>(text: &'t [u8], unwanted: &[u8], (start, end): (bool, bool)) -> &'t [u8] {
    let (Ok(mut text), Ok(unwanted)) = (str::from_utf8(text), str::from_utf8(unwanted)) else {
        return text;
    };
    let is_unwanted = |character: char| unwanted.contains(character);
    text = if start { text.trim_start_matches(is_unwanted) } else { text };
    (if end { text.trim_end_matches(is_unwanted) } else { text }).as_bytes()
}

fn character_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(|&at| text[at] & 0xc0 != 0x80)
}

/// A negative `start` counts from the end, and a negative `length` takes what is before the start.
fn substring(text: &[u8], start: i64, length: i64) -> &[u8] {
    let first = match start {
        0.. => start - 1,
        _ => start + character_starts(text).count() as i64,
    };
    let other = first.saturating_add(length);
    let offset = |character: i64| {
        character_starts(text).nth(character.max(0) as usize).unwrap_or(text.len())
    };
    &text[offset(first.min(other))..offset(first.max(other))]
}

/// The parts of `text` between its `separator`s. An empty separator occurs nowhere.
#[inline]
fn split<'t>(text: &'t [u8], separator: &[u8]) -> impl Iterator<Item = &'t [u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let found = match *separator {
            [] => None,
            [byte] => memchr::memchr(byte, text),
            _ => memmem::find(text, separator),
        };
        rest = found.map(|at| &text[at + separator.len()..]);
        Some(&text[..found.unwrap_or(text.len())])
    })
}

/// A negative `number` counts from the end. With an empty `separator`, each character is a part.
#[inline]
fn split_part<'t>(text: &'t [u8], separator: &[u8], number: i64) -> &'t [u8] {
    let index = match number {
        _ if separator.is_empty() => return substring(text, number, 1),
        0.. => number - 1,
        _ => number + split(text, separator).count() as i64,
    };
    usize::try_from(index).ok().and_then(|index| split(text, separator).nth(index)).unwrap_or(b"")
}

fn regexp_replace(
    matcher: &mut Matcher<'_>,
    text: &[u8],
    (replacement, is_global): (&[Piece], bool),
    out: &mut Out<'_>,
) -> Option<()> {
    let (mut searcher, mut done) = (Searcher::new(Input::new(text)), 0);
    while let Some(found) = matcher.next(&mut searcher) {
        out.push(&text[done..found.start()]);
        for piece in replacement {
            out.push(match piece {
                Piece::Text(literal) => literal.as_bytes(),
                Piece::Group(group) => matcher.group(*group, text),
            });
        }
        done = found.end();
        if !is_global {
            break;
        }
    }
    out.push(&text[done..]);
    Some(())
}
