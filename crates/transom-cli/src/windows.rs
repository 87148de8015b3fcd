//! From a command to the library's operator.

use jiff::tz::TimeZone;
use transom::ConfigError;
use transom::aggregate::{Max, Min};
use transom::assigner::calendar::{Calendar, Period, SlidingCalendar};
use transom::prelude::*;
use transom::trigger::{
    AnyOf, AtWatermark, ContinuousEventTimeTrigger, CountTrigger, DynTrigger, NeverTrigger,
};
use transom_state_redb::AnyBackend;
use transom_timely::{Shard, Share};

use crate::Error;
use crate::args::{Emit, Firings, Grid, Length};
use crate::job::{FileJob, Row};
use crate::key::KeyBytes;

/// The most windows that a row may fall into. More is nearly always a mistyped unit.
const MAX_WINDOWS: i64 = 100_000;

/// The windows that a command asks for.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// Sliding if it has a step, and otherwise tumbling.
    Grid {
        size: Length,
        every: Option<Length>,
        grid: Grid,
    },
    Session {
        gap: i64,
        max_length: Option<i64>,
    },
    Count {
        rows: u64,
    },
}

/// Builds `$job` on `$windows`. It is a macro because each kind of window has a type of its own.
macro_rules! build {
    ($job:ident, $share:ident, final $windows:expr) => {{
        let job = $windows.key_by_ref(key_of).aggregate($job.aggregates.clone());
        $job.renderer.clone().shard(job.build_with(AnyBackend::open($job.disk.as_ref())?)?, $share)?
    }};
    ($job:ident, $share:ident, $windows:expr) => {
        if $job.firings.emit() == Emit::Final {
            build!($job, $share, final $windows)
        } else {
            let lateness = $job.firings.allowed_lateness.unwrap_or(0);
            let windows = $windows.trigger(trigger(&$job.firings)?).allowed_lateness(lateness);
            // Updates are a changelog without its retractions.
            let job = windows.key_by_ref(key_of).aggregate($job.aggregates.clone()).changelog();
            $job.renderer.clone().shard(job.build_with(AnyBackend::open($job.disk.as_ref())?)?, $share)?
        }
    };
    ($job:ident, $share:ident, $windows:expr, filled by $grid:ident) => {
        match ($windows, $grid.fill_empty) {
            (windows, None) => build!($job, $share, windows),
            (windows, Some(None)) => build!($job, $share, windows.fill_gaps()),
            (windows, Some(Some(bound))) => build!($job, $share, windows.fill_empty(bound)),
        }
    };
}

pub(crate) fn shard(job: &FileJob, share: Share) -> Result<Box<dyn Shard<FileJob>>, Error> {
    Ok(match job.shape {
        Shape::Grid { size, every, ref grid } => {
            let step = every.map(Length::roughly).filter(|&step| step > 0);
            let windows = step.map_or(1, |step| (size.roughly() - 1) / step + 1);
            if windows > MAX_WINDOWS {
                return Err(ConfigError::TooManyWindows { windows, limit: MAX_WINDOWS }.into());
            }
            let (offset, zone) = (grid.offset.unwrap_or(0), job.zone.clone());
            // The calendar does every job, and the plain grids do the usual ones faster.
            let is_plain = zone == TimeZone::UTC
                && grid.fill_empty.is_none()
                && job.firings.emit() == Emit::Final;
            let plain = |length| match length {
                Length::Millis(_) | Length::Days(_) if is_plain => length.millis().ok(),
                _ => None,
            };
            match (plain(size), every.map(|every| (plain(every), every))) {
                (Some(size), None) => {
                    build!(job, share, final Windows::tumbling(size).offset(offset))
                }
                (Some(size), Some((Some(every), _))) => {
                    build!(job, share, final Windows::sliding(size, every).offset(offset))
                }
                (_, None) => {
                    let calendar = Calendar::tumbling(period(size), zone)?.with_offset(offset)?;
                    build!(job, share, Windows::new(calendar), filled by grid)
                }
                (_, Some((_, every))) => {
                    let calendar = SlidingCalendar::new(period(size), period(every), zone)?
                        .with_offset(offset)?;
                    build!(job, share, Windows::new(calendar), filled by grid)
                }
            }
        }
        Shape::Session { gap, max_length: None } => build!(job, share, Windows::session(gap)),
        Shape::Session { gap, max_length: Some(length) } => {
            build!(job, share, Windows::session(gap).max_length(length))
        }
        Shape::Count { rows } => {
            let with_bounds = (Min.of(Row::time), Max.of(Row::time), job.aggregates.clone());
            let windows = Windows::tumbling_count(rows).key_by_ref(key_of);
            let backend = AnyBackend::open(job.disk.as_ref())?;
            job.renderer
                .clone()
                .shard(windows.aggregate(with_bounds).build_with(backend)?, share)?
        }
    })
}

#[inline]
fn key_of(row: &Row) -> &KeyBytes {
    KeyBytes::new(row.batch().0.key(row.index()))
}

fn period(length: Length) -> Period {
    match length {
        Length::Millis(millis) => Period::Millis(millis),
        Length::Days(days) => Period::Days(days),
        Length::Weeks(weeks) => Period::Weeks(weeks),
        Length::Months(months) => Period::Months(months),
    }
}

fn trigger(firings: &Firings) -> Result<AtWatermark<DynTrigger<Row>>, Error> {
    let every = firings.early_every.map(ContinuousEventTimeTrigger::new).transpose()?;
    let count = firings.early_count.map(CountTrigger::new).transpose()?;
    let early =
        every.map(DynTrigger::ContinuousEventTime).into_iter().chain(count.map(DynTrigger::Count));
    let early = early.reduce(|a, b| DynTrigger::AnyOf(Box::new(AnyOf(a, b))));
    Ok(AtWatermark::new().early(early.unwrap_or(DynTrigger::Never(NeverTrigger))))
}
