use transom_core::{ConfigError, IntoMillis, Timestamp};

/// The watermark of one input whose timestamps are out of order by a bounded amount.
///
/// ```
/// use transom_operator::watermark::Disorder;
///
/// let mut input = Disorder::strict(10, 0)?;
/// assert!(input.admit(100));
/// assert!(input.admit(90));
/// assert!(!input.admit(89), "more than 10 behind the newest");
/// assert_eq!(input.watermark(), 88);
/// # Ok::<(), transom_core::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Disorder {
    newest: Timestamp,
    /// How far the watermark is behind `newest`.
    lag: u64,
    /// How far an element may be behind `newest` and still be admitted.
    tolerance: u64,
}

impl Disorder {
    /// Flink's rule: the watermark is `delay` and 1 ms behind the newest timestamp, and every
    /// element is admitted. Each window decides for itself whether an element is late, so results
    /// depend on how often the watermark is read.
    #[doc(alias = "forBoundedOutOfOrderness")]
    pub fn bounded(delay: impl IntoMillis) -> Result<Self, ConfigError> {
        let lag = delay.non_negative_millis("delay")?.unsigned_abs() + 1;
        Ok(Self { newest: Timestamp::MIN, lag, tolerance: u64::MAX })
    }

    /// An element is late as a whole if it is more than `delay` plus the job's allowed `lateness`
    /// behind the newest before it. The watermark trails by 2 ms more than `delay`, so no other
    /// element meets a closed window, even one that it only touches.
    ///
    /// Final results are then the batch answer on the admitted elements, however often the
    /// watermark is read. Prefer [`all_or_nothing`](crate::Windows::all_or_nothing) where it
    /// applies, which also takes the older elements whose windows are still open.
    pub fn strict(delay: impl IntoMillis, lateness: impl IntoMillis) -> Result<Self, ConfigError> {
        let delay = delay.non_negative_millis("delay")?.unsigned_abs();
        let lateness = lateness.non_negative_millis("allowed lateness")?.unsigned_abs();
        Ok(Self { newest: Timestamp::MIN, lag: delay + 2, tolerance: delay + lateness })
    }

    /// For input in any order: every element is admitted, and the watermark never moves.
    pub fn unbounded() -> Self {
        Self { newest: Timestamp::MIN, lag: u64::MAX, tolerance: u64::MAX }
    }

    /// Records an element's timestamp. If this returns false, the element is late: do not push it.
    #[inline]
    pub fn admit(&mut self, timestamp: Timestamp) -> bool {
        self.newest = self.newest.max(timestamp);
        self.newest.abs_diff(timestamp) <= self.tolerance
    }

    /// The watermark, to be applied after the elements admitted so far.
    #[inline]
    pub fn watermark(&self) -> Timestamp {
        self.newest.saturating_sub_unsigned(self.lag)
    }

    /// The newest timestamp so far, or [`Timestamp::MIN`].
    #[inline]
    pub fn newest(&self) -> Timestamp {
        self.newest
    }

    /// Advances to the job's `watermark`, which can pass this input's while this input is idle. An
    /// element that is late for the job is then late here too.
    pub fn catch_up(&mut self, watermark: Timestamp) {
        if watermark > self.watermark() {
            self.newest = watermark.saturating_add_unsigned(self.lag);
        }
    }
}
