//! The access logs of Apache and nginx:
//!
//! ```text
//! [VHOST[:PORT]] CLIENT IDENTITY USER [TIME] "REQUEST" STATUS BYTES ["REFERRER" "AGENT"] [MORE...]
//! ```
//!
//! A server can be configured to write other fields. A line with extra fields before or between
//! these is a bad row, because its cells would land in the wrong columns.

use memchr::{memchr_iter, memrchr};

use super::closing_quote;
use crate::Hint;
use crate::batch::Span;
use crate::input::grid::{Grid, lines};

const COLUMNS: [&str; 11] = [
    "client", "user", "time", "method", "path", "status", "bytes", "referrer", "agent", "vhost",
    "port",
];
/// The index of the first of the columns that only Apache's `vhost_combined` has.
const VHOST: usize = 9;

/// The columns of a log that starts with `head`.
pub(in crate::input) fn columns(head: &[u8], newline: u8) -> Vec<String> {
    let mut rows = lines(head, newline).filter_map(|(_, line)| cells(line).ok()).peekable();
    let has_vhost = rows.peek().is_none() || rows.any(|cells| !cells[VHOST].is_empty());
    let names = if has_vhost { &COLUMNS[..] } else { &COLUMNS[..VHOST] };
    names.iter().map(|&name| name.to_owned()).collect()
}

/// Whether `line` has the time, the request and the status of an access log, whatever else it has.
pub(in crate::input) fn resembles(line: &[u8]) -> bool {
    Parts::of(line).is_some()
}

pub(in crate::input) fn split(bytes: &[u8], newline: u8, fields: &[usize], grid: &mut Grid) {
    for (record, line) in lines(bytes, newline) {
        match cells(line) {
            Ok(cells) => grid.push(record, fields.iter().map(|&i| Span::locate(cells[i], bytes))),
            Err(why) => grid.mark_bad(
                record,
                format!("is not in the common or combined log format{why}"),
                Some(Hint::LogFormat),
            ),
        }
    }
}

/// A line, cut around the fields that every access log has.
struct Parts<'a> {
    head: &'a [u8],
    time: &'a [u8],
    request: &'a [u8],
    status: &'a [u8],
    tail: &'a [u8],
}

impl<'a> Parts<'a> {
    /// Splits `line`. The time is found from the request's opening quote, because a user name may
    /// contain brackets and spaces but no unescaped quote.
    #[inline]
    fn of(line: &'a [u8]) -> Option<Self> {
        let quote = memchr_iter(b'"', line).find(|&at| line[..at].ends_with(b"] "))?;
        let bracket = memrchr(b'[', &line[..quote])?;
        let (request, rest) = quoted(&line[quote..])?;
        let (status, tail) = word(rest);
        let (head, time) = (line[..bracket].trim_ascii_end(), &line[bracket + 1..quote - 2]);
        (status.len() == 3 && is_digits(status)).then_some(Self {
            head,
            time,
            request,
            status,
            tail,
        })
    }
}

/// The [`COLUMNS`] of a line, or why it has none. Text keeps the server's escapes.
#[inline]
fn cells(line: &[u8]) -> Result<[&[u8]; 11], &'static str> {
    let Parts { head, time, request, status, tail } = Parts::of(line).ok_or("")?;
    let none = &line[..0];
    let ([vhost, port], [client, user]) = match client_and_user(head) {
        Some(who) => ([none; 2], who),
        None => {
            let (vhost, rest) = word(head);
            let cells = vhost_and_port(vhost).zip(client_and_user(rest));
            cells.ok_or(": before its time, it has other fields than one client and a user")?
        }
    };
    let [bytes, referrer, agent] = size_and_headers(tail)
        .ok_or(": after its status, it has other fields than a size, a referrer and an agent")?;
    let (method, path) = method_and_path(request);
    let cells = [client, user, time, method, path, status, bytes, referrer, agent, vhost, port];
    Ok(cells.map(|cell| if cell == b"-" { none } else { cell }))
}

/// A request that is not HTTP has no method, and its whole text counts as the path.
#[inline]
pub(super) fn method_and_path(request: &[u8]) -> (&[u8], &[u8]) {
    match word(request) {
        (all, []) => (&all[..0], all),
        (method, rest) => match rest.iter().rposition(|&byte| byte == b' ') {
            Some(at) if rest[at..].starts_with(b" HTTP/") => (method, &rest[..at]),
            _ => (method, rest),
        },
    }
}

#[inline]
fn client_and_user(head: &[u8]) -> Option<[&[u8]; 2]> {
    let (client, rest) = word(head);
    let (identity, user) = word(rest);
    let fits = match (identity, user) {
        (_, []) => false,
        (b"-", b"-") => true,
        // A name may have spaces, but a lone dash among its words is another field.
        (b"-", _) => !user.split(|&byte| byte == b' ').any(|word| word == b"-"),
        _ => !user.contains(&b' ') && !is_ipv4(identity) && !identity.contains(&b':'),
    };
    (fits && is_client(client)).then_some([client, user])
}

/// Whether `word` is one address or name. A list of proxies is not, and neither is an address
/// behind the file name that `grep` puts before it.
#[inline]
fn is_client(word: &[u8]) -> bool {
    if !word.iter().any(|byte| matches!(byte, b':' | b',' | b'|')) {
        return true;
    }
    let address = word.split(|&byte| byte == b'%').next().unwrap_or(word);
    let is_ipv6 = address.iter().filter(|&&byte| byte == b':').count() >= 2
        && address.iter().all(|byte| byte.is_ascii_hexdigit() || b":.[]".contains(byte));
    is_ipv6 || word == b"unix:" || split_port(word).is_some_and(|[host, _]| is_ipv4(host))
}

/// Splits `word` into a virtual host and a port. Without a port, only a domain name counts as a
/// virtual host, because an address may be the client.
fn vhost_and_port(word: &[u8]) -> Option<[&[u8]; 2]> {
    let is_name = word.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(byte));
    let is_domain = is_name && word.contains(&b'.') && !is_ipv4(word);
    split_port(word).or(is_domain.then_some([word, &word[..0]]))
}

fn split_port(word: &[u8]) -> Option<[&[u8]; 2]> {
    let colon = word.iter().position(|&byte| byte == b':')?;
    Some([&word[..colon], &word[colon + 1..]]).filter(|[_, port]| is_digits(port))
}

/// The size, the referrer and the agent. Later fields are ignored, such as the last one of nginx's
/// `main` format.
#[inline]
fn size_and_headers(tail: &[u8]) -> Option<[&[u8]; 3]> {
    let (bytes, rest) = word(tail);
    if bytes != b"-" && !is_digits(bytes) {
        return None;
    }
    if !rest.contains(&b'"') {
        return Some([bytes, &rest[..0], &rest[..0]]);
    }
    let (referrer, rest) = quoted(rest)?;
    Some([bytes, referrer, quoted(rest)?.0])
}

fn is_ipv4(word: &[u8]) -> bool {
    word.split(|&byte| byte == b'.').map(is_digits).eq([true; 4])
}

#[inline]
fn is_digits(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

/// The first word of `text`, and what follows the space after it.
#[inline]
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) =
        text.split_at(text.iter().position(|&byte| byte == b' ').unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// The quoted field that `text` starts with, and what follows the space after it.
#[inline]
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b"\"")?;
    let close = closing_quote(text)?;
    let rest = &text[close + 1..];
    let ends_field = rest.first().is_none_or(u8::is_ascii_whitespace);
    ends_field.then(|| (&text[..close], rest.trim_ascii_start()))
}
