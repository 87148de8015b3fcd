//! Rolling and cumulating windows, tops, filling, and rows that are labelled with their window.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{Folder, events};

/// Rows of a second, a key and a value, a few seconds out of order.
fn random_rows(seed: u64) -> (Vec<(u32, char, u32)>, Folder) {
    let mut random = Rng::with_seed(seed);
    let row = |i: u32| (10 + i / 2 + random.u32(..6), random.char('a'..='e'), random.u32(..9));
    let rows = Vec::from_iter((0..80).map(row));
    let text = rows.iter().map(|(time, key, value)| format!("{time},{key},{value} "));
    let folder = Folder::with(events(&String::from_iter(text)));
    (rows, folder)
}

const WAYS: [&str; 3] =
    ["--workers 1", "--workers 3 --backend disk --memory 8kB", "--workers 2 --max-delay 6s"];

#[test]
fn each_row_gets_the_rolling_window_that_ends_at_it() {
    for (seed, way) in (0..).zip(WAYS) {
        let (mut rows, folder) = random_rows(seed);
        let sums = rows.clone();
        let result = |&(time, key, _): &(u32, char, u32)| {
            let window = sums.iter().filter(|it| it.1 == key && (time - 6..=time).contains(&it.0));
            format!("{:02},{time},{}", time - 7, window.map(|it| it.2).sum::<u32>())
        };
        let labelled = rows.iter().map(|it| format!("{}Z,{},{},{}", it.0, it.1, it.2, result(it)));
        let job = format!("rolling 7s in -k k -a sum(v) {way}");
        assert_eq!(folder.run(&format!("{job} --emit rows")).rows(), Vec::from_iter(labelled));
        rows.sort();
        let results = rows.iter().map(|it| format!("{},{}", it.1, result(it)));
        assert_eq!(folder.run(&job).rows(), Vec::from_iter(results));
    }
}

#[test]
fn a_labelled_row_has_the_result_of_its_window() {
    for (seed, way) in (0..).zip(WAYS.into_iter().chain(["--max-delay 0s --late late"])) {
        for windows in ["tumble 7s", "session 2s", "session 3s --max-length 5s"] {
            let (_, folder) = random_rows(seed);
            let job = format!("{windows} in -k k -a count -a sum(v) --where v>0 {way}");
            let mut counts = BTreeMap::<String, u32>::new();
            let rows = folder.run(&format!("{job} --emit rows --having count>1")).rows();
            let input = folder.read("in").replace("1970-01-01T00:00:", "");
            let mut input = input.lines();
            for row in rows {
                let [time, key, _, start, end, result] = Vec::from_iter(row.splitn(6, ','))[..]
                else {
                    panic!()
                };
                assert!(input.any(|line| row.starts_with(line)), "{row} is out of order");
                assert!((start..end).contains(&&time[..2]), "{row}");
                *counts.entry(format!("{key},{start},{end},{result}")).or_default() += 1;
            }
            let count = |row: &str| row.split(',').nth(3).unwrap().parse().unwrap();
            let results = folder.run(&job).rows().into_iter().map(|row| (row.clone(), count(&row)));
            assert_eq!(counts, results.filter(|it| it.1 > 1).collect(), "{job}");
        }
    }
}

#[test]
fn rows_that_outgrow_memory_wait_on_disk_and_keep_their_order() {
    let padding = "w".repeat(4000);
    let rows =
        Vec::from_iter((0..6000).map(|i| format!("{},k{},{i}{padding}", 1_700_000_000 + i, i % 3)));
    let folder = Folder::with(format!("t,k,w\n{}\n", rows.join("\n")));
    let out = folder.run("session 1m in -t t -k k --emit rows").rows();
    assert_eq!(out.len(), rows.len());
    assert!(out.iter().zip(rows).all(|(out, row)| out.starts_with(&row) && out.ends_with(",2000")));
}

#[test]
fn labelled_json_keeps_all_that_it_had() {
    let first = r#"{"t":"1970-01-01T00:00:01Z","user":{"id":7},"tags":[1]"#;
    let folder = Folder::with(format!("{first}}}\n"));
    let out = folder.run("session 1s in -k next=user.id+1 --emit rows --to jsonl").ok();
    assert!(out.starts_with(&format!("{first},\"next\":8,\"window_start\":")), "{out}");
    assert!(
        folder.run("session 1s in --emit rows").ok().starts_with("t,user.id,tags,window_start,")
    );

    let late_field = format!("{first}}}\n").repeat(300) + first + ",\"more\":1}\n";
    let folder = Folder::with(late_field);
    folder.run("session 1s in --emit rows").says(1, &["line 301", "\"more\"", "jsonl"]);
    assert!(folder.run("session 1s in --emit rows --to jsonl").ok().contains("\"more\":1,"));
}

#[test]
fn a_top_has_the_best_keys_and_a_changelog_adds_up_to_it() {
    for (seed, way) in (0..).zip(WAYS) {
        let (_, folder) = random_rows(seed);
        let job = "slide 10s --every 5s in -k k -a n=sum(v) --having n%5>0";
        let mut windows = BTreeMap::<String, Vec<(i32, String)>>::new();
        for row in folder.run(job).rows() {
            let cells = Vec::from_iter(row.split(','));
            windows
                .entry(cells[1].to_owned())
                .or_default()
                .push((-cells[3].parse::<i32>().unwrap(), row));
        }
        windows.values_mut().for_each(|rows| rows.sort());
        let mut top = Vec::from_iter(
            windows.into_values().flat_map(|it| it.into_iter().take(2)).map(|it| it.1),
        );
        assert_eq!(folder.run(&format!("{job} --top 2 --by n {way}")).rows(), top);

        let changes = format!("{job} --top 2 --max-delay 6s --early-count 1 --emit changelog");
        let log = folder.run(&format!("{changes} --workers 1")).rows();
        assert_eq!(folder.run(&format!("{changes} --workers 3")).rows(), log);
        let mut standing = Vec::<String>::new();
        for change in log {
            match change.rsplit_once(',').unwrap() {
                (row, "+") => standing.push(row.to_owned()),
                (row, _) => {
                    drop(standing.remove(standing.iter().position(|it| it == row).unwrap()))
                }
            }
            assert!(standing.iter().filter(|it| it[2..4] == change[2..4]).count() <= 2);
        }
        standing.sort();
        top.sort();
        assert_eq!(standing, top);
    }
}

#[test]
fn cumulating_windows_give_running_totals() {
    let rows = Folder::with(events("1,a,1 12,a,2 31,a,4"))
        .run("cumulate 30s --every 10s in -a sum(v)")
        .rows();
    assert_eq!(rows[..5], ["00,10,1", "00,20,3", "00,30,3", "30,40,4", "30,50,4"]);
}

#[test]
fn a_fiscal_year_starts_at_its_offset() {
    let out = Folder::with("t\n2026-03-31\n2026-04-01\n").run("tumble 1y in --offset 3mo").rows();
    assert_eq!(Vec::from_iter(out.iter().map(|row| &row[..10])), ["2025-04-01", "2026-04-01"]);
}

#[test]
fn filling_all_gives_each_key_the_windows_of_the_whole_input() {
    let folder = Folder::with(events("1,a,1 12,b,2 25,a,0"));
    for way in ["--workers 1", "--workers 4 --backend disk"] {
        let job = format!("tumble 10s in -k k --fill-empty=all --where v>0 {way}");
        assert_eq!(
            folder.run(&format!("{job} --having count=0")).rows(),
            ["b,00,10,0", "a,10,20,0", "a,20,30,0", "b,20,30,0"]
        );
    }
    let late_starters = Folder::with(events("1,a,1 55,b,1 45,c,1 35,d,1 25,e,1"));
    let [one, four] = [1, 4].map(|it| {
        late_starters.run(&format!("tumble 10s in -k k --fill-empty=all --workers {it}")).rows()
    });
    assert_eq!((one.len(), &one), (30, &four));
    let run =
        folder.run("slide 5s --every 10s in -k k --fill-empty=all").says(0, &["1 between windows"]);
    assert_eq!(run.rows().len(), 6);
}

#[test]
fn filling_with_the_previous_results_leaves_the_counts_at_zero() {
    let folder = Folder::with(events("1,a,5 12,b,2 35,a,6"));
    let job = "tumble 10s in -k k -a count -a last(v) -a 2*max(v) --fill previous --where k='a'";
    let filled = ["a,00,10,1,5,10", "a,10,20,0,5,10", "a,20,30,0,5,10", "a,30,40,1,6,12"];
    assert_eq!(folder.run(job).rows(), filled);
    let live = folder.run(&format!("{job} --max-delay 1s --fill-empty=10s")).rows();
    assert_eq!(live, [filled[0], filled[1], filled[3], "a,40,50,0,6,12"]);
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    let folder = Folder::with(events("1,a,1"));
    for (job, reason) in [
        ("session 1s -k k --top 1", "tumble, slide and cumulate"),
        ("tumble 1s --top 1", "--key"),
        ("tumble 1s -k k --top 1 --emit updates", "changelog"),
        ("tumble 1s -k k --top 1 -o out{process}", "one process"),
        ("slide 2s --every 1s --emit rows", "its one window"),
        ("tumble 1s --emit rows --fill-empty", "empty window"),
        ("tumble 1s --emit rows -o out --checkpoint state", "--max-delay"),
        ("rolling 1s --emit updates", "fires once"),
        ("tumble 1s --fill-empty=all --max-delay 1s", "every key"),
        ("tumble 1s --fill previous --emit updates", "--emit final"),
        ("tumble 1h --offset 1mo", "month"),
    ] {
        folder.run(&format!("{job} in")).says(2, &[reason]);
    }
}
