//! Assigners under which an element is late as a whole or not at all.

use transom_core::{ConfigError, TimeDomain, TimeWindow, Timestamp};

use crate::assigner::{forward_assigning, forward_slicing};
use crate::{
    BoundedSession, MergingAssigner, OrderedAssigner, RegularAssigner, Session, WindowAssigner,
    kind,
};

/// An assigner whose windows can take each element either wholly or not at all.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot judge an element as a whole",
    note = "tumbling, sliding and calendar windows can, and so can sessions with a fixed gap and no `ended_by`"
)]
pub trait IntoAllOrNothing {
    /// The assigner with the all-or-nothing rule.
    type Assigner;

    /// Adds the all-or-nothing rule.
    fn all_or_nothing(self) -> Self::Assigner;
}

/// Tumbling, sliding or calendar windows, for which an element is late once the earliest of its
/// windows has closed. The windows that are still open do not take it either.
#[derive(Clone, Copy, Debug)]
pub struct AllOrNothing<A>(A);

impl<A: RegularAssigner> IntoAllOrNothing for A {
    type Assigner = AllOrNothing<A>;

    fn all_or_nothing(self) -> AllOrNothing<A> {
        AllOrNothing(self)
    }
}

impl<T, A> WindowAssigner<T> for AllOrNothing<A>
where
    A: WindowAssigner<T, Window = TimeWindow> + RegularAssigner,
{
    type Window = TimeWindow;
    type Kind = A::Kind;
    type DefaultTrigger = A::DefaultTrigger;

    forward_assigning!();

    #[inline]
    fn required_window(&self, time: Timestamp) -> Option<TimeWindow> {
        self.0.earliest_window(time)
    }

    fn default_trigger(&self) -> A::DefaultTrigger {
        self.0.default_trigger()
    }

    #[inline]
    fn domain(&self) -> TimeDomain {
        self.0.domain()
    }

    /// The rule stores nothing, so a job may adopt it on restoring.
    fn describe(&self) -> String {
        self.0.describe()
    }
}

impl<A: RegularAssigner> RegularAssigner for AllOrNothing<A> {
    #[inline]
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        self.0.next_windows(time, each);
    }

    #[inline]
    fn fill_bound(&self) -> Option<i64> {
        self.0.fill_bound()
    }
}

forward_slicing!(AllOrNothing where A: WindowAssigner<T, Window = TimeWindow> + RegularAssigner);

/// Sessions for which an element is late if it would touch a session that has closed, or if its
/// own session would be closed already. Flink opens a second session instead, which overlaps the
/// first.
///
/// A key's last closed session is remembered for two gaps, which keeps memory bounded. So an
/// element is also late if it would move a session's start to more than two gaps before both the
/// watermark and the session's first punctual element.
#[derive(Clone, Copy, Debug)]
pub struct AllOrNothingSession<S>(S, SessionMemory);

/// What an [`AllOrNothingSession`] knows about sessions that have closed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SessionMemory {
    /// How long a closed session is remembered after its end.
    pub span: i64,
    /// Every key is assumed to have had a session that ended at this time.
    pub assumed_end: Timestamp,
}

/// An assigner of the [`AllOrNothing`](kind::AllOrNothing) kind.
pub trait RememberingAssigner {
    /// What the operator must remember about closed sessions.
    fn memory(&self) -> SessionMemory;
}

impl<S> AllOrNothingSession<S> {
    fn new(sessions: S, gap: i64) -> Self {
        Self(sessions, SessionMemory { span: gap.saturating_mul(2), assumed_end: Timestamp::MIN })
    }

    /// Assumes that every key has had a session that ended at `end`. This is for a job that takes
    /// over the state of one which did not remember its closed sessions.
    #[must_use]
    pub fn assume_closed_until(self, end: Timestamp) -> Self {
        Self(self.0, SessionMemory { assumed_end: end, ..self.1 })
    }
}

impl<S> RememberingAssigner for AllOrNothingSession<S> {
    #[inline]
    fn memory(&self) -> SessionMemory {
        self.1
    }
}

impl IntoAllOrNothing for Session {
    type Assigner = AllOrNothingSession<Self>;

    fn all_or_nothing(self) -> Self::Assigner {
        AllOrNothingSession::new(self, self.gap)
    }
}

impl IntoAllOrNothing for BoundedSession {
    type Assigner = AllOrNothingSession<Self>;

    fn all_or_nothing(self) -> Self::Assigner {
        AllOrNothingSession::new(self, self.gap)
    }
}

impl<T, A: WindowAssigner<T>> WindowAssigner<T> for AllOrNothingSession<A> {
    type Window = A::Window;
    type Kind = kind::AllOrNothing<A::Kind>;
    type DefaultTrigger = A::DefaultTrigger;

    forward_assigning!();

    fn default_trigger(&self) -> A::DefaultTrigger {
        self.0.default_trigger()
    }

    fn describe(&self) -> String {
        format!("AllOrNothing({})", self.0.describe())
    }
}

impl<T, A: MergingAssigner<T>> MergingAssigner<T> for AllOrNothingSession<A> {
    #[inline]
    fn merge_windows(&self, a: &A::Window, b: &A::Window) -> Option<A::Window> {
        self.0.merge_windows(a, b)
    }

    #[inline]
    fn prolong(&self, open: &A::Window, new: &A::Window) -> Option<A::Window> {
        self.0.prolong(open, new)
    }

    #[inline]
    fn fixed_gap(&self) -> Option<i64> {
        self.0.fixed_gap()
    }
}

impl<T, A: OrderedAssigner<T>> OrderedAssigner<T> for AllOrNothingSession<A> {
    #[inline]
    fn join(&self, newest: &TimeWindow, element: &T, time: Timestamp) -> Option<TimeWindow> {
        self.0.join(newest, element, time)
    }

    fn join_out_of_order(&self, open: &TimeWindow, time: Timestamp) -> Option<TimeWindow> {
        self.0.join_out_of_order(open, time)
    }

    #[inline]
    fn seals(&self, element: &T) -> bool {
        self.0.seals(element)
    }
}
