use std::collections::BTreeMap;

use transom_core::{PerDomain, TimeDomain, Timestamp};

/// What all windows of a job share: the time, the metrics, and a count of timers.
///
/// Only code that calls triggers needs it. Triggers see it through their context.
#[derive(Clone, Debug)]
pub struct Environment {
    pub(crate) now: PerDomain<Timestamp>,
    pub(crate) window_domain: TimeDomain,
    pub(crate) metrics: MetricGroup,
    pub(crate) timers: u64,
    pub(crate) timers_changed: bool,
}

impl Environment {
    /// Creates the environment for windows in `window_domain`. The watermark starts at the smallest
    /// time, and the clock at 0.
    pub fn new(window_domain: TimeDomain) -> Self {
        Self {
            now: PerDomain { event: Timestamp::MIN, processing: 0 },
            window_domain,
            metrics: MetricGroup::default(),
            timers: 0,
            timers_changed: false,
        }
    }

    /// The watermark or the clock.
    #[inline]
    pub fn now(&self, domain: TimeDomain) -> Timestamp {
        self.now[domain]
    }

    /// Moves the watermark or the clock forward. An earlier `time` changes nothing.
    #[inline]
    pub fn advance(&mut self, domain: TimeDomain, time: Timestamp) {
        self.now[domain] = self.now[domain].max(time);
    }

    /// Sets the watermark, even backwards, and returns the old one. The operator uses this to apply
    /// a held-back element as if the watermark had not passed it yet.
    #[inline]
    #[doc(hidden)]
    pub fn replace_watermark(&mut self, watermark: Timestamp) -> Timestamp {
        std::mem::replace(&mut self.now.event, watermark)
    }

    /// The counters that triggers have kept.
    pub fn metric_group(&self) -> &MetricGroup {
        &self.metrics
    }

    /// How many timers were set through a context and not deleted through one.
    pub fn timers(&self) -> u64 {
        self.timers
    }

    /// Adds the timer count and the counters of a snapshot.
    #[doc(hidden)]
    pub fn restore(&mut self, timers: u64, metrics: &MetricGroup) {
        self.timers += timers;
        metrics.counters().for_each(|(name, count)| self.metrics.add(name, count));
    }

    /// Whether a timer was set or deleted since the last call.
    #[inline]
    #[doc(hidden)]
    pub fn take_timers_changed(&mut self) -> bool {
        self.timers_changed && std::mem::take(&mut self.timers_changed)
    }
}

impl Default for Environment {
    fn default() -> Self {
        Self::new(TimeDomain::Event)
    }
}

/// Named counters that triggers keep and the job's owner reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MetricGroup(BTreeMap<String, u64>);

impl MetricGroup {
    /// Adds 1 to a counter.
    pub fn increment(&mut self, name: &str) {
        self.add(name, 1);
    }

    /// Adds `amount` to a counter.
    pub fn add(&mut self, name: &str, amount: u64) {
        match self.0.get_mut(name) {
            Some(count) => *count = count.saturating_add(amount),
            None => drop(self.0.insert(name.to_owned(), amount)),
        }
    }

    /// A counter's value; 0 if nothing was added to it.
    pub fn counter(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// All counters, in order of name.
    pub fn counters(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &count)| (name.as_str(), count))
    }
}
