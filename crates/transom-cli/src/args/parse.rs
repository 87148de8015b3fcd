//! From the words of a command line to its flags. A mistake, or a request for help, ends the process.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::{ArgMatches, Args, FromArgMatches};
use transom_io::printable;

use super::Command;
use super::help::{command, runs_job};
use super::tools::KeyArgs;

pub(crate) fn parse() -> Command {
    from_matches(&matches(&command(), Vec::from_iter(std::env::args_os())))
}

/// Reads the `words` that follow `explain`, and adds to `key` what they say of it. `--key` among
/// them gives the key's value, unless that came before them. Only `-k` then names a column.
pub(crate) fn parse_explained(words: Vec<OsString>, key: &mut KeyArgs) -> Option<Command> {
    let (name, has_values) = (words.first()?, !key.values.is_empty());
    let job = command().find_subcommand(name).filter(|it| runs_job(it))?.get_name().to_owned();
    let command = command().mut_subcommand(job, |job| match KeyArgs::augment_args(job) {
        job if has_values => job.mut_arg("values", |it| it.long("key-value").hide(true)),
        job => job.mut_arg("keys", |it| it.long(None)),
    });
    let matches = matches(&command.no_binary_name(true).bin_name("transom explain"), words);
    let KeyArgs { values, all } = from_matches(matches.subcommand()?.1);
    key.values.extend(values);
    key.all |= all;
    Some(from_matches(&matches))
}

fn from_matches<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}

/// The parser's messages repeat arguments as they are, and a wildcard may have put any file name
/// there, so such messages come from an escaped copy.
fn matches(command: &clap::Command, words: Vec<OsString>) -> ArgMatches {
    try_matches(command, &words).unwrap_or_else(|error| {
        let escape = |word: &OsString| OsString::from(printable(&word.to_string_lossy()));
        let escaped = Vec::from_iter(words.iter().map(escape));
        if escaped == words {
            error.exit()
        }
        let without_detail = || clap::Error::new(error.kind());
        try_matches(command, &escaped).err().unwrap_or_else(without_detail).exit()
    })
}

/// The value of `--fill-empty` is optional, so the word after it may as well be an input or the
/// size. That word is the value only if the command makes no sense otherwise.
fn try_matches(command: &clap::Command, words: &[OsString]) -> Result<ArgMatches, clap::Error> {
    let parse = |words: &[OsString]| command.clone().try_get_matches_from(words);
    let has_value = |pair: &[OsString]| pair[0] == "--fill-empty" && is_fill_value(&pair[1]);
    let Some(at) = words.windows(2).position(has_value) else { return parse(words) };
    let mut joined = words.to_vec();
    joined.splice(at..at + 2, [words[at..at + 2].join(OsStr::new("="))]);
    let takes_value_for_input = |matches: &ArgMatches| {
        let inputs = matches.subcommand().and_then(|(_, job)| job.try_get_raw("inputs").ok()?);
        inputs.into_iter().flatten().any(is_fill_value)
    };
    match parse(words) {
        Ok(matches) if takes_value_for_input(&matches) => parse(&joined),
        Ok(matches) => Ok(matches),
        Err(error) => parse(&joined).or(Err(error)),
    }
}

/// Whether `word` names no file, and is `all` or is meant as a length, even a mistyped one.
fn is_fill_value(word: &OsStr) -> bool {
    let is_like_length = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_digit()) && text.chars().all(char::is_alphanumeric)
    };
    let is_value =
        |text| text == "all" || is_like_length(text) || super::values::length(text).is_ok();
    word.to_str().is_some_and(is_value) && !Path::new(word).exists()
}
