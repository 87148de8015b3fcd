//! Regular expressions, and the patterns of `LIKE`, which become regular expressions.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use regex_automata::meta::{BuildError, Cache, Regex};
use regex_automata::util::captures::Captures;
use regex_automata::util::iter::Searcher;
use regex_automata::util::syntax;
use regex_automata::{Input, Match};

use super::{Expr, Problem};

const MAX_COMPILED_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub(crate) struct Pattern(Arc<Compiled>);

struct Compiled {
    source: (String, bool),
    regex: Regex,
    /// A thread takes a cache for a whole batch. The regex's own pool would be locked for each row.
    caches: Mutex<Vec<Cache>>,
}

/// A piece of what replaces a match.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Group(usize),
}

impl Pattern {
    pub(super) fn regex(pattern: &Expr, ignores_case: bool) -> Result<Self, Problem> {
        Self::compile(constant(pattern)?.to_owned(), ignores_case).or_else(|it| pattern.problem(it))
    }

    pub(super) fn like(
        pattern: &Expr,
        escape: Option<&Expr>,
        ignores_case: bool,
    ) -> Result<Self, Problem> {
        let escape = match escape.map(|it| (it, it.as_text_constant().map(str::parse::<char>))) {
            None => None,
            Some((_, Some(Ok(escape)))) => Some(escape),
            Some((escape, _)) => return escape.problem("the escape must be one character"),
        };
        let (mut characters, mut parts) = (constant(pattern)?.chars(), vec![r"\A".to_owned()]);
        while let Some(next) = characters.next() {
            parts.push(match next {
                _ if Some(next) == escape => match characters.next() {
                    Some(literal) => regex::escape(&literal.to_string()),
                    None => return pattern.problem("the pattern ends with its escape character"),
                },
                '%' => ANY_TEXT.to_owned(),
                '_' => "(?s:.)".to_owned(),
                literal => regex::escape(&literal.to_string()),
            });
        }
        parts.push(r"\z".to_owned());
        // Without its anchor and its wildcard, `%bot%` is a plain search for a word.
        let start = if parts[1] == ANY_TEXT { 2 } else { 0 };
        let end = parts.len() - if parts[parts.len() - 2] == ANY_TEXT { 2 } else { 0 };
        Self::compile(parts[start..end.max(start)].concat(), ignores_case)
            .or_else(|it| pattern.problem(it))
    }

    fn compile(source: String, ignores_case: bool) -> Result<Self, String> {
        let regex = Regex::builder()
            .configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .syntax(syntax::Config::new().case_insensitive(ignores_case))
            .build(&source)
            .map_err(|error| explain(&error))?;
        Ok(Self(Arc::new(Compiled {
            source: (source, ignores_case),
            regex,
            caches: Mutex::default(),
        })))
    }

    /// The number of its groups.
    pub(super) fn groups(&self) -> usize {
        self.0.regex.captures_len() - 1
    }

    /// Parses a replacement, in which `\1` is a group and `\\` a backslash.
    pub(super) fn replacement(&self, expr: &Expr) -> Result<Vec<Piece>, Problem> {
        let (mut rest, mut pieces) = (constant(expr)?, Vec::new());
        while let Some((before, after)) = rest.split_once('\\') {
            let escaped = match after.bytes().next() {
                Some(b'\\') => Piece::Text("\\".to_owned()),
                Some(digit @ b'0'..=b'9') if usize::from(digit - b'0') <= self.groups() => {
                    Piece::Group((digit - b'0').into())
                }
                _ => {
                    return expr
                        .problem("a backslash must come before another, or a group's number");
                }
            };
            pieces.extend([Piece::Text(before.to_owned()), escaped]);
            rest = &after[1..];
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(pieces)
    }

    /// Lends `work` a matcher.
    pub(super) fn with_matcher<T>(&self, work: impl FnOnce(&mut Matcher<'_>) -> T) -> T {
        let Compiled { regex, caches, .. } = &*self.0;
        let cache = caches.lock().pop().unwrap_or_else(|| regex.create_cache());
        let mut matcher = Matcher { regex, cache, captures: regex.create_captures() };
        let result = work(&mut matcher);
        caches.lock().push(matcher.cache);
        result
    }
}

const ANY_TEXT: &str = "(?s:.*)";

pub(super) struct Matcher<'a> {
    regex: &'a Regex,
    cache: Cache,
    captures: Captures,
}

impl Matcher<'_> {
    #[inline]
    pub(super) fn is_match(&mut self, text: &[u8]) -> bool {
        self.regex.search_half_with(&mut self.cache, &Input::new(text).earliest(true)).is_some()
    }

    /// Finds the next match of `searcher`, whose groups [`group`](Self::group) then gives.
    pub(super) fn next(&mut self, searcher: &mut Searcher<'_>) -> Option<Match> {
        searcher.advance(|input| {
            self.regex.search_captures_with(&mut self.cache, input, &mut self.captures);
            Ok(self.captures.get_match())
        })
    }

    /// A group of the last match in `text`. It is empty if there was no match.
    pub(super) fn group<'t>(&self, group: usize, text: &'t [u8]) -> &'t [u8] {
        self.captures.get_group(group).map_or(&[], |span| &text[span])
    }
}

fn constant(expr: &Expr) -> Result<&str, Problem> {
    expr.as_text_constant().map_or_else(|| expr.problem("this must be text in single quotes"), Ok)
}

fn explain(error: &BuildError) -> String {
    let Some(syntax) = error.syntax_error().map(ToString::to_string) else {
        return format!(
            "this pattern is too large: it may compile to {} MiB",
            MAX_COMPILED_BYTES >> 20
        );
    };
    let reason = syntax.rsplit_once("error: ").map_or(&*syntax, |(_, reason)| reason);
    format!("this is not a regular expression: {reason}")
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.source == other.0.source
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.source.fmt(f)
    }
}
