//! Watches a topic while it is read: where its partitions end, and whether it has gained any.
//!
//! One thread asks for all partitions at once, in *rounds*. A round first asks for the ends, and
//! then for the number of partitions. If all of those are open, the records before the ends are
//! *cleared*: none was written after an unopened partition had appeared. A partition that has been
//! read up to its end is silent. A backlog is cleared in one round, so only the newest records wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::Fetcher;
use crate::Error;
use crate::kafka::client::{Context, serve_events};

/// The least time between two rounds. A record at the head of its partition waits up to this long.
const MIN_INTERVAL: Duration = Duration::from_millis(20);
/// The time between two rounds while no record waits.
const INTERVAL: Duration = Duration::from_secs(1);
/// The same in a job whose time depends on silence.
const SILENCE_INTERVAL: Duration = Duration::from_millis(250);
/// How long a broker has to answer. The limit doubles while requests fail, for the sake of slow links.
const TIMEOUT: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(4);

pub(super) struct Watch {
    state: Mutex<State>,
    /// Wakes the watching thread.
    wanted: Condvar,
    confirms_silence: bool,
}

#[derive(Default)]
struct State {
    /// The partitions that have been opened, by their numbers.
    slots: BTreeMap<usize, Slot>,
    /// How many partitions the topic has.
    found: usize,
    /// Whether a record waits for a round.
    is_wanted: bool,
    is_closed: bool,
}

#[derive(Default)]
struct Slot {
    signals: Signals,
    /// The records before this offset are cleared. It is `None` until a round has said.
    cleared: Option<i64>,
    /// Whether the last round that asked for the partition has cleared all of it.
    is_confirmed: bool,
    /// Its reader's thread, once it has waited.
    reader: Option<Thread>,
    /// The next offset, while the reader has no record.
    waits_at: Option<i64>,
}

/// What others can see of a partition.
#[derive(Clone, Default)]
pub(super) struct Signals {
    pub(super) is_silent: Arc<AtomicBool>,
    pub(super) end: Arc<AtomicU64>,
}

impl Slot {
    fn update_silence(&self, confirms_silence: bool) {
        let is_at_end = self.waits_at.zip(self.cleared).is_some_and(|(next, end)| next >= end);
        let is_silent = is_at_end && (self.is_confirmed || !confirms_silence);
        self.signals.is_silent.store(is_silent, Ordering::Relaxed);
    }
}

impl Watch {
    pub(super) fn new(found: usize, confirms_silence: bool) -> Self {
        let state = Mutex::new(State { found, ..State::default() });
        Self { state, wanted: Condvar::new(), confirms_silence }
    }

    /// Starts the thread, which asks through `consumer` until the watch is closed. The thread's end
    /// disconnects the channel that this returns.
    pub(super) fn start(
        self: &Arc<Self>,
        consumer: BaseConsumer<Context>,
        fetcher: Arc<Fetcher>,
    ) -> Result<Receiver<()>, Error> {
        let (watch, name) = (Arc::clone(self), consumer.context().topic.to_string());
        let rounds = Rounds { consumer, leaders: Vec::new(), timeout: *TIMEOUT.start() };
        let (is_running, running) = mpsc::channel();
        let work = move || {
            watch.run(rounds, fetcher);
            drop(is_running);
        };
        thread::Builder::new().name("topic".into()).spawn(work).map_err(Error::io(&name))?;
        Ok(running)
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.wanted.notify_one();
    }

    pub(super) fn found(&self) -> usize {
        self.state.lock().found
    }

    pub(super) fn open(&self, number: usize) -> Signals {
        self.state.lock().slots.entry(number).or_default().signals.clone()
    }

    /// The offset before which the records of a partition are cleared.
    pub(super) fn cleared(&self, number: usize) -> Option<i64> {
        self.state.lock().slots[&number].cleared
    }

    /// Notes that the current thread is about to park, and is to be woken when more is cleared. It
    /// has no record if it is `at` an offset, and otherwise one that waits to be cleared.
    pub(super) fn will_wait(&self, number: usize, at: Option<i64>) {
        let mut state = self.state.lock();
        let slot = state.slots.get_mut(&number).expect("the partition is open");
        (slot.reader, slot.waits_at) = (Some(thread::current()), at);
        slot.update_silence(self.confirms_silence);
        if at.is_none() || slot.cleared.is_none() {
            state.is_wanted = true;
            self.wanted.notify_one();
        }
    }

    /// Notes that a partition has records again.
    pub(super) fn mark_busy(&self, number: usize) {
        let mut state = self.state.lock();
        let slot = state.slots.get_mut(&number).expect("the partition is open");
        slot.waits_at = None;
        slot.update_silence(self.confirms_silence);
    }

    pub(super) fn wake_reader(&self, number: usize) {
        self.state.lock().slots[&number].reader.as_ref().inspect(|thread| thread.unpark());
    }

    fn run(&self, mut rounds: Rounds, fetcher: Arc<Fetcher>) {
        let interval = if self.confirms_silence { SILENCE_INTERVAL } else { INTERVAL };
        let mut next_full_round = Instant::now();
        loop {
            let mut state = self.state.lock();
            let is_idle = |state: &mut State| !state.is_wanted && !state.is_closed;
            self.wanted.wait_while_until(&mut state, is_idle, next_full_round);
            if state.is_closed {
                return;
            }
            let began = Instant::now();
            // The partitions of other processes are asked for only to tell how far behind they are.
            let is_full = began >= next_full_round;
            let asked = state.slots.iter().filter(|(_, slot)| is_full || slot.reader.is_some());
            let numbers = Vec::from_iter(asked.map(|(&number, _)| number));
            state.is_wanted = false;
            drop(state);
            if is_full {
                next_full_round = began + interval;
                // The readers hear of a failure when they serve the events themselves.
                _ = fetcher.serve_events();
            }
            let (ends, count) = rounds.ask(&numbers);
            self.record(&numbers, &ends, count);
            thread::sleep(MIN_INTERVAL.saturating_sub(began.elapsed()));
        }
    }

    /// Takes the answers of a round that asked for the partitions with these `numbers`.
    fn record(&self, numbers: &[usize], ends: &BTreeMap<usize, i64>, count: Option<usize>) {
        let mut state = self.state.lock();
        state.found = state.found.max(count.unwrap_or(0));
        let is_all_open = count.is_some() && state.slots.len() >= state.found;
        for number in numbers {
            let slot = state.slots.get_mut(number).expect("no partition is ever closed");
            let end = ends.get(number).copied();
            end.inspect(|&end| slot.signals.end.store(end as u64, Ordering::Relaxed));
            let cleared = end.filter(|_| is_all_open);
            let has_more = cleared > slot.cleared;
            (slot.cleared, slot.is_confirmed) = (slot.cleared.max(cleared), cleared.is_some());
            slot.update_silence(self.confirms_silence);
            slot.reader.as_ref().filter(|_| has_more).inspect(|thread| thread.unpark());
        }
    }
}

/// The requests of the watching thread.
struct Rounds {
    consumer: BaseConsumer<Context>,
    /// The broker that last led each partition.
    leaders: Vec<i32>,
    timeout: Duration,
}

impl Rounds {
    /// The ends of those partitions whose leaders answer, and then the number of partitions.
    fn ask(&mut self, numbers: &[usize]) -> (BTreeMap<usize, i64>, Option<usize>) {
        let ends_of = |numbers: &[usize]| {
            let ends = list_offsets(&self.consumer, numbers, Offset::End, self.timeout).ok()?;
            Some(BTreeMap::from_iter(numbers.iter().copied().zip(ends)))
        };
        let ends = ends_of(numbers).unwrap_or_else(|| {
            // A broker that is down must not hold up the partitions of the others.
            let mut shares = BTreeMap::<_, Vec<_>>::new();
            numbers.iter().for_each(|&it| shares.entry(self.leaders.get(it)).or_default().push(it));
            let shares = shares.values().filter(|share| share.len() < numbers.len());
            shares.filter_map(|share| ends_of(share)).flatten().collect()
        });
        let name = &self.consumer.context().topic.name;
        let metadata = self.consumer.fetch_metadata(Some(name), self.timeout).ok();
        let topic = metadata.iter().flat_map(|it| it.topics()).find(|it| it.error().is_none());
        if let Some(topic) = topic {
            self.leaders = vec![-1; topic.partitions().len()];
            for partition in topic.partitions() {
                if let Some(leader) = self.leaders.get_mut(partition.id() as usize) {
                    *leader = partition.leader();
                }
            }
        }
        self.timeout = match topic.is_some() && ends.len() == numbers.len() {
            true => self.timeout.mul_f32(0.9).max(*TIMEOUT.start()),
            false => (2 * self.timeout).min(*TIMEOUT.end()),
        };
        serve_events(&self.consumer, drop);
        (ends, topic.map(|topic| topic.partitions().len()))
    }
}

/// The `Beginning` or the `End` of each of the partitions with these `numbers`, in one request to
/// each leader. For a reader of committed records, the end is before the first open transaction.
pub(super) fn list_offsets(
    consumer: &BaseConsumer<Context>,
    numbers: &[usize],
    which: Offset,
    timeout: Duration,
) -> KafkaResult<Vec<i64>> {
    let mut list = TopicPartitionList::new();
    for &number in numbers {
        list.add_partition_offset(&consumer.context().topic.name, number as i32, which)?;
    }
    if !numbers.is_empty() {
        list = consumer.offsets_for_times(list, timeout)?;
    }
    let offset = |it: &rdkafka::topic_partition_list::TopicPartitionListElem| {
        it.error().and_then(|()| match it.offset() {
            Offset::Offset(offset) => Ok(offset),
            _ => Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable)),
        })
    };
    list.elements().iter().map(offset).collect()
}
