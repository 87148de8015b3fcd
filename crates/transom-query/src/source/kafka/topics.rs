//! The topics that a run reads.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use transom_io::kafka::{self, Range, Start, TopicReader};
use transom_io::{Chunk, Format, Selection};
use transom_timely::driver::Partition;

use super::{client, topic};
use crate::account::{InputAccount, SourceOffset, TopicOffset};
use crate::error::{Error, Invalid, Refusal};
use crate::monitor::Gauges;
use crate::pipeline::QueryPipeline;
use crate::sink::Commit;
use crate::source::survey::Sample;
use crate::source::{InputPartition, Resume, SourceContext};

/// The open topics, by their indexes among the inputs.
#[derive(Default)]
pub(crate) struct Topics(BTreeMap<usize, OpenTopic>);

struct OpenTopic {
    reader: TopicReader,
    has_end: bool,
    /// How many of its partitions are open. They are opened in order.
    opened: usize,
    gauges: Arc<Gauges>,
}

impl Topics {
    /// Connects to the topic that is the `input` with this index, and opens none of its partitions.
    pub(crate) fn connect(
        &mut self,
        input: usize,
        address: &Path,
        context: &SourceContext,
    ) -> Result<(), Error> {
        if !matches!(context.reading.format, None | Some(Format::Json)) {
            let reason = "the records of a topic must be JSON".to_owned();
            return Err(Invalid::Topic(reason, None).into());
        }
        let range = Range {
            starts_at_end: context.kafka.start_at_end == Some(true),
            stops_at_end: context.kafka.stop_at_end,
            has_record_times: context.kafka.record_time,
            confirms_silence: context.heeds_silence,
        };
        let client = client(context.kafka, context.monitor);
        let reader = client.read(&topic(address)?, range, &context.reading, context.selection)?;
        let (has_end, gauges) = (range.stops_at_end, Arc::clone(context.gauges));
        self.0.insert(input, OpenTopic { reader, has_end, opened: 0, gauges });
        Ok(())
    }

    /// What commits the offsets of all these topics to the consumer group of this `name`.
    pub(crate) fn group(&self, name: &str) -> Result<Commit, Error> {
        let connect = |(&input, topic): (_, &OpenTopic)| Ok((input, topic.reader.group(name)?));
        let groups = self.0.iter().map(connect).collect::<Result<Vec<_>, Error>>()?;
        Ok(Box::new(move |accounts| {
            for (input, group) in &groups {
                let offsets = accounts.iter().filter_map(|account| match &account.offset {
                    SourceOffset::Topic(it) if it.input == *input => Some((it.partition, it.next)),
                    _ => None,
                });
                group.commit(offsets.collect());
            }
        }))
    }

    pub(crate) fn may_grow(&self) -> bool {
        self.0.values().any(|topic| !topic.has_end)
    }

    /// The partitions that are known to exist and are not open, as a new job would start them.
    pub(crate) fn unopened(&self) -> Vec<InputAccount> {
        let unopened = self.0.iter().flat_map(|(&input, OpenTopic { reader, opened, .. })| {
            (*opened..reader.partitions()).map(move |number| account(reader, input, number))
        });
        unopened.collect()
    }

    /// Opens a partition where its `account` says, which process 0 may have made.
    pub(crate) fn open(&mut self, account: &InputAccount) -> Result<InputPartition, Error> {
        let SourceOffset::Topic(TopicOffset { input, partition, .. }) = account.offset else {
            unreachable!("only partitions of topics are opened here");
        };
        let topic = self.0.get_mut(&input).expect("all processes have the same inputs");
        let is_missing = topic.has_end && partition >= topic.reader.partitions();
        let own = self::account(&topic.reader, input, partition);
        let mut chunks =
            TopicPartition { inner: topic.reader.open(partition), account: own.clone() };
        if is_missing || chunks.resume(account, false)?.is_some() {
            return Err(Error::unreadable(own.name, "this is not the topic that process 0 has"));
        }
        topic.opened = topic.opened.max(partition + 1);
        topic.gauges.ends.lock().insert(own.name.clone(), chunks.inner.end());
        Ok(InputPartition::new(own.name, account.offset.clone(), chunks))
    }
}

/// The fields of a topic's first records, and its time field with an example of its values.
pub(crate) fn sample(address: &Path, context: &SourceContext) -> Result<Option<Sample>, Error> {
    let range = Range {
        stops_at_end: true,
        has_record_times: context.kafka.record_time,
        ..Range::default()
    };
    let Selection { time, time_of_day, .. } = context.selection.clone();
    let selection = Selection {
        texts: Vec::from_iter(time.clone()),
        time,
        time_of_day,
        ..Selection::default()
    };
    let client = client(context.kafka, context.monitor);
    let reader = client.read(&topic(address)?, range, &context.reading, &selection)?;
    // The job itself reports whatever cannot be read, in its place.
    let sample = |number| {
        let mut partition = reader.open(number);
        let mut chunks = std::iter::from_fn(|| partition.next_chunk().ok()??.decode().ok());
        let (batch, metadata) = chunks.find(|(batch, _)| !batch.times().is_empty())?;
        let example =
            batch.texts.first().and_then(|it| it.cells().iter().find(|it| !it.is_empty()));
        let example = String::from_utf8_lossy(example.unwrap_or_default()).into_owned();
        Some((metadata.origin.columns.clone(), (metadata.origin.selected[0].clone(), example)))
    };
    Ok((0..reader.partitions()).find_map(sample))
}

/// The account of a partition in a new job.
fn account(reader: &TopicReader, input: usize, partition: usize) -> InputAccount {
    let Start { offset: next, is_earliest } = reader.start_of(partition);
    let (cluster_id, topic_id) = (reader.cluster_id(), reader.topic_id());
    let offset = TopicOffset { input, partition, cluster_id, topic_id, next, is_earliest };
    InputAccount {
        name: reader.name_of(partition),
        lines: None,
        offset: SourceOffset::Topic(offset),
    }
}

struct TopicPartition {
    inner: kafka::Partition,
    account: InputAccount,
}

impl Partition<QueryPipeline> for TopicPartition {
    fn read(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(self.inner.next_chunk()?)
    }

    fn silence(&self) -> Option<Arc<AtomicBool>> {
        Some(self.inner.silence())
    }

    fn cancellation(&self) -> Option<Arc<AtomicBool>> {
        Some(self.inner.cancellation())
    }
}

impl Resume for TopicPartition {
    fn resume(&mut self, saved: &InputAccount, _: bool) -> Result<Option<Refusal>, Error> {
        let name = &self.account.name;
        let refuse = |reason: String| Ok(Some(Refusal::Input(reason)));
        let start = match (&self.account.offset, &saved.offset) {
            (SourceOffset::Topic(now), SourceOffset::Topic(then)) => {
                if let Some(change) = now.change_since(then) {
                    let topic = name.split(' ').next().unwrap_or(name);
                    return refuse(format!("{topic} {change}, so its offsets are not the job's"));
                }
                Start { offset: then.next, is_earliest: then.is_earliest }
            }
            (_, &SourceOffset::Record(offset)) => Start { offset, is_earliest: false },
            _ => return refuse(format!("{name} is not {}", saved.name)),
        };
        self.inner.start_at(start);
        Ok(None)
    }
}
