//! What follows from a query's description alone, and the pipeline that a run makes of it.

use std::sync::Arc;

use transom_io::{Column, Encoder, OutputFormat, ReadOptions, Schema, Selection};

use crate::aggregate::Aggregates;
use crate::error::{Error, Invalid};
use crate::lateness::Watermarks;
use crate::operator::TaskFactory;
use crate::options::{RunOptions, is_per_process};
use crate::pipeline::QueryPipeline;
use crate::schema::{BOUNDS, output_columns};
use crate::spec::{Emit, QuerySpec, WindowSpec};

#[derive(Clone, Debug)]
pub(crate) struct PreparedQuery {
    pub(crate) spec: QuerySpec,
    /// The columns that are read.
    pub(crate) selection: Selection,
    pub(crate) watermarks: Watermarks,
    aggregates: Aggregates,
}

impl PreparedQuery {
    pub(crate) fn new(spec: QuerySpec) -> Result<Self, Error> {
        let mut selection =
            spec.reading.select(Selection { keys: spec.keys.clone(), ..Selection::default() });
        let aggregates = Aggregates::new(&spec.aggregates, &mut selection);
        Ok(Self { watermarks: Watermarks::of(&spec)?, spec, selection, aggregates })
    }

    /// Whether a row can itself fire a window, so that the order of all rows matters.
    pub(crate) fn is_row_by_row(&self) -> bool {
        matches!(self.spec.windows, WindowSpec::Count(_)) || self.spec.firings.emit() != Emit::Final
    }

    /// Whether two results can have the same key and bounds, though neither replaces the other.
    pub(crate) fn results_may_share_a_window(&self) -> bool {
        matches!(self.spec.windows, WindowSpec::Count(_))
    }

    /// Whether there are results before the end of the input.
    pub(crate) fn has_early_results(&self) -> bool {
        matches!(self.spec.windows, WindowSpec::Count(_)) || self.spec.max_delay.is_some()
    }

    pub(crate) fn read_options(&self, options: &RunOptions, has_checkpoints: bool) -> ReadOptions {
        ReadOptions {
            small_chunks: self.spec.max_delay.is_some(),
            without_time: self.spec.processing_time,
            keep_originals: options.bad_rows.is_some() || options.late.is_some(),
            keep_positions: has_checkpoints,
            ..self.spec.reading.options()
        }
    }

    /// The columns of the output for `inputs` of these schemas.
    pub(crate) fn columns(
        &self,
        inputs: &[Schema],
        is_plotted: bool,
    ) -> Result<Vec<Column>, Error> {
        let columns = output_columns(&self.spec, inputs)?;
        let first_aggregate = self.aggregate_columns(&columns).first();
        if is_plotted && !first_aggregate.is_some_and(|column| column.column_type.is_number()) {
            return Err(Invalid::PlotOfText.into());
        }
        Ok(columns)
    }

    fn aggregate_columns<'a>(&self, columns: &'a [Column]) -> &'a [Column] {
        &columns[self.spec.keys.len() + BOUNDS.len()..][..self.spec.aggregates.len()]
    }

    /// The maker of the tasks that write these `columns`, for a process with so many `workers`.
    pub(crate) fn task_factory(
        &self,
        columns: Vec<Column>,
        format: OutputFormat,
        options: &RunOptions,
        workers: usize,
    ) -> TaskFactory {
        let mut aggregates = self.aggregates.clone();
        aggregates.set_types(self.aggregate_columns(&columns));
        TaskFactory {
            spec: self.spec.clone(),
            aggregates,
            encoder: Encoder::new(format, columns, &self.spec.reading.zone(), options.raw),
            draws_plot: options.plot.is_some(),
            disk: options.backend.disk_options(workers),
            records_closed_sessions: true,
            gauges: Arc::default(),
        }
    }

    pub(crate) fn pipeline(&self, factory: TaskFactory, options: &RunOptions) -> QueryPipeline {
        QueryPipeline {
            make_task: Box::new(move |state| factory.task(state)),
            result_memory: options.backend.result_memory(),
            late_margin: self.watermarks.late_margin,
            leader_keeps_late_rows: options.late.as_deref().is_some_and(|it| !is_per_process(it)),
        }
    }
}
