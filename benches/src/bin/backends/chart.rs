//! The figures of one size as bars. Each panel has a logarithmic scale.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use transom_bench::Figures;

use crate::{BACKENDS, Results, millis, rounded};

/// Okabe and Ito's colours, in the order of [`BACKENDS`].
const COLOURS: [RGBColor; 3] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115)];
const HEAD: i32 = 56;
const NAMES: i32 = 160;
const PANEL: i32 = 240;
const BAR: i32 = 13;
const ROW: i32 = 4 * BAR;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub(crate) fn draw(results: &Results, disk_memory: u32) -> anyhow::Result<String> {
    let rows = |figure: fn(&Figures) -> f64| {
        Vec::from_iter(results.cases.iter().map(|(_, all)| all.iter().map(figure).collect()))
    };
    let panels = [
        ("Million a second (more is better)", rows(|it| it.per_second / 1e6)),
        ("p99 of a step, ms", rows(|it| millis(it.p99))),
        ("Longest step, ms", rows(|it| millis(it.longest))),
        ("Bytes per open window", results.bytes_per_window.clone()),
    ];
    let size = (NAMES + PANEL * panels.len() as i32, HEAD + ROW * results.cases.len() as i32 + 20);
    let mut svg = String::new();
    let area =
        SVGBackend::with_string(&mut svg, (size.0 as u32, size.1 as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let title = format!("{} keys, {disk_memory} MB for the disk, log scales", results.keys);
    label(&area, &title, (12, 18), 19)?;
    for ((x, (_, name)), colour) in (NAMES + 3 * PANEL..).step_by(70).zip(BACKENDS).zip(COLOURS) {
        area.draw(&Rectangle::new([(x, 12), (x + BAR, 12 + BAR)], colour.filled()))?;
        label(&area, name, (x + BAR + 5, 19), 16)?;
    }
    for (top, (case, _)) in tops().zip(&results.cases) {
        label(&area, &case.to_string(), (12, top + 3 * BAR / 2), 16)?;
    }
    for (left, (title, rows)) in (NAMES..).step_by(PANEL as usize).zip(panels) {
        label(&area, title, (left, HEAD - 6), 16)?;
        panel(&area, left, &rows)?;
    }
    area.present()?;
    drop(area);
    Ok(svg)
}

fn tops() -> impl Iterator<Item = i32> {
    (HEAD + BAR..).step_by(ROW as usize)
}

/// The bars start at the power of ten below the smallest value.
fn panel(area: &Area<'_>, left: i32, rows: &[Vec<f64>]) -> anyhow::Result<()> {
    let logarithms = || rows.iter().flatten().map(|value| value.log10());
    let low = (logarithms().fold(f64::INFINITY, f64::min) - 0.1).floor();
    let high = logarithms().fold(low, f64::max);
    for (top, values) in tops().zip(rows) {
        for ((y, &value), colour) in (top..).step_by(BAR as usize).zip(values).zip(COLOURS) {
            let right =
                left + (f64::from(PANEL - 60) * (value.log10() - low) / (high - low)) as i32;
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
