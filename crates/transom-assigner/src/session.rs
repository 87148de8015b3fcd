use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};
use transom_trigger::EventTimeTrigger;

use crate::{MergingAssigner, WindowAssigner, kind};

/// Bursts of activity. Each element opens `[time, time + gap)`, and windows that overlap or touch
/// merge.
#[derive(Clone, Copy, Debug)]
#[doc(alias("EventTimeSessionWindows", "ProcessingTimeSessionWindows"))]
pub struct Session {
    pub(crate) gap: i64,
}

impl Session {
    /// Sessions that end after `gap` of silence.
    #[doc(alias = "withGap")]
    #[inline]
    pub fn new(gap: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { gap: gap.positive_millis("gap")? })
    }
}

impl<T> WindowAssigner<T> for Session {
    type Window = TimeWindow;
    type Kind = kind::Merging;
    type DefaultTrigger = EventTimeTrigger;

    #[inline(always)]
    fn assign_windows(&self, _: &T, time: Timestamp, mut assign: impl FnMut(TimeWindow)) {
        assign(TimeWindow::new(time, time.saturating_add(self.gap)));
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        format!("Session({} ms)", self.gap)
    }

    fn ends_in_order(&self) -> bool {
        true
    }
}

impl<T> MergingAssigner<T> for Session {
    #[inline]
    fn merge_windows(&self, a: &TimeWindow, b: &TimeWindow) -> Option<TimeWindow> {
        unite(a, b)
    }

    #[inline]
    fn prolong(&self, open: &TimeWindow, new: &TimeWindow) -> Option<TimeWindow> {
        prolong(open, new)
    }

    #[inline]
    fn fixed_gap(&self) -> Option<i64> {
        Some(self.gap)
    }
}

/// [`Session`]s in which each element brings its own gap.
///
/// Pushing an element whose gap is not positive is an error.
#[derive(Clone, Copy, Debug)]
#[doc(alias("DynamicEventTimeSessionWindows", "withDynamicGap"))]
pub struct DynamicSession<F> {
    gap_of: F,
}

impl<F> DynamicSession<F> {
    /// Sessions in which `gap_of(element)` of silence may follow each element.
    pub fn new<T, G: IntoMillis>(gap_of: F) -> Self
    where
        F: Fn(&T) -> G,
    {
        Self { gap_of }
    }
}

impl<T, G: IntoMillis, F: Fn(&T) -> G> WindowAssigner<T> for DynamicSession<F> {
    type Window = TimeWindow;
    type Kind = kind::Merging;
    type DefaultTrigger = EventTimeTrigger;

    #[inline(always)]
    fn assign_windows(&self, element: &T, time: Timestamp, assign: impl FnMut(TimeWindow)) {
        if let Ok(session) = Session::new((self.gap_of)(element)) {
            session.assign_windows(element, time, assign);
        }
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn ends_in_order(&self) -> bool {
        true
    }

    #[inline]
    fn check(&self, element: &T) -> Result<(), ConfigError> {
        Session::new((self.gap_of)(element)).map(drop)
    }

    fn describe(&self) -> String {
        "DynamicSession".to_owned()
    }
}

impl<T, G: IntoMillis, F: Fn(&T) -> G> MergingAssigner<T> for DynamicSession<F> {
    #[inline]
    fn merge_windows(&self, a: &TimeWindow, b: &TimeWindow) -> Option<TimeWindow> {
        unite(a, b)
    }

    #[inline]
    fn prolong(&self, open: &TimeWindow, new: &TimeWindow) -> Option<TimeWindow> {
        prolong(open, new)
    }
}

#[inline]
fn unite(a: &TimeWindow, b: &TimeWindow) -> Option<TimeWindow> {
    a.intersects(b).then(|| a.cover(b))
}

#[inline]
fn prolong(open: &TimeWindow, new: &TimeWindow) -> Option<TimeWindow> {
    // One unsigned comparison tests that `new` starts within `open` or at its end.
    let starts_within = new.start.wrapping_sub(open.start).cast_unsigned()
        <= open.end.wrapping_sub(open.start).cast_unsigned();
    starts_within.then(|| TimeWindow::new(open.start, open.end.max(new.end)))
}
