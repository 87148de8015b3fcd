//! What a job reads: a table, or the files at some paths.

use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_pyarrow::FromPyArrow;
use pyo3::prelude::*;
use transom_query::Input;

use crate::error::invalid;
use crate::keywords::Value;

const TABLES: &str = "a DataFrame or another table with __arrow_c_stream__";

pub(crate) fn is_table(data: &Bound<PyAny>) -> PyResult<bool> {
    data.hasattr("__arrow_c_stream__")
}

/// The batches of a table. They share its memory, and reading them does not need the GIL.
pub(crate) fn table(data: &Bound<PyAny>) -> PyResult<RecordBatchStreamReader> {
    // Only without that method would the import look for pyarrow.
    if !is_table(data)? {
        return Err(Value { keyword: "data", object: data.clone() }.wrong_type(TABLES));
    }
    RecordBatchStreamReader::from_pyarrow_bound(data)
}

/// One path, or a sequence of them.
pub(crate) fn files(data: &Bound<PyAny>) -> PyResult<Vec<Input>> {
    let paths = data.extract::<PathBuf>().map(|path| vec![path]).or_else(|_| data.extract());
    let expected = format!("a path, a sequence of paths, or {TABLES}");
    match paths
        .map_err(|_| Value { keyword: "data", object: data.clone() }.wrong_type(&expected))?
    {
        paths if paths.is_empty() => Err(invalid("data", "name at least one file")),
        paths => Ok(paths.into_iter().map(Input::path).collect()),
    }
}
