//! A folder among the inputs stands for the files in it.

use std::path::Path;

use crate::error::{Error, Invalid};
use crate::options::{Input, RunOptions};

/// Replaces each folder in `inputs` by its files, which are listed once, now.
pub(crate) fn expand(
    inputs: Vec<Input>,
    output: Option<&Path>,
    options: &RunOptions,
) -> Result<Vec<Input>, Error> {
    let mut expanded = Vec::new();
    for input in inputs {
        let Some(folder) = input.location().filter(|it| it.path().is_dir()) else {
            expanded.push(input);
            continue;
        };
        if options.follow {
            return Err(Invalid::FollowsFolder(folder.to_string()).into());
        }
        // A resumed job would find its own files among its inputs.
        if let Some(checkpoint) = &options.checkpoint {
            let others =
                [&options.bad_rows, &options.late].into_iter().filter_map(Option::as_deref);
            let mut own = others.chain(output).chain([checkpoint.directory.as_path()]);
            if let Some(path) = own.find(|path| folder.would_list(path)) {
                return Err(Invalid::InsideInput(path.to_owned()).into());
            }
        }
        expanded.extend(folder.files()?.into_iter().map(Input::Location));
    }
    Ok(expanded)
}
