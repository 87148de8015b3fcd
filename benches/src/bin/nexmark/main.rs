//! Times Nexmark queries, and prints the same line of JSON for each as `Nexmark.java` does.

mod events;
mod queries;

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use events::Events;

#[derive(Parser)]
struct Arguments {
    /// How many events to make
    count: usize,
    /// Where to write them for Flink
    csv: PathBuf,
}

type Query = fn(&Events, &mut Digest) -> Result<()>;

const QUERIES: [(&str, Query); 6] = [
    ("q5", queries::q5),
    ("q7", queries::q7),
    ("q8", queries::q8),
    ("q11", queries::q11),
    ("q12", queries::q12),
    ("join", queries::join),
];

/// The number of a result's rows, and a checksum that does not depend on their order.
#[derive(Default)]
struct Digest {
    rows: u64,
    checksum: u64,
}

impl Digest {
    fn row<const N: usize>(&mut self, columns: [i64; N]) {
        self.rows(1, columns);
    }

    /// Adds `count` equal rows.
    fn rows<const N: usize>(&mut self, count: u64, columns: [i64; N]) {
        self.rows += count;
        self.checksum = self.checksum.wrapping_add(count.wrapping_mul(hash(columns) as u64));
    }
}

fn hash(numbers: impl IntoIterator<Item = i64>) -> i64 {
    let mix = |hash: u64, number| {
        (hash ^ number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
    };
    numbers.into_iter().fold(1, mix) as i64
}

/// A text as a column of a [`Digest`].
fn text(text: &str) -> i64 {
    hash(text.bytes().map(i64::from))
}

fn main() -> Result<()> {
    let Arguments { count, csv } = Arguments::parse();
    let events = Events::generate(count, BufWriter::new(File::create(csv)?))?;
    for (name, query) in QUERIES {
        // As for Flink, the first run warms up and the second counts.
        query(&events, &mut Digest::default())?;
        let (started, mut digest) = (Instant::now(), Digest::default());
        query(&events, &mut digest)?;
        let (seconds, Digest { rows, checksum }) = (started.elapsed().as_secs_f64(), digest);
        println!(
            r#"{{"query":"{name}","seconds":{seconds},"rows":{rows},"checksum":"{checksum:016x}"}}"#
        );
    }
    Ok(())
}
