//! logfmt, syslog, and the logs that name their fields.

use std::fs;

use jiff::tz::TimeZone;
use transom_io::{Follower, Format, Hint, TimeRules};

use crate::job::{Job, file, write};

#[test]
fn logfmt_has_its_keys_in_any_order_with_quotes_and_flags() {
    let log = r#"time=2025-03-26T09:00:01Z level=info msg="a \"b\"=c\n" ms=3
LEVEL=warn cached time="2025-03-26 09:00:02" msg= url=/a?b=c
level=info time=2025-03-26 09:00:03
time=2025-03-26T09:00:04Z msg="open
	at main.go:7
"#;
    assert_eq!(
        Job::of("level msg cached url").numbers("ms").rows(log),
        [
            "09:00:01|info|a \"b\"=c\n|||3",
            "09:00:02|warn||true|/a?b=c|",
            "is not logfmt: a value has a space and no quotes",
            "is not logfmt: a quote is not closed",
            "is not logfmt: it has no key=value",
        ]
    );
    assert_eq!(Job::of("").rows("date=2025-03-26 time=09:00:01 action=deny"), ["09:00:01"]);
}

#[test]
fn syslog_in_each_of_its_forms() {
    let job = Job::of("host program pid message").year(2025);
    for (line, row) in [
        ("Mar 26 09:00:01 web1 sshd[7]: a: b", "09:00:01|web1|sshd|7|a: b"),
        ("Mar 26 09:00:01.250 web1 kernel: [1.5] up", "09:00:01.250Z|web1|kernel||[1.5] up"),
        ("Mar  6 09:00:01 ::1 postfix/smtpd[7]:", "2025-03-06T09:00:01|::1|postfix/smtpd|7|"),
        ("Mar 26 09:00:01 web1 launchd[1] (a[2]): b", "09:00:01|web1|launchd|1|(a[2]): b"),
        ("Mar 26 09:00:01 web1 last message repeated", "09:00:01|web1|||last message repeated"),
        ("Mar 26 09:00:01 sshd[7]: no host", "09:00:01||sshd|7|no host"),
        ("<34>Mar 26 09:00:01 web1 su: failed\r\n", "09:00:01|web1|su||failed"),
        ("2025-03-26T10:00:01.000000+01:00 web1 cron[2]: a", "09:00:01|web1|cron|2|a"),
        ("-- Boot 1f2e --\n2025-03-26T10:00:01+0100 web1 cron: a", "09:00:01|web1|cron||a"),
        ("<165>1 2025-03-26T09:00:01Z web1 app - ID7 - a b", "09:00:01|web1|app||a b"),
        (r#"<165>1 2025-03-26T09:00:01Z - app 7 - [a b="] \""][c]"#, "09:00:01||app|7|"),
    ] {
        assert_eq!(job.rows(line), [row]);
    }
    let error = Job::of("").refuses("Mar 26 09:00:01 web1 cron: a\n", "no year");
    assert_eq!(error.hint(), Some(Hint::Year));
}

#[test]
fn what_only_starts_like_a_log_is_not_taken_for_one() {
    for line in ["2025-03-26T09:00:01Z INFO main: up", "2025-03-26T09:00:01Z took 5 ms"] {
        assert_eq!(Job::of("").refuses(line, "no header").hint(), Some(Hint::Regex));
    }
    for (csv, key) in [
        ("t,k\n2025-03-26T09:00:01Z,error in main: a", "error in main: a"),
        ("t,k\n2025-03-26T09:00:01Z,a=1 b=2 c=3", "a=1 b=2 c=3"),
        ("#Fields: t k\nt,k\n2025-03-26T09:00:01Z,a", "a"),
        ("#Fields: t,k\n2025-03-26T09:00:01Z,a", "a"),
    ] {
        assert_eq!(Job::of("k").rows(csv), [format!("09:00:01|{key}")]);
    }
}

#[test]
fn a_log_that_is_not_known_is_refused_as_such() {
    for (log, hint) in [
        ("Starting up\nINFO 2025-03-26 09:00:01 up\n", Hint::Regex),
        ("081109 203615 148 INFO a: b, c\n081109 203616 148 INFO a: b, c\n", Hint::Regex),
        ("[26/Mar/2025:09:00:01 +0000] 0.25 \"GET / HTTP/1.1\"\n", Hint::LogFormat),
    ] {
        for job in [Job::of(""), Job::of("").time("time")] {
            assert_eq!(job.refuses(log, "").hint().as_ref(), Some(&hint), "{log}");
        }
    }
    Job::of("").time("at").refuses("Created At\n26 Mar 2025 09:00\n", "did you mean");
    let wrong_list = Job::of("").rows("#Fields: date time a b\n2025-03-26 09:00:01 a\n");
    assert_eq!(wrong_list, ["has 3 cells, but its log names 4 fields"]);
}

#[test]
fn the_year_goes_on_at_new_year_and_back_for_a_row_out_of_order() {
    let days = ["Mar 26", "Dec 31", "Jan  1", "Dec 31", "Jan  2", "Feb 29", "Feb  2", "Jan  1"];
    let log: String = days.iter().map(|day| format!("{day} 00:00:00 web1 a: b\n")).collect();
    let years: Vec<_> =
        Job::of("").year(2023).rows(log).iter().map(|it| it[..4].to_owned()).collect();
    assert_eq!(years, ["2023", "2023", "2024", "2023", "2024", "2024", "2024", "2025"]);
    let regex = regex::bytes::Regex::new(r"\[(?<time>.+)\]").unwrap();
    let rows = Job::of("").year(2024).format(Format::Regex(regex));
    let rows = rows.rows("a [Dec 31 09:00:01]\nb [Mar 26 09:00:01]");
    assert_eq!(rows, ["2024-12-31T09:00:01", "09:00:01"]);
}

#[test]
fn years_are_the_same_wherever_a_log_is_cut_or_resumed() {
    let (months, padding) = ([("Feb", 2), ("Jun", 6), ("Oct", 10)], "x".repeat(700));
    let (mut log, mut expected) = (String::new(), Vec::new());
    for row in 0..1200 {
        let (name, month) = months[row % 3];
        log += &format!("{name} 10 09:00:01 web1 a: {padding}\n");
        expected.push(format!("{}-{month:02}-10T09:00:01", 2030 + row / 3));
    }
    Job::of("").year(2030).resumes_anywhere(&log, &expected);
}

#[cfg(unix)]
#[test]
fn a_followed_log_keeps_its_year_through_rotation_and_resuming() {
    let job = Job::of("").year(2024);
    let (folder, log) = file("in", "Dec 31 09:00:01 web1 a: b\n");
    let open = || Follower::open(log.path(), &job.options, &job.selection, &Default::default());
    let next_rows = |follower: &mut Follower| {
        let mut rows = std::iter::repeat_with(|| job.rows_of(follower.next_chunk().unwrap()));
        rows.find(|rows| !rows.is_empty()).unwrap()
    };
    let rotate = |old: &str, text: &str| {
        fs::rename(log.path(), folder.path().join(old)).unwrap();
        write(folder.path(), "in", text);
    };
    let mut follower = open().unwrap();
    assert_eq!(next_rows(&mut follower), ["2024-12-31T09:00:01"]);
    rotate("in-20250101", "Mar 26 09:00:02 web1 a: c\n");
    assert_eq!(next_rows(&mut follower), ["09:00:02"]);
    let position = follower.position();
    drop(follower);
    rotate("in-20250327", "Jan  1 09:00:03 web1 a: d\n");
    let mut follower = open().unwrap();
    assert!(follower.resume(&position).unwrap());
    assert_eq!(next_rows(&mut follower), ["2026-01-01T09:00:03"]);
}

const IIS: &str = "#Software: Some Server\r\n#Date: 2025-03-26 09:00:00\r\n\
    #Fields: date time c-ip cs(User-Agent) sc-bytes \r\n\
    2025-03-26 09:00:01 192.0.2.1 \"UA/1.0+(x) 10\r\n\
    2025-03-26 09:00:02 192.0.2.2 \"UA 2.0\" -\r\n\
    2025-03-26 09:00:03 192.0.2.3\r\n\
    #Software: Some Server\r\n#Fields: time date sc-bytes c-ip\r\n\
    09:00:04 2025-03-26 40 192.0.2.4\r\n";

#[test]
fn a_w3c_log_is_in_utc_and_may_change_its_fields() {
    let mut job = Job::of("c-ip cs(user-agent)").numbers("sc-bytes");
    job.options.times = TimeRules::new(TimeZone::get("Europe/Berlin").unwrap(), None, None);
    let rows = [
        "09:00:01|192.0.2.1|\"UA/1.0+(x)|10",
        "09:00:02|192.0.2.2|UA 2.0|",
        "has 3 cells, but its log names 5 fields",
        "09:00:04|192.0.2.4||40",
    ];
    assert_eq!(job.rows(IIS), rows);
    assert_eq!(job.rows(format!("#Time Format: Local\n{IIS}"))[3], "08:00:04|192.0.2.4||40");
    let cloudfront = "#Version: 1.0\n#Fields: date time c-ip cs(User-Agent) sc-bytes\n\
        2025-03-26\t09:00:01\t192.0.2.1\tUA 1.0\t10\n";
    assert_eq!(job.rows(cloudfront), ["09:00:01|192.0.2.1|UA 1.0|10"]);
    assert_eq!(job.rows("#Fields: date time c-ip cs(User-Agent) sc-bytes"), [""; 0]);
}

#[test]
fn rows_that_are_set_aside_are_read_again_with_their_own_fields() {
    let mut job = Job::of("c-ip");
    job.options.keep_originals = true;
    let (_folder, location) = file("in", IIS);
    let mut reader = job.open(&location).unwrap().into_reader().unwrap();
    let (_, mut metadata) = reader.next_chunk().unwrap().unwrap().decode().unwrap();
    let mut side_file = metadata.origin.header.clone();
    for row in [3, 0] {
        side_file.extend(metadata.original(row).unwrap());
    }
    assert_eq!(job.rows(side_file), ["09:00:04|192.0.2.4", "09:00:01|192.0.2.1"]);
}

#[test]
fn fields_are_the_same_wherever_a_log_is_cut_or_resumed() {
    let (mut log, mut expected, padding) = (String::new(), Vec::new(), "x".repeat(700));
    for row in 0..1200 {
        let is_swapped = row / 500 % 2 == 1;
        if row % 500 == 0 {
            log += if is_swapped { "#Fields: date time b a\n" } else { "#Fields: date time a b\n" };
        }
        let cells =
            if is_swapped { format!("{padding} {row}") } else { format!("{row} {padding}") };
        log += &format!("2025-03-26 09:00:01 {cells}\n");
        expected.push(format!("09:00:01|{row}"));
    }
    Job::of("a").resumes_anywhere(&log, &expected);
}

#[test]
fn a_zeek_log_says_what_is_empty() {
    let log = "#separator \\x09\n#empty_field\t(empty)\n#unset_field\t-\n#path\thttp\n\
        #fields\tts\tagent\ttags\tbytes\n#types\ttime\tstring\tset[enum]\tcount\n\
        1742979601.5\t\"UA 1.0\"\t(empty)\t-\n#close\t2025-03-26-10-00-00\n";
    let job = Job::of("agent tags").numbers("bytes");
    assert_eq!(job.rows(log), ["09:00:01.500Z|\"UA 1.0\"||"]);
    assert_eq!(job.rows(log.replace("\\x09", "|").replace('\t', "|")), job.rows(log));
}
