//! Searching a sorted deque in which most searches are for the newest entries.

use std::cmp::Ordering;
use std::collections::VecDeque;

use crate::prefetch_address;

/// Where `namespace` is, or where it would go. Most searches are for one of the newest two.
#[inline(always)]
pub(super) fn search<N: Ord, S>(few: &VecDeque<(N, S)>, namespace: &N) -> Result<usize, usize> {
    let newest = few.len().wrapping_sub(1);
    let at = newest.wrapping_sub(usize::from(*namespace < few[newest].0));
    match few.get(at).map(|(other, _)| other.cmp(namespace)) {
        Some(Ordering::Equal) => Ok(at),
        Some(Ordering::Less) => Err(at + 1),
        _ => search_back(few, namespace),
    }
}

/// This many of the newest entries are searched linearly.
const NEAR: usize = 12;

/// An exponential search from the newest end, which stays in recently used memory.
#[inline(never)]
pub(super) fn search_back<N: Ord, S>(
    few: &VecDeque<(N, S)>,
    namespace: &N,
) -> Result<usize, usize> {
    let (older, newer) = few.as_slices();
    let in_newer = newer.first().is_some_and(|(first, _)| first <= namespace);
    let (entries, skipped) = if in_newer { (newer, older.len()) } else { (older, 0) };
    let near = entries.len().saturating_sub(NEAR);
    if let Some(at) = entries[near..].iter().rposition(|(other, _)| other <= namespace) {
        let is_found = entries[near + at].0 == *namespace;
        return if is_found { Ok(skipped + near + at) } else { Err(skipped + near + at + 1) };
    }
    let (entries, mut reach) = (&entries[..near], NEAR);
    while reach < entries.len() && entries[entries.len() - reach].0 > *namespace {
        reach *= 4;
    }
    let from = entries.len().saturating_sub(reach);
    let found = entries[from..].binary_search_by(|(other, _)| other.cmp(namespace));
    found.map(|at| skipped + from + at).map_err(|at| skipped + from + at)
}

/// How many searches take their steps in turn.
const AT_ONCE: usize = 32;

/// Visits the state of each of `namespaces`. In a long deque, each step of a search misses the cache, so
/// many searches run at once and their misses overlap.
pub(super) fn search_all<N: Ord, S>(
    few: &VecDeque<(N, S)>,
    namespaces: &[&N],
    mut visit: impl FnMut(&N, Option<&S>),
) {
    for namespaces in namespaces.chunks(AT_ONCE) {
        let (mut starts, mut len) = ([0; AT_ONCE], few.len());
        while len > 1 {
            let half = len / 2;
            len -= half;
            for (start, namespace) in starts.iter_mut().zip(namespaces) {
                *start += usize::from(few[*start + half].0 <= **namespace) * half;
                prefetch_address(&few[*start + len / 2].0);
            }
        }
        for (at, &namespace) in starts.into_iter().zip(namespaces) {
            let (other, state) = &few[at];
            visit(namespace, (other == namespace).then_some(state));
        }
    }
}
