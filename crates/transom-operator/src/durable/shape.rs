//! The shape of a stored type: its fields, variants and primitives, as serde sees them.
//!
//! `serde-reflection` does a similar job, but it knows types by their bare names, so it confuses two
//! uses of a generic type, and it needs a sample of every type that validates its input.

mod compare;
mod example;
mod probe;
mod trace;

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashMap;

pub use compare::Mismatch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// What a type's `Deserialize` reads. The encoding of a snapshot does not describe itself, so state
/// can be restored only into a type of the same shape.
///
/// A shape has the names of fields and variants, but not the names of types. Newtypes and boxes
/// leave no trace in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// The first node is the type itself. A recursive type has a cycle.
    nodes: Vec<Node>,
}

/// One type within a shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Node {
    kind: Kind,
    children: Vec<Child>,
}

/// Snapshots hold the number of the variant, so a new one goes last.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Kind {
    /// A type without children, such as `u32` or `String`.
    Primitive(String),
    Option,
    Sequence,
    /// Its children are the key and the value.
    Map,
    /// A tuple or array of this length.
    Tuple(usize),
    Struct,
    Enum,
}

/// A field, a variant or an element.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Child {
    /// The name of a field or variant, and its aliases. Other children have none.
    names: Vec<String>,
    /// Its index among the nodes. A child that could not be traced has none, and matches any type.
    node: Option<usize>,
}

impl Shape {
    /// Traces `T`, once for each thread.
    pub fn of<T: DeserializeOwned>() -> Self {
        thread_local! {
            static TRACED: RefCell<HashMap<TypeId, Shape>> = RefCell::default();
        }
        let trace = || trace::trace(&|probe| drop(T::deserialize(probe)));
        TRACED
            .with_borrow_mut(|traced| traced.entry(typeid::of::<T>()).or_insert_with(trace).clone())
    }
}
