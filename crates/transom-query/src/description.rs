//! A job as a list of named settings, by which checkpoints and other processes recognize it.

use std::fmt::Display;
use std::num::NonZeroU64;

use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use transom::checkpoint::Difference;
use transom_io::OutputFormat;

use crate::aggregate::ShortForm;
use crate::length::{Length, show_millis};
use crate::options::RunOptions;
use crate::reading::Reading;
use crate::spec::{Emit, Fill, Grid, QuerySpec, Steps, WindowSpec};

/// The settings that have no say in what the windows hold so far. A resumed job may change them.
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

/// Names and values. Checkpoints hold them, so the words must stay as they are, dashes included. A
/// setting that is not given is left out, so that a new setting does not change every job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Description(pub(crate) Vec<(String, String)>);

impl Description {
    pub(crate) fn of(
        spec: &QuerySpec,
        options: &RunOptions,
        inputs: usize,
        format: OutputFormat,
    ) -> Self {
        let (mut job, firings) = (Self::default(), &spec.firings);
        job.add_windows(spec.windows);
        job.add("the number of inputs", Some(inputs));
        job.list("--key", &spec.keys);
        let spelled =
            |text: &String| ShortForm::parse(text).map_or(text.clone(), |it| it.to_string());
        job.list("--agg", &Vec::from_iter(spec.aggregates.iter().map(spelled)));
        job.add("--where", spec.filter.as_ref());
        job.add("--having", spec.having.as_ref());
        job.add("--top", spec.top.as_ref().map(|top| top.keys));
        job.add("--by", spec.top.as_ref().and_then(|top| top.by.as_ref()));
        job.add_reading(&spec.reading);
        job.add("--max-delay", spec.max_delay.map(show_millis));
        job.add("--allowed-lateness", firings.allowed_lateness.map(show_millis));
        job.add("--early-every", firings.early_every.map(show_millis));
        job.add("--early-count", firings.early_count);
        job.add("--emit", Some(firings.emit()).filter(|emit| *emit != Emit::Final));
        job.flag("--processing-time", spec.processing_time);
        job.flag("--follow", options.follow);
        job.flag("--stop-at-end", options.kafka.stop_at_end);
        job.flag("--record-time", options.kafka.record_time);
        job.add("--max-ahead", spec.max_ahead.map(show_millis));
        let show = |length: NonZeroU64| show_millis(length.get().cast_signed());
        job.add("--idle-after", spec.idle_after.map(show));
        job.add("--advance-when-quiet", spec.advance_when_quiet.map(show));
        job.flag("--late", options.late.is_some());
        job.flag("--bad-rows", options.bad_rows.is_some());
        job.flag("--raw", options.raw);
        job.flag("--plot", options.plot.is_some());
        let format = match format {
            OutputFormat::Csv => "csv",
            OutputFormat::Tsv => "tsv",
            OutputFormat::JsonLines => "jsonl",
            OutputFormat::Parquet => "parquet",
            OutputFormat::Arrow => "arrow",
            OutputFormat::ArrowStream => "arrows",
            OutputFormat::Table => "table",
        };
        job.add("--to", Some(format));
        job
    }

    fn add_windows(&mut self, windows: WindowSpec) {
        let command = match windows {
            WindowSpec::Grid(Grid { size, steps, .. }) => match steps {
                Steps::Tumble => format!("tumble {size}"),
                Steps::Slide(step) => format!("slide {size} --every {step}"),
                Steps::Cumulate(step) => format!("cumulate {size} --every {step}"),
            },
            WindowSpec::Rolling(size) => format!("rolling {}", show_millis(size)),
            WindowSpec::Session { gap, .. } => format!("session {}", show_millis(gap)),
            WindowSpec::Count(rows) => format!("count {rows}"),
        };
        self.add("the command", Some(command));
        match windows {
            WindowSpec::Grid(Grid { offset, fill, repeats_previous, .. }) => {
                let shown = match (offset, offset.roughly()) {
                    (Length::Months(_), _) => offset.to_string(),
                    (_, millis @ ..0) => format!("-{}", show_millis(-millis)),
                    (_, millis) => show_millis(millis),
                };
                self.add("--offset", (offset.roughly() != 0).then_some(shown));
                match fill {
                    Fill::None => {}
                    Fill::Gaps => self.flag("--fill-empty", true),
                    Fill::For(bound) => self.add("--fill-empty", Some(show_millis(bound))),
                    Fill::All => self.add("--fill-empty", Some("all")),
                }
                self.add("--fill", repeats_previous.then_some("previous"));
            }
            WindowSpec::Session { max_length, .. } => {
                self.add("--max-length", max_length.map(show_millis))
            }
            WindowSpec::Count(_) | WindowSpec::Rolling(_) => {}
        }
    }

    fn add_reading(&mut self, reading: &Reading) {
        self.add("--time", reading.time.as_ref());
        self.add("the second --time", reading.time_of_day.as_ref());
        self.add("--year", reading.year);
        self.add("--tz", reading.zone().iana_name().filter(|name| *name != "UTC"));
        self.add("--time-format", reading.time_format.as_ref());
        self.add("--time-unit", reading.time_unit);
        self.add("--format", reading.format);
        self.add("--regex", reading.regex.as_ref());
        self.add("--log-format", reading.log_format.as_ref());
        self.add("--separator", reading.separator.map(u8::escape_ascii));
        self.flag("--no-quotes", reading.no_quotes);
        self.flag("--quotes", reading.quotes);
        self.add("--encoding", reading.encoding.map(Encoding::name));
        self.add("--decimal-mark", reading.decimal_mark);
        self.list("--null", &reading.nulls);
    }

    /// The reverse of [`add_reading`](Self::add_reading), if this release can parse the values.
    pub(crate) fn reading(&self) -> Option<Reading> {
        let separator = |text: &str| (0..=u8::MAX).find(|it| it.escape_ascii().to_string() == text);
        Some(Reading {
            time: self.get("--time").map(str::to_owned),
            time_of_day: self.get("the second --time").map(str::to_owned),
            year: self.parse("--year", |text| text.parse().ok())?,
            tz: self.parse("--tz", |name| TimeZone::get(name).ok())?,
            time_format: self.get("--time-format").map(str::to_owned),
            time_unit: self.parse("--time-unit", |text| text.parse().ok())?,
            format: self.parse("--format", |text| text.parse().ok())?,
            regex: self.parse("--regex", |text| Regex::new(text).ok())?,
            log_format: self.parse("--log-format", |text| text.parse().ok())?,
            separator: self.parse("--separator", separator)?,
            no_quotes: self.get("--no-quotes").is_some(),
            quotes: self.get("--quotes").is_some(),
            encoding: self.parse("--encoding", |name| Encoding::for_label(name.as_bytes()))?,
            decimal_mark: self.parse("--decimal-mark", |text| text.parse().ok())?,
            nulls: self.get("--null").map(split_list).unwrap_or_default(),
        })
    }

    /// The value of a setting if it is given, or `None` if `parse` refuses it.
    fn parse<T>(&self, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<Option<T>> {
        self.get(name).map_or(Some(None), |text| parse(text).map(Some))
    }

    pub(crate) fn add(&mut self, name: &str, value: Option<impl Display>) {
        self.0.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }

    pub(crate) fn flag(&mut self, name: &str, is_set: bool) {
        self.add(name, is_set.then_some("set"));
    }

    pub(crate) fn list(&mut self, name: &str, values: &[impl Display]) {
        let quoted = |value| format!("'{}'", format!("{value}").replace('\'', "''"));
        let values: Vec<_> = values.iter().map(quoted).collect();
        self.add(name, Some(values.join(" ")).filter(|all| !all.is_empty()));
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// What has changed since `earlier`.
    pub(crate) fn changes_since(&self, earlier: &Self) -> Changes {
        let mut of_reading = Self::default();
        [self, earlier]
            .iter()
            .filter_map(|it| it.reading())
            .for_each(|it| of_reading.add_reading(&it));
        let mut changes = Changes::default();
        for change in Difference::between(&earlier.0, &self.0) {
            let is_in_both = change.stored.is_some() && change.current.is_some();
            match change.name.as_str() {
                name if MAY_CHANGE.contains(&name) => {}
                "--max-delay" if is_in_both => {}
                // The zone also places the windows.
                name if name != "--tz" && of_reading.get(name).is_some() => {
                    changes.of_reading.push(change)
                }
                _ => changes.of_windows.push(change),
            }
        }
        changes
    }
}

/// The differences between two jobs, other than those that never keep a job from resuming.
#[derive(Default)]
pub(crate) struct Changes {
    /// These make it another job.
    pub(crate) of_windows: Vec<Difference>,
    /// These are harmless if the rows so far are read alike with them.
    pub(crate) of_reading: Vec<Difference>,
}

/// The values of a [`Description::list`], without their quotes.
fn split_list(list: &str) -> Vec<String> {
    let (mut values, mut characters) = (Vec::new(), list.chars().peekable());
    while characters.any(|opening| opening == '\'') {
        let value = std::iter::from_fn(|| match characters.next()? {
            '\'' => characters.next_if_eq(&'\''),
            other => Some(other),
        });
        values.push(value.collect());
    }
    values
}
