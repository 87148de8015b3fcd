//! How the output of each process learns which checkpoints are on disk.

use serde::{Deserialize, Serialize};

use super::position::{decode, encode};
use super::{Output, Pipeline};
use crate::{Cluster, RunError};

/// What process 0 tells the others.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Commits {
    /// How many checkpoints of this run are on disk.
    pub(crate) count: usize,
    /// Whether the run takes no more.
    pub(crate) are_all: bool,
}

impl Commits {
    /// In process 0, tells all outputs. The last time, it waits until they have all acted on it.
    pub(crate) fn announce<P: Pipeline>(
        self,
        output: &mut dyn Output<P>,
        cluster: Option<&Cluster>,
    ) -> Result<(), P::Error> {
        if let Some(cluster) = cluster {
            let message = encode(&self)?;
            (1..cluster.processes()).for_each(|process| cluster.send(process, &message));
        }
        output.committed(self.count)?;
        cluster.filter(|_| self.are_all).map(Cluster::gather).transpose()?;
        Ok(())
    }

    /// In another process, tells its output what process 0 has announced. If it `awaits_all`, it
    /// returns only after the last announcement.
    pub(crate) fn follow<P: Pipeline>(
        output: &mut dyn Output<P>,
        cluster: &Cluster,
        awaits_all: bool,
    ) -> Result<(), P::Error> {
        while awaits_all || cluster.has_message(0) {
            let commits: Self = decode(&cluster.receive(0).map_err(RunError::from)?)?;
            output.committed(commits.count)?;
            if commits.are_all {
                cluster.send(0, &[]);
                break;
            }
        }
        Ok(())
    }
}
