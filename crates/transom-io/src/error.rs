use std::io;

use arrow_schema::ArrowError;

use crate::{ColumnType, Hint, nearest_name};

/// Why an input cannot be read, or an output written. A message about a file starts with its name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system or a decompressor failed.
    #[error("{file}: {source}")]
    Io {
        /// The file.
        file: String,
        /// What failed.
        source: io::Error,
    },
    /// The input as a whole cannot be read, as opposed to one of its rows.
    #[error("{file}: {reason}")]
    Unreadable {
        /// The file.
        file: String,
        /// What is wrong.
        reason: String,
        /// The option that helps, if any does.
        hint: Option<Hint>,
    },
    /// A selected column is not there.
    #[error(
        "{file}: there is no column {}{}; the columns are {}",
        quoted(.column), suggestion(.column, .columns), list(.columns)
    )]
    UnknownColumn {
        /// The file.
        file: String,
        /// The name that was asked for.
        column: String,
        /// The names that there are.
        columns: Vec<String>,
    },
    /// A reader of record batches failed, or a batch has a column that is too large.
    #[error("{file}: {source}")]
    Arrow {
        /// The name of the input.
        file: String,
        /// What failed.
        source: ArrowError,
    },
    /// A value of a typed output does not fit its column.
    #[error(
        "column {} has {}, which {} cannot hold",
        quoted(.column), quoted(.value), in_words(*.column_type)
    )]
    Misfit {
        /// The name of the column.
        column: String,
        /// Its type.
        column_type: ColumnType,
        /// The value, as text.
        value: String,
    },
}

fn suggestion(column: &str, columns: &[String]) -> String {
    let nearest = nearest_name(column, columns.iter().map(String::as_str));
    nearest.map(|name| format!(" (did you mean {}?)", quoted(name))).unwrap_or_default()
}

fn in_words(column_type: ColumnType) -> String {
    match column_type {
        ColumnType::Float64 => "a double".to_owned(),
        ColumnType::Integer { bits, .. } => format!("an integer of {bits} bits"),
        ColumnType::Decimal { precision, scale } => format!("a decimal({precision},{scale})"),
        _ => "its type".to_owned(),
    }
}

impl Error {
    pub(crate) fn cancelled() -> Self {
        Self::io("the input")(io::ErrorKind::Interrupted.into())
    }

    pub(crate) fn io(file: &str) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { file: file.to_owned(), source }
    }

    pub(crate) fn unreadable(file: &str, reason: impl ToString) -> Self {
        Self::Unreadable { file: file.to_owned(), reason: reason.to_string(), hint: None }
    }

    pub(crate) fn hinted(file: &str, reason: impl ToString, hint: Hint) -> Self {
        Self::Unreadable { file: file.to_owned(), reason: reason.to_string(), hint: Some(hint) }
    }

    #[cfg(feature = "kafka")]
    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        match self {
            Self::Unreadable { file, reason, .. } => Self::hinted(&file, reason, hint),
            other => other,
        }
    }

    /// The option that helps, if any does. Advice about it can follow the message and a semicolon.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Unreadable { hint, .. } => hint.clone(),
            Self::Misfit { .. } => Some(Hint::TextOutput),
            Self::Io { .. } | Self::UnknownColumn { .. } | Self::Arrow { .. } => None,
        }
    }

    /// Whether the reader of a pipe went away.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }
}

/// Formats input text for a message: quoted, shortened, and with control characters escaped.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    const LIMIT: usize = 80;
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(LIMIT)]);
    format!("{shown:?}{}", if text.len() > LIMIT { "..." } else { "" })
}

/// Formats names for a message, each [`quoted`], and at most a hundred of them.
pub fn list(names: &[String]) -> String {
    const LIMIT: usize = 100;
    let shown: Vec<_> = names.iter().take(LIMIT).map(quoted).collect();
    shown.join(", ") + if names.len() > LIMIT { ", ..." } else { "" }
}
