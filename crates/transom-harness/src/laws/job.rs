//! Comparing a whole job, or any operator, with a model.

use std::fmt::Debug;
use std::hash::Hash;

use proptest::strategy::Strategy;
use transom_checkpoint::{Durable, SnapshotError, Snapshots};
use transom_operator::WindowOperator;
use transom_operator::parts::{KeyRow, Output, Parts, TriggerState};
use transom_state::{Backend, HeapBackend};

use super::lockstep::{Comparable, Value, lockstep};
use super::search::{Search, Verdict, settings};
use super::{Comparison, Equal, Law, Violation};
use crate::{AnyJob, Model, Modelled, Step};

/// The batch sizes to test: single elements, small batches, and all elements between two advances
/// of time.
const BATCHES: [usize; 3] = [1, 3, usize::MAX];

/// Compares a job with its [`Model`] on scripts from the strategy `S`: with and without slicing,
/// and with single pushes and batches.
///
/// The job and the model must agree on each key's firings in order, with timing and index; on late
/// elements, errors, counters and metrics; on lookups; and on each open window's trigger state and timers.
#[must_use = "nothing is checked until `assert` or `check`"]
pub struct JobLaws<MakeJob, S, MakeBackend, C = Equal, R = NoRestores> {
    job: MakeJob,
    scripts: S,
    backend: MakeBackend,
    comparison: C,
    restores: R,
    search: Search,
}

/// Whether [`JobLaws`] restores the operator `O`. It is a type, so that only a job that is restored
/// has to be [`Durable`].
pub trait Restoring<O> {
    /// Saves the first operator and restores it into the second.
    const RESTORE: Option<Restore<O>>;
}

type Restore<O> = fn(O, O) -> Result<O, SnapshotError>;

/// [`JobLaws`] as it starts.
pub struct NoRestores;

/// [`JobLaws`] after [`with_restores`](JobLaws::with_restores).
pub struct Restores;

impl<O> Restoring<O> for NoRestores {
    const RESTORE: Option<Restore<O>> = None;
}

impl<O: Durable> Restoring<O> for Restores {
    const RESTORE: Option<Restore<O>> = Some(|mut saved, new| {
        let snapshots = Snapshots::default();
        snapshots.restore(new, [&snapshots.to_vec(&mut saved)?[..]])
    });
}

type OnHeap<J> = fn() -> HeapBackend<<J as Parts>::Key, KeyRow<J>>;

impl<J: AnyJob<Key: Hash + Eq>, MakeJob: Fn() -> J, S> JobLaws<MakeJob, S, OnHeap<J>> {
    /// `job` returns the [`Job`](transom_operator::Job) without calling `build` on it.
    pub fn new(job: MakeJob, scripts: S) -> Self {
        let (restores, search) = (NoRestores, Search::default());
        Self { job, scripts, backend: HeapBackend::default, comparison: Equal, restores, search }
    }
}

impl<J, MakeJob, S, B, MakeBackend, C, R> JobLaws<MakeJob, S, MakeBackend, C, R>
where
    J: AnyJob<Element: Debug, Key: Debug> + Modelled,
    Output<J>: ToOwned<Owned: Debug>,
    TriggerState<J>: Debug,
    MakeJob: Fn() -> J,
    S: Strategy<Value = Vec<Step<J::Element>>>,
    B: Backend<J::Key, KeyRow<J>>,
    MakeBackend: Fn() -> B,
{
    /// Runs the job on the empty backends that `backend` makes, in place of the heap.
    pub fn on_backend<New, F>(self, backend: F) -> JobLaws<MakeJob, S, F, C, R>
    where
        New: Backend<J::Key, KeyRow<J>>,
        F: Fn() -> New,
    {
        let Self { job, scripts, comparison, restores, search, .. } = self;
        JobLaws { job, scripts, backend, comparison, restores, search }
    }

    /// Counts the values of two firings as the same if `same` says so.
    pub fn compare_with<F>(self, same: F) -> JobLaws<MakeJob, S, MakeBackend, F, R>
    where
        F: Fn(&Value<Model<J>>, &Value<Model<J>>) -> bool,
    {
        let Self { job, scripts, backend, restores, search, .. } = self;
        JobLaws { job, scripts, backend, comparison: same, restores, search }
    }

    /// Also checks [`Law::Restore`]: between the steps of a script, the operator is saved as a
    /// snapshot and replaced by a new one that is restored from it.
    pub fn with_restores(self) -> JobLaws<MakeJob, S, MakeBackend, C, Restores> {
        let Self { job, scripts, backend, comparison, search, .. } = self;
        JobLaws { job, scripts, backend, comparison, restores: Restores, search }
    }

    settings!(C: Comparison<Value<Model<J>>>, R: Restoring<WindowOperator<J, B>>);

    /// Searches for a script on which the job and its model differ. Panics if the job cannot be
    /// built.
    pub fn check(&self) -> Result<(), Violation>
    where
        C: Comparison<Value<Model<J>>>,
        R: Restoring<WindowOperator<J, B>>,
    {
        let model = || Model::new((self.job)()).expect("the job cannot be built");
        let build = |job: J| -> WindowOperator<J, B> {
            job.build_with((self.backend)()).expect("the job cannot be built")
        };
        model();
        self.search.run(Law::Model, &self.scripts, |script| {
            in_batches(|| build((self.job)()), model, script, &self.comparison)?;
            let unsliced = build((self.job)().without_slicing());
            lockstep(unsliced, model(), script, usize::MAX, Ok, &self.comparison)
                .map_err(|evidence| format!("without slicing, {evidence}"))
        })?;

        let Some(restore) = R::RESTORE else { return Ok(()) };
        let replace = |saved| {
            restore(saved, build((self.job)())).map_err(|error| format!("restoring fails: {error}"))
        };
        self.search.run(Law::Restore, &self.scripts, |script| {
            lockstep(build((self.job)()), model(), script, usize::MAX, replace, &self.comparison)
        })
    }
}

/// Like [`JobLaws`], for any two operators that should behave alike, such as your wrapper around
/// the real operator and the same wrapper around a [`Model`].
#[must_use = "nothing is checked until `assert` or `check`"]
pub struct OperatorLaws<MakeOperator, MakeModel, S> {
    operator: MakeOperator,
    model: MakeModel,
    scripts: S,
    search: Search,
}

impl<O, M, MakeOperator, MakeModel, S> OperatorLaws<MakeOperator, MakeModel, S>
where
    O: Comparable,
    M: Comparable<Element = O::Element, Key = O::Key, Window = O::Window, Output = O::Output>,
    Value<O>: PartialEq,
    MakeOperator: Fn() -> O,
    MakeModel: Fn() -> M,
    S: Strategy<Value = Vec<Step<O::Element>>>,
{
    /// `operator` and `model` each return a new operator on every call.
    pub fn new(operator: MakeOperator, model: MakeModel, scripts: S) -> Self {
        Self { operator, model, scripts, search: Search::default() }
    }

    settings!();

    /// Searches for a script on which the two operators differ.
    pub fn check(&self) -> Result<(), Violation> {
        let test = |script: &Vec<_>| in_batches(&self.operator, &self.model, script, &Equal);
        self.search.run(Law::Model, &self.scripts, test)
    }
}

fn in_batches<O, M>(
    operator: impl Fn() -> O,
    model: impl Fn() -> M,
    script: &[Step<O::Element>],
    comparison: &impl Comparison<Value<O>>,
) -> Verdict
where
    O: Comparable,
    M: Comparable<Element = O::Element, Key = O::Key, Window = O::Window, Output = O::Output>,
{
    BATCHES.into_iter().try_for_each(|batch| {
        lockstep(operator(), model(), script, batch, Ok, comparison).map_err(|evidence| match batch
        {
            1 => evidence,
            _ => format!("with `push_batch`, {evidence}"),
        })
    })
}
