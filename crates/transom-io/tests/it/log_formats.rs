//! Logs that are read by the format string of nginx or Apache.

use proptest::prelude::*;
use transom_io::{Format, LogFormat};

use crate::job::Job;

const TIME: &str = "26/Mar/2025:10:00:01 +0100";

/// The `columns` of `line`, in which `@` stands for a time.
#[track_caller]
fn read(format: &str, line: &str, columns: &str) -> String {
    let job = Job::of(columns).format(Format::Log(format.parse().unwrap()));
    job.rows(line.replace('@', TIME)).concat()
}

#[test]
fn both_servers_give_the_columns_of_the_combined_log() {
    let columns = "client user method path status bytes referrer agent";
    let formats = [
        r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent""#,
        "log_format main escape=default '$remote_addr - $remote_user [$time_local] \"$request\" '\n\
            '$status ${body_bytes_sent} \"$http_referer\" \"$http_user_agent\"';",
        r#"%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i""#,
        r#"%a %l %u %t \"%r\" %s %O \"%!200,304{referer}i\" \"%{User-agent}i\""#,
        r#""%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\"""#,
        r#"LogFormat "%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\"" combined"#,
    ];
    for line in [
        r#"192.0.2.1 - - [@] "GET /a HTTP/1.1" 200 10 "-" "UA/1.0 (x; y)""#,
        r#"::1 - Ann [x] Lee [@] "GET /a?b=\"c d\" HTTP/1.1" 200 - "" "a \x22b\x22 \\""#,
        r#"192.0.2.1 - - [@] "\x16\x03" 400 0 "-" "-""#,
    ] {
        let expected = Job::of(columns).rows(line.replace('@', TIME)).concat();
        assert!(expected.starts_with("09:00:01|"));
        for format in formats {
            assert_eq!(read(format, line, columns), expected, "{format}");
        }
    }
}

#[test]
fn fields_end_where_the_server_ends_them() {
    for (format, line, columns, cells) in [
        ("$time_local $request $foo $bar", "@ GET /a HTTP/2.0 x y z", "path foo bar", "/a|x|y z"),
        ("$time_local $http_user_agent $status", "@ UA 1 (x) 200", "agent status", "UA 1 (x)|200"),
        (
            "$time_local $upstream_addr $upstream_status $status",
            "@ a:80, b:80 : c:80 502, 502 : 200 200",
            "upstream_addr upstream_status",
            "a:80, b:80 : c:80|502, 502 : 200",
        ),
        ("$remote_addr:$remote_port [$time_local]", "::1:80 [@]", "client remote_port", "::1|80"),
        ("$time_local $host$request_uri", "@ a.org/b", "vhost host path", "a.org|a.org|/b"),
        (
            "$time_local $uri$is_args$args rt=$request_time",
            "@ /a?b rt=-",
            "path request_time",
            "/a?b|",
        ),
        (r"$msec\t$http_x\t$status\t$a", "1742979601.000\tx y\t200\t", "http_x a", "x y|"),
        (
            r#"{"t":"$time_iso8601","a":"$a"}"#,
            r#"{"t":"2025-03-26T09:00:01Z","a":"\","}"#,
            "a",
            r#"\","#,
        ),
        (r#""$request" $time_local "$a""#, r#""GET /" @ "b""#, "method a", "GET|b"),
        ("$bytes_sent $body_bytes_sent $time_local", "9 7 @", "bytes bytes_sent", "7|9"),
        (
            "%v:%p %t %U%q %D 100%%",
            "a.org:80 [@] /a?b 5 100%",
            "vhost port path %D",
            "a.org|80|/a?b|5",
        ),
        ("%t %{X-Id}i %{id}C", "[@] a b", "x-id http_x_id cookie_id", "a|a|b"),
        (
            "[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %m",
            "[26/Mar/2025 10:00:01.000 +0100] GET",
            "method",
            "GET",
        ),
        ("%{end:%F %T}t %{ms}T", "2025-03-26 09:00:01 5", "request_time_ms", "5"),
        ("%{usec}t %h", "1742979601000000 a", "client", "a"),
        ("%{sec}t.%{usec_frac}t %h", "1742979601.000000 a", "client", "a"),
    ] {
        assert_eq!(read(format, line, columns), format!("09:00:01|{cells}"), "{format}");
    }
}

#[test]
fn a_line_that_does_not_fit_names_the_variable() {
    let format = r#"$remote_addr [$time_local] $status "$http_user_agent""#;
    for (line, variable) in [
        (r#"a - [@] 200 "UA""#, "$remote_addr"),
        (r#"a [@] 0.25 "UA""#, "$status"),
        (r#"a [@] 200 "UA" "more""#, "$http_user_agent"),
        (r#"a [@] 200 "U"#, "$http_user_agent"),
    ] {
        assert_eq!(read(format, line, ""), format!("does not fit the log format at {variable}"));
    }
}

#[test]
fn a_format_that_cannot_be_read_says_why() {
    for (format, phrase) in
        [("combined", "no variable"), ("%h %J", "%J is not"), (r"$a\n$b", "line break")]
    {
        assert!(format.parse::<LogFormat>().unwrap_err().to_string().contains(phrase), "{format}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_format_gives_each_line_one_row(
        format in r#"(\$(request|status|uri|time_local|http_a|b)[ "\[:é]{0,2}){1,6}|(%(\{[%a-zZ ]{0,4}\})?[trhUqs][ "é]?){1,6}"#,
        lines in prop::collection::vec(r#"[a1 "\\\[:/,é-]{0,20}x"#, 20),
    ) {
        let job = Job::of("").format(Format::Log(format.parse()?));
        let time = format.parse::<LogFormat>()?.columns().remove(0);
        prop_assert_eq!(job.time(&time).rows(lines.join("\n")).len(), lines.len());
    }
}
