//! A window command, from its arguments to its summary.

use std::io::Write;
use std::num::NonZeroUsize;

use transom_io::{
    ColumnKind, Destination, Encoder, Location, Plot, ReadOptions, RowWriter, Selection,
};
use transom_timely::{Finished, Job, Options};

use crate::aggregate::Aggregates;
use crate::args::JobArgs;
use crate::inputs::{self, Inputs};
use crate::job::FileJob;
use crate::ledger::{Ledger, Tally};
use crate::outputs::{self, Aside, Results};
use crate::progress::Progress;
use crate::render::{self, Renderer, Report};
use crate::windows::Shape;
use crate::{Error, tell};

/// Input of fewer bytes is done before more threads would have started.
const SMALL_INPUT: u64 = 64 << 10;

pub(crate) fn run(shape: Shape, args: &JobArgs) -> Result<(), Error> {
    let mut selection = Selection {
        time: args.reading.time.clone(),
        keys: args.keys.clone(),
        ..Selection::default()
    };
    let job = plan(shape, args, &mut selection)?;
    let locations = inputs::locate(&args.inputs)?;
    outputs::check_paths(args, &locations)?;

    let size: Option<u64> = locations.iter().map(Location::size).sum();
    let is_stream = false;
    let mut options = Options::default();
    let is_small = size.is_some_and(|size| size < SMALL_INPUT);
    options.workers =
        args.workers.unwrap_or(if is_small { NonZeroUsize::MIN } else { options.workers });

    let progress = Progress::new(&locations, args.quiet);
    let aside =
        |path: &Option<_>| path.as_deref().map(|path| Aside::create(path, is_stream)).transpose();
    let ledger = Ledger::new(locations.len(), aside(&args.bad_rows)?, progress.clone(), is_stream);
    let picture = args.writing.plot.as_deref().map(Destination::file).transpose()?;
    let destination = args
        .writing
        .path()
        .map_or(Ok(Destination::stdout()), |path| outputs::create(path, is_stream))?;
    let results = Results {
        writer: RowWriter::new(&job.renderer.encoder, destination),
        rows: 0,
        is_stream,
        in_the_way: args.writing.is_terminal().then(|| progress.clone()),
    };
    let reading = ReadOptions {
        live: options.live,
        keep_originals: args.bad_rows.is_some(),
        ..args.reading.options()
    };
    let inputs = Inputs::new(locations, reading, selection, progress.bytes_read.clone());

    let finished = transom_timely::run(job, inputs, ledger, results, options);
    progress.clear();
    let Finished { ledger, output, mut reports } = finished?;
    // Everything is written before anything appears, so that a full disk leaves no file at all.
    let mut files = vec![output.writer.finish()?];
    files.extend(ledger.bad_rows.map(|aside| aside.file));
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
    if !args.quiet {
        tell(&summary(&ledger.tally, &reports, output.rows));
    }
    Ok(())
}

/// Makes the job and checks it, and adds the columns that it needs to `selection`.
fn plan(shape: Shape, args: &JobArgs, selection: &mut Selection) -> Result<FileJob, Error> {
    let aggregates = Aggregates::new(&args.aggregates, selection);
    if args.writing.plot.is_some() && aggregates.columns[0].kind == ColumnKind::Text {
        return Error::usage("--plot draws the first aggregate, so that must be a number");
    }
    let columns = render::columns(&args.keys, &aggregates.columns)?;
    let renderer = Renderer {
        encoder: Encoder::new(
            args.writing.format()?,
            columns,
            &args.reading.zone(),
            args.writing.raw,
        ),
        key_columns: args.keys.len(),
        plot: args.writing.plot.as_ref().map(|_| Plot::default()),
    };
    let job = FileJob { shape, aggregates, renderer };
    job.shard()?;
    Ok(job)
}

fn summary(tally: &Tally, reports: &[Report], written: u64) -> String {
    let &Tally { read, late, bad, .. } = tally;
    let between: u64 = reports.iter().map(|report| report.between_windows).sum();
    let windowed = read - late - bad - between;
    let mut line = format!(
        "{read} rows read = {windowed} windowed + {late} late + {bad} bad + {between} between windows; {written} rows written"
    );
    let notes = [
        (tally.title_lines, "lines above the header skipped"),
        (tally.repeated_times, "local times that daylight saving repeats took the earlier offset"),
        (tally.skipped_times, "local times that daylight saving skips moved forward"),
        (
            reports.iter().map(|report| report.guarded_cells).sum(),
            "cells that look like formulas got an apostrophe (--raw leaves them)",
        ),
    ];
    for (count, note) in notes.into_iter().filter(|(count, _)| *count > 0) {
        line += &format!("; {count} {note}");
    }
    line
}
