//! The assigners against their definitions.

#[cfg(feature = "calendar")]
mod calendar;
mod grids;
mod sessions;

use transom_assigner::WindowAssigner;

fn windows<A: WindowAssigner<()>>(assigner: &A, time: i64) -> Vec<A::Window> {
    let mut windows = Vec::new();
    assigner.assign_windows(&(), time, |window| windows.push(window));
    windows
}

/// Checks an assigner's slices and `next_windows` against the windows that it assigns.
fn check_capabilities<A>(assigner: &A, time: i64)
where
    A: transom_assigner::SlicingAssigner<(), Window = transom_core::TimeWindow>,
    A: transom_assigner::RegularAssigner,
{
    let holding = windows(assigner, time);
    if let Some(slice) = assigner.slice_at(time) {
        let numbers = assigner.windows_of(slice);
        assert_eq!(Vec::from_iter(numbers.clone().rev().map(|n| assigner.window(n))), holding);
        for number in numbers.start() - 1..=numbers.end() + 1 {
            assert_eq!(assigner.slices_of(number).contains(&slice), numbers.contains(&number));
        }
    }
    let mut next = Vec::new();
    assigner.next_windows(time, |window| next.push(window));
    match holding.iter().map(|window| window.end).min() {
        Some(end) => assert!(next.iter().all(|it| it.end == end && holding.contains(it))),
        None if next[0].start == i64::MAX || time.unsigned_abs() > 1 << 60 => {}
        None => {
            assert!(next[0].start > time && windows(assigner, next[0].start - 1).is_empty());
            assert_eq!(windows(assigner, next[0].start), next);
        }
    }
    assert!(!next.is_empty());
}
