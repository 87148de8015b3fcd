//! Recording all that the operator does with a scenario.

use std::cell::RefCell;

use transom_assigner::kind;
use transom_core::{PerDomain, TimeDomain, Timestamp};
use transom_operator::observer::{Callback, Event};
use transom_operator::{Operator, Timing};
use transom_trigger::TriggerResult;

use super::job::{AnyEvictor, Meters};
use super::replay::{Output, apply};
use super::tally::Report;
use super::{Function, Scenario, ScenarioError, Span, Tally, Total};

/// The most events in a trace.
const MAX_EVENTS: usize = 1_000_000;

/// What the real operator did at each step of a scenario. `Display` gives it as text, and
/// [`svg`](Self::svg) as a timeline.
#[derive(Debug)]
pub struct Trace<'a> {
    pub(super) scenario: &'a Scenario,
    /// One for each step.
    pub(super) effects: Vec<Effect>,
}

/// What one step did.
#[derive(Debug)]
pub(super) struct Effect {
    pub(super) events: Vec<Recorded>,
    pub(super) late: bool,
    /// The watermark and the clock afterwards.
    pub(super) now: PerDomain<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Recorded {
    pub(super) key: String,
    pub(super) window: Span,
    pub(super) what: What,
}

/// An observer's [`Event`], to keep.
#[derive(Debug)]
pub(super) enum What {
    Assigned,
    Expired,
    Opened(Option<Timestamp>),
    Merged(Vec<Span>),
    Triggered(Callback, TriggerResult),
    TimerSet(TimeDomain, Timestamp),
    TimerDeleted(TimeDomain, Timestamp),
    /// With what was emitted.
    Fired(Timing, Option<Total>),
    Purged,
    Closed {
        unfired: bool,
    },
}

impl What {
    fn of(event: Event<'_, Span>) -> Option<Self> {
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
        let (meters, events) = (&Meters::default(), &RefCell::new(Vec::new()));
        let observer = |key: &String, &window: &Span, event: Event<'_, Span>| {
            let mut events = events.borrow_mut();
            if events.len() <= MAX_EVENTS {
                events.extend(What::of(event).map(|what| Recorded {
                    key: key.clone(),
                    window,
                    what,
                }));
            }
        };
        // How windows keep their contents does not show in a trace, so one way serves for all.
        let evictor = self.evictor.map(AnyEvictor::new).transpose()?.unwrap_or_default();
        macro_rules! record {
            ($kind:ty) => {{
                let job = self.windows::<$kind>(meters)?.evictor(evictor).buffer().process(Report);
                self.record(job.observe(observer).build()?, meters, events)
            }};
        }
        if self.window.kind.merges() { record!(kind::Merging) } else { record!(kind::Separate) }
    }

    fn record(
        &self,
        mut operator: impl Operator<Element = Tally, Key = String, Window = Span, Output = Total>,
        meters: &Meters,
        observed: &RefCell<Vec<Recorded>>,
    ) -> Result<Trace<'_>, ScenarioError> {
        let (mut effects, mut recorded) = (Vec::new(), 0);
        for (step, call) in self.steps.iter().enumerate() {
            let mut out = Output::default();
            meters.judge(step, apply(call, &mut operator, &mut out))?;
            let mut events = observed.take();
            recorded += events.len();
            if recorded > MAX_EVENTS {
                let (limit, what) = (MAX_EVENTS as u64, "events in a trace");
                return Err(ScenarioError::TooLarge { step, limit, what });
            }
            let mut totals = out.firings.into_iter().map(|firing| firing.value);
            for event in &mut events {
                if let What::Fired(_, total) = &mut event.what {
                    // A reduce function has no result if an evictor leaves it nothing.
                    *total = totals
                        .next()
                        .filter(|it| it.count > 0 || self.function != Function::Reduce);
                }
            }
            let now = PerDomain::from_fn(|domain| operator.now(domain));
            effects.push(Effect { events, late: !out.late.is_empty(), now });
        }
        Ok(Trace { scenario: self, effects })
    }
}
