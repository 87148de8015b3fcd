//! From a window's firing to the rows of the output.
//!
//! A worker computes the outputs that are expressions, and encodes the row. Two kinds of job need
//! the results of all workers in one place: a top, and one that emits rows. Their workers send
//! messages in place of rows, and a [`Stage`] in the sink finishes the work.

mod computed;
mod encode;
mod input_rows;
mod labels;
mod previous;
mod spool;
mod top;

use serde::Serialize;
use transom::Timestamp;
use transom::prelude::{TimeWindow, Timing};
use transom_io::{Cell, Number};
use transom_timely::RunError;
use transom_timely::driver::Results;

use self::computed::Pending;
pub(crate) use self::computed::{Output, ResultPlan};
pub(crate) use self::encode::ResultEncoder;
pub(crate) use self::input_rows::{EncodedRows, InputColumns};
use self::labels::Labeller;
pub(crate) use self::previous::RepeatPrevious;
use self::top::{Shortlist, Top};
use crate::error::Error;
use crate::explain::Tracer;
use crate::spec::{Emit, QuerySpec, WindowSpec};

/// The milliseconds of timers that fire in one call to the operator, if there can be one at each.
const STRIDE: i64 = 256;

/// All of a result but its key and its cells.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    /// The bounds, as they are written.
    pub(crate) window: TimeWindow,
    pub(crate) timing: Timing,
    pub(crate) is_retraction: bool,
    /// The number of rows that have this result, if the job counts them, and otherwise 1.
    pub(crate) rows: u64,
    /// Whether it has passed `having`.
    pub(crate) is_kept: bool,
    /// What a top ranks it by.
    pub(crate) score: Option<Number>,
}

#[derive(Clone, Copy)]
pub(crate) struct Fired<'a> {
    pub(crate) head: Head,
    pub(crate) key: &'a [u8],
    pub(crate) cells: &'a [Cell<'static>],
}

impl Head {
    pub(crate) fn new(window: TimeWindow, timing: Timing, is_retraction: bool) -> Self {
        Self { window, timing, is_retraction, rows: 1, is_kept: true, score: None }
    }
}

/// A worker's part of the way.
pub(crate) struct Renderer {
    plan: std::sync::Arc<ResultPlan>,
    /// The firings that wait for their expressions to be evaluated, if the job has any.
    pending: Option<Pending>,
    route: Route,
    is_rolling: bool,
    failure: Option<Error>,
}

struct Route {
    encoder: ResultEncoder,
    shortlist: Option<Shortlist>,
    emits_rows: bool,
    /// How long before its written end each window fires, if windows may end at any millisecond.
    firing_lead: Option<i64>,
    tracer: Option<std::sync::Arc<Tracer>>,
}

impl Route {
    #[inline]
    fn send(&mut self, fired: Fired<'_>, is_rolling: bool, out: &mut Results) {
        self.firing_lead.inspect(|lead| out.fired_at(fired.head.window.end - lead));
        match &mut self.shortlist {
            _ if let Some(tracer) = &self.tracer => tracer.fire(fired),
            _ if self.emits_rows => labels::send(fired, is_rolling, &mut self.encoder, out),
            _ if !fired.head.is_kept => {}
            Some(shortlist) => shortlist.offer(fired, out),
            None => self.encoder.send(fired, if is_rolling { fired.head.rows } else { 1 }, out),
        }
    }
}

impl Renderer {
    pub(crate) fn new(
        spec: &QuerySpec,
        plan: std::sync::Arc<ResultPlan>,
        encoder: ResultEncoder,
        tracer: Option<std::sync::Arc<Tracer>>,
    ) -> Self {
        let emit = spec.firings.emit();
        let shortlist =
            spec.top.as_ref().map(|top| Shortlist::new(top.keys, emit == Emit::Changelog));
        let firing_lead = match spec.windows {
            _ if !spec.firings.are_on_time() || shortlist.is_some() => None,
            WindowSpec::Session { max_length: None, .. } => Some(1),
            WindowSpec::Rolling(_) => Some(0),
            _ => None,
        };
        Self {
            pending: plan.has_expressions().then(Pending::default),
            plan,
            route: Route {
                encoder,
                shortlist,
                emits_rows: emit == Emit::Rows,
                firing_lead,
                tracer,
            },
            is_rolling: matches!(spec.windows, WindowSpec::Rolling(_)),
            failure: None,
        }
    }

    /// Takes a firing. Its row reaches `out` by the next [`flush`](Self::flush).
    #[inline]
    pub(crate) fn take(&mut self, mut fired: Fired<'_>, out: &mut Results) {
        if let Some(&Cell::Count(rows)) = self.plan.rows_cell.map(|cell| &fired.cells[cell]) {
            fired.head.rows = rows;
        }
        match &mut self.pending {
            None => {
                let cells = &fired.cells[..self.plan.outputs.len()];
                self.route.send(Fired { cells, ..fired }, self.is_rolling, out);
            }
            Some(pending) => {
                pending.push(fired);
                if pending.is_full() {
                    self.evaluate(out);
                }
            }
        }
    }

    fn evaluate(&mut self, out: &mut Results) {
        let Some(pending) = &mut self.pending else { return };
        let sent = pending.drain(&self.plan, |fired| self.route.send(fired, self.is_rolling, out));
        self.failure = self.failure.take().or(sent.err());
    }

    #[inline]
    pub(crate) fn flush(&mut self, out: &mut Results) -> Result<(), Error> {
        self.evaluate(out);
        self.route.shortlist.iter_mut().for_each(|shortlist| shortlist.flush(out));
        self.failure.take().map_or(Ok(()), Err)
    }

    /// See [`Task::stride`](transom_timely::driver::Task::stride).
    pub(crate) fn stride(&self) -> i64 {
        self.route.firing_lead.map_or(0, |_| STRIDE)
    }

    pub(crate) fn tracer(&self) -> Option<&Tracer> {
        self.route.tracer.as_deref()
    }

    pub(crate) fn encoder(&mut self) -> &mut ResultEncoder {
        &mut self.route.encoder
    }
}

/// Takes a row of the output.
pub(crate) type WriteRow<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Error>;

/// The sink's part of the way.
pub(crate) enum Stage {
    Top(Box<Top>),
    Labels(Box<Labeller>),
}

impl Stage {
    /// The stage that a job needs, if any, going on from what it has [`saved`](Self::save).
    pub(crate) fn of(
        spec: &QuerySpec,
        encoder: ResultEncoder,
        saved: &[u8],
    ) -> Result<Option<Self>, Error> {
        let emit = spec.firings.emit();
        Ok(match &spec.top {
            Some(top) => {
                let lateness = (emit == Emit::Changelog).then(|| spec.firings.operator_lateness());
                Some(Self::Top(Box::new(Top::new(top.keys, lateness, encoder, restore(saved)?))))
            }
            None if emit == Emit::Rows => {
                Some(Self::Labels(Box::new(Labeller::new(restore(saved)?)?)))
            }
            None => None,
        })
    }

    /// Takes what a worker has sent in place of a row.
    pub(crate) fn take(&mut self, message: &[u8], write: WriteRow<'_>) -> Result<(), Error> {
        match self {
            Self::Top(top) => top.take(message, write),
            Self::Labels(labeller) => labeller.take(message, write),
        }
    }

    /// Writes all that is settled. The job has sent all its results before `watermark`.
    pub(crate) fn flush(&mut self, watermark: Timestamp, write: WriteRow<'_>) -> Result<(), Error> {
        match self {
            Self::Top(top) => top.flush(watermark, write),
            Self::Labels(labeller) => labeller.release(write),
        }
    }

    pub(crate) fn labeller(&mut self) -> Option<&mut Labeller> {
        if let Self::Labels(labeller) = self { Some(labeller) } else { None }
    }

    pub(crate) fn encoder(&mut self) -> Option<&mut ResultEncoder> {
        if let Self::Top(top) = self { Some(&mut top.encoder) } else { None }
    }

    /// How many formulas in this run's rows got an apostrophe that no worker has counted.
    pub(crate) fn guarded_cells(&self) -> u64 {
        match self {
            Self::Top(top) => top.encoder.guarded_cells(),
            Self::Labels(labeller) => labeller.guarded_cells,
        }
    }

    pub(crate) fn save(&mut self) -> Result<Vec<u8>, Error> {
        let mut saved = Vec::new();
        match self {
            Self::Top(top) => append(top.state(), &mut saved),
            Self::Labels(labeller) => append(&labeller.state()?, &mut saved),
        }
        Ok(saved)
    }
}

fn restore<T: Default + serde::de::DeserializeOwned>(saved: &[u8]) -> Result<T, RunError> {
    if saved.is_empty() {
        Ok(T::default())
    } else {
        postcard::from_bytes(saved).map_err(|_| RunError::Encoding)
    }
}

#[inline]
fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("these types are plain data");
}
