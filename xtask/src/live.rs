//! The measurements of the command on a pipe, for `docs/performance.md`.

use xshell::{Shell, cmd};

pub(crate) fn run(sh: &Shell, what: &str) -> anyhow::Result<()> {
    cmd!(sh, "cargo build --release --package transom-cli").run()?;
    let measure = cmd!(sh, "cargo run --release --package transom-benches --bin live");
    Ok(measure.args(["--", "target/release/transom", what]).run()?)
}
