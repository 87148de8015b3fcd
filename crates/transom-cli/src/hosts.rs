//! `--hosts`: joining the other processes, and all that one other than the first does.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use transom::assigner::calendar::rules_of;
use transom_io::{Chunk, Column, Location, ReadOptions, Selection};
use transom_timely::{
    Assignment, Cluster, Ending, Hosts, Options, RunError, Sharing, Source, Team,
};

use crate::Error;
use crate::args::{JobArgs, Peers};
use crate::checkpoint::position::{Account, InputAccount};
use crate::describe::Description;
use crate::inputs::{self, Plain};
use crate::job::FileJob;
use crate::live::{self, Chunks, Resume};
use crate::signal::Signal;

/// What the first process tells the others.
#[derive(Serialize, Deserialize)]
struct Brief {
    /// The files that the processes share, with their sizes. There are none if the first reads all.
    files: Vec<(InputAccount, u64)>,
    has_checkpoints: bool,
    /// The columns of the output, whose types follow from inputs that only the first may have.
    columns: Vec<Column>,
}

/// Connects to the other processes, if the job has any.
pub(crate) fn join(args: &JobArgs, job: &Description) -> Result<Option<Cluster>, Error> {
    let Peers { hosts, process: Some(process), secret_file, peer_timeout } = &args.peers else {
        return Ok(None);
    };
    if *process >= hosts.len() {
        let last = hosts.len() - 1;
        return Error::usage(format!(
            "--process counts the --hosts from 0, so it is at most {last}"
        ));
    }
    if let Some(twice) = (0..hosts.len()).find(|&i| hosts[..i].contains(&hosts[i])) {
        return Error::usage(format!("--hosts names {} twice", hosts[twice]));
    }
    let mut secret = Vec::new();
    if let Some(path) = secret_file {
        let read = std::fs::read(path).map_err(|source| Error::io(path.display(), source));
        secret = read?.trim_ascii().to_vec();
        if secret.is_empty() {
            return Error::usage(format!("{} is empty, and so is no secret", path.display()));
        }
    }
    let mut job = job.clone();
    job.add("--workers", args.workers);
    // The processes cannot know which times they will meet, so they must agree on all of the rules.
    let rules = format!("{:016x}", rules_of(&args.reading.zone()).fingerprint());
    job.add("the checksum of the time zone's rules (from the system or TZDIR)", Some(rules));
    let names = args.inputs.iter().filter_map(|path| Some(path.file_name()?.display()));
    job.list("the input", &names.collect::<Vec<_>>());
    let patience = Duration::from_millis(peer_timeout.get());
    match (Hosts { addresses: hosts.clone(), process: *process, secret, job: job.0, patience })
        .join()
    {
        Err(error @ RunError::NoSecret(_)) => Error::usage(format!("{error}; add --secret-file")),
        joined => Ok(Some(joined?)),
    }
}

/// Tells the other processes how this one has fared.
pub(crate) fn leave(cluster: Cluster, result: &Result<(), Error>) {
    cluster.leave(match result {
        Err(Error::Interrupted { .. }) => Ending::Interrupted,
        Ok(()) | Err(Error::LateRows(_) | Error::ReaderLeft) => Ending::Done,
        Err(error) => Ending::Failed(error.to_string()),
    });
}

/// How the processes of a job share the reading, as the first decides it.
pub(crate) struct Division {
    sharing: Sharing,
    files: Vec<(Location, u64)>,
}

impl Division {
    pub(crate) fn new(
        processes: usize,
        inputs: &[Location],
        args: &JobArgs,
        options: &Options,
    ) -> Self {
        let file = |input: &Location| {
            let is_shared = *input != Location::Stdin && !live::is_endless(input, args);
            Some((input.clone(), input.size().filter(|_| is_shared)?))
        };
        let is_ordered =
            options.row_by_row || args.live.processing_time || args.live.max_ahead.is_some();
        let files: Option<Vec<_>> = inputs.iter().map(file).collect();
        let Some(files) = files.filter(|_| processes > 1 && !is_ordered) else {
            return Self { sharing: Sharing::First, files: Vec::new() };
        };
        let share = |process| files.iter().skip(process).step_by(processes).map(|it| it.1).sum();
        let shares: Vec<u64> = (0..processes).map(share).collect();
        let mean = shares.iter().sum::<u64>() / processes as u64;
        let is_even = shares.iter().all(|&share| share <= mean + mean / 3);
        let is_by_file = is_even || args.streaming.max_delay.is_some();
        Self { sharing: if is_by_file { Sharing::Partitions } else { Sharing::Chunks }, files }
    }

    pub(crate) fn team<'a>(
        &self,
        cluster: &'a Cluster,
        account: &Account,
        has_checkpoints: bool,
        columns: Vec<Column>,
    ) -> Result<Team<'a>, Error> {
        let files = account.inputs.iter().cloned().zip(self.files.iter().map(|it| it.1)).collect();
        Ok(Team::new(cluster, self.sharing, &Brief { files, has_checkpoints, columns })?)
    }

    /// Processes that found different ends of a file would have lost rows, or read some twice.
    pub(crate) fn check_sizes(&self) -> Result<(), Error> {
        let mut files = self.files.iter().filter(|_| self.sharing == Sharing::Chunks);
        let changed = files.find(|(file, size)| file.size() != Some(*size));
        changed.map_or(Ok(()), |(file, _)| {
            Err(Error::unreadable(file, "changed while several processes read it"))
        })
    }
}

/// The shared files, as a process other than the first reads them.
struct Files(Vec<Plain>);

impl Source<FileJob> for Files {
    fn partitions(&self) -> usize {
        self.0.len()
    }

    fn read(&mut self, partition: usize) -> Result<Option<Chunk>, Error> {
        self.0[partition].next()
    }
}

/// Does the part of a process other than the first. It writes nothing.
pub(crate) fn assist(
    cluster: &Cluster,
    mut job: FileJob,
    selection: &Selection,
    args: &JobArgs,
) -> Result<(), Error> {
    let signal = Signal::new(Some(cluster));
    let mut has_checkpoints = args.state.checkpoint.is_some();
    let ending = match Assignment::receive(cluster) {
        Err(ending) => ending,
        Ok(assignment) => {
            let brief: Brief = assignment.brief()?;
            has_checkpoints = brief.has_checkpoints;
            if has_checkpoints {
                signal.catch();
            }
            job.retype(&brief.columns);
            job.disk = args.state.disk(assignment.options().workers.get())?;
            let files = open(&assignment, &brief, selection, args)?;
            assignment.run(job, files)?
        }
    };
    match ending {
        Ending::Done => Ok(()),
        Ending::Interrupted => Err(signal.into_error(has_checkpoints)),
        Ending::Failed(reason) => Err(RunError::Peer(reason).into()),
    }
}

fn open(
    assignment: &Assignment,
    brief: &Brief,
    selection: &Selection,
    args: &JobArgs,
) -> Result<Files, Error> {
    let options = ReadOptions { keep_marks: brief.has_checkpoints, ..args.read_options() };
    let mut files = Vec::new();
    for (partition, (path, (saved, size))) in args.inputs.iter().zip(&brief.files).enumerate() {
        let location = Location::Path(path.clone());
        let mut file = Plain::new(&location, &options, selection, &Arc::default());
        if assignment.reads(partition) {
            inputs::locate(std::slice::from_ref(path))?;
            if location.size() != Some(*size) || file.resume(saved, false)?.is_some() {
                return Err(Error::unreadable(location, "this is not the file that process 0 has"));
            }
        }
        files.push(file);
    }
    Ok(Files(files))
}
