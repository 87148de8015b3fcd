//! From arguments to a query and the options of its run. Nothing looks at a keyword after this.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::prelude::*;
use transom_query::{
    Backend, Fill, Firings, GatherOptions, Grid, Length, Query, QuerySpec, Reading, Steps, Top,
    WindowSpec, values,
};

use crate::error::{exception, invalid};
use crate::keywords::{Keywords, Value, one_of};

const KINDS: [&str; 6] = ["tumble", "slide", "cumulate", "rolling", "session", "count"];
const MOST_ROWS: u64 = u32::MAX as u64;

/// What a job reads, which decides the keywords that it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Files,
    Table,
    Stream,
}

pub(crate) struct Job {
    pub(crate) query: Query,
    pub(crate) options: GatherOptions,
    /// Whether the caller has said what becomes of late rows.
    pub(crate) expects_late_rows: bool,
}

impl Job {
    /// The job for windows of this `kind`, of which `size` is the positional argument.
    pub(crate) fn new<'py>(
        kind: &str,
        size: Bound<'py, PyAny>,
        mut keywords: Keywords<'py>,
        source: Source,
    ) -> PyResult<Self> {
        let spec = spec(windows(kind, size, &mut keywords)?, &mut keywords, source)?;
        let (expects_late_rows, late) = set_aside("late", &mut keywords, source)?;
        let (keeps_bad_rows, bad_rows) = set_aside("bad_rows", &mut keywords, source)?;
        let mut options = GatherOptions { keeps_bad_rows, ..GatherOptions::default() };
        (options.run.late, options.run.bad_rows) = (late, bad_rows);
        options.run.workers = keywords.take("workers", |it| positive(it, 256))?;
        options.run.backend = backend(&mut keywords)?;
        if source != Source::Stream {
            options.run.plot = keywords.take("plot", picture)?;
            options.run.raw = keywords.take("raw", Value::flag)?.unwrap_or_default();
        }
        keywords.finish(if source == Source::Stream { "Stream" } else { kind })?;
        let query = Query::new(spec.clone()).map_err(|error| exception(error, &spec))?;
        Ok(Self { query, options, expects_late_rows })
    }
}

fn windows<'py>(
    kind: &str,
    object: Bound<'py, PyAny>,
    keywords: &mut Keywords<'py>,
) -> PyResult<WindowSpec> {
    let mut every = || {
        let step = keywords.take("every", |it| it.length(values::length))?;
        step.ok_or_else(|| invalid("every", format_args!("{kind} needs a step, such as '1m'")))
    };
    let steps = match kind {
        "tumble" => Steps::Tumble,
        "slide" => Steps::Slide(every()?),
        "cumulate" => Steps::Cumulate(every()?),
        "rolling" => return millis(Value { keyword: "size", object }).map(WindowSpec::Rolling),
        "session" => {
            let gap = millis(Value { keyword: "gap", object })?;
            return Ok(WindowSpec::Session {
                gap,
                max_length: keywords.take("max_length", millis)?,
            });
        }
        "count" => {
            return Value { keyword: "rows", object }.integer(1..=MOST_ROWS).map(WindowSpec::Count);
        }
        _ => return Err(invalid("kind", one_of(&KINDS))),
    };
    let previous = |text: &str| (text == "previous").then_some(()).ok_or("it must be 'previous'");
    let offset = keywords.take("offset", |it| it.length(values::length))?;
    Ok(WindowSpec::Grid(Grid {
        size: Value { keyword: "size", object }.length(values::length)?,
        steps,
        offset: offset.unwrap_or(Length::Millis(0)),
        fill: keywords.take("fill_empty", fill)?.unwrap_or(Fill::None),
        repeats_previous: keywords.take("fill", |it| it.parsed(previous))?.is_some(),
    }))
}

fn fill(value: Value) -> PyResult<Fill> {
    match value.as_flag() {
        Some(true) => Ok(Fill::Gaps),
        Some(false) => Ok(Fill::None),
        None => value.length(|text| match text {
            "all" => Ok(Fill::All),
            _ => values::millis(text).map(Fill::For),
        }),
    }
}

fn spec(windows: WindowSpec, keywords: &mut Keywords, source: Source) -> PyResult<QuerySpec> {
    let mut spec = QuerySpec::new(windows);
    spec.keys = keywords.take("key", Value::texts)?.unwrap_or_default();
    spec.aggregates = keywords.take("aggregate", Value::texts)?.unwrap_or(spec.aggregates);
    if spec.aggregates.is_empty() {
        return Err(invalid("aggregate", "name at least one, such as 'count'"));
    }
    let filters = keywords.take("where", Value::texts)?.into_iter().flatten();
    spec.filter = filters.reduce(|a, b| format!("({a}) and ({b})"));
    spec.having = keywords.take("having", Value::text)?;
    let by = keywords.take("by", Value::text)?;
    spec.top = keywords.take("top", |it| positive(it, MOST_ROWS))?.map(|keys| Top { keys, by });
    if spec.top.is_none() {
        keywords.none_of(&["by"], "it is what `top` ranks by; to group rows, give `key`")?;
    }
    spec.reading = reading(keywords, source)?;
    spec.max_delay = keywords.take("max_delay", millis)?;
    if !matches!(windows, WindowSpec::Count(_)) {
        spec.firings = Firings {
            allowed_lateness: keywords.take("allowed_lateness", millis)?,
            early_every: keywords.take("early_every", millis)?,
            early_count: keywords.take("early_count", |it| it.integer(1..=MOST_ROWS))?,
            emit: keywords.take("emit", Value::choice)?,
        };
    }
    if source == Source::Stream {
        let quiet = keywords.take("advance_when_quiet", |it| it.length(values::positive))?;
        spec.advance_when_quiet = quiet;
    } else {
        spec.max_ahead = keywords.take("max_ahead", millis)?;
    }
    Ok(spec)
}

fn reading(keywords: &mut Keywords, source: Source) -> PyResult<Reading> {
    let time = keywords.take("time", Value::texts)?.unwrap_or_default();
    if time.len() > 2 {
        return Err(invalid("time", "name one column, or two for a date and a time of day"));
    }
    let quotes = keywords.take("quotes", Value::flag)?;
    let reading = Reading {
        time: time.first().cloned(),
        time_of_day: time.get(1).cloned(),
        tz: keywords.take("tz", |it| it.zone(values::zone))?,
        time_format: keywords.take("time_format", Value::text)?,
        time_unit: keywords.take("time_unit", Value::choice)?,
        year: keywords.take("year", |it| it.integer(1000..=9999))?,
        format: keywords.take("format", Value::choice)?,
        regex: keywords.take("regex", |it| it.parsed(values::regex))?,
        log_format: keywords.take("log_format", |it| it.parsed(str::parse))?,
        separator: keywords.take("separator", |it| it.parsed(values::separator))?,
        no_quotes: quotes == Some(false),
        quotes: quotes == Some(true),
        encoding: keywords.take("encoding", |it| it.parsed(values::encoding))?,
        decimal_mark: keywords.take("decimal_mark", Value::choice)?,
        nulls: keywords.take("null", Value::texts)?.unwrap_or_default(),
    };
    keywords.at_most_one_of(&["time_format", "time_unit", "year"])?;
    keywords.at_most_one_of(&["format", "regex", "log_format"])?;
    if source != Source::Files {
        let for_files =
            ["year", "format", "regex", "log_format", "separator", "quotes", "encoding"];
        keywords.none_of(&for_files, "it says how a file is written, and the input is a table")?;
    }
    Ok(reading)
}

/// Whether the rows that this `keyword` is about are expected, and the file for them.
fn set_aside(
    keyword: &'static str,
    keywords: &mut Keywords,
    source: Source,
) -> PyResult<(bool, Option<PathBuf>)> {
    let destination = |value: Value| match (value.as_flag(), source) {
        (Some(true), Source::Files) => {
            Err(invalid(keyword, "the rows of a file are set aside in a file; give its path"))
        }
        (Some(flag), _) => Ok((flag, None)),
        (None, Source::Stream) => Err(value.wrong_type("a bool")),
        (None, _) => Ok((true, Some(value.path()?))),
    };
    Ok(keywords.take(keyword, destination)?.unwrap_or_default())
}

fn backend(keywords: &mut Keywords) -> PyResult<Backend> {
    let is_disk = |text: &str| match text {
        "heap" | "disk" => Ok(text == "disk"),
        _ => Err(one_of(&["heap", "disk"])),
    };
    let is_disk = keywords.take("backend", |it| it.parsed(is_disk))?;
    match (is_disk, keywords.take("memory", |it| it.parsed(values::memory))?) {
        (None, None) => Ok(Backend::Auto),
        (Some(false), None) => Ok(Backend::Heap),
        (Some(false), Some(_)) => Err(invalid("memory", "it cannot bound backend='heap'")),
        (_, memory) => Ok(Backend::Disk { memory: memory.unwrap_or(Backend::USUAL_MEMORY) }),
    }
}

fn picture(value: Value) -> PyResult<PathBuf> {
    let is_svg = |path: &PathBuf| path.extension().is_none_or(|it| it.eq_ignore_ascii_case("svg"));
    Some(value.path()?).filter(is_svg).ok_or_else(|| invalid("plot", "pictures are drawn as SVG"))
}

fn millis(value: Value) -> PyResult<i64> {
    value.length(values::millis)
}

fn positive(value: Value, most: u64) -> PyResult<NonZeroUsize> {
    value.integer(1..=most).map(|number| NonZeroUsize::new(number).unwrap_or(NonZeroUsize::MIN))
}
