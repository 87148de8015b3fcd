//! Each test starts librdkafka's mock cluster, which speaks the protocol on loopback.

mod broker;
mod faults;
mod hosts;
mod records;

use std::thread;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::{DEADLINE, Job, more, short};
use crate::{Folder, events};

/// Has the topics `in`, and `out` with one partition.
pub(super) struct Cluster {
    producer: BaseProducer,
    mock: MockCluster<'static, DefaultProducerContext>,
}

impl Cluster {
    pub(super) fn new(brokers: i32, partitions: i32) -> Self {
        let mock = MockCluster::new(brokers).unwrap();
        mock.create_topic("in", partitions, 1).unwrap();
        mock.create_topic("out", 1, 1).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", mock.bootstrap_servers()).set("compression.codec", "zstd");
        config.set("topic.metadata.refresh.interval.ms", "200");
        Self { producer: config.set("enable.idempotence", "true").create().unwrap(), mock }
    }

    pub(super) fn address(&self, topic: &str) -> String {
        format!("kafka://{}/{topic}", self.mock.bootstrap_servers())
    }

    /// Writes records with these times and values.
    pub(super) fn send_raw(&self, partition: i32, records: &[(i64, impl AsRef<[u8]>)]) {
        self.queue(partition, records);
        self.flush();
    }

    pub(super) fn queue(&self, partition: i32, records: &[(i64, impl AsRef<[u8]>)]) {
        for (time, value) in records {
            let record = BaseRecord::<(), _>::to("in").partition(partition).timestamp(*time);
            self.producer.send(record.payload(value.as_ref())).map_err(|(error, _)| error).unwrap();
        }
    }

    pub(super) fn flush(&self) {
        self.producer.flush(DEADLINE).unwrap();
    }

    /// Writes [`events`] as JSON.
    pub(super) fn send(&self, partition: i32, rows: &str) {
        let record = |row: &str| {
            let [t, k, v] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
            (1, format!(r#"{{"t":"{t}","k":"{k}","v":{v}}}"#))
        };
        self.send_raw(partition, &more(rows).lines().map(record).collect::<Vec<_>>());
    }

    /// The keys and values in `out`.
    pub(super) fn results(&self) -> Vec<[String; 2]> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.mock.bootstrap_servers()).set("group.id", "test");
        config.set("enable.auto.commit", "false").set("fetch.wait.max.ms", "10");
        let (consumer, mut list) =
            (config.create::<BaseConsumer>().unwrap(), TopicPartitionList::new());
        let (_, count) = consumer.fetch_watermarks("out", 0, DEADLINE).unwrap();
        list.add_partition_offset("out", 0, Offset::Offset(0)).unwrap();
        consumer.assign(&list).unwrap();
        let read = |_| {
            let record = consumer.poll(DEADLINE).unwrap().unwrap();
            [record.key(), record.payload()]
                .map(|text| short(str::from_utf8(text.unwrap()).unwrap()))
        };
        (0..count).map(read).collect()
    }

    pub(super) fn set_up(&self, broker: i32, is_up: bool) {
        if is_up { self.mock.broker_up(broker) } else { self.mock.broker_down(broker) }.unwrap();
    }

    fn sums(&self, options: &str) -> String {
        format!("tumble 10s {} -a sum(v) {options}", self.address("in"))
    }
}

#[test]
fn a_bounded_run_gives_what_a_file_would() {
    let (cluster, rows) = (Cluster::new(2, 3), ["31,a,1 2,b,2 3,a,4", "12,a,8 1,b,16"]);
    cluster.send(0, rows[0]);
    cluster.send(2, rows[1]);
    let folder = Folder::with(events(&rows.join(" ")));
    for windows in ["session 10s", "count 2"] {
        let run = |input: &str| folder.run(&format!("{windows} {input} -k k -a sum(v)")).ok();
        assert_eq!(run(&(cluster.address("in") + " --stop-at-end")), run("in"));
    }
    folder.run(&cluster.sums("--stop-at-end --start latest")).says(0, &["0 rows read"]);
    folder.run(&cluster.sums("")).says(2, &["without --stop-at-end needs --max-delay"]);
}

#[test]
fn every_record_is_a_row_and_a_bad_one_is_named_by_its_offset() {
    let (cluster, folder) = (Cluster::new(1, 1), Folder::new());
    let values = ["{\n \"v\": 1\r\n}\n", "", "{\"v\":\"a\nb\"}", "\0\0\0\0\x07avro", "{\"v\":2}"];
    cluster.send_raw(0, &[1000, 1, 1, 1, 12_000].into_iter().zip(values).collect::<Vec<_>>());
    folder.run(&cluster.sums("--stop-at-end")).says(1, &["--time, or use --record-time"]);
    folder
        .run(&cluster.sums("--stop-at-end --record-time"))
        .says(1, &["/in partition 0: offset 1 "]);
    let run = folder.run(&cluster.sums("--stop-at-end --record-time --bad-rows bad"));
    assert_eq!(
        run.says(0, &["5 rows read = 2 windowed + 0 late + 3 bad"]).rows(),
        ["00,10,1", "10,20,2"]
    );
}

#[test]
fn starting_at_the_latest_passes_over_what_is_there() {
    let (cluster, folder) = (Cluster::new(1, 1), Folder::new());
    cluster.send(0, "1,a,1");
    let job = Job::start(&folder, &cluster.sums("--start latest --max-delay 0"));
    cluster.send(0, "2,a,2 11,a,0");
    assert_eq!(job.row(), "00,10,2");
}

#[test]
fn a_partition_that_is_empty_or_far_behind_holds_the_watermark_and_loses_nothing() {
    let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
    cluster.send(0, "1,a,1 55,a,0");
    let job = Job::start(&folder, &cluster.sums("--max-delay 0"));
    job.reaches("rows_read_total", 2);
    job.reaches(&format!("holds_watermark{{input=\"{} partition 1\"}}", cluster.address("in")), 1);
    cluster.send(1, "2,a,2 12,a,4");
    assert_eq!(job.row(), "00,10,3");
    cluster.send(1, "13,a,8 50,a,0");
    assert_eq!(job.row(), "10,20,12");
    assert_eq!(job.metric("rows_late_total"), Some(0.0));
}

#[test]
fn an_empty_partition_can_go_idle() {
    let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
    cluster.send(0, "1,a,1 55,a,0");
    let job = Job::start(&folder, &cluster.sums("--max-delay 0 --idle-after 100ms"));
    assert_eq!(job.row(), "00,10,1");
}

#[test]
fn a_broker_that_is_down_is_waited_for_and_is_not_idle() {
    let (cluster, folder) = (Cluster::new(2, 2), Folder::new());
    cluster.mock.partition_leader("in", 0, Some(1)).unwrap();
    cluster.mock.partition_leader("in", 1, Some(2)).unwrap();
    cluster.send(0, "1,a,1");
    cluster.send(1, "2,a,2");
    let job = Job::start(&folder, &cluster.sums("--max-delay 0 --idle-after 3s"));
    job.reaches("rows_read_total", 2);
    cluster.set_up(2, false);
    job.says("warning: kafka://");
    cluster.send(0, "3,a,4 55,a,0");
    thread::sleep(Duration::from_secs(4));
    cluster.set_up(2, true);
    cluster.send(1, "4,a,8 55,a,0");
    assert_eq!(job.row(), "00,10,15");
}

#[test]
fn results_are_keyed_by_key_and_window_and_outlast_a_broker_that_is_down() {
    let (cluster, folder) = (Cluster::new(1, 1), Folder::new());
    let options = format!("-k k --max-delay 0 -o {}", cluster.address("out"));
    let mut job = Job::start(&folder, &format!("tumble 10s {options}"));
    job.send(&events("1,a,1 11,b,1"));
    job.reaches("rows_written_total", 1);
    cluster.set_up(1, false);
    job.send(&more("21,c,1"));
    job.says("warning: kafka://");
    cluster.set_up(1, true);
    assert_eq!(job.end(), Some(0));
    let record = |(key, start, end)| {
        let key = format!(r#"{{"k":"{key}","window_start":"{start}","window_end":"{end}""#);
        [format!("{key}}}"), format!("{key},\"count\":1}}")]
    };
    assert_eq!(cluster.results(), [("a", "00", 10), ("b", "10", 20), ("c", "20", 30)].map(record));
}

#[test]
fn a_result_that_the_broker_refuses_fails_the_job() {
    let (cluster, folder) = (Cluster::new(1, 1), Folder::with(events("1,a,1")));
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    cluster.mock.request_errors(RDKafkaApiKey::Produce, &[refusal]);
    let run = folder.run(&format!("tumble 1s in -o {}", cluster.address("out")));
    run.says(1, &["/out: ", "authorization failed"]);
}

#[test]
fn a_cluster_that_is_down_at_the_start_is_an_error_and_leaves_the_output_alone() {
    let (cluster, folder) = (Cluster::new(1, 1), Folder::new().and("out", "earlier"));
    cluster.set_up(1, false);
    let run = folder.run(&cluster.sums("--max-delay 0 -o out"));
    run.says(1, &["Connection refused", "/in: the cluster does not answer"]);
    assert_eq!(folder.read("out"), "earlier");
}

#[test]
fn a_missing_topic_is_an_error() {
    let cluster = Cluster::new(1, 1);
    cluster
        .mock
        .topic_error("in", RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        .unwrap();
    Folder::new().run(&cluster.sums("--stop-at-end")).says(1, &["/in: there is no such topic"]);
}

#[test]
fn an_output_topic_has_time_to_be_created() {
    let (cluster, folder) = (Cluster::new(1, 1), Folder::with(events("1,a,1")));
    let answer = |error| cluster.mock.topic_error("out", error).unwrap();
    answer(RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    let mut job = folder.command(&format!("tumble 1s in -q -o {}", cluster.address("out")));
    let mut job = job.spawn().unwrap();
    thread::sleep(Duration::from_secs(1));
    answer(RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
    assert!(job.wait().unwrap().success());
    assert_eq!(cluster.results().len(), 1);
}

#[test]
fn a_full_queue_is_waited_for_unless_the_result_could_never_fit() {
    let cluster = Cluster::new(1, 1);
    let run = |key_length: usize| {
        let rows = (0..20).map(|second| format!("{second},{},1 ", "k".repeat(key_length)));
        let options = format!("-X queue.buffering.max.kbytes=1 -o {}", cluster.address("out"));
        Folder::with(events(&rows.collect::<String>())).run(&format!("tumble 1s in -k k {options}"))
    };
    run(300).ok();
    assert_eq!(cluster.results().len(), 20);
    run(2000).says(1, &["/out: ", "Queue full"]);
}

#[test]
fn the_markers_of_transactions_are_no_rows_and_no_backlog() {
    let (mut cluster, folder) = (Cluster::new(1, 2), Folder::new());
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.mock.bootstrap_servers());
    cluster.producer = config.set("transactional.id", "test").create().unwrap();
    let producer = &cluster.producer;
    producer.init_transactions(DEADLINE).unwrap();
    for (partition, rows) in [(0, "1,a,1"), (0, "3,a,4"), (1, "55,a,0")] {
        producer.begin_transaction().unwrap();
        cluster.send(partition, rows);
        producer.commit_transaction(DEADLINE).unwrap();
    }
    // The mock's markers have no checksum.
    let sums = |options: &str| cluster.sums(&format!("{options} -X check.crcs=false"));
    assert_eq!(folder.run(&sums("--stop-at-end")).rows()[0], "00,10,5");
    let job = Job::start(&folder, &sums("--max-delay 0 --idle-after 1s"));
    assert_eq!(job.row(), "00,10,5");
}

#[test]
fn properties_reach_the_client_and_secrets_reach_no_message() {
    let cluster = Cluster::new(1, 1);
    cluster.send(0, "1,a,1");
    let folder = Folder::new()
        .and("good", "\u{feff}# Production\r\n\r\nsasl.password = hunter2\r\nclient.id=mine\r\n")
        .and("torn", "# Production\nsasl.password hunter2\n");
    let cases = [
        ("--kafka-config good -X debug=conf", 0, " mine#consumer"),
        ("--kafka-config good -X debug=conf -X client.id=yours", 0, " yours#consumer"),
        ("--kafka-config torn", 2, "torn: line 2 is not KEY=VALUE"),
        ("-X hunter2", 2, "-X takes KEY=VALUE"),
        ("-X sasl.pasword=hunter2", 1, "property sasl.pasword"),
        ("-X security.protocol=ssl -X ssl.key.pem=hunter2", 1, "ssl.key.pem failed"),
    ];
    for (options, code, phrase) in cases {
        let run =
            folder.run(&cluster.sums(&format!("--stop-at-end {options}"))).says(code, &[phrase]);
        assert!(!run.err.contains("hunter2"), "{}", run.err);
    }
    let run = folder.run(&cluster.sums("--stop-at-end").replace("//", "//ann:hunter2@"));
    assert!(!run.says(2, &["--kafka-config"]).err.contains("hunter2"));
}
