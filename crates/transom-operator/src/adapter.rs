//! Running an operator over an `Iterator` or, with the feature `stream`, a `futures::Stream`.

mod iter;
#[cfg(feature = "stream")]
mod stream;

use std::collections::VecDeque;

pub use iter::{WindowedIter, WindowedIterExt};
#[cfg(feature = "stream")]
pub use stream::{Clock, WindowedStream, WindowedStreamExt};
use transom_core::Timestamp;

use crate::watermark::Disorder;
use crate::{Error, Firing, Operator, Sink};

/// What an adapter yields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Emitted<T, K, W, V> {
    /// A result.
    Firing(Firing<K, W, V>),
    /// An element that came too late, and its timestamp.
    Late(T, Timestamp),
}

impl<T, K, W, V> Emitted<T, K, W, V> {
    /// The result, if this is one.
    pub fn firing(self) -> Option<Firing<K, W, V>> {
        match self {
            Self::Firing(firing) => Some(firing),
            Self::Late(..) => None,
        }
    }
}

/// An operator whose firings can be kept: its key is `Clone` and its output `ToOwned`.
pub trait OwnedOutput: Operator<Key: Clone, Output: ToOwned> {}

impl<O: Operator<Key: Clone, Output: ToOwned>> OwnedOutput for O {}

/// What the adapters of the operator `O` yield.
pub type Item<O> = Result<
    Emitted<
        <O as Operator>::Element,
        <O as Operator>::Key,
        <O as Operator>::Window,
        <<O as Operator>::Output as ToOwned>::Owned,
    >,
    Error,
>;

/// The part that both adapters share: it pushes elements, advances the watermark and queues the
/// output.
struct Runner<O: OwnedOutput, F> {
    operator: O,
    timestamp_of: F,
    disorder: Disorder,
    queue: Queue<O>,
    has_ended: bool,
    /// Whether the end of input finishes the operator.
    finishes: bool,
}

struct Queue<O: OwnedOutput> {
    items: VecDeque<Item<O>>,
    /// Whether the element that was just pushed is late. The runner owns that element, and queues
    /// it without a clone.
    was_late: bool,
}

impl<O: OwnedOutput> Sink<O::Element, O::Key, O::Window, O::Output> for Queue<O> {
    #[inline]
    fn fire(&mut self, firing: Firing<&O::Key, &O::Window, &O::Output>) {
        self.items.push_back(Ok(Emitted::Firing(firing.cloned())));
    }

    fn late(&mut self, _: &O::Element, _: Timestamp) {
        self.was_late = true;
    }
}

impl<O: OwnedOutput, F: FnMut(&O::Element) -> Timestamp> Runner<O, F> {
    fn new(operator: O, timestamp_of: F, disorder: Disorder) -> Self {
        let queue = Queue { items: VecDeque::new(), was_late: false };
        Self { operator, timestamp_of, disorder, queue, has_ended: false, finishes: true }
    }

    /// Takes the next element, or the end of input.
    #[inline]
    fn feed(&mut self, element: Option<O::Element>) {
        let Some(element) = element else {
            self.has_ended = true;
            if self.finishes {
                let result = self.operator.finish(&mut self.queue);
                self.report(result);
            }
            return;
        };
        let (timestamp, before) = ((self.timestamp_of)(&element), self.disorder);
        let is_admitted = self.disorder.admit(timestamp);
        if is_admitted
            && let Err(error) = self.operator.push_ref(&element, timestamp, &mut self.queue)
        {
            self.disorder = before;
            return self.report(Err(error));
        }
        if !is_admitted || self.queue.was_late {
            self.queue.was_late = false;
            self.queue.items.push_back(Ok(Emitted::Late(element, timestamp)));
        }
        if self.disorder.watermark() > before.watermark() {
            self.advance_watermark();
        }
    }

    #[inline]
    fn advance_watermark(&mut self) {
        let result = self.operator.advance_watermark(self.disorder.watermark(), &mut self.queue);
        self.report(result);
    }

    /// Queues an error. The run goes on after a refused element, which leaves the operator
    /// unchanged, and ends after any other error.
    #[inline]
    fn report(&mut self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.has_ended |= !matches!(error, Error::Element { .. });
            self.queue.items.push_back(Err(error));
        }
    }
}
