//! syslog, as rsyslog, syslog-ng and journalctl write it to files, and as it is sent.

use std::sync::{Arc, LazyLock};

use super::tokens::{self, Token};
use super::{Column, Layout, LogFormat, Part};
use crate::input::log::template::{Shape, Template};

/// The forms of a line, which are tried in order. Each may also follow a `<$priority>`.
const FORMS: [&str; 8] = [
    "$time $host $tag[$pid]: $message",
    "$time $host $tag: $message",
    "$time $host $tag[$pid]:$message",
    "$time $host $tag[$pid] $message",
    "$time $tag[$pid]: $message",
    "$time $tag: $message",
    "$time $host $message",
    // RFC 5424
    "1 $time $host $app_name $procid $msgid $structured_data $message",
];

const COLUMNS: [&str; 5] = ["time", "host", "program", "pid", "message"];
const TIME: usize = 0;
const HOST: usize = 1;
const PROGRAM: usize = 2;
/// The slot of the fields that make no column.
const UNUSED: usize = COLUMNS.len();

/// Each variable of the forms, its slot and its shape.
const VARIABLES: [(&str, usize, Shape); 10] = [
    ("time", TIME, Shape::SyslogTime),
    ("host", HOST, Shape::Host),
    ("tag", PROGRAM, Shape::Tag),
    ("app_name", PROGRAM, Shape::Words(1)),
    ("pid", 3, Shape::Digits),
    ("procid", 3, Shape::Words(1)),
    ("message", 4, Shape::Text),
    ("priority", UNUSED, Shape::Digits),
    ("msgid", UNUSED, Shape::Words(1)),
    ("structured_data", UNUSED, Shape::Elements),
];

/// What the logs of applications have where syslog has the host.
const LEVELS: &str =
    "trace debug info notice warn warning error err fatal critical severe stdout stderr";

static SYSLOG: LazyLock<LogFormat> = LazyLock::new(|| {
    let forms = ["", "<$priority>"].iter().flat_map(|lead| FORMS.map(|it| [lead, it].concat()));
    let column = |(slot, name): (usize, &&str)| Column {
        name: (*name).to_owned(),
        aliases: Vec::new(),
        slot,
        part: Part::Whole,
        pattern: None,
    };
    LogFormat(Arc::new(Layout {
        text: "syslog".to_owned(),
        is_syslog: true,
        templates: forms.map(|form| template(&form)).collect(),
        slots: vec![String::new(); UNUSED + 1],
        columns: COLUMNS.iter().enumerate().map(column).collect(),
    }))
});

fn template(form: &str) -> Template {
    let mut template = Template::default();
    for token in tokens::of_nginx(form) {
        match token {
            Token::Text(text) => template.push_text(&text),
            Token::Variable(variable) => {
                let known = VARIABLES.iter().find(|(name, ..)| *name == variable.name);
                let &(_, slot, shape) = known.expect("the forms have only these variables");
                template.push_field(slot, shape);
            }
        }
    }
    template
}

/// Whether `line` is one that journalctl puts between rows, such as `-- Boot 1f2e --`.
pub(in crate::input) fn is_remark(line: &[u8]) -> bool {
    line.starts_with(b"-- ") && line.ends_with(b" --")
}

pub(in crate::input) fn format() -> LogFormat {
    SYSLOG.clone()
}

/// Whether `line` is clearly syslog. Many other logs start with a time in RFC 3339 and two words,
/// so such a line needs both a host and a program.
pub(in crate::input) fn resembles(line: &[u8]) -> bool {
    let mut cells = [&line[..0]; UNUSED + 1];
    let is_level = |word| LEVELS.split(' ').any(|it| it.as_bytes().eq_ignore_ascii_case(word));
    SYSLOG.read(line, &mut cells).is_ok()
        && !is_level(cells[HOST])
        && !is_level(cells[PROGRAM])
        && !cells[HOST].iter().any(|byte| b",;|=".contains(byte))
        && (cells[TIME][0].is_ascii_alphabetic()
            || !(cells[HOST].is_empty() || cells[PROGRAM].is_empty()))
}
