//! The programs that time a workload. Each takes `NAME [EVENTS [RUNS [SEED]]]`.

use xshell::{Cmd, Shell, cmd};

pub(crate) fn ours(sh: &Shell) -> Cmd<'_> {
    cmd!(sh, "cargo run --quiet --release --package transom-benches --bin workload --")
}

pub(crate) fn flink(sh: &Shell) -> Cmd<'_> {
    cmd!(sh, "benches/peers/flink/flink Bench")
}

pub(crate) fn renoir(sh: &Shell) -> Cmd<'_> {
    cmd!(sh, "benches/peers/rust/run renoir")
}

pub(crate) fn hand_written(sh: &Shell) -> Cmd<'_> {
    cmd!(sh, "benches/peers/rust/run loop")
}
