//! From flags to a query and the options of its run. Nothing looks at a flag after this.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use transom_query::{Input, Location, Output, QuerySpec, RunOptions, Top, WindowSpec, is_topic};

use super::firing::Firings;
use super::job::JobArgs;
use super::output::{check_picture, check_side_file};
use crate::error::Error;

pub(crate) struct Resolved {
    pub(crate) spec: QuerySpec,
    pub(crate) inputs: Vec<Input>,
    pub(crate) output: Output<'static>,
    pub(crate) options: RunOptions,
    pub(crate) reporting: Reporting,
}

/// What the command shows of a run.
pub(crate) struct Reporting {
    pub(crate) is_quiet: bool,
    pub(crate) results_go_to_terminal: bool,
    /// An input that may never end, in a job that has no result before its inputs have ended.
    pub(crate) awaited_pipe: Option<Location>,
    pub(crate) status_every: Option<Duration>,
    pub(crate) metrics: Option<SocketAddr>,
    pub(crate) zone: TimeZone,
}

pub(crate) fn resolve(
    windows: WindowSpec,
    firings: Firings,
    args: JobArgs,
) -> Result<Resolved, Error> {
    let JobArgs {
        inputs,
        keys,
        aggregates,
        reading,
        bad_rows,
        writing,
        streaming,
        live,
        state,
        peers,
        ..
    } = args;
    let format = writing.format()?;
    writing.plot.as_deref().map_or(Ok(()), check_picture)?;
    [&bad_rows, &streaming.late]
        .into_iter()
        .flatten()
        .try_for_each(|it| check_side_file(it, &inputs))?;
    let uses_kafka = inputs.iter().chain(&writing.output).any(|path| is_topic(path));
    // Any other process leaves standard input to process 0.
    let inputs =
        if peers.process.unwrap_or(0) == 0 { locate(&inputs)? } else { locations(&inputs) };
    let spec = QuerySpec {
        filter: args.filters.into_iter().reduce(|a, b| format!("({a}) and ({b})")),
        keys,
        aggregates,
        having: args.having,
        top: args.top.map(|keys| Top { keys, by: args.by }),
        reading: reading.resolve()?,
        max_delay: streaming.max_delay,
        firings: firings.resolve(),
        processing_time: live.processing_time,
        max_ahead: live.max_ahead,
        idle_after: live.idle_after,
        advance_when_quiet: live.advance_when_quiet,
        ..QuerySpec::new(windows)
    };
    let reporting = Reporting {
        is_quiet: args.quiet,
        results_go_to_terminal: writing.is_terminal(),
        awaited_pipe: awaited_pipe(&spec, &inputs).filter(|_| peers.process.unwrap_or(0) == 0),
        status_every: live.status_every.map(|millis| Duration::from_millis(millis.get())),
        metrics: live.metrics,
        zone: spec.reading.zone(),
    };
    let output =
        writing.path().map_or(Output::Stdout(format), |path| Output::Path(path.into(), format));
    let options = RunOptions {
        follow: live.follow,
        kafka: live.kafka.resolve(uses_kafka)?,
        bad_rows,
        late: streaming.late,
        plot: writing.plot,
        raw: writing.raw,
        checkpoint: state.checkpoint(),
        backend: state.backend()?,
        workers: args.workers,
        hosts: peers.resolve()?,
        read_only: peers.secret_file.into_iter().chain(live.kafka.kafka_config).collect(),
    };
    Ok(Resolved {
        spec,
        inputs: inputs.into_iter().map(Input::Location).collect(),
        output,
        options,
        reporting,
    })
}

fn awaited_pipe(spec: &QuerySpec, inputs: &[Location]) -> Option<Location> {
    let has_early_results = spec.max_delay.is_some()
        || spec.processing_time
        || matches!(spec.windows, WindowSpec::Count(_));
    let is_pipe = |input: &&Location| input.size().is_none() && !is_topic(input.path());
    inputs.iter().find(is_pipe).filter(|_| !has_early_results).cloned()
}

/// Where `paths` lead. Without any, the input is standard input, unless that is a terminal.
pub(crate) fn locate(paths: &[PathBuf]) -> Result<Vec<Location>, Error> {
    if paths.is_empty() && io::stdin().is_terminal() {
        return Error::usage("name an input file, or pipe rows in");
    }
    Ok(locations(paths))
}

fn locations(paths: &[PathBuf]) -> Vec<Location> {
    let location = |path: &PathBuf| match path == Path::new("-") {
        true => Location::Stdin,
        false => Location::Path(path.clone()),
    };
    if paths.is_empty() { vec![Location::Stdin] } else { paths.iter().map(location).collect() }
}
