//! Compiles the examples of each Markdown page as a reader would: in a package outside the
//! workspace, with only the crates and features that the page gives above the example.
//!
//! Doctests run the same examples, but with every feature that any member of the workspace enables.

use std::path::Path;

use anyhow::{Context, ensure};
use toml::{Table, Value, toml};
use xshell::{Shell, cmd};

/// Stands for this repository in the pages' dependency lines.
const PLACEHOLDER_URL: &str = "https://example.com/transom.git";

pub(crate) fn check(sh: &Shell) -> anyhow::Result<()> {
    let root = sh.current_dir().canonicalize()?;
    let outside = root.join("target/doc-examples");
    sh.remove_path(&outside)?;

    let mut packages = Vec::new();
    for page in cmd!(sh, "git ls-files *.md").read()?.lines() {
        let text = sh.read_file(page)?;
        for (line, code) in code_blocks(&text, "rust") {
            let name = format!("{}-{line}", page.to_lowercase().replace(['/', '.'], "-"));
            let above = Vec::from_iter(text.lines().take(line)).join("\n");
            let dependencies = dependencies(page, &above, &root).context(page.to_owned())?;
            let manifest = toml! {
                dependencies = dependencies
                [package]
                name = (name.as_str())
                edition = "2024"
            };
            sh.write_file(outside.join(&name).join("Cargo.toml"), manifest.to_string())?;
            sh.write_file(outside.join(&name).join("src/main.rs"), program(&code))?;
            packages.push(name);
        }
    }

    // With the same versions, profile and target folder, nothing is fetched and little is rebuilt.
    let workspace = toml! {
        [workspace]
        resolver = "3"
        members = (packages.clone())
        [profile.dev]
        debug = false
    };
    sh.write_file(outside.join("Cargo.toml"), workspace.to_string())?;
    sh.copy_file("Cargo.lock", &outside)?;
    let target = sh.var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let _target = sh.push_env("CARGO_TARGET_DIR", root.join(target));
    let _outside = sh.push_dir(outside);

    // Cargo unifies the features of packages that are checked together.
    packages
        .retain(|name| cmd!(sh, "cargo check --quiet --offline --package {name}").run().is_err());
    ensure!(packages.is_empty(), "the examples {packages:?} need more than their pages give");
    Ok(())
}

/// The page's fenced blocks in `language`, each with the number of its first line.
fn code_blocks(text: &str, language: &str) -> impl Iterator<Item = (usize, String)> {
    let mut lines = (1..).zip(text.lines());
    std::iter::from_fn(move || {
        let is_opening = |line: &str| {
            line.strip_prefix("```").is_some_and(|info| info.split(',').next() == Some(language))
        };
        let (fence, _) = lines.find(|(_, line)| is_opening(line))?;
        let code = lines.by_ref().map(|(_, line)| line).take_while(|line| *line != "```");
        Some((fence + 1, Vec::from_iter(code).join("\n")))
    })
}

/// The dependencies in the TOML blocks of `text`, with paths in place of the placeholder. If there
/// are none, it is the crate whose README `page` is, or else `transom`.
fn dependencies(page: &str, text: &str, root: &Path) -> anyhow::Result<Table> {
    let mut all = Table::new();
    for (_, block) in code_blocks(text, "toml") {
        let mut block: Table = block.parse()?;
        for section in ["dependencies", "dev-dependencies"] {
            if let Some(Value::Table(section)) = block.remove(section) {
                all.extend(section);
            }
        }
    }
    if all.is_empty() {
        let own = page.strip_prefix("crates/").and_then(|it| it.strip_suffix("/README.md"));
        all.insert(own.unwrap_or("transom").into(), toml! { git = PLACEHOLDER_URL }.into());
    }
    for (name, source) in all.iter_mut().filter(|(name, _)| name.starts_with("transom")) {
        let url = source.as_table_mut().and_then(|source| {
            source.insert("path".into(), root.join("crates").join(name).to_str()?.into());
            source.remove("git")
        });
        ensure!(url == Some(PLACEHOLDER_URL.into()), "{name} needs git = {PLACEHOLDER_URL:?}");
    }
    Ok(all)
}

/// Makes a program of an example, as rustdoc does.
fn program(example: &str) -> String {
    let lines = example.lines().map(|line| match line.trim_start() {
        "#" => "",
        trimmed => trimmed.strip_prefix("# ").unwrap_or(line),
    });
    let code = Vec::from_iter(lines).join("\n");
    if code.contains("fn main(") {
        format!("#![allow(unused)] {code}")
    } else {
        format!("#![allow(unused)] fn main() {{ let _ = || {{ {code}\n}}; }}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_gives_its_own_dependencies_or_only_its_crate() {
        let given = |page, text| dependencies(page, text, Path::new("/r"));
        let text = r#"
```toml
[dependencies]
transom = { git = "https://example.com/transom.git", features = ["disk"] }
```
```toml
[dev-dependencies]
serde = "1"
```"#;
        let expected = toml! {
            serde = "1"
            transom = { path = "/r/crates/transom", features = ["disk"] }
        };
        assert_eq!(given("docs/a.md", text).unwrap(), expected);
        let expected = toml! { transom-io = { path = "/r/crates/transom-io" } };
        assert_eq!(given("crates/transom-io/README.md", "").unwrap(), expected);
        assert!(given("README.md", "```toml\n[dependencies]\ntransom = \"0.1\"\n```").is_err());
    }
}
