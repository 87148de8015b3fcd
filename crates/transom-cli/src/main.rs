//! The `transom` command. It turns flags into a query, runs that, and reports. `docs/cli.md` is its
//! manual.

mod args;
mod commands;
mod error;
mod report;
mod signal;
mod terminal;

use std::process::ExitCode;

use crate::args::{Command, command, parse};
use crate::commands::{explain, inspect, replay, window};
use crate::error::Error;
use crate::terminal::print;

fn main() -> ExitCode {
    let result = match parse() {
        Command::Inspect(args) => inspect::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Explain(args) => explain::run(args),
        Command::Completions { shell } => completions(shell),
        job => window::run(job.into_job().expect("any other command runs a job")),
    };
    match result {
        Ok(()) | Err(Error::Query(transom_query::Error::ReaderLeft)) => ExitCode::SUCCESS,
        Err(error) => {
            error.tell();
            error.exit_code()
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "transom", &mut script);
    print(&script)
}
