//! The checks of a query, and those of a run that come before it reads or writes anything.

use std::path::{Path, PathBuf};

use same_file::is_same_file;
use transom_io::{Location, OutputFormat};

use crate::error::{Error, Invalid};
use crate::options::{Delivery, Input, Output, RunOptions, is_per_process, is_topic};
use crate::output_files::can_rewind;
use crate::reading::{Format, Reading};
use crate::source::kafka;
use crate::spec::{Emit, Fill, Grid, QuerySpec, Steps, WindowSpec};

/// Refuses a query whose parts do not go together.
pub(crate) fn check_spec(spec: &QuerySpec) -> Result<(), Invalid> {
    let QuerySpec { windows, firings, max_delay, .. } = *spec;
    let need_watermark = [
        ("early-every", firings.early_every.is_some()),
        ("early-count", firings.early_count.is_some()),
        ("allowed-lateness", firings.allowed_lateness.is_some()),
        ("idle-after", spec.idle_after.is_some()),
        ("advance-when-quiet", spec.advance_when_quiet.is_some()),
    ];
    if let Some(setting) = first_set(&need_watermark).filter(|_| max_delay.is_none()) {
        return Err(Invalid::NeedsMaxDelay(setting));
    }
    let grid = if let WindowSpec::Grid(grid) = windows { Some(grid) } else { None };
    let (fill, emits_rows) = (grid.map_or(Fill::None, |it| it.fill), firings.emit() == Emit::Rows);
    if fill == Fill::Gaps && max_delay.is_some() {
        return Err(Invalid::FillsGapsWithMaxDelay);
    }
    let has_one_window_for_each_row = matches!(
        windows,
        WindowSpec::Grid(Grid { steps: Steps::Tumble, .. })
            | WindowSpec::Session { .. }
            | WindowSpec::Rolling(_)
    );
    let conflicts = [
        (
            "{fill-empty}=all must know every key before it writes a window, so it does not go with {max-delay}; fill for a limited time instead",
            fill == Fill::All && max_delay.is_some(),
        ),
        (
            "{fill} previous repeats final results, so it needs {emit} final",
            grid.is_some_and(|it| it.repeats_previous) && !firings.are_final(),
        ),
        (
            "a rolling window fires once, so it needs {emit} final or rows",
            matches!(windows, WindowSpec::Rolling(_)) && !firings.are_final(),
        ),
        (
            "{top} ranks the keys of one window, so it is for tumble, slide and cumulate",
            spec.top.is_some() && grid.is_none(),
        ),
        (
            "{top} ranks the keys of each window, so it needs a {key}",
            spec.top.is_some() && spec.keys.is_empty(),
        ),
        (
            "{top} needs {emit} final, or changelog, which takes back a result that leaves the top",
            spec.top.is_some() && matches!(firings.emit(), Emit::Updates | Emit::Rows),
        ),
        (
            "{emit} rows gives each row its one window, so it is for tumble, session and rolling",
            emits_rows && !has_one_window_for_each_row,
        ),
        (
            "{emit} rows has no place for an empty window, so nothing can be filled",
            emits_rows && fill != Fill::None,
        ),
        (
            "{emit} rows writes each row once, so no window can fire early",
            emits_rows && firings.are_early(),
        ),
    ];
    first_set(&conflicts).map_or(Ok(()), |reason| Err(Invalid::Conflict(reason)))
}

fn first_set(settings: &[(&'static str, bool)]) -> Option<&'static str> {
    settings.iter().find(|it| it.1).map(|it| it.0)
}

/// Refuses settings that do not go together.
pub(crate) fn check_settings(
    spec: &QuerySpec,
    inputs: &[Input],
    output: &Output,
    options: &RunOptions,
) -> Result<(), Error> {
    let locations = || inputs.iter().filter_map(Input::location);
    let paths = || locations().map(Location::path);
    // A malformed address is refused first, before any message can repeat a password in it.
    paths().chain(output.path()).filter(|path| is_topic(path)).try_for_each(kafka::check)?;

    let (kafka, follow, format) = (&options.kafka, options.follow, output.format());
    let reads_topic = paths().any(is_topic);
    let never_ends = follow || (reads_topic && !kafka.stop_at_end);
    let is_written_whole = format.is_typed() || format == OutputFormat::Table;
    let has_checkpoints = options.checkpoint.is_some();
    let for_topics = first_set(&[
        ("start", kafka.start_at_end.is_some()),
        ("stop-at-end", kafka.stop_at_end),
        ("record-time", kafka.record_time),
        ("group", kafka.group.is_some()),
    ]);
    let written_at_end = first_set(&[
        ("Parquet", format == OutputFormat::Parquet),
        ("an Arrow file", format == OutputFormat::Arrow),
        ("a plot", options.plot.is_some()),
    ]);
    let Reading { year, format: input_format, log_format, .. } = &spec.reading;
    let is_for_logs = year.is_some()
        || log_format.is_some()
        || matches!(input_format, Some(Format::Logfmt | Format::Syslog | Format::W3c));
    let mut other_outputs = [&options.bad_rows, &options.late, &options.plot].into_iter().flatten();
    let invalid = if has_checkpoints && (is_written_whole || locations().count() < inputs.len()) {
        Invalid::NotResumable
    } else if never_ends && spec.max_delay.is_none() {
        Invalid::EndlessWithoutMaxDelay(follow)
    } else if has_checkpoints && spec.max_ahead.is_some() && spec.max_delay.is_none() {
        // It is the watermark's state that tells a resumed job how far time had come.
        Invalid::NeedsMaxDelay("max-ahead")
    } else if let Some(output) = written_at_end.filter(|_| never_ends) {
        Invalid::NeedsEnd { follow, output }
    } else if let Some(setting) = for_topics.filter(|_| !reads_topic) {
        Invalid::NeedsTopic(setting)
    } else if kafka.group.is_some() && !has_checkpoints {
        Invalid::GroupWithoutCheckpoints
    } else if kafka.delivery.is_some() && !output.path().is_some_and(is_topic) {
        Invalid::DeliveryWithoutTopic
    } else if kafka.delivery == Some(Delivery::ExactlyOnce) && !has_checkpoints {
        Invalid::ExactlyOnceWithoutCheckpoints
    } else if other_outputs.any(|path| is_topic(path)) {
        Invalid::Topic("only the results can go to a topic".to_owned(), None)
    } else if output.path().is_some_and(is_topic) && format != OutputFormat::JsonLines {
        Invalid::Topic("the records of a topic are JSON".to_owned(), None)
    } else if is_for_logs && reads_topic && paths().all(is_topic) {
        Invalid::Topic(
            "the records of a topic are JSON, with times that have a year".to_owned(),
            None,
        )
    } else if spec.needs_one_writer()
        && output.path().is_some_and(|it| is_per_process(it) && !is_topic(it))
    {
        Invalid::Conflict("with {top} or {emit} rows, one process must write all results")
    } else if spec.firings.emit() == Emit::Rows && has_checkpoints && spec.max_delay.is_none() {
        Invalid::Conflict(
            "with {emit} rows, {checkpoint} needs {max-delay}, or each checkpoint would hold all rows so far",
        )
    } else if locations().filter(|location| **location == Location::Stdin).count() > 1 {
        Invalid::StdinTwice
    } else {
        return Ok(());
    };
    Err(invalid.into())
}

/// Refuses an input that is not there.
pub(crate) fn check_exists(location: &Location) -> Result<(), Error> {
    match location {
        Location::Path(path) if !is_topic(path) => {
            path.metadata().map(drop).map_err(|source| Error::io(path.display(), source))
        }
        _ => Ok(()),
    }
}

/// Refuses to write a file twice, or one that is being read, or a descriptor that is not open.
/// Call it before the job opens anything, which could get that descriptor's number.
pub(crate) fn check_outputs(
    inputs: &[Input],
    output: &Output,
    options: &RunOptions,
) -> Result<(), Error> {
    let mut outputs = options.own_other_files();
    outputs.extend(options.own_file(output.path()));
    outputs.iter().try_for_each(|path| can_rewind(path).map(drop))?;
    if matches!(output, Output::Stdout(_)) && options.process() == 0 {
        outputs.push(PathBuf::from("/dev/stdout"));
    }
    outputs.retain(|path| path.metadata().map_or(true, |metadata| metadata.is_file()));

    let locations = inputs.iter().filter_map(Input::location);
    let mut read: Vec<_> =
        locations.filter(|it| it.size().is_some()).map(|it| (it.path(), it.to_string())).collect();
    read.extend(options.read_only.iter().map(|path| (path.as_path(), path.display().to_string())));
    let of_others = options.files_of_others(output.path());
    for (i, output) in outputs.iter().enumerate() {
        if let Some((_, input)) = read.iter().find(|(input, _)| is_same(input, output)) {
            return Err(Invalid::InputIsOutput(input.clone()).into());
        }
        if is_topic(output)
            && inputs.iter().any(|it| it.location().is_some_and(|it| it.path() == output))
        {
            return Err(Invalid::InputIsOutput(output.display().to_string()).into());
        }
        if outputs[i + 1..].iter().chain(&of_others).any(|other| is_same(other, output)) {
            return Err(Invalid::OutputTwice(output.clone()).into());
        }
    }
    Ok(())
}

fn is_same(a: &Path, b: &Path) -> bool {
    // A file that does not exist yet is known by its folder and its name.
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    is_same_file(a, b).unwrap_or_else(|_| resolved(a).is_some() && resolved(a) == resolved(b))
}
