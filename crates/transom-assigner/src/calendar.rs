//! Windows on the clock and calendar of a time zone.
//!
//! ```
//! use transom_assigner::calendar::{Calendar, Period, TimeZone, jiff};
//!
//! let days = Calendar::tumbling(Period::Days(1), TimeZone::get("America/New_York")?)?;
//! let noon: jiff::Timestamp = "2024-03-10T12:00-04:00".parse()?;
//! let day = days.window_at(noon.as_millisecond());
//! assert_eq!(day.end - day.start, 23 * 3_600_000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A day, week, month or year starts the first time that the local clock reads its midnight or
//! later, so a skipped midnight starts the day at 01:00. Shorter windows start *each* time that the
//! clock reads a multiple of their length, so an hour that daylight saving repeats is two windows.
//! A window also starts where the clock jumps over a multiple, unless the jump is a whole number of
//! window lengths.

mod cells;
mod period;
mod slides;
mod sliding;
mod steps;
mod tumbling;
mod zone;

pub use jiff;
#[doc(no_inline)]
pub use jiff::tz::TimeZone;
pub use period::Period;
pub use sliding::SlidingCalendar;
pub use tumbling::Calendar;
pub use zone::rules_of;
