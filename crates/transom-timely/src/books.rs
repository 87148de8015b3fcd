//! What the first worker of the first process does alone: admitting, writing and checkpoints.

use std::collections::BTreeMap;

use transom_core::Timestamp;

use crate::admit::{Admitter, Parcel};
use crate::checkpoint::Snapshot;
use crate::dataflow::{Fired, Time, time_at};
use crate::feed::Step;
use crate::keeper::{Keeper, Sequel};
use crate::merge::Merger;
use crate::screen::Round;
use crate::{Job, Ledger, Output};

/// All of a run that exists only once, however many workers and processes it has.
pub(crate) struct Books<J: Job, L, O> {
    pub(crate) ledger: L,
    pub(crate) output: O,
    /// The latest of each worker.
    pub(crate) reports: Vec<J::Report>,
    keeper: Option<Keeper>,
    merger: Merger,
    /// What the workers have reported after some rounds.
    concluded: BTreeMap<u64, (Vec<J::Report>, Vec<Snapshot>)>,
    /// How many processes are still reading.
    readers: usize,
}

impl<J: Job, L, O> Books<J, L, O> {
    pub(crate) fn new(
        ledger: L,
        output: O,
        keeper: Option<Keeper>,
        workers: usize,
        readers: usize,
    ) -> Self {
        let (merger, concluded) = (Merger::new(workers), BTreeMap::new());
        Self { ledger, output, reports: Vec::new(), keeper, merger, concluded, readers }
    }
}

/// [`Books`] without the types of its ledger and output, which the other processes do not have.
pub(crate) trait Bookkeeping<J: Job>: Send {
    fn keeper(&mut self) -> Option<&mut Keeper>;

    /// Admits the round of this `number`, and begins a checkpoint after it if one is due.
    fn admit(
        &mut self,
        admitter: &mut Admitter,
        number: u64,
        round: Round<J>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error>;

    fn take(&mut self, round: u64, fired: Fired<J::Report>);

    /// Writes the results before `frontier`, and commits the checkpoints among them.
    fn write(&mut self, frontier: Option<Time>) -> Result<Sequel, J::Error>;
}

impl<J: Job, L: Ledger<J>, O: Output<J>> Bookkeeping<J> for Books<J, L, O> {
    fn keeper(&mut self) -> Option<&mut Keeper> {
        self.keeper.as_mut()
    }

    fn admit(
        &mut self,
        admitter: &mut Admitter,
        number: u64,
        round: Round<J>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error> {
        if self.keeper.as_ref().is_some_and(Keeper::is_stopping) {
            return Ok(Vec::new());
        }
        // What interrupts a run may also end whoever writes to its pipe, even within a row. So
        // nothing that comes after an interrupt is believed, least of all the end of a partition.
        let is_interrupted = self.keeper.as_ref().is_some_and(Keeper::is_interrupted);
        let round =
            if is_interrupted && !round.is_last() { Round::Own(Step::Pause) } else { round };
        let has_rows = matches!(round, Round::Note(_) | Round::Own(Step::Rows { .. }));
        let (ledger, watermark) = (&mut self.ledger, admitter.state.watermark);
        let mut parcels = match round {
            Round::AllEnded | Round::Own(Step::AllEnded) => {
                self.readers -= 1;
                admitter.admit(if self.readers == 0 { Step::AllEnded } else { Step::Pause }, ledger)
            }
            Round::Note(note) => admitter.admit_note(note, ledger),
            Round::Ended { partition } => admitter.admit(Step::Ended { partition }, ledger),
            Round::Own(step) => admitter.admit(step, ledger),
        }?;
        let Some(keeper) = &mut self.keeper else { return Ok(parcels) };
        keeper.has_news |= has_rows || admitter.state.watermark > watermark;
        if let Some(sequel) = if self.readers == 0 { Some(Sequel::Finish) } else { keeper.due()? } {
            let draft = keeper.begin(number, sequel, admitter.state.clone(), ledger.save()?);
            for parcel in &mut parcels {
                (parcel.saves, parcel.draft) = (true, Some(draft.clone()));
            }
        }
        Ok(parcels)
    }

    fn take(&mut self, round: u64, fired: Fired<J::Report>) {
        match fired {
            Fired::Block { worker, block } => self.merger.push(worker, round, block),
            Fired::Report(report, snapshot) => {
                let (reports, snapshots) = self.concluded.entry(round).or_default();
                reports.push(report);
                snapshots.extend(snapshot);
            }
        }
    }

    fn write(&mut self, frontier: Option<Time>) -> Result<Sequel, J::Error> {
        let Self { output, reports, merger, concluded, .. } = self;
        let end_of = |round| time_at(round + 1, Timestamp::MIN);
        while let Some(keeper) = &mut self.keeper
            && let Some(round) = keeper.awaited_round()
            && frontier.is_none_or(|frontier| end_of(round) <= frontier)
        {
            merger.release(Some(end_of(round)), |result| output.write(result))?;
            let snapshots;
            (*reports, snapshots) = concluded.remove(&round).expect("every worker has reported");
            if keeper.commit(snapshots, output.save(reports)?)? == Sequel::Stop {
                return Ok(Sequel::Stop);
            }
        }
        if merger.release(frontier, |result| output.write(result))? {
            output.pause()?;
        }
        if frontier.is_none()
            && let Some((_, (last, _))) = concluded.pop_last()
        {
            *reports = last;
        }
        Ok(Sequel::GoOn)
    }
}
