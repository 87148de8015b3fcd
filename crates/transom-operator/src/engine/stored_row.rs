//! What a snapshot needs to know about rows besides their bytes: which types they hold, and which
//! times they concern.

use serde::de::DeserializeOwned;
use transom_assigner::SlicingAssigner;
use transom_core::{Timestamp, Window};

use super::all_or_nothing::ClosedSessions;
use super::filled::Activity;
use super::ordered::Waiting;
use super::plan::{ContentsState, KeyState, Plan, Shared, TriggerState, WindowState};
use super::rolling::RollingSlices;
use super::row::KeyRow;
use super::slices::Slices;
use crate::durable::Shape;

/// The row of a job whose parts store only types that can be deserialized.
pub trait StoredRow<P: Plan> {
    /// The shape of each type that the job's parts store. The engine's own types around them belong
    /// to the format, and are left out.
    fn shapes() -> Vec<(&'static str, Shape)>;

    /// Calls `each` with some times, which include the earliest and the latest that the row
    /// concerns.
    fn times(&self, assigner: &P::Assigner, each: &mut impl FnMut(Timestamp));
}

impl<P: Plan<Window: DeserializeOwned>> StoredRow<P> for KeyRow<P>
where
    ContentsState<P>: DeserializeOwned,
    TriggerState<P>: DeserializeOwned,
    WindowState<P>: DeserializeOwned,
    KeyState<P>: DeserializeOwned,
    Shared<P>: StoredLayout<P::Assigner, P::Element>,
{
    fn shapes() -> Vec<(&'static str, Shape)> {
        let always = [
            ("window", Shape::of::<P::Window>()),
            ("accumulator", Shape::of::<ContentsState<P>>()),
            ("trigger state", Shape::of::<TriggerState<P>>()),
            ("window state", Shape::of::<WindowState<P>>()),
            ("key state", Shape::of::<KeyState<P>>()),
        ];
        let waiting = Shared::<P>::element_shape().map(|shape| ("waiting element", shape));
        always.into_iter().chain(waiting).collect()
    }

    fn times(&self, assigner: &P::Assigner, each: &mut impl FnMut(Timestamp)) {
        self.windows.panes.for_each(|window, _| bounds(window, each));
        self.shared.times(assigner, each);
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
pub trait StoredLayout<A, T> {
    /// The shape of the elements, if the layout stores any.
    fn element_shape() -> Option<Shape> {
        None
    }

    /// Calls `each` with some times, which include the earliest and the latest that are stored.
    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp));
}

impl<A, T> StoredLayout<A, T> for () {
    fn times(&self, _: &A, _: &mut impl FnMut(Timestamp)) {}
}

impl<A: SlicingAssigner<T>, T, S> StoredLayout<A, T> for Slices<S> {
    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp)) {
        for (slice, _) in self.range(i64::MIN..=i64::MAX) {
            let (first, last) = assigner.windows_of(slice).into_inner();
            bounds(&assigner.window(first), each);
            bounds(&assigner.window(last), each);
        }
    }
}

impl<A, T, S> StoredLayout<A, T> for RollingSlices<S> {
    fn times(&self, _: &A, each: &mut impl FnMut(Timestamp)) {
        self.0.range(i64::MIN..=i64::MAX).for_each(|(time, _)| each(time));
    }
}

impl<A, T: DeserializeOwned> StoredLayout<A, T> for Waiting<T> {
    fn element_shape() -> Option<Shape> {
        Some(Shape::of::<T>())
    }

    fn times(&self, _: &A, each: &mut impl FnMut(Timestamp)) {
        self.elements.for_each(|&(time, _), _| each(time));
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
}

impl<A, T, Inner: StoredLayout<A, T>> StoredLayout<A, T> for ClosedSessions<Inner> {
    fn element_shape() -> Option<Shape> {
        Inner::element_shape()
    }

    fn times(&self, assigner: &A, each: &mut impl FnMut(Timestamp)) {
        self.inner.times(assigner, each);
    }
}
