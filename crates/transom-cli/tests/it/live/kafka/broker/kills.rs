//! A job from topic to topic is killed at random moments, and must still give the batch answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::{Broker, DEADLINE, Topic, eventually};
use crate::Folder;
use crate::live::short;

const JOBS: [&str; 2] = ["session 2s", "slide 4s --every 2s"];
const COLUMNS: &str = "-t t --time-unit ms -k k -a count -a sum(v)";
/// The broker is killed too in one round of so many.
const RESTART_EVERY: u64 = 12;

/// Sends rows at a steady rate until it `is_done`, and returns them.
fn feed(input: &Topic, seed: u64, is_done: &AtomicBool) -> String {
    let mut config = input.broker.config();
    config.set("enable.idempotence", "true").set("message.timeout.ms", "0");
    let producer: BaseProducer = config.create().unwrap();
    let (mut random, mut rows, mut now) = (fastrand::Rng::with_seed(seed), String::new(), 1000);
    while !is_done.load(Ordering::Relaxed) {
        for partition in 0..input.partitions {
            now += 50;
            let (time, key, value) = (now - random.i64(0..1000), random.u8(..100), random.u8(..));
            let row = format!("{{\"t\":{time},\"k\":{key},\"v\":{value}}}\n");
            let record = BaseRecord::<(), _>::to(&input.name).partition(partition).payload(&row);
            producer.send(record).map_err(|(error, _)| error).unwrap();
            rows += &row;
        }
        producer.poll(Duration::from_millis(20));
    }
    producer.flush(DEADLINE).unwrap();
    rows
}

fn survive(broker: &Broker, windows: &str, kills: u64, seed: u64) {
    let (input, output, folder) = (broker.topic(6, &[]), broker.topic(4, &[]), Folder::new());
    let job = format!(
        "{windows} {input} {COLUMNS} --max-delay 1s -o {output} --checkpoint state \
         --checkpoint-every 20ms -q"
    );
    let (mut random, is_done) = (fastrand::Rng::with_seed(seed), AtomicBool::new(false));
    let mut kill = |round| {
        let (count, before) = ([1, 3][random.usize(..2)], folder.latest());
        let mut processes =
            folder.start_all(&format!("{job} --workers {}", random.u8(1..3)), count);
        let mut check = || {
            let has_ended =
                processes.iter_mut().position(|it| it.child().try_wait().unwrap().is_some());
            has_ended.inspect(|&index| panic!("{:?}", processes.remove(index).wait()));
        };
        // Most runs get under way. The others are killed while they recover.
        let restarts = round % RESTART_EVERY == 0;
        if restarts || random.u8(..4) > 0 {
            eventually("the job takes checkpoints", || (check(), folder.latest() > before + 2).1);
        }
        if restarts {
            thread::sleep(Duration::from_millis(random.u64(..200)));
            broker.order("kill");
            broker.order("start");
            let before = folder.latest();
            eventually("the job goes on", || (check(), folder.latest() > before + 2).1);
        }
        thread::sleep(Duration::from_millis(random.u64(..800)));
        check();
        // The survivors have a moment in which to publish without the victim.
        drop(processes.remove(random.usize(..count)));
        thread::sleep(Duration::from_millis(random.u64(..100)));
    };
    let rows = thread::scope(|scope| {
        let feeder = scope.spawn(|| feed(&input, seed, &is_done));
        let kills = scope.spawn(|| (1..=kills).for_each(&mut kill)).join();
        is_done.store(true, Ordering::Relaxed);
        kills.and(feeder.join()).unwrap()
    });
    folder.run_all(&format!("{job} --stop-at-end"), 3);

    let batch = Folder::with(&rows).run(&format!("{windows} in {COLUMNS} --to jsonl")).ok();
    let mut expected = Vec::from_iter(batch.lines().map(short));
    expected.sort();
    let (found, sent) = (output.values(), output.records("read_uncommitted").len());
    assert!(found == expected, "{windows}: {} results in place of {}", found.len(), expected.len());
    println!(
        "{windows}: {kills} kills, {} restarts of the broker, {} rows, {} results, and {} more in aborted transactions",
        kills / RESTART_EVERY,
        rows.lines().count(),
        found.len(),
        sent - found.len()
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_job_that_is_killed_gives_each_result_once() {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let (kills, seed) = (setting("KAFKA_KILLS", 8u64).div_ceil(2), setting("KAFKA_SEED", 1));
    let broker = if kills < RESTART_EVERY { Broker::shared() } else { Broker::alone() };
    (0..).zip(JOBS).for_each(|(index, windows)| survive(&broker, windows, kills, seed * 2 + index));
}
