//! From a scenario's fields to a job.

use std::cell::Cell;
use std::rc::Rc;

use transom_assigner::{WindowAssigner, kind};
use transom_core::ConfigError;
use transom_operator::parts::{ByRef, Chosen, Contents, Layout, StoredLayout};
use transom_operator::{
    Buffer, CountEvictor, DeltaEvictor, EvictAfter, Evictor, TimeEvictor, Windows,
};
use transom_state_redb::Stored;
use transom_trigger::*;

use super::assigner::Assigner;
use super::budget::Budgeted;
use super::tally::{Report, Summing};
use super::{EvictorSpec, Function, Scenario, ScenarioError, Span, Tally, TriggerSpec, WindowKind};
use crate::{AnyJob, Modelled};

/// The job of any scenario. Its operator emits [`Total`](super::Total)s.
pub trait ScenarioJob:
    AnyJob<
        Element = Tally,
        Key = String,
        Window = Span,
        Trigger: Trigger<Tally, Span, State = DynState<Tally>>,
        Contents: Contents<Tally, Span, State: Stored, Result: AsRef<[Tally]>>,
        Layout: Layout<Self, Shared: Stored + StoredLayout<Self::Assigner, Tally>>,
        Function = Report,
    > + Modelled
    + Clone
{
}

impl<J> ScenarioJob for J where
    J: AnyJob<
            Element = Tally,
            Key = String,
            Window = Span,
            Trigger: Trigger<Tally, Span, State = DynState<Tally>>,
            Contents: Contents<Tally, Span, State: Stored, Result: AsRef<[Tally]>>,
            Layout: Layout<Self, Shared: Stored + StoredLayout<Self::Assigner, Tally>>,
            Function = Report,
        > + Modelled
        + Clone
{
}

/// Does something with a scenario's job, whose type is known only at run time.
pub trait JobVisitor {
    /// What comes of it.
    type Output;

    /// Called with the job.
    fn visit(self, job: impl ScenarioJob) -> Self::Output;
}

/// What a job's parts count as they run.
#[derive(Default)]
pub(super) struct Meters {
    pub(super) merges: Cell<u64>,
    pub(super) timers_run: Cell<u64>,
}

type Keyed<'a, Kind> = Windows<Assigner<Kind>, Chosen<Budgeted<'a>>, ByRef<fn(&Tally) -> &str>>;

impl Scenario {
    /// Hands the scenario's job to `visitor`. All copies of it share one [`LIMIT`](super::LIMIT).
    pub fn with_job<V: JobVisitor>(&self, visitor: V) -> Result<V::Output, ScenarioError> {
        self.with_metered_job(&Meters::default(), visitor)
    }

    pub(super) fn with_metered_job<V: JobVisitor>(
        &self,
        meters: &Meters,
        visitor: V,
    ) -> Result<V::Output, ScenarioError> {
        let summing = Summing { merges: &meters.merges };
        macro_rules! visit {
            ($windows:expr) => {
                match self.function {
                    Function::Aggregate => {
                        visitor.visit($windows.aggregate(summing).process(Report))
                    }
                    Function::Reduce => visitor.visit($windows.reduce(summing).process(Report)),
                    Function::Process => visitor.visit($windows.buffer().process(Report)),
                }
            };
        }
        let evictor = self.evictor.map(AnyEvictor::new).transpose()?;
        Ok(match (self.window.kind.merges(), evictor) {
            (true, None) => visit!(self.windows::<kind::Merging>(meters)?),
            (true, Some(it)) => visit!(self.windows::<kind::Merging>(meters)?.evictor(it)),
            (false, None) if self.window.kind == WindowKind::Sliding => {
                visit!(self.windows::<kind::Overlapping>(meters)?)
            }
            (false, None) => visit!(self.windows::<kind::Separate>(meters)?),
            // An evictor rules out slicing, so sliding windows need no layout of their own here.
            (false, Some(it)) => visit!(self.windows::<kind::Separate>(meters)?.evictor(it)),
        })
    }

    pub(super) fn windows<'a, Kind>(
        &self,
        meters: &'a Meters,
    ) -> Result<Keyed<'a, Kind>, ScenarioError> {
        let assigner = Assigner::new(&self.window)?;
        let trigger = match &self.trigger {
            Some(spec) => spec.build()?,
            None => assigner.default_trigger(),
        };
        Ok(Windows::new(assigner)
            .key_by_ref(Tally::key as fn(&Tally) -> &str)
            .trigger(Budgeted { trigger, timers_run: &meters.timers_run })
            .allowed_lateness(self.lateness))
    }
}

impl TriggerSpec {
    /// Makes the trigger.
    pub fn build(&self) -> Result<DynTrigger<Tally>, ConfigError> {
        Ok(match *self {
            Self::EventTime => DynTrigger::EventTime(EventTimeTrigger),
            Self::ProcessingTime => DynTrigger::ProcessingTime(ProcessingTimeTrigger),
            Self::Never => DynTrigger::Never(NeverTrigger),
            Self::Count { count } => DynTrigger::Count(CountTrigger::new(count)?),
            Self::Purging { ref inner } => {
                DynTrigger::Purging(Box::new(PurgingTrigger(inner.build()?)))
            }
            Self::ContinuousEventTime { interval } => {
                DynTrigger::ContinuousEventTime(ContinuousTrigger::new(interval)?)
            }
            Self::ContinuousProcessingTime { interval } => {
                DynTrigger::ContinuousProcessingTime(ContinuousTrigger::new(interval)?)
            }
            Self::Delta { threshold } => {
                DynTrigger::Delta(DeltaTrigger::new(threshold, Tally::distance))
            }
            Self::ProcessingTimeout { ref inner, timeout, reset_on_element, clear_on_timeout } => {
                let trigger = ProcessingTimeoutTrigger::new(inner.build()?, timeout)?
                    .reset_on_element(reset_on_element)
                    .clear_on_timeout(clear_on_timeout);
                DynTrigger::ProcessingTimeout(Box::new(trigger))
            }
        })
    }
}

/// A stock evictor. The default evicts nothing.
#[derive(Clone, Default)]
pub(super) struct AnyEvictor(Option<Rc<dyn Evictor<Tally, Span>>>);

impl AnyEvictor {
    pub(super) fn new(spec: EvictorSpec) -> Result<Self, ConfigError> {
        Ok(match spec {
            EvictorSpec::Count { count, after } => Self::of(CountEvictor::new(count)?, after),
            EvictorSpec::Time { size, after } => Self::of(TimeEvictor::new(size)?, after),
            EvictorSpec::Delta { threshold, after } => {
                Self::of(DeltaEvictor::new(threshold, Tally::distance), after)
            }
        })
    }

    fn of(evictor: impl Evictor<Tally, Span> + 'static, after: bool) -> Self {
        Self(Some(if after { Rc::new(EvictAfter(evictor)) } else { Rc::new(evictor) }))
    }
}

impl Evictor<Tally, Span> for AnyEvictor {
    fn evict_before(&self, buffer: &mut Buffer<Tally>, window: &Span) {
        self.0.iter().for_each(|evictor| evictor.evict_before(buffer, window));
    }

    fn evict_after(&self, buffer: &mut Buffer<Tally>, window: &Span) {
        self.0.iter().for_each(|evictor| evictor.evict_after(buffer, window));
    }
}
