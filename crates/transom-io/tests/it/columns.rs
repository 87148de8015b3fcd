//! Times in two columns, amounts of money, and what is told about columns.

use transom_io::{DecimalMark, Hint};

use crate::job::{Job, file};

#[test]
fn a_date_and_a_time_of_day_are_joined() {
    for input in [
        "Date,Time\n2025-03-26,09:00:01",
        "Order Time,Order Date\n9:00:01 AM,03/26/2025",
        "Date,Duration,Time\n2025-03-26,00:05:00,09:00:01",
        "Datum;Uhrzeit\n26.03.2025;10:00:01+01:00",
        r#"{"day":"2025-03-26","time_of_day":"09:00:01"}"#,
    ] {
        assert_eq!(Job::of("").rows(input), ["09:00:01"], "{input}");
    }
    let named = Job::of("").time("d t");
    assert_eq!(
        named.rows("d,t\n20250326,090001\n2025-03-26 00:00:00,9:05"),
        ["09:00:01", "09:05:00"]
    );
    assert!(named.rows("d,t\n2025-03-26,\n")[0].contains(r#"column "t", which is empty"#));
    assert_eq!(Job::of("").time("Date").rows("Date,Time\n2025-03-26,09:00:01"), ["00:00:00"]);
}

#[test]
fn a_column_that_may_be_a_duration_is_not_joined() {
    for input in
        ["date,lap_time\n2025-03-26,01:30", "date,start time,end time\n2025-03-26,09:00,10:00"]
    {
        assert_eq!(Job::of("").refuses(input, "times of day").hint(), Some(Hint::TimeOfDay));
    }
}

/// The numbers, or the faults, of a column with these `cells`.
fn amounts(job: &Job, cells: &[&str]) -> Vec<String> {
    let rows: String = cells.iter().map(|cell| format!("2025-03-26,\"{cell}\"\n")).collect();
    let rows = job.clone().numbers("v").rows(format!("t,v\n{rows}"));
    rows.iter().map(|row| row.rsplit(['|', ',']).next().unwrap().to_owned()).collect()
}

#[test]
fn amounts_have_one_sign_and_negatives_in_brackets() {
    let job = Job::of("");
    for (cells, numbers) in [
        (
            &["$1,000", "-$2.5", "$-3", "($4.25)", "$ (5)", "$.5", "7"][..],
            "1000 -2.5 -3 -4.25 -5 0.5 7",
        ),
        (&["1.234,5 €", "-2,5\u{a0}€", "(3 €)", "€4", "(5) €"], "1234.5 -2.5 -3 4 -5"),
        (&["R$ 1,5", "-R$ 2"], "1.5 -2"),
        (&["CHF 1'000.5", "2 CHF"], "1000.5 2"),
        (&["(1.5)", "2"], "-1.5 2"),
    ] {
        assert_eq!(amounts(&job, cells).join(" "), numbers);
    }
    for cell in ["$1$", "($1", "(-1)", "-$-1", "$", "5 kg", "A1", "1-", "$1 2"] {
        assert_eq!(amounts(&job, &["$1", cell])[1], " which is not a number", "{cell}");
    }
    assert_eq!(amounts(&job, &["$1", "€2"])[1], " and the first rows are in $");
    assert!(amounts(&job, &["1.234 €"])[0].contains("thousands separator"));
    let mut commas = job;
    commas.options.decimal_mark = DecimalMark::Comma;
    assert_eq!(amounts(&commas, &["$1.234"]), ["1234"]);
}

#[test]
fn a_separator_may_end_the_header_alone() {
    let input = "Title\n\"t\";\"v\"; \n2025-03-26;1\n";
    assert_eq!(Job::of("v").rows(input), ["00:00:00|1"]);
    assert_eq!(Job::of("v").rows("t,v,\n2025-03-26,1,note\n"), ["00:00:00|1"]);
}

#[test]
fn the_first_rows_show_what_columns_hold() {
    let (_folder, location) = file(
        "in",
        "a,b,c,d,e,f,g,h\n2025-03-26,09:00,-1,1,$1,true,,x\n2025-03-27,9:05,,2.5,($2),FALSE,,1\n",
    );
    let kinds = Job::of("").open(&location).unwrap().column_kinds().unwrap();
    assert_eq!(kinds.join(","), "time,time of day,integer,number,amount in $,boolean,empty,text");
}

#[test]
fn an_unknown_column_comes_with_the_nearest() {
    Job::of("clinet").refuses("t,client\n2025-03-26,a\n", r#"(did you mean "client"?)"#);
    Job::of("v").refuses("t,k\n2025-03-26,a\n", r#"no column "v"; the columns"#);
}
