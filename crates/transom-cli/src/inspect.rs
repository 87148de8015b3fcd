//! `transom inspect`: what one needs to know of an input to write a command for it.

use transom::Timestamp;
use transom_io::{Input, Location, Reader, Selection, TimeWriter, printable};

use crate::args::{InspectArgs, show_millis};
use crate::error::with_advice;
use crate::progress::Progress;
use crate::{Error, checkpoint, inputs};

pub(crate) fn run(args: &InspectArgs) -> Result<(), Error> {
    let locations = inputs::locate(args.input.as_slice())?;
    let progress = Progress::new(locations[0].size(), false, false);
    let facts = match locations[0].path() {
        folder if folder.is_dir() => checkpoint::facts(folder, &args.reading.zone()),
        _ => facts(args, &locations[0], &progress),
    };
    progress.clear();
    let line =
        |(name, value): &(&str, String)| format!("{name:<10}{}\n", printable(value.trim_end()));
    crate::print(facts?.iter().map(line).collect::<String>().as_bytes())
}

fn facts(
    args: &InspectArgs,
    location: &Location,
    progress: &Progress,
) -> Result<Vec<(&'static str, String)>, Error> {
    let selection = Selection { time: args.reading.time.clone(), ..Selection::default() };
    let input = Input::open(location, &args.reading.options(), &selection, &progress.bytes_read)?;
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
        let mut times = TimeWriter::new(&args.reading.zone());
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

    fn of(mut reader: Reader, progress: &Progress) -> Result<Self, Error> {
        let (mut survey, mut position) = (Self::default(), reader.origin().positions_before + 1);
        while let Some(chunk) = reader.next_chunk()? {
            let (batch, receipt) = chunk.decode()?;
            if let Some(bad) = receipt.bad_rows.first().filter(|_| survey.bad == 0) {
                let unit = &receipt.origin.position_unit;
                let reason = with_advice(&bad.reason, bad.hint.clone());
                survey.first_bad = Some(format!("{unit} {} {reason}", position + bad.position));
            }
            position += receipt.positions;
            survey.rows += batch.times().len() as u64;
            survey.bad += receipt.bad_rows.len();
            let mut bad = receipt.bad_rows.iter().peekable();
            for (row, &time) in batch.times().iter().enumerate() {
                if bad.next_if(|bad| bad.row == row).is_none() {
                    survey.add(time);
                }
            }
            progress.read(survey.rows);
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
