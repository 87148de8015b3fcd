//! What a job says at its end: where each row went.

use crate::args::{Firings, JobArgs, show_millis};
use crate::checkpoint::position::{Tally, Totals};
use crate::{Error, tell};

/// Accounts for a job that has finished.
pub(crate) fn conclude(
    tally: &Tally,
    totals: &Totals,
    firings: Firings,
    args: &JobArgs,
) -> Result<(), Error> {
    if !args.quiet {
        tell(&line(tally, totals));
    }
    let &Tally { dropped, most_behind, .. } = tally;
    if dropped > 0 {
        let enough = show_millis(most_behind - firings.allowed_lateness.unwrap_or(0));
        let start_over = args.state.checkpoint.as_ref().map(|folder| {
            format!(". The job has finished, so remove {} to run it again", folder.display())
        });
        return Err(Error::LateRows(format!(
            "late rows were dropped: {dropped}. --max-delay {enough} would have kept all; --late FILE sets them aside{}",
            start_over.unwrap_or_default()
        )));
    }
    Ok(())
}

pub(crate) fn line(tally: &Tally, totals: &Totals) -> String {
    let &Tally { read, late, bad, .. } = tally;
    let &Totals { rows: written, between_windows: between, guarded_cells, .. } = totals;
    let windowed = read - late - bad - between;
    let mut line = format!(
        "{read} rows read = {windowed} windowed + {late} late + {bad} bad + {between} between windows; {written} rows written"
    );
    let notes = [
        (tally.title_lines, "lines skipped above the header"),
        (
            tally.repeated_times,
            "local times that daylight saving repeats, which took the earlier offset",
        ),
        (tally.skipped_times, "local times that daylight saving skips, which moved forward"),
        (guarded_cells, "formulas given an apostrophe (--raw leaves them)"),
    ];
    for (count, note) in notes.into_iter().filter(|(count, _)| *count > 0) {
        line += &format!("; {note}: {count}");
    }
    line
}

/// The line of a job whose workers never reported, so that it is not known what reached a window.
pub(crate) fn partial_line(&Tally { read, late, bad, .. }: &Tally, totals: &Totals) -> String {
    format!("{read} rows read, {late} late, {bad} bad; {} rows written", totals.rows)
}
