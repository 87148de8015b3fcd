//! The figures of one size as bars. Each panel has a logarithmic scale.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use transom_bench::Figures;

use crate::{BACKENDS, Results, millis, rounded};

/// Okabe and Ito's colours, one for each series.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];
const HEAD: i32 = 56;
const NAMES: i32 = 160;
const PANEL: i32 = 240;
const BAR: i32 = 13;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub(crate) fn draw(results: &Results, disk_memory: u32) -> anyhow::Result<String> {
    let rows = |figure: fn(&Figures) -> f64| {
        Vec::from_iter(results.cases.iter().map(|(_, all)| all.iter().map(figure).collect()))
    };
    let panels = [
        ("Million a second (more is better)", rows(|it| it.per_second / 1e6)),
        ("p99 of a step, ms", rows(|it| millis(it.p99))),
        ("Longest step, ms", rows(|it| millis(it.longest))),
        ("Bytes written per operation", rows(|it| it.bytes_written.unwrap_or(0.0))),
        ("Bytes per open window", results.bytes_per_window.clone()),
    ];
    let title = format!("{} keys, {disk_memory} MB for the disk, log scales", results.keys);
    let backends = Vec::from_iter(BACKENDS.iter().map(|&(_, name)| name.to_owned()));
    let cases = Vec::from_iter(results.cases.iter().map(|(case, _)| case.to_string()));
    bars(&title, &backends, &cases, &panels)
}

/// Each panel has a title, and for each of the `cases` a value for each of the `series`.
pub(crate) fn bars(
    title: &str,
    series: &[String],
    cases: &[String],
    panels: &[(&str, Vec<Vec<f64>>)],
) -> anyhow::Result<String> {
    let row = (series.len() as i32 + 1) * BAR;
    let tops = || (HEAD + BAR..).step_by(row as usize);
    let size = (NAMES + PANEL * (panels.len() as i32).max(2), HEAD + row * cases.len() as i32 + 20);
    let mut svg = String::new();
    let area =
        SVGBackend::with_string(&mut svg, (size.0 as u32, size.1 as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    label(&area, title, (12, 18), 19)?;
    let mut x = size.0;
    for (name, colour) in series.iter().zip(COLOURS).rev() {
        x -= 2 * BAR + 8 * name.len() as i32;
        area.draw(&Rectangle::new([(x, 12), (x + BAR, 12 + BAR)], colour.filled()))?;
        label(&area, name, (x + BAR + 5, 19), 16)?;
    }
    for (top, case) in tops().zip(cases) {
        label(&area, case, (12, top + (row - BAR) / 2), 16)?;
    }
    for (left, (title, rows)) in (NAMES..).step_by(PANEL as usize).zip(panels) {
        label(&area, title, (left, HEAD - 6), 16)?;
        panel(&area, left, tops(), rows)?;
    }
    area.present()?;
    drop(area);
    Ok(svg)
}

/// The bars start at the power of ten below the smallest value.
fn panel(
    area: &Area<'_>,
    left: i32,
    tops: impl Iterator<Item = i32>,
    rows: &[Vec<f64>],
) -> anyhow::Result<()> {
    let logarithms =
        || rows.iter().flatten().filter(|&&value| value > 0.0).map(|value| value.log10());
    let low = (logarithms().fold(f64::INFINITY, f64::min) - 0.1).floor();
    let high = logarithms().fold(low, f64::max);
    for (top, values) in tops.zip(rows) {
        for ((y, &value), colour) in (top..).step_by(BAR as usize).zip(values).zip(COLOURS) {
            let right = left
                + (f64::from(PANEL - 60) * (value.log10() - low).max(0.0) / (high - low)) as i32;
            area.draw(&Rectangle::new([(left, y), (right, y + BAR - 2)], colour.filled()))?;
            label(area, &rounded(value), (right + 5, y + BAR / 2), 14)?;
        }
    }
    Ok(())
}

fn label(area: &Area<'_>, text: &str, at: (i32, i32), size: u32) -> anyhow::Result<()> {
    let style = TextStyle::from(("sans-serif", size)).pos(Pos::new(HPos::Left, VPos::Center));
    Ok(area.draw_text(text, &style, at)?)
}
