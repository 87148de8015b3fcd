//! A file that is followed through its rotations.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use transom_io::{Chunk, Follower};
use transom_timely::driver::Partition;

use super::partition::{InputPartition, Resume, SourceContext};
use crate::account::{InputAccount, SourceOffset};
use crate::error::{Error, Refusal};
use crate::pipeline::QueryPipeline;

pub(crate) fn open(path: &Path, context: &SourceContext) -> Result<InputPartition, Error> {
    let follower = Follower::open(path, &context.reading, context.selection, &context.bytes_read)?;
    let start = SourceOffset::Followed(follower.position());
    Ok(InputPartition::new(path.display().to_string(), start, follower))
}

impl Partition<QueryPipeline> for Follower {
    fn read(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(Some(self.next_chunk()?))
    }

    fn silence(&self) -> Option<Arc<AtomicBool>> {
        Some(Follower::silence(self))
    }

    fn cancellation(&self) -> Option<Arc<AtomicBool>> {
        Some(Follower::cancellation(self))
    }
}

impl Resume for Follower {
    fn resume(&mut self, saved: &InputAccount, _: bool) -> Result<Option<Refusal>, Error> {
        let is_found = match &saved.offset {
            SourceOffset::Followed(position) => Follower::resume(self, position)?,
            SourceOffset::FollowedV1 { preamble, end } => {
                end.map_or(Ok(true), |end| self.resume_at_file_position(end, preamble))?
            }
            _ => false,
        };
        Ok((!is_found).then(|| {
            Refusal::Input(format!(
                "what was read of {} is neither there nor in a rotation beside it, \
                 so rows may have been missed; put that file back",
                saved.name
            ))
        }))
    }
}
