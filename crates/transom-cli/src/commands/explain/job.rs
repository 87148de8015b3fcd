//! `transom explain` with a window command: what that job does with the rows of one key.

use transom_io::printable;
use transom_query::Query;

use super::story::{Story, describe_key};
use crate::args::{ExplainArgs, Resolved, parse_explained, resolve};
use crate::error::Error;
use crate::terminal::print;

const EXAMPLE: &str = "transom explain --key 192.0.2.1 session 30m access.csv -k client";

pub(super) fn run(
    ExplainArgs { scenarios, job, mut key, id, svg }: ExplainArgs,
) -> Result<(), Error> {
    let words = scenarios.map(Into::into).into_iter().chain(job).collect();
    let Some((windows, firings, mut job)) =
        parse_explained(words, &mut key).and_then(|it| it.into_job())
    else {
        return Error::usage(format!(
            "give one file of scenarios, or a window command, as in: {EXAMPLE}"
        ));
    };
    if id.is_some() || svg.is_some() {
        return Error::usage("--id and --svg are for scenarios, and not for a window command");
    }
    // This process reads everything, whatever part it has in the job.
    job.peers.process = None;
    let names_inputs = job.inputs.len() > 1 || job.inputs.iter().any(|input| input.is_dir());
    let Resolved { spec, inputs, options, .. } = resolve(windows, firings, job)?;
    let query = Query::new(spec)?;
    let explanation = query.explain(&key.values, inputs, &options)?;
    if let Some(key) = describe_key(&explanation).filter(|_| explanation.rows.is_empty()) {
        return Err(Error::BadInput(format!(
            "none of the {} rows has {key}; a key must be written as the job's output has it",
            explanation.rows_read
        )));
    }
    let lines = Story::new(&explanation, query.spec(), key.all, names_inputs).lines();
    print(String::from_iter(lines.iter().map(|line| printable(line) + "\n")).as_bytes())
}
