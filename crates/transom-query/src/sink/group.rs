//! Tells a consumer group where the topics stand, once a checkpoint has those offsets.

use std::collections::VecDeque;

use crate::account::InputAccount;

/// Commits the offsets of those inputs that are partitions of topics.
pub(crate) type Commit = Box<dyn Fn(&[InputAccount])>;

pub(crate) struct GroupOffsets {
    commit: Commit,
    /// The inputs in each checkpoint that is not on disk yet.
    saved: VecDeque<Vec<InputAccount>>,
    /// How many of this run's checkpoints are on disk.
    committed: usize,
}

impl GroupOffsets {
    pub(crate) fn new(commit: Commit) -> Self {
        Self { commit, saved: VecDeque::new(), committed: 0 }
    }

    pub(super) fn save(&mut self, inputs: &[InputAccount]) {
        self.saved.push_back(inputs.to_vec());
    }

    /// The first so many `saves` are on disk.
    pub(super) fn committed(&mut self, saves: usize) {
        let new = saves - std::mem::replace(&mut self.committed, saves);
        self.saved.drain(..new).next_back().inspect(|inputs| (self.commit)(inputs));
    }
}
