//! Combining large accumulators into windows, in memory proportional to the slices.
//!
//! The front of the two stacks holds each slice combined with all later ones, which takes quadratic
//! memory if accumulators grow. Here the front holds each slice once, in disjoint blocks whose sizes
//! halve towards the oldest. A window of `n` slices then costs about `log n` merges.
//!
//! Each of those merges costs as much as the window is large. [Sets](AccumulatorSize::Sets) avoid
//! that: they stay out of the blocks, and one running set follows the window as it slides.

use transom_core::AccumulatorSize;
use transom_state::Row;

use crate::contents::Contents;

/// This many of the oldest blocks leave the window too soon to be worth merging in advance.
const SHORT_LIVED: usize = 4;

/// Partial results for the last window that was read.
#[derive(Clone, Debug)]
pub(super) struct Blocks<S> {
    /// The slices up to `front_end` without their sets. Each block has the number of the slice at
    /// which it starts, and reaches to the next block. The oldest is on top.
    front: Vec<(i64, S)>,
    front_end: i64,
    /// How many of the newest blocks have been merged in advance, and the result.
    merged: (usize, Option<S>),
    /// The slices after `front_end`, up to and including `last`, without their sets.
    back: Option<S>,
    last: i64,
    sets: Option<RunningSets<S>>,
}

/// The sets of the last window that was read, in accumulators that hold nothing else.
#[derive(Clone, Debug)]
struct RunningSets<S> {
    /// The values of the whole window, unless `is_lent`.
    window: S,
    is_lent: bool,
    /// For each slice of the front, the values that no later slice of the front has. They leave the
    /// window with that slice, unless the back has them too. The oldest is on top.
    expiring: Vec<(i64, S)>,
    /// The values of the back.
    back: S,
}

impl<S> Blocks<S> {
    /// Starts from the window that ends with the slice `last`, all of which becomes the front.
    pub(super) fn new<T, W>(
        contents: &impl Contents<T, W, State = S>,
        slices: &Row<i64, S>,
        last: i64,
    ) -> Self {
        let sets = (contents.accumulator_size() == AccumulatorSize::Sets).then(|| {
            let (mut window, mut expiring) = (contents.create(), Vec::new());
            for (&number, slice) in slices.range(..=last).rev() {
                let (_, mut values) = split(contents, slice);
                contents.subtract_sets(&mut values, &window);
                window = contents.combine(Some(window), &values);
                expiring.push((number, values));
            }
            RunningSets { window, is_lent: false, expiring, back: contents.create() }
        });
        let mut blocks =
            Self { front: Vec::new(), front_end: last, merged: (0, None), back: None, last, sets };
        blocks.cover_oldest(contents, slices);
        blocks
    }

    /// Whether [`slide_to`](Self::slide_to) can reach a window that starts with the slice `first`.
    pub(super) fn can_slide_to(&self, first: i64) -> bool {
        first <= self.front_end && self.sets.as_ref().is_none_or(|sets| !sets.is_lent)
    }

    /// Moves on to the window from `first` to `last`. No earlier slice may be left in `slices`.
    pub(super) fn slide_to<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        slices: &Row<i64, S>,
        (first, last): (i64, i64),
    ) {
        for (&number, slice) in slices.range(self.last + 1..last + 1) {
            self.add(contents, number, slice);
        }
        self.last = last;
        while self.front.pop_if(|(start, _)| *start < first).is_some() {}
        if self.front.len() < self.merged.0 {
            self.merged = (0, None);
        }
        self.cover_oldest(contents, slices);
        if let Some(RunningSets { window, expiring, back, .. }) = &mut self.sets {
            while let Some((_, mut values)) = expiring.pop_if(|(number, _)| *number < first) {
                contents.subtract_sets(&mut values, back);
                contents.subtract_sets(window, &values);
            }
        }
    }

    /// Puts the slices of the front that are older than all blocks into new blocks.
    fn cover_oldest<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        slices: &Row<i64, S>,
    ) {
        let uncovered = ..self.front.last().map_or(self.front_end + 1, |&(start, _)| start);
        let mut left = slices.range(uncovered).count();
        let mut newest_first = slices.range(uncovered).rev();
        while left > 0 {
            let mut block = None;
            for (&number, slice) in newest_first.by_ref().take(left.div_ceil(2)) {
                let so_far = block.map(|(_, so_far)| so_far);
                let so_far = match self.sets {
                    Some(_) => contents.combine(so_far, &split(contents, slice).0),
                    None => contents.combine(so_far, slice),
                };
                block = Some((number, so_far));
            }
            self.front.extend(block);
            left /= 2;
        }
    }

    /// Whether the slice `number` is part of these partial results.
    pub(super) fn covers(&self, number: i64) -> bool {
        number <= self.last
    }

    /// Merges in `addition`, which has been added to the slice `number`.
    pub(super) fn add<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        number: i64,
        addition: &S,
    ) {
        let in_front = number <= self.front_end;
        let without_sets = self.sets.as_mut().map(|sets| {
            let (rest, values) = split(contents, addition);
            unite(contents, &mut sets.window, &values);
            if in_front {
                sets.add_expiring(contents, number, values);
            } else {
                unite(contents, &mut sets.back, &values);
            }
            rest
        });
        let addition = without_sets.as_ref().unwrap_or(addition);
        if !in_front {
            self.back = Some(contents.combine(self.back.take(), addition));
        } else if let Some((_, block)) = self.front.iter_mut().find(|(start, _)| *start <= number) {
            unite(contents, block, addition);
            self.merged = (0, None);
        }
        // A slice that is older than all blocks is covered when the window next slides.
    }

    /// The contents of the window. With `lends_sets`, its sets are moved and not copied, and
    /// [`take_back`](Self::take_back) should return them.
    pub(super) fn read<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        lends_sets: bool,
    ) -> Option<S> {
        let combine = |all, part| Some(contents.combine(all, part));
        let (count, merged) = &mut self.merged;
        while *count + SHORT_LIVED < self.front.len() {
            *merged = Some(contents.combine(merged.take(), &self.front[*count].1));
            *count += 1;
        }
        let others = self.front[*count..].iter().map(|(_, block)| block);
        let mut all = merged.iter().chain(others).chain(&self.back).fold(None, combine)?;
        match &mut self.sets {
            Some(sets) if lends_sets => {
                contents.swap_sets(&mut all, &mut sets.window);
                sets.is_lent = true;
            }
            Some(sets) => contents.swap_sets(&mut all, &mut contents.combine(None, &sets.window)),
            None => {}
        }
        Some(all)
    }

    /// Takes the sets that were lent out of the `window` that [`read`](Self::read) gave.
    pub(super) fn take_back<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        mut window: S,
    ) {
        if let Some(sets) = self.sets.as_mut().filter(|sets| sets.is_lent) {
            contents.swap_sets(&mut sets.window, &mut window);
            sets.is_lent = false;
        }
    }
}

impl<S> RunningSets<S> {
    /// Records that the slice `number` of the front has gained `values`.
    fn add_expiring<T, W>(
        &mut self,
        contents: &impl Contents<T, W, State = S>,
        number: i64,
        mut values: S,
    ) {
        let place = self.expiring.partition_point(|&(other, _)| other > number);
        let (later, others) = self.expiring.split_at_mut(place);
        later.iter().for_each(|(_, later)| contents.subtract_sets(&mut values, later));
        others.iter_mut().for_each(|(_, other)| contents.subtract_sets(other, &values));
        match others.first_mut() {
            Some((found, own)) if *found == number => unite(contents, own, &values),
            _ => self.expiring.insert(place, (number, values)),
        }
    }
}

/// Copies `state` into two accumulators: one with everything but its sets, and one with its sets.
fn split<T, W, S>(contents: &impl Contents<T, W, State = S>, state: &S) -> (S, S) {
    let (mut rest, mut sets) = (contents.combine(None, state), contents.create());
    contents.swap_sets(&mut rest, &mut sets);
    (rest, sets)
}

fn unite<T, W, S>(contents: &impl Contents<T, W, State = S>, into: &mut S, other: &S) {
    *into = contents.combine(Some(std::mem::replace(into, contents.create())), other);
}
