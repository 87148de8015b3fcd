//! Writes, rotations, checkpoints, kills and restarts in random order.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::time::Duration;

use fastrand::Rng;

use super::{EPOCH, HEADER, LOG, Rig, rows};

/// A program that logs to a file which it keeps open.
struct Writer {
    file: File,
    /// The rest of the line that it is in the middle of.
    unwritten: Vec<u8>,
}

impl Writer {
    fn finish_line(&mut self) {
        self.file.write_all(&std::mem::take(&mut self.unwritten)).unwrap();
    }
}

struct World {
    rig: Rig,
    random: Rng,
    renames: bool,
    truncates: bool,
    is_json: bool,
    repeats_header: bool,
    /// Whether writers append. Otherwise truncation leaves NULs.
    appends: bool,
    has_dated_names: bool,
    writer: Writer,
    /// The writers of the latest rotated files, the newest first. A copy has none.
    rotated: VecDeque<Option<Writer>>,
    /// The name of each rotated file, the newest first.
    names: Vec<String>,
    written: i64,
    /// How many rows had been begun at the last truncation.
    written_at_truncation: i64,
    /// What has happened, for the message of a failure.
    history: Vec<String>,
}

fn open(rig: &Rig, appends: bool) -> File {
    let mut file = File::options().write(true).append(appends).create(true).open(rig.path(LOG));
    file.as_mut().unwrap().seek(SeekFrom::End(0)).unwrap();
    file.unwrap()
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (is_json, appends, kind) = (random.u8(..4) == 0, random.bool(), random.u8(..3));
        let earlier = HEADER.to_owned() + &rows([-2, -1]);
        let rig = Rig::with(&[("a.log.1", &earlier), (LOG, "")]);
        rig.wait_for_a_later_birth_time();
        let mut writer = Writer { file: open(&rig, appends), unwritten: Vec::new() };
        if !is_json {
            writer.file.write_all(HEADER.as_bytes()).unwrap();
        }
        Self {
            renames: kind != 0,
            truncates: kind != 1,
            is_json,
            repeats_header: !is_json && random.bool(),
            appends,
            has_dated_names: random.bool(),
            writer,
            rotated: [None].into(),
            names: vec!["a.log.1".to_owned()],
            written: 0,
            written_at_truncation: -1,
            history: Vec::new(),
            rig,
            random,
        }
    }

    /// Writes some bytes to the active file, or to the one that was rotated `age` times.
    fn write(&mut self, age: usize) {
        let writer = match age.checked_sub(1).map(|index| self.rotated.get_mut(index)) {
            None => &mut self.writer,
            Some(Some(Some(writer))) => writer,
            Some(_) => return,
        };
        let mut text = Vec::new();
        for _ in 0..self.random.usize(1..4) {
            text.append(&mut writer.unwritten);
            let row = match self.is_json {
                true => format!("{{\"t\":{},\"k\":1}}\n", EPOCH + 1000 * self.written),
                false => rows([self.written]),
            };
            (writer.unwritten, self.written) = (row.into_bytes(), self.written + 1);
        }
        let whole = writer.unwritten.len();
        let length = if self.random.bool() { whole } else { self.random.usize(1..whole) };
        text.extend(writer.unwritten.drain(..length));
        self.history.push(format!("write {age}: {:?}", String::from_utf8_lossy(&text)));
        writer.file.write_all(&text).unwrap();
    }

    /// Lets the follower run for a moment, or only its watcher, or neither.
    fn interleave(&mut self) {
        match self.random.u8(..5) {
            0 | 1 => {
                for _ in 0..self.random.u8(1..5) {
                    let result = self.rig.poll();
                    self.history
                        .push(format!("poll: {result:?}, {} rows", self.rig.read.rows.len()));
                    self.expect(result.is_ok());
                }
            }
            2 => self.rig.follower.iter().for_each(|follower| _ = follower.watch.poll()),
            _ => {}
        }
    }

    /// Frees a name for the next rotated file.
    fn next_name(&mut self) -> String {
        let mut name = format!("a.log-{}", 20_260_100 + self.names.len());
        if !self.has_dated_names {
            for index in (0..self.names.len()).rev() {
                let compression = if self.names[index].ends_with(".gz") { ".gz" } else { "" };
                let next = format!("a.log.{}{compression}", index + 2);
                self.rig.rename(&std::mem::replace(&mut self.names[index], next.clone()), &next);
            }
            name = "a.log.1".to_owned();
        }
        self.interleave();
        self.names.insert(0, name.clone());
        name
    }

    fn start_file(&mut self) {
        if self.repeats_header {
            self.interleave();
            self.writer.file.write_all(HEADER.as_bytes()).unwrap();
        }
    }

    fn rename(&mut self) {
        let name = self.next_name();
        self.history.push(format!("rename to {name}"));
        self.rig.rename(LOG, &name);
        self.interleave();
        let writer = Writer { file: open(&self.rig, self.appends), unwritten: Vec::new() };
        self.rotated.push_front(Some(std::mem::replace(&mut self.writer, writer)));
        self.rig.wait_for_a_later_birth_time();
        self.start_file();
    }

    fn copy_and_truncate(&mut self) {
        // A row is torn only in a log that is always truncated, has one header, and has whole rows
        // between two truncations.
        if self.renames || self.repeats_header || self.written < self.written_at_truncation + 2 {
            self.writer.finish_line();
        }
        let (name, text) = (self.next_name(), fs::read(self.rig.path(LOG)).unwrap());
        self.history.push(format!("copy to {name} and truncate"));
        let (front, back) = text.split_at(self.random.usize(..=text.len()));
        for part in [front, back] {
            self.rig.append(&name, part);
            self.interleave();
        }
        self.history.push("truncate".to_owned());
        self.writer.file.set_len(0).unwrap();
        self.written_at_truncation = self.written;
        self.rotated.push_front(None);
        self.start_file();
    }

    fn compress(&mut self) {
        let index = self.random.usize(..self.names.len());
        if !self.names[index].ends_with(".gz") {
            self.rotated[index].take().iter_mut().for_each(Writer::finish_line);
            self.history.push(format!("compress {}", self.names[index]));
            self.rig.compress(&self.names[index]);
            self.names[index] += ".gz";
        }
    }

    fn save_anew(&mut self) {
        // A checkpoint cannot know a file by its content before that has a row.
        let last = self.rig.checkpoint.position.segments.last().unwrap();
        let text = fs::read(self.rig.path(LOG)).unwrap();
        if !last.shares_rows_with(&text) || self.rig.read.position != self.rig.checkpoint.position {
            return;
        }
        if self.random.bool() {
            self.history.push("replace".to_owned());
            self.rig.replace(LOG, text);
            self.rig.wait_for_a_later_birth_time();
        } else {
            self.history.push("rewrite".to_owned());
            let (front, back) = text.split_at(self.random.usize(..=text.len()));
            fs::write(self.rig.path(LOG), front).unwrap();
            self.interleave();
            self.rig.append(LOG, back);
        }
        self.writer.file = open(&self.rig, self.appends);
    }

    fn restart(&mut self) {
        let result = self.rig.restart();
        self.history.push(format!("restart: {result:?}"));
        self.expect(result.is_ok_and(|is_found| is_found));
    }

    #[track_caller]
    fn expect(&self, holds: bool) {
        assert!(holds, "after:\n{}", self.history.join("\n"));
    }

    fn run(mut self) {
        for _ in 0..self.random.usize(5..50) {
            match self.random.u8(..20) {
                0..6 => self.write(0),
                6 | 7 => self.write(self.random.clone().usize(1..4)),
                8..10 if self.renames => self.rename(),
                10..12 if self.truncates => self.copy_and_truncate(),
                12 => self.compress(),
                13 => self.save_anew(),
                14 | 15 => {
                    self.history.push("checkpoint".to_owned());
                    self.rig.checkpoint = self.rig.read.clone();
                }
                16 => {
                    self.history.push("kill".to_owned());
                    (self.rig.follower, self.rig.read) = (None, self.rig.checkpoint.clone());
                }
                17 | 18 => self.restart(),
                _ => self.rig.now += Duration::from_millis(500),
            }
            self.interleave();
        }
        self.rotated.iter_mut().flatten().for_each(Writer::finish_line);
        self.writer.finish_line();
        if self.rig.follower.is_none() {
            self.restart();
        }
        let read = self.rig.read_for(1000);
        self.history.push(format!("{read:?}, and bad lines {:?}", self.rig.read.bad_lines));
        let mut rows = read.unwrap_or_default();
        rows.sort_unstable();
        self.expect(rows.into_iter().eq(0..self.written) && self.rig.read.bad_lines.is_empty());
    }
}

/// `SCHEDULES=100000` tries more of them.
#[test]
fn each_row_is_read_exactly_once() {
    let schedules = std::env::var("SCHEDULES").map_or(300, |count| count.parse().unwrap());
    for seed in 0..schedules {
        let mut world = World::new(seed);
        world.history.push(format!("seed {seed}"));
        world.run();
    }
}
