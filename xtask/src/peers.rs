//! The Python that runs DuckDB, Polars and ClickHouse.

use std::path::PathBuf;

use xshell::{Shell, cmd};

/// Cargo's folder for what it builds.
pub(crate) fn target(sh: &Shell) -> PathBuf {
    sh.var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from)
}

/// Sets up a virtual environment with these `packages`, and returns its interpreter.
pub(crate) fn install(sh: &Shell, packages: &[&str]) -> anyhow::Result<PathBuf> {
    let environment = target(sh).join("file-peers");
    let python = environment.join("bin/python");
    cmd!(sh, "python3 -m venv {environment}").quiet().run()?;
    cmd!(sh, "{python} -m pip install --quiet {packages...}").quiet().run()?;
    Ok(python)
}
