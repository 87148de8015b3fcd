use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use proptest::prelude::*;
use transom_io::{TimeError, TimeRules, TimeUnit, TimeWriter};

/// Parses the last cell of `column`, by the rules that the whole column implies.
fn read(column: &[&str]) -> Result<String, TimeError> {
    let rules = TimeRules::default().settle(column.iter().map(|cell| cell.as_bytes()));
    let time = rules.parser().parse(column[column.len() - 1].as_bytes())?;
    Ok(TimeWriter::new(&TimeZone::UTC).format(time))
}

#[test]
fn many_forms_name_one_instant() {
    let forms = [
        "2024-03-10T14:05Z",
        "2024-03-10t14:05:00z",
        " 2024-03-10 14:05 ",
        "2024-3-10 2:05 pm",
        "2024-03-10 14:05:00 UTC",
        "2024-03-10T15:05:00.0009+01",
        "2024-03-10 14:05:00 +0000 UTC",
        "20240310T140500Z",
        "2024-03-10T15:05[Europe/Berlin]",
        "2024/03/10 14:05",
        "10.03.2024, 14:05:00",
        "10/Mar/2024:07:05:00 -0700",
        "Sun, 10 Mar 2024 14:05:00 GMT",
        "10 Mar 2024 09:05 EST",
        "March 10, 2024 2:05 PM",
        "2024-03-10 15:05:00.0 +0100 CET",
        "2024-03-10 11:05:00 -0300 -03 m=+0.000012",
        "2024-03-10 15:05:00 Europe/Berlin",
        "Sun Mar 10 14:05:00 2024",
        "Sun Mar 10 14:05:00.000001 2024",
        "Sun Mar 10 02:05:00 PM UTC 2024",
        "Sun Mar 10 15:05:00 +0100 2024",
        "Sun Mar 10 15:05:00 2024 +0100",
        "Sun Mar 10 2024 15:05:00 GMT+0100 (Central European Standard Time)",
        "1710079500",
        "1710079500000",
        "1710079500000999",
        "1.7100795e18",
    ];
    for text in forms {
        assert_eq!(read(&[text]).as_deref(), Ok("2024-03-10T14:05:00.000Z"), "{text}");
    }
}

#[test]
fn near_misses_are_refused() {
    let texts = [
        "2023-02-29",
        "2024-03-10 24:00",
        "2024-03-10 13:05 PM",
        "Mon Mar 10 14:05:00 2024",
        "2024-03-10 14:05 Europe/Atlantis",
        "2024-03-10 SALE",
        "2024-03-10T14:05:00Zx",
        "10.03.24",
        "10/03/24",
        "14:05",
        "Mon, 10 Mar 2024 14:05:00 GMT",
    ];
    for text in texts {
        assert_eq!(read(&[text]), Err(TimeError::Malformed), "{text}");
    }
    for text in ["0", "1500", "45361.5", "-1710079500", "17100795000"] {
        assert_eq!(read(&[text]), Err(TimeError::UnknownUnit), "{text}");
    }
}

#[test]
fn an_abbreviation_must_be_the_one_that_the_zone_has_at_that_time() {
    let read_in = |zone: &str, pattern: Option<&str>, text: &str| {
        let rules = TimeRules::new(TimeZone::get(zone).unwrap(), pattern.map(Into::into), None);
        let mut parser = rules.parser();
        let time = parser.parse(text.as_bytes());
        assert_eq!(parser.repeated, 0);
        time.map(|time| TimeWriter::new(&TimeZone::UTC).format(time)[5..16].to_owned())
    };
    for (zone, pattern, text, time) in [
        ("America/New_York", None, "2025-11-02 01:30:00 EDT", "11-02T05:30"),
        ("America/New_York", None, "2025-11-02 01:30:00 EST", "11-02T06:30"),
        ("America/New_York", None, "Sun Nov  2 01:30:00 EST 2025", "11-02T06:30"),
        ("Asia/Shanghai", None, "2025-03-26T09:00:00.5 CST", "03-26T01:00"),
        ("Asia/Shanghai", None, "26 Mar 2025 09:00 CST", "03-26T15:00"),
        ("Europe/Berlin", None, "26.10.2025 02:30 CET", "10-26T01:30"),
        ("Europe/Berlin", Some("%d/%m/%y %R %Z"), "26/10/25 02:30 CEST", "10-26T00:30"),
        ("Europe/Berlin", Some("%d/%m %R %Z %Y"), "26/10 02:30 UTC 2025", "10-26T02:30"),
    ] {
        assert_eq!(read_in(zone, pattern, text).as_deref(), Ok(time), "{text}");
    }
    for text in ["2025-07-01 09:00 CET", "2025-07-01 09:00 EDT"] {
        let name = || text[17..].into();
        assert_eq!(read_in("Europe/Berlin", None, text), Err(TimeError::OtherZone(name())));
        assert_eq!(read(&[text]), Err(TimeError::UnknownZone(name())));
    }
    assert_eq!(read(&["10 Mar 2024 14:05 CET"]), Err(TimeError::UnknownZone("CET".into())));
    assert_eq!(read(&["Mar 10 14:05:00"]), Err(TimeError::NoYear));
}

#[test]
fn other_rows_settle_what_one_leaves_open() {
    assert_eq!(read(&["03/04/2024"]), Err(TimeError::DayOrMonth));
    assert_eq!(read(&["13/04/2024", "03/04/2024"]).as_deref(), Ok("2024-04-03T00:00:00.000Z"));
    assert_eq!(read(&["04/13/2024", "03/04/2024"]).as_deref(), Ok("2024-03-04T00:00:00.000Z"));
    assert_eq!(read(&["13/04/2024", "04/13/2024", "03/04/2024"]), Err(TimeError::DayOrMonth));
    assert_eq!(read(&["2024031014"]), Err(TimeError::DateOrCount("%Y%m%d%H")));
    assert_eq!(read(&["2024031099", "2024031014"]).as_deref(), Ok("2034-02-20T06:50:14.000Z"));
}

fn read_by(pattern: &str, text: &str) -> Result<String, TimeError> {
    let time = TimeRules::new(TimeZone::UTC, Some(pattern.into()), None)
        .parser()
        .parse(text.as_bytes())?;
    Ok(TimeWriter::new(&TimeZone::UTC).format(time))
}

#[test]
fn a_pattern_uses_all_of_its_fields() {
    let cases = [
        ("%s%.f", "1710079500.75", "2024-03-10T14:05:00.750Z"),
        ("%Y-%m", "2024-03", "2024-03-01T00:00:00.000Z"),
        ("%Y %m %j", "2024 03 070", "2024-03-10T00:00:00.000Z"),
        ("%d/%m/%y", "10/03/24", "2024-03-10T00:00:00.000Z"),
        ("%d/%m/%Y", "10/03/0024", "0024-03-10T00:00:00.000Z"),
    ];
    for (pattern, text, time) in cases {
        assert_eq!(read_by(pattern, text).as_deref(), Ok(time), "{pattern}");
    }
    assert!(read_by("%d/%m/%Y", "10/03/24").unwrap_err().to_string().contains("%y"));
}

#[test]
fn a_zone_in_the_text_of_a_pattern_counts() {
    let berlin = TimeZone::get("Europe/Berlin").unwrap();
    for (pattern, text, hour) in [
        ("%FT%RZ", "2025-08-20T10:00Z", 10),
        ("%Y%m%dT%H%M%S.000Z", "20250820T100000.000Z", 10),
        ("%F %R UTC", "2025-08-20 10:00 UTC", 10),
        ("%a %b %d %T GMT %Y", "Wed Aug 20 10:00:00 GMT 2025", 10),
        ("%F %T%.f (utc)", "2025-08-20 10:00:00 (utc)", 10),
        ("%F %R+00:00", "2025-08-20 10:00+00:00", 10),
        ("%F %R GMT-0500", "2025-08-20 10:00 GMT-0500", 15),
        ("%F %R GMT%z", "2025-08-20 10:00 GMT+0100", 9),
        ("%F %R CEST", "2025-08-20 10:00 CEST", 8),
        ("%F_%H-00", "2025-08-20_10-00", 8),
        ("Zeit %F %R Uhr", "Zeit 2025-08-20 10:00 Uhr", 8),
    ] {
        let rules = TimeRules::new(berlin.clone(), Some(pattern.into()), None);
        let time =
            TimeWriter::new(&TimeZone::UTC).format(rules.parser().parse(text.as_bytes()).unwrap());
        assert_eq!(time, format!("2025-08-20T{hour:02}:00:00.000Z"), "{pattern}");
    }
    let refusal = read_by("%F %R CEST", "2025-08-20 10:00 CEST").unwrap_err();
    assert_eq!(refusal.hint(), Some(transom_io::Hint::TimeZone));
}

#[test]
fn digits_whose_number_leaves_their_meaning_open_are_refused() {
    for (time_pattern, time, millis) in [
        ("%T:%3f", "09:00:05:300", Some("300")),
        ("%T:%f", "09:00:05:008000", Some("008")),
        ("%T:%1f", "09:00:05:8", Some("800")),
        ("%T:%-3f", "09:00:05:8", Some("008")),
        ("%T.%3f", "09:00:05.8", Some("800")),
        ("%H%M%S%3f", "090005008", Some("008")),
        ("%T:%3f", "09:00:05:8", None),
        ("%T:%f", "09:00:05:80", None),
        ("%T:%-3f", "09:00:05:8000", None),
        ("%H%M%S", "10507", None),
    ] {
        let read = read_by(&format!("%F {time_pattern}"), &format!("2025-03-26 {time}")).ok();
        let expected = millis.map(|millis| format!("2025-03-26T09:00:05.{millis}Z"));
        assert_eq!(read, expected, "{time} by {time_pattern}");
    }
    assert!(read_by("%Y%m%d", "2024111").is_err());
}

#[test]
fn a_zone_that_a_time_names_resolves_it_as_the_default_zone_would() {
    let cases = [
        ("2024-03-31T02:30", "2024-03-31T01:30:00.000Z", (0, 1)),
        ("2024-10-27T02:30", "2024-10-27T00:30:00.000Z", (1, 0)),
        ("9999-12-31T10:00", "9999-12-31T09:00:00.000Z", (0, 0)),
    ];
    for (local, instant, counts) in cases {
        for pattern in [None, Some("%FT%R[%Q]".to_owned())] {
            let rules = TimeRules::new(TimeZone::UTC, pattern, None);
            let mut parser = rules.parser();
            let time = parser.parse(format!("{local}[Europe/Berlin]").as_bytes()).unwrap();
            assert_eq!(TimeWriter::new(&TimeZone::UTC).format(time), instant);
            assert_eq!((parser.repeated, parser.skipped), counts, "{local}");
        }
    }
}

fn zones() -> impl Strategy<Value = TimeZone> {
    let names =
        ["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "Africa/Monrovia"];
    prop::sample::select(names.to_vec()).prop_map(|name| TimeZone::get(name).unwrap())
}

/// From the year 1001 to 9998, and often near the day on which New York's clock went back in 2024.
fn times() -> impl Strategy<Value = Vec<i64>> {
    let time = prop_oneof![
        -30_570_000_000_000..253_370_000_000_000_i64,
        1_730_600_000_000..1_730_620_000_000_i64
    ];
    prop::collection::vec(time, 1..6)
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn what_jiff_writes_we_read(times in times(), minutes in -1400..1400, pattern in prop::sample::select(&[
        "%Y-%m-%dT%H:%M:%S%.3f%:z", "%Y-%m-%d %H:%M:%S%.9f %z", "%Y/%m/%d %-I:%M:%S%.f %p %:z",
        "%-d.%-m.%Y %H:%M:%S%.f%z", "%d/%b/%Y:%H:%M:%S%.f %z", "%a, %-d %b %Y %H:%M:%S%.f %z",
    ])) {
        let zone = TimeZone::fixed(Offset::from_seconds(minutes * 60)?);
        let rules = [None, Some(pattern.to_owned())].map(|pattern| TimeRules::new(TimeZone::UTC, pattern, None));
        for mut parser in rules.iter().map(TimeRules::parser) {
            for &time in &times {
                let text = Timestamp::from_millisecond(time)?.to_zoned_datetime(zone.clone()).strftime(pattern).to_string();
                prop_assert_eq!(parser.parse(text.as_bytes()), Ok(time), "{}", text);
            }
        }
    }

    #[test]
    fn what_we_write_jiff_reads(times in times(), zone in zones()) {
        let mut writer = TimeWriter::new(&zone);
        for time in times {
            prop_assert_eq!(writer.format(time).parse::<Timestamp>()?.as_millisecond(), time);
        }
    }

    #[test]
    fn local_times_resolve_as_in_jiff(times in times(), zone in zones()) {
        let rules = TimeRules::new(zone.clone(), None, None);
        let mut parser = rules.parser();
        for time in times {
            let local = Offset::UTC.to_datetime(Timestamp::from_millisecond(time - 5 * 3_600_000)?);
            prop_assert_eq!(parser.parse(local.to_string().as_bytes()), Ok(zone.to_timestamp(local)?.as_millisecond()));
        }
    }

    #[test]
    fn a_count_of_any_unit_is_the_same_time(time in 100_000_000_000..9_000_000_000_000_i64) {
        let counts = [
            (TimeUnit::Seconds, format!("{}.{:03}", time / 1000, time % 1000)),
            (TimeUnit::Millis, format!("{time}")),
            (TimeUnit::Micros, format!("{time}999")),
            (TimeUnit::Nanos, format!("{time}999999")),
        ];
        for (unit, count) in counts {
            for unit in [None, Some(unit)] {
                prop_assert_eq!(TimeRules::new(TimeZone::UTC, None, unit).parser().parse(count.as_bytes()), Ok(time));
            }
        }
    }

    #[test]
    fn a_typo_is_refused_or_read_as_jiff_reads_it(at in 0..29_usize, typo in any::<u8>()) {
        let mut text = *b"2024-02-29T23:59:59.123+05:30";
        text[at] = typo;
        let theirs = str::from_utf8(&text).ok().and_then(|text| text.parse::<Timestamp>().ok());
        match (TimeRules::default().parser().parse(&text), theirs) {
            (Ok(ours), Some(theirs)) => prop_assert_eq!(i128::from(ours), theirs.as_nanosecond().div_euclid(1_000_000)),
            (Ok(_), None) => prop_assert!(b" _:,".contains(&typo) || typo.is_ascii_whitespace(), "{:?}", text),
            (Err(_), _) => {}
        }
    }
}
