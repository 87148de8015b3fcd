use jiff::SignedDuration;
use jiff::tz::TimeZone;
use transom_core::Timestamp;

use super::{DAY, DAYS_IN_400_YEARS, EPOCH, nearest_instant};

/// Writes times as RFC 3339 with milliseconds, on a zone's clock.
///
/// A year that RFC 3339 cannot write, such as the end of a window in 9999, takes ISO 8601's
/// expanded form, `+010000`.
#[derive(Clone, Debug)]
pub struct TimeWriter {
    /// The time zone, or `None` for UTC.
    zone: Option<TimeZone>,
    day: i64,
    date: Vec<u8>,
    /// The minute on the zone's clock that was last written, and the zone's offset in minutes.
    minute: Option<(i64, Option<i32>)>,
    /// The text of a time in that minute, followed by padding.
    text: [u8; LONGEST],
    length: usize,
}

/// The most bytes of a time, whose year may have nine digits.
const LONGEST: usize = 40;

impl TimeWriter {
    /// A writer for `zone`.
    pub fn new(zone: &TimeZone) -> Self {
        let zone = (*zone != TimeZone::UTC).then(|| zone.clone());
        Self {
            zone,
            day: 0,
            date: b"1970-01-01".to_vec(),
            minute: None,
            text: [0; LONGEST],
            length: 0,
        }
    }

    /// Formats `time` as a string.
    pub fn format(&mut self, time: Timestamp) -> String {
        let mut text = Vec::new();
        self.write(time, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    /// Appends `time`.
    #[inline(always)]
    pub fn write(&mut self, time: Timestamp, out: &mut Vec<u8>) {
        // RFC 3339 has no offsets with seconds, which zones had before standard time.
        let offset = self.zone.as_ref().map(|zone| zone.to_offset(nearest_instant(time)).seconds());
        let minutes = offset.filter(|seconds| seconds % 60 == 0).map(|seconds| seconds / 60);
        let local = time.saturating_add(i64::from(minutes.unwrap_or(0)) * 60_000);
        let (minute, millis) = (local.div_euclid(60_000), local.rem_euclid(60_000) as u32);
        if self.minute != Some((minute, minutes)) {
            self.move_to_minute(minute, minutes);
        }
        let ([s1, s2], [f1, f2]) = (pair(millis / 1000), pair(millis % 1000 / 10));
        let start = out.len();
        out.extend_from_slice(&self.text);
        out[start + self.date.len() + "T00:00:".len()..][..6].copy_from_slice(&[
            s1,
            s2,
            b'.',
            f1,
            f2,
            b'0' + (millis % 10) as u8,
        ]);
        out.truncate(start + self.length);
    }

    fn move_to_minute(&mut self, minute: i64, offset: Option<i32>) {
        const MINUTES: i64 = DAY / 60_000;
        if minute.div_euclid(MINUTES) != self.day {
            self.move_to(minute.div_euclid(MINUTES));
        }
        let clock = |first: u8, minutes: u32| {
            let ([h1, h2], [m1, m2]) = (pair(minutes / 60), pair(minutes % 60));
            [first, h1, h2, b':', m1, m2]
        };
        let time = clock(b'T', minute.rem_euclid(MINUTES) as u32);
        let zone = offset.map(|it| clock(if it < 0 { b'-' } else { b'+' }, it.unsigned_abs()));
        (self.minute, self.length) = (Some((minute, offset)), 0);
        for part in [&self.date[..], &time, b":00.000", zone.as_ref().map_or(b"Z", |it| it)] {
            self.text[self.length..][..part.len()].copy_from_slice(part);
            self.length += part.len();
        }
    }

    fn move_to(&mut self, day: i64) {
        // The calendar repeats every 400 years, which brings any day into jiff's range.
        const CYCLE: i64 = DAYS_IN_400_YEARS;
        let date = EPOCH.saturating_add(SignedDuration::from_hours(day.rem_euclid(CYCLE) * 24));
        let year = i64::from(date.year()) + day.div_euclid(CYCLE) * 400;
        self.day = day;
        self.date.clear();
        match u32::try_from(year) {
            Ok(year @ ..10_000) => {
                self.date.extend([pair(year / 100), pair(year % 100)].as_flattened())
            }
            _ => self.date.extend(format!("{year:+07}").bytes()),
        }
        let ([m1, m2], [d1, d2]) = (pair(date.month() as u32), pair(date.day() as u32));
        self.date.extend([b'-', m1, m2, b'-', d1, d2]);
    }
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}
