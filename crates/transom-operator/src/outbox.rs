//! Sinks that can fail.

use std::collections::VecDeque;

use transom_core::Timestamp;

use crate::adapter::Emitted;
use crate::{Error, Firing, Sink};

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// A [`Sink`] that can fail. An [`Outbox`] connects it to an operator.
///
/// A closure `|firing: Firing<&K, &W, &V>| -> Result<(), E>` is one that ignores late elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a fallible sink for this operator",
    note = "pass a closure `|firing: Firing<&{K}, &{W}, &{V}>|` that returns a `Result<(), _>`, or your own `TrySink`"
)]
pub trait TrySink<T, K, W, V: ?Sized> {
    /// Why a result or a late element was not taken.
    type Error: Into<BoxedError>;

    /// Takes a result. After an error, the same result is offered again.
    fn try_fire(&mut self, firing: Firing<&K, &W, &V>) -> Result<(), Self::Error>;

    /// Takes an element that came too late for all of its windows.
    fn try_late(&mut self, _element: &T, _timestamp: Timestamp) -> Result<(), Self::Error> {
        Ok(())
    }
}

impl<T, K, W, V: ?Sized, E: Into<BoxedError>, F> TrySink<T, K, W, V> for F
where
    F: FnMut(Firing<&K, &W, &V>) -> Result<(), E>,
{
    type Error = E;

    #[inline]
    fn try_fire(&mut self, firing: Firing<&K, &W, &V>) -> Result<(), E> {
        self(firing)
    }
}

/// Passes an operator's output to a [`TrySink`], and keeps a copy of what that has not taken.
///
/// An operator cannot stop halfway through a call. So from the sink's first error on, the outbox
/// queues the output, and offers it again in order at the next call. Nothing is copied while the
/// sink works.
///
/// The queue is not part of the operator's state. Take a snapshot only after a call of the outbox
/// has succeeded.
pub struct Outbox<S, T, K, W, V: ToOwned + ?Sized> {
    /// The sink.
    pub sink: S,
    queue: VecDeque<Emitted<T, K, W, V::Owned>>,
}

impl<S: TrySink<T, K, W, V>, T, K, W, V: ToOwned + ?Sized> Outbox<S, T, K, W, V> {
    /// An empty outbox before `sink`.
    pub fn new(sink: S) -> Self {
        Self { sink, queue: VecDeque::new() }
    }

    /// [Retries](Self::retry) what is queued, and then makes `call` with a sink for the operator.
    ///
    /// The call is made even if the sink is failing, so do not repeat it after an [`Error::Sink`].
    /// An error of the call itself comes first.
    pub fn deliver(
        &mut self,
        call: impl FnOnce(&mut Delivery<'_, S, T, K, W, V>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut delivery = Delivery { result: self.retry(), outbox: self };
        call(&mut delivery).and(delivery.result)
    }

    /// Offers the sink what is queued, until it fails again.
    pub fn retry(&mut self) -> Result<(), Error> {
        while let Some(emitted) = self.queue.front() {
            match emitted {
                Emitted::Firing(firing) => self.sink.try_fire(firing.borrowed()),
                Emitted::Late(element, timestamp) => self.sink.try_late(element, *timestamp),
            }
            .map_err(sink_error)?;
            self.queue.pop_front();
        }
        Ok(())
    }

    /// What the sink has yet to take, in order.
    pub fn queued(&self) -> &VecDeque<Emitted<T, K, W, V::Owned>> {
        &self.queue
    }
}

fn sink_error(error: impl Into<BoxedError>) -> Error {
    Error::Sink(error.into())
}

/// The [`Sink`] that [`Outbox::deliver`] lends to one call.
pub struct Delivery<'a, S, T, K, W, V: ToOwned + ?Sized> {
    outbox: &'a mut Outbox<S, T, K, W, V>,
    result: Result<(), Error>,
}

impl<S, T: Clone, K: Clone, W: Clone, V: ToOwned + ?Sized> Sink<T, K, W, V>
    for Delivery<'_, S, T, K, W, V>
where
    S: TrySink<T, K, W, V>,
{
    #[inline]
    fn fire(&mut self, firing: Firing<&K, &W, &V>) {
        if self.result.is_ok() {
            self.result = self.outbox.sink.try_fire(firing).map_err(sink_error);
        }
        if self.result.is_err() {
            self.outbox.queue.push_back(Emitted::Firing(firing.cloned()));
        }
    }

    fn late(&mut self, element: &T, timestamp: Timestamp) {
        if self.result.is_ok() {
            self.result = self.outbox.sink.try_late(element, timestamp).map_err(sink_error);
        }
        if self.result.is_err() {
            self.outbox.queue.push_back(Emitted::Late(element.clone(), timestamp));
        }
    }
}
