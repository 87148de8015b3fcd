use std::borrow::Borrow;
use std::fmt;

use transom_core::{TimeDomain, Timestamp, Window};
use transom_trigger::MetricGroup;

use crate::{Counters, Error, Firing, Operator, Sink, SinkFor};

/// Any operator from elements `T` to values `V` of windows `W` of keys `K`.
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
pub struct BoxedOperator<T, K, W, V: ?Sized>(Box<dyn Erased<T, K, W, V> + Send>);

impl<T, K, W, V: ?Sized> BoxedOperator<T, K, W, V> {
    pub(crate) fn new(
        operator: impl Operator<Element = T, Key = K, Window = W, Output = V> + Send + 'static,
    ) -> Self {
        Self(Box::new(operator))
    }
}

impl<T, K, W, V: ?Sized> fmt::Debug for BoxedOperator<T, K, W, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BoxedOperator").field(&self.0.erased_counters()).finish()
    }
}

/// The calls of an [`Operator`] that take a sink.
enum Call<'a, T> {
    Push(&'a T, Timestamp),
    PushBatch(&'a [T], &'a dyn Fn(&T) -> Timestamp),
    Advance(TimeDomain, Timestamp),
    Finish,
}

trait Erased<T, K, W, V: ?Sized> {
    fn call(&mut self, call: Call<'_, T>, out: &mut dyn Sink<T, K, W, V>) -> Result<(), Error>;
    fn erased_now(&self, domain: TimeDomain) -> Timestamp;
    fn erased_next_timer(&self, domain: TimeDomain) -> Option<Timestamp>;
    fn erased_counters(&self) -> Counters;
    fn erased_metric_group(&self) -> &MetricGroup;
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

impl<O: Operator> Erased<O::Element, O::Key, O::Window, O::Output> for O {
    fn call(
        &mut self,
        call: Call<'_, O::Element>,
        out: &mut dyn Sink<O::Element, O::Key, O::Window, O::Output>,
    ) -> Result<(), Error> {
        let out = &mut DynSink(out);
        match call {
            Call::Push(element, timestamp) => self.push(element, timestamp, out),
            Call::PushBatch(elements, timestamp_of) => self.push_batch(elements, timestamp_of, out),
            Call::Advance(domain, time) => self.advance(domain, time, out),
            Call::Finish => self.finish(out),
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
}

impl<T, K, W: Window, V: ?Sized> Operator for BoxedOperator<T, K, W, V> {
    type Element = T;
    type Key = K;
    type Window = W;
    type Output = V;

    fn push(
        &mut self,
        element: impl Borrow<T>,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.0.call(Call::Push(element.borrow(), timestamp), out)
    }

    fn push_batch(
        &mut self,
        elements: &[T],
        timestamp_of: impl Fn(&T) -> Timestamp,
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
}
