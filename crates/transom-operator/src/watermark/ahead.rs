use transom_core::{ConfigError, IntoMillis, Timestamp};

/// Keeps one far-future timestamp from making all later elements of its input late.
///
/// An element that is more than the limit ahead of the newest, or the very first, waits for the
/// next. If that one is as far ahead, time has really moved. If not, the waiting one is an outlier.
///
/// ```
/// use transom_operator::watermark::{AheadGuard, Verdict};
///
/// let (mut guard, mut outliers) = (AheadGuard::new(60)?, Vec::new());
/// for time in [0, 10, 999_999, 20, 5000, 5010] {
///     guard.offer((), time, |(), time, verdict| {
///         outliers.extend((verdict == Verdict::Outlier).then_some(time));
///     });
/// }
/// assert_eq!(outliers, [999_999]);
/// # Ok::<(), transom_core::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct AheadGuard<T> {
    limit: i64,
    newest: Option<Timestamp>,
    waiting: Option<(T, Timestamp)>,
}

/// What an [`AheadGuard`] makes of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may go on, and move the watermark.
    Plausible,
    /// It was far ahead, and the next element did not follow it there.
    Outlier,
}

impl<T> AheadGuard<T> {
    /// Doubts elements that are more than `limit` ahead. Make it well above the input's disorder.
    pub fn new(limit: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { limit: limit.non_negative_millis("limit")?, newest: None, waiting: None })
    }

    /// Takes the input's next element, and calls `decide` for each that is now decided, in order.
    #[inline]
    pub fn offer(
        &mut self,
        element: T,
        timestamp: Timestamp,
        mut decide: impl FnMut(T, Timestamp, Verdict),
    ) {
        if let Some((waiting, its_time)) = self.waiting.take() {
            // A real gap right after an outlier must not vouch for it.
            if self.is_ahead(timestamp) && its_time <= timestamp.saturating_add(self.limit) {
                self.newest = Some(its_time);
                decide(waiting, its_time, Verdict::Plausible);
            } else {
                decide(waiting, its_time, Verdict::Outlier);
            }
        }
        if self.is_ahead(timestamp) {
            self.waiting = Some((element, timestamp));
        } else {
            self.newest = self.newest.max(Some(timestamp));
            decide(element, timestamp, Verdict::Plausible);
        }
    }

    /// Takes the element that is still waiting when the input ends. It can make nothing late now.
    pub fn finish(&mut self) -> Option<(T, Timestamp)> {
        self.waiting.take()
    }

    /// The timestamp of the element that is waiting for the next.
    pub fn waiting(&self) -> Option<Timestamp> {
        self.waiting.as_ref().map(|(_, timestamp)| *timestamp)
    }

    /// Takes it as known from elsewhere that the input's time has reached `newest`, as it is after
    /// a restart. An element that is waiting goes on waiting.
    pub fn trust(&mut self, newest: Timestamp) {
        self.newest = self.newest.max(Some(newest));
    }

    #[inline]
    fn is_ahead(&self, timestamp: Timestamp) -> bool {
        self.newest.is_none_or(|newest| timestamp > newest.saturating_add(self.limit))
    }
}
