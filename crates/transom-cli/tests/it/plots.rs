//! What `--plot` draws of many keys and windows.

use crate::{Folder, events};

impl Folder {
    fn plot(&self, job: &str) -> String {
        self.run(&format!("{job} in -t t -k k -a sum(v) -o out --plot plot.svg")).ok();
        self.read("plot.svg")
    }
}

#[test]
fn the_largest_keys_are_found_among_more_than_memory_holds() {
    // `steady` has the largest total, though each of its windows is among the smallest.
    let row = |i: u64| match i % 10 {
        0 => format!("{},steady,1\n", 1_700_000_000 + i),
        _ => format!("{},once{i},{}\n", 1_700_000_000 + i, i % 1000),
    };
    let folder = Folder::with("t,k,v\n".to_owned() + &String::from_iter((0..50_000).map(row)));
    let svg = folder.plot("tumble 1s --workers 1");
    assert!(svg.contains("the largest 7 of 45001") && svg.contains("steady"));
    // Keys with equal totals go by their names.
    assert!(svg.contains("once15999") && !svg.contains("once16999"));
    assert!(svg == folder.plot("tumble 1s --workers 3 --max-delay 1s"));
}

#[test]
fn a_long_series_keeps_its_peak_in_few_points() {
    let row = |i: u64| format!("{},a,{}\n", 1_700_000_000 + i, if i == 7777 { 900 } else { 1 });
    let folder = Folder::with("t,k,v\n".to_owned() + &String::from_iter((0..9000).map(row)));
    let svg = folder.plot("tumble 1s");
    assert!(svg.contains("\n900\n"), "the axis does not reach the peak");
    assert!((1000..2200).contains(&svg.matches(',').count()));
}

#[test]
fn firings_that_were_replaced_are_not_drawn() {
    let row = |i: u64| format!("{},k{},{}\n", 1_700_000_000 + i * i % 97 + i * 5, i % 9, i % 13);
    let folder = Folder::with("t,k,v\n".to_owned() + &String::from_iter((0..500).map(row)));
    let job = "session 50s --max-delay 2m";
    for emit in ["updates", "changelog"] {
        assert!(folder.plot(job) == folder.plot(&format!("{job} --early-count 1 --emit {emit}")));
    }
}

/// The points of each line in the first colour, in pixels.
fn lines(svg: &str) -> Vec<Vec<(u32, u32)>> {
    let line = |tag: &str| {
        let points = tag.split("points=\"").nth(1).unwrap().split('"').next().unwrap();
        let pairs = points.split_whitespace().map(|pair| pair.split_once(',').unwrap());
        pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).collect()
    };
    svg.lines()
        .filter(|it| it.starts_with("<polyline") && it.contains("#0072B2"))
        .map(line)
        .collect()
}

/// The plot of a key with a row in each of these `seconds`.
fn plot_of(job: &str, seconds: impl IntoIterator<Item = u64>) -> String {
    let rows = seconds.into_iter().map(|second| format!("{},a,1\n", 1_700_000_000 + second));
    let folder = Folder::with("t,k,v\n".to_owned() + &String::from_iter(rows));
    folder.run(&format!("{job} in -t t -o out --plot plot.svg")).ok();
    folder.read("plot.svg")
}

/// For each line, `-` for each of its highest points and `_` for each other.
fn outline(svg: &str) -> Vec<String> {
    let lines = lines(svg);
    let top = lines.iter().flatten().map(|&(_, y)| y).min().unwrap();
    let mark = |&(_, y): &(u32, u32)| if y == top { '-' } else { '_' };
    lines.iter().map(|line| line.iter().map(mark).collect()).collect()
}

#[test]
fn counts_and_sums_fall_to_zero_in_empty_windows_and_other_aggregates_have_a_gap() {
    let cases: [(&str, &[&str]); 6] = [
        ("tumble 1s", &["--_--__--"]),
        ("tumble 1s -a sum(v)", &["--_--__--"]),
        ("tumble 1s -a avg(v)", &["--", "--", "--"]),
        ("slide 2s --every 1s -a max(v)", &["------", "---"]),
        // A window that is left out may have had rows.
        ("tumble 1s --having count>0", &["--", "--", "--"]),
        // The time between hopping windows is no empty window.
        ("slide 1s --every 3s", &["--_-"]),
    ];
    for (job, expected) in cases {
        assert_eq!(outline(&plot_of(job, [0, 1, 3, 4, 9, 10])), expected, "{job}");
    }
}

#[test]
fn a_key_is_at_zero_before_its_first_row_and_after_its_last() {
    let svg = Folder::with(events("0,b,1 5,a,9 9,b,1")).plot("tumble 1s");
    assert_eq!(outline(&svg), ["__-__"]);
}

#[test]
fn a_thinned_series_keeps_its_silences() {
    let seconds = || (0..3000).chain(9000..12_000);
    assert_eq!(lines(&plot_of("tumble 1s -a avg(v)", seconds())).len(), 2);
    assert!(outline(&plot_of("tumble 1s", seconds()))[0].trim_matches('-') == "__");
}

#[test]
fn a_session_is_drawn_from_its_start_to_its_end() {
    // The first two touch, and are 10 s and 5 s long.
    let spans = lines(&plot_of("session 5s --max-length 10s", [0, 4, 8, 10, 30]));
    let [first, second, third] = &spans[..] else { panic!("{spans:?}") };
    let width = |span: &[(u32, u32)]| span[1].0 - span[0].0;
    assert!(first[1].0 == second[0].0 && second[1].0 < third[0].0);
    assert!(width(first).abs_diff(2 * width(second)) <= 2);
}
