//! The layout of bounded sessions: elements wait in their key's row, and join its windows in
//! event-time order as the watermark reaches them.

use transom_assigner::{OrderedAssigner, WindowAssigner, kind};
use transom_core::{ConfigError, TimeDomain, TimeWindow, Timestamp};
use transom_state::split::{Needs, Span};
use transom_state::{Row, StateRow, Wake};
use transom_trigger::MergingTrigger;

use super::layout::{Layout, for_each_window};
use super::pieces::Piece;
use super::plan::{OpenWindowsOf, Out, Parts, WindowState};
use super::rules::{Arrival, Outcome, Rules, earliest};
use crate::MergeState;
use crate::contents::MergingContents;

/// The elements of one key that are ahead of the watermark.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Waiting<T> {
    /// Sorted by timestamp, then by order of arrival.
    pub(super) elements: Row<(Timestamp, u64), T>,
    pub(super) arrivals: u64,
    /// The time of the last element that sealed a window.
    pub(super) sealed_at: Option<Timestamp>,
}

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self { elements: Row::default(), arrivals: 0, sealed_at: None }
    }
}

impl<T> StateRow for Waiting<T> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }
}

/// An element is applied 1 ms before its timestamp. A session that ends at that timestamp can then
/// still take it before the session's own timer runs.
#[inline]
fn due_time(timestamp: Timestamp) -> Timestamp {
    timestamp - 1
}

impl<P: Parts<Window = TimeWindow, Element: Clone>> Layout<P> for kind::Ordered
where
    P::Assigner: OrderedAssigner<P::Element>,
    P::Trigger: MergingTrigger<P::Element, TimeWindow>,
    P::Contents: MergingContents<P::Element, TimeWindow>,
    WindowState<P>: MergeState,
{
    type Shared = Waiting<P::Element>;

    const NEEDS_EMPTY_PANES: bool = true;

    fn check(rules: &Rules<P>) -> Result<(), ConfigError> {
        if rules.lateness > 0 {
            let bounds =
                "0 for sessions with a maximum length or an end; delay the watermark instead";
            return Err(ConfigError::OutOfBounds { setting: "allowed lateness", bounds });
        }
        rules.check_trigger_merges()
    }

    #[inline]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        waiting: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome {
        if assigner.domain() == TimeDomain::Processing {
            return rules.join_newest(assigner, arrival, windows, &mut waiting.sealed_at, out);
        }
        if arrival.timestamp <= rules.env.now(TimeDomain::Event) {
            return Outcome::MISSED;
        }
        waiting.elements.insert((arrival.timestamp, waiting.arrivals), arrival.element.clone());
        waiting.arrivals += 1;
        Outcome::taken(Wake { event: Some(due_time(arrival.timestamp)), processing: None })
    }

    /// Every element up to the watermark has been applied, so the key has at most one open session.
    fn place_out_of_order(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        waiting: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let watermark = rules.env.now(TimeDomain::Event);
        if arrival.timestamp > watermark {
            return Self::place(assigner, rules, arrival, windows, waiting, out);
        }
        let Some((&open, _)) = windows.panes.last() else {
            return rules.join_newest(assigner, arrival, windows, &mut waiting.sealed_at, out);
        };
        match assigner.join_out_of_order(&open, arrival.timestamp) {
            Some(joined) if joined == open => rules.add_to_window(arrival, open, windows, out),
            // A session that is still open holds all elements that have been applied.
            Some(joined) if !rules.is_expired(&joined) => {
                rules.merge_and_add(arrival, (open, 1), joined, windows, out)
            }
            _ => Outcome::MISSED,
        }
    }

    #[inline]
    fn release(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        key: &P::Key,
        until: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        waiting: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Wake {
        let mut processing = None;
        while let Some((&(timestamp, number), _)) = waiting.elements.first() {
            if due_time(timestamp) > until {
                return Wake { event: Some(due_time(timestamp)), processing };
            }
            let element = &waiting.elements.remove(&(timestamp, number)).expect("it is the first");
            // The watermark is set back so that the trigger sees the element as punctual. For an
            // element at the end of time, it stays below the window's last moment.
            let watermark =
                rules.env.replace_watermark(due_time(timestamp).min(Timestamp::MAX - 2));
            let arrival = Arrival { key, element, timestamp };
            let outcome =
                rules.join_newest(assigner, arrival, windows, &mut waiting.sealed_at, out);
            rules.env.replace_watermark(watermark);
            processing = earliest(processing, outcome.wake.processing);
        }
        Wake { event: None, processing }
    }

    fn splits(_: &P::Assigner, _: &Rules<P>) -> bool {
        true
    }

    #[inline]
    fn needs(_: &P::Assigner, rules: &Rules<P>, _: &P::Element, time: Timestamp) -> Needs {
        if time > rules.env.now(TimeDomain::Event) {
            Needs::Nothing { due: due_time(time) }
        } else {
            Needs::Remainder
        }
    }

    fn split(
        _: &P::Assigner,
        _: &mut Rules<P>,
        _: Timestamp,
        _: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        each: &mut dyn FnMut(Span, Piece<P, Self::Shared>),
    ) {
        while let Some((&place, _)) = shared.elements.first() {
            let mut piece = Waiting::default();
            piece.elements.insert(place, shared.elements.remove(&place).expect("it is the first"));
            each(Span::at(due_time(place.0)), (Default::default(), piece));
        }
    }

    fn join(
        _: &P::Assigner,
        _: &mut Rules<P>,
        _: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        piece: Piece<P, Self::Shared>,
    ) {
        let mut elements = piece.1.elements;
        while let Some((&place, _)) = elements.first() {
            let element = elements.remove(&place).expect("it is the first");
            shared.elements.insert((place.0, shared.arrivals), element);
            shared.arrivals += 1;
        }
    }
}

impl<P: Parts<Window = TimeWindow>> Rules<P>
where
    P::Assigner: OrderedAssigner<P::Element>,
    P::Trigger: MergingTrigger<P::Element, TimeWindow>,
    P::Contents: MergingContents<P::Element, TimeWindow>,
    WindowState<P>: MergeState,
{
    /// Adds an element to the key's newest window or to a new one. No element that was applied
    /// before may be later than this one.
    #[inline]
    fn join_newest(
        &mut self,
        assigner: &P::Assigner,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        sealed_at: &mut Option<Timestamp>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let time = self.time_of(assigner, arrival);
        let newest = windows.panes.last().map(|(&window, _)| window);
        let joined = newest.and_then(|newest| match sealed_at.filter(|&at| newest.start <= at) {
            Some(at) => (at == time).then_some(newest),
            None => assigner.join(&newest, arrival.element, time),
        });
        if assigner.seals(arrival.element) {
            *sealed_at = Some(time);
        } else if joined.is_none() {
            // In processing time, a new session can start at the moment that sealed the last one.
            *sealed_at = None;
        }
        for_each_window(assigner, self, arrival, |rules, own| match newest.zip(joined) {
            Some((newest, joined)) if newest != joined => {
                rules.merge_and_add(arrival, (newest, 1), joined, windows, out)
            }
            _ => rules.add_to_window(arrival, joined.unwrap_or(own), windows, out),
        })
    }
}
