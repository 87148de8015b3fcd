//! Keyed state and timers without windows, as in Flink's `KeyedProcessFunction`.
//!
//! ```
//! use transom_core::{TimeDomain, Timestamp};
//! use transom_operator::process::{Process, ProcessContext, ProcessFunction};
//! use transom_operator::{Collected, Operator};
//!
//! /// Passes an element on unless an equal one was passed on in the last 100 ms.
//! struct Deduplicate;
//!
//! impl ProcessFunction<char> for Deduplicate {
//!     type Element = char;
//!     type State = ();
//!     type Output = ();
//!
//!     fn on_element(&mut self, _: &char, seen: &mut Option<()>, ctx: &mut ProcessContext<char, ()>) {
//!         if seen.replace(()).is_none() {
//!             ctx.emit(&());
//!             ctx.register_event_time_timer(ctx.timestamp() + 100);
//!         }
//!     }
//!
//!     fn on_timer(
//!         &mut self,
//!         _: TimeDomain,
//!         _: Timestamp,
//!         seen: &mut Option<()>,
//!         _: &mut ProcessContext<char, ()>,
//!     ) {
//!         *seen = None;
//!     }
//! }
//!
//! let mut firsts = Process::new(Deduplicate).key_by(|&letter| letter).build()?;
//! let mut out = Collected::default();
//! for (letter, time) in [('a', 1), ('b', 2), ('a', 50), ('a', 200)] {
//!     firsts.advance_watermark(time - 1, &mut out)?;
//!     firsts.push(letter, time, &mut out)?;
//! }
//! assert!(out.firings.iter().map(|it| (it.key, it.window.0)).eq([('a', 1), ('b', 2), ('a', 200)]));
//! # Ok::<(), transom_operator::Error>(())
//! ```

mod context;
mod operator;

use std::fmt;
use std::hash::Hash;

pub use context::ProcessContext;
pub use operator::{ProcessOperator, ProcessRow};
use transom_core::{ConfigError, TimeDomain, Timestamp, Window, default_description};
use transom_state::{Backend, HeapBackend};

use crate::Error;
use crate::key::{ByRef, ByValue, KeySelector, Unkeyed};

/// Handles the elements and timers of each key `K`.
///
/// A key's state is `None` until the function sets it. The key is forgotten once its state is
/// `None` again and it has no timer.
#[doc(alias = "KeyedProcessFunction")]
pub trait ProcessFunction<K> {
    /// The type of the elements.
    type Element;
    /// What the function keeps for each key.
    type State;
    /// The type of the values that the function emits.
    type Output: ?Sized;

    /// Promises that every chain of timers, in which one timer sets the next, comes to an end.
    ///
    /// At the end of input every timer is due, so a periodic timer would run for ever. Without this
    /// promise, a timer that another timer sets at that point is dropped, and counted in
    /// [`Counters::unfired`](crate::Counters::unfired).
    const FINITE_TIMERS: bool = false;

    /// Called for each element.
    #[doc(alias = "processElement")]
    fn on_element(
        &mut self,
        element: &Self::Element,
        state: &mut Option<Self::State>,
        ctx: &mut ProcessContext<'_, K, Self::Output>,
    );

    /// Called when the watermark or the clock reaches a timer that was set for `time`.
    #[doc(alias = "onTimer")]
    fn on_timer(
        &mut self,
        _domain: TimeDomain,
        _time: Timestamp,
        _state: &mut Option<Self::State>,
        _ctx: &mut ProcessContext<'_, K, Self::Output>,
    ) {
    }

    /// Calls `emit` with what a [`lookup`](crate::Operator::lookup) is to show of a key that has
    /// `state`. Unlike [`ProcessOperator::state`], that also works on a boxed operator. The default
    /// is [`Error::Unsupported`].
    fn current_result(
        &self,
        _key: &K,
        _state: &Self::State,
        _emit: impl FnMut(&Self::Output),
    ) -> Result<(), Error> {
        Err(Error::Unsupported("a lookup needs `current_result` of the process function"))
    }

    /// Describes the function and its settings. A snapshot restores only into a job with the same
    /// description. The default says only that the function is a custom one.
    fn describe(&self) -> String {
        default_description::<Self>()
    }
}

/// The timestamp of a [`ProcessFunction`]'s result. It takes the place of the window in a
/// [`Firing`](crate::Firing).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Moment(pub Timestamp);

impl Window for Moment {
    #[inline]
    fn max_timestamp(&self) -> Timestamp {
        self.0
    }

    fn min_timestamp(&self) -> Timestamp {
        self.0
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Builds the operator of a [`ProcessFunction`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Process<F, Selector = Unkeyed> {
    function: Result<F, ConfigError>,
    key: Selector,
    refuses_late: bool,
}

impl<F> Process<F> {
    /// Starts a job that runs `function`. Without a key, all elements share one state.
    pub fn new(function: F) -> Self {
        Self::of(Ok(function))
    }

    pub(crate) fn of(function: Result<F, ConfigError>) -> Self {
        Self { function, key: Unkeyed, refuses_late: false }
    }

    /// Gives each key its own state and timers.
    #[doc(alias = "keyBy")]
    pub fn key_by<K, KeyOf>(self, key_of: KeyOf) -> Process<F, ByValue<KeyOf>>
    where
        F: ProcessFunction<K>,
        K: Hash + Eq + Clone,
        KeyOf: Fn(&F::Element) -> K,
    {
        self.with_key(ByValue(key_of))
    }

    /// As [`key_by`](Self::key_by), for a key that is borrowed from the element, such as a `&str`.
    pub fn key_by_ref<T, Q, KeyOf>(self, key_of: KeyOf) -> Process<F, ByRef<KeyOf>>
    where
        Q: Hash + Eq + ToOwned + ?Sized,
        KeyOf: Fn(&T) -> &Q,
    {
        self.with_key(ByRef(key_of))
    }

    pub(crate) fn with_key<Selector>(self, key: Selector) -> Process<F, Selector> {
        Process { function: self.function, key, refuses_late: self.refuses_late }
    }
}

impl<F, Selector> Process<F, Selector> {
    /// Sends each element at or behind the watermark to [`Sink::late`](crate::Sink::late). By
    /// default the function gets it, as in Flink.
    pub fn refuse_late(self) -> Self {
        Self { refuses_late: true, ..self }
    }

    /// Makes the operator, with its state on the heap.
    pub fn build<K>(self) -> Result<OnHeap<K, F, Selector>, ConfigError>
    where
        K: Hash + Eq,
        F: ProcessFunction<K>,
        Selector: KeySelector<F::Element, Key = K>,
    {
        self.build_with(HeapBackend::default())
    }

    /// Makes the operator, with its state in `backend`, which must be empty.
    pub fn build_with<K, B>(
        self,
        backend: B,
    ) -> Result<ProcessOperator<K, F, Selector, B>, ConfigError>
    where
        F: ProcessFunction<K>,
        Selector: KeySelector<F::Element, Key = K>,
        B: Backend<K, ProcessRow<F::State>>,
    {
        Ok(ProcessOperator::new(self.key, self.function?, self.refuses_late, backend))
    }
}

type OnHeap<K, F, Selector> =
    ProcessOperator<K, F, Selector, HeapBackend<K, ProcessRow<<F as ProcessFunction<K>>::State>>>;
