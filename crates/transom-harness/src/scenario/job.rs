//! Building the job that a scenario describes.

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
use super::record::{CountSum, SumRecords};
use super::timer_limit::TimerLimited;
use super::{
    EvictorSpec, Function, Record, Scenario, ScenarioError, ScenarioWindow, TriggerSpec, WindowKind,
};
use crate::{AnyJob, Modelled};

/// The job of any scenario. Its operator emits [`Total`](super::Total)s.
pub trait ScenarioJob:
    AnyJob<
        Element = Record,
        Key = String,
        Window = ScenarioWindow,
        Trigger: Trigger<Record, ScenarioWindow, State = DynState<Record>>,
        Contents: Contents<Record, ScenarioWindow, State: Stored, Result: AsRef<[Record]>>,
        Layout: Layout<Self, Shared: Stored + StoredLayout<Self::Assigner, Record>>,
        Function = SumRecords,
    > + Modelled
    + Clone
{
}

impl<J> ScenarioJob for J where
    J: AnyJob<
            Element = Record,
            Key = String,
            Window = ScenarioWindow,
            Trigger: Trigger<Record, ScenarioWindow, State = DynState<Record>>,
            Contents: Contents<Record, ScenarioWindow, State: Stored, Result: AsRef<[Record]>>,
            Layout: Layout<Self, Shared: Stored + StoredLayout<Self::Assigner, Record>>,
            Function = SumRecords,
        > + Modelled
        + Clone
{
}

/// Receives a scenario's job, whose type is known only at run time.
pub trait JobVisitor {
    /// The result of the visit.
    type Output;

    /// Called with the job.
    fn visit(self, job: impl ScenarioJob) -> Self::Output;
}

/// Counters that a job's aggregate and trigger update as they run.
#[derive(Default)]
pub(super) struct RunCounters {
    pub(super) merges: Cell<u64>,
    pub(super) timers_run: Cell<u64>,
}

type Keyed<'a, Kind> =
    Windows<Assigner<Kind>, Chosen<TimerLimited<'a>>, ByRef<fn(&Record) -> &str>>;

impl Scenario {
    /// Passes the scenario's job to `visitor`. All clones of the job share one
    /// [`LIMIT`](super::LIMIT) of timers.
    #[doc(hidden)]
    pub fn with_job<V: JobVisitor>(&self, visitor: V) -> Result<V::Output, ScenarioError> {
        self.with_counted_job(&RunCounters::default(), visitor)
    }

    pub(super) fn with_counted_job<V: JobVisitor>(
        &self,
        run_counters: &RunCounters,
        visitor: V,
    ) -> Result<V::Output, ScenarioError> {
        let summing = CountSum { merges: &run_counters.merges };
        macro_rules! visit {
            ($windows:expr) => {
                match self.function {
                    Function::Aggregate => {
                        visitor.visit($windows.aggregate(summing).process(SumRecords))
                    }
                    Function::Reduce => visitor.visit($windows.reduce(summing).process(SumRecords)),
                    Function::Process => visitor.visit($windows.buffer().process(SumRecords)),
                }
            };
        }
        let evictor = self.evictor.map(AnyEvictor::new).transpose()?;
        Ok(match (self.window.kind.merges(), evictor) {
            (true, None) => visit!(self.windows::<kind::Merging>(run_counters)?),
            (true, Some(it)) => visit!(self.windows::<kind::Merging>(run_counters)?.evictor(it)),
            (false, None) if self.window.kind == WindowKind::Sliding => {
                visit!(self.windows::<kind::Overlapping>(run_counters)?)
            }
            (false, None) => visit!(self.windows::<kind::Separate>(run_counters)?),
            // An evictor rules out slicing, so sliding windows need no layout of their own here.
            (false, Some(it)) => visit!(self.windows::<kind::Separate>(run_counters)?.evictor(it)),
        })
    }

    pub(super) fn windows<'a, Kind>(
        &self,
        run_counters: &'a RunCounters,
    ) -> Result<Keyed<'a, Kind>, ScenarioError> {
        let assigner = Assigner::new(&self.window)?;
        let trigger = match &self.trigger {
            Some(spec) => spec.build()?,
            None => assigner.default_trigger(),
        };
        Ok(Windows::new(assigner)
            .key_by_ref(Record::key as fn(&Record) -> &str)
            .trigger(TimerLimited { trigger, timers_run: &run_counters.timers_run })
            .allowed_lateness(self.lateness))
    }
}

impl TriggerSpec {
    /// Makes the trigger.
    pub fn build(&self) -> Result<DynTrigger<Record>, ConfigError> {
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
                DynTrigger::Delta(DeltaTrigger::new(threshold, Record::distance))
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
pub(super) struct AnyEvictor(Option<Rc<dyn Evictor<Record, ScenarioWindow>>>);

impl AnyEvictor {
    pub(super) fn new(spec: EvictorSpec) -> Result<Self, ConfigError> {
        Ok(match spec {
            EvictorSpec::Count { count, after } => Self::of(CountEvictor::new(count)?, after),
            EvictorSpec::Time { size, after } => Self::of(TimeEvictor::new(size)?, after),
            EvictorSpec::Delta { threshold, after } => {
                Self::of(DeltaEvictor::new(threshold, Record::distance), after)
            }
        })
    }

    fn of(evictor: impl Evictor<Record, ScenarioWindow> + 'static, after: bool) -> Self {
        Self(Some(if after { Rc::new(EvictAfter(evictor)) } else { Rc::new(evictor) }))
    }
}

impl Evictor<Record, ScenarioWindow> for AnyEvictor {
    fn evict_before(&self, buffer: &mut Buffer<Record>, window: &ScenarioWindow) {
        self.0.iter().for_each(|evictor| evictor.evict_before(buffer, window));
    }

    fn evict_after(&self, buffer: &mut Buffer<Record>, window: &ScenarioWindow) {
        self.0.iter().for_each(|evictor| evictor.evict_after(buffer, window));
    }
}
