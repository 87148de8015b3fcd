use transom_assigner::{WindowAssigner, kind};
use transom_core::{ConfigError, Timestamp};
use transom_state::StateRow;

use super::plan::{ContentsState, OpenWindowsOf, Out, Parts};
use super::row::KeyRow;
use super::rules::{Arrival, Outcome, Rules};
use crate::observer::{Event, Observer};

/// How the windows of one [kind](transom_assigner::kind) are kept in a key's row. Each kind has it
/// for the jobs that can do what it demands.
pub trait Layout<P: Parts> {
    /// What a row holds for windows that have no pane yet.
    type Shared: StateRow;

    /// Refuses what only shows at run time.
    #[doc(hidden)]
    fn check(_trigger: &P::Trigger) -> Result<(), ConfigError> {
        Ok(())
    }

    /// Takes an element to its windows.
    #[doc(hidden)]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        row: &mut KeyRow<OpenWindowsOf<P>, Self::Shared>,
        out: &mut impl Out<P>,
    ) -> Outcome;

    /// Gives a pane to each shared window that ends by `until`, and returns the next such end.
    #[doc(hidden)]
    #[inline(always)]
    fn unshare(
        _assigner: &P::Assigner,
        _rules: &mut Rules<P>,
        _key: &P::Key,
        _row: &mut KeyRow<OpenWindowsOf<P>, Self::Shared>,
        _until: Timestamp,
    ) -> Option<Timestamp> {
        None
    }

    /// Visits each shared window with its contents, in order.
    #[doc(hidden)]
    fn visit_shared(
        _assigner: &P::Assigner,
        _rules: &Rules<P>,
        _shared: &Self::Shared,
        _visit: impl FnMut(&P::Window, &ContentsState<P>),
    ) {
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
        row: &mut KeyRow<OpenWindowsOf<P>, ()>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        for_each_window(
            assigner,
            rules,
            arrival,
            #[inline(always)]
            |rules, window| rules.offer(arrival, window, &mut row.windows, out),
        )
    }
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
