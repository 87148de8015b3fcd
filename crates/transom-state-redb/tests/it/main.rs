//! Whole jobs on the disk backend, on a store that shows what is asked of it.

mod against_heap;
mod store;
mod traffic;
