//! The source of one process. It gives each decoded chunk a time and sends its rows to their
//! workers. Its capability is the time of the first chunk that it has not sent.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::time::Duration;

use transom_core::Timestamp;

use super::builder::MessageBuilder;
use super::decode::Reply;
use super::lanes::Lanes;
use super::live::{LiveClock, TICK};
use super::message::Port;
use super::moment::Moment;
use super::status::StatusLink;
use super::task::Backpressure;
use super::topology::Topology;
use super::{Discovery, Pipeline};

/// The weight in flight for each core, which covers the time that a chunk spends between threads.
const WEIGHT_IN_FLIGHT: u64 = 6 << 20;
/// The same for inputs that may block. They may never end, so their memory matters more.
const WEIGHT_IN_FLIGHT_OF_STREAM: u64 = 2 << 20;
/// The chunks in flight for each core, however heavy or light they are.
const CHUNKS_IN_FLIGHT: std::ops::RangeInclusive<u64> = 2..=32;

/// What the source of a live job has besides.
pub(crate) struct LiveSource<P: Pipeline> {
    pub(crate) clock: LiveClock,
    /// The partitions that have had rows since the last tick.
    pub(crate) busy: Vec<usize>,
    /// `None` if no other process reads.
    pub(crate) link: Option<StatusLink<P>>,
    pub(crate) discovery: Option<Box<dyn Discovery<P>>>,
}

pub(crate) struct Source<'a, P: Pipeline> {
    lanes: Lanes<P>,
    builder: MessageBuilder<'a, P>,
    port: Port<P>,
    live: Option<LiveSource<P>>,
    /// How many of the job's partitions this source has opened, or has left to other processes.
    partitions: usize,
    /// The times of the chunks whose results have not been written.
    in_flight: VecDeque<Moment>,
    /// How many chunks may be in flight or requested.
    limit: u64,
    /// The weight that those chunks may have for each core.
    weight_limit: u64,
    /// Whether chunks may wait for the next ones, to be sent together as a bundle.
    may_bundle: bool,
    /// How many chunks are in the bundle that has not been sent.
    bundled: u64,
    /// It counts what this source has sent, and in a live job keeps up with the other sources.
    round: u64,
    /// An error in place of the next chunk. It is reported once all before it has been written.
    failure: Option<P::Error>,
}

impl<'a, P: Pipeline> Source<'a, P> {
    /// Unless a partition `may_block`, chunks are sent in bundles.
    pub(crate) fn new(
        builder: MessageBuilder<'a, P>,
        lanes: Lanes<P>,
        port: Port<P>,
        mut live: Option<LiveSource<P>>,
        may_block: bool,
    ) -> Self {
        if let Some(LiveSource { clock, .. }) = &mut live {
            lanes.iter().for_each(|(index, lane)| clock.heard(index, lane.generator.watermark()));
        }
        let limit = CHUNKS_IN_FLIGHT.start() * builder.topology.threads as u64;
        let (in_flight, bundled, round, failure) = Default::default();
        let partitions = live.as_ref().map_or(0, |live| live.clock.partitions());
        // The other sources wait for each round that they have heard of.
        let may_bundle = !may_block && live.as_ref().is_none_or(|live| live.link.is_none());
        let mut source = Self {
            lanes,
            builder,
            port,
            live,
            partitions,
            in_flight,
            limit,
            weight_limit: if may_block { WEIGHT_IN_FLIGHT_OF_STREAM } else { WEIGHT_IN_FLIGHT },
            may_bundle,
            bundled,
            round,
            failure,
        };
        source.hold_next_time();
        source
    }

    /// Sends what is ready, and asks for more. Returns false once all partitions have ended.
    pub(crate) fn poll(
        &mut self,
        backpressure: &Backpressure,
        is_interrupted: impl Fn() -> bool,
    ) -> Result<bool, P::Error> {
        while self.in_flight.pop_front_if(|&mut time| backpressure.has_written(time)).is_some() {}
        if self.failure.is_some() {
            let is_due =
                backpressure.written.get().is_none_or(|it| it >= self.port.time().barrier());
            return self.failure.take_if(|_| is_due).map_or(Ok(true), Err);
        }
        self.lanes.receive();
        // What interrupts a run may also end whoever writes to its pipe, even within a row. So no
        // reply is believed that may have come after an interrupt, least of all an end.
        if is_interrupted() && self.lanes.iter().next().is_some() {
            return Ok(true);
        }
        self.hear_other_sources()?;
        while !self.is_blocked()
            && let Some(partition) = self.lanes.next_ready()
            && self.is_in_step(partition)
        {
            let number = self.lanes.ready_number(partition);
            let time = self.time_of(partition, number);
            if let Err(error) = self.take_next(partition, time) {
                self.flush();
                self.port.advance_to(time);
                self.next_round();
                self.publish();
                self.failure = Some(error);
                return self.poll(backpressure, is_interrupted);
            }
            if self.bundled >= self.bundle_size() {
                self.flush();
                self.hold_next_time();
            }
        }
        let is_blocked = self.is_blocked();
        if self.live.as_mut().is_some_and(|live| live.clock.is_tick_due(is_blocked)) {
            self.tick();
            self.discover()?;
        }
        self.lanes.request(self.limit.saturating_sub(self.in_flight.len() as u64));
        let has_ended = self.lanes.iter().next().is_none() && !self.may_grow();
        if is_blocked || has_ended {
            self.flush();
        }
        self.hold_next_time();
        self.publish();
        Ok(!has_ended)
    }

    /// When to poll again even if nothing wakes the thread.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.live.as_ref().map(|_| TICK)
    }

    /// The partition that holds the watermark back. Only a live job knows those of other processes.
    pub(crate) fn held_back_by(&self) -> Option<usize> {
        match &self.live {
            Some(live) => live.clock.held_back_by(),
            None => self.lanes.iter().next().map(|(partition, _)| partition),
        }
    }

    fn is_blocked(&self) -> bool {
        self.in_flight.len() as u64 >= self.limit
    }

    /// Each send makes every worker tell every other of its progress. Bundles keep that cost for
    /// each chunk the same at any number of workers.
    fn bundle_size(&self) -> u64 {
        let workers = self.builder.topology.workers() as u64;
        if self.may_bundle { (workers * workers / 32).min(self.limit / 2) } else { 1 }
    }

    fn flush(&mut self) {
        if std::mem::take(&mut self.bundled) > 0 {
            self.port.send(&mut self.builder.messages);
        }
    }

    /// The time of the chunk with this `number` of `partition`, if it comes next.
    fn time_of(&mut self, partition: usize, number: u64) -> Moment {
        let watermark = match &mut self.live {
            Some(live) => live.clock.watermark(),
            None => self.lanes.watermark_of(partition),
        };
        Moment::chunk(watermark, self.builder.topology.turn(partition, number, self.round))
    }

    fn hold_next_time(&mut self) {
        let next = self.lanes.iter().next().map(|(partition, lane)| (partition, lane.next_number));
        // A source without a lane may still be given one.
        let next = next.or(self.may_grow().then_some((self.partitions, 0)));
        if let Some((partition, number)) = next.filter(|_| self.bundled == 0) {
            let time = self.time_of(partition, number);
            self.port.advance_to(time);
        }
    }

    fn may_grow(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.discovery.is_some())
    }

    /// Adds the next chunk or the end of `partition` to the bundle, at `time`.
    fn take_next(&mut self, partition: usize, time: Moment) -> Result<(), P::Error> {
        let now = self.live.as_mut().and_then(|live| live.clock.processing_time());
        let taken = self.lanes.take(partition, |generator, place, reply| match reply {
            Reply::Rows(mut routed) => {
                now.inspect(|&now| routed.set_times(now));
                self.builder.chunk(time, place, routed, generator)?;
                Ok(Some((place.weight, generator.watermark())))
            }
            Reply::Ended => {
                self.builder.end(time, partition);
                Ok(None)
            }
            Reply::Failed(error) => Err(error),
            Reply::Panicked(panic) => resume_unwind(panic),
        })?;
        self.next_round();
        self.bundled += 1;
        self.in_flight.push_back(time);
        if let Some((weight, _)) = taken {
            let (least, most) = CHUNKS_IN_FLIGHT.into_inner();
            let each = (self.weight_limit / weight.max(1)).clamp(least, most);
            // Workers beyond the cores need chunks only to fill two bundles.
            let Topology { threads, cores, .. } = self.builder.topology;
            let wanted = (each * cores as u64).max(each.min(2 * least) * threads as u64);
            // The limit grows slowly, so that one light chunk does not let in many heavy ones.
            self.limit = (self.limit + 1).min(wanted);
        }
        match (&mut self.live, taken) {
            (Some(live), Some((_, watermark))) => {
                live.clock.heard(partition, watermark);
                live.busy.push(partition);
            }
            (Some(live), None) => live.clock.end(partition),
            (None, _) => {}
        }
        Ok(())
    }

    /// Lets time pass in a live job.
    fn tick(&mut self) {
        let Self { live: Some(LiveSource { clock, busy, .. }), lanes, builder, .. } = self else {
            return;
        };
        // A row that jumps ahead need not wait for the next if the job has come as far already.
        // When all is quiet, an input's very first row must do, or time would never start.
        let newest = lanes.newest();
        let limit = builder.options.confirm_jumps_over.unwrap_or(0);
        let plausible = match newest {
            Some(newest) => newest.max(clock.watermark()).saturating_add(limit),
            None if clock.is_quiet() => Timestamp::MAX,
            None => Timestamp::MIN,
        };
        let now = clock.processing_time();
        lanes.update_all(|partition, lane| {
            let before = lane.generator.watermark();
            lane.generator.confirm_up_to(plausible);
            now.inspect(|&now| lane.generator.accept(now));
            let after = lane.generator.watermark();
            if after > before || busy.contains(&partition) || !lane.is_silent() {
                clock.heard(partition, after);
            }
        });
        busy.clear();
    }

    /// In process 0, adds the partitions that have appeared.
    fn discover(&mut self) -> Result<(), P::Error> {
        let discovery = self.live.as_mut().and_then(|live| live.discovery.as_mut());
        let Some(discovery) = discovery.filter(|_| self.builder.topology.process == 0) else {
            return Ok(());
        };
        for new in discovery.poll() {
            let time = self.time_of(self.partitions, 0);
            self.builder.add_partition(time, &new);
            self.next_round();
            self.bundled += 1;
            self.flush();
            self.add_partition(&new)?;
            self.link().into_iter().for_each(|link| link.announce(new.clone()));
        }
        Ok(())
    }

    fn add_partition(&mut self, new: &P::NewPartition) -> Result<(), P::Error> {
        let Some(LiveSource { clock, discovery: Some(discovery), .. }) = &mut self.live else {
            panic!("every process that reads must have a discovery");
        };
        let index = self.partitions;
        self.partitions += 1;
        clock.grow_to(self.partitions);
        let partition = discovery.open(new)?;
        if self.builder.topology.reads(index) {
            let watermark = clock.watermark();
            self.lanes.add(index, partition, watermark)?;
            clock.heard(index, watermark);
        }
        Ok(())
    }

    fn link(&mut self) -> Option<&mut StatusLink<P>> {
        self.live.as_mut()?.link.as_mut()
    }

    fn next_round(&mut self) {
        self.round += 1;
        self.link().into_iter().for_each(StatusLink::used_round);
    }

    /// Whether the next chunk of `partition` is not too far ahead of the other processes.
    fn is_in_step(&mut self, partition: usize) -> bool {
        let Some(LiveSource { clock, link: Some(link), .. }) = &mut self.live else { return true };
        link.may_send(self.lanes.watermark_of(partition), clock, self.limit)
    }

    fn hear_other_sources(&mut self) -> Result<(), P::Error> {
        for status in self.link().map(StatusLink::receive).into_iter().flatten() {
            let clock = &mut self.live.as_mut().expect("only a live job has a link").clock;
            clock.grow_to(status.partitions);
            clock.catch_up(status.watermark);
            status.changes.into_iter().for_each(|(partition, now)| clock.told(partition, now));
            self.round = self.round.max(status.round);
            self.lanes.see_newest(status.newest);
            status.added.iter().try_for_each(|new| self.add_partition(new))?;
        }
        Ok(())
    }

    fn publish(&mut self) {
        if let Some(LiveSource { clock, link: Some(link), .. }) = &mut self.live {
            link.publish(clock, self.round, self.lanes.newest(), self.builder.topology);
        }
    }
}
