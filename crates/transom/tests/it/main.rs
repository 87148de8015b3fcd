//! The library as its users call it. Flink's recorded answers are checked in `transom-harness`.

mod batch_answers;
mod composed_triggers;
mod cumulating_and_rolling;
mod custom_parts;
mod expiry;
mod large_accumulators;
mod limits;
mod lookup;
mod merge_capability;
mod operator;
mod output_watermark;
mod outputs;
mod pipelines;
mod service;
mod sliced_triggers;
mod stream;
mod unused_windows;
mod watermarks;

use std::fmt::{Debug, Display};

use transom::prelude::*;

/// One step of a script for an unkeyed job.
#[derive(Clone, Copy, Debug)]
enum Step {
    /// A value and its time.
    Push(i64, Timestamp),
    Watermark(Timestamp),
    Clock(Timestamp),
    Tick(Timestamp),
    Finish,
}

/// Runs `script`, and writes each firing as `step: window=value timing#index`, each retraction with
/// a minus before the window, and each late element as `step: late value`.
fn run<O>(operator: &mut O, script: &[Step]) -> Vec<String>
where
    O: Operator<Element = i64, Key = (), Window: Display, Output: ToOwned<Owned: Debug>>,
{
    let mut lines = Vec::new();
    for (number, &step) in script.iter().enumerate() {
        let mut out = Collected::default();
        match step {
            Step::Push(value, time) => operator.push(value, time, &mut out),
            Step::Watermark(time) => operator.advance_watermark(time, &mut out),
            Step::Clock(time) => operator.advance_clock(time, &mut out),
            Step::Tick(now) => operator.tick(now, &mut out),
            Step::Finish => operator.finish(&mut out),
        }
        .unwrap();
        for Firing { window, value, timing, index, retraction, .. } in out.firings {
            let sign = if retraction { "-" } else { "" };
            lines.push(format!("{number}: {sign}{window}={value:?} {timing}#{index}"));
        }
        lines.extend(out.late.iter().map(|(value, _)| format!("{number}: late {value}")));
    }
    lines
}

fn sum(total: i64, value: &i64) -> i64 {
    total + value
}
