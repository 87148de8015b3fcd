//! The status in words.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use transom_io::{TimeWriter, printable};

use super::status::{Figures, Status};

/// How long the line stays away after results were written to its terminal.
const PAUSE: Duration = Duration::from_secs(1);

/// The counts, and the state of time.
pub(crate) fn describe(status: &Status, zone: &TimeZone) -> [String; 2] {
    let Figures { progress, checkpointed_at, rows_per_second } = *status.figures.lock();
    let (counts, open) = (progress.counts, status.gauges.open_windows());
    let [rate, read, late, open, written] =
        [rows_per_second, counts.read, counts.late, open, counts.written].map(HumanCount);
    let counts =
        format!("{rate} rows/s, {read} read, {late} late, {open} windows open, {written} written");
    let mut time = progress.watermark.map_or("no watermark yet".to_owned(), |watermark| {
        format!("watermark {}", TimeWriter::new(zone).format(watermark))
    });
    if let Some(input) = progress
        .held_back_by
        .and_then(|index| status.gauges.inputs().into_iter().nth(index).map(|input| input.name))
    {
        time += &format!(", held back by {}", printable(&input));
    }
    let checkpoint =
        checkpointed_at.map(|at| format!("; checkpoint {}s ago", at.elapsed().as_secs()));
    [counts + &checkpoint.unwrap_or_default(), time]
}

/// The status of a stream, kept up to date at the foot of a terminal.
#[derive(Default)]
pub(crate) struct StatusLine(Mutex<State>);

#[derive(Default)]
struct State {
    shown: Option<ProgressBar>,
    hidden_at: Option<Instant>,
    is_finished: bool,
}

impl StatusLine {
    pub(crate) fn draw(&self, [counts, time]: [String; 2]) {
        let mut state = self.0.lock();
        if !state.is_finished && state.hidden_at.is_none_or(|at| at.elapsed() >= PAUSE) {
            let style = || {
                ProgressStyle::with_template("{spinner} {prefix}\n  {msg}")
                    .expect("the template is valid")
            };
            let bar =
                state.shown.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style()));
            bar.set_prefix(counts);
            bar.set_message(time);
            bar.tick();
        }
    }

    /// Leaves the terminal to others: for a moment, or for good.
    pub(crate) fn hide(&self, for_good: bool) {
        let mut state = self.0.lock();
        state.shown.take().inspect(|bar| bar.finish_and_clear());
        state.hidden_at = Some(Instant::now());
        state.is_finished |= for_good;
    }
}
