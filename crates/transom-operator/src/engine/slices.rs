//! The slices of one key, and the two stacks that make a window of them in constant time.

use std::mem;
use std::num::NonZeroI64;
use std::ops::RangeInclusive;

use transom_state::{Access, Row, StateRow, prefetch};

/// The contents `S` of each slice that has elements and that a window still needs.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Slices<S> {
    /// The contents of up to two of the newest slices, by the parity of their numbers, taken out to
    /// where an element finds them without following a pointer.
    at_hand: [Option<(Tag, S)>; 2],
    /// For a slice that is at hand, only a stand-in.
    pub(super) by_number: Row<i64, S>,
    /// The first window that has elements and no pane yet. It means nothing without slices.
    pub(super) next_window: i64,
    /// A cache of partial results.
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

/// A slice's number, as a value that leaves an `Option` no larger.
type Tag = NonZeroI64;

#[inline(always)]
fn tag(slice: i64) -> Tag {
    NonZeroI64::new(1).unwrap() | slice << 1
}

#[inline(always)]
fn untag(tag: Tag) -> i64 {
    tag.get() >> 1
}

#[inline(always)]
fn parity(slice: i64) -> usize {
    (slice & 1) as usize
}

impl<S> Default for Slices<S> {
    #[inline]
    fn default() -> Self {
        Self::new(Row::default(), i64::MAX)
    }
}

impl<S> StateRow for Slices<S> {
    const USUAL_BYTES: usize = size_of::<[Option<(Tag, S)>; 2]>();

    #[inline]
    fn is_empty(&self) -> bool {
        self.by_number.is_empty()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        if access == Access::Wake {
            self.by_number.prefetch(access);
            prefetch(self.stacks.front.as_ptr_range().end.wrapping_sub(1));
        }
    }
}

impl<S> Slices<S> {
    #[inline]
    pub(super) fn new(by_number: Row<i64, S>, next_window: i64) -> Self {
        let stacks = Stacks { front: Vec::new(), back: None, last: i64::MIN };
        Self { at_hand: [None, None], by_number, next_window, stacks }
    }

    /// The contents of `slice`, if it is at hand.
    #[inline(always)]
    pub(super) fn at_hand(&mut self, slice: i64) -> Option<&mut S> {
        let (found, contents) = self.at_hand[parity(slice)].as_mut()?;
        (*found == tag(slice)).then_some(contents)
    }

    /// Takes `slice` in hand if it is one of the newest two, and so likely to be wanted again.
    #[inline]
    pub(super) fn take_in_hand(&mut self, slice: i64, stand_in: impl FnOnce() -> S) {
        if self.by_number.last().is_some_and(|(&newest, _)| newest - slice < 2) {
            self.put_back(parity(slice));
            let stored = self.by_number.get_numbered_mut(slice);
            self.at_hand[parity(slice)] =
                stored.map(|it| (tag(slice), mem::replace(it, stand_in())));
        }
    }

    /// Puts back the slices up to `last` that are at hand.
    #[inline(always)]
    fn put_back_to(&mut self, last: i64) {
        for parity in 0..2 {
            if self.at_hand[parity].as_ref().is_some_and(|(tag, _)| untag(*tag) <= last) {
                self.put_back(parity);
            }
        }
    }

    #[inline]
    fn put_back(&mut self, parity: usize) {
        if let Some((tag, contents)) = self.at_hand[parity].take() {
            *self.by_number.get_numbered_mut(untag(tag)).expect("it has a stand-in") = contents;
        }
    }

    /// The slices in `numbers` and their contents, wherever those are.
    pub(super) fn range(&self, numbers: RangeInclusive<i64>) -> impl Iterator<Item = (i64, &S)> {
        self.by_number.range(numbers).map(|(&slice, stored)| match &self.at_hand[parity(slice)] {
            Some((found, contents)) if *found == tag(slice) => (slice, contents),
            _ => (slice, stored),
        })
    }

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
        self.put_back_to(last);
        // A key that was seen only briefly needs no stacks, nor the memory for them.
        if self.by_number.len() == 1 {
            self.stacks.front.clear();
            return self.by_number.first().map(|(_, only)| combine(None, only));
        }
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
