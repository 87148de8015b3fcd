//! The status in words.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use transom_io::{TimeWriter, printable};

use super::Figures;

/// How long the line stays away after results were written to its terminal.
const PAUSE: Duration = Duration::from_secs(1);

/// The counts, and the state of time.
pub(super) fn describe(figures: &Figures, zone: &TimeZone) -> [String; 2] {
    let [rate, read, late, open, written] = [
        figures.rows_per_second,
        figures.read,
        figures.late,
        figures.open_windows.unsigned_abs(),
        figures.written,
    ]
    .map(HumanCount);
    let counts =
        format!("{rate} rows/s, {read} read, {late} late, {open} windows open, {written} written");
    let mut time = figures.watermark.map_or("no watermark yet".to_owned(), |watermark| {
        let mut text = b"watermark ".to_vec();
        TimeWriter::new(zone).write(watermark, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    });
    if let Some(input) = figures.held_back_by {
        time += &format!(", held back by {}", printable(&figures.inputs[input]));
    }
    let checkpoint =
        figures.checkpointed_at.map(|at| format!("; checkpoint {}s ago", at.elapsed().as_secs()));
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
    pub(super) fn draw(&self, [counts, time]: [String; 2]) {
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
