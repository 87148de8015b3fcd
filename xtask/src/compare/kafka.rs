//! The command against Kafka Streams, from topic to topic on one broker.

use std::path::PathBuf;

use anyhow::Context;
use xshell::{Shell, cmd};

use super::Options;
use crate::kafka::broker::{self, Broker};

const ALL: &str = "kafka";
const JOBS: [&str; 3] = ["kafka-tumble", "kafka-session", "kafka-latency"];

pub(super) fn knows(job: &str) -> bool {
    job == ALL || JOBS.contains(&job)
}

pub(super) fn compare(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let jobs = Vec::from_iter(JOBS.iter().filter(|job| options.wants(ALL) || options.wants(job)));
    if jobs.is_empty() {
        return Ok(());
    }
    let (jars, scratch) = (broker::jars(sh)?, sh.create_temp_dir()?);
    let folder = scratch.path();
    let class_path = std::env::join_paths(std::env::split_paths(&jars).chain([folder.into()]))?;
    let _class_path = sh.push_env("CLASSPATH", class_path);
    let sources = sh.read_dir("benches/peers/kafka")?;
    let compile = cmd!(sh, "javac -proc:none -d {folder} {sources...}");
    compile.quiet().run().context("Kafka Streams needs the Java compiler, javac")?;
    let transom = options.transom.clone().map_or_else(|| build(sh), Ok)?;

    let mut broker = Broker::format(sh, jars)?;
    broker.start()?;
    let address = broker.address().to_string();
    let numbers =
        [options.events, options.rounds.into(), options.seed.unwrap_or(0)].map(|it| it.to_string());
    let java = cmd!(sh, "java -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=error");
    let compare = java.args(["Compare", &address]).args([&transom, folder]).args(numbers);
    Ok(compare.args(jobs).quiet().run()?)
}

fn build(sh: &Shell) -> anyhow::Result<PathBuf> {
    cmd!(sh, "cargo build --quiet --release --package transom-cli --features kafka")
        .quiet()
        .run()?;
    Ok(crate::peers::target(sh).join("release/transom"))
}
