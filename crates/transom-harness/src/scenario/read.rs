//! Parsing the scenarios in a file, and recovering from malformed ones.

use std::str::FromStr;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Scenario;

/// Text that is not a scenario.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct ReadError {
    /// The scenario's `id` if it could be read, and otherwise `line N`.
    pub id: String,
    /// The line on which the text starts, from 1.
    pub line: usize,
    /// Whether the text is valid JSON.
    pub is_json: bool,
    /// What is wrong.
    pub reason: String,
}

impl FromStr for Scenario {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(json)
    }
}

/// Parses the scenarios in `json`. They may be one per line, spread over several lines, or in an
/// array.
///
/// After malformed JSON, parsing resumes at the next line that starts with `{`.
pub fn read(json: &[u8]) -> impl Iterator<Item = Result<Scenario, ReadError>> {
    let (mut line, mut counted) = (1, 0);
    values(json).map(move |(start, value)| {
        line += json[counted..start].iter().filter(|&&byte| byte == b'\n').count();
        counted = start;
        let name = |id: Option<String>| {
            id.filter(|id| !id.is_empty()).unwrap_or_else(|| format!("line {line}"))
        };
        let is_json = value.is_ok();
        match value.and_then(|value| value.get().parse::<Scenario>()) {
            Ok(mut scenario) => {
                scenario.id = name(Some(scenario.id));
                Ok(scenario)
            }
            Err(error) => {
                let id = name(id_of(&json[start..]));
                Err(ReadError { id, line, is_json, reason: reason(&error, is_json) })
            }
        }
    })
}

type Value<'a> = serde_json::Result<&'a RawValue>;

/// Each top-level value or element of a top-level array, and where it starts.
fn values(json: &[u8]) -> impl Iterator<Item = (usize, Value<'_>)> {
    let offset = |value: &RawValue| value.get().as_ptr().addr() - json.as_ptr().addr();
    let mut rest = json;
    let top_level = std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let start = json.len() - rest.len();
        let value: Value<'_> = serde_json::Deserializer::from_slice(rest).into_iter().next()?;
        let next_object = || rest.windows(2).position(|pair| pair == b"\n{").unwrap_or(rest.len());
        rest = &rest[value.as_ref().map_or_else(|_| next_object(), |value| value.get().len())..];
        Some((start, value))
    });
    top_level.flat_map(move |(start, value)| {
        let items = value.as_ref().ok().and_then(|it| Vec::<&RawValue>::deserialize(*it).ok());
        match items {
            Some(items) => items.into_iter().map(|item| (offset(item), Ok(item))).collect(),
            None => vec![(start, value)],
        }
    })
}

fn id_of(json: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Named {
        id: String,
    }
    let named = Named::deserialize(&mut serde_json::Deserializer::from_slice(json));
    named.ok().map(|named| named.id)
}

/// serde_json's message without its position, which counts from the scenario and not the file.
fn reason(error: &serde_json::Error, is_json: bool) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let prefix = if is_json { "" } else { "this is not JSON: " };
    format!("{prefix}{}", error.to_string().trim_end_matches(&position))
}
