//! `first` and `last` go by the whole time of a row, below the millisecond too.

use crate::Folder;
use crate::parquet::fixture;

const JOB: &str = "-t t -a first(v) -a last(v)";

#[test]
fn every_form_of_time_is_ordered_below_the_millisecond() {
    let cases = [
        ("1772409600000100000", "1772409600000100001", ""),
        ("1772409600000100", "1772409600000900", ""),
        ("1772409600000100.25", "1772409600000100.5", ""),
        ("1772409600000.1", "1772409600000.9", ""),
        ("1772409600.000000001", "1772409600.0000001", ""),
        ("1772409600000099999", "1772409600.0001", ""),
        ("-900", "-100", "--time-unit us"),
        ("-1.0009", "-1.0001", "--time-unit s"),
        ("2026-03-02T00:00:00.1230001Z", "2026-03-02T01:00:00.123000101+01:00", ""),
        ("1969-12-31 23:59:59.9991", "1969-12-31 23:59:59.9999", "--tz Europe/Berlin"),
        ("02.03.2026 00:00:00.0001", "02.03.2026 00:00:00.0009", ""),
        ("20260302T000000.0001Z", "20260302T000000.0009Z", ""),
        ("690302 000000.0001", "690302 000000.0009", "--time-format %y%m%d~%H%M%S%.f"),
        ("1772409600.0001", "1772409600.0009", "--time-format %s%.f"),
        ("-0.0009", "-0.0001", "--time-format %s%.f"),
    ];
    for (early, late, options) in cases {
        let folder = Folder::with(format!("t,v\n{late},late\n{early},early\n"));
        let rows = folder.run(&format!("tumble 1s in {JOB} {options}")).rows();
        assert!(matches!(&rows[..], [row] if row.ends_with(",early,late")), "{early}: {rows:?}");
    }
}

#[test]
fn equal_times_go_by_input_order() {
    let folder = Folder::with("t,v\n1772409600.0005,a\n1772409600000500,b\n");
    assert!(folder.run(&format!("tumble 1s in {JOB}")).rows()[0].ends_with(",a,b"));
}

#[test]
fn parquet_timestamps_are_ordered_to_the_nanosecond() {
    for name in ["typed.parquet", "typed-int96.parquet"] {
        let run = Folder::with(fixture(name)).run("tumble 1s in -t t -a first(i8) -a last(i8)");
        assert!(run.rows()[0].ends_with(",-128,127"), "{name}");
    }
}

/// 400 rows in one millisecond. The oldest and the newest are in the first half.
#[cfg(unix)]
fn one_millisecond(padding: usize) -> String {
    let row = |row: i64| {
        let nanos = (row * 7 + 330) % 400;
        let nanos = if row < 200 { nanos } else { nanos.clamp(1, 398) };
        format!("{},v{nanos},{}\n", 1_772_409_600_000_000_000_i64 + nanos, "w".repeat(padding))
    };
    "t,v,w\n".to_owned() + &(0..400).map(row).collect::<String>()
}

#[cfg(unix)]
#[test]
fn the_order_survives_a_checkpoint() {
    for windows in ["tumble 1s", "session 1s --max-length 2s"] {
        let folder = Folder::with(one_millisecond(0));
        let job = format!("{windows} {JOB} --max-delay 1s -o out");
        folder.interrupt(&job, &[200], "TERM").says(143, &[]);
        folder.run(&format!("{job} in --checkpoint state --workers 2")).says(0, &["resuming"]);
        assert!(folder.read("out").ends_with(",v0,v399\n"), "{windows}");
    }
}

#[cfg(unix)]
#[test]
fn the_order_is_the_same_on_several_processes() {
    let folder = Folder::with(one_millisecond(5000));
    folder.run_all(&format!("session 1s in {JOB} -o out --workers 2"), 3);
    assert!(folder.read("out").ends_with(",v0,v399\n"));
}
