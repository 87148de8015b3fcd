//! The cases that call a backend directly.

use std::borrow::Cow;

use transom_core::{TimeDomain, Timestamp};
use transom_state::{Backend, Row, Wake};

use super::{Run, timed};
use crate::events::mix;
use crate::job::{BATCH, batches, key};
use crate::{Candidate, Failure};

/// A row with two numbers for each namespace.
type Pairs = Row<u64, (i64, i64)>;

/// A key, and a random number for the change to its row.
type Operation = (u64, u64);

/// Maps a `random` number to a key's number below `keys`.
type Pick = fn(random: u64, keys: u64) -> u64;

pub(super) fn uniform(random: u64, keys: u64) -> u64 {
    random % keys
}

/// Follows Zipf's law, by making the logarithm of the key's number uniform.
pub(super) fn skewed(random: u64, keys: u64) -> u64 {
    let fraction = random as f64 / u64::MAX as f64;
    (((keys + 1) as f64).powf(fraction) as u64).clamp(1, keys) - 1
}

pub(super) fn updates(
    candidate: &impl Candidate,
    keys: u64,
    pick: Pick,
) -> Result<Run<'_>, Failure> {
    run(candidate, keys, pick, |row, _, random| {
        let (count, sum) = row.get_or_insert_with(0, Default::default);
        (*count, *sum) = (*count + 1, *sum + (random % 1000).cast_signed());
        (*sum, None)
    })
}

pub(super) fn merges(candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
    run(candidate, keys, uniform, |row, _, random| {
        if row.get(&1).is_none() {
            row.insert(1, (1, (random % 1000).cast_signed()));
            row.insert(2, (1, 0));
            return (0, None);
        }
        let add =
            |into: &mut (i64, i64), from: (i64, i64)| *into = (into.0 + from.0, into.1 + from.1);
        let target = row.merge_namespaces(0, &[1, 2], add);
        (target.map_or(0, |&mut (_, sum)| sum), None)
    })
}

pub(super) fn timers(candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
    run(candidate, keys, uniform, move |row, now, random| {
        // On average, a timer is due at about the time of its key's next visit.
        let timer = now + 1 + (random % (2 * keys)).cast_signed();
        row.insert(TIMER, (timer, 0));
        (0, Some(timer))
    })
}

/// The namespace whose first number is the time of the row's timer.
const TIMER: u64 = u64::MAX;

/// Calls `change(row, now, random)` once for every key, and then for a batch of keys at each step.
/// `change` returns a number for the checksum, and a wake time. The clock counts operations.
fn run<'a>(
    candidate: &'a impl Candidate,
    keys: u64,
    pick: Pick,
    change: impl Fn(&mut Pairs, Timestamp, u64) -> (i64, Option<Timestamp>) + 'a,
) -> Result<Run<'a>, Failure> {
    let (mut backend, mut now) = (candidate.open::<Pairs>()?, 0);
    let mut apply = move |operations: &[Operation]| -> Result<u64, Failure> {
        let mut checksum = 0i64;
        let key_of = |&(key, _): &Operation| Cow::<u64>::Owned(key);
        backend.update_batch(operations, key_of, |&(_, random), _, row| {
            let (seen, event) = change(row, now, random);
            checksum = checksum.wrapping_add(seen);
            Wake { event, processing: None }
        })?;
        now += operations.len() as Timestamp;
        backend.wake_due(TimeDomain::Event, now, |time, _, row| {
            let timer = row.get(&TIMER).map(|&(timer, _)| timer);
            if timer == Some(time) {
                row.remove(&TIMER);
                checksum = checksum.wrapping_add(time);
            }
            Wake { event: timer.filter(|&timer| timer > time), processing: None }
        })?;
        Ok(checksum.cast_unsigned())
    };
    for numbers in batches(0..keys) {
        apply(&Vec::from_iter(numbers.map(|number| (key(number), mix(!number)))))?;
    }
    let mut randoms = (keys..).map(mix);
    Ok(Box::new(move || {
        let operation = |random| (key(pick(random, keys)), mix(random));
        let operations = Vec::from_iter(randoms.by_ref().take(BATCH as usize).map(operation));
        timed(|| apply(&operations))
    }))
}
