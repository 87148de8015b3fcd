//! Where the outputs of a resumed job go on, and which file takes its bad or its late rows.

use std::path::Path;

use serde::{Deserialize, Serialize};
use transom_io::{Destination, FilePosition, FlushedPosition, Journal, SideState, SideWriter};

use crate::error::Error;
use crate::options::is_topic;

/// Where an output goes on. Checkpoints hold it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) enum End {
    /// The output has not been opened.
    #[default]
    Unopened,
    File(FilePosition),
    /// What the output was given cannot be taken back.
    Stream,
}

impl End {
    pub(crate) fn of(written: Option<&FlushedPosition>) -> Self {
        written.map_or(Self::Stream, |written| Self::File(written.position))
    }
}

/// The files that one process has written. Checkpoints hold it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutputFiles {
    pub(crate) results: End,
    pub(crate) bad_rows: SideAccount,
    pub(crate) late_rows: SideAccount,
    /// The results that wait for this checkpoint, if they go to a topic exactly once.
    pub(crate) journal: Option<Journal>,
}

impl OutputFiles {
    /// Where the results, the bad rows and the late rows end.
    pub(crate) fn ends(&self) -> [End; 3] {
        [self.results, self.bad_rows.end(), self.late_rows.end()]
    }
}

/// Whether the output `path` is a regular file, which a resumed job can cut back.
pub(crate) fn can_rewind(path: &Path) -> Result<bool, Error> {
    Ok(!is_topic(path) && Destination::is_file(path)?)
}

/// The files that have taken the bad or the late rows in the runs of a job, the latest last. One
/// that is named again is appended to, so no run destroys the rows that an earlier one kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SideAccount(Vec<SideFile>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SideFile {
    /// The name that it was last given. Format version 1 did not store it.
    name: Option<String>,
    end: End,
    state: SideState,
}

/// What a path is to a [`SideAccount`].
enum Found {
    /// The file with this index, perhaps under another name.
    Known(usize),
    /// A file with rows of the job that has been changed or removed.
    Changed,
    New,
}

impl SideAccount {
    /// The account of one file whose name is not known.
    pub(crate) fn unnamed(end: End, header: Vec<u8>) -> Self {
        let state = SideState { header, ..SideState::default() };
        Self(vec![SideFile { name: None, end, state }])
    }

    /// Where the latest file ends.
    pub(crate) fn end(&self) -> End {
        self.0.last().map_or(End::Unopened, |file| file.end)
    }

    fn find(&self, path: &Path) -> Result<Found, Error> {
        if !can_rewind(path)? {
            return Ok(Found::New);
        }
        let (name, mut found) = (path.display().to_string(), Found::New);
        let has_contents = path.metadata().is_ok_and(|file| file.len() > 0);
        for (index, file) in self.0.iter().enumerate() {
            let (End::File(position), is_named) = (file.end, file.name.as_ref() == Some(&name))
            else {
                continue;
            };
            if position.offset == 0 {
                continue;
            }
            match Destination::holds(path, position)? {
                true if is_named => return Ok(Found::Known(index)),
                true => found = Found::Known(index),
                false if matches!(found, Found::Known(_)) => {}
                false if is_named || (file.name.is_none() && has_contents) => {
                    found = Found::Changed
                }
                false => {}
            }
        }
        Ok(found)
    }

    /// Whether `path` holds rows that this account has written.
    pub(crate) fn has(&self, path: &Path) -> Result<bool, Error> {
        Ok(matches!(self.find(path)?, Found::Known(_)))
    }

    /// Whether `path` had rows of the job, and has been changed or removed since.
    pub(crate) fn has_lost(&self, path: &Path) -> Result<bool, Error> {
        Ok(matches!(self.find(path)?, Found::Changed))
    }

    /// Makes `path` the latest file, and says where it goes on.
    pub(crate) fn go_on_in(&mut self, path: &Path) -> Result<(End, SideState), Error> {
        let (end, state) = match self.find(path)? {
            Found::Known(index) => {
                let SideFile { end, state, .. } = self.0.remove(index);
                (end, state)
            }
            Found::Changed | Found::New => Default::default(),
        };
        self.0.retain(|file| matches!(file.end, End::File(position) if position.offset > 0));
        self.0.push(SideFile { name: Some(path.display().to_string()), end, state: state.clone() });
        Ok((end, state))
    }

    /// Notes where the latest file ends, and gives it if a checkpoint must sync it.
    pub(crate) fn save(
        &mut self,
        writer: &mut SideWriter,
    ) -> Result<Option<FlushedPosition>, Error> {
        let (written, state) = writer.flush_position()?;
        let file = self.0.last_mut().expect("the writer's file is in the account");
        (file.end, file.state) = (End::of(written.as_ref()), state);
        Ok(written)
    }
}
