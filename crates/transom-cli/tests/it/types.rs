//! The types of the output follow from the job and the types of the inputs.
//! `tests/parquet/make_typed.py` made the typed files.

use std::io::Write;
use std::process::Stdio;

use transom_io::ColumnType::{self, Boolean, Date, Float32, Float64, Text, Time, Timestamp, Uuid};
use transom_io::{Location, ReadOptions, Schema, TimeUnit};

use crate::parquet::fixture;
use crate::{Folder, Run, events, gzip};

const fn signed(bits: u8) -> ColumnType {
    ColumnType::Integer { bits, is_signed: true }
}

const fn unsigned(bits: u8) -> ColumnType {
    ColumnType::Integer { bits, is_signed: false }
}

const fn decimal(precision: u8, scale: u8) -> ColumnType {
    ColumnType::Decimal { precision, scale }
}

const LOCAL: ColumnType = Timestamp { unit: TimeUnit::Micros, is_utc: false };

/// The columns of `typed.parquet`, with their lower and their higher value.
const COLUMNS: [(&str, ColumnType, &str); 15] = [
    ("i8", signed(8), "-128,127"),
    ("u16", unsigned(16), "1,65535"),
    ("i32", signed(32), "7,2147483647"),
    ("u32", unsigned(32), "1,4294967295"),
    ("i64", signed(64), "-9223372036854775808,9223372036854775807"),
    ("u64", unsigned(64), "1,18446744073709551615"),
    ("f32", Float32, "0.1,0.25"),
    ("price", decimal(9, 2), "-0.5,9999999.99"),
    ("wide", decimal(60, 45), "-0.25,1.5"),
    ("flag", Boolean, "false,true"),
    ("day", Date, "1969-12-31,9999-12-31"),
    ("clock", Time(TimeUnit::Micros), "00:00:00.000,23:59:59.999999"),
    ("local", LOCAL, "1969-12-31T23:59:59.999999,2024-03-10T14:05:07.123456"),
    ("id", Uuid, "00000000-0000-0000-0000-000000000001,ffffffff-ffff-ffff-ffff-ffffffffffff"),
    ("code", Text, "1,007"),
];

fn typed() -> Folder {
    Folder::with(fixture("typed.parquet"))
        .and("other", fixture("typed-other.parquet"))
        .and("none", fixture("typed-no-rows.parquet"))
}

impl Folder {
    /// The types of the columns `names` in `out.parquet`.
    fn written_types(&self, names: &str) -> Vec<ColumnType> {
        let file = Location::Path(self.path("out.parquet"));
        let schema = Schema::of_file(&file, &ReadOptions::default()).unwrap();
        names.split(' ').map(|name| schema.type_of(name)).collect()
    }

    /// The values of the columns `names` in each row of `out.parquet`.
    fn written_values(&self, names: &str) -> Vec<String> {
        let keys: String = names.split(' ').map(|name| format!(" -k {name}")).collect();
        let rows = self.run(&format!("count 1 out.parquet -t window_start {keys}")).rows();
        rows.iter().map(|row| row.rsplitn(4, ',').last().unwrap().to_owned()).collect()
    }

    fn types_of(&self, arguments: &str, names: &str) -> Vec<ColumnType> {
        self.run(&format!("tumble 1d -t t {arguments} -o out.parquet")).ok();
        self.written_types(names)
    }

    pub(crate) fn pipe(&self, input: &[u8], arguments: &str) -> Run {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

#[test]
fn numbers_from_text_are_doubles_whatever_their_values() {
    for rows in ["", "1,7,", "1,7,6", "1,7,6.5", "1,7,6.125", "1,7,1e22", "1,7,6.02e23"] {
        let job = "in -k k -a count -a s=sum(v) -a m=max(v) -a f=first(v)";
        let types = Folder::with(events(rows)).types_of(job, "k count s m f");
        assert_eq!(types, [Text, signed(64), Float64, Float64, Text], "{rows}");
    }
}

#[test]
fn a_whole_number_that_a_double_would_round_is_an_error_in_parquet_alone() {
    for (rows, sum) in [
        ("1,a,9007199254740992 2,a,1", "9007199254740993"),
        ("1,a,-1772409600000900000", "-1772409600000900000"),
        ("1,a,123456789012345678901234", "123456789012345678901234"),
    ] {
        let (folder, job) = (Folder::with(events(rows)), "tumble 1d in -a s=sum(v)");
        folder.run(&format!("{job} -o out.parquet")).says(1, &["column \"s\"", sum, "--to csv"]);
        assert_eq!(folder.names(), ["in"]);
        assert!(folder.run(job).ok().ends_with(&format!(",{sum}\n")));
        assert!(folder.run(&format!("{job} --to jsonl")).ok().ends_with(&format!(":{sum}}}\n")));
    }
}

#[test]
fn keys_keep_their_types_and_their_nulls() {
    let (folder, names) = (typed(), COLUMNS.map(|column| column.0).join(" "));
    let keys = COLUMNS.map(|column| format!("-k {}", column.0)).join(" ");
    for input in ["none", "in"] {
        assert_eq!(folder.types_of(&format!("{input} {keys}"), &names), COLUMNS.map(|it| it.1));
    }
    let row = |i| COLUMNS.map(|column| column.2.split(',').nth(i).unwrap_or("")).join(",");
    assert_eq!(folder.written_values(&names), [row(2), row(0), row(1)]);
}

#[test]
fn first_last_min_and_max_keep_their_types() {
    let folder = typed();
    for (name, column_type, values) in COLUMNS {
        for (low, high) in [("first", "last"), ("min", "max")] {
            if low == "first" || !matches!(column_type, Uuid | Text) {
                let job = format!("in -a a={low}({name}) -a b={high}({name})");
                assert_eq!(folder.types_of(&job, "a b"), [column_type; 2], "{job}");
                assert_eq!(folder.written_values("a b"), [values], "{job}");
            }
        }
    }
    let run = folder.run("tumble 1d in -t t -a min(day) -a max(t)");
    assert!(run.ok().ends_with(",1969-12-31,1969-12-31T23:59:59.999999999Z\n"));
    folder.run("tumble 1d in -t t -a max(day) -a sum(day)").says(1, &["not a number"]);
    folder.run("tumble 1d in -t t -a max(day) --plot plot.svg").says(2, &["must be a number"]);
}

#[test]
fn a_sum_has_the_widest_type_of_its_kind() {
    let folder = typed();
    for (name, column_type, sum) in [
        ("i32", signed(64), "2147483654"),
        ("u32", unsigned(64), "4294967296"),
        ("f32", Float64, "0.35"),
        ("price", decimal(38, 2), "9999999.49"),
        ("wide", decimal(76, 45), "1.25"),
        ("flag", signed(64), "1"),
        ("code", Float64, "8.0"),
    ] {
        assert_eq!(folder.types_of(&format!("in -a s=sum({name})"), "s"), [column_type], "{name}");
        assert_eq!(folder.written_values("s"), [sum], "{name}");
    }
    // Floats are rounded, even where their sum is whole.
    assert_eq!(folder.types_of("in -a s=sum(f64)", "s"), [Float64]);
    let run = folder.run("tumble 1d in -t t -a sum(u64) -o out.parquet");
    run.says(1, &["\"sum_u64\"", "18446744073709551616", "64 bits", "--to csv"]);
}

#[test]
fn inputs_of_different_types_get_one_that_holds_both() {
    let folder = typed().and("text", "t,i8\n1969-12-31,x\n");
    let job = "-k i8 -k u64 -k price -k flag -k day -k i32 -a m=max(i32)";
    for inputs in ["in other", "other none in"] {
        assert_eq!(
            folder.types_of(&format!("{inputs} {job}"), "i8 u64 price flag day i32 m"),
            [signed(64), decimal(20, 0), decimal(10, 3), Boolean, Text, Text, Float64]
        );
    }
    assert_eq!(folder.types_of("in text -k i8", "i8"), [Text]);
    folder.run("tumble 1d in other -t t -a max(day)").says(1, &["\"day\"", "cannot compare"]);
}

const JSON_JOB: &str = "tumble 1d -t t -a a=last(u64) -a b=first(price) -a c=max(flag) \
    -a d=last(code) -a e=max(day) --to jsonl";
const JSON_END: &str = r#""a":18446744073709551615,"b":-0.5,"c":true,"d":"007","e":"9999-12-31"}"#;

#[test]
fn json_lines_have_numbers_and_booleans() {
    let folder = typed();
    assert!(folder.run(&format!("{JSON_JOB} in")).ok().trim_end().ends_with(JSON_END));
    let output = folder.run("tumble 1d in -t t -k i8 --to jsonl").ok();
    let keys: Vec<_> = output.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(keys, [r#"{"i8":null"#, r#"{"i8":-128"#, r#"{"i8":127"#]);
    let run = Folder::with(fixture("pyarrow.parquet")).run("tumble 1y in -t ms -k nan --to jsonl");
    assert!(run.ok().contains(r#"{"nan":"NaN""#));
}

#[test]
fn piped_and_packed_parquet_keeps_its_types() {
    let (folder, file) = (typed(), fixture("typed.parquet"));
    for (input, options) in [(gzip(&file), ""), (file.clone(), "--max-delay 1s --format parquet")] {
        let output = folder.pipe(&input, &format!("{JSON_JOB} {options}")).ok();
        assert!(output.trim_end().ends_with(JSON_END), "{output}");
    }
    folder.pipe(&file, "tumble 1d -t t -k i8 --max-delay 1s -o out.parquet").ok();
    assert_eq!(folder.written_types("i8"), [signed(8)]);
    // A stream starts before its pipe speaks, so it reads text, and no date comes out as a count.
    folder.pipe(&file, &format!("{JSON_JOB} --max-delay 1s")).says(1, &["not a number"]);
}

#[cfg(unix)]
#[test]
fn every_process_writes_the_same_types() {
    let (folder, job) = (typed(), format!("{JSON_JOB} in -k i8 -o out --workers 2"));
    folder.run(&job).ok();
    let alone = folder.read("out");
    folder.run_all(&job, 3);
    assert_eq!(folder.read("out"), alone);
}
