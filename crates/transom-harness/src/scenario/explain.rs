//! Tracing what the operator does at each step of a scenario.

mod text;
mod timeline;

use std::cell::RefCell;

use transom_assigner::kind;
use transom_core::{PerDomain, TimeDomain, Timestamp};
use transom_operator::observer::{Callback, Event};
use transom_operator::{Operator, Timing};
use transom_trigger::TriggerResult;

use super::job::{AnyEvictor, RunCounters};
use super::record::SumRecords;
use super::replay::{Output, apply};
use super::{Function, Record, Scenario, ScenarioError, ScenarioWindow, Total};

/// The most events in a trace.
const MAX_EVENTS: usize = 1_000_000;

/// What the real operator did at each step of a scenario. `Display` gives it as text, and
/// [`svg`](Self::svg) as a timeline.
#[derive(Debug)]
pub struct Trace<'a> {
    scenario: &'a Scenario,
    /// One entry for each step of the scenario.
    steps: Vec<StepTrace>,
}

/// What one step did.
#[derive(Debug)]
struct StepTrace {
    events: Vec<TraceEvent>,
    late: bool,
    /// The watermark and the clock after the step.
    now: PerDomain<Timestamp>,
}

#[derive(Debug)]
struct TraceEvent {
    key: String,
    window: ScenarioWindow,
    kind: EventKind,
}

/// An owned copy of an observer's [`Event`].
#[derive(Debug)]
enum EventKind {
    Assigned,
    Expired,
    Opened(Option<Timestamp>),
    Merged(Vec<ScenarioWindow>),
    Triggered(Callback, TriggerResult),
    TimerSet(TimeDomain, Timestamp),
    TimerDeleted(TimeDomain, Timestamp),
    /// A firing, with the value that it emitted.
    Fired(Timing, Option<Total>),
    Purged,
    Closed {
        unfired: bool,
    },
}

impl EventKind {
    fn of(event: Event<'_, ScenarioWindow>) -> Option<Self> {
        Some(match event {
            Event::Assigned => Self::Assigned,
            Event::Expired => Self::Expired,
            Event::Opened(cleanup) => Self::Opened(cleanup),
            Event::Merged(sources) => Self::Merged(sources.to_vec()),
            Event::Triggered(callback, result) => Self::Triggered(callback, result),
            Event::TimerSet(domain, time) => Self::TimerSet(domain, time),
            Event::TimerDeleted(domain, time) => Self::TimerDeleted(domain, time),
            Event::Fired(timing) => Self::Fired(timing, None),
            Event::Purged => Self::Purged,
            Event::Closed { unfired } => Self::Closed { unfired },
            _ => return None,
        })
    }
}

impl Scenario {
    /// Runs the scenario on the real operator under an observer. A trace holds a million events
    /// at most.
    pub fn explain(&self) -> Result<Trace<'_>, ScenarioError> {
        let (run_counters, events) = (&RunCounters::default(), &RefCell::new(Vec::new()));
        let observer =
            |key: &String, &window: &ScenarioWindow, event: Event<'_, ScenarioWindow>| {
                let mut events = events.borrow_mut();
                if events.len() <= MAX_EVENTS {
                    events.extend(EventKind::of(event).map(|kind| TraceEvent {
                        key: key.clone(),
                        window,
                        kind,
                    }));
                }
            };
        // A trace does not show how windows keep their contents, so every job here buffers them.
        let evictor = self.evictor.map(AnyEvictor::new).transpose()?.unwrap_or_default();
        macro_rules! record {
            ($kind:ty) => {{
                let job = self
                    .windows::<$kind>(run_counters)?
                    .evictor(evictor)
                    .buffer()
                    .process(SumRecords);
                self.record(job.observe(observer).build()?, run_counters, events)
            }};
        }
        if self.window.kind.merges() { record!(kind::Merging) } else { record!(kind::Separate) }
    }

    fn record(
        &self,
        mut operator: impl Operator<
            Element = Record,
            Key = String,
            Window = ScenarioWindow,
            Output = Total,
        >,
        run_counters: &RunCounters,
        observed: &RefCell<Vec<TraceEvent>>,
    ) -> Result<Trace<'_>, ScenarioError> {
        let (mut steps, mut recorded) = (Vec::new(), 0);
        for (step, call) in self.steps.iter().enumerate() {
            let mut out = Output::default();
            run_counters.check_step(step, apply(call, &mut operator, &mut out))?;
            let mut events = observed.take();
            recorded += events.len();
            if recorded > MAX_EVENTS {
                let (limit, what) = (MAX_EVENTS as u64, "events in a trace");
                return Err(ScenarioError::TooLarge { step, limit, what });
            }
            let mut totals = out.firings.into_iter().map(|firing| firing.value);
            for event in &mut events {
                if let EventKind::Fired(_, total) = &mut event.kind {
                    // A reduce function has no result if an evictor leaves it nothing.
                    *total = totals
                        .next()
                        .filter(|it| it.count > 0 || self.function != Function::Reduce);
                }
            }
            let now = PerDomain::from_fn(|domain| operator.now(domain));
            steps.push(StepTrace { events, late: !out.late.is_empty(), now });
        }
        Ok(Trace { scenario: self, steps })
    }
}
