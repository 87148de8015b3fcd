//! The fields of a scenario.

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use transom_core::{TimeDomain, Timestamp};

use super::Record;
use crate::Step;

/// A window job that counts and sums values by key, and a script for it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scenario: an object with `window` and `steps`")]
pub struct Scenario {
    /// The scenario's name. If it has none, [`read`](super::read) names it after its line.
    #[serde(default)]
    pub id: String,
    /// A description of the scenario.
    pub about: Option<String>,
    /// The assigner.
    pub window: WindowSpec,
    /// The trigger, unless it is the assigner's default.
    pub trigger: Option<TriggerSpec>,
    /// The evictor, if there is one.
    pub evictor: Option<EvictorSpec>,
    /// The allowed lateness.
    #[serde(default)]
    pub lateness: i64,
    /// How windows keep their contents.
    #[serde(default)]
    pub function: Function,
    /// The script. Nothing is flushed at its end.
    #[serde(deserialize_with = "steps")]
    pub steps: Vec<Step<Record>>,
    #[serde(default, rename = "expect")]
    _expect: IgnoredAny,
}

/// A scenario's assigner.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a window: an object with a `type`")]
pub struct WindowSpec {
    /// Which assigner.
    #[serde(rename = "type")]
    pub kind: WindowKind,
    /// For tumbling and sliding windows.
    pub size: Option<i64>,
    /// For sliding windows.
    pub slide: Option<i64>,
    /// For tumbling and sliding windows.
    #[serde(default)]
    pub offset: i64,
    /// For sessions.
    pub gap: Option<i64>,
    /// The time domain. The global window ignores it.
    #[serde(default = "event_time", with = "Domain")]
    pub domain: TimeDomain,
}

impl Default for WindowSpec {
    fn default() -> Self {
        let (kind, domain) = (WindowKind::Global, TimeDomain::Event);
        Self { kind, size: None, slide: None, offset: 0, gap: None, domain }
    }
}

#[derive(Deserialize)]
#[serde(remote = "TimeDomain", rename_all = "snake_case")]
enum Domain {
    Event,
    Processing,
}

fn event_time() -> TimeDomain {
    TimeDomain::Event
}

/// The `type` of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant is the assigner of that name")]
pub enum WindowKind {
    Tumbling,
    Sliding,
    Session,
    DynamicSession,
    Global,
}

impl WindowKind {
    /// Whether these windows merge.
    pub fn merges(self) -> bool {
        matches!(self, Self::Session | Self::DynamicSession)
    }
}

/// A scenario's trigger. Delta is the absolute difference of values.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[serde(expecting = "a trigger: an object with a `type`")]
#[expect(missing_docs, reason = "each variant is the trigger of that name, with its settings")]
pub enum TriggerSpec {
    EventTime,
    ProcessingTime,
    Never,
    Count {
        count: u64,
    },
    Purging {
        inner: Box<Self>,
    },
    ContinuousEventTime {
        interval: i64,
    },
    ContinuousProcessingTime {
        interval: i64,
    },
    Delta {
        threshold: f64,
    },
    ProcessingTimeout {
        inner: Box<Self>,
        timeout: i64,
        #[serde(default)]
        reset_on_element: bool,
        #[serde(default = "yes")]
        clear_on_timeout: bool,
    },
}

fn yes() -> bool {
    true
}

/// A scenario's evictor. With `after`, it runs after the window function.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[serde(expecting = "an evictor: an object with a `type`")]
#[expect(missing_docs, reason = "each variant is the evictor of that name, with its settings")]
pub enum EvictorSpec {
    Count {
        count: u64,
        #[serde(default)]
        after: bool,
    },
    Time {
        size: i64,
        #[serde(default)]
        after: bool,
    },
    Delta {
        threshold: f64,
        #[serde(default)]
        after: bool,
    },
}

/// How a scenario's windows compute their count and sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// With an order-free aggregate.
    #[default]
    Aggregate,
    /// With an order-free reduce function.
    Reduce,
    /// By keeping all elements.
    Process,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a step: an element, a watermark or a clock")]
struct StepFields {
    key: Option<String>,
    time: Option<Timestamp>,
    value: Option<i64>,
    gap: Option<i64>,
    watermark: Option<Timestamp>,
    clock: Option<Timestamp>,
}

impl StepFields {
    fn into_step(self) -> Option<Step<Record>> {
        match (self.key, self.time, self.value, self.watermark, self.clock) {
            (Some(key), Some(time), Some(value), None, None) => {
                let gap = self.gap.unwrap_or(0);
                Some(Step::Element(Record { gap, ..Record::new(key, value) }, time))
            }
            (None, None, None, Some(time), None) => Some(Step::Watermark(time)),
            (None, None, None, None, Some(time)) => Some(Step::Clock(time)),
            _ => None,
        }
    }
}

fn steps<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step<Record>>, D::Error> {
    let needs = "`key`, `time` and `value`, or just `watermark`, or just `clock`";
    let step = |(index, fields): (usize, StepFields)| {
        fields.into_step().ok_or_else(|| Error::custom(format!("step {index} must have {needs}")))
    };
    Vec::deserialize(deserializer)?.into_iter().enumerate().map(step).collect()
}
