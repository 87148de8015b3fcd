//! Whether a resumed job may read its inputs with other settings, such as one more text for null.

use std::sync::Arc;

use transom_io::{Location, ReadOptions, Reader, Selection};

use super::stored::Stored;
use crate::error::{Doubt, Error};
use crate::options::Input;
use crate::reading::Reading;
use crate::spec::QuerySpec;

/// Reads the rows before the checkpoint `last` with its settings and with those of `spec`. Unless
/// they come out the same, this says why the windows so far cannot be trusted.
pub(crate) fn doubt(
    last: &Stored,
    spec: &QuerySpec,
    selection: &Selection,
    inputs: &[Input],
) -> Result<Option<Doubt>, Error> {
    let Some(earlier) = last.account.job.reading() else { return Ok(Some(Doubt::UnknownSettings)) };
    let open = |input: &Location, reading: &Reading| {
        let selection = reading.select(selection.clone());
        let options = ReadOptions { without_time: spec.processing_time, ..reading.options() };
        Reader::open(input, &options, &selection, &Arc::default())
    };
    let is_input_each = inputs.len() == last.account.inputs.len();
    for (partition, saved) in last.account.inputs.iter().enumerate() {
        let rows = last.position.rows_read(partition);
        if rows == 0 {
            continue;
        }
        // `lines` counts only the latest of a followed file's rotations.
        let is_all_there = |input: &&Location| {
            is_input_each
                && input.size().is_some()
                && saved.lines.is_some_and(|lines| lines >= rows)
        };
        let Some(input) = inputs.get(partition).and_then(Input::location).filter(is_all_there)
        else {
            return Ok(Some(Doubt::CannotReread(saved.name.clone())));
        };
        let (then, now) = (open(input, &earlier)?, open(input, &spec.reading)?);
        if let Some(row) = then.first_difference(now, rows)? {
            return Ok(Some(Doubt::Row(row + 1, input.to_string())));
        }
    }
    Ok(None)
}
