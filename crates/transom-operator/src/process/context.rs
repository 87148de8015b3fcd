use transom_core::{TimeDomain, Timestamp};
use transom_trigger::{MetricGroup, TriggerContext};

/// What a [`ProcessFunction`](super::ProcessFunction) can do in one call for one key `K`: read the
/// time, set and delete the key's timers, and emit values `V`.
#[doc(alias("TimerService", "OnTimerContext"))]
pub struct ProcessContext<'a, K, V: ?Sized> {
    pub(super) key: &'a K,
    pub(super) timestamp: Timestamp,
    pub(super) timers: TriggerContext<'a, ()>,
    pub(super) emit: &'a mut dyn FnMut(Timestamp, &V),
    /// The count of dropped timers. It is `None` if this call may set timers at the end of time.
    pub(super) dropped_timers: Option<&'a mut u64>,
}

impl<'a, K, V: ?Sized> ProcessContext<'a, K, V> {
    /// The key.
    #[inline]
    #[doc(alias = "getCurrentKey")]
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// The timestamp of the element, or the time of the event-time timer. For a processing-time
    /// timer, it is the first moment after the watermark.
    #[inline]
    pub fn timestamp(&self) -> Timestamp {
        self.timestamp
    }

    /// Emits a value at the [`timestamp`](Self::timestamp) of this call.
    ///
    /// If the watermark had reached that timestamp before the current push or advance, the result
    /// is marked [`Late`](crate::Timing::Late) and gets the first moment after that watermark, so
    /// that the next operator does not drop it.
    #[inline]
    #[doc(alias = "collect")]
    pub fn emit(&mut self, value: &V) {
        self.emit_at(self.timestamp, value);
    }

    /// As [`emit`](Self::emit), with a `timestamp` of your choice.
    #[inline]
    pub fn emit_at(&mut self, timestamp: Timestamp, value: &V) {
        (self.emit)(timestamp, value);
    }

    /// The watermark or the clock.
    #[inline]
    pub fn now(&self, domain: TimeDomain) -> Timestamp {
        self.timers.now(domain)
    }

    /// The watermark.
    #[inline]
    #[doc(alias = "currentWatermark")]
    pub fn current_watermark(&self) -> Timestamp {
        self.now(TimeDomain::Event)
    }

    /// The clock.
    #[inline]
    #[doc(alias = "currentProcessingTime")]
    pub fn current_processing_time(&self) -> Timestamp {
        self.now(TimeDomain::Processing)
    }

    /// Sets a timer for this key. A timer that is set twice runs once. A timer in the past runs at
    /// the next advance of its domain, or in the current advance if a timer of that domain set it.
    #[inline]
    pub fn register_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        match &mut self.dropped_timers {
            Some(dropped) if self.timers.now(domain) == Timestamp::MAX => **dropped += 1,
            _ => self.timers.register_timer(domain, time),
        }
    }

    /// Deletes this key's timer at `time`, if there is one.
    #[inline]
    pub fn delete_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        self.timers.delete_timer(domain, time);
    }

    /// [`register_timer`](Self::register_timer) in event time.
    #[inline]
    #[doc(alias = "registerEventTimeTimer")]
    pub fn register_event_time_timer(&mut self, time: Timestamp) {
        self.register_timer(TimeDomain::Event, time);
    }

    /// [`register_timer`](Self::register_timer) in processing time.
    #[inline]
    #[doc(alias = "registerProcessingTimeTimer")]
    pub fn register_processing_time_timer(&mut self, time: Timestamp) {
        self.register_timer(TimeDomain::Processing, time);
    }

    /// [`delete_timer`](Self::delete_timer) in event time.
    #[inline]
    #[doc(alias = "deleteEventTimeTimer")]
    pub fn delete_event_time_timer(&mut self, time: Timestamp) {
        self.delete_timer(TimeDomain::Event, time);
    }

    /// [`delete_timer`](Self::delete_timer) in processing time.
    #[inline]
    #[doc(alias = "deleteProcessingTimeTimer")]
    pub fn delete_processing_time_timer(&mut self, time: Timestamp) {
        self.delete_timer(TimeDomain::Processing, time);
    }

    /// Counters that the job's owner can read. They are shared by all keys.
    pub fn metric_group(&mut self) -> &mut MetricGroup {
        self.timers.metric_group()
    }
}
