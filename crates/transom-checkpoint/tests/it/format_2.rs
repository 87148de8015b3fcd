//! The checkpoint in `tests/format-2`. It has a part for each job, and most parts are a whole snapshot
//! and then its changes. Those files are never written again.

use std::fs;

use transom_checkpoint::{CheckpointDir, Durable, Snapshots};
use transom_operator::join::{IntervalJoin, Side};
use transom_operator::process::Process;
use transom_operator::{Counters, Operator};

use crate::incremental::{self, Totals};
use crate::snapshot::{self, Event, Job, Out};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn jobs() -> Result<Vec<Job>> {
    let mut jobs = Vec::from_iter((0..=10).map(incremental::job));
    jobs.extend([snapshot::job(7)?, snapshot::job(8)?]);
    let product =
        |a: Option<&Event>, b: Option<&Event>| a.map_or(-1, |it| it.1) * b.map_or(-1000, |it| it.1);
    let join = IntervalJoin::between(-9, 30).full_outer(product).key_by_each(|it| it.0, |it| it.0);
    let totals = Process::new(Totals).key_by(|event: &Event| event.0).build()?;
    let sides = totals.then_per_key(join.build()?, |it| match (*it.key, *it.value) {
        event if event.1 % 2 == 0 => Side::Left(event),
        event => Side::Right(event),
    });
    let sums = incremental::job(0);
    jobs.push(sides.then_per_key(sums, |it| (*it.key, *it.value)).boxed_durable());
    Ok(jobs)
}

/// The first round gives key 0 a long row. The second changes some of its windows, and closes others.
fn run_round(job: &mut Job, round: i64) -> Result {
    let mut out = Out::default();
    for n in 0..[150, 12][round as usize] {
        let key = if n % 5 == 0 { 1 + n % 4 } else { 0 };
        job.push((key as u8, 2 + n % 7), 40 * round + n * (7 + 30 * round), &mut out)?;
    }
    job.advance_watermark(35 * round, &mut out)?;
    Ok(job.advance_clock(5 * round, &mut out)?)
}

fn finish(mut job: Job) -> Result<(Out, Counters)> {
    let mut out = Out::default();
    (0..5).try_for_each(|key| job.push((key, 100), 60, &mut out))?;
    job.finish(&mut out)?;
    out.firings.sort_by_key(|firing| firing.key);
    Ok((out, job.counters()))
}

#[test]
fn a_checkpoint_of_format_2_still_opens() -> Result {
    let copy = tempfile::tempdir()?;
    for file in fs::read_dir("tests/format-2")? {
        let file = file?;
        fs::copy(file.path(), copy.path().join(file.file_name()))?;
    }
    let directory = CheckpointDir::open(&copy)?;
    let stored = directory.latest()?.ok_or("no checkpoint")?;
    for (number, (new, mut expected)) in jobs()?.into_iter().zip(jobs()?).enumerate() {
        let part = format!("job-{number}");
        let restored = Snapshots::default().restore(new, [stored.open(&part)?])?;
        (0..2).try_for_each(|round| run_round(&mut expected, round))?;
        assert_eq!(finish(restored)?, finish(expected)?, "{part}");
    }
    Ok(())
}
