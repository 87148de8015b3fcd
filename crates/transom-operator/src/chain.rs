//! Feeding one operator's results to another.

mod top_n;

pub use top_n::{FiringWindows, Ranking, TopN};
use transom_core::{ConfigError, TimeDomain, Timestamp, Window};
use transom_trigger::MetricGroup;

use crate::{Counters, Error, Firing, Operator, Sink, SinkFor};

/// A firing of the operator `O`, as its sink gets it.
pub(crate) type FiringOf<'a, O> =
    Firing<&'a <O as Operator>::Key, &'a <O as Operator>::Window, &'a <O as Operator>::Output>;

/// Two operators as one. [`Operator::then`] and [`Operator::then_per_key`] make it.
///
/// Each firing of the first stage becomes an element of the second, with its window's last moment
/// as its timestamp. The second stage follows the first one's
/// [output watermark](Operator::output_watermark), and both have the same clock.
///
/// The sink gets the second stage's results and the first stage's late elements. Nothing reaches
/// the second stage behind its watermark before the input has ended. If that stage finds an element
/// late all the same, as all-or-nothing sessions can, the element is only counted.
pub struct Chain<A: Operator, B: Operator, F> {
    pub(crate) first: A,
    pub(crate) second: B,
    element_of: F,
    /// Whether each result has the same key in the second stage as in the first.
    pub(crate) keeps_key: bool,
    /// The key by which an element of the first stage is routed.
    route: fn(&A, &A::Element) -> Option<B::Key>,
    /// Whether the second stage may take this element from a firing with this key.
    accepts: fn(&B, &B::Element, &A::Key) -> bool,
}

impl<A: Operator, B: Operator, F: FnMut(FiringOf<'_, A>) -> B::Element> Chain<A, B, F> {
    pub(crate) fn across_keys(first: A, second: B, element_of: F) -> Self
    where
        B::Key: Default,
    {
        let route = |_: &A, _: &A::Element| Some(B::Key::default());
        Self { first, second, element_of, keeps_key: false, route, accepts: |_, _, _| true }
    }

    pub(crate) fn per_key(first: A, second: B, element_of: F) -> Self
    where
        A::Key: PartialEq,
        B: Operator<Key = A::Key>,
    {
        let accepts = |second: &B, element: &B::Element, key: &A::Key| {
            second.key_of(element).is_none_or(|it| it == *key)
        };
        Self { first, second, element_of, keeps_key: true, route: A::key_of, accepts }
    }

    /// The two stages, for their own counters and metrics.
    pub fn stages(&self) -> (&A, &B) {
        (&self.first, &self.second)
    }

    /// The two stages, to look up or count the keys of each. Push elements and move time only
    /// through the chain, or the second stage misses results.
    pub fn stages_mut(&mut self) -> (&mut A, &mut B) {
        (&mut self.first, &mut self.second)
    }

    /// Makes a `call` to the first stage, and pushes what it fires into the second.
    #[inline]
    fn feed<S: SinkFor<Self>>(
        &mut self,
        out: &mut S,
        call: impl FnOnce(&mut A, &mut Feed<'_, A, B, F, S>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Self { first, second, element_of, accepts, .. } = self;
        let mut feed = Feed { second, element_of, accepts: *accepts, out, result: Ok(()) };
        let result = call(first, &mut feed);
        feed.result.and(result)
    }

    /// Moves the second stage's watermark to the first one's output watermark.
    fn pass_watermark(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        let watermark = if self.first.now(self.first.output_domain()) == Timestamp::MAX {
            // Only the end of time itself stops a periodic timer.
            Timestamp::MAX
        } else {
            // Results of windows that never end fall into a window whose last moment is `MAX - 1`.
            self.first.output_watermark().min(Timestamp::MAX - 2)
        };
        self.second.advance_watermark(watermark, &mut Results::<_, A>::to(out))
    }

    /// A lower bound on the time, in the first stage's output domain, at which the output watermark
    /// of that stage reaches `time`, unless one of its timers runs before.
    fn input_time(&self, time: Timestamp) -> Timestamp {
        let now = self.first.now(self.first.output_domain());
        match self.first.output_watermark() {
            Timestamp::MIN => time.max(now.saturating_add(1)),
            reached => now.saturating_add(time.saturating_sub(reached)),
        }
    }
}

/// The first stage's sink.
struct Feed<'a, A: Operator, B: Operator, F, S> {
    second: &'a mut B,
    element_of: &'a mut F,
    accepts: fn(&B, &B::Element, &A::Key) -> bool,
    out: &'a mut S,
    /// The second stage's first error. It takes nothing after that.
    result: Result<(), Error>,
}

impl<A, B, F, S> Sink<A::Element, A::Key, A::Window, A::Output> for Feed<'_, A, B, F, S>
where
    A: Operator,
    B: Operator,
    F: FnMut(FiringOf<'_, A>) -> B::Element,
    S: Sink<A::Element, B::Key, B::Window, B::Output>,
{
    #[inline]
    fn fire(&mut self, firing: FiringOf<'_, A>) {
        if self.result.is_err() {
            return;
        }
        let (element, time) = ((self.element_of)(firing), firing.window.max_timestamp());
        if !(self.accepts)(self.second, &element, firing.key) {
            let (setting, bounds) = ("key after `then_per_key`", "the same as before it");
            self.result = Err(Error::Chain(ConfigError::OutOfBounds { setting, bounds }));
            return;
        }
        match self.second.push(element, time, &mut Results::<_, A>::to(self.out)) {
            Ok(()) => {}
            // `Error::Element` would promise that the operator is unchanged.
            Err(Error::Element { reason, .. }) => self.result = Err(Error::Chain(reason)),
            Err(error) => self.result = Err(error),
        }
    }

    fn late(&mut self, element: &A::Element, timestamp: Timestamp) {
        self.out.late(element, timestamp);
    }
}

/// The second stage's sink, which passes firings on to a sink for the elements of the first, `A`.
struct Results<'a, S, A>(&'a mut S, std::marker::PhantomData<A>);

impl<'a, S, A> Results<'a, S, A> {
    fn to(out: &'a mut S) -> Self {
        Self(out, std::marker::PhantomData)
    }
}

impl<T, K, W, V: ?Sized, A: Operator, S> Sink<T, K, W, V> for Results<'_, S, A>
where
    S: Sink<A::Element, K, W, V>,
{
    #[inline]
    fn fire(&mut self, firing: Firing<&K, &W, &V>) {
        self.0.fire(firing);
    }
}

impl<A: Operator, B: Operator, F: FnMut(FiringOf<'_, A>) -> B::Element> Operator
    for Chain<A, B, F>
{
    type Element = A::Element;
    type Key = B::Key;
    type Window = B::Window;
    type Output = B::Output;

    #[inline]
    fn push_ref(
        &mut self,
        element: &A::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.feed(out, |first, feed| first.push_ref(element, timestamp, feed))
    }

    fn push_batch(
        &mut self,
        elements: &[A::Element],
        timestamp_of: impl Fn(&A::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.feed(out, |first, feed| first.push_batch(elements, timestamp_of, feed))
    }

    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        // The second stage reads the new clock when results reach it, and its timers at that very
        // time run after them.
        let is_clock = domain == TimeDomain::Processing;
        if is_clock {
            self.second.tick(time, &mut Results::<_, A>::to(out))?;
        }
        self.feed(out, |first, feed| first.advance(domain, time, feed))?;
        self.pass_watermark(out)?;
        if is_clock {
            self.second.advance_clock(time, &mut Results::<_, A>::to(out))?;
        }
        Ok(())
    }

    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.second.tick(now, &mut Results::<_, A>::to(out))?;
        self.feed(out, |first, feed| first.tick(now, feed))?;
        self.pass_watermark(out)
    }

    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.feed(out, |first, feed| first.finish(feed))?;
        self.second.finish(&mut Results::<_, A>::to(out))
    }

    fn now(&self, domain: TimeDomain) -> Timestamp {
        self.first.now(domain)
    }

    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        let on_clock = self.second.next_processing_timer().filter(|_| domain != TimeDomain::Event);
        let on_output = (self.second.next_timer(TimeDomain::Event))
            .filter(|_| domain == self.first.output_domain())
            .map(|time| self.input_time(time));
        [self.first.next_timer(domain), on_clock, on_output].into_iter().flatten().min()
    }

    /// The first stage's elements, the second stage's firings, and the sum of all other counters.
    fn counters(&self) -> Counters {
        let (first, second) = (self.first.counters(), self.second.counters());
        let mut both = first;
        both += second;
        Counters { elements: first.elements, firings: second.firings, ..both }
    }

    /// The first stage's. [`stages`](Self::stages) leads to the second one's.
    fn metric_group(&self) -> &MetricGroup {
        self.first.metric_group()
    }

    fn output_watermark(&self) -> Timestamp {
        self.second.output_watermark()
    }

    fn timers_run_out(&self) -> bool {
        self.first.timers_run_out() && self.second.timers_run_out()
    }

    fn output_domain(&self) -> TimeDomain {
        match self.second.output_domain() {
            TimeDomain::Event => self.first.output_domain(),
            TimeDomain::Processing => TimeDomain::Processing,
        }
    }

    #[inline]
    fn key_of(&self, element: &A::Element) -> Option<B::Key> {
        (self.route)(&self.first, element)
    }

    /// Looks in the second stage, which has only what the first has fired so far.
    /// [`stages_mut`](Self::stages_mut) leads to the first.
    fn lookup(&mut self, key: &B::Key, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.second.lookup(key, &mut Results::<_, A>::to(out))
    }

    /// The sum over both stages.
    fn count_keys(&mut self) -> Result<u64, Error> {
        Ok(self.first.count_keys()? + self.second.count_keys()?)
    }
}
