//! A job that has been checked, and can be run.

use std::sync::Arc;

use transom_io::OutputFormat;
use transom_io::arrow_array::{RecordBatch, RecordBatchReader};

use crate::binding::BoundQuery;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::explain::{Explanation, explain};
use crate::monitor::Monitor;
use crate::options::{Input, Output, RunOptions};
use crate::outcome::Outcome;
use crate::prepared::PreparedQuery;
use crate::run::run;
use crate::spec::{Fill, Grid, QuerySpec, WindowSpec};
use crate::table::{GatherOptions, Gathered, gather};
use crate::validate::check_spec;

/// A window job, checked once. It can then be run any number of times.
#[derive(Clone, Debug)]
pub struct Query(pub(crate) PreparedQuery);

impl Query {
    /// Checks `spec`. What depends on an input or an output is left for a run to check, before it
    /// reads any row. That includes the expressions, whose meaning depends on the columns.
    pub fn new(mut spec: QuerySpec) -> Result<Self, Error> {
        if spec.processing_time {
            spec.max_delay = Some(0);
        }
        if let WindowSpec::Grid(grid @ Grid { repeats_previous: true, fill: Fill::None, .. }) =
            &mut spec.windows
        {
            grid.fill = Fill::Gaps;
        }
        check_spec(&spec)?;
        let query = PreparedQuery::new(spec)?;
        // The library checks the sizes as it builds an operator.
        let counting =
            QuerySpec { firings: query.spec.firings, ..QuerySpec::new(query.spec.windows) };
        let bound = BoundQuery::new(&counting, &Catalog::default(), OutputFormat::Csv)?;
        let factory =
            query.task_factory(bound.into(), OutputFormat::Csv, &RunOptions::default(), 1);
        factory.task(Default::default())?;
        Ok(Self(query))
    }

    /// What it computes.
    pub fn spec(&self) -> &QuerySpec {
        &self.0.spec
    }

    /// Runs it on `batches`, and returns all results. There is at least one batch, which may be empty.
    ///
    /// With a `max_delay`, late rows are left out. [`run`](Self::run) says how many there were.
    pub fn collect(
        &self,
        batches: impl RecordBatchReader + Send + 'static,
    ) -> Result<Vec<RecordBatch>, Error> {
        let mut results = Vec::new();
        let mut keep = |batch| {
            results.push(batch);
            Ok(())
        };
        let inputs = vec![Input::batches(batches)];
        self.run(inputs, Output::Batches(&mut keep), &RunOptions::default(), Arc::new(()))?;
        Ok(results)
    }

    /// Runs it on `inputs`, and returns all results and the account of the rows.
    ///
    /// If the only input is record batches, the results keep its types and its zone, and its late
    /// and bad rows are returned too. [`Gathered`] has the details.
    pub fn gather(&self, inputs: Vec<Input>, options: &GatherOptions) -> Result<Gathered, Error> {
        gather(self, inputs, options)
    }

    /// Reads `inputs` to their present end, and tells what it does with the rows of one key. It
    /// writes nothing, and its memory follows the rows and windows of that key.
    ///
    /// `key` has a value for each of the query's keys, or all of them with commas between. A `top`
    /// is not applied, nor are the settings that go by the clock. Of the `options`, only `workers`
    /// and `kafka` count, and that bad rows are passed over if there is a file for them.
    pub fn explain(
        &self,
        key: &[String],
        inputs: Vec<Input>,
        options: &RunOptions,
    ) -> Result<Explanation, Error> {
        explain(self.spec(), key, inputs, options)
    }

    /// Runs it on `inputs` until they end, or until the `monitor` interrupts it.
    ///
    /// A file among the outputs appears whole or not at all, unless the job may never end or takes
    /// checkpoints. It then grows as the job runs.
    pub fn run(
        &self,
        inputs: Vec<Input>,
        output: Output<'_>,
        options: &RunOptions,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Outcome, Error> {
        run(&self.0, inputs, output, options, monitor)
    }
}
