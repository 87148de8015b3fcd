//! Single situations, among them those in which the follower must stop.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::{EPOCH, HEADER, LOG, Rig, rows};
use crate::FilePosition;

fn csv(numbers: Range<i64>) -> String {
    HEADER.to_owned() + &rows(numbers)
}

impl Rig {
    /// A job that has read a log with these rows.
    fn after(numbers: Range<i64>) -> Self {
        let mut rig = Self::new(&csv(numbers.clone()));
        rig.has_read(numbers);
        rig
    }

    #[track_caller]
    fn resumes(&mut self) {
        assert!(self.restart().unwrap());
    }

    #[track_caller]
    fn fails(&mut self, phrase: &str) {
        let message = self.read_for(5).unwrap_err().to_string();
        assert!(message.contains(phrase), "{message}");
    }
}

#[test]
fn a_log_without_rows_is_found_after_its_rotation() {
    for start in ["", HEADER] {
        for name in ["a.log.1", "a.log.old", "a-2026-01-01.log", "archived"] {
            let mut rig = Rig::new(start);
            rig.stop();
            rig.append(LOG, &csv(0..3)[start.len()..]);
            rig.rename(LOG, name);
            rig.append(LOG, rows(3..5));
            rig.resumes();
            rig.has_read(0..5);
        }
    }
}

#[test]
fn rotations_are_read_in_order_and_other_files_are_not() {
    for [first, second] in [["a.log.2", "a.log.1"], ["a.1.log", "a.2.log"]] {
        let mut rig = Rig::with(&[("a.log.9", &csv(90..92)), (LOG, &csv(0..2))]);
        rig.stop();
        rig.rename(LOG, first);
        rig.append(second, rows(2..4));
        rig.append(LOG, rows(4..6));
        for other in ["a.log.bak", "a.log.5min.csv", "b.log.1"] {
            rig.append(other, csv(80..82));
        }
        rig.resumes();
        rig.has_read(0..6);
    }
}

#[test]
fn a_numbered_log_beside_it_is_no_rotation() {
    let mut rig = Rig::after(0..2);
    rig.append("a-2.log", csv(80..82));
    rig.rename(LOG, "a.log.1");
    rig.append(LOG, rows(2..4));
    rig.has_read(0..4);
}

#[test]
fn a_writer_may_finish_in_a_rotated_file_days_and_a_restart_later() {
    let mut rig = Rig::after(0..2);
    rig.rename(LOG, "a.log.1");
    rig.append(LOG, rows(2..3));
    rig.read_for(200_000).unwrap();
    rig.append("a.log.1", rows(3..4));
    rig.has_read(0..4);
    rig.stop();
    rig.append("a.log.1", rows(4..5) + "garbage\n");
    rig.compress("a.log.1");
    rig.resumes();
    rig.has_read(0..5);
    assert_eq!(rig.read.bad_lines, [6]);
}

#[test]
fn the_last_line_of_a_rotated_file_counts_once_the_file_is_complete() {
    let mut rig = Rig::new(csv(0..3).trim_end());
    assert_eq!(rig.read_for(1000).unwrap(), [0, 1]);
    rig.rename(LOG, "a.log.1");
    rig.append(LOG, rows(3..4));
    assert_eq!(rig.read_for(200).unwrap(), [0, 1, 3]);
    assert_eq!(rig.read_for(200).unwrap(), [0, 1, 3, 2]);
    rig.append("a.log.1", "0\n");
    rig.fails("has since been continued");
}

#[test]
fn a_rotated_file_may_be_deleted_only_once_it_has_been_read() {
    let mut rig = Rig::after(0..2);
    rig.stop();
    rig.rename(LOG, "a.log.1");
    rig.append(LOG, "");
    rig.resumes();
    rig.has_read(0..2);
    fs::remove_file(rig.path("a.log.1")).unwrap();
    rig.append(LOG, rows(2..4));
    let drained = rig.read.clone();
    assert!(!rig.restart().unwrap());
    rig.checkpoint = drained;
    rig.resumes();
    rig.has_read(0..4);
}

#[test]
fn files_that_are_deleted_while_the_job_is_behind_are_read() {
    let mut rig = Rig::after(0..2);
    for number in 2..50 {
        fs::remove_file(rig.path(LOG)).unwrap();
        rig.append(LOG, rows([number]));
        rig.follower.as_ref().unwrap().watch.poll();
    }
    rig.has_read(0..50);
}

#[test]
fn old_rotations_leave_the_position_and_are_not_read_again() {
    let mut rig = Rig::after(0..1);
    for number in 1..50 {
        rig.rename(LOG, &format!("a.log-{}", 20_260_100 + number));
        rig.append(LOG, rows([number]));
        rig.has_read(0..=number);
    }
    assert!(rig.read.position.segments.len() < 40);
    rig.stop();
    rig.compress("a.log-20260102");
    rig.compress("a.log-20260101");
    rig.resumes();
    rig.has_read(0..50);
}

#[test]
fn a_rotation_that_cannot_be_unpacked_stops_the_job_unless_it_was_read() {
    let mut rig = Rig::after(0..2);
    rig.rename(LOG, "a.log.1");
    rig.append(LOG, rows(2..4));
    rig.has_read(0..4);
    rig.rename("a.log.1", "a.log.1.xz");
    rig.replace("a.log.2.xz", "packed");
    let modified = fs::metadata(rig.path("a.log.1.xz")).unwrap().modified().unwrap();
    let packed = File::open(rig.path("a.log.2.xz")).unwrap();
    packed.set_modified(modified).unwrap();
    rig.has_read(0..4);
    packed.set_modified(modified + std::time::Duration::from_secs(9)).unwrap();
    rig.fails("a.log.2.xz may have rows that were not read");
}

#[test]
fn a_copy_that_overwrites_the_one_before_is_read_on_and_nuls_are_passed_over() {
    let mut rig = Rig::after(0..2);
    for number in [2, 4, 6] {
        rig.append(LOG, rows([number]));
        rig.copy_and_truncate("a.log.1");
        let log = File::options().write(true).open(rig.path(LOG)).unwrap();
        log.write_all_at(rows([number + 1]).as_bytes(), 100_001 * number as u64).unwrap();
        rig.has_read(0..number + 2);
    }
}

#[test]
fn a_truncated_json_log_may_start_with_the_end_of_a_lost_row() {
    let json = |number: i64| format!("{{\"t\":{},\"k\":1}}\n", EPOCH + 1000 * number);
    let mut rig = Rig::new(&json(0));
    rig.has_read(0..1);
    rig.copy_and_truncate("a.log.1");
    rig.append(LOG, &json(99)[8..]);
    rig.has_read(0..1);
    rig.append(LOG, json(1));
    rig.has_read(0..2);
    assert_eq!(rig.read.bad_lines, [1]);
}

#[test]
fn rows_that_were_read_after_the_copy_was_made_are_not_missed() {
    let mut rig = Rig::after(0..2);
    fs::copy(rig.path(LOG), rig.path("a.log.1")).unwrap();
    rig.append(LOG, rows(2..3));
    rig.has_read(0..3);
    rig.checkpoint = rig.read.clone();
    fs::write(rig.path(LOG), rows(3..5)).unwrap();
    rig.has_read(0..5);
    rig.resumes();
    rig.has_read(0..5);
}

#[test]
fn truncation_that_destroys_unread_rows_stops_the_job() {
    for has_copy in [false, true] {
        let mut rig = Rig::after(0..2);
        if has_copy {
            fs::copy(rig.path(LOG), rig.path("a.log.1")).unwrap();
        }
        rig.append(LOG, rows(2..4));
        rig.follower.as_ref().unwrap().watch.poll();
        fs::write(rig.path(LOG), rows(4..5)).unwrap();
        rig.fails("truncated before all its rows were read");
    }
}

#[test]
fn rows_that_a_stopped_job_knew_of_must_be_somewhere() {
    let mut rig = Rig::new(&csv(0..2));
    rig.stop();
    fs::write(rig.path(LOG), csv(2..9)).unwrap();
    assert!(!rig.restart().unwrap());
}

#[test]
fn a_file_saved_anew_goes_on_and_so_does_the_old_one() {
    let mut rig = Rig::after(0..2);
    let old = File::options().append(true).open(rig.path(LOG)).unwrap();
    rig.replace(LOG, csv(0..3));
    rig.has_read(0..3);
    std::io::Write::write_all(&mut &old, rows(3..4).as_bytes()).unwrap();
    rig.has_read(0..4);
    // An editor moves the file aside, and writes the new one bit by bit.
    rig.rename(LOG, "a.log~");
    for part in (csv(0..3) + &rows(4..5)).as_bytes().chunks(7) {
        rig.append(LOG, part);
        rig.read_for(0).unwrap();
    }
    rig.has_read(0..5);
}

#[test]
fn a_file_saved_anew_with_changes_to_counted_rows_stops_the_job() {
    let edits =
        [csv(0..300).replace("key", "KEY"), csv(0..299), csv(1..300), rows(290..310), csv(0..1)];
    for text in edits {
        for is_in_place in [false, true] {
            let mut rig = Rig::after(0..300);
            match is_in_place {
                true => fs::write(rig.path(LOG), &text).unwrap(),
                false => rig.replace(LOG, &text),
            }
            rig.fails("saved anew with changes to rows that were already counted");
            assert_eq!(rig.read.rows.len(), 300);
        }
    }
}

#[test]
fn the_same_rows_after_a_rotation_are_new_rows() {
    let mut rig = Rig::after(0..2);
    rig.rename(LOG, "a.log.1");
    rig.append(LOG, csv(0..2));
    rig.has_read([0, 1, 0, 1]);
}

#[test]
fn a_log_may_be_mended_beyond_the_checkpoint() {
    for read in [0, 2] {
        for backup in [None, Some("a.log.bak"), Some("in place")] {
            let mut rig = Rig::after(0..read);
            rig.append(LOG, "garbage\n".to_owned() + &rows(read..4));
            if read == 0 {
                rig.read.position = Rig::open(&rig.folder).position();
            }
            rig.stop();
            match backup {
                Some("in place") => fs::write(rig.path(LOG), csv(0..4)).unwrap(),
                Some(name) => {
                    rig.rename(LOG, name);
                    rig.append(LOG, csv(0..4));
                }
                None => rig.replace(LOG, csv(0..4)),
            }
            rig.resumes();
            rig.has_read(0..4);
            assert_eq!(rig.read.bad_lines, [0; 0], "{read} {backup:?}");
        }
    }
}

#[test]
fn an_open_quote_is_a_bad_row_once_it_holds_up_rows() {
    for before in [0, 2] {
        let mut rig = Rig::after(0..before);
        rig.append(LOG, rows([99]).replace("key", "\"key") + &rows(before..4));
        rig.has_read(0..4);
        assert_eq!(rig.read.bad_lines, [before as u64 + 2]);
    }
}

#[test]
fn a_cell_of_several_lines_may_take_its_time() {
    let mut rig = Rig::after(0..2);
    rig.append(LOG, rows([2]).replace("key", "\"key") + "one, two\nthree\n");
    rig.has_read(0..2);
    rig.append(LOG, "\"\n");
    rig.has_read(0..3);
}

#[test]
fn utf_16_is_followed_byte_by_byte() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let mut rig = Rig::new("");
        for byte in format!("\u{feff}{}", csv(0..3)).encode_utf16().flat_map(to_bytes) {
            rig.append(LOG, [byte]);
            rig.poll().unwrap();
        }
        rig.has_read(0..3);
    }
}

#[test]
fn a_mark_of_format_version_1_is_found_among_the_rotations() {
    let files = [("a.log.3", csv(0..2)), ("a.log.2", rows(2..5)), ("a.log.1", rows(5..7))];
    let mut rig = Rig::new(&rows(7..9));
    files.iter().for_each(|(name, text)| rig.append(name, text));
    let end = FilePosition::after_bytes(csv(2..3).as_bytes());
    let mut resume = |end| {
        let follower = rig.follower.insert(Rig::open(&rig.folder));
        follower.resume_at_file_position(end, HEADER.as_bytes()).unwrap()
    };
    assert!(!resume(FilePosition { checksum: 0, ..end }));
    assert!(resume(end));
    rig.has_read(3..9);
}
