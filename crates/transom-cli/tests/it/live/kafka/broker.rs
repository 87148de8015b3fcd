//! Tests against Apache Kafka itself. `cargo xtask kafka` starts the broker and runs them.

#[cfg(unix)]
mod exactly_once;
mod input;
#[cfg(unix)]
mod kills;
mod output;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::live::{DEADLINE, more, short};

/// Tests share the broker, but one that kills it has it alone.
static IN_USE: RwLock<()> = RwLock::new(());

/// One test's use of the broker.
struct Broker {
    folder: PathBuf,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    alone: Option<RwLockWriteGuard<'static, ()>>,
}

impl Broker {
    fn shared() -> Self {
        Self { folder: Self::folder(), _shared: Some(IN_USE.read_recursive()), alone: None }
    }

    /// Waits until no other test uses the broker.
    fn alone() -> Self {
        Self { folder: Self::folder(), _shared: None, alone: Some(IN_USE.write()) }
    }

    fn folder() -> PathBuf {
        env::var_os("TRANSOM_TEST_BROKER").expect("run this with `cargo xtask kafka`").into()
    }

    /// A file in the broker's folder, such as the address of the listener `SSL`.
    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    /// Has the broker carry out `kill` or `start`.
    fn order(&self, command: &str) {
        assert!(self.alone.is_some(), "other tests are using the broker");
        let (mut control, mut answer) =
            (TcpStream::connect(self.file("control")).unwrap(), String::new());
        writeln!(control, "{command}").unwrap();
        control.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "done\n");
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.file("PLAINTEXT"));
        config.set("reconnect.backoff.max.ms", "200");
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    /// Creates a topic with these settings, under a name that no other has had.
    fn topic(&self, partitions: i32, settings: &[(&str, &str)]) -> Topic<'_> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("t{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let topic = Topic { broker: self, name, partitions };
        topic.create(settings);
        topic
    }
}

impl Drop for Broker {
    /// A test that fails while the broker is down must not fail the others.
    fn drop(&mut self) {
        if self.alone.is_some() {
            self.order("start");
        }
    }
}

/// It is displayed as its address.
struct Topic<'a> {
    broker: &'a Broker,
    name: String,
    partitions: i32,
}

impl Topic<'_> {
    fn create(&self, settings: &[(&str, &str)]) {
        let mut topic = NewTopic::new(&self.name, self.partitions, TopicReplication::Fixed(1));
        topic.config = settings.to_vec();
        let admin = self.broker.admin();
        wait(admin.create_topics([&topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        let is_served =
            |partition| admin.inner().fetch_watermarks(&self.name, partition, DEADLINE).is_ok();
        eventually("the topic is served", || (0..self.partitions).all(is_served));
    }

    /// Writes [`events`](crate::events) as JSON.
    fn send(&self, partition: i32, rows: &str) {
        let producer = self.broker.config().set("enable.idempotence", "true").create().unwrap();
        self.send_with(&producer, partition, rows);
    }

    fn send_with(&self, producer: &BaseProducer, partition: i32, rows: &str) {
        for row in more(rows).lines() {
            let [t, k, v] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
            let value = format!(r#"{{"t":"{t}","k":"{k}","v":{v}}}"#);
            let record = BaseRecord::<(), _>::to(&self.name).partition(partition).payload(&value);
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(DEADLINE).unwrap();
    }

    /// All that a consumer sees at the `isolation` level `read_committed` or `read_uncommitted`.
    fn records(&self, isolation: &str) -> Vec<OwnedMessage> {
        let mut config = self.broker.config();
        config.set("group.id", "test").set("enable.auto.commit", "false");
        config.set("isolation.level", isolation).set("enable.partition.eof", "true");
        let consumer: BaseConsumer = config.set("fetch.wait.max.ms", "10").create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, self.partitions - 1);
        list.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&list).unwrap();
        let (mut records, mut unread) = (Vec::new(), Vec::from_iter(0..self.partitions));
        while !unread.is_empty() {
            match consumer.poll(DEADLINE).expect("the broker answers") {
                Err(KafkaError::PartitionEOF(partition)) => unread.retain(|&it| it != partition),
                record => records.push(record.unwrap().detach()),
            }
        }
        records
    }

    /// The committed values, sorted, with times in the first minute of 1970 as seconds.
    fn values(&self) -> Vec<String> {
        let value = |record: &OwnedMessage| short(record.payload_view().unwrap().unwrap());
        let mut values = Vec::from_iter(self.records("read_committed").iter().map(value));
        values.sort();
        values
    }
}

impl std::fmt::Display for Topic<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "kafka://{}/{}", self.broker.file("PLAINTEXT"), self.name)
    }
}

#[track_caller]
fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < DEADLINE, "it is still not so that {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// The answer to a request of the admin client, which has a thread of its own.
fn wait<T>(request: impl Future<Output = T>) -> T {
    let mut request = pin!(request);
    loop {
        match request.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => return answer,
            Poll::Pending => thread::sleep(Duration::from_millis(5)),
        }
    }
}
