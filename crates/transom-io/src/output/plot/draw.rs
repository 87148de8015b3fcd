//! The chart as SVG.

use std::ops::Range;

use jiff::tz::TimeZone;
use plotters::prelude::*;
use transom_core::Timestamp;

use super::Point;
use super::series::Series;
use crate::TimeWriter;
use crate::time::DAY;

/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
pub(super) const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];
const SIZE: (u32, u32) = (1100, 520);
const LEGEND_WIDTH: u32 = 230;

/// Draws each of the `series` under its label.
pub(super) fn draw(
    svg: &mut String,
    title: &str,
    series: &[(String, Series)],
    zone: &TimeZone,
) -> Result<(), Box<dyn std::error::Error>> {
    let points = || series.iter().flat_map(|(_, series)| &series.points);
    let start = points().map(|(window, _)| window.start).min().unwrap_or(0);
    let end =
        points().map(|(window, _)| window.end).max().unwrap_or(0).max(start.saturating_add(1));
    let (low, high) =
        points().fold((0.0_f64, 0.0_f64), |(low, high), (_, y)| (low.min(*y), high.max(*y)));
    let (low, high) =
        (low.max(-1e300) * 1.05, if high > low { high.min(1e300) * 1.05 } else { 1.0 });
    let (ticks, shown) = ticks(start..end, zone);

    let page = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    page.fill(&WHITE)?;
    let has_legend = series.iter().any(|(label, _)| !label.is_empty());
    let (area, legend) =
        page.split_horizontally(SIZE.0 - if has_legend { LEGEND_WIDTH } else { 40 });
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 22))
        .margin(16)
        .x_label_area_size(48)
        .y_label_area_size(72)
        .build_cartesian_2d((start..end).with_key_points(ticks), low..high)?;
    let clock = std::cell::RefCell::new(TimeWriter::new(zone));
    let label = |time: &Timestamp| clock.borrow_mut().format(*time).replace('T', " ");
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(("sans-serif", 14))
        .x_desc(format!("from {} ({})", &label(&start)[..16], zone.iana_name().unwrap_or("UTC")))
        .x_label_formatter(&|time| label(time)[shown.clone()].to_owned())
        .y_label_formatter(&|value| short(*value))
        .draw()?;
    for (i, ((label, Series { points, is_thinned, .. }), colour)) in
        series.iter().zip(COLOURS).enumerate()
    {
        let middle = |(window, y): &Point| (window.start.midpoint(window.end), *y);
        let line = colour.stroke_width(2);
        if *is_thinned {
            chart.draw_series(LineSeries::new(points.iter().map(middle), colour))?;
        } else {
            // Neighbouring windows are joined. One that stands alone, as a session does, is a bar.
            for run in points.chunk_by(|a, b| b.0.start <= a.0.end) {
                if let [point @ (window, y)] = run {
                    chart.draw_series(LineSeries::new(
                        [(window.start, *y), (window.end, *y)],
                        line,
                    ))?;
                    chart.draw_series([Circle::new(middle(point), 2, colour.filled())])?;
                } else {
                    chart.draw_series(LineSeries::new(run.iter().map(middle), line))?;
                }
            }
        }
        if has_legend {
            let y = 64 + 24 * i as i32;
            legend.draw(&Rectangle::new([(4, y + 4), (20, y + 8)], colour.filled()))?;
            legend.draw(&Text::new(label.as_str(), (28, y), ("sans-serif", 15)))?;
        }
    }
    Ok(page.present()?)
}

/// Picks round times in `range` for the ticks. Also returns the byte range of a formatted time that
/// distinguishes them.
fn ticks(range: Range<Timestamp>, zone: &TimeZone) -> (Vec<Timestamp>, Range<usize>) {
    const SECONDS: [i64; 14] =
        [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200];
    let least = range.end.saturating_sub(range.start) / 8 + 1;
    let step = [1, 10, 100]
        .into_iter()
        .chain(SECONDS.map(|seconds| seconds * 1000))
        .find(|&step| step >= least);
    let step = step.unwrap_or((least / DAY + 1) * DAY);
    let offset =
        |time| i64::from(zone.to_offset(crate::time::nearest_instant(time)).seconds()) * 1000;
    let first =
        range.start.saturating_add(offset(range.start)).div_euclid(step).saturating_mul(step);
    let local = (0..10).map(|i| first.saturating_add(step.saturating_mul(i)));
    let ticks =
        local.map(|local| local.saturating_sub(offset(local.saturating_sub(offset(local)))));
    let shown = match step {
        ..1000 => 11..23,
        1000..60_000 => 11..19,
        60_000..DAY => 5..16,
        _ => 0..10,
    };
    (ticks.filter(|time| range.contains(time)).collect(), shown)
}

/// A value of an axis, in a few characters.
fn short(value: f64) -> String {
    let (value, suffix) = match value.abs() {
        0.0 => return "0".to_owned(),
        1e15.. | ..1e-4 => return format!("{value:.1e}"),
        1e12.. => (value / 1e12, "T"),
        1e9.. => (value / 1e9, "G"),
        1e6.. => (value / 1e6, "M"),
        1e4.. => (value / 1e3, "k"),
        _ => (value, ""),
    };
    format!("{value:.5}").trim_end_matches('0').trim_end_matches('.').to_owned() + suffix
}
