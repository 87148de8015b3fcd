//! A window command, from its arguments to its summary.

use std::io::Write;
use std::num::NonZeroUsize;

use transom::watermark::Disorder;
use transom_io::{
    Column, Destination, Encoder, Location, Plot, ReadOptions, Schema, Selection, StartGate,
};
use transom_timely::{Cluster, Finished, Job, Options, Run, Share};

use crate::aggregate::Aggregates;
use crate::args::{Emit, Firings, JobArgs};
use crate::checkpoint::position::{Account, Totals};
use crate::checkpoint::{self, Recovery};
use crate::describe::Description;
use crate::hosts::{self, Division};
use crate::job::FileJob;
use crate::ledger::Ledger;
use crate::live::{self, Feeds};
use crate::outputs::{self, Opener, Results};
use crate::progress::Progress;
use crate::render::Renderer;
use crate::signal::Signal;
use crate::windows::Shape;
use crate::{Error, inputs, schema, status, summary, tell};

/// Input of fewer bytes is done before more threads would have started.
const SMALL_INPUT: u64 = 64 << 10;

pub(crate) fn run(shape: Shape, firings: Firings, args: &JobArgs) -> Result<(), Error> {
    let mut selection = Selection {
        time: args.reading.time.clone(),
        keys: args.keys.clone(),
        ..Selection::default()
    };
    outputs::check_names(args)?;
    checkpoint::check(args)?;
    let job = plan(shape, firings, args, &mut selection)?;
    let options = timing(&job, args)?;
    let description = Description::of(&job.shape, &firings, args, args.inputs.len().max(1))?;

    keep_freed_memory();
    let Some(cluster) = hosts::join(args, &description)? else {
        return lead(None, job, &selection, options, description, args);
    };
    let result = match cluster.process() {
        0 => lead(Some(&cluster), job, &selection, options, description, args),
        _ => hosts::assist(&cluster, job, &selection, args),
    };
    hosts::leave(cluster, &result);
    result
}

/// Does the part of the only process, or of the first of several.
fn lead(
    cluster: Option<&Cluster>,
    mut job: FileJob,
    selection: &Selection,
    options: Options,
    description: Description,
    args: &JobArgs,
) -> Result<(), Error> {
    let firings = job.firings;
    let locations =
        inputs::locate_with(&args.inputs, |input| crate::live::is_followed(input, args))?;
    let mut options = live::timing(args, &locations, options)?;
    outputs::check_paths(args, &locations)?;

    let size: Option<u64> = locations.iter().map(Location::size).sum();
    options.live &= locations.iter().any(|input| live::is_endless(input, args));
    let is_stream = options.live && args.streaming.max_delay.is_some();
    let is_small = !options.live && size.is_some_and(|size| size < SMALL_INPUT);
    options.workers =
        args.workers.unwrap_or(if is_small { NonZeroUsize::MIN } else { options.workers });
    job.disk = args.state.disk(options.workers.get())?;
    let division = Division::new(cluster.map_or(1, Cluster::processes), &locations, args, &options);

    let recovery = args.state.checkpoint.as_deref();
    let recovery = recovery
        .map(|path| Recovery::open(path, &description, args, &locations, selection))
        .transpose()?;
    let has_checkpoints = recovery.is_some();
    let last = recovery.as_ref().and_then(|recovery| recovery.last.as_ref());

    let progress = Progress::new(size, is_stream, args.quiet);
    let reading =
        ReadOptions { live: options.live, keep_marks: has_checkpoints, ..args.read_options() };
    let inputs = Feeds::open(&locations, args, reading, selection, &progress, recovery.as_ref())?;
    let columns = output_columns(args, firings, &inputs.schemas)?;
    job.retype(&columns);
    let (account, totals) = match last {
        Some(last) => (Account { job: description, ..last.account.clone() }, last.totals),
        None => (Account::new(description, &inputs.names, &inputs.starts), Totals::default()),
    };
    if last.is_some_and(|last| last.position.is_finished()) {
        if !args.quiet {
            tell(
                &"the job has already finished, so nothing was changed; to run it again, remove its checkpoints",
            );
        }
        return summary::conclude(&account.tally, &totals, firings, args);
    }

    job.renderer.open_windows =
        status::watch(args, &inputs.names, (&account.tally, totals.rows), &progress)?;
    let opener = Opener { is_stream, has_checkpoints, gate: StartGate::default() };
    let team =
        cluster.map(|it| division.team(it, &account, has_checkpoints, columns)).transpose()?;
    let signal = Signal::new(cluster);
    // Later checkpoints must go before the outputs that they count on are cut off.
    let checkpoints = recovery.map(|it| it.start(args.state.checkpoint_every)).transpose()?;
    // Any other job has nothing to show until its end.
    let interrupt = (has_checkpoints || is_stream).then(|| signal.catch());
    let ledger = Ledger::open(account, args, &opener, division, &progress)?;
    let picture = args.writing.plot.as_deref().map(Destination::file).transpose()?;
    let results =
        Results::open(args, &opener, &job.renderer.encoder, totals, options.live, &progress)?;

    let finished =
        Run { options, checkpoints, interrupt, team }.until_done(job, inputs, ledger, results);
    progress.clear();
    let Finished { ledger, output, mut reports, was_interrupted } = finished?;
    let (Account { tally, .. }, side_files) = ledger.finish();
    let totals = output.totals(&reports);
    if was_interrupted {
        // No later run writes these results again.
        if !has_checkpoints && tally.read > 0 {
            opener.gate.open()?;
        }
        if !args.quiet {
            let line = if has_checkpoints { summary::line } else { summary::partial_line };
            tell(&line(&tally, &totals));
        }
        return Err(signal.into_error(has_checkpoints));
    }
    // Everything is written before anything appears, so that a full disk leaves no file at all.
    let mut files = vec![output.finish()?];
    files.extend(side_files);
    if let Some(mut file) = picture {
        let mut plot = Plot::default();
        reports
            .iter_mut()
            .filter_map(|report| report.plot.take())
            .for_each(|part| plot.absorb(part));
        let svg = plot.to_svg(&args.aggregates[0].name, &args.keys, &args.reading.zone());
        file.write_all(svg.as_bytes()).map_err(file.error())?;
        files.push(file);
    }
    files.iter_mut().try_for_each(|file| file.flush().map_err(file.error()))?;
    files.into_iter().rev().try_for_each(Destination::commit)?;
    summary::conclude(&tally, &totals, firings, args)
}

/// glibc gives freed memory back to the system once there is twice as much of it as the largest
/// block freed so far. Batches come and go all the time, and each would pay for its pages again.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}

/// How time moves for `job`.
fn timing(job: &FileJob, args: &JobArgs) -> Result<Options, Error> {
    let is_count = matches!(job.shape, Shape::Count { .. });
    let is_final = job.firings.emit() == Emit::Final;
    let options =
        Options { row_by_row: is_count || !is_final, live: is_count, ..Options::default() };
    let lateness = job.firings.allowed_lateness.unwrap_or(0);
    let disorder = match (args.streaming.max_delay, &job.shape) {
        (None, _) if job.firings.need_watermark() => {
            return Error::usage(
                "early firings and --allowed-lateness need --max-delay; without it, time stands still until the input ends",
            );
        }
        (None, _) => return Ok(options),
        (Some(_), Shape::Grid { grid, .. }) if grid.fill_empty == Some(None) => {
            return Error::usage(
                "with --max-delay, say for how long a silent key is filled, as in --fill-empty=1h",
            );
        }
        // A final row is written once the lateness has passed too, so that is only more delay.
        (Some(delay), _) if is_final => Disorder::strict(delay + lateness, 0)?,
        (Some(delay), _) => Disorder::strict(delay, lateness)?,
    };
    Ok(Options { disorder, interleave: !is_count, live: true, ..options })
}

/// The columns of the output for `inputs` of these schemas.
fn output_columns(
    args: &JobArgs,
    firings: Firings,
    inputs: &[Schema],
) -> Result<Vec<Column>, Error> {
    let columns = schema::output_columns(&args.keys, &args.aggregates, firings.emit(), inputs)?;
    let first_aggregate = &columns[args.keys.len() + schema::BOUNDS.len()];
    if args.writing.plot.is_some() && !first_aggregate.column_type.is_number() {
        return Error::usage("--plot draws the first aggregate, so that must be a number");
    }
    Ok(columns)
}

/// Makes the job and checks it, and adds the columns that it needs to `selection`.
fn plan(
    shape: Shape,
    firings: Firings,
    args: &JobArgs,
    selection: &mut Selection,
) -> Result<FileJob, Error> {
    let aggregates = Aggregates::new(&args.aggregates, selection);
    // The types are settled once the inputs have been opened.
    let columns = output_columns(args, firings, &[Schema::Text])?;
    let renderer = Renderer {
        encoder: Encoder::new(
            args.writing.format()?,
            columns,
            &args.reading.zone(),
            args.writing.raw,
        ),
        emit: firings.emit(),
        key_columns: args.keys.len(),
        draws_plot: args.writing.plot.is_some(),
        open_windows: None,
    };
    let job =
        FileJob { shape, firings, zone: args.reading.zone(), aggregates, renderer, disk: None };
    job.shard(Share::default())?;
    Ok(job)
}
