use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_state::{Backend, HeapBackend, StateRow, TreeBackend};
use transom_state_redb::DiskOptions;

use crate::Failure;

/// What a backend may assume of the rows that a benchmark stores.
pub trait AnyRow: StateRow + Serialize + DeserializeOwned + Send + 'static {}

impl<R: StateRow + Serialize + DeserializeOwned + Send + 'static> AnyRow for R {}

/// A kind of backend to benchmark. This is a trait and not a closure because each case has its own
/// type of row.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say how to open a backend for each type of row",
    label = "wants a `Candidate`, not a backend or a function that makes one",
    note = "write `struct Mine;`, and implement `Candidate` for it with an `open` that makes your backend"
)]
pub trait Candidate {
    /// Makes an empty backend.
    fn open<R: AnyRow>(&self) -> Result<impl Backend<u64, R> + Send + 'static, Failure>;
}

/// [`HeapBackend`] as a [`Candidate`].
#[derive(Clone, Copy, Debug)]
pub struct Heap;

impl Candidate for Heap {
    fn open<R: AnyRow>(&self) -> Result<impl Backend<u64, R> + Send + 'static, Failure> {
        Ok(HeapBackend::default())
    }
}

/// [`TreeBackend`] as a [`Candidate`].
#[derive(Clone, Copy, Debug)]
pub struct Tree;

impl Candidate for Tree {
    fn open<R: AnyRow>(&self) -> Result<impl Backend<u64, R> + Send + 'static, Failure> {
        Ok(TreeBackend::default())
    }
}

impl Candidate for DiskOptions {
    fn open<R: AnyRow>(&self) -> Result<impl Backend<u64, R> + Send + 'static, Failure> {
        Ok(DiskOptions::open(self)?)
    }
}
