//! What a checkpoint holds of an output to a Kafka topic. Builds without Kafka can read it too.

use serde::{Deserialize, Serialize};

/// The results that one process holds back until a checkpoint has them, and how far it has
/// published those before them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    /// The process's transactional id, and the name of the group in which it keeps its progress.
    pub(crate) id: String,
    pub(crate) token: u64,
    pub(crate) published: Progress,
    pub(crate) blocks: Vec<Block>,
}

/// A place in the results of one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) results: u64,
    /// The CRC-32 of all blocks so far. It tells apart two copies of a job that have gone on from
    /// the same checkpoint.
    pub(crate) checksum: u32,
}

/// Consecutive results, which are published in the same transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub(crate) end: Progress,
    /// A line with the key and a line with the value of each result, compressed by zstd.
    pub(crate) records: Vec<u8>,
}

impl Journal {
    /// The transactional id under which its results are published.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// A random number, which is another each time that the journal is saved.
    pub fn token(&self) -> u64 {
        self.token
    }

    /// How many results it holds. They may have been published since it was saved.
    pub fn held(&self) -> u64 {
        self.end().results - self.published.results
    }

    /// Drops the results that it holds, which are known to have been published.
    pub fn mark_published(&mut self) {
        self.mark_blocks_published(self.blocks.len());
    }

    pub(crate) fn mark_blocks_published(&mut self, count: usize) {
        self.published = self.blocks.drain(..count).next_back().map_or(self.published, |it| it.end);
    }

    pub(crate) fn end(&self) -> Progress {
        self.blocks.last().map_or(self.published, |block| block.end)
    }
}
