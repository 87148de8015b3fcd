//! Logs that are described by format strings: those of nginx and Apache, and syslog.

mod apache;
pub(in crate::input) mod syslog;
mod tokens;
mod variables;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use self::tokens::{Token, Variable};
use super::access::method_and_path;
use super::template::Template;
use crate::Hint;
use crate::batch::Span;
use crate::input::grid::{Grid, lines};
use crate::input::same_name;

/// Each variable takes a frame of the stack while a line is matched.
const MAX_VARIABLES: usize = 500;

/// The layout of a web server's log, parsed from the server's own format string.
///
/// The string has the variables of nginx's `log_format` or the directives of Apache's `LogFormat`,
/// and may be the whole statement with its quotes.
///
/// ```
/// let nginx: transom_io::LogFormat = r#"$remote_addr [$time_local] "$request" $ssl_cipher"#.parse()?;
/// assert_eq!(nginx.columns(), ["client", "time", "method", "path", "request", "ssl_cipher"]);
///
/// let apache: transom_io::LogFormat = r#"LogFormat "%h %t \"%{Host}i\" %>s" short"#.parse()?;
/// assert_eq!(apache.columns(), ["client", "time", "Host", "status"]);
/// # Ok::<(), transom_io::LogFormatError>(())
/// ```
#[derive(Clone, Debug)]
pub struct LogFormat(Arc<Layout>);

/// Why a text is not a [`LogFormat`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LogFormatError(String);

#[derive(Debug, Default)]
struct Layout {
    /// The format string, or the name of a known format.
    text: String,
    is_syslog: bool,
    /// A line is read by the first of these that it fits.
    templates: Vec<Template>,
    /// For each cell of a line, its variable as the format string has it.
    slots: Vec<String>,
    columns: Vec<Column>,
}

#[derive(Debug)]
struct Column {
    name: String,
    /// The names that the server has for it.
    aliases: Vec<String>,
    slot: usize,
    part: Part,
    /// The strftime pattern, if it is a time that has one.
    pattern: Option<String>,
}

/// Which part of a cell makes a column.
#[derive(Clone, Copy, Debug)]
enum Part {
    Whole,
    Method,
    Path,
}

impl FromStr for LogFormat {
    type Err = LogFormatError;

    fn from_str(text: &str) -> Result<Self, LogFormatError> {
        let (mut template, mut found) = (Template::default(), Vec::new());
        for token in tokens::parse(text).map_err(LogFormatError)? {
            match token {
                Token::Text(text) => template.push_text(&text),
                Token::Variable(variable) => {
                    template.push_field(found.len(), variables::shape(&variable));
                    found.push(variable);
                }
            }
        }
        let refusal = match found.len() {
            0 => "it has no variable of nginx, such as $status, or of Apache, such as %>s".into(),
            1..=MAX_VARIABLES => {
                return Ok(Self(Arc::new(Layout {
                    text: text.to_owned(),
                    is_syslog: false,
                    templates: vec![template],
                    columns: variables::columns(&found),
                    slots: found.into_iter().map(|Variable { spelling, .. }| spelling).collect(),
                })));
            }
            _ => format!("it has more than {MAX_VARIABLES} variables"),
        };
        Err(LogFormatError(refusal))
    }
}

/// The format string.
impl fmt::Display for LogFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl LogFormat {
    /// The names of the columns.
    pub fn columns(&self) -> Vec<String> {
        self.0.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// The index of the column that the server calls `name`.
    pub(in crate::input) fn column_by_alias(&self, name: &str) -> Option<usize> {
        let has = |same: fn(&str, &str) -> bool| {
            self.0.columns.iter().position(|it| it.aliases.iter().any(|alias| same(alias, name)))
        };
        has(|a, b| a == b).or_else(|| has(same_name))
    }

    pub(in crate::input) fn time_pattern(&self, field: usize) -> Option<&str> {
        self.0.columns.get(field)?.pattern.as_deref()
    }

    pub(in crate::input) fn name(&self) -> &'static str {
        if self.0.is_syslog { "syslog" } else { "lines of the given log format" }
    }

    /// Fills `cells` from `line`, or gives the slot at which the line stops fitting.
    #[inline]
    fn read<'a>(&self, line: &'a [u8], cells: &mut [&'a [u8]]) -> Result<(), usize> {
        let mut result = Ok(());
        for template in &self.0.templates {
            cells.fill(&line[..0]);
            result = template.read(line, cells);
            if result.is_ok() {
                break;
            }
        }
        result
    }

    /// Fills `grid` with the given `fields` of the lines of `bytes`. Text keeps the server's escapes.
    pub(in crate::input) fn split(
        &self,
        bytes: &[u8],
        newline: u8,
        fields: &[usize],
        grid: &mut Grid,
    ) {
        let Layout { is_syslog, slots, columns, .. } = &*self.0;
        let mut cells = vec![&bytes[..0]; slots.len()];
        for (record, _) in lines(bytes, newline) {
            let mut line = record.of(bytes);
            while let [start @ .., b' ' | b'\r'] = line {
                line = start;
            }
            match self.read(line, &mut cells) {
                Ok(()) => {
                    let cell = |&field: &usize| Span::locate(columns[field].cell(&cells), bytes);
                    grid.push(record, fields.iter().map(cell));
                }
                Err(_) if *is_syslog && syslog::is_remark(line) => {}
                Err(_) if *is_syslog => {
                    let reason = "does not start with a time and a host, as syslog does";
                    grid.mark_bad(record, reason, Some(Hint::Regex));
                }
                Err(slot) => {
                    let reason = format!("does not fit the log format at {}", slots[slot]);
                    grid.mark_bad(record, reason, None);
                }
            }
        }
    }
}

impl Column {
    #[inline]
    fn cell<'a>(&self, cells: &[&'a [u8]]) -> &'a [u8] {
        let cell = match self.part {
            Part::Whole => cells[self.slot],
            Part::Method => method_and_path(cells[self.slot]).0,
            Part::Path => method_and_path(cells[self.slot]).1,
        };
        if cell == b"-" { &cell[..0] } else { cell }
    }
}
