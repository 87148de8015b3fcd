//! From a query to the library's operator.

use std::sync::Arc;

use jiff::tz::TimeZone;
use transom::ConfigError;
use transom::aggregate::{Max, Min};
use transom::assigner::calendar::{Calendar, Period, SlidingCalendar, rules_of};
use transom::assigner::{Sliding, Tumbling};
use transom::checkpoint::Durable;
use transom::prelude::*;
use transom::trigger::{
    AnyOf, AtWatermark, ContinuousEventTimeTrigger, CountTrigger, DynTrigger, NeverTrigger,
};
use transom_io::{Encoder, PlotRecorder};
use transom_state_redb::{AnyBackend, DiskOptions};
use transom_timely::driver::TaskState;

use crate::aggregate::Aggregates;
use crate::element::Element;
use crate::error::Error;
use crate::gaps::GapFinder;
use crate::key::{Key, KeyBytes};
use crate::lateness::LateRule;
use crate::length::Length;
use crate::monitor::Gauges;
use crate::pipeline::BoxedTask;
use crate::spec::{Emit, Fill, Firings, Grid, QuerySpec, WindowSpec};
use crate::task::{QueryTask, Renderer, Value};

/// The most windows that a row may fall into. More is nearly always a mistyped unit.
const MAX_WINDOWS: i64 = 100_000;

/// Makes the task of each worker.
pub(crate) struct TaskFactory {
    pub(crate) spec: QuerySpec,
    pub(crate) aggregates: Aggregates,
    pub(crate) encoder: Encoder,
    pub(crate) draws_plot: bool,
    /// Each worker's backend, unless it is the heap.
    pub(crate) disk: Option<DiskOptions>,
    /// Whether the state of sessions records where the closed ones ended.
    pub(crate) records_closed_sessions: bool,
    pub(crate) gauges: Arc<Gauges>,
}

/// Builds a task on `$windows`. It is a macro because each kind of window has a type of its own.
macro_rules! task {
    ($factory:ident, $state:ident, $late:ident, final $windows:expr, $check:expr) => {{
        let job = $windows.key_by_ref(key_of).aggregate($factory.aggregates.clone());
        $factory.wrap(job.build_with(AnyBackend::open($factory.disk.as_ref())?)?, $state, $late, $check)
    }};
    ($factory:ident, $state:ident, $late:ident, $windows:expr, $check:expr) => {
        if $factory.spec.firings.emit() == Emit::Final {
            task!($factory, $state, $late, final $windows, $check)
        } else {
            let firings = &$factory.spec.firings;
            let windows = $windows.trigger(trigger(firings)?);
            let windows = windows.allowed_lateness(firings.operator_lateness()).key_by_ref(key_of);
            // Updates are a changelog without its retractions.
            let job = windows.aggregate($factory.aggregates.clone()).changelog();
            $factory.wrap(job.build_with(AnyBackend::open($factory.disk.as_ref())?)?, $state, $late, $check)
        }
    };
}

/// Builds a task on the windows of `$calendar`, filled as `$grid` says.
macro_rules! calendar_task {
    ($factory:ident, $state:ident, $calendar:ident, $grid:ident) => {{
        let lateness = $factory.spec.firings.operator_lateness();
        let late = LateRule::of_grid($calendar.clone(), $grid.fill, lateness);
        let windows = Windows::new($calendar);
        match $grid.fill {
            Fill::None => task!($factory, $state, late, windows, no_check),
            Fill::For(bound) => task!($factory, $state, late, windows.fill_empty(bound), no_check),
            // Such a job has no watermark, so the check comes when all rows are in their windows.
            Fill::Gaps => {
                let mut gaps = GapFinder::new(&$factory.spec, $grid);
                task!($factory, $state, late, windows.fill_gaps(), move |operator| {
                    operator.inspect(|open| gaps.add(open.key, open.window))?;
                    gaps.finish()
                })
            }
        }
    }};
}

impl TaskFactory {
    pub(crate) fn task(&self, state: TaskState) -> Result<BoxedTask, Error> {
        match self.spec.windows {
            WindowSpec::Grid(grid) => self.grid_task(grid, state),
            WindowSpec::Session { gap, max_length } => self.session_task(gap, max_length, state),
            WindowSpec::Count(rows) => {
                let with_bounds =
                    (Min.of(Element::time), Max.of(Element::time), self.aggregates.clone());
                let job = Windows::tumbling_count(rows).key_by_ref(key_of).aggregate(with_bounds);
                let operator = job.build_with(AnyBackend::open(self.disk.as_ref())?)?;
                self.wrap(operator, state, LateRule::Operator, no_check)
            }
        }
    }

    fn grid_task(&self, grid: Grid, state: TaskState) -> Result<BoxedTask, Error> {
        let Grid { size, every, offset, fill } = grid;
        let step = every.map(Length::roughly).filter(|&step| step > 0);
        let windows = step.map_or(1, |step| (size.roughly() - 1) / step + 1);
        if windows > MAX_WINDOWS {
            return Err(ConfigError::TooManyWindows { windows, limit: MAX_WINDOWS }.into());
        }
        let (zone, lateness) = (self.spec.reading.zone(), self.spec.firings.operator_lateness());
        // The calendar can do every job, and the plain grids do the usual ones faster.
        let is_plain =
            zone == TimeZone::UTC && fill == Fill::None && self.spec.firings.emit() == Emit::Final;
        let plain = |length| match length {
            Length::Millis(_) | Length::Days(_) if is_plain => length.millis().ok(),
            _ => None,
        };
        match (plain(size), every.map(|every| (plain(every), every))) {
            (Some(size), None) => {
                let late =
                    LateRule::of_grid(Tumbling::new(size)?.with_offset(offset)?, fill, lateness);
                task!(self, state, late, final Windows::tumbling(size).offset(offset), no_check)
            }
            (Some(size), Some((Some(every), _))) => {
                let late = LateRule::of_grid(
                    Sliding::new(size, every)?.with_offset(offset)?,
                    fill,
                    lateness,
                );
                task!(self, state, late, final Windows::sliding(size, every).offset(offset), no_check)
            }
            (_, None) => {
                let calendar = Calendar::tumbling(period(size), zone)?.with_offset(offset)?;
                calendar_task!(self, state, calendar, grid)
            }
            (_, Some((_, every))) => {
                let calendar =
                    SlidingCalendar::new(period(size), period(every), zone)?.with_offset(offset)?;
                calendar_task!(self, state, calendar, grid)
            }
        }
    }

    fn session_task(
        &self,
        gap: i64,
        max_length: Option<i64>,
        state: TaskState,
    ) -> Result<BoxedTask, Error> {
        let records = self.records_closed_sessions && self.spec.max_delay.is_some();
        let late = match records {
            true => LateRule::Operator,
            false => LateRule::of_unrecorded_sessions(self.spec.firings.operator_lateness()),
        };
        let sessions = || Windows::session(gap);
        match (max_length, records) {
            (None, false) => task!(self, state, late, sessions(), no_check),
            (None, true) => task!(self, state, late, sessions().all_or_nothing(), no_check),
            (Some(length), false) => {
                task!(self, state, late, sessions().max_length(length), no_check)
            }
            (Some(length), true) => {
                task!(self, state, late, sessions().max_length(length).all_or_nothing(), no_check)
            }
        }
    }

    /// Restores `operator` from `state`, and makes a task of it. `check` looks at the operator
    /// before its watermark first moves.
    fn wrap<O>(
        &self,
        operator: O,
        mut state: TaskState,
        late_rule: LateRule,
        check: impl FnOnce(&mut O) -> Result<(), Error> + 'static,
    ) -> Result<BoxedTask, Error>
    where
        O: Operator<Element = Element, Key = Key, Output: Value<O::Window>> + Durable + 'static,
    {
        // A checkpoint's position describes the query, and that is compared in place of the
        // operator's description. The shapes of the stored types are still checked.
        for part in ["windows", "key", "trigger", "aggregate", "accumulator", "window function"] {
            state.snapshots = state.snapshots.label(part, "the command's");
        }
        // Format version 1 has the names of this crate's types here, and those may change.
        state.snapshots = state.snapshots.allow_change_of("other state");
        // Local times in the input are read by these rules, whatever the kind of window.
        state.snapshots = state.snapshots.time_zone(rules_of(&self.spec.reading.zone()));
        let renderer = Renderer {
            encoder: self.encoder.clone(),
            emit: self.spec.firings.emit(),
            key_columns: self.spec.keys.len(),
            plot: self.draws_plot.then(PlotRecorder::default),
            rows: 0,
        };
        let (operator, open_windows) = (state.restore(operator)?, self.gauges.add_worker());
        let (snapshots, check) = (state.snapshots, Some(Box::new(check) as _));
        Ok(Box::new(QueryTask { operator, snapshots, renderer, late_rule, check, open_windows }))
    }
}

fn no_check<O>(_: &mut O) -> Result<(), Error> {
    Ok(())
}

#[inline]
fn key_of(row: &Element) -> &KeyBytes {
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

fn trigger(firings: &Firings) -> Result<AtWatermark<DynTrigger<Element>>, Error> {
    let every = firings.early_every.map(ContinuousEventTimeTrigger::new).transpose()?;
    let count = firings.early_count.map(CountTrigger::new).transpose()?;
    let early =
        every.map(DynTrigger::ContinuousEventTime).into_iter().chain(count.map(DynTrigger::Count));
    let early = early.reduce(|a, b| DynTrigger::AnyOf(Box::new(AnyOf(a, b))));
    Ok(AtWatermark::new().early(early.unwrap_or(DynTrigger::Never(NeverTrigger))))
}
