//! What a job has gathered, as Python's objects.

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use transom_query::arrow_schema::{Schema, SchemaRef};
use transom_query::{Counts, Gathered};

/// Record batches, which any number of consumers can share.
#[pyclass(frozen, module = "transom._native")]
pub(crate) struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl From<Vec<RecordBatch>> for Batches {
    fn from(batches: Vec<RecordBatch>) -> Self {
        let schema = batches.first().map_or_else(|| Schema::empty().into(), RecordBatch::schema);
        Self { schema, batches }
    }
}

#[pymethods]
impl Batches {
    fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn columns(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.schema);
        let schema = schema.map_err(|error| PyValueError::new_err(error.to_string()))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// A consumer moves the stream out of the capsule. If none does, the capsule drops it.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = Box::new(RecordBatchIterator::new(batches, self.schema.clone()));
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(reader), c"arrow_array_stream")
    }
}

/// The dictionary `Output` of `_native.pyi`.
#[derive(IntoPyObject)]
pub(crate) struct Output {
    results: Batches,
    late: Batches,
    bad_rows: Batches,
    reasons: Vec<String>,
    notices: Vec<String>,
    counts: Account,
}

#[derive(IntoPyObject)]
struct Account {
    read: u64,
    windowed: u64,
    filtered: u64,
    late: u64,
    bad: u64,
    between_windows: u64,
    written: u64,
    repeated_times: u64,
    skipped_times: u64,
}

impl From<Gathered> for Output {
    fn from(Gathered { results, late, bad, reasons, notices, counts, .. }: Gathered) -> Self {
        let (results, late, bad_rows) = (results.into(), late.into(), bad.into());
        Self { results, late, bad_rows, reasons, notices, counts: counts.into() }
    }
}

impl From<Counts> for Account {
    fn from(counts: Counts) -> Self {
        Self {
            read: counts.read,
            windowed: counts.windowed(),
            filtered: counts.filtered,
            late: counts.late,
            bad: counts.bad,
            between_windows: counts.between_windows,
            written: counts.written,
            repeated_times: counts.repeated_times,
            skipped_times: counts.skipped_times,
        }
    }
}
