//! Parsing a chunk, and finding the worker of each of its rows.

use xxhash_rust::xxh3::xxh3_64;

use crate::feed::Step;
use crate::{Decoded, Events, Job};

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
        Step::AllEnded => Step::AllEnded,
        Step::Failed(error) => Step::Failed(error),
    }
}

/// Each worker owns one range of a hash that is the same on every machine.
fn route(batch: &impl Events, workers: usize) -> Vec<Vec<u32>> {
    let rows = u32::try_from(batch.times().len()).expect("a batch has fewer than 2^32 rows");
    if workers == 1 {
        return vec![(0..rows).collect()];
    }
    let share = rows as usize / workers * 9 / 8;
    let mut rows_of: Vec<_> = (0..workers).map(|_| Vec::with_capacity(share)).collect();
    for row in 0..rows {
        let hash = xxh3_64(batch.key(row as usize));
        rows_of[(((hash >> 32) * workers as u64) >> 32) as usize].push(row);
    }
    rows_of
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
