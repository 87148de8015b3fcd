//! Filters, computed keys and aggregates, and their mistakes.

use crate::{Folder, Run, events};

impl Folder {
    /// Runs `job` with further `arguments`, which may have spaces.
    pub(crate) fn run_with(&self, job: &str, arguments: &[&str]) -> Run {
        self.command(job).args(arguments).output().unwrap().into()
    }
}

/// What follows the bounds in each row.
fn results(run: Run) -> Vec<String> {
    run.rows().iter().map(|row| row.splitn(3, ',').last().unwrap().to_owned()).collect()
}

#[test]
fn a_filtered_row_is_counted_and_moves_time() {
    let folder = Folder::with(events("1,a,500 2,a,99 25,b,1 26,b,2 3,a,600"));
    let run = folder.run_with("tumble 10s in --max-delay 1s --late late", &["--where", "v >= 500"]);
    let run = run.says(0, &["5 rows read = 1 windowed + 3 filtered + 1 late"]);
    assert_eq!(run.rows(), ["00,10,1"]);
}

#[test]
fn a_cell_that_is_no_number_is_bad_only_where_its_number_is_needed() {
    let folder = Folder::with(events("1,sale,2.5 2,note,n/a 3,sale,4"));
    for arguments in [
        &["--where", "k = 'sale'", "-a", "sum(v)"][..],
        &["--where", "v > 0 and k = 'sale'", "-a", "sum(v)"],
        &["--where", "v > 0", "--where", "k = 'sale' or k = 'gift'", "-a", "sum(v)"],
        &["-a", "sum(v) filter (where k != 'note')"],
        &["-a", "sum(case when k = 'sale' then v else 0 end)"],
        &["-a", "sum(nullif(v, 'n/a'))"],
        &["-a", "sum(try_cast(v as decimal))"],
    ] {
        assert_eq!(results(folder.run_with("tumble 1m in", arguments)), ["6.5"], "{arguments:?}");
    }
    for arguments in [
        ["--where", "v > 0"],
        ["--where", "v + 1 is null or k = 'x'"],
        ["-a", "sum(coalesce(v, 0))"],
        ["-a", "last(v) - 1"],
    ] {
        folder
            .run_with("tumble 1m in", &arguments)
            .says(1, &["line 3 has \"n/a\" in column \"v\""]);
    }
}

#[test]
fn a_name_of_a_column_is_that_column() {
    let header = "t,c-ip,Order Date,a,b,a-b,\"a,b\",end,user,x=y";
    let folder =
        Folder::with(format!("{header}\n1970-01-01T00:00:01Z,ip,day,7,2,own,both,9,ada,eq\n"));
    for (key, value) in [
        ("c-ip", "ip"),
        ("Order Date", "day"),
        ("a-b", "own"),
        ("a - b", "5"),
        ("b-a", "-5"),
        ("a,b", "both"),
        ("b, a", "2,7"),
        ("x=y", "eq"),
        ("who=upper(user) || c-ip", "ADAip"),
        ("end - a", "2"),
        ("site='eu'", "eu"),
        ("ok=a=7,n=Order Date", "true,day"),
    ] {
        assert_eq!(
            folder.run_with("tumble 10s in", &["-k", key]).rows(),
            [format!("{value},00,10,1")]
        );
    }
}

#[test]
fn aggregates_take_expressions_and_are_parts_of_them() {
    let folder = Folder::with(events("4,b,0.3 1,a,0.1 9,a,0.2 6,c,"));
    for (aggregate, result) in [
        ("sum(v * 3) - 1", "0.8"),
        ("sum(v) / count_if(k = 'z')", ""),
        ("count_if(v > 0.1) / count(*)", "0.5"),
        ("count(distinct k)", "3"),
        ("count(*) filter (where k = 'a')", "2"),
        ("max(-v / 2)", "-0.05"),
        ("last(v) - first(v)", "0.1"),
        ("duration", "8"),
        ("duration() filter (where k != 'a')", "2"),
        ("max(t)", "09"),
        ("window_end - max(t)", "51"),
        ("median(v)", "0.2"),
        ("list(k)", r#""[""a"",""b"",""c"",""a""]""#),
        ("list(v * 10)", r#""[1,3,2]""#),
        ("funnel(k = 'a', k = 'a', k = 'b')", "2"),
        ("time_avg(v * 80)", "18.0"),
        ("increase(v)", "0.4"),
        ("sum(v) > 0.5", "true"),
        ("count, n=sum(v), quantile(v, 1)", "4,0.6,0.3"),
        ("max(try_cast(lower('b') as integer))", ""),
        ("first(upper(greatest(k, v)))", "A"),
        ("first(least(v, v * 10))", "0.1"),
    ] {
        assert_eq!(
            results(folder.run_with("tumble 1m in", &["-a", aggregate])),
            [result],
            "{aggregate}"
        );
    }
}

#[test]
fn a_cell_that_is_true_is_cast_to_one() {
    let folder = Folder::with(events("1,a,true 2,a,False 3,a,2.5"));
    assert_eq!(results(folder.run("tumble 1m in -a sum(v::integer)")), ["4"]);
}

#[test]
fn times_are_compared_and_taken_apart_in_the_zone_of_the_job() {
    let folder = Folder::with("t\n28/02/2026 23:30\n01/03/2026 00:30\n");
    let job = "tumble 1y in --tz Europe/Berlin --to jsonl -k h=extract(hour~from~t) -k d=t::date -a min(t)";
    let out = folder.run_with(job, &["--where", "t >= '2026-03-01'"]).ok();
    assert!(out.starts_with(r#"{"h":0,"d":"2026-03-01","#), "{out}");
    assert!(out.ends_with("\"min_t\":\"2026-03-01T00:30:00.000+01:00\"}\n"), "{out}");

    let counts = Folder::with("t\n1700000000\n1800000000\n");
    let run =
        counts.run_with("tumble 9y in -t t -a max(t)", &["--where", "t < '2026-01-01' and t > 5"]);
    assert_eq!(results(run), ["1700000000"]);
}

#[test]
fn having_sees_the_output_and_other_aggregates() {
    let folder = Folder::with(events("1,7,5 2,7,1 3,20,9 14,7,2"));
    for (having, kept) in [
        ("count > 1", &["7,00,10,2"][..]),
        ("k > 10 or min(v) = 2", &["20,00,10,1", "7,10,20,1"]),
        ("window_start > '1970-01-01'", &["7,10,20,1"]),
    ] {
        assert_eq!(folder.run_with("tumble 10s in -k k", &["--having", having]).rows(), kept);
    }
}

#[test]
fn a_mistake_has_a_caret_under_it_and_no_row_is_read() {
    let folder = Folder::with("time,status,path\n1970-01-01T00:00:01Z,x,/\nbad\n");
    for (option, text, caret, reason) in [
        ("--where", "path = '/' and stauts > 5", 15, "did you mean \"status\"?"),
        ("--where", "path = \"/home\"", 7, "single quotes"),
        ("--where", "status >", 8, "expected an expression, found the end"),
        ("--where", "status 5", 7, "expected an operator"),
        ("--where", "status = 500 || status = 404", 25, "cannot be chained"),
        ("--where", "status > 1 && status < 9", 11, "AND"),
        ("--agg", "sum(status) as total", 12, "total=sum"),
        ("--where", "path ~ '('", 7, "unclosed group"),
        ("--where", r"path ~ '(\w{500}){500}'", 7, "too large"),
        ("--where", "count(*) > 1", 0, "this is an aggregate"),
        ("--where", "time > 'noon'", 7, "\"noon\" is not a time"),
        ("--where", "1 + time > 5", 4, "a number is needed"),
        ("--where", "status in (select 1)", 11, "no subqueries"),
        ("--key", "lowr(path)", 0, "did you mean lower?"),
        ("--key", "substr(path)", 0, "2 to 3 arguments"),
        ("--agg", "sum(lower(path))", 4, "a number is needed"),
        ("--agg", "count / status", 8, "inside an aggregate"),
        ("--having", "cuont > 1", 0, "did you mean \"count\"?"),
    ] {
        let picture = format!("\n  {text}\n  {}^\n", " ".repeat(caret));
        folder.run_with("tumble 1m in", &[option, text]).says(2, &[option, reason, &picture]);
    }
}

#[test]
fn an_expression_past_a_limit_is_refused() {
    let folder = Folder::with(events("1,a,1"));
    let nested = |open: &str, close: &str, times| {
        format!("{}v{} > 0", open.repeat(times), close.repeat(times))
    };
    for text in [
        nested("(", ")", 40),
        nested("- ", "", 900),
        nested("not ", "", 900),
        nested("", " + v", 900),
        nested("", " + v", 9000),
        nested("case when ", " then 1 end", 40),
        nested("nullif(", ", 2)", 30),
        format!("k = '{}'", "x".repeat(70_000)),
    ] {
        folder.run_with("tumble 1m in", &["--where", &text]).says(2, &["an expression may"]);
    }
    let long = Vec::from_iter((0..5000).map(|it| it.to_string())).join(",");
    for text in [
        nested("(", ")", 30),
        nested("", " + v", 90),
        format!("v in ({long})"),
        "v = 0 or ".repeat(300) + "true",
    ] {
        assert_eq!(results(folder.run_with("tumble 1m in", &["--where", &text])), ["1"]);
    }
    let grows =
        (0..5).fold("k".to_owned(), |it, _| format!("replace({it}, 'a', '{}')", "a".repeat(40)));
    folder.run_with("tumble 1m in", &["-k", &grows]).says(1, &["line 2", "too long a text"]);
}
