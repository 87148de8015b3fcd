//! Where a reader could guess, it matches a known format in full, or refuses and names the cure.

use crate::Folder;

const REQUEST: &str = r#"[26/Mar/2025:09:00:01 +0000] "GET /a HTTP/1.1" 200"#;
const TAIL: &str = r#"10 "-" "UA/1.0""#;

/// The cells of `columns` in a log of one `line`.
#[track_caller]
fn log_cells(line: &str, columns: &str) -> String {
    let keys: String = columns.split(' ').map(|name| format!(" -k {name}")).collect();
    let rows = Folder::with(line).run(&format!("tumble 1h in {keys}")).rows();
    rows[0].rsplitn(4, ',').last().unwrap().to_owned()
}

#[test]
fn a_log_gives_its_client_and_user() {
    for (head, cells) in [
        ("192.0.2.1 - builder[bot]", "192.0.2.1,builder[bot]"),
        ("192.0.2.1 - [x] Ann Lee", "192.0.2.1,[x] Ann Lee"),
        (r#"192.0.2.1 - a]\"b"#, r#"192.0.2.1,"a]\""b""#),
        ("host.example.org identity frank", "host.example.org,frank"),
        ("2001:db8::1 - -", "2001:db8::1,"),
        ("::ffff:192.0.2.1 - -", "::ffff:192.0.2.1,"),
        ("fe80::1%eth0 - -", "fe80::1%eth0,"),
        ("192.0.2.1:5000 - -", "192.0.2.1:5000,"),
        ("unix: - -", "unix:,"),
        ("www.example.org:443 2001:db8::1 - Ann Lee", "2001:db8::1,Ann Lee"),
        ("www.example.org 192.0.2.1 - -", "192.0.2.1,"),
    ] {
        assert_eq!(log_cells(&format!("{head} {REQUEST} {TAIL}"), "client user"), cells);
    }
}

#[test]
fn only_a_log_with_virtual_hosts_has_their_columns() {
    let line = format!("192.0.2.1 - - {REQUEST} {TAIL}");
    let cells = log_cells(&format!("www.example.org:443 {line}"), "vhost port agent");
    assert_eq!(cells, "www.example.org,443,UA/1.0");
    Folder::with(line).run("tumble 1h in -k vhost").says(1, &["no column \"vhost\""]);
}

#[test]
fn a_log_may_have_more_fields_at_its_end_and_any_request() {
    for (tail, cells) in [
        ("10 1500", "10,,"),
        (r#"- "http://a/" "UA/1.0" "198.51.100.7, 203.0.113.9""#, ",http://a/,UA/1.0"),
        (r#"10 "" "a \x22b\x22 \\" rt=0.1"#, r"10,,a \x22b\x22 \\"),
    ] {
        let line = format!("192.0.2.1 - - {REQUEST} {tail}");
        assert_eq!(log_cells(&line, "bytes referrer agent"), cells);
    }
    for request in ["", "-", r"\x16\x03\x01", r#"GET /[a] \"] \" HTTP/1.1"#] {
        let line = format!("192.0.2.1 - - [26/Mar/2025:09:00:01 +0000] \"{request}\" 400 {TAIL}");
        assert_eq!(log_cells(&line, "client status"), "192.0.2.1,400");
    }
}

#[test]
fn a_log_with_other_fields_is_refused() {
    let heads = [
        "Mar 26 09:00:01 web1 nginx[7]: 192.0.2.1 - -",
        "2025-03-26T09:00:01Z stdout F 192.0.2.1 - -",
        "2025-03-26T09:00:01Z 192.0.2.1 - -",
        "web_1 | 192.0.2.1 - -",
        "web1 192.0.2.1 - -",
        "web1 - 192.0.2.1 - -",
        "access.log:192.0.2.1 - -",
        "198.51.100.7, 203.0.113.9 - -",
        "198.51.100.7,203.0.113.9 - -",
        "198.51.100.7 203.0.113.9 - -",
        "www.example.org 192.0.2.1 -",
    ];
    let tails = [r#"10 0.25 "-" "UA""#, r#"0.25 "-" "UA""#, r#"10 "UA""#, r#"10 "-" "a "b" c""#];
    let lines = heads.map(|head| format!("{head} {REQUEST} {TAIL}")).into_iter();
    for line in lines.chain(tails.map(|tail| format!("192.0.2.1 - - {REQUEST} {tail}"))) {
        let run = Folder::with(&line).run("tumble 1h in -k client");
        assert!(run.code == Some(1) && run.err.contains("--regex"), "{line}: {run:?}");
    }
}

#[test]
fn rows_are_not_taken_for_a_title_or_a_header() {
    for (input, options, phrase) in [
        (
            "2025-03-26 09:00:01 INFO started\n2025-03-26 09:10:02 WARN slow, retrying\n",
            "",
            "--regex",
        ),
        ("2025-03-26 09:00:01 INFO started\n", "", "--regex"),
        ("Mar 26 09:00:01 web1 cron: started\n", "", "--year"),
        ("E 0326 it failed\n  at call(a, b)\n", "", "--regex"),
        ("t,k\n2026-01-01,a\nt,k,v\n2026-01-02,a,1\n", "-k k", "line 3 has 3 cells"),
        ("k,t\na,2026-01-01\nk,t,v\na,2026-01-02,1\n", "", "line 3 has 3 cells"),
        ("t,k\n1767225600,a\nt,k,v\n1767225601,a,1\n", "-t t", "line 3 has 3 cells"),
        ("2026-01-01,a\nt,k\n2026-01-02,a\n", "", "line 1 looks like a row"),
        ("2026-01-01,a\n2026-01-02,a\nt,k\n", "-k k", "line 1 looks like a row"),
        ("a,2026-01-01\nk,t\nb,2026-01-02\n", "-k k", "line 1 looks like a row"),
        ("a,2026-01-01\nb,2026-01-02\nk,t\n", "-k k", "line 1 looks like a row"),
        ("a;b\n2026-01-01;x\n2026-01-02;x\nt,k,v\n2026-01-03,a,1\n", "", "line 2 looks like a row"),
    ] {
        let run = Folder::with(input).run(&format!("tumble 1d in {options}"));
        assert!(run.code == Some(1) && run.err.contains(phrase), "{input}: {run:?}");
    }
}

#[test]
fn a_title_may_have_dates() {
    for title in [
        "2025-03-26 Sales",
        "From,2025-03-01\nTo,2025-03-31\nExported,2025-04-01 09:00:00",
        "From:,2025-03-01,\nTo:,2025-03-31,",
        "Start,End\n2025-03-01,2025-03-31",
        "# 2025-03-01\n# 2025-03-31",
    ] {
        let run = Folder::with(format!("{title}\nt,k,v\n2025-03-26,a,1\n")).run("tumble 1d in");
        assert_eq!(run.rows(), ["2025-03-26T00:00:00,2025-03-27T00:00:00,1"], "{title}");
    }
    let no_rows = Folder::with("Exported,2025-04-01\nt,k\n").run("tumble 1d in -k k");
    assert_eq!(no_rows.rows(), [""; 0]);
}

#[test]
fn no_time_column_is_picked_if_another_may_be_meant() {
    for (gap, time) in [
        ("-", "2025-01-31"),
        ("", "2025-01-31"),
        ("N/A", "31/01/2025"),
        ("0000-00-00", "2025-01-31"),
        ("-", "31.01.25 09:00"),
        ("-", "31-Jan-25"),
        ("-", "Fri Jan 31 09:00:00 2025"),
        ("-", "2025-01-31 09:00:00 CET"),
        ("0", "1738314000"),
    ] {
        let gaps = format!("{gap},2025-01-10\n").repeat(50);
        let folder = Folder::with(format!("traded_at,settled\n{gaps}{time},2025-02-03\n"));
        folder.run("tumble 1mo in").says(1, &["\"traded_at\"", "\"settled\"", "--time"]);
    }
}

#[test]
fn other_numbers_and_a_copy_of_the_time_do_not_stand_in_the_way() {
    let input = "time,ts,id,response_time,version,ip,phone\n\
        2025-01-31T09:00:00Z,1738314000,1738000000,150000000,1.2.30,10.20.30.40,555-123-4567\n";
    assert_eq!(Folder::with(input).run("tumble 1d in").rows().len(), 1);
}

#[test]
fn digits_with_a_short_year_are_not_taken_for_a_count() {
    Folder::with("t\n250326090001\n").run("tumble 1d in -t t").says(1, &["%y%m%d%H%M%S"]);
}
