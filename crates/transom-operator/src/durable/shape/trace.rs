//! Mapping a whole type, with one [`Probe`] for each child of each type within it.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::example::Examples;
use super::probe::{Findings, Probe, Request, Step};
use super::{Child, Kind, Node, Shape};

/// Reaching an element of a tuple takes an example of each one before it. Only arrays are longer
/// than this, and their elements are all alike.
const TRACED_ELEMENTS: usize = 64;

/// The shape of the type that `deserialize` reads.
pub(super) fn trace(deserialize: &dyn Fn(Probe<'_>)) -> Shape {
    let mut tracer = Tracer { deserialize, examples: Examples::default() };
    let root = tracer.probe(&[], None).request;
    let mut indices: HashMap<_, _> = root.iter().map(|root| (root.clone(), 0)).collect();
    let mut queue = VecDeque::from_iter(root.map(|root| (root, Vec::new())));
    let mut nodes = Vec::new();
    while let Some((request, path)) = queue.pop_front() {
        let mut children = Vec::new();
        for (names, step) in tracer.children(&request, &path) {
            let node = tracer.probe(&path, Some(step)).request.map(|child| {
                let next = indices.len();
                *indices.entry(child).or_insert_with_key(|child| {
                    queue.push_back((child.clone(), [&path[..], &[step]].concat()));
                    next
                })
            });
            children.push(Child { names, node });
            if node.is_none() && matches!(request.kind, Kind::Tuple(_)) {
                break;
            }
        }
        nodes.push(Node { kind: request.kind, children });
    }
    Shape { nodes }
}

struct Tracer<'a> {
    deserialize: &'a dyn Fn(Probe<'_>),
    examples: Examples,
}

impl Tracer<'_> {
    /// Follows `path` and then `step`, with other examples for as long as a type rejects one.
    fn probe(&mut self, path: &[Step], step: Option<Step>) -> Findings {
        let path = Vec::from_iter(path.iter().copied().chain(step));
        loop {
            let mut findings = Findings::default();
            let probe = Probe::new(&path, &mut findings, &mut self.examples);
            // A conversion may panic on an example, because no such value is ever stored.
            let has_panicked =
                catch_unwind(AssertUnwindSafe(|| (self.deserialize)(probe))).is_err();
            let has_alternative = self.examples.move_on();
            if findings.request.is_some() || has_panicked || !has_alternative {
                return findings;
            }
        }
    }

    /// The names of each child of the type at `path`, and the step that leads to it.
    fn children(&mut self, request: &Request, path: &[Step]) -> Vec<(Vec<String>, Step)> {
        let unnamed = |count| (0..count).map(|at| (Vec::new(), Step::Position(at))).collect();
        match request.kind {
            Kind::Primitive(_) => Vec::new(),
            Kind::Option | Kind::Sequence => unnamed(1),
            Kind::Map => unnamed(2),
            Kind::Tuple(len) => unnamed(len.min(TRACED_ELEMENTS)),
            Kind::Struct | Kind::Enum => {
                let members = self.group_aliases(request.names, path).into_iter().enumerate();
                let child = |(at, names): (usize, &[&'static str])| {
                    let step = match request.kind {
                        Kind::Enum => Step::Number(at),
                        _ if self.member(path, Step::Name(names[0])).is_some() => {
                            Step::Name(names[0])
                        }
                        // A hand-written visitor may take its fields only in sequence.
                        _ => Step::Position(at),
                    };
                    (names.iter().map(|&name| name.to_owned()).collect(), step)
                };
                members.map(child).collect()
            }
        }
    }

    /// Groups the names by field or variant. Serde lists aliases as if they were members too.
    fn group_aliases(
        &mut self,
        names: &'static [&str],
        path: &[Step],
    ) -> Vec<&'static [&'static str]> {
        let has_aliases = names.last().is_some_and(|last| {
            self.member(path, Step::Number(0)).is_some()
                && self.member(path, Step::Number(names.len() - 1))
                    != self.member(path, Step::Name(last))
        });
        let is_same = |a: &&'static str, b: &&'static str| {
            has_aliases && {
                let member = self.member(path, Step::Name(a));
                member.is_some() && member == self.member(path, Step::Name(b))
            }
        };
        names.chunk_by(is_same).collect()
    }

    /// Which member the struct or enum at `path` takes `step` for, if it accepts it.
    fn member(&mut self, path: &[Step], step: Step) -> Option<u64> {
        self.probe(path, Some(step)).member
    }
}
