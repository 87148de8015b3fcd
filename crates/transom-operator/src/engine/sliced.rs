//! The layout of sliding windows: those that have not ended share their contents in slices.
//!
//! As a window ends it gets a pane, and the timer that its trigger would have set is run. So the
//! code for firing, lateness and cleanup knows nothing of slices. If the assigner has no slice for
//! an element, the element's windows get their panes early, and their slices are merged in when
//! they end.

use std::mem;
use std::ops::Range;

use transom_assigner::{SlicingAssigner, WindowAssigner, kind};
use transom_core::{Timestamp, Window};
use transom_state::split::{Needs, Span};
use transom_state::{Access, Row, StateRow, Wake};
use transom_trigger::Trigger;

use super::layout::{Ended, Layout, for_each_window};
use super::pieces::Piece;
use super::plan::{ContentsState, OpenWindowsOf, Out, Parts};
use super::rules::{Arrival, Outcome, Rules};
use super::slices::Slices;
use crate::contents::Contents;
use crate::observer::Observer;

impl<P: Parts> Layout<P> for kind::Overlapping
where
    P::Assigner: SlicingAssigner<P::Element>,
{
    type Shared = Slices<ContentsState<P>>;

    const USUALLY_SHARED: bool = P::Contents::ORDER_FREE;

    #[inline(always)]
    fn visit_likely(shared: &Self::Shared, access: Access, visit: impl Fn(&ContentsState<P>)) {
        shared.visit_likely(access, visit);
    }

    #[inline(always)]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Slices<ContentsState<P>>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let time = rules.time_of(assigner, arrival);
        let slice = if Self::is_sliced(assigner, rules) { assigner.slice_at(time) } else { None };
        // Most elements are ahead of all windows that have ended, and fall into a recent slice.
        if time > rules.env.now(assigner.domain())
            && let Some(contents) = slice.and_then(|it| shared.recent(it))
        {
            rules.store(arrival, contents);
            return Outcome::taken(Wake::default());
        }
        Outcome::default().and(match slice {
            Some(slice) => rules.place_by_slice(assigner, arrival, slice, windows, shared, out),
            None => rules.place_by_window(assigner, arrival, windows, shared, out),
        })
    }

    #[inline(always)]
    fn take_ended(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        until: Timestamp,
        windows: &OpenWindowsOf<P>,
        shared: &mut Self::Shared,
    ) -> Ended<P> {
        if !P::Contents::ORDER_FREE || shared.is_empty() {
            return Ended::NoneBefore(None);
        }
        let (number, window) = (shared.next_window, assigner.window(shared.next_window));
        if window.max_timestamp() > until {
            return Ended::NoneBefore(Some(window.max_timestamp()));
        }
        let closes_at_once = rules.lateness == 0 && windows.panes.is_empty();
        let contents = shared.read(&rules.contents, assigner.slices_of(number), closes_at_once);
        if let Some(slice) = shared.drop_before(*assigner.slices_of(number + 1).start()) {
            shared.next_window = (number + 1).max(*assigner.windows_of(slice).start());
        }
        rules.sliced_windows -=
            u64::from(windows.panes.is_empty() || windows.panes.get(&window).is_none());
        Ended::Window(window, contents.expect("the next window has a slice"))
    }

    #[inline(always)]
    fn take_back(rules: &Rules<P>, shared: &mut Self::Shared, contents: ContentsState<P>) {
        shared.take_back(&rules.contents, contents);
    }

    fn visit_shared(
        assigner: &P::Assigner,
        rules: &Rules<P>,
        shared: &Self::Shared,
        mut visit: impl FnMut(P::Window, ContentsState<P>),
    ) {
        let mut read = shared.reader(&rules.contents);
        for number in open_windows::<P>(assigner, shared).flatten() {
            visit(assigner.window(number), read(assigner.slices_of(number)));
        }
    }

    #[inline(always)]
    fn is_sliced(assigner: &P::Assigner, rules: &Rules<P>) -> bool {
        P::Contents::ORDER_FREE
            && !P::Observer::PRESENT
            && rules.may_slice
            && rules.trigger.waits_for_end(assigner.domain())
    }

    fn count_shared(
        assigner: &P::Assigner,
        windows: &OpenWindowsOf<P>,
        shared: &Self::Shared,
    ) -> u64 {
        open_windows::<P>(assigner, shared)
            .map(|run| count_paneless::<P>(assigner, run, Some(windows)))
            .sum()
    }

    fn splits(_: &P::Assigner, rules: &Rules<P>) -> bool {
        rules.panes_split()
    }

    #[inline]
    fn needs(
        assigner: &P::Assigner,
        rules: &Rules<P>,
        element: &P::Element,
        time: Timestamp,
    ) -> Needs {
        if !Self::is_sliced(assigner, rules) {
            return rules.panes_need(assigner, element, time);
        }
        if time > rules.env.now(rules.domain) && assigner.slice_at(time).is_some() {
            Needs::Nothing { due: time }
        } else {
            Needs::Remainder
        }
    }

    fn split(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        watermark: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        each: &mut dyn FnMut(Span, Piece<P, Self::Shared>),
    ) {
        if !Self::is_sliced(assigner, rules) {
            return Rules::<P>::split_panes(watermark, windows, |window, piece| {
                each(Span::at(window.max_timestamp()), (piece, Slices::default()));
            });
        }
        // Slices that the same window reads first make one piece, which counts as one window.
        rules.sliced_windows -= <Self as Layout<P>>::count_shared(assigner, windows, shared);
        let next_window = shared.next_window;
        let first_window = |slice| next_window.max(*assigner.windows_of(slice).start());
        let mut slices = mem::take(shared).into_slices().peekable();
        while let Some(first) = slices.peek().map(|&(slice, _)| first_window(slice)) {
            let mut piece = Row::default();
            while let Some((slice, contents)) = slices.next_if(|it| first_window(it.0) == first) {
                piece.push(slice, contents);
            }
            rules.sliced_windows += 1;
            let span = Span::at(assigner.window(first).max_timestamp());
            each(span, (Default::default(), Slices::new(piece, first)));
        }
    }

    fn join(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        piece: Piece<P, Self::Shared>,
    ) {
        let (panes, slices) = piece;
        rules.join_panes(windows, panes);
        rules.sliced_windows -= u64::from(!slices.is_empty());
        let first = slices.next_window;
        for (slice, later) in slices.into_slices() {
            let write =
                |rules: &mut Rules<P>, contents: &mut _| rules.contents.rejoin(contents, later);
            rules.write_slice(assigner, slice, first, windows, shared, write);
        }
    }
}

/// The numbers of the windows that have slices and have not ended, as ascending ranges.
fn open_windows<'a, P: Parts<Assigner: SlicingAssigner<P::Element>>>(
    assigner: &'a P::Assigner,
    slices: &'a Slices<ContentsState<P>>,
) -> impl Iterator<Item = Range<i64>> {
    slices.range(i64::MIN..=i64::MAX).scan(slices.next_window, |next, (slice, _)| {
        let (first, last) = assigner.windows_of(slice).into_inner();
        let start = first.max(*next);
        *next = start.max(last + 1);
        Some(start..*next)
    })
}

#[inline]
fn count_paneless<P: Parts<Assigner: SlicingAssigner<P::Element>>>(
    assigner: &P::Assigner,
    numbers: Range<i64>,
    windows: Option<&OpenWindowsOf<P>>,
) -> u64 {
    let Some(windows) = windows.filter(|windows| !windows.panes.is_empty()) else {
        return (numbers.end - numbers.start).max(0).unsigned_abs();
    };
    numbers.filter(|&number| windows.panes.get(&assigner.window(number)).is_none()).count() as u64
}

impl<P: Parts> Rules<P>
where
    P::Assigner: SlicingAssigner<P::Element>,
{
    /// Adds an element to the windows of `slice` from `first` on, none of which has ended.
    #[inline(always)]
    fn add_to_slice(
        &mut self,
        assigner: &P::Assigner,
        arrival: Arrival<'_, P>,
        slice: i64,
        first: i64,
        windows: &OpenWindowsOf<P>,
        slices: &mut Slices<ContentsState<P>>,
    ) -> Outcome {
        self.write_slice(
            assigner,
            slice,
            first,
            windows,
            slices,
            #[inline(always)]
            |rules, contents| rules.store(arrival, contents),
        )
    }

    /// Calls `write` on the contents of `slice`, and opens its windows from `first` on.
    #[inline(always)]
    fn write_slice(
        &mut self,
        assigner: &P::Assigner,
        slice: i64,
        first: i64,
        windows: &OpenWindowsOf<P>,
        slices: &mut Slices<ContentsState<P>>,
        write: impl FnOnce(&mut Self, &mut ContentsState<P>),
    ) -> Outcome {
        let mut wake = Wake::default();
        if first < slices.next_window {
            slices.next_window = first;
            wake[assigner.domain()] = Some(assigner.window(first).max_timestamp());
        }
        if let Some(contents) = slices.get_mut(slice) {
            write(self, contents);
            return Outcome::taken(wake);
        }
        // The windows that a new slice shares with its neighbours are open already.
        let (before, after) = slices.neighbours(slice);
        let mut new = first..assigner.windows_of(slice).end() + 1;
        new.start = before.map_or(first, |it| first.max(assigner.windows_of(it).end() + 1));
        new.end = after.map_or(new.end, |it| new.end.min(*assigner.windows_of(it).start()));
        // Usually no key has a pane. Knowing that saves a cache miss on this row's panes.
        let windows = Some(windows).filter(|_| self.counters.open_windows > 0);
        self.sliced_windows += count_paneless::<P>(assigner, new, windows);

        let mut contents = self.contents.create();
        write(self, &mut contents);
        slices.insert(slice, contents);
        Outcome::taken(wake)
    }

    #[inline(never)]
    fn place_by_window(
        &mut self,
        assigner: &P::Assigner,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &Slices<ContentsState<P>>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        for_each_window(assigner, self, arrival, |rules, window| {
            if P::Contents::ORDER_FREE && is_only_in_slices::<P>(assigner, &window, windows, shared)
            {
                rules.sliced_windows -= 1;
            }
            rules.add_to_window(arrival, window, windows, out)
        })
    }

    #[inline(never)]
    fn place_by_slice(
        &mut self,
        assigner: &P::Assigner,
        arrival: Arrival<'_, P>,
        slice: i64,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Slices<ContentsState<P>>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let first = *assigner.windows_of(slice).start();
        if assigner.window(first).max_timestamp() > self.env.now(self.domain) {
            return self.add_to_slice(assigner, arrival, slice, first, windows, shared);
        }
        self.place_after_end(assigner, arrival, slice, windows, shared, out)
    }

    /// Adds an element some of whose windows have ended. Those get it in their panes, and the
    /// others share it in `slice`.
    #[inline(never)]
    fn place_after_end(
        &mut self,
        assigner: &P::Assigner,
        arrival: Arrival<'_, P>,
        slice: i64,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Slices<ContentsState<P>>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let (now, (first, last)) =
            (self.env.now(self.domain), assigner.windows_of(slice).into_inner());
        let live = partition_point(first..last + 1, |n| self.is_expired(&assigner.window(n)));
        let open = partition_point(live..last + 1, |n| assigner.window(n).max_timestamp() <= now);

        // After a tick, the window that ends now may still be in the slices.
        let open = open.min(shared.next_window.max(live));

        let mut outcome = Outcome { missed: first < live, ..Outcome::default() };
        if open <= last {
            outcome =
                outcome.and(self.add_to_slice(assigner, arrival, slice, open, windows, shared));
            let Self { contents, pool, .. } = self;
            shared.rewrite(contents, slice, |partial| {
                contents.add(partial, arrival.element, arrival.timestamp, pool);
            });
        }
        (live..open).rev().fold(outcome, |outcome, number| {
            outcome.and(self.add_to_window(arrival, assigner.window(number), windows, out))
        })
    }
}

/// Whether `window` has slices, and no pane yet.
fn is_only_in_slices<P: Parts<Assigner: SlicingAssigner<P::Element>>>(
    assigner: &P::Assigner,
    window: &P::Window,
    windows: &OpenWindowsOf<P>,
    slices: &Slices<ContentsState<P>>,
) -> bool {
    let newest = slices.newest().filter(|_| windows.panes.get(window).is_none());
    newest.is_some_and(|slice| {
        let last = *assigner.windows_of(slice).end();
        let number = partition_point(slices.next_window..last, |n| assigner.window(n) < *window);
        assigner.window(number) == *window
            && slices.range(assigner.slices_of(number)).next().is_some()
    })
}

/// The first number in `range` for which `is_before` is false, or the range's end.
fn partition_point(
    Range { mut start, mut end }: Range<i64>,
    is_before: impl Fn(i64) -> bool,
) -> i64 {
    while start < end {
        let middle = start + (end - start) / 2;
        (start, end) = if is_before(middle) { (middle + 1, end) } else { (start, middle) };
    }
    start
}
