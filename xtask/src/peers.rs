//! The Python that runs DuckDB and Polars.

use std::path::{Path, PathBuf};

use xshell::{Shell, cmd};

/// Sets up a virtual environment under `target`, and returns its interpreter.
pub(crate) fn install(sh: &Shell, target: &Path) -> anyhow::Result<PathBuf> {
    let environment = target.join("file-peers");
    let python = environment.join("bin/python");
    cmd!(sh, "python3 -m venv {environment}").quiet().run()?;
    cmd!(sh, "{python} -m pip install --quiet duckdb polars numpy").quiet().run()?;
    Ok(python)
}
