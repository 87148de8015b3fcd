//! The `transom` command. It turns flags into a query, runs that, and reports. `docs/cli.md` is its
//! manual.

mod args;
mod commands;
mod error;
mod report;
mod signal;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use transom_io::printable;
use transom_query::{Steps, WindowSpec};

use crate::args::{Command, Firings};
use crate::commands::{explain, inspect, replay, window};
use crate::error::Error;
use crate::terminal::print;

fn main() -> ExitCode {
    let result = match parse() {
        Command::Tumble { size, grid, job, firings } => {
            window::run(grid.windows(size, Steps::Tumble), firings, job)
        }
        Command::Slide { size, every, grid, job, firings } => {
            window::run(grid.windows(size, Steps::Slide(every)), firings, job)
        }
        Command::Cumulate { size, every, grid, job, firings } => {
            window::run(grid.windows(size, Steps::Cumulate(every)), firings, job)
        }
        Command::Rolling { size, job, firings } => {
            window::run(WindowSpec::Rolling(size), firings, job)
        }
        Command::Session { gap, max_length, job, firings } => {
            window::run(WindowSpec::Session { gap, max_length }, firings, job)
        }
        Command::Count { rows, job } => {
            window::run(WindowSpec::Count(rows), Firings::default(), job)
        }
        Command::Inspect(args) => inspect::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Completions { shell } => completions(shell),
    };
    match result {
        Ok(()) | Err(Error::Query(transom_query::Error::ReaderLeft)) => ExitCode::SUCCESS,
        Err(error) => {
            error.tell();
            error.exit_code()
        }
    }
}

/// Reads the command line, or exits. The parser's messages repeat arguments as they are, and a
/// wildcard may have put any file name there, so such messages come from an escaped copy.
fn parse() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        let given = Vec::from_iter(std::env::args_os().map(|it| it.to_string_lossy().into_owned()));
        let escaped = Vec::from_iter(given.iter().map(|argument| printable(argument)));
        if escaped == given {
            error.exit()
        }
        let without_detail = || clap::Error::new(error.kind());
        Command::try_parse_from(escaped).err().unwrap_or_else(without_detail).exit()
    })
}

fn completions(shell: clap_complete::Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "transom", &mut script);
    print(&script)
}
