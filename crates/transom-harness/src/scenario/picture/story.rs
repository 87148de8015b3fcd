//! What the picture says: for each key its steps, and for each step a line for each window.

use std::collections::BTreeMap;

use transom_operator::Timing;
use transom_operator::observer::Callback;

use crate::Step;
use crate::scenario::explain::{Trace, What};
use crate::scenario::words::{timing_in_words, total_in_words};
use crate::scenario::{ScenarioError, Span};

/// The most lines in a picture.
const MAX_LINES: usize = 10_000;

/// One key, from its first element on.
#[derive(Default)]
pub(super) struct Story {
    pub(super) lines: Vec<Line>,
    pub(super) lives: Vec<Life>,
    /// The life of each window that is open.
    open: BTreeMap<Span, usize>,
}

/// What one step does to one window, or to none.
pub(super) struct Line {
    pub(super) step: usize,
    pub(super) window: Option<Span>,
    pub(super) mark: Mark,
    pub(super) deeds: Vec<String>,
    /// What it emits.
    pub(super) firing: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Nothing,
    Takes,
    Fires(Timing),
    Closes,
    Refuses,
}

/// The lines over which a window is open.
pub(super) struct Life {
    pub(super) window: Span,
    pub(super) first: usize,
    /// The line on which it closes or merges away.
    pub(super) last: Option<usize>,
}

pub(super) fn stories<'a>(trace: &'a Trace<'_>) -> Result<BTreeMap<&'a str, Story>, ScenarioError> {
    let (mut stories, mut lines) = (BTreeMap::<_, Story>::new(), 0);
    for (step, (call, effect)) in trace.scenario.steps.iter().zip(&trace.effects).enumerate() {
        let keys = match call {
            Step::Element(element, _) => vec![element.key.as_str()],
            _ => stories.keys().copied().collect(),
        };
        let before: usize =
            keys.iter().map(|&key| stories.entry(key).or_default().lines.len()).sum();
        for event in &effect.events {
            stories.entry(&event.key).or_default().tell(step, event.window, &event.what);
        }
        for key in keys {
            let story = stories.entry(key).or_default();
            if story.lines.last().is_none_or(|line| line.step != step) {
                let is_element = matches!(call, Step::Element(..));
                story
                    .begin(step, None, Mark::Nothing)
                    .deeds
                    .extend(is_element.then(|| "falls between windows".into()));
            }
            if let Some(line) = story.lines.last_mut().filter(|_| effect.late) {
                line.mark = Mark::Refuses;
                line.deeds.push("so the element is late".into());
            }
            lines += story.lines.len();
        }
        lines -= before;
        if lines > MAX_LINES {
            let (limit, what) = (MAX_LINES as u64, "lines in a picture");
            return Err(ScenarioError::TooLarge { step, limit, what });
        }
    }
    Ok(stories)
}

impl Story {
    fn tell(&mut self, step: usize, window: Span, what: &What) {
        match what {
            What::Expired => {
                self.begin(step, Some(window), Mark::Refuses).deeds.push("has expired".into())
            }
            What::Opened(_) => self.open(step, window, "opens".into()),
            What::Merged(sources) => {
                let deed = match sources.len() {
                    1 => "grows".to_owned(),
                    count => format!("merges {count} sessions"),
                };
                self.open(step, window, deed);
                sources.iter().for_each(|source| self.end(source));
            }
            What::Triggered(Callback::Element, _) => {
                let line = self.line(step, window, Mark::Takes);
                if line.deeds.is_empty() {
                    line.deeds.push("gets it".into());
                }
            }
            &What::Fired(timing, total) => {
                if self.line(step, window, Mark::Takes).firing.is_some() {
                    self.begin(step, Some(window), Mark::Takes);
                }
                let line = self.line(step, window, Mark::Takes);
                line.deeds.push(format!("fires {}", timing_in_words(timing)));
                (line.mark, line.firing) = (Mark::Fires(timing), Some(total_in_words(total)));
            }
            What::Purged => self.line(step, window, Mark::Nothing).deeds.push("purges".into()),
            What::Closed { unfired } => {
                let deed = if *unfired { "closes with unfired elements" } else { "closes" };
                self.line(step, window, Mark::Closes).deeds.push(deed.into());
                self.end(&window);
            }
            _ => {}
        }
    }

    fn begin(&mut self, step: usize, window: Option<Span>, mark: Mark) -> &mut Line {
        self.lines.push_mut(Line { step, window, mark, deeds: Vec::new(), firing: None })
    }

    /// The last line if it is about this step and window, or else a new one with `mark`.
    fn line(&mut self, step: usize, window: Span, mark: Mark) -> &mut Line {
        let last = self.lines.pop_if(|line| (line.step, line.window) == (step, Some(window)));
        match last {
            Some(line) => self.lines.push_mut(line),
            None => self.begin(step, Some(window), mark),
        }
    }

    fn open(&mut self, step: usize, window: Span, deed: String) {
        self.open.insert(window, self.lives.len());
        self.lives.push(Life { window, first: self.lines.len(), last: None });
        self.begin(step, Some(window), Mark::Takes).deeds.push(deed);
    }

    fn end(&mut self, window: &Span) {
        if let Some(life) = self.open.remove(window) {
            self.lives[life].last = Some(self.lines.len() - 1);
        }
    }
}
