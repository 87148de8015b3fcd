//! Starting a run: in one process, or in the first of several and in each of the others.

use std::io::{Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_checkpoint::{Checkpoint, SnapshotError};

use crate::admit::Admitted;
use crate::books::Books;
use crate::checkpoint::{decode, encode, part_name, parts_for};
use crate::dataflow::Shared;
use crate::keeper::Keeper;
use crate::layout::Layout;
use crate::stop::Stop;
use crate::workers::execute;
use crate::{
    Checkpoints, Cluster, Ending, Job, Ledger, Options, Output, Position, RunError, Share, Sharing,
    Source,
};

/// What is left of a run that did not fail.
pub struct Finished<J: Job, L, O> {
    /// The ledger.
    pub ledger: L,
    /// The output.
    pub output: O,
    /// The report of each worker's shard, unless the run was interrupted without checkpoints.
    pub reports: Vec<J::Report>,
    /// Whether an [`interrupt`](Run::interrupt) stopped it before the end of its input.
    pub was_interrupted: bool,
}

/// [`Run::until_done`] in one process, without checkpoints.
pub fn run<J: Job, L: Ledger<J>, O: Output<J>>(
    job: J,
    source: impl Source<J>,
    ledger: L,
    output: O,
    options: Options,
) -> Result<Finished<J, L, O>, J::Error> {
    Run { options, ..Run::default() }.until_done(job, source, ledger, output)
}

/// All about a run but the job itself.
#[derive(Default)]
pub struct Run<'a> {
    /// Its workers, and how time moves.
    pub options: Options,
    /// Its checkpoints, if it takes any. They hold the workers of all processes.
    pub checkpoints: Option<Checkpoints>,
    /// Once this is set, the run stops with its windows left open, at a last checkpoint if it takes
    /// any. If it has read all of its input by then, it finishes.
    pub interrupt: Option<Arc<AtomicBool>>,
    /// The other processes, if this is the first of several.
    pub team: Option<Team<'a>>,
}

/// The processes that the first one gives an [`Assignment`].
pub struct Team<'a> {
    cluster: &'a Cluster,
    sharing: Sharing,
    brief: Vec<u8>,
}

impl<'a> Team<'a> {
    /// `brief` is whatever the others need to know to make their job and their source.
    pub fn new(
        cluster: &'a Cluster,
        sharing: Sharing,
        brief: &impl Serialize,
    ) -> Result<Self, RunError> {
        Ok(Self { cluster, sharing, brief: encode(brief)? })
    }
}

/// What the first process tells each of the others, before the snapshots that it needs.
#[derive(Serialize, Deserialize)]
struct Plan {
    options: Options,
    layout: Layout,
    start: Admitted,
    /// How many workers the checkpoint has that is being resumed, or 0.
    earlier: usize,
    brief: Vec<u8>,
}

impl Plan {
    fn parts(&self) -> std::ops::Range<usize> {
        let (first, Layout { threads, .. }) = (self.layout.first(), self.layout);
        parts_for(first..first + threads, self.layout.workers(), self.earlier)
    }

    fn shares(
        &self,
        mut open: impl FnMut(usize) -> Result<Box<dyn Read + Send>, RunError>,
    ) -> Result<Vec<Share>, RunError> {
        let workers = (self.layout.first()..).take(self.layout.threads);
        workers.map(|it| Share::new(it, self.layout.workers(), self.earlier, &mut open)).collect()
    }
}

impl Run<'_> {
    /// Runs `job` over `source`, until its end, an interrupt or the first error.
    ///
    /// Before the end, a thread may stay blocked in [`Source::read`] until that returns.
    ///
    /// # Panics
    /// If the team's [`Sharing`] does not suit the job. A panic in any part of the job is passed on.
    pub fn until_done<J: Job, L: Ledger<J>, O: Output<J>>(
        self,
        job: J,
        mut source: impl Source<J>,
        ledger: L,
        output: O,
    ) -> Result<Finished<J, L, O>, J::Error> {
        let Self { options, checkpoints, mut interrupt, team } = self;
        let (cluster, sharing, brief) = match team {
            Some(Team { cluster, sharing, brief }) => (Some(cluster), sharing, brief),
            None => (None, Sharing::First, Vec::new()),
        };
        let is_ordered = options.row_by_row || source.live().is_some();
        assert!(sharing.suits(&options, is_ordered), "the reading cannot be shared as {sharing:?}");
        let processes = cluster.map_or(1, Cluster::processes);
        let layout = Layout { process: 0, processes, threads: options.workers.get(), sharing };

        let resume = checkpoints.as_ref().and_then(|checkpoints| checkpoints.resume.as_ref());
        let start = match resume.map(Position::of).transpose()? {
            None => Admitted::nothing(options.disorder, source.partitions()),
            Some(it) if !it.is_finished() && it.inputs.partitions() == source.partitions() => {
                it.inputs
            }
            Some(_) => return Err(RunError::Position.into()),
        };
        let earlier = resume.map_or(0, |checkpoint| checkpoint.parts().count());
        let mut plan = Plan { options, layout, start, earlier, brief };
        let shares = plan.shares(|part| open_part(resume, part))?;
        if let Some(cluster) = cluster {
            assign(cluster, &mut plan, resume)?;
        }

        let keeper = checkpoints.map(|it| Keeper::new(it, interrupt.take().unwrap_or_default()));
        let books = Books::new(ledger, output, keeper, layout.workers(), layout.readers());
        let (books, stop) = (Arc::new(Mutex::new(books)), Arc::new(Stop::new()));
        let (start, for_run) = (plan.start, Some(Arc::clone(&books) as _));
        let shared = Shared {
            job,
            options,
            layout,
            start,
            books: for_run,
            interrupt,
            stop: Arc::clone(&stop),
        };
        execute(shared, shares, Some(Box::new(source)), cluster)?;
        if let Some(Ending::Failed(reason)) = cluster.and_then(Cluster::ending) {
            return Err(RunError::Peer(reason).into());
        }
        let books = Arc::into_inner(books).expect("the workers are gone").into_inner();
        let Books { ledger, output, reports, .. } = books;
        Ok(Finished { ledger, output, reports, was_interrupted: stop.is_set() })
    }
}

fn open_part(resume: Option<&Checkpoint>, part: usize) -> Result<Box<dyn Read + Send>, RunError> {
    Ok(Box::new(resume.ok_or(RunError::Position)?.open(&part_name(part))?))
}

fn assign(cluster: &Cluster, plan: &mut Plan, resume: Option<&Checkpoint>) -> Result<(), RunError> {
    for process in 1..cluster.processes() {
        plan.layout.process = process;
        cluster.send(process, &encode(plan)?);
        for part in plan.parts() {
            let mut bytes = Vec::new();
            open_part(resume, part)?.read_to_end(&mut bytes).map_err(SnapshotError::from)?;
            cluster.send(process, &bytes);
        }
    }
    Ok(())
}

/// What a process other than the first has to do.
pub struct Assignment<'a> {
    cluster: &'a Cluster,
    plan: Plan,
}

impl<'a> Assignment<'a> {
    /// Waits for the first process. If the job ends before it has begun, this says how.
    pub fn receive(cluster: &'a Cluster) -> Result<Self, Ending> {
        let plan = decode(&cluster.receive(0)?);
        let plan =
            plan.map_err(|_| Ending::Failed("process 0 is of another release".to_owned()))?;
        Ok(Self { cluster, plan })
    }

    /// The [`Team`]'s brief.
    pub fn brief<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        decode(&self.plan.brief)
    }

    /// The options of the first process, which hold for all.
    pub fn options(&self) -> Options {
        self.plan.options
    }

    /// Whether this process is to read from `partition`.
    pub fn reads(&self, partition: usize) -> bool {
        self.plan.layout.reads(partition) && !self.plan.start.turns.has_ended(partition)
    }

    /// Runs `job`, and waits until the first process [leaves](Cluster::leave) or any fails.
    ///
    /// `source` has all of the job's partitions, but only those that it [`reads`](Self::reads) are
    /// asked for. With [`Sharing::First`], it is not used.
    pub fn run<J: Job>(self, job: J, source: impl Source<J>) -> Result<Ending, J::Error> {
        let Self { cluster, plan } = self;
        let parts = plan.parts().map(|_| cluster.receive(0).map(Arc::<[u8]>::from));
        let parts = match parts.collect::<Result<Vec<_>, _>>() {
            Ok(parts) => parts,
            Err(ending) => return Ok(ending),
        };
        let first = plan.parts().start;
        let shares =
            plan.shares(move |it| Ok(Box::new(Cursor::new(Arc::clone(&parts[it - first])))))?;
        let Plan { options, layout, start, .. } = plan;
        let source = (layout.process < layout.readers()).then(|| Box::new(source) as _);
        let shared = Shared {
            job,
            options,
            layout,
            start,
            books: None,
            interrupt: None,
            stop: Arc::new(Stop::new()),
        };
        execute(shared, shares, source, Some(cluster))?;
        Ok(cluster.wait())
    }
}
