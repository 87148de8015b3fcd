//! `transom inspect`: what one needs to know of an input to write a command for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use transom_io::{Hint, Input, Location, Reader, Selection, TimeColumns, TimeWriter, printable};
use transom_query::{Reading, Timestamp, show_millis};

use super::inspect_checkpoint::{self, Facts};
use crate::args::{InspectArgs, locate};
use crate::error::{Error, with_advice};
use crate::report::progress::Bar;
use crate::terminal::print;

pub(crate) fn run(args: &InspectArgs) -> Result<(), Error> {
    let (location, reading) = (locate(args.input.as_slice())?.remove(0), args.reading.resolve()?);
    let facts = match location.path() {
        folder if folder.is_dir() && !inspect_checkpoint::has_only_rows(&location) => {
            inspect_checkpoint::facts(folder, &reading.zone())
        }
        _ => {
            let files = location.files()?;
            let bar = Bar::new(files.iter().map(Location::size).sum());
            let facts = facts(&location, &files, &reading, bar.as_ref());
            bar.iter().for_each(Bar::clear);
            facts
        }
    };
    let line =
        |(name, value): &(&str, String)| format!("{name:<10}{}\n", printable(value.trim_end()));
    print(facts?.iter().map(line).collect::<String>().as_bytes())
}

/// The facts about `location`, which has these `files`. The first of them shows the columns.
fn facts(
    location: &Location,
    files: &[Location],
    reading: &Reading,
    bar: Option<&Bar>,
) -> Result<Facts, Error> {
    let (selection, options) = (reading.select(Selection::default()), reading.options());
    let bytes_read = Arc::default();
    let open = |file| Input::open(file, &options, &selection, &bytes_read);
    let input = open(&files[0])?;
    let progress =
        &|rows| _ = bar.inspect(|it| it.show(bytes_read.load(Ordering::Relaxed), rows, 0));
    let mut facts = vec![("input", location.to_string())];
    if *location != files[0] {
        facts.push(("files", format!("{}; the first is {}", files.len(), files[0])));
    }
    facts.push(("format", input.format()));
    facts.extend(columns(&input)?);

    let mut survey = Survey { names_files: files.len() > 1, ..Survey::default() };
    let Some((time, about_time)) = time(&input, &selection)? else {
        facts.push(("time", "no column looks like one; name it with --time".to_owned()));
        // It opens all the same if its first rows are all bad, and then that is the cause.
        if let Ok(reader) = input.into_reader() {
            survey.read(reader, progress)?;
            facts.extend(survey.bad_rows());
        }
        return Ok(facts);
    };
    facts.push(("time", about_time));
    for input in std::iter::once(Ok(input)).chain(files[1..].iter().map(open)) {
        match input?.with_time(time.clone()).into_reader() {
            Err(transom_io::Error::Unreadable {
                reason, hint: hint @ Some(Hint::Year), ..
            }) => {
                facts.push(("rows", with_advice(format!("not read: {reason}"), hint)));
                return Ok(facts);
            }
            reader => survey.read(reader?, progress)?,
        }
    }
    facts.push(("rows", survey.rows.to_string()));
    facts.extend(survey.bad_rows());
    if let Some((oldest, newest)) = survey.range {
        let mut times = TimeWriter::new(&reading.zone());
        let length = show_millis(newest - oldest);
        facts.push((
            "range",
            format!("{} to {} ({length})", times.format(oldest), times.format(newest)),
        ));
        let (behind, most) = (survey.behind, show_millis(survey.most_behind));
        let share = 100.0 * behind as f64 / survey.rows as f64;
        facts.push((
            "disorder",
            match behind {
                0 => "none: the rows are in order".to_owned(),
                _ => format!(
                    "{behind} rows ({share:.1}%) are behind an earlier one, by up to {most}; --max-delay {most} keeps all"),
            },
        ));
    }
    Ok(facts)
}

/// A line for each column: its name, its type and an example.
fn columns(input: &Input) -> Result<Facts, Error> {
    let (names, kinds) = (input.columns(), input.column_kinds()?);
    let widest = |texts: &[String]| texts.iter().map(|it| it.chars().count()).max().unwrap_or(0);
    let (name_width, kind_width) = (widest(names).min(40), widest(&kinds));
    let line = |(i, ((name, kind), example)): (usize, ((&String, String), String))| {
        let line = format!("{name:name_width$}  {kind:kind_width$}  {example:.60}");
        (if i == 0 { "columns" } else { "" }, line)
    };
    Ok(names.iter().zip(kinds).zip(input.examples()?).enumerate().map(line).collect())
}

/// The columns that are named for the time, or else the likeliest, and what to say about them.
fn time(input: &Input, selection: &Selection) -> Result<Option<(TimeColumns, String)>, Error> {
    let in_words = |(time, time_of_day): &TimeColumns| {
        time_of_day.iter().fold(time.clone(), |date, time| format!("{date} and {time}"))
    };
    if let Some(time) = selection.time.clone().map(|it| (it, selection.time_of_day.clone())) {
        return Ok(Some((time.clone(), in_words(&time))));
    }
    let mut possible = input.time_columns()?;
    let picked = input.pick_time().ok().filter(|_| possible.len() == 1);
    possible.extend(input.epoch_columns()?);
    let Some(time) = picked.clone().or(possible.first().map(|it| (it.clone(), None))) else {
        return Ok(None);
    };
    let mut about = in_words(&time);
    if picked.is_none() {
        about += " (likely; a job needs it named with --time)";
    }
    possible.retain(|other| !other.eq_ignore_ascii_case(&time.0));
    if !possible.is_empty() {
        about += &format!("; also possible: {}", possible.join(", "));
    }
    Ok(Some((time, about)))
}

#[derive(Default)]
struct Survey {
    /// Whether there are several files, so that a bad row must be given with its file.
    names_files: bool,
    rows: u64,
    bad: usize,
    first_bad: Option<String>,
    range: Option<(Timestamp, Timestamp)>,
    /// The newest time of the current file. Each file has its own watermark.
    newest: Option<Timestamp>,
    behind: u64,
    most_behind: i64,
}

impl Survey {
    fn bad_rows(&self) -> Option<(&'static str, String)> {
        self.first_bad.as_ref().map(|first| ("bad rows", format!("{}; {first}", self.bad)))
    }

    fn read(&mut self, mut reader: Reader, progress: &dyn Fn(u64)) -> Result<(), Error> {
        let mut position = reader.origin().header_lines + 1;
        let file =
            if self.names_files { format!("{}: ", reader.origin().file) } else { String::new() };
        self.newest = None;
        while let Some(chunk) = reader.next_chunk()? {
            let (batch, metadata) = chunk.decode()?;
            if let Some(bad) = metadata.bad_rows.first().filter(|_| self.bad == 0) {
                let unit = &metadata.origin.line_unit;
                let reason = with_advice(&bad.reason, bad.hint.clone());
                self.first_bad = Some(format!("{file}{unit} {} {reason}", position + bad.position));
            }
            position += metadata.line_count;
            self.rows += batch.times().len() as u64;
            self.bad += metadata.bad_rows.len();
            let mut bad = metadata.bad_rows.iter().peekable();
            for (row, &time) in batch.times().iter().enumerate() {
                if bad.next_if(|bad| bad.row == row).is_none() {
                    self.add(time);
                }
            }
            progress(self.rows);
        }
        Ok(())
    }

    fn add(&mut self, time: Timestamp) {
        let (oldest, newest) = self.range.unwrap_or((time, time));
        self.range = Some((oldest.min(time), newest.max(time)));
        let newest = *self.newest.insert(self.newest.map_or(time, |it| it.max(time)));
        self.behind += u64::from(time < newest);
        self.most_behind = self.most_behind.max(newest - time);
    }
}
