use transom_core::{TimeDomain, Timestamp, Window};
use transom_trigger::MetricGroup;

use crate::chain::{Chain, FiringOf};
use crate::{Boxed, BoxedOperator, Counters, Error, SinkFor};

/// A running job. [`Windows`](crate::Windows) and [`Process`](crate::process::Process) build one.
///
/// The caller owns time: nothing happens except in these calls. Timers run in time order. Among
/// keys that are due at the same time, the order is repeatable but unspecified.
pub trait Operator {
    /// The type of the elements that are pushed.
    type Element;
    /// The type of the keys by which elements are grouped.
    type Key;
    /// The type of the windows.
    type Window: Window;
    /// The value of a firing.
    type Output: ?Sized;

    /// Adds an element to its windows. Processing-time windows go by the clock, not by `timestamp`.
    #[inline]
    #[doc(alias = "processElement")]
    fn push(
        &mut self,
        element: Self::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.push_ref(&element, timestamp, out)
    }

    /// As [`push`](Self::push), for a borrowed element.
    fn push_ref(
        &mut self,
        element: &Self::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error>;

    /// Pushes each element in order. It is faster than [`push`](Self::push) when there are many
    /// keys.
    fn push_batch(
        &mut self,
        elements: &[Self::Element],
        timestamp_of: impl Fn(&Self::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error>;

    /// Moves the watermark or the clock to `time`, and runs the timers that are then due. Time
    /// never goes back: an earlier `time` only runs what is due.
    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error>;

    /// [`advance_clock`](Self::advance_clock) for a real clock, which reads `now` for a whole
    /// millisecond. Timers at `now` wait for a later tick, so that a window still takes the
    /// elements of its last moment.
    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error>;

    /// Ends the input: moves the watermark and then the clock to the end of time, and closes the
    /// windows that never end.
    #[doc(alias = "endInput")]
    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error>;

    /// The watermark, which starts at [`Timestamp::MIN`], or the clock, which starts at 0.
    fn now(&self, domain: TimeDomain) -> Timestamp;

    /// A lower bound on the next timer in `domain`, or `None` if no timer is set. Postponing or
    /// deleting a timer does not move the bound, so nothing may be due at that time: advance to it,
    /// and ask again.
    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp>;

    /// The counts of what the operator has done and of what it holds.
    fn counters(&self) -> Counters;

    /// The counters that triggers have kept.
    fn metric_group(&self) -> &MetricGroup;

    /// The watermark of the results: no firing with a timestamp at or before it is still to come.
    /// Give it to the operator that takes these results as its elements.
    ///
    /// The timestamp of a firing is the [`max_timestamp`](Window::max_timestamp) of its window, as
    /// in Flink. So the output watermark trails the watermark by the allowed lateness, follows the
    /// clock for processing-time windows, and waits for the retractions that a
    /// [`changelog`](crate::Job::changelog) of sessions still owes. It stays below
    /// [`Timestamp::MAX`], which is the timestamp of windows that never end.
    ///
    /// The default is [`Timestamp::MIN`], which promises nothing. An operator that wraps another
    /// should forward the call.
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let mut job = Windows::tumbling(10).allowed_lateness(25).buffer::<u8>().build()?;
    /// job.advance_watermark(100, &mut Collected::default())?;
    /// assert_eq!(job.output_watermark(), 75);
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    fn output_watermark(&self) -> Timestamp {
        Timestamp::MIN
    }

    /// The domain whose time moves the [output watermark](Self::output_watermark). The default is
    /// event time. An operator that wraps another should forward the call.
    fn output_domain(&self) -> TimeDomain {
        TimeDomain::Event
    }

    /// Whether advancing from timer to timer, without new elements, comes to a last timer. It need
    /// not for global windows or a process function, whose periodic timers only
    /// [`finish`](Self::finish) stops. An operator that wraps another should forward the call.
    fn timers_run_out(&self) -> bool {
        true
    }

    /// The key under which `element` would be windowed. Code that spreads a job over several
    /// operators routes by it, so that no key is split.
    ///
    /// Only the default implementation returns `None`. An operator that wraps another should
    /// forward the call.
    fn key_of(&self, _element: &Self::Element) -> Option<Self::Key> {
        None
    }

    /// Gives `out` what each open window of `key` would emit if it fired now, in window order. No
    /// state or counter changes, and the cost does not depend on the number of keys.
    ///
    /// A window function runs on [copies](crate::WindowFunction::copy_state) of its state. Elements
    /// that wait for the watermark, as those of bounded sessions do, are in no window yet.
    ///
    /// The default is [`Error::Unsupported`]. An operator that wraps another should forward the
    /// call.
    #[doc(alias = "QueryableState")]
    fn lookup(&mut self, _key: &Self::Key, _out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        Err(Error::Unsupported("this operator cannot look up a key"))
    }

    /// How many keys have state, in a window or outside of any. On the heap, the first call visits
    /// them and starts a counter, so later calls take constant time. On disk, each call reads them.
    ///
    /// The default is [`Error::Unsupported`]. An operator that wraps another should forward the
    /// call.
    fn count_keys(&mut self) -> Result<u64, Error> {
        Err(Error::Unsupported("this operator cannot count its keys"))
    }

    /// [`advance`](Self::advance) in event time: promises that no element at or before `time` is
    /// still to come.
    #[inline]
    #[doc(alias = "processWatermark")]
    fn advance_watermark(
        &mut self,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.advance(TimeDomain::Event, time, out)
    }

    /// [`advance`](Self::advance) in processing time. With a real clock, use [`tick`](Self::tick).
    #[inline]
    fn advance_clock(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.advance(TimeDomain::Processing, now, out)
    }

    /// [`now`](Self::now) in event time.
    fn watermark(&self) -> Timestamp {
        self.now(TimeDomain::Event)
    }

    /// [`next_timer`](Self::next_timer) in processing time.
    fn next_processing_timer(&self) -> Option<Timestamp> {
        self.next_timer(TimeDomain::Processing)
    }

    /// When your event loop should next call [`tick`](Self::tick).
    fn next_tick(&self) -> Option<Timestamp> {
        self.next_processing_timer().map(|time| time.saturating_add(1))
    }

    /// Makes a [`Chain`] that pushes `element_of(firing)` into `second` for each firing of this
    /// operator. The two may have different keys.
    ///
    /// One key of `second` may then need results of any key of this operator, so the chain cannot
    /// be split among workers: its [`key_of`](Self::key_of) is always the default key.
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let sums = Windows::tumbling(10).reduce(|a: u32, b: &u32| a + b).build()?;
    /// let peaks = Windows::tumbling(100).reduce(|a: u32, b: &u32| a.max(*b)).build()?;
    /// let (mut peaks, mut out) = (sums.then(peaks, |sum| *sum.value), Collected::default());
    /// peaks.push_batch(&[1, 2, 11, 12, 21], |&n| n.into(), &mut out)?;
    /// peaks.advance_watermark(99, &mut out)?;
    /// assert_eq!(out.firings[0].value, 23);
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    fn then<B, F>(self, second: B, element_of: F) -> Chain<Self, B, F>
    where
        Self: Sized,
        B: Operator<Key: Default>,
        F: FnMut(FiringOf<'_, Self>) -> B::Element,
    {
        Chain::across_keys(self, second, element_of)
    }

    /// As [`then`](Self::then), where each element of `second` has the key of the firing that it
    /// comes from. Such a chain can be split among workers by that key. An element with another key
    /// is an [`Error::Chain`].
    fn then_per_key<B, F>(self, second: B, element_of: F) -> Chain<Self, B, F>
    where
        Self: Sized,
        Self::Key: PartialEq,
        B: Operator<Key = Self::Key>,
        F: FnMut(FiringOf<'_, Self>) -> B::Element,
    {
        Chain::per_key(self, second, element_of)
    }

    /// Boxes the operator, which gives it a type that is easy to name. That costs one dynamic call
    /// for each batch and each firing.
    fn boxed(self) -> BoxedOperator<Self::Element, Self::Key, Self::Window, Self::Output>
    where
        Self: Sized + Send + 'static,
    {
        Boxed(Box::new(self))
    }
}
