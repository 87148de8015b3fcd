//! What all kinds of input have in common.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use transom_io::{ReadOptions, Selection};
use transom_timely::driver::Partition;

use crate::account::{InputAccount, SourceOffset};
use crate::error::{Error, Refusal};
use crate::monitor::{Gauges, Monitor};
use crate::options::KafkaOptions;
use crate::pipeline::QueryPipeline;

/// What it takes to open an input.
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub(crate) struct SourceContext<'a> {
    pub(crate) reading: ReadOptions,
    pub(crate) selection: &'a Selection,
    pub(crate) bytes_read: Arc<AtomicU64>,
    pub(crate) kafka: &'a KafkaOptions,
    /// Whether silence moves the watermark.
    pub(crate) heeds_silence: bool,
    /// Whether the input is that of a [`Feed`](crate::Feed).
    pub(crate) is_fed: bool,
    pub(crate) monitor: &'a Arc<dyn Monitor>,
    pub(crate) gauges: &'a Arc<Gauges>,
}

/// A partition that a checkpoint can bring back.
pub(crate) trait Resume: Partition<QueryPipeline> {
    /// Goes on from where it was `saved`. If it is no longer what it was, this says how.
    fn resume(&mut self, saved: &InputAccount, has_ended: bool) -> Result<Option<Refusal>, Error>;
}

/// A file, a pipe, a stream of batches, or one partition of a topic.
pub(crate) struct InputPartition {
    /// Its name, and where it starts in a new job.
    pub(crate) account: InputAccount,
    pub(crate) chunks: Box<dyn Resume>,
}

impl InputPartition {
    pub(crate) fn new(name: String, offset: SourceOffset, chunks: impl Resume) -> Self {
        Self { account: InputAccount { name, lines: None, offset }, chunks: Box::new(chunks) }
    }
}
