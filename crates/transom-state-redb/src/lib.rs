#![doc = include_str!("../README.md")]

mod any;
mod backend;
mod cached;
mod changes;
mod encoding;
mod error;
mod eviction;
mod limit;
mod options;
mod redb_store;
mod runs;
mod size;
mod store;
mod table;

pub use any::{AnyBackend, Fallback};
pub use backend::{DiskBackend, Stored};
pub use error::DiskError;
pub use limit::MemoryLimit;
pub use options::DiskOptions;
pub use store::{ByteStore, Visit};
