//! Several processes: joining them, and dividing the reading among them.

use std::path::Path;

use transom::assigner::calendar::rules_of;
use transom_io::Location;
use transom_timely::driver::Sharing;
use transom_timely::{Cluster, Hosts, RunError};

use crate::description::Description;
use crate::error::{Error, Invalid};
use crate::options::{HostOptions, Input, RunOptions, is_per_process, is_topic};
use crate::prepared::PreparedQuery;
use crate::source::InputKind;
use crate::spec::Emit;

/// Connects to the other processes, if the job has any. They must all have the same `job`, and the
/// same choice of which outputs each writes for itself.
pub(crate) fn join(
    query: &PreparedQuery,
    mut job: Description,
    inputs: &[Input],
    output: Option<&Path>,
    options: &RunOptions,
) -> Result<Option<Cluster>, Error> {
    let Some(HostOptions { addresses, process, secret, timeout }) = options.hosts.clone() else {
        return Ok(None);
    };
    if process >= addresses.len() {
        return Err(Invalid::NoSuchProcess(addresses.len()).into());
    }
    if let Some(twice) = (0..addresses.len()).find(|&i| addresses[..i].contains(&addresses[i])) {
        return Err(Invalid::HostTwice(addresses[twice].clone()).into());
    }
    job.add("--workers", options.workers);
    // The processes cannot know which times they will meet, so they must agree on all of the rules.
    let rules = format!("{:016x}", rules_of(&query.spec.reading.zone()).fingerprint());
    job.add("the checksum of the time zone's rules (from the system or TZDIR)", Some(rules));
    let files = inputs.iter().filter_map(Input::location).filter(|it| **it != Location::Stdin);
    job.list(
        "the input",
        &Vec::from_iter(files.filter_map(|it| Some(it.path().file_name()?.display()))),
    );
    job.flag("a topic for the results", output.is_some_and(is_topic));
    for (name, path) in [
        ("results", output.filter(|path| !is_topic(path))),
        ("bad rows", options.bad_rows.as_deref()),
        ("late rows", options.late.as_deref()),
    ] {
        job.flag(
            &format!("{{process}} in the name for the {name}"),
            path.is_some_and(is_per_process),
        );
    }
    match (Hosts { addresses, process, secret, job: job.0, patience: timeout }).join() {
        Err(RunError::NoSecret(host)) => Err(Invalid::NoSecret(host).into()),
        joined => Ok(Some(joined?)),
    }
}

/// How so many `processes` share the reading, and the files that they share, with their sizes.
/// `writes_locally` says that each process writes its own results.
pub(crate) fn divide(
    query: &PreparedQuery,
    (inputs, kinds): (&[Input], &[InputKind]),
    options: &RunOptions,
    processes: usize,
    writes_locally: bool,
    is_live: bool,
) -> (Sharing, Vec<(Location, u64)>) {
    let spec = &query.spec;
    let file = |(input, kind): (&Input, &InputKind)| {
        let location =
            input.location().filter(|it| *kind == InputKind::File && **it != Location::Stdin)?;
        Some((location.clone(), location.size()?))
    };
    // If rows fire windows, all rows take turns in one order, and so do their results. With one
    // output, that leaves little to gain, and only process 0 needs to have the files.
    let is_for_leader = spec.processing_time
        || spec.firings.emit() == Emit::Rows
        || ((query.writes_each_firing() || spec.max_ahead.is_some()) && !writes_locally);
    // One file for the bad rows of all processes has them in the order of the input.
    let keeps_order = options.bad_rows.as_deref().is_some_and(|path| !is_per_process(path));
    let has_watermark = spec.max_delay.is_some() || spec.max_ahead.is_some();
    if processes > 1 && kinds.iter().all(|kind| matches!(kind, InputKind::Topic { .. })) {
        let is_in_order = !is_live && (has_watermark || keeps_order || query.writes_each_firing());
        let sharing = if is_in_order { Sharing::Partitions } else { Sharing::PartitionsInAnyOrder };
        return (sharing, Vec::new());
    }
    let files: Option<Vec<_>> = inputs.iter().zip(kinds).map(file).collect();
    let Some(files) = files.filter(|_| processes > 1 && !is_for_leader) else {
        return (Sharing::Leader, Vec::new());
    };
    let share = |process| files.iter().skip(process).step_by(processes).map(|it| it.1).sum();
    let shares: Vec<u64> = (0..processes).map(share).collect();
    let mean = shares.iter().sum::<u64>() / processes as u64;
    let is_even = shares.iter().all(|&share| share <= mean + mean / 3);
    let sharing = if has_watermark {
        Sharing::Partitions
    } else if !is_even || query.writes_each_firing() {
        Sharing::Chunks
    } else if keeps_order {
        Sharing::Partitions
    } else {
        Sharing::PartitionsInAnyOrder
    };
    (sharing, files)
}
