//! The `transom` command: arguments and wiring. `docs/cli.md` is its manual.

mod aggregate;
mod args;
mod checkpoint;
mod describe;
mod error;
mod explain;
mod hosts;
mod inputs;
mod inspect;
mod job;
mod key;
mod ledger;
mod live;
mod outputs;
mod progress;
mod render;
mod replay;
mod run;
mod schema;
mod signal;
mod status;
mod summary;
mod windows;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use transom_io::printable;

use crate::args::{Command, Firings};
use crate::error::Error;
use crate::windows::Shape;

fn main() -> ExitCode {
    let result = match parse() {
        Command::Tumble { size, grid, job, firings } => {
            run::run(Shape::Grid { size, every: None, grid }, firings, &job)
        }
        Command::Slide { size, every, grid, job, firings } => {
            run::run(Shape::Grid { size, every: Some(every), grid }, firings, &job)
        }
        Command::Session { gap, max_length, job, firings } => {
            run::run(Shape::Session { gap, max_length }, firings, &job)
        }
        Command::Count { rows, job } => run::run(Shape::Count { rows }, Firings::default(), &job),
        Command::Inspect(args) => inspect::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Completions { shell } => completions(shell),
    };
    match result {
        Ok(()) | Err(Error::ReaderLeft) => ExitCode::SUCCESS,
        Err(error) => {
            tell(&error);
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

/// Writes to standard output. Unlike `print!`, it does not panic if that fails.
fn print(text: &[u8]) -> Result<(), Error> {
    let mut out = transom_io::Destination::stdout();
    out.write_all(text)
        .map_err(out.error())
        .and_then(|()| out.commit())
        .map_err(Error::of_only_output)
}

/// Writes a line to standard error, with escapes for the control characters that names and cells
/// may bring into it. If that fails, there is nobody left to tell.
fn tell(message: &impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "transom: {}", printable(&message.to_string()));
}
