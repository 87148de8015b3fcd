//! Converts between text and the values that typed formats store as integers.
//!
//! Keys and the values of `first` and `last` pass through a job as text, whatever their type. A
//! typed input formats them as text, and a typed output parses that text without loss.

use std::io::Write;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::ColumnType;
use crate::time::{DAY, DAYS_IN_400_YEARS, midnight};
use crate::{DecimalMark, Number, TimeWriter, Total};

/// Writes booleans, numbers, dates and times of one type as text.
pub(crate) struct ValueFormatter {
    column_type: ColumnType,
    times: TimeWriter,
}

impl ValueFormatter {
    pub(crate) fn new(column_type: ColumnType) -> Self {
        Self { column_type, times: TimeWriter::new(&TimeZone::UTC) }
    }

    /// Appends the value that is stored as `units`.
    #[inline]
    pub(crate) fn write(&mut self, units: i128, out: &mut Vec<u8>) {
        match self.column_type {
            ColumnType::Boolean => _ = write!(out, "{}", units != 0),
            ColumnType::Date => {
                self.times.write((units as i64).saturating_mul(DAY), out);
                out.truncate(out.len() - "T00:00:00.000Z".len());
            }
            ColumnType::Time(_) => {
                let start = out.len();
                self.write_local_time(units, out);
                out.drain(start..start + "1970-01-01T".len());
            }
            ColumnType::Timestamp { is_utc, .. } => {
                self.write_local_time(units, out);
                out.extend(is_utc.then_some(b'Z'));
            }
            number => Total::from(Number::new(units, number.scale())).write(out),
        }
    }

    /// Digits beyond the millisecond are written only if one of them is not zero.
    fn write_local_time(&mut self, units: i128, out: &mut Vec<u8>) {
        let scale = self.column_type.scale();
        let millis = Number::new(units, scale).units_at(3).unwrap_or(0);
        self.times.write(millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64, out);
        out.pop();
        let digits = (scale - 3).max(0) as usize;
        let rest = units.rem_euclid(10_i128.pow(digits as u32));
        if rest > 0 {
            _ = write!(out, "{rest:0digits$}");
        }
    }
}

impl ColumnType {
    /// The number of decimal places in the stored integer. The whole unit is a second for times,
    /// and a day for dates.
    #[inline]
    pub(crate) fn scale(self) -> i16 {
        match self {
            Self::Decimal { scale, .. } => scale.into(),
            Self::Time(unit) | Self::Timestamp { unit, .. } => unit.places(),
            _ => 0,
        }
    }

    /// Formats a boolean, date or time for which [`Batch::number`](crate::Batch::number) returned
    /// `number`.
    pub fn spell(self, number: &Total) -> Vec<u8> {
        let mut text = Vec::new();
        let units = number.small().and_then(|number| number.units_at(self.scale()));
        units.inspect(|&units| ValueFormatter::new(self).write(units, &mut text));
        text
    }

    /// The integer that a [`ValueFormatter`] or a [`TimeWriter`] wrote as `text`.
    pub(crate) fn units(self, text: &str) -> Option<i128> {
        let scaled = |text: &str| {
            Number::parse(text.as_bytes(), DecimalMark::Point).ok()?.units_at(self.scale())
        };
        let second = || 10_i128.pow(self.scale() as u32);
        let time_of_day = |text: &str| {
            let (hour, rest) = text.split_once(':')?;
            let (minute, seconds) = rest.split_once(':')?;
            Some((scaled(hour)? * 60 + scaled(minute)?) * 60 + scaled(seconds)?)
        };
        match self {
            Self::Boolean => text.parse::<bool>().ok().map(i128::from),
            Self::Date => days(text).map(i128::from),
            Self::Time(_) => time_of_day(text),
            Self::Timestamp { .. } => {
                let (date, time) = text.trim_end_matches('Z').split_once('T')?;
                let (time, offset) = time.split_at(time.find(['+', '-']).unwrap_or(time.len()));
                let offset = match offset.split_at_checked(1) {
                    Some(("+", offset)) => time_of_day(&format!("{offset}:0"))?,
                    Some((_, offset)) => -time_of_day(&format!("{offset}:0"))?,
                    None => 0,
                };
                Some(i128::from(days(date)?) * 86_400 * second() + time_of_day(time)? - offset)
            }
            _ => scaled(text),
        }
    }
}

/// The days from 1970 to a date, whose year may be far beyond those that jiff knows.
fn days(date: &str) -> Option<i64> {
    let mut fields = date.rsplitn(3, '-');
    let (day, month) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let year: i64 = fields.next()?.parse().ok()?;
    let date = Date::new(year.rem_euclid(400) as i16, month, day).ok()?;
    year.div_euclid(400).checked_mul(DAYS_IN_400_YEARS)?.checked_add(midnight(date) / DAY)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::TimeUnit;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_reads_back_as_the_same_integer(bits in any::<i64>(), shift in 0..64_u32, is_utc in any::<bool>()) {
            let value = bits >> shift;
            let mut cases = vec![
                (ColumnType::Boolean, value & 1),
                (ColumnType::INT64, value),
                (ColumnType::Decimal { precision: 30, scale: 7 }, value),
                (ColumnType::Date, (value as i32).into()),
            ];
            for unit in [TimeUnit::Millis, TimeUnit::Micros, TimeUnit::Nanos] {
                cases.push((ColumnType::Timestamp { unit, is_utc }, value));
                cases.push((ColumnType::Time(unit), value.rem_euclid(86_400 * 10_i64.pow(unit.places() as u32))));
            }
            for (column_type, value) in cases {
                let mut text = Vec::new();
                ValueFormatter::new(column_type).write(value.into(), &mut text);
                prop_assert_eq!(column_type.units(str::from_utf8(&text)?), Some(value.into()), "{:?}", column_type);
            }
        }
    }
}
