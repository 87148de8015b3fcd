//! The slices of one key, and the partial results from which its windows are computed.

mod blocks;

use std::num::NonZeroI64;
use std::ops::RangeInclusive;

use transom_core::AccumulatorSize;
use transom_state::{Access, Row, StateRow, prefetch};

use self::blocks::Blocks;
use crate::contents::Contents;

/// Windows of up to this many slices always use the two stacks, which then take little memory even
/// if accumulators grow.
const FEW_SLICES: i64 = 16;

/// The contents `S` of each slice that has elements and that a window still needs.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Slices<S> {
    /// Up to two of the newest slices, indexed by the parity of their numbers. They are stored
    /// inline, so that an element finds them without following a pointer.
    recent: [Option<(Tag, S)>; 2],
    /// The number of the newest slice, whether it is in `recent` or in `stored`.
    newest: Option<Tag>,
    /// The number of the first window that has elements and no pane yet. It is meaningless while
    /// there are no slices.
    pub(super) next_window: i64,
    /// The slices that are not in `recent`. They are all older.
    pub(super) stored: Row<i64, S>,
    partials: Partials<S>,
}

/// A cache of partial results, of the kind that suits the job's accumulator and window.
#[derive(Clone, Debug)]
enum Partials<S> {
    Stacks(Stacks<S>),
    Blocks(Box<Blocks<S>>),
}

impl<S> Default for Partials<S> {
    #[inline]
    fn default() -> Self {
        Self::Stacks(Stacks { front: Vec::new(), back: None, last: i64::MIN })
    }
}

impl<S> Partials<S> {
    #[inline(always)]
    fn stacks(&mut self) -> &mut Stacks<S> {
        match self {
            Self::Stacks(stacks) => stacks,
            Self::Blocks(_) => unreachable!("`read` has looked at the kind"),
        }
    }
}

/// The last window that was read, in two halves. The next window follows in constant time: it pops
/// from the front half and adds to the back half. When the front runs out, both are rebuilt.
#[derive(Clone, Debug)]
struct Stacks<S> {
    /// For each slice of the front half, that slice combined with all later ones of this half. The
    /// oldest is on top.
    front: Vec<(i64, S)>,
    /// The combination of all slices after the front half, up to and including `last`.
    back: Option<S>,
    /// The last slice of the window. While the front is empty, it only limits how far the next
    /// front may reach.
    last: i64,
}

/// A slice's number, encoded to be non-zero so that an `Option` of it takes no extra room.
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
    const USUAL_BYTES: usize = std::mem::offset_of!(Self, stored);

    #[inline]
    fn is_empty(&self) -> bool {
        self.newest.is_none()
    }

    #[inline]
    fn prefetch_changes(&self, depth: usize) {
        self.stored.prefetch_changes(depth);
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        if access == Access::Wake {
            self.stored.prefetch(Access::Wake);
            self.stored.prefetch(Access::Update);
            if let Partials::Stacks(Stacks { front, .. }) = &self.partials {
                prefetch(front.as_ptr_range().end.wrapping_sub(2).cast::<[(i64, S); 2]>());
            }
        }
    }
}

impl<S> Slices<S> {
    #[inline]
    pub(super) fn new(stored: Row<i64, S>, next_window: i64) -> Self {
        let newest = stored.last().map(|(&newest, _)| tag(newest));
        Self { recent: [None, None], newest, stored, next_window, partials: Partials::default() }
    }

    #[inline]
    pub(super) fn newest(&self) -> Option<i64> {
        self.newest.map(untag)
    }

    /// For prefetching: visits the contents that `access` is likely to touch.
    #[inline(always)]
    pub(super) fn visit_likely(&self, access: Access, visit: impl Fn(&S)) {
        let newest = self.newest().and_then(|newest| self.recent[parity(newest)].as_ref());
        newest.inspect(|(_, contents)| visit(contents));
        if access == Access::Wake
            && let Partials::Stacks(Stacks { front, back, .. }) = &self.partials
        {
            self.stored.first().inspect(|(_, contents)| visit(contents));
            front.iter().rev().take(2).for_each(|(_, contents)| visit(contents));
            back.iter().for_each(visit);
        }
    }

    /// The contents of `slice`, if it is one of the two that are stored inline.
    #[inline(always)]
    pub(super) fn recent(&mut self, slice: i64) -> Option<&mut S> {
        let (found, contents) = self.recent[parity(slice)].as_mut()?;
        (*found == tag(slice)).then_some(contents)
    }

    /// The contents of `slice`, if it has any.
    #[inline(always)]
    pub(super) fn get_mut(&mut self, slice: i64) -> Option<&mut S> {
        if self.newest() < Some(slice) {
            return None;
        }
        match &mut self.recent[parity(slice)] {
            Some((found, contents)) if *found == tag(slice) => Some(contents),
            _ => self.stored.get_numbered_mut(slice),
        }
    }

    /// The nearest slices before and after `slice`, which must not exist.
    #[inline(always)]
    pub(super) fn neighbours(&self, slice: i64) -> (Option<i64>, Option<i64>) {
        if self.newest() < Some(slice) {
            return (self.newest(), None);
        }
        self.search_neighbours(slice)
    }

    #[inline(never)]
    fn search_neighbours(&self, slice: i64) -> (Option<i64>, Option<i64>) {
        let before = self.stored.range(..slice).next_back().map(|(&before, _)| before);
        (before, self.range(slice..=i64::MAX).next().map(|(after, _)| after))
    }

    /// Adds a slice, which must not exist yet.
    #[inline(always)]
    pub(super) fn insert(&mut self, slice: i64, contents: S) {
        let newest = self.newest();
        if newest < Some(slice) {
            self.store_up_to(slice - 2);
            self.newest = Some(tag(slice));
        } else if newest > Some(slice + 1) || self.stored.last().is_some_and(|it| *it.0 > slice) {
            return drop(self.stored.insert(slice, contents));
        }
        self.recent[parity(slice)] = Some((tag(slice), contents));
    }

    /// Moves the slices up to `last` from `recent` to `stored`, the older first.
    #[inline(always)]
    pub(super) fn store_up_to(&mut self, last: i64) {
        let Some(newest) = self.newest() else { return };
        for slice in [newest - 1, newest].into_iter().filter(|&slice| slice <= last) {
            if let Some((_, contents)) = self.recent[parity(slice)].take() {
                self.stored.push(slice, contents);
            }
        }
    }

    /// All slices and their contents, in order.
    pub(super) fn into_slices(mut self) -> impl Iterator<Item = (i64, S)> {
        self.store_up_to(i64::MAX);
        std::iter::from_fn(move || {
            let &first = self.stored.first()?.0;
            self.stored.remove(&first).map(|contents| (first, contents))
        })
    }

    /// The slices in `numbers` and their contents, in order.
    #[inline]
    pub(super) fn range(&self, numbers: RangeInclusive<i64>) -> impl Iterator<Item = (i64, &S)> {
        let newest_two = self.newest().into_iter().flat_map(|newest| [newest - 1, newest]);
        let stored = self.stored.range(numbers.clone()).map(|(&slice, contents)| (slice, contents));
        stored.chain(
            newest_two
                .filter(move |slice| numbers.contains(slice))
                .filter_map(|slice| Some((slice, &self.recent[parity(slice)].as_ref()?.1))),
        )
    }

    /// Keeps the partial results up to date. Call it after a write to a slice that a window may
    /// already have been read from; `write` must repeat that write on the state that it is given.
    pub(super) fn rewrite<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        slice: i64,
        write: impl FnOnce(&mut S),
    ) {
        match &mut self.partials {
            Partials::Stacks(stacks) if slice <= stacks.last => {
                if stacks.front.first().is_some_and(|&(newest, _)| newest < slice) {
                    return write(stacks.back.get_or_insert_with(|| contents.create()));
                }
                stacks.front.clear();
                stacks.last = slice - 1;
            }
            Partials::Blocks(blocks) if blocks.covers(slice) => {
                let mut addition = contents.create();
                write(&mut addition);
                blocks.add(contents, slice, &addition);
            }
            _ => {}
        }
    }

    /// Combines the slices of `window`. The window must be later than the last one that was read,
    /// and all slices before it must have been dropped.
    ///
    /// With `may_lend`, the caller intends to pass the result to [`take_back`](Self::take_back)
    /// unchanged. If the caller does not, the next window takes longer but is still right.
    #[inline(always)]
    pub(super) fn read<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        window: RangeInclusive<i64>,
        may_lend: bool,
    ) -> Option<S> {
        let (first, last) = window.into_inner();
        let stays_small = contents.accumulator_size() == AccumulatorSize::Small;
        if (stays_small || last - first < FEW_SLICES)
            && matches!(self.partials, Partials::Stacks(_))
        {
            self.read_stacks(contents, first, last)
        } else {
            self.read_blocks(contents, first, last, may_lend)
        }
    }

    /// A function that [reads](Self::read) windows from a copy of the slices. The windows must come
    /// in order, and each must have a slice.
    pub(super) fn reader<T, W>(
        &self,
        contents: &impl Contents<T, W, State = S>,
    ) -> impl FnMut(RangeInclusive<i64>) -> S {
        let mut stored = Row::default();
        for (number, slice) in self.range(i64::MIN..=i64::MAX) {
            stored.push(number, contents.combine(None, slice));
        }
        let mut copy = Self::new(stored, self.next_window);
        move |window| {
            copy.drop_before(*window.start());
            copy.read(contents, window, false).expect("the window has a slice")
        }
    }

    /// Takes back what [`read`](Self::read) has lent to `window`.
    #[inline(always)]
    pub(super) fn take_back<T, W>(&mut self, contents: &impl Contents<T, W, State = S>, window: S) {
        if contents.accumulator_size() == AccumulatorSize::Sets
            && let Partials::Blocks(blocks) = &mut self.partials
        {
            blocks.take_back(contents, window);
        }
    }

    #[inline(never)]
    fn read_blocks<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        first: i64,
        last: i64,
        may_lend: bool,
    ) -> Option<S> {
        self.store_up_to(last);
        if let Partials::Blocks(blocks) = &mut self.partials
            && blocks.can_slide_to(first)
        {
            blocks.slide_to(contents, &self.stored, (first, last));
            return blocks.read(contents, may_lend);
        }
        self.partials = Partials::default();
        // A key that was seen only briefly needs no partial results, nor the memory for them.
        if self.stored.len() == 1 {
            return self.stored.first().map(|(_, only)| contents.combine(None, only));
        }
        let mut blocks = Box::new(Blocks::new(contents, &self.stored, last));
        let window = blocks.read(contents, may_lend);
        self.partials = Partials::Blocks(blocks);
        window
    }

    #[inline]
    fn read_stacks<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        first: i64,
        last: i64,
    ) -> Option<S> {
        let combine = |into, other: &S| contents.combine(into, other);
        let stacks = self.partials.stacks();
        while stacks.front.pop_if(|(slice, _)| *slice < first).is_some() {}
        let is_current = !stacks.front.is_empty()
            && match &self.recent[parity(last)] {
                // Usually the window has one new slice, which is a recent one, or it has none
                // because the key has gone quiet.
                Some((found, new)) if *found == tag(last) && stacks.last + 1 == last => {
                    stacks.back = Some(combine(stacks.back.take(), new));
                    true
                }
                _ => self.newest <= Some(tag(stacks.last)),
            };
        self.store_up_to(last);
        if !is_current {
            // A key that was seen only briefly needs no stacks, nor the memory for them.
            if self.stored.len() == 1 {
                self.partials.stacks().front.clear();
                return self.stored.first().map(|(_, only)| combine(None, only));
            }
            self.catch_up(contents, first, last);
        }
        let stacks = self.partials.stacks();
        stacks.last = last;
        let all = stacks.front.last().map(|(_, front)| combine(None, front));
        match &stacks.back {
            Some(back) => Some(combine(all, back)),
            None => all,
        }
    }

    /// Brings the stacks to the window from `first` to `last`, all of whose slices are stored.
    #[inline(never)]
    fn catch_up<T, W, C: Contents<T, W, State = S>>(
        &mut self,
        contents: &C,
        first: i64,
        last: i64,
    ) {
        let combine = |into, other: &S| contents.combine(into, other);
        let Stacks { front, back, last: read_to } = self.partials.stacks();
        let (mut middle, is_rebuild) = (*read_to, front.is_empty());
        if is_rebuild {
            // A late element in the front half forces a rebuild. So the front leaves out the newest
            // quarter of the window, and the slice of the element that forced this rebuild.
            let oldest = self.stored.first().map_or(first, |(&oldest, _)| oldest);
            (*back, middle) = (None, middle.min(last - (last - first) / 4).max(oldest).min(last));
            let slices = self.stored.range(..=last).inspect(|&(_, slice)| {
                prefetch(slice);
                C::prefetch_accumulator(slice, 0);
            });
            front.reserve(slices.filter(|&(&number, _)| number <= middle).count());
        }
        for (&number, slice) in self.stored.range(..=last).rev() {
            if number > middle {
                *back = Some(combine(back.take(), slice));
            } else if is_rebuild {
                let later = front.last().map(|(_, later)| combine(None, later));
                front.push((number, combine(later, slice)));
            } else {
                break;
            }
        }
    }

    /// Drops the slices before `slice`, all of which have been read. Returns the number of the
    /// first slice that is left.
    #[inline(always)]
    pub(super) fn drop_before(&mut self, slice: i64) -> Option<i64> {
        while let Some((&first, _)) = self.stored.first() {
            if first >= slice {
                return Some(first);
            }
            self.stored.delete(&first);
        }
        let newest = self.newest()?;
        let first = [newest - 1, newest].into_iter().find(|&it| self.recent[parity(it)].is_some());
        if first.is_none() {
            *self = Self::default();
        }
        first
    }
}
