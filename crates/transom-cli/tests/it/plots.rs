//! What `--plot` draws of many keys and windows.

use crate::Folder;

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
