//! The variables of web servers that are known: their columns, and what they may hold.

use super::tokens::Variable;
use super::{Column, Part};
use crate::input::log::template::Shape::{self, Decimal, Digits, Request, Text, Value, Words};

/// Each variable by its name in nginx, its column if that has another name, and its shape. If a
/// format has two variables for one column, the earlier row gets it and the other keeps its name.
const KNOWN: [(&str, Option<&str>, Shape); 28] = [
    ("remote_addr", Some("client"), Words(1)),
    ("remote_user", Some("user"), Text),
    ("time_iso8601", Some("time"), Words(1)),
    ("time_local", Some("time"), Words(2)),
    ("msec", Some("time"), Decimal),
    ("request_method", Some("method"), Words(1)),
    ("request_uri", Some("path"), Value),
    ("uri", Some("path"), Value),
    ("request", None, Request),
    ("status", None, Digits),
    ("body_bytes_sent", Some("bytes"), Digits),
    ("bytes_sent", Some("bytes"), Digits),
    ("http_referer", Some("referrer"), Text),
    ("http_user_agent", Some("agent"), Text),
    ("server_name", Some("vhost"), Words(1)),
    ("host", Some("vhost"), Words(1)),
    ("server_port", Some("port"), Digits),
    ("remote_port", None, Digits),
    ("identity", None, Words(1)),
    ("server_addr", None, Words(1)),
    ("server_protocol", None, Words(1)),
    ("request_length", None, Digits),
    ("request_time", None, Decimal),
    ("request_time_ms", None, Digits),
    ("request_time_us", None, Digits),
    ("connection", None, Digits),
    ("connection_requests", None, Digits),
    ("pid", None, Digits),
];

fn row(variable: &Variable) -> Option<usize> {
    KNOWN.iter().position(|(name, ..)| *name == variable.meaning)
}

pub(super) fn shape(variable: &Variable) -> Shape {
    match (&variable.pattern, row(variable)) {
        (Some(pattern), _) => Words(super::apache::words_of_time(pattern)),
        (None, Some(row)) => KNOWN[row].2,
        (None, None) if variable.meaning.contains("http_") => Text,
        (None, None) => Value,
    }
}

/// The columns of a format that has these `variables`.
pub(super) fn columns(variables: &[Variable]) -> Vec<Column> {
    let owner = |column: &str| {
        let rows = variables.iter().enumerate().filter_map(|(slot, it)| Some((row(it)?, slot)));
        rows.filter(|&(row, _)| KNOWN[row].1 == Some(column)).min().map(|(_, slot)| slot)
    };
    let mut columns: Vec<Column> = Vec::new();
    for (slot, variable) in variables.iter().enumerate() {
        let Variable { name, meaning, spelling, pattern } = variable;
        let ours = row(variable).and_then(|row| KNOWN[row].1).filter(|it| owner(it) == Some(slot));
        let parts = [("method", Part::Method), ("path", Part::Path)];
        let parts = parts.into_iter().filter(|it| meaning == "request" && owner(it.0).is_none());
        let whole = (ours.unwrap_or(name), Part::Whole);
        for (wanted, part) in parts.chain([whole]) {
            let is_free = |name: &String| columns.iter().all(|column| column.name != *name);
            let numbered = (2..).map(|number| format!("{wanted}_{number}"));
            let aliases = [name, meaning, spelling].map(String::clone);
            columns.push(Column {
                name: [wanted.to_owned()]
                    .into_iter()
                    .chain(numbered)
                    .find(is_free)
                    .unwrap_or_default(),
                aliases: if matches!(part, Part::Whole) { aliases.into() } else { Vec::new() },
                slot,
                part,
                pattern: pattern.clone(),
            });
        }
    }
    columns
}
