//! JSON records inside an object.

use crate::job::Job;

const A: &str = r#"{"t":"2025-03-26T09:00:01Z","k":"a]}\"","parts":[{"n":1}]}"#;
const B: &str = r#"{"k":"b","t":"2025-03-26T09:00:02Z"}"#;
const ROWS: [&str; 2] = ["09:00:01|a]}\"", "09:00:02|b"];

#[test]
fn the_records_are_found_among_other_fields() {
    for wrapper in [
        format!(r#"{{"Records":[{A},{B}]}}"#),
        format!(
            "\u{feff} {{\n \"n\": 2,\n \"ids\": [1, 2],\n \"data\": [\n{A},\n{B}\n ],\n \"next\": \"[{{\"\n}}\n"
        ),
        format!(r#"{{"took":5,"hits":{{"total":{{"n":2}},"hits":[{A},{B}]}},"ok":true}}"#),
        format!(r#"{{"links":[{{"rel":"self"}}],"data":[{A},{B}],"errors":[]}}"#),
        format!(r#"{{"generated":"2025-03-27T00:00:00Z","events":[{A},{B}]}}"#),
        format!(r#"{{"Records":[{A}]}}{{"Records":[]}}{{"Records":[{B}]}}"#),
        format!("{{\"page\":1,\"items\":[{A}]}}\n{{\"items\":[{B}],\"page\":2}}\n"),
    ] {
        assert_eq!(Job::of("k").rows(&wrapper), ROWS, "{wrapper}");
        assert_eq!(Job::of("k").time("t").rows(&wrapper), ROWS, "{wrapper}");
    }
    assert_eq!(Job::of("k").time("t").rows(r#"{"count":0,"Records":[]}"#), [""; 0]);
}

#[test]
fn a_row_with_an_array_of_objects_stays_a_row() {
    let order = format!(r#"{{"t":"2025-03-26T09:00:00Z","k":"order","events":[{A},{B}]}}"#);
    assert_eq!(Job::of("k").rows(&order), ["09:00:00|order"]);
    assert_eq!(Job::of("").time("t").rows(&order), ["09:00:00"]);
    assert_eq!(Job::of("").rows(format!("{order}\n{order}")), ["09:00:00"; 2]);
    assert_eq!(Job::of("").rows(A), ["09:00:01"]);
}

#[test]
fn no_records_are_passed_over() {
    let job = Job::of("k");
    job.refuses(
        format!(r#"{{"in":[{A}],"out":[{B}]}}"#),
        r#"several arrays of records, "in", "out""#,
    );
    job.refuses(format!(r#"{{"in":[{A}]}}{{"in":[],"out":[{B}]}}"#), "several arrays");
    job.refuses(format!("{{\"in\":[{A}]}}\n{B}"), r#"has no array "in""#);
    job.refuses(format!(r#"{{"in":[{A},{B}"#), "cut off");
    job.refuses(format!(r#"{{"in":[{A},{B}]"#), "cut off");
}

#[test]
fn an_invalid_record_is_one_bad_row() {
    let records = format!(r#"{B},{{"k":NaN}},"#) + &format!("{B},").repeat(10_000);
    let rows = Job::of("k").rows(format!(r#"{{"Records":[{records}{B}]}}"#));
    assert!(rows.len() == 10_003 && rows[1].contains("not a valid JSON object"));
    let rows = Job::of("k").rows(format!("{{\"parts\":[{A},\n{B}\n{B}\n"));
    assert_eq!(rows[1..], [ROWS[1]; 2]);
}

#[test]
fn a_large_wrapper_is_read_in_chunks() {
    let padding = "x".repeat(700);
    let record = |row| format!(r#"{{"t":"2025-03-26T09:00:01Z","k":{row},"p":"{padding}"}}"#);
    let records: Vec<_> = (0..1000).map(record).collect();
    let expected: Vec<_> = (0..1000).map(|row| format!("09:00:01|{row}")).collect();
    let wrapper = format!(r#"{{"Records":[{}],"next":null}}"#, records.join(","));
    Job::of("k").resumes_anywhere(&wrapper, &expected);
}
