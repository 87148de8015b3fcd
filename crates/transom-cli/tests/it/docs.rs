//! The commands that the docs show are run, and must print what is shown.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{Folder, Run};

/// Each `$ transom ...` of a page's `console` blocks, and the lines below it.
fn examples(page: &str) -> Vec<(&str, Vec<&str>)> {
    let blocks = page.split("```console").skip(1).map(|block| block.split("```").next().unwrap());
    let examples = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    let examples =
        examples.map(str::lines).map(|mut lines| (lines.next().unwrap(), lines.collect()));
    examples
        .filter(|(command, _)| command.starts_with("transom ") || command.contains("| transom "))
        .collect()
}

#[test]
#[cfg(unix)]
fn the_commands_in_the_docs_do_what_is_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let binary = Path::new(env!("CARGO_BIN_EXE_transom")).parent().unwrap();
    let path = format!("{}:{}", binary.display(), env::var("PATH").unwrap());
    let folder = Folder::new();
    std::os::unix::fs::symlink(root.join("samples"), folder.path("samples")).unwrap();
    let pages = [
        "README.md",
        "docs/cli.md",
        "docs/expressions.md",
        "docs/recipes.md",
        "crates/transom-cli/README.md",
    ];
    for page in pages {
        let text = fs::read_to_string(root.join(page))
            .unwrap()
            .replace("cargo run --release --", "transom");
        assert!(!examples(&text).is_empty(), "{page} has no commands");
        for (command, shown) in examples(&text) {
            let mut bash = Command::new("bash");
            bash.args(["-o", "pipefail", "-c", command]).current_dir(&folder.0).env("PATH", &path);
            let run = Run::from(bash.output().unwrap()).says(0, &[]);
            // A page may leave lines out.
            let mut printed = run.out.lines().chain(run.err.lines());
            for line in shown.into_iter().filter(|line| !matches!(*line, "" | "...")) {
                assert!(
                    printed.any(|printed| printed == line),
                    "{page}: `{command}` does not print {line:?}"
                );
            }
        }
    }
}
