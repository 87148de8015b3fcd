//! What `-h` shows. `--help` shows everything.

use clap::{Arg, CommandFactory};

use super::Command;

/// The options of a job that `-h` shows, each with a text that fits one line of 80 columns.
const EVERYDAY: [(&str, &str); 17] = [
    ("every", "The time from one window to the next"),
    ("offset", "Shift the windows by this much"),
    ("fill-empty", "Also write a key's empty windows"),
    ("max-length", "End a session at most D after its first row"),
    ("key", "Give each value its own windows; repeatable"),
    ("agg", "What to compute: sum(c), p99(c)..."),
    ("where", "Keep the rows for which this SQL is true"),
    ("having", "Keep the results for which this SQL is true"),
    ("top", "Keep the N largest keys of each window"),
    ("time", "The column with each row's time"),
    ("tz", "The time zone, such as Europe/Berlin"),
    ("time-format", "The pattern of the times, such as '%d/%m/%Y'"),
    ("bad-rows", "Set unreadable rows aside in this file, and go on"),
    ("output", "Write to this file, in the format of its extension"),
    ("plot", "Also draw the first aggregate over time"),
    ("max-delay", "Write results as time passes; rows may come D behind"),
    ("follow", "Keep reading files as they grow"),
];

const MORE: &str = "--help has all aggregates, and the options for formats, Kafka, checkpoints...";

/// The whole command line.
pub(crate) fn command() -> clap::Command {
    Command::command().mut_subcommands(|command| match runs_job(&command) {
        true => command.mut_args(shorten).after_help(MORE).after_long_help(""),
        false => command,
    })
}

pub(super) fn runs_job(command: &clap::Command) -> bool {
    command.get_arguments().any(|it| it.get_id() == "aggregates")
}

fn shorten(option: Arg) -> Arg {
    let whole = option.get_long_help().or(option.get_help()).cloned().unwrap_or_default();
    match EVERYDAY.iter().find(|(name, _)| option.get_long() == Some(name)) {
        Some((_, brief)) => option.help(*brief).long_help(whole),
        None if option.is_positional() => option.help_heading(None),
        None => option.hide_short_help(true),
    }
}
