//! The cases that drive a backend through the operator.

use transom_checkpoint::{CheckpointDir, Durable, Snapshots};
use transom_core::AggregateFunction;
use transom_operator::{Operator, Windows};

use super::{Run, timed};
use crate::events::{CountSum, Digest, Event};
use crate::job::{BATCH, Job, LENGTH, Stream, feed, open_windows};
use crate::{Candidate, Failure, Shape};

fn filled(candidate: &impl Candidate, keys: u64) -> Result<Job, Failure> {
    let mut job = Shape::Tumbling.job(candidate)?;
    open_windows(&mut job, 0..keys, 0).map(|()| job)
}

pub(super) fn mass_firing(candidate: &impl Candidate, keys: u64) -> Run<'_> {
    Box::new(move || {
        let (mut job, mut digest) = (filled(candidate, keys)?, Digest::default());
        let (time, ()) = timed(|| Ok(job.advance_watermark(LENGTH, &mut digest)?))?;
        Ok((time, digest.checksum))
    })
}

pub(super) fn snapshot(candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
    let (mut job, snapshots) = (filled(candidate, keys)?, Snapshots::default());
    Ok(Box::new(move || {
        let (time, bytes) = timed(|| Ok(snapshots.to_vec(&mut job)?))?;
        // Each backend writes rows in its own order, so the checksum is taken from the restored
        // operator and not from the bytes.
        let restored = snapshots.restore(Shape::Tumbling.job(&crate::Heap)?, [&bytes[..]])?;
        Ok((time, restored.counters().open_windows))
    }))
}

pub(super) fn restore(candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
    let snapshots = Snapshots::default();
    let bytes = snapshots.to_vec(&mut filled(&crate::Heap, keys)?)?;
    Ok(Box::new(move || {
        let empty = Shape::Tumbling.job(candidate)?;
        let (time, job) = timed(|| Ok(snapshots.restore(empty, [&bytes[..]])?))?;
        Ok((time, job.counters().open_windows))
    }))
}

pub(super) fn stream(
    candidate: &impl Candidate,
    keys: u64,
    shape: Shape,
) -> Result<Run<'_>, Failure> {
    let mut stream = Stream::new(keys, Some(keys));
    steady(shape.job(candidate)?, keys, move || stream.next())
}

pub(super) fn buffered(candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
    let job = Windows::tumbling(LENGTH).key_by(|event: &Event| event.key).buffer();
    let job = job.apply(|_, _, events| CountSum.accumulate(events));
    let mut stream = Stream::new(keys, Some(keys.div_ceil(100)));
    steady(job.build_with(candidate.open()?)?.boxed_durable(), keys, move || stream.next())
}

pub(super) fn hot_key(candidate: &impl Candidate, windows: u64) -> Result<Run<'_>, Failure> {
    let mut numbers = 0..;
    let next = move || {
        let event = |number: i64| Event { key: 0, time: number * LENGTH, value: number % 1000 };
        let events = Vec::from_iter(numbers.by_ref().take(BATCH as usize).map(event));
        (events, (numbers.start - windows.cast_signed()) * LENGTH - 1)
    };
    steady(Shape::Tumbling.job(candidate)?, windows, next)
}

/// Fills `job` with so many `events` of the batches that `next` gives, and times each later batch.
fn steady<'a>(
    mut job: Job,
    events: u64,
    mut next: impl FnMut() -> (Vec<Event>, i64) + 'a,
) -> Result<Run<'a>, Failure> {
    for _ in 0..events.div_ceil(BATCH) {
        feed(&mut job, &next())?;
    }
    Ok(Box::new(move || {
        let batch = next();
        timed(|| Ok(feed(&mut job, &batch)?.checksum))
    }))
}

/// Only the pause of the job is timed, and not the commit, which can go on in the background.
pub(super) fn checkpoint(candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
    let (mut job, path) = (filled(candidate, keys)?, tempfile::tempdir()?);
    let mut directory = CheckpointDir::open(&path)?;
    let mut save = move |job: &mut Job| {
        // The directory must last as long as this closure.
        let _ = &path;
        let mut part = directory.begin().create("job")?;
        let (time, ()) = timed(|| Ok(Snapshots::default().save(job, &mut part)?))?;
        directory.commit(vec![part], &())?;
        Ok::<_, Failure>((time, job.counters().elements))
    };
    save(&mut job)?;
    let (changed, mut first) = (keys.div_ceil(100), 0);
    Ok(Box::new(move || {
        first = (first + changed) % (keys - changed + 1);
        open_windows(&mut job, first..first + changed, 0)?;
        save(&mut job)
    }))
}
