use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};
use transom_trigger::EventTimeTrigger;

use crate::{OrderedAssigner, Session, WindowAssigner, kind};

/// [`Session`]s with a maximum length, an element that ends them, or both.
///
/// Where such a session ends depends on which element came first, so elements wait until the
/// watermark reaches them and are then applied in event-time order. An element at or behind the
/// watermark is late. There is no allowed lateness: delay the watermark instead.
#[derive(Clone, Copy, Debug)]
pub struct BoundedSession<F = ()> {
    pub(crate) gap: i64,
    max_length: i64,
    is_end: F,
}

/// Tells which elements end a session: a closure `Fn(&T) -> bool`, or `()` for none.
pub trait EndTest<T> {
    /// Whether `element` ends its session.
    fn is_end(&self, element: &T) -> bool;

    /// Whether any element could end a session.
    fn can_end(&self) -> bool {
        true
    }
}

impl<T> EndTest<T> for () {
    #[inline]
    fn is_end(&self, _: &T) -> bool {
        false
    }

    fn can_end(&self) -> bool {
        false
    }
}

impl<T, F: Fn(&T) -> bool> EndTest<T> for F {
    #[inline]
    fn is_end(&self, element: &T) -> bool {
        self(element)
    }
}

impl From<Session> for BoundedSession {
    fn from(Session { gap }: Session) -> Self {
        Self { gap, max_length: i64::MAX, is_end: () }
    }
}

impl<F> BoundedSession<F> {
    /// Ends a session at most `length` after its first element. An element at or after that time
    /// starts the next session.
    pub fn with_max_length(self, length: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { max_length: length.positive_millis("maximum length")?, ..self })
    }

    /// Ends a session with an element for which `is_end` is true: its time is the session's last
    /// moment. Other elements of that same time belong to the session too.
    pub fn ended_by<T, New: Fn(&T) -> bool>(self, is_end: New) -> BoundedSession<New> {
        BoundedSession { gap: self.gap, max_length: self.max_length, is_end }
    }

    #[inline]
    fn reaching<T>(&self, start: Timestamp, element: &T, time: Timestamp) -> TimeWindow
    where
        F: EndTest<T>,
    {
        let end = time.saturating_add(if self.is_end.is_end(element) { 1 } else { self.gap });
        TimeWindow::new(start, end.min(self.cap(start)))
    }

    #[inline]
    fn cap(&self, start: Timestamp) -> Timestamp {
        if self.max_length == i64::MAX { i64::MAX } else { start.saturating_add(self.max_length) }
    }
}

impl<T, F: EndTest<T>> WindowAssigner<T> for BoundedSession<F> {
    type Window = TimeWindow;
    type Kind = kind::Ordered;
    type DefaultTrigger = EventTimeTrigger;

    #[inline]
    fn assign_windows(&self, element: &T, time: Timestamp, mut assign: impl FnMut(TimeWindow)) {
        assign(self.reaching(time, element, time));
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        let ends = if self.is_end.can_end() { ", with an end" } else { "" };
        format!("BoundedSession({} ms, at most {} ms{ends})", self.gap, self.max_length)
    }
}

impl<T, F: EndTest<T>> OrderedAssigner<T> for BoundedSession<F> {
    #[inline]
    fn join(&self, newest: &TimeWindow, element: &T, time: Timestamp) -> Option<TimeWindow> {
        let joins = time <= newest.end && time < self.cap(newest.start);
        joins.then(|| self.reaching(newest.start, element, time))
    }

    fn join_out_of_order(&self, open: &TimeWindow, time: Timestamp) -> Option<TimeWindow> {
        let (start, own_end) = (open.start.min(time), time.saturating_add(self.gap));
        // If elements can end sessions, one that comes out of order could split a session that
        // later elements have joined.
        let joins = !self.is_end.can_end() && open.start <= own_end && time < open.end;
        joins.then(|| TimeWindow::new(start, open.end.max(own_end).min(self.cap(start))))
    }

    #[inline]
    fn seals(&self, element: &T) -> bool {
        self.is_end.is_end(element)
    }
}
