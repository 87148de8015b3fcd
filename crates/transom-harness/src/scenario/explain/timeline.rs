//! Drawing a trace as a timeline. Time runs to the right and steps run down. A window is a column
//! that extends while the window is open, and the watermark is a staircase that crosses it.

mod axis;
mod panel;

use std::collections::BTreeSet;
use std::ops::Range;

use svg::node::element::path::Data;
use svg::node::element::{Circle, Group, Path, Rectangle, TSpan, Text};
use svg::{Document, Node};
use transom_core::{TimeDomain, Timestamp};
use transom_operator::Timing;

use self::axis::Axis;
use self::panel::{Line, Mark, Panel, panels};
use super::Trace;
use super::text::{describe_call, describe_timing, escape};
use crate::Step;
use crate::scenario::{ScenarioError, ScenarioWindow, WindowKind};

const MARGIN: f64 = 24.0;
const PLOT_WIDTH: f64 = 460.0;
const LINE_HEIGHT: f64 = 30.0;
const BAR_HEIGHT: f64 = 18.0;
/// How much wider bold text is.
const BOLD: f64 = 1.1;
/// A title or a key with more characters is cut short.
const MAX_TITLE: usize = 140;
const MAX_KEY: usize = 30;

const INK: &str = "#1f2933";
const FAINT: &str = "#6b7785";
const RULE: &str = "#e4e8ed";
const WINDOW: &str = "#3b7dd8";
const OPEN: &str = "#bcd5f5";
const FRONTIER: &str = "#52606d";
const REFUSED: &str = "#d1342f";

fn colour(timing: Timing) -> &'static str {
    match timing {
        Timing::Early => "#b36b00",
        Timing::OnTime => "#17835a",
        Timing::Late => "#8250df",
    }
}

impl Trace<'_> {
    /// Draws the trace, with a panel for each key. A picture holds 10,000 lines at most.
    pub fn svg(&self) -> Result<String, ScenarioError> {
        let panels = panels(self)?;
        let lines = || panels.values().flat_map(|panel| &panel.lines);
        let labels = lines().map(|line| describe_call(&self.scenario.steps[line.step]));
        let left = MARGIN + 46.0 + labels.map(|label| width(&label)).fold(0.0, f64::max);
        let windows = lines().filter_map(|line| line.window?.0).flat_map(|it| [it.start, it.end]);
        let elements = lines().filter_map(|line| self.element_time(line.step));
        let axis = Axis::around(windows.chain(elements), left..left + PLOT_WIDTH);

        let mut canvas = Canvas { trace: self, axis, shapes: Group::new(), y: MARGIN, width: 0.0 };
        canvas.heading();
        panels.iter().for_each(|(key, panel)| canvas.panel(key, panel));
        canvas.legend(lines().map(|line| line.mark).collect());

        let (width, height) = ((canvas.width + MARGIN).ceil(), canvas.y + MARGIN);
        let paper =
            rectangle(0.5..width - 0.5, 0.5..height - 0.5, "#fff").set("rx", 8).set("stroke", RULE);
        let document = Document::new()
            .set("viewBox", (0, 0, width, height))
            .set("width", width)
            .set("height", height)
            .set("font-family", "Helvetica, Arial, sans-serif")
            .set("font-size", 13);
        Ok(format!("{}\n", document.add(paper).add(canvas.shapes)))
    }

    /// The domain of the horizontal axis.
    fn domain(&self) -> TimeDomain {
        let window = self.scenario.window;
        if window.kind == WindowKind::Global { TimeDomain::Event } else { window.domain }
    }

    /// The time that assigns a step's element to windows: its timestamp, or the clock.
    fn element_time(&self, step: usize) -> Option<Timestamp> {
        match (&self.scenario.steps[step], self.domain()) {
            (&Step::Element(_, time), TimeDomain::Event) => Some(time),
            (Step::Element(..), TimeDomain::Processing) => Some(self.steps[step].now.processing),
            _ => None,
        }
    }
}

/// The timeline that is being drawn.
struct Canvas<'a> {
    trace: &'a Trace<'a>,
    axis: Axis,
    shapes: Group,
    /// The bottom edge and the width of what has been drawn so far.
    y: f64,
    width: f64,
}

impl Canvas<'_> {
    fn heading(&mut self) {
        let scenario = self.trace.scenario;
        let title = truncate(scenario.about.as_ref().unwrap_or(&scenario.id), MAX_TITLE);
        let job = scenario.describe_job();
        self.width = MARGIN + (BOLD * 15.0 / 13.0 * width(&title)).max(width(&job));
        self.shapes.append(
            text(MARGIN, self.y + 8.0, title, INK).set("font-size", 15).set("font-weight", "bold"),
        );
        self.shapes.append(text(MARGIN, self.y + 30.0, job, FAINT));
        self.y += 40.0;
    }

    fn panel(&mut self, key: &str, panel: &Panel) {
        let plot = self.axis.pixels.clone();
        let top = self.y + 52.0;
        let bottom = top + LINE_HEIGHT * panel.lines.len() as f64;
        let middle = |line: usize| top + LINE_HEIGHT * (line as f64 + 0.5);

        self.shapes.append(
            text(MARGIN, top - 30.0, format!("key {}", truncate(key, MAX_KEY)), INK)
                .set("font-weight", "bold"),
        );
        let caption = format!("{} →", self.trace.domain());
        let caption = text(plot.start.midpoint(plot.end), top - 30.0, caption, FAINT);
        self.shapes.append(caption.set("font-size", 12).set("text-anchor", "middle"));
        let frontier = self.frontier(panel, top);
        let passed = frontier.clone().line_to((plot.start, bottom)).line_to((plot.start, top));
        self.shapes.append(Path::new().set("d", passed).set("fill", "#f1f3f5"));
        for tick in self.axis.ticks(width("0")) {
            let x = self.axis.x(tick);
            self.shapes.append(rectangle(x - 0.5..x + 0.5, top..bottom, RULE));
            let label = text(x, top - 12.0, tick.to_string(), FAINT).set("font-size", 12);
            self.shapes.append(label.set("text-anchor", "middle"));
        }
        for lifetime in &panel.lifetimes {
            let lasts = middle(lifetime.first)..lifetime.last.map_or(bottom, middle);
            self.shapes.append(
                rectangle(self.extent(lifetime.window), lasts, WINDOW).set("opacity", 0.13),
            );
        }
        for (index, line) in panel.lines.iter().enumerate() {
            line.window.inspect(|&it| self.bar(line.mark, self.extent(it), middle(index)));
        }
        self.shapes.append(stroke(frontier, FRONTIER).set("stroke-linejoin", "round"));
        for (index, line) in panel.lines.iter().enumerate() {
            if index == 0 || panel.lines[index - 1].step != line.step {
                self.label(line.step, middle(index));
            }
            self.line(line, middle(index));
        }
        self.y = bottom;
    }

    /// The path of the watermark or the clock. It moves just above the first line of the step that
    /// advances it.
    fn frontier(&self, panel: &Panel, top: f64) -> Data {
        let x_of = |line: &Line| self.axis.x(self.trace.steps[line.step].now[self.trace.domain()]);
        let (mut x, mut y) = (panel.lines.first().map_or(0.0, x_of), top);
        let mut path = Data::new().move_to((x, y));
        for next in panel.lines.iter().map(x_of) {
            if next != x {
                path = path.line_to((x, y)).line_to((next, y));
            }
            (x, y) = (next, y + LINE_HEIGHT);
        }
        path.line_to((x, y))
    }

    fn label(&mut self, step: usize, y: f64) {
        let call = &self.trace.scenario.steps[step];
        let ink = if matches!(call, Step::Element(..)) { INK } else { FAINT };
        let number = text(MARGIN + 16.0, y, step.to_string(), FAINT).set("font-size", 11);
        self.shapes.append(number.set("text-anchor", "end"));
        self.shapes.append(text(MARGIN + 26.0, y, describe_call(call), ink));
    }

    /// Draws a line's element and its text.
    fn line(&mut self, line: &Line, y: f64) {
        if let Some(time) = self.trace.element_time(line.step) {
            self.shapes.append(dot(self.axis.x(time), y, line.mark));
        }
        let ink = match line.mark {
            Mark::Firing(timing) => colour(timing),
            Mark::TooLate => REFUSED,
            Mark::Open => INK,
            Mark::Nothing | Mark::Cleanup => FAINT,
        };
        let window = line.window.map(|window| format!("{window} ")).unwrap_or_default();
        let colon = if line.firing.is_some() { ":" } else { "" };
        let words = format!("{window}{}{colon}", line.actions.join(", "));
        let (x, mut reach) = (self.axis.pixels.end + 20.0, width(&words));
        let mut note = text(x, y, words, ink);
        if let Some(firing) = &line.firing {
            note.append(TSpan::new(firing).set("dx", 4).set("font-weight", "bold"));
            reach += 4.0 + BOLD * width(firing);
        }
        self.width = self.width.max(x + reach);
        self.shapes.append(note);
    }

    fn bar(&mut self, mark: Mark, across: Range<f64>, y: f64) {
        let bar =
            |fill| rectangle(across.clone(), y - BAR_HEIGHT / 2.0..y + BAR_HEIGHT / 2.0, fill);
        self.shapes.append(match mark {
            Mark::Nothing => return,
            Mark::Open => bar(OPEN).set("rx", 4).set("stroke", WINDOW),
            Mark::Firing(timing) => bar(colour(timing)).set("rx", 4).set("stroke", colour(timing)),
            Mark::TooLate => {
                bar("none").set("rx", 4).set("stroke", REFUSED).set("stroke-dasharray", "3 3")
            }
            Mark::Cleanup => rectangle(across, y - 1.0..y + 1.0, WINDOW),
        });
    }

    /// Draws the legend for the marks that were used.
    fn legend(&mut self, marks: BTreeSet<Mark>) {
        let (mut x, y) = (MARGIN, self.y + 30.0);
        let frontier = if self.trace.domain() == TimeDomain::Event { "watermark" } else { "clock" };
        self.shapes.append(dot(x + 6.0, y, Mark::Open));
        self.entry(&mut x, 12.0, y, "element");
        let stair =
            Data::new().move_to((x, y - 8.0)).line_by((0, 8)).line_by((18, 0)).line_by((0, 8));
        self.shapes.append(stroke(stair, FRONTIER));
        self.entry(&mut x, 18.0, y, frontier);
        for mark in marks {
            let name = match mark {
                Mark::Nothing => continue,
                Mark::Open => "open window".to_owned(),
                Mark::Firing(timing) => {
                    format!("{} firing", describe_timing(timing).replace(' ', "-"))
                }
                Mark::Cleanup => "cleanup".to_owned(),
                Mark::TooLate => "too late".to_owned(),
            };
            self.bar(mark, x..x + 24.0, y);
            self.entry(&mut x, 24.0, y, &name);
        }
        self.y = y + 4.0;
    }

    /// Draws the name beside a symbol of the legend, and moves `x` past both.
    fn entry(&mut self, x: &mut f64, symbol: f64, y: f64, name: &str) {
        self.shapes.append(text(*x + symbol + 7.0, y, name, FAINT).set("font-size", 12));
        *x += symbol + width(name) + 24.0;
        self.width = self.width.max(*x).max(self.axis.pixels.end + 120.0);
    }

    fn extent(&self, window: ScenarioWindow) -> Range<f64> {
        window.0.map_or(self.axis.pixels.clone(), |window| {
            let start = self.axis.x(window.start);
            start..self.axis.x(window.end).max(start + 2.0)
        })
    }
}

/// Text whose middle is at the height `y`.
fn text(x: f64, y: f64, words: impl Into<String>, fill: &str) -> Text {
    Text::new(words).set("x", x).set("y", y + 4.5).set("fill", fill)
}

fn rectangle(across: Range<f64>, down: Range<f64>, fill: &str) -> Rectangle {
    Rectangle::new()
        .set("x", across.start)
        .set("y", down.start)
        .set("width", across.end - across.start)
        .set("height", down.end - down.start)
        .set("fill", fill)
}

fn stroke(path: Data, colour: &str) -> Path {
    Path::new().set("d", path).set("fill", "none").set("stroke", colour).set("stroke-width", 2)
}

fn dot(x: f64, y: f64, mark: Mark) -> Circle {
    let fill = if mark == Mark::TooLate { REFUSED } else { INK };
    let circle = Circle::new().set("cx", x).set("cy", y).set("r", 5.5).set("fill", fill);
    circle.set("stroke", "#fff").set("stroke-width", 1.5)
}

/// Estimates the width of `text` at the default font size. An SVG file cannot measure text.
fn width(text: &str) -> f64 {
    let of = |character| match character {
        ' ' | ',' | '.' | ':' | '(' | ')' | '[' | '-' | 'f' | 'i' | 'l' | 'r' | 't' => 4.0,
        'm' | 'w' | 'A'..='Z' => 10.0,
        '\u{1100}'.. => 13.0,
        _ => 7.4,
    };
    text.chars().map(of).sum::<f64>().round()
}

/// Escapes a user's text, and truncates it to `length` characters.
fn truncate(text: &str, length: usize) -> String {
    let text = escape(text);
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
