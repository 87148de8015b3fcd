//! Putting the inputs back where a checkpoint has them.

use super::Recovery;
use crate::account::{InputAccount, SourceOffset, TopicOffset};
use crate::error::{Error, Refusal};
use crate::monitor::{Monitor, Notice};
use crate::source::InputPartition;

impl Recovery<'_> {
    /// Brings `partitions` and their accounts to where they stood at the last checkpoint, or refuses
    /// them. They come back in the checkpoint's order, followed by those that topics have gained.
    pub(crate) fn seek_inputs(
        &self,
        mut partitions: Vec<InputPartition>,
        monitor: &dyn Monitor,
    ) -> Result<Vec<InputPartition>, Error> {
        let Some(last) = &self.last else {
            partitions.iter_mut().try_for_each(|partition| self.restore_start(partition))?;
            return Ok(partitions);
        };
        let (then, now) = (last.account.inputs.len(), partitions.len());
        let refuse = |reason: String| Err(self.refusal(Refusal::Input(reason)));
        let mut resumed = Vec::with_capacity(now);
        for (index, saved) in last.account.inputs.iter().enumerate() {
            let Some(found) = partitions.iter().position(|it| may_be(&it.account, saved)) else {
                return refuse(format!("{} is no longer among the inputs", saved.name));
            };
            let mut partition = partitions.remove(found);
            let change = go_on(&mut partition, saved, last.position.has_ended(index))?;
            change.map_or(Ok(()), |change| Err(self.refusal(change)))?;
            resumed.push(partition);
        }
        for mut partition in partitions {
            if !start_if_new(&mut partition, resumed.iter().map(|it| &it.account))? {
                return refuse(format!("the inputs had {then} partitions, and have {now}"));
            }
            if !last.position.is_finished() {
                monitor.notice(&Notice::NewPartition(partition.account.name.clone()));
            }
            resumed.push(partition);
        }
        Ok(resumed)
    }

    /// Starts a followed file or a topic where a job that read no row was to start it.
    fn restore_start(&self, partition: &mut InputPartition) -> Result<(), Error> {
        let earlier = self.blank.iter().flat_map(|it| &it.account.inputs);
        let is_same = |saved: &&InputAccount| {
            saved.name == partition.account.name
                && !matches!(saved.offset, SourceOffset::Bytes { .. })
        };
        let Some(saved) = earlier.clone().find(is_same) else {
            return start_if_new(partition, earlier).map(drop);
        };
        match go_on(partition, &InputAccount { lines: None, ..saved.clone() }, false)? {
            Some(loss) if matches!(partition.account.offset, SourceOffset::Followed(_)) => {
                Err(self.refusal(loss))
            }
            _ => Ok(()),
        }
    }
}

/// The topic's name and the partition's number. The brokers may have other addresses by now.
fn within_cluster(input: &InputAccount) -> Option<(&str, &str)> {
    input.name.rsplit('/').next()?.split_once(' ')
}

/// Whether the input that is open `now` can be the `saved` one. Files are known by their order.
fn may_be(now: &InputAccount, saved: &InputAccount) -> bool {
    let has_same_name = || within_cluster(now) == within_cluster(saved);
    match (&now.offset, &saved.offset) {
        (SourceOffset::Topic(now), SourceOffset::Topic(then)) => {
            now.input == then.input && has_same_name()
        }
        (SourceOffset::Topic(_), SourceOffset::Record(_)) => has_same_name(),
        (now, then) => now.next_record().is_none() && then.next_record().is_none(),
    }
}

/// Lets `partition` and its account go on from where it was `saved`, or says why it cannot.
fn go_on(
    InputPartition { account, chunks }: &mut InputPartition,
    saved: &InputAccount,
    has_ended: bool,
) -> Result<Option<Refusal>, Error> {
    if let Some(change) = chunks.resume(saved, has_ended)? {
        return Ok(Some(change));
    }
    match (&mut account.offset, saved.offset.next_record()) {
        // The account keeps its IDs, which an older checkpoint lacks.
        (SourceOffset::Topic(offset), Some(next)) => {
            let is_earliest =
                matches!(saved.offset, SourceOffset::Topic(TopicOffset { is_earliest: true, .. }));
            (offset.next, offset.is_earliest, account.lines) = (next, is_earliest, saved.lines);
        }
        _ => account.clone_from(saved),
    }
    Ok(None)
}

/// If `partition` has been added to a topic that the `known` ones are of, this starts it at offset
/// 0 and returns true. All of its records were written after the job had begun.
fn start_if_new<'a>(
    partition: &mut InputPartition,
    mut known: impl Iterator<Item = &'a InputAccount>,
) -> Result<bool, Error> {
    let SourceOffset::Topic(offset) = &partition.account.offset else { return Ok(false) };
    let topic = within_cluster(&partition.account).map(|(topic, _)| topic);
    let is_of_topic = |other: &InputAccount| match &other.offset {
        SourceOffset::Topic(it) => it.input == offset.input && offset.change_since(it).is_none(),
        _ => false,
    };
    if !known.any(|other| is_of_topic(other) && within_cluster(other).map(|it| it.0) == topic) {
        return Ok(false);
    }
    let offset = SourceOffset::Topic(TopicOffset { next: 0, is_earliest: false, ..offset.clone() });
    let start = InputAccount { offset, ..partition.account.clone() };
    Ok(go_on(partition, &start, false)?.is_none())
}
