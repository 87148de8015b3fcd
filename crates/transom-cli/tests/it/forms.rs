//! Input as people save it gives the clean file's result, or a message that names the cause.

use crate::{Folder, gzip};

const JOB: &str = "tumble 1d in -k user -a count -a sum(price)";
const CLEAN: &str =
    "time,user,price\n2024-03-10T14:05:00Z,zoë,1234.5\n2024-03-13T09:00:00Z,bob,2\n";
const ANSWER: &str = "user,window_start,window_end,count,sum_price\n\
    zoë,2024-03-10T00:00:00.000Z,2024-03-11T00:00:00.000Z,1,1234.5\n\
    bob,2024-03-13T00:00:00.000Z,2024-03-14T00:00:00.000Z,1,2\n";
const ZOE: &str = r#"{"time":"2024-03-10T14:05:00Z","user":"zo\u00eb","price":1234.5}"#;
const BOB: &str =
    r#"{"tags":[{"a":"]"}],"PRICE":"2","user":"bob","time":"2024-03-13","x":{"y":null}}"#;

#[track_caller]
fn check(input: impl AsRef<[u8]>, options: &str) {
    let folder = Folder::with(&input);
    let shown = String::from_utf8_lossy(input.as_ref());
    assert_eq!(folder.run(&format!("{JOB} {options}")).ok(), ANSWER, "{shown}");
    let mut piped = folder.command(&format!("{} {options}", JOB.replace(" in ", " - ")));
    let piped = piped.stdin(std::fs::File::open(folder.path("in")).unwrap()).output().unwrap();
    assert_eq!(crate::Run::from(piped).ok(), ANSWER, "{shown}");
}

#[test]
fn csv_in_any_dress() {
    let forms = [
        CLEAN.to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace("1234.5", "\"1,234.50\""),
        CLEAN.replace("1234.5", "\"1.234,5\""),
        CLEAN.replace("time,user", "\"Time\", \"USER\" "),
        format!("Sales, by user\nExported:,2024-04-01,\n\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        CLEAN
            .replace("2024-03-10T14:05:00Z", "03/10/2024 2:05 PM")
            .replace("2024-03-13T09:00:00Z", "03/13/2024"),
        CLEAN
            .replace("2024-03-10T14:05:00Z", "10/03/2024")
            .replace("2024-03-13T09:00:00Z", "13/03/2024"),
    ];
    forms.iter().for_each(|form| check(form, ""));
}

#[test]
fn json_in_any_dress() {
    let indented = |object: &str| object.replace(",\"", ",\r\n  \"").replacen('{', "{\n", 1);
    let forms = [
        format!("{ZOE}\n{BOB}"),
        format!("\u{feff}\n {ZOE} \r\n\r\n{BOB}\r\n"),
        format!("[{ZOE},{BOB}]"),
        format!("[\n{},\n{}\n]\n", indented(ZOE), indented(BOB)),
        format!("{}\n{}\n", indented(ZOE), indented(BOB)),
    ];
    forms.iter().for_each(|form| check(form, ""));
}

#[test]
fn encodings_and_packing() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    check(utf16(u16::to_le_bytes), "");
    check(gzip(&utf16(u16::to_be_bytes)), "");
    check([gzip(&CLEAN.as_bytes()[..30]), gzip(&CLEAN.as_bytes()[30..])].concat(), "");
    check(zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(), "");
    Folder::with(&utf16(u16::to_le_bytes)[2..]).run(JOB).says(1, &["--encoding"]);

    let latin: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    Folder::with(&latin).run(JOB).says(1, &["line 2", "--encoding"]);
    check(&latin, "--encoding latin1");
}

#[test]
fn what_is_ambiguous_is_refused_with_the_option_that_settles_it() {
    let with_times = |first, second| {
        CLEAN.replace("2024-03-10T14:05:00Z", first).replace("2024-03-13T09:00:00Z", second)
    };
    let cases = [
        (with_times("202403101405", "202403130900"), "-t time", "--time-format %Y%m%d%H%M"),
        (with_times("1710079500", "1710320400"), "", "--time time"),
        (
            CLEAN
                .replace("price", "price,note")
                .replace("5\n", "5,\"so\" so\n")
                .replace("2\n", "2,\n"),
            "",
            "--no-quotes",
        ),
    ];
    for (input, options, cure) in cases {
        Folder::with(&input)
            .run(&format!("{JOB} {options}"))
            .says(1, &[cure.split(' ').next().unwrap()]);
        check(input, &format!("{options} {cure}"));
    }
    let folder = Folder::with("t\n03/04/2024\n");
    folder.run("tumble 1d in").says(1, &["line 2", "\"03/04/2024\"", "--time-format"]);
    assert!(folder.run("tumble 1d in --time-format %d/%m/%Y").rows()[0].starts_with("2024-04-03"));
    let folder = Folder::with("t;v\n1970-01-01;1,234\n");
    folder.run("tumble 1s in -a sum(v)").says(1, &["\"1,234\"", "--decimal-mark"]);
    assert_eq!(folder.run("tumble 1s in -a sum(v) --decimal-mark point").rows(), ["00,01,1234"]);
    assert_eq!(folder.run("tumble 1s in -a sum(v) --decimal-mark comma").rows(), ["00,01,1.234"]);
    Folder::with("t;v\n1970-01-01;512\n1970-01-01;14.306\n")
        .run("tumble 1s in -a sum(v)")
        .says(1, &["line 3", "--decimal-mark"]);
    let folder = Folder::with("t\n1500\n");
    folder.run("tumble 1s in -t t").says(1, &["\"1500\"", "--time-unit"]);
    assert_eq!(folder.run("tumble 1s in -t t --time-unit ms").rows(), ["01,02,1"]);
    Folder::with("a,b\n2024-03-10,2024-03-11\n")
        .run("tumble 1d in")
        .says(1, &["\"a\", \"b\"", "--time"]);
    Folder::with("day,at\n2024-03-10,14:05\n")
        .run("tumble 1h in")
        .says(1, &["times of day", "--time"]);
    Folder::with("2024-03-10,x\n2024-03-11,y\n").run("tumble 1d in").says(1, &["no header"]);
}

#[test]
fn logs_and_patterns() {
    let log = r#"192.0.2.1 - al [10/Mar/2024:23:30:00 -0100] "GET /a?q=\"b c\" HTTP/1.1" 200 12 "-" "curl/8 (x)"
192.0.2.1 - - [11/Mar/2024:00:31:00 +0000] "-" 408 -
"#;
    let columns = "-k client -a first(user) -a last(method) -a last(path) -a last(status) -a sum(bytes) -a count(referrer) -a last(agent)";
    let row = r#"192.0.2.1,2024-03-11T00:00:00,2024-03-12T00:00:00,al,GET,"/a?q=\""b c\""",408,12,0,curl/8 (x)"#;
    assert_eq!(Folder::with(log).run(&format!("tumble 1d in {columns}")).rows(), [row]);
    let lines =
        "[2024-03-10 14:05:00,123] zoë paid 1234.5\r\n[2024-03-13 09:00:00,000] bob paid 2\r\n";
    check(lines, r"--regex ^\[(?<time>.+)\]~(?<user>\S+)~paid~(?<price>.+)$");
}

#[test]
fn nested_and_missing_json_fields() {
    let rows = r#"{"t":1710079500,"user":{"id":7}}
{"t":1710079500123456,"user":null}
{"t":1710079500.5}
{"t":"1710079500000","user":{"id":"7"}}"#;
    let run = Folder::with(rows).run("tumble 1s in -t t -k user.id");
    let window = "2024-03-10T14:05:00,2024-03-10T14:05:01";
    assert_eq!(run.rows(), [format!(",{window},2"), format!("7,{window},2")]);
    Folder::with(rows).run("tumble 1s in -t t -k user").says(1, &["line 1", "user.id"]);
}

#[test]
fn a_column_may_turn_to_decimals_at_any_row() {
    let input = "t,v\n".to_owned() + &"2024-03-10,1\n".repeat(50_000) + "2024-03-10,0.25\n";
    assert!(Folder::with(input).run("tumble 1d in -a sum(v)").rows()[0].ends_with(",50000.25"));
}

#[test]
fn two_stray_quotes_that_make_valid_csv_swallow_no_rows() {
    let folder = Folder::with("t,k,v\n2024-03-10,\"a,1\n2024-03-10,b,2\n2024-03-10,c\",3\n");
    folder.run("tumble 1d in").says(1, &["line 2", "--no-quotes", "--quotes"]);
    assert!(folder.run("tumble 1d in --no-quotes").rows()[0].ends_with(",3"));
    assert!(folder.run("tumble 1d in --quotes").rows()[0].ends_with(",1"));
    let text = Folder::with("t,note\n2024-03-10,\"Dear Sir\nyes, please\"\n");
    assert!(text.run("tumble 1d in").says(0, &["warning", "line 2"]).rows()[0].ends_with(",1"));
}
