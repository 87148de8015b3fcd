//! All that one process writes: results, bad rows and late rows, and in process 0 the account.

mod files;
mod group;
#[cfg_attr(not(feature = "kafka"), path = "sink/no_kafka.rs")]
pub(crate) mod kafka;
mod ledger;
mod results;

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use transom::Timestamp;
use transom::checkpoint::CheckpointError;
use transom_io::{
    ChunkMetadata, Destination, Encoder, Location, Plot, RecordBatchBuilder, RowWriter, SideWriter,
    StartGate,
};
use transom_timely::driver::{self, ChunkInfo, LateRow, Saved};

use self::files::Opener;
pub(crate) use self::group::{Commit, GroupOffsets};
pub(crate) use self::ledger::{Ledger, Rules};
use self::results::ResultWriter;
use crate::account::{Account, Counts, InputAccount};
use crate::error::Error;
use crate::monitor::{Monitor, Progress};
use crate::options::{Output, RunOptions, is_per_process, is_topic};
use crate::output_files::{End, OutputFiles};
use crate::pipeline::{Metadata, QueryPipeline, Report};
use crate::result::{Stage, WriteRow};

/// How a run writes. Process 0 decides it for all processes.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Writing {
    /// Whether results are flushed as they come, because the input may keep the job waiting.
    pub(crate) flushes_early: bool,
    /// Whether the job may never end, so that its files must grow in place.
    pub(crate) is_stream: bool,
    pub(crate) has_checkpoints: bool,
    /// Whether results wait for a checkpoint, and then go to a topic in transactions.
    pub(crate) is_transactional: bool,
}

/// The number of a process's first result in this run, if only numbers tell the results apart.
pub(crate) type Numbering = Option<u64>;

/// A file for bad or for late rows.
struct SideOutput {
    writer: SideWriter,
    /// Whether it takes only the rows that this process has read.
    is_per_process: bool,
}

pub(crate) struct QueryOutput<'a> {
    process: usize,
    writing: Writing,
    monitor: Arc<dyn Monitor>,
    /// What the monitor was last told.
    progress: Progress,
    gate: StartGate,
    pub(crate) ledger: Option<Ledger>,
    /// What makes rows of the workers' messages, if they send no rows.
    pub(crate) stage: Option<Stage>,
    /// How many rows the stage has written in this run.
    staged_rows: u64,
    pub(crate) group: Option<GroupOffsets>,
    /// The outputs, as the last checkpoint has them.
    pub(crate) files: OutputFiles,
    /// `None` if process 0 writes this process's results.
    results: Option<ResultWriter<'a>>,
    bad_rows: Option<SideOutput>,
    late_rows: Option<SideOutput>,
    /// The chunk that late rows refer to.
    chunk: Option<(ChunkInfo, ChunkMetadata)>,
    /// Whether this run has written any row.
    has_written: bool,
    /// Whether there have been results since the output last caught up.
    has_new_results: bool,
    /// The files that all processes cut into chunks, with the sizes that they had at the start.
    pub(crate) shared_files: Vec<(Location, u64)>,
}

impl<'a> QueryOutput<'a> {
    /// Opens this process's outputs, to go on where `files` end.
    pub(crate) fn open(
        output: Output<'a>,
        encoder: &Encoder,
        mut files: OutputFiles,
        (writing, numbering): (Writing, Numbering),
        options: &RunOptions,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Self, Error> {
        let Writing { flushes_early, is_stream, has_checkpoints, .. } = writing;
        let opener = Opener { is_stream, has_checkpoints, gate: StartGate::default() };
        let open_side = |path: &Option<std::path::PathBuf>, account| -> Result<_, Error> {
            let Some(own) = options.own_file(path.as_deref()) else { return Ok(None) };
            let is_per_process = path.as_deref().is_some_and(is_per_process);
            Ok(Some(SideOutput {
                writer: opener.open_side(&own, account, options.raw)?,
                is_per_process,
            }))
        };
        let bad_rows = open_side(&options.bad_rows, &mut files.bad_rows)?;
        let late_rows = open_side(&options.late, &mut files.late_rows)?;

        let rows = |mut destination: Destination| {
            let others =
                Vec::from_iter(options.own_other_files().iter().map(|it| it.display().to_string()));
            // After `| head`, the job goes on for the sake of its other outputs. It cannot if it may
            // never end, or if a checkpoint would count the discarded results as delivered.
            if !others.is_empty() && !flushes_early && !has_checkpoints {
                destination.ignore_broken_pipe();
            }
            Some(ResultWriter::Rows { writer: RowWriter::new(encoder, destination), others })
        };
        let (process, own_path) = (options.process(), options.own_file(output.path()));
        let results = match (output, own_path) {
            (_, Some(path)) if is_topic(&path) => {
                let start = (files.journal.take(), numbering);
                Some(ResultWriter::Topic(kafka::write(&path, start, writing, options, &monitor)?))
            }
            (_, Some(path)) => rows(opener.open(&path, files.results)?),
            (Output::Stdout(_), _) if process == 0 => rows(Destination::stdout()),
            (Output::Batches(take), _) if process == 0 => {
                let builder = RecordBatchBuilder::new(encoder.columns());
                Some(ResultWriter::Batches { builder, take, has_given_any: false })
            }
            _ => None,
        };
        Ok(Self {
            process,
            writing,
            monitor,
            progress: Progress::default(),
            gate: opener.gate,
            ledger: None,
            stage: None,
            staged_rows: 0,
            group: None,
            files,
            results,
            bad_rows,
            late_rows,
            chunk: None,
            has_written: false,
            has_new_results: false,
            shared_files: Vec::new(),
        })
    }

    #[inline]
    fn write_row(&mut self, row: &[u8]) -> Result<(), Error> {
        if !self.has_new_results {
            (self.has_new_results, self.has_written) = (true, true);
            self.monitor.before_results();
        }
        self.ledger.iter_mut().for_each(|ledger| ledger.account.counts.written += 1);
        self.results.as_mut().expect("results come only to a process that writes them").write(row)
    }

    /// Makes a `call` to the stage, if there is one.
    fn call_stage(
        &mut self,
        call: impl FnOnce(&mut Stage, WriteRow<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(mut stage) = self.stage.take() else { return Ok(()) };
        let result = call(&mut stage, &mut |row| {
            self.staged_rows += 1;
            self.write_row(row)
        });
        self.stage = Some(stage);
        result
    }

    /// Writes what the stage can, now that all results before `watermark` have come.
    pub(crate) fn flush_stage(&mut self, watermark: Timestamp) -> Result<(), Error> {
        self.call_stage(|stage, write| stage.flush(watermark, write))
    }

    pub(crate) fn take_plot(&mut self) -> Result<Option<Plot>, Error> {
        self.stage.as_mut().and_then(Stage::encoder).map_or(Ok(None), |it| it.take_plot())
    }

    /// In process 0, the counts, with what only the workers know taken from their `reports`.
    pub(crate) fn counts(&self, reports: &[Report]) -> Option<Counts> {
        let guarded_cells = self.stage.as_ref().map_or(0, Stage::guarded_cells);
        let own =
            Report { between_windows: 0, written: self.staged_rows, guarded_cells, plot: None };
        self.ledger.as_ref().map(|ledger| ledger.counts(reports, &own))
    }

    /// Lets others see the side files and the counts so far. It comes before any flush of the
    /// results, which may block for long.
    fn publish(&mut self) -> Result<(), Error> {
        if self.writing.is_stream {
            let side_files = self.bad_rows.iter_mut().chain(&mut self.late_rows);
            side_files.into_iter().try_for_each(|side| side.writer.flush())?;
            // A stream's files replace the old ones once the job has proved to work.
            if !self.gate.is_open()
                && self.ledger.as_ref().map_or(self.has_written, Ledger::has_started)
            {
                self.gate.open()?;
            }
        }
        if let Some(ledger) = &self.ledger {
            self.progress.counts = ledger.account.counts;
            self.monitor.progress(&self.progress);
        }
        Ok(())
    }

    /// After an interrupt without checkpoints, lets the rows so far replace the old files. No later
    /// run writes them again.
    pub(crate) fn keep_partial_output(&self) -> Result<(), Error> {
        let has_read = self.ledger.as_ref().is_some_and(|ledger| ledger.account.counts.read > 0);
        Ok(if has_read || self.has_written { self.gate.open() } else { Ok(()) }?)
    }

    /// Writes all that is left. Returns the files, which appear once they are committed.
    pub(crate) fn finish(self) -> Result<Vec<Destination>, Error> {
        let results = self.results.map_or(Ok(None), ResultWriter::finish)?;
        let side_files = [self.bad_rows, self.late_rows].into_iter().flatten();
        let mut files =
            Vec::from_iter(results.into_iter().chain(side_files.map(|it| it.writer.finish())));
        files.iter_mut().try_for_each(|file| file.flush().map_err(file.error()))?;
        Ok(files)
    }
}

/// The writer of `side`, if it takes the rows of `chunk` in this `process`.
fn writer_for(
    side: &mut Option<SideOutput>,
    chunk: ChunkInfo,
    process: usize,
) -> Option<&mut SideWriter> {
    side.as_mut()
        .filter(|it| !it.is_per_process || chunk.process == process)
        .map(|it| &mut it.writer)
}

impl driver::Output<QueryPipeline> for QueryOutput<'_> {
    fn record(&mut self, chunk: ChunkInfo, metadata: Metadata) -> Result<(), Error> {
        self.ledger.as_mut().map_or(Ok(()), |ledger| ledger.record(chunk, &metadata))?;
        let Metadata { chunk: mut metadata, rows, .. } = metadata;
        if let Some((labeller, rows)) = self.stage.as_mut().and_then(Stage::labeller).zip(rows) {
            labeller.add_rows(rows)?;
        }
        if let Some(writer) = writer_for(&mut self.bad_rows, chunk, self.process) {
            let bad_rows = std::mem::take(&mut metadata.bad_rows);
            writer.write_overflow(&metadata)?;
            writer.write_rows(&mut metadata, bad_rows.iter().map(|bad| bad.row))?;
            self.has_written |= !bad_rows.is_empty() || !metadata.overflow.is_empty();
        }
        self.chunk = Some((chunk, metadata));
        Ok(())
    }

    fn add_partition(&mut self, new: InputAccount) {
        self.ledger.iter_mut().for_each(|ledger| ledger.add_partition(new.clone()));
    }

    fn late(&mut self, late @ LateRow { row, .. }: LateRow) -> Result<(), Error> {
        let (chunk, metadata) =
            self.chunk.as_mut().expect("a chunk is recorded before its late rows");
        self.ledger.iter_mut().for_each(|ledger| ledger.late(chunk.partition, late));
        self.stage.iter_mut().filter_map(Stage::labeller).for_each(|it| it.skip_late(row));
        if let Some(writer) = writer_for(&mut self.late_rows, *chunk, self.process) {
            writer.write_rows(metadata, [row].into_iter())?;
            self.has_written = true;
        }
        Ok(())
    }

    fn end_of_input(&mut self) -> Result<(), Error> {
        // Processes that found different ends of a file would have lost rows, or read some twice.
        if let Some((file, _)) =
            self.shared_files.iter().find(|(file, size)| file.size() != Some(*size))
        {
            return Err(Error::unreadable(file, "changed while several processes read it"));
        }
        let missing_field = self.ledger.as_ref().and_then(Ledger::missing_field);
        missing_field.map_or(Ok(()), Err)?;
        // Another process replaces its files now only if the last checkpoint is to count on them.
        Ok(if self.process == 0 || self.writing.has_checkpoints {
            self.gate.open()
        } else {
            Ok(())
        }?)
    }

    #[inline]
    fn write(&mut self, bytes: &[u8], (): ()) -> Result<(), Error> {
        match self.stage {
            None => self.write_row(bytes),
            Some(_) => self.call_stage(|stage, write| stage.take(bytes, write)),
        }
    }

    fn caught_up(
        &mut self,
        watermark: Timestamp,
        held_back_by: Option<usize>,
    ) -> Result<(), Error> {
        self.flush_stage(watermark)?;
        let watermark =
            Some(watermark).filter(|time| ![Timestamp::MIN, Timestamp::MAX].contains(time));
        (self.progress.watermark, self.progress.held_back_by) = (watermark, held_back_by);
        self.publish()?;
        if std::mem::take(&mut self.has_new_results) && self.writing.flushes_early {
            self.results.as_mut().map_or(Ok(()), ResultWriter::flush)?;
        }
        self.monitor.caught_up();
        Ok(())
    }

    /// Until the job has started or has written a row, the files stay as the last checkpoint left them.
    fn save(&mut self, reports: &[Report]) -> Result<Saved, Error> {
        self.flush_stage(Timestamp::MIN)?;
        self.publish()?;
        let mut written = Vec::new();
        if self.has_written || self.gate.is_open() {
            self.gate.open()?;
            let OutputFiles { results, bad_rows, late_rows, .. } = &mut self.files;
            if let Some(writer) = &mut self.results {
                written.extend(writer.flush_position()?);
                *results = End::of(written.first());
            }
            for (side, account) in
                [(&mut self.bad_rows, bad_rows), (&mut self.late_rows, late_rows)]
            {
                written
                    .extend(side.as_mut().map_or(Ok(None), |side| account.save(&mut side.writer))?);
            }
        }
        if let Some(ResultWriter::Topic(writer)) = &mut self.results {
            self.files.journal = writer.save()?;
        }
        let stage = self.stage.as_mut().map_or(Ok(Vec::new()), Stage::save)?;
        let account = self.counts(reports).zip(self.ledger.as_ref());
        let account = account.map(|(counts, it)| Account { counts, stage, ..it.account.clone() });
        let saved = Saved::new(&(&self.files, account))?;
        if let (Some(group), Some(ledger)) = (&mut self.group, &self.ledger) {
            group.save(&ledger.account.inputs);
        }
        let (monitor, began) = (Arc::clone(&self.monitor), Instant::now());
        Ok(saved.after(move || {
            for file in written {
                file.sync().map_err(|error| CheckpointError::Io {
                    action: "sync",
                    path: file.path,
                    error,
                })?;
            }
            monitor.checkpointed(began);
            Ok(())
        }))
    }

    fn committed(&mut self, saves: usize) -> Result<(), Error> {
        self.group.iter_mut().for_each(|group| group.committed(saves));
        match &mut self.results {
            Some(ResultWriter::Topic(writer)) => Ok(writer.committed(saves)?),
            _ => Ok(()),
        }
    }
}
