//! Which timers are due when time moves. Windows and process functions follow the same rule.

use transom_core::{TimeDomain, Timestamp};
use transom_trigger::Environment;

/// A move of the watermark or the clock.
#[derive(Clone, Copy)]
pub(crate) enum TimeStep {
    /// See [`Operator::advance`](crate::Operator::advance).
    Advance(TimeDomain, Timestamp),
    /// See [`Operator::tick`](crate::Operator::tick).
    Tick(Timestamp),
}

impl TimeStep {
    /// The end of input moves the watermark, and then the clock, to the end of time.
    pub(crate) const END_OF_INPUT: [Self; 2] = [
        Self::Advance(TimeDomain::Event, Timestamp::MAX),
        Self::Advance(TimeDomain::Processing, Timestamp::MAX),
    ];

    /// Moves the time of `env`. Returns the domain, and the time up to which its timers are due.
    #[inline(always)]
    pub(crate) fn apply(self, env: &mut Environment) -> (TimeDomain, Timestamp) {
        let (domain, time, lag) = match self {
            Self::Advance(domain, time) => (domain, time, 0),
            Self::Tick(now) => (TimeDomain::Processing, now, 1),
        };
        env.advance(domain, time);
        (domain, env.now(domain) - lag)
    }
}
