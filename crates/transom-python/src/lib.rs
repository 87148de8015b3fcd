//! The extension module `transom._native`. Keywords become a query, and tables pass through Arrow's
//! PyCapsule interface. The package's public names and their docstrings are in `python/transom`.

mod error;
mod input;
mod job;
mod keywords;
mod output;
mod run;
mod stream;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(run::run, module)?)?;
    module.add_class::<output::Batches>()?;
    module.add_class::<stream::Stream>()
}
