//! What a checkpoint writes, and how long it stops the job, when 1% of many open windows change.
//!
//! `cargo bench --package transom-checkpoint --bench incremental [-- [SHAPE] [ROUNDS]]` takes
//! checkpoints of 10 million windows. There are 120 by default, so that merges run beside some.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use transom_aggregate::{Count, Project, Sum};
use transom_checkpoint::{BackgroundCommits, Checkpoint, CheckpointDir, Snapshots};
use transom_operator::{Collected, Operator, Windows};

/// A key, and the number of its window.
type Event = (u64, i64);

/// Which windows a round changes.
#[derive(Clone, Copy, PartialEq)]
enum Changes {
    /// Any. The windows were opened in order.
    Random,
    /// Any. The windows were opened in random order, so long rows are trees.
    Shuffled,
    /// New ones, as when a file is read without a watermark.
    Newest,
}

/// Each shape's name, and how many keys its windows belong to at the full size.
const SHAPES: [(&str, u64, Changes); 6] = [
    ("many-keys", 10_000_000, Changes::Random),
    ("some-keys", 100_000, Changes::Random),
    ("few-keys", 100, Changes::Random),
    ("few-keys-shuffled", 100, Changes::Shuffled),
    ("few-keys-growing", 100, Changes::Newest),
    ("short-rows", 1_000_000, Changes::Random),
];

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    // `cargo test` runs this too, without the flag.
    let is_full_size = arguments.iter().any(|it| it == "--bench");
    let (windows, rounds) = if is_full_size { (10_000_000, 120) } else { (10_000, 3) };
    let rounds = arguments.iter().find_map(|it| it.parse().ok()).unwrap_or(rounds).max(1);
    let only = arguments.iter().find(|it| it.starts_with(char::is_alphabetic));
    println!(
        "| Shape | Keys | Whole, MB | Its pause, ms | Changes | With merges | Pause, ms | Longest | Restore, s |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (name, keys, changes) in SHAPES.into_iter().filter(|it| only.is_none_or(|n| n == it.0)) {
        let keys = (keys * windows / 10_000_000).max(1);
        println!("| `{name}` | {keys} | {} |", measure(keys, windows, changes, rounds)?);
    }
    Ok(())
}

fn measure(
    keys: u64,
    windows: u64,
    changes: Changes,
    rounds: u64,
) -> Result<String, Box<dyn Error>> {
    let job = || {
        let windows = Windows::tumbling(1000).key_by(|event: &Event| event.0);
        windows.aggregate((Count, Sum.of(|event: &Event| event.1))).build()
    };
    let event = |window: u64| (window % keys, (window / keys) as i64);
    let time = |event: &Event| 1_800_000_000_000 + 1000 * event.1;
    let (mut operator, mut random) = (job()?, fastrand::Rng::with_seed(1));
    let mut events = Vec::from_iter((0..windows).map(event));
    if changes == Changes::Shuffled {
        random.shuffle(&mut events);
    }
    operator.push_batch(&events, time, &mut Collected::default())?;

    let (path, snapshots) = (tempfile::tempdir()?, Snapshots::default());
    let mut commits = BackgroundCommits::new(CheckpointDir::open(&path)?);
    let (mut pauses, mut sizes, mut files) = (Vec::new(), Vec::new(), BTreeMap::new());
    for round in 0..=rounds {
        let start = Instant::now();
        let mut part = commits.begin().create("state")?;
        snapshots.save(&mut operator, &mut part)?;
        commits.commit(vec![part], &round, || Ok(()))?;
        pauses.push(start.elapsed());
        commits.wait()?;
        files.append(&mut sizes_in(path.path())?);
        sizes.push(files[&format!("checkpoint-{:08}.state", round + 1)]);

        events.clear();
        events.extend((0..windows / 100).map(|index| match changes {
            Changes::Newest => event(windows + round * windows / 100 + index),
            _ => event(random.u64(..windows)),
        }));
        operator.push_batch(&events, time, &mut Collected::default())?;
    }
    drop((commits, operator));

    let start = Instant::now();
    let latest = Checkpoint::latest_in(&path)?.ok_or("no checkpoint")?;
    let restored = snapshots.restore(job()?, [latest.open("state")?])?;
    let restore = start.elapsed().as_secs_f64();
    assert_eq!(restored.counters().elements, windows + rounds * (windows / 100));

    let (whole, whole_pause) = (sizes.remove(0), pauses.remove(0));
    let percent = |bytes: u64| 100.0 * bytes as f64 / whole as f64;
    let millis = |pause: Duration| pause.as_secs_f64() * 1000.0;
    pauses.sort();
    Ok(format!(
        "{:.0} | {:.0} | {:.2}% | {:.2}% | {:.0} | {:.0} | {restore:.1}",
        whole as f64 / 1e6,
        millis(whole_pause),
        percent(sizes.into_iter().max().unwrap_or(0)),
        percent((files.values().sum::<u64>() - whole) / rounds),
        millis(pauses[pauses.len() / 2]),
        millis(pauses[pauses.len() - 1]),
    ))
}

fn sizes_in(directory: &Path) -> std::io::Result<BTreeMap<String, u64>> {
    let size = |file: std::io::Result<std::fs::DirEntry>| {
        let file = file?;
        Ok((file.file_name().to_string_lossy().into_owned(), file.metadata()?.len()))
    };
    directory.read_dir()?.map(size).collect()
}
