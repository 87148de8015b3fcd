//! Results in a topic: their keys, and the settings under which they travel.

use std::fs;

use rdkafka::Message;
use rdkafka::producer::{BaseProducer, Producer};

use super::{Broker, DEADLINE, eventually};
use crate::live::short;
use crate::{Folder, events};

const SUMS: [&str; 2] = [
    r#"{"window_start":"00","window_end":"10","sum_v":5}"#,
    r#"{"window_start":"10","window_end":"20","sum_v":2}"#,
];

#[test]
#[ignore = "needs a broker"]
fn tls_and_scram_work_and_say_why_they_fail() {
    let broker = Broker::shared();
    let input = broker.topic(1, &[]);
    input.send(0, "1,a,1 3,a,4 12,a,2");
    let (keys, password) = (broker.folder.display(), broker.file("password"));
    let trust = format!("ssl.ca.location={keys}/certificate.pem\n");
    let identity =
        format!("ssl.keystore.location={keys}/key.p12\nssl.keystore.password={password}");
    let user = |bits: u32, password: &str| {
        format!("sasl.mechanism=SCRAM-SHA-{bits}\nsasl.username=transom\nsasl.password={password}")
    };
    let cases = [
        ("SSL", trust.clone() + &identity, None),
        ("SASL_SSL", trust.clone() + &user(256, &password), None),
        ("SASL_SSL", trust.clone() + &user(512, &password), None),
        ("SASL_SSL", trust + &user(512, "hunter2"), Some("Authentication failed")),
        ("SSL", identity, Some("certificate verify failed")),
    ];
    let check = |(listener, properties, failure): &(&str, String, Option<&str>)| {
        let (output, address) = (broker.topic(1, &[]), broker.file(listener));
        let folder =
            Folder::new().and("client", format!("security.protocol={listener}\n{properties}"));
        let run = folder.run(&format!(
            "tumble 10s kafka://{address}/{} --stop-at-end -a sum(v) -o kafka://{address}/{} \
             --checkpoint state --kafka-config client",
            input.name, output.name
        ));
        assert!(!run.err.contains(&password) && !run.err.contains("hunter2"), "{}", run.err);
        run.says(failure.is_some().into(), failure.as_slice());
        assert_eq!(output.values(), if failure.is_some() { &[][..] } else { &SUMS });
    };
    // Each failure takes as long as the cluster has to answer.
    std::thread::scope(|scope| cases.iter().for_each(|case| _ = scope.spawn(|| check(case))));
}

#[test]
#[ignore = "needs a broker"]
fn each_codec_is_written_and_read() {
    let broker = Broker::shared();
    let rows = String::from_iter((0..200).map(|key| format!("1,{key},1 ")));
    for (codec, bits) in [("none", 0), ("gzip", 1), ("snappy", 2), ("lz4", 3), ("zstd", 4)] {
        let (topic, folder) = (broker.topic(1, &[]), Folder::with(events(&rows)));
        let options = format!("-X compression.codec={codec} -X linger.ms=200");
        folder.run(&format!("tumble 10s in -k k -o {topic} {options}")).ok();
        // The low bits of a batch's attributes name its codec.
        let log = broker.folder.join(format!("data/{}-0/{:020}.log", topic.name, 0));
        assert_eq!(fs::read(log).unwrap()[22] & 7, bits, "{codec}");
        let run = folder.run(&format!("tumble 10s {topic} --stop-at-end -t window_start"));
        assert_eq!(run.rows(), ["00,10,200"]);
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_rows_of_an_aborted_transaction_do_not_count() {
    let broker = Broker::shared();
    let (input, output) = (broker.topic(1, &[]), broker.topic(2, &[]));
    let producer: BaseProducer =
        broker.config().set("transactional.id", &input.name).create().unwrap();
    producer.init_transactions(DEADLINE).unwrap();
    for (rows, commits) in
        [("1,a,1", true), ("2,a,100", false), ("3,a,4 12,a,2", true), ("13,a,100", false)]
    {
        producer.begin_transaction().unwrap();
        input.send_with(&producer, 0, rows);
        let end = if commits { Producer::commit_transaction } else { Producer::abort_transaction };
        end(&producer, DEADLINE).unwrap();
    }
    assert_eq!(input.records("read_uncommitted").len(), 5);
    Folder::new().run(&format!("tumble 10s {input} --stop-at-end -a sum(v) -o {output}")).ok();
    assert_eq!(output.values(), SUMS);
}

#[test]
#[ignore = "needs a broker"]
fn compaction_keeps_the_last_firing_of_a_window_and_every_count_window() {
    let broker = Broker::shared();
    let eager =
        [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let (topic, folder) =
        (broker.topic(1, &eager), Folder::with(events("1,a,1 1,a,2 1,a,4 1,a,8")));
    let run = |job: &str| folder.run(&format!("{job} in -k k -a sum(v) -o {topic}")).ok();
    run("count 2");
    run("tumble 10s --max-delay 0 --early-count 1");
    // The newest segment is never compacted.
    run("tumble 20s");
    eventually("the early firings are gone", || topic.values().len() <= 4);
    let key = |record: &rdkafka::message::OwnedMessage| short(record.key_view().unwrap().unwrap());
    let keys = [
        r#"{"k":"a","window_start":"01","window_end":"01","result_id":"0-0"}"#,
        r#"{"k":"a","window_start":"01","window_end":"01","result_id":"0-1"}"#,
        r#"{"k":"a","window_start":"00","window_end":"10"}"#,
        r#"{"k":"a","window_start":"00","window_end":"20"}"#,
    ];
    assert_eq!(Vec::from_iter(topic.records("read_committed").iter().map(key)), keys);
    // The offsets now have gaps.
    let read = format!("tumble 1m {topic} --stop-at-end -t window_start -a sum(sum_v)");
    assert!(folder.run(&read).rows()[0].ends_with(",45"));
}

#[test]
#[ignore = "needs a broker"]
fn a_result_that_is_too_large_for_the_client_or_the_topic_says_what_to_raise() {
    let broker = Broker::shared();
    let topic = broker.topic(1, &[("max.message.bytes", "5000")]);
    let folder = Folder::with(events(&format!("1,{},1", "k".repeat(10_000))));
    for options in ["", "-X message.max.bytes=5000"] {
        let run = folder.run(&format!("tumble 1s in -k k -o {topic} {options}"));
        run.says(1, &["a result is too large", "max.message.bytes"]);
    }
}

#[test]
#[ignore = "needs a broker"]
fn settings_that_weaken_or_prevent_delivery_say_why_they_fail() {
    let broker = Broker::shared();
    let (topic, folder) = (broker.topic(1, &[]), Folder::with(events("1,a,1")));
    let cases = [
        ("-X acks=1", 1, "also set enable.idempotence=false"),
        ("-X acks=1 --checkpoint state", 1, "transactions need acks=all"),
        ("-X transaction.timeout.ms=9000000 --checkpoint state", 1, "transactions cannot begin"),
        ("--delivery exactly-once", 2, "needs --checkpoint"),
        ("-X acks=1 -X enable.idempotence=false", 0, "1 rows read"),
    ];
    for (options, code, phrase) in cases {
        folder.run(&format!("tumble 1s in -o {topic} {options}")).says(code, &[phrase]);
    }
    assert_eq!(topic.values().len(), 1);
    folder.run("tumble 1s in --delivery at-least-once").says(2, &["is for an output such as"]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs a broker"]
fn equal_rows_get_keys_of_their_own_on_any_processes() {
    let broker = Broker::shared();
    let folder = Folder::with(events("1,a,1 1,a,1 1,b,1 1,b,1"));
    for (job, processes) in [("rolling 5s", 1), ("session 5s --emit rows", 2), ("count 1", 2)] {
        let topic = broker.topic(2, &[]);
        folder.run_all(&format!("{job} in -k k -o {topic}"), processes);
        let records = topic.records("read_committed");
        let keys = std::collections::HashSet::<_>::from_iter(records.iter().map(Message::key));
        assert_eq!((records.len(), keys.len()), (4, 4), "{job}");
    }
}
