//! The sink of one process. It gives the [`Output`] all events and results in the order of their
//! times, once the frontier has passed them.

use std::collections::BTreeMap;

use super::merge::Merger;
use super::message::{Message, SinkEvent, ToSink};
use super::moment::Moment;
use super::position::PartitionState;
use super::state::Snapshot;
use super::{Output, Pipeline, Position};

/// What the tasks have sent at a barrier, or at the end.
pub(crate) type Reports<P> = (Vec<<P as Pipeline>::Report>, Vec<Snapshot>);

pub(crate) struct Sink<'a, P: Pipeline> {
    pub(crate) output: &'a mut dyn Output<P>,
    /// Where the partitions stand after the events so far. Only process 0 hears of all partitions.
    pub(crate) position: Position,
    merger: Merger<P::Value>,
    events: BTreeMap<Moment, SinkEvent<P>>,
    reports: BTreeMap<Moment, Reports<P>>,
    /// How many partitions have not ended.
    open_partitions: usize,
}

impl<'a, P: Pipeline> Sink<'a, P> {
    pub(crate) fn new(output: &'a mut dyn Output<P>, position: Position, workers: usize) -> Self {
        let open_partitions = position.partitions.iter().filter(|it| !it.has_ended).count();
        let (merger, events, reports) = (Merger::new(workers), BTreeMap::new(), BTreeMap::new());
        Self { output, position, merger, events, reports, open_partitions }
    }

    pub(crate) fn receive(&mut self, Message { time, content, .. }: Message<ToSink<P>>) {
        match content {
            ToSink::SinkEvent(event) => _ = self.events.insert(time, event),
            ToSink::Results { from_worker, block } => self.merger.push(from_worker, *block),
            ToSink::Report(report) => {
                let (reports, snapshots) = self.reports.entry(time).or_default();
                reports.push(report.0);
                snapshots.extend(report.1);
            }
        }
    }

    /// Hands over what is before `frontier`. It leaves off at a barrier, and returns its time.
    pub(crate) fn write_until(
        &mut self,
        frontier: Option<Moment>,
    ) -> Result<Option<Moment>, P::Error> {
        loop {
            let event =
                self.events.first_entry().filter(|it| frontier.is_none_or(|at| *it.key() < at));
            let event = event.map(|entry| entry.remove_entry());
            let until = event.as_ref().map(|(time, _)| *time).or(frontier);
            self.merger.release(until, |bytes, value| self.output.write(bytes, value))?;
            let Some((time, event)) = event else { return Ok(None) };
            self.position.watermark = self.position.watermark.max(time.watermark);
            match event {
                SinkEvent::Chunk { info, metadata, weight_read, times } => {
                    let state = &mut self.position.partitions[info.partition];
                    let rows_read = state.rows_read + info.rows as u64;
                    *state = PartitionState { has_ended: false, rows_read, weight_read, times };
                    self.output.record(info, metadata)?;
                }
                SinkEvent::Late(row) => self.output.late(row)?,
                SinkEvent::PartitionAdded(new) => {
                    self.position.partitions.push(PartitionState::default());
                    self.open_partitions += 1;
                    self.output.add_partition(new);
                }
                SinkEvent::PartitionEnded(partition) => {
                    self.position.partitions[partition].has_ended = true;
                    self.open_partitions -= 1;
                }
                SinkEvent::Barrier => return Ok(Some(time)),
            }
        }
    }

    pub(crate) fn has_all_input(&self) -> bool {
        self.open_partitions == 0
    }

    /// Takes what the tasks have sent at `time`. Only process 0 gets anything.
    pub(crate) fn take_reports(&mut self, time: Moment) -> Reports<P> {
        self.reports.remove(&time).unwrap_or_default()
    }
}
