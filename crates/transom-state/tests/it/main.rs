//! Rows against a `BTreeMap`, and each kind of keyed state.

mod kinds;
mod row;
