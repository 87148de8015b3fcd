//! Whether a resumed job may read its inputs with other options, such as one more `--null`.

use std::sync::Arc;

use transom_io::{Input, Location, ReadOptions, Reader, Selection};

use super::Last;
use crate::Error;
use crate::args::{JobArgs, Reading};

/// Reads the rows before the checkpoint `last` with its options and with those of `args`. Unless
/// they come out the same, this says why the windows so far cannot be trusted.
pub(super) fn doubt(
    last: &Last,
    args: &JobArgs,
    inputs: &[Location],
    selection: &Selection,
) -> Result<Option<String>, Error> {
    let Some(earlier) = last.account.job.reading() else {
        return Ok(Some("the rows so far cannot be read again as they were".to_owned()));
    };
    let open = |input: &Location, reading: &Reading| -> Result<Reader, Error> {
        let selection = Selection { time: reading.time.clone(), ..selection.clone() };
        let options = ReadOptions { untimed: args.live.processing_time, ..reading.options() };
        Ok(Input::open(input, &options, &selection, &Arc::default())?.into_reader()?)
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
        let Some(input) = inputs.get(partition).filter(is_all_there) else {
            return Ok(Some(format!(
                "the rows so far of {} cannot be read again to compare",
                saved.name
            )));
        };
        let (then, now) = (open(input, &earlier)?, open(input, &args.reading)?);
        if let Some(row) = then.first_difference(now, rows)? {
            return Ok(Some(format!("row {} of {input} would have been read otherwise", row + 1)));
        }
    }
    Ok(None)
}
