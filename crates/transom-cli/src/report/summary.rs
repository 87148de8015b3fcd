//! What a job says at its end: where each row went.

use transom_query::{Counts, Query, RunOptions, show_millis};

use crate::error::Error;

/// Fails a finished job that has dropped late rows.
pub(crate) fn refuse_dropped_rows(
    counts: &Counts,
    query: &Query,
    options: &RunOptions,
) -> Result<(), Error> {
    if counts.dropped == 0 {
        return Ok(());
    }
    let enough =
        show_millis(counts.most_behind - query.spec().firings.allowed_lateness.unwrap_or(0));
    let start_over = options.checkpoint.as_ref().map(|checkpoint| {
        format!(
            ". The job has finished, so remove {} to run it again",
            checkpoint.directory.display()
        )
    });
    Err(Error::LateRows(format!(
        "late rows were dropped: {}. --max-delay {enough} would have kept all; --late FILE sets them aside{}",
        counts.dropped,
        start_over.unwrap_or_default()
    )))
}

pub(crate) fn line(counts: &Counts) -> String {
    let (windowed, &Counts { read, late, bad, between_windows, written, .. }) =
        (counts.windowed(), counts);
    let filtered = (counts.filtered > 0).then(|| format!(" + {} filtered", counts.filtered));
    let filtered = filtered.unwrap_or_default();
    let mut line = format!(
        "{read} rows read = {windowed} windowed{filtered} + {late} late + {bad} bad + {between_windows} between windows; {written} rows written"
    );
    let notes = [
        (counts.tombstones, "tombstones skipped"),
        (counts.title_lines, "lines skipped above the header"),
        (
            counts.repeated_times,
            "local times that daylight saving repeats, which took the earlier offset",
        ),
        (counts.skipped_times, "local times that daylight saving skips, which moved forward"),
        (counts.guarded_cells, "formulas given an apostrophe (--raw leaves them)"),
    ];
    for (count, note) in notes.into_iter().filter(|(count, _)| *count > 0) {
        line += &format!("; {note}: {count}");
    }
    line
}

/// The line of a job whose workers never reported, so that it is not known what reached a window.
pub(crate) fn partial_line(&Counts { read, late, bad, written, .. }: &Counts) -> String {
    format!("{read} rows read, {late} late, {bad} bad; {written} rows written")
}
