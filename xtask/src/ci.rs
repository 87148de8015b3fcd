//! Everything that must pass before a change lands.

use xshell::{Shell, cmd};

pub(crate) fn run(sh: &Shell) -> anyhow::Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    crate::layers::check(sh)?;
    cmd!(sh, "cargo clippy --workspace --all-targets --all-features --locked -- -D warnings")
        .run()?;
    let doc = cmd!(sh, "cargo doc --workspace --all-features --no-deps --lib");
    doc.env("RUSTDOCFLAGS", "-D warnings").run()?;
    crate::examples::check(sh)?;
    cmd!(sh, "cargo test --workspace").run()?;
    cmd!(sh, "cargo test --package transom-cli --features kafka --test it kafka").run()?;
    Ok(())
}
