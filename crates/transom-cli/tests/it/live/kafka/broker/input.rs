//! Reading topics.

use std::time::Duration;

use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use super::{Broker, Topic, eventually, wait};
use crate::Folder;
use crate::live::kafka::Cluster;
use crate::live::{DEADLINE, Job};

const SUMS: &str = "tumble 10s -a sum(v)";
const RESUMABLE: &str = "tumble 10s -a sum(v) --max-delay 0 --checkpoint state";

impl Topic<'_> {
    fn grow(&mut self) {
        self.partitions += 1;
        let (admin, request) =
            (self.broker.admin(), NewPartitions::new(&self.name, self.partitions as usize));
        wait(admin.create_partitions([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
        eventually("the partition is known", || {
            self.known_partitions() == self.partitions as usize
        });
    }

    /// The broker learns of a change only after the controller has answered.
    fn known_partitions(&self) -> usize {
        let consumer: BaseConsumer = self.broker.config().create().unwrap();
        consumer.fetch_metadata(Some(&self.name), DEADLINE).unwrap().topics()[0].partitions().len()
    }

    /// Deletes it, and creates it again.
    fn replace(&self) {
        let admin = self.broker.admin();
        wait(admin.delete_topics(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        eventually("the topic is gone", || self.known_partitions() == 0);
        self.create(&[]);
    }

    /// Deletes what is before `offset` in partition 0, as retention does.
    fn expire(&self, offset: Offset) {
        let (admin, mut list) = (self.broker.admin(), TopicPartitionList::new());
        list.add_partition_offset(&self.name, 0, offset).unwrap();
        let deleted = wait(admin.delete_records(&list, &AdminOptions::new())).unwrap();
        deleted.elements()[0].error().unwrap();
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_topic_that_gains_partitions_is_followed_and_resumed() {
    let broker = Broker::shared();
    for (first, second) in [(1, 3), (3, 2)] {
        let (mut topic, folder) = (broker.topic(1, &[]), Folder::new());
        let command = format!("{RESUMABLE} {topic} --start latest");
        let (job, others) = Job::start_among(&folder, &command, first);
        let producer: BaseProducer = broker.config().create().unwrap();
        topic.send_with(&producer, 0, "1,a,1");
        job.reaches("rows_read_total", 1);
        // The old partition would close the window at once, if the job did not look for new ones first.
        topic.grow();
        topic.send_with(&producer, 0, "25,a,0");
        topic.send(1, "2,a,2 12,a,4");
        job.says("partition 1 is new");
        assert_eq!(job.row(), "00,10,3");
        job.stop_after(4);
        others.into_iter().for_each(|other| _ = other.wait().says(143, &[]));

        // A partition that came while the job was down is read from its start, whatever `--start` says.
        topic.grow();
        topic.send(2, "13,a,8 25,a,0");
        topic.send(1, "14,a,16 25,a,0");
        let (job, _others) = Job::start_among(&folder, &command, second);
        assert_eq!(job.row(), "10,20,28");
        job.reaches("rows_read_total", 8);
        assert_eq!(job.metric("rows_late_total"), Some(0.0));
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_partition_that_joins_between_two_topics_keeps_its_place() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let (mut first, second) = (broker.topic(1, &[]), broker.topic(1, &[]));
    let command = format!("{RESUMABLE} {first} {second}");
    first.send(0, "1,a,1");
    second.send(0, "1,a,2 2,a,4 3,a,8");
    let job = Job::start(&folder, &command);
    first.grow();
    first.send(1, "4,a,16 5,a,32");
    job.stop_after(6);
    for (topic, partition) in [(&first, 0), (&first, 1), (&second, 0)] {
        topic.send(partition, "11,a,0");
    }
    assert_eq!(Job::start(&folder, &command).row(), "00,10,63");
}

#[test]
#[ignore = "needs a broker"]
fn another_topic_of_the_same_name_is_refused() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    topic.send(0, "1,a,1");
    Job::start(&folder, &format!("{RESUMABLE} {topic}")).stop_after(1);
    let refused = |address: String, phrase| {
        folder.run(&format!("{RESUMABLE} {address} --stop-at-end")).says(1, &[phrase]);
    };
    topic.replace();
    topic.send(0, "2,a,2 3,a,4");
    refused(topic.to_string(), "has been deleted and created again (its ID was ");

    let elsewhere = Cluster::new(1, 1);
    elsewhere.mock.create_topic(&topic.name, 1, 1).unwrap();
    refused(elsewhere.address(&topic.name), "is on another cluster (its ID was ");
}

#[test]
#[ignore = "needs a broker"]
fn a_topic_that_is_replaced_under_a_running_job_ends_it() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    topic.send(0, "1,a,1");
    let mut job = Job::start(&folder, &format!("{SUMS} {topic} --max-delay 0"));
    job.reaches("rows_read_total", 1);
    // The new topic has passed the job's offset by the time that the job looks.
    crate::signal(&job.child, "STOP");
    topic.replace();
    topic.send(0, "2,a,2 3,a,4");
    crate::signal(&job.child, "CONT");
    job.says("the topic has been deleted and created again");
    assert_eq!(job.end(), Some(1));
}

#[test]
#[ignore = "needs a broker"]
fn markers_that_have_expired_are_not_missed() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    let producer: BaseProducer =
        broker.config().set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(DEADLINE).unwrap();
    let send = |rows, end: fn(&BaseProducer, Duration) -> KafkaResult<()>| {
        producer.begin_transaction().unwrap();
        topic.send_with(&producer, 0, rows);
        end(&producer, DEADLINE).unwrap();
    };
    send("1,a,1", BaseProducer::commit_transaction);
    let command = format!("{RESUMABLE} {topic} --checkpoint-every 10ms");
    let job = Job::start(&folder, &command);
    job.reaches("rows_read_total", 1);
    send("2,a,1000", BaseProducer::abort_transaction);
    let stored = || folder.run("inspect state").out;
    eventually("the checkpoint is past both markers", || stored().contains("goes on at offset 4"));
    job.stop_after(1);
    topic.expire(Offset::End);
    send("3,a,2 11,a,0", BaseProducer::commit_transaction);
    assert_eq!(Job::start(&folder, &command).row(), "00,10,3");
}

#[test]
#[ignore = "needs a broker"]
fn the_earliest_record_is_the_earliest_when_reading_begins() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    topic.send(0, "1,a,1 2,a,2 3,a,4");
    // Without a watermark, the topic is read only once standard input has ended.
    let mut job = Job::start(&folder, &format!("{SUMS} - {topic} --stop-at-end"));
    topic.expire(Offset::Offset(2));
    assert_eq!((job.end(), job.row()), (Some(0), "00,10,4".to_owned()));
}

#[test]
#[ignore = "needs a broker"]
fn idle_partitions_cost_few_requests() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(48, &[]);
    topic.send(0, "1,a,1 11,a,0");
    let job = Job::start(
        &folder,
        &format!("{SUMS} {topic} --max-delay 0 --idle-after 100ms -X debug=protocol"),
    );
    // Its standard error must be read, or it would be blocked.
    while job.out.try_recv().is_err() {
        job.says("Sent ");
    }
    // There are 10 fetches a second, and other requests are measured against those.
    let fetches = (0..60).filter(|_| job.says("Sent ").contains("FetchRequest")).count();
    assert!(fetches >= 10, "only {fetches} of 60 requests were fetches");
}

#[test]
#[ignore = "needs a broker"]
fn silence_is_seen_during_a_long_fetch() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    topic.send(0, "8,a,1 9,a,2");
    let options = "--max-delay 0 --advance-when-quiet 100ms -X fetch.wait.max.ms=200000 -X socket.timeout.ms=300000";
    assert_eq!(Job::start(&folder, &format!("{SUMS} {topic} {options}")).row(), "00,10,3");
}

#[test]
#[ignore = "needs a broker"]
fn tombstones_are_skipped_and_counted_once() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    let producer: BaseProducer = broker.config().create().unwrap();
    let delete = || {
        producer.send(BaseRecord::<str, ()>::to(&topic.name).key("a")).map_err(|it| it.0).unwrap();
        producer.flush(DEADLINE).unwrap();
    };
    delete();
    let job = Job::start(&folder, &format!("{RESUMABLE} {topic}"));
    job.reaches("tombstones_total", 1);
    topic.send_with(&producer, 0, "1,a,1");
    delete();
    job.reaches("tombstones_total", 2);
    job.stop_after(1);
    delete();
    topic.send_with(&producer, 0, "2,a,2");
    let run = folder.run(&format!("{RESUMABLE} {topic} --stop-at-end"));
    let summary = ["2 rows read = 2 windowed", "tombstones skipped: 3"];
    assert_eq!(run.says(0, &summary).rows(), ["00,10,3"]);
}

#[test]
#[ignore = "needs a broker"]
fn a_group_gets_the_offsets_of_each_checkpoint_and_decides_nothing() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(2, &[]);
    let group: BaseConsumer = broker.config().set("group.id", &topic.name).create().unwrap();
    let mut both = TopicPartitionList::new();
    both.add_partition_range(&topic.name, 0, 1);
    let committed = || {
        let offsets = group.committed_offsets(both.clone(), DEADLINE).unwrap();
        Vec::from_iter(offsets.elements().iter().map(|it| it.offset().to_raw().unwrap()))
    };
    folder
        .run(&format!("{SUMS} {topic} --stop-at-end --group x"))
        .says(2, &["--group needs --checkpoint"]);
    let command = format!("{RESUMABLE} {topic} --group {} --checkpoint-every 1h", topic.name);
    let (job, others) = Job::start_among(&folder, &command, 2);
    eventually("the first checkpoint is committed", || committed() == [0, 0]);
    topic.send(0, "1,a,1");
    topic.send(1, "2,a,2 3,a,4");
    job.reaches("rows_read_total", 3);
    assert_eq!(committed(), [0, 0]);
    job.stop_after(3);
    assert_eq!(committed(), [1, 2]);
    drop(others);

    let mut rewound = both.clone();
    rewound.set_all_offsets(Offset::Offset(0)).unwrap();
    group.commit(&rewound, CommitMode::Sync).unwrap();
    topic.send(0, "4,a,8");
    assert_eq!(folder.run(&format!("{command} --stop-at-end")).rows(), ["00,10,15"]);
    assert_eq!(committed(), [2, 2]);
}

#[test]
#[ignore = "needs a broker"]
fn a_group_that_has_members_is_left_alone() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(1, &[]);
    topic.send(0, "1,a,1 11,a,0");
    let mut config = broker.config();
    config.set("group.id", &topic.name).set("auto.offset.reset", "earliest");
    let member: BaseConsumer = config.create().unwrap();
    member.subscribe(&[&topic.name]).unwrap();
    eventually("the member has joined", || {
        member.poll(Duration::ZERO).is_some_and(|it| it.is_ok())
    });
    let job = Job::start(&folder, &format!("{RESUMABLE} {topic} --group {}", topic.name));
    job.says(&format!("no offsets can be committed to the group {}: it has members", topic.name));
    assert_eq!(job.row(), "00,10,1");
}

#[test]
#[ignore = "needs a broker"]
fn the_lag_grows_while_the_output_is_blocked() {
    let (broker, folder) = (Broker::shared(), Folder::new());
    let topic = broker.topic(2, &[]);
    let lag = |partition| format!("lag_records{{input=\"{topic} partition {partition}\"}}");
    let job = format!("tumble 1ms {topic} --max-delay 0 --fill-empty=1m");
    let (job, _other) = Job::start_among(&folder, &job, 2);
    // These fill more windows than a pipe holds.
    (0..2).for_each(|partition| topic.send(partition, "1,a,1 59,a,1"));
    job.row();
    topic.send(1, "59,a,1 59,a,1 59,a,1");
    job.reaches(&lag(1), 3);
    assert_eq!(job.metric(&lag(0)), Some(0.0));
    (0..57_999).for_each(|_| _ = job.row());
    job.reaches(&lag(1), 0);
}
