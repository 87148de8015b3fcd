//! A job in the command's own words: all that decides what it writes.

use std::fmt::Display;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use transom::checkpoint::Difference;
use transom_io::OutputFormat;

use crate::Error;
use crate::args::{Emit, Firings, JobArgs, show_millis};
use crate::windows::Shape;

/// Names and settings. Checkpoints hold them, so the words must stay as they are. An option that is
/// not given is left out, so that a new one does not make every job another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Description(pub(crate) Vec<(String, String)>);

impl Description {
    pub(crate) fn of(
        shape: &Shape,
        firings: &Firings,
        args: &JobArgs,
        inputs: usize,
    ) -> Result<Self, Error> {
        let mut job = Self::default();
        job.add_shape(shape);
        job.add("the number of inputs", Some(inputs));
        job.list("--key", &args.keys);
        job.list("--agg", &args.aggregates);
        args.reading.describe(&mut job);
        job.add("--max-delay", args.streaming.max_delay.map(show_millis));
        job.add("--allowed-lateness", firings.allowed_lateness.map(show_millis));
        job.add("--early-every", firings.early_every.map(show_millis));
        job.add("--early-count", firings.early_count);
        job.add("--emit", Some(firings.emit()).filter(|emit| *emit != Emit::Final).map(value_name));
        job.flag("--processing-time", args.live.processing_time);
        job.flag("--follow", args.live.follow);
        job.flag("--stop-at-end", args.live.kafka.stop_at_end);
        job.flag("--record-time", args.live.kafka.record_time);
        job.add("--max-ahead", args.live.max_ahead.map(show_millis));
        job.flag("--late", args.streaming.late.is_some());
        job.flag("--bad-rows", args.bad_rows.is_some());
        job.flag("--raw", args.writing.raw);
        job.flag("--plot", args.writing.plot.is_some());
        let format = match args.writing.format()? {
            OutputFormat::Csv => "csv",
            OutputFormat::Tsv => "tsv",
            OutputFormat::JsonLines => "jsonl",
            OutputFormat::Parquet => "parquet",
            OutputFormat::Table => "table",
        };
        job.add("--to", Some(format));
        Ok(job)
    }

    fn add_shape(&mut self, shape: &Shape) {
        let command = match shape {
            Shape::Grid { size, every: None, .. } => format!("tumble {size}"),
            Shape::Grid { size, every: Some(step), .. } => format!("slide {size} --every {step}"),
            Shape::Session { gap, .. } => format!("session {}", show_millis(*gap)),
            Shape::Count { rows } => format!("count {rows}"),
        };
        self.add("the command", Some(command));
        match shape {
            Shape::Grid { grid, .. } => {
                let signed =
                    |millis: i64| "-".repeat((millis < 0).into()) + &show_millis(millis.abs());
                self.add("--offset", grid.offset.filter(|offset| *offset != 0).map(signed));
                let bound = |bound: Option<_>| bound.map_or("set".to_owned(), show_millis);
                self.add("--fill-empty", grid.fill_empty.map(bound));
            }
            Shape::Session { max_length, .. } => {
                self.add("--max-length", max_length.map(show_millis))
            }
            Shape::Count { .. } => {}
        }
    }

    pub(crate) fn add(&mut self, name: &str, setting: Option<impl Display>) {
        self.0.extend(setting.map(|setting| (name.to_owned(), setting.to_string())));
    }

    pub(crate) fn flag(&mut self, name: &str, is_set: bool) {
        self.add(name, is_set.then_some("set"));
    }

    pub(crate) fn list(&mut self, name: &str, settings: &[impl Display]) {
        let quoted = |setting| format!("'{}'", format!("{setting}").replace('\'', "''"));
        let settings: Vec<_> = settings.iter().map(quoted).collect();
        self.add(name, Some(settings.join(" ")).filter(|all| !all.is_empty()));
    }

    /// What has changed since `earlier`, if anything.
    pub(crate) fn changes_since(&self, earlier: &Self) -> Option<String> {
        let changes = Difference::between(&earlier.0, &self.0);
        let changes: Vec<_> = changes.iter().map(Difference::to_string).collect();
        Some(changes.join("; ")).filter(|all| !all.is_empty())
    }
}

/// The word for `value` on the command line.
pub(crate) fn value_name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is hidden").get_name().to_owned()
}
