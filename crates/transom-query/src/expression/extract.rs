//! `extract`: a part of a time, on the clock of the job's zone.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use strum::{EnumString, VariantNames};
use transom_io::{Number, Numbers};

use super::{Type, Values, time_of};

/// The parts count as in DuckDB: `dow` from 0 for Sunday, and `millisecond` within the minute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum DatePart {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    #[strum(to_string = "dow", serialize = "dayofweek", serialize = "weekday")]
    Dow,
    Isodow,
    #[strum(to_string = "doy", serialize = "dayofyear")]
    Doy,
    Isoyear,
    Hour,
    Minute,
    Second,
    Millisecond,
    Epoch,
}

impl DatePart {
    pub(super) fn named(name: &str) -> Result<Self, String> {
        let part = name.parse().or_else(|_| name.trim_end_matches(['s', 'S']).parse());
        part.map_err(|_| format!("a time has no {name}; it has {}", Self::VARIANTS.join(", ")))
    }

    pub(super) fn ty(self) -> Type {
        if self == Self::Epoch { Type::NUMBER } else { Type::INTEGER }
    }

    pub(super) fn extract<'a>(self, times: &Numbers, zone: &TimeZone) -> Values<'a> {
        if self == Self::Epoch {
            return Values::exact(times.clone());
        }
        // No zone changes its offset within a second, and neighbouring rows often share theirs.
        let mut last = None;
        let part = |time: Option<Number>| {
            let time = time_of(time?);
            let second = time.div_euclid(1000);
            let part = match last {
                Some((known, part)) if known == second => part,
                _ => self.of(zone.to_datetime(jiff::Timestamp::from_second(second).ok()?)),
            };
            last = Some((second, part));
            Some(part + if self == Self::Millisecond { time.rem_euclid(1000) } else { 0 })
        };
        Values::exact(Numbers::integers(times.iter().map(part)))
    }

    fn of(self, time: DateTime) -> i64 {
        match self {
            Self::Year => time.year().into(),
            Self::Quarter => ((time.month() + 2) / 3).into(),
            Self::Month => time.month().into(),
            Self::Week => time.iso_week_date().week().into(),
            Self::Day => time.day().into(),
            Self::Dow => time.weekday().to_sunday_zero_offset().into(),
            Self::Isodow => time.weekday().to_monday_one_offset().into(),
            Self::Doy => time.day_of_year().into(),
            Self::Isoyear => time.iso_week_date().year().into(),
            Self::Hour => time.hour().into(),
            Self::Minute => time.minute().into(),
            Self::Second => time.second().into(),
            Self::Millisecond => i64::from(time.second()) * 1000,
            Self::Epoch => unreachable!("it does not depend on the zone"),
        }
    }
}
