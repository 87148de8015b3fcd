//! What process 0 and the other processes have in common.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use transom_io::{Destination, ReadOptions, Selection};
use transom_timely::Cluster;

use crate::account::{Counts, InputAccount};
use crate::binding::BoundQuery;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::monitor::{Gauges, Monitor, Started};
use crate::operator::TaskFactory;
use crate::options::{Output, RunOptions};
use crate::output_files::OutputFiles;
use crate::pipeline::{QueryPipeline, TimeRange};
use crate::prepared::PreparedQuery;
use crate::result::Stage;
use crate::sink::{QueryOutput, Writing};
use crate::source::SourceContext;

/// What process 0 has decided, for itself and for the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub(crate) writing: Writing,
    /// It describes inputs that only process 0 may have.
    pub(crate) catalog: Catalog,
    pub(crate) times_so_far: Option<TimeRange>,
    pub(crate) records_closed_sessions: bool,
    /// The files that the processes share, with their sizes. There are none if process 0 reads all.
    pub(crate) shared_files: Vec<(InputAccount, u64)>,
    /// The partitions of the topics that the processes share, and where they start.
    pub(crate) shared_topics: Vec<InputAccount>,
    /// Where the outputs of each process go on.
    pub(crate) output_files: Vec<OutputFiles>,
    /// How many results all processes have written in earlier runs.
    pub(crate) written: u64,
}

pub(crate) struct Context<'a> {
    pub(crate) query: &'a PreparedQuery,
    pub(crate) options: &'a RunOptions,
    pub(crate) monitor: Arc<dyn Monitor>,
    pub(crate) cluster: Option<&'a Cluster>,
    pub(crate) gauges: Arc<Gauges>,
}

impl Context<'_> {
    pub(crate) fn sources<'s>(
        &'s self,
        writing: Writing,
        selection: &'s Selection,
    ) -> SourceContext<'s> {
        let (spec, reading) =
            (&self.query.spec, self.query.read_options(self.options, writing.has_checkpoints));
        SourceContext {
            reading: ReadOptions { live: writing.flushes_early, ..reading },
            selection,
            bytes_read: Arc::clone(&self.gauges.bytes_read),
            kafka: &self.options.kafka,
            heeds_silence: spec.idle_after.or(spec.advance_when_quiet).is_some(),
            is_fed: self.query.is_fed,
            monitor: &self.monitor,
            gauges: &self.gauges,
        }
    }

    /// Tells the monitor that the run starts. Returns the flag that interrupts the run.
    pub(crate) fn announce(
        &self,
        writing: Writing,
        inputs: &[InputAccount],
        size: Option<u64>,
        counts: Counts,
    ) -> Result<Arc<AtomicBool>, Error> {
        let process = self.options.process();
        inputs.iter().enumerate().for_each(|(index, input)| self.gauges.set_input(index, input));
        let started = Started {
            process,
            size,
            is_stream: writing.is_stream,
            counts,
            interrupt: self.cluster.map(Cluster::interrupt).unwrap_or_default(),
            // Any other job has nothing to show until its end.
            gains_by_interrupt: writing.has_checkpoints || (writing.is_stream && process == 0),
            gauges: Arc::clone(&self.gauges),
        };
        self.monitor.started(&started).map_err(Error::Callback)?;
        Ok(started.interrupt)
    }

    /// Makes the job for so many `workers`, and opens this process's outputs. `stage` is what the
    /// sink's stage saved at the last checkpoint.
    pub(crate) fn open<'a>(
        &self,
        (brief, bound): (&Brief, Arc<BoundQuery>),
        output: Output<'a>,
        stage: &[u8],
        workers: usize,
    ) -> Result<(QueryPipeline, QueryOutput<'a>), Error> {
        let factory = TaskFactory {
            records_closed_sessions: brief.records_closed_sessions,
            times_so_far: brief.times_so_far,
            gauges: Arc::clone(&self.gauges),
            ..self.query.task_factory(bound, output.format(), self.options, workers)
        };
        let files = brief.output_files.get(self.options.process()).cloned().unwrap_or_default();
        let monitor = Arc::clone(&self.monitor);
        let mut sink = QueryOutput::open(
            output,
            &factory.encoder,
            files,
            (brief.writing, self.query.results_may_share_a_window().then_some(brief.written)),
            self.options,
            monitor,
        )?;
        if self.options.process() == 0 {
            sink.stage = Stage::of(&self.query.spec, factory.result_encoder(true), stage)?;
        }
        Ok((self.query.pipeline(factory, self.options), sink))
    }
}

/// Makes `files` appear. The results come first in the list, and appear last.
pub(crate) fn commit(files: Vec<Destination>) -> Result<(), Error> {
    Ok(files.into_iter().rev().try_for_each(Destination::commit)?)
}
