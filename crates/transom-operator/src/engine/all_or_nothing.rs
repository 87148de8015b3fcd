//! A layout that wraps a session layout. It remembers where a key's closed sessions end, so that an
//! element which would have joined one of them is late, and does not open a second session.
//!
//! Whether an element is late depends only on the key's earlier elements and on the current
//! watermark. It does not depend on how often the watermark has moved.

use std::mem;

use transom_assigner::{RememberingAssigner, kind};
use transom_core::{ConfigError, TimeDomain, TimeWindow, Timestamp};
use transom_state::split::{Needs, Span};
use transom_state::{StateRow, Wake};

use super::layout::Layout;
use super::pieces::{Piece, into_panes};
use super::plan::{OpenWindowsOf, Out, Parts};
use super::rules::{Arrival, Outcome, Rules, earliest};

/// The end of a key's closed sessions, and the state of the wrapped layout.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ClosedSessions<Inner> {
    pub(super) inner: Inner,
    /// No closed session of the key ends after this time. It is [`Timestamp::MIN`] if no session is
    /// remembered.
    pub(super) end: Timestamp,
}

impl<Inner: Default> Default for ClosedSessions<Inner> {
    #[inline]
    fn default() -> Self {
        Self { inner: Inner::default(), end: Timestamp::MIN }
    }
}

impl<Inner: StateRow> StateRow for ClosedSessions<Inner> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.end == Timestamp::MIN && self.inner.is_empty()
    }
}

impl<P, Inner: Layout<P>> Layout<P> for kind::AllOrNothing<Inner>
where
    P: Parts<Window = TimeWindow, Assigner: RememberingAssigner>,
{
    type Shared = ClosedSessions<Inner::Shared>;

    const NEEDS_EMPTY_PANES: bool = Inner::NEEDS_EMPTY_PANES;

    fn check(rules: &Rules<P>) -> Result<(), ConfigError> {
        Inner::check(rules)
    }

    #[inline(always)]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        closed: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let time = arrival.timestamp;
        // A session that ends at `time` would be touched, and its last moment is 1 ms earlier.
        if !rules.is_too_late(time.saturating_sub(1)) {
            return Inner::place(assigner, rules, arrival, windows, &mut closed.inner, out);
        }
        std::hint::cold_path();
        let memory = assigner.memory();
        let first_start = windows.panes.first().map_or(Timestamp::MAX, |(first, _)| first.start);
        // A forgotten session ended at least `span` before the watermark, and at least `span`
        // before every punctual element that came afterwards.
        let forgotten_end = first_start.min(rules.closed_up_to()).saturating_sub(memory.span);
        let closed_end = closed.end.max(forgotten_end).max(memory.assumed_end);
        if time < first_start && time <= closed_end {
            return rules.report_late(arrival, out);
        }
        let outcome =
            Inner::place_out_of_order(assigner, rules, arrival, windows, &mut closed.inner, out);
        if !outcome.taken {
            return rules.report_late(arrival, out);
        }
        // The element may have moved the session's start back. Storing the bound keeps it from
        // moving back too.
        closed.end = closed_end;
        outcome
    }

    #[inline]
    fn release(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        key: &P::Key,
        until: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        closed: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Wake {
        let mut wake = Inner::release(assigner, rules, key, until, windows, &mut closed.inner, out);
        // The timers that run after this call close the sessions that are due.
        for (session, _) in windows.panes.iter() {
            if rules.cleanup_time(session).is_none_or(|time| time > until) {
                return wake;
            }
            closed.end = closed.end.max(session.end);
        }
        let forget_at =
            closed.end.saturating_add(assigner.memory().span).saturating_add(rules.lateness);
        // Elements that still wait between `until` and the watermark may open a session close by.
        let quiet_until =
            if closed.inner.is_empty() { rules.env.now(TimeDomain::Event) } else { until };
        if forget_at <= quiet_until {
            closed.end = Timestamp::MIN;
        } else if closed.end != Timestamp::MIN {
            wake.event = earliest(wake.event, Some(forget_at));
        }
        wake
    }

    fn splits(assigner: &P::Assigner, rules: &Rules<P>) -> bool {
        // `release` must know whether elements wait in the wrapped layout's state.
        size_of::<Inner::Shared>() == 0 && Inner::splits(assigner, rules)
    }

    #[inline]
    fn needs(
        assigner: &P::Assigner,
        rules: &Rules<P>,
        element: &P::Element,
        time: Timestamp,
    ) -> Needs {
        Inner::needs(assigner, rules, element, time)
    }

    fn split(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        watermark: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        each: &mut dyn FnMut(Span, Piece<P, Self::Shared>),
    ) {
        // A closed session is remembered for as long as an open one starts within `span` of it. So
        // sessions that are so close stay in one piece, and a piece reaches back by `span`.
        let span = assigner.memory().span;
        let end = mem::replace(&mut shared.end, Timestamp::MIN);
        let mut current = (end != Timestamp::MIN).then(|| {
            let due = end.saturating_add(span).max(watermark.saturating_add(1));
            let times = Span { due, ..Span::at(end - 1) };
            (times, OpenWindowsOf::<P>::default(), ClosedSessions { end, ..Default::default() })
        });
        let inner = &mut shared.inner;
        Inner::split(assigner, rules, watermark, windows, inner, &mut |next, (sessions, _)| {
            let next = Span { from: next.from.saturating_sub(span), ..next };
            match &mut current {
                Some((times, near, _)) if next.from <= times.to => {
                    let due = if near.panes.is_empty() { next.due } else { times.due };
                    *times =
                        Span { from: times.from.min(next.from), to: times.to.max(next.to), due };
                    for (session, pane) in into_panes::<P>(sessions) {
                        near.panes.insert(session, pane);
                    }
                }
                _ => {
                    let done = current.replace((next, sessions, Default::default()));
                    done.into_iter().for_each(|(times, near, closed)| each(times, (near, closed)));
                }
            }
        });
        current.into_iter().for_each(|(times, near, closed)| each(times, (near, closed)));
    }

    fn join(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        piece: Piece<P, Self::Shared>,
    ) {
        shared.end = shared.end.max(piece.1.end);
        Inner::join(assigner, rules, windows, &mut shared.inner, (piece.0, piece.1.inner));
    }
}

impl<P: Parts> Rules<P> {
    /// Windows whose last moment is at or before this time have closed.
    fn closed_up_to(&self) -> Timestamp {
        self.env.now(TimeDomain::Event).saturating_sub(self.lateness)
    }
}
