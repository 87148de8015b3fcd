//! The fields of each stored row, in the order in which it is serialized.

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_state::{FieldVisitor, Fields, Row};

use super::all_or_nothing::ClosedSessions;
use super::filled::Activity;
use super::ordered::Waiting;
use super::plan::{KeyState, PaneOf, Plan, Shared};
use super::rolling::RollingSlices;
use super::row::KeyRow;
use super::slices::Slices;

impl<P: Plan<Window: Serialize + DeserializeOwned>> Fields for KeyRow<P>
where
    PaneOf<P>: Serialize + DeserializeOwned,
    KeyState<P>: Serialize + DeserializeOwned,
    Shared<P>: Fields,
{
    #[inline]
    fn is_long(&self) -> bool {
        self.windows.panes.is_long() || self.shared.is_long()
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        visitor.list(&mut self.windows.panes);
        visitor.value(&self.windows.key_state);
        self.shared.visit_fields(visitor);
    }
}

impl<S: Serialize + DeserializeOwned> Fields for Slices<S> {
    #[inline]
    fn is_long(&self) -> bool {
        self.stored.is_long() || self.stored.len() + 2 >= Row::<i64, S>::LONG
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        // Changes to the inline slices would not be recorded.
        self.store_up_to(i64::MAX);
        visitor.list(&mut self.stored);
        visitor.value(&self.next_window);
    }
}

impl<S: Serialize + DeserializeOwned> Fields for RollingSlices<S> {
    #[inline]
    fn is_long(&self) -> bool {
        self.0.is_long()
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        self.0.visit_fields(visitor);
    }
}

impl<T: Serialize + DeserializeOwned> Fields for Waiting<T> {
    #[inline]
    fn is_long(&self) -> bool {
        self.elements.is_long()
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        visitor.list(&mut self.elements);
        visitor.value(&(self.arrivals, self.sealed_at));
    }
}

impl<Inner: Fields> Fields for Activity<Inner> {
    #[inline]
    fn is_long(&self) -> bool {
        self.inner.is_long() || self.spans.is_long()
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        self.inner.visit_fields(visitor);
        visitor.list(&mut self.spans);
        visitor.value(&self.filled_to);
    }
}

impl<Inner: Fields> Fields for ClosedSessions<Inner> {
    #[inline]
    fn is_long(&self) -> bool {
        self.inner.is_long()
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        self.inner.visit_fields(visitor);
        visitor.value(&self.end);
    }
}
