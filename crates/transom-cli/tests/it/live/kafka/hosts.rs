//! Several processes, each of which reads its own partitions.

use super::Cluster;
use crate::hosts::{Process, hosts};
use crate::live::Job;
use crate::{Folder, events};

impl Job {
    /// Starts so many `processes`. Gives process 0, and the others.
    pub(in crate::live) fn start_among(
        folder: &Folder,
        arguments: &str,
        processes: usize,
    ) -> (Self, Vec<Process>) {
        let hosts = hosts(processes);
        let others =
            (1..processes).map(|process| folder.start(arguments, &hosts, process)).collect();
        (Self::start(folder, &format!("{arguments} --hosts {hosts} --process 0")), others)
    }
}

#[test]
fn a_bounded_run_is_shared_and_gives_what_a_file_would() {
    let (cluster, rows) = (Cluster::new(1, 4), ["31,a,1 32,b,2", "12,a,8 13,b,16", "", "1,a,4"]);
    (0..).zip(rows).for_each(|(partition, rows)| cluster.send(partition, rows));
    cluster.send_raw(1, &[(1, "one")]);
    cluster.send_raw(3, &[(1, "three")]);
    let folder = Folder::with(events(&rows.join(" ")));
    for windows in ["session 10s", "session 10s --max-delay 0", "count 2"] {
        let job = format!("{windows} -k k -a sum(v)");
        let outputs = "-o out --bad-rows bad{process}";
        folder.run_all(&format!("{job} {} --stop-at-end {outputs}", cluster.address("in")), 3);
        let from_file = folder.run(&format!("{} in", job.replace(" --max-delay 0", ""))).ok();
        assert_eq!(folder.read("out"), from_file, "{windows}");
        assert_eq!(["bad0", "bad1", "bad2"].map(|it| folder.read(it)), ["three\n", "one\n", ""]);
    }
}

#[test]
fn a_silent_partition_holds_the_watermark_but_not_the_rows_of_other_processes() {
    // The third process has no partition.
    let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
    let (job, _others) =
        Job::start_among(&folder, &cluster.sums("--max-delay 0 --late late{process}"), 3);
    // These are more chunks than may be in flight, or ahead of a partition with rows.
    for second in 1..=50 {
        cluster.send(0, &format!("{second},a,1"));
        job.reaches("rows_read_total", second);
    }
    job.reaches(&format!("holds_watermark{{input=\"{} partition 1\"}}", cluster.address("in")), 1);
    cluster.send(1, "2,a,100 12,a,100 3,a,1000");
    assert_eq!(job.row(), "00,10,109");
    job.reaches("rows_late_total", 1);
    cluster.send(1, "21,a,0");
    assert_eq!(job.row(), "10,20,110");
    crate::until(|| folder.path("late1").exists() && folder.read("late1").contains("1000"));
}

#[test]
fn a_partition_of_another_process_goes_idle_and_speaks_again() {
    let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
    cluster.send(0, "1,a,1 15,a,2");
    let (job, _others) =
        Job::start_among(&folder, &cluster.sums("--max-delay 0 --idle-after 200ms"), 2);
    assert_eq!(job.row(), "00,10,1");
    cluster.send(1, "3,a,1000 16,a,4 25,a,0");
    assert_eq!(job.row(), "10,20,6");
    job.reaches("rows_late_total", 1);
}

#[test]
fn time_moves_on_when_the_partitions_of_all_processes_are_quiet() {
    let (cluster, folder) = (Cluster::new(1, 3), Folder::new());
    cluster.send(1, "1,a,1 2,a,2");
    cluster.send(2, "8,a,4 9,a,8");
    let options = "--max-delay 0 --advance-when-quiet 300ms";
    let (job, _others) = Job::start_among(&folder, &cluster.sums(options), 3);
    assert_eq!(job.row(), "00,10,15");
}

#[test]
fn processing_time_closes_the_windows_of_every_process() {
    let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
    cluster.send(1, "1,a,7");
    let job = format!("tumble 100ms {} -a sum(v) --processing-time", cluster.address("in"));
    let (job, _others) = Job::start_among(&folder, &job, 2);
    assert!(job.row().ends_with(",7"));
}

#[test]
fn an_error_in_the_partition_of_another_process_ends_the_job() {
    let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
    cluster.send_raw(1, &[(1, r#"{"v":1}"#)]);
    let runs = folder.start_all(&cluster.sums("--max-delay 0 -t t"), 2).into_iter();
    runs.for_each(|process| _ = process.wait().says(1, &["partition 1"]));
}
