//! The part of a process other than process 0.

use std::sync::Arc;

use transom_timely::driver::Assignment;
use transom_timely::{Cluster, Ending as ClusterEnding, RunError};

use super::context::{Brief, Context, commit};
use crate::account::Counts;
use crate::binding::BoundQuery;
use crate::error::Error;
use crate::options::{Input, Output};
use crate::outcome::{Ending, Outcome};
use crate::recovery::changed_output;
use crate::source::{self, File, InputPartition, Resume, SourceContext, Topics};
use crate::validate;

pub(crate) fn run(
    context: &Context,
    cluster: &Cluster,
    inputs: Vec<Input>,
    output: Output,
) -> Result<Outcome, Error> {
    let &Context { query, options, .. } = context;
    let assignment = match Assignment::receive(cluster) {
        Ok(assignment) => assignment,
        Err(ending) => return outcome(ending, options.checkpoint.is_some()),
    };
    let brief: Brief = assignment.brief()?;
    let directory = options.checkpoint.as_ref().map(|it| it.directory.as_path());
    if let Some(files) = brief.output_files.get(cluster.process())
        && let Some(reason) =
            changed_output(files, options.own_file(output.path()).as_deref(), options)?
    {
        let directory = directory.unwrap_or("the checkpoints of process 0".as_ref()).to_owned();
        return Err(Error::CannotResume { directory, reason });
    }
    let bound = Arc::new(BoundQuery::new(&query.spec, &brief.catalog, output.format())?);
    let sources = context.sources(brief.writing, &bound.selection);
    let (mut partitions, mut topics) =
        (open_shared_files(&sources, &assignment, &brief, &inputs)?, Topics::default());
    if !brief.shared_topics.is_empty() {
        for (index, location) in inputs.iter().filter_map(Input::location).enumerate() {
            topics.connect(index, location.path(), &sources)?;
        }
        partitions =
            brief.shared_topics.iter().map(|it| topics.open(it)).collect::<Result<_, _>>()?;
    }
    let start = Some(assignment.position());
    let partitions = source::for_driver(partitions, topics, query.spec.max_ahead, start)?;
    context.announce(brief.writing, &[], None, Counts::default())?;
    let (pipeline, mut sink) =
        context.open((&brief, bound), output, &[], assignment.options().workers.get())?;

    let has_checkpoints = brief.writing.has_checkpoints;
    if !assignment.run(directory, &pipeline, partitions, &mut sink)?.is_complete {
        let outcome = outcome(cluster.wait(), has_checkpoints)?;
        if outcome.ending == Ending::Abandoned {
            sink.keep_partial_output()?;
        }
        return Ok(outcome);
    }
    let files = sink.finish()?;
    let outcome = outcome(cluster.finish(), has_checkpoints)?;
    if outcome.ending == Ending::Finished {
        commit(files)?;
    }
    Ok(outcome)
}

fn outcome(ending: ClusterEnding, has_checkpoints: bool) -> Result<Outcome, Error> {
    let ending = match ending {
        ClusterEnding::Done => Ending::Finished,
        ClusterEnding::Interrupted => Ending::interrupted(has_checkpoints),
        ClusterEnding::Failed(reason) => return Err(RunError::Peer(reason).into()),
    };
    Ok(Outcome { ending, counts: None })
}

/// The files that the processes share. Only those that this process reads need to be there.
fn open_shared_files(
    sources: &SourceContext,
    assignment: &Assignment,
    brief: &Brief,
    inputs: &[Input],
) -> Result<Vec<InputPartition>, Error> {
    let mut partitions = Vec::new();
    for (location, (saved, size)) in
        inputs.iter().filter_map(Input::location).zip(&brief.shared_files)
    {
        let mut file = File::new(location.clone(), None, sources);
        if assignment.reads(partitions.len()) {
            validate::check_exists(location)?;
            if location.size() != Some(*size) || file.resume(saved, false)?.is_some() {
                return Err(Error::unreadable(location, "this is not the file that process 0 has"));
            }
        }
        partitions.push(file.into_partition());
    }
    Ok(partitions)
}
