//! The part of the only process, or of process 0 of several.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use transom_io::{Destination, Location, Plot};
use transom_timely::Cluster;
use transom_timely::driver::{Finished, Live, Options, Peers, Run, Sharing};

use super::context::{Brief, Context, commit};
use crate::account::Account;
use crate::description::Description;
use crate::error::Error;
use crate::monitor::Notice;
use crate::options::{Input, Output, is_per_process};
use crate::outcome::{Ending, Outcome};
use crate::pipeline::Report;
use crate::prepared::PreparedQuery;
use crate::recovery::{Recovery, changed_output, note_published};
use crate::sink::{Ledger, Rules, Writing};
use crate::source::{self, InputKind, Topics};
use crate::{hosts, validate};

/// Input of fewer bytes is done before more threads would have started.
const SMALL_INPUT: u64 = 64 << 10;

pub(crate) fn run(
    context: &Context,
    job: Description,
    inputs: Vec<Input>,
    output: Output,
) -> Result<Outcome, Error> {
    let &Context { query, options, cluster, ref monitor, .. } = context;
    let kinds = InputKind::of_all(&inputs, options);
    // A follower waits for its file.
    let unfollowed = inputs.iter().zip(&kinds).filter(|(_, kind)| **kind != InputKind::Followed);
    unfollowed.filter_map(|(input, _)| input.location()).try_for_each(validate::check_exists)?;
    let size: Option<u64> =
        inputs.iter().map(|input| input.location().and_then(Location::size)).sum();
    let flushes_early = query.has_early_results() && kinds.iter().any(|kind| kind.is_endless());
    let is_stream = flushes_early && query.spec.max_delay.is_some();
    let writing = Writing {
        flushes_early,
        is_stream,
        has_checkpoints: options.checkpoint.is_some(),
        is_transactional: options.is_transactional(output.path()),
    };
    let is_small = !flushes_early && size.is_some_and(|size| size < SMALL_INPUT);
    let driver_options = driver_options(
        query,
        &kinds,
        writing,
        options.workers.or(is_small.then_some(NonZeroUsize::MIN)),
    );
    let writes_locally = output.path().is_some_and(is_per_process);
    let processes = cluster.map_or(1, Cluster::processes);
    let (sharing, shared_files) = hosts::divide(
        query,
        (&inputs, &kinds),
        options,
        processes,
        writes_locally,
        driver_options.live.is_some(),
    );

    let mut recovery = recover(context, &job, (&inputs, &kinds), &output)?;
    if let Some(recovery) = &mut recovery {
        recovery.settle_journals(output.path(), (writing, processes), options, monitor)?;
    }
    let last = recovery.as_ref().and_then(|recovery| recovery.last.as_ref());
    let mut topics = Topics::default();
    let mut partitions = source::open(inputs, &kinds, &mut topics, &context.sources(writing))?;
    let schemas = source::schemas(&mut partitions, query, output.format())?;
    let columns = query.columns(&schemas, options.plot.is_some())?;
    if let Some(recovery) = &recovery {
        partitions = recovery.seek_inputs(partitions, &**monitor)?;
    }
    let inputs = Vec::from_iter(partitions.iter().map(|it| it.account.clone()));
    let account = match last {
        Some(last) if last.position.is_finished() => {
            return Ok(Outcome {
                ending: Ending::AlreadyFinished,
                counts: Some(last.account.counts),
            });
        }
        Some(last) => Account { job, inputs, ..last.account.clone() },
        None => Account::new(job, inputs),
    };
    let partitions =
        source::for_driver(partitions, topics, query.spec.max_ahead, last.map(|it| &it.position))?;
    let brief = Brief {
        writing,
        columns,
        records_closed_sessions: account.records_closed_sessions,
        shared_files: account
            .inputs
            .iter()
            .cloned()
            .zip(shared_files.iter().map(|it| it.1))
            .collect(),
        shared_topics: match sharing != Sharing::Leader && shared_files.is_empty() {
            true => account.inputs.clone(),
            false => Vec::new(),
        },
        output_files: last.map(|last| last.files.clone()).unwrap_or_default(),
        written: account.counts.written,
    };

    let interrupt = Some(context.announce(writing, &account.inputs, size, account.counts)?);
    // Later checkpoints must go before the outputs that they count on are cut back.
    let checkpoints = recovery.map(Recovery::start).transpose()?;
    let plot_file = options.own_plot().as_deref().map(Destination::file).transpose()?;
    let (pipeline, mut sink) = context.open(&brief, output, driver_options.workers.get())?;
    let (keeps_bad_rows, keeps_late_rows) = (options.bad_rows.is_some(), options.late.is_some());
    let rules = Rules { is_stream, keeps_bad_rows, keeps_late_rows, lag: query.watermarks.lag };
    sink.ledger =
        Some(Ledger::new(account, rules, Arc::clone(monitor), Arc::clone(&context.gauges)));
    if sharing == Sharing::Chunks {
        sink.shared_files = shared_files;
    }

    let peers = cluster.map(|it| Peers::new(it, sharing, writes_locally, &brief)).transpose()?;
    let run = Run { options: driver_options, checkpoints, interrupt, peers };
    let Finished { reports, is_complete } = run.until_done(&pipeline, partitions, &mut sink)?;
    if let Some(checkpoint) = &options.checkpoint {
        note_published(&checkpoint.directory, &sink.files)?;
    }
    let counts = sink.ledger.as_ref().map(|ledger| ledger.counts(&reports));
    if !is_complete {
        if !writing.has_checkpoints {
            sink.keep_partial_output()?;
        }
        return Ok(Outcome { ending: Ending::interrupted(writing.has_checkpoints), counts });
    }
    // All processes write everything before anything appears, so that a full disk leaves no file.
    let mut files = sink.finish()?;
    files.extend(plot_file.map(|file| draw_plot(file, reports, query)).transpose()?);
    cluster.map(Cluster::gather).transpose()?;
    commit(files)?;
    Ok(Outcome { ending: Ending::Finished, counts })
}

fn driver_options(
    query: &PreparedQuery,
    kinds: &[InputKind],
    writing: Writing,
    workers: Option<NonZeroUsize>,
) -> Options {
    let spec = &query.spec;
    let live = Live {
        idle_after: spec.idle_after,
        advance_when_quiet: spec.advance_when_quiet,
        processing_time: spec.processing_time,
    };
    // A lone pipe can keep no other input waiting. It needs a clock only if its silence moves time.
    let is_lone_pipe =
        matches!(kinds, [InputKind::Pipe | InputKind::Batches]) && live == Live::default();
    let defaults = Options::default();
    Options {
        workers: workers.unwrap_or(defaults.workers),
        disorder: query.watermarks.disorder,
        confirm_jumps_over: query.watermarks.confirm_jumps_over,
        row_by_row: query.is_row_by_row(),
        live: (spec.processing_time || (writing.is_stream && !is_lone_pipe)).then_some(live),
    }
}

/// Opens the job's checkpoints if it has any, and refuses to go on from those of another job.
fn recover<'a>(
    context: &Context<'a>,
    job: &Description,
    (inputs, kinds): (&[Input], &[InputKind]),
    output: &Output,
) -> Result<Option<Recovery<'a>>, Error> {
    let &Context { query, options, cluster, ref monitor, .. } = context;
    let Some(checkpoint) = &options.checkpoint else { return Ok(None) };
    let mut recovery = Recovery::open(checkpoint, &**monitor)?;
    recovery.check_job(job, query, inputs)?;
    recovery.adapt_inputs(kinds, options)?;
    recovery.check_processes(cluster.map_or(1, Cluster::processes))?;
    if let Some(last) = &recovery.last {
        let results = options.own_file(output.path());
        if let Some(reason) = changed_output(&last.files[0], results.as_deref(), options)? {
            return Err(recovery.refusal(reason));
        }
        if !last.position.is_finished() {
            let (checkpoint, rows) = (last.checkpoint.number(), last.account.counts.read);
            monitor.notice(&Notice::Resuming { checkpoint, rows });
        }
    }
    Ok(Some(recovery))
}

fn draw_plot(
    mut file: Destination,
    reports: Vec<Report>,
    query: &PreparedQuery,
) -> Result<Destination, Error> {
    let (mut plot, spec) = (Plot::default(), &query.spec);
    reports.into_iter().filter_map(|report| report.plot).for_each(|part| plot.merge(part));
    let svg = plot.to_svg(&spec.aggregates[0].name, &spec.keys, &spec.reading.zone());
    file.write_all(svg.as_bytes()).and_then(|()| file.flush()).map_err(file.error())?;
    Ok(file)
}
