//! The results of `large` and of Flink, side by side.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::{chart, rounded};

/// Prints and draws the lines of JSON in `files`. The first file says which workloads there are.
pub(crate) fn compare(files: &[PathBuf], to: &Path) -> anyhow::Result<()> {
    let read = |file: &PathBuf| -> anyhow::Result<Vec<Value>> {
        let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
        Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    };
    let all = files.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let names = Vec::from_iter(
        files.iter().map(|it| it.file_stem().unwrap_or_default().display().to_string()),
    );
    let (mut workloads, mut rates) = (Vec::new(), Vec::new());
    for first in &all[0] {
        let workload = first["workload"].as_str().context("a line names no workload")?;
        let rate = |(name, lines): (&String, &Vec<Value>)| {
            let line = lines.iter().find(|line| line["workload"] == workload);
            let line = line.with_context(|| format!("{name} has no {workload}"))?;
            ensure!(
                line["checksum"] == first["checksum"],
                "{name} has other results for {workload}"
            );
            let rate = line["events_per_second"].as_f64().context("a line has no rate")? / 1e6;
            println!("{workload} on {name}: {} million events a second", rounded(rate));
            Ok(rate)
        };
        rates.push(names.iter().zip(&all).map(rate).collect::<anyhow::Result<_>>()?);
        workloads.push(workload.to_owned());
    }
    let panels = [("Million events a second, log scale", rates)];
    Ok(std::fs::write(to, chart::bars("State beyond memory", &names, &workloads, &panels)?)?)
}
