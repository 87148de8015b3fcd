//! `transom replay`: a line of results for each scenario.

use std::io::Write;

use serde::Serialize;
use transom_harness::scenario::{self, Outcome, ReplayOptions};
use transom_io::Destination;

use crate::args::{Backend, ReplayArgs, locate};
use crate::error::Error;
use crate::terminal::tell;

#[derive(Serialize)]
struct Line {
    id: String,
    #[serde(flatten)]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// A scenario that cannot be built has its error as its result. Only text that is not even JSON
/// makes the command fail, and that after all the rest has run.
pub(crate) fn run(args: &ReplayArgs) -> Result<(), Error> {
    let location = locate(args.scenarios.as_slice())?.remove(0);
    let (mut out, mut broken) = (Destination::stdout(), None);
    let options =
        ReplayOptions { restore_every: args.restore_every, on_disk: args.backend == Backend::Disk };
    let (mut all, mut failed) = (0, 0);
    for read in scenario::read(&location.read_text()?) {
        let (id, result) = match read {
            Ok(scenario) => {
                (scenario.id.clone(), scenario.replay_with(options).map_err(|it| it.to_string()))
            }
            Err(error) => {
                broken = broken.or_else(|| (!error.is_json).then(|| error.to_string()));
                (error.id.clone(), Err(error.to_string()))
            }
        };
        (all, failed) = (all + 1, failed + u64::from(result.is_err()));
        let line = Line { id, error: result.as_ref().err().cloned(), outcome: result.ok() };
        let written = serde_json::to_writer(&mut out, &line).map_err(Into::into);
        written.and_then(|()| writeln!(out)).map_err(out.error()).map_err(Error::of_only_output)?;
    }
    out.commit().map_err(Error::of_only_output)?;
    if all == 0 {
        tell(&format!("{location} holds no scenario"));
    } else if failed > 0 {
        tell(&format!("{failed} of {all} scenarios could not run; their results say why"));
    }
    broken.map_or(Ok(()), |error| Err(Error::BadInput(format!("{location}, {error}"))))
}
