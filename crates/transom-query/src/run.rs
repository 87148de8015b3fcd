//! One run of a query, in one process.

mod context;
mod leader;
mod peer;

use std::sync::Arc;

use self::context::Context;
use crate::description::Description;
use crate::error::Error;
use crate::monitor::Monitor;
use crate::options::{Input, Output, RunOptions};
use crate::outcome::{Ending, Outcome};
use crate::prepared::PreparedQuery;
use crate::{hosts, source, validate};

pub(crate) fn run(
    query: &PreparedQuery,
    inputs: Vec<Input>,
    output: Output<'_>,
    options: &RunOptions,
    monitor: Arc<dyn Monitor>,
) -> Result<Outcome, Error> {
    if !query.is_fed {
        validate::check_settings(&query.spec, &inputs, &output, options)?;
    }
    let inputs = source::folder::expand(inputs, output.path(), options)?;
    validate::check_outputs(&inputs, &output, options)?;
    let job = Description::of(&query.spec, options, inputs.len(), output.format());
    let cluster = hosts::join(query, job.clone(), &inputs, output.path(), options)?;
    let context = Context {
        query,
        options,
        monitor: Arc::clone(&monitor),
        cluster: cluster.as_ref(),
        gauges: Arc::default(),
    };
    let result = match &cluster {
        Some(cluster) if cluster.process() > 0 => peer::run(&context, cluster, inputs, output),
        _ => leader::run(&context, job, inputs, output),
    };
    if let Some(cluster) = cluster {
        cluster.leave(match result.as_ref().map(|outcome| outcome.ending) {
            Ok(Ending::Suspended | Ending::Abandoned) => transom_timely::Ending::Interrupted,
            Ok(Ending::Finished | Ending::AlreadyFinished) | Err(Error::ReaderLeft) => {
                transom_timely::Ending::Done
            }
            Err(error) => transom_timely::Ending::Failed(monitor.describe(error)),
        });
    }
    result
}
