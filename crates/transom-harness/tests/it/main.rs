//! The harness's own tests, and those of the operator that need the harness.

mod replay;
