use std::convert::Infallible;
use std::fmt;

use transom_core::{TimeDomain, Timestamp, Window};
use transom_trigger::MetricGroup;

use crate::{Counters, Error, Firing, Operator, Sink, SinkFor};

/// A boxed operator that takes elements `T`, and emits values `V` for windows `W` of keys `K`.
///
/// ```
/// use transom_core::TimeWindow;
/// use transom_operator::{BoxedOperator, Operator, Windows};
///
/// struct Service {
///     loudest: BoxedOperator<u32, (), TimeWindow, u32>,
/// }
///
/// let loudest = Windows::tumbling(1000).reduce(|a: u32, b: &u32| a.max(*b)).build()?.boxed();
/// let service = Service { loudest };
/// # Ok::<(), transom_operator::Error>(())
/// ```
pub type BoxedOperator<T, K, W, V> =
    Boxed<dyn Erased<Element = T, Key = K, Window = W, Output = V> + Send>;

/// An operator behind a pointer. Name it as [`BoxedOperator`].
pub struct Boxed<E: ?Sized>(pub(crate) Box<E>);

impl<E: ?Sized> Boxed<E> {
    /// Never compiles. Without this method, rustc takes the call for `Iterator::inspect`.
    #[doc(hidden)]
    pub fn inspect<F>(&mut self, _visit: F) -> Result<(), Error>
    where
        E: Unboxed,
    {
        match E::NEVER {}
    }
}

/// Nothing implements this trait. It carries the message for [`Boxed::inspect`].
#[diagnostic::on_unimplemented(
    message = "a boxed operator cannot be inspected",
    label = "boxing hides the types of its accumulator and trigger state",
    note = "call `inspect` on the operator that `build` returns, before `boxed`"
)]
pub trait Unboxed {
    const NEVER: Infallible;
}

impl<E: Erased + ?Sized> fmt::Debug for Boxed<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Boxed").field(&self.0.erased_counters()).finish()
    }
}

/// The calls of an [`Operator`] that take a sink.
pub enum Call<'a, T, K> {
    Push(&'a T, Timestamp),
    PushBatch(&'a [T], &'a dyn Fn(&T) -> Timestamp),
    Advance(TimeDomain, Timestamp),
    Tick(Timestamp),
    Finish,
    Lookup(&'a K),
}

/// The methods of [`Operator`] without their generic parameters, so that it can be a trait object.
pub trait Erased {
    type Element;
    type Key;
    type Window: Window;
    type Output: ?Sized;

    fn call(
        &mut self,
        call: Call<'_, Self::Element, Self::Key>,
        out: &mut dyn Sink<Self::Element, Self::Key, Self::Window, Self::Output>,
    ) -> Result<(), Error>;
    fn erased_now(&self, domain: TimeDomain) -> Timestamp;
    fn erased_next_timer(&self, domain: TimeDomain) -> Option<Timestamp>;
    fn erased_counters(&self) -> Counters;
    fn erased_metric_group(&self) -> &MetricGroup;
    fn erased_output_watermark(&self) -> Timestamp;
    fn erased_output_domain(&self) -> TimeDomain;
    fn erased_timers_run_out(&self) -> bool;
    fn erased_key_of(&self, element: &Self::Element) -> Option<Self::Key>;
    fn erased_count_keys(&mut self) -> Result<u64, Error>;
}

struct DynSink<'a, T, K, W, V: ?Sized>(&'a mut dyn Sink<T, K, W, V>);

impl<T, K, W, V: ?Sized> Sink<T, K, W, V> for DynSink<'_, T, K, W, V> {
    #[inline]
    fn fire(&mut self, firing: Firing<&K, &W, &V>) {
        self.0.fire(firing);
    }

    fn late(&mut self, element: &T, timestamp: Timestamp) {
        self.0.late(element, timestamp);
    }
}

impl<O: Operator> Erased for O {
    type Element = O::Element;
    type Key = O::Key;
    type Window = O::Window;
    type Output = O::Output;

    fn call(
        &mut self,
        call: Call<'_, O::Element, O::Key>,
        out: &mut dyn Sink<O::Element, O::Key, O::Window, O::Output>,
    ) -> Result<(), Error> {
        let out = &mut DynSink(out);
        match call {
            Call::Push(element, timestamp) => self.push_ref(element, timestamp, out),
            Call::PushBatch(elements, timestamp_of) => self.push_batch(elements, timestamp_of, out),
            Call::Advance(domain, time) => self.advance(domain, time, out),
            Call::Tick(now) => self.tick(now, out),
            Call::Finish => self.finish(out),
            Call::Lookup(key) => self.lookup(key, out),
        }
    }

    fn erased_now(&self, domain: TimeDomain) -> Timestamp {
        self.now(domain)
    }

    fn erased_next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.next_timer(domain)
    }

    fn erased_counters(&self) -> Counters {
        self.counters()
    }

    fn erased_metric_group(&self) -> &MetricGroup {
        self.metric_group()
    }

    fn erased_output_watermark(&self) -> Timestamp {
        self.output_watermark()
    }

    fn erased_timers_run_out(&self) -> bool {
        self.timers_run_out()
    }

    fn erased_output_domain(&self) -> TimeDomain {
        self.output_domain()
    }

    fn erased_key_of(&self, element: &O::Element) -> Option<O::Key> {
        self.key_of(element)
    }

    fn erased_count_keys(&mut self) -> Result<u64, Error> {
        self.count_keys()
    }
}

impl<E: Erased + ?Sized> Operator for Boxed<E> {
    type Element = E::Element;
    type Key = E::Key;
    type Window = E::Window;
    type Output = E::Output;

    fn push_ref(
        &mut self,
        element: &E::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.0.call(Call::Push(element, timestamp), out)
    }

    fn push_batch(
        &mut self,
        elements: &[E::Element],
        timestamp_of: impl Fn(&E::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.0.call(Call::PushBatch(elements, &timestamp_of), out)
    }

    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.0.call(Call::Advance(domain, time), out)
    }

    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.0.call(Call::Tick(now), out)
    }

    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.0.call(Call::Finish, out)
    }

    fn now(&self, domain: TimeDomain) -> Timestamp {
        self.0.erased_now(domain)
    }

    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.0.erased_next_timer(domain)
    }

    fn counters(&self) -> Counters {
        self.0.erased_counters()
    }

    fn metric_group(&self) -> &MetricGroup {
        self.0.erased_metric_group()
    }

    fn output_watermark(&self) -> Timestamp {
        self.0.erased_output_watermark()
    }

    fn timers_run_out(&self) -> bool {
        self.0.erased_timers_run_out()
    }

    fn output_domain(&self) -> TimeDomain {
        self.0.erased_output_domain()
    }

    fn key_of(&self, element: &E::Element) -> Option<E::Key> {
        self.0.erased_key_of(element)
    }

    fn lookup(&mut self, key: &E::Key, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.0.call(Call::Lookup(key), out)
    }

    fn count_keys(&mut self) -> Result<u64, Error> {
        self.0.erased_count_keys()
    }
}
