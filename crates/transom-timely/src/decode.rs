//! Parsing a chunk, and finding the worker of each of its rows.

use crate::checkpoint::KEY_GROUPS;
use crate::feed::Step;
use crate::{Decoded, Events, Job};

/// How many keys are encoded before they are hashed.
const RUN: u32 = 256;

pub(crate) struct Routed<J: Job> {
    pub(crate) decoded: Decoded<J>,
    /// For each worker, its rows, without the rejected ones.
    pub(crate) rows_of: Vec<Vec<u32>>,
}

pub(crate) fn decode<J: Job>(
    job: &J,
    step: Step<J::Chunk, J::Error>,
    workers: usize,
) -> Step<Routed<J>, J::Error> {
    match step {
        Step::Rows { partition, rows } => match job.decode(rows) {
            Ok(decoded) => {
                let mut rows_of = route(&decoded.batch, workers);
                remove(&mut rows_of, &decoded.rejected, |row| *row);
                Step::Rows { partition, rows: Routed { decoded, rows_of } }
            }
            Err(error) => Step::Failed(error),
        },
        Step::Ended { partition } => Step::Ended { partition },
        Step::Tick(tick) => Step::Tick(tick),
        Step::Pause => Step::Pause,
        Step::AllEnded => Step::AllEnded,
        Step::Failed(error) => Step::Failed(error),
    }
}

/// Each worker has a range of key groups, the same that it has in snapshots.
fn route(batch: &impl Events, workers: usize) -> Vec<Vec<u32>> {
    let rows = u32::try_from(batch.times().len()).expect("a batch has fewer than 2^32 rows");
    if workers == 1 {
        return vec![(0..rows).collect()];
    }
    let share = rows as usize / workers * 9 / 8;
    let mut rows_of: Vec<_> = (0..workers).map(|_| Vec::with_capacity(share)).collect();
    // Hashing bytes that were written a moment ago would stall, so keys are encoded in runs.
    let (mut encoded, mut ends) = (Vec::new(), Vec::new());
    for first in (0..rows).step_by(RUN as usize) {
        for row in first..rows.min(first.saturating_add(RUN)) {
            encode_key(batch.key(row as usize), &mut encoded);
            ends.push(encoded.len());
        }
        let mut start = 0;
        for (row, end) in (first..).zip(ends.drain(..)) {
            let group = KEY_GROUPS.group_of(&encoded[start..end]);
            rows_of[KEY_GROUPS.worker_of(group, workers)].push(row);
            start = end;
        }
        encoded.clear();
    }
    rows_of
}

/// Appends what postcard makes of a string of bytes.
#[inline]
fn encode_key(key: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(key.len()) {
        Ok(length @ ..128) => out.push(length),
        _ => out.extend(postcard::to_allocvec(&key.len()).expect("a number can be encoded")),
    }
    out.extend_from_slice(key);
}

/// Takes the `unwanted` rows, which are in order, from each worker's.
pub(crate) fn remove<T>(rows_of: &mut [Vec<u32>], unwanted: &[T], row_of: impl Fn(&T) -> usize) {
    for rows in rows_of.iter_mut().filter(|_| !unwanted.is_empty()) {
        let mut unwanted = unwanted.iter().map(&row_of).peekable();
        rows.retain(|&row| {
            while unwanted.next_if(|&earlier| earlier < row as usize).is_some() {}
            unwanted.peek() != Some(&(row as usize))
        });
    }
}
