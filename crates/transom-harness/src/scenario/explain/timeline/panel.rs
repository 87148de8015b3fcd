//! The contents of a timeline: a panel for each key, with a line for each step and window.

use std::collections::BTreeMap;

use transom_operator::Timing;
use transom_operator::observer::Callback;

use crate::Step;
use crate::scenario::explain::text::{describe_timing, describe_total};
use crate::scenario::explain::{EventKind, Trace};
use crate::scenario::{ScenarioError, ScenarioWindow};

/// The most lines in a picture.
const MAX_LINES: usize = 10_000;

/// The lines of one key, from its first element on.
#[derive(Default)]
pub(super) struct Panel {
    pub(super) lines: Vec<Line>,
    pub(super) lifetimes: Vec<Lifetime>,
    /// For each open window, its index in `lifetimes`.
    open: BTreeMap<ScenarioWindow, usize>,
}

/// What one step does to one window. `window` is `None` if the step affects no window.
pub(super) struct Line {
    pub(super) step: usize,
    pub(super) window: Option<ScenarioWindow>,
    pub(super) mark: Mark,
    pub(super) actions: Vec<String>,
    /// The value that the window emits, if it fires.
    pub(super) firing: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Nothing,
    Open,
    Firing(Timing),
    Cleanup,
    TooLate,
}

/// The lines over which a window is open.
pub(super) struct Lifetime {
    pub(super) window: ScenarioWindow,
    pub(super) first: usize,
    /// The line on which the window closes, or merges into another.
    pub(super) last: Option<usize>,
}

pub(super) fn panels<'a>(trace: &'a Trace<'_>) -> Result<BTreeMap<&'a str, Panel>, ScenarioError> {
    let (mut panels, mut lines) = (BTreeMap::<_, Panel>::new(), 0);
    for (step, (call, step_trace)) in trace.scenario.steps.iter().zip(&trace.steps).enumerate() {
        let keys = match call {
            Step::Element(element, _) => vec![element.key.as_str()],
            _ => panels.keys().copied().collect(),
        };
        let before: usize =
            keys.iter().map(|&key| panels.entry(key).or_default().lines.len()).sum();
        for event in &step_trace.events {
            panels.entry(&event.key).or_default().add_event(step, event.window, &event.kind);
        }
        for key in keys {
            let panel = panels.entry(key).or_default();
            if panel.lines.last().is_none_or(|line| line.step != step) {
                let is_element = matches!(call, Step::Element(..));
                panel
                    .begin(step, None, Mark::Nothing)
                    .actions
                    .extend(is_element.then(|| "falls between windows".into()));
            }
            if let Some(line) = panel.lines.last_mut().filter(|_| step_trace.late) {
                line.mark = Mark::TooLate;
                line.actions.push("so the element is late".into());
            }
            lines += panel.lines.len();
        }
        lines -= before;
        if lines > MAX_LINES {
            let (limit, what) = (MAX_LINES as u64, "lines in a picture");
            return Err(ScenarioError::TooLarge { step, limit, what });
        }
    }
    Ok(panels)
}

impl Panel {
    fn add_event(&mut self, step: usize, window: ScenarioWindow, kind: &EventKind) {
        match kind {
            EventKind::Expired => {
                self.begin(step, Some(window), Mark::TooLate).actions.push("has expired".into())
            }
            EventKind::Opened(_) => self.open(step, window, "opens".into()),
            EventKind::Merged(sources) => {
                let action = match sources.len() {
                    1 => "grows".to_owned(),
                    count => format!("merges {count} sessions"),
                };
                self.open(step, window, action);
                sources.iter().for_each(|source| self.end(source));
            }
            EventKind::Triggered(Callback::Element, _) => {
                let line = self.line(step, window, Mark::Open);
                if line.actions.is_empty() {
                    line.actions.push("gets it".into());
                }
            }
            &EventKind::Fired(timing, total) => {
                if self.line(step, window, Mark::Open).firing.is_some() {
                    self.begin(step, Some(window), Mark::Open);
                }
                let line = self.line(step, window, Mark::Open);
                line.actions.push(format!("fires {}", describe_timing(timing)));
                (line.mark, line.firing) = (Mark::Firing(timing), Some(describe_total(total)));
            }
            EventKind::Purged => {
                self.line(step, window, Mark::Nothing).actions.push("purges".into())
            }
            EventKind::Closed { unfired } => {
                let action = if *unfired { "closes with unfired elements" } else { "closes" };
                self.line(step, window, Mark::Cleanup).actions.push(action.into());
                self.end(&window);
            }
            _ => {}
        }
    }

    fn begin(&mut self, step: usize, window: Option<ScenarioWindow>, mark: Mark) -> &mut Line {
        self.lines.push_mut(Line { step, window, mark, actions: Vec::new(), firing: None })
    }

    /// The last line if it is about this step and window, or else a new one with `mark`.
    fn line(&mut self, step: usize, window: ScenarioWindow, mark: Mark) -> &mut Line {
        let last = self.lines.pop_if(|line| (line.step, line.window) == (step, Some(window)));
        match last {
            Some(line) => self.lines.push_mut(line),
            None => self.begin(step, Some(window), mark),
        }
    }

    fn open(&mut self, step: usize, window: ScenarioWindow, action: String) {
        self.open.insert(window, self.lifetimes.len());
        self.lifetimes.push(Lifetime { window, first: self.lines.len(), last: None });
        self.begin(step, Some(window), Mark::Open).actions.push(action);
    }

    fn end(&mut self, window: &ScenarioWindow) {
        if let Some(lifetime) = self.open.remove(window) {
            self.lifetimes[lifetime].last = Some(self.lines.len() - 1);
        }
    }
}
