//! The README's chart. It is drawn from the docs' table, so that each figure stands in one place.

use std::fmt::Write;

use anyhow::{Context, ensure};
use xshell::Shell;

const COLUMN: &str = "× Flink";
const LEFT: f64 = 130.0;
const DECADE: f64 = 160.0;
const ROW: usize = 24;

pub(crate) fn draw(sh: &Shell) -> anyhow::Result<()> {
    let ratios = ratios(&sh.read_file("docs/performance.md")?)?;
    let x = |ratio: f64| (LEFT + DECADE * ratio.log10()).round();
    let bottom = 44 + ROW * ratios.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='24' font-size='15'>Events a second on one thread, as a multiple of Flink's operator</text>\n",
        bottom + 28
    );
    for line in [1.0, 10.0, 100.0, 1000.0] {
        let (x, y) = (x(line), bottom + 16);
        writeln!(svg, "<path d='M{x} 38V{bottom}' stroke='#ddd'/>")?;
        writeln!(svg, "<text x='{x}' y='{y}' text-anchor='middle' fill='#666'>{line}×</text>")?;
    }
    for (top, (name, ratio)) in (42..).step_by(ROW).zip(&ratios) {
        let (y, right) = (top + 13, x(*ratio));
        let colour = if name.contains(' ') { "#e69f00" } else { "#0072b2" };
        writeln!(svg, "<text x='{}' y='{y}' text-anchor='end'>{name}</text>", LEFT - 8.0)?;
        writeln!(svg, "<path d='M{LEFT} {top}H{right}v17H{LEFT}z' fill='{colour}'/>")?;
        let decimals = usize::from(*ratio < 10.0);
        writeln!(svg, "<text x='{}' y='{y}'>{ratio:.decimals$}×</text>", right + 6.0)?;
    }
    Ok(sh.write_file("docs/flink.svg", svg + "</svg>\n")?)
}

fn ratios(page: &str) -> anyhow::Result<Vec<(String, f64)>> {
    let mut rows = (page.lines().map(|line| Vec::from_iter(line.split('|').map(str::trim))))
        .skip_while(|cells| !cells.contains(&COLUMN))
        .take_while(|cells| cells.len() > 1);
    let header = rows.next().context("there is no table against Flink")?;
    let column = header.iter().take_while(|&&cell| cell != COLUMN).count();
    let ratio = |cells: Vec<&str>| {
        ensure!(cells.len() == header.len(), "a row of the table has other columns");
        Ok((cells[1].replace('`', ""), cells[column].parse()?))
    };
    rows.skip(1).map(ratio).collect()
}
