use std::time::Duration;

/// A setting that no job can run with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A size, slide, gap, interval or count below 1.
    #[error("the {setting} must be positive, but is {value}")]
    NotPositive {
        /// What the value was given for.
        setting: &'static str,
        /// The value; milliseconds, if it is a length of time.
        value: i64,
    },
    /// A lateness or delay below 0.
    #[error("the {setting} must not be negative, but is {value}")]
    Negative {
        /// What the value was given for.
        setting: &'static str,
        /// The value in milliseconds.
        value: i64,
    },
    /// A duration finer than Transom's time.
    #[error("the {setting} must be a whole number of milliseconds, but is {value:?}")]
    FractionOfMillisecond {
        /// What the value was given for.
        setting: &'static str,
        /// The value.
        value: Duration,
    },
    /// Sliding windows that overlap too much.
    #[error("each element would fall into {windows} windows, and the limit is {limit}")]
    TooManyWindows {
        /// The size divided by the slide.
        windows: i64,
        /// The most that is allowed.
        limit: i64,
    },
    /// Any other value that is outside its bounds.
    #[error("the {setting} must be {bounds}")]
    OutOfBounds {
        /// What the value was given for.
        setting: &'static str,
        /// What it may be.
        bounds: &'static str,
    },
    /// Merging windows with a trigger, assembled at run time, whose `can_merge` is false.
    #[error("these windows merge, but the trigger cannot")]
    TriggerCannotMerge,
}

impl ConfigError {
    /// Passes on a `count` of at least 1, and refuses 0.
    pub fn check_count(setting: &'static str, count: u64) -> Result<u64, Self> {
        if count == 0 { Err(Self::NotPositive { setting, value: 0 }) } else { Ok(count) }
    }
}
