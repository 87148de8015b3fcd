//! The chart as SVG.

use std::ops::Range;

use jiff::tz::TimeZone;
use plotters::prelude::*;
use transom_core::Timestamp;

use super::series::{Point, Series};
use super::{PlotShape, PlotSteps};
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
    let start = points().map(|point| point.window.start).min().unwrap_or(0);
    let end =
        points().map(|point| point.window.end).max().unwrap_or(0).max(start.saturating_add(1));
    let times = || points().map(|point| point.time);
    let all_times = [times().min().unwrap_or(0), times().max().unwrap_or(0)];
    let (low, high) = points()
        .fold((0.0_f64, 0.0_f64), |(low, high), it| (low.min(it.value), high.max(it.value)));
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
    // A span must be a pixel wide to show.
    let least_span = end.saturating_sub(start) / i64::from(SIZE.0) * 2;
    for (i, ((label, series), colour)) in series.iter().zip(COLOURS).enumerate() {
        let line = colour.stroke_width(if series.is_thinned { 1 } else { 2 });
        let place = |point: &Point| (point.time, point.value);
        if let PlotShape::Spans = series.shape {
            for &Point { window, value, .. } in &series.points {
                let ends = [window.start, window.end.max(window.start.saturating_add(least_span))];
                let corners = [(ends[0], value), (ends[1], 0.0)];
                chart.draw_series([Rectangle::new(corners, colour.mix(0.2).filled())])?;
                chart.draw_series(LineSeries::new(
                    ends.map(|it| (it, value)),
                    colour.stroke_width(3),
                ))?;
            }
        } else {
            for run in with_outer_zeros(series, all_times).chunk_by(|_, next| !next.follows_gap) {
                match run {
                    [alone] => chart.draw_series([Circle::new(place(alone), 3, colour.filled())]),
                    _ => chart.draw_series(LineSeries::new(run.iter().map(place), line)),
                }?;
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

/// The points of `series`. If its empty windows are zeros, they reach from the `first` time of any
/// series to the `last`.
fn with_outer_zeros(series: &Series, [first, last]: [Timestamp; 2]) -> Vec<Point> {
    let mut points = series.points.clone();
    if let PlotShape::Steps(steps @ PlotSteps { step, is_zero_when_empty: true, .. }) = series.shape
    {
        let (own_first, own_last) = (points[0], points[points.len() - 1]);
        let zeros = |from: Point, step, limit: Timestamp| {
            let is_far = steps.are_apart(from.time.min(limit), from.time.max(limit));
            let near = is_far.then(|| from.zero_at(step));
            near.into_iter()
                .chain((limit != from.time).then(|| Point { time: limit, ..from.zero_at(0) }))
        };
        points.splice(..0, zeros(own_first, -step, first).rev());
        points.extend(zeros(own_last, step, last));
    }
    points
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
