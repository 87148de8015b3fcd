//! Parquet as other tools write it. `tests/parquet/make.py` made the files, all of the same rows.

use std::fs;
use std::path::Path;

use crate::{Folder, events, gzip};

pub(crate) fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/parquet").join(name)).unwrap()
}

const ANSWER: [&str; 3] = [
    ",2024-03-10T00:00:00,2024-03-11T00:00:00,1,-2.25",
    "a,2024-03-10T00:00:00,2024-03-11T00:00:00,2,0.3",
    "b,2024-03-11T00:00:00,2024-03-12T00:00:00,2,1000",
];

#[test]
fn every_type_of_time_key_and_number() {
    let files = [
        (
            "pyarrow.parquet",
            "ms us ns naive day text epoch",
            "key plain user.id",
            "double float narrow wide written",
        ),
        ("int96.parquet", "ns", "key", "double"),
        ("rare.parquet", "day", "key", "widest"),
        ("duckdb.parquet", "ms us ns naive day", "key user.id", "double narrow wide"),
        ("polars.parquet", "ms us ns naive day", "key plain", "double float narrow wide"),
    ];
    for (name, times, keys, numbers) in files {
        let folder = Folder::with(fixture(name));
        let [times, keys, numbers] = [times, keys, numbers].map(|names| names.split(' ').cycle());
        for ((time, key), number) in times.zip(keys).zip(numbers).take(7) {
            let run =
                folder.run(&format!("tumble 1d in -t {time} -k {key} -a count -a sum({number})"));
            assert_eq!(run.rows(), ANSWER, "{name}: {time}, {key}, {number}");
        }
    }
}

#[test]
fn only_times_without_a_zone_are_local() {
    let folder = Folder::with(gzip(&fixture("pyarrow.parquet")));
    let start =
        |time| folder.run(&format!("session 1s in -t {time} --tz Europe/Berlin")).rows().remove(0);
    assert!(start("us").starts_with("2024-03-10T15:05:07.123+01:00"));
    assert!(start("naive").starts_with("2024-03-10T14:05:07.123+01:00"));
    assert!(start("day").starts_with("2024-03-10T00:00:00.000+01:00"));
}

#[test]
fn odd_columns_are_exact_or_refused() {
    let folder = Folder::with(fixture("pyarrow.parquet"));
    assert!(
        folder.run("tumble 1y in -t ms -a sum(huge)").rows()[0].ends_with(",92233720368547758075")
    );
    folder.run("tumble 1y in -t ms -a sum(nan)").says(1, &["row 4", "\"NaN\"", "--null"]);
    folder.run("tumble 1y in -t ms -k list.list.element").says(1, &["lists"]);
    folder.run("tumble 1y in -t ms -a sum(nan) --bad-rows bad").says(0, &["4 windowed", "1 bad"]);
    assert!(folder.run("tumble 1y bad -t ms -k key -a sum(wide)").rows()[0].starts_with("b,2024"));
}

#[test]
fn a_time_of_day_is_no_number_and_is_joined_to_its_date() {
    let folder = Folder::with(fixture("rare.parquet"));
    assert_eq!(folder.run("tumble 1h in").rows()[0], "2024-03-10T14:00:00,2024-03-10T15:00:00,1");
    assert!(folder.run("tumble 1d in -t day -k clock").rows()[0].starts_with("14:05:07.123,2024"));
}

#[test]
fn what_is_not_one_whole_file_is_refused() {
    for name in ["pyarrow.parquet", "int96.parquet", "duckdb.parquet", "polars.parquet"] {
        Folder::with(fixture(name).repeat(2)).run("tumble 1d in -t ns").says(1, &["end to end"]);
    }
    for content in ["", "version 1\n"] {
        let folder = Folder::new().and("in.parquet", content);
        folder.run("tumble 1d in.parquet").says(1, &["not Parquet, or is cut off"]);
    }
}

#[test]
fn damage_is_an_error_or_changes_values_but_never_panics() {
    let (file, mut rng) = (fixture("int96.parquet"), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let mut damaged = file.clone();
        damaged[rng.usize(..file.len())] = rng.u8(..);
        let run = Folder::with(damaged)
            .command("tumble 1d in -t ns -k key -a sum(double)")
            .output()
            .unwrap();
        assert!(
            matches!(run.status.code(), Some(0 | 1)),
            "{}",
            String::from_utf8_lossy(&run.stderr)
        );
    }
}

#[test]
fn damage_that_the_library_would_panic_on_or_pass_over_is_one_line() {
    // The length of a prefix in the keys, and the number of rows in the row group.
    for (at, cause) in [(157, "range start"), (630, "lack some rows")] {
        let mut file = fixture("rare.parquet");
        file[at] ^= 2;
        let run = Folder::with(file).run("tumble 1d in -t day -k key").says(1, &["damaged", cause]);
        assert_eq!(run.err.lines().count(), 1, "{}", run.err);
    }
}

#[test]
fn a_damaged_length_is_refused_before_it_is_allocated() {
    // The first page is a dictionary. Its header has its unpacked size, and its number of values.
    let billion = [0x80, 0xa8, 0xd6, 0xb9, 0x07];
    for (at, cause) in [(7, "larger than its column"), (12, "more values than bytes")] {
        let mut file = fixture("int96.parquet");
        file.splice(at..=at, billion);
        let run = Folder::with(file).run("tumble 1d in -t ns");
        run.says(1, &["damaged", cause]);
    }
}

#[test]
fn a_damaged_count_of_deltas_is_refused_before_it_is_allocated() {
    // The counts of the lengths of the keys' prefixes, and of their suffixes.
    for at in [141, 159] {
        let mut file = fixture("rare.parquet");
        file[at..at + 5].copy_from_slice(&[0x80, 0xa8, 0xd6, 0xb9, 0x07]);
        Folder::with(file)
            .run("tumble 1d in -t day -k key")
            .says(1, &["more values than its column"]);
    }
}

#[test]
fn our_output_reads_back_exactly() {
    let folder = Folder::with(events("1,a,0.1 2,a,0.25 3,b, 4,c,9007199254740994"));
    folder.run("slide 10h --every 1s in -k k -a count -a s=sum(v) -a m=avg(v) -o out.parquet").ok();
    let run = folder.run("tumble 100y out.parquet --offset -1d -t window_start -k k -a sum(count) -a max(s) -a min(m)");
    let window = "1969-12-31T00:00:00,2069-12-31T00:00:00";
    let expected =
        ["a,W,72000,0.35,0.1", "b,W,36000,,", "c,W,36000,9007199254740994,9007199254740994"];
    assert_eq!(run.rows(), expected.map(|row| row.replace('W', window)));
}
