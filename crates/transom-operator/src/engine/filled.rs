//! A layout that wraps another, and opens a key's empty windows as they end so that they fire.

use smallvec::SmallVec;
use transom_assigner::{RegularAssigner, WindowAssigner, kind};
use transom_core::{ConfigError, TimeWindow, Timestamp, Window};
use transom_state::split::{Needs, Span};
use transom_state::{Row, StateRow, Wake};

use super::layout::{Layout, end_windows};
use super::pieces::Piece;
use super::plan::{ContentsState, OpenWindowsOf, Out, Parts};
use super::row::Fill;
use super::rules::{Arrival, Outcome, Rules, earliest};
use crate::contents::Contents;

/// The times at which a key was active, and the state of the wrapped layout.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Activity<Inner> {
    pub(super) inner: Inner,
    /// Disjoint spans of time. Each window that overlaps one of them is filled.
    pub(super) spans: Row<TimeWindow, ()>,
    /// Filling is done for the windows that end by this time.
    pub(super) filled_to: Timestamp,
}

impl<Inner: Default> Default for Activity<Inner> {
    fn default() -> Self {
        Self { inner: Inner::default(), spans: Row::default(), filled_to: Timestamp::MIN }
    }
}

impl<Inner: StateRow> StateRow for Activity<Inner> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.spans.is_empty() && self.inner.is_empty()
    }
}

impl<Inner> Activity<Inner> {
    /// Records an element at `time`. Returns whether it is earlier than all spans so far.
    #[inline]
    fn record(&mut self, time: Timestamp, bound: Option<i64>) -> bool {
        let own = TimeWindow::new(time, time.saturating_add(bound.unwrap_or(1)));
        let begins_earlier = self.spans.first().is_none_or(|(first, ())| time < first.start);
        let mut union = own;
        let run = self.spans.run_around(&own, |span| {
            let joins = bound.is_none() || span.intersects(&union);
            union = if joins { union.cover(span) } else { union };
            joins
        });
        match run {
            Some((&only, 1)) => drop(self.spans.merge_namespaces(union, &[only], |(), ()| {})),
            Some((&first, count)) => {
                let sources = Vec::from_iter(self.spans.range(first..).take(count).map(|it| *it.0));
                self.spans.merge_namespaces(union, &sources, |(), ()| {});
            }
            None => drop(self.spans.insert(own, ())),
        }
        begins_earlier
    }
}

/// A kind of window that can be filled: its layout must release everything through
/// [`Layout::take_ended`].
#[diagnostic::on_unimplemented(
    message = "windows of the kind `{Self}` cannot be filled",
    note = "they must be tumbling, sliding or calendar windows, and not filled already"
)]
pub trait Fillable {}

impl Fillable for kind::Separate {}
impl Fillable for kind::Overlapping {}

impl<P: Parts<Window = TimeWindow>, Inner: Layout<P> + Fillable> Layout<P> for kind::Filled<Inner>
where
    P::Assigner: RegularAssigner,
{
    type Shared = Activity<Inner::Shared>;

    /// If an empty pane were dropped, a late element would fill its window a second time.
    const NEEDS_EMPTY_PANES: bool = true;

    fn check(rules: &Rules<P>) -> Result<(), ConfigError> {
        Inner::check(rules)
    }

    #[inline]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        activity: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let mut outcome = Inner::place(assigner, rules, arrival, windows, &mut activity.inner, out);
        let (domain, time) = (assigner.domain(), rules.time_of(assigner, arrival));
        let (now, bound) = (rules.env.now(domain), assigner.fill_bound());
        if !outcome.taken && (bound.is_none() || rules.is_too_late(time)) {
            return outcome;
        }
        // Without a bound, a key is forgotten once all of its windows have ended.
        let is_forgotten = bound.is_none() && time <= now && activity.spans.is_empty();
        if is_forgotten && !has_window_beyond(assigner, time, now) {
            return outcome;
        }
        activity.filled_to = activity.filled_to.max(now.saturating_add(1));
        if activity.record(time, bound) {
            outcome.wake[domain] =
                earliest(outcome.wake[domain], Some(time.max(activity.filled_to)));
        }
        // `release` does not go back to windows that have ended, so those that are still within the
        // allowed lateness are filled here.
        let own_end = time.saturating_add(bound.unwrap_or(1));
        let mut from = time.max(now.saturating_sub(rules.lateness).saturating_add(1));
        while from <= now
            && let Some(window) = rules.fill_next(
                assigner,
                arrival.key,
                TimeWindow::new(from, own_end),
                now,
                &[],
                windows,
            )
        {
            outcome.wake[domain] = earliest(outcome.wake[domain], Some(window.max_timestamp()));
            from = window.end;
        }
        outcome
    }

    #[inline]
    fn release(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        key: &P::Key,
        until: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        Activity { inner, spans, filled_to }: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Wake {
        // A window with elements may fire and close here. It must not then be taken for an empty
        // one.
        let mut ended = SmallVec::<[TimeWindow; 2]>::new();
        let on_ended = |window: &TimeWindow| ended.push(*window);
        let mut next =
            end_windows::<P, Inner>(assigner, rules, (key, until), windows, inner, out, on_ended);
        while let Some((&span, ())) = spans.first() {
            let rest = TimeWindow::new(span.start.max(*filled_to), span.end);
            match rules.fill_next(assigner, key, rest, until, &ended, windows) {
                None => drop(spans.remove(&span)),
                Some(window) if window.max_timestamp() <= until => *filled_to = window.end,
                Some(window) => {
                    next = earliest(next, Some(window.max_timestamp()));
                    break;
                }
            }
        }
        Wake::only(assigner.domain(), next)
    }

    fn is_sliced(assigner: &P::Assigner, rules: &Rules<P>) -> bool {
        Inner::is_sliced(assigner, rules)
    }

    fn count_shared(
        assigner: &P::Assigner,
        windows: &OpenWindowsOf<P>,
        activity: &Self::Shared,
    ) -> u64 {
        Inner::count_shared(assigner, windows, &activity.inner)
    }

    fn visit_shared(
        assigner: &P::Assigner,
        rules: &Rules<P>,
        activity: &Self::Shared,
        visit: impl FnMut(TimeWindow, ContentsState<P>),
    ) {
        Inner::visit_shared(assigner, rules, &activity.inner, visit);
    }

    fn splits(assigner: &P::Assigner, rules: &Rules<P>) -> bool {
        Inner::splits(assigner, rules)
    }

    #[inline]
    fn needs(_: &P::Assigner, _: &Rules<P>, _: &P::Element, _: Timestamp) -> Needs {
        // Every element is recorded in the spans.
        Needs::Remainder
    }

    fn split(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        watermark: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        each: &mut dyn FnMut(Span, Piece<P, Self::Shared>),
    ) {
        Inner::split(assigner, rules, watermark, windows, &mut shared.inner, &mut |span,
                                                                                   (
            panes,
            inner,
        )| {
            each(span, (panes, Activity { inner, ..Default::default() }));
        });
    }

    fn join(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        piece: Piece<P, Self::Shared>,
    ) {
        Inner::join(assigner, rules, windows, &mut shared.inner, (piece.0, piece.1.inner));
    }
}

/// Whether some window holds both `time` and the moment after `now`, which is later.
fn has_window_beyond(assigner: &impl RegularAssigner, time: Timestamp, now: Timestamp) -> bool {
    assigner.earliest_window(now.saturating_add(1)).is_some_and(|window| window.start <= time)
}

impl<P: Parts<Window = TimeWindow, Assigner: RegularAssigner>> Rules<P> {
    /// Returns the first window that ends after the start of `span`, unless that window starts
    /// after the span. If the window ends by `until`, is not open and is not in `ended`, this opens
    /// it empty.
    fn fill_next(
        &mut self,
        assigner: &P::Assigner,
        key: &P::Key,
        span: TimeWindow,
        until: Timestamp,
        ended: &[TimeWindow],
        windows: &mut OpenWindowsOf<P>,
    ) -> Option<TimeWindow> {
        let mut next = None;
        assigner.next_windows(span.start, |window| {
            if window.start < span.end && window.end > span.start {
                next = Some(window);
                let is_missing =
                    || windows.panes.get(&window).is_none() && !ended.contains(&window);
                if window.max_timestamp() <= until && is_missing() {
                    self.give_pane(key, window, (self.contents.create(), Fill::Vacant), windows);
                }
            }
        });
        next
    }
}
