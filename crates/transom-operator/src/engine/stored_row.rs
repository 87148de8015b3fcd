//! What a snapshot needs to know about rows besides their bytes: which types they hold and where,
//! and which times they concern.

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_assigner::SlicingAssigner;
use transom_core::{Timestamp, Window};
use transom_state::Fields;
use transom_trigger::Timers;

use super::all_or_nothing::ClosedSessions;
use super::filled::Activity;
use super::ordered::Waiting;
use super::plan::{ContentsState, KeyState, Plan, Shared, TriggerState, WindowState};
use super::rolling::RollingSlices;
use super::row::{Fill, KeyRow};
use super::slices::Slices;
use crate::Error;
use crate::contents::Contents;
use crate::durable::{RowMigrator, Shape};

const ACCUMULATOR: &str = "accumulator";
const TRIGGER_STATE: &str = "trigger state";
const WINDOW_STATE: &str = "window state";
const KEY_STATE: &str = "key state";
const WAITING_ELEMENT: &str = "waiting element";

/// The row of a job whose parts store only types that can be deserialized.
pub trait StoredRow<P: Plan> {
    /// The shape of each type that the job's parts store. The engine's own types around them belong
    /// to the format, and are left out.
    fn shapes() -> Vec<(&'static str, Shape)>;

    /// Calls `each` with some times, which include the earliest and the latest that the row
    /// concerns.
    fn times(&self, assigner: &P::Assigner, each: &mut impl FnMut(Timestamp));

    /// Takes `row` through the fields of a stored row, up to the last that holds a job's type.
    fn migrate(row: &mut RowMigrator<'_>, contents: &P::Contents) -> Result<(), Error>;
}

impl<P: Plan<Window: DeserializeOwned>> StoredRow<P> for KeyRow<P>
where
    ContentsState<P>: Serialize + DeserializeOwned,
    TriggerState<P>: DeserializeOwned,
    WindowState<P>: DeserializeOwned,
    KeyState<P>: DeserializeOwned,
    Shared<P>: StoredLayout<P::Assigner, P::Element>,
{
    fn shapes() -> Vec<(&'static str, Shape)> {
        let always = [
            ("window", Shape::of::<P::Window>()),
            (ACCUMULATOR, Shape::of::<ContentsState<P>>()),
            (TRIGGER_STATE, Shape::of::<TriggerState<P>>()),
            (WINDOW_STATE, Shape::of::<WindowState<P>>()),
            (KEY_STATE, Shape::of::<KeyState<P>>()),
        ];
        let waiting = Shared::<P>::element_shape().map(|shape| (WAITING_ELEMENT, shape));
        always.into_iter().chain(waiting).collect()
    }

    fn times(&self, assigner: &P::Assigner, each: &mut impl FnMut(Timestamp)) {
        self.windows.panes.for_each(|window, _| bounds(window, each));
        self.shared.times(assigner, each);
    }

    fn migrate(row: &mut RowMigrator<'_>, contents: &P::Contents) -> Result<(), Error> {
        row.sequence(|pane| {
            pane.copy::<P::Window>()?;
            // A window without elements must have a new accumulator, whatever a migration would make.
            match pane.peek_behind::<ContentsState<P>, Fill>(ACCUMULATOR)? {
                Fill::Empty | Fill::Vacant => pane.replace(ACCUMULATOR, &contents.create())?,
                Fill::Fired | Fill::Pending => pane.part::<ContentsState<P>>(ACCUMULATOR)?,
            }
            let (_fill, _firings) = pane.copy::<(Fill, u32)>()?;
            pane.part::<TriggerState<P>>(TRIGGER_STATE)?;
            pane.copy::<Timers>()?;
            pane.part::<WindowState<P>>(WINDOW_STATE)
        })?;
        row.part::<KeyState<P>>(KEY_STATE)?;
        Shared::<P>::migrate(row)
    }
}

/// Calls `each` with the window's first moment and with the moment after its last. A window
/// without an end, such as the global window, has no bounds that a time zone could move.
fn bounds(window: &impl Window, each: &mut impl FnMut(Timestamp)) {
    if let Some(end) = window.max_timestamp().checked_add(1) {
        each(window.min_timestamp());
        each(end);
    }
}

/// What a layout stores besides the panes, for the assigner `A` and elements `T`.
pub trait StoredLayout<A, T>: Fields {
    /// The shape of the elements, if the layout stores any.
    fn element_shape() -> Option<Shape> {
        None
    }

    /// Calls `each` with some times, which include the earliest and the latest that are stored.
    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp));

    /// Takes `row` through the stored fields, up to the last that holds a job's type.
    fn migrate(row: &mut RowMigrator<'_>) -> Result<(), Error>;
}

impl<A, T> StoredLayout<A, T> for () {
    fn times(&self, _: &A, _: &mut impl FnMut(Timestamp)) {}

    fn migrate(_: &mut RowMigrator<'_>) -> Result<(), Error> {
        Ok(())
    }
}

impl<A: SlicingAssigner<T>, T, S: Serialize + DeserializeOwned> StoredLayout<A, T> for Slices<S> {
    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp)) {
        for (slice, _) in self.range(i64::MIN..=i64::MAX) {
            let (first, last) = assigner.windows_of(slice).into_inner();
            bounds(&assigner.window(first), each);
            bounds(&assigner.window(last), each);
        }
    }

    fn migrate(row: &mut RowMigrator<'_>) -> Result<(), Error> {
        migrate_slices::<S>(row)
    }
}

impl<A, T, S: Serialize + DeserializeOwned> StoredLayout<A, T> for RollingSlices<S> {
    fn times(&self, _: &A, each: &mut impl FnMut(Timestamp)) {
        self.0.range(i64::MIN..=i64::MAX).for_each(|(time, _)| each(time));
    }

    fn migrate(row: &mut RowMigrator<'_>) -> Result<(), Error> {
        migrate_slices::<S>(row)
    }
}

fn migrate_slices<S: DeserializeOwned>(row: &mut RowMigrator<'_>) -> Result<(), Error> {
    row.sequence(|slice| slice.copy::<i64>().and_then(|_| slice.part::<S>(ACCUMULATOR)))
}

impl<A, T: Serialize + DeserializeOwned> StoredLayout<A, T> for Waiting<T> {
    fn element_shape() -> Option<Shape> {
        Some(Shape::of::<T>())
    }

    fn times(&self, _: &A, each: &mut impl FnMut(Timestamp)) {
        self.elements.for_each(|&(time, _), _| each(time));
    }

    fn migrate(row: &mut RowMigrator<'_>) -> Result<(), Error> {
        row.sequence(|entry| {
            entry.copy::<(Timestamp, u64)>()?;
            entry.part::<T>(WAITING_ELEMENT)
        })
    }
}

impl<A, T, Inner: StoredLayout<A, T>> StoredLayout<A, T> for Activity<Inner> {
    fn element_shape() -> Option<Shape> {
        Inner::element_shape()
    }

    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp)) {
        self.spans.for_each(|span, ()| bounds(span, each));
        self.inner.times(assigner, each);
    }

    fn migrate(row: &mut RowMigrator<'_>) -> Result<(), Error> {
        Inner::migrate(row)
    }
}

impl<A, T, Inner: StoredLayout<A, T>> StoredLayout<A, T> for ClosedSessions<Inner> {
    fn element_shape() -> Option<Shape> {
        Inner::element_shape()
    }

    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp)) {
        self.inner.times(assigner, each);
    }

    fn migrate(row: &mut RowMigrator<'_>) -> Result<(), Error> {
        Inner::migrate(row)
    }
}
