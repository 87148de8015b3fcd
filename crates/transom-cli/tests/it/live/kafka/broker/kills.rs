//! A job from topic to topic is killed at random moments, and must still give the batch answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::{Broker, DEADLINE, Topic, eventually};
use crate::Folder;
use crate::hosts::Process;
use crate::live::short;

const JOBS: [&str; 2] = ["session 2s", "slide 4s --every 2s"];
const COLUMNS: &str = "-t t --time-unit ms -k k -a count -a sum(v)";
/// The broker is killed too in one round of so many.
const RESTART_EVERY: u64 = 15;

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
        producer.poll(Duration::from_millis(50));
    }
    producer.flush(DEADLINE).unwrap();
    rows
}

/// One of the jobs, and its current run.
struct Victim<'a> {
    windows: &'static str,
    command: String,
    output: Topic<'a>,
    folder: Folder,
    processes: Vec<Process>,
}

impl<'a> Victim<'a> {
    fn new(windows: &'static str, input: &Topic<'a>) -> Self {
        let output = input.broker.topic(4, &[]);
        let command = format!(
            "{windows} {input} {COLUMNS} --max-delay 1s -o {output} --checkpoint state \
             --checkpoint-every 20ms -q"
        );
        Self { windows, command, output, folder: Folder::new(), processes: Vec::new() }
    }

    fn assert_is_running(&mut self) {
        let has_ended = |process: &mut Process| process.child().try_wait().unwrap().is_some();
        if let Some(index) = self.processes.iter_mut().position(has_ended) {
            panic!("{}", self.processes.remove(index).wait().err);
        }
    }

    fn await_checkpoint(&mut self) {
        let before = self.folder.latest();
        eventually("the job takes a checkpoint", || {
            self.assert_is_running();
            self.folder.latest() > before
        });
    }

    fn finish(self, rows: &str) {
        let Self { windows, command, output, folder, .. } = self;
        folder.run_all(&format!("{command} --stop-at-end"), 3);
        let batch = Folder::with(rows).run(&format!("{windows} in {COLUMNS} --to jsonl")).ok();
        let mut expected = Vec::from_iter(batch.lines().map(short));
        expected.sort();
        let (found, sent) = (output.values(), output.records("read_uncommitted").len());
        let (results, aborted) = (found.len(), sent - found.len());
        assert!(found == expected, "{windows}: {results} results in place of {}", expected.len());
        println!("{windows}: {results} results, and {aborted} more in aborted transactions");
    }
}

/// Starts each job, and kills it again.
fn round(broker: &Broker, victims: &mut [Victim], restarts: bool, random: &mut fastrand::Rng) {
    for victim in &mut *victims {
        let command = format!("{} --workers {}", victim.command, random.u8(1..3));
        victim.processes = victim.folder.start_all(&command, [1, 3][random.usize(..2)]);
    }
    // Most runs get under way. The others are killed while they recover.
    if restarts || random.u8(..4) > 0 {
        victims.iter_mut().for_each(Victim::await_checkpoint);
    }
    if restarts {
        thread::sleep(Duration::from_millis(random.u64(..200)));
        broker.order("kill");
        broker.order("start");
        victims.iter_mut().for_each(Victim::await_checkpoint);
    }
    for victim in victims {
        thread::sleep(Duration::from_millis(random.u64(..600)));
        victim.assert_is_running();
        drop(victim.processes.remove(random.usize(..victim.processes.len())));
        // The survivors have a moment in which to publish alone.
        thread::sleep(Duration::from_millis(random.u64(..100)));
        victim.processes.clear();
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_job_that_is_killed_gives_each_result_once() {
    let setting = |name, default: u64| env::var(name).map_or(default, |it| it.parse().unwrap());
    let (kills, seed) = (setting("KAFKA_KILLS", 8), setting("KAFKA_SEED", 1));
    let rounds = kills.div_ceil(JOBS.len() as u64);
    let broker = if rounds < RESTART_EVERY { Broker::shared() } else { Broker::alone() };
    let (input, is_done) = (broker.topic(6, &[]), AtomicBool::new(false));
    let mut victims = JOBS.map(|windows| Victim::new(windows, &input));
    let rows = thread::scope(|scope| {
        let feeder = scope.spawn(|| feed(&input, seed, &is_done));
        let killer = scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(seed);
            for number in 1..=rounds {
                round(&broker, &mut victims, number % RESTART_EVERY == 0, &mut random);
                println!("round {number} of {rounds}");
            }
        });
        let outcome = killer.join();
        is_done.store(true, Ordering::Relaxed);
        outcome.and(feeder.join()).unwrap()
    });
    victims.into_iter().for_each(|victim| victim.finish(&rows));
    let (restarts, rows) = (rounds / RESTART_EVERY, rows.lines().count());
    println!("{kills} kills, {restarts} restarts of the broker, {rows} rows");
}
