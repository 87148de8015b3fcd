//! The part of the only process, or of process 0 of several.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use transom::Timestamp;
use transom_io::{Destination, Location, OutputFormat, Plot, Selection};
use transom_timely::Cluster;
use transom_timely::driver::{Finished, Live, Options, Peers, Run, Sharing};

use super::context::{Brief, Context, commit};
use crate::account::Account;
use crate::binding::BoundQuery;
use crate::catalog::Catalog;
use crate::description::Description;
use crate::error::Error;
use crate::monitor::Notice;
use crate::options::{Input, Output, is_per_process};
use crate::outcome::{Ending, Outcome};
use crate::prepared::PreparedQuery;
use crate::recovery::{Recovery, changed_output, note_published};
use crate::sink::{GroupOffsets, Ledger, Rules, Writing};
use crate::source::{self, InputKind, Opened, Survey, Topics};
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
    let writes_locally =
        output.path().is_some_and(is_per_process) && !query.spec.needs_one_writer();
    let processes = cluster.map_or(1, Cluster::processes);
    let (sharing, shared_files) = hosts::divide(
        query,
        (&inputs, &kinds),
        options,
        processes,
        writes_locally,
        driver_options.live.is_some(),
    );

    let mut recovery = recover(context, &job)?;
    let earlier = recovery.as_ref().and_then(|recovery| Some(&recovery.last.as_ref()?.account));
    let (catalog, opened) = survey(context, writing, (&inputs, &kinds), output.format(), earlier)?;
    let bound = Arc::new(BoundQuery::new(&query.spec, &catalog, output.format())?);
    options.plot.as_ref().map_or(Ok(()), |_| bound.check_plot())?;
    query.tracer.iter().try_for_each(|tracer| tracer.bind(&bound, &query.spec))?;
    if let Some(recovery) = &mut recovery {
        recovery.check_reading(&job, (&query.spec, &bound.selection), &inputs)?;
        prepare_to_resume(context, recovery, &kinds, &output)?;
        recovery.settle_journals(output.path(), (writing, processes), options, monitor)?;
    }
    let last = recovery.as_ref().and_then(|recovery| recovery.last.as_ref());
    let sources = context.sources(writing, &bound.selection);
    let mut topics = Topics::default();
    let mut partitions = source::open(inputs, &kinds, (opened, &mut topics), &sources)?;
    if let Some(recovery) = &recovery {
        partitions = recovery.seek_inputs(partitions, &**monitor)?;
    }
    let inputs = Vec::from_iter(partitions.iter().map(|it| it.account.clone()));
    let mut account = match last {
        Some(last) if last.position.is_finished() => {
            return Ok(Outcome {
                ending: Ending::AlreadyFinished,
                counts: Some(last.account.counts),
            });
        }
        Some(last) => Account { job, inputs, ..last.account.clone() },
        None => Account::new(job, inputs),
    };
    account.catalog = Some(catalog.clone());
    let group = options.kafka.group.as_ref().map(|name| topics.group(name)).transpose()?;
    let partitions =
        source::for_driver(partitions, topics, query.spec.max_ahead, last.map(|it| &it.position))?;
    let brief = Brief {
        writing,
        catalog,
        times_so_far: account.times,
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
    let (stage, workers) = (std::mem::take(&mut account.stage), driver_options.workers.get());
    let (pipeline, mut sink) =
        context.open((&brief, Arc::clone(&bound)), output, &stage, workers)?;
    let (keeps_bad_rows, keeps_late_rows) =
        (options.bad_rows.is_some() || monitor.keeps_bad_rows(), options.late.is_some());
    let keeps_bad_rows = query.tracer.as_ref().map_or(keeps_bad_rows, |it| it.skips_bad_rows);
    let rules = Rules { is_stream, keeps_bad_rows, keeps_late_rows, lag: query.watermarks.lag };
    let (gauges, tracer) = (Arc::clone(&context.gauges), query.tracer.clone());
    sink.ledger = Some(Ledger::new(account, rules, Arc::clone(monitor), gauges, tracer));
    sink.group = group.map(GroupOffsets::new);
    if sharing == Sharing::Chunks {
        sink.shared_files = shared_files;
    }

    let peers = cluster.map(|it| Peers::new(it, sharing, writes_locally, &brief)).transpose()?;
    let run = Run { options: driver_options, checkpoints, interrupt, peers };
    let Finished { reports, is_complete } = run.until_done(&pipeline, partitions, &mut sink)?;
    if is_complete {
        sink.flush_stage(Timestamp::MAX)?;
    }
    if let Some(checkpoint) = &options.checkpoint {
        note_published(&checkpoint.directory, &sink.files)?;
    }
    let counts = sink.counts(&reports);
    if !is_complete {
        if !writing.has_checkpoints {
            sink.keep_partial_output()?;
        }
        return Ok(Outcome { ending: Ending::interrupted(writing.has_checkpoints), counts });
    }
    // All processes write everything before anything appears, so that a full disk leaves no file.
    let plots = reports.into_iter().filter_map(|report| report.plot).chain(sink.take_plot()?);
    let mut files = sink.finish()?;
    files.extend(plot_file.map(|file| draw_plot(file, plots, query, &bound)).transpose()?);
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
fn recover<'a>(context: &Context<'a>, job: &Description) -> Result<Option<Recovery<'a>>, Error> {
    let Some(checkpoint) = &context.options.checkpoint else { return Ok(None) };
    let recovery = Recovery::open(checkpoint, &*context.monitor)?;
    recovery.check_job(job).map(|()| Some(recovery))
}

/// What the query is bound to, and the pipes that were opened to find out. A job that has an
/// `earlier` run keeps that run's catalog.
fn survey(
    context: &Context,
    writing: Writing,
    (inputs, kinds): (&[Input], &[InputKind]),
    output: OutputFormat,
    earlier: Option<&Account>,
) -> Result<(Catalog, Opened), Error> {
    if let Some(catalog) = earlier.and_then(|account| account.catalog.clone()) {
        return Ok((catalog, Opened::new()));
    }
    let spec = &context.query.spec;
    let selection = spec
        .reading
        .select(Selection { texts: Survey::likely_columns(spec), ..Selection::default() });
    let context = context.sources(writing, &selection);
    let mut survey = Survey { spec, inputs, kinds, output, context, opened: Opened::new() };
    let catalog = match survey.catalog()? {
        catalog if earlier.is_some() => {
            Catalog { has_only_names: true, written_time: None, ..catalog }
        }
        catalog => catalog,
    };
    Ok((catalog, survey.opened))
}

/// Refuses processes and outputs with which the job cannot go on.
fn prepare_to_resume(
    context: &Context,
    recovery: &mut Recovery,
    kinds: &[InputKind],
    output: &Output,
) -> Result<(), Error> {
    let &Context { options, cluster, ref monitor, .. } = context;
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
    Ok(())
}

fn draw_plot(
    mut file: Destination,
    parts: impl Iterator<Item = Plot>,
    query: &PreparedQuery,
    bound: &BoundQuery,
) -> Result<Destination, Error> {
    let (mut plot, spec) = (Plot::default(), &query.spec);
    parts.for_each(|part| plot.merge(part));
    let svg = plot.to_svg(
        &bound.columns[bound.first_aggregate].name,
        &bound.key_names,
        &spec.reading.zone(),
    );
    file.write_all(svg.as_bytes()).and_then(|()| file.flush()).map_err(file.error())?;
    Ok(file)
}
