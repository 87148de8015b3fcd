use transom_assigner::{WindowAssigner, kind};
use transom_core::{ConfigError, Timestamp, Window};
use transom_state::split::{Needs, Span};
use transom_state::{Access, StateRow, Wake};

use super::pieces::Piece;
use super::plan::{ContentsState, OpenWindowsOf, Out, Parts, Plan};
use super::row::{Fill, KeyRow};
use super::rules::{Arrival, Outcome, Rules};
use crate::observer::{Event, Observer};

/// How the windows of one [kind](transom_assigner::kind) are stored in a key's row.
///
/// Each kind implements this only for jobs that have what the kind needs, such as a trigger that
/// can merge.
pub trait Layout<P: Parts> {
    /// What a row holds besides its panes.
    type Shared: StateRow;

    /// Whether most elements touch only the first bytes of `Shared`, and no pane.
    const USUALLY_SHARED: bool = false;

    /// Whether a pane that holds nothing must be kept. A session's must, because its bounds matter.
    const NEEDS_EMPTY_PANES: bool = false;

    /// Refuses a job whose faults the compiler cannot see.
    fn check(_rules: &Rules<P>) -> Result<(), ConfigError> {
        Ok(())
    }

    /// For prefetching: visits the contents in `shared` that `access` is likely to touch.
    #[inline(always)]
    fn visit_likely(_shared: &Self::Shared, _access: Access, _visit: impl Fn(&ContentsState<P>)) {}

    /// Adds an element to its windows.
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome;

    /// [`place`](Self::place) for an element that is at most 1 ms ahead of the watermark, and is
    /// known to belong to no closed window.
    fn place_out_of_order(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome {
        Self::place(assigner, rules, arrival, windows, shared, out)
    }

    /// Takes the next window out of `shared`, if it ends by `until`. A layout that shares anything
    /// other than the contents of windows writes its own [`release`](Self::release) instead.
    #[inline(always)]
    fn take_ended(
        _assigner: &P::Assigner,
        _rules: &mut Rules<P>,
        _until: Timestamp,
        _windows: &OpenWindowsOf<P>,
        _shared: &mut Self::Shared,
    ) -> Ended<P> {
        Ended::NoneBefore(None)
    }

    /// Takes back the contents that [`take_ended`](Self::take_ended) returned, if their window has
    /// closed at its end. The layout may reuse them for the next window.
    #[inline(always)]
    fn take_back(_rules: &Rules<P>, _shared: &mut Self::Shared, _contents: ContentsState<P>) {}

    /// Moves everything that is due by `until`, in the assigner's domain, from `shared` into panes.
    /// It is called before the panes' timers run. Returns when more will be due.
    #[inline(always)]
    fn release(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        key: &P::Key,
        until: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        shared: &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Wake {
        let next =
            end_windows::<P, Self>(assigner, rules, (key, until), windows, shared, out, |_| {});
        Wake::only(assigner.domain(), next)
    }

    /// Whether the job's windows share their contents in slices.
    fn is_sliced(_assigner: &P::Assigner, _rules: &Rules<P>) -> bool {
        false
    }

    /// How many open windows are in `shared` and have no pane.
    fn count_shared(
        _assigner: &P::Assigner,
        _windows: &OpenWindowsOf<P>,
        _shared: &Self::Shared,
    ) -> u64 {
        0
    }

    /// Calls `visit` with each window that has contents in `shared`, and with those contents, in
    /// window order.
    fn visit_shared(
        _assigner: &P::Assigner,
        _rules: &Rules<P>,
        _shared: &Self::Shared,
        _visit: impl FnMut(P::Window, ContentsState<P>),
    ) {
    }

    /// Whether the job's rows can be split into pieces (`pieces.rs`). Only then are the three
    /// methods below called.
    fn splits(_assigner: &P::Assigner, _rules: &Rules<P>) -> bool {
        false
    }

    /// How much of its key's state [`place`](Self::place) must see for an element.
    fn needs(_: &P::Assigner, _: &Rules<P>, _element: &P::Element, _time: Timestamp) -> Needs {
        Needs::Everything
    }

    /// Moves the row's pieces to `each`, in the order of their spans' starts. Every timer up to
    /// `watermark` has run.
    fn split(
        _assigner: &P::Assigner,
        _rules: &mut Rules<P>,
        _watermark: Timestamp,
        _windows: &mut OpenWindowsOf<P>,
        _shared: &mut Self::Shared,
        _each: &mut dyn FnMut(Span, Piece<P, Self::Shared>),
    ) {
    }

    /// Adds a piece to the row.
    fn join(
        _assigner: &P::Assigner,
        _rules: &mut Rules<P>,
        _windows: &mut OpenWindowsOf<P>,
        _shared: &mut Self::Shared,
        _piece: Piece<P, Self::Shared>,
    ) {
    }
}

/// The result of [`Layout::take_ended`].
pub enum Ended<P: Parts> {
    /// A window that has ended, and its contents.
    Window(P::Window, ContentsState<P>),
    /// No window has ended. This is when the next will end, if there is one.
    NoneBefore(Option<Timestamp>),
}

/// Takes each window that ends by `until` out of `shared`, passes it to `on_ended`, and fires it or
/// gives it a pane. Returns when the next window will end.
#[inline(always)]
pub(super) fn end_windows<P: Parts, L: Layout<P> + ?Sized>(
    assigner: &P::Assigner,
    rules: &mut Rules<P>,
    (key, until): (&P::Key, Timestamp),
    windows: &mut OpenWindowsOf<P>,
    shared: &mut L::Shared,
    out: &mut impl Out<P>,
    mut on_ended: impl FnMut(&P::Window),
) -> Option<Timestamp> {
    loop {
        let (window, contents) = match L::take_ended(assigner, rules, until, windows, shared) {
            Ended::Window(window, contents) => (window, contents),
            Ended::NoneBefore(time) => return time,
        };
        on_ended(&window);
        if !windows.panes.is_empty() {
            rules.give_pane(key, window, (contents, Fill::Pending), windows);
        } else if let Some(contents) = rules.end_without_pane(key, window, contents, windows, out) {
            L::take_back(rules, shared, contents);
        }
    }
}

/// Each window has a pane of its own.
impl<P: Parts> Layout<P> for kind::Separate {
    type Shared = ();

    #[inline(always)]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        (): &mut (),
        out: &mut impl Out<P>,
    ) -> Outcome {
        let time = rules.time_of(assigner, arrival);
        match windows.panes.recent_mut(move |window| assigner.is_only_window(window, time)) {
            // An open window has not expired, so lateness need not be checked.
            Some((window, pane)) => {
                let window = window.clone();
                rules.observer.observe(arrival.key, &window, Event::Assigned);
                rules.add_to_pane(arrival, &window, pane, &mut windows.key_state, out);
                let has_new_deadlines = rules.env.take_timers_changed();
                if rules.drop_if_unused(arrival.key, &window, pane) {
                    windows.panes.delete(&window);
                    return Outcome::taken(Wake::default());
                }
                if !has_new_deadlines {
                    return Outcome::taken(Wake::default());
                }
                let deadlines = rules.deadlines(&window, pane);
                Outcome::taken(windows.reschedule(&window, deadlines))
            }
            _ => Outcome::default().and(add_to_each_window(
                assigner,
                rules,
                arrival.key,
                arrival.element,
                arrival.timestamp,
                windows,
                out,
            )),
        }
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
        rules.panes_need(assigner, element, time)
    }

    fn split(
        _: &P::Assigner,
        _: &mut Rules<P>,
        watermark: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        _: &mut (),
        each: &mut dyn FnMut(Span, Piece<P, ()>),
    ) {
        Rules::<P>::split_panes(watermark, windows, |window, piece| {
            each(Span::at(window.max_timestamp()), (piece, ()));
        });
    }

    fn join(
        _: &P::Assigner,
        rules: &mut Rules<P>,
        windows: &mut OpenWindowsOf<P>,
        _: &mut (),
        piece: Piece<P, ()>,
    ) {
        rules.join_panes(windows, piece.0);
    }
}

#[inline(never)]
fn add_to_each_window<P: Parts>(
    assigner: &P::Assigner,
    rules: &mut Rules<P>,
    key: &P::Key,
    element: &P::Element,
    timestamp: Timestamp,
    windows: &mut OpenWindowsOf<P>,
    out: &mut impl Out<P>,
) -> Outcome {
    let arrival = Arrival { key, element, timestamp };
    for_each_window(assigner, rules, arrival, |rules, window| {
        rules.add_to_window(arrival, window, windows, out)
    })
}

#[inline(always)]
pub(super) fn for_each_window<P: Parts>(
    assigner: &P::Assigner,
    rules: &mut Rules<P>,
    arrival: Arrival<'_, P>,
    mut place: impl FnMut(&mut Rules<P>, P::Window) -> Outcome,
) -> Outcome {
    let mut outcome = Outcome::default();
    assigner.assign_windows(
        arrival.element,
        rules.time_of(assigner, arrival),
        #[inline(always)]
        |window| {
            rules.observer.observe(arrival.key, &window, Event::Assigned);
            outcome = outcome.and(place(rules, window));
        },
    );
    outcome
}

impl<P: Plan> Rules<P> {
    /// Adds an element to its key's row, and returns any deadline that has come closer.
    #[inline(always)]
    pub(crate) fn process_element(
        &mut self,
        assigner: &P::Assigner,
        arrival: Arrival<'_, P>,
        KeyRow { windows, shared }: &mut KeyRow<P>,
        out: &mut impl Out<P>,
    ) -> Wake {
        let misses_a_window = self.is_too_late(arrival.timestamp)
            && assigner.required_window(arrival.timestamp).is_some_and(|it| self.is_expired(&it));
        let outcome = if misses_a_window {
            Outcome::MISSED
        } else {
            P::Layout::place(assigner, self, arrival, windows, shared, out)
        };
        let wake = self.count_outcome(arrival, outcome, out);
        self.expire(windows, None, wake)
    }
}
