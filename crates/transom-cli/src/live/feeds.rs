//! All inputs of a job as one source. In a live job, each that can block has a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use transom::prelude::Timestamp;
use transom_io::{Chunk, Follower, Location, ReadOptions, Schema, Selection};
use transom_timely::{Live, Source, Supply};

use super::ahead::Guarded;
use super::{is_endless, is_followed, is_topic, kafka};
use crate::Error;
use crate::args::JobArgs;
use crate::checkpoint::position::{InputAccount, Place};
use crate::checkpoint::{Last, Recovery};
use crate::inputs::Plain;
use crate::job::FileJob;
use crate::progress::Progress;

/// The rows of one file, pipe or partition.
pub(crate) trait Chunks: Send {
    /// Waits for the next chunk. `None` is the end.
    fn next(&mut self) -> Result<Option<Chunk>, Error>;
}

/// An input that a checkpoint can bring back.
pub(crate) trait Resume: Chunks {
    /// Goes on from where it was `saved`. If it is no longer what it was, this says how.
    fn resume(&mut self, saved: &InputAccount, has_ended: bool) -> Result<Option<String>, Error>;

    /// The types of its columns. A pipe is read as text unless this `may_wait` for its first bytes.
    fn schema(&mut self, _may_wait: bool) -> Result<Schema, Error> {
        Ok(Schema::Text)
    }
}

impl Chunks for Follower {
    fn next(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(Some(self.next_chunk()?))
    }
}

impl Resume for Follower {
    fn resume(&mut self, saved: &InputAccount, _: bool) -> Result<Option<String>, Error> {
        let is_found = match &saved.place {
            Place::Followed(position) => self.resume(position)?,
            Place::FollowedV1 { preamble, end } => {
                end.map_or(Ok(true), |end| self.resume_at_mark(end, preamble))?
            }
            _ => false,
        };
        Ok((!is_found).then(|| {
            format!(
                "what was read of {} is neither there nor in a rotation beside it, \
                 so rows may have been missed; put that file back",
                saved.name
            )
        }))
    }
}

pub(super) struct Feed {
    pub(super) name: String,
    /// Where it stands in a new job.
    pub(super) start: Place,
    pub(super) chunks: Box<dyn Resume>,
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
    pub(crate) schemas: Vec<Schema>,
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
        let mut feeds = Vec::new();
        for location in locations {
            feeds.extend(open(location, args, &options, selection, progress)?);
        }
        let inputs = feeds.iter_mut().map(|feed| &mut feed.chunks);
        let schemas = crate::schema::of_inputs(inputs, args, selection)?;
        recovery.map_or(Ok(()), |recovery| rewind(&mut feeds, recovery))?;
        let last = recovery.and_then(|recovery| recovery.last.as_ref());
        // A lone pipe is read where it is needed, unless time has to pass while it is silent.
        let is_lone_pipe = matches!(locations, [only] if only.size().is_none() && !is_topic(only.path()))
            && live.idle_after.or(live.advance_when_quiet).is_none();
        let is_stream = args.streaming.max_delay.is_some()
            && locations.iter().any(|location| is_endless(location, args));
        let is_live = live.processing_time || (is_stream && !is_lone_pipe);
        let mut this = Self {
            names: feeds.iter().map(|feed| feed.name.clone()).collect(),
            starts: feeds.iter().map(|feed| feed.start.clone()).collect(),
            schemas,
            lanes: Vec::new(),
            bell: is_live.then(|| mpsc::sync_channel(1)),
            clock: live.processing_time.then_some(Timestamp::MIN),
        };
        for (partition, Feed { name, chunks, silence, .. }) in feeds.into_iter().enumerate() {
            let mut chunks: Box<dyn Chunks> = chunks;
            // One that has ended must not be started again.
            let silence =
                silence.filter(|_| last.is_none_or(|last| !last.position.has_ended(partition)));
            if let Some(limit) = live.max_ahead {
                let newest = last.and_then(|last| last.position.newest(partition));
                chunks = Box::new(Guarded::new(chunks, limit, newest)?);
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

fn open(
    location: &Location,
    args: &JobArgs,
    options: &ReadOptions,
    selection: &Selection,
    progress: &Progress,
) -> Result<Vec<Feed>, Error> {
    let (name, bytes_read, size) = (location.to_string(), &progress.bytes_read, location.size());
    if is_topic(location.path()) {
        kafka::read(location.path(), args, options, selection, progress)
    } else if is_followed(location, args) {
        let follower = Follower::open(location.path(), options, selection, bytes_read)?;
        let start = Place::Followed(follower.position());
        Ok(vec![Feed {
            name,
            start,
            silence: Some(follower.silence()),
            chunks: Box::new(follower),
        }])
    } else {
        let chunks = Box::new(Plain::new(location, options, selection, bytes_read));
        // A pipe blocks only when it is empty.
        let silence = size.is_none().then(|| Arc::new(AtomicBool::new(true)));
        Ok(vec![Feed { name, start: Place::Bytes { size, end: None }, silence, chunks }])
    }
}

/// Brings `feeds` to where they stood at the last checkpoint, or refuses them.
fn rewind(feeds: &mut [Feed], recovery: &Recovery) -> Result<(), Error> {
    let Some(Last { account, position, .. }) = &recovery.last else {
        for feed in feeds {
            let Some(saved) = recovery.start_of(&feed.name) else { continue };
            match feed.chunks.resume(saved, false)? {
                None => feed.start = saved.place.clone(),
                Some(loss) if matches!(feed.start, Place::Followed(_)) => {
                    return Err(recovery.refusal(loss));
                }
                Some(_) => {}
            }
        }
        return Ok(());
    };
    let (then, now) = (account.inputs.len(), feeds.len());
    if then != now {
        return Err(recovery.refusal(format!("the inputs had {then} partitions, and have {now}")));
    }
    for (partition, (feed, saved)) in feeds.iter_mut().zip(&account.inputs).enumerate() {
        let change = feed.chunks.resume(saved, position.has_ended(partition))?;
        change.map_or(Ok(()), |change| Err(recovery.refusal(change)))?;
    }
    Ok(())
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
        started.map_err(|source| Error::io(name, source))?;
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
