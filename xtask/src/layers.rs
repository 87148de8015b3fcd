//! The rule that keeps each crate useful alone: it depends only on earlier ones.

use anyhow::ensure;
use serde::Deserialize;
use xshell::{Shell, cmd};

const LAYERS: &[&str] = &[
    "transom-core",
    "transom-aggregate",
    "transom-trigger",
    "transom-assigner",
    "transom-state",
    "transom-operator",
    "transom-checkpoint",
    "transom-state-redb",
    "transom-harness",
    "transom-bench",
    "transom",
    "transom-timely",
    "transom-io",
    "transom-query",
    "transom-cli",
    "transom-python",
    "transom-benches",
    "xtask",
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
}

pub(crate) fn check(sh: &Shell) -> anyhow::Result<()> {
    let metadata = cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?;
    let faults = faults(&serde_json::from_str::<Metadata>(&metadata)?.packages);
    ensure!(faults.is_empty(), "the layers in {} are broken:\n{}", file!(), faults.join("\n"));
    Ok(())
}

fn faults(packages: &[Package]) -> Vec<String> {
    let mut faults = Vec::new();
    for Package { name, dependencies } in packages {
        let Some(layer) = LAYERS.iter().position(|layer| layer == name) else {
            faults.push(format!("{name} has no layer"));
            continue;
        };
        let upward = dependencies.iter().filter(|used| LAYERS[layer + 1..].contains(&&*used.name));
        faults.extend(upward.map(|used| format!("{name} depends on {}", used.name)));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upward_dependencies_and_unknown_crates_are_faults() {
        let package = |name: &str, used: &str| Package {
            name: name.into(),
            dependencies: vec![
                Dependency { name: used.into() },
                Dependency { name: "serde".into() },
            ],
        };
        let packages = [
            package("transom-state", "transom-core"),
            package("transom-core", "transom-state"),
            package("transom-new", "transom-core"),
        ];
        let expected = ["transom-core depends on transom-state", "transom-new has no layer"];
        assert_eq!(faults(&packages), expected);
    }
}
