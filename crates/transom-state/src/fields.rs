//! Taking a stored row apart, so that a checkpoint can write only the entries that have changed.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Row;

/// A value that can be serialized one field at a time. The encodings of its fields, one after
/// another, must be its own encoding.
pub trait Fields {
    /// Whether any of its lists [is long](Row::is_long).
    fn is_long(&self) -> bool;

    /// Shows each field to `visitor`, in order.
    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor);
}

/// What [`Fields::visit_fields`] calls.
pub trait FieldVisitor {
    /// A field that is written whole.
    fn value<T: Serialize + DeserializeOwned>(&mut self, value: &T);

    /// A field whose entries can be written one by one.
    fn list<N, S, Cache: Default>(&mut self, list: &mut Row<N, S, Cache>)
    where
        N: Ord + Clone + Serialize + DeserializeOwned,
        S: Serialize + DeserializeOwned;
}

impl Fields for () {
    fn is_long(&self) -> bool {
        false
    }

    fn visit_fields(&mut self, _: &mut impl FieldVisitor) {}
}

impl<N, S, Cache: Default> Fields for Row<N, S, Cache>
where
    N: Ord + Clone + Serialize + DeserializeOwned,
    S: Serialize + DeserializeOwned,
{
    #[inline]
    fn is_long(&self) -> bool {
        Row::is_long(self)
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        visitor.list(self);
    }
}
