//! What stays the same from one JSON row to the next.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, nests_deeper};
use crate::batch::Span;
use crate::error::quoted;
use crate::input::options::same_name;

/// A line with its values taken out. Any valid values in their place give valid JSON.
pub(super) struct Shape {
    pub(super) slots: Vec<Slot>,
    pub(super) end: Literal,
    pub(super) lacks_columns: bool,
}

/// The place of a value that is not an object.
pub(super) struct Slot {
    pub(super) before: Literal,
    pub(super) column: Option<usize>,
    pub(super) depth: usize,
}

impl Shape {
    pub(super) fn learn(line: &[u8], names: &[String]) -> Result<Self, String> {
        let leaves = leaves(line)?;
        let mut from = 0;
        let mut slot = |leaf: &Leaf| {
            let before = Literal::new(
                &line[std::mem::replace(&mut from, leaf.span.end())..leaf.span.start()],
            );
            Slot { before, column: None, depth: leaf.depth }
        };
        let mut slots: Vec<Slot> = leaves.iter().map(&mut slot).collect();
        let mut lacks_columns = false;
        for (column, name) in names.iter().enumerate() {
            let exact = leaves.iter().rposition(|leaf| leaf.path == *name);
            let loose = |leaf: &Leaf| same_name(&leaf.path, name) && !names.contains(&leaf.path);
            let is_inside = |leaf: &&Leaf| {
                leaf.depth > 1
                    && leaf.path.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
            };
            if let Some(i) = exact.or_else(|| leaves.iter().rposition(loose)) {
                slots[i].column = Some(column);
            } else if let Some(leaf) = leaves.iter().find(is_inside) {
                let (name, inner) = (quoted(name), quoted(&leaf.path));
                return Err(format!(
                    "has an object in {name}; name a field of it, such as {inner}"
                ));
            } else {
                lacks_columns = true;
            }
        }
        Ok(Self { slots, end: Literal::new(&line[from..]), lacks_columns })
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().filter_map(|slot| slot.column)
    }
}

/// Text that must be there.
pub(super) struct Literal {
    text: Box<[u8]>,
    /// The first 16 bytes, and a mask of those that count, for comparing in one step.
    head: (u128, u128),
}

impl Literal {
    fn new(text: &[u8]) -> Self {
        let (mut head, mut mask, length) = ([0; 16], [0; 16], text.len().min(16));
        head[..length].copy_from_slice(&text[..length]);
        mask[..length].fill(u8::MAX);
        Self { text: text.into(), head: (u128::from_ne_bytes(head), u128::from_ne_bytes(mask)) }
    }

    /// The position after the text, if it stands at `at`.
    #[inline(always)]
    pub(super) fn skip(&self, bytes: &[u8], at: usize) -> Option<usize> {
        let is_there = match bytes[at..].first_chunk() {
            Some(&lane) if self.text.len() <= 16 => {
                u128::from_ne_bytes(lane) & self.head.1 == self.head.0
            }
            _ => bytes[at..].starts_with(&self.text),
        };
        is_there.then_some(at + self.text.len())
    }
}

/// The dotted names of the fields of a line, or none if it is not valid.
pub(in crate::input) fn field_names(line: &[u8]) -> impl Iterator<Item = String> {
    leaves(line).unwrap_or_default().into_iter().map(|leaf| leaf.path)
}

struct Leaf {
    path: String,
    span: Span,
    depth: usize,
}

fn leaves(line: &[u8]) -> Result<Vec<Leaf>, String> {
    if nests_deeper(line, MAX_DEPTH) {
        return Err(format!("is nested more than {MAX_DEPTH} deep"));
    }
    let mut leaves = Vec::new();
    descend(line, line, "", 1, &mut leaves).map_err(|error| {
        let reason = error.to_string();
        let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
        format!("is not a valid JSON object: {reason:.120} at byte {}", error.column())
    })?;
    Ok(leaves)
}

fn descend(
    line: &[u8],
    object: &[u8],
    prefix: &str,
    depth: usize,
    leaves: &mut Vec<Leaf>,
) -> serde_json::Result<()> {
    for (Name(name), value) in serde_json::from_slice::<Fields<'_>>(object)?.0 {
        let (path, value) = ([prefix, name.trim()].concat(), value.get().as_bytes());
        if value.starts_with(b"{") {
            descend(line, value, &(path + "."), depth + 1, leaves)?;
        } else {
            leaves.push(Leaf { path, span: Span::locate(value, line), depth });
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// The fields of an object, unparsed and in order.
struct Fields<'a>(Vec<(Name<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
