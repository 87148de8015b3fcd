//! The rows and the windows of one key, in words.

use jiff::tz::TimeZone;
use transom_io::{TimeWriter, quoted};
use transom_query::{
    Effect, ExplainedRow, ExplainedWindow, Explanation, Fate, QuerySpec, TimeWindow, Timestamp,
    WindowSpec, show_millis,
};

/// Of a longer run of rows that do nothing special, so many are shown at either end.
const SHOWN_OF_RUN: usize = 3;

pub(super) struct Story<'a> {
    explanation: &'a Explanation,
    spec: &'a QuerySpec,
    zone: TimeZone,
    shows_all: bool,
    names_inputs: bool,
    /// The late and the filtered rows, in time order.
    left_out: Vec<&'a ExplainedRow>,
}

impl<'a> Story<'a> {
    pub(super) fn new(
        explanation: &'a Explanation,
        spec: &'a QuerySpec,
        shows_all: bool,
        names_inputs: bool,
    ) -> Self {
        let is_left_out =
            |row: &&ExplainedRow| matches!(row.fate, Fate::Late { .. } | Fate::Filtered);
        let mut left_out = Vec::from_iter(explanation.rows.iter().filter(is_left_out));
        left_out.sort_by_key(|row| row.time);
        Self { explanation, spec, zone: spec.reading.zone(), shows_all, names_inputs, left_out }
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.summary()];
        if self.spec.top.is_some() {
            lines.push(
                "--top is not applied here, because it depends on the other keys.".to_owned(),
            );
        }
        let mut index = 0;
        for run in self.explanation.windows.chunk_by(|a, b| is_empty(a) && is_empty(b)) {
            lines.push(String::new());
            match run {
                [first, .., last] => lines.push(format!(
                    "Windows {} to {}: {}, filled without rows",
                    index + 1,
                    index + run.len(),
                    self.span(TimeWindow::new(first.bounds.start, last.bounds.end)),
                )),
                _ => lines.extend(self.window(index)),
            }
            index += run.len();
        }
        self.section("Late", &mut lines, |row| match row.fate {
            Fate::Late { behind } => Some(self.lateness(row, behind)),
            _ => None,
        });
        self.section("Left out by --where", &mut lines, |it| {
            (it.fate == Fate::Filtered).then(String::new)
        });
        self.section("Between windows", &mut lines, |it| {
            (it.fate == Fate::BetweenWindows).then(String::new)
        });
        self.section("Bad rows", &mut lines, |row| match &row.fate {
            Fate::Bad(reason) => Some(reason.clone()),
            _ => None,
        });
        lines
    }

    fn summary(&self) -> String {
        let Explanation { rows, windows, .. } = self.explanation;
        let count = |has: fn(&Fate) -> bool| rows.iter().filter(|row| has(&row.fate)).count();
        let windowed = count(|it| *it == Fate::Windowed);
        let mut parts = vec![format!("{windowed} in {}", plural(windows.len(), self.noun()))];
        let others = [
            (count(|it| matches!(it, Fate::Late { .. })), "late"),
            (count(|it| *it == Fate::Filtered), "left out by --where"),
            (count(|it| *it == Fate::BetweenWindows), "between windows"),
            (count(|it| matches!(it, Fate::Bad(_))), "bad"),
        ];
        parts.extend(
            others.iter().filter(|it| it.0 > 0).map(|(rows, fate)| format!("{rows} {fate}")),
        );
        let key = describe_key(self.explanation).unwrap_or_else(|| "The input".to_owned());
        format!("{key} has {}: {}.", plural(rows.len(), "row"), parts.join(", "))
    }

    fn noun(&self) -> &'static str {
        if matches!(self.spec.windows, WindowSpec::Session { .. }) { "session" } else { "window" }
    }

    fn window(&self, index: usize) -> Vec<String> {
        let window = &self.explanation.windows[index];
        let value = |(name, value): &(String, String)| {
            format!(", {name} {}", if value.is_empty() { "empty" } else { value })
        };
        let title = self.noun()[..1].to_uppercase() + &self.noun()[1..];
        let values = String::from_iter(window.values.iter().map(value));
        let mut lines =
            vec![format!("{title} {}: {}{values}", index + 1, self.span(window.bounds))];
        if window.shared_rows > 0 {
            lines.push(format!(
                "  It shares {} with earlier windows.",
                plural(window.shared_rows, "row")
            ));
        }
        let step = |(i, (row, effect)): (usize, &(usize, Effect))| {
            let (is_plain, text) = match effect {
                Effect::Opens if i == 0 => (false, "opens it".to_owned()),
                Effect::Opens => {
                    (false, "opens another part, more than the gap from the rows so far".to_owned())
                }
                Effect::Joins if self.noun() == "session" => (true, "falls within it".to_owned()),
                Effect::Joins => (true, "joins it".to_owned()),
                Effect::Extends(silence) => {
                    (true, format!("extends it, after {}", show_millis(*silence)))
                }
                Effect::ExtendsBack => (false, "moves its start back".to_owned()),
                Effect::Merges(parts) => {
                    let parts = Vec::from_iter(parts.iter().map(|&part| self.span(part)));
                    (false, format!("merges the parts {}", parts.join(" and ")))
                }
            };
            (&self.explanation.rows[*row], is_plain, text)
        };
        self.list(&Vec::from_iter(window.steps.iter().enumerate().map(step)), &mut lines);
        let mut remarks = match self.spec.windows {
            WindowSpec::Session { gap, max_length } => self.end_of_session(index, gap, max_length),
            WindowSpec::Count(size) if (window.steps.len() as u64) < size => {
                vec![format!("The input ends before it has {size} rows.")]
            }
            _ if is_empty(window) => vec!["It has no rows, and is filled.".to_owned()],
            _ => Vec::new(),
        };
        remarks
            .extend((!window.is_kept).then(|| "--having leaves it out of the results.".to_owned()));
        lines.extend(remarks.iter().map(|remark| format!("  {remark}")));
        lines
    }

    /// Why the session at `index` does not go on.
    fn end_of_session(&self, index: usize, gap: i64, max_length: Option<i64>) -> Vec<String> {
        let Explanation { rows, windows, .. } = self.explanation;
        let rows_of = |window: &'a ExplainedWindow| window.steps.iter().map(|step| &rows[step.0]);
        let Some(last) = rows_of(&windows[index]).max_by_key(|row| row.time) else {
            return Vec::new();
        };
        let next = windows.get(index + 1).and_then(|it| rows_of(it).min_by_key(|row| row.time));
        let (shown_gap, after) = (show_millis(gap), self.place(last));
        let is_bridged = |from: Timestamp, to: Timestamp| to.saturating_sub(from) <= gap;
        if let Some(length) = max_length.map(show_millis)
            && (windows[index].bounds.end < last.time.saturating_add(gap)
                || next.is_some_and(|next| is_bridged(last.time, next.time)))
        {
            return vec![format!("It ends because it reaches the --max-length of {length}.")];
        }
        let Some(next) = next else {
            return vec![format!(
                "It ends {shown_gap} after {after}, because no later row joins it."
            )];
        };
        let (silence, before) = (show_millis(next.time - last.time), self.place(next));
        let mut remarks = vec![format!(
            "It ends because the silence from {after} to {before} lasts {silence}, and the gap is {shown_gap}."
        )];
        let [first, end] =
            [last.time + 1, next.time].map(|it| self.left_out.partition_point(|row| row.time < it));
        let unused = &self.left_out[first..end];
        let late = unused.iter().filter(|row| row.fate != Fate::Filtered).count();
        let kinds = [(late, "came late"), (unused.len() - late, "--where left out")];
        let kinds = kinds
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(rows, fate)| format!("{} that {fate}", plural(*rows, "row")));
        if let Some(earliest) = unused.first() {
            let times = Vec::from_iter(
                [&last].into_iter().chain(unused).chain([&next]).map(|row| row.time),
            );
            let would_join = times.windows(2).all(|pair| is_bridged(pair[0], pair[1]));
            remarks.push(format!(
                "That silence has {} ({}{}), which would {}have bridged it.",
                Vec::from_iter(kinds).join(" and "),
                if unused.len() > 1 { "the earliest is " } else { "" },
                self.place(earliest),
                if would_join { "" } else { "not " },
            ));
        }
        remarks
    }

    /// Which window a late row has missed, and what would have kept it.
    fn lateness(&self, row: &ExplainedRow, behind: i64) -> String {
        let (windows, time) = (&self.explanation.windows, row.time);
        // A row also joins a session that it only touches.
        let (from, to) = match self.spec.windows {
            WindowSpec::Session { gap, .. } => (time.saturating_sub(1), time.saturating_add(gap)),
            WindowSpec::Rolling(_) => (time.saturating_sub(1), time.saturating_sub(1)),
            _ => (time, time),
        };
        let index = windows.partition_point(|it| it.bounds.end <= from);
        let missed = match windows.get(index).filter(|it| it.bounds.start <= to) {
            Some(_) => format!("{} {}", self.noun(), index + 1),
            None => format!("a {} of its own", self.noun()),
        };
        let delay = behind.saturating_sub(self.spec.firings.allowed_lateness.unwrap_or(0));
        format!(
            "misses {missed}: its input had reached {}. --max-delay {} would keep it",
            self.time(time.saturating_add(behind)),
            show_millis(delay),
        )
    }

    /// Lists the rows that `describe` has words for, if there are any.
    fn section(
        &self,
        title: &str,
        lines: &mut Vec<String>,
        describe: impl Fn(&ExplainedRow) -> Option<String>,
    ) {
        let rows = self.explanation.rows.iter().filter_map(|row| Some((row, true, describe(row)?)));
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() {
            lines.extend([String::new(), format!("{title}:")]);
            self.list(&rows, lines);
        }
    }

    /// Adds a line for each row and its text. Long runs of the rows marked as plain are abridged.
    fn list(&self, rows: &[(&ExplainedRow, bool, String)], lines: &mut Vec<String>) {
        let width = rows.iter().map(|it| self.place(it.0).chars().count()).max().unwrap_or(0);
        let line = |(row, _, text): &(&ExplainedRow, bool, String)| {
            let time = if matches!(row.fate, Fate::Bad(_)) {
                String::new()
            } else {
                self.time(row.time) + "  "
            };
            format!("  {:width$}  {time}{text}", self.place(row)).trim_end().to_owned()
        };
        for run in rows.chunk_by(|a, b| a.1 && b.1) {
            match run.len().saturating_sub(2 * SHOWN_OF_RUN) {
                hidden @ 4.. if !self.shows_all => {
                    lines.extend(run[..SHOWN_OF_RUN].iter().map(line));
                    lines.push(format!("  … {hidden} more rows, which --all lists"));
                    lines.extend(run[SHOWN_OF_RUN + hidden..].iter().map(line));
                }
                _ => lines.extend(run.iter().map(line)),
            }
        }
    }

    fn place(&self, ExplainedRow { input, unit, position, .. }: &ExplainedRow) -> String {
        match self.names_inputs {
            true => format!("{unit} {position} of {input}"),
            false => format!("{unit} {position}"),
        }
    }

    fn span(&self, window: TimeWindow) -> String {
        format!("{} to {}", self.time(window.start), self.time(window.end))
    }

    fn time(&self, time: Timestamp) -> String {
        TimeWriter::new(&self.zone).format(time).replace(".000", "")
    }
}

/// The key with the names of its parts, unless the job has no key.
pub(super) fn describe_key(explanation: &Explanation) -> Option<String> {
    let parts = explanation.key.iter().map(|(name, value)| format!("{name} {}", quoted(value)));
    parts.reduce(|all, part| format!("{all} with {part}"))
}

fn is_empty(window: &ExplainedWindow) -> bool {
    window.steps.is_empty() && window.shared_rows == 0
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
