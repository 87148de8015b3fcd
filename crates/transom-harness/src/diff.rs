use std::fmt::Debug;

use similar::{Algorithm, ChangeTag, capture_diff_slices};

/// Unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 3;

/// A diff of the two lists. Lines that only `expected` has are marked `-`, and lines that only
/// `actual` has are marked `+`.
pub(crate) fn diff(expected: &[impl Debug], actual: &[impl Debug]) -> String {
    let (expected, actual) = (&lines(expected), &lines(actual));
    let operations = capture_diff_slices(Algorithm::Myers, expected, actual);
    let hunks = similar::group_diff_ops(operations, CONTEXT).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|operation| operation.iter_changes(expected, actual));
        String::from_iter(changes.map(|change| match change.tag() {
            ChangeTag::Equal => format!("  {}\n", change.value()),
            ChangeTag::Delete => format!("- {}\n", change.value()),
            ChangeTag::Insert => format!("+ {}\n", change.value()),
        }))
    });
    let diff = Vec::from_iter(hunks).join("  ...\n");
    if diff.is_empty() {
        format!("  {}\n(unequal, yet printed alike)", actual.join("\n  "))
    } else {
        diff
    }
}

pub(crate) fn lines(rows: &[impl Debug]) -> Vec<String> {
    rows.iter().map(|row| format!("{row:?}")).collect()
}
