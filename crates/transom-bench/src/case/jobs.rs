//! The cases that drive a backend through the operator.

use transom_checkpoint::Snapshots;
use transom_operator::Operator;

use super::{Run, timed};
use crate::events::Digest;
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
    let (mut job, mut stream) = (shape.job(candidate)?, Stream::new(keys, Some(keys)));
    for _ in 0..keys.div_ceil(BATCH) {
        feed(&mut job, &stream.next())?;
    }
    Ok(Box::new(move || {
        let batch = stream.next();
        timed(|| Ok(feed(&mut job, &batch)?.checksum))
    }))
}
