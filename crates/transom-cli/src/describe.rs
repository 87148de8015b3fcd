//! A job in the command's own words: all that decides what it writes.

use std::fmt::Display;
use std::num::NonZeroU64;

use clap::{Args, FromArgMatches, ValueEnum};
use serde::{Deserialize, Serialize};
use transom::checkpoint::Difference;
use transom_io::OutputFormat;

use crate::Error;
use crate::args::{Emit, Firings, JobArgs, Reading, show_millis};
use crate::windows::Shape;

/// The options that have no say in what the windows hold so far. A resumed job may change them.
const MAY_CHANGE: [&str; 8] = [
    "--advance-when-quiet",
    "--bad-rows",
    "--follow",
    "--idle-after",
    "--late",
    "--max-ahead",
    "--raw",
    "--stop-at-end",
];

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
        let show = |length: NonZeroU64| show_millis(length.get().cast_signed());
        job.add("--idle-after", args.live.idle_after.map(show));
        job.add("--advance-when-quiet", args.live.advance_when_quiet.map(show));
        job.flag("--late", args.streaming.late.is_some());
        job.flag("--bad-rows", args.bad_rows.is_some());
        job.flag("--raw", args.writing.raw);
        job.flag("--plot", args.writing.plot.is_some());
        let format = match args.writing.format()? {
            OutputFormat::Csv => "csv",
            OutputFormat::Tsv => "tsv",
            OutputFormat::JsonLines => "jsonl",
            OutputFormat::Parquet => "parquet",
            OutputFormat::Arrow => "arrow",
            OutputFormat::ArrowStream => "arrows",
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

    /// The settings of a [`list`](Self::list), without their quotes.
    fn split(list: &str) -> Vec<String> {
        let (mut settings, mut characters) = (Vec::new(), list.chars().peekable());
        while characters.any(|opening| opening == '\'') {
            let setting = std::iter::from_fn(|| match characters.next()? {
                '\'' => characters.next_if_eq(&'\''),
                other => Some(other),
            });
            settings.push(setting.collect());
        }
        settings
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, setting)| setting.as_str())
    }

    /// The options that said how the job's inputs are written, if this release can parse them.
    pub(crate) fn reading(&self) -> Option<Reading> {
        let mut arguments = Vec::new();
        for (name, setting) in self.0.iter().filter(|(name, _)| is_of_reading(name)) {
            match name.as_str() {
                "--no-quotes" | "--quotes" => arguments.push(name.clone()),
                "--null" => {
                    arguments.extend(Self::split(setting).iter().map(|it| format!("{name}={it}")))
                }
                _ => arguments.push(format!("{name}={setting}")),
            }
        }
        let matches = reading_command().try_get_matches_from(arguments).ok()?;
        Reading::from_arg_matches(&matches).ok()
    }

    /// What has changed since `earlier`.
    pub(crate) fn changes_since(&self, earlier: &Self) -> Changes {
        let mut changes = Changes::default();
        for change in Difference::between(&earlier.0, &self.0) {
            let is_in_both = change.stored.is_some() && change.current.is_some();
            match change.name.as_str() {
                name if MAY_CHANGE.contains(&name) => {}
                "--max-delay" if is_in_both => {}
                // The zone also places the windows.
                name if name != "--tz" && is_of_reading(name) => {
                    changes.of_reading.push(change.to_string())
                }
                _ => changes.of_windows.push(change.to_string()),
            }
        }
        changes
    }
}

/// The differences between two jobs, in words, other than those that never keep a job from resuming.
#[derive(Default)]
pub(crate) struct Changes {
    /// These make it another job.
    pub(crate) of_windows: Vec<String>,
    /// These are harmless if they read the rows so far alike.
    pub(crate) of_reading: Vec<String>,
}

fn reading_command() -> clap::Command {
    Reading::augment_args(clap::Command::new("").no_binary_name(true))
}

fn is_of_reading(name: &str) -> bool {
    let is_named = |option: &clap::Arg| {
        option.get_long().is_some_and(|it| name.strip_prefix("--") == Some(it))
    };
    reading_command().get_arguments().any(is_named)
}

/// The word for `value` on the command line.
pub(crate) fn value_name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is hidden").get_name().to_owned()
}
