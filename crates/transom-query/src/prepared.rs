//! What follows from a query's description alone, and the pipeline that a run makes of it.

use std::sync::Arc;

use transom_io::{Encoder, OutputFormat, ReadOptions};

use crate::binding::BoundQuery;
use crate::error::Error;
use crate::explain::Tracer;
use crate::lateness::Watermarks;
use crate::operator::TaskFactory;
use crate::options::{RunOptions, is_per_process};
use crate::pipeline::QueryPipeline;
use crate::spec::{Emit, QuerySpec, WindowSpec};

#[derive(Clone, Debug)]
pub(crate) struct PreparedQuery {
    pub(crate) spec: QuerySpec,
    pub(crate) watermarks: Watermarks,
    /// It takes the results, if the run explains a key.
    pub(crate) tracer: Option<Arc<Tracer>>,
    /// Whether a [`Feed`](crate::Feed) runs it, which knows where its batches and results go on.
    pub(crate) is_fed: bool,
}

impl PreparedQuery {
    pub(crate) fn new(spec: QuerySpec) -> Result<Self, Error> {
        Ok(Self { watermarks: Watermarks::of(&spec)?, spec, tracer: None, is_fed: false })
    }

    /// Whether the results are in the order of the firings, so that the order of the chunks matters.
    pub(crate) fn writes_each_firing(&self) -> bool {
        matches!(self.spec.windows, WindowSpec::Count(_)) || !self.spec.firings.are_final()
    }

    /// Whether a window can fire before its end, and then shows which rows have come so far.
    pub(crate) fn is_row_by_row(&self) -> bool {
        let firings = &self.spec.firings;
        matches!(self.spec.windows, WindowSpec::Count(_))
            || (firings.are_early() && !firings.are_final())
    }

    /// Whether two results can have the same key and bounds, though neither replaces the other.
    pub(crate) fn results_may_share_a_window(&self) -> bool {
        matches!(self.spec.windows, WindowSpec::Count(_) | WindowSpec::Rolling(_))
            || self.spec.firings.emit() == Emit::Rows
    }

    /// Whether there are results before the end of the input.
    pub(crate) fn has_early_results(&self) -> bool {
        matches!(self.spec.windows, WindowSpec::Count(_)) || self.spec.max_delay.is_some()
    }

    pub(crate) fn read_options(&self, options: &RunOptions, has_checkpoints: bool) -> ReadOptions {
        ReadOptions {
            small_chunks: self.spec.max_delay.is_some(),
            without_time: self.spec.processing_time,
            keep_originals: options.bad_rows.is_some()
                || options.late.is_some()
                || self.spec.firings.emit() == Emit::Rows,
            keep_positions: has_checkpoints,
            ..self.spec.reading.options()
        }
    }

    /// The maker of the tasks of the `bound` query, for a process with so many `workers`.
    pub(crate) fn task_factory(
        &self,
        bound: Arc<BoundQuery>,
        format: OutputFormat,
        options: &RunOptions,
        workers: usize,
    ) -> TaskFactory {
        TaskFactory {
            spec: self.spec.clone(),
            encoder: Encoder::new(
                format,
                bound.columns.clone(),
                &self.spec.reading.zone(),
                options.raw,
            ),
            bound,
            times_so_far: None,
            tracer: self.tracer.clone(),
            draws_plot: options.plot.is_some(),
            disk: options.backend.disk_options(workers),
            // A checkpoint would have to wait until the rows were in their windows.
            backlog_memory: options
                .backend
                .backlog_memory(workers)
                .filter(|_| options.checkpoint.is_none()),
            routes_groups: options.hosts.is_none()
                && !self.is_row_by_row()
                && self.tracer.is_none(),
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
