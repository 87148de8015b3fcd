//! From a decoded chunk to a message for each worker.

use std::sync::Arc;

use super::decode::{ChunkPlace, Routed};
use super::message::{Message, Single, SinkEvent, WorkItem, WorkerRows};
use super::moment::Moment;
use super::topology::Topology;
use super::watermark::WatermarkGenerator;
use super::{ChunkInfo, Decoded, Options, Pipeline, RowBatch};

/// A row's position has its partition above this many bits, and its place in the partition below.
const POSITION_BITS: u32 = 44;

/// Turns chunks into messages for the workers.
pub(crate) struct MessageBuilder<'a, P: Pipeline> {
    pipeline: &'a P,
    pub(crate) options: Options,
    pub(crate) topology: Topology,
    /// The messages that have not been sent.
    pub(crate) messages: Vec<Message<WorkItem<P>>>,
}

impl<'a, P: Pipeline> MessageBuilder<'a, P> {
    pub(crate) fn new(pipeline: &'a P, options: Options, topology: Topology) -> Self {
        Self { pipeline, options, topology, messages: Vec::new() }
    }

    /// Adds an empty input at `time` for each worker, and returns them.
    fn inputs(&mut self, time: Moment) -> &mut [Message<WorkItem<P>>] {
        let (first, workers) = (self.messages.len(), 0..self.topology.workers());
        self.messages.extend(workers.map(|worker| Message {
            worker,
            time,
            content: WorkItem::default(),
        }));
        &mut self.messages[first..]
    }

    /// Tells the sink of every process of a `new` partition.
    pub(crate) fn add_partition(&mut self, time: Moment, new: &P::NewPartition) {
        let threads = self.topology.threads;
        for input in self.inputs(time).iter_mut().step_by(threads) {
            input.content.event = Some(Box::new(SinkEvent::PartitionAdded(new.clone())));
        }
    }

    pub(crate) fn end(&mut self, time: Moment, partition: usize) {
        if self.topology.owns(partition) {
            self.inputs(time)[0].content.event =
                Some(Box::new(SinkEvent::PartitionEnded(partition)));
        }
    }

    pub(crate) fn chunk(
        &mut self,
        time: Moment,
        ChunkPlace { partition, weight_before, weight, .. }: ChunkPlace,
        Routed { decoded, order, starts, selections }: Routed<P>,
        generator: &mut WatermarkGenerator,
    ) -> Result<(), P::Error> {
        let Self { pipeline, topology: Topology { process, .. }, .. } = *self;
        let singles = generator.observe_chunk(pipeline, &self.options, &decoded, time.watermark);
        let Decoded { batch, mut metadata, .. } = decoded;
        let info = ChunkInfo { process, partition, rows: batch.times().len() };
        let event = |metadata| {
            let (weight_read, times) = (weight_before + weight, generator.seen());
            Some(Box::new(SinkEvent::Chunk { info, metadata, weight_read, times }))
        };
        let copy = (process != 0).then(|| {
            let is_suspect = |it: &&Single| {
                !it.is_admitted
                    || pipeline.may_be_late(batch.times()[it.row as usize], it.watermark)
            };
            let suspects = singles.iter().flatten().filter(is_suspect).map(|it| it.row as usize);
            pipeline.copy_for_leader(&mut metadata, &Vec::from_iter(suspects))
        });
        let (copy, first_worker) = (copy.transpose()?, self.topology.first_worker());
        let (row_by_row, inputs) = (self.options.row_by_row, self.inputs(time));
        let times = pipeline.times_for_all(&metadata);
        inputs.iter_mut().for_each(|input| input.content.times = times);
        inputs[0].content.event = copy.and_then(event);
        inputs[first_worker].content.event = event(metadata);

        let first_position = ((partition as u64) << POSITION_BITS).wrapping_add(weight_before);
        let (batch, order) = (Arc::new(batch), Arc::new(order));
        for (Message { content, .. }, &[start, end]) in
            inputs.iter_mut().zip(starts.array_windows())
        {
            let rows = &order[start as usize..end as usize];
            let single = |(index, &row): (u32, &u32)| Some((index, singles[row as usize]?));
            let mut own = Vec::with_capacity(if row_by_row { rows.len() } else { 0 });
            if !singles.is_empty() {
                own.extend((0..).zip(rows).filter_map(single));
            }
            content.rows = (start < end).then(|| {
                let (batch, order) = (Arc::clone(&batch), Some(Arc::clone(&order)));
                WorkerRows {
                    process,
                    batch,
                    order,
                    range: start..end,
                    first_position,
                    singles: own,
                }
            });
        }
        for (workers, selection) in selections {
            let (selection, offset) = (Arc::new(selection), starts[workers.start]);
            for rows in inputs[workers].iter_mut().filter_map(|it| it.content.rows.as_mut()) {
                (rows.batch, rows.order) = (Arc::clone(&selection), None);
                rows.range = rows.range.start - offset..rows.range.end - offset;
            }
        }
        Ok(())
    }
}
