#![doc = include_str!("../README.md")]

mod any;
mod backend;
mod cached;
mod error;
mod eviction;
mod file;
mod options;
mod size;
mod store;

pub use any::AnyBackend;
pub use backend::{DiskBackend, Stored};
pub use error::DiskError;
pub use options::DiskOptions;
