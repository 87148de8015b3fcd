//! How a worker's rows reach its operator.
//!
//! Final results do not depend on the order of the rows that are not late. Two steps use that
//! freedom, and neither changes a result:
//!
//! - Rows that have the same key and the same windows are pushed as one element ([`grouping`]).
//!   Where groups are large, the worker that decodes a chunk finds and aggregates them, and only
//!   the first row of each is routed.
//! - Without a watermark, rows that would open very many windows wait for the end of the input. They
//!   are then pushed in time order while the windows fire, so that few are open at once ([`backlog`]).

mod backlog;
mod grouping;
mod slicing;

use std::rc::Rc;
use std::sync::Arc;

use transom::Timestamp;
use transom_io::Batch;
use transom_timely::driver::{Rows, kept_rows};

use self::backlog::{Backlog, Next, RUN_ROWS};
use self::grouping::Grouper;
pub(crate) use self::grouping::Groups;
pub(crate) use self::slicing::Slicing;
use crate::aggregate::{Aggregates, Partials};
use crate::element::{Element, Origin, QueryBatch};
use crate::error::Error;

/// How many elements are pushed at once.
const ELEMENTS_PER_PUSH: usize = 1024;

/// A chunk is grouped before it is routed if its groups have at least so many rows on average.
const ROWS_PER_ROUTED_GROUP: usize = 8;

/// Pushes elements into the operator, and returns how many windows are then open.
pub(crate) type Push<'a> = &'a mut dyn FnMut(&[Element]) -> Result<u64, Error>;

pub(crate) struct Intake {
    slicing: Slicing,
    aggregates: Aggregates,
    grouper: Grouper,
    /// `None` if the driver must see each row.
    chunk_grouper: Option<Grouper>,
    /// `None` if the job's rows cannot wait.
    backlog: Option<Backlog>,
    mode: Mode,
    /// The windows that were open after the last push.
    open_windows: u64,
    elements: Vec<Element>,
    /// The origin of the last row that was pushed singly.
    last_origin: Option<Rc<Origin>>,
}

enum Mode {
    Holding,
    /// So many `rows` have been pushed since so many `windows` were open.
    Pushing {
        rows: usize,
        windows: u64,
    },
}

/// What a job must say for its rows to wait.
pub(crate) struct Holding {
    /// The most bytes that the waiting rows may take.
    pub(crate) memory: usize,
    pub(crate) needs_positions: bool,
    /// Whether one row may be routed in place of its group.
    pub(crate) routes_groups: bool,
}

impl Intake {
    pub(crate) fn new(slicing: Slicing, aggregates: Aggregates, holding: Option<Holding>) -> Self {
        Self {
            slicing,
            aggregates,
            grouper: Grouper::default(),
            chunk_grouper: holding
                .as_ref()
                .filter(|it| it.routes_groups)
                .map(|_| Grouper::default()),
            backlog: holding.map(Backlog::new),
            mode: Mode::Holding,
            open_windows: 0,
            elements: Vec::new(),
            last_origin: None,
        }
    }

    /// Makes a decoded chunk ready for the driver. If its rows are grouped, all but the first of each
    /// group count as filtered.
    pub(crate) fn prepare(&mut self, mut columns: Batch, rejected: &[usize]) -> QueryBatch {
        let groups = self.chunk_grouper.as_mut().and_then(|grouper| {
            let rows = kept_rows(columns.times().len(), &columns.filtered, rejected);
            grouper.group(&columns, &rows, &self.slicing, rows.len() / ROWS_PER_ROUTED_GROUP)
        });
        let Some(groups) = groups else { return columns.into() };
        columns.filtered = vec![true; columns.times().len()];
        groups.leaders.iter().for_each(|&row| columns.filtered[row as usize] = false);
        let each = (0..groups.leaders.len()).map(|number| groups.rows(number));
        let partials = Partials::new(&self.aggregates, &columns, each);
        QueryBatch { groups: Some((groups, partials)), ..columns.into() }
    }

    /// The element for the first of `rows`.
    #[inline]
    pub(crate) fn single(&mut self, rows: Rows<'_, QueryBatch>) -> Element {
        self.last_origin.take_if(|origin| !Arc::ptr_eq(&origin.batch, rows.batch));
        let origin = self.last_origin.get_or_insert_with(|| Rc::new(origin_of(rows)));
        Element::row(origin, rows.indexes[0])
    }

    /// Pushes `rows`, now or later.
    pub(crate) fn take(&mut self, rows: Rows<'_, QueryBatch>, push: Push) -> Result<(), Error> {
        if let Some((groups, _)) = &rows.batch.groups {
            let number = |&row| groups.number_of(row);
            return self.push_groups(
                origin_of(rows),
                groups,
                rows.indexes.iter().map(number),
                push,
            );
        }
        match (&mut self.backlog, &mut self.mode) {
            (Some(backlog), Mode::Holding) => {
                let next = backlog.hold(origin_of(rows), rows.indexes, &self.slicing);
                if next != Next::Hold {
                    self.release_all(push)?;
                }
                if next == Next::Stop {
                    self.mode = Mode::Pushing { rows: 0, windows: self.open_windows };
                }
            }
            _ => {
                self.push(origin_of(rows), rows.indexes, push)?;
                self.watch_growth(rows.indexes.len());
            }
        }
        Ok(())
    }

    /// Goes back to holding if the rows have begun to open windows at a high rate.
    fn watch_growth(&mut self, more_rows: usize) {
        let Mode::Pushing { rows, windows } = &mut self.mode else { return };
        *rows += more_rows;
        if *rows >= RUN_ROWS {
            let opened = self.open_windows.saturating_sub(*windows) as usize;
            self.mode = match self.slicing.should_wait(*rows, opened, false) {
                true => Mode::Holding,
                false => Mode::Pushing { rows: 0, windows: self.open_windows },
            };
        }
    }

    /// The first watermark before which a waiting row must have been pushed.
    #[inline]
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        let earliest = self.backlog.as_ref()?.earliest()?;
        Some(earliest.saturating_sub(self.slicing.reach()))
    }

    /// Pushes the rows that the operator must have before it moves to `watermark`.
    #[inline]
    pub(crate) fn release(&mut self, watermark: Timestamp, push: Push) -> Result<(), Error> {
        while self.next_due().is_some_and(|due| due <= watermark) {
            self.release_next(true, push)?;
        }
        Ok(())
    }

    /// Pushes all waiting rows, and frees their memory.
    pub(crate) fn release_all(&mut self, push: Push) -> Result<(), Error> {
        for recent in self.backlog.as_mut().map(Backlog::take_recent).unwrap_or_default() {
            self.push(recent.origin, &recent.indexes, push)?;
        }
        while self.next_due().is_some() {
            self.release_next(false, push)?;
        }
        Ok(())
    }

    fn release_next(&mut self, may_be_kept: bool, push: Push) -> Result<(), Error> {
        let backlog = self.backlog.as_mut().expect("rows are waiting");
        let (batch, range) = backlog.take_earliest(&self.slicing);
        self.push(Origin { may_be_kept, ..Origin::new(batch, 0) }, &Vec::from_iter(range), push)
    }

    fn push(&mut self, origin: Origin, indexes: &[u32], push: Push) -> Result<(), Error> {
        let (batch, most) = (&origin.batch.columns, self.slicing.most_groups(indexes.len()));
        if let Some(groups) = self.grouper.group(batch, indexes, &self.slicing, most) {
            return self.push_groups(origin, &groups, 0..groups.leaders.len(), push);
        }
        let origin = Rc::new(origin);
        indexes.chunks(ELEMENTS_PER_PUSH).try_for_each(|indexes| {
            self.elements.extend(indexes.iter().map(|&index| Element::row(&origin, index)));
            self.flush(push)
        })
    }

    /// Pushes those of `groups` that have these `numbers`.
    fn push_groups(
        &mut self,
        origin: Origin,
        groups: &Groups,
        numbers: impl Iterator<Item = usize>,
        push: Push,
    ) -> Result<(), Error> {
        let origin = Rc::new(Origin { order: Arc::clone(&groups.order), ..origin });
        for number in numbers {
            self.slicing.place(Element::group(&origin, groups.range(number)), &mut self.elements);
            if self.elements.len() >= ELEMENTS_PER_PUSH {
                self.flush(push)?;
            }
        }
        self.flush(push)
    }

    fn flush(&mut self, push: Push) -> Result<(), Error> {
        self.open_windows = push(&self.elements)?;
        self.elements.clear();
        Ok(())
    }
}

fn origin_of(rows: Rows<'_, QueryBatch>) -> Origin {
    Origin::new(Arc::clone(rows.batch), rows.first_position)
}
