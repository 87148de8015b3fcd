//! Processes that write their own outputs and their own parts of checkpoints.

use std::fs;

use super::{STATE, folder, hosts};
use crate::{Folder, signal, until};

const COLUMNS: &str = "-t t -k k -a count -a sum(v) -a first(v)";
const OWN: &str = "-o out{process} --late late{process} --bad-rows bad{process}";

impl Folder {
    /// The rows of the files whose names start with `prefix`, sorted and without their headers.
    fn all_rows(&self, prefix: &str) -> Vec<String> {
        let files = self.names().into_iter().filter(|name| name.starts_with(prefix));
        let rows =
            |name: String| Vec::from_iter(self.read(&name).lines().skip(1).map(str::to_owned));
        let mut rows: Vec<_> = files.flat_map(rows).collect();
        rows.sort();
        rows
    }

    fn take_own_outputs(&self) -> [Vec<String>; 3] {
        let rows = ["out", "late", "bad"].map(|prefix| self.all_rows(prefix));
        let is_output = |name: &String| name.ends_with(|it: char| it.is_ascii_digit());
        self.names()
            .into_iter()
            .filter(is_output)
            .for_each(|it| fs::remove_file(self.path(&it)).unwrap());
        rows
    }
}

#[test]
fn each_process_writes_its_share() {
    let folder = folder();
    for job in
        ["tumble 5s a b --max-delay 2s", "session 20s a b", "count 3 a b", "slide 1m --every 20s a"]
    {
        let job = format!("{job} {COLUMNS} {OWN} --workers 2");
        let summary = folder.run(&job).says(0, &[]).err;
        let expected = folder.take_own_outputs();
        assert_eq!(folder.run_all(&job, 3), summary);
        assert!((0..3).all(|process| folder.read(&format!("out{process}")).lines().count() > 50));
        assert!(folder.take_own_outputs() == expected, "{job}");
    }
}

#[test]
fn own_outputs_are_written_exactly_once_with_or_without_a_shared_disk() {
    let (folder, job) =
        (folder(), format!("tumble 5s - --max-delay 2s {COLUMNS} {OWN} --workers 1"));
    let input = folder.read("a");
    folder.run(&job.replace(" - ", " a ")).says(0, &[]);
    let expected = folder.take_own_outputs();
    for state_of_others in ["state", "elsewhere"] {
        _ = fs::remove_dir_all(folder.path("state"));
        let start = |count, bytes: usize| {
            let hosts = hosts(count);
            let state = |process| {
                STATE.replace("state", if process == 0 { "state" } else { state_of_others })
            };
            let start =
                |process| folder.start(&format!("{job} {}", state(process)), &hosts, process);
            let mut processes = Vec::from_iter((0..count).map(start));
            let pipe = processes[0].child().stdin.as_mut().unwrap();
            _ = std::io::Write::write_all(pipe, &input.as_bytes()[..bytes]);
            processes
        };
        let mut processes = start(2, input.len() / 2);
        until(|| folder.run("inspect state").out.contains("results of process 1"));
        signal(processes[1].child(), "KILL");
        processes.remove(0).wait().says(1, &["has gone"]);
        // Rows after the checkpoint are cut off again.
        fs::write(folder.path("out1"), folder.read("out1") + "half a ro").unwrap();

        folder.run(&format!("{job} {STATE}")).says(1, &["needs at least 2 processes"]);
        for mut process in start(3, input.len()) {
            drop(process.child().stdin.take());
            process.wait().says(0, &[]);
        }
        assert!(folder.take_own_outputs() == expected);
        assert!(!folder.path("elsewhere").exists());
    }
}

#[test]
fn a_name_that_leads_to_the_file_of_another_process_is_refused() {
    let job = format!("tumble 5s a -t t -o e1 --late e{{process}} --hosts {}", hosts(2));
    for process in 0..2 {
        folder()
            .run(&format!("{job} --process {process}"))
            .says(2, &["e1 is named for two outputs"]);
    }
}
