//! The slices of one key, and the two stacks that make a window of them in constant time.

use std::ops::RangeInclusive;

use transom_state::{Access, Row, StateRow, prefetch};

/// The contents `S` of each slice that has elements and that a window still needs.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Slices<S> {
    pub(super) by_number: Row<i64, S>,
    /// The first window that has elements and no pane yet. It means nothing without slices.
    pub(super) next_window: i64,
    /// A cache of partial results.
    #[cfg_attr(feature = "serde", serde(skip, default = "Stacks::empty"))]
    stacks: Stacks<S>,
}

/// The last window that was read, in two halves. The next one pops from the front half and adds to
/// the back half. When the front runs out, both are rebuilt.
#[derive(Clone, Debug)]
struct Stacks<S> {
    /// For each older slice, it and all later ones of this half. The oldest is on top.
    front: Vec<(i64, S)>,
    /// All slices after the front's, up to and with `last`.
    back: Option<S>,
    last: i64,
}

impl<S> Stacks<S> {
    fn empty() -> Self {
        Self { front: Vec::new(), back: None, last: i64::MIN }
    }
}

impl<S> Default for Slices<S> {
    #[inline]
    fn default() -> Self {
        Self { by_number: Row::default(), next_window: i64::MAX, stacks: Stacks::empty() }
    }
}

impl<S> StateRow for Slices<S> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.by_number.is_empty()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        self.by_number.prefetch(access);
        if access == Access::Wake {
            prefetch(self.stacks.front.as_ptr_range().end.wrapping_sub(1));
        }
    }
}

impl<S> Slices<S> {
    /// Must follow a write to a slice that a window has already been read from. Returns the partial
    /// result that needs the same write, if there is one.
    pub(super) fn rewrite(&mut self, slice: i64) -> Option<&mut Option<S>> {
        let stacks = Some(&mut self.stacks).filter(|stacks| slice <= stacks.last)?;
        if slice > stacks.front.first()?.0 {
            return Some(&mut stacks.back);
        }
        stacks.front.clear();
        None
    }

    /// Combines the slices of `window`. It must be later than the last window read, and no earlier
    /// slice may be left.
    #[inline]
    pub(super) fn read(
        &mut self,
        window: RangeInclusive<i64>,
        combine: impl Fn(Option<S>, &S) -> S,
    ) -> Option<S> {
        let fold = |all, (_, slice)| Some(combine(all, slice));
        let (first, last) = window.into_inner();
        let stacks = &mut self.stacks;
        while stacks.front.pop_if(|(slice, _)| *slice < first).is_some() {}

        if stacks.front.is_empty() {
            // Only the older half goes to the front, where a late element costs a rebuild.
            let middle = first.midpoint(last).max(*self.by_number.first()?.0).min(last);
            for (&number, slice) in self.by_number.range(..=middle).rev() {
                let later = stacks.front.last().map(|(_, later)| combine(None, later));
                stacks.front.push((number, combine(later, slice)));
            }
            (stacks.back, stacks.last) = (None, middle);
        }
        let (mut back, new) = (stacks.back.take(), stacks.last + 1..last + 1);
        if new.end - new.start > 2 {
            back = self.by_number.range(new).fold(back, fold);
        } else {
            for number in new {
                if let Some(slice) = self.by_number.get_numbered_mut(number) {
                    back = Some(combine(back, slice));
                }
            }
        }
        stacks.back = back;
        stacks.last = last;

        let front = stacks.front.last().map(|(_, front)| front);
        front.into_iter().chain(&stacks.back).fold(None, |all, half| Some(combine(all, half)))
    }

    /// Drops the slices before `slice`, and returns the first that is left.
    #[inline]
    pub(super) fn drop_before(&mut self, slice: i64) -> Option<i64> {
        while let Some((&first, _)) = self.by_number.first() {
            if first >= slice {
                return Some(first);
            }
            self.by_number.remove(&first);
        }
        *self = Self::default();
        None
    }
}
