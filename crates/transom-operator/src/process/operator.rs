use std::fmt;
use std::marker::PhantomData;

use transom_core::{GlobalWindow, TimeDomain, Timestamp, Window};
use transom_state::{Backend, KeyRef, StateRow, Wake};
use transom_trigger::{Environment, MetricGroup, Timers, TriggerContext};

use super::{Moment, ProcessContext, ProcessFunction};
use crate::key::KeySelector;
use crate::time_step::TimeStep;
use crate::{Counters, Error, Firing, Operator, Sink, SinkFor, Timing};

/// The [`Operator`] that runs the [`ProcessFunction`] `F` for keys `K` on a backend `B`.
/// [`Process`](super::Process) builds one.
pub struct ProcessOperator<K, F, Selector, B> {
    key: Selector,
    pub(crate) caller: Caller<F>,
    pub(crate) backend: B,
    #[cfg(feature = "serde")]
    pub(crate) last_save: transom_state::LastSave,
    keys: PhantomData<fn() -> K>,
}

impl<K, F, Selector, B> fmt::Debug for ProcessOperator<K, F, Selector, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProcessOperator").field(&self.caller.counters()).finish()
    }
}

/// Everything that a [`ProcessOperator`] stores for one key: the function's state `S`, and the
/// timers.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ProcessRow<S> {
    state: Option<S>,
    /// They are stored as the timers of the global window.
    pub(crate) timers: Timers,
}

impl<S> Default for ProcessRow<S> {
    #[inline]
    fn default() -> Self {
        Self { state: None, timers: Timers::default() }
    }
}

impl<S> StateRow for ProcessRow<S> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.state.is_none() && self.timers.is_empty()
    }
}

impl<S> ProcessRow<S> {
    /// The first timer in each domain.
    #[inline]
    pub(crate) fn wake(&self) -> Wake {
        Wake::from_fn(|domain| self.timers.earliest(domain, GlobalWindow.max_timestamp()))
    }
}

/// Calls the function on a row. It has all of the operator's state that belongs to no key.
pub(crate) struct Caller<F> {
    pub(crate) function: F,
    pub(crate) env: Environment,
    pub(crate) counters: Counters,
    refuses_late: bool,
    /// The watermark when the last advance returned. Results come after it.
    output_watermark: Timestamp,
}

enum Call<'a, T> {
    Element(&'a T, Timestamp),
    Timer(TimeDomain, Timestamp),
}

impl<F> Caller<F> {
    fn counters(&self) -> Counters {
        Counters { timers: self.env.timers(), ..self.counters }
    }

    /// Moves the output watermark up to the watermark. No event-time timer may be overdue.
    pub(crate) fn release_output(&mut self) {
        self.output_watermark = self.env.now(TimeDomain::Event).min(Timestamp::MAX - 1);
    }

    #[inline(always)]
    fn process_element<K>(
        &mut self,
        (element, timestamp): (&F::Element, Timestamp),
        key: &K,
        row: &mut ProcessRow<F::State>,
        out: &mut impl Sink<F::Element, K, Moment, F::Output>,
    ) -> Wake
    where
        F: ProcessFunction<K>,
    {
        self.counters.elements += 1;
        if self.refuses_late && self.is_late(timestamp) {
            self.counters.late += 1;
            out.late(element, timestamp);
        } else {
            self.call(Call::Element(element, timestamp), key, row, out);
        }
        if self.env.take_timers_changed() { row.wake() } else { Wake::default() }
    }

    /// The watermark starts at the smallest time, where it promises nothing yet.
    #[inline(always)]
    fn is_late(&self, timestamp: Timestamp) -> bool {
        let watermark = self.env.now(TimeDomain::Event);
        timestamp <= watermark && watermark > Timestamp::MIN
    }

    #[inline(always)]
    fn call<K>(
        &mut self,
        call: Call<'_, F::Element>,
        key: &K,
        ProcessRow { state, timers }: &mut ProcessRow<F::State>,
        out: &mut impl Sink<F::Element, K, Moment, F::Output>,
    ) where
        F: ProcessFunction<K>,
    {
        let first_open = self.output_watermark + 1;
        let timestamp = match call {
            Call::Element(_, time) | Call::Timer(TimeDomain::Event, time) => time,
            Call::Timer(TimeDomain::Processing, _) => first_open,
        };
        let Counters { firings, unfired, .. } = &mut self.counters;
        let may_be_endless = matches!(call, Call::Timer(..)) && !F::FINITE_TIMERS;
        let mut no_state = ();
        let ctx = &mut ProcessContext {
            key,
            timestamp,
            timers: TriggerContext::new(&GlobalWindow, &mut no_state, timers, &mut self.env),
            emit: &mut |timestamp: Timestamp, value: &F::Output| {
                let window = &Moment(timestamp.max(first_open));
                let timing = if timestamp < first_open { Timing::Late } else { Timing::OnTime };
                *firings += 1;
                out.fire(Firing { key, window, value, timing, index: 0, retraction: false });
            },
            dropped_timers: may_be_endless.then_some(unfired),
        };
        match call {
            Call::Element(element, _) => self.function.on_element(element, state, ctx),
            Call::Timer(domain, time) => {
                ctx.delete_timer(domain, time);
                self.function.on_timer(domain, time, state, ctx);
            }
        }
    }
}

impl<K, F, Selector, B> ProcessOperator<K, F, Selector, B>
where
    F: ProcessFunction<K>,
    Selector: KeySelector<F::Element, Key = K>,
    B: Backend<K, ProcessRow<F::State>>,
{
    pub(super) fn new(key: Selector, function: F, refuses_late: bool, backend: B) -> Self {
        let (env, counters) = Default::default();
        let caller =
            Caller { function, env, counters, refuses_late, output_watermark: Timestamp::MIN };
        Self {
            key,
            caller,
            backend,
            #[cfg(feature = "serde")]
            last_save: Default::default(),
            keys: PhantomData,
        }
    }

    /// The function's state for `key`.
    pub fn state(&mut self, key: &Selector::Lookup) -> Result<Option<&F::State>, Error> {
        Ok(self.backend.get(key).map_err(Error::backend)?.and_then(|row| row.state.as_ref()))
    }

    /// The backend.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Moves time, and runs the timers that are then due. A key runs its timers only up to its wake
    /// time, which keeps them in time order across keys.
    fn run_due(&mut self, step: TimeStep, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        let (domain, limit) = step.apply(&mut self.caller.env);
        let result = self.backend.wake_due(domain, limit, |until, key, row| {
            while let Some(time) = row.wake()[domain].filter(|&time| time <= until) {
                self.caller.call(Call::Timer(domain, time), key, row, out);
            }
            row.wake()
        });
        result.map_err(Error::backend)
    }
}

impl<K, F, Selector, B> Operator for ProcessOperator<K, F, Selector, B>
where
    F: ProcessFunction<K>,
    Selector: KeySelector<F::Element, Key = K>,
    B: Backend<K, ProcessRow<F::State>>,
{
    type Element = F::Element;
    type Key = K;
    type Window = Moment;
    type Output = F::Output;

    #[inline]
    fn push_ref(
        &mut self,
        element: &F::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        let result = self.backend.update(self.key.key(element), |key, row| {
            self.caller.process_element((element, timestamp), key, row, out)
        });
        result.map_err(Error::backend)
    }

    fn push_batch(
        &mut self,
        elements: &[F::Element],
        timestamp_of: impl Fn(&F::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        let key_of = |element| self.key.key(element);
        let result = self.backend.update_batch(elements, key_of, |element, key, row| {
            self.caller.process_element((element, timestamp_of(element)), key, row, out)
        });
        result.map_err(Error::backend)
    }

    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.run_due(TimeStep::Advance(domain, time), out)?;
        self.caller.release_output();
        Ok(())
    }

    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.run_due(TimeStep::Tick(now), out)
    }

    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        // The output watermark moves last, so that the results of processing-time timers are not
        // dated to the end of time. Those timers can set event-time timers, which take another round.
        loop {
            TimeStep::END_OF_INPUT.into_iter().try_for_each(|step| self.run_due(step, out))?;
            if self.next_timer(TimeDomain::Event).is_none() {
                self.caller.release_output();
                return Ok(());
            }
        }
    }

    fn now(&self, domain: TimeDomain) -> Timestamp {
        self.caller.env.now(domain)
    }

    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.backend.next_wake(domain)
    }

    fn counters(&self) -> Counters {
        self.caller.counters()
    }

    fn metric_group(&self) -> &MetricGroup {
        self.caller.env.metric_group()
    }

    fn timers_run_out(&self) -> bool {
        false
    }

    fn output_watermark(&self) -> Timestamp {
        self.caller.output_watermark
    }

    #[inline]
    fn key_of(&self, element: &F::Element) -> Option<K> {
        Some(self.key.key(element).into_owned())
    }

    /// Gives `out` the function's [current result](ProcessFunction::current_result) for the key, at
    /// the first moment after the output watermark.
    fn lookup(&mut self, key: &K, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        let row = self.backend.get(Selector::Lookup::of(key)).map_err(Error::backend)?;
        let Some(state) = row.and_then(|row| row.state.as_ref()) else { return Ok(()) };
        let (window, timing) = (&Moment(self.caller.output_watermark + 1), Timing::Early);
        self.caller.function.current_result(key, state, |value| {
            out.fire(Firing { key, window, value, timing, index: 0, retraction: false });
        })
    }

    fn count_keys(&mut self) -> Result<u64, Error> {
        self.backend.count_keys().map_err(Error::backend)
    }
}
