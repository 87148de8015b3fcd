use std::fmt;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use crate::ConfigError;

/// Milliseconds since 1970-01-01 00:00 UTC. Transom's arithmetic on them saturates.
pub type Timestamp = i64;

/// Which of the two kinds of time a window or timer follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum TimeDomain {
    /// The timestamps of elements. The watermark says how far event time has advanced.
    Event,
    /// The caller's clock.
    Processing,
}

impl TimeDomain {
    /// Both domains, event time first.
    pub const ALL: [Self; 2] = [Self::Event, Self::Processing];
}

impl fmt::Display for TimeDomain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Event => "event time",
            Self::Processing => "processing time",
        })
    }
}

/// One value for each [`TimeDomain`], indexed by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PerDomain<T> {
    /// The value for event time.
    pub event: T,
    /// The value for processing time.
    pub processing: T,
}

impl<T> PerDomain<T> {
    /// Computes the value of each domain.
    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(TimeDomain) -> T) -> Self {
        Self { event: value(TimeDomain::Event), processing: value(TimeDomain::Processing) }
    }
}

impl<T: Default> PerDomain<T> {
    /// `value` for `domain`, and the default for the other.
    #[inline(always)]
    pub fn only(domain: TimeDomain, value: T) -> Self {
        match domain {
            TimeDomain::Event => Self { event: value, processing: T::default() },
            TimeDomain::Processing => Self { event: T::default(), processing: value },
        }
    }
}

impl<T> Index<TimeDomain> for PerDomain<T> {
    type Output = T;

    #[inline]
    fn index(&self, domain: TimeDomain) -> &T {
        match domain {
            TimeDomain::Event => &self.event,
            TimeDomain::Processing => &self.processing,
        }
    }
}

impl<T> IndexMut<TimeDomain> for PerDomain<T> {
    #[inline]
    fn index_mut(&mut self, domain: TimeDomain) -> &mut T {
        match domain {
            TimeDomain::Event => &mut self.event,
            TimeDomain::Processing => &mut self.processing,
        }
    }
}

/// A length of time: a [`Duration`], or milliseconds as an `i64`.
///
/// Each method takes the name of the `setting` that the length is for, and puts it in its error.
pub trait IntoMillis: Sized {
    /// The length in milliseconds. One too long for an `i64` saturates; one with a fraction of a
    /// millisecond is refused, because rounding it would move every window.
    fn into_millis(self, setting: &'static str) -> Result<i64, ConfigError>;

    /// As [`into_millis`](Self::into_millis), for a length that must be at least 1 ms.
    #[inline]
    fn positive_millis(self, setting: &'static str) -> Result<i64, ConfigError> {
        match self.into_millis(setting)? {
            value @ ..=0 => Err(ConfigError::NotPositive { setting, value }),
            value => Ok(value),
        }
    }

    /// As [`into_millis`](Self::into_millis), for a length that must not be negative.
    fn non_negative_millis(self, setting: &'static str) -> Result<i64, ConfigError> {
        match self.into_millis(setting)? {
            value @ ..0 => Err(ConfigError::Negative { setting, value }),
            value => Ok(value),
        }
    }
}

impl IntoMillis for i64 {
    #[inline]
    fn into_millis(self, _: &'static str) -> Result<i64, ConfigError> {
        Ok(self)
    }
}

impl IntoMillis for Duration {
    #[inline]
    fn into_millis(self, setting: &'static str) -> Result<i64, ConfigError> {
        match i64::try_from(self.as_millis()) {
            Err(_) => Ok(i64::MAX),
            Ok(millis) if self.subsec_nanos().is_multiple_of(1_000_000) => Ok(millis),
            Ok(_) => Err(ConfigError::FractionOfMillisecond { setting, value: self }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_convert_exactly_or_not_at_all() {
        assert_eq!(Duration::from_mins(2).into_millis("size"), Ok(120_000));
        assert_eq!(Duration::MAX.into_millis("size"), Ok(i64::MAX));
        let value = Duration::from_micros(1500);
        let refused = ConfigError::FractionOfMillisecond { setting: "size", value };
        assert_eq!(value.into_millis("size"), Err(refused));
    }

    #[test]
    fn bounds_are_checked() {
        let setting = "gap";
        assert_eq!(0.positive_millis(setting), Err(ConfigError::NotPositive { setting, value: 0 }));
        assert_eq!(0.non_negative_millis(setting), Ok(0));
        let negative = ConfigError::Negative { setting, value: -1 };
        assert_eq!((-1).non_negative_millis(setting), Err(negative));
    }
}
