//! What a process other than the first does with the rounds that it reads. It drops the late rows,
//! sends the rest straight to their workers, and tells the first process.

use serde::{Deserialize, Serialize};
use transom_operator::watermark::Disorder;

use crate::admit::{Admitter, Parcel, Role};
use crate::decode::Routed;
use crate::feed::Step;
use crate::{Job, LateRow, Ledger};

/// A chunk without its rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Note<R> {
    pub(crate) partition: usize,
    pub(crate) rows: usize,
    /// The partition's, afterwards.
    pub(crate) disorder: Disorder,
    pub(crate) receipt: R,
    pub(crate) late: Vec<LateRow>,
}

/// A round as the first worker gets it.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) enum Round<J: Job> {
    Note(Note<J::Receipt>),
    Ended {
        partition: usize,
    },
    /// The process that sends it has no more rounds.
    AllEnded,
    /// One that the first process has read.
    #[serde(skip)]
    Own(Step<Routed<J>, J::Error>),
}

impl<J: Job> Round<J> {
    /// Whether its process has no more.
    pub(crate) fn is_last(&self) -> bool {
        matches!(self, Self::AllEnded | Self::Own(Step::AllEnded))
    }
}

/// A round for the first worker, or some of its rows for their own.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) enum Screened<J: Job> {
    Round(Round<J>),
    Rows(Parcel<J::Batch>),
}

impl<J: Job> Screened<J> {
    pub(crate) fn addressee(&self) -> usize {
        match self {
            Self::Round(_) => 0,
            Self::Rows(parcel) => parcel.worker,
        }
    }
}

/// A ledger that keeps what it is told of one chunk.
struct Slip<J: Job>(Option<(usize, J::Receipt, Vec<LateRow>)>);

impl<J: Job> Ledger<J> for Slip<J> {
    fn record(
        &mut self,
        _: usize,
        rows: usize,
        mut receipt: J::Receipt,
        late: &[LateRow],
    ) -> Result<(), J::Error> {
        J::pack(&mut receipt, late)?;
        self.0 = Some((rows, receipt, late.to_vec()));
        Ok(())
    }

    fn close(&mut self) -> Result<(), J::Error> {
        Ok(())
    }
}

/// The messages of this process's next round.
pub(crate) fn screen<J: Job>(
    admitter: &mut Admitter,
    step: Step<Routed<J>, J::Error>,
) -> Result<Vec<Screened<J>>, J::Error> {
    let partition = match step {
        Step::Rows { partition, .. } | Step::Ended { partition } => partition,
        Step::AllEnded => return Ok(vec![Screened::Round(Round::AllEnded)]),
        Step::Failed(error) => return Err(error),
        Step::Tick(_) | Step::Pause => unreachable!("only the first process reads a live source"),
    };
    let mut slip = Slip::<J>(None);
    let parcels = admitter.admit(step, &mut slip)?;
    let Some((rows, receipt, late)) = slip.0 else {
        return Ok(vec![Screened::Round(Round::Ended { partition })]);
    };
    let note =
        Note { partition, rows, disorder: admitter.state.disorder_of(partition), receipt, late };
    let halves =
        parcels.into_iter().map(|parcel| Screened::Rows(Parcel { role: Role::Rows, ..parcel }));
    Ok(halves.chain([Screened::Round(Round::Note(note))]).collect())
}
