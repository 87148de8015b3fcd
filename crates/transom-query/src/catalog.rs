//! What is known of the inputs' columns before any row is read.

use serde::{Deserialize, Serialize};
use transom_io::{ColumnType, Schema, same_name};

use crate::expression::parse;

/// All processes bind a query to one catalog, and checkpoints hold it, so that a query means the
/// same in each of its runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    /// The columns of the first input that has any. It is empty if the query has no need of them,
    /// or if they are not known yet.
    pub(crate) columns: Vec<String>,
    /// Whether those are all the columns. Later rows of JSON may bring more.
    pub(crate) is_complete: bool,
    pub(crate) is_json: bool,
    /// The time column, unless it is not known or holds plain numbers.
    pub(crate) written_time: Option<String>,
    /// Whether that column has only the time of day. It is then text, unless it is used as a time.
    pub(crate) has_time_of_day: bool,
    /// The schemas of the inputs. They are text if their types would change no result.
    pub(crate) schemas: Vec<Schema>,
    /// Whether every key and every argument is a column's name, as in a job that began under format
    /// version 1.
    pub(crate) has_only_names: bool,
}

impl Catalog {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| same_name(column, name))
    }

    /// Whether the column is certainly not there.
    pub(crate) fn lacks(&self, name: &str) -> bool {
        self.is_complete && !self.has(name)
    }

    pub(crate) fn is_written_time(&self, name: &str) -> bool {
        self.written_time.as_ref().is_some_and(|time| same_name(time, name))
    }

    /// The type that the inputs declare for a column, unless one of them is text.
    pub(crate) fn type_of(&self, name: &str) -> Option<ColumnType> {
        let declared = |schema: &Schema| (*schema != Schema::Text).then(|| schema.type_of(name));
        self.schemas.iter().try_fold(ColumnType::Null, |all, it| Some(all.common(declared(it)?)))
    }

    /// The column that `text` names, unless it is an expression.
    ///
    /// A known column always wins. Other text that could be either, such as `c-ip`, is an
    /// expression only if all of its operands are known.
    pub(crate) fn name_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let is_known = |operand: &str| self.has(operand) || operand.parse::<f64>().is_ok();
        match unquoted.filter(|name| !name.contains('"')) {
            _ if self.has_only_names || self.has(text) => Some(text),
            Some(name) => Some(name),
            None if is_plain_name(text) && !text.starts_with(|it: char| it.is_numeric()) => {
                Some(text)
            }
            None if looks_like_expression(text) => None,
            None if !self.columns.is_empty() && text.split(['-', '/']).all(is_known) => None,
            None => Some(text),
        }
    }
}

/// Whether `text` is a name whatever the columns are.
pub(crate) fn is_plain_name(text: &str) -> bool {
    text.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '.'))
}

/// Names such as `Order Date`, `app/name` and `weight (kg)` do not.
fn looks_like_expression(text: &str) -> bool {
    let has_call = text.match_indices('(').any(|(at, _)| !text[..at].ends_with(' '));
    let closes_first = text.find(')').is_some_and(|at| !text[..at].contains('('));
    let is_words = || text.contains(' ') && !text.ends_with(')') && parse(text, &[]).is_ok();
    text.contains(|it| "'\"*+%|<>=~,!".contains(it))
        || ["::", " - ", " / ", " order by "].iter().any(|operator| text.contains(operator))
        || ["-", "distinct "].iter().any(|start| text.to_lowercase().starts_with(start))
        || has_call
        || closes_first
        || is_words()
}
