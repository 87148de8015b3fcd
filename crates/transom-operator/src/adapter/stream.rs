use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp};

use super::{Item, OwnedOutput, Runner};
use crate::watermark::{Disorder, Partitions};

/// The most elements that one poll takes without yielding an item. Then it lets other tasks run.
const BUDGET: usize = 1024;

/// Reading a clock costs more than an element does. So while nothing waits for the clock, one
/// reading serves up to so many elements that are ready at once.
const ELEMENTS_PER_READING: usize = 32;

/// The clock of an async runtime. The `transom` crate has one for tokio.
pub trait Clock {
    /// The current time. It must not go back.
    fn now(&self) -> Timestamp;

    /// Returns `Ready` once [`now`](Self::now) is `time` or later. Otherwise it arranges for the
    /// task to be woken at `time`.
    fn poll_until(&mut self, time: Timestamp, cx: &mut Context<'_>) -> Poll<()>;
}

/// Adds [`windowed`](Self::windowed) to every stream.
pub trait WindowedStreamExt: Stream + Sized {
    /// Runs `operator` over the elements, with the watermark that `disorder` makes of their
    /// timestamps, and finishes it when they end. Processing-time timers fire by `clock`, also
    /// while the input is silent.
    fn windowed<O, F, C>(
        self,
        operator: O,
        timestamp_of: F,
        disorder: Disorder,
        clock: C,
    ) -> WindowedStream<Self, O, F, C>
    where
        O: OwnedOutput<Element = Self::Item>,
        F: FnMut(&Self::Item) -> Timestamp,
        C: Clock,
    {
        WindowedStream {
            input: Box::pin(self),
            runner: Runner::new(operator, timestamp_of, disorder),
            silence: Partitions::new(1, clock.now()),
            clock,
        }
    }
}

impl<S: Stream> WindowedStreamExt for S {}

/// The stream of [`windowed`](WindowedStreamExt::windowed). Dropping a future that waits for its next
/// item loses nothing.
#[must_use = "streams do nothing unless polled"]
pub struct WindowedStream<S, O: OwnedOutput, F, C> {
    input: Pin<Box<S>>,
    runner: Runner<O, F>,
    silence: Partitions,
    clock: C,
}

/// Only the input is ever pinned, and it is boxed.
impl<S, O: OwnedOutput, F, C> Unpin for WindowedStream<S, O, F, C> {}

impl<S, O: OwnedOutput, F, C> WindowedStream<S, O, F, C> {
    /// Moves the watermark on with the clock once the input has been silent for this long, so that
    /// the last event-time windows fire too. See [`Partitions::advance_when_quiet`].
    pub fn advance_when_quiet(self, silence: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { silence: self.silence.advance_when_quiet(silence)?, ..self })
    }

    /// Makes the end of input stop the stream without firing the unfinished windows. It is for an
    /// input that ends on shutdown, as a channel or `take_until` does.
    pub fn leave_windows_open(mut self) -> Self {
        self.runner.finishes = false;
        self
    }

    /// Reads no more input, and fires no more windows. The stream yields the items that it already
    /// has, and then ends.
    pub fn stop(&mut self) {
        self.runner.has_ended = true;
    }

    /// The operator, with its windows as they are. Items that are still to be yielded are dropped,
    /// so let the stream end first.
    pub fn into_operator(self) -> O {
        self.runner.operator
    }

    /// The operator and the watermark's state, for taking a snapshot. It is `None` while items are
    /// waiting to be yielded, because a snapshot would not include them.
    pub fn parts_mut(&mut self) -> Option<(&mut O, Disorder)> {
        let Runner { operator, disorder, queue, .. } = &mut self.runner;
        queue.items.is_empty().then_some((operator, *disorder))
    }

    /// The operator, for its counters.
    pub fn operator(&self) -> &O {
        &self.runner.operator
    }
}

impl<S, O, F, C> Stream for WindowedStream<S, O, F, C>
where
    S: Stream,
    O: OwnedOutput<Element = S::Item>,
    F: FnMut(&S::Item) -> Timestamp,
    C: Clock,
{
    type Item = Item<O>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item<O>>> {
        let Self { input, runner, silence, clock } = self.get_mut();
        let (mut now, mut until_reading) = (Timestamp::MIN, 0);
        for _ in 0..BUDGET {
            if !runner.queue.items.is_empty() || runner.has_ended {
                return Poll::Ready(runner.queue.items.pop_front());
            }
            if until_reading == 0
                || runner.operator.output_domain() == TimeDomain::Processing
                || runner.operator.next_tick().is_some()
            {
                (now, until_reading) = (clock.now(), ELEMENTS_PER_READING);
                let ticked = runner.operator.tick(now, &mut runner.queue);
                runner.report(ticked);
            }
            if let Poll::Ready(element) = input.as_mut().poll_next(cx) {
                runner.feed(element);
                silence.heard(0, runner.disorder.watermark(), now);
                until_reading -= 1;
                continue;
            }
            until_reading = 0;
            // The input counts as silent only now that it has no element ready.
            runner.disorder.catch_up(silence.watermark(now));
            runner.advance_watermark();
            if runner.queue.items.is_empty() {
                let by_silence = runner
                    .operator
                    .next_timer(TimeDomain::Event)
                    .and_then(|time| silence.next_check(time));
                let next = by_silence.into_iter().chain(runner.operator.next_tick()).min();
                let Some(next) = next else { return Poll::Pending };
                ready!(clock.poll_until(next, cx));
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
