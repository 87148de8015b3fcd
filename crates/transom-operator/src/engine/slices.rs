//! The slices of one key, and the two stacks that make a window of them in constant time.

use std::num::NonZeroI64;
use std::ops::RangeInclusive;

use transom_state::{Access, Row, StateRow, prefetch};

/// The contents `S` of each slice that has elements and that a window still needs.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Slices<S> {
    /// Up to two of the newest slices, by the parity of their numbers, where an element finds them
    /// without following a pointer.
    at_hand: [Option<(Tag, S)>; 2],
    /// The number of the newest slice, wherever that is.
    newest: Option<Tag>,
    /// The others, which are all older.
    stored: Row<i64, S>,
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
    const USUAL_BYTES: usize = size_of::<[Option<(Tag, S)>; 2]>() + size_of::<Tag>();

    #[inline]
    fn is_empty(&self) -> bool {
        self.newest.is_none()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        if access == Access::Wake {
            self.stored.prefetch(access);
            prefetch(self.stacks.front.as_ptr_range().end.wrapping_sub(1));
        }
    }
}

impl<S> Slices<S> {
    #[inline]
    pub(super) fn new(stored: Row<i64, S>, next_window: i64) -> Self {
        let stacks = Stacks { front: Vec::new(), back: None, last: i64::MIN };
        let newest = stored.last().map(|(&newest, _)| tag(newest));
        Self { at_hand: [None, None], newest, stored, next_window, stacks }
    }

    #[inline]
    pub(super) fn newest(&self) -> Option<i64> {
        self.newest.map(untag)
    }

    /// The contents of `slice`, if it is at hand.
    #[inline(always)]
    pub(super) fn at_hand(&mut self, slice: i64) -> Option<&mut S> {
        let (found, contents) = self.at_hand[parity(slice)].as_mut()?;
        (*found == tag(slice)).then_some(contents)
    }

    /// The contents of `slice`. If it is new, `open` makes them, given the slices on either side.
    #[inline]
    pub(super) fn get_or_open(
        &mut self,
        slice: i64,
        open: impl FnOnce(Option<i64>, Option<i64>) -> S,
    ) -> &mut S {
        let newest = self.newest();
        if newest < Some(slice) {
            self.store_up_to(slice - 2);
            self.newest = Some(tag(slice));
            return &mut self.at_hand[parity(slice)].insert((tag(slice), open(newest, None))).1;
        }
        if self.at_hand(slice).is_some() {
            return self.at_hand(slice).expect("it was just found");
        }
        if self.stored.get_numbered_mut(slice).is_some() {
            return self.stored.get_numbered_mut(slice).expect("it was just found");
        }
        let before = self.stored.range(..slice).next_back().map(|(&before, _)| before);
        let after = self.range(slice..=i64::MAX).next().map(|(after, _)| after);
        let contents = open(before, after);
        if newest == Some(slice + 1) && self.stored.last().is_none_or(|(&last, _)| last < slice) {
            return &mut self.at_hand[parity(slice)].insert((tag(slice), contents)).1;
        }
        self.stored.get_or_insert_with(slice, || contents)
    }

    /// Moves the slices up to `last` that are at hand into the row, the older first.
    #[inline(always)]
    fn store_up_to(&mut self, last: i64) {
        let Some(newest) = self.newest() else { return };
        for slice in [newest - 1, newest].into_iter().filter(|&slice| slice <= last) {
            if let Some((_, contents)) = self.at_hand[parity(slice)].take() {
                self.stored.push(slice, contents);
            }
        }
    }

    /// The slices in `numbers` and their contents, in order.
    #[inline]
    pub(super) fn range(&self, numbers: RangeInclusive<i64>) -> impl Iterator<Item = (i64, &S)> {
        let newest_two = self.newest().into_iter().flat_map(|newest| [newest - 1, newest]);
        let stored = self.stored.range(numbers.clone()).map(|(&slice, contents)| (slice, contents));
        stored.chain(
            newest_two
                .filter(move |slice| numbers.contains(slice))
                .filter_map(|slice| Some((slice, &self.at_hand[parity(slice)].as_ref()?.1))),
        )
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
        self.store_up_to(last);
        // A key that was seen only briefly needs no stacks, nor the memory for them.
        if self.stored.len() == 1 {
            self.stacks.front.clear();
            return self.stored.first().map(|(_, only)| combine(None, only));
        }
        let stacks = &mut self.stacks;
        while stacks.front.pop_if(|(slice, _)| *slice < first).is_some() {}

        if stacks.front.is_empty() {
            // Only the older half goes to the front, where a late element costs a rebuild.
            let middle = first.midpoint(last).max(*self.stored.first()?.0).min(last);
            for (&number, slice) in self.stored.range(..=middle).rev() {
                let later = stacks.front.last().map(|(_, later)| combine(None, later));
                stacks.front.push((number, combine(later, slice)));
            }
            (stacks.back, stacks.last) = (None, middle);
        }
        let (mut back, new) = (stacks.back.take(), stacks.last + 1..last + 1);
        if new.end - new.start > 2 {
            back = self.stored.range(new).fold(back, fold);
        } else {
            for number in new {
                if let Some(slice) = self.stored.get_numbered_mut(number) {
                    back = Some(combine(back, slice));
                }
            }
        }
        stacks.back = back;
        stacks.last = last;

        let front = stacks.front.last().map(|(_, front)| front);
        front.into_iter().chain(&stacks.back).fold(None, |all, half| Some(combine(all, half)))
    }

    /// Drops the slices before `slice`, all of which have been read, and returns the first that is
    /// left.
    #[inline]
    pub(super) fn drop_before(&mut self, slice: i64) -> Option<i64> {
        while let Some((&first, _)) = self.stored.first() {
            if first >= slice {
                return Some(first);
            }
            self.stored.delete(&first);
        }
        let newest = self.newest()?;
        let first = [newest - 1, newest].into_iter().find(|&it| self.at_hand[parity(it)].is_some());
        if first.is_none() {
            *self = Self::default();
        }
        first
    }
}
