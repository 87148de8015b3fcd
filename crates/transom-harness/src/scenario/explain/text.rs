//! Scenarios and their traces as text.

use std::fmt::{self, Display, Formatter};

use transom_core::TimeDomain;
use transom_operator::Timing;
use transom_operator::observer::Callback;

use super::{EventKind, StepTrace, Trace};
use crate::Step;
use crate::scenario::{EvictorSpec, Record, Scenario, Total, TriggerSpec, WindowKind, WindowSpec};

/// Escapes the characters in a user's text that a terminal would act on or that XML cannot hold.
pub(super) fn escape(text: &str) -> String {
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

impl Display for Trace<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Scenario { id, about, steps, .. } = self.scenario;
        writeln!(f, "{}: {}", escape(id), self.scenario.describe_job())?;
        about.iter().try_for_each(|about| writeln!(f, "{}", escape(about)))?;

        let events = self.steps.iter().flat_map(|step_trace| &step_trace.events);
        let width = events.map(|it| subject(&it.key, it.window).chars().count()).max().unwrap_or(0);
        for (index, (step, step_trace)) in steps.iter().zip(&self.steps).enumerate() {
            writeln!(f, "\nstep {index}: {}", describe_step(step))?;
            let mut previous = None;
            for event in &step_trace.events {
                let is_new = previous.replace((&event.key, event.window))
                    != Some((&event.key, event.window));
                let subject =
                    if is_new { subject(&event.key, event.window) } else { String::new() };
                writeln!(f, "  {subject:width$}  {}", event.kind)?;
            }
            remark(step, step_trace)
                .into_iter()
                .try_for_each(|remark| writeln!(f, "  {remark}"))?;
        }
        Ok(())
    }
}

fn subject(key: &str, window: impl Display) -> String {
    format!("{} {window}", escape(key))
}

/// A note on the step as a whole, such as that its element was late.
fn remark(step: &Step<Record>, step_trace: &StepTrace) -> Option<String> {
    match *step {
        _ if step_trace.late => Some("LATE: no window takes the element".to_owned()),
        Step::Watermark(time) if time < step_trace.now.event => {
            Some(format!("the watermark stays at {}", step_trace.now.event))
        }
        Step::Clock(time) if time < step_trace.now.processing => {
            Some(format!("the clock stays at {}", step_trace.now.processing))
        }
        _ if !step_trace.events.is_empty() => None,
        Step::Element(..) => Some("it falls between windows".to_owned()),
        _ => Some("nothing is due".to_owned()),
    }
}

fn describe_step(step: &Step<Record>) -> String {
    match step {
        Step::Element(element, _) => {
            format!("key {}, {}", escape(&element.key), describe_call(step))
        }
        _ => describe_call(step),
    }
}

/// Describes a step, leaving out its key.
pub(super) fn describe_call(step: &Step<Record>) -> String {
    match step {
        Step::Element(element, time) => format!("value {} at {time}", element.total.sum),
        Step::Watermark(time) => format!("watermark {time}"),
        Step::Clock(time) => format!("clock {time}"),
        Step::Finish => "end of input".to_owned(),
    }
}

pub(super) fn describe_timing(timing: Timing) -> &'static str {
    match timing {
        Timing::Early => "early",
        Timing::OnTime => "on time",
        Timing::Late => "late",
    }
}

pub(super) fn describe_total(total: Option<Total>) -> String {
    total.map_or_else(|| "nothing to emit".to_owned(), |total| total.to_string())
}

impl Display for EventKind {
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
                write!(f, "FIRES {}: {}", describe_timing(timing), describe_total(total))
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
    pub(super) fn describe_job(&self) -> String {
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
