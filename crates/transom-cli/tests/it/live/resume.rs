//! Stopping a live job, and going on with `--checkpoint`.

use std::fs;

use super::{Job, append, more, short};
use crate::{Folder, events, signal};

const SUMS: &str = "tumble 10s -a sum(v) --max-delay 0 --checkpoint state";

impl Job {
    /// Stops it at a checkpoint, once it has read so many rows in all.
    pub(super) fn stop_after(mut self, rows: u32) {
        self.reaches("rows_read_total", rows);
        signal(&self.child, "TERM");
        assert_eq!(self.end(), Some(143));
    }
}

#[test]
fn a_followed_file_goes_on_through_the_rotations_that_it_missed() {
    let folder = Folder::with(events("1,a,1"));
    let command = format!("{SUMS} in --follow");
    let job = Job::start(&folder, &command);
    job.reaches("rows_read_total", 1);
    // The file that the checkpoint is in has no header.
    fs::write(folder.path("in"), more("2,a,2")).unwrap();
    job.stop_after(2);

    append(&folder, "in", &more("3,a,4"));
    fs::rename(folder.path("in"), folder.path("in.2")).unwrap();
    append(&folder, "in.1", &more("4,a,8"));
    append(&folder, "in.bak", &more("4,a,1000"));
    append(&folder, "in", &events("5,a,16 11,a,32"));
    let job = Job::start(&folder, &command);
    assert_eq!(job.row(), "00,10,31");
    job.stop_after(6);

    fs::write(folder.path("in"), events("12,a,1 13,a,1 14,a,1")).unwrap();
    folder.run(&command).says(1, &["what was read of in is neither there nor"]);
}

#[test]
fn a_log_that_had_no_rows_at_the_checkpoint_is_found_after_its_rotation() {
    let folder = Folder::with(events(""));
    let command = format!("{SUMS} in --follow");
    Job::start(&folder, &command).stop_after(0);
    append(&folder, "in", &more("1,a,1"));
    append(&folder, "next", &events("2,a,2 11,a,0"));
    fs::rename(folder.path("in"), folder.path("elsewhere")).unwrap();
    fs::rename(folder.path("next"), folder.path("in")).unwrap();
    assert_eq!(Job::start(&folder, &command).row(), "00,10,3");
}

#[test]
fn a_rotation_that_is_named_beside_its_log_is_read_once() {
    let folder = Folder::with(events("2,a,2")).and("in.1", events("1,a,1"));
    let job = Job::start(&folder, &format!("{SUMS} in.1 in --follow"));
    job.reaches("rows_read_total", 2);
    fs::rename(folder.path("in.1"), folder.path("in.2")).unwrap();
    fs::rename(folder.path("in"), folder.path("in.1")).unwrap();
    append(&folder, "in", &events("3,a,4 11,a,0"));
    assert_eq!(job.row(), "00,10,7");
}

#[test]
fn a_row_that_waits_is_judged_after_the_restart() {
    let folder = Folder::with(events("1,a,1 2,a,2 10,a,4"));
    let command = format!("{SUMS} in --follow --max-ahead 5s --bad-rows bad");
    Job::start(&folder, &command).stop_after(2);
    // A guard that had forgotten the time would let this row vouch for the one before.
    append(&folder, "in", &more("6,a,8 30,a,16"));
    Job::start(&folder, &command).stop_after(4);
    append(&folder, "in", &more("31,a,32 50,a,0 51,a,0"));
    let job = Job::start(&folder, &command);
    assert_eq!([job.row(), job.row()], ["00,10,11", "30,40,48"]);
    assert_eq!(folder.read("bad"), events("10,a,4"));
}

#[test]
fn a_quiet_job_takes_checkpoints_and_tells_their_age() {
    let folder = Folder::with(events("1,a,1 11,a,2"));
    let command = format!("{SUMS} in --follow -o out --checkpoint-every 20ms --status-every 20ms");
    let job = Job::start(&folder, &command);
    job.until("checkpoint_age_seconds", |age| age > 0.0);
    job.says("; checkpoint ");
    drop(job);
    append(&folder, "in", &more("12,a,4 21,a,0"));
    Job::start(&folder, &command).stop_after(4);
    assert_eq!(short(&folder.read("out")), "window_start,window_end,sum_v\n00,10,1\n10,20,6\n");
}

#[cfg(feature = "kafka")]
mod kafka {
    use std::thread;
    use std::time::Duration;

    use super::super::kafka::Cluster;
    use super::*;

    #[test]
    fn offsets_come_from_the_checkpoint_and_secrets_stay_out_of_it() {
        let (cluster, folder) = (Cluster::new(1, 2), Folder::new());
        cluster.send(1, "1,a,1000");
        let options = "--start latest --max-ahead 20s -X sasl.password=hunter2";
        let command = format!("{SUMS} {} {options}", cluster.address("in"));
        let job = Job::start(&folder, &command);
        cluster.send(0, "1,a,1 2,a,2 40,a,0");
        job.stop_after(2);
        for file in fs::read_dir(folder.path("state")).unwrap() {
            let bytes = fs::read(file.unwrap().path()).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));
        }
        folder.run("inspect state").ok().find("partition 0: goes on at offset 2").unwrap();

        // The partition that has had no row must not start at the latest again.
        cluster.send(1, "3,a,4 11,a,0");
        cluster.send(0, "41,a,0");
        let job = Job::start(&folder, &command);
        assert_eq!(job.row(), "00,10,7");
        job.stop_after(6);

        let other = Cluster::new(1, 3);
        let run = folder.run(&format!("{SUMS} {} {options}", other.address("in")));
        run.says(1, &["/in is on another cluster"]);
    }

    #[test]
    fn a_job_that_is_killed_again_and_again_counts_each_record_once() {
        const PARTITIONS: u32 = 24;
        let (cluster, folder) = (Cluster::new(3, PARTITIONS as i32), Folder::new());
        let job = format!("session 2s {} -k k -a sum(v) --record-time", cluster.address("in"));
        let command =
            format!("{job} --max-delay 1s -o out --checkpoint state --checkpoint-every 5ms");
        let (mut random, mut sent) = (fastrand::Rng::with_seed(1), 0);
        for (round, (processes, workers)) in (0..4).zip([(1, 2), (3, 2), (1, 3), (2, 1)]) {
            for partition in 0..PARTITIONS as i32 {
                let record = |row: i64| {
                    let time = 1000 + (round * 100 + row) * 100 - random.i64(0..1000);
                    (time, format!(r#"{{"k":{},"v":{}}}"#, random.u32(..500), random.u8(..)))
                };
                cluster.queue(partition, &(0..100).map(record).collect::<Vec<_>>());
            }
            cluster.flush();
            let (job, _others) =
                Job::start_among(&folder, &format!("{command} --workers {workers}"), processes);
            job.until("rows_read_total", |rows| rows > f64::from(sent + 50 * PARTITIONS));
            job.until("checkpoint_age_seconds", |_| true);
            sent += 100 * PARTITIONS;
        }
        let expected = folder.run(&format!("{job} --stop-at-end")).ok();
        // These close all windows but their own.
        (0..PARTITIONS as i32).for_each(|partition| cluster.queue(partition, &[(99_000, "{}")]));
        cluster.flush();
        Job::start(&folder, &command).stop_after(sent + PARTITIONS);
        assert_eq!(folder.read("out"), expected);
    }

    #[test]
    fn an_offset_that_has_expired_is_an_error() {
        let (cluster, folder) = (Cluster::new(1, 1), Folder::new());
        let command = format!("{SUMS} {} -X auto.offset.reset=earliest", cluster.address("in"));
        cluster.send(0, "1,a,1");
        Job::start(&folder, &command).stop_after(1);
        // The mock keeps 5 MiB, and noise cannot be compressed.
        let mut noise = vec![0; 900_000];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        cluster.send_raw(0, &[(1, &noise); 8]);
        folder.run(&command).says(1, &["partition 0: offset 1 has expired"]);
    }

    #[test]
    fn no_checkpoint_passes_a_result_that_the_broker_has_not_confirmed() {
        let (cluster, folder) = (Cluster::new(1, 1), Folder::with(events("1,a,1 11,a,2")));
        let command =
            format!("{SUMS} in --follow --checkpoint-every 10ms -o {}", cluster.address("out"))
                + " --delivery at-least-once";
        Job::start(&folder, &command).stop_after(2);

        let job = Job::start(&folder, &command);
        append(&folder, "in", &more("12,a,4"));
        job.reaches("rows_read_total", 3);
        cluster.set_up(1, false);
        append(&folder, "in", &more("21,a,8"));
        job.reaches("rows_read_total", 4);
        thread::sleep(Duration::from_millis(300));
        drop(job);

        cluster.set_up(1, true);
        Job::start(&folder, &command).stop_after(4);
        let sum = |[_, value]: [String; 2]| value.rsplit(':').next().unwrap().to_owned();
        assert_eq!(cluster.results().into_iter().map(sum).collect::<Vec<_>>(), ["1}", "6}"]);
    }
}

impl Job {
    /// Ctrl-C reaches a whole pipeline, so the writer goes too, here in the middle of a row.
    fn interrupt_pipeline(&mut self) {
        self.send(&(events("1,a,1 2,a,2 11,a,4") + more("25,a,800").trim_end_matches("00\n")));
        assert_eq!(self.row(), "00,10,3");
        signal(&self.child, "INT");
        assert_eq!(self.end(), Some(130));
    }
}

#[test]
fn an_interrupt_that_also_closes_the_pipe_is_not_the_end_of_the_input() {
    let folder = Folder::with(events("1,a,1 2,a,2 11,a,4 25,a,800"));
    let mut job = Job::start(&folder, SUMS);
    job.interrupt_pipeline();
    job.says("stopped at a checkpoint");
    assert_eq!(folder.run(&format!("{SUMS} in")).rows(), ["10,20,4", "20,30,800"]);
}

#[test]
fn an_interrupted_stream_without_checkpoints_says_what_it_did() {
    let folder = Folder::new();
    let mut job = Job::start(&folder, "tumble 10s -a sum(v) --max-delay 0");
    job.interrupt_pipeline();
    job.says("3 rows read, 0 late, 0 bad; 1 rows written");
    job.says("the open windows are lost");
    assert_eq!(job.out.iter().next(), None);
}
