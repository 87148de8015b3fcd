//! Lengths of time, as people write them.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span};

use crate::error::Invalid;

pub(crate) const DAY: i64 = 86_400_000;

/// The size or step of a window. Days and longer follow the calendar. It parses from text such as
/// `500ms`, `1h30m`, `1d`, `1w`, `1mo` or `1y`. Units may have capitals, but `1M` is refused as ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// A fixed length.
    Millis(i64),
    /// Days, from one local midnight to the next.
    Days(i64),
    /// Weeks, from Monday.
    Weeks(i64),
    /// Months of the calendar.
    Months(i64),
}

impl Length {
    /// About the length, with 30 days to a month.
    pub(crate) fn roughly(self) -> i64 {
        match self {
            Self::Millis(millis) => millis,
            Self::Days(days) => days * DAY,
            Self::Weeks(weeks) => weeks * 7 * DAY,
            Self::Months(months) => months * 30 * DAY,
        }
    }

    /// The length with 24 hours to a day.
    pub fn millis(self) -> Result<i64, Invalid> {
        match self {
            Self::Months(_) => {
                Err(Invalid::Syntax("months and years have no fixed length; give days".to_owned()))
            }
            _ => Ok(self.roughly()),
        }
    }
}

/// The text parses back to the same length. So a fixed length is never shown in days.
impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Millis(millis @ ..DAY) => f.write_str(&show_millis(millis)),
            Self::Millis(millis) if millis % 3_600_000 == 0 => write!(f, "{}h", millis / 3_600_000),
            Self::Millis(millis) => write!(f, "{millis}ms"),
            Self::Days(days) => write!(f, "{days}d"),
            Self::Weeks(weeks) => write!(f, "{weeks}w"),
            Self::Months(months) => write!(f, "{months}mo"),
        }
    }
}

impl FromStr for Length {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).map_err(Invalid::Syntax)
    }
}

impl Length {
    fn parse(text: &str) -> Result<Self, String> {
        let span = text.parse().or_else(|_| parse_in_any_case(text))?;
        let months = i64::from(span.get_years()) * 12 + i64::from(span.get_months());
        let (weeks, days) = (i64::from(span.get_weeks()), i64::from(span.get_days()));
        let clock = SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0));
        let clock = clock.map_err(|error| error.to_string())?;
        if clock.subsec_nanos() % 1_000_000 != 0 {
            return Err("time is counted in whole milliseconds".to_owned());
        }
        match (months, weeks, days, clock.as_millis() as i64) {
            (0, 0, 0, millis) => Ok(Self::Millis(millis)),
            (0, _, 0, 0) => Ok(Self::Weeks(weeks)),
            (0, _, _, 0) => Ok(Self::Days(weeks * 7 + days)),
            (0, _, _, millis) => Ok(Self::Millis((weeks * 7 + days) * DAY + millis)),
            (_, 0, 0, 0) => Ok(Self::Months(months)),
            _ => Err("months and years cannot be mixed with shorter units".to_owned()),
        }
    }
}

/// Reads units with capitals, unless other tools give them another meaning than the small letters.
fn parse_in_any_case(text: &str) -> Result<Span, &'static str> {
    let usage = "write a number and its unit, as in 500ms, 10s, 5m, 1h30m, 1d, 1w, 1mo or 1y";
    let span: Span = text.to_ascii_lowercase().parse().map_err(|_| usage)?;
    let has_unit = |unit| text.split(|c: char| !c.is_alphabetic()).any(|it| it == unit);
    // Months do not mix with hours or seconds, so `1H30M` is clear.
    let is_on_clock = span.get_hours() != 0 || span.get_seconds() != 0;
    if has_unit("M") && !is_on_clock {
        Err(
            "M means minutes in some tools and months in others; write m for minutes, or mo for months",
        )
    } else if has_unit("MS") && !is_on_clock {
        Err("MS means months in pandas; write ms for milliseconds, or mo for months")
    } else {
        Ok(span)
    }
}

/// A length that is not negative, as text such as `1h30m`.
pub fn show_millis(mut millis: i64) -> String {
    let mut text = String::new();
    for (unit, name) in [(DAY, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")] {
        if millis >= unit {
            text += &format!("{}{name}", millis / unit);
            millis %= unit;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn millis(text: &str) -> Option<i64> {
        Length::parse(text).ok()?.millis().ok()
    }

    #[test]
    fn each_unit_has_its_meaning() {
        let cases = [
            ("500ms", Length::Millis(500)),
            ("1h30m", Length::Millis(5_400_000)),
            ("1.5s", Length::Millis(1500)),
            ("24h", Length::Millis(DAY)),
            ("1d12h", Length::Millis(DAY * 3 / 2)),
            ("1d", Length::Days(1)),
            ("1w2d", Length::Days(9)),
            ("2w", Length::Weeks(2)),
            ("1y6mo", Length::Months(18)),
            ("1H30M", Length::Millis(5_400_000)),
            ("5Min", Length::Millis(300_000)),
            ("1D", Length::Days(1)),
            ("1Y6MO", Length::Months(18)),
            ("P1M", Length::Months(1)),
        ];
        for (text, length) in cases {
            assert_eq!(Length::parse(text), Ok(length), "{text}");
        }
        for text in
            ["", "10", "1M", "1MS", "1Y6M", "1D5M", "1us", "1mo1d", "99999999999999999999h", "1x"]
        {
            assert!(text.parse::<Length>().is_err(), "{text}");
        }
        assert!(millis("1mo").is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_shown_length_reads_back(length in prop_oneof![0..100_000_i64, 0..3_660_000 * DAY]) {
            prop_assert_eq!(millis(&show_millis(length)), Some(length));
        }

        #[test]
        fn a_shown_size_reads_back(millis in 0..3000 * DAY, unit in prop_oneof![Just(1), Just(DAY)]) {
            let size = Length::Millis(millis / unit * unit);
            prop_assert_eq!(Length::parse(&size.to_string()), Ok(size));
        }

        #[test]
        fn a_sign_negates_any_length(text in "([0-9]{1,19}(\\.[0-9]{1,4})?(y|mo|w|d|h|m|s|ms|us|x)){1,3}") {
            let negated = millis(&format!("-{text}")).map(|millis| -millis);
            prop_assert_eq!(negated, millis(&text));
        }
    }
}
