//! The formats of text, once an input's first rows have settled their details.

use std::sync::Arc;

use regex::bytes::Regex;

use crate::input::context::Context;
use crate::input::csv::Dialect;
use crate::input::grid::Grid;
use crate::input::json;
use crate::input::log::{self, LogFormat, access, fields, logfmt};

#[derive(Clone)]
pub(super) enum Syntax {
    Csv { dialect: Dialect, width: usize },
    Json,
    Logfmt,
    AccessLog,
    NamedFields(Arc<fields::Header>),
    Log(LogFormat),
    Regex(Regex),
}

impl Syntax {
    /// Splits the whole records in `bytes`, which come after `context`. The selected columns have
    /// these `names`, and these indexes among the input's `fields`.
    pub(super) fn split(
        &self,
        bytes: &[u8],
        newline: u8,
        context: &Context,
        (names, fields): (&[String], &[usize]),
        is_exhaustive: bool,
    ) -> Grid {
        let mut grid = Grid::new(names.len(), bytes.len());
        grid.is_exhaustive = is_exhaustive;
        match self {
            Self::Csv { dialect, width } => dialect.split(bytes, *width, fields, &mut grid),
            Self::Json => json::split(bytes, newline, names, &mut grid),
            Self::Logfmt => logfmt::split(bytes, newline, names, &mut grid),
            Self::AccessLog => access::split(bytes, newline, fields, &mut grid),
            Self::NamedFields(header) => {
                let list = context.field_list.as_ref().unwrap_or(&header.field_list);
                header.split(bytes, newline, Arc::clone(list), fields, &mut grid);
            }
            Self::Log(format) => format.split(bytes, newline, fields, &mut grid),
            Self::Regex(regex) => log::split_regex(regex, bytes, newline, fields, &mut grid),
        }
        grid
    }
}
