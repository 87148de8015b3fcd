//! Results in transactions, through crashes at each step between a checkpoint and its commit.

use std::fs;

use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};
use rdkafka::producer::{BaseProducer, Producer};

use super::{Broker, DEADLINE, Topic, eventually, wait};
use crate::live::{Job, append, more};
use crate::{Folder, events, signal};

fn sums(output: &Topic, options: &str) -> String {
    format!("tumble 10s in --follow --max-delay 0 -a sum(v) -o {output} {options}")
}

/// Takes checkpoints all the time.
const OFTEN: &str = "--checkpoint state --checkpoint-every 10ms";

impl Topic<'_> {
    /// The last field of each committed result.
    fn sums(&self) -> Vec<u32> {
        let sum = |row: &String| row.trim_end_matches('}').rsplit(':').next()?.parse().ok();
        self.values().iter().map(sum).collect::<Option<_>>().unwrap()
    }

    #[track_caller]
    fn reaches(&self, sums: &[u32]) {
        eventually("the results are committed", || self.sums().len() >= sums.len());
        assert_eq!(self.sums(), sums);
    }
}

fn copy_checkpoints(folder: &Folder, to: &str) {
    fs::create_dir(folder.path(to)).unwrap();
    for file in fs::read_dir(folder.path("state")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path(to).join(file.file_name())).unwrap();
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_result_waits_for_its_checkpoint_unless_it_may_be_repeated() {
    let broker = Broker::shared();
    for (delivery, before_the_kill, in_the_end) in
        [("", &[][..], &[1][..]), ("--delivery at-least-once", &[1], &[1, 1])]
    {
        let (output, folder) = (broker.topic(2, &[]), Folder::with(events("")));
        let command =
            sums(&output, &format!("--checkpoint state --checkpoint-every 1h {delivery}"));
        let job = Job::start(&folder, &command);
        job.until("checkpoint_age_seconds", |_| true);
        append(&folder, "in", &more("1,a,1 11,a,2"));
        job.reaches("rows_written_total", 1);
        output.reaches(before_the_kill);
        drop(job);
        Job::start(&folder, &command).stop_after(2);
        assert_eq!(output.sums(), in_the_end);
    }
}

#[test]
#[ignore = "needs a broker"]
fn what_was_committed_before_a_crash_is_not_published_again() {
    let broker = Broker::shared();
    let (output, folder) = (broker.topic(2, &[]), Folder::with(events("1,a,1 11,a,2")));
    let job = Job::start(&folder, &sums(&output, OFTEN));
    output.reaches(&[1]);
    drop(job);
    append(&folder, "in", &more("21,a,4"));
    Job::start(&folder, &sums(&output, OFTEN)).stop_after(3);
    assert_eq!(output.sums(), [1, 2]);
}

/// A job whose last checkpoint holds 41 results, one of which is too large for the topic. Its
/// processes have thus failed between the checkpoint and the commit.
fn stuck(broker: &Broker, processes: usize) -> (Topic<'_>, Folder, String) {
    let output = broker.topic(2, &[("max.message.bytes", "20000")]);
    let keys = (0..40).map(|key| key.to_string()).chain(["k".repeat(30_000)]);
    let folder = Folder::with(events(&String::from_iter(keys.map(|key| format!("1,{key},1 ")))));
    let command = format!("tumble 10s in -k k -a sum(v) --checkpoint state -o {output}");
    for process in folder.start_all(&format!("{command} -X batch.size=10000"), processes) {
        process.wait().says(1, &["a result is too large"]);
    }
    assert!(output.sums().len() < 41);
    let limit = AlterConfig::new(ResourceSpecifier::Topic(&output.name));
    let limit = limit.set("max.message.bytes", "1000000");
    wait(broker.admin().alter_configs([&limit], &AdminOptions::new())).unwrap()[0]
        .as_ref()
        .unwrap();
    (output, folder, command)
}

#[test]
#[ignore = "needs a broker"]
fn what_a_checkpoint_holds_is_published_once_on_any_number_of_processes() {
    let broker = Broker::shared();
    for (before, after) in [(1, 2), (3, 1)] {
        let (output, folder, command) = stuck(&broker, before);
        assert!(folder.run("inspect state").ok().contains("a topic, exactly once"));
        folder
            .run("tumble 10s in -k k -a sum(v) --checkpoint state --to jsonl")
            .says(1, &["name it again"]);
        for _ in 0..2 {
            folder.run_all(&command, after);
            assert_eq!(output.sums(), [1; 41]);
        }
    }
}

/// The transactional id and group of the one process that was given this `prefix`.
fn id_with(broker: &Broker, prefix: &str) -> String {
    let groups = broker.admin().inner().fetch_group_list(None, DEADLINE).unwrap();
    let mut names = groups.groups().iter().map(|group| group.name());
    names.find(|name| name.starts_with(&format!("{prefix}-"))).unwrap().to_owned()
}

/// Makes the brokers forget how far a job has published, as they do after some days.
fn lose_receipts(broker: &Broker, prefix: &str) {
    let (admin, id) = (broker.admin(), id_with(broker, prefix));
    wait(admin.delete_groups(&[&id], &AdminOptions::new())).unwrap().remove(0).unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn a_job_that_is_fenced_goes_on_if_no_other_run_has_taken_over() {
    let broker = Broker::shared();
    let (output, folder) = (broker.topic(1, &[]), Folder::with(events("1,a,1 11,a,2")));
    let command = sums(&output, &format!("{OFTEN} -X transactional.id={}", output.name));
    let job = Job::start(&folder, &command);
    output.reaches(&[1]);
    // This raises the producer's epoch, as the brokers do when a transaction times out.
    let id = id_with(&broker, &output.name);
    let producer: BaseProducer = broker.config().set("transactional.id", id).create().unwrap();
    producer.init_transactions(DEADLINE).unwrap();
    append(&folder, "in", &more("21,a,4"));
    job.stop_after(3);
    assert_eq!(output.sums(), [1, 2]);
}

#[test]
#[ignore = "needs a broker"]
fn a_lost_receipt_matters_only_after_a_crash() {
    let broker = Broker::shared();
    let (output, folder) = (broker.topic(1, &[]), Folder::with(events("1,a,1 11,a,2")));
    let command =
        |options| sums(&output, &format!("-X transactional.id={} {options}", output.name));
    Job::start(&folder, &command("--checkpoint state")).stop_after(2);
    lose_receipts(&broker, &output.name);
    append(&folder, "in", &more("21,a,4"));
    Job::start(&folder, &command("--checkpoint state")).stop_after(3);
    assert_eq!(output.sums(), [1, 2]);

    // This is what a crash just before the end of the run would have left.
    fs::remove_file(folder.path("state/published")).unwrap();
    lose_receipts(&broker, &output.name);
    let phrases = ["1 results that may or may not have been", "--delivery at-least-once"];
    folder.run(&command("--checkpoint state")).says(1, &phrases);
    Job::start(&folder, &command("--checkpoint state --delivery at-least-once")).stop_after(3);
    append(&folder, "in", &more("31,a,8"));
    Job::start(&folder, &command("--checkpoint state")).stop_after(4);
    assert_eq!(output.sums(), [1, 2, 2, 4]);
}

#[test]
#[ignore = "needs a broker"]
fn a_frozen_run_is_fenced_and_its_checkpoints_are_refused() {
    let broker = Broker::shared();
    let (output, folder) = (broker.topic(1, &[]), Folder::with(events("1,a,1 11,a,2")));
    Job::start(&folder, &sums(&output, OFTEN)).stop_after(2);
    // The lock on the folder would keep a second run out, as it cannot on another host.
    copy_checkpoints(&folder, "copy");
    append(&folder, "in", &more("12,a,4"));
    let mut frozen = Job::start(&folder, &sums(&output, OFTEN));
    frozen.reaches("rows_read_total", 3);
    signal(&frozen.child, "STOP");

    append(&folder, "in", &more("21,a,8 31,a,0"));
    let successor =
        Job::start(&folder, &sums(&output, "--checkpoint copy --checkpoint-every 10ms"));
    output.reaches(&[1, 6, 8]);
    signal(&frozen.child, "CONT");
    frozen.says("the brokers have fenced this process");
    assert_eq!(frozen.end(), Some(1));
    append(&folder, "in", &more("41,a,0"));
    successor.stop_after(6);

    folder.run(&sums(&output, OFTEN)).says(1, &["the checkpoint is not its latest"]);
    assert_eq!(output.sums(), [1, 6, 8, 0]);
}

#[test]
#[ignore = "needs a broker"]
fn a_damaged_checkpoint_is_not_passed_over() {
    let broker = Broker::shared();
    let (output, folder) = (broker.topic(1, &[]), Folder::with(events("1,a,1")));
    Job::start(&folder, &sums(&output, OFTEN)).stop_after(1);
    append(&folder, "in", &more("11,a,2"));
    Job::start(&folder, &sums(&output, "--checkpoint state")).stop_after(2);
    fs::write(folder.path(&format!("state/checkpoint-{:08}.manifest", folder.latest())), "")
        .unwrap();
    folder.run(&sums(&output, OFTEN)).says(1, &["cannot be rewound"]);
    assert_eq!(output.sums(), [1]);
}

#[test]
#[ignore = "needs a broker"]
fn both_deliveries_outlast_a_restart_of_the_broker() {
    let broker = Broker::alone();
    let start = |options: &str| {
        let (output, folder) = (broker.topic(2, &[]), Folder::with(events("1,a,1 11,a,2")));
        let job = Job::start(&folder, &sums(&output, &format!("{OFTEN} {options}")));
        output.reaches(&[1]);
        (job, output, folder)
    };
    // The last job's records time out in the outage, so it must abort and repeat its transaction.
    let jobs = ["--delivery at-least-once", "", "-X message.timeout.ms=1000"].map(start);
    broker.order("kill");
    for (job, _, folder) in &jobs {
        append(folder, "in", &more("21,a,4"));
        job.says("warning: kafka://");
    }
    broker.order("start");
    for (job, output, folder) in jobs {
        append(&folder, "in", &more("31,a,8"));
        job.stop_after(4);
        assert_eq!(output.sums(), [1, 2, 4]);
    }
}
