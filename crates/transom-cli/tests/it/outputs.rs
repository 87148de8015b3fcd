//! The formats of the output. In each, text stays text.

use crate::{Folder, events};

const TRICKY: &str = r#"{"t":"1970-01-01","k":"=1+1","v":0.50}
{"t":"1970-01-01","k":"-5"}
{"t":"1970-01-01","k":"<a,\"b\">\u001b\n","v":7}
{"t":"1970-01-01","k":"@SUM(A1)","v":1}"#;

#[test]
fn csv_quotes_text_and_disarms_formulas() {
    let folder = Folder::with(TRICKY);
    let rows = [
        "-5,00,01,",
        "\"<a,\"\"b\"\">\u{1b}",
        "\",00,01,7",
        "'=1+1,00,01,0.5",
        "'@SUM(A1),00,01,1",
    ];
    assert_eq!(
        folder.run("tumble 1s in -k k -a sum(v)").says(0, &["apostrophe", ": 2"]).rows(),
        rows
    );
    assert_eq!(folder.run("tumble 1s in -k k --raw --to tsv").rows()[3], "=1+1\t00\t01\t1");
}

#[test]
fn the_summary_counts_the_formulas_that_are_written() {
    let folder = Folder::with(crate::traffic(1, 3000, 0));
    for job in [
        "session 20s --emit rows",
        "session 20s --emit rows --having count>1 --max-delay 1s --late late",
        "rolling 1m --emit rows --where v>99",
        "rolling 1m",
        "tumble 1m --top 50",
    ] {
        let run = folder.run(&format!("{job} in -t t -k k -a sum(v) -a first(k) --bad-rows bad"));
        let formulas = run.out.matches("'=").count();
        run.says(0, &[&format!("leaves them): {formulas}\n")]);
    }
}

#[test]
fn json_has_types() {
    let folder = Folder::with(TRICKY);
    assert_eq!(
        folder.run("tumble 1s in -k k -a count -a sum(v) -o out.jsonl -q").says(0, &[]).err,
        ""
    );
    let parse = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let output = folder.read("out.jsonl");
    let cells = output
        .lines()
        .map(parse)
        .map(|row| format!("{} {} {}", row["k"], row["count"], row["sum_v"]));
    let expected =
        [r#""-5" 1 null"#, r#""<a,\"b\">\u001b\n" 1 7"#, r#""=1+1" 1 0.5"#, r#""@SUM(A1)" 1 1"#];
    assert_eq!(cells.collect::<Vec<_>>(), expected);
}

#[test]
fn a_table_is_aligned_and_shows_control_characters() {
    let table = Folder::with(events("1,日本,5 1,\u{1b}[2J,1234"))
        .run("tumble 10s in -k k -a n=sum(v) --to table");
    let expected = "\
k          window_start              window_end                   n
─────────  ────────────────────────  ────────────────────────  ────
\\u{1b}[2J  1970-01-01T00:00:00.000Z  1970-01-01T00:00:10.000Z  1234
日本       1970-01-01T00:00:00.000Z  1970-01-01T00:00:10.000Z     5
";
    assert_eq!(table.ok(), expected);
}

#[test]
fn a_plot_has_the_largest_keys_and_escapes_them() {
    let small: String = (0..9).map(|key| format!("1,small{key},{key} ")).collect();
    let folder = Folder::with(events(&format!("{small} 1,<script>,50 12,<script>,60")));
    folder.run("tumble 10s in -k k -a sum(v) --plot plot.svg --workers 3").ok();
    let svg = folder.read("plot.svg");
    assert!(svg.contains("&lt;script&gt;") && !svg.contains("<script>"));
    assert!(
        svg.contains("sum_v by k (the largest 7 of 10)")
            && svg.contains("small3")
            && !svg.contains("small2")
    );
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Folder::new().run(&format!("completions {shell}")).ok().contains("max-delay"));
    }
}
