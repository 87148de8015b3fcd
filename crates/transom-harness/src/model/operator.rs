//! The model as an [`Operator`].

use transom_assigner::WindowAssigner;
use transom_core::{TimeDomain, Timestamp, Window};
use transom_operator::parts::{Output, TriggerState};
use transom_operator::{
    Buffer, Counters, Error, Operator, SinkFor, Timing, WindowContext, WindowFunction,
};
use transom_trigger::MetricGroup;

use super::{Model, Modelled};
use crate::{Inspect, WindowView};

impl<J: Modelled> Operator for Model<J> {
    type Element = J::Element;
    type Key = J::Key;
    type Window = J::Window;
    type Output = Output<J>;

    fn push_ref(
        &mut self,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.push_batch(std::slice::from_ref(element), |_| timestamp, out)
    }

    fn push_batch(
        &mut self,
        elements: &[J::Element],
        timestamp_of: impl Fn(&J::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        for (index, element) in elements.iter().enumerate() {
            self.job.assigner.check(element).map_err(|reason| Error::Element { index, reason })?;
        }
        elements.iter().for_each(|element| self.accept(element, timestamp_of(element), out));
        Ok(())
    }

    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.env.advance(domain, time);
        self.run_due(domain, self.now(domain), out);
        Ok(())
    }

    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.env.advance(TimeDomain::Processing, now);
        self.run_due(TimeDomain::Processing, self.now(TimeDomain::Processing) - 1, out);
        Ok(())
    }

    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.advance_watermark(Timestamp::MAX, out)?;
        self.advance_clock(Timestamp::MAX, out)?;
        while let Some((id, pane)) = self.panes.pop_first() {
            self.close(Timing::OnTime, &id, pane, out);
        }
        Ok(())
    }

    fn now(&self, domain: TimeDomain) -> Timestamp {
        self.env.now(domain)
    }

    /// The model gives the exact time. The real operator may give an earlier one.
    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        let others = [self.next_filling(), self.next_waiting()];
        let others = others.into_iter().flatten().filter(|_| domain == self.domain());
        let first_timer = self.first_timer(domain).map(|(time, _)| time);
        others.chain(first_timer).chain(self.next_expiry[domain]).min()
    }

    fn counters(&self) -> Counters {
        let mut counters = self.counters;
        counters.open_windows = self.panes.len() as u64;
        counters.timers = self.panes.values().map(|pane| pane.trigger.timers.len() as u64).sum();
        counters
    }

    fn metric_group(&self) -> &MetricGroup {
        self.env.metric_group()
    }

    fn output_watermark(&self) -> Timestamp {
        let closed_up_to = match self.domain() {
            TimeDomain::Event => self.watermark().saturating_sub(self.job.lateness),
            TimeDomain::Processing => self.now(TimeDomain::Processing).min(Timestamp::MAX - 1) - 1,
        };
        let states = self.panes.values().map(|pane| &pane.state);
        let retractable = states.filter_map(|state| self.job.function.oldest_retractable(state));
        let oldest = retractable.min().unwrap_or(Timestamp::MAX);
        closed_up_to.min(oldest.saturating_sub(1))
    }

    fn key_of(&self, element: &J::Element) -> Option<J::Key> {
        Some(self.key(element))
    }

    fn lookup(&mut self, key: &J::Key, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        let no_state = Default::default();
        let key_state = self.key_states.get(key).unwrap_or(&no_state);
        let panes = self.panes.iter().filter(|(id, pane)| id.0 == *key && pane.has_contents());
        for ((_, window), pane) in panes {
            let copies = self.job.function.copy_state(&pane.state, key_state);
            let (state, shared) = &mut copies.ok_or(Error::Unsupported("no `copy_state`"))?;
            let firing = (self.timing(window, None), pane.firings, false);
            let ctx = &mut WindowContext::new((key, window), firing, self.times(), state, shared);
            Self::call_function(&mut self.job, &mut pane.elements.clone(), ctx, out);
        }
        Ok(())
    }
}

impl<J: Modelled> Inspect for Model<J> {
    type Contents = Buffer<J::Element>;
    type TriggerState = TriggerState<J>;

    fn visit_windows(&mut self, mut visit: impl FnMut(WindowView<'_, Self>)) -> Result<(), Error> {
        for ((key, window), pane) in &self.panes {
            visit(WindowView {
                key,
                window,
                contents: pane.has_contents().then_some(&pane.elements),
                trigger_state: &pane.trigger.state,
                timers: pane.trigger.timers.iter(window.max_timestamp()).collect(),
                cleanup_time: self.cleanup_time(window),
            });
        }
        Ok(())
    }
}
