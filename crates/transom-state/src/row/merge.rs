//! Finding neighbouring namespaces, and merging them.

use std::ops::Bound;

use super::Row;
use super::Storage::{Empty, Few, Many, One, Tracked};
use super::search::search;

impl<N: Ord, S, Cache: Default> Row<N, S, Cache> {
    /// Finds the unbroken run of namespaces around `pivot` for which `accept` is true. It asks
    /// first about those at or before `pivot`, then about those after it, nearest first. Returns
    /// the run's first namespace and its length.
    #[doc(hidden)]
    #[inline(always)]
    pub fn run_around(&self, pivot: &N, mut accept: impl FnMut(&N) -> bool) -> Option<(&N, usize)> {
        match self.entries() {
            Empty | Tracked(_) => None,
            One(only, _) => accept(only).then_some((only, 1)),
            Few(few, _) => {
                let split = search(few, pivot).map_or_else(|at| at, |at| at + 1);
                let before = few.range(..split).rev().map(|(namespace, _)| namespace);
                run(before, few.range(split..).map(|(namespace, _)| namespace), accept)
            }
            Many(many, _) => {
                let before = many.range(..=pivot).rev().map(|(namespace, _)| namespace);
                let after = many.range((Bound::Excluded(pivot), Bound::Unbounded));
                run(before, after.map(|(namespace, _)| namespace), accept)
            }
        }
    }

    /// Removes each of `sources`, folds the states of those present in the order given, and merges
    /// the result into the state of `target`. With no sources, or none present, it does nothing.
    ///
    /// `merge(into, from)` is called once for each pair of states that meet. Returns the target's
    /// state, if any source was present.
    #[inline(always)]
    #[doc(alias = "mergeNamespaces")]
    pub fn merge_namespaces(
        &mut self,
        target: N,
        sources: &[N],
        merge: impl FnMut(&mut S, S),
    ) -> Option<&mut S> {
        // The usual case is a session that grows. Its state stays in place, and only the namespace
        // changes.
        if let [source] = sources
            && let Some(at) = self.renamable(source, &target)
        {
            let (name, state) = match &mut self.0 {
                One(only, state) => (only, state),
                Few(few, _) => few.get_mut(at).map(|(name, state)| (name, state))?,
                Empty | Many(..) | Tracked(_) => {
                    unreachable!("such rows have no position to rename")
                }
            };
            *name = target;
            return Some(state);
        }
        self.move_namespaces(target, sources, merge)
    }

    /// The position of `source`, if renaming it to `target` keeps the row in order.
    #[inline(always)]
    fn renamable(&self, source: &N, target: &N) -> Option<usize> {
        match &self.0 {
            One(only, _) => (only == source).then_some(0),
            Few(few, _) => search(few, source).ok().filter(|&at| {
                few.get(at.wrapping_sub(1)).is_none_or(|(before, _)| before < target)
                    && few.get(at + 1).is_none_or(|(after, _)| target < after)
            }),
            Empty | Many(..) | Tracked(_) => None,
        }
    }

    fn move_namespaces(
        &mut self,
        target: N,
        sources: &[N],
        mut merge: impl FnMut(&mut S, S),
    ) -> Option<&mut S> {
        if let Tracked(_) = self.0 {
            let Tracked(tracked) = &mut self.0 else { unreachable!() };
            return tracked.merge_namespaces(target, sources, merge);
        }
        let mut folded =
            sources.iter().filter_map(|source| self.remove(source)).reduce(|mut into, from| {
                merge(&mut into, from);
                into
            });
        folded.as_ref()?;
        let state = self.get_or_insert_with(target, || folded.take().expect("checked above"));
        if let Some(folded) = folded {
            merge(state, folded);
        }
        Some(state)
    }
}

#[inline]
fn run<'a, N>(
    before: impl Iterator<Item = &'a N>,
    after: impl Iterator<Item = &'a N>,
    mut accept: impl FnMut(&N) -> bool,
) -> Option<(&'a N, usize)> {
    let (mut first, mut len) = (None, 0);
    for namespace in before.take_while(|namespace| accept(namespace)) {
        (first, len) = (Some(namespace), len + 1);
    }
    for namespace in after.take_while(|namespace| accept(namespace)) {
        (first, len) = (first.or(Some(namespace)), len + 1);
    }
    Some((first?, len))
}
