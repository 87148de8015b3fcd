//! The layouts of JSON rows: the text between the values, which most rows share.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, nests_deeper};
use crate::batch::Span;
use crate::error::quoted;
use crate::input::grid::{Grid, has_no_column};
use crate::input::options::same_name;

/// How many transitions are kept for one field. Only objects that are used as maps have more.
const MAX_TRANSITIONS: usize = 24;

/// A state machine that is learned from the lines so far. Each field is a state, and each
/// transition is a text that has come between that field's value and the next value.
///
/// The meaning of a transition depends only on which objects are open after its field. So any path
/// from [`START`](Self::START) to the end of a line, with valid values between the transitions, is
/// valid JSON. Rows with optional fields therefore need not be learned in every combination.
pub(super) struct Shapes {
    pub(super) transitions: Vec<Vec<Transition>>,
    /// The index in `transitions` of each field, keyed by its path and its enclosing objects.
    fields: HashMap<(String, Vec<usize>), usize>,
}

pub(super) struct Transition {
    pub(super) text: Literal,
    /// The field whose value follows, or `None` at the end of the line.
    pub(super) field: Option<Field>,
}

/// A field whose value is not an object.
pub(super) struct Field {
    pub(super) index: usize,
    pub(super) depth: usize,
    pub(super) column: Option<usize>,
    /// Whether the field's name matches the column's in letter case too. Such a field takes
    /// precedence.
    pub(super) is_exact: bool,
}

impl Shapes {
    pub(super) const START: usize = 0;

    pub(super) fn new() -> Self {
        Self { transitions: vec![Vec::new()], fields: HashMap::new() }
    }

    /// Adds the transitions of `line`, and records in `grid` which of the columns `names` it has.
    pub(super) fn learn(
        &mut self,
        line: &[u8],
        names: &[String],
        grid: &mut Grid,
    ) -> Result<(), String> {
        let leaves = leaves(line)?;
        // A field such as `user` may be null in some rows, and hold the column `user.id` in others.
        let is_selected = |leaf: &&Leaf| {
            let is_within = |name: &str| {
                name.split_at_checked(leaf.path.len()).is_some_and(|(start, rest)| {
                    same_name(start, &leaf.path) && (rest.is_empty() || rest.starts_with('.'))
                })
            };
            names.iter().any(|name| is_within(name))
        };
        if let Some(leaf) = leaves.iter().find(|leaf| grid.is_exhaustive && !is_selected(leaf)) {
            return Err(has_no_column(&leaf.path));
        }
        let mut spans: Vec<_> = leaves.iter().map(|leaf| leaf.span).collect();
        spans.push(Span::new(line.len(), line.len()));
        let fields = leaves
            .into_iter()
            .map(|leaf| self.field(leaf, names))
            .collect::<Result<Vec<_>, _>>()?;
        self.transitions[Self::START].truncate(MAX_TRANSITIONS);
        for field in &fields {
            self.transitions[field.index].truncate(MAX_TRANSITIONS);
            field.column.inspect(|&column| grid.seen[column] = true);
        }
        let (mut after, mut from) = (Self::START, 0);
        for (span, field) in spans.into_iter().zip(fields.into_iter().map(Some).chain([None])) {
            let (text, transitions) = (&line[from..span.start()], &mut self.transitions[after]);
            (after, from) = (field.as_ref().map_or(Self::START, |field| field.index), span.end());
            if transitions.iter().all(|transition| *transition.text.text != *text) {
                transitions.push(Transition { text: Literal::new(text), field });
            }
        }
        Ok(())
    }

    fn field(&mut self, leaf: Leaf, names: &[String]) -> Result<Field, String> {
        let holds_leaf =
            |name: &&String| leaf.objects.iter().any(|&end| same_name(&leaf.path[..end], name));
        if let Some(name) = names.iter().find(holds_leaf) {
            let (name, inner) = (quoted(name), quoted(&leaf.path));
            return Err(format!("has an object in {name}; name a field of it, such as {inner}"));
        }
        let exact = names.iter().position(|name| *name == leaf.path);
        let column = exact.or_else(|| names.iter().position(|name| same_name(name, &leaf.path)));
        let depth = leaf.objects.len() + 1;
        let index = *self.fields.entry((leaf.path, leaf.objects)).or_insert_with(|| {
            self.transitions.push(Vec::new());
            self.transitions.len() - 1
        });
        Ok(Field { index, depth, column, is_exact: exact.is_some() })
    }
}

/// A fixed text that a line must match.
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

    /// The position after this text, if `bytes` has it at `at`.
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
pub(in crate::input) fn field_names(line: &[u8]) -> impl Iterator<Item = String> + use<> {
    leaves(line).unwrap_or_default().into_iter().map(|leaf| leaf.path)
}

/// The dotted names of the fields of an object with their values, or none if it is not valid.
pub(super) fn fields(object: &[u8]) -> Vec<(String, &[u8])> {
    let leaves = leaves(object).unwrap_or_default().into_iter();
    leaves.map(|leaf| (leaf.path, leaf.span.of(object))).collect()
}

struct Leaf {
    /// The names of the enclosing objects and of the field, joined by dots.
    path: String,
    /// The offset in `path` at which each enclosing object's name ends. The dots do not show this,
    /// because a name may contain dots.
    objects: Vec<usize>,
    span: Span,
}

fn leaves(line: &[u8]) -> Result<Vec<Leaf>, String> {
    if nests_deeper(line, MAX_DEPTH) {
        return Err(format!("is nested more than {MAX_DEPTH} deep"));
    }
    let mut leaves = Vec::new();
    descend(line, line, "", &[], &mut leaves).map_err(|error| {
        let reason = error.to_string();
        let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
        let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        let found = quoted(&rest[..rest.len().min(20)]);
        format!("is not a valid JSON object: {reason:.120} at byte {} ({found})", error.column())
    })?;
    Ok(leaves)
}

fn descend(
    line: &[u8],
    object: &[u8],
    prefix: &str,
    objects: &[usize],
    leaves: &mut Vec<Leaf>,
) -> serde_json::Result<()> {
    for (Name(name), value) in serde_json::from_slice::<Fields<'_>>(object)?.0 {
        let (path, value) = ([prefix, name.trim()].concat(), value.get().as_bytes());
        if value.starts_with(b"{") {
            let objects = [objects, &[path.len()]].concat();
            descend(line, value, &(path + "."), &objects, leaves)?;
        } else {
            leaves.push(Leaf { path, objects: objects.to_vec(), span: Span::locate(value, line) });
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
