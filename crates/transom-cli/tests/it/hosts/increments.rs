//! Checkpoints that hold only changes, with and without a shared disk.

use std::io::Write;

use super::{STATE, hosts};
use crate::{Folder, until};

const JOB: &str = "tumble 1s --max-delay 1d -t t -k k -a count -a sum(v) -o out";

/// Rows that open 12,000 windows of so many `keys`, and then change a few of them.
fn rows(keys: u64) -> Vec<String> {
    let row = |n: u64| format!("{},page{},{n}\n", 1_700_000_000_000 + n / keys * 1000, n % keys);
    let windows = (0..12_000).chain((0..40).map(|n| n * 271));
    ["t,k,v\n".to_owned()].into_iter().chain(windows.map(row)).collect()
}

#[test]
fn a_killed_job_resumes_from_a_chain_of_changes() {
    for (keys, peers_state, resume) in [(60, "elsewhere", 2), (12_000, "state", 3)] {
        let rows = rows(keys);
        let folder = Folder::with(rows.concat());
        let summary = folder.run(&format!("{JOB} in")).says(0, &[]).err;
        let expected = folder.read("out");
        std::fs::remove_file(folder.path("out")).unwrap();
        let start = |input: &str, count| {
            let (job, hosts) = (format!("{JOB} {input} {STATE} --workers 1"), hosts(count));
            let peer = job.replace("state", peers_state);
            let start = |at| folder.start(if at == 0 { &job } else { &peer }, &hosts, at);
            Vec::from_iter((0..count).map(start))
        };

        let (mut processes, mut sent, mut facts) = (start("", 2), 0, String::new());
        for read in [12_000, 12_010, 12_020, 12_030] {
            let pipe = processes[0].child().stdin.as_mut().unwrap();
            pipe.write_all(rows[sent..=read].concat().as_bytes()).unwrap();
            sent = read + 1;
            until(|| {
                facts = folder.run("inspect state").out;
                facts.replace(',', "").contains(&format!(" {read} rows read"))
            });
        }
        drop(processes);
        assert!(facts.contains("open windows: 12000"), "{facts}");
        assert!(facts.contains("files, of which this checkpoint wrote"), "{facts}");
        for worker in 0..2 {
            let part = format!("state/checkpoint-{:08}.worker-{worker}", folder.latest());
            assert!(folder.path(&part).metadata().unwrap().len() < 3000, "{part}");
        }

        let mut runs = start("in", resume).into_iter().map(|process| process.wait());
        runs.next().unwrap().says(0, &["resuming", &summary]);
        runs.for_each(|run| drop(run.says(0, &[])));
        assert!(folder.read("out") == expected, "{keys} keys");
    }
}
