//! Whether bytes that were written in one shape mean the same in another.

use std::collections::HashSet;
use std::fmt;

use super::{Child, Kind, Node, Shape};

/// One place in which a type has changed since it was stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The place, such as `accumulator.visits[].count`.
    pub place: String,
    /// What was stored there.
    pub stored: String,
    /// What the type has there.
    pub current: String,
}

impl Shape {
    /// The places in which this shape cannot read what was written as `stored`. Each starts with
    /// `name`. An enum may have gained variants at its end.
    pub fn mismatches(&self, stored: &Self, name: &str) -> Vec<Mismatch> {
        let mut comparison =
            Comparison { stored, current: self, seen: HashSet::new(), mismatches: Vec::new() };
        comparison.nodes(name, Some(0), Some(0));
        comparison.mismatches
    }

    fn node(&self, index: Option<usize>) -> Option<&Node> {
        self.nodes.get(index?)
    }

    fn kind_of(&self, child: &Child) -> String {
        self.node(child.node).map_or("present".to_owned(), |node| node.kind.to_string())
    }
}

struct Comparison<'a> {
    stored: &'a Shape,
    current: &'a Shape,
    /// Each pair of nodes is entered once, so that the comparison of recursive types ends.
    seen: HashSet<[Option<usize>; 2]>,
    mismatches: Vec<Mismatch>,
}

impl Comparison<'_> {
    fn nodes(&mut self, place: &str, stored: Option<usize>, current: Option<usize>) {
        let (Some(old), Some(new)) = (self.stored.node(stored), self.current.node(current)) else {
            return;
        };
        if old.kind != new.kind {
            return self.report(place, &old.kind, &new.kind);
        }
        if !self.seen.insert([stored, current]) {
            return;
        }
        if matches!(old.kind, Kind::Struct | Kind::Enum) && !self.members_agree(place, old, new) {
            return;
        }
        for (at, (old_child, new_child)) in old.children.iter().zip(&new.children).enumerate() {
            self.nodes(&old.kind.place_of(place, at, old_child), old_child.node, new_child.node);
        }
    }

    /// Checks that each stored field or variant has kept its name and position, and reports if not.
    fn members_agree(&mut self, place: &str, old: &Node, new: &Node) -> bool {
        let is_enum = old.kind == Kind::Enum;
        let (old_len, new_len) = (old.children.len(), new.children.len());
        let is_aligned = old.children.iter().zip(&new.children).all(|(a, b)| a.is_same_member(b));
        if is_aligned && (new_len == old_len || is_enum && new_len > old_len) {
            return true;
        }

        let reported = self.mismatches.len();
        let lacks = |node: &Node, member| !node.children.iter().any(|it| it.is_same_member(member));
        if !is_enum {
            for field in old.children.iter().filter(|field| lacks(new, field)) {
                self.report(
                    old.kind.place_of(place, 0, field),
                    self.stored.kind_of(field),
                    "absent",
                );
            }
            for field in new.children.iter().filter(|field| lacks(old, field)) {
                self.report(
                    new.kind.place_of(place, 0, field),
                    "absent",
                    self.current.kind_of(field),
                );
            }
        }
        if self.mismatches.len() == reported {
            let members = if is_enum { "list of variants" } else { "order of fields" };
            self.report(format!("the {members} of {place}"), old.names(), new.names());
        }
        false
    }

    fn report(&mut self, place: impl ToString, stored: impl ToString, current: impl ToString) {
        let [place, stored, current] = [place.to_string(), stored.to_string(), current.to_string()];
        self.mismatches.push(Mismatch { place, stored, current });
    }
}

impl Node {
    fn names(&self) -> String {
        format!("({})", Vec::from_iter(self.children.iter().map(Child::name)).join(", "))
    }
}

impl Child {
    fn name(&self) -> String {
        self.names.join("|")
    }

    fn is_same_member(&self, other: &Self) -> bool {
        self.names.iter().any(|name| other.names.contains(name))
    }
}

impl Kind {
    /// How messages name the child at position `at` of a type at `place`.
    fn place_of(&self, place: &str, at: usize, child: &Child) -> String {
        match self {
            Self::Primitive(_) | Self::Option => place.to_owned(),
            Self::Sequence => format!("{place}[]"),
            Self::Map => format!("{place}.{}[]", if at == 0 { "keys" } else { "values" }),
            Self::Tuple(_) => format!("{place}.{at}"),
            Self::Struct => format!("{place}.{}", child.name()),
            Self::Enum => format!("{place}::{}", child.name()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Primitive(name) => name,
            Self::Option => "an option",
            Self::Sequence => "a sequence",
            Self::Map => "a map",
            Self::Tuple(len) => return write!(f, "a tuple or array of {len}"),
            Self::Struct => "a struct",
            Self::Enum => "an enum",
        })
    }
}
