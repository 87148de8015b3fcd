//! Drawing elements from a strategy, outside a proptest run.

use proptest::sample::Index;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, TestRunner};

use crate::laws::search::Search;

/// The most shrinking steps spent on one element.
const MAX_STEPS: usize = 4096;

/// The steps of a binary search at which a variant is kept. Later ones are nearer the original.
const KEPT_STEPS: [usize; 5] = [0, 1, 4, 8, 16];

/// A seeded source of elements.
pub(super) struct Source<S> {
    elements: S,
    runner: TestRunner,
}

/// An element, and variants that differ from it in one field.
#[derive(Debug)]
pub(super) struct Family<T> {
    original: T,
    /// A list for each field, so that a `bool` is picked as often as a `u64`. None is empty.
    variants: Vec<Vec<T>>,
}

impl<T> Family<T> {
    /// The variant at these indexes, or else the original.
    pub(super) fn member(&self, variant: Option<[Index; 2]>) -> &T {
        match variant.filter(|_| !self.variants.is_empty()) {
            Some([field, variant]) => variant.get(field.get::<Vec<T>>(&self.variants)),
            None => &self.original,
        }
    }
}

impl<S: Strategy> Source<S> {
    pub(super) fn new(elements: S, search: &Search) -> Self {
        // A filter's rejections add up over all draws. `cases` is how often a `prop_flat_map` draws
        // anew while it shrinks.
        let config = Config { max_local_rejects: u32::MAX, cases: 4, ..search.config() };
        Self { elements, runner: TestRunner::new(config) }
    }

    /// A random element.
    pub(super) fn element(&mut self) -> S::Value {
        self.tree().current()
    }

    /// The element that the strategy shrinks to.
    pub(super) fn simplest(&mut self) -> S::Value {
        let mut tree = self.tree();
        (0..MAX_STEPS).take_while(|_| tree.simplify()).for_each(drop);
        tree.current()
    }

    /// Random choices for a merge tree.
    pub(super) fn choices(&mut self) -> [Index; 8] {
        let choices = proptest::arbitrary::any::<[Index; 8]>().new_tree(&mut self.runner);
        choices.expect("indexes are never rejected").current()
    }

    /// A random element with its variants.
    ///
    /// The fields of an element are out of reach, but proptest shrinks them one at a time. So each
    /// attempt to shrink gives a variant, and undoing the attempt moves on to the next field.
    pub(super) fn family(&mut self) -> Family<S::Value> {
        let (mut tree, mut steps) = (self.tree(), 0..MAX_STEPS);
        let mut family = Family { original: tree.current(), variants: Vec::new() };
        while steps.next().is_some() && tree.simplify() {
            let mut variants = Vec::new();
            for step in 0.. {
                if KEPT_STEPS.contains(&step) {
                    variants.push(tree.current());
                }
                if steps.next().is_none() || !tree.complicate() {
                    break;
                }
            }
            family.variants.push(variants);
        }
        family
    }

    fn tree(&mut self) -> S::Tree {
        let tree = self.elements.new_tree(&mut self.runner);
        tree.unwrap_or_else(|reason| panic!("the strategy gives no input: {reason}"))
    }
}
