//! `transom inspect`: what one needs to know of an input to write a command for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use transom_io::{Input, Location, Reader, Selection, TimeWriter, printable};
use transom_query::{Reading, Timestamp, show_millis};

use super::inspect_checkpoint::{self, Facts};
use crate::args::{InspectArgs, locate};
use crate::error::{Error, with_advice};
use crate::report::progress::Bar;
use crate::terminal::print;

pub(crate) fn run(args: &InspectArgs) -> Result<(), Error> {
    let (location, reading) = (locate(args.input.as_slice())?.remove(0), args.reading.resolve());
    let bar = Bar::new(location.size());
    let facts = match location.path() {
        folder if folder.is_dir() => inspect_checkpoint::facts(folder, &reading.zone()),
        _ => facts(&location, &reading, bar.as_ref()),
    };
    bar.iter().for_each(Bar::clear);
    let line =
        |(name, value): &(&str, String)| format!("{name:<10}{}\n", printable(value.trim_end()));
    print(facts?.iter().map(line).collect::<String>().as_bytes())
}

fn facts(location: &Location, reading: &Reading, bar: Option<&Bar>) -> Result<Facts, Error> {
    let selection = Selection { time: reading.time.clone(), ..Selection::default() };
    let bytes_read = Arc::default();
    let input = Input::open(location, &reading.options(), &selection, &bytes_read)?;
    let progress =
        &|rows| _ = bar.inspect(|it| it.show(bytes_read.load(Ordering::Relaxed), rows, 0));
    let mut facts = vec![("input", location.to_string()), ("format", input.format())];
    let width = input.columns().iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
    for (i, (name, example)) in input.columns().iter().zip(input.examples()?).enumerate() {
        let example: String = example.chars().take(60).collect();
        facts.push((if i == 0 { "columns" } else { "" }, format!("{name:width$}  {example}")));
    }

    let written = input.time_columns()?;
    let counted = input.epoch_columns()?;
    let Some(time) = selection.time.as_ref().or(written.first()).or(counted.first()).cloned()
    else {
        facts.push(("time", "no column looks like one; name it with --time".to_owned()));
        // It opens all the same if its first rows are all bad, and then that is the cause.
        if let Ok(reader) = input.into_reader() {
            facts.extend(Survey::of(reader, progress)?.bad_rows());
        }
        return Ok(facts);
    };
    let others: Vec<_> =
        written.iter().chain(&counted).filter(|other| **other != time).cloned().collect();
    let mut about_time = time.clone();
    if selection.time.is_none() && (written.len() != 1 || input.pick_time().is_err()) {
        about_time += " (likely; a job needs it named with --time)";
    }
    if selection.time.is_none() && !others.is_empty() {
        about_time += &format!("; also possible: {}", others.join(", "));
    }
    facts.push(("time", about_time));

    let survey = Survey::of(input.with_time(time).into_reader()?, progress)?;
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

#[derive(Default)]
struct Survey {
    rows: u64,
    bad: usize,
    first_bad: Option<String>,
    range: Option<(Timestamp, Timestamp)>,
    behind: u64,
    most_behind: i64,
}

impl Survey {
    fn bad_rows(&self) -> Option<(&'static str, String)> {
        self.first_bad.as_ref().map(|first| ("bad rows", format!("{}; {first}", self.bad)))
    }

    fn of(mut reader: Reader, progress: &dyn Fn(u64)) -> Result<Self, Error> {
        let (mut survey, mut position) = (Self::default(), reader.origin().header_lines + 1);
        while let Some(chunk) = reader.next_chunk()? {
            let (batch, metadata) = chunk.decode()?;
            if let Some(bad) = metadata.bad_rows.first().filter(|_| survey.bad == 0) {
                let unit = &metadata.origin.line_unit;
                let reason = with_advice(&bad.reason, bad.hint.clone());
                survey.first_bad = Some(format!("{unit} {} {reason}", position + bad.position));
            }
            position += metadata.line_count;
            survey.rows += batch.times().len() as u64;
            survey.bad += metadata.bad_rows.len();
            let mut bad = metadata.bad_rows.iter().peekable();
            for (row, &time) in batch.times().iter().enumerate() {
                if bad.next_if(|bad| bad.row == row).is_none() {
                    survey.add(time);
                }
            }
            progress(survey.rows);
        }
        Ok(survey)
    }

    fn add(&mut self, time: Timestamp) {
        let (oldest, newest) = self.range.unwrap_or((time, time));
        self.range = Some((oldest.min(time), newest.max(time)));
        self.behind += u64::from(time < newest);
        self.most_behind = self.most_behind.max(newest - time);
    }
}
