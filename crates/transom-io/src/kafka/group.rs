//! Commits offsets to a consumer group, so that Kafka's tools can tell how far a job has come.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Client, Context, Topic, serve_events};
use super::source::FIXED;
use crate::Error;

/// How long after a failure a commit is tried again, unless a newer one has come.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long dropping a group waits for its last commit.
const PATIENCE: Duration = Duration::from_secs(5);

/// The number of each partition, and the offset of its next record.
type Offsets = Vec<(usize, u64)>;

/// The offsets of one topic in a consumer group, which is never joined. A thread of its own commits
/// them, and only warns if it cannot. Dropping this waits a few seconds for the last commit.
pub struct Group {
    commits: Option<Sender<Offsets>>,
    /// It is disconnected once the thread has ended.
    running: Receiver<()>,
}

impl Group {
    pub(super) fn new(client: &Client, topic: &Topic, name: &str) -> Result<Self, Error> {
        let fixed = [&FIXED[..], &[("group.id", name)]].concat();
        let consumer = client.connect(topic, &[], &fixed)?;
        let ((commits, inbox), (is_running, running)) = (mpsc::channel(), mpsc::channel());
        let name = name.to_owned();
        let work = move || {
            serve(consumer, &name, &inbox);
            drop(is_running);
        };
        let thread = thread::Builder::new().name("group".to_owned());
        thread.spawn(work).map_err(Error::io(&topic.to_string()))?;
        Ok(Self { commits: Some(commits), running })
    }

    /// Has the `offsets` of the next records committed, by the numbers of their partitions. They
    /// replace any that still wait.
    pub fn commit(&self, offsets: Offsets) {
        self.commits.as_ref().map(|commits| commits.send(offsets));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.commits = None;
        _ = self.running.recv_timeout(PATIENCE);
    }
}

fn serve(consumer: BaseConsumer<Context>, name: &str, inbox: &Receiver<Offsets>) {
    let mut waiting = None;
    loop {
        match inbox.recv_timeout(RETRY_AFTER) {
            Ok(offsets) => waiting = inbox.try_iter().last().or(Some(offsets)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        serve_events(&consumer, drop);
        match waiting.as_ref().map_or(Ok(()), |offsets| commit(&consumer, offsets)) {
            Ok(()) => waiting = None,
            Err(error) => {
                let reason = match error.rdkafka_error_code() {
                    Some(RDKafkaErrorCode::UnknownMemberId) => "it has members".to_owned(),
                    _ => error.to_string(),
                };
                consumer.context().warn(format_args!(
                    "no offsets can be committed to the group {name}: {reason}"
                ));
            }
        }
    }
}

fn commit(consumer: &BaseConsumer<Context>, offsets: &Offsets) -> KafkaResult<()> {
    let (topic, mut list) = (&consumer.context().topic.name, TopicPartitionList::new());
    for &(partition, next) in offsets {
        list.add_partition_offset(topic, partition as i32, Offset::Offset(next as i64))?;
    }
    consumer.commit(&list, CommitMode::Sync)
}
