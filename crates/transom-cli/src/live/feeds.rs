//! All inputs of a job as one source. In a live job, each that can block has a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use transom::prelude::Timestamp;
use transom_io::{Chunk, Follower, Location, ReadOptions, Selection};
use transom_timely::{Live, Source, Supply};

use super::ahead::Guarded;
use super::{is_endless, is_followed, is_topic, kafka};
use crate::Error;
use crate::args::JobArgs;
use crate::checkpoint::Recovery;
use crate::checkpoint::position::Place;
use crate::inputs::Inputs;
use crate::job::FileJob;
use crate::progress::Progress;

/// The rows of one file, pipe or partition.
pub(super) trait Chunks: Send {
    /// Waits for the next chunk. `None` is the end.
    fn next(&mut self) -> Result<Option<Chunk>, Error>;
}

impl Chunks for Inputs {
    fn next(&mut self) -> Result<Option<Chunk>, Error> {
        self.read(0)
    }
}

impl Chunks for Follower {
    fn next(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(Some(self.next_chunk()?))
    }
}

pub(super) struct Feed {
    pub(super) name: String,
    pub(super) chunks: Box<dyn Chunks>,
    /// If it can block: whether that means that there is nothing to read.
    pub(super) silence: Option<Arc<AtomicBool>>,
}

enum Lane {
    Direct(Box<dyn Chunks>),
    Tapped(Box<Tap>),
}

/// The end of a thread that reads one chunk ahead, so that a slow job slows the input.
struct Tap {
    chunks: Receiver<Result<Option<Chunk>, Error>>,
    taken: Option<Result<Option<Chunk>, Error>>,
    is_silent: Arc<AtomicBool>,
}

pub(crate) struct Feeds {
    pub(crate) names: Vec<String>,
    /// Where each stands in a new job.
    pub(crate) starts: Vec<Place>,
    lanes: Vec<Lane>,
    /// For a live job. It rings when a tap has a chunk.
    bell: Option<(SyncSender<()>, Receiver<()>)>,
    /// With `--processing-time`, the latest reading of the clock.
    clock: Option<Timestamp>,
}

impl Feeds {
    pub(crate) fn open(
        locations: &[Location],
        args: &JobArgs,
        options: ReadOptions,
        selection: &Selection,
        progress: &Progress,
        recovery: Option<&Recovery>,
    ) -> Result<Self, Error> {
        let live = &args.live;
        let options = ReadOptions { untimed: live.processing_time, ..options };
        let (mut feeds, mut starts) = (Vec::new(), Vec::new());
        for location in locations {
            let resumed = recovery.map(|recovery| (recovery, feeds.len()));
            feeds.extend(open(location, args, &options, selection, progress, resumed)?);
            starts.resize(feeds.len(), Place::Bytes { size: location.size(), end: None });
        }
        // A lone pipe is read where it is needed, unless time has to pass while it is silent.
        let is_lone_pipe = matches!(locations, [only] if only.size().is_none() && !is_topic(only.path()))
            && live.idle_after.or(live.advance_when_quiet).is_none();
        let is_stream = args.streaming.max_delay.is_some()
            && locations.iter().any(|location| is_endless(location, args));
        let is_live = live.processing_time || (is_stream && !is_lone_pipe);
        let mut this = Self {
            names: feeds.iter().map(|feed| feed.name.clone()).collect(),
            starts,
            lanes: Vec::new(),
            bell: is_live.then(|| mpsc::sync_channel(1)),
            clock: live.processing_time.then_some(Timestamp::MIN),
        };
        for Feed { name, mut chunks, silence } in feeds {
            if let Some(limit) = live.max_ahead {
                chunks = Box::new(Guarded::new(chunks, limit)?);
            }
            this.lanes.push(match (&this.bell, silence) {
                (Some((bell, _)), Some(silence)) => {
                    Lane::Tapped(Box::new(Tap::start(name, chunks, silence, bell.clone())?))
                }
                _ => Lane::Direct(chunks),
            });
        }
        Ok(this)
    }
}

/// `resumed` has the number of the location's first partition.
fn open(
    location: &Location,
    args: &JobArgs,
    options: &ReadOptions,
    selection: &Selection,
    progress: &Progress,
    resumed: Option<(&Recovery, usize)>,
) -> Result<Vec<Feed>, Error> {
    let (name, bytes_read) = (location.to_string(), &progress.bytes_read);
    if is_topic(location.path()) {
        kafka::read(location.path(), args, options, selection, progress)
    } else if is_followed(location, args) {
        let follower = Follower::open(location.path(), options, selection, bytes_read)?;
        Ok(vec![Feed { name, silence: Some(follower.silence()), chunks: Box::new(follower) }])
    } else {
        let mut input = Inputs::new(
            vec![location.clone()],
            options.clone(),
            selection.clone(),
            Arc::clone(bytes_read),
        );
        resumed.map_or(Ok(()), |(recovery, partition)| recovery.rewind(partition, &mut input))?;
        // A pipe blocks only when it is empty.
        let silence = location.size().is_none().then(|| Arc::new(AtomicBool::new(true)));
        Ok(vec![Feed { name, silence, chunks: Box::new(input) }])
    }
}

impl Tap {
    fn start(
        name: String,
        mut input: Box<dyn Chunks>,
        is_silent: Arc<AtomicBool>,
        bell: SyncSender<()>,
    ) -> Result<Self, Error> {
        let (sender, chunks) = mpsc::sync_channel(1);
        let read = move || {
            let mut is_last = false;
            while !is_last {
                let chunk = input.next();
                is_last = !matches!(chunk, Ok(Some(_)));
                is_last |= sender.send(chunk).is_err();
                // If it is ringing already, that will do.
                _ = bell.try_send(());
            }
        };
        let started = thread::Builder::new().name("input".to_owned()).spawn(read);
        started.map_err(|source| transom_io::Error::Io { file: name, source })?;
        Ok(Self { chunks, taken: None, is_silent })
    }
}

impl Source<FileJob> for Feeds {
    fn partitions(&self) -> usize {
        self.lanes.len()
    }

    fn read(&mut self, partition: usize) -> Result<Option<Chunk>, Error> {
        let mut chunk = match &mut self.lanes[partition] {
            Lane::Direct(chunks) => chunks.next(),
            Lane::Tapped(tap) => {
                tap.taken.take().unwrap_or_else(|| tap.chunks.recv().expect("an input panicked"))
            }
        }?;
        if let Some((chunk, now)) = chunk.as_mut().zip(self.clock()) {
            chunk.stamp(now);
        }
        Ok(chunk)
    }

    fn live(&mut self) -> Option<&mut dyn Live> {
        self.bell.is_some().then_some(self)
    }
}

impl Live for Feeds {
    fn supply(&mut self, partition: usize) -> Supply {
        let Lane::Tapped(tap) = &mut self.lanes[partition] else { return Supply::Ready };
        if tap.taken.is_none() {
            match tap.chunks.try_recv() {
                Ok(chunk) => tap.taken = Some(chunk),
                Err(mpsc::TryRecvError::Disconnected) => {}
                Err(_) if tap.is_silent.load(Ordering::Relaxed) => return Supply::Silent,
                Err(_) => return Supply::Backlog,
            }
        }
        Supply::Ready
    }

    fn wait(&mut self, timeout: Duration) {
        self.bell.iter().for_each(|(_, bell)| _ = bell.recv_timeout(timeout));
    }

    /// It stands still while the system's clock makes up for having been set back.
    fn clock(&mut self) -> Option<Timestamp> {
        self.clock = self.clock.map(|time| time.max(jiff::Timestamp::now().as_millisecond()));
        self.clock
    }
}
