//! Times two Rust yardsticks on the workloads of docs/performance.md: `peers loop|renoir WORKLOAD [EVENTS [RUNS [SEED]]]`.

mod loops;
mod renoir_jobs;

use std::time::Instant;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Event {
    key: u64,
    time: i64,
    value: i64,
}

#[derive(Default)]
struct Digest {
    firings: u64,
    checksum: u64,
}

impl Digest {
    fn add(&mut self, start: i64, end: i64, count: i64, sum: i64) {
        self.firings += 1;
        self.checksum = self.checksum.wrapping_add(mix((start + 31 * (end + 31 * (count + 31 * sum))) as u64));
    }
}

fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

fn event(index: u64, keys: u64, seed: u64) -> Event {
    let random = mix((seed << 32) + index);
    Event {
        key: (random >> 32) % keys,
        time: (1000 + index / 100 - (random & 0xffff) % 1000) as i64,
        value: ((random >> 16 & 0xffff) % 1000) as i64,
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let number = |at: usize, default: u64| args.get(at).map_or(default, |text| text.parse().expect("a number"));
    let (peer, workload) = (args[1].as_str(), args[2].as_str());
    let keys = match workload {
        "tumble-1k" => 1_000,
        "tumble-1m" => 1_000_000,
        "session" => 100_000,
        _ => 10_000,
    };
    let seed = number(5, 0);
    let events: &'static [Event] = Vec::from_iter((0..number(3, 10_000_000)).map(|i| event(i, keys, seed))).leak();
    let mut digest = Digest::default();
    let mut rates = Vec::new();
    for _ in 0..number(4, 3) {
        let started = Instant::now();
        digest = match (peer, workload) {
            ("loop", "tumble-1k" | "tumble-1m") => loops::tumble(events, 10_000),
            ("loop", "slide-5") => loops::slide(events, 10_000, 2_000),
            ("loop", "slide-60") => loops::slide(events, 60_000, 1_000),
            ("loop", "session") => loops::session(events, 2_000),
            ("loop", "count") => loops::count(events, 100),
            ("renoir", "tumble-1k" | "tumble-1m") => renoir_jobs::slide(events, 10_000, 10_000),
            ("renoir", "slide-5") => renoir_jobs::slide(events, 10_000, 2_000),
            ("renoir", "slide-60") => renoir_jobs::slide(events, 60_000, 1_000),
            ("renoir", "count") => renoir_jobs::count(events, 100),
            _ => panic!("{peer} cannot run {workload}"),
        };
        rates.push((events.len() as f64 / started.elapsed().as_secs_f64()) as u64);
    }
    rates.sort_unstable();
    println!(
        r#"{{"workload":"{workload}","events":{},"events_per_second":{},"firings":{},"checksum":"{:016x}"}}"#,
        events.len(),
        rates[rates.len() / 2],
        digest.firings,
        digest.checksum
    );
}
