//! Cuts a format string into fixed text and variables.

use std::sync::LazyLock;

use regex::Regex;

use super::apache;

pub(super) enum Token {
    Text(String),
    Variable(Variable),
}

pub(super) struct Variable {
    /// The name of its column, unless it is known by another.
    pub(super) name: String,
    /// The name of the variable of nginx that holds the same.
    pub(super) meaning: String,
    /// How the format string has it.
    pub(super) spelling: String,
    /// The strftime pattern, if it is a time that has one.
    pub(super) pattern: Option<String>,
}

impl Variable {
    pub(super) fn new(name: &str, spelling: &str) -> Self {
        let (name, spelling) = (name.to_owned(), spelling.to_owned());
        Self { meaning: name.clone(), name, spelling, pattern: None }
    }
}

static NGINX_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$(?:\{([[:word:]]+)\}|([[:word:]]+))"));

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Parses the format string of either server.
pub(super) fn parse(given: &str) -> Result<Vec<Token>, String> {
    let format = unescape(&unquote(given));
    let format = format.trim_end_matches(['\n', '\r']);
    if format.contains('\n') {
        return Err("it has a line break, and a row must be one line".to_owned());
    }
    let is_nginx = NGINX_VARIABLE.is_match(format);
    Ok(join_neighbours(if is_nginx { of_nginx(format) } else { apache::tokens(format)? }))
}

/// The format itself, if `given` has the quotes or the whole statement of a configuration file.
fn unquote(given: &str) -> String {
    let text = given.trim();
    let is_statement = ["log_format", "LogFormat"].iter().any(|word| text.starts_with(word));
    // A format may itself start with a quote, as in `"$request" $status`.
    let strings = pattern(r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#);
    let is_only_strings = strings.replace_all(text, "").trim_end_matches(';').trim().is_empty();
    let is_quoted = is_only_strings && (text.starts_with('\'') || text.contains(r#"\""#));
    if !is_statement && !is_quoted {
        return given.to_owned();
    }
    strings.captures_iter(text).map(|string| string.extract::<1>().1[0]).collect()
}

/// Resolves the escapes that both servers have in their configuration.
fn unescape(format: &str) -> String {
    let resolve = |escape: &regex::Captures<'_>| match &escape[1] {
        "t" => "\t".to_owned(),
        "n" => "\n".to_owned(),
        "r" => "\r".to_owned(),
        other => other.to_owned(),
    };
    pattern(r#"\\([tnr"'\\])"#).replace_all(format, resolve).into_owned()
}

pub(super) fn of_nginx(format: &str) -> Vec<Token> {
    let (mut tokens, mut end) = (Vec::new(), 0);
    for variable in NGINX_VARIABLE.captures_iter(format) {
        let (spelling, [name]) = variable.extract();
        let start = variable.get_match().start();
        tokens.push(Token::Text(format[end..start].to_owned()));
        tokens.push(Token::Variable(Variable::new(name, spelling)));
        end = start + spelling.len();
    }
    tokens.push(Token::Text(format[end..].to_owned()));
    tokens
}

/// Makes one variable of those that have no text between them, unless the second is a path, which
/// starts at a slash.
fn join_neighbours(tokens: Vec<Token>) -> Vec<Token> {
    let is_path = |variable: &Variable| matches!(&*variable.meaning, "uri" | "request_uri");
    let mut joined = Vec::new();
    for token in tokens {
        match (joined.last_mut(), token) {
            (_, Token::Text(text)) if text.is_empty() => {}
            (Some(Token::Variable(first)), Token::Variable(second)) if !is_path(&second) => {
                let is_query = matches!(&*second.meaning, "is_args" | "args" | "query_string");
                let name = match is_path(first) && is_query {
                    true => "request_uri".to_owned(),
                    false => format!("{}_{}", first.name, second.name),
                };
                *first = Variable::new(&name, &[&*first.spelling, &second.spelling].concat());
            }
            (_, token) => joined.push(token),
        }
    }
    joined
}
