use transom_core::{ConfigError, IntoMillis, Timestamp};

/// Keeps one far-future timestamp from making all later elements of its input late.
///
/// The very first element, and any element that is more than the limit ahead of the newest, waits
/// for the next element. If that one is far ahead too, time has really moved. If not, the waiting
/// element is an outlier.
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

/// An [`AheadGuard`]'s decision on an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The element may move the watermark.
    Plausible,
    /// The element was far ahead, and the next element did not confirm the jump.
    Outlier,
}

impl<T> AheadGuard<T> {
    /// A guard that holds back elements more than `limit` ahead. Choose a limit well above the
    /// input's disorder.
    pub fn new(limit: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { limit: limit.non_negative_millis("limit")?, newest: None, waiting: None })
    }

    /// Takes the input's next element, and calls `decide` for each element that is now decided, in
    /// order.
    #[inline]
    pub fn offer(
        &mut self,
        element: T,
        timestamp: Timestamp,
        mut decide: impl FnMut(T, Timestamp, Verdict),
    ) {
        if let Some((waiting, its_time)) = self.waiting.take() {
            // An element confirms the waiting one only if it is not far behind it. Otherwise a real
            // gap right after an outlier would confirm the outlier.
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

    /// Returns the element that is still waiting when the input ends. It can no longer make others
    /// late.
    pub fn finish(&mut self) -> Option<(T, Timestamp)> {
        self.waiting.take()
    }

    /// The timestamp of the element that is waiting for the next.
    pub fn waiting(&self) -> Option<Timestamp> {
        self.waiting.as_ref().map(|(_, timestamp)| *timestamp)
    }

    /// Tells the guard that the input's time has reached `newest`, for example after a restart. A
    /// waiting element goes on waiting.
    pub fn trust(&mut self, newest: Timestamp) {
        self.newest = self.newest.max(Some(newest));
    }

    #[inline]
    fn is_ahead(&self, timestamp: Timestamp) -> bool {
        self.newest.is_none_or(|newest| timestamp > newest.saturating_add(self.limit))
    }
}
