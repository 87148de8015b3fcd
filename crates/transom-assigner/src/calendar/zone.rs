//! A time zone as stretches of constant offset, each looked up once.

use std::cell::{Cell, RefCell};
use std::fmt;

use jiff::tz::{Offset, TimeZone};
use transom_core::{Timestamp, ZoneRules};

/// No zone has ever been this far from UTC.
const MAX_OFFSET: i64 = 26 * 3_600_000;

/// The rules of `zone`, in a form that can be stored and compared.
pub fn rules_of(zone: &TimeZone) -> ZoneRules {
    let millis = |offset: Offset| i64::from(offset.seconds()) * 1000;
    let start = jiff::Timestamp::from_millisecond(*ZoneRules::RECORDED.start());
    let start = start.expect("jiff knows the year 1800");
    let transitions =
        zone.following(start).map(|it| (it.timestamp().as_millisecond(), millis(it.offset())));
    ZoneRules::new(millis(zone.to_offset(start)), transitions)
}

/// A time zone with a cache of its offsets.
///
/// A *reading* is a local time: the milliseconds since the local clock read 1970-01-01 00:00.
#[derive(Clone, Debug)]
pub(super) struct Zone {
    zone: TimeZone,
    /// The windows' offset. It is subtracted from each reading, which moves all windows later.
    shift: i64,
    recent: Cell<Stretch>,
    /// The stretches that have been looked up, in time order.
    known: RefCell<Vec<Stretch>>,
}

/// The time from one change of the clock to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stretch {
    pub(super) start: Timestamp,
    pub(super) end: Timestamp,
    /// The local reading minus the time in UTC.
    pub(super) offset: i64,
    /// How far the clock jumped at `start`; negative if it went back.
    pub(super) jump: i64,
}

impl Zone {
    pub(super) fn new(zone: TimeZone, shift: i64) -> Self {
        Self { zone, shift, recent: Cell::default(), known: RefCell::default() }
    }

    pub(super) fn rules(&self) -> ZoneRules {
        rules_of(&self.zone)
    }

    pub(super) fn with_shift(&self, shift: i64) -> Self {
        Self::new(self.zone.clone(), shift)
    }

    pub(super) fn shifted_by(&self, more: i64) -> Self {
        self.with_shift(self.shift + more)
    }

    #[inline]
    pub(super) fn stretch_at(&self, time: Timestamp) -> Stretch {
        let recent = self.recent.get();
        if recent.start <= time && time < recent.end { recent } else { self.recall(time) }
    }

    #[inline]
    pub(super) fn reading_at(&self, time: Timestamp) -> i64 {
        time + self.stretch_at(time).offset
    }

    /// The first time at which the clock reads `reading` or later.
    #[inline]
    pub(super) fn first_time_of(&self, reading: i64) -> Timestamp {
        let mut stretch = self.stretch_at(reading + self.shift - MAX_OFFSET);
        while reading - stretch.offset >= stretch.end {
            stretch = self.stretch_at(stretch.end);
        }
        stretch.start.max(reading - stretch.offset)
    }

    fn recall(&self, time: Timestamp) -> Stretch {
        let mut known = self.known.borrow_mut();
        let at = known.partition_point(|stretch| stretch.end <= time);
        if known.get(at).is_none_or(|stretch| time < stretch.start) {
            known.insert(at, self.look_up(time));
        }
        self.recent.set(known[at]);
        known[at]
    }

    /// Asks jiff for the stretch that holds `time`. Outside the years -9999 to 9999, which jiff
    /// knows, the offset is taken to be constant.
    #[cold]
    fn look_up(&self, time: Timestamp) -> Stretch {
        let (min, max) = (jiff::Timestamp::MIN.as_second(), jiff::Timestamp::MAX.as_second());
        let at = |second: i64| {
            jiff::Timestamp::from_second(second.clamp(min, max)).expect("it is within the bounds")
        };
        let offset_at = |second| i64::from(self.zone.to_offset(at(second)).seconds()) * 1000;
        let second = time.div_euclid(1000);
        let start = self.zone.preceding(at(second + 1)).next().map(|it| it.timestamp().as_second());
        let end = self.zone.following(at(second)).next().map(|it| it.timestamp().as_second());
        Stretch {
            start: start.map_or(Timestamp::MIN, |start| start * 1000),
            end: end.map_or(Timestamp::MAX, |end| end * 1000),
            offset: offset_at(second) - self.shift,
            jump: start.map_or(0, |start| offset_at(start) - offset_at(start - 1)),
        }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.zone.iana_name() {
            Some(name) => f.write_str(name)?,
            None => write!(f, "UTC{}", self.zone.to_offset(jiff::Timestamp::UNIX_EPOCH))?,
        }
        write!(f, ", offset {} ms", self.shift)
    }
}
