//! Running a scenario.

use std::num::NonZero;

use serde::{Deserialize, Serialize};
use transom_checkpoint::{SnapshotError, Snapshots};
use transom_core::Timestamp;
use transom_operator::{Collected, Counters, Error, Firing, Operator};
use transom_state_redb::{AnyBackend, DiskOptions};

use super::job::RunCounters;
use super::{
    JobVisitor, LIMIT, Record, Scenario, ScenarioError, ScenarioJob, ScenarioWindow, Total,
};
use crate::Step;

/// The disk backend's memory in bytes. It holds only a row or two, so that even a small scenario
/// writes to the file and reads it back.
const DISK_MEMORY: usize = 800;

/// How a scenario's state is stored while it runs. These options must not change its [`Outcome`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplayOptions {
    /// Take a snapshot each time this many steps have run, and continue with an operator restored
    /// from it.
    pub restore_every: Option<NonZero<usize>>,
    /// Use the disk backend, with a cache of a few keys, in place of the heap.
    pub on_disk: bool,
}

/// The result of a scenario, in the form of its `expect` field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The firings, sorted.
    pub firings: Vec<ReplayedFiring>,
    /// The steps whose element was late.
    pub late: Vec<usize>,
    /// How often the aggregate's `merge` was called to merge sessions.
    #[serde(default)]
    pub merges: u64,
}

/// A firing of a scenario.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReplayedFiring {
    /// The index of the step that caused it.
    pub step: usize,
    /// The window's key.
    pub key: String,
    /// The window's start, unless it is the global window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    /// The window's end, unless it is the global window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Timestamp>,
    /// The number of values.
    pub count: u64,
    /// Their sum.
    pub sum: i128,
}

pub(super) type Output = Collected<Record, String, ScenarioWindow, Total>;

impl Scenario {
    /// Runs the scenario on the real operator, with its state on the heap.
    pub fn replay(&self) -> Result<Outcome, ScenarioError> {
        self.replay_with(ReplayOptions::default())
    }

    /// Like [`replay`](Self::replay), through snapshots or on disk as `options` say.
    pub fn replay_with(&self, options: ReplayOptions) -> Result<Outcome, ScenarioError> {
        let run_counters = &RunCounters::default();
        self.with_counted_job(run_counters, Replay { scenario: self, options, run_counters })?
    }

    /// Runs the steps on an operator built from the job that [`with_job`](Self::with_job) gave.
    /// Merges are not counted, so `merges` is 0.
    #[doc(hidden)]
    pub fn replay_on(
        &self,
        operator: &mut impl Operator<
            Element = Record,
            Key = String,
            Window = ScenarioWindow,
            Output = Total,
        >,
    ) -> Result<Outcome, ScenarioError> {
        let run_counters = &RunCounters::default();
        self.run(run_counters, &mut |step, out| {
            run_counters.check_step(step, apply(&self.steps[step], operator, out))
        })
    }

    /// Calls `apply` for each step, and collects the output.
    fn run(&self, run_counters: &RunCounters, apply: Apply<'_>) -> Result<Outcome, ScenarioError> {
        let (mut outcome, mut out) = (Outcome::default(), Output::default());
        for step in 0..self.steps.len() {
            apply(step, &mut out)?;
            outcome.late.extend(out.late.drain(..).map(|_| step));
            outcome.firings.extend(out.firings.drain(..).map(|it| ReplayedFiring::new(step, it)));
        }
        outcome.firings.sort_unstable();
        // Slicing also calls `merge`, but how often is an implementation detail.
        outcome.merges = if self.window.kind.merges() { run_counters.merges.get() } else { 0 };
        Ok(outcome)
    }
}

type Apply<'a> = &'a mut dyn FnMut(usize, &mut Output) -> Result<(), ScenarioError>;

pub(super) fn apply(
    step: &Step<Record>,
    operator: &mut impl Operator<
        Element = Record,
        Key = String,
        Window = ScenarioWindow,
        Output = Total,
    >,
    out: &mut Output,
) -> Result<Counters, Error> {
    step.apply(operator, out).map(|()| operator.counters())
}

impl RunCounters {
    /// Fails if the step's `result` is an error, or if the scenario has exceeded a limit.
    pub(super) fn check_step(
        &self,
        step: usize,
        result: Result<Counters, Error>,
    ) -> Result<(), ScenarioError> {
        let counters = result.map_err(|error| match error {
            Error::Element { reason, .. } => ScenarioError::Step { step, reason: reason.into() },
            Error::Backend(reason) => ScenarioError::Step { step, reason },
            other => ScenarioError::Step { step, reason: other.into() },
        })?;
        let sizes = [
            (self.timers_run.get(), "timers"),
            (counters.firings, "firings"),
            (counters.open_windows, "open windows"),
        ];
        match sizes.into_iter().find(|&(size, _)| size > LIMIT) {
            Some((_, what)) => Err(ScenarioError::TooLarge { step, limit: LIMIT, what }),
            None => Ok(()),
        }
    }
}

impl ReplayedFiring {
    fn new(
        step: usize,
        Firing { key, window, value, .. }: Firing<String, ScenarioWindow, Total>,
    ) -> Self {
        let (start, end) = window.0.map(|window| (window.start, window.end)).unzip();
        Self { step, key, start, end, count: value.count, sum: value.sum }
    }
}

struct Replay<'a> {
    scenario: &'a Scenario,
    options: ReplayOptions,
    run_counters: &'a RunCounters,
}

impl JobVisitor for Replay<'_> {
    type Output = Result<Outcome, ScenarioError>;

    fn visit(self, job: impl ScenarioJob) -> Self::Output {
        let disk = self.options.on_disk.then(|| DiskOptions::default().memory(DISK_MEMORY));
        let build = || -> Result<_, ScenarioError> {
            Ok(job.clone().build_with(AnyBackend::open(disk.as_ref())?)?)
        };
        let (mut operator, snapshots) = (build()?, Snapshots::default());
        self.scenario.run(self.run_counters, &mut |step, out| {
            self.run_counters
                .check_step(step, apply(&self.scenario.steps[step], &mut operator, out))?;
            if self.options.restore_every.is_some_and(|every| (step + 1) % every == 0) {
                let failed =
                    |error: SnapshotError| ScenarioError::Step { step, reason: error.into() };
                let bytes = snapshots.to_vec(&mut operator).map_err(failed)?;
                operator = snapshots.restore(build()?, [&bytes[..]]).map_err(failed)?;
            }
            Ok(())
        })
    }
}
