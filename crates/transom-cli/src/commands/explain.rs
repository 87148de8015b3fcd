//! `transom explain`: what the operator does with a scenario, as text and as a timeline, or what a
//! job does with one key.

mod job;
mod story;

use std::io::Write;
use std::path::Path;

use same_file::is_same_file;
use transom_harness::scenario::{self, ReadError, Scenario};
use transom_io::{Destination, Location, printable};

use crate::args::{ExplainArgs, check_picture, locate};
use crate::error::Error;
use crate::terminal::{print, tell};

type Read = Result<Scenario, ReadError>;

pub(crate) fn run(args: ExplainArgs) -> Result<(), Error> {
    if !args.job.is_empty() || !args.key.values.is_empty() || args.key.all {
        return job::run(args);
    }
    args.svg.as_deref().map_or(Ok(()), check_picture)?;
    let location = locate(args.scenarios.as_slice())?.remove(0);
    let chosen = choose(&args, &location, scenario::read(&location.read_text()?).collect())?;
    let (mut failure, mut separator) = (None, "");
    for read in chosen {
        match explain(read, args.svg.as_deref(), separator) {
            Ok(()) => separator = "\n",
            // The other scenarios are still explained. The last failure is the command's own.
            Err(Error::BadInput(reason)) => {
                let error = Error::BadInput(format!("{location}, {reason}"));
                failure.replace(error).inspect(tell);
            }
            Err(error) => return Err(error),
        }
    }
    failure.map_or(Ok(()), Err)
}

fn choose(args: &ExplainArgs, location: &Location, all: Vec<Read>) -> Result<Vec<Read>, Error> {
    fn id(read: &Read) -> &str {
        read.as_ref().map_or_else(|error| &error.id, |scenario| &scenario.id)
    }
    if all.is_empty() {
        return Err(Error::BadInput(format!("{location} holds no scenario")));
    }
    let ids = Vec::from_iter(all.iter().take(10).map(id)).join(", ");
    let ids = if all.len() > 10 { format!("{ids} and {} more", all.len() - 10) } else { ids };
    let is_wanted = |read: &Read| args.id.as_ref().is_none_or(|wanted| wanted == id(read));
    let chosen = Vec::from_iter(all.into_iter().filter(is_wanted));
    match (&args.svg, chosen.len()) {
        (_, 0) => Error::usage(format!("{location} has no scenario with that id; it has {ids}")),
        (Some(_), 2..) => {
            Error::usage(format!("--svg draws one scenario; pick it with --id from {ids}"))
        }
        (Some(svg), _) if is_same_file(svg, location.path()).unwrap_or(false) => {
            Err(transom_query::Invalid::InputIsOutput(location.to_string()).into())
        }
        _ => Ok(chosen),
    }
}

fn explain(read: Read, svg: Option<&Path>, separator: &str) -> Result<(), Error> {
    let scenario = read.map_err(|error| Error::BadInput(error.to_string()))?;
    let failed = |error| Error::BadInput(format!("{}: {error}", scenario.id));
    let trace = scenario.explain().map_err(failed)?;
    // The picture comes first, so that it is there even if the reader of the text goes away.
    if let Some(path) = svg {
        let (picture, mut file) = (trace.svg().map_err(failed)?, Destination::file(path)?);
        file.write_all(picture.as_bytes()).map_err(file.error())?;
        file.commit()?;
    }
    let lines = Vec::from_iter(format!("{separator}{trace}").split('\n').map(printable));
    print(lines.join("\n").as_bytes())
}
