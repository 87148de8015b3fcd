use std::{fmt, slice};

use transom_assigner::WindowAssigner;
use transom_core::{TimeDomain, Timestamp, Window};
use transom_state::{Backend, HeapBackend, KeyRef, Wake};
use transom_trigger::MetricGroup;

use crate::engine::{
    Arrival, ContentsState, Engine, KeyRow, Layout, Output, Parts, Plan, Rules, TriggerState,
    sooner,
};
use crate::key::KeySelector;
use crate::time_step::TimeStep;
use crate::{Counters, Error, Operator, SinkFor};

/// The [`Operator`] that runs a job `P` on a backend `B`.
///
/// Its type spells out the whole job. To name it, use `impl Operator<...>` or
/// [`boxed`](Operator::boxed).
pub struct WindowOperator<P: Plan, B = HeapBackend<<P as Parts>::Key, KeyRow<P>>> {
    pub(crate) key: P::KeySelector,
    pub(crate) assigner: P::Assigner,
    pub(crate) rules: Rules<P>,
    pub(crate) backend: B,
}

impl<P: Plan, B> fmt::Debug for WindowOperator<P, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WindowOperator").field(&self.rules.counters()).finish()
    }
}

/// An open window, as [`WindowOperator::inspect`] shows it.
#[non_exhaustive]
pub struct OpenWindow<'a, P: Parts> {
    /// The window's key.
    pub key: &'a P::Key,
    /// The window.
    pub window: &'a P::Window,
    /// The window's accumulator or elements, unless it is empty.
    pub contents: Option<&'a ContentsState<P>>,
    /// The trigger's state for this window.
    pub trigger_state: &'a TriggerState<P>,
    /// The trigger's timers, event time first, each domain in time order.
    pub timers: Vec<(TimeDomain, Timestamp)>,
    /// When the window is cleaned up, in the assigner's domain.
    pub cleanup_time: Option<Timestamp>,
}

impl<P: Plan, B: Backend<P::Key, KeyRow<P>>> WindowOperator<P, B> {
    /// Shows each open window to `visit`, key by key. It is for tests and debugging.
    pub fn inspect(&mut self, mut visit: impl FnMut(OpenWindow<'_, P>)) -> Result<(), Error> {
        let visit_row = |Engine { assigner, rules, .. }: &Engine<'_, P>,
                         key: &P::Key,
                         row: &KeyRow<P>| {
            let no_state = Default::default();
            for (window, view) in &rules.views(assigner, row) {
                let (contents, last) = (view.contents(), window.max_timestamp());
                let (trigger_state, timers) = match view.pane {
                    Some(pane) => (&pane.trigger.state, pane.trigger.timers.iter(last).collect()),
                    None => (&no_state, vec![(rules.domain, last)]),
                };
                let cleanup_time = rules.cleanup_time(window);
                visit(OpenWindow { key, window, contents, trigger_state, timers, cleanup_time });
            }
        };
        self.for_each_row(visit_row)
    }

    /// Calls `visit` with each key and its whole row.
    pub(crate) fn for_each_row(
        &mut self,
        visit: impl FnMut(&Engine<'_, P>, &P::Key, &KeyRow<P>),
    ) -> Result<(), Error> {
        let Self { assigner, rules, backend, .. } = self;
        backend.for_each_with(Engine::new(assigner, rules), visit).map_err(Error::backend)
    }

    /// The observer that the job was given.
    pub fn observer_mut(&mut self) -> &mut P::Observer {
        &mut self.rules.observer
    }

    /// The backend.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Moves time, and runs the timers that are then due.
    #[inline]
    fn run_due(&mut self, step: TimeStep, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        let Self { assigner, rules, backend, .. } = self;
        let engine = Engine::new(assigner, rules);
        let (domain, limit) = step.apply(&mut engine.rules.env);
        let result = backend.wake_due_with(engine, domain, limit, |engine, until, key, row| {
            let (assigner, rules) = (engine.assigner, &mut *engine.rules);
            let KeyRow { windows, shared } = row;
            let next_release = if domain == assigner.domain() {
                P::Layout::release(assigner, rules, key, until, windows, shared, out)
            } else {
                Wake::default()
            };
            let wake = sooner(next_release, rules.run_timers(domain, until, key, windows, out));
            rules.expire(windows, Some((domain, until)), wake)
        });
        if domain == TimeDomain::Processing {
            // A window whose end has saturated takes elements even at the end of time.
            rules.clock_passed = rules.env.now(domain).min(Timestamp::MAX - 1) - 1;
        }
        result.map_err(Error::backend)
    }

    /// Checks `elements` and adds them to the counters. If one is invalid, all are refused.
    #[inline(always)]
    fn admit(&mut self, elements: &[P::Element]) -> Result<(), Error> {
        for (index, element) in elements.iter().enumerate() {
            self.assigner.check(element).map_err(|reason| Error::Element { index, reason })?;
        }
        self.rules.counters.elements += elements.len() as u64;
        Ok(())
    }
}

impl<P: Plan, B: Backend<P::Key, KeyRow<P>>> Operator for WindowOperator<P, B> {
    type Element = P::Element;
    type Key = P::Key;
    type Window = P::Window;
    type Output = Output<P>;

    #[inline]
    fn push_ref(
        &mut self,
        element: &P::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.admit(slice::from_ref(element))?;
        let Self { key, assigner, rules, backend } = self;
        let result = backend.update_with(
            Engine::new(assigner, rules),
            key.key(element),
            |engine| engine.needs(element, timestamp),
            #[inline(always)]
            |Engine { assigner, rules, .. }, key, row| {
                rules.process_element(assigner, Arrival { key, element, timestamp }, row, out)
            },
        );
        result.map_err(Error::backend)
    }

    fn push_batch(
        &mut self,
        elements: &[P::Element],
        timestamp_of: impl Fn(&P::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.admit(elements)?;
        let Self { key, assigner, rules, backend } = self;
        let key_of = |element| key.key(element);
        let result = backend.update_batch_with(
            Engine::new(assigner, rules),
            elements,
            key_of,
            |engine, element| engine.needs(element, timestamp_of(element)),
            #[inline(always)]
            |Engine { assigner, rules, .. }, element, key, row| {
                rules.process_element(
                    assigner,
                    Arrival { key, element, timestamp: timestamp_of(element) },
                    row,
                    out,
                )
            },
        );
        result.map_err(Error::backend)
    }

    #[inline]
    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.run_due(TimeStep::Advance(domain, time), out)
    }

    #[inline]
    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.run_due(TimeStep::Tick(now), out)
    }

    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        TimeStep::END_OF_INPUT.into_iter().try_for_each(|step| self.run_due(step, out))?;
        let result = self.backend.update_all(|key, row| {
            self.rules.close_all(key, &mut row.windows, out);
            Wake::default()
        });
        result.map_err(Error::backend)
    }

    fn now(&self, domain: TimeDomain) -> Timestamp {
        self.rules.env.now(domain)
    }

    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.backend.next_wake(domain)
    }

    fn counters(&self) -> Counters {
        self.rules.counters()
    }

    fn metric_group(&self) -> &MetricGroup {
        self.rules.env.metric_group()
    }

    fn output_watermark(&self) -> Timestamp {
        self.rules.output_watermark()
    }

    fn timers_run_out(&self) -> bool {
        <P::Window as Window>::ALWAYS_ENDS
    }

    fn output_domain(&self) -> TimeDomain {
        self.rules.domain
    }

    #[inline]
    fn key_of(&self, element: &P::Element) -> Option<P::Key> {
        Some(self.key.key(element).into_owned())
    }

    fn lookup(&mut self, key: &P::Key, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        let borrowed = <P::KeySelector as KeySelector<P::Element>>::Lookup::of(key);
        let engine = Engine::new(&self.assigner, &mut self.rules);
        let row = self.backend.get_with(engine, borrowed).map_err(Error::backend)?;
        row.map_or(Ok(()), |row| self.rules.lookup(&self.assigner, key, row, out))
    }

    fn count_keys(&mut self) -> Result<u64, Error> {
        let Self { assigner, rules, backend, .. } = self;
        backend.count_keys_with(Engine::new(assigner, rules)).map_err(Error::backend)
    }
}
