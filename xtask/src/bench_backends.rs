//! Builds and runs `benches/src/bin/backends`, which has the options.

use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(sh: &Shell, Options { arguments }: &Options) -> anyhow::Result<()> {
    let backends = cmd!(
        sh,
        "cargo run --quiet --release --package transom-benches --features fjall --bin backends"
    );
    Ok(backends.arg("--").args(arguments).quiet().run()?)
}
