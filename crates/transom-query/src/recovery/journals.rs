//! The results for a topic that the last checkpoint holds.
//!
//! The brokers know whether those were published, but forget it after some days. So a run that
//! has published all its results also leaves a note beside its checkpoints.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::Recovery;
use crate::error::{Error, Refusal};
use crate::monitor::Monitor;
use crate::options::{RunOptions, is_topic};
use crate::output_files::OutputFiles;
use crate::sink::{Writing, kafka};

const NOTE: &str = "published";

/// The note for the checkpoint in which process 0 has these `files`.
fn note_for(files: &OutputFiles) -> Option<String> {
    files.journal.as_ref().map(|journal| format!("{:016x}\n", journal.token()))
}

/// Notes that all processes have published the checkpoint in which process 0 has these `files`.
pub(crate) fn note_published(directory: &Path, files: &OutputFiles) -> Result<(), Error> {
    let (path, Some(note)) = (directory.join(NOTE), note_for(files)) else { return Ok(()) };
    fs::write(&path, note).map_err(|error| Error::io(path.display(), error))
}

/// Empties the journals of a checkpoint's `files`, if the note in `directory` is for them.
pub(super) fn heed_note(directory: &Path, files: &mut [OutputFiles]) {
    let note = fs::read_to_string(directory.join(NOTE)).ok();
    if note.is_some() && note == files.first().and_then(note_for) {
        files.iter_mut().filter_map(|it| it.journal.as_mut()).for_each(|it| it.mark_published());
    }
}

impl Recovery<'_> {
    /// Publishes the rest of each journal that none of so many `processes` will go on with.
    pub(crate) fn settle_journals(
        &mut self,
        output: Option<&Path>,
        (writing, processes): (Writing, usize),
        options: &RunOptions,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<(), Error> {
        let Some(last) = &mut self.last else { return Ok(()) };
        let (directory, first) = (&self.options.directory, last.files[0].clone());
        let goes_on = writing.is_transactional && !last.position.is_finished();
        let left = last.files.iter_mut().skip(if goes_on { processes } else { 0 });
        let journals = Vec::from_iter(left.filter_map(|files| files.journal.take()));
        let mut has_published = false;
        for journal in journals.into_iter().filter(|journal| journal.held() > 0) {
            let Some(address) = output.filter(|path| is_topic(path)) else {
                let reason = "it holds results that may not have reached the topic; name it again";
                return Err(self.refusal(Refusal::Output(reason.to_owned())));
            };
            kafka::settle(address, journal, writing, options, monitor)?;
            has_published = true;
        }
        if has_published && !goes_on { note_published(directory, &first) } else { Ok(()) }
    }
}
