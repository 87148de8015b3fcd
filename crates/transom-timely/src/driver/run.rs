//! Starting a run. Process 0, the leader, decides everything and tells the other processes.

use std::io::{Cursor, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_checkpoint::{Checkpoint, SharedDir, SnapshotError};

use super::coordinator::Coordinator;
use super::position::{PartitionState, decode, encode};
use super::process::Process;
use super::state::{part_name, parts_for};
use super::topology::Topology;
use super::{Checkpoints, Inputs, Options, Output, Pipeline, Position, Sharing, TaskState};
use crate::{Cluster, Ending, RunError};

/// What is left of a run that did not fail.
pub struct Finished<R> {
    /// In process 0, the latest report of each task. There are none if the run was interrupted
    /// and has no checkpoints.
    pub reports: Vec<R>,
    /// Whether the run came to the end of its input, and was not [interrupted](Run::interrupt).
    pub is_complete: bool,
}

/// The settings of a run, in its only process or in process 0.
#[derive(Default)]
pub struct Run<'a> {
    /// Its workers, and how time moves.
    pub options: Options,
    /// Its checkpoints, if it takes any. They hold the workers of all processes.
    pub checkpoints: Option<Checkpoints>,
    /// Once this is set, the run stops with its windows left open, at a last checkpoint if it takes
    /// any. If it has read all of its input by then, it finishes.
    pub interrupt: Option<Arc<AtomicBool>>,
    /// The other processes, if there are any.
    pub peers: Option<Peers<'a>>,
}

/// The processes that each get an [`Assignment`] from process 0.
pub struct Peers<'a> {
    cluster: &'a Cluster,
    sharing: Sharing,
    writes_locally: bool,
    brief: Vec<u8>,
}

impl<'a> Peers<'a> {
    /// `brief` is whatever the others need to know to make their job, partitions and output. If the
    /// job `writes_locally`, each process's output gets the results of that process's workers.
    pub fn new(
        cluster: &'a Cluster,
        sharing: Sharing,
        writes_locally: bool,
        brief: &impl Serialize,
    ) -> Result<Self, RunError> {
        Ok(Self { cluster, sharing, writes_locally, brief: encode(brief)? })
    }
}

/// What process 0 tells each of the others.
#[derive(Serialize, Deserialize)]
struct Settings {
    options: Options,
    topology: Topology,
    start: Position,
    /// If the job has checkpoints: the token by which a process can recognize their directory.
    token: Option<u64>,
    /// The number of the checkpoint that is being resumed, and how many workers it has.
    resume: Option<(u64, usize)>,
    brief: Vec<u8>,
}

type OpenPart = Result<Box<dyn Read + Send>, RunError>;

impl Settings {
    fn earlier_workers(&self) -> usize {
        self.resume.map_or(0, |(_, workers)| workers)
    }

    /// The parts of the checkpoint that hold this process's keys.
    fn parts(&self) -> Range<usize> {
        parts_for(self.topology.local_workers(), self.topology.workers(), self.earlier_workers())
    }

    fn states(&self, mut open: impl FnMut(usize) -> OpenPart) -> Result<Vec<TaskState>, RunError> {
        let (workers, earlier) = (self.topology.workers(), self.earlier_workers());
        self.topology
            .local_workers()
            .map(|it| TaskState::new(it, workers, earlier, &mut open))
            .collect()
    }
}

impl Run<'_> {
    /// Runs `pipeline` over `inputs`, until their end, an interrupt or the first error.
    ///
    /// The current thread is one of the workers. All other threads have ended when this returns,
    /// except one that is blocked in a read that cannot be [cancelled](super::Partition::cancellation).
    ///
    /// # Panics
    /// If the peers' [`Sharing`] does not suit the job. A panic in any part of the job is passed on.
    pub fn until_done<P: Pipeline>(
        self,
        pipeline: &P,
        inputs: impl Into<Inputs<P>>,
        output: &mut dyn Output<P>,
    ) -> Result<Finished<P::Report>, P::Error> {
        let Self { options, checkpoints, interrupt, peers } = self;
        let (cluster, sharing, writes_locally, brief) = match peers {
            Some(it) => (Some(it.cluster), it.sharing, it.writes_locally, it.brief),
            None => (None, Sharing::Leader, false, Vec::new()),
        };
        let is_suitable = match sharing {
            Sharing::Leader => true,
            Sharing::Partitions => options.live.is_none(),
            Sharing::PartitionsInAnyOrder => options.live.is_some() || !options.has_watermark(),
            Sharing::Chunks => options.live.is_none() && !options.has_watermark(),
        };
        assert!(is_suitable, "the reading cannot be shared as {sharing:?}");
        let (processes, threads) = (cluster.map_or(1, Cluster::processes), options.workers.get());
        let cores = cores_for(threads);
        let topology = Topology { process: 0, processes, threads, cores, sharing, writes_locally };

        let checkpoint = checkpoints.as_ref().and_then(|it| it.resume.as_ref());
        let inputs = inputs.into();
        let mut start = checkpoint.map_or(Ok(Position::start(0)), Position::of)?;
        if start.is_finished || start.partitions.len() > inputs.partitions.len() {
            return Err(RunError::Position.into());
        }
        start.partitions.resize(inputs.partitions.len(), PartitionState::default());
        let shared = checkpoints.as_ref().map(|it| it.dir.share()).transpose();
        let (directory, token) = shared.map_err(RunError::from)?.unzip();
        let resume = checkpoint.map(|it| (it.number(), it.parts().count()));
        let mut settings = Settings { options, topology, start, token, resume, brief };
        let states = settings.states(|part| open_part(checkpoint, part))?;
        if let Some(cluster) = cluster {
            assign(cluster, &mut settings, checkpoint)?;
        }
        let (has_checkpoints, coordinator) = (token.is_some(), checkpoints.map(Coordinator::new));
        let start = settings.start;
        Process {
            options,
            topology,
            start,
            states,
            has_checkpoints,
            coordinator,
            directory,
            interrupt,
            cluster,
        }
        .run(pipeline, inputs, output)
    }
}

/// How many of so many `threads` can run at once on this machine.
fn cores_for(threads: usize) -> usize {
    let cores = (threads > 1).then(std::thread::available_parallelism).and_then(Result::ok);
    cores.map_or(threads, |cores| threads.min(cores.get()))
}

fn open_part(checkpoint: Option<&Checkpoint>, part: usize) -> OpenPart {
    Ok(Box::new(checkpoint.ok_or(RunError::Position)?.open(&part_name(part))?))
}

/// Sends each other process its settings, and its parts of the `checkpoint` if it asks for them.
fn assign(
    cluster: &Cluster,
    settings: &mut Settings,
    checkpoint: Option<&Checkpoint>,
) -> Result<(), RunError> {
    for process in 1..cluster.processes() {
        settings.topology.process = process;
        cluster.send(process, &encode(settings)?);
    }
    for (process, answer) in (1..).zip(cluster.gather()?) {
        settings.topology.process = process;
        let needs_parts: bool = decode(&answer)?;
        for part in settings.parts().filter(|_| needs_parts) {
            let mut bytes = Vec::new();
            open_part(checkpoint, part)?.read_to_end(&mut bytes).map_err(SnapshotError::from)?;
            cluster.send(process, &bytes);
        }
    }
    Ok(())
}

/// What a process other than process 0 has to do.
pub struct Assignment<'a> {
    cluster: &'a Cluster,
    settings: Settings,
}

impl<'a> Assignment<'a> {
    /// Waits for process 0. If the job ends before it has begun, this says how.
    pub fn receive(cluster: &'a Cluster) -> Result<Self, Ending> {
        let other_release = |_| Ending::Failed("process 0 is of another release".to_owned());
        Ok(Self { cluster, settings: decode(&cluster.receive(0)?).map_err(other_release)? })
    }

    /// The brief of [`Peers::new`].
    pub fn brief<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        decode(&self.settings.brief)
    }

    /// The options of process 0, which hold for all.
    pub fn options(&self) -> Options {
        self.settings.options
    }

    /// Whether the job takes checkpoints.
    pub fn has_checkpoints(&self) -> bool {
        self.settings.token.is_some()
    }

    /// Where the job starts.
    pub fn position(&self) -> &Position {
        &self.settings.start
    }

    /// Whether this process is to read from `partition`.
    pub fn reads(&self, partition: usize) -> bool {
        self.settings.topology.reads(partition) && !self.settings.start.has_ended(partition)
    }

    /// Runs `pipeline` until this process has done its part, or process 0 has stopped. Follow it with
    /// [`Cluster::finish`].
    ///
    /// `inputs` has all of the job's partitions or none, and only those that this process
    /// [`reads`](Self::reads) are used. If `checkpoints` is the very directory that process 0 has,
    /// this process writes and reads its own parts there. Otherwise they go through process 0.
    pub fn run<P: Pipeline>(
        self,
        checkpoints: Option<&Path>,
        pipeline: &P,
        inputs: impl Into<Inputs<P>>,
        output: &mut dyn Output<P>,
    ) -> Result<Finished<P::Report>, P::Error> {
        let (has_checkpoints, Self { cluster, settings }) = (self.has_checkpoints(), self);
        let directory =
            checkpoints.zip(settings.token).and_then(|(at, token)| SharedDir::find(at, token));
        cluster.send(0, &encode(&directory.is_none())?);
        let states = match (&directory, settings.resume) {
            (Some(directory), Some((number, _))) => {
                settings.states(|part| Ok(Box::new(directory.open(number, &part_name(part))?)))?
            }
            _ => {
                let receive = |_| cluster.receive(0).map(Arc::<[u8]>::from).map_err(RunError::from);
                let parts = settings.parts().map(receive).collect::<Result<Vec<_>, _>>()?;
                let first = settings.parts().start;
                settings
                    .states(|part| Ok(Box::new(Cursor::new(Arc::clone(&parts[part - first])))))?
            }
        };
        let Settings { options, topology, start, .. } = settings;
        let topology = Topology { cores: cores_for(topology.threads), ..topology };
        let (coordinator, interrupt, cluster) = (None, None, Some(cluster));
        Process {
            options,
            topology,
            start,
            states,
            has_checkpoints,
            coordinator,
            directory,
            interrupt,
            cluster,
        }
        .run(pipeline, inputs.into(), output)
    }
}
