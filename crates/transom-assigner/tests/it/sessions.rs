//! Checks the shortcut `prolong` against the definition of sessions.

use transom_assigner::{MergingAssigner, Session};
use transom_core::TimeWindow;

#[test]
fn a_session_is_prolonged_by_exactly_the_windows_that_merge_and_leave_its_start() {
    let sessions = Session::new(1).unwrap();
    let times = [i64::MIN, i64::MIN + 1, -1, 0, 1, 2, i64::MAX - 1, i64::MAX];
    let pairs = times.iter().flat_map(|&start| times.map(|end| TimeWindow::new(start, end)));
    let windows = Vec::from_iter(pairs.filter(|window| window.start <= window.end));
    for &open in &windows {
        for &new in &windows {
            let prolonged = MergingAssigner::<()>::prolong(&sessions, &open, &new);
            let merged = MergingAssigner::<()>::merge_windows(&sessions, &open, &new);
            assert_eq!(prolonged, merged.filter(|it| it.start == open.start), "{open} and {new}");
        }
    }
}
