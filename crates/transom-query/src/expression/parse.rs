//! From text to sqlparser's syntax tree.
//!
//! SQL has hundreds of keywords, and columns are often called `user`, `date` or `end`. So the tokens
//! are edited before they are parsed: a word is a keyword only where our grammar has a use for it.

use std::any::TypeId;
use std::panic::resume_unwind;
use std::thread;

use sqlparser::ast;
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Word};
use transom_io::same_name;

use super::Problem;
use super::functions::is_function;

const MAX_BYTES: usize = 64 << 10;
/// A chain of operators makes a tree as deep as it is long, and dropping the tree recurses.
const MAX_WORDS_AND_OPERATORS: usize = 2000;
const MAX_NESTING: usize = 32;
/// Unoptimized, sqlparser takes about 100 KiB of stack for each level of its recursion.
const PARSER_STACK: usize = 32 << 20;
/// The most tokens that a column's name may have, if it is written without quotes.
const MAX_TOKENS_OF_NAME: usize = 16;

/// DuckDB's operators, with none of its other syntax.
#[derive(Debug)]
struct Sql;

impl Dialect for Sql {
    /// The tokenizer asks for this before it takes `//` as one operator.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    fn allow_extract_single_quotes(&self) -> bool {
        true
    }

    /// By default, `||` would bind as tightly as `*`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let is_concat = parser.peek_token_ref().token == Token::StringConcat;
        is_concat.then(|| Ok(self.prec_value(Precedence::PgOther)))
    }
}

/// Parses `text`. Any of the `columns` can be named without quotes, even one such as `c-ip`.
pub(crate) fn parse(text: &str, columns: &[String]) -> Result<ast::Expr, Problem> {
    let start = Location::new(1, 1);
    if text.len() > MAX_BYTES {
        return Err(Problem::new(start, "an expression may have at most 64 KiB"));
    }
    let tokens = Tokenizer::new(&Sql, text).tokenize_with_location();
    let tokens =
        tokens.map_err(|error| Problem::new(error.location, lower_first(&error.message)))?;
    let end = tokens.last().map_or(start, |last| last.span.end);
    let mut tokens = join_names(&tokens, columns);
    check_size(&tokens)?;
    demote_keywords(&mut tokens)?;

    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(PARSER_STACK);
        let thread = thread.spawn_scoped(scope, move || parse_tokens(tokens, end));
        let thread = thread
            .map_err(|error| Problem::new(start, format!("no thread can parse this: {error}")))?;
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn parse_tokens(tokens: Vec<TokenWithSpan>, end: Location) -> Result<ast::Expr, Problem> {
    let parser = Parser::new(&Sql).with_recursion_limit(4 * MAX_NESTING);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let tree = parser.parse_expr().map_err(|error| explain(error, end))?;
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(tree),
        TokenWithSpan { token: Token::Word(Word { keyword: Keyword::AS, .. }), span } => {
            Err(Problem::new(span, "a name goes first, as in total=sum(bytes)"))
        }
        TokenWithSpan { token, span } => {
            Err(Problem::new(span, format!("expected an operator or the end, found: {token}")))
        }
    }
}

/// Makes one token of each run that spells one of the `columns`, and drops the white space.
fn join_names(mut tokens: &[TokenWithSpan], columns: &[String]) -> Vec<TokenWithSpan> {
    let mut joined = Vec::new();
    while let [first, ..] = tokens {
        let is_call = matches!(tokens, [_, next, ..] if next.token == Token::LParen)
            && is_function(&first.to_string());
        let may_start_name = !is_call && !is_value(first) && !is_space(first);
        let (mut text, mut longest) = (String::new(), (1, first.token.clone()));
        for (i, token) in tokens.iter().take(MAX_TOKENS_OF_NAME).enumerate() {
            text += &token.to_string();
            if may_start_name && i > 0 && columns.iter().any(|name| same_name(name, &text)) {
                longest = (i + 1, Token::make_word(&text, Some('"')));
            }
        }
        joined.extend((!is_space(first)).then(|| TokenWithSpan::new(longest.1, first.span)));
        tokens = &tokens[longest.0..];
    }
    joined
}

fn is_value(token: &TokenWithSpan) -> bool {
    matches!(token.token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma)
}

fn is_space(token: &TokenWithSpan) -> bool {
    matches!(token.token, Token::Whitespace(_))
}

/// sqlparser has a limit on recursion too, but backtracks after it has met that.
fn check_size(tokens: &[TokenWithSpan]) -> Result<(), Problem> {
    if let Some(excess) = tokens.iter().filter(|it| !is_value(it)).nth(MAX_WORDS_AND_OPERATORS) {
        let reason =
            format!("an expression may have {MAX_WORDS_AND_OPERATORS} words and operators");
        return Err(Problem::new(excess.span, reason));
    }
    let (mut depth, mut prefixes) = (0_usize, 0);
    for TokenWithSpan { token, span } in tokens {
        match token {
            Token::LParen | Token::Word(Word { keyword: Keyword::CASE, .. }) => depth += 1,
            Token::RParen | Token::Word(Word { keyword: Keyword::END, .. }) => {
                depth = depth.saturating_sub(1)
            }
            _ => {}
        }
        let is_prefix = matches!(
            token,
            Token::Minus | Token::Plus | Token::Word(Word { keyword: Keyword::NOT, .. })
        );
        prefixes = if is_prefix { prefixes + 1 } else { 0 };
        if depth.max(prefixes) > MAX_NESTING {
            return Err(Problem::new(*span, too_deep()));
        }
    }
    Ok(())
}

fn too_deep() -> String {
    format!("an expression may be nested {MAX_NESTING} deep")
}

fn demote_keywords(tokens: &mut [TokenWithSpan]) -> Result<(), Problem> {
    use Keyword::*;

    let keyword = |token: Option<&TokenWithSpan>| match token.map(|it| &it.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => NoKeyword,
    };
    let mut open_cases = 0;
    for i in 0..tokens.len() {
        let back = |steps: usize| tokens.get(i.wrapping_sub(steps));
        let (before, after) = (back(1).map(|it| &it.token), tokens.get(i + 1).map(|it| &it.token));
        let follows_operand = match before {
            Some(Token::Word(word)) => {
                matches!(word.keyword, NoKeyword | END | NULL | TRUE | FALSE)
            }
            Some(Token::Number(..) | Token::SingleQuotedString(_) | Token::RParen) => true,
            _ => false,
        };
        let is_keyword = match keyword(back(0)) {
            _ if before == Some(&Token::Period) => false,
            _ if tokens[i].token == Token::Overlap => {
                return Err(Problem::new(tokens[i].span, "conditions are joined by AND"));
            }
            AND | OR | NOT | NULL | TRUE | FALSE | CASE => true,
            IS | AS | FILTER | ESCAPE | WHEN | THEN | ELSE => {
                follows_operand || keyword(back(1)) == CASE
            }
            IN | BETWEEN | LIKE | ILIKE => {
                follows_operand || (keyword(back(1)) == NOT && after.is_some())
            }
            END => follows_operand && open_cases > 0,
            FROM => follows_operand || keyword(back(1)) == DISTINCT,
            WHERE => keyword(back(2)) == FILTER,
            DISTINCT if matches!(keyword(back(1)), IS | NOT) => true,
            DISTINCT => back(2).is_some_and(|it| same_name(&it.to_string(), "count")),
            CAST | TRY_CAST | EXTRACT => after == Some(&Token::LParen),
            DATE | TIMESTAMP | TIMESTAMPTZ => matches!(after, Some(Token::SingleQuotedString(_))),
            PRECISION => keyword(back(1)) == DOUBLE,
            DOUBLE => keyword(tokens.get(i + 1)) == PRECISION,
            SELECT if matches!(after, Some(Token::Word(_) | Token::Mul | Token::Number(..))) => {
                return Err(Problem::new(tokens[i].span, "there are no subqueries"));
            }
            OVER if before == Some(&Token::RParen) => {
                return Err(Problem::new(
                    tokens[i].span,
                    "the job's windows take the place of OVER",
                ));
            }
            INTERVAL if matches!(after, Some(Token::SingleQuotedString(_) | Token::Number(..))) => {
                let reason = "there are no intervals; the difference of two times is in seconds";
                return Err(Problem::new(tokens[i].span, reason));
            }
            _ => false,
        };
        if let Token::Word(word) = &mut tokens[i].token {
            match word.keyword {
                _ if !is_keyword => word.keyword = NoKeyword,
                CASE => open_cases += 1,
                END => open_cases -= 1,
                _ => {}
            }
        }
    }
    Ok(())
}

/// sqlparser gives the place only as the last words of its message, and none for the `end`.
fn explain(error: ParserError, end: Location) -> Problem {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return Problem::new(Location::new(1, 1), too_deep());
    };
    let located = message.rsplit_once(" at Line: ").and_then(|(reason, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((reason, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (reason, place) = located.unwrap_or((&message, end));
    let reason = reason.replacen("Expected:", "Expected", 1).replace("found: EOF", "found the end");
    Problem::new(place, lower_first(&reason))
}

fn lower_first(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}
