//! From a query to the library's operator.

use std::sync::Arc;

use jiff::tz::TimeZone;
use transom::ConfigError;
use transom::aggregate::{Max, Min};
use transom::assigner::calendar::{Calendar, Period, SlidingCalendar, rules_of};
use transom::assigner::{RegularAssigner, Sliding, Tumbling};
use transom::checkpoint::Durable;
use transom::prelude::*;
use transom::trigger::{
    AnyOf, AtWatermark, ContinuousEventTimeTrigger, CountTrigger, DynTrigger, NeverTrigger,
};
use transom_io::Encoder;
use transom_state_redb::{AnyBackend, DiskOptions};
use transom_timely::driver::TaskState;

use crate::aggregate::{Aggregator, Cells, NewestRows};
use crate::binding::BoundQuery;
use crate::element::Element;
use crate::error::Error;
use crate::explain::Tracer;
use crate::gaps::GapFinder;
use crate::intake::{Holding, Intake, Slicing};
use crate::key::Key;
use crate::lateness::LateRule;
use crate::length::{DAY, Length};
use crate::monitor::Gauges;
use crate::pipeline::{BoxedTask, TimeRange};
use crate::result::{Renderer, RepeatPrevious, ResultEncoder};
use crate::schema::BOUNDS;
use crate::spec::{Fill, Firings, Grid, QuerySpec, Steps, WindowSpec};
use crate::task::{QueryTask, Value};

/// The most windows that a row may fall into. More is nearly always a mistyped unit.
const MAX_WINDOWS: i64 = 100_000;

/// Makes the task of each worker.
pub(crate) struct TaskFactory {
    pub(crate) spec: QuerySpec,
    pub(crate) bound: Arc<BoundQuery>,
    pub(crate) encoder: Encoder,
    pub(crate) draws_plot: bool,
    pub(crate) tracer: Option<Arc<Tracer>>,
    /// Each worker's backend, unless it is the heap.
    pub(crate) disk: Option<DiskOptions>,
    /// The memory in which each worker's rows may wait for the end of the input.
    pub(crate) backlog_memory: Option<usize>,
    /// Whether a row may be routed in place of others, if rows may wait.
    pub(crate) routes_groups: bool,
    /// Whether the state of sessions records where the closed ones ended.
    pub(crate) records_closed_sessions: bool,
    /// The times that earlier runs of the job have read, if it needs them.
    pub(crate) times_so_far: Option<TimeRange>,
    pub(crate) gauges: Arc<Gauges>,
}

/// How a job's rows relate to its windows: which are late, and which have the same windows.
struct RowRules {
    late: LateRule,
    slicing: Slicing,
}

/// Builds a task on `$windows`. It is a macro because each kind of window has a type of its own.
macro_rules! task {
    ($factory:ident, $state:ident, $rules:ident, final $windows:expr, $check:expr) => {{
        let job = $windows.key_by_ref(Element::key).aggregate($factory.aggregator());
        $factory.wrap(job.build_with(AnyBackend::open($factory.disk.as_ref())?)?, $state, $rules, $check)
    }};
    ($factory:ident, $state:ident, $rules:ident, $windows:expr, $check:expr) => {
        if $factory.spec.firings.are_final() {
            task!($factory, $state, $rules, final $windows, $check)
        } else {
            let firings = &$factory.spec.firings;
            let windows = $windows.trigger(trigger(firings)?);
            let windows = windows.allowed_lateness(firings.operator_lateness()).key_by_ref(Element::key);
            // Updates are a changelog without its retractions.
            let job = windows.aggregate($factory.aggregator()).changelog();
            $factory.wrap(job.build_with(AnyBackend::open($factory.disk.as_ref())?)?, $state, $rules, $check)
        }
    };
}

/// Builds a task on the windows of `$calendar`, filled as `$grid` says.
macro_rules! calendar_task {
    ($factory:ident, $state:ident, $calendar:ident, $grid:ident, $slicing:expr) => {{
        let lateness = $factory.spec.firings.operator_lateness();
        let late = LateRule::of_grid($calendar.clone(), $grid.fill, lateness);
        // A filled job goes by the times at which a key was active.
        let slicing = if $grid.fill == Fill::None { $slicing } else { Slicing::none() };
        let rules = RowRules { late, slicing };
        let windows = Windows::new($calendar.clone());
        let windows = match $grid.fill {
            Fill::None => return task!($factory, $state, rules, windows, no_check),
            Fill::For(bound) => windows.fill_empty(bound),
            Fill::Gaps | Fill::All => windows.fill_gaps(),
        };
        let gaps = GapFinder::new(&$factory.spec, $factory.bound.key_names.len(), $grid);
        match $factory.bound.results.rows_cell.filter(|_| $grid.repeats_previous) {
            None => task!($factory, $state, rules, windows, check_gaps!(gaps, $calendar, $grid)),
            Some(rows_cell) => {
                let job = windows.key_by_ref(Element::key).aggregate($factory.aggregator());
                // Filled windows follow one another without a gap, however long a step is.
                let ttl = $grid.step().roughly().saturating_mul(2).saturating_add(DAY);
                let job =
                    job.process(RepeatPrevious(rows_cell)).key_state_ttl(TimeDomain::Event, ttl);
                let operator = job.build_with(AnyBackend::open($factory.disk.as_ref())?)?;
                $factory.wrap(operator, $state, rules, check_gaps!(gaps, $calendar, $grid))
            }
        }
    }};
}

/// The check of a job that fills gaps. Such a job has no watermark, so the check comes when all rows
/// are in their windows. To fill all windows, it first gives each key the input's first and last.
macro_rules! check_gaps {
    ($gaps:ident, $calendar:ident, $grid:ident) => {
        move |operator, times| {
            let (mut gaps, mut keys) = ($gaps, Vec::<Key>::new());
            if let Some(times) = times {
                operator.inspect(|open| {
                    keys.extend((keys.last() != Some(open.key)).then(|| open.key.clone()))
                })?;
                mark_windows(operator, &keys, outer_windows(&$calendar, $grid, times))?;
            }
            if !matches!($grid.fill, Fill::For(_)) {
                operator.inspect(|open| gaps.add(open.key, open.window))?;
            }
            gaps.finish()
        }
    };
}

impl TaskFactory {
    pub(crate) fn task(&self, state: TaskState) -> Result<BoxedTask, Error> {
        match self.spec.windows {
            WindowSpec::Grid(grid) => self.grid_task(grid, state),
            WindowSpec::Session { gap, max_length } => self.session_task(gap, max_length, state),
            WindowSpec::Rolling(size) => {
                let late = LateRule::ByTime(Box::new(|time, watermark| time <= watermark));
                let rules = RowRules { late, slicing: Slicing::by(|time| time) };
                let aggregates = (NewestRows, self.aggregator());
                let job = Windows::rolling(size).key_by_ref(Element::key).aggregate(aggregates);
                self.wrap(
                    job.build_with(AnyBackend::open(self.disk.as_ref())?)?,
                    state,
                    rules,
                    no_check,
                )
            }
            WindowSpec::Count(rows) => {
                let with_bounds = (Min.of(Element::time), Max.of(Element::time), self.aggregator());
                let job =
                    Windows::tumbling_count(rows).key_by_ref(Element::key).aggregate(with_bounds);
                let operator = job.build_with(AnyBackend::open(self.disk.as_ref())?)?;
                let rules = RowRules { late: LateRule::Operator, slicing: Slicing::none() };
                self.wrap(operator, state, rules, no_check)
            }
        }
    }

    fn grid_task(&self, grid: Grid, state: TaskState) -> Result<BoxedTask, Error> {
        let Grid { size, steps, offset, fill, .. } = grid;
        let step = Some(grid.step().roughly()).filter(|&step| step > 0);
        let windows = step.map_or(1, |step| (size.roughly() - 1) / step + 1);
        if windows > MAX_WINDOWS {
            return Err(ConfigError::TooManyWindows { windows, limit: MAX_WINDOWS }.into());
        }
        let (zone, lateness) = (self.spec.reading.zone(), self.spec.firings.operator_lateness());
        // The calendar can do every job, and the plain grids do the usual ones faster.
        let is_plain = zone == TimeZone::UTC && fill == Fill::None && self.spec.firings.are_final();
        let plain = |length| match length {
            Length::Millis(_) | Length::Days(_) if is_plain => length.millis().ok(),
            _ => None,
        };
        let (months, offset) = match offset {
            Length::Months(months) => (months, 0),
            fixed => (0, fixed.roughly()),
        };
        match (plain(size).filter(|_| months == 0), steps) {
            (Some(size), Steps::Tumble) => {
                let windows = Tumbling::new(size)?.with_offset(offset)?;
                let late = LateRule::of_grid(windows, fill, lateness);
                let rules = RowRules {
                    late,
                    slicing: Slicing::by(move |time| windows.window_at(time).start),
                };
                task!(self, state, rules, final Windows::tumbling(size).offset(offset), no_check)
            }
            (Some(size), Steps::Slide(every)) if let Some(every) = plain(every) => {
                let windows = Sliding::new(size, every)?.with_offset(offset)?;
                let late = LateRule::of_grid(windows, fill, lateness);
                let rules = RowRules { late, slicing: Slicing::of_sliding(windows) };
                task!(self, state, rules, final Windows::sliding(size, every).offset(offset), no_check)
            }
            (_, Steps::Tumble) => {
                let calendar = Calendar::tumbling(period(size), zone)?.with_offset(offset)?;
                let calendar =
                    if months == 0 { calendar } else { calendar.with_month_offset(months)? };
                let windows = calendar.clone();
                let slicing = Slicing::by(move |time| windows.window_at(time).start);
                calendar_task!(self, state, calendar, grid, slicing)
            }
            (_, Steps::Slide(every) | Steps::Cumulate(every)) => {
                let cumulates = matches!(steps, Steps::Cumulate(_));
                let new =
                    if cumulates { SlidingCalendar::cumulating } else { SlidingCalendar::new };
                let calendar = new(period(size), period(every), zone)?.with_offset(offset)?;
                let calendar =
                    if months == 0 { calendar } else { calendar.with_month_offset(months)? };
                calendar_task!(self, state, calendar, grid, Slicing::of_sliding(calendar.clone()))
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
        let rules = RowRules { late, slicing: Slicing::of_sessions(gap, max_length.is_some()) };
        let sessions = || Windows::session(gap);
        match (max_length, records) {
            (None, false) => task!(self, state, rules, sessions(), no_check),
            (None, true) => task!(self, state, rules, sessions().all_or_nothing(), no_check),
            (Some(length), false) => {
                task!(self, state, rules, sessions().max_length(length), no_check)
            }
            (Some(length), true) => {
                task!(self, state, rules, sessions().max_length(length).all_or_nothing(), no_check)
            }
        }
    }

    /// Restores `operator` from `state`, and makes a task of it. `check` gets the operator
    /// before its watermark first moves.
    fn wrap<O>(
        &self,
        operator: O,
        mut state: TaskState,
        RowRules { late, slicing }: RowRules,
        check: impl FnOnce(&mut O, Option<TimeRange>) -> Result<(), Error> + 'static,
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
        Ok(Box::new(QueryTask {
            operator: state.restore(operator)?,
            snapshots: state.snapshots,
            renderer: Renderer::new(
                &self.spec,
                Arc::clone(&self.bound.results),
                self.result_encoder(false),
                self.tracer.clone(),
            ),
            intake: Intake::new(slicing, self.bound.aggregates.clone(), self.holding()),
            late_rule: late,
            check: Some(Box::new(check)),
            open_windows: self.gauges.add_worker(),
            input_columns: (self.bound.input_columns.clone())
                .map(|columns| (columns, self.result_encoder(false).encoder)),
            needs_times: matches!(
                self.spec.windows,
                WindowSpec::Grid(Grid { fill: Fill::All, .. })
            ),
            times: self.times_so_far,
        }))
    }

    /// Rows can wait if no window fires and no check is made before the end of the input.
    fn holding(&self) -> Option<Holding> {
        let is_filled = matches!(self.spec.windows, WindowSpec::Grid(it) if it.fill != Fill::None);
        let memory = self.backlog_memory.filter(|_| !is_filled && self.spec.max_delay.is_none())?;
        let needs_positions = self.bound.aggregates.needs_nanos();
        Some(Holding { memory, needs_positions, routes_groups: self.routes_groups })
    }

    fn aggregator(&self) -> Aggregator {
        // The accumulator of a slice is used for many windows.
        let has_slices = match self.spec.windows {
            WindowSpec::Grid(grid) => grid.steps != Steps::Tumble,
            other => matches!(other, WindowSpec::Rolling(_)),
        };
        Aggregator::new(self.bound.aggregates.clone(), !has_slices && self.holding().is_some())
    }

    /// The encoder of a worker, or of the sink. The sink draws the plot of a top.
    pub(crate) fn result_encoder(&self, is_for_sink: bool) -> ResultEncoder {
        let columns = (self.bound.key_names.len(), self.bound.first_aggregate - BOUNDS.len());
        let draws_plot = self.draws_plot && is_for_sink == self.spec.top.is_some();
        let plot = draws_plot.then_some(self.bound.plot_shape);
        ResultEncoder::new(self.encoder.clone(), self.spec.firings.emit(), columns, plot)
    }
}

/// A time in the first and in the last window of an input with these `times`, which may themselves
/// lie between hopping windows.
fn outer_windows(
    windows: &impl RegularAssigner,
    grid: Grid,
    [first, last]: TimeRange,
) -> TimeRange {
    let in_window = |time: Timestamp, search_from: Timestamp| {
        let mut found = time;
        if windows.earliest_window(time).is_none() {
            windows.next_windows(search_from, |window| found = window.start);
        }
        found
    };
    [in_window(first, first), in_window(last, last.saturating_sub(grid.step().roughly()))]
}

/// Opens the windows at these `times` for each of the `keys`.
fn mark_windows<O>(operator: &mut O, keys: &[Key], times: TimeRange) -> Result<(), Error>
where
    O: Operator<Element = Element, Key = Key, Window = TimeWindow, Output = Cells>,
{
    let mut nothing_fires = |_: Firing<&Key, &TimeWindow, &Cells>| {};
    for (key, time) in keys.iter().flat_map(|key| times.map(|time| (key, time))) {
        operator.push(Element::marker(time, key.bytes()), time, &mut nothing_fires)?;
    }
    Ok(())
}

fn no_check<O>(_: &mut O, _: Option<TimeRange>) -> Result<(), Error> {
    Ok(())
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
