use std::time::Duration;

/// A setting that no job can run with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A size, slide, gap, interval or count below 1.
    #[error("the {setting} must be positive, but is {value}")]
    NotPositive {
        /// The name of the setting.
        setting: &'static str,
        /// The value; milliseconds, if it is a length of time.
        value: i64,
    },
    /// A lateness or delay below 0.
    #[error("the {setting} must not be negative, but is {value}")]
    Negative {
        /// The name of the setting.
        setting: &'static str,
        /// The value in milliseconds.
        value: i64,
    },
    /// A duration with a fraction of a millisecond.
    #[error("the {setting} must be a whole number of milliseconds, but is {value:?}")]
    FractionOfMillisecond {
        /// The name of the setting.
        setting: &'static str,
        /// The value.
        value: Duration,
    },
    /// Sliding windows that overlap too much.
    #[error("each element would fall into {windows} windows, and the limit is {limit}")]
    TooManyWindows {
        /// The size divided by the slide.
        windows: i64,
        /// The most windows that are allowed.
        limit: i64,
    },
    /// Any other value that is outside its bounds.
    #[error("the {setting} must be {bounds}")]
    OutOfBounds {
        /// The name of the setting.
        setting: &'static str,
        /// The values that are allowed.
        bounds: &'static str,
    },
    /// Merging windows with a trigger, assembled at run time, whose `can_merge` is false.
    #[error("these windows merge, but the trigger cannot")]
    TriggerCannotMerge,
}

impl ConfigError {
    /// Returns `count`, or an error if it is 0.
    pub fn check_count(setting: &'static str, count: u64) -> Result<u64, Self> {
        if count == 0 { Err(Self::NotPositive { setting, value: 0 }) } else { Ok(count) }
    }
}
