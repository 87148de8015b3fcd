//! Logs that name their fields in a line that starts with `#`. Such lines are no rows. A server
//! writes them again when it restarts, perhaps with other fields.

use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use crate::batch::Span;
use crate::input::grid::{Grid, lines};
use crate::input::same_name;
use crate::time::has_clock;

/// One family of such logs.
struct Dialect {
    name: &'static str,
    /// What comes before the names of the fields.
    marker: &'static str,
    /// The column of the time, or those of the date and of the time of day.
    time: &'static [&'static str],
}

const DIALECTS: [Dialect; 2] = [
    Dialect { name: "W3C extended log", marker: "#Fields:", time: &["date", "time"] },
    Dialect { name: "Zeek log", marker: "#fields", time: &["ts"] },
];

// The other directives that change how rows are read.
const SEPARATOR: &str = "#separator ";
const NULLS: [(&str, &str); 2] = [("#unset_field", "-"), ("#empty_field", "-")];
const TIME_FORMAT: &str = "#Time Format:";

/// What the lines above the first row of a log say.
pub(in crate::input) struct Header {
    dialect: &'static Dialect,
    /// The fields of all the lists in the first rows.
    pub(in crate::input) columns: Vec<String>,
    /// The line that names the fields of the first row.
    pub(in crate::input) field_list: Arc<[u8]>,
    /// The lines that a file of such rows needs in order to be read again.
    pub(in crate::input) text: Vec<u8>,
    /// Where the first row starts.
    pub(in crate::input) end: usize,
    /// Whether times are in UTC, as the W3C has it. Windows Firewall says that its times are not.
    pub(in crate::input) is_utc: bool,
    /// Without one, a row has tabs or else spaces between its cells.
    separator: Option<u8>,
    nulls: [Vec<u8>; 2],
}

/// Whether `line` names the fields of the rows after it.
#[inline]
pub(in crate::input) fn is_field_list(line: &[u8]) -> bool {
    line.starts_with(b"#") && dialect_of(line).is_some()
}

fn dialect_of(line: &[u8]) -> Option<&'static Dialect> {
    DIALECTS.iter().find(|dialect| line.starts_with(dialect.marker.as_bytes()))
}

impl Header {
    /// The header that `head` starts with, if it has one.
    pub(in crate::input) fn find(head: &[u8], newline: u8) -> Option<Self> {
        let all = || lines(head, newline);
        let leading: Vec<_> = all().take_while(|(_, line)| line.starts_with(b"#")).collect();
        let latest = |name: &str| {
            leading.iter().map(|it| it.1).rfind(|line| line.starts_with(name.as_bytes()))
        };
        let value = |name: &str| Some(latest(name)?[name.len()..].trim_ascii());
        let field_list = leading.iter().map(|it| it.1).rfind(|line| is_field_list(line))?;
        let separator = value(SEPARATOR).and_then(|text| match text {
            [b'\\', b'x', hex @ ..] => u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok(),
            _ => text.first().copied(),
        });
        let null = |(name, default): (&str, &'static str)| {
            let given = value(name).map(|it| it.strip_prefix(separator.as_slice()).unwrap_or(it));
            given.unwrap_or(default.as_bytes()).to_vec()
        };
        let kept = [SEPARATOR, NULLS[0].0, NULLS[1].0, TIME_FORMAT].into_iter().filter_map(latest);
        let mut header = Self {
            dialect: dialect_of(field_list)?,
            columns: Vec::new(),
            field_list: field_list.into(),
            text: kept.chain([field_list]).flat_map(|line| [line, &[newline]].concat()).collect(),
            end: leading.last()?.0.end() + 1,
            is_utc: value(TIME_FORMAT).is_none_or(|it| !it.eq_ignore_ascii_case(b"local")),
            separator,
            nulls: NULLS.map(null),
        };
        let later = all().skip(leading.len()).map(|it| it.1).filter(|line| is_field_list(line));
        for list in [field_list].into_iter().chain(later) {
            let mut names = header.names(list);
            names.retain(|name| !header.columns.contains(name));
            header.columns.extend(names);
        }
        Some(header)
    }

    /// Whether rows follow this header in `head`. CSV may have such a comment above its own header.
    pub(in crate::input) fn fits(&self, head: &[u8], newline: u8) -> bool {
        let (rows, width) = (&head[self.end..], self.names(&self.field_list).len());
        let mut rows = lines(rows, newline).filter(|it| !it.1.starts_with(b"#")).take(5).peekable();
        let fits = |(_, line)| self.cut(line, width, &mut Vec::new()) == width;
        let is_row = |(_, line): &(Span, &[u8])| has_clock(line) && !line.contains(&b',');
        width > 1
            && self.columns.iter().all(|name| !name.contains(','))
            && (rows.peek().is_none_or(is_row) || rows.any(fits))
    }

    pub(in crate::input) fn name(&self) -> &'static str {
        self.dialect.name
    }

    /// The columns of the time, if the log has the usual ones.
    pub(in crate::input) fn time(&self) -> &'static [&'static str] {
        let has = |name: &&str| self.columns.iter().any(|column| same_name(column, name));
        if self.dialect.time.iter().all(has) { self.dialect.time } else { &[] }
    }

    fn names(&self, list: &[u8]) -> Vec<String> {
        let names = &list[dialect_of(list).map_or(0, |dialect| dialect.marker.len())..];
        let names = names.split(|&it| it.is_ascii_whitespace() || Some(it) == self.separator);
        names.filter(|it| !it.is_empty()).map(|it| String::from_utf8_lossy(it).into()).collect()
    }

    /// Fills `grid` with the given `fields` of `bytes`, whose first rows follow the line `list`. A
    /// field that the latest list lacks is empty.
    pub(in crate::input) fn split(
        &self,
        bytes: &[u8],
        newline: u8,
        mut list: Arc<[u8]>,
        fields: &[usize],
        grid: &mut Grid,
    ) {
        let layout = |list: &[u8]| {
            let names = self.names(list);
            let place = |&field: &usize| names.iter().position(|it| *it == self.columns[field]);
            (names.len(), fields.iter().map(place).collect::<Vec<_>>(), *list == *self.field_list)
        };
        let (mut current, mut cells) = (layout(&list), Vec::new());
        for (record, line) in lines(bytes, newline) {
            if is_field_list(line) {
                (list, current) = (line.into(), layout(line));
            }
            if line.starts_with(b"#") {
                continue;
            }
            let &(width, ref places, is_first_list) = &current;
            if !is_first_list {
                grid.other_headers.push((grid.records.len(), Arc::clone(&list)));
            }
            // Trimming would take away the empty cells at either end.
            let line = if self.separator.is_some() { record.of(bytes) } else { line };
            let count = self.cut(line.strip_suffix(b"\r").unwrap_or(line), width, &mut cells);
            if count != width {
                let reason = format!("has {count} cells, but its log names {width} fields");
                grid.mark_bad(record, reason, None);
                continue;
            }
            let cell = |place: &Option<usize>| match place.map(|place| cells[place]) {
                Some([b'"', text @ .., b'"']) if self.separator.is_none() => Some(text),
                text => text,
            };
            let span = |text: Option<&[u8]>| {
                let text = text.filter(|text| self.nulls.iter().all(|null| null != text));
                text.map(|text| Span::locate(text, bytes)).unwrap_or_default()
            };
            grid.push(record, places.iter().map(cell).map(span));
        }
    }

    /// Cuts `line` into `cells`, and returns how many there are. Quotes count only if the line
    /// does not have `width` cells without them, because IIS and CloudFront do not quote.
    fn cut<'a>(&self, line: &'a [u8], width: usize, cells: &mut Vec<&'a [u8]>) -> usize {
        let separator = self.separator.unwrap_or(memchr(b'\t', line).map_or(b' ', |_| b'\t'));
        for heeds_quotes in [false, true] {
            cells.clear();
            let mut start = 0;
            for end in memchr_iter(separator, line).chain([line.len()]) {
                let cell = &line[start..end];
                let is_open = heeds_quotes
                    && cell.starts_with(b"\"")
                    && end < line.len()
                    && (cell.len() == 1 || !cell.ends_with(b"\""));
                if !is_open {
                    cells.extend(Some(cell).filter(|it| separator != b' ' || !it.is_empty()));
                    start = end + 1;
                }
            }
            if cells.len() == width {
                break;
            }
        }
        cells.len()
    }
}
