//! The harness's own tests, and those of the operator that need the harness.

mod aggregate_laws;
mod backend_laws;
mod deep_mistakes;
mod drivers;
mod explain;
mod flawed_backend;
mod job_laws;
mod kinds;
mod operator;
mod replay;
mod stock_aggregates;
mod trigger_laws;
