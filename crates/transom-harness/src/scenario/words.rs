//! Scenarios and their traces in words.

use std::fmt::{self, Display, Formatter};

use transom_core::TimeDomain;
use transom_operator::Timing;
use transom_operator::observer::Callback;

use super::explain::{Effect, Trace, What};
use super::{EvictorSpec, Scenario, Tally, Total, TriggerSpec, WindowKind, WindowSpec};
use crate::Step;

/// A user's text, with escapes for whatever a terminal would act on or XML cannot hold.
pub(super) fn printable(text: &str) -> String {
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

impl Display for Trace<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Scenario { id, about, steps, .. } = self.scenario;
        writeln!(f, "{}: {}", printable(id), self.scenario.job_in_words())?;
        about.iter().try_for_each(|about| writeln!(f, "{}", printable(about)))?;

        let events = self.effects.iter().flat_map(|effect| &effect.events);
        let width = events.map(|it| subject(&it.key, it.window).chars().count()).max().unwrap_or(0);
        for (index, (step, effect)) in steps.iter().zip(&self.effects).enumerate() {
            writeln!(f, "\nstep {index}: {}", step_in_words(step))?;
            let mut previous = None;
            for event in &effect.events {
                let is_new = previous.replace((&event.key, event.window))
                    != Some((&event.key, event.window));
                let subject =
                    if is_new { subject(&event.key, event.window) } else { String::new() };
                writeln!(f, "  {subject:width$}  {}", event.what)?;
            }
            remark(step, effect).into_iter().try_for_each(|remark| writeln!(f, "  {remark}"))?;
        }
        Ok(())
    }
}

fn subject(key: &str, window: impl Display) -> String {
    format!("{} {window}", printable(key))
}

/// What a step did that is about no window.
fn remark(step: &Step<Tally>, effect: &Effect) -> Option<String> {
    match *step {
        _ if effect.late => Some("LATE: no window takes the element".to_owned()),
        Step::Watermark(time) if time < effect.now.event => {
            Some(format!("the watermark stays at {}", effect.now.event))
        }
        Step::Clock(time) if time < effect.now.processing => {
            Some(format!("the clock stays at {}", effect.now.processing))
        }
        _ if !effect.events.is_empty() => None,
        Step::Element(..) => Some("it falls between windows".to_owned()),
        _ => Some("nothing is due".to_owned()),
    }
}

fn step_in_words(step: &Step<Tally>) -> String {
    match step {
        Step::Element(element, _) => {
            format!("key {}, {}", printable(&element.key), call_in_words(step))
        }
        _ => call_in_words(step),
    }
}

/// A step without its key.
pub(super) fn call_in_words(step: &Step<Tally>) -> String {
    match step {
        Step::Element(element, time) => format!("value {} at {time}", element.total.sum),
        Step::Watermark(time) => format!("watermark {time}"),
        Step::Clock(time) => format!("clock {time}"),
        Step::Finish => "end of input".to_owned(),
    }
}

pub(super) fn timing_in_words(timing: Timing) -> &'static str {
    match timing {
        Timing::Early => "early",
        Timing::OnTime => "on time",
        Timing::Late => "late",
    }
}

pub(super) fn total_in_words(total: Option<Total>) -> String {
    total.map_or_else(|| "nothing to emit".to_owned(), |total| total.to_string())
}

impl Display for What {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Assigned => write!(f, "assigned"),
            Self::Expired => write!(f, "skipped: the watermark has reached its cleanup time"),
            Self::Opened(None) => write!(f, "opens"),
            Self::Opened(Some(cleanup)) => write!(f, "opens, to be cleaned up at {cleanup}"),
            Self::Merged(sources) => {
                let verb = if sources.len() == 1 { "grows from" } else { "merges" };
                let sources = Vec::from_iter(sources.iter().map(ToString::to_string));
                write!(f, "{verb} {}", sources.join(" and "))
            }
            Self::Triggered(callback, result) => match callback {
                Callback::Element => write!(f, "on_element -> {result:?}"),
                Callback::Timer(TimeDomain::Event, at) => {
                    write!(f, "on_event_time({at}) -> {result:?}")
                }
                Callback::Timer(TimeDomain::Processing, at) => {
                    write!(f, "on_processing_time({at}) -> {result:?}")
                }
                Callback::Close => write!(f, "on_close -> {result:?}"),
                Callback::Merge => write!(f, "on_merge"),
                Callback::Clear => write!(f, "clear"),
            },
            Self::TimerSet(domain, time) => write!(f, "  sets a timer at {time} in {domain}"),
            Self::TimerDeleted(domain, time) => {
                write!(f, "  deletes the timer at {time} in {domain}")
            }
            &Self::Fired(timing, total) => {
                write!(f, "FIRES {}: {}", timing_in_words(timing), total_in_words(total))
            }
            Self::Purged => write!(f, "purged"),
            Self::Closed { unfired: false } => write!(f, "cleaned up"),
            Self::Closed { unfired: true } => {
                write!(f, "cleaned up, with elements that never fired")
            }
        }
    }
}

impl Scenario {
    pub(super) fn job_in_words(&self) -> String {
        let parts = [
            Some(self.window.to_string()),
            (self.lateness != 0).then(|| format!("allowed lateness {}", self.lateness)),
            self.trigger.as_ref().map(|trigger| format!("trigger {trigger}")),
            self.evictor.map(|evictor| format!("evictor {evictor}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}

impl Display for WindowSpec {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [size, slide, gap] = [self.size, self.slide, self.gap].map(Option::unwrap_or_default);
        match self.kind {
            WindowKind::Tumbling => write!(f, "tumbling windows of {size}"),
            WindowKind::Sliding => write!(f, "sliding windows of {size} every {slide}"),
            WindowKind::Session => write!(f, "sessions with a gap of {gap}"),
            WindowKind::DynamicSession => write!(f, "sessions with each element's gap"),
            WindowKind::Global => return write!(f, "the global window"),
        }?;
        if self.offset != 0 && !self.kind.merges() {
            write!(f, ", offset {},", self.offset)?;
        }
        write!(f, " in {}", self.domain)
    }
}

impl Display for TriggerSpec {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::EventTime => write!(f, "event_time"),
            Self::ProcessingTime => write!(f, "processing_time"),
            Self::Never => write!(f, "never"),
            Self::Count { count } => write!(f, "count({count})"),
            Self::Purging { inner } => write!(f, "purging({inner})"),
            Self::ContinuousEventTime { interval } => {
                write!(f, "continuous_event_time({interval})")
            }
            Self::ContinuousProcessingTime { interval } => {
                write!(f, "continuous_processing_time({interval})")
            }
            Self::Delta { threshold } => write!(f, "delta({threshold})"),
            Self::ProcessingTimeout { inner, timeout, reset_on_element, clear_on_timeout } => {
                let reset = if *reset_on_element { ", reset on element" } else { "" };
                let clear = if *clear_on_timeout { "" } else { ", not cleared" };
                write!(f, "processing_timeout({inner}, {timeout}{reset}{clear})")
            }
        }
    }
}

impl Display for EvictorSpec {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (call, after) = match *self {
            Self::Count { count, after } => (format!("count({count})"), after),
            Self::Time { size, after } => (format!("time({size})"), after),
            Self::Delta { threshold, after } => (format!("delta({threshold})"), after),
        };
        write!(f, "{call}{}", if after { " after the function" } else { "" })
    }
}
